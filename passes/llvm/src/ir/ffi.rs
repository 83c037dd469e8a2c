//! The shim's types and functions, as `shim/shim.h` has them.

use std::borrow::Cow;
use std::ffi::{c_char, c_int, c_void};
use std::marker::PhantomData;

use llvm_sys::prelude::{LLVMModuleRef, LLVMValueRef};
use llvm_sys::target_machine::LLVMTargetMachineRef;

#[repr(C)]
pub struct Session([u8; 0]);

#[repr(C)]
pub struct Pipeline([u8; 0]);

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Text<'a> {
    start: *const u8,
    length: usize,
    bytes: PhantomData<&'a [u8]>,
}

impl<'a> Text<'a> {
    pub fn new(bytes: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        let bytes = bytes.as_ref();
        Self {
            start: bytes.as_ptr(),
            length: bytes.len(),
            bytes: PhantomData,
        }
    }

    pub fn bytes(self) -> &'a [u8] {
        if self.length == 0 {
            return &[];
        }
        // SAFETY: a `Text` comes from `new`, or from the shim, whose declarations here say for
        // how long its bytes live.
        unsafe { std::slice::from_raw_parts(self.start, self.length) }
    }

    pub fn string(self) -> Cow<'a, str> {
        String::from_utf8_lossy(self.bytes())
    }
}

#[repr(C)]
pub struct Sink<'a> {
    context: *mut c_void,
    write: extern "C" fn(*mut c_void, Text<'_>),
    target: PhantomData<&'a mut ()>,
}

impl<'a> Sink<'a> {
    fn new<F: FnMut(&[u8])>(target: &'a mut F) -> Self {
        extern "C" fn write<F: FnMut(&[u8])>(context: *mut c_void, text: Text<'_>) {
            // SAFETY: `context` is the `&mut F` that the sink borrows.
            unsafe { (*context.cast::<F>())(text.bytes()) }
        }
        Self {
            context: std::ptr::from_mut(target).cast(),
            write: write::<F>,
            target: PhantomData,
        }
    }
}

/// Calls `produce` with a sink, and returns its result with the bytes that it sent. The bytes go to
/// a vector, so that no code of the crate's user runs, or panics, in the middle of LLVM's.
pub fn collect_bytes<T>(produce: impl FnOnce(Sink<'_>) -> T) -> (T, Vec<u8>) {
    let mut sent = Vec::new();
    let result = produce(Sink::new(&mut |bytes: &[u8]| sent.extend_from_slice(bytes)));
    (result, sent)
}

/// As [`collect_bytes`], for text.
pub fn collect<T>(produce: impl FnOnce(Sink<'_>) -> T) -> (T, String) {
    let (result, sent) = collect_bytes(produce);
    match sent.is_empty() {
        true => (result, String::new()),
        false => (result, String::from_utf8_lossy(&sent).into_owned()),
    }
}

#[repr(C)]
pub struct TargetChoice<'a> {
    pub triple: Text<'a>,
    pub cpu: Text<'a>,
    pub features: Text<'a>,
    pub level: c_int,
    pub relocation: c_int,
    pub function_sections: bool,
    pub data_sections: bool,
    pub profile: ProfileChoice<'a>,
}

#[repr(C)]
pub struct ProfileChoice<'a> {
    pub is_given: bool,
    pub action: c_int,
    pub context_sensitive_action: c_int,
    pub file: Text<'a>,
    pub context_sensitive_file: Text<'a>,
    pub remapping_file: Text<'a>,
    pub memory_file: Text<'a>,
    pub debug_info: bool,
    pub pseudo_probes: bool,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Place {
    pub line: u32,
    pub column: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(dead_code, reason = "the shim makes the values")]
pub enum EventKind {
    MayRun,
    PassStarted,
    PassChanged,
    PassUnchanged,
    AnalysisStarted,
    AnalysisFinished,
    Invalidated,
    Freed,
    Walk,
}

#[repr(C)]
pub struct Observer {
    pub context: *mut c_void,
    pub notify:
        Option<extern "C" fn(*mut c_void, EventKind, Text<'_>, LLVMValueRef, usize) -> bool>,
    pub wants_events: bool,
}

impl Observer {
    /// The shim sends no events to this one.
    pub const NONE: Self = Self {
        context: std::ptr::null_mut(),
        notify: None,
        wants_events: false,
    };
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(dead_code, reason = "the shim makes the values")]
pub enum NodeKind {
    ModulePass,
    FunctionPass,
    Functions,
    Loops,
    CallGraph,
    Nested,
}

#[repr(C)]
pub struct NodeView<'a> {
    pub kind: NodeKind,
    pub depth: u32,
    pub spelling: Text<'a>,
    pub required: bool,
    pub eagerly_invalidates: bool,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(dead_code, reason = "the shim makes the values")]
pub enum Outcome {
    Failed,
    Skipped,
    Unchanged,
    Changed,
}

#[rustfmt::skip]
unsafe extern "C" {
    // setup.cpp
    pub fn passdag_set_options(arguments: *const *const c_char, count: c_int, error: Sink) -> bool;
    pub fn passdag_load_plugin(path: Text, error: Sink) -> bool;
    pub fn passdag_is_option_given(name: Text) -> bool;
    pub fn passdag_list_passes(out: Sink);

    // session.cpp
    pub fn passdag_borrow_module(module: LLVMModuleRef, analyses: *mut c_void, builder: *mut c_void) -> *mut Session;
    pub fn passdag_borrow_function(function: LLVMValueRef, analyses: *mut c_void, builder: *mut c_void) -> *mut Session;
    pub fn passdag_free_session(session: *mut Session);
    pub fn passdag_module(session: *mut Session) -> LLVMModuleRef;
    pub fn passdag_module_analyses(session: *mut Session) -> *mut c_void;
    pub fn passdag_function_analyses(session: *mut Session) -> *mut c_void;
    pub fn passdag_target_machine(session: *mut Session) -> LLVMTargetMachineRef;
    pub fn passdag_ever_changed(session: *mut Session) -> bool;
    pub fn passdag_next_function(session: *mut Session, function: LLVMValueRef) -> LLVMValueRef;
    pub fn passdag_function_identity(session: *mut Session, function: LLVMValueRef) -> u64;
    pub fn passdag_function_attributes(function: LLVMValueRef) -> *const c_void;

    // read.cpp
    pub fn passdag_parse(bytes: Text, name: Text, target: &TargetChoice, is_copy: bool, place: &mut Place, error: Sink) -> *mut Session;
    pub fn passdag_verify(session: *mut Session, function: LLVMValueRef, error: Sink) -> bool;
    pub fn passdag_locate_fault(source: Text) -> Place;

    // write.cpp
    pub fn passdag_print(session: *mut Session, function: LLVMValueRef, keep_use_order: bool, out: Sink);
    pub fn passdag_write_bitcode(session: *mut Session, out: Sink);
    pub fn passdag_write_code(session: *mut Session, object: bool, out: Sink, error: Sink) -> bool;

    // machine.cpp
    pub fn passdag_needs_wasm_exceptions(session: *mut Session) -> bool;
    pub fn passdag_swap_wasm_exceptions(enabled: bool) -> bool;

    // expand.cpp
    pub fn passdag_expand(session: *mut Session, text: Text, error: Sink) -> *mut Pipeline;
    pub fn passdag_node(pipeline: *const Pipeline, index: usize, view: *mut NodeView) -> bool;
    pub fn passdag_free_pipeline(pipeline: *mut Pipeline);

    // run.cpp
    pub fn passdag_run_on_module(session: *mut Session, pipeline: *mut Pipeline, index: usize, observer: Observer, error: Sink) -> Outcome;
    pub fn passdag_run_on_function(session: *mut Session, pipeline: *mut Pipeline, index: usize, function: LLVMValueRef, observer: Observer, error: Sink) -> Outcome;
    pub fn passdag_end_function(session: *mut Session, function: LLVMValueRef, eager: bool, observer: Observer);
    pub fn passdag_end_walk(session: *mut Session, observer: Observer);
    pub fn passdag_note_change(session: *mut Session, function: LLVMValueRef, keeps_cfg: bool, observer: Observer);
    pub fn passdag_free_analyses(session: *mut Session, function: LLVMValueRef, observer: Observer);
    pub fn passdag_free_module_analyses(session: *mut Session, observer: Observer);

    // audit.cpp and hash.cpp
    pub fn passdag_stale_analysis(session: *mut Session, function: LLVMValueRef) -> Text<'static>;
    pub fn passdag_hash_function(session: *mut Session, function: LLVMValueRef, with_naming: bool) -> u64;
    pub fn passdag_hash_interface(session: *mut Session) -> u64;
    pub fn passdag_hash_intrinsics(session: *mut Session) -> u64;
}

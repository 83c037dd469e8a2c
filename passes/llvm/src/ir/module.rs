//! A module, owned or lent by a host, with LLVM's caches.

use std::ffi::c_void;
use std::fmt;
use std::hash::{DefaultHasher, Hasher};
use std::io::Write;
use std::ptr::null_mut;
use std::rc::Rc;

use llvm_sys::prelude::{LLVMModuleRef, LLVMValueRef};
use llvm_sys::target_machine::LLVMTargetMachineRef;

use super::error::Error;
use super::ffi::{self, Sink, Text};
use super::function::{Function, FunctionList};
use super::locks::GLOBALS;
use super::session::Session;
use super::target::Target;

/// A form in which a module can be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// `.ll`, as `opt -S` prints it.
    Text,
    /// `.ll` that also records the order of use lists, on which later passes can depend.
    ExactText,
    /// `.bc`, with the order of use lists.
    Bitcode,
    /// `.s`.
    Assembly,
    /// `.o`.
    Object,
}

/// An LLVM module in a context of its own. LLVM's analyses of it persist from pass to pass.
pub struct Module {
    pub(super) session: Rc<Session>,
    functions: FunctionList,
}

impl Module {
    /// Reads text or bitcode and verifies it. Messages call the input `name`.
    pub fn read(bytes: &[u8], name: &str, target: &Target) -> Result<Self, Error> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        if !is_bitcode(bytes) && bytes.iter().take(64).any(|&byte| byte == 0) {
            return Err(Error::new(format!(
                "{name}: this is neither bitcode nor UTF-8 text"
            )));
        }
        Self::parse(bytes, name, target, false)?.verified(bytes)
    }

    /// Parses IR, which must be [verified](Self::verified) before it leaves this layer. A module
    /// that `is_copy` of an earlier one has the target's attributes already.
    pub(super) fn parse(
        bytes: &[u8],
        name: &str,
        target: &Target,
        is_copy: bool,
    ) -> Result<Self, Error> {
        target.profile.check()?;
        let mut place = ffi::Place::default();
        let (session, message) = ffi::collect(|error| {
            let (bytes, name) = (Text::new(bytes), Text::new(name));
            // SAFETY: the session is new, and neither options nor plugins change while it is made.
            unsafe {
                Session::open(target.clone(), false, || {
                    let _globals = GLOBALS.read();
                    ffi::passdag_parse(bytes, name, &target.choice(), is_copy, &mut place, error)
                })
            }
        });
        session
            .inspect(|session| session.has_used_profile.set(is_copy))
            .map(Self::new)
            .ok_or_else(|| Error::in_file(name, bytes, place, &message))
    }

    /// Verifies a module just parsed from `source`, and finds a fault's place if that is text.
    pub(super) fn verified(self, source: &[u8]) -> Result<Self, Error> {
        let Err(fault) = self.verify() else {
            return Ok(self);
        };
        let text = if is_bitcode(source) { &[] } else { source };
        // SAFETY: the options, which the parser reads, do not change while `self` exists.
        let place = unsafe { ffi::passdag_locate_fault(Text::new(text)) };
        Err(Error::in_file(
            &self.name(),
            text,
            place,
            &format!("invalid IR: {fault}"),
        ))
    }

    /// Works on the module of a host such as clang, from inside one of the host's module passes.
    /// The host's analyses are used and kept up to date.
    ///
    /// # Safety
    ///
    /// `analyses` is the `llvm::ModuleAnalysisManager *` that the pass was given with `module`,
    /// and `builder` is the host's `llvm::PassBuilder *`. The result is dropped before that pass
    /// returns.
    pub unsafe fn borrow(
        module: LLVMModuleRef,
        analyses: *mut c_void,
        builder: *mut c_void,
    ) -> Self {
        // SAFETY: the caller vouches for the pointers, and the session is new.
        let session = unsafe {
            Session::open(Target::default(), true, || {
                ffi::passdag_borrow_module(module, analyses, builder)
            })
        };
        Self::new(session.expect("borrowing cannot fail"))
    }

    /// Like [`borrow`](Self::borrow), from inside a function pass. The module then shows only
    /// `function`, and LLVM's module passes fail on it.
    ///
    /// # Safety
    ///
    /// As for `borrow`, but `analyses` is an `llvm::FunctionAnalysisManager *`.
    pub unsafe fn borrow_function(
        function: LLVMValueRef,
        analyses: *mut c_void,
        builder: *mut c_void,
    ) -> Self {
        // SAFETY: the caller vouches for the pointers, and the session is new.
        let session = unsafe {
            Session::open(Target::default(), true, || {
                ffi::passdag_borrow_function(function, analyses, builder)
            })
        };
        Self::new(session.expect("borrowing cannot fail"))
    }

    pub(super) fn new(session: Rc<Session>) -> Self {
        let functions = current_functions(&session);
        Self { session, functions }
    }

    /// Reads back what [`write`](Self::write) wrote for a module with this `target`, and verifies
    /// it. Unlike [`read`](Self::read), it does not add the target's features a second time.
    pub fn restore(bytes: &[u8], name: &str, target: &Target) -> Result<Self, Error> {
        Self::parse(bytes, name, target, true)?.verified(bytes)
    }

    /// The name that it was read under.
    pub fn name(&self) -> String {
        let mut length = 0;
        // SAFETY: the module is alive, and its identifier is `length` bytes long.
        let bytes = unsafe {
            let start = llvm_sys::core::LLVMGetModuleIdentifier(self.raw(), &mut length);
            std::slice::from_raw_parts(start.cast(), length)
        };
        String::from_utf8_lossy(bytes).into_owned()
    }

    /// The target that it was read with.
    pub fn target(&self) -> &Target {
        &self.session.target
    }

    /// The functions that have a body, in order.
    pub fn functions(&self) -> &[Function] {
        &self.functions
    }

    /// The functions that have a body, in order.
    pub fn functions_mut(&mut self) -> impl ExactSizeIterator<Item = &mut Function> {
        self.functions.iter_mut()
    }

    /// The module for LLVM's C API. A transform that edits it returns `true`; other code calls
    /// [`edited`](Self::edited).
    pub fn raw(&self) -> LLVMModuleRef {
        // SAFETY: the session is alive.
        unsafe { ffi::passdag_module(self.session.raw()) }
    }

    /// The `llvm::ModuleAnalysisManager *`, for C++ code. It is null for a borrowed function.
    pub fn raw_analyses(&self) -> *mut c_void {
        // SAFETY: the session is alive.
        unsafe { ffi::passdag_module_analyses(self.session.raw()) }
    }

    /// The target machine that passes see. It is null if the module names no target.
    pub fn raw_target_machine(&self) -> LLVMTargetMachineRef {
        // SAFETY: the session is alive.
        unsafe { ffi::passdag_target_machine(self.session.raw()) }
    }

    /// Whether any pass or edit has reported a change since the module was read or borrowed.
    pub fn ever_changed(&self) -> bool {
        // SAFETY: the session is alive.
        unsafe { ffi::passdag_ever_changed(self.session.raw()) }
    }

    /// A hash of the whole module; see [`Function::hash`].
    pub fn hash(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        hasher.write_u64(self.interface_hash());
        for function in current_functions(&self.session).iter() {
            hasher.write_u64(function.hash());
        }
        hasher.finish()
    }

    /// As [`hash`](Self::hash), but it also sees how many local values have a name, the attributes
    /// of the intrinsics in use, and the first removal of each intrinsic's declaration. Later removals
    /// stay out: some passes declare an intrinsic at every run without using it, and a `fixpoint`
    /// with `globaldce` must settle.
    pub(crate) fn hash_with_naming(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        hasher.write_u64(self.interface_hash());
        // SAFETY: the session is open.
        hasher.write_u64(unsafe { ffi::passdag_hash_intrinsics(self.session.raw()) });
        for function in current_functions(&self.session).iter() {
            hasher.write_u64(function.hash_with_naming());
        }
        hasher.finish()
    }

    /// A hash of all but the functions' bodies: globals, signatures, attributes and metadata.
    pub fn interface_hash(&self) -> u64 {
        // SAFETY: the session is alive.
        unsafe { ffi::passdag_hash_interface(self.session.raw()) }
    }

    /// Runs LLVM's verifier.
    pub fn verify(&self) -> Result<(), Error> {
        self.session.verify()
    }

    /// Writes the module. Generating code works on a copy, and leaves the module as it was.
    pub fn write(&self, format: Format, out: &mut dyn Write) -> Result<(), Error> {
        Ok(out.write_all(&self.to_bytes(format)?)?)
    }

    /// What [`write`](Self::write) would write.
    pub fn to_bytes(&self, format: Format) -> Result<Vec<u8>, Error> {
        if !matches!(format, Format::Text | Format::ExactText) {
            self.session.require_valid()?;
        }
        let session = self.session.raw();
        let ((written, bytes), message) = ffi::collect(|error| {
            // SAFETY: the session is open.
            ffi::collect_bytes(|out| unsafe {
                match format {
                    Format::Text => ffi::passdag_print(session, null_mut(), false, out),
                    Format::ExactText => ffi::passdag_print(session, null_mut(), true, out),
                    Format::Bitcode => ffi::passdag_write_bitcode(session, out),
                    Format::Assembly => return write_code(session, false, out, error),
                    Format::Object => return write_code(session, true, out, error),
                }
                true
            })
        });
        written.then_some(bytes).ok_or_else(|| Error::new(message))
    }

    /// Drops LLVM's results, and lists the functions anew, after an edit through
    /// [`raw`](Self::raw).
    pub fn edited(&mut self) {
        let session = self.session.raw();
        // SAFETY: the session is open.
        unsafe { ffi::passdag_note_change(session, null_mut(), false, ffi::Observer::NONE) }
        self.list_functions();
    }

    /// Records that a named pipeline has been built, which follows the target's profile settings.
    pub(crate) fn note_profile_used(&self) {
        self.session.has_used_profile.set(true);
    }

    /// Whether the target has profile settings that no pipeline has followed.
    pub(crate) fn has_unused_profile(&self) -> bool {
        !self.session.has_used_profile.get() && self.target().profile != Default::default()
    }

    /// Lends `use_it` the one value that the layer above keeps with this module.
    pub(crate) fn with_attached<A: Default + Send + 'static, T>(
        &self,
        use_it: impl FnOnce(&mut A) -> T,
    ) -> T {
        let mut attached = self.session.attached.borrow_mut();
        let attached = attached.get_or_insert_with(|| Box::new(A::default()));
        use_it(
            attached
                .downcast_mut()
                .expect("it always has the same type"),
        )
    }

    /// It does not trust the list of functions, since it may be asked in the middle of a pass.
    pub(crate) fn instruction_count(&self) -> u64 {
        let functions = current_functions(&self.session);
        functions.iter().map(Function::instruction_count).sum()
    }

    /// Follows every step that may add or delete functions.
    pub(crate) fn list_functions(&mut self) {
        self.functions = current_functions(&self.session);
    }
}

/// Generates an object or assembly, with the option set that WebAssembly's exceptions need.
///
/// # Safety
///
/// The session is open.
unsafe fn write_code(session: *mut ffi::Session, object: bool, out: Sink, error: Sink) -> bool {
    // SAFETY: the caller vouches for the session, and the lock covers the option.
    unsafe {
        if !ffi::passdag_needs_wasm_exceptions(session) {
            let _globals = GLOBALS.read();
            return ffi::passdag_write_code(session, object, out, error);
        }
        let _globals = GLOBALS.write();
        let earlier = ffi::passdag_swap_wasm_exceptions(true);
        let written = ffi::passdag_write_code(session, object, out, error);
        ffi::passdag_swap_wasm_exceptions(earlier);
        written
    }
}

/// The functions that have a body now.
fn current_functions(session: &Rc<Session>) -> FunctionList {
    let next = |&raw: &LLVMValueRef| {
        // SAFETY: `raw` is null or the function that the last call found.
        let next = unsafe { ffi::passdag_next_function(session.raw(), raw) };
        (!next.is_null()).then_some(next)
    };
    // SAFETY: deleting a function takes `&mut Module`, and lists the functions anew.
    unsafe { FunctionList::new(session, std::iter::successors(next(&null_mut()), next)) }
}

/// Whether `bytes` start as bitcode does, bare or in its wrapper.
fn is_bitcode(bytes: &[u8]) -> bool {
    matches!(
        bytes,
        [b'B', b'C', 0xc0, 0xde, ..] | [0xde, 0xc0, 0x17, 0x0b, ..]
    )
}

impl fmt::Display for Module {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = self.to_bytes(Format::Text).map_err(|_| fmt::Error)?;
        formatter.write_str(&String::from_utf8_lossy(&text))
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Module({})", self.name())
    }
}

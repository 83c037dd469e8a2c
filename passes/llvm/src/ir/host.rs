//! Runs Rust code as a function pass of a host such as clang or opt.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};

use llvm_sys::prelude::LLVMValueRef;

use super::Module;
use super::ffi::Text;

/// What a plugin adds to its host.
pub trait Guest {
    /// The pipeline that runs just before the vectorizers of `-O2` and `-O3`.
    const BEFORE_VECTORIZERS: &'static CStr;

    /// Whether an element of the host's pipeline text is one of the guest's passes.
    fn knows(pipeline: &str) -> bool;

    /// Whether the pipeline could change a function. Lending a function costs more than asking.
    fn wants(pipeline: &str, function: LLVMValueRef) -> bool;

    /// Runs a pipeline on a module that shows one function. An error fails the compilation.
    fn run(pipeline: &str, module: Module) -> Result<(), String>;
}

thread_local! {
    static OFFERED: Cell<Option<LLVMValueRef>> = const { Cell::new(None) };
}

/// Whether a host is asking [`Guest::wants`] about this function right now, so that it is alive.
/// Safe code can call `wants` with any pointer, so a guest checks this before it reads the function.
pub fn is_offered(function: LLVMValueRef) -> bool {
    OFFERED.get() == Some(function)
}

#[repr(C)]
struct Callbacks {
    before_vectorizers: *const c_char,
    knows: extern "C" fn(Text<'_>) -> bool,
    run: extern "C" fn(Text<'_>, LLVMValueRef, *mut c_void, *mut c_void) -> bool,
}

unsafe extern "C" {
    fn passdag_join_host(builder: *mut c_void, callbacks: &'static Callbacks);
    fn passdag_fail_host(function: LLVMValueRef, message: Text<'_>);
}

/// Adds a guest's passes to a host.
///
/// # Safety
///
/// `builder` is the `llvm::PassBuilder *` that the host gives its plugins.
pub unsafe extern "C" fn join<G: Guest>(builder: *mut c_void) {
    let callbacks = const {
        &Callbacks {
            before_vectorizers: G::BEFORE_VECTORIZERS.as_ptr(),
            knows: knows::<G>,
            run: run::<G>,
        }
    };
    // SAFETY: the caller vouches for the builder.
    unsafe { passdag_join_host(builder, callbacks) }
}

extern "C" fn knows<G: Guest>(pipeline: Text<'_>) -> bool {
    G::knows(&pipeline.string())
}

extern "C" fn run<G: Guest>(
    pipeline: Text<'_>,
    function: LLVMValueRef,
    analyses: *mut c_void,
    builder: *mut c_void,
) -> bool {
    let pipeline = pipeline.string();
    OFFERED.set(Some(function));
    let is_wanted = G::wants(&pipeline, function);
    OFFERED.set(None);
    if !is_wanted {
        return false;
    }
    // SAFETY: the shim passes what the host's pass was given, and `G::run` consumes the module.
    let module = unsafe { Module::borrow_function(function, analyses, builder) };
    let result = catch_unwind(AssertUnwindSafe(|| G::run(&pipeline, module)));
    if let Err(message) = result.unwrap_or_else(|_| Err(format!("`{pipeline}` panicked"))) {
        // SAFETY: the function is alive.
        unsafe { passdag_fail_host(function, Text::new(&message)) }
    }
    true
}

//! Runs Rust code as a function pass of a host such as clang or opt.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use llvm_sys::prelude::LLVMValueRef;

use super::ffi::Text;
use super::locks::OptionsInUse;
use super::module::Module;

/// What a plugin adds to its host.
pub trait Guest {
    /// The pipeline that runs just before the vectorizers of `-O2` and `-O3`.
    const BEFORE_VECTORIZERS: &'static CStr;

    /// Whether an element of the host's pipeline text is one of the guest's passes.
    fn knows(pipeline: &str) -> bool;

    /// Whether the pipeline could change a function. Lending a function costs more than asking.
    ///
    /// Safe code can call this with any pointer, so check [`is_offered`] before reading through it.
    fn wants(pipeline: &str, function: LLVMValueRef) -> bool;

    /// Runs a pipeline on a module that shows one function. An error fails the compilation.
    ///
    /// The module goes back to the host when this returns. Keeping it fails the compilation too,
    /// and every later use of it panics.
    fn run(pipeline: &str, module: Module) -> Result<(), String>;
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
    // The host reads LLVM's options on threads of its own, for as long as it runs.
    std::mem::forget(OptionsInUse::new());
    // SAFETY: the caller vouches for the builder.
    unsafe { passdag_join_host(builder, callbacks) }
}

thread_local! {
    /// The function that a host is asking [`Guest::wants`] about, or null.
    static OFFERED: Cell<LLVMValueRef> = const { Cell::new(std::ptr::null_mut()) };
}

/// Whether a host is asking [`Guest::wants`] about `function` now, so that the function is alive.
pub fn is_offered(function: LLVMValueRef) -> bool {
    !function.is_null() && OFFERED.get() == function
}

/// Gives a module that was just borrowed from a host to `run`, and ends the loan afterwards, even
/// if `run` has kept the module. That is an error, and so is a panic.
pub(crate) fn lend<T>(
    module: Module,
    run: impl FnOnce(Module) -> Result<T, String>,
) -> Result<T, String> {
    let session = Rc::clone(&module.session);
    assert!(session.is_borrowed, "only a host's module is lent");
    let result = catch_unwind(AssertUnwindSafe(|| run(module)));
    let result = result.unwrap_or_else(|_| Err("the plugin panicked".into()));
    // SAFETY: `run` had the only module of this session, and has returned.
    unsafe { session.close() };
    match Rc::strong_count(&session) {
        1 => result,
        _ => result.and(Err(
            "the plugin kept the module that its host had lent it".into()
        )),
    }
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
    OFFERED.set(function);
    let is_wanted = G::wants(&pipeline, function);
    OFFERED.set(std::ptr::null_mut());
    if !is_wanted {
        return false;
    }
    // SAFETY: the shim passes what the host's pass was given, and `lend` ends the loan.
    let module = unsafe { Module::borrow_function(function, analyses, builder) };
    if let Err(message) = lend(module, |module| G::run(&pipeline, module)) {
        // SAFETY: the function is alive.
        unsafe { passdag_fail_host(function, Text::new(&message)) }
    }
    true
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;
    use crate::ir::target::Target;

    unsafe extern "C" {
        fn passdag_pass_builder(session: *mut crate::ir::ffi::Session) -> *mut c_void;
    }

    thread_local! {
        static KEPT: RefCell<Option<Module>> = const { RefCell::new(None) };
    }

    #[test]
    fn a_guest_that_keeps_its_module_fails_and_can_no_longer_use_it() {
        let host =
            Module::read(b"define void @f() {\n ret void\n}", "m", &Target::default()).unwrap();
        let function = &host.functions()[0];
        // SAFETY: the host outlives the loan.
        let lent = unsafe {
            let builder = passdag_pass_builder(host.session.raw());
            Module::borrow_function(function.raw(), function.raw_analyses(), builder)
        };
        let error = lend(lent, |module| {
            KEPT.set(Some(module));
            Ok(())
        });
        assert!(error.unwrap_err().contains("kept the module"));
        drop(host);
        let kept = KEPT.take().unwrap();
        let uses: [fn(&Module); 3] = [
            |module| _ = module.hash(),
            |module| _ = module.functions()[0].name(),
            |module| _ = module.functions()[0].flow_graph(),
        ];
        for use_it in uses {
            assert!(catch_unwind(AssertUnwindSafe(|| use_it(&kept))).is_err());
        }
    }
}

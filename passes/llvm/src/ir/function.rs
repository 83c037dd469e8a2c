//! A function with a body.
//!
//! A module lends `&mut Function`, and `mem::swap` can move such a value into another module, where
//! it would outlive the pass that deletes the function. So each value records the address that its
//! [`FunctionList`] gave it, and works only there and only while that list exists. Every use of it
//! then goes through a borrow of its own module.

use std::borrow::Cow;
use std::cell::Cell;
use std::ffi::c_void;
use std::fmt;
use std::ops::{Deref, DerefMut};
use std::rc::Rc;

use llvm_sys::prelude::LLVMValueRef;
use llvm_sys::{LLVMAttributeFunctionIndex, core};

use super::error::Error;
use super::ffi;
use super::session::Session;

/// A function of a [`Module`](crate::Module) that has a body.
///
/// It is only ever lent, so it cannot outlive a pass that deletes it. One that has been moved from
/// its place, as by [`std::mem::swap`], panics at every use.
pub struct Function {
    lease: Rc<Lease>,
    raw: LLVMValueRef,
    /// Its place in its list.
    address: *const Function,
}

/// What the functions of one list share.
struct Lease {
    session: Rc<Session>,
    /// It is set when the list is dropped, since another list may then get the same addresses.
    has_ended: Cell<bool>,
}

/// The owner of some functions of one module.
pub(super) struct FunctionList {
    lease: Rc<Lease>,
    functions: Vec<Function>,
}

impl FunctionList {
    /// # Safety
    ///
    /// Each of `raw` is a function of the session's module for as long as the list is used.
    pub unsafe fn new(session: &Rc<Session>, raw: impl IntoIterator<Item = LLVMValueRef>) -> Self {
        let lease = Rc::new(Lease {
            session: Rc::clone(session),
            has_ended: Cell::new(false),
        });
        let unplaced = |raw| Function {
            lease: Rc::clone(&lease),
            raw,
            address: std::ptr::null(),
        };
        let mut functions: Vec<_> = raw.into_iter().map(unplaced).collect();
        for function in &mut functions {
            function.address = function;
        }
        Self { lease, functions }
    }
}

impl Deref for FunctionList {
    type Target = [Function];

    fn deref(&self) -> &[Function] {
        &self.functions
    }
}

impl DerefMut for FunctionList {
    fn deref_mut(&mut self) -> &mut [Function] {
        &mut self.functions
    }
}

impl Drop for FunctionList {
    fn drop(&mut self) {
        self.lease.has_ended.set(true);
    }
}

impl Function {
    /// The function's session. It panics unless the function is in its place.
    #[inline]
    pub(super) fn session(&self) -> &Rc<Session> {
        assert!(
            std::ptr::eq(self, self.address) && !self.lease.has_ended.get(),
            "this function was moved out of its place in its module, as by `mem::swap`"
        );
        &self.lease.session
    }

    /// The function for LLVM's C API. A transform that edits it returns `true`; other code calls
    /// [`edited`](Self::edited).
    #[inline]
    pub fn raw(&self) -> LLVMValueRef {
        // This panics if the function is out of place, or its module has gone back to a host.
        self.session().raw();
        self.raw
    }

    /// The `llvm::FunctionAnalysisManager *` that holds LLVM's results, for C++ code.
    pub fn raw_analyses(&self) -> *mut c_void {
        // SAFETY: the session is alive.
        unsafe { ffi::passdag_function_analyses(self.session().raw()) }
    }

    /// The name, without `@`. It is empty for a numbered function.
    pub fn name(&self) -> Cow<'_, str> {
        let mut length = 0;
        // SAFETY: the function is alive, and its name is `length` bytes that last until renamed.
        let bytes = unsafe {
            let start = core::LLVMGetValueName2(self.raw(), &mut length);
            std::slice::from_raw_parts(start.cast(), length)
        };
        match String::from_utf8_lossy(bytes) {
            // A guest that leaks its module could still hold the name after the host has freed it.
            name if self.session().is_borrowed => name.into_owned().into(),
            name => name,
        }
    }

    /// A number that no other function of the module has had or will have.
    pub fn identity(&self) -> u64 {
        // SAFETY: the session and the function are alive.
        unsafe { ffi::passdag_function_identity(self.session().raw(), self.raw()) }
    }

    /// As [`identity`](Self::identity), but also distinct from those of other modules' functions.
    pub(crate) fn unique_id(&self) -> u64 {
        (self.session().serial << 32) ^ self.identity()
    }

    /// Whether it is marked `optnone`, so that only required passes should touch it.
    pub fn is_optnone(&self) -> bool {
        // SAFETY: the function is alive.
        let attribute = unsafe {
            core::LLVMGetEnumAttributeAtIndex(self.raw(), LLVMAttributeFunctionIndex, optnone())
        };
        !attribute.is_null()
    }

    /// Takes the `optnone` mark away.
    pub(crate) fn remove_optnone(&mut self) {
        // SAFETY: the function is alive, and is valid without the attribute.
        unsafe {
            core::LLVMRemoveEnumAttributeAtIndex(self.raw(), LLVMAttributeFunctionIndex, optnone());
        }
    }

    /// A hash of the signature and body, with alignment, flags, attributes and metadata, but not
    /// the names of local values. Equal functions in two modules have equal hashes.
    pub fn hash(&self) -> u64 {
        // SAFETY: the session and the function are alive.
        unsafe { ffi::passdag_hash_function(self.session().raw(), self.raw(), false) }
    }

    /// As [`hash`](Self::hash), but it also sees how many local values have a name. The names
    /// themselves stay out, since LLVM numbers them anew when passes undo each other's work.
    pub(crate) fn hash_with_naming(&self) -> u64 {
        // SAFETY: the session and the function are alive.
        unsafe { ffi::passdag_hash_function(self.session().raw(), self.raw(), true) }
    }

    /// Runs LLVM's verifier on this function. When an instrument is shown the function after a
    /// call-graph pass, this also covers the others which that pass was free to change.
    pub fn verify(&self) -> Result<(), Error> {
        let (valid, message) = ffi::collect(|error| {
            // SAFETY: the session and the function are alive.
            unsafe { ffi::passdag_verify(self.session().raw(), self.raw(), error) }
        });
        valid.then_some(()).ok_or_else(|| Error::new(message))
    }

    /// Drops LLVM's results after an edit through [`raw`](Self::raw). With `keeps_cfg`, those
    /// that depend only on the blocks and their edges stay.
    ///
    /// A transform needs this only to read LLVM's results again before it returns.
    pub fn edited(&mut self, keeps_cfg: bool) {
        let (session, function) = (self.session().raw(), self.raw());
        // SAFETY: the session and the function are alive.
        unsafe { ffi::passdag_note_change(session, function, keeps_cfg, ffi::Observer::NONE) }
    }

    /// The name of a result that LLVM has kept though it differs from a fresh one.
    pub(crate) fn stale_analysis(&self) -> Option<Cow<'static, str>> {
        // SAFETY: the session and the function are alive, and the name is a literal.
        let name =
            unsafe { ffi::passdag_stale_analysis(self.session().raw(), self.raw()) }.string();
        (!name.is_empty()).then_some(name)
    }

    /// Differs whenever the attributes of the function, its result or its arguments differ.
    pub(crate) fn attributes(&self) -> impl Eq + use<> {
        // SAFETY: the function is alive.
        unsafe { ffi::passdag_function_attributes(self.raw()) }
    }
}

fn optnone() -> u32 {
    const NAME: &str = "optnone";
    // SAFETY: the name is that many bytes long.
    unsafe { core::LLVMGetEnumAttributeKindForName(NAME.as_ptr().cast(), NAME.len()) }
}

impl fmt::Display for Function {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ((), text) = ffi::collect(|out| {
            // SAFETY: the session and the function are alive.
            unsafe { ffi::passdag_print(self.session().raw(), self.raw(), false, out) }
        });
        formatter.write_str(&text)
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "@{}", self.name())
    }
}

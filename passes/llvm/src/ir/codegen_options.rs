//! Options of the code generator that travel with a module.

use std::ffi::c_void;

use super::error::Error;
use super::ffi::{self, Sink, Text};
use super::module::Module;

unsafe extern "C" {
    fn passdag_set_codegen_options(
        session: *mut c_void,
        settings: Text<'_>,
        error: Sink<'_>,
    ) -> bool;
}

impl Module {
    /// Has this module's code generated with some of LLVM's options, given as
    /// `name=value;name=value`, in place of those from an earlier call.
    ///
    /// Only options that choose among correct code sequences are allowed, and the error lists them.
    /// One that is set for the whole process keeps that value.
    pub fn set_codegen_options(&mut self, settings: &str) -> Result<(), Error> {
        let (is_set, message) = ffi::collect(|error| {
            // SAFETY: the session is open.
            unsafe {
                passdag_set_codegen_options(self.session.raw().cast(), Text::new(settings), error)
            }
        });
        is_set.then_some(()).ok_or_else(|| Error::new(message))
    }
}

//! Takes one function out of its module.

use llvm_sys::prelude::LLVMValueRef;

use super::ffi::{self, Sink};
use super::function::Function;

unsafe extern "C" {
    fn passdag_extract_function(function: LLVMValueRef, out: Sink<'_>);
}

impl Function {
    /// The bitcode of a module with only this function, the variables that it reaches, and
    /// declarations of what it calls. [`Module::restore`](crate::Module::restore) reads it. Uses
    /// keep their order, so function passes nearly always do there what they would do here.
    pub fn extract(&self) -> Vec<u8> {
        // SAFETY: the function is alive, and its module is only read.
        ffi::collect_bytes(|out| unsafe { passdag_extract_function(self.raw(), out) }).1
    }
}

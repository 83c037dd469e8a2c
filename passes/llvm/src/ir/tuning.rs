//! What tuners observe of a module, and the checkpoints that they return to.

use std::borrow::Cow;
use std::ffi::{c_uint, c_void};

use llvm_sys::prelude::{LLVMModuleRef, LLVMValueRef};

use super::error::Error;
use super::ffi::{self, Sink, Text};
use super::function::Function;
use super::module::{Format, Module};
use super::target::Target;

/// More than LLVM's highest opcode.
const OPCODES: usize = 128;

#[rustfmt::skip]
unsafe extern "C" {
    // tuning.cpp
    fn passdag_instruction_count(function: LLVMValueRef) -> u64;
    fn passdag_count_opcodes(function: LLVMValueRef, counts: *mut u64, length: usize);
    safe fn passdag_opcode_name(opcode: c_uint) -> Text<'static>;
    safe fn passdag_loaded_size(object: Text<'_>, size: &mut u64, error: Sink<'_>) -> bool;
    fn passdag_has_globals_aa(analyses: *mut c_void, module: LLVMModuleRef) -> bool;
    fn passdag_has_profile_summary(analyses: *mut c_void, module: LLVMModuleRef) -> bool;
    fn passdag_require_profile_summary(analyses: *mut c_void, module: LLVMModuleRef);
    fn passdag_write_intrinsics(module: LLVMModuleRef, out: Sink<'_>);
    fn passdag_read_intrinsics(module: LLVMModuleRef, written: Text<'_>, error: Sink<'_>) -> bool;
}

impl Function {
    pub(crate) fn instruction_count(&self) -> u64 {
        // SAFETY: the function is alive.
        unsafe { passdag_instruction_count(self.raw()) }
    }

    /// The name and count of each opcode that occurs.
    pub(crate) fn opcode_counts(&self) -> impl Iterator<Item = (Cow<'static, str>, u64)> {
        let mut counts = [0; OPCODES];
        // SAFETY: the function is alive, and there is room for that many counts.
        unsafe { passdag_count_opcodes(self.raw(), counts.as_mut_ptr(), OPCODES) };
        let present = (0..).zip(counts).filter(|&(_, count)| count > 0);
        present.map(|(opcode, count)| (passdag_opcode_name(opcode).string(), count))
    }
}

impl Module {
    /// The bytes of text and data in the module's object file, as `llvm-size` counts them.
    pub fn object_size(&self) -> Result<u64, Error> {
        let (object, mut size) = (self.to_bytes(Format::Object)?, 0);
        let (read, message) =
            ffi::collect(|error| passdag_loaded_size(Text::new(&object), &mut size, error));
        read.then_some(size).ok_or_else(|| Error::new(message))
    }

    /// Bytes for [`resume`](Self::resume) in this build, and the pipeline after which `opt` has
    /// cached what the resumed module has.
    pub fn checkpoint(&self) -> Result<(Vec<u8>, &'static str), Error> {
        let (analyses, module) = (self.raw_analyses(), self.raw());
        let mut bytes = self.to_bytes(Format::Bitcode)?;
        // SAFETY: the module is alive, and its manager is alive or null.
        let (has_summary, has_globals) = unsafe {
            (
                passdag_has_profile_summary(analyses, module),
                passdag_has_globals_aa(analyses, module),
            )
        };
        // SAFETY: the module is alive.
        let ((), intrinsics) = ffi::collect(|out| unsafe { passdag_write_intrinsics(module, out) });
        // The text has no zero byte. Nothing makes `opt` drop the profile summary, so the copy
        // must get one too.
        bytes.push(0);
        bytes.extend(intrinsics.bytes().chain([has_summary.into()]));
        Ok(match has_globals {
            true => (bytes, "invalidate<all>,invalidate<globals-aa>"),
            false => (bytes, "invalidate<all>"),
        })
    }

    /// Reads back a [`checkpoint`](Self::checkpoint) of a module with this `target`.
    pub fn resume(checkpoint: &[u8], name: &str, target: &Target) -> Result<Self, Error> {
        let damaged = || Error::new("the checkpoint is damaged");
        let (&has_summary, rest) = checkpoint.split_last().ok_or_else(damaged)?;
        let end = rest
            .iter()
            .rposition(|&byte| byte == 0)
            .ok_or_else(damaged)?;
        let module = Self::parse(&rest[..end], name, target, true)?;
        let (read, message) = ffi::collect(|error| {
            // SAFETY: the module is alive, and no analysis has seen its attributes yet.
            unsafe { passdag_read_intrinsics(module.raw(), Text::new(&rest[end + 1..]), error) }
        });
        if !read {
            return Err(Error::new(message));
        }
        let module = module.verified(&rest[..end])?;
        if has_summary != 0 {
            // SAFETY: the module is alive, and owns its manager.
            unsafe { passdag_require_profile_summary(module.raw_analyses(), module.raw()) }
        }
        Ok(module)
    }
}

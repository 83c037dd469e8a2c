//! The choice of a target.

use std::ffi::{CStr, c_char};

use llvm_sys::target_machine;

use super::ffi::{self, Text};

/// What to compile for. Whatever is left out follows the module.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Target {
    /// Replaces the module's target triple.
    pub triple: Option<String>,
    /// The CPU of the functions that name none; `native` is this machine's.
    pub cpu: Option<String>,
    /// Features added to every function's, such as `+avx2,-fma`.
    pub features: Option<String>,
    /// The code generation level, from 0 to 3. Without one, code is generated at 2, and passes
    /// that ask are told 0, as in `opt`.
    pub level: Option<u8>,
}

impl Target {
    pub(super) fn choice(&self) -> ffi::TargetChoice<'_> {
        fn text(value: &Option<String>) -> Text<'_> {
            Text::new(value.as_deref().unwrap_or(""))
        }
        ffi::TargetChoice {
            triple: text(&self.triple),
            cpu: text(&self.cpu),
            features: text(&self.features),
            level: self.level.map_or(-1, |level| level.min(3).into()),
        }
    }
}

/// The triple of this machine.
pub(super) fn host_triple() -> String {
    // SAFETY: LLVM returns a new message.
    unsafe { take_message(target_machine::LLVMGetDefaultTargetTriple()) }
}

/// # Safety
///
/// `raw` is a message from LLVM's C API, which nothing else frees or uses afterwards.
unsafe fn take_message(raw: *mut c_char) -> String {
    // SAFETY: the caller vouches for it.
    unsafe {
        let text = CStr::from_ptr(raw).to_string_lossy().into_owned();
        llvm_sys::core::LLVMDisposeMessage(raw);
        text
    }
}

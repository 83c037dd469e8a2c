//! The choice of a target.

use std::ffi::{CStr, c_char, c_int};

use llvm_sys::target_machine;

use super::ffi::{self, Text};
use super::profile::Profile;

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
    /// How the code finds addresses. Without one, the module's `PIC Level` decides. If it has none,
    /// code is position-independent, except on bare metal and in WebAssembly.
    pub relocation: Option<Relocation>,
    /// Whether each function gets a section of its own, so that a linker can drop unused ones.
    pub function_sections: bool,
    /// Whether each variable gets a section of its own.
    pub data_sections: bool,
    /// What named pipelines do about profiles.
    pub profile: Profile,
}

/// A relocation model: how generated code finds the addresses of functions and variables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Relocation {
    /// All addresses are fixed when the program is linked.
    Static,
    /// Position-independent code, which can be loaded at any address.
    Pic,
    /// The code's own addresses are fixed, and those in shared libraries are not.
    DynamicNoPic,
    /// On 32-bit Arm: code and constants are found relative to the program counter.
    Ropi,
    /// On 32-bit Arm: variables are found relative to a base register.
    Rwpi,
    /// Both [`Ropi`](Self::Ropi) and [`Rwpi`](Self::Rwpi).
    RopiRwpi,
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
            // LLVM numbers its models in the same order.
            relocation: self.relocation.map_or(-1, |model| model as c_int),
            function_sections: self.function_sections,
            data_sections: self.data_sections,
            profile: self.profile.choice(),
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

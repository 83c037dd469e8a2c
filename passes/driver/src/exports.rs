//! The two entry points of this crate as a shared library: for `main.rs`, and for clang and lld.

use std::ffi::{c_char, c_void};
use std::io::Write;
use std::process::ExitCode;

use passdag_cc::Library;

use crate::hosted::Plugin;

/// `llvm::PassPluginLibraryInfo`, of `llvm/Plugins/PassPlugin.h`.
#[repr(C)]
struct Info {
    api_version: u32,
    name: *const c_char,
    version: *const c_char,
    register_passes: unsafe extern "C" fn(*mut c_void),
    before_code_generation: *const c_void,
}

#[unsafe(export_name = "llvmGetPassPluginInfo")]
extern "C" fn info() -> Info {
    Info {
        api_version: 2,
        name: c"passdag-cc".as_ptr(),
        version: concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast(),
        register_passes: passdag_llvm::takeover::join::<Plugin>,
        before_code_generation: passdag_llvm::takeover::before_code_generation as *const c_void,
    }
}

/// Runs the program, and gives its exit status.
///
/// # Safety
///
/// `start` and `length` are those of a constant that holds this library's file.
#[unsafe(export_name = "passdag_cli_main")]
unsafe extern "C" fn main(start: *const u8, length: usize) -> u8 {
    // SAFETY: The caller vouches for the bytes.
    Library::adopt(unsafe { std::slice::from_raw_parts(start, length) });
    let status = crate::driver().main();
    // The library has a standard library of its own, whose buffer the program's exit leaves alone.
    std::io::stdout().flush().ok();
    let mut numbers = 0..=u8::MAX;
    (numbers.find(|&number| ExitCode::from(number) == status)).unwrap_or(1)
}

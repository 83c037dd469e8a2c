//! The program `passdag`.
//!
//! Loading LLVM takes a third as long as compiling a small file, and `passdag cc` must not add that
//! to every command of a build. So this file does not link the crate `passdag_cli`. It carries that
//! crate as a shared library, and loads it for every other command.

use std::process::ExitCode;

#[cfg(not(feature = "llvm"))]
fn main() -> ExitCode {
    passdag_cli::driver().main()
}

#[cfg(feature = "llvm")]
fn main() -> ExitCode {
    use passdag::driver::{Options, guard};
    use passdag_cc::Library;

    static LIBRARY: Option<&[u8]> = passdag_embed::shared_library!(passdag_cli);
    let bytes = LIBRARY.unwrap_or_default();
    let library = Library::adopt(bytes);
    if std::env::args_os().nth(1).is_some_and(|word| word == "cc") {
        // The whole program is loaded only to print help, or to explain a mistake in the flags.
        let parsed = Options::from_arguments(passdag_cc::command(), std::env::args_os().skip(1));
        if let Ok(options) = parsed {
            return guard(|| passdag_cc::run(&options));
        }
    }
    match library.load(c"passdag_cli_main") {
        // SAFETY: `exports.rs` gives the function this type, and the bytes are a constant.
        Ok(address) => unsafe {
            let main: unsafe extern "C" fn(*const u8, usize) -> u8 = std::mem::transmute(address);
            main(bytes.as_ptr(), bytes.len()).into()
        },
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

//! The program `passdag` as a library. A crate that registers passes of its own gets the whole
//! program, with those passes in it, from this `main`:
//!
//! ```no_run
//! fn main() -> std::process::ExitCode {
//!     passdag_cli::driver().main()
//! }
//! ```

#[cfg(feature = "llvm")]
mod exports;
#[cfg(feature = "llvm")]
mod hosted;
#[cfg(feature = "llvm")]
mod inspect;
#[cfg(feature = "llvm")]
mod ir_flags;
mod leap;
#[cfg(feature = "llvm")]
mod llvm;
mod plugin;
#[cfg(feature = "llvm")]
mod reduce;
#[cfg(feature = "llvm")]
mod remarks;

use passdag::driver::Driver;
// Nothing here names the vectorizer, and its passes register themselves only if it is linked.
#[cfg(feature = "llvm")]
use passdag_vectorize as _;

const LLVM_KINDS: &[&str] = &["ll", "bc", "c", "i", "cpp", "cc", "cxx", "c++", "ii"];

/// The driver with every family and subcommand of `passdag`. More can be added to it.
pub fn driver() -> Driver {
    let llvm = llvm::family();
    #[cfg(feature = "llvm")]
    let llvm = llvm.delegate(hosted::source::delegate);
    let driver = Driver::new("passdag")
        .version(env!("CARGO_PKG_VERSION"))
        .about("Runs compiler passes and what they need, and says why each one ran")
        .family(llvm)
        .family(leap::family())
        .subcommand(plugin::command(), plugin::run);
    #[cfg(feature = "llvm")]
    let driver = driver.subcommand(passdag_cc::command(), passdag_cc::run);
    passdag_shuffle::commands(driver)
}

#[cfg(not(feature = "llvm"))]
mod llvm {
    use passdag::driver::Family;

    pub(crate) fn family() -> Family {
        let reason = "this passdag was built without LLVM; for LLVM IR or C, install LLVM 22 \
            (on Debian: clang-22, llvm-22-dev) and build passdag-cli with its `llvm` feature";
        Family::unavailable("llvm", crate::LLVM_KINDS, reason)
    }
}

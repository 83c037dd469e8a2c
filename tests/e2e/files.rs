//! The file tests in `tests/files/`.

use passdag::driver::file_tests;

use crate::support::{PASSDAG, repository};

#[test]
fn time_steppers() {
    file_tests(PASSDAG, repository("tests/files/leap"));
}

#[cfg(feature = "llvm")]
#[test]
fn llvm() {
    file_tests(PASSDAG, repository("tests/files/llvm"));
}

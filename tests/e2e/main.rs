//! End-to-end tests: each runs the program `passdag` as a user would.

mod support;

#[cfg(feature = "llvm")]
mod cc;
mod files;
mod gcc;
#[cfg(feature = "llvm")]
mod incremental;
mod leap;
#[cfg(feature = "llvm")]
mod llvm;
#[cfg(feature = "llvm")]
mod manual;
mod program;
mod report;
mod search;
mod service;
mod shuffle;
mod stored;
#[cfg(feature = "llvm")]
mod vectorize;

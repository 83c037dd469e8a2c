//! The project's chores. This crate installs LLVM, so it must build without it.
//!
//! It is a library too, so that tests can ask for the real [`programs`].

pub mod bench;
pub mod browser;
pub mod campaign;
pub mod compare;
pub mod demo;
pub mod floats;
pub mod fuzz;
pub mod incremental;
pub mod install_check;
pub mod may_need;
pub mod page;
pub mod programs;
pub mod python;
pub mod serve;
pub mod shell;
pub mod system;
pub mod test;
pub mod whole_programs;

/// The outcome of a chore. Its errors are only ever printed.
pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

//! Looks for the order of LLVM's or GCC's passes that gives the smallest code.
//!
//! [`command()`] adds `search` to a driver. Inside, a compiler's `Strategy` makes up candidates and
//! hands them to the `Session`, whose `Pool` of threads compiles them in other processes and
//! records each result in the `Journal`.

#![cfg_attr(
    not(feature = "llvm"),
    allow(dead_code, reason = "some of what is shared has a use only for LLVM")
)]

mod build;
mod command;
mod failures;
mod flags;
mod gcc;
mod job;
mod journal;
mod judge;
mod lists;
#[cfg(feature = "llvm")]
mod llvm;
mod pool;
mod previous;
mod process;
mod progress;
mod project;
mod session;
mod sizes;
mod strategy;
mod summary;
mod trim;

pub use command::command;
pub use gcc::{GccOrders, GccSection, OpenGcc};

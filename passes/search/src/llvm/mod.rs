//! The search over LLVM's passes.
//!
//! An order first runs the module's passes, which inline and simplify little. The search settles
//! those, the code generator's options and inlining. From there on each function is searched alone:
//! a candidate for it costs its own passes and its own code generation.

mod climb;
mod effects;
mod inlining;
mod ir;
mod moves;
mod order;
mod passes;
mod remote;
mod setup;
mod start;
mod strategy;
mod trim;
mod worker;

pub(crate) use remote::WORKER;
pub(crate) use setup::set_up;
pub(crate) use worker::serve;

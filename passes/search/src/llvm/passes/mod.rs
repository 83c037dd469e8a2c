//! The passes that orders use besides LLVM's own, and those that the search needs for itself.

pub(super) mod capture;
mod codegen;
mod expect_functions;
pub(super) mod mark;
pub(super) mod mark_calls;
mod smallest;

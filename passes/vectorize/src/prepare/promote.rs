//! Promotes local variables to registers, so that loop counters can be folded.

use passdag::{Composite, Deps, Pipeline, Result, register};
use passdag_llvm::Function;

use super::inline::Inline;
use crate::edges::Prepared;

pub struct Promote;
register!(composite Promote, "vec-promote", "Promotes local variables to registers");

impl Composite for Promote {
    type Unit = Function;

    fn declare(&self, deps: &mut Deps) {
        // An inlined callee may have been all that kept a local array in memory.
        deps.needs::<Inline>();
        deps.in_set::<Prepared>().preserves_set::<Prepared>();
    }

    fn pipeline(&self) -> Result<Pipeline> {
        Pipeline::parse("sroa")
    }
}

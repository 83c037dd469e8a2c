//! Promotes local variables to registers, so that loop counters can be folded.

use passdag::{Composite, Deps, Pipeline, Result, register};
use passdag_llvm::Function;

use crate::edges::Prepared;

pub struct Promote;
register!(composite Promote, "vec-promote", "Promotes local variables to registers");

impl Composite for Promote {
    type Unit = Function;

    fn declare(&self, deps: &mut Deps) {
        deps.in_set::<Prepared>();
    }

    fn pipeline(&self) -> Result<Pipeline> {
        Pipeline::parse("sroa")
    }
}

//! Merges the blocks that unrolling leaves, and promotes local arrays whose indices are now constant.

use passdag::{Composite, Deps, Pipeline, Result};
use passdag_llvm::Function;

use super::unroll::Unroll;
use crate::edges::Prepared;
use crate::settings::stage;

stage!(composite CleanUp, "vec-clean-up", "Merges unrolled loops into their blocks, and promotes local arrays to registers");

impl Composite for CleanUp {
    type Unit = Function;

    fn declare(&self, deps: &mut Deps) {
        deps.needs_with::<Unroll>(&self.0.early_text());
        // These passes make no loops and no locals, so the earlier forms still hold.
        deps.in_set::<Prepared>().preserves_set::<Prepared>();
    }

    fn pipeline(&self) -> Result<Pipeline> {
        Pipeline::parse("simplifycfg,sroa,instsimplify")
    }
}

//! Removes the functions and the modules of a module that do nothing.
//!
//! Inner modules have their turn first, so a module that held only such things goes too.

use passdag::{Context, Deps, Result, Transform, register};
use pliron::operation::Operation;

use crate::dialect::{ReturnOp, inside};
use crate::units::Module;

/// `prune`.
pub struct Prune;
register!(transform Prune, "prune", "Removes empty functions and modules");

impl Transform for Prune {
    type Unit = Module;

    fn declare(&self, deps: &mut Deps) {
        deps.pure();
    }

    fn run(&self, module: &mut Module, cx: &mut Context) -> Result<bool> {
        let ctx = module.ctx();
        let mut empty = inside(module.op, ctx);
        empty.retain(|&op| {
            inside(op, ctx)
                .iter()
                .all(|&op| Operation::is_op::<ReturnOp>(op, ctx))
        });
        empty
            .iter()
            .for_each(|&op| Operation::erase(op, module.ctx_mut()));
        // Those that stay are as they were, so they keep their results.
        cx.touched_no_other();
        Ok(!empty.is_empty())
    }
}

//! Moves what a loop computes the same in every round to just before the loop.
//!
//! Inner loops have their turn first, so an operation can rise through several loops in one walk.

use std::collections::HashSet;

use passdag::{Analysis, Context, Deps, Diagnostic, Result, Scope, Transform, register};
use pliron::context::Ptr;
use pliron::operation::Operation;
use pliron::value::Value;

use crate::dialect::{PrintOp, arithmetic, constant, inside};
use crate::units::Loop;

/// `invariants`. They come in order, and loops are not among them.
pub struct Invariants;
register!(analysis Invariants, "invariants", "Finds the operations whose operands are the same in every round");

impl Analysis for Invariants {
    type Unit = Loop;
    type Output<'h> = &'h [Ptr<Operation>];

    fn run<'h>(&self, repeat: &Loop, cx: &Scope<'h, Self>) -> Result<Self::Output<'h>> {
        let ctx = repeat.ctx();
        let (mut varying, mut invariants) = (HashSet::<Value>::new(), Vec::new());
        for op in inside(repeat.op, ctx) {
            let this = op.deref(ctx);
            let counter = this
                .get_parent_block()
                .map(|block| block.deref(ctx).get_argument(0));
            let varies = |value| Some(value) == counter || varying.contains(&value);
            match this.num_regions() > 0 || this.operands().any(varies) {
                true => varying.extend(this.results()),
                false => invariants.push(op),
            }
        }
        Ok(cx.heap().alloc_slice_copy(&invariants))
    }
}

/// `hoist`.
pub struct Hoist {
    /// A planted fault, for `bisect` to find: it moves `toy.print` too.
    carelessly: bool,
}
register!(transform Hoist, "hoist", "Moves invariant arithmetic out of a loop; `carelessly` also moves printing, which is wrong",
    new: |params| Ok(Hoist { carelessly: params.switch("carelessly")?.unwrap_or(false) }));

impl Transform for Hoist {
    type Unit = Loop;

    fn declare(&self, deps: &mut Deps) {
        deps.needs::<Invariants>().pure();
    }

    fn run(&self, repeat: &mut Loop, cx: &mut Context) -> Result<bool> {
        let (ctx, mut moved) = (repeat.ctx(), 0);
        for &op in *cx.get::<Invariants>()? {
            let only_computes = arithmetic(op, ctx).is_some() || constant(op, ctx).is_some();
            if only_computes || self.carelessly && Operation::is_op::<PrintOp>(op, ctx) {
                cx.applied(|| Diagnostic::remark("moved out of its loop").at(repeat.span(op)));
                op.unlink(ctx);
                op.insert_before(ctx, repeat.op);
                moved += 1;
            }
        }
        cx.count("operations moved", moved);
        Ok(moved > 0)
    }
}

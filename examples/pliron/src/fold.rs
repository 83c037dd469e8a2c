//! Replaces a sum or a product of two constants by a constant. The operands stay, for `dce`.

use passdag::{Context, Deps, Result, Transform, register};
use pliron::builtin::attributes::IntegerAttr;
use pliron::builtin::ops::ConstantOp;
use pliron::op::Op;
use pliron::operation::Operation;

use crate::dialect::{arithmetic, constant, descendants};
use crate::units::Func;

/// `fold`.
pub struct Fold;
register!(transform Fold, "fold", "Computes the sums and products of constants");

impl Transform for Fold {
    type Unit = Func;

    fn declare(&self, deps: &mut Deps) {
        deps.pure();
    }

    fn run(&self, func: &mut Func, cx: &mut Context) -> Result<bool> {
        let (all, mut folded) = (descendants(func.op, func.ctx()), 0);
        let ctx = func.ctx_mut();
        for op in all {
            let operand = |index| constant(op.deref(ctx).get_operand(index).defining_op()?, ctx);
            let Some((compute, left, right)) =
                arithmetic(op, ctx).and_then(|compute| Some((compute, operand(0)?, operand(1)?)))
            else {
                continue;
            };
            let value = IntegerAttr::new(left.get_type(), compute(&left.value(), &right.value()));
            let new = ConstantOp::new(ctx, Box::new(value)).get_operation();
            new.insert_before(ctx, op);
            let [from, to] = [op, new].map(|op| op.deref(ctx).get_result(0));
            from.replace_all_uses_with(ctx, &to);
            Operation::erase(op, ctx);
            folded += 1;
        }
        cx.count("operations folded", folded);
        Ok(folded > 0)
    }
}

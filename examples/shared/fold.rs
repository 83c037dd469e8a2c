//! Computes operations on two constants: `x = add 2, 3` becomes `x = 5`.
//!
//! It does not look through variables; B's `propagate` does.

use passdag::{Context, Deps, Result, Transform, register};

use crate::ir::{Function, Operand, Value};
use crate::reads::Reads;

/// The pass.
pub struct Fold;
register!(transform Fold, "fold", "Computes operations on constants");

impl Transform for Fold {
    type Unit = Function;

    fn declare(&self, deps: &mut Deps) {
        // It touches only instructions that read no variable.
        deps.preserves::<Reads>().pure();
    }

    fn run(&self, function: &mut Function, cx: &mut Context) -> Result<bool> {
        let mut folded = 0;
        for value in function.values_mut() {
            if let Value::Binary(op, Operand::Int(a), Operand::Int(b)) = *value {
                *value = Value::Copy(Operand::Int(op.apply(a, b)));
                folded += 1;
            }
        }
        cx.count("operations folded", folded);
        Ok(folded > 0)
    }
}

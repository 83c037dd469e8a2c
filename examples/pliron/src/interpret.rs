//! Runs every function in turn. What they print is the compiler's product.

use std::collections::HashMap;

use passdag::{Context, Deps, Result, Transform, register};
use pliron::context::Ptr;
use pliron::operation::Operation;
use pliron::utils::apint::{APInt, bw};
use pliron::value::Value;

use crate::dialect::{PrintOp, RepeatOp, arithmetic, constant, inside};
use crate::units::Module;

/// The most rounds and operations that one run executes.
const MAX_STEPS: usize = 1_000_000;

/// `interpret`.
pub struct Interpret;
register!(transform Interpret, "interpret", "Runs each function, and writes what it prints");

impl Transform for Interpret {
    type Unit = Module;

    fn declare(&self, deps: &mut Deps) {
        // The outermost module takes in those that it holds.
        deps.required().root_only().preserves_all();
    }

    fn run(&self, module: &mut Module, cx: &mut Context) -> Result<bool> {
        let mut machine = Machine::default();
        machine.execute(module.op, module.ctx())?;
        cx.emit(machine.printed);
        Ok(false)
    }
}

#[derive(Default)]
struct Machine {
    values: HashMap<Value, APInt>,
    printed: String,
    steps: usize,
}

impl Machine {
    fn execute(&mut self, op: Ptr<Operation>, ctx: &pliron::context::Context) -> Result<()> {
        let this = op.deref(ctx);
        let operands = Vec::from_iter(this.operands().map(|value| self.values[&value].clone()));
        let body = inside(op, ctx);
        let mut rounds = 1;
        if let Some(value) = constant(op, ctx) {
            self.values.insert(this.get_result(0), value.value());
        } else if let Some(compute) = arithmetic(op, ctx) {
            self.values
                .insert(this.get_result(0), compute(&operands[0], &operands[1]));
        } else if Operation::is_op::<PrintOp>(op, ctx) {
            self.printed += &format!("{}\n", operands[0].to_i64());
        } else if Operation::is_op::<RepeatOp>(op, ctx) {
            rounds = operands[0].to_i64();
        }
        let block = body
            .first()
            .and_then(|first| first.deref(ctx).get_parent_block());
        let counter = block.and_then(|block| block.deref(ctx).arguments().next());
        for round in 0..rounds {
            self.steps += 1;
            if self.steps > MAX_STEPS {
                let text = format!("the program takes more than {MAX_STEPS} steps");
                return Err(passdag::Diagnostic::error(text).into());
            }
            self.values
                .extend(counter.map(|counter| (counter, APInt::from_i64(round, bw(64)))));
            body.iter()
                .try_for_each(|&inner| self.execute(inner, ctx))?;
        }
        Ok(())
    }
}

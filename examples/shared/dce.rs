//! Removes an instruction that sets a variable which nothing reads.
//!
//! A call stays, since it may print. What the instruction read may become dead in turn, which
//! `fixpoint(dce)` follows up.

use passdag::{Context, Deps, Result, Transform, register};

use crate::ir::{Function, Inst, Value};
use crate::reads::Reads;

/// The pass.
pub struct Dce;
register!(transform Dce, "dce", "Removes assignments to variables that nothing reads");

impl Transform for Dce {
    type Unit = Function;

    fn declare(&self, deps: &mut Deps) {
        deps.needs::<Reads>().pure();
    }

    fn run(&self, function: &mut Function, cx: &mut Context) -> Result<bool> {
        let reads = cx.get::<Reads>()?;
        let is_dead = |inst: &mut Inst| match inst {
            Inst::Print(_) => false,
            Inst::Set(to, _) if reads.binary_search_by_key(&&**to, |read| read.0).is_ok() => false,
            Inst::Set(to, Value::Call(callee, _)) => {
                cx.missed(|| format!("nothing reads `{to}`, but `{callee}` may print"));
                false
            }
            Inst::Set(to, _) => {
                cx.applied(|| format!("removed the assignment to `{to}`"));
                true
            }
        };
        let blocks = function.blocks.iter_mut();
        let removed = blocks.map(|block| block.body.extract_if(.., is_dead).count());
        let removed = removed.sum();
        cx.count("instructions removed", removed);
        Ok(removed > 0)
    }
}

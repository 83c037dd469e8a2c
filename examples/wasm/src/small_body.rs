//! A copy of a function's code, if it is small enough to inline.
//!
//! Callers read this result and never the function itself. That lets them run on other threads.

use std::collections::BTreeSet;

use passdag::{Analysis, Result, Scope, register};
use walrus::LocalId;
use walrus::ir::{Instr, InstrSeqId, InstrSeqType};

use crate::types::local_of;
use crate::units::Function;

/// The most instructions in a function that is inlined.
pub const MAX_SIZE: usize = 40;

/// `small-body`.
pub struct SmallBody;
register!(analysis SmallBody, "small-body", "Copies the code of a function that can be inlined");

/// The code of a function.
#[derive(Debug)]
pub struct Body {
    pub params: Vec<LocalId>,
    /// Its other locals.
    pub locals: Vec<LocalId>,
    /// The outermost comes first.
    pub sequences: Vec<(InstrSeqId, InstrSeqType, Vec<Instr>)>,
}

impl Analysis for SmallBody {
    type Unit = Function;
    /// The code, or why it cannot be inlined.
    type Output<'h> = Result<Body, &'static str>;

    fn run<'h>(&self, function: &Function, _: &Scope<'h, Self>) -> Result<Self::Output<'h>> {
        let body = function.body();
        if function.instructions().nth(MAX_SIZE).is_some() {
            return Ok(Err("it is too large"));
        }
        if function.callees().any(|callee| callee == function.0.id()) {
            return Ok(Err("it calls itself"));
        }
        if function.instructions().any(has_other_exit) {
            return Ok(Err(
                "it has a tail call, a handler or a branch on a reference",
            ));
        }
        let mut locals: BTreeSet<LocalId> = function.instructions().filter_map(local_of).collect();
        locals.retain(|local| !body.args.contains(local));
        let sequences = function.sequences().into_iter().map(|id| {
            let code = body
                .block(id)
                .iter()
                .map(|(instruction, _)| instruction.clone());
            (id, body.block(id).ty, code.collect())
        });
        Ok(Ok(Body {
            params: body.args.clone(),
            locals: locals.into_iter().collect(),
            sequences: sequences.collect(),
        }))
    }
}

/// Whether `instruction` leaves its sequence in a way that the inliner does not redirect.
fn has_other_exit(instruction: &Instr) -> bool {
    use Instr::*;
    matches!(
        instruction,
        ReturnCall(_)
            | ReturnCallIndirect(_)
            | ReturnCallRef(_)
            | Try(_)
            | TryTable(_)
            | Rethrow(_)
    ) || matches!(
        instruction,
        BrOnNull(_) | BrOnNonNull(_) | BrOnCast(_) | BrOnCastFail(_)
    )
}

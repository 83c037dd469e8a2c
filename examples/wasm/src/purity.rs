//! Whether a call of a function can change anything.
//!
//! A *pure* function writes no memory, global or table, and calls only pure functions. It may read,
//! trap or never return. So a second call with the same arguments gives what the first one gave, if
//! nothing was written between them.

use passdag::{Analysis, Bump, Context, Deps, Result, Scope, register};
use walrus::ir::Instr;

use crate::units::{Function, id_of};

/// `purity`.
pub struct Purity;
register!(analysis Purity, "purity", "Says whether the function, with all that it calls, writes nothing");

impl Analysis for Purity {
    type Unit = Function;
    type Output<'h> = bool;

    fn declare(&self, deps: &mut Deps) {
        deps.needs_callees::<Self>();
    }

    // Functions that call each other are pure until one of them is found to write.
    fn start(&self, _: &Function, _: &Bump) -> Option<bool> {
        Some(true)
    }

    fn fingerprint(&self, is_pure: &bool) -> Option<u64> {
        Some(u64::from(*is_pure))
    }

    fn run<'h>(&self, function: &Function, cx: &Scope<'h, Self>) -> Result<bool> {
        for instruction in function.instructions() {
            if may_write(instruction, cx)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Whether `instruction` may change something other than a local. What is in a block does not count.
pub fn may_write(instruction: &Instr, cx: &Context) -> Result<bool> {
    use Instr::*;
    Ok(match instruction {
        // An import is no unit, and so has no result.
        Call(call) => cx.callee::<Purity>(id_of(call.func))? != Some(&true),
        Load(load) => load.kind.atomic(),
        Block(_) | Loop(_) | IfElse(_) | Br(_) | BrIf(_) | BrTable(_) | Return(_) => false,
        LocalGet(_) | LocalSet(_) | LocalTee(_) | GlobalGet(_) | MemorySize(_) => false,
        Const(_) | Unop(_) | Binop(_) | Select(_) | Drop(_) | Unreachable(_) => false,
        _ => true,
    })
}

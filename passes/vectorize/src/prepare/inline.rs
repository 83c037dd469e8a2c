//! Inlines the helpers of a kernel that LLVM found too large, such as one pass of a transform.
//!
//! LLVM's inliner counts scalar instructions. As vector code such a helper is short, and its arguments,
//! such as a stride or a shift, must be constants to get there.

use passdag::{Context, Deps, Result, Transform, register};
use passdag_llvm::Function;

use crate::checkpoint::is_on_trial;
use crate::classify::has_work;
use crate::edges::Prepared;
use crate::ir::{Body, Opcode, Value, push_checkpoint};
use crate::settings::is_exempt;

/// The most instructions that are inlined into one function.
const BUDGET: usize = 4000;

pub struct Inline;
register!(transform Inline, "vec-inline", "Inlines the static helpers of a kernel, which LLVM found too large");

impl Transform for Inline {
    type Unit = Function;

    fn declare(&self, deps: &mut Deps) {
        deps.uses_foreign().in_set::<Prepared>();
    }

    fn run(&self, function: &mut Function, cx: &mut Context) -> Result<bool> {
        // Inlining is a loss unless vector code follows, so there must be a way back.
        if !is_on_trial(function, cx) || is_exempt(Body::of(function)) {
            return Ok(false);
        }
        let calls = inlinable_calls(Body::of(function));
        let changed = calls.into_iter().filter(|call| call.inline()).count() > 0;
        if changed {
            function.edited(false);
            cx.changed_interface();
            // The cost of a call is that of its callee, so this version stands for LLVM's.
            push_checkpoint(function);
        }
        Ok(changed)
    }
}

/// The calls of a kernel that consists of `static` helpers with arithmetic, which call nothing.
pub fn inlinable_calls(body: Body) -> Vec<Value> {
    let is_call = |each: &Value| {
        each.is(Opcode::LLVMCall) && each.intrinsic().is_none() || each.is(Opcode::LLVMInvoke)
    };
    let (calls, mut size): (Vec<Value>, usize) = (body.instructions().filter(is_call).collect(), 0);
    let is_helper = |&call: &Value| {
        Body::called_by(call).is_some_and(|callee| {
            let mut instructions = callee
                .instructions()
                .inspect(|_| size += 1)
                .take(BUDGET + 1);
            callee.is_local()
                && !call.call_has_attribute("noinline")
                && !instructions.any(|each| is_call(&each))
                && size <= BUDGET
                && !is_exempt(callee)
                && callee.blocks().any(has_work)
        })
    };
    if calls.iter().all(is_helper) {
        calls
    } else {
        Vec::new()
    }
}

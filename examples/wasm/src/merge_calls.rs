//! Reuses the result of a call of a pure function, where the same call is made again.
//!
//! `local.get $x; call $f; local.get $x; call $f` becomes
//! `local.get $x; call $f; local.tee $t; local.get $t`. Each argument must be a local or an integer,
//! and nothing between the calls may write, branch into other code, or set one of those locals.

use passdag::{Context, Deps, Result, Transform, register};
use walrus::ir::{Const, Instr, InstrLocId, LocalGet, LocalTee, Value};
use walrus::{FunctionId, LocalId};

use crate::constant_globals::ConstantGlobals;
use crate::purity::{Purity, may_write};
use crate::types::{Table, Types, Unused, local_of};
use crate::units::Function;

/// The most calls whose results are remembered at once, which keeps the pass linear.
const MAX_AVAILABLE: usize = 32;

/// `merge-calls`.
pub struct MergeCalls;
register!(transform MergeCalls, "merge-calls", "Reuses the result of an earlier call of a pure function");

impl Transform for MergeCalls {
    type Unit = Function;

    fn declare(&self, deps: &mut Deps) {
        deps.needs_callees::<Purity>().needs::<Types>().pure();
        // It takes only spare locals, and removes no write.
        deps.preserves::<Types>().preserves::<ConstantGlobals>();
    }

    fn run(&self, function: &mut Function, cx: &mut Context) -> Result<bool> {
        let types = cx.get::<Types>()?;
        let (mut unused, mut merged) = (types.unused_in(function), 0);
        for id in function.sequences() {
            merged += merge(
                &mut function.sequence_mut(id).instrs,
                types,
                &mut unused,
                cx,
            )?;
        }
        cx.count("calls merged", merged);
        Ok(merged > 0)
    }
}

#[derive(PartialEq)]
enum Argument {
    Local(LocalId),
    Integer(i64),
}

/// A call whose result is still what a new call would give.
struct Available {
    call: (FunctionId, Vec<Argument>),
    /// Its place in the new code.
    position: usize,
    /// The local that holds its result, once a later call has wanted it.
    saved: Option<LocalId>,
}

type Code = Vec<(Instr, InstrLocId)>;

/// Merges the calls of one sequence, and says how many have gone.
fn merge(code: &mut Code, types: &Table<'_>, unused: &mut Unused, cx: &Context) -> Result<usize> {
    let (mut done, mut available) = (Code::new(), Vec::<Available>::new());
    let (mut saves, mut merged) = (Vec::new(), 0);
    for (instruction, place) in std::mem::take(code) {
        let is_nested = matches!(
            instruction,
            Instr::Block(_) | Instr::Loop(_) | Instr::IfElse(_)
        );
        if is_nested || may_write(&instruction, cx)? {
            available.clear();
        } else if let Instr::LocalSet(_) | Instr::LocalTee(_) = instruction {
            let written = local_of(&instruction).map(Argument::Local);
            available.retain(|each| {
                !each
                    .call
                    .1
                    .iter()
                    .any(|read| Some(read) == written.as_ref())
            });
        } else if let Instr::Call(call) = &instruction
            && let [params, &[result]] = types.signature(call.func)
            && let Some(arguments) = arguments(&done, params.len())
        {
            let call = (call.func, arguments);
            if let Some(earlier) = available.iter_mut().find(|each| each.call == call) {
                if earlier.saved.is_none() {
                    earlier.saved = unused.take(result);
                    saves.extend(earlier.saved.map(|local| (earlier.position, local)));
                }
                if let Some(local) = earlier.saved {
                    done.truncate(done.len() - params.len());
                    done.push((LocalGet { local }.into(), place));
                    merged += 1;
                    continue;
                }
            } else if available.len() < MAX_AVAILABLE {
                let (position, saved) = (done.len(), None);
                available.push(Available {
                    call,
                    position,
                    saved,
                });
            }
        }
        done.push((instruction, place));
    }
    saves.sort_unstable();
    for (position, local) in saves.into_iter().rev() {
        done.insert(position + 1, (LocalTee { local }.into(), done[position].1));
    }
    *code = done;
    Ok(merged)
}

/// The last `count` instructions as arguments, if each only pushes a local or an integer.
fn arguments(code: &Code, count: usize) -> Option<Vec<Argument>> {
    let argument = |(instruction, _): &(Instr, _)| match *instruction {
        Instr::LocalGet(LocalGet { local }) => Some(Argument::Local(local)),
        Instr::Const(Const {
            value: Value::I32(value),
        }) => Some(Argument::Integer(value.into())),
        Instr::Const(Const {
            value: Value::I64(value),
        }) => Some(Argument::Integer(value)),
        _ => None,
    };
    code[code.len().checked_sub(count)?..]
        .iter()
        .map(argument)
        .collect()
}

//! Replaces a call of a small function by a copy of its code.
//!
//! `call $f` becomes a `local.set` for each argument, and then a `block` with the code of `$f`, in
//! which `return` is a branch to the block's end. Run it as `bottom-up(inline,...)`: each callee has
//! then been optimized, and so is judged and copied at its final size.

use std::collections::HashMap;

use passdag::{Context, Deps, Result, Transform, register};
use walrus::ir::{Block, Br, Const, Instr, InstrSeqId, InstrSeqType, LocalSet, Value};
use walrus::{FunctionId, LocalId, ValType};

use crate::constant_globals::ConstantGlobals;
use crate::small_body::{self, Body, SmallBody};
use crate::types::{Table, Types, Unused};
use crate::units::{Function, id_of};

/// The most instructions that inlining lets a function have. It also ends the growth of functions
/// that call each other.
const MAX_CALLER_SIZE: usize = 2_000;

/// `inline`.
pub struct Inline;
register!(transform Inline, "inline", "Replaces calls of small functions by their code");

impl Transform for Inline {
    type Unit = Function;

    fn declare(&self, deps: &mut Deps) {
        deps.needs_callees::<SmallBody>().needs::<Types>().pure();
        // It takes only spare locals, and the callee still has each write to a global.
        deps.preserves::<Types>().preserves::<ConstantGlobals>();
    }

    fn run(&self, function: &mut Function, cx: &mut Context) -> Result<bool> {
        let types = cx.get::<Types>()?;
        // No copy is inside another that this run makes, so they can all use the same locals.
        let unused = types.unused_in(function);
        let (mut size, mut inlined) = (function.instructions().count(), 0);
        for id in function.sequences() {
            let mut code = Vec::new();
            for (instruction, place) in std::mem::take(&mut function.sequence_mut(id).instrs) {
                let mut copy = None;
                if let Instr::Call(call) = &instruction
                    && let Some(body) = cx.callee::<SmallBody>(id_of(call.func))?
                {
                    let copied = match body {
                        Ok(_) if size + small_body::MAX_SIZE > MAX_CALLER_SIZE => {
                            Err("the caller is too large")
                        }
                        Ok(body) => copy_into(function, (call.func, body), types, unused.clone())
                            .inspect(|_| {
                                size += body
                                    .sequences
                                    .iter()
                                    .map(|each| each.2.len())
                                    .sum::<usize>()
                            }),
                        Err(reason) => Err(*reason),
                    };
                    let (callee, caller) = (call.func.index(), passdag::Unit::name(function));
                    match &copied {
                        Ok(_) => cx.applied(|| format!("in `{caller}`: inlined function {callee}")),
                        Err(reason) => cx.missed(|| {
                            format!(
                                "in `{caller}`: function {callee} is not inlined, since {reason}"
                            )
                        }),
                    }
                    copy = copied.ok();
                }
                inlined += usize::from(copy.is_some());
                let replacement = copy.unwrap_or_else(|| vec![instruction]);
                code.extend(replacement.into_iter().map(|each| (each, place)));
            }
            function.sequence_mut(id).instrs = code;
        }
        cx.count("calls inlined", inlined);
        Ok(inlined > 0)
    }
}

/// Adds the callee's sequences to `caller`, and gives the instructions that replace the call.
fn copy_into(
    caller: &mut Function,
    (callee, body): (FunctionId, &Body),
    types: &Table<'_>,
    mut unused: Unused,
) -> Result<Vec<Instr>, &'static str> {
    let result = match types.signature(callee)[1] {
        [] => None,
        [only] => Some(*only),
        _ => return Err("it has several results"),
    };
    let renamed = |&old: &LocalId| Some((old, unused.take(types.of(old))?));
    let locals: Option<HashMap<_, _>> = body
        .params
        .iter()
        .chain(&body.locals)
        .map(renamed)
        .collect();
    let locals = locals.ok_or("there is no spare local for one of its own")?;

    let mut sequences = HashMap::new();
    for (index, &(old, ty, _)) in body.sequences.iter().enumerate() {
        let ty = if index == 0 {
            InstrSeqType::Simple(result)
        } else {
            ty
        };
        sequences.insert(old, caller.add_sequence(ty));
    }
    let outermost = sequences[&body.sequences[0].0];
    for (old, _, code) in &body.sequences {
        let copies = code
            .iter()
            .map(|each| redirected(each, &locals, &sequences, outermost));
        caller
            .sequence_mut(sequences[old])
            .extend(copies.map(|each| (each, Default::default())));
    }

    let set = |old: &LocalId| Instr::from(LocalSet { local: locals[old] });
    let mut code: Vec<Instr> = body.params.iter().rev().map(set).collect();
    // A call starts with its locals at zero, but the copy may run in a loop.
    for local in &body.locals {
        code.extend([zero(types.of(*local)), set(local)]);
    }
    code.push(Block { seq: outermost }.into());
    Ok(code)
}

/// `instruction` with the copy's locals and sequences.
fn redirected(
    instruction: &Instr,
    locals: &HashMap<LocalId, LocalId>,
    sequences: &HashMap<InstrSeqId, InstrSeqId>,
    outermost: InstrSeqId,
) -> Instr {
    let mut copy = instruction.clone();
    let redirect = |id: &mut InstrSeqId| *id = sequences[id];
    match &mut copy {
        Instr::Return(_) => return Br { block: outermost }.into(),
        Instr::LocalGet(get) => get.local = locals[&get.local],
        Instr::LocalSet(set) => set.local = locals[&set.local],
        Instr::LocalTee(tee) => tee.local = locals[&tee.local],
        Instr::Block(block) => redirect(&mut block.seq),
        Instr::Loop(repeated) => redirect(&mut repeated.seq),
        Instr::IfElse(arms) => [&mut arms.consequent, &mut arms.alternative]
            .into_iter()
            .for_each(redirect),
        Instr::Br(branch) => redirect(&mut branch.block),
        Instr::BrIf(branch) => redirect(&mut branch.block),
        Instr::BrTable(table) => table
            .blocks
            .iter_mut()
            .chain([&mut table.default])
            .for_each(redirect),
        _ => {}
    }
    copy
}

fn zero(ty: ValType) -> Instr {
    let value = match ty {
        ValType::I32 => Value::I32(0),
        ValType::I64 => Value::I64(0),
        ValType::F32 => Value::F32(0.0),
        ValType::F64 => Value::F64(0.0),
        _ => unreachable!("every spare local holds a number"),
    };
    Const { value }.into()
}

//! A function's body as text, from which it can be restored.
//!
//! The text has a line for each sequence, which starts with `@`, and one for each instruction.
//! `walrus` can make no identifier from a number, so restoring takes each instruction from the
//! function as it is, unless it is one of those that the passes add.

use std::collections::HashMap;

use passdag::Result;
use walrus::ir::{self, Instr, Value};

use super::Function;

pub fn save(function: &Function) -> Vec<u8> {
    let mut text = String::new();
    for sequence in function.sequences() {
        text += &format!("@{}\n", sequence.index());
        for (instruction, _) in function.body().block(sequence).iter() {
            text += &(line(function, instruction) + "\n");
        }
    }
    text.into()
}

pub fn restore(function: &mut Function, saved: &[u8]) -> Result<()> {
    let sequences = function.sequences();
    let blocks = sequences.iter().map(|&seq| ir::Block { seq }.into());
    let known = function
        .instructions()
        .cloned()
        .chain(blocks)
        .chain([ir::Drop {}.into()]);
    let known: HashMap<_, Instr> = known.map(|it| (line(function, &it), it)).collect();
    let (text, mut current) = (String::from_utf8_lossy(saved), None);
    for line in text.lines() {
        let body = function.0.kind.unwrap_local_mut();
        if let Some(number) = line.strip_prefix('@') {
            current = (sequences.iter().copied()).find(|id| number.parse() == Ok(id.index()));
            current.inspect(|&id| body.block_mut(id).clear());
            continue;
        }
        let instruction = known.get(line).cloned().or_else(|| constant(line));
        let placed = current
            .zip(instruction)
            .ok_or_else(|| format!("cannot restore `{line}`"))?;
        body.block_mut(placed.0)
            .push((placed.1, Default::default()));
    }
    Ok(())
}

/// A constant with all its bits. `Debug` shows every NaN alike.
pub fn spell(value: Value) -> String {
    match value {
        Value::I32(value) => format!("i32 {}", value.cast_unsigned()),
        Value::I64(value) => format!("i64 {}", value.cast_unsigned()),
        Value::F32(value) => format!("f32 {}", value.to_bits()),
        Value::F64(value) => format!("f64 {}", value.to_bits()),
        Value::V128(value) => format!("v128 {value}"),
    }
}

fn constant(line: &str) -> Option<Instr> {
    let (kind, bits) = line.split_once(' ')?;
    let bits: u128 = bits.parse().ok()?;
    let value = match kind {
        "i32" => Value::I32(bits as i32),
        "i64" => Value::I64(bits as i64),
        "f32" => Value::F32(f32::from_bits(bits as u32)),
        "f64" => Value::F64(f64::from_bits(bits as u64)),
        "v128" => Value::V128(bits),
        _ => return None,
    };
    Some(ir::Const { value }.into())
}

fn line(function: &Function, instruction: &Instr) -> String {
    // Locals are numbered across the module. Counted from the first argument, they keep their
    // numbers when an earlier function gains one.
    let first = function.body().args.first().map_or(0, |id| id.index());
    let local =
        |verb, id: walrus::LocalId| format!("local.{verb} {}", id.index().wrapping_sub(first));
    match instruction {
        Instr::Const(constant) => spell(constant.value),
        Instr::LocalGet(get) => local("get", get.local),
        Instr::LocalSet(set) => local("set", set.local),
        Instr::LocalTee(tee) => local("tee", tee.local),
        other => format!("{other:?}"),
    }
}

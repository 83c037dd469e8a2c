//! Counts how often each block runs in a typical call, by running the function's integer arithmetic.
//!
//! Two versions of a loop may be unrolled differently, and have different tests and remainders, so no
//! static guess could compare them. Here each integer from outside is 100, and arrays lie apart. At a
//! branch on data, half of the weight goes each way.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::ir::{Block, Body, Opcode, Value, predicate};

/// The value of each integer argument, and of each integer that a call or a fixed address supplies.
const TYPICAL: i64 = 100;
/// The bytes between two arrays. Most sizes of a record divide it, as a loop from one to the next needs.
const SPACING: i64 = 256 * 315;
/// The most blocks that are run.
const MOST_STEPS: usize = 300_000;
/// A path with less weight is dropped, which ends a loop whose exit depends on data.
const LEAST_WEIGHT: f64 = 1.0 / 128.0;

/// The numbers of two arguments that point to the same array.
pub type Overlap = Option<(usize, usize)>;

/// The number of times that each block runs, or `None` if the call takes too long.
pub fn profile(body: Body, overlap: Overlap) -> Option<FxHashMap<Block, f64>> {
    let order = reverse_postorder(body);
    let places: FxHashMap<Block, usize> = order.iter().copied().zip(0..).collect();
    let needed = conditions_and_their_operands(&order);
    let steps: Vec<(Vec<Value>, Vec<Value>)> = (order.iter())
        .map(|block| {
            block
                .instructions()
                .filter(|each| needed.contains(each))
                .partition(|each| each.is(Opcode::LLVMPHI))
        })
        .collect();
    let mut state = State {
        body,
        values: FxHashMap::default(),
        addresses: FxHashMap::default(),
    };
    for (number, argument) in body.arguments().enumerate() {
        let number = overlap
            .filter(|pair| pair.1 == number)
            .map_or(number, |pair| pair.0);
        let value = if argument.ty().is_pointer() {
            (number as i64 + 16) * SPACING
        } else {
            TYPICAL
        };
        state.set(argument, Some(value));
    }

    // The earliest block goes first, so that the two arms of a branch meet again before going on.
    let (mut waiting, mut counts) = (BTreeMap::from([(0, 1.0)]), FxHashMap::default());
    for _ in 0..MOST_STEPS {
        let Some((place, weight)) = waiting.pop_first() else {
            return Some(counts);
        };
        *counts.entry(order[place]).or_default() += weight;
        for &instruction in &steps[place].1 {
            let value = state.evaluate(instruction);
            state.set(instruction, value);
        }
        let targets = state.targets(order[place].terminator());
        let share = weight / targets.len() as f64;
        for target in targets.into_iter().filter(|_| share >= LEAST_WEIGHT) {
            let entering = |&phi: &Value| {
                (
                    phi,
                    phi.incoming(order[place])
                        .and_then(|value| state.get(value)),
                )
            };
            let phis: Vec<_> = steps[places[&target]].0.iter().map(entering).collect();
            phis.into_iter()
                .for_each(|(phi, value)| state.set(phi, value));
            *waiting.entry(places[&target]).or_default() += share;
        }
    }
    None
}

pub fn reverse_postorder(body: Body) -> Vec<Block> {
    let (mut order, mut seen) = (Vec::new(), FxHashSet::default());
    let mut stack: Vec<(Block, bool)> = body.blocks().take(1).map(|entry| (entry, false)).collect();
    while let Some((block, is_finished)) = stack.pop() {
        if is_finished {
            order.push(block);
        } else if seen.insert(block) {
            stack.push((block, true));
            stack.extend(block.terminator().successors().map(|next| (next, false)));
        }
    }
    order.reverse();
    order
}

fn conditions_and_their_operands(blocks: &[Block]) -> FxHashSet<Value> {
    let mut pending: Vec<Value> = blocks
        .iter()
        .filter_map(|block| condition(block.terminator()))
        .collect();
    let mut needed = FxHashSet::default();
    while let Some(value) = pending.pop() {
        let is_followed =
            width(value).is_some() || value.intrinsic().is_some() && value.ty().lanes().is_none();
        if value.opcode().is_some() && is_followed && needed.insert(value) {
            pending.extend(value.operands());
        }
    }
    needed
}

fn condition(terminator: Value) -> Option<Value> {
    match terminator.opcode()? {
        Opcode::LLVMBr if terminator.successors().count() == 2 => Some(terminator.condition()),
        Opcode::LLVMSwitch => Some(terminator.operand(0)),
        _ => None,
    }
}

/// The bits of an integer or a pointer. Nothing else is evaluated.
fn width(value: Value) -> Option<usize> {
    value
        .ty()
        .integer_bits()
        .filter(|&bits| bits <= 64)
        .or(value.ty().is_pointer().then_some(64))
}

struct State {
    body: Body,
    /// The known values, extended with their sign.
    values: FxHashMap<Value, i64>,
    /// The first address that each load read.
    addresses: FxHashMap<Value, i64>,
}

impl State {
    fn get(&self, value: Value) -> Option<i64> {
        match self.values.get(&value) {
            Some(&known) => Some(known),
            None if value.is_global() => {
                Some((FxBuildHasher.hash_one(value.name()) % 1024 + 1024) as i64 * SPACING)
            }
            None if value.is_constant() && value.ty().is_pointer() => {
                Some(if value.is_null() { 0 } else { SPACING })
            }
            None => value.as_signed(),
        }
    }

    fn unsigned(&self, value: Value) -> Option<u64> {
        Some(self.get(value)? as u64 & u64::MAX >> (64 - width(value)?))
    }

    fn set(&mut self, of: Value, value: Option<i64>) {
        match value.zip(width(of)) {
            Some((value, bits)) => self.values.insert(of, value << (64 - bits) >> (64 - bits)),
            None => self.values.remove(&of),
        };
    }

    fn targets(&self, terminator: Value) -> Vec<Block> {
        let all: Vec<Block> = terminator.successors().collect();
        match (
            terminator.opcode(),
            condition(terminator).and_then(|condition| self.get(condition)),
        ) {
            (Some(Opcode::LLVMBr), Some(holds)) => vec![all[usize::from(holds == 0)]],
            (Some(Opcode::LLVMSwitch), Some(value)) => {
                let case = (1..all.len())
                    .find(|&case| terminator.case_value(case).as_signed() == Some(value));
                vec![all[case.unwrap_or(0)]]
            }
            (Some(Opcode::LLVMInvoke), _) => vec![all[0]],
            _ => all,
        }
    }

    fn evaluate(&mut self, instruction: Value) -> Option<i64> {
        use Opcode::*;
        let opcode = instruction.opcode()?;
        if opcode == LLVMLoad {
            // What a fixed address holds may be a length or an array. What changes with the trip is data.
            let address = self.get(instruction.operand(0))?;
            (*self.addresses.entry(instruction).or_insert(address) == address).then_some(())?;
            return match instruction.ty().is_pointer() {
                true => Some((address / 8).wrapping_mul(SPACING)),
                false => (width(instruction)? >= 32).then_some(TYPICAL),
            };
        }
        let signed = |at: usize| self.get(instruction.operand(at));
        let unsigned = |at: usize| self.unsigned(instruction.operand(at));
        Some(match opcode {
            LLVMAdd => signed(0)?.wrapping_add(signed(1)?),
            LLVMSub => signed(0)?.wrapping_sub(signed(1)?),
            LLVMMul => signed(0)?.wrapping_mul(signed(1)?),
            LLVMSDiv => signed(0)?.checked_div(signed(1)?)?,
            LLVMSRem => signed(0)?.checked_rem(signed(1)?)?,
            LLVMUDiv => unsigned(0)?.checked_div(unsigned(1)?)? as i64,
            LLVMURem => unsigned(0)?.checked_rem(unsigned(1)?)? as i64,
            LLVMAnd => signed(0)? & signed(1)?,
            LLVMOr => signed(0)? | signed(1)?,
            LLVMXor => signed(0)? ^ signed(1)?,
            LLVMShl => signed(0)?.checked_shl(unsigned(1)? as u32)?,
            LLVMAShr => signed(0)?.checked_shr(unsigned(1)? as u32)?,
            LLVMLShr => unsigned(0)?.checked_shr(unsigned(1)? as u32)? as i64,
            LLVMZExt => unsigned(0)? as i64,
            LLVMSExt | LLVMTrunc | LLVMFreeze | LLVMBitCast | LLVMPtrToInt | LLVMPtrToAddr
            | LLVMIntToPtr => signed(0)?,
            LLVMSelect => signed(if signed(0)? != 0 { 1 } else { 2 })?,
            LLVMAlloca => 4096 * SPACING,
            LLVMGetElementPtr => {
                let indices: Option<Vec<i64>> = instruction
                    .operands()
                    .skip(1)
                    .map(|index| self.get(index))
                    .collect();
                signed(0)?.wrapping_add(self.body.pointer_step(instruction, &indices?)?)
            }
            LLVMICmp => {
                let test = instruction.integer_predicate();
                let order = match test >= predicate::SIGNED_ABOVE {
                    true => signed(0)?.cmp(&signed(1)?),
                    false => unsigned(0)?.cmp(&unsigned(1)?),
                };
                let relations = [order.is_gt(), order.is_ge(), order.is_lt(), order.is_le()];
                match test.checked_sub(predicate::UNSIGNED_ABOVE) {
                    Some(relation) => relations[usize::from(relation % 4)].into(),
                    None => (order.is_eq() == (test == predicate::EQUAL)).into(),
                }
            }
            LLVMCall | LLVMInvoke if width(instruction).is_some() => {
                match instruction.intrinsic().as_deref() {
                    Some("smin") => signed(0)?.min(signed(1)?),
                    Some("smax") => signed(0)?.max(signed(1)?),
                    Some("umin") => unsigned(0)?.min(unsigned(1)?) as i64,
                    Some("umax") => unsigned(0)?.max(unsigned(1)?) as i64,
                    Some("usub") => unsigned(0)?.saturating_sub(unsigned(1)?) as i64,
                    Some("vscale") => 1,
                    None if instruction.ty().is_pointer() => 8192 * SPACING,
                    None if width(instruction)? >= 32 => TYPICAL,
                    _ => return None,
                }
            }
            LLVMExtractValue => self.with_overflow(instruction)?,
            _ => return None,
        })
    }

    /// A part of the result of an intrinsic such as `uadd.with.overflow`. Code generation makes those of
    /// a loop's count and test, and the tests before a loop use them too.
    fn with_overflow(&self, part: Value) -> Option<i64> {
        let call = part.operand(0);
        let name = call
            .intrinsic()
            .filter(|name| ["uadd", "usub", "umul"].contains(&name.as_str()))?;
        let [left, right] = [
            self.unsigned(call.operand(0))?,
            self.unsigned(call.operand(1))?,
        ]
        .map(u128::from);
        let result = match name.as_str() {
            "uadd" => left + right,
            "usub" => left.wrapping_sub(right),
            _ => left * right,
        };
        Some(if width(part)? == 1 {
            (result >> width(call.operand(0))? != 0).into()
        } else {
            result as i64
        })
    }
}

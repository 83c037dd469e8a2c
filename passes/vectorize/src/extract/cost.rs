//! Estimates how long code takes on an out-of-order processor.
//!
//! The estimate blends the pressure on the busiest unit with the longest chain of latencies. It
//! uses whole numbers, so that every machine makes the same choices.
//!
//! It steers the search, and so must be quick. `vec-select` then judges the result by the target's own
//! scheduling model.

use super::code::{Action, Code, Instruction};
use super::shuffle_kinds::{ShuffleKind, classify, is_broadcast_load};
use crate::element::Element;
use crate::machine::{Machine, block_lanes};
use crate::saturate::Op;
use crate::scalar::{Array, IntegerOp, Kind, PAD, Run, Saturation};

/// The cost of a load that must wait until stores have reached the cache, in hundredths of a cycle.
const STALL: u64 = 600;

/// The work of each unit, in tenths of an instruction.
#[derive(Default)]
struct Work {
    adds: u64,
    products: u64,
    shuffles: u64,
    blends: u64,
    divisions: u64,
    loads: u64,
    stores: u64,
    /// The integer units outside the vector unit.
    scalars: u64,
}

/// In hundredths of a cycle.
pub fn estimate(code: &Code, run: &Run<'_>, machine: &Machine) -> u64 {
    let mut work = Work::default();
    let mut ready = Vec::with_capacity(code.instructions.len());
    let hoisted = if run.in_inner_loop {
        invariants(code, run)
    } else {
        Vec::new()
    };
    let is_hoisted = |number: usize| hoisted.get(number) == Some(&true);
    let mut invariants_used = Vec::new();
    for (number, instruction) in code.instructions.iter().enumerate() {
        if is_hoisted(number) {
            ready.push(0);
            continue;
        }
        for operand in instruction.inputs().filter(|&operand| is_hoisted(operand)) {
            invariants_used.push(operand);
        }
        let start = instruction
            .inputs()
            .map(|operand| ready[operand])
            .max()
            .unwrap_or(0);
        ready.push(start + work.add(code, instruction, run, machine));
    }
    let alive = most_alive(code, is_hoisted);
    let spills = alive.saturating_sub(machine.registers) as u64;
    // An invariant that finds no register is loaded by each instruction that uses it.
    let uses = invariants_used.len();
    invariants_used.sort_unstable();
    invariants_used.dedup();
    let in_memory = invariants_used
        .len()
        .saturating_sub(machine.registers.saturating_sub(alive));
    work.loads += (uses + 9 * uses * in_memory / invariants_used.len().max(1)) as u64;
    work.stores += 10 * spills;
    work.loads += 20 * spills;

    let computing = work.adds + work.products + work.shuffles + work.blends;
    let total = computing + work.scalars + work.stores + work.loads * 7 / 10;
    let units = [
        computing * 10 / 36,
        work.adds / 2,
        work.products / 2,
        work.shuffles / 2,
        work.divisions / 2,
        work.loads / 2,
        work.stores,
        work.scalars / 3,
    ];
    let busiest = 10 * units.into_iter().max().unwrap_or(0);
    // A short run overlaps with its neighbours in the processor's window, which hides its latency.
    let chain = 100 * ready.into_iter().max().unwrap_or(0) * total / (total + 1500);
    (busiest * busiest + chain * chain).isqrt() * 6 / 10 + total + STALL * stalls(code, run).min(3)
}

/// Which instructions LLVM will move out of the loop.
fn invariants(code: &Code, run: &Run<'_>) -> Vec<bool> {
    let mut hoisted: Vec<bool> = Vec::with_capacity(code.instructions.len());
    for instruction in &code.instructions {
        hoisted.push(match instruction.action {
            Action::Load { .. } | Action::Store { .. } => false,
            Action::Scalar(scalar) if matches!(run[scalar].kind, Kind::LiveIn { .. }) => {
                run[scalar].is_invariant
            }
            Action::Scalar(scalar) if matches!(run[scalar].kind, Kind::Other(_)) => false,
            _ => instruction.inputs().all(|operand| hoisted[operand]),
        });
    }
    hoisted
}

/// How many loads would stall if the code ran again on its own output. A load gets its value from an
/// earlier store only if the last store that touches it covers all of it.
fn stalls(code: &Code, run: &Run<'_>) -> u64 {
    let feeds = |stored: u8, loaded: u8| {
        let (to, from) = (
            &run.arrays[usize::from(stored)],
            &run.arrays[usize::from(loaded)],
        );
        stored == loaded || to.overlaps >> loaded & 1 == 1 && to.element == from.element
    };
    let may_chain = |array: &Array<'_>| {
        array.overlaps != 0 || !array.stored.is_empty() && !array.loaded.is_empty()
    };
    if run.in_inner_loop || !run.arrays.iter().any(may_chain) {
        return 0;
    }
    let span = |each: &Instruction, index: i32| index..index + i32::from(each.lanes);
    let stores = code
        .instructions
        .iter()
        .filter_map(|each| match each.action {
            Action::Store { array, index } => Some((array, span(each, index))),
            _ => None,
        });
    // Only the last stores are still in flight when the next call starts.
    let stores: Vec<_> = stores.rev().take(32).collect();
    let is_stalled = |each: &&Instruction| match each.action {
        Action::Load { array, index } => {
            let read = span(each, index);
            let last = stores.iter().find(|(to, written)| {
                written.start < read.end && read.start < written.end && feeds(*to, array)
            });
            last.is_some_and(|(_, written)| read.start < written.start || written.end < read.end)
        }
        _ => false,
    };
    code.instructions.iter().filter(is_stalled).count() as u64
}

impl Work {
    /// Counts the instruction, and gives its latency in cycles.
    fn add(
        &mut self,
        code: &Code,
        instruction: &Instruction,
        run: &Run<'_>,
        machine: &Machine,
    ) -> u64 {
        let (lanes, element) = (usize::from(instruction.lanes), instruction.element);
        let op = match instruction.action {
            Action::Arithmetic(op) => op,
            Action::Scalar(scalar) => match run[scalar].kind {
                Kind::Add | Kind::Sub | Kind::Other(_) => Op::Add,
                Kind::Mul => Op::Mul,
                Kind::Div => Op::Div,

                Kind::MulAdd => Op::MulAdd,
                Kind::Neg => Op::Flip,
                kind if kind.is_operation() => Op::Each(kind),
                _ => return 0,
            },
            Action::Constants(_) => {
                self.loads += 6;
                return 0;
            }
            Action::Load { index, .. } => {
                // A loop walks through memory, so every other wide load that is out of step spans two cache lines.
                let is_wide = run.in_inner_loop && lanes > block_lanes(element);
                self.loads += if is_wide && index % lanes as i32 != 0 {
                    15
                } else {
                    10
                };
                return 0;
            }
            Action::Store { .. } => {
                self.stores += 10;
                return 0;
            }
            Action::Flip(_)
                if matches!(
                    code.at(instruction.operands[0]).action,
                    Action::Constants(_)
                ) =>
            {
                return 0;
            }
            Action::Flip(_) => Op::Flip,
            Action::Shuffle(mask) if is_broadcast_load(code, instruction, &mask, machine) => {
                return 0;
            }
            Action::Shuffle(mask) => {
                // An integer crosses between the two kinds of register, unless memory supplies it.
                let is_scalar = |each: &Instruction| {
                    each.lanes == 1 && !matches!(each.action, Action::Load { .. })
                };
                let crossings = instruction
                    .inputs()
                    .map(|operand| &code.instructions[operand])
                    .chain([instruction]);
                self.shuffles += 10
                    * crossings
                        .filter(|each| !element.is_float() && is_scalar(each))
                        .count() as u64;
                let kind = classify(&mask, lanes, element);
                *(if kind == ShuffleKind::Blend {
                    &mut self.blends
                } else {
                    &mut self.shuffles
                }) += u64::from(kind.price());
                return [0, 1, 1, 3, 5, 6][kind as usize];
            }
        };
        if !element.is_float() {
            return self.add_integer(code, instruction, op, run);
        }
        match op {
            Op::Flip | Op::Each(Kind::Abs) => {
                self.blends += 7;
                self.loads += 5;
                1
            }
            Op::Div | Op::Each(Kind::Sqrt) => {
                let cost = u64::from(machine.slow_cost(element, lanes, op != Op::Div));
                self.divisions += 10 * cost;
                self.products += 10;
                5 + cost
            }
            Op::MulAdd if !machine.has_fma => {
                self.adds += 10;
                self.products += 10;
                4
            }
            Op::Mul | Op::MulAdd | Op::Each(Kind::Fma) => {
                self.products += 10;
                3 + u64::from(op == Op::MulAdd)
            }
            _ => {
                self.adds += 10;
                3
            }
        }
    }

    fn add_integer(
        &mut self,
        code: &Code,
        instruction: &Instruction,
        op: Op,
        run: &Run<'_>,
    ) -> u64 {
        use IntegerOp::*;
        let (element, bits) = (
            instruction.element,
            usize::from(instruction.lanes) * instruction.element.bits(),
        );
        let constants = |operand: usize| match code.instructions[operand].action {
            Action::Constants(number) => {
                Some(&code.constants[number as usize][..instruction.lanes.into()])
            }
            _ => None,
        };
        let constant = instruction
            .inputs()
            .find_map(constants)
            .unwrap_or(&[PAD, PAD + 1]);
        let is_uniform = constant.iter().all(|&lane| lane == constant[0]);
        let is_shift = constant.iter().all(|&lane| {
            run.integer(lane)
                .is_some_and(|factor| factor.count_ones() == 1)
        });
        // The work of the simple units, the multipliers and the shuffle units, and the latency.
        let (simple, products, shuffles, latency) = match op {
            Op::Each(Kind::Extend { .. } | Kind::Truncate(Saturation::None))
                if instruction.lanes == 1 =>
            {
                return 0;
            }
            _ if instruction.lanes == 1 => {
                self.scalars += 10;
                return 1;
            }
            Op::Mul if element == Element::I8 => (20, 20, 10, 7),
            Op::Mul if is_shift && (is_uniform || element == Element::I32) => (0, 8, 0, 1),
            Op::Mul if element == Element::I32 => (0, 16, 0, 6),
            Op::Mul | Op::MulAddPairs => (0, 10, 0, 4),
            Op::Narrow(Saturation::None) => (14, 0, 10, 2),
            Op::Narrow(_) => (0, 0, 10, 1),
            Op::Interleave => (10, 0, 8, 2),
            Op::Each(Kind::Truncate(saturation)) => (
                7 * u64::from(saturation == Saturation::None),
                0,
                if bits > 64 { 24 } else { 10 },
                3,
            ),
            Op::Each(Kind::Extend { .. }) if bits > 128 => (0, 0, 14, 4),
            Op::Each(Kind::Extend { .. }) => (0, 0, 10, 1),
            Op::Each(Kind::Integer(ShiftLeft | ShiftRight { .. }))
                if element == Element::I32 || element == Element::I16 && is_uniform =>
            {
                (0, 8, 0, 1)
            }
            Op::Each(Kind::Integer(ShiftLeft | ShiftRight { .. } | FunnelShiftLeft)) => {
                (10, 16, 0, 3)
            }
            Op::Each(Kind::Integer(Divide { .. })) if element == Element::I16 => (0, 20, 0, 6),
            Op::Each(Kind::Integer(Divide { .. })) => (10, 30, 20, 8),
            Op::Each(Kind::Integer(Choose | Compare(_))) => (14, 0, 0, 2),
            _ => (8, 0, 0, 1),
        };
        self.blends += simple;
        self.products += products;
        self.shuffles += shuffles;
        latency
    }
}

fn most_alive(code: &Code, is_hoisted: impl Fn(usize) -> bool) -> usize {
    let mut is_alive = vec![false; code.instructions.len()];
    let (mut alive, mut most) = (0, 0);
    for (number, instruction) in code.instructions.iter().enumerate().rev() {
        alive -= usize::from(is_alive[number]);
        for operand in instruction.inputs().filter(|&operand| !is_hoisted(operand)) {
            alive += usize::from(!std::mem::replace(&mut is_alive[operand], true));
        }
        most = most.max(alive);
    }
    most
}

//! Estimates how long code takes on an out-of-order processor.
//!
//! The estimate blends the pressure on the busiest unit with the longest chain of latencies. It
//! uses whole numbers, so that every machine makes the same choices.

use super::code::{ABSENT, ANY, Action, Code, Instruction, Mask, SECOND};
use crate::element::Float;
use crate::machine::{Machine, block_lanes};
use crate::saturate::Op;
use crate::scalar::{Kind, Run};

/// What a shuffle takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShuffleKind {
    Free,
    /// No lane moves.
    Blend,
    /// Lanes stay in their block of 128 bits.
    Within,
    /// Whole blocks move, or pairs of floats, or one lane is broadcast.
    Coarse,
    /// Anything from one operand.
    Across,
    /// No single instruction does it.
    Several,
}

impl ShuffleKind {
    /// In tenths of a simple instruction.
    pub fn price(self) -> u32 {
        match self {
            Self::Free => 0,
            Self::Blend => 7,
            Self::Within => 10,
            Self::Coarse => 14,
            Self::Across => 22,
            Self::Several => 35,
        }
    }
}

pub fn classify(mask: &Mask, lanes: usize, float: Float) -> ShuffleKind {
    let block = block_lanes(float);
    let used = || {
        (0..lanes)
            .filter(|&lane| mask[lane] != ANY)
            .map(|lane| (lane, usize::from(mask[lane] % SECOND), mask[lane] >= SECOND))
    };
    let is_binary = used().any(|(.., second)| second) && used().any(|(.., second)| !second);
    if used().all(|(to, from, _)| to == from) {
        return if is_binary {
            ShuffleKind::Blend
        } else {
            ShuffleKind::Free
        };
    }
    // Whether groups of `size` lanes move as one.
    let moves_in = |size: usize| {
        let mut last = (usize::MAX, 0, false);
        used().all(|(to, from, second)| {
            let (before, group) = (last, (to / size, from / size, second));
            last = group;
            to % size == from % size && (before.0 != group.0 || before == group)
        })
    };
    if used().any(|(to, from, _)| to / block != from / block) {
        return match is_binary {
            _ if moves_in(block) => ShuffleKind::Coarse,
            true => ShuffleKind::Several,
            false if moves_in(block / 2) || used().all(|(_, from, _)| from == 0) => {
                ShuffleKind::Coarse
            }
            false => ShuffleKind::Across,
        };
    }
    if !is_binary {
        return ShuffleKind::Within;
    }
    let halves =
        |first: bool| used().all(|(to, _, second)| second == ((to % block >= block / 2) != first));
    let repeats = || {
        used().all(|(to, from, _)| {
            to < block
                || mask[to - block] == ANY
                || usize::from(mask[to - block] % SECOND) + block == from
        })
    };
    let interleaves = |first: bool, start: usize| {
        used().all(|(to, from, second)| {
            second == ((to % 2 == 1) != first) && from % block == start + to % block / 2
        })
    };
    let inserts = |first: bool| {
        lanes <= block
            && used()
                .filter(|&(to, from, second)| second != first || to != from)
                .count()
                == 1
    };
    let is_one = |first| {
        halves(first) && (block == 2 || repeats())
            || interleaves(first, 0)
            || interleaves(first, block / 2)
            || inserts(first)
    };
    if is_one(false) || is_one(true) {
        ShuffleKind::Within
    } else {
        ShuffleKind::Several
    }
}

/// Whether the shuffle only repeats what a load has just read, which one instruction does.
pub fn is_broadcast_load(
    code: &Code,
    shuffle: &Instruction,
    mask: &Mask,
    machine: &Machine,
) -> bool {
    let source = code.at(shuffle.operands[0]);
    machine.has_broadcast_load
        && shuffle.operands[1] == ABSENT
        && matches!(source.action, Action::Load { .. })
        && (0..shuffle.lanes)
            .all(|lane| [ANY, lane % source.lanes].contains(&mask[usize::from(lane)]))
}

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
}

/// In hundredths of a cycle.
pub fn estimate(code: &Code, run: &Run<'_>, machine: &Machine) -> u64 {
    let mut work = Work::default();
    let mut ready = Vec::with_capacity(code.instructions.len());
    for instruction in &code.instructions {
        let start = instruction
            .inputs()
            .map(|operand| ready[operand])
            .max()
            .unwrap_or(0);
        ready.push(start + work.add(code, instruction, run, machine));
    }
    let spills = most_alive(code).saturating_sub(machine.registers) as u64;
    work.stores += 10 * spills;
    work.loads += 20 * spills;

    let computing = work.adds + work.products + work.shuffles + work.blends;
    let total = computing + work.stores + work.loads * 7 / 10;
    let units = [
        computing * 10 / 36,
        work.adds / 2,
        work.products / 2,
        work.shuffles / 2,
        work.divisions / 2,
        work.loads / 2,
        work.stores,
    ];
    let busiest = 10 * units.into_iter().max().unwrap_or(0);
    // A short run overlaps with its neighbours in the processor's window, which hides its latency.
    let chain = 100 * ready.into_iter().max().unwrap_or(0) * total / (total + 1500);
    (busiest * busiest + chain * chain).isqrt() * 6 / 10 + total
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
        let (lanes, float) = (usize::from(instruction.lanes), instruction.float);
        let op = match instruction.action {
            Action::Arithmetic(op) => op,
            Action::Scalar(scalar) => match run[scalar].kind {
                Kind::Add | Kind::Sub | Kind::Other(_) => Op::Add,
                Kind::Mul => Op::Mul,
                Kind::Div => Op::Div,

                Kind::MulAdd => Op::MulAdd,
                Kind::Neg => Op::Flip,
                kind if kind.arity() > 0 => Op::Each(kind),
                _ => return 0,
            },
            Action::Constants(_) => {
                self.loads += 6;
                return 0;
            }
            Action::Load { .. } => {
                self.loads += 10;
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
                let kind = classify(&mask, lanes, float);
                *(if kind == ShuffleKind::Blend {
                    &mut self.blends
                } else {
                    &mut self.shuffles
                }) += u64::from(kind.price());
                return [0, 1, 1, 3, 5, 6][kind as usize];
            }
        };
        match op {
            Op::Flip | Op::Each(Kind::Abs) => {
                self.blends += 7;
                self.loads += 5;
                1
            }
            Op::Div | Op::Each(Kind::Sqrt) => {
                let cost = u64::from(machine.slow_cost(float, lanes, op != Op::Div));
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
}

fn most_alive(code: &Code) -> usize {
    let mut is_alive = vec![false; code.instructions.len()];
    let (mut alive, mut most) = (0, 0);
    for (number, instruction) in code.instructions.iter().enumerate().rev() {
        alive -= usize::from(is_alive[number]);
        for operand in instruction.inputs() {
            alive += usize::from(!std::mem::replace(&mut is_alive[operand], true));
        }
        most = most.max(alive);
    }
    most
}

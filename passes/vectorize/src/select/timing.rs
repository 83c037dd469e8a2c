//! Estimates the cycles of a call from its machine code, as an out-of-order processor would run it.

use std::ffi::c_void;

use passdag_llvm::trial::MachineInstruction;
use rustc_hash::{FxHashMap, FxHashSet};

use super::profile::{Overlap, reverse_postorder};
use crate::ir::{Block, Body, Opcode, Value};

/// The cycles of the call itself and of the loop around it.
const CALL: f64 = 2.0;
/// A guess at the cycles of a function that is called, which no vector code shortens.
const CALLEE: f64 = 20.0;
/// About how many micro-operations can wait for their operands at once.
const WINDOW: f64 = 160.0;
/// The extra cycles of a load that overlaps a recent store, but cannot take its value from it.
const STALL: f64 = 11.0;
/// How many stores are still in flight when a load comes.
const STORES_IN_FLIGHT: usize = 48;

#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// The cycles of each call, if calls do not depend on each other.
    pub independent: f64,
    /// The same, if each call reads what the one before has written.
    pub chained: f64,
}

impl Timing {
    pub fn of(
        body: Body,
        listing: &[MachineInstruction],
        counts: &FxHashMap<Block, f64>,
        overlap: Overlap,
    ) -> Self {
        let order = reverse_postorder(body);
        let known: FxHashMap<_, _> = order
            .iter()
            .enumerate()
            .map(|(place, block)| {
                (
                    block.token(),
                    (place, counts.get(block).copied().unwrap_or(0.0)),
                )
            })
            .collect();
        let locate = |code: &[MachineInstruction]| {
            let [from, to] = code[0]
                .blocks
                .map(|block| known.get(&block).copied().unwrap_or((0, 0.0)));
            (from.0, from.1.min(to.1))
        };
        let mut blocks: Vec<_> = listing
            .chunk_by(|one, next| one.block_number == next.block_number)
            .map(|code| (locate(code), code))
            .collect();
        blocks.sort_by_key(|&((place, _), _)| place);
        let blocks: Vec<(f64, &[MachineInstruction])> = blocks
            .into_iter()
            .map(|((_, count), code)| (count, code))
            .filter(|&(count, _)| count > 0.0)
            .collect();

        let argument = |number: usize| body.arguments().nth(number).map(Value::token);
        let memory = Memory {
            moving: body
                .instructions()
                .filter(|each| !each.is(Opcode::LLVMAlloca))
                .map(Value::token)
                .collect(),
            same: overlap.and_then(|(one, other)| argument(one).zip(argument(other))),
        };
        // The code outside loops overlaps with itself in the next call. A loop overlaps with its next trip.
        let (once, repeated): (Vec<_>, Vec<_>) =
            blocks.iter().copied().partition(|&(count, _)| count < 1.5);
        let mut independent = CALL + cycles(&once, &memory, false);
        for nest in repeated.chunk_by(|one, next| one.0 == next.0) {
            let trip: Vec<_> = nest.iter().map(|&(_, code)| (1.0, code)).collect();
            independent += nest[0].0 * cycles(&trip, &memory, true);
        }

        let calls =
            |code: &[MachineInstruction]| code.iter().filter(|each| each.is_call).count() as f64;
        independent += CALLEE
            * blocks
                .iter()
                .map(|&(count, code)| count * calls(code))
                .sum::<f64>();

        let mut chain = Chain::default();
        let ends = [(); 3].map(|()| {
            // A result in a register may be the next call's argument.
            if body.result_type().is_void() {
                chain.registers.clear();
            }
            chain.run(&blocks, &memory, true)
        });
        Self {
            independent,
            chained: independent.max(ends[2] - ends[1]),
        }
    }
}

/// The cycles of one pass over weighted blocks, among many such passes.
fn cycles(blocks: &[(f64, &[MachineInstruction])], memory: &Memory, is_loop: bool) -> f64 {
    let (mut micro_ops, mut issue, mut occupancy) = (0.0, 0.0, Vec::new());
    for &(weight, code) in blocks {
        for instruction in code {
            micro_ops += weight * f64::from(instruction.micro_ops);
            issue += weight * f64::from(instruction.micro_ops.max(1))
                / f64::from(instruction.issue_width);
            for (&resource, &hundredths) in instruction
                .resources
                .iter()
                .zip(&instruction.occupancy)
                .filter(|_| !instruction.is_move)
            {
                occupancy.resize(occupancy.len().max(usize::from(resource) + 1), 0.0);
                occupancy[usize::from(resource)] += weight * f64::from(hundredths) / 100.0;
            }
        }
    }
    // No processor keeps its busiest resource full while it also issues much else.
    let throughput = occupancy.into_iter().fold(issue, f64::max) * 0.8 + issue * 0.3;
    let mut chain = Chain::default();
    let latency = chain.run(blocks, memory, false);
    let exposed = latency * micro_ops / (micro_ops + WINDOW);
    let cycles = (throughput * throughput + exposed * exposed).sqrt();
    if !is_loop {
        return cycles;
    }
    let [second, third] = [(); 2].map(|()| chain.run(blocks, memory, false));
    cycles.max(third - second)
}

/// What is known of the bases of accesses.
struct Memory {
    /// Those that may have another value on each trip or call.
    moving: FxHashSet<*const c_void>,
    /// Two that are the same array.
    same: Option<(*const c_void, *const c_void)>,
}

/// The time at which each value is ready, given any number of units.
#[derive(Default)]
struct Chain {
    registers: FxHashMap<u32, f64>,
    /// The base, the first byte, the end and the time of each store.
    stores: Vec<(*const c_void, i64, i64, f64)>,
    end: f64,
}

impl Chain {
    /// Runs the blocks that are on the usual path once, and says when the last result is ready.
    fn run(
        &mut self,
        blocks: &[(f64, &[MachineInstruction])],
        memory: &Memory,
        overlaps: bool,
    ) -> f64 {
        let usual = blocks.iter().filter(|&&(weight, _)| weight >= 0.5);
        for instruction in usual.flat_map(|&(_, code)| code) {
            let operands = instruction
                .reads
                .iter()
                .filter_map(|register| self.registers.get(register));
            let mut start = operands.fold(0.0, |latest, &ready| {
                (ready - f64::from(instruction.load_latency)).max(latest)
            });
            let base = memory
                .same
                .filter(|same| overlaps && same.1 == instruction.base)
                .map_or(instruction.base, |same| same.0);
            let (first, end) = (
                instruction.offset,
                instruction.offset + i64::from(instruction.size),
            );
            let is_known = !base.is_null() && !memory.moving.contains(&base);
            if instruction.loads && is_known {
                let recent = self.stores.iter().rev().take(STORES_IN_FLIGHT);
                let mut sources =
                    recent.filter(|store| store.0 == base && store.1 < end && first < store.2);
                start = start.max(match sources.next() {
                    Some(&(_, from, to, ready)) if from <= first && end <= to => ready,
                    Some(last) => sources.fold(last.3, |latest, store| store.3.max(latest)) + STALL,
                    None => 0.0,
                });
            }
            let ready = start
                + if instruction.is_move {
                    0.0
                } else {
                    f64::from(instruction.latency)
                };
            if instruction.stores && is_known {
                self.stores.push((base, first, end, ready));
            }
            self.registers.extend(
                instruction
                    .writes
                    .iter()
                    .filter(|&&register| register != 0)
                    .map(|&register| (register, ready)),
            );
            self.end = self.end.max(ready);
        }
        self.end
    }
}

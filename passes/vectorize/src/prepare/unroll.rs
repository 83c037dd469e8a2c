//! Turns a loop nest with arithmetic into straight-line code, by running it at compile time.
//!
//! Instructions are copied along the path that the nest takes, and folded as they go, so triangular
//! loops and bounds tests vanish too. If a branch depends on data or the budget runs out, the copy
//! is thrown away and the nest's inner loops get their turn.

use passdag::{Context, Deps, Result, Transform};
use passdag_llvm::{Function, query};
use rustc_hash::{FxHashMap, FxHashSet};

use super::promote::Promote;
use super::records::is_candidate;
use crate::classify::{
    arithmetic, conditional_term, integer_data, is_integer_operation, loop_hints, movable_part,
};
use crate::edges::Prepared;
use crate::ir::{Block, Body, Builder, Opcode, Value};
use crate::remark::remark;
use crate::scalar::Kind;
use crate::settings::{is_exempt, stage};

/// A longer loop is better left to LLVM's loop vectorizer.
const MOST_TRIPS: usize = 64;

stage!(transform Unroll, "vec-unroll", "Fully unrolls loop nests with arithmetic, within a budget");

impl Transform for Unroll {
    type Unit = Function;

    fn declare(&self, deps: &mut Deps) {
        deps.uses_foreign().foreign_edge("vec-unroll", "loops");
        // Counters must be in registers to fold.
        deps.needs::<Promote>();
        deps.in_set::<Prepared>().preserves_set::<Prepared>();
    }

    fn run(&self, function: &mut Function, cx: &mut Context) -> Result<bool> {
        if is_exempt(Body::of(function)) {
            return Ok(false);
        }
        let body = Body::of(function);
        let mut kept = FxHashSet::default();
        let mut changed = !query::vector_unit(function).has_fma && split_multiply_adds(body);
        if changed {
            function.edited(true);
        }
        if !self.0.allows_loops(cx) {
            return Ok(changed);
        }
        // Each success makes LLVM's loops stale, so they are found anew.
        'anew: loop {
            let hints = loop_hints(body);
            for nest in nests(body) {
                if kept.contains(&nest.header) {
                    continue;
                }
                let outcome = match nest.blocks.iter().any(|block| hints.contains_key(block)) {
                    true => Err("a pragma or a flag says how to unroll or vectorize it".into()),
                    false => unroll(body, &nest, self.0.unroll),
                };
                match outcome {
                    Ok(()) => {
                        changed = true;
                        function.edited(false);
                        continue 'anew;
                    }
                    // `vec-block` has the last word on such a loop.
                    Err(_)
                        if is_candidate(body, nest.header) && !hints.contains_key(&nest.header) => {
                    }
                    Err(why) => remark(
                        cx,
                        function,
                        nest.work,
                        false,
                        &format!("loop left to LLVM: {why}"),
                    ),
                }
                kept.insert(nest.header);
            }
            return Ok(changed);
        }
    }
}

/// Turns each `llvm.fmuladd` into the product and the sum that a target without a fused instruction
/// computes. LLVM would fold one with constant operands as if it were fused.
fn split_multiply_adds(body: Body) -> bool {
    let all: Vec<Value> = body
        .instructions()
        .filter(|&each| arithmetic(each) == Some(Kind::MulAdd))
        .collect();
    let builder = Builder::new(body);
    for &call in &all {
        builder.before(call).locate(call);
        let product = builder.binary(Opcode::LLVMFMul, call.operand(0), call.operand(1));
        let sum = builder.binary(Opcode::LLVMFAdd, product, call.operand(2));
        product.set_fast_math(call.fast_math());
        sum.set_fast_math(call.fast_math());
        call.replace_with(sum);
        call.erase();
    }
    !all.is_empty()
}

struct Nest {
    header: Block,
    depth: usize,
    blocks: Vec<Block>,
    /// Its first operation.
    work: Value,
}

/// The loops with arithmetic, outermost first.
fn nests(body: Body) -> Vec<Nest> {
    let mut loops: Vec<(Block, Vec<Block>)> = Vec::new();
    let mut places = FxHashMap::default();
    for block in body.blocks() {
        for header in body.loops_around(block) {
            let place = *places.entry(header).or_insert(loops.len());
            if place == loops.len() {
                loops.push((header, Vec::new()));
            }
            loops[place].1.push(block);
        }
    }
    let nest = |(header, blocks): (Block, Vec<Block>)| {
        let work = blocks.iter().find_map(|&block| {
            let integers = integer_data(block);
            let is_work = |each: &Value| {
                arithmetic(*each).is_some()
                    || integers.contains(each) && is_integer_operation(*each)
            };
            block.instructions().find(is_work)
        });
        let work = work.or_else(|| conditional_term(blocks.iter().copied()))?;
        Some(Nest {
            header,
            depth: body.loops_around(header).count(),
            blocks,
            work,
        })
    };
    let mut nests: Vec<Nest> = loops.into_iter().filter_map(nest).collect();
    nests.sort_by_key(|nest| nest.depth);
    nests
}

fn unroll(body: Body, nest: &Nest, budget: usize) -> Result<(), String> {
    let inside: FxHashSet<Block> = nest.blocks.iter().copied().collect();
    let is_outside = |user: &Value| user.opcode().is_none() || !inside.contains(&user.block());
    let entry = match nest.header.users().filter(is_outside).collect::<Vec<_>>()[..] {
        [branch] if branch.is(Opcode::LLVMBr) => branch,
        _ => return Err("it has several ways in".into()),
    };
    let straight = body.block_before(nest.header);
    let mut trace = Trace {
        body,
        builder: Builder::new(body),
        values: FxHashMap::default(),
        budget,
        scoped: false,
    };
    trace.builder.at_end(straight);
    let (last, exit) = trace
        .follow(entry.block(), nest.header, &inside)
        .inspect_err(|_| straight.delete())?;

    trace.builder.locate(last.terminator()).jump(exit);
    for phi in exit.phis() {
        phi.add_incoming(
            trace.value(phi.incoming(last).expect("it is a predecessor")),
            straight,
        );
    }
    let edge = entry.successors().position(|next| next == nest.header);
    entry.set_successor(edge.expect("it is the way in"), straight);
    for instruction in nest.blocks.iter().flat_map(|block| block.instructions()) {
        if instruction.users().any(|user| is_outside(&user))
            && trace.value(instruction) != instruction
        {
            instruction.replace_with(trace.value(instruction));
        }
    }
    if trace.scoped {
        // Scopes that the loop declares hold within one iteration only.
        for (copy, kind) in straight
            .instructions()
            .flat_map(|copy| [(copy, 1), (copy, 2)])
        {
            copy.drop_metadata(body.alias_kinds()[kind]);
        }
    }
    body.remove_unreachable_blocks();
    Ok(())
}

struct Trace {
    body: Body,
    builder: Builder,
    /// The latest value of each instruction.
    values: FxHashMap<Value, Value>,
    budget: usize,
    scoped: bool,
}

impl Trace {
    fn value(&self, of: Value) -> Value {
        self.values.get(&of).copied().unwrap_or(of)
    }

    /// Copies the path from `block` on, and gives the edge by which it leaves.
    fn follow(
        &mut self,
        mut from: Block,
        mut block: Block,
        inside: &FxHashSet<Block>,
    ) -> Result<(Block, Block), String> {
        let mut trips = FxHashMap::default();
        let (mut copied, mut steps) = (0, 0_usize);
        while inside.contains(&block) {
            if self.body.loops_around(block).next() == Some(block) {
                let repeats = self.body.loops_around(from).any(|header| header == block);
                let count = trips.entry(block).or_insert(0);
                *count = if repeats { *count + 1 } else { 1 };
                if *count > MOST_TRIPS {
                    return Err(format!("it runs more than {MOST_TRIPS} times"));
                }
            }
            let entering = |phi: Value| Some((phi, self.value(phi.incoming(from)?)));
            let phis: Vec<_> = block.phis().filter_map(entering).collect();
            self.values.extend(phis);
            for instruction in movable_part(block) {
                copied += usize::from(self.copy(instruction)?);
                steps += 1;
            }
            steps += 1;
            if copied > self.budget || steps / 8 > self.budget {
                return Err(format!(
                    "it unrolls to more than {} instructions (`unroll=`)",
                    self.budget
                ));
            }
            (from, block) = (block, self.next(block.terminator())?);
        }
        Ok((from, block))
    }

    /// Says whether the copy is an instruction, and did not fold.
    fn copy(&mut self, instruction: Value) -> Result<bool, String> {
        match instruction.intrinsic().as_deref() {
            Some("experimental") if instruction.declares_scope() => {
                self.scoped = true;
                return Ok(false);
            }
            None if instruction.is(Opcode::LLVMCall) => return Err("it calls a function".into()),
            None if instruction.is(Opcode::LLVMAlloca) => return Err("it grows the stack".into()),
            _ => {}
        }
        let copy = self.builder.copy(instruction);
        for (index, operand) in instruction.operands().enumerate() {
            copy.set_operand(index, self.value(operand));
        }
        let effects = copy.effects();
        let folded = (!effects.writes && effects.returns)
            .then(|| self.body.simplify(copy))
            .flatten();
        self.values.insert(instruction, folded.unwrap_or(copy));
        if folded.is_some() {
            copy.erase();
        }
        Ok(folded.is_none())
    }

    fn next(&self, terminator: Value) -> Result<Block, String> {
        let targets: Vec<Block> = terminator.successors().collect();
        let taken = match (terminator.opcode(), &targets[..]) {
            (Some(Opcode::LLVMBr), [only]) => Some(*only),
            (Some(Opcode::LLVMBr), [then, otherwise]) => {
                let condition = self.value(terminator.condition()).as_int();
                condition.map(|holds| if holds == 1 { *then } else { *otherwise })
            }
            _ => None,
        };
        taken
            .ok_or_else(|| "its trip count, or a branch in it, is not known at compile time".into())
    }
}

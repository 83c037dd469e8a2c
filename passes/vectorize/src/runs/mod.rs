//! Finds the runs of arithmetic in each block, and copies each into a graph of scalars.
//!
//! A run is a stretch of a block that can be rebuilt, in any order, at its end. Its members are
//! operations, loads and stores of the types that get vectorized, and pure instructions that depend on
//! those. Whatever else lies between them stays where it is, so it must not use a member or touch their
//! memory. No load of a run reads what a store of it wrote, and no two of its stores overlap.

mod builder;
mod graph;
mod integers;
mod ranges;
mod reductions;

use passdag::{Analysis, Deps, Result, Scope};
use passdag_llvm::Function;
use rustc_hash::FxHashSet;

use crate::classify::{arithmetic, integer_data, is_fallback, loop_hints};
use crate::conflicts::Aliases;
use crate::edges::asks_about_memory;
use crate::ir::Body;
use crate::move_memory::MoveMemory;
use crate::scalar::Run;
use crate::settings::{is_exempt, stage};
use builder::RunBuilder;

stage!(analysis Runs, "vec-runs", "The runs of arithmetic in each block, as graphs of scalars");

impl Analysis for Runs {
    type Unit = Function;
    type Output<'h> = &'h [Run<'h>];

    fn declare(&self, deps: &mut Deps) {
        asks_about_memory(deps);
        let params = format!("prepare;{}", self.0.early_text());
        deps.needs_with::<MoveMemory>(params.trim_end_matches(';'));
    }

    fn run<'h>(&self, function: &Function, cx: &Scope<'h, Self>) -> Result<&'h [Run<'h>]> {
        if is_exempt(Body::of(function)) {
            return Ok(&[]);
        }
        let body = Body::of(function);
        let outer: FxHashSet<_> = body
            .blocks()
            .flat_map(|block| body.loops_around(block).skip(1))
            .collect();
        let (mut runs, mut position) = (Vec::new(), 0);
        let (mut aliases, hints) = (Aliases::new(body), loop_hints(body));
        for block in body.blocks() {
            // Narrowing takes the low half of a lane to be its first.
            let integers = match body.is_little_endian() {
                true => integer_data(block),
                false => FxHashSet::default(),
            };
            let header = body.loops_around(block).next();
            if is_fallback(body, block)
                || header
                    .and_then(|header| hints.get(&header))
                    .is_some_and(|hints| hints.vectorizing)
                || integers.is_empty()
                    && block.instructions().all(|each| arithmetic(each).is_none())
            {
                position += block.instructions().count() as u32;
                continue;
            }
            let inner_loop = header.filter(|header| !outer.contains(header));
            let start = || RunBuilder::new(body, &integers, inner_loop, cx.heap());
            let (mut open, terminator) = (start(), block.terminator());
            for instruction in block.instructions() {
                if instruction == terminator || !open.admit(&mut aliases, instruction, position) {
                    runs.extend(
                        std::mem::replace(&mut open, start()).close(&mut aliases, position),
                    );
                    if instruction != terminator {
                        open.admit(&mut aliases, instruction, position);
                    }
                }
                position += 1;
            }
        }
        if !runs.is_empty() {
            let fingerprint = function.hash();
            runs.iter_mut()
                .for_each(|run| run.fingerprint = fingerprint);
        }
        Ok(cx.heap().alloc_slice_copy(&runs))
    }

    fn print(&self, runs: &&[Run<'_>], _: &Function) -> String {
        runs.iter().map(Run::to_string).collect()
    }
}

//! Unrolls a loop over records by a few trips, so that its body fills whole vectors.
//!
//! A second loop runs the trips that remain. If the arrays may overlap, a test before the loop picks
//! between this form and the original. Loads of invariants leave the loop, so that the packs which are
//! made of them can leave it too.

use passdag::{Context, Deps, Result, Transform};
use passdag_llvm::Function;

use super::clean_up::CleanUp;
use super::records::{Record, record};
use crate::classify::{BLOCKED, FALLBACK, is_address_arithmetic, loop_hints};
use crate::conflicts::Aliases;
use crate::edges::{Prepared, asks_about_memory};
use crate::ir::{Block, Body, Builder, Opcode, Value};
use crate::machine::Machine;
use crate::remark::remark;
use crate::settings::{is_exempt, stage};

/// The most pairs of arrays that are tested for overlap.
const MOST_TESTS: u32 = 8;
/// The most trips in one block. More would leave too many to the scalar remainder.
const MOST_TRIPS: usize = 16;
/// A block with this many vectors of results hides the cost of its branch.
const ENOUGH_VECTORS: usize = 4;

stage!(transform BlockLoops, "vec-block", "Unrolls loops over records by a few trips, and keeps a loop for the remainder");

impl Transform for BlockLoops {
    type Unit = Function;

    fn declare(&self, deps: &mut Deps) {
        asks_about_memory(deps);
        deps.needs_with::<CleanUp>(&self.0.early_text());
        // The new loops are marked as done, and there are no new locals, so the earlier forms still hold.
        deps.in_set::<Prepared>().preserves_set::<Prepared>();
    }

    fn run(&self, function: &mut Function, cx: &mut Context) -> Result<bool> {
        let body = Body::of(function);
        if is_exempt(body) || !self.0.allows_loops(cx) {
            return Ok(false);
        }
        let hints = loop_hints(body);
        let headers = body.blocks().filter(|header| !hints.contains_key(header));
        let loops: Vec<(Block, Record)> = headers
            .filter_map(|header| Some((header, record(body, header)?)))
            .collect();
        let before = (!loops.is_empty()).then(|| function.hash());
        for (header, record) in loops {
            if let Err(why) = self.block(function, header, &record) {
                let store = header
                    .instructions()
                    .find(|each| each.is(Opcode::LLVMStore))
                    .expect("it stores a record");
                remark(
                    cx,
                    function,
                    store,
                    false,
                    &format!("loop left to LLVM: {why}"),
                );
            }
        }
        // LLVM puts a loop into its canonical form before it says whether it can go on.
        Ok(before.is_some_and(|before| before != function.hash()))
    }
}

impl BlockLoops {
    fn block(
        &self,
        function: &mut Function,
        header: Block,
        record: &Record,
    ) -> Result<(), &'static str> {
        let (body, lanes) = (
            Body::of(function),
            Machine::of(function, 0).lanes(record.element),
        );
        let is_enough = |trips: &usize| {
            (trips * record.fields).is_multiple_of(lanes)
                && trips * record.fields >= ENOUGH_VECTORS * lanes
        };
        let trips = (0..MOST_TRIPS.ilog2())
            .map(|power| 1 << power)
            .find(is_enough)
            .unwrap_or(MOST_TRIPS)
            .min(lanes);
        if lanes == 0 {
            return Err("the target has no vector registers");
        } else if body
            .most_trips(header)
            .is_none_or(|most| (1..=2 * trips).contains(&most))
        {
            return Err("it has too few trips");
        } else if header.instructions().count() * trips > self.0.unroll {
            return Err("a few trips of it take too many instructions (`unroll=`)");
        }
        let (is_parallel, fallback) = body.version_loop(header, MOST_TESTS);
        function.edited(false);
        if !is_parallel {
            return Err("its trips may depend on each other through memory");
        }
        if let Some(fallback) = fallback {
            fallback.terminator().mark(body.metadata_kind(FALLBACK), "");
        }
        hoist_invariant_loads(body, header);
        function.edited(true);
        let is_unrolled = trips == 1 || body.unroll_loop(header, trips, BLOCKED);
        function.edited(false);
        is_unrolled
            .then_some(())
            .ok_or("LLVM cannot count its trips in advance")
    }
}

/// The loop is one block without a barrier, so each of its loads runs if its preheader does.
fn hoist_invariant_loads(body: Body, header: Block) {
    let mut entries = header.users().filter(|branch| branch.block() != header);
    let (Some(entry), None) = (entries.next(), entries.next()) else {
        return;
    };
    let writers: Vec<Value> = header
        .instructions()
        .filter(|each| each.effects().writes)
        .collect();
    let mut aliases = Aliases::new(body);
    let mut is_overwritten = |load: Value| {
        writers.iter().any(
            |&writer| match (aliases.place(load), aliases.place(writer)) {
                (Some(load), Some(store)) => aliases.may_overlap(load.class, store.class),
                _ => true,
            },
        )
    };
    let mut hoisted: Vec<Value> = Vec::new();
    for each in header.instructions() {
        let is_invariant = |operand: Value| {
            operand.opcode().is_none() || operand.block() != header || hoisted.contains(&operand)
        };
        if each.operands().all(is_invariant)
            && (is_address_arithmetic(each) || each.is(Opcode::LLVMLoad) && !is_overwritten(each))
        {
            hoisted.push(each);
        }
    }
    if entry.successors().count() == 1 {
        let builder = Builder::new(body);
        hoisted
            .into_iter()
            .for_each(|each| builder.before(entry).move_here(each));
    }
}

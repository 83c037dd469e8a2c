//! Shares buffers among the vectors and arrays of a phase, and finds the copies that can be swaps.
//!
//! This is the linear scan of Poletto and Sarkar, "Linear Scan Register Allocation" (1999), with as
//! many registers as it takes. An assignment works entry by entry, so its target may take the
//! buffer of an operand that dies there; the target of a call may not.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use bumpalo::Bump;
use passdag_cfg::{Access, Liveness, Rpo};
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::ir::{Action, Block, CfgPhase, Kind, Var};

#[derive(Debug, PartialEq, Serialize)]
pub(crate) struct Buffers<'h> {
    /// The buffer of each vector or array that does not persist, counted within its kind.
    pub slots: &'h [Option<usize>],
    /// The positions of the copies whose source is dead afterwards, sorted.
    pub swaps: &'h [(Block, usize)],
    /// The variables that some path reads before it writes them.
    pub unset: &'h [Var],
}

pub(crate) fn buffers<'h>(
    phase: &CfgPhase,
    rpo: &Rpo<'_>,
    liveness: &Liveness<'_>,
    heap: &'h Bump,
) -> Buffers<'h> {
    let mut lifetimes: Vec<_> = lifetimes(phase, rpo, liveness)
        .into_iter()
        .zip(phase.vars.iter())
        .collect();
    lifetimes.retain(|(span, (var, _))| {
        span.0 <= span.1 && phase.vars.kind(*var).is_bulk() && !phase.vars.is_persistent(*var)
    });
    lifetimes.sort_by_key(|(span, _)| span.0);

    let slots = heap.alloc_slice_fill_copy(phase.vars.len(), None);
    let mut pools: BTreeMap<Kind, Pool> = BTreeMap::new();
    for ((start, end), (var, _)) in lifetimes {
        slots[var.index()] = Some(
            pools
                .entry(phase.vars.kind(var))
                .or_default()
                .take(start, end),
        );
    }
    let swaps = heap.alloc_slice_copy(&swaps(phase, rpo, liveness));
    Buffers {
        slots,
        swaps,
        unset: heap.alloc_slice_copy(liveness.live_in(rpo.order()[0])),
    }
}

/// The first and the last point at which each variable is live. An instruction has two points.
fn lifetimes(phase: &CfgPhase, rpo: &Rpo<'_>, liveness: &Liveness<'_>) -> Vec<(usize, usize)> {
    let mut spans = vec![(usize::MAX, 0); phase.vars.len()];
    let mut cover = |var: Var, point: usize| {
        let span = &mut spans[var.index()];
        *span = (span.0.min(point), span.1.max(point));
    };
    let mut start = 0;
    for &id in rpo.order() {
        let block = &phase.flow[id];
        liveness
            .live_in(id)
            .iter()
            .for_each(|&var| cover(var, start));
        block.accesses(|position, access| match access {
            Access::Use(var) => cover(var, start + 2 * position),
            Access::Def(var) => {
                let is_call = matches!(block.instructions[position].action, Action::Call { .. });
                cover(var, start + 2 * position + usize::from(!is_call));
            }
            _ => {}
        });
        start += 2 * block.instructions.len() + 1;
        liveness
            .live_out(id)
            .iter()
            .for_each(|&var| cover(var, start - 1));
    }
    spans
}

fn swaps(phase: &CfgPhase, rpo: &Rpo<'_>, liveness: &Liveness<'_>) -> Vec<(Block, usize)> {
    let mut swaps = Vec::new();
    for id in phase.flow.ids().filter(|&id| rpo.is_reachable(id)) {
        let block = &phase.flow[id];
        // The last copy from each variable, until an access tells whether its value is still wanted.
        let mut undecided: FxHashMap<Var, usize> = FxHashMap::default();
        block.accesses(|position, access| match access {
            Access::Use(var) => {
                undecided.remove(&var);
                if block
                    .instructions
                    .get(position)
                    .is_some_and(|each| each.action.as_copy().is_some())
                {
                    undecided.insert(var, position);
                }
            }
            Access::Def(var) => swaps.extend(undecided.remove(&var).map(|copy| (id, copy))),
            _ => {}
        });
        let is_end = rpo.succs(id).is_empty();
        let is_wanted =
            |var| liveness.is_live_out(id, var) || (is_end && phase.vars.is_persistent(var));
        swaps.extend(
            undecided
                .into_iter()
                .filter(|&(var, _)| !is_wanted(var))
                .map(|(_, copy)| (id, copy)),
        );
    }
    swaps.sort_unstable();
    swaps
}

#[derive(Default)]
struct Pool {
    /// Each buffer in use, with the last point at which it is.
    busy: BinaryHeap<Reverse<(usize, usize)>>,
    /// The last is the most recently used, and so the most likely to be in the cache.
    free: Vec<usize>,
}

impl Pool {
    fn take(&mut self, start: usize, end: usize) -> usize {
        while let Some(&Reverse((until, slot))) = self.busy.peek()
            && until < start
        {
            self.busy.pop();
            self.free.push(slot);
        }
        let slot = self.free.pop().unwrap_or(self.busy.len());
        self.busy.push(Reverse((end, slot)));
        slot
    }
}

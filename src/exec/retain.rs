//! Frees results that are still valid: at their last use, when a run ends, or over a budget.

use super::{Invalidator, LazyCause, UnitState};
use crate::bits::Bits;
use crate::graph::{Node, NodeId};
use crate::{Cause, EventKind};

impl Invalidator<'_, '_> {
    /// Notes that the result of `node`, in this unit or in those below, was used in this epoch.
    #[inline]
    pub(super) fn mark_used(&self, state: &mut UnitState, node: &Node) {
        let mut mark = |state: &mut UnitState| {
            let is_own = state.kind == node.kind;
            if let Some(heap) = state.results.heap_mut(node.slot).filter(|_| is_own) {
                heap.last_used = self.epoch;
            }
        };
        match state.kind == node.kind {
            true => mark(state),
            false => state.each_mut(&mut mark),
        }
    }

    /// Frees the results that no caller holds, least recently used first, until the rest fit in
    /// `budget`; with no budget, all of them.
    pub(crate) fn trim(&mut self, state: &mut UnitState, held: &[NodeId], budget: Option<usize>) {
        let fits = |this: &Self| budget.is_some_and(|most| this.store.usage.live_bytes <= most);
        if self.store.usage.live_heaps == 0 || fits(self) {
            return;
        }
        let graph = self.graph;
        let (mut pinned, mut stack) = (Bits::default(), held.to_vec());
        while let Some(id) = stack.pop() {
            if pinned.insert(id.index()) {
                stack.extend(graph[id].lenders().map(|read| read.node));
            }
        }
        let mut victims = Vec::new();
        each_with_path(state, &mut Vec::new(), &mut |state, path| {
            for slot in state.results.stored.iter() {
                let (node, heap) = (graph.in_slot(state.kind, slot), state.results.heap(slot));
                if let Some(heap) = heap.filter(|_| !pinned.contains(node.id.index())) {
                    victims.push((heap.last_used, path.to_vec(), node));
                }
            }
        });
        victims.sort_by_key(|(last_used, ..)| *last_used);
        let cause = budget.map_or(Cause::Released, |_| Cause::Evicted);
        for (_, path, node) in victims {
            if fits(self) {
                break;
            }
            let before = self.store.usage.live_heaps;
            let unit = (path.iter()).fold(&mut *state, |unit, &at| &mut unit.children.states[at]);
            self.discard(unit, node, EventKind::Free, LazyCause::Is(&cause));
            let usage = &mut self.store.usage;
            usage.evictions += budget.map_or(0, |_| (before - usage.live_heaps) as u64);
        }
    }
}

/// Calls `visit` on each unit, with its position among its siblings and those of its ancestors.
fn each_with_path(
    state: &UnitState,
    path: &mut Vec<usize>,
    visit: &mut impl FnMut(&UnitState, &[usize]),
) {
    visit(state, path);
    for (position, child) in state.children.iter().enumerate() {
        path.push(position);
        each_with_path(child, path, visit);
        path.pop();
    }
}

//! Frees results that are still valid: at their last use, when a run ends, or over a budget.

use super::siblings::Mark;
use super::{Invalidator, LazyCause, UnitState};
use crate::bits::Bits;
use crate::graph::{KindId, Node, NodeId};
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
    /// `budget`; with no budget, all of them. Unless the caller has `let_go` of some, only the units
    /// that were touched since the last time are searched.
    pub(crate) fn trim(
        &mut self,
        state: &mut UnitState,
        held: &[NodeId],
        budget: Option<usize>,
        let_go: bool,
    ) {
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
        let goes = |node: &Node| !pinned.contains(node.id.index());
        let (mut victims, mut tables) = (Vec::new(), Vec::new());
        let search = Search {
            all: let_go || budget.is_some(),
            marks: budget.is_none(),
        };
        search.each(state, &mut Vec::new(), &mut |state, path| {
            for slot in state.results.stored.iter() {
                let (node, heap) = (graph.in_slot(state.kind, slot), state.results.heap(slot));
                if let Some(heap) = heap.filter(|_| goes(node)) {
                    victims.push((heap.last_used, path.to_vec(), node));
                }
            }
            for list in &state.children.lists {
                let mut own = list.relations.iter().flat_map(|all| &all.tables);
                if own.any(|table| {
                    goes(&graph[table.node]) && (table.transient > 0 || budget.is_some())
                }) {
                    tables.push((path.to_vec(), list.kind));
                }
            }
        });
        victims.sort_by_key(|(last_used, ..)| *last_used);
        let (cause, before) = (
            budget.map_or(Cause::Released, |_| Cause::Evicted),
            self.store.usage.live_heaps,
        );
        for (_, path, node) in victims {
            if !fits(self) {
                self.discard(
                    follow(state, &path),
                    node,
                    EventKind::Free,
                    LazyCause::Is(&cause),
                );
            }
        }
        // A fact with a fingerprint stays for later edits, unless the budget has no room for it.
        for (path, kind) in tables {
            if !fits(self) {
                let list = follow(state, &path).children.list_mut(kind);
                self.release_facts(list, goes, budget.is_none(), LazyCause::Is(&cause));
            }
        }
        let usage = &mut self.store.usage;
        usage.evictions += budget.map_or(0, |_| (before - usage.live_heaps) as u64);
    }
}

/// One step down from a unit: to a child by its kind and position, or else to the lowered unit.
type Step = Option<(KindId, u32)>;

fn follow<'s>(state: &'s mut UnitState, path: &[Step]) -> &'s mut UnitState {
    path.iter().fold(state, |unit, step| match *step {
        Some((kind, position)) => unit.children.list_mut(kind).states.at_mut(position),
        None => {
            &mut unit
                .children
                .lowered
                .as_mut()
                .expect("it was just met")
                .state
        }
    })
}

#[derive(Clone, Copy)]
struct Search {
    /// Whether to go through all units, and not just those touched since the last search.
    all: bool,
    /// Whether all that is found will be freed, so that the next search can start from here.
    marks: bool,
}

impl Search {
    /// Calls `visit` on each unit, with the way to it.
    fn each(
        self,
        state: &UnitState,
        path: &mut Vec<Step>,
        visit: &mut impl FnMut(&UnitState, &[Step]),
    ) {
        visit(state, path);
        let mut descend = |step, child| {
            path.push(step);
            self.each(child, path, visit);
            path.pop();
        };
        for list in &state.children.lists {
            let since = if self.all {
                Mark::default()
            } else {
                list.trimmed.get()
            };
            for position in list.states.since(since) {
                descend(Some((list.kind, position)), &list.states[position as usize]);
            }
            if self.marks {
                list.trimmed.set(list.states.mark());
            }
        }
        (state.children.lowered.iter()).for_each(|lowered| descend(None, &lowered.state));
    }
}

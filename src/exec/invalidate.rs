//! Drops the results that a change falsifies, in the changed unit and in those above and below it.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::calls::NO_VERTEX;
use super::changes::{Changes, Preserved, Touched};
use super::{Cursor, Events, LazyCause, Store, UnitState};
use crate::bits::Mask;
use crate::graph::{Graph, KindId, Node};
use crate::heap::Heap;
use crate::{Cause, EventKind, Result};

/// Takes results from the store, and announces each with its cause.
pub(crate) struct Invalidator<'i, 'a> {
    pub(super) graph: &'a Graph,
    pub(super) epoch: u64,
    pub(super) store: &'i mut Store,
    pub(super) events: &'i mut Events<'a>,
}

impl Invalidator<'_, '_> {
    /// A transform changed this unit, and `mask` has what stays valid in it. Events blame `pass`.
    #[inline(always)]
    pub(super) fn unit_changed(&mut self, state: &mut UnitState, mask: &Mask, pass: &Arc<str>) {
        state.revise(self.epoch);
        state.interface_revision += 1;
        self.keep_only(state, mask, LazyCause::By(Cause::ChangedBy, pass));
    }

    /// A transform changed this unit, and so those of its children that it `touched`.
    #[inline(never)]
    pub(super) fn parent_changed(
        &mut self,
        change: Preserved<'_>,
        pass: &Arc<str>,
        touched: &Touched,
        at: &mut Cursor<'_>,
    ) -> Result<()> {
        let cause = LazyCause::By(Cause::ParentChangedBy, pass);
        self.lenders_changed(at.state, &change.mask(self.graph, at.state.kind), cause);
        self.sync_deep(at.state, at.unit.get_mut(), self.epoch)?;
        let mut masks = FxHashMap::default();
        let lists = at.state.children.lists.iter_mut();
        for child in lists.flat_map(|list| list.states.all_mut()) {
            if touched.as_ref().is_none_or(|ids| ids.contains(&child.id)) {
                child.each_source(&mut |state| {
                    let mask = masks.entry(state.kind);
                    let mask = mask.or_insert_with(|| change.mask(self.graph, state.kind));
                    self.unit_changed(state, mask, pass);
                });
            }
        }
        Ok(())
    }

    /// A transform that is still running has changed this child, and now asks for its results.
    pub(super) fn child_touched(
        &mut self,
        child: &mut UnitState,
        change: Preserved<'_>,
        pass: &Arc<str>,
    ) {
        child.each_source(&mut |state| {
            let mask = change.mask(self.graph, state.kind);
            self.keep_only(state, &mask, LazyCause::By(Cause::ChangedBy, pass));
        });
    }

    /// Drops what `changes` to the children of this unit leave invalid in it.
    pub(super) fn children_changed(&mut self, state: &mut UnitState, changes: &Changes) {
        let (graph, changes) = (self.graph, changes.list(self.graph));
        match changes
            .iter()
            .all(|change| graph.is_beside(state.kind, change.changer))
        {
            true => state.idle.retain(&graph[state.kind].of_source),
            false => state.revise(self.epoch),
        }
        for change in changes {
            let (mask, pass) = (change.mask_above(graph, state.kind), change.changer.name());
            self.keep_only(state, &mask, LazyCause::By(Cause::ChildChangedBy, pass));
            self.lenders_changed(state, &mask, LazyCause::By(Cause::ParentChangedBy, pass));
        }
    }

    /// `pass` made or changed the lowered unit beside this one, which itself is as it was.
    pub(super) fn lowered_changed(&mut self, state: &mut UnitState, pass: &Arc<str>) {
        let mask = &self.graph[state.kind].of_source;
        state.idle.retain(mask);
        self.keep_only(state, mask, LazyCause::By(Cause::ChildChangedBy, pass));
    }

    /// Frees the lowered unit beside this one, if there is one.
    pub(super) fn drop_lowered(
        &mut self,
        state: &mut UnitState,
        how: EventKind,
        cause: LazyCause<'_>,
    ) {
        if let Some(lowered) = &mut state.children.lowered {
            self.discard_all(&mut lowered.state, how, cause);
            state.children.lowered = None;
        }
    }

    /// Drops the unit's own results and forms outside `mask`.
    #[inline(always)]
    pub(super) fn keep_only(&mut self, state: &mut UnitState, mask: &Mask, cause: LazyCause<'_>) {
        if self.events.config.observed {
            self.announce_outside(state, mask, cause);
        }
        for &lender in &self.graph[state.kind].lenders {
            let lender = &self.graph[lender];
            if state.results.valid.contains(lender.slot) && !mask.keeps(lender.slot) {
                self.discard_borrowers(state, lender, EventKind::Invalidate);
            }
        }
        self.store.retain(&mut state.results, mask);
    }

    /// Drops what lies outside `mask` one by one, since each event must come before its result goes.
    #[inline(never)]
    fn announce_outside(&mut self, state: &mut UnitState, mask: &Mask, cause: LazyCause<'_>) {
        for slot in state.results.valid.clone().outside(mask) {
            let node = self.graph.in_slot(state.kind, slot);
            self.discard(state, node, EventKind::Invalidate, cause);
        }
    }

    /// Drops all results, forms and idle records, here and below. `how` is `Invalidate` or `Free`.
    pub(crate) fn discard_all(
        &mut self,
        state: &mut UnitState,
        how: EventKind,
        cause: LazyCause<'_>,
    ) {
        for list in &mut state.children.lists {
            (list.states.all_mut().iter_mut())
                .for_each(|child| self.discard_all(child, how, cause));
            self.release_facts(list, |_| true, false, cause);
            list.relations = None;
            (list.states.all_mut().iter_mut()).for_each(|child| child.vertex = NO_VERTEX);
        }
        self.drop_lowered(state, how, cause);
        for slot in state.results.valid.clone().iter() {
            self.discard(state, self.graph.in_slot(state.kind, slot), how, cause);
        }
        (state.fingerprint, state.record) = (None, None);
        state.idle.clear();
    }

    /// Drops the result of `node`, in this unit or in all below it, after whatever borrows it.
    #[inline(always)]
    pub(super) fn discard(
        &mut self,
        state: &mut UnitState,
        node: &Node,
        how: EventKind,
        cause: LazyCause<'_>,
    ) {
        if node.kind != state.kind {
            self.discard_below(state, node, how, cause);
        } else if state.results.valid.contains(node.slot) {
            self.discard_own(state, node, how, cause);
        }
    }

    #[inline(never)]
    fn discard_below(
        &mut self,
        state: &mut UnitState,
        node: &Node,
        how: EventKind,
        cause: LazyCause<'_>,
    ) {
        self.discard_within(state.kind, state, node, how, cause);
    }

    /// Units of the kind `start`, or above it, are left out, since they have walks of their own.
    fn discard_within(
        &mut self,
        start: KindId,
        state: &mut UnitState,
        node: &Node,
        how: EventKind,
        cause: LazyCause<'_>,
    ) {
        let graph = self.graph;
        let leads_there = |kind: KindId| {
            graph.is_below(start, kind)
                && (graph.within(kind, node.kind) || graph[node.kind].recursion.contains(kind.0))
        };
        let lists = state
            .children
            .lists
            .iter_mut()
            .filter(|list| leads_there(list.kind));
        let lowered = state
            .children
            .lowered
            .iter_mut()
            .map(|lowered| &mut lowered.state);
        for child in lists.flat_map(|list| list.states.all_mut()).chain(lowered) {
            self.discard_within(start, child, node, how, cause);
            if child.kind == node.kind {
                self.discard(child, node, how, cause);
            }
        }
    }

    #[inline(always)]
    fn discard_own(
        &mut self,
        state: &mut UnitState,
        node: &Node,
        how: EventKind,
        cause: LazyCause<'_>,
    ) {
        if !node.borrowers.is_empty() {
            self.discard_borrowers(state, node, how);
        }
        self.discard_alone(state, node, how, cause);
    }

    /// It keeps its own stack, since a chain of borrowers may be very long.
    #[inline(never)]
    fn discard_borrowers(&mut self, state: &mut UnitState, lender: &Node, how: EventKind) {
        let mut stack = vec![(lender, lender.borrowers.iter())];
        while let Some((lender, borrowers)) = stack.last_mut() {
            let (lender, next) = (*lender, borrowers.next().map(|&id| &self.graph[id]));
            match next {
                Some(node) if node.kind != state.kind => {
                    let cause = LazyCause::By(Cause::Borrows, lender.name());
                    self.discard_below(state, node, how, cause);
                }
                Some(node) if state.results.stored.contains(node.slot) => {
                    stack.push((node, node.borrowers.iter()));
                }
                Some(_) => {}
                None => {
                    stack.pop();
                    if let Some((its_lender, _)) = stack.last() {
                        let cause = LazyCause::By(Cause::Borrows, its_lender.name());
                        self.discard_alone(state, lender, how, cause);
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn discard_alone(
        &mut self,
        state: &mut UnitState,
        node: &Node,
        how: EventKind,
        cause: LazyCause<'_>,
    ) {
        let heap = self.store.remove(&mut state.results, node.slot);
        match heap {
            _ if self.events.config.observed => {
                self.announce_and_free(heap, state, node, how, cause)
            }
            Some(heap) => self.store.give_back(heap),
            None => {}
        }
    }

    #[inline(never)]
    fn announce_and_free(
        &mut self,
        heap: Option<Box<Heap>>,
        state: &UnitState,
        node: &Node,
        how: EventKind,
        cause: LazyCause<'_>,
    ) {
        let (has_heap, bytes) = (heap.is_some(), heap.as_ref().map_or(0, |heap| heap.bytes));
        let _freed = Freed(self.store, heap);
        if how == EventKind::Invalidate && (has_heap || node.is_read) {
            self.events.announce(how, node, state, cause, 0);
        }
        if has_heap {
            (self.events).announce(EventKind::Free, node, state, cause, bytes);
        }
    }
}

/// Gives a heap back to the store once its events are sent, even if an observer panics.
struct Freed<'s>(&'s mut Store, Option<Box<Heap>>);

impl Drop for Freed<'_> {
    fn drop(&mut self) {
        if let Some(heap) = self.1.take() {
            self.0.give_back(heap);
        }
    }
}

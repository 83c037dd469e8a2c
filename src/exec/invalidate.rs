//! Drops results: those that a change falsifies, and those of units that are gone.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::changes::{Changes, Preserved, Touched};
use super::{Cursor, Events, LazyCause, Store, UnitState};
use crate::bits::Mask;
use crate::graph::{Graph, KindId, Node};
use crate::unit::AnyUnit;
use crate::{Cause, Error, EventKind, Result};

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
        self.drop_derived(at.state, &change.mask(self.graph, at.state.kind), pass);
        self.sync_deep(at.state, at.unit.get_mut(), self.epoch)?;
        let mut masks = FxHashMap::default();
        for child in at.state.children.iter_mut() {
            if touched.as_ref().is_none_or(|ids| ids.contains(&child.id)) {
                child.each_mut(&mut |state| {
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
        child.each_mut(&mut |state| {
            let mask = change.mask(self.graph, state.kind);
            self.keep_only(state, &mask, LazyCause::By(Cause::ChangedBy, pass));
        });
    }

    /// Drops what `changes` to the children of this unit leave invalid in it.
    pub(super) fn children_changed(&mut self, state: &mut UnitState, changes: &Changes) {
        state.revise(self.epoch);
        for change in changes.list(self.graph) {
            let (mask, pass) = (
                change.mask_above(self.graph, state.kind),
                change.changer.name(),
            );
            self.keep_only(state, &mask, LazyCause::By(Cause::ChildChangedBy, pass));
            self.drop_derived(state, &mask, pass);
        }
    }

    /// Drops the children's results that were computed from those of `state` outside `mask`.
    fn drop_derived(&mut self, state: &mut UnitState, mask: &Mask, pass: &Arc<str>) {
        for derived in self.graph.derived_below(state.kind, mask) {
            let cause = LazyCause::By(Cause::ParentChangedBy, pass);
            self.discard(state, &self.graph[derived], EventKind::Invalidate, cause);
        }
    }

    /// Drops the unit's own results and forms outside `mask`.
    #[inline(always)]
    fn keep_only(&mut self, state: &mut UnitState, mask: &Mask, cause: LazyCause<'_>) {
        let mut start = 0;
        while let Some(slot) = state.results.valid.next_outside(mask, start) {
            let node = self.graph.in_slot(state.kind, slot);
            self.discard_own(state, node, EventKind::Invalidate, cause);
            start = slot + 1;
        }
    }

    /// Drops all results, forms and idle records, here and below. `how` is `Invalidate` or `Free`.
    pub(crate) fn discard_all(
        &mut self,
        state: &mut UnitState,
        how: EventKind,
        cause: LazyCause<'_>,
    ) {
        (state.children.iter_mut()).for_each(|child| self.discard_all(child, how, cause));
        for slot in state.results.valid.clone().iter() {
            self.discard(state, self.graph.in_slot(state.kind, slot), how, cause);
        }
        state.fingerprint = None;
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
        (state.children.iter_mut()).for_each(|child| self.discard(child, node, how, cause));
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
        // The heap goes first, so that an observer that panics cannot leave it half freed.
        let heap = self.store.remove(&mut state.results, node.slot);
        let bytes = heap.as_ref().map(|heap| heap.bytes);
        heap.into_iter().for_each(|heap| self.store.give_back(heap));
        if how == EventKind::Invalidate && (bytes.is_some() || node.is_read) {
            self.events.announce(how, node, state, cause, 0);
        }
        if let Some(bytes) = bytes {
            (self.events).announce(EventKind::Free, node, state, cause, bytes);
        }
    }

    /// Brings the states below `state` in line with the units that exist. New ones count as
    /// changed in `epoch`.
    pub(crate) fn sync_deep(
        &mut self,
        state: &mut UnitState,
        unit: &mut dyn AnyUnit,
        epoch: u64,
    ) -> Result<()> {
        let Some((kind, lister)) = &self.graph[state.kind].children else {
            return Ok(());
        };
        let units = lister.list(unit);
        self.sync(state, *kind, units.iter().map(|unit| &**unit), epoch)?;
        let mut children = state.children.iter_mut().zip(units);
        children.try_for_each(|(child, unit)| self.sync_deep(child, unit, epoch))
    }

    /// Gives `state` one child for each of `units`, in their order.
    pub(super) fn sync<'u>(
        &mut self,
        state: &mut UnitState,
        kind: KindId,
        units: impl Iterator<Item = &'u dyn AnyUnit> + Clone,
        epoch: u64,
    ) -> Result<()> {
        let ids = units.clone().map(AnyUnit::unit_id);
        if !ids.eq(state.children.iter().map(|child| child.id)) {
            let old = std::mem::take(&mut state.children).states;
            let mut positions: FxHashMap<u64, _> =
                (old.iter().zip(0..).map(|(child, at)| (child.id, Some(at)))).collect();
            let (mut old, mut result) = (Vec::from_iter(old.into_iter().map(Some)), Ok(()));
            for unit in units.clone() {
                let child = match positions.insert(unit.unit_id(), None) {
                    Some(Some(position)) => old.get_mut::<usize>(position).and_then(Option::take),
                    Some(None) => {
                        result = Err(duplicate_identity(unit));
                        None
                    }
                    None => Some(UnitState {
                        changed_at: epoch,
                        ..UnitState::of(kind, unit)
                    }),
                };
                state.children.states.extend(child);
            }
            for mut gone in old.into_iter().flatten() {
                self.discard_all(
                    &mut gone,
                    EventKind::Invalidate,
                    LazyCause::Is(&Cause::Removed),
                );
            }
            result?;
        }
        for (unit, child) in units.zip(state.children.iter_mut()) {
            let name = unit.unit_name();
            if *child.name != *name {
                child.name = name.into();
            }
        }
        Ok(())
    }
}

fn duplicate_identity(unit: &dyn AnyUnit) -> Error {
    let (kind, name) = (unit.unit_type().name, unit.unit_name());
    Error::new(format!(
        "the {kind} `{name}` has the identity of a sibling; see `Unit::id`"
    ))
}

//! Publishes facts, and finds those of a cycle in the call graph by iteration.

use std::collections::VecDeque;

use rustc_hash::FxHashSet;

use super::facts::Entry;
use super::settle::is_due;
use super::siblings::Siblings;
use super::walk::Family;
use super::{Context, Cursor, Interpreter, LazyCause};
use crate::graph::Node;
use crate::{Cause, Edge, Error, ErrorKind, EventKind, Result};

/// How often, on average, an analysis may run on each unit of a cycle.
const MAX_ROUNDS: usize = 1000;

impl<'a> Interpreter<'a> {
    /// Moves a newly computed fact to its table, and says whether readers may have seen another.
    pub(super) fn publish(&mut self, list: &mut Siblings, fact: &Node, position: u32) -> bool {
        let (fingerprint, old) = self.exchange(list, fact, position);
        let differs = match &old {
            None | Some(Entry::Unpublished) => false,
            Some(old) => {
                fingerprint.is_none() || old.heap().and_then(|old| old.fingerprint()) != fingerprint
            }
        };
        self.retire(old, list, fact, position);
        differs
    }

    /// Moves the unit's own heap of `fact`, if it has one, to the table. It gives its fingerprint,
    /// and what the table had before.
    fn exchange(
        &mut self,
        list: &mut Siblings,
        fact: &Node,
        position: u32,
    ) -> (Option<u64>, Option<Entry>) {
        let state = list.states.at_mut(position);
        let Some(heap) = state.results.detach(fact.slot) else {
            return (None, None);
        };
        let (fingerprint, vertex) = (heap.fingerprint(), state.vertex);
        let entry = Entry::Published(heap, state.revision);
        (
            fingerprint,
            Some(
                list.relations_mut()
                    .table_mut(fact.id)
                    .replace(vertex, entry),
            ),
        )
    }

    fn retire(&mut self, old: Option<Entry>, list: &Siblings, fact: &Node, position: u32) {
        if let Some(old) = old {
            let (state, cause) = (
                &list.states[position as usize],
                LazyCause::Is(&Cause::Replaced),
            );
            self.invalidator().release(old, fact, state, cause);
        }
    }

    /// Finds `fact`, which reads itself along `edge`, for all `members` of a cycle if any is due.
    ///
    /// It always begins with the start values, so that the outcome does not depend on history.
    pub(super) fn solve(
        &mut self,
        (fact, cause): (&'a Node, &'a Cause),
        edge: Edge,
        members: &[u32],
        family: &mut Family<'_, '_>,
    ) -> Result<()> {
        let is_source = |node: &Node| fact.inputs.sources.contains(node.id.index());
        self.each_of(family, Some(members), false, &|this, at| {
            this.verify_suspects(is_source, at)
        })?;
        let list = family.list();
        let state = |position: &u32| &list.states[*position as usize];
        let Some(first) = members
            .iter()
            .map(state)
            .find(|state| is_due(list.relations(), state, fact))
        else {
            return Ok(());
        };
        let (name, edit) = (first.name.clone(), first.edit(self.env.epoch));
        let mut before = Vec::new();
        for &position in members {
            let state = list.states.at_mut(position);
            edit.iter().for_each(|edit| state.record().blame(edit));
            let (vertex, cause) = (state.vertex, LazyCause::Input(fact.name(), &name));
            (self.invalidator()).discard(state, fact, EventKind::Invalidate, cause);
            let old = list
                .relations_mut()
                .table_mut(fact.id)
                .replace(vertex, Entry::Freed);
            before.push(
                (!matches!(old, Entry::Unpublished))
                    .then(|| old.heap().and_then(|old| old.fingerprint())),
            );
            self.retire(Some(old), list, fact, position);
        }

        let result = self.iterate((fact, cause), edge, members, family);
        let list = family.list();
        for (&position, before) in members.iter().zip(before) {
            let state = list.states.at_mut(position);
            // What an earlier round read has left its trace too.
            state.record().blur(fact);
            let vertex = state.vertex;
            if result.is_err() {
                let cause = LazyCause::Is(&Cause::Released);
                (self.invalidator()).discard(state, fact, EventKind::Free, cause);
                let old = list
                    .relations_mut()
                    .table_mut(fact.id)
                    .replace(vertex, Entry::Freed);
                self.retire(Some(old), list, fact, position);
            } else if let Some(before) = before {
                let after = list
                    .relations()
                    .fact(fact.id, vertex)
                    .and_then(|heap| heap.fingerprint());
                if before.is_none() || before != after {
                    self.invalidator().fact_changed(list, fact, vertex);
                }
            }
        }
        result
    }

    fn iterate(
        &mut self,
        (fact, cause): (&'a Node, &'a Cause),
        edge: Edge,
        members: &[u32],
        family: &mut Family<'_, '_>,
    ) -> Result<()> {
        self.each_of(family, Some(members), false, &|this, at| {
            this.start(fact, at)
        })?;
        for &position in members {
            self.publish(family.list(), fact, position);
        }
        let mut queue = VecDeque::from_iter(members.iter().copied());
        let mut queued = FxHashSet::from_iter(members.iter().copied());
        for _ in 0..members.len() * MAX_ROUNDS {
            let Some(position) = queue.pop_front() else {
                return Ok(());
            };
            queued.remove(&position);
            self.each_of(family, Some(&[position]), false, &|this, at| {
                let replaced = LazyCause::Is(&Cause::Replaced);
                (this.invalidator()).discard(at.state, fact, EventKind::Free, replaced);
                this.supply(
                    fact,
                    LazyCause::Is(cause),
                    at.unit.get(),
                    at.state,
                    at.above,
                )
            })?;
            let list = family.list();
            let (fingerprint, old) = self.exchange(list, fact, position);
            let (relations, vertex) = (list.relations(), list.states[position as usize].vertex);
            let heaps = old
                .as_ref()
                .and_then(Entry::heap)
                .zip(relations.fact(fact.id, vertex));
            let is_same = heaps.is_none_or(|(old, new)| match fingerprint {
                Some(_) => fingerprint == old.fingerprint(),
                // SAFETY: Both heaps hold results of this pass.
                None => unsafe { fact.def.pass.renderer().same(old, new) },
            });
            if !is_same {
                let (calls, own) = (&relations.calls, &relations.calls[vertex]);
                let readers = if edge == Edge::Callees {
                    &own.callers[..]
                } else {
                    &own.callees
                };
                let readers = readers
                    .iter()
                    .map(|&other| &calls[other])
                    .filter(|other| other.cycle == own.cycle);
                let mut readers = Vec::from_iter(readers.filter_map(|other| other.position));
                readers.retain(|reader| members.binary_search(reader).is_ok());
                readers.sort_unstable();
                queue.extend(readers.into_iter().filter(|&reader| queued.insert(reader)));
            }
            self.retire(old, list, fact, position);
        }
        let (name, unit) = (fact.name(), &family.list().states[members[0] as usize].name);
        let message = format!(
            "`{name}` did not settle in {MAX_ROUNDS} rounds on the cycle of calls through `{unit}`; \
             its result must move one way only from its start value"
        );
        Err(Error::of(ErrorKind::Unsettled, message))
    }

    /// Gives the unit the start value of `fact`.
    fn start(&mut self, fact: &'a Node, at: &mut Cursor<'_>) -> Result<()> {
        let mut heap = self.store.take();
        // SAFETY: The heap is new.
        let code = |_: &mut Context| Ok(unsafe { fact.def.pass.start(at.unit.get(), &mut heap) });
        let error = match self.enter(Some(fact), at.state, at.above, code) {
            Ok(true) => {
                self.store.insert(&mut at.state.results, fact.slot, heap);
                return Ok(());
            }
            Ok(false) => Error::new(
                "it reads itself round a cycle of calls, so it must give a value to begin with in \
                 `Analysis::start`",
            ),
            Err(error) => error,
        };
        self.store.give_back(heap);
        Err(error.in_pass(fact.name(), &at.state.name))
    }
}

//! Keeps the call graph of some siblings in step with them, and walks along it.

use super::calls::NO_VERTEX;
use super::facts::Entry;
use super::settle::{Agenda, Bound};
use super::turns::{Turns, turn};
use super::walk::Family;
use super::{Interpreter, LazyCause, UnitState};
use crate::pipeline::Order;
use crate::plan::Walk;
use crate::{Cause, Edge, Result};

/// How often one walk may come back to a unit because the call graph has changed.
const MAX_REVISITS: u8 = 4;

/// How a call graph has changed.
#[derive(Default)]
pub(super) struct NewCalls {
    /// Each new edge, as the caller's vertex and the callee's.
    edges: Vec<(u32, u32)>,
    /// The vertices whose cycle has broken up.
    split: Vec<u32>,
}

impl<'a> Interpreter<'a> {
    /// Visits the units at `positions` a level at a time, with the facts of earlier levels settled.
    pub(super) fn visit_in_order(
        &mut self,
        walk: &'a Walk<'a>,
        positions: Vec<u32>,
        agendas: &mut [Agenda<'a>],
        family: &mut Family<'_, '_>,
    ) -> Result<()> {
        let order = walk.order;
        // Otherwise a unit can read one that comes later, so all facts are settled before each level.
        let against = if order == Order::TopDown {
            Edge::Callees
        } else {
            Edge::Callers
        };
        let goes_along =
            !walk.facts.edges.contains(&against) && agendas.iter().all(|it| it.order() == order);
        let list = family.list();
        let mut queue = Turns::default();
        (positions.into_iter()).for_each(|at| queue.push(turn(order, list.level(at)), at));
        // For each unit, how often it has been visited, and whether it is queued.
        let mut visits = match walk.results {
            Some(_) => Vec::new(),
            None => vec![(0, true); list.states.len()],
        };
        loop {
            let list = &*family.list();
            let Some((now, level)) = queue.pop(None, |at| turn(order, list.level(at))) else {
                return Ok(());
            };
            let bound = goes_along.then_some(Bound {
                turn: now,
                inclusive: walk.facts.are_due_first,
            });
            for agenda in &mut *agendas {
                self.settle(walk, agenda, bound, family)?;
            }
            family.list().relations_mut().frontier =
                goes_along.then_some((order, turn(order, now)));
            let visited = self.each_of(family, Some(&level), !walk.is_serial, &|this, at| {
                this.visit(walk, at)
            });
            family.list().relations_mut().frontier = None;
            visited?;
            if walk.results.is_some() {
                continue;
            }

            (level.iter()).for_each(|&at| visits[at as usize] = (visits[at as usize].0 + 1, false));
            let new = self.list_calls(family);
            let list = &*family.list();
            let position = |vertex: u32| list.relations().calls[vertex].position;
            let mut again = Vec::from_iter(new.split.into_iter().filter_map(position));
            for (caller, callee) in new
                .edges
                .into_iter()
                .filter_map(|(a, b)| position(a).zip(position(b)))
            {
                let is_behind = !visits[callee as usize].1 && level.binary_search(&callee).is_err();
                match order {
                    Order::TopDown => again.push(callee),
                    _ if !is_behind && caller != callee => again.push(caller),
                    _ => {}
                }
            }
            for at in again
                .into_iter()
                .filter(|&at| !list.states[at as usize].is_gone())
            {
                let (count, is_queued) = &mut visits[at as usize];
                if *count <= MAX_REVISITS && !std::mem::replace(is_queued, true) {
                    queue.push(turn(order, list.level(at)), at);
                }
            }
        }
    }

    /// Brings the call graph in line with the units, and drops what they read of siblings that they
    /// no longer have, or did not have before.
    pub(super) fn list_calls(&mut self, family: &mut Family<'_, '_>) -> NewCalls {
        let (graph, epoch) = (self.env.graph, self.env.epoch);
        let parents_edit = family.parent.edit(epoch);
        let list = family.parent.children.list_mut(family.child.kind);
        let callees_of = family
            .child
            .link
            .callees
            .as_ref()
            .expect("they have a call graph");
        let is_first = list.relations.is_none();
        let relations = list.relations.get_or_insert_default();
        let (states, calls) = (&mut list.states, &mut relations.calls);
        calls.reserve(states.len());
        // Each vertex with the edges along which it must read again, and the edit behind that.
        let mut stale = Vec::new();
        let mut gone = Vec::new();
        if relations.listed.1 != states.layout {
            gone.extend(
                (0..calls.vertices.len() as u32).filter(|&v| calls[v].position.take().is_some()),
            );
            for (state, position) in states
                .iter()
                .zip(0..)
                .filter(|(state, _)| state.vertex != NO_VERTEX)
            {
                calls[state.vertex].position = Some(position);
            }
            gone.retain(|&vertex| calls[vertex].position.is_none());
            calls.shuffle();
        }
        for &vertex in &gone {
            let [_, lost] = calls.set_callees(vertex, Default::default());
            calls[vertex].revision = None;
            stale.extend(
                lost.into_iter()
                    .map(|callee| (callee, Edge::Callers, parents_edit.clone())),
            );
            stale.extend(
                calls[vertex]
                    .callers
                    .iter()
                    .map(|&by| (by, Edge::Callees, parents_edit.clone())),
            );
        }

        let (mut new, touched) = (NewCalls::default(), states.since(relations.listed.0));
        let mut added = touched.clone();
        added.retain(|&at| states[at as usize].vertex == NO_VERTEX);
        for (&at, state) in added.iter().zip(states.pick(&added)) {
            state.vertex = calls.intern(state.id);
            calls.shuffle();
            calls[state.vertex].position = Some(at);
            let edit = state.edit(epoch);
            stale.extend(
                calls[state.vertex]
                    .callers
                    .iter()
                    .map(|&by| (by, Edge::Callees, edit.clone())),
            );
        }
        for at in touched {
            let state @ &UnitState {
                vertex, revision, ..
            } = &states[at as usize];
            if state.is_gone() || calls[vertex].revision.replace(revision) == Some(revision) {
                continue;
            }
            let ids = family
                .units
                .with(at as usize, |unit| callees_of(unit))
                .unwrap_or_default();
            let callees = ids.into_iter().map(|id| calls.intern(id.0)).collect();
            let [gained, lost] = calls.set_callees(vertex, callees);
            if is_first {
                continue;
            }
            let (edit, has_strayed) = (
                state.edit(epoch),
                state.record.as_ref().is_some_and(|it| it.has_strayed()),
            );
            if has_strayed || !(gained.is_empty() && lost.is_empty()) {
                (states.at_mut(at).record.iter_mut()).for_each(|record| record.relist());
            }
            if has_strayed || !gained.is_empty() {
                stale.push((vertex, Edge::Callees, None));
            }
            stale.extend(
                gained
                    .iter()
                    .chain(&lost)
                    .map(|&callee| (callee, Edge::Callers, edit.clone())),
            );
            new.edges
                .extend(gained.into_iter().map(|callee| (vertex, callee)));
        }
        match is_first {
            true => calls.order_afresh(states.iter().map(|state| state.vertex)),
            false => new.split = calls.reorder(),
        }
        relations.listed = (states.mark(), states.layout);

        for table in &mut relations.tables {
            for &vertex in &gone {
                let nobody = UnitState::new(list.kind, 0, Default::default());
                let (old, cause) = (
                    table.replace(vertex, Entry::Unpublished),
                    LazyCause::Is(&Cause::Removed),
                );
                (self.invalidator()).release(old, &graph[table.node], &nobody, cause);
            }
        }
        for (vertex, edge, edit) in stale {
            (self.invalidator()).calls_changed(list, vertex, &[edge], edit.as_ref());
        }
        for &vertex in &new.split {
            let edges = [Edge::Callees, Edge::Callers];
            (self.invalidator()).calls_changed(list, vertex, &edges, parents_edit.as_ref());
        }
        new
    }
}

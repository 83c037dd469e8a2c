//! Takes the units in a unit through a group of passes.

use super::siblings::{Mark, Siblings};
use super::state::Ancestor;
use super::{Cursor, Interpreter, UnitState};
use crate::graph::{ChildKind, Route};
use crate::pipeline::Order;
use crate::plan::{Stage, Walk, each_pass};
use crate::unit::{Access, UnitList};
use crate::{ErrorKind, Notice, Result};

/// A unit's children of one kind, with the state of that unit.
pub(super) struct Family<'f, 'u> {
    pub(super) child: &'f ChildKind,
    pub(super) units: Box<dyn UnitList + 'u>,
    pub(super) parent: &'f mut UnitState,
    pub(super) above: Option<&'f Ancestor<'f>>,
}

impl<'f> Family<'f, 'f> {
    pub(super) fn of(child: &'f ChildKind, at: &'f mut Cursor<'_>) -> Self {
        Self {
            child,
            units: (child.link.list)(at.unit.get_mut()),
            parent: at.state,
            above: at.above,
        }
    }
}

impl Family<'_, '_> {
    pub(super) fn list(&mut self) -> &mut Siblings {
        self.parent.children.list_mut(self.child.kind)
    }
}

impl<'a> Interpreter<'a> {
    #[inline(never)]
    pub(super) fn walk(&mut self, walk: &'a Walk<'a>, at: &mut Cursor<'_>) -> Result<()> {
        match walk.route {
            Route::Child(kind) => self.round_children(&walk.body, at, |this, at| {
                let child = this.env.graph[at.state.kind].child(kind);
                this.with_cache(walk, at, |this, at| this.visit_all(walk, child, at))
            }),
            Route::Nested => self.visit_nested(walk, at),
            Route::Lowered => self.visit_lowered(walk, at),
        }
    }

    /// Does `work`, which runs `body` on units in this one, and then drops what that invalidates here.
    fn round_children(
        &mut self,
        body: &'a [Stage<'a>],
        at: &mut Cursor<'_>,
        work: impl FnOnce(&mut Self, &mut Cursor<'_>) -> Result<()>,
    ) -> Result<()> {
        self.notify(Notice::WalkStarts, at)?;
        if self.env.checking {
            each_pass(body, &mut |pass| self.note_reader(pass.node));
        }
        let outer_interface = self.changes.interface;
        let errors = self.events.errors;
        let (result, changes) = self.tracking(|this| work(this, at));
        let mut result = self.events.fail_if_reported(errors, result);
        self.changes.interface = outer_interface;
        self.events.move_to(at.state);
        at.state.interface_revision += u64::from(changes.interface);
        // A pass may have changed a child, and not said so, where nothing depended on it.
        at.state.fingerprint = None;
        result = result.and(self.notify(Notice::WalkEnds, at));
        if changes.is_empty() {
            return result;
        }
        let changers = changes.list(self.env.graph).into_iter();
        changers.for_each(|change| _ = self.changed_in_visit.insert(change.changer.id.index()));
        let checking = self.env.checking;
        if checking && result.is_ok() {
            result = self.check_reads(&changes, at);
        }
        // The unit's results lasted for all its children, and go only now.
        self.invalidator().children_changed(at.state, &changes);
        let children = &self.env.graph[at.state.kind].children;
        if children
            .iter()
            .any(|child| child.link.access == Access::ByHandle)
        {
            // A pass that holds the whole context may have added or removed siblings.
            let epoch = self.env.epoch;
            result = result.and(
                self.invalidator()
                    .sync_deep(at.state, at.unit.get_mut(), epoch),
            );
        }
        match result {
            Ok(()) if checking => self.check_parent(&changes, at),
            _ => result,
        }
    }

    /// Visits the units of the walk's kind that this one holds, however deep, innermost first.
    fn visit_nested(&mut self, walk: &'a Walk<'a>, at: &mut Cursor<'_>) -> Result<()> {
        let graph = self.env.graph;
        let children = graph[at.state.kind].children.iter();
        let mut on_the_way =
            children.filter(|child| graph[walk.kind].recursion.contains(child.kind.0));
        self.round_children(&walk.body, at, |this, at| {
            on_the_way.try_for_each(|child| {
                if child.kind == walk.kind {
                    return this.visit_all(walk, child, at);
                }
                let mut family = Family::of(child, at);
                this.sync_family(&mut family)?;
                this.each_of(&mut family, None, !walk.is_serial, &|this, at| {
                    this.visit_nested(walk, at)
                })
            })
        })
    }

    fn visit_all(
        &mut self,
        walk: &'a Walk<'a>,
        child: &ChildKind,
        at: &mut Cursor<'_>,
    ) -> Result<()> {
        let mut family = Family::of(child, at);
        if family.units.len() == 0 && family.parent.children.list(child.kind).is_none() {
            return Ok(());
        }
        self.sync_family(&mut family)?;
        let is_direct = walk.is_query && walk.results.is_some() && walk.filter.only.len() == 1;
        let chosen = is_direct.then(|| family.list().states.named(&walk.filter.only[0]));
        let is_ordered = walk.order != Order::Listed && child.link.callees.is_some();
        let mut agendas = Vec::new();
        if is_ordered || !walk.facts.groups.is_empty() {
            self.list_calls(&mut family);
            agendas = self.agendas(walk, family.list(), chosen.as_deref());
        }

        // Settling facts may find more results out of date, so what is due is known only afterwards.
        let is_known = self.complete_since(walk, family.list()).is_some();
        if !is_ordered || is_known {
            (agendas.iter_mut())
                .try_for_each(|agenda| self.settle(walk, agenda, None, &mut family))?;
        }
        let due = chosen.or_else(|| self.due_units(walk, family.list()));
        if is_ordered {
            let list = family.list();
            if due.is_none() {
                let Siblings {
                    states, relations, ..
                } = list;
                let calls = &mut relations.as_mut().expect("the calls are listed").calls;
                calls.order_afresh(states.iter().map(|state| state.vertex));
            }
            let positions = due.clone().unwrap_or_else(|| list.states.positions());
            self.visit_in_order(walk, positions, &mut agendas, &mut family)?;
        } else {
            let threads = !walk.is_serial && walk.filter.only.len() != 1;
            self.each_of(&mut family, due.as_deref(), threads, &|this, at| {
                this.visit(walk, at)
            })?;
        }
        if walk.results.is_some() {
            // Nothing has changed, so this publishes what was computed and catches up with the log.
            let agendas = agendas.iter_mut().filter(|_| is_ordered);
            (agendas.into_iter())
                .try_for_each(|agenda| self.settle(walk, agenda, None, &mut family))?;
            self.note_complete(walk, due.as_deref(), family.list());
        }
        Ok(())
    }

    /// Brings the states of these children in line with them, unless no pass can have changed them.
    fn sync_family(&mut self, family: &mut Family<'_, '_>) -> Result<()> {
        let (epoch, list) = (
            self.env.epoch,
            family.parent.children.list_mut(family.child.kind),
        );
        match list.synced_at > self.env.transformed_at {
            true => Ok(()),
            false => self.invalidator().sync(list, &mut *family.units, epoch),
        }
    }

    /// For each of the walk's results, when it was valid in all units, if an earlier run left it so.
    fn complete_since(&self, walk: &Walk<'_>, list: &Siblings) -> Option<Vec<Mark>> {
        let results = walk.results.as_ref().filter(|_| walk.filter.is_empty())?;
        let mark = |node: &&crate::graph::Node| {
            let &(_, mark, epoch) = list.complete.iter().find(|(id, ..)| *id == node.id)?;
            (epoch < self.env.epoch && list.states.remembers(mark)).then_some(mark)
        };
        results.iter().map(mark).collect()
    }

    /// The only units in which the walk has something to compute, if that is known.
    fn due_units(&mut self, walk: &Walk<'_>, list: &Siblings) -> Option<Vec<u32>> {
        let marks = self.complete_since(walk, list)?;
        let mut due = Vec::from_iter(marks.iter().flat_map(|&mark| list.states.since(mark)));
        due.sort_unstable();
        due.dedup();
        due.retain(|&position| !is_complete(walk, &list.states[position as usize]));
        self.counts.reuses += ((list.states.len() - due.len()) * marks.len()) as u64;
        Some(due)
    }

    fn note_complete(&self, walk: &Walk<'_>, visited: Option<&[u32]>, list: &mut Siblings) {
        let holds = |state| is_complete(walk, state);
        let is_complete = walk.filter.is_empty()
            && match visited {
                Some(positions) => positions.iter().all(|&at| holds(&list.states[at as usize])),
                None => list.states.iter().all(holds),
            };
        for node in walk.results.iter().flatten().filter(|_| is_complete) {
            list.complete.retain(|(id, ..)| *id != node.id);
            list.complete
                .push((node.id, list.states.mark(), self.env.epoch));
        }
    }

    pub(super) fn visit(&mut self, walk: &'a Walk<'a>, at: &mut Cursor<'_>) -> Result<()> {
        match self.visit_unless_wrong(walk, at) {
            // The siblings may have errors too. The walk fails once it has been through them.
            Err(error) if error.kind() == ErrorKind::Reported => self.skip(&walk.body, at),
            result => result,
        }
    }

    #[inline(always)]
    fn visit_unless_wrong(&mut self, walk: &'a Walk<'a>, at: &mut Cursor<'_>) -> Result<()> {
        if self.env.graph[walk.kind].is_recursive() {
            self.visit_nested(walk, at)?;
        }
        if !walk.filter.admits(&at.state.name) {
            return self.skip(&walk.body, at);
        }
        self.verify_suspects(|node| walk.reaches.contains(node.id.index()), at)?;
        self.run_visit(walk, at)?;
        at.state.results.shrink();
        self.notify(Notice::Visited, at)
    }

    /// Runs `body` on a child.
    pub(super) fn run_body(&mut self, body: &'a [Stage<'a>], at: &mut Cursor<'_>) -> Result<()> {
        self.events.move_to(at.state);
        let outer = std::mem::take(&mut self.changed_in_visit);
        let result = self.stages(body, at);
        self.changed_in_visit = outer;
        result
    }
}

/// Whether the unit has all the results that the walk is there for, and none of them is in doubt.
fn is_complete(walk: &Walk<'_>, state: &UnitState) -> bool {
    let mut results = walk.results.iter().flatten();
    results.all(|node| state.results.valid.contains(node.slot) && !state.doubts(node))
}

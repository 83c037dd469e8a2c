//! Lets the caller change one unit between runs, and drops only what depended on that unit.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::walk::Family;
use super::{Context, Cursor, Interpreter, LazyCause, UnitState};
use crate::bits::Mask;
use crate::graph::KindId;
use crate::unit::AnyUnit;
use crate::{Cause, EventKind, Notice, Result, Unit};

/// What the caller says of an [edit to a unit's children](crate::Manager::edit_children).
#[derive(Default)]
pub struct Edit {
    /// The children that were changed, or `None` if all were.
    touched: Option<FxHashSet<u64>>,
    interface: bool,
}

impl Edit {
    /// An edit that so far has changed no child.
    pub(crate) fn of_list() -> Self {
        Self {
            touched: Some(FxHashSet::default()),
            interface: false,
        }
    }

    /// Says that `child` was changed or replaced. One that was added or removed need not be named.
    pub fn touched<C: Unit>(&mut self, child: &C) {
        self.touched
            .iter_mut()
            .for_each(|ids| _ = ids.insert(child.id()));
    }

    /// Says that something changed which passes over the other children see without asking the
    /// manager, such as a signature in a shared context. Their idle records no longer count.
    pub fn changed_interface(&mut self) {
        self.interface = true;
    }
}

/// The kind and the position of each unit on the way down to one.
pub(crate) type Path = [(KindId, u32)];

impl Interpreter<'_> {
    /// Has `change` edit the unit at the end of `path`, and gives the name to blame for it.
    pub(crate) fn edit(
        &mut self,
        path: &Path,
        change: &mut dyn FnMut(&mut dyn AnyUnit) -> Edit,
        at: &mut Cursor<'_>,
    ) -> (Arc<str>, Result<()>) {
        let Some((&(kind, position), rest)) = path.split_first() else {
            return self.edit_here(change, at);
        };
        let mut family = Family::of(self.env.graph[at.state.kind].child(kind), at);
        let (parent, states) = family.parent.split(kind, family.above);
        let state = states.at_mut(position);
        let edited = family.units.with(position as usize, |unit| {
            let edited = self.edit(rest, change, &mut Cursor::child(unit, state, &parent));
            (
                edited,
                unit.unit_id() == state.id && unit.unit_name() == *state.name,
            )
        });
        let ((name, mut result), is_same) = edited.expect("the unit was just found");
        self.outdate_edited(family.parent, &name);
        if !is_same {
            let list = family.parent.children.list_mut(kind);
            result = result.and(self.invalidator().sync(list, &mut *family.units, 0));
            if (position as usize) < list.states.len() {
                // Under its new identity, it counts as a new unit.
                list.states.at_mut(position).record().blame(&name);
            }
        }
        (name, result)
    }

    fn edit_here(
        &mut self,
        change: &mut dyn FnMut(&mut dyn AnyUnit) -> Edit,
        at: &mut Cursor<'_>,
    ) -> (Arc<str>, Result<()>) {
        let code = |_: &mut Context| Ok(change(at.unit.get_mut()));
        // After a panic, anything in the unit may have changed.
        let (edit, mut result) = match self.enter(None, at.state, at.above, code) {
            Ok(edit) => (edit, Ok(())),
            Err(error) => (Edit::default(), Err(error)),
        };
        // A unit that the lists gain is marked by an epoch that is yet to come.
        let (mut name, new) = (at.state.name.clone(), u64::MAX);
        let marks = Vec::from_iter(
            at.state
                .children
                .lists
                .iter()
                .map(|list| (list.kind, list.states.mark())),
        );
        let children = self.env.graph[at.state.kind].children.iter();
        for child in children.filter(|_| edit.touched.is_some()) {
            let mut family = Family::of(child, at);
            let list = family.parent.children.list_mut(child.kind);
            result = result.and(self.invalidator().sync(list, &mut *family.units, new));
            let mark = marks
                .iter()
                .find(|(kind, _)| *kind == child.kind)
                .map(|&(_, mark)| mark);
            let mut changed = list.states.since(mark.unwrap_or_default());
            changed.retain(|&position| list.states[position as usize].changed_at == new);
            changed.extend(
                edit.touched
                    .iter()
                    .flatten()
                    .filter_map(|&id| list.states.find(id)),
            );
            changed.sort_unstable();
            changed.dedup();
            for &position in &changed {
                let state = list.states.at_mut(position);
                let own = state.name.clone();
                self.reset(state, &own);
                let synced = family.units.with(position as usize, |unit| {
                    self.invalidator().sync_deep(state, unit, 0)
                });
                result = result.and(synced.unwrap_or(Ok(())));
                name = if changed.len() == 1 { own } else { name };
            }
        }
        if edit.touched.is_none() {
            self.reset(at.state, &name);
            result = result.and(self.invalidator().sync_deep(at.state, at.unit.get_mut(), 0));
        } else {
            self.outdate_edited(at.state, &name);
            at.state.interface_revision += u64::from(edit.interface);
        }
        (name, result.and(self.notify(Notice::Changed, at)))
    }

    /// Drops all that is known of an edited unit, and of those in it.
    fn reset(&mut self, state: &mut UnitState, edit: &Arc<str>) {
        state.each_mut(&mut |state| state.record().blame(edit));
        (self.invalidator()).discard_all(
            state,
            EventKind::Invalidate,
            LazyCause::Is(&Cause::Edited),
        );
        state.each_mut(&mut |state| {
            state.revise(0);
            state.record().blame(edit);
        });
    }

    /// Drops the unit's own results, since a unit in it was edited.
    fn outdate_edited(&mut self, state: &mut UnitState, edit: &Arc<str>) {
        let (mut invalidator, cause) = (self.invalidator(), LazyCause::Is(&Cause::Edited));
        state.record().blame(edit);
        state.revise(0);
        invalidator.keep_only(state, &Mask::default(), cause);
        invalidator.lenders_changed(state, &Mask::default(), cause);
        invalidator.drop_lowered(state, EventKind::Invalidate, cause);
    }
}

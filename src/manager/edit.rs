//! Changing one unit between runs, and reading the units that were lowered from others.

use super::Manager;
use crate::exec::{Cursor, UnitMut, UnitState};
use crate::graph::{Graph, KindId};
use crate::unit::{AnyUnit, UnitType, cast_mut};
use crate::{Edit, Error, Result, Unit, UnitRef};

impl Manager {
    /// Lets `change` edit the unit of type `U` that is called `name`.
    ///
    /// That unit loses its results, as do the units in it and above it. Its siblings keep theirs,
    /// unless a result that they read turns out to have changed.
    pub fn edit<U: Unit, T>(&mut self, name: &str, change: impl FnOnce(&mut U) -> T) -> Result<T> {
        self.edit_with(name, Edit::default(), |unit, _| change(unit))
    }

    /// Lets `change` add, remove or reorder the children of the unit of type `U` called `name`, or
    /// change that unit's own data.
    ///
    /// The children keep their results, unless `change` names them with [`Edit::touched`].
    pub fn edit_children<U: Unit, T>(
        &mut self,
        name: &str,
        change: impl FnOnce(&mut U, &mut Edit) -> T,
    ) -> Result<T> {
        self.edit_with(name, Edit::of_list(), change)
    }

    /// The units of type `U` that were lowered from others, in order, with their sources' names.
    /// Each is as the last run that reached it left it; an edit drops that of the edited unit.
    pub fn lowered<U: Unit>(&self) -> Vec<(&str, &U)> {
        let mut found = Vec::new();
        self.state.each_lowered(&mut |source, unit| {
            found.extend(UnitRef(unit).downcast().map(|unit| (&*source.name, unit)));
        });
        found
    }

    fn edit_with<U: Unit, T>(
        &mut self,
        name: &str,
        edit: Edit,
        change: impl FnOnce(&mut U, &mut Edit) -> T,
    ) -> Result<T> {
        let kind = self.graph.kind_of(UnitType::of::<U>());
        let path = self.locate(kind, name)?;
        let (mut state, mut is_consumed) = (&self.state, false);
        for &(kind, position) in &path {
            state =
                &state.children.list(kind).expect("it was just found").states[position as usize];
            is_consumed |= state.is_consumed();
        }
        if is_consumed {
            return Err(Error::new(format!(
                "a lowering has taken `{name}` apart; to edit it, have that lowering declare `keeps_source`"
            )));
        }
        let root = self.root.as_mut().ok_or("this manager has no IR to edit")?;
        let (mut parts, mut value) = (Some((change, edit)), None);
        let mut once = |unit: &mut dyn AnyUnit| {
            let (change, mut edit) = parts.take().expect("one unit is edited");
            value = Some(change(cast_mut(unit), &mut edit));
            edit
        };
        let mut at = Cursor {
            unit: UnitMut::Root(root),
            state: &mut self.state,
            above: None,
        };
        let (_, result) = (self.engine).work(&self.graph, |interpreter| {
            interpreter.edit(&path, &mut once, &mut at)
        });
        if result.is_err() {
            // A list of children may be out of line with its states.
            self.engine.transformed_at = self.engine.epoch;
        }
        result.map(|()| value.expect("the unit was edited"))
    }

    /// The way down to the one unit of this kind that is called `name`.
    pub(super) fn locate(&mut self, kind: KindId, name: &str) -> Result<Vec<(KindId, u32)>> {
        let is_in_line = |list: &crate::exec::Siblings| list.synced_at > self.engine.transformed_at;
        if self.state.children.lists.is_empty() || !self.state.children.lists.iter().all(is_in_line)
        {
            self.sync()?;
        }
        let mut found = Vec::new();
        if self.state.kind == kind && *self.state.name == *name {
            found.push(Vec::new());
        }
        search(
            &self.graph,
            &mut self.state,
            (kind, name),
            &mut Vec::new(),
            &mut found,
        );
        let level = self.graph[kind].unit.name;
        match found.len() {
            0 => Err(Error::new(format!("there is no {level} called `{name}`"))),
            1 => Ok(found.remove(0)),
            count => Err(Error::new(format!(
                "{count} units of kind `{level}` are called `{name}`; edit the children of their parent"
            ))),
        }
    }
}

fn search(
    graph: &Graph,
    state: &mut UnitState,
    (kind, name): (KindId, &str),
    path: &mut Vec<(KindId, u32)>,
    found: &mut Vec<Vec<(KindId, u32)>>,
) {
    for list in &mut state.children.lists {
        if list.kind == kind {
            let positions = list.states.named(name).into_iter();
            found.extend(positions.map(|position| [&path[..], &[(kind, position)]].concat()));
        }
        if graph.is_below(list.kind, kind) || graph[kind].recursion.contains(list.kind.0) {
            for (child, position) in list.states.all_mut().iter_mut().zip(0..) {
                path.push((list.kind, position));
                search(graph, child, (kind, name), path, found);
                path.pop();
            }
        }
    }
}

//! Brings the states of a unit's children in line with the units that exist.

use rustc_hash::FxHashMap;

use super::siblings::Siblings;
use super::{Invalidator, LazyCause, UnitState};
use crate::unit::{AnyUnit, UnitList};
use crate::{Cause, Error, EventKind, Result};

/// How deep units may nest.
const MAX_DEPTH: usize = 256;

impl Invalidator<'_, '_> {
    /// Brings all states below `state` in line. New ones count as changed in `epoch`.
    pub(crate) fn sync_deep(
        &mut self,
        state: &mut UnitState,
        unit: &mut dyn AnyUnit,
        epoch: u64,
    ) -> Result<()> {
        self.sync_to_depth(state, unit, epoch, MAX_DEPTH)
    }

    fn sync_to_depth(
        &mut self,
        state: &mut UnitState,
        unit: &mut dyn AnyUnit,
        epoch: u64,
        room: usize,
    ) -> Result<()> {
        let graph = self.graph;
        for child in &graph[state.kind].children {
            let mut units = (child.link.list)(unit);
            if units.len() == 0 && state.children.list(child.kind).is_none() {
                continue;
            }
            let Some(room) = room.checked_sub(units.len().min(1)) else {
                let name = &state.name;
                let message =
                    format!("the units in `{name}` nest deeper than the limit of {MAX_DEPTH}");
                return Err(Error::new(message));
            };
            let list = state.children.list_mut(child.kind);
            self.sync(list, &mut *units, epoch)?;
            if !graph[child.kind].children.is_empty() {
                for (position, state) in list.states.all_mut().iter_mut().enumerate() {
                    let synced = units.with(position, |unit| {
                        self.sync_to_depth(state, unit, epoch, room)
                    });
                    synced.transpose()?;
                }
            }
        }
        Ok(())
    }

    /// Gives `list` one state for each of `units`, in their order.
    pub(super) fn sync(
        &mut self,
        list: &mut Siblings,
        units: &mut dyn UnitList,
        epoch: u64,
    ) -> Result<()> {
        let (kind, states, length) = (list.kind, &mut list.states, units.len());
        let new = |unit: &dyn AnyUnit| UnitState {
            changed_at: epoch,
            ..UnitState::of(kind, unit)
        };
        let mut same = 0;
        while same < length.min(states.len()) {
            let is_same = with(units, same, |unit| {
                let (state, name) = (&states[same], unit.unit_name());
                let is_same = unit.unit_id() == state.id || state.has_become(unit);
                if is_same && *state.name != *name && !state.is_consumed() {
                    states.rename(same as u32, name.into());
                }
                Ok(is_same)
            })?;
            if !is_same {
                break;
            }
            same += 1;
        }
        if same == states.len() {
            states.reserve(length - same);
            for position in same..length {
                with(units, position, |unit| match states.find(unit.unit_id()) {
                    Some(_) => Err(duplicate_identity(unit)),
                    None => Ok(states.push(new(unit))),
                })?;
            }
        } else if same < length.max(states.len()) {
            if let Some(lost) = states.iter().find(|state| state.alias().is_some()) {
                return Err(Error::new(format!(
                    "units were removed or moved after a lowering had taken away the identity of `{}`; \
                     have the lowering leave each unit its name",
                    lost.name
                )));
            }
            let mut kept = states.replace(Vec::new());
            let mut old = Vec::from_iter(kept.drain(same..).map(Some));
            kept.reserve_exact(length - same);
            let mut places = FxHashMap::from_iter(kept.iter().map(|state| (state.id, None)));
            places.reserve(length - same);
            places.extend((old.iter().flatten().zip(0..)).map(|(state, at)| (state.id, Some(at))));
            let result = (same..length).try_for_each(|position| {
                let state = with(units, position, |unit| {
                    match places.insert(unit.unit_id(), None) {
                        Some(Some(at)) => {
                            let known = old.get_mut::<usize>(at).and_then(Option::take);
                            let (mut known, name) =
                                (known.expect("each is taken once"), unit.unit_name());
                            if *known.name != *name && !known.is_consumed() {
                                known.name = name.into();
                            }
                            Ok(known)
                        }
                        Some(None) => Err(duplicate_identity(unit)),
                        None => Ok(new(unit)),
                    }
                });
                state.map(|state| kept.push(state))
            });
            states.replace(kept);
            for mut gone in old.into_iter().flatten() {
                self.discard_all(
                    &mut gone,
                    EventKind::Invalidate,
                    LazyCause::Is(&Cause::Removed),
                );
            }
            result?;
        }
        list.synced_at = self.epoch;
        Ok(())
    }
}

fn with<T>(
    units: &mut dyn UnitList,
    position: usize,
    work: impl FnOnce(&dyn AnyUnit) -> Result<T>,
) -> Result<T> {
    let done = units.with(position, |unit| work(unit));
    done.ok_or("`Children::by_handle` lists a handle that it cannot open")?
}

fn duplicate_identity(unit: &dyn AnyUnit) -> Error {
    let (kind, name) = (unit.unit_type().name, unit.unit_name());
    Error::new(format!(
        "the {kind} `{name}` has the identity of a sibling; see `Unit::id`"
    ))
}

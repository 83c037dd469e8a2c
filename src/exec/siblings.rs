//! The states of a unit's children of one kind, with a log of those that may have changed.
//!
//! A state can be changed only through methods that write to the log. So whoever keeps a [`Mark`]
//! can later look at just the units that were touched since, however many there are in all.

use std::cell::Cell;
use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use super::UnitState;
use super::facts::Relations;
use crate::graph::{KindId, NodeId};
use crate::unit::{AnyUnit, pick};

pub(crate) struct Siblings {
    pub(crate) kind: KindId,
    pub(crate) states: States,
    /// Their call graph and facts, once a walk has wanted those.
    pub(crate) relations: Option<Box<Relations>>,
    /// For an analysis: when, and in which epoch, it was last known to be valid in all of them.
    pub(super) complete: Vec<(NodeId, Mark, u64)>,
    /// When they were last searched for results to free.
    pub(super) trimmed: Cell<Mark>,
    /// The last epoch in which the states were brought in line with the units.
    pub(crate) synced_at: u64,
}

#[derive(Default)]
pub(crate) struct States {
    states: Vec<UnitState>,
    /// From identity to position; built when first wanted.
    ids: HashTable<u32>,
    /// The same from name, which several may have.
    names: HashTable<u32>,
    /// The positions of the states that were lent out, one by one, in this generation.
    log: Vec<u32>,
    /// Rises when all states are lent out, and the log starts afresh.
    generation: u64,
    /// Rises when a unit moves or is removed.
    pub(super) layout: u64,
}

/// A place in the log of some [`States`]. The default is before all.
#[derive(Clone, Copy, Default)]
pub(crate) struct Mark(Option<(u64, usize)>);

impl Siblings {
    pub(super) fn new(kind: KindId) -> Self {
        Self {
            kind,
            states: States::default(),
            relations: None,
            complete: Vec::new(),
            trimmed: Cell::default(),
            synced_at: 0,
        }
    }

    pub(super) fn relations(&self) -> &Relations {
        self.relations.as_deref().expect("the calls are listed")
    }

    pub(super) fn relations_mut(&mut self) -> &mut Relations {
        self.relations.as_deref_mut().expect("the calls are listed")
    }

    /// The level in the call graph of the unit at `position`.
    pub(super) fn level(&self, position: u32) -> u32 {
        self.relations().calls[self.states[position as usize].vertex].level
    }

    /// The positions, in order, of the units in the same component as `vertex`.
    pub(super) fn members(&self, vertex: u32) -> Vec<u32> {
        let calls = &self.relations().calls;
        let members = calls.component(&vertex).iter();
        let mut positions = Vec::from_iter(members.filter_map(|&member| calls[member].position));
        positions.retain(|&position| !self.states[position as usize].is_gone());
        positions.sort_unstable();
        positions
    }
}

impl std::ops::Deref for States {
    type Target = [UnitState];
    fn deref(&self) -> &[UnitState] {
        &self.states
    }
}

impl States {
    pub(super) fn mark(&self) -> Mark {
        Mark(Some((self.generation, self.log.len())))
    }

    /// Whether the log still reaches back to `mark`.
    pub(super) fn remembers(&self, mark: Mark) -> bool {
        mark.0.is_some_and(|(then, _)| then == self.generation)
    }

    /// The positions, in order, of the states that may have changed since `mark`.
    pub(super) fn since(&self, mark: Mark) -> Vec<u32> {
        let Some((_, start)) = mark.0.filter(|_| self.remembers(mark)) else {
            return self.positions();
        };
        let mut positions = self.log[start..].to_vec();
        positions.sort_unstable();
        positions.dedup();
        positions
    }

    pub(super) fn positions(&self) -> Vec<u32> {
        (0..self.len() as u32).collect()
    }

    pub(crate) fn all_mut(&mut self) -> &mut [UnitState] {
        self.generation += 1;
        self.log.clear();
        &mut self.states
    }

    pub(crate) fn at_mut(&mut self, position: u32) -> &mut UnitState {
        self.note(&[position]);
        &mut self.states[position as usize]
    }

    /// The states at these rising positions.
    pub(super) fn pick(&mut self, positions: &[u32]) -> impl Iterator<Item = &mut UnitState> {
        self.note(positions);
        pick(&mut self.states, positions)
    }

    fn note(&mut self, positions: &[u32]) {
        // Past this length, looking at all states costs less than the log has cost already.
        if self.log.len() > 2 * self.states.len() + 64 {
            self.all_mut();
        }
        self.log.extend(positions);
    }

    /// The state of `unit`, which is added if it is new.
    pub(super) fn entry(&mut self, kind: KindId, unit: &dyn AnyUnit) -> &mut UnitState {
        let position = self.find(unit.unit_id());
        let position = position.unwrap_or_else(|| self.push(UnitState::of(kind, unit)));
        self.at_mut(position)
    }

    pub(super) fn find(&mut self, id: u64) -> Option<u32> {
        let states = &self.states;
        index(&mut self.ids, states, |state| &state.id);
        self.ids
            .find(FxBuildHasher.hash_one(id), |&at| {
                states[at as usize].id == id
            })
            .copied()
    }

    /// The positions, in order, of the units called `name`.
    pub(crate) fn named(&mut self, name: &str) -> Vec<u32> {
        let states = &self.states;
        index(&mut self.names, states, |state| &*state.name);
        let found = self.names.iter_hash(FxBuildHasher.hash_one(name)).copied();
        let mut positions = Vec::from_iter(found.filter(|&at| *states[at as usize].name == *name));
        positions.sort_unstable();
        positions
    }

    pub(super) fn rename(&mut self, position: u32, name: Arc<str>) {
        self.at_mut(position).name = name;
        self.names.clear();
    }

    /// Makes room for this many more, with none to spare if they are the first.
    pub(super) fn reserve(&mut self, more: usize) {
        self.states.reserve(more);
        if more > 1 {
            self.ids.reserve(more, |&at| {
                FxBuildHasher.hash_one(self.states[at as usize].id)
            });
        }
    }

    /// Appends `state`, and gives its position.
    pub(super) fn push(&mut self, state: UnitState) -> u32 {
        let position = self.states.len() as u32;
        self.states.push(state);
        self.note(&[position]);
        position
    }

    /// Puts `states` in place of these, which are given back.
    pub(super) fn replace(&mut self, states: Vec<UnitState>) -> Vec<UnitState> {
        self.all_mut();
        (self.ids, self.names) = Default::default();
        self.layout += 1;
        std::mem::replace(&mut self.states, states)
    }
}

/// Adds to `table` the positions of those `states` that it lacks, which are the last.
fn index<K: Hash + ?Sized>(
    table: &mut HashTable<u32>,
    states: &[UnitState],
    key: fn(&UnitState) -> &K,
) {
    let hash = |&position: &u32| FxBuildHasher.hash_one(key(&states[position as usize]));
    table.reserve(states.len() - table.len(), hash);
    for position in table.len() as u32..states.len() as u32 {
        table.insert_unique(hash(&position), position, hash);
    }
}

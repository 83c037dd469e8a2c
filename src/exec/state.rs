//! What the manager knows of one unit, and the way from a unit to those around it.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::bits::Bits;
use crate::graph::{Graph, KindId, Node};
use crate::heap::Heap;
use crate::unit::AnyUnit;
use crate::{Result, Status};

pub(crate) struct UnitState {
    pub(crate) id: u64,
    pub(crate) kind: KindId,
    /// Kept here, since a unit that was removed still has results to free.
    pub(crate) name: Arc<str>,
    /// Rises when it or a unit in it changes.
    pub(crate) revision: u64,
    /// Rises when what its children can see of it, or of each other, changes.
    pub(crate) interface_revision: u64,
    /// The last epoch in which it changed.
    pub(crate) changed_at: u64,
    /// Its fingerprint, if that is known to be current.
    pub(crate) fingerprint: Option<u64>,
    pub(crate) results: Results,
    pub(crate) idle: Idle,
    pub(crate) children: Children,
}

/// A unit's valid results and forms, by the slots of their passes.
#[derive(Default)]
pub(crate) struct Results {
    pub(crate) valid: Bits,
    /// The slots that have a heap.
    pub(crate) stored: Bits,
    pub(crate) heaps: Vec<Option<Box<Heap>>>,
}

/// The transforms that changed nothing in a unit as it is now.
#[derive(Default)]
pub(crate) struct Idle {
    /// Those that read only the unit and the interfaces around it, whose revision was this.
    local: (Bits, u64),
    /// Those that also read results of the units above, whose revision was this.
    reading_above: (Bits, u64),
}

#[derive(Default)]
pub(crate) struct Children {
    pub(crate) states: Vec<UnitState>,
    /// From identity to position; built when first wanted.
    index: FxHashMap<u64, usize>,
}

/// What a child can see of the unit above it.
pub(crate) struct Ancestor<'a> {
    pub(crate) kind: KindId,
    pub(crate) results: &'a Results,
    pub(crate) above: Option<&'a Ancestor<'a>>,
    /// The sums over all units above, which rise when any one of them does.
    pub(crate) interface_revision: u64,
    pub(crate) revision: u64,
    /// Whether a unit above has a result or idle record that an unreported change would falsify.
    pub(crate) has_records: bool,
}

/// A unit, with its state and the units above it.
pub(crate) struct Cursor<'a> {
    pub(crate) unit: UnitMut<'a>,
    pub(crate) state: &'a mut UnitState,
    pub(crate) above: Option<&'a Ancestor<'a>>,
}

pub(crate) enum UnitMut<'a> {
    /// The root, which a lowering can replace.
    Root(&'a mut Box<dyn AnyUnit>),
    Child(&'a mut dyn AnyUnit),
}

impl UnitMut<'_> {
    #[inline]
    pub(crate) fn get(&self) -> &dyn AnyUnit {
        match self {
            Self::Root(unit) => &***unit,
            Self::Child(unit) => &**unit,
        }
    }

    #[inline]
    pub(crate) fn get_mut(&mut self) -> &mut dyn AnyUnit {
        match self {
            Self::Root(unit) => &mut ***unit,
            Self::Child(unit) => &mut **unit,
        }
    }
}

impl<'a> Cursor<'a> {
    pub(crate) fn child(
        unit: &'a mut dyn AnyUnit,
        state: &'a mut UnitState,
        parent: &'a Ancestor<'a>,
    ) -> Self {
        let (unit, above) = (UnitMut::Child(unit), Some(parent));
        Self { unit, state, above }
    }

    /// Calls `visit` on each child that exists now, until it fails.
    pub(crate) fn each_child<E>(
        &mut self,
        graph: &Graph,
        mut visit: impl FnMut(&mut Cursor<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let Some((kind, lister)) = &graph[self.state.kind].children else {
            return Ok(());
        };
        let (parent, children) = self.state.split(self.above);
        for unit in lister.list(self.unit.get_mut()) {
            let state = children.entry(*kind, unit);
            visit(&mut Cursor::child(unit, state, &parent))?;
        }
        Ok(())
    }

    /// As [`each_child`](Self::each_child), for a `visit` that cannot fail.
    pub(crate) fn for_children(&mut self, graph: &Graph, mut visit: impl FnMut(&mut Cursor<'_>)) {
        let Ok(()) = self.each_child::<std::convert::Infallible>(graph, |child| {
            visit(child);
            Ok(())
        });
    }
}

impl UnitState {
    pub(crate) fn new(kind: KindId, id: u64, name: Arc<str>) -> Self {
        let (results, idle, children) = Default::default();
        Self {
            id,
            kind,
            name,
            revision: 0,
            interface_revision: 0,
            changed_at: 0,
            fingerprint: None,
            results,
            idle,
            children,
        }
    }

    pub(crate) fn of(kind: KindId, unit: &dyn AnyUnit) -> Self {
        Self::new(kind, unit.unit_id(), unit.unit_name().into())
    }

    /// Whether `node` is valid in this unit or, if it runs on nested units, in all of those.
    #[inline]
    pub(crate) fn holds(&self, node: &Node) -> bool {
        match node.kind == self.kind {
            true => self.results.valid.contains(node.slot),
            false => self.children.iter().all(|child| child.holds(node)),
        }
    }

    /// Notes that the unit, or a unit in it, changed in `epoch`.
    #[inline]
    pub(crate) fn revise(&mut self, epoch: u64) {
        self.revision += 1;
        self.changed_at = epoch;
        self.fingerprint = None;
        self.idle.clear();
    }

    /// Whether the unit has a result or an idle record, which an unreported change would falsify.
    pub(crate) fn has_records(&self) -> bool {
        !(self.results.stored.is_empty()
            && self.idle.local.0.is_empty()
            && self.idle.reading_above.0.is_empty())
    }

    /// The children's states, and what they can see of this unit.
    pub(crate) fn split<'a>(
        &'a mut self,
        above: Option<&'a Ancestor<'a>>,
    ) -> (Ancestor<'a>, &'a mut Children) {
        let (interface_revision, revision) = revisions(above);
        let parent = Ancestor {
            has_records: self.has_records() || above.is_some_and(|above| above.has_records),
            kind: self.kind,
            results: &self.results,
            interface_revision: self.interface_revision + interface_revision,
            revision: self.revision + revision,
            above,
        };
        (parent, &mut self.children)
    }

    /// Calls `visit` on this unit and each below it, parents first.
    pub(crate) fn each<'s>(&'s self, visit: &mut impl FnMut(&'s Self)) {
        visit(self);
        self.children.iter().for_each(|child| child.each(visit));
    }

    /// As [`each`](Self::each), to change them.
    pub(crate) fn each_mut(&mut self, visit: &mut impl FnMut(&mut Self)) {
        visit(self);
        (self.children.iter_mut()).for_each(|child| child.each_mut(visit));
    }

    /// Adds to `status` what is known of `node`, here or in the units below.
    pub(crate) fn count(&mut self, node: &Node, above: Option<&Ancestor<'_>>, status: &mut Status) {
        if self.kind == node.kind {
            status.units += 1;
            status.valid += usize::from(self.holds(node));
            status.idle += usize::from(self.idle.contains(node.slot, above));
        }
        let (parent, children) = self.split(above);
        (children.iter_mut()).for_each(|child| child.count(node, Some(&parent), status));
    }

    /// A state with the same forms, and no results.
    pub(crate) fn forms_only(&self) -> Self {
        let mut copy = Self::new(self.kind, self.id, self.name.clone());
        copy.results.valid = self.results.valid.clone();
        (self.results.stored.iter()).for_each(|slot| copy.results.valid.remove(slot));
        copy.children.states = self.children.iter().map(Self::forms_only).collect();
        copy
    }
}

impl Results {
    #[inline]
    pub(crate) fn heap(&self, slot: usize) -> Option<&Heap> {
        self.heaps.get(slot)?.as_deref()
    }

    #[inline]
    pub(crate) fn heap_mut(&mut self, slot: usize) -> Option<&mut Heap> {
        self.heaps.get_mut(slot)?.as_deref_mut()
    }
}

impl Idle {
    #[inline]
    pub(crate) fn contains(&self, slot: usize, above: Option<&Ancestor<'_>>) -> bool {
        let (interface, revision) = revisions(above);
        self.local.0.contains(slot) && self.local.1 == interface
            || self.reading_above.0.contains(slot) && self.reading_above.1 == interface + revision
    }

    #[inline]
    pub(crate) fn insert(&mut self, slot: usize, reads_above: bool, above: Option<&Ancestor<'_>>) {
        let (interface, revision) = revisions(above);
        let ((slots, then), now) = match reads_above {
            true => (&mut self.reading_above, interface + revision),
            false => (&mut self.local, interface),
        };
        if std::mem::replace(then, now) != now {
            slots.clear();
        }
        slots.insert(slot);
    }

    #[inline]
    pub(crate) fn clear(&mut self) {
        self.local.0.clear();
        self.reading_above.0.clear();
    }
}

#[inline]
fn revisions(above: Option<&Ancestor<'_>>) -> (u64, u64) {
    above.map_or((0, 0), |above| (above.interface_revision, above.revision))
}

impl Children {
    pub(crate) fn iter(&self) -> impl Iterator<Item = &UnitState> {
        self.states.iter()
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = &mut UnitState> {
        self.states.iter_mut()
    }

    /// The state of `unit`, which is added if it is new.
    pub(crate) fn entry(&mut self, kind: KindId, unit: &dyn AnyUnit) -> &mut UnitState {
        if self.index.is_empty() {
            let ids = self.states.iter().map(|state| state.id);
            self.index.extend(ids.zip(0..));
        }
        let next = self.states.len();
        let position = *self.index.entry(unit.unit_id()).or_insert(next);
        if position == next {
            self.states.push(UnitState::of(kind, unit));
        }
        &mut self.states[position]
    }
}

impl<'a> Ancestor<'a> {
    /// The results of the unit of this kind, here or further up.
    pub(crate) fn find(&self, kind: KindId) -> Option<&'a Results> {
        let mut ancestors = std::iter::successors(Some(self), |ancestor| ancestor.above);
        Some(ancestors.find(|ancestor| ancestor.kind == kind)?.results)
    }
}

//! What the manager knows of one unit, and the way from a unit to those around it.

use std::sync::Arc;

use super::calls::NO_VERTEX;
use super::facts::Relations;
use super::lowered::Lowered;
use super::record::{Reading, Record, Stamp};
use super::siblings::{Siblings, States};
use crate::bits::Bits;
use crate::graph::{Graph, KindId, Node, NodeId, Route};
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
    pub(super) record: Option<Box<Record>>,
    /// Whether a pass has said that it removed the unit.
    pub(crate) is_removed: bool,
    /// Its vertex in the call graph of its siblings, once it has one.
    pub(super) vertex: u32,
}

/// A unit's valid results and forms, by the slots of their passes.
#[derive(Default)]
pub(crate) struct Results {
    pub(crate) valid: Bits,
    /// The slots that have a heap, here or among the published facts.
    pub(crate) stored: Bits,
    /// The slots whose heap no pass has read yet. Any later reading is a reuse.
    pub(crate) unread: Bits,
    pub(crate) heaps: Vec<Option<Box<Heap>>>,
}

/// The transforms that changed nothing in a unit as it is now.
#[derive(Default)]
pub(crate) struct Idle {
    slots: Bits,
    /// The revision of the interfaces around the unit when they ran.
    interfaces: u64,
}

#[derive(Default)]
pub(crate) struct Children {
    /// One list for each kind.
    pub(crate) lists: Vec<Siblings>,
    pub(crate) lowered: Option<Box<Lowered>>,
}

/// What a child can see of the unit above it.
pub(crate) struct Ancestor<'a> {
    pub(crate) kind: KindId,
    pub(crate) results: &'a Results,
    pub(crate) above: Option<&'a Ancestor<'a>>,
    pub(super) vertex: u32,
    /// The call graph and the facts of the children that are being visited.
    pub(super) relations: Option<&'a Relations>,
    /// The sum over all units above, which rises when any one of them does.
    pub(crate) interface_revision: u64,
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
    /// A unit that the manager owns, and so a lowering can replace.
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

    /// The unit's valid result of `node`.
    pub(crate) fn result(&self, node: &Node) -> Option<&Heap> {
        (self.state).result(self.above.and_then(|parent| parent.relations), node)
    }

    /// Calls `visit` on the lowered unit beside this one, if there is one.
    pub(crate) fn for_lowered(&mut self, visit: impl FnOnce(&mut Cursor<'_>)) {
        if let Some((source, Lowered { unit, state, .. })) = self.state.split_lowered(self.above) {
            let (unit, above) = (UnitMut::Root(unit), Some(&source));
            visit(&mut Cursor { unit, state, above });
        }
    }

    /// Calls `visit` on each child that exists now, until it fails.
    pub(crate) fn each_child<E>(
        &mut self,
        graph: &Graph,
        mut visit: impl FnMut(&mut Cursor<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        for child in &graph[self.state.kind].children {
            let mut units = (child.link.list)(self.unit.get_mut());
            let (parent, states) = self.state.split(child.kind, self.above);
            for position in 0..units.len() {
                let visited = units.with(position, |unit| {
                    // A unit that was taken apart may have lost its identity.
                    let state = match states
                        .get(position)
                        .is_some_and(|state| state.has_become(unit))
                    {
                        true => states.at_mut(position as u32),
                        false => states.entry(child.kind, unit),
                    };
                    visit(&mut Cursor::child(unit, state, &parent))
                });
                visited.transpose()?;
            }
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
            record: None,
            is_removed: false,
            vertex: NO_VERTEX,
        }
    }

    pub(crate) fn of(kind: KindId, unit: &dyn AnyUnit) -> Self {
        Self::new(kind, unit.unit_id(), unit.unit_name().into())
    }

    /// Whether `node` is valid in this unit or, if it runs on nested units, in all of those.
    #[inline]
    pub(crate) fn holds(&self, graph: &Graph, node: &Node) -> bool {
        match node.kind == self.kind {
            true => self.results.valid.contains(node.slot),
            false => {
                let is_current = || {
                    self.is_sure(graph, node) && (!node.inputs.is_fact || self.has_settled(node))
                };
                self.is_valid_below(graph, node) && (!node.is_analysis() || is_current())
            }
        }
    }

    /// Whether `node`, which runs on nested or lowered units, is valid in all of them.
    pub(super) fn is_valid_below(&self, graph: &Graph, node: &Node) -> bool {
        self.all_below(graph, self.kind, node.kind, &mut |state| {
            if state.kind == node.kind {
                return state.results.valid.contains(node.slot);
            }
            let is_lowered = graph.routes(state.kind, node.kind) == [Route::Lowered];
            let has_it = |lowered: &Lowered| graph.within(lowered.state.kind, node.kind);
            !is_lowered || state.children.lowered.as_deref().is_some_and(has_it)
        })
    }

    /// Whether `test` holds for this unit and each in it that is, or can hold, one of kind `wanted`.
    /// Units of the kind `start` or above it are left out, as they have walks of their own.
    fn all_below(
        &self,
        graph: &Graph,
        start: KindId,
        wanted: KindId,
        test: &mut impl FnMut(&Self) -> bool,
    ) -> bool {
        let leads_there = |kind: KindId| {
            graph.is_below(start, kind)
                && (graph.within(kind, wanted) || graph[wanted].recursion.contains(kind.0))
        };
        let lists = self
            .children
            .lists
            .iter()
            .filter(|list| leads_there(list.kind));
        let lowered = self.children.lowered.iter().map(|lowered| &lowered.state);
        let mut inner = (lists.flat_map(|list| list.states.iter()))
            .chain(lowered.filter(|state| leads_there(state.kind)));
        test(self) && inner.all(|child| child.all_below(graph, start, wanted, test))
    }

    /// Whether the result of `node`, for this unit or one in it, waits on a result of this unit.
    #[inline]
    pub(super) fn doubts(&self, node: &Node) -> bool {
        let Some(record) = &self.record else {
            return false;
        };
        record.in_doubt().any(|(source, stamp)| match stamp {
            Stamp::Suspect(_) => source == node.id || node.inputs.sources.contains(source.index()),
            _ => self.kind != node.kind && node.inputs.above.contains(source.index()),
        })
    }

    /// Calls `visit` on each unit in this one that has a result of `node`, with that result.
    pub(crate) fn results_below<'s>(
        &'s self,
        graph: &Graph,
        node: &Node,
        visit: &mut impl FnMut(&'s Self, &'s Heap),
    ) {
        let leads_there =
            |kind| graph.within(kind, node.kind) || graph[node.kind].recursion.contains(kind.0);
        for list in self
            .children
            .lists
            .iter()
            .filter(|list| leads_there(list.kind))
        {
            for child in list.states.iter() {
                child
                    .result(list.relations.as_deref(), node)
                    .into_iter()
                    .for_each(|heap| visit(child, heap));
                child.results_below(graph, node, visit);
            }
        }
        if let Some(Lowered { state, .. }) = self.children.lowered.as_deref() {
            state
                .result(None, node)
                .into_iter()
                .for_each(|heap| visit(state, heap));
            state.results_below(graph, node, visit);
        }
    }

    /// Whether each result of `node` in this unit is known to be up to date with what it has read.
    pub(crate) fn is_sure(&self, graph: &Graph, node: &Node) -> bool {
        let facts = || node.inputs.facts.iter().map(|&fact| &graph[fact]);
        let is_settled = |state: &Self| facts().all(|fact| state.has_settled(fact));
        !node.inputs.is_tracked
            || self.all_below(graph, self.kind, node.kind, &mut |state| {
                !state.doubts(node) && is_settled(state)
            })
    }

    /// Whether `fact` is up to date for all children that it is about.
    pub(super) fn has_settled(&self, fact: &Node) -> bool {
        self.children.list(fact.kind).is_none_or(|list| {
            let table = list.relations.as_ref().and_then(|all| all.table(fact.id));
            table.is_some_and(|table| table.settled_at == Some(self.revision))
        })
    }

    /// The unit's valid result of `node`. `relations` are those of the unit and its siblings.
    pub(crate) fn result<'s>(
        &'s self,
        relations: Option<&'s Relations>,
        node: &Node,
    ) -> Option<&'s Heap> {
        self.results
            .find(node, self.vertex, relations)
            .filter(|_| self.kind == node.kind)
    }

    /// Whether no pass can run on the unit any more.
    pub(super) fn is_gone(&self) -> bool {
        self.is_removed || self.is_consumed()
    }

    /// Whether `unit` is what a lowering has left of this one, under another identity.
    pub(super) fn has_become(&self, unit: &dyn AnyUnit) -> bool {
        self.alias().is_some_and(|id| id == unit.unit_id())
    }

    pub(super) fn alias(&self) -> Option<u64> {
        self.children
            .lowered
            .as_ref()?
            .remains
            .filter(|&id| id != self.id)
    }

    /// Whether a lowering has taken the unit apart.
    pub(crate) fn is_consumed(&self) -> bool {
        (self.children.lowered.as_ref()).is_some_and(|lowered| lowered.remains.is_some())
    }

    /// Calls `visit` on each lowered unit beside this one or in it, after its source.
    pub(crate) fn each_lowered<'s>(&'s self, visit: &mut impl FnMut(&'s Self, &'s dyn AnyUnit)) {
        self.each(&mut |source| {
            (source.children.lowered.iter()).for_each(|lowered| visit(source, &*lowered.unit));
        });
    }

    pub(super) fn record(&mut self) -> &mut Record {
        self.record.get_or_insert_default()
    }

    pub(super) fn stamp(&self, node: NodeId) -> Option<Stamp> {
        self.record.as_ref()?.stamp(node)
    }

    /// The edit to which the work on this unit in `epoch` is owed, if any.
    pub(super) fn edit(&self, epoch: u64) -> Option<Arc<str>> {
        self.record.as_ref()?.edit(epoch, false)
    }

    /// The pass `node` starts to run on this unit.
    #[inline(always)]
    pub(super) fn begin_reading(&mut self, node: &Node) {
        if node.inputs.is_tracked {
            let revision = self.revision;
            self.record().begin(node, revision);
        }
    }

    /// The pass `node` has ended well.
    #[inline(always)]
    pub(super) fn end_reading(&mut self, node: &Node) {
        if node.inputs.is_tracked {
            self.record().end(node);
        }
    }

    /// Whether what a pass made of this unit, or of one in it, can depend on this reading.
    pub(super) fn may_depend(&self, graph: &Graph, reading: Reading<'_>) -> bool {
        let (has_children, reader) = (self.children.iter().next().is_some(), reading.reader);
        let by_record = |record: &Record| record.may_depend(reading, self.revision);
        has_children && (reader.kind != self.kind || graph[self.kind].is_recursive())
            || reader.kind == self.kind && self.record.as_deref().is_some_and(by_record)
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
        let is_lowered = self.children.lowered.is_some();
        !(self.results.stored.is_empty() && self.idle.slots.is_empty() && self.record.is_none())
            || is_lowered
    }

    /// The states of the children of this kind, and what they can see of this unit.
    pub(crate) fn split<'a>(
        &'a mut self,
        kind: KindId,
        above: Option<&'a Ancestor<'a>>,
    ) -> (Ancestor<'a>, &'a mut States) {
        let has_records = self.has_records() || above.is_some_and(|above| above.has_records);
        let Siblings {
            states, relations, ..
        } = self.children.list_mut(kind);
        let parent = Ancestor {
            has_records: has_records || relations.is_some(),
            kind: self.kind,
            results: &self.results,
            vertex: self.vertex,
            relations: relations.as_deref(),
            interface_revision: self.interface_revision + interfaces(above),
            above,
        };
        (parent, states)
    }

    /// The lowered unit beside this one, and what it can see of this one.
    pub(super) fn split_lowered<'a>(
        &'a mut self,
        above: Option<&'a Ancestor<'a>>,
    ) -> Option<(Ancestor<'a>, &'a mut Lowered)> {
        let source = Ancestor {
            has_records: true,
            kind: self.kind,
            results: &self.results,
            vertex: self.vertex,
            relations: None,
            interface_revision: self.interface_revision + interfaces(above),
            above,
        };
        Some((source, self.children.lowered.as_deref_mut()?))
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

    /// As [`each_mut`](Self::each_mut), without the lowered units.
    pub(super) fn each_source(&mut self, visit: &mut impl FnMut(&mut Self)) {
        visit(self);
        let children = self
            .children
            .lists
            .iter_mut()
            .flat_map(|list| list.states.all_mut());
        children.for_each(|child| child.each_source(visit));
    }

    /// Adds to `status` what is known of `node`, here or in the units below.
    pub(crate) fn count(&self, node: &Node, interfaces: u64, status: &mut Status) {
        if self.kind == node.kind {
            status.units += 1;
            status.valid += usize::from(self.results.valid.contains(node.slot));
            status.idle += usize::from(self.idle.holds(node.slot, interfaces));
        }
        let interfaces = interfaces + self.interface_revision;
        (self.children.iter()).for_each(|child| child.count(node, interfaces, status));
    }

    /// A state with the same forms, and no results.
    pub(crate) fn forms_only(&self) -> Self {
        let mut copy = Self::new(self.kind, self.id, self.name.clone());
        copy.results.valid = self.results.valid.clone();
        (self.results.stored.iter()).for_each(|slot| copy.results.valid.remove(slot));
        (copy.vertex, copy.revision) = (self.vertex, self.revision);
        for list in &self.children.lists {
            let states = list.states.iter().map(Self::forms_only).collect();
            copy.children.list_mut(list.kind).states.replace(states);
        }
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

    /// The valid result of `node`, here or as the published fact of this vertex.
    pub(super) fn find<'r>(
        &'r self,
        node: &Node,
        vertex: u32,
        relations: Option<&'r Relations>,
    ) -> Option<&'r Heap> {
        let published = || {
            relations
                .filter(|_| self.stored.contains(node.slot))?
                .fact(node.id, vertex)
        };
        self.heap(node.slot).or_else(published)
    }

    /// Takes the heap in `slot` to publish it. The slot stays valid.
    pub(super) fn detach(&mut self, slot: usize) -> Option<Box<Heap>> {
        self.heaps.get_mut(slot)?.take()
    }

    /// Frees the table of heaps if it is empty. It is as long as the number of passes, which adds
    /// up over many units.
    #[inline]
    pub(super) fn shrink(&mut self) {
        if self.stored.is_empty() || self.heaps.iter().all(Option::is_none) {
            self.heaps = Vec::new();
        }
    }
}

impl Idle {
    #[inline]
    pub(crate) fn contains(&self, slot: usize, above: Option<&Ancestor<'_>>) -> bool {
        self.holds(slot, interfaces(above))
    }

    #[inline]
    fn holds(&self, slot: usize, interfaces: u64) -> bool {
        self.slots.contains(slot) && self.interfaces == interfaces
    }

    #[inline]
    pub(crate) fn insert(&mut self, slot: usize, above: Option<&Ancestor<'_>>) {
        let now = interfaces(above);
        if std::mem::replace(&mut self.interfaces, now) != now {
            self.slots.clear();
        }
        self.slots.insert(slot);
    }

    /// Ends a record, and says whether there was one.
    pub(super) fn remove(&mut self, slot: usize) -> bool {
        let had = self.slots.contains(slot);
        self.slots.remove(slot);
        had
    }

    pub(super) fn retain(&mut self, mask: &crate::bits::Mask) {
        self.slots.retain(mask);
    }

    #[inline]
    pub(crate) fn clear(&mut self) {
        self.slots.clear();
    }
}

#[inline]
fn interfaces(above: Option<&Ancestor<'_>>) -> u64 {
    above.map_or(0, |above| above.interface_revision)
}

impl Children {
    pub(crate) fn iter(&self) -> impl Iterator<Item = &UnitState> {
        let listed = self.lists.iter().flat_map(|list| list.states.iter());
        listed.chain(self.lowered.iter().map(|lowered| &lowered.state))
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = &mut UnitState> {
        let listed = self.lists.iter_mut().flat_map(|list| list.states.all_mut());
        listed.chain(self.lowered.iter_mut().map(|lowered| &mut lowered.state))
    }

    pub(crate) fn list(&self, kind: KindId) -> Option<&Siblings> {
        self.lists.iter().find(|list| list.kind == kind)
    }

    /// The list of this kind, which is added if it is new.
    pub(crate) fn list_mut(&mut self, kind: KindId) -> &mut Siblings {
        match self.lists.iter().position(|list| list.kind == kind) {
            Some(index) => &mut self.lists[index],
            None => {
                self.lists.reserve_exact(1);
                self.lists.push_mut(Siblings::new(kind))
            }
        }
    }
}

impl<'a> Ancestor<'a> {
    /// The nearest unit of this kind, here or further up. The search ends at a unit that has walks of
    /// its own, since nothing that is known of the units in that one depends on those around it.
    pub(crate) fn find(&self, graph: &Graph, kind: KindId) -> Option<&Self> {
        let ancestors = std::iter::successors(Some(self), |ancestor| ancestor.above);
        (ancestors.take_while(|ancestor| graph.within(kind, ancestor.kind)))
            .find(|ancestor| ancestor.kind == kind)
    }

    /// The valid result of `node`, for the nearest unit of its kind.
    pub(super) fn result(&self, graph: &Graph, node: &Node) -> Option<&'a Heap> {
        let unit = self.find(graph, node.kind)?;
        (unit.results).find(
            node,
            unit.vertex,
            unit.above.and_then(|parent| parent.relations),
        )
    }
}

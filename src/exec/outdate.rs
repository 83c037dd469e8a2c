//! Drops what was computed from a result of another unit, once that result has changed.
//!
//! A change spreads from reader to reader. It halts at a result with a fingerprint, whose own readers
//! wait until it has been computed again.

use std::sync::Arc;

use super::facts::{Entry, Relations};
use super::record::{Reading, Stamp};
use super::siblings::Siblings;
use super::{Invalidator, LazyCause, UnitState};
use crate::bits::{Bits, Mask};
use crate::graph::{Graph, Node, NodeId};
use crate::{Cause, Edge, EventKind, Role};

/// Why results are out of date: the cause for their events, and the edit behind it.
#[derive(Clone, Copy)]
pub(super) struct Why<'w> {
    pub(super) cause: LazyCause<'w>,
    pub(super) edit: Option<&'w Arc<str>>,
}

impl<'a> Invalidator<'_, 'a> {
    /// The results of this unit outside `mask` are no longer valid. Nested units lose what they made
    /// of each, unless it has a fingerprint, which leaves that to its next computation.
    pub(super) fn lenders_changed(
        &mut self,
        state: &mut UnitState,
        mask: &Mask,
        cause: LazyCause<'_>,
    ) {
        let graph = self.graph;
        if graph[state.kind].read_from_below.is_empty() {
            return;
        }
        let mask = graph.without_orphans(mask.clone(), state.kind);
        let sources = graph[state.kind]
            .read_from_below
            .iter()
            .map(|&id| &graph[id]);
        for source in sources.filter(|source| source.has_heap() && !mask.keeps(source.slot)) {
            match state.stamp(source.id) {
                Some(Stamp::Current(old)) => state
                    .record()
                    .set_stamp(source.id, Some(Stamp::Changed(old))),
                Some(_) => {}
                None => self.give_up(state, source, cause),
            }
        }
    }

    /// Nested units lose what they made of the result of `source`, whether or not it has changed.
    pub(super) fn give_up(
        &mut self,
        state: &mut UnitState,
        source: &'a Node,
        cause: LazyCause<'_>,
    ) {
        let edit = state.edit(self.epoch);
        self.outdate_nested(
            state,
            source,
            Why {
                cause,
                edit: edit.as_ref(),
            },
        );
        let stamp = source.is_analysis().then_some(Stamp::Unread);
        state.record().set_stamp(source.id, stamp);
    }

    /// The watched analysis `node` has just been computed.
    #[inline(never)]
    pub(super) fn computed(&mut self, state: &mut UnitState, node: &'a Node) {
        let fingerprint = state
            .results
            .heap(node.slot)
            .and_then(|heap| heap.fingerprint());
        if matches!(state.stamp(node.id), Some(Stamp::Changed(old)) if Some(old) != fingerprint) {
            let name = state.name.clone();
            self.give_up(state, node, LazyCause::Input(node.name(), &name));
        }
        let record = state.record();
        record.end(node);
        let stamp = fingerprint
            .filter(|_| node.inputs.has_stamp)
            .map(Stamp::Current);
        record.set_stamp(node.id, stamp);
    }

    /// Drops what the units in this one made of its result of `source`.
    fn outdate_nested(&mut self, state: &mut UnitState, source: &'a Node, why: Why<'_>) {
        let (graph, own) = (self.graph, state.kind);
        let readers = graph.readers(source).map(|(_, reader)| reader);
        let readers = Vec::from_iter(readers.filter(|reader| graph.is_below(own, reader.kind)));
        for list in state
            .children
            .lists
            .iter_mut()
            .filter(|list| graph.is_below(own, list.kind))
        {
            let readers = readers
                .iter()
                .filter(|reader| graph.within(list.kind, reader.kind));
            let readers = Vec::from_iter(readers.copied());
            if readers.is_empty() {
                continue;
            }
            list.unsettle(graph, source);
            for child in list.states.all_mut() {
                let (source, callee) = (source.id, None);
                let reads = |&reader: &&Node| {
                    child.may_depend(
                        graph,
                        Reading {
                            reader,
                            source,
                            callee,
                        },
                    )
                };
                let seeds = readers.iter().copied().filter(reads).collect();
                self.outdate(child, list.relations.as_deref(), seeds, why);
            }
        }
        for reader in readers
            .into_iter()
            .filter(|reader| graph.is_beside(own, reader))
        {
            forget_lowering(
                state,
                |pass| graph[pass].inputs.sources.contains(source.id.index()),
                why,
            );
            if let Some(lowered) = &mut state.children.lowered {
                self.outdate(&mut lowered.state, None, vec![reader], why);
            }
        }
    }

    /// The fact of `source` for `vertex` has changed. Its readers lose what they made of it, but
    /// for `source` itself within the same cycle.
    pub(super) fn fact_changed(&mut self, list: &mut Siblings, source: &'a Node, vertex: u32) {
        let (
            graph,
            Siblings {
                states, relations, ..
            },
        ) = (self.graph, list);
        let relations = relations.as_deref().expect("it has facts");
        let (calls, own) = (&relations.calls, &relations.calls[vertex]);
        let position = own.position.expect("a fact is about a unit");
        let (name, edit) = (
            states[position as usize].name.clone(),
            states[position as usize].edit(self.epoch),
        );
        let why = Why {
            cause: LazyCause::Input(source.name(), &name),
            edit: edit.as_ref(),
        };
        let is_own = |(edge, reader): &(Edge, &Node)| {
            !edge.is_sibling() && graph.within(source.kind, reader.kind)
        };
        let seeds = graph
            .readers(source)
            .filter(is_own)
            .map(|(_, reader)| reader);
        self.outdate(
            states.at_mut(position),
            Some(relations),
            seeds.collect(),
            why,
        );

        for (edge, reader) in graph.readers(source).filter(|(edge, _)| edge.is_sibling()) {
            let others = if edge == Edge::Callees {
                &own.callers[..]
            } else {
                &own.callees
            };
            let is_settled = |other: u32| {
                reader.id == source.id && own.cycle.is_some() && calls[other].cycle == own.cycle
            };
            let others = others.iter().filter(|&&other| !is_settled(other));
            let mut positions = Vec::from_iter(others.filter_map(|&other| calls[other].position));
            positions.sort_unstable();
            for position in positions {
                let state = &states[position as usize];
                let callees = &calls[state.vertex].callees;
                let callee = callees
                    .binary_search(&vertex)
                    .ok()
                    .filter(|_| edge == Edge::Callees);
                if state.may_depend(
                    graph,
                    Reading {
                        reader,
                        source: source.id,
                        callee,
                    },
                ) {
                    self.outdate(states.at_mut(position), Some(relations), vec![reader], why);
                }
            }
        }
    }

    /// The unit at `vertex` loses all that it read along `edges`, since the siblings there differ.
    pub(super) fn calls_changed(
        &mut self,
        list: &mut Siblings,
        vertex: u32,
        edges: &[Edge],
        edit: Option<&Arc<str>>,
    ) {
        let (graph, relations) = (self.graph, list.relations.as_deref().expect("it has calls"));
        let position = relations.calls[vertex].position;
        let Some(position) = position.filter(|&at| list.states[at as usize].record.is_some())
        else {
            return;
        };
        let nodes = graph[list.kind].nodes.iter().map(|&id| &graph[id]);
        let seeds = nodes.filter(|node| node.reads.iter().any(|read| edges.contains(&read.edge)));
        let cause = LazyCause::Is(&Cause::CallsChanged);
        self.outdate(
            list.states.at_mut(position),
            Some(relations),
            seeds.collect(),
            Why { cause, edit },
        );
    }

    /// Drops the results and idle records of `seeds`, in this unit and those in it, with all that was
    /// computed from them. `relations` are those of the unit and its siblings.
    pub(super) fn outdate(
        &mut self,
        state: &mut UnitState,
        relations: Option<&Relations>,
        seeds: Vec<&'a Node>,
        why: Why<'_>,
    ) {
        let (graph, own) = (self.graph, state.kind);
        // A form stays when its transform's inputs change, so past a transform only idle records go.
        let mut stack = Vec::from_iter(
            seeds
                .into_iter()
                .rev()
                .map(|node| (node, node.is_analysis())),
        );
        let mut seen = Bits::default();
        while let Some((node, drops)) = stack.pop() {
            if !seen.insert(2 * node.id.index() + usize::from(drops)) {
                continue;
            }
            let is_alone = node.kind == own && !graph[own].is_recursive();
            let halts = is_alone && drops && waits(state, relations, node);
            if is_alone {
                self.outdate_one(state, node, drops, halts, why);
            } else {
                state.each_mut(&mut |inner| {
                    if inner.kind == node.kind {
                        self.outdate_one(inner, node, drops, false, why);
                    }
                    (inner.children.lists.iter_mut()).for_each(|list| list.unsettle(graph, node));
                    forget_lowering(inner, |pass| pass == node.id, why);
                });
            }
            for (edge, reader) in graph.readers(node).filter(|_| !halts) {
                if graph.within(own, reader.kind) && !(edge.is_sibling() && is_alone) {
                    stack.push((reader, drops && reader.is_analysis()));
                }
            }
        }
    }

    fn outdate_one(
        &mut self,
        state: &mut UnitState,
        node: &Node,
        drops: bool,
        halts: bool,
        why: Why<'_>,
    ) {
        let is_known =
            state.idle.remove(node.slot) || drops && state.results.valid.contains(node.slot);
        if let Some(edit) = why.edit.filter(|_| is_known || halts) {
            state.record().blame(edit);
        }
        if node.def.role == Role::Lowering {
            forget_lowering(state, |pass| pass == node.id, why);
        }
        if !drops {
            return;
        }
        self.discard(state, node, EventKind::Invalidate, why.cause);
        if let Some(record) = &mut state.record {
            record.forget(node);
            if !halts {
                record.set_stamp(node.id, None);
            }
        }
    }

    /// Frees a fact that has left its table.
    pub(super) fn release(
        &mut self,
        entry: Entry,
        node: &Node,
        state: &UnitState,
        cause: LazyCause<'_>,
    ) {
        if let Entry::Published(heap, _) = entry {
            let bytes = heap.bytes;
            self.store.release(heap);
            (self.events).announce(EventKind::Free, node, state, cause, bytes);
        }
    }

    /// Frees the published facts for which `goes` holds; with `transient`, only those that have no
    /// fingerprint.
    pub(super) fn release_facts(
        &mut self,
        list: &mut Siblings,
        goes: impl Fn(&Node) -> bool,
        transient: bool,
        cause: LazyCause<'_>,
    ) {
        let Some(Relations { calls, tables, .. }) = list.relations.as_deref_mut() else {
            return;
        };
        for table in tables
            .iter_mut()
            .filter(|table| goes(&self.graph[table.node]))
        {
            let node = &self.graph[table.node];
            for vertex in table.vertices(transient) {
                // The unit may have moved or gone since the call graph was brought up to date.
                let position = list.states.find(calls[vertex].id);
                let mut gone = UnitState::new(list.kind, 0, Arc::default());
                let state = position.map_or(&mut gone, |position| list.states.at_mut(position));
                if state.results.heap(node.slot).is_none() {
                    self.discard(state, node, EventKind::Free, cause);
                }
                self.release(table.replace(vertex, Entry::Freed), node, state, cause);
                table.settled_at = None;
            }
        }
    }
}

/// Has the unit lowered anew next time, if a pass that made its lowered unit `is_outdated`.
fn forget_lowering(state: &mut UnitState, is_outdated: impl Fn(NodeId) -> bool, why: Why<'_>) {
    let lowered = state.children.lowered.as_mut();
    let memo = lowered.and_then(|it| it.memo.take_if(|memo| memo.passes().any(is_outdated)));
    if let Some(edit) = memo.and(why.edit) {
        state.record().blame(edit);
    }
}

/// Whether the readers of `node` can wait until it has been computed again. They then do.
fn waits(state: &mut UnitState, relations: Option<&Relations>, node: &Node) -> bool {
    let table = relations.and_then(|relations| relations.table(node.id));
    if let Some((_, revision)) = table.and_then(|table| table.published(state.vertex)) {
        // Publishing it again compares it with the one in the table.
        let is_valid = state.results.valid.contains(node.slot);
        return state.results.heap(node.slot).is_none() && (is_valid || revision == state.revision);
    }
    let Some(record) = state.record.as_mut().filter(|_| !node.inputs.is_fact) else {
        return false;
    };
    match record.stamp(node.id) {
        Some(Stamp::Current(old)) if record.is_exact(node, state.revision) => {
            record.set_stamp(node.id, Some(Stamp::Suspect(Some(old))));
            true
        }
        stamp => matches!(stamp, Some(Stamp::Suspect(_))),
    }
}

impl Siblings {
    /// Notes that their facts may be out of date, as far as those depend on `source`.
    fn unsettle(&mut self, graph: &Graph, source: &Node) {
        for table in self.relations.iter_mut().flat_map(|all| &mut all.tables) {
            let sources = &graph[table.node].inputs.sources;
            if table.node == source.id || sources.contains(source.id.index()) {
                table.settled_at = None;
            }
        }
    }
}

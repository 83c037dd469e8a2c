//! The facts that siblings read of each other, kept apart from the units that they are about.
//!
//! A fact is *published* by moving its heap from the unit to a table, which does not change while
//! units are being visited. So any thread can read any fact. The unit's own slot stays valid, without
//! a heap, until the unit changes; the table then has the fact as it was.

use super::calls::CallGraph;
use super::siblings::Mark;
use super::turns::turn;
use crate::graph::NodeId;
use crate::heap::Heap;
use crate::pipeline::Order;

/// What ties some siblings to each other.
#[derive(Default)]
pub(crate) struct Relations {
    pub(super) calls: CallGraph,
    /// When `calls` was last brought up to date, and the layout of the siblings then.
    pub(super) listed: (Mark, u64),
    pub(super) tables: Vec<Table>,
    /// During a walk that settles facts as it goes: its order, and the level that it has reached.
    pub(super) frontier: Option<(Order, u32)>,
}

/// One analysis's facts, by vertex.
pub(super) struct Table {
    pub(super) node: NodeId,
    entries: Vec<Entry>,
    /// When all were last known to be up to date.
    pub(super) mark: Mark,
    /// The parent's revision then, unless a result above has changed since.
    pub(super) settled_at: Option<u64>,
    /// How many have no fingerprint, and so last for one run only.
    pub(super) transient: usize,
}

#[derive(Default)]
pub(super) enum Entry {
    /// No pass can have read it.
    #[default]
    Unpublished,
    Freed,
    /// The fact, and the revision of the unit when it was published.
    Published(Box<Heap>, u64),
}

impl Relations {
    pub(super) fn table(&self, node: NodeId) -> Option<&Table> {
        self.tables.iter().find(|table| table.node == node)
    }

    pub(super) fn table_mut(&mut self, node: NodeId) -> &mut Table {
        let index = self.tables.iter().position(|table| table.node == node);
        match index {
            Some(index) => &mut self.tables[index],
            None => self.tables.push_mut(Table {
                node,
                entries: Vec::with_capacity(self.calls.vertices.len()),
                mark: Mark::default(),
                settled_at: None,
                transient: 0,
            }),
        }
    }

    pub(super) fn fact(&self, node: NodeId, vertex: u32) -> Option<&Heap> {
        Some(self.table(node)?.published(vertex)?.0)
    }

    /// Whether the facts of `other` are settled by the time that `own` is visited.
    pub(super) fn is_ready(&self, own: u32, other: u32) -> bool {
        let (own, other) = (&self.calls[own], &self.calls[other]);
        let is_mate = own.cycle.is_some() && own.cycle == other.cycle;
        let is_behind = |(order, level)| turn(order, other.level) < turn(order, level);
        other.position.is_some() && (is_mate || self.frontier.is_none_or(is_behind))
    }
}

impl Table {
    pub(super) fn published(&self, vertex: u32) -> Option<(&Heap, u64)> {
        match self.entries.get(vertex as usize)? {
            Entry::Published(heap, revision) => Some((heap, *revision)),
            _ => None,
        }
    }

    /// Puts `entry` in place of the one that it gives back, whose heap must then be released.
    #[must_use]
    pub(super) fn replace(&mut self, vertex: u32, entry: Entry) -> Entry {
        let index = vertex as usize;
        if self.entries.len() <= index {
            self.entries.resize_with(index + 1, Entry::default);
        }
        self.transient += usize::from(entry.is_transient());
        let old = std::mem::replace(&mut self.entries[index], entry);
        self.transient -= usize::from(old.is_transient());
        old
    }

    /// The vertices whose facts are published; with `transient`, only those without a fingerprint.
    pub(super) fn vertices(&self, transient: bool) -> Vec<u32> {
        let counts = |entry: &Entry| entry.heap().is_some() && (!transient || entry.is_transient());
        let entries = self.entries.iter().zip(0..);
        entries
            .filter(|(entry, _)| counts(entry))
            .map(|(_, vertex)| vertex)
            .collect()
    }
}

impl Entry {
    pub(super) fn heap(&self) -> Option<&Heap> {
        match self {
            Self::Published(heap, _) => Some(heap),
            _ => None,
        }
    }

    fn is_transient(&self) -> bool {
        self.heap().is_some_and(|heap| heap.fingerprint().is_none())
    }
}

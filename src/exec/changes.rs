//! Who has changed the IR, and what each of them claims to have left valid.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use crate::bits::{Bits, Mask};
use crate::graph::{Graph, KindId, Node, NodeId};
use crate::pass::Change;

/// The changes since the current walk, round of a `fixpoint` or composite pass began.
#[derive(Default)]
pub(super) struct Changes {
    /// The transforms that made a change which preserves just what they declare.
    declared: Bits,
    /// The other changes: with what else they preserved, or `None` if they preserved nothing.
    others: FxHashSet<(NodeId, Option<Vec<String>>)>,
    /// Whether the unit being visited changed what its siblings can see of it.
    pub(super) interface: bool,
    /// While claims are checked: each changer, with each pass that ran after it on the same unit.
    pub(super) followed_by: BTreeSet<(NodeId, NodeId)>,
}

/// What one change leaves valid.
#[derive(Clone, Copy)]
pub(super) struct Preserved<'a> {
    pub(super) changer: &'a Node,
    /// What it preserved beyond its declaration, or `None` if even that does not hold.
    also: Option<&'a [String]>,
}

impl<'a> Preserved<'a> {
    #[inline]
    pub(super) fn new(changer: &'a Node, change: Change, also: &'a [String]) -> Self {
        let also = (change != Change::Unknown).then_some(also);
        Self { changer, also }
    }

    #[inline]
    pub(super) fn is_as_declared(self) -> bool {
        self.also.is_some_and(<[_]>::is_empty)
    }

    /// What stays valid in the changed unit, or in a unit in it, of this kind.
    pub(super) fn mask(self, graph: &Graph, kind: KindId) -> Mask {
        let declared = |also| graph.preserved(self.changer, kind, also);
        self.also.map_or_else(Mask::default, declared)
    }

    /// What stays valid in a unit above the changed one.
    pub(super) fn mask_above(self, graph: &Graph, kind: KindId) -> Mask {
        let also = self
            .also
            .or(graph.is_beside(kind, self.changer).then_some(&[]));
        let assured = |also| graph.surely_preserved(self.changer, kind, also);
        also.map_or_else(Mask::default, assured)
    }
}

impl Changes {
    #[inline]
    pub(super) fn add(&mut self, change: Preserved<'_>) {
        if change.is_as_declared() {
            self.declared.insert(change.changer.id.index());
        } else {
            self.add_other(change);
        }
    }

    #[cold]
    fn add_other(&mut self, change: Preserved<'_>) {
        let also = change.also.map(<[_]>::to_vec);
        self.others.insert((change.changer.id, also));
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.declared.union_with(&other.declared);
        self.others.extend(other.others.iter().cloned());
        self.followed_by.extend(&other.followed_by);
        self.interface |= other.interface;
    }

    pub(super) fn is_empty(&self) -> bool {
        self.declared.is_empty() && self.others.is_empty()
    }

    /// Each distinct change, in order of name.
    pub(super) fn list<'a>(&'a self, graph: &'a Graph) -> Vec<Preserved<'a>> {
        let declared = self.declared.iter();
        let declared = declared.map(|index| (NodeId::new(index), Some(&[][..])));
        let others = self.others.iter().map(|(id, also)| (*id, also.as_deref()));
        let preserved = |(id, also)| Preserved {
            changer: &graph[id],
            also,
        };
        let mut all: Vec<_> = declared.chain(others).map(preserved).collect();
        all.sort_by_key(|change| (&change.changer.def.text, change.changer.id, change.also));
        all
    }

    /// The names of the passes that made the changes, in order.
    pub(super) fn names<'a>(&'a self, graph: &'a Graph) -> Vec<&'a str> {
        let changes = self.list(graph).into_iter();
        let mut names: Vec<&str> = changes.map(|change| &**change.changer.name()).collect();
        names.sort_unstable();
        names.dedup();
        names
    }
}

/// The children that a transform says it changed, if it says.
pub(super) type Touched = Option<FxHashSet<u64>>;

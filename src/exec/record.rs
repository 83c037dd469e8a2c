//! What the passes on one unit have read outside it, and the fingerprints of their results.
//!
//! A record outlives the heaps of those results. Only a [watched](crate::graph::Inputs::is_watched)
//! pass leaves one, so most units have none.

use std::cell::Cell;
use std::sync::Arc;

use crate::bits::Bits;
use crate::graph::{Node, NodeId};

/// Stands for a unit above, or for no vertex of the call graph, in a [`Reading`].
pub(super) const NO_VERTEX: u32 = u32::MAX;

#[derive(Default)]
pub(super) struct Record {
    /// The revision of the unit that `exact` is about.
    revision: u64,
    /// The slots whose last run ended on the unit as it was then. Any other pass could, if it ran
    /// now, read all that it declares.
    exact: Bits,
    /// Sorted, except while a pass runs.
    readings: Vec<Reading>,
    stamps: Vec<(NodeId, Stamp)>,
    /// The edit that last dropped something here, and the epoch in which a pass first ran after it.
    edit: Option<(Arc<str>, Cell<Option<u64>>)>,
}

/// The pass in the slot `reader` read the result of `source`, for a sibling or for a unit above.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Reading {
    pub(super) vertex: u32,
    pub(super) source: NodeId,
    pub(super) reader: u32,
}

/// What the readers of a result have seen. A result without a fingerprint has no stamp.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stamp {
    /// They saw this fingerprint, which is current.
    Current(u64),
    /// The unit has changed. Its nested units keep what they made of this fingerprint, until the
    /// result is computed again.
    Changed(u64),
    /// An input has changed. All readers keep what they made of this fingerprint, if it is still of
    /// use, until the unit's next visit has computed the result again.
    Suspect(Option<u64>),
    /// Nothing depends on the result.
    Unread,
}

impl Record {
    /// Forgets what `node` has read, since it runs again or its result is gone for good.
    pub(super) fn forget(&mut self, node: &Node) {
        (self.readings).retain(|reading| reading.reader as usize != node.slot);
    }

    /// `node` starts to run on the unit, whose revision is this.
    pub(super) fn begin(&mut self, node: &Node, revision: u64) {
        self.catch_up(revision);
        self.forget(node);
        self.exact.remove(node.slot);
    }

    pub(super) fn note(&mut self, reading: Reading) {
        if self.readings.last() != Some(&reading) {
            self.readings.push(reading);
        }
    }

    /// `node` has ended. If `is_exact`, what it has read is all that its outcome depends on.
    pub(super) fn end(&mut self, node: &Node, is_exact: bool) {
        self.readings.sort_unstable();
        self.readings.dedup();
        if is_exact {
            self.exact.insert(node.slot);
        }
    }

    pub(super) fn catch_up(&mut self, revision: u64) {
        if std::mem::replace(&mut self.revision, revision) != revision {
            self.exact.clear();
            for (_, stamp) in &mut self.stamps {
                if let Stamp::Suspect(fingerprint) = stamp {
                    // It was taken of another unit than the one that a new result would be of.
                    *fingerprint = None;
                }
            }
        }
    }

    pub(super) fn is_exact(&self, node: &Node, revision: u64) -> bool {
        self.revision == revision && self.exact.contains(node.slot)
    }

    /// From now on, `node` counts as having read all that it declares.
    pub(super) fn blur(&mut self, node: &Node) {
        self.exact.remove(node.slot);
    }

    /// Whether what `reader` made of the unit can depend on `source` of this vertex.
    pub(super) fn may_depend(
        &self,
        reader: &Node,
        source: NodeId,
        vertex: u32,
        revision: u64,
    ) -> bool {
        let reading = Reading {
            vertex,
            source,
            reader: reader.slot as u32,
        };
        !self.is_exact(reader, revision) || self.readings.binary_search(&reading).is_ok()
    }

    pub(super) fn readings(&self) -> &[Reading] {
        &self.readings
    }

    pub(super) fn stamp(&self, node: NodeId) -> Option<Stamp> {
        let found = self.stamps.iter().find(|(other, _)| *other == node);
        found.map(|&(_, stamp)| stamp)
    }

    pub(super) fn set_stamp(&mut self, node: NodeId, stamp: Option<Stamp>) {
        self.stamps.retain(|(other, _)| *other != node);
        if let Some(stamp) = stamp {
            self.stamps.reserve_exact(1);
            self.stamps.push((node, stamp));
        }
    }

    /// The results whose readers wait to learn whether they have changed.
    pub(super) fn in_doubt(&self) -> impl Iterator<Item = (NodeId, Stamp)> {
        let stamps = self.stamps.iter().copied();
        stamps.filter(|(_, stamp)| matches!(stamp, Stamp::Changed(_) | Stamp::Suspect(_)))
    }

    pub(super) fn blame(&mut self, edit: &Arc<str>) {
        self.edit = Some((edit.clone(), Cell::new(None)));
    }

    /// The edit to which runs in `epoch` are owed. If `is_run`, no later epoch's are.
    pub(super) fn edit(&self, epoch: u64, is_run: bool) -> Option<Arc<str>> {
        let (edit, first_run) = self.edit.as_ref()?;
        if is_run && first_run.get().is_none() {
            first_run.set(Some(epoch));
        }
        (first_run.get().is_none_or(|then| then == epoch)).then(|| edit.clone())
    }
}

//! What the passes on one unit have read outside it, and the fingerprints of their results.
//!
//! A record outlives the heaps of those results. Only a [watched](crate::graph::Inputs::is_watched)
//! pass leaves one, so most units have none.

use std::cell::Cell;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::bits::Bits;
use crate::graph::{Node, NodeId};

#[derive(Default)]
pub(super) struct Record {
    /// The revision of the unit that `exact` is about.
    revision: u64,
    /// The slots whose last run ended on the unit as it was then. Any other pass could, if it ran
    /// now, read all that it declares.
    exact: Bits,
    /// Sorted. Each word says which of 64 units were read.
    readings: SmallVec<[(Key, u64); 2]>,
    rare: Option<Box<Rare>>,
}

/// What most records do without.
#[derive(Default)]
struct Rare {
    stamps: Vec<(NodeId, Stamp)>,
    /// The edit that last dropped something here, and the epoch in which a pass first ran after it.
    edit: Option<(Arc<str>, Cell<Option<u64>>)>,
    /// Whether a pass has read a sibling that was not among the unit's listed callees.
    has_strayed: bool,
}

/// A pass read the result of `source` for one unit.
#[derive(Clone, Copy)]
pub(super) struct Reading<'g> {
    pub(super) reader: &'g Node,
    pub(super) source: NodeId,
    /// The unit's place among the callees. For a unit above, and for the callers, it is `None`.
    pub(super) callee: Option<usize>,
}

/// The reader's slot, the number of its edge, and the number of the word. The last two may wrap
/// round, which only makes a pass seem to have read more.
type Key = (u32, u16, u16);

impl Reading<'_> {
    fn key_and_bit(self) -> (Key, u64) {
        let is_callee = |read: &crate::graph::Read| read.edge == crate::Edge::Callees;
        let mut reads = self.reader.reads.iter();
        let edge = reads
            .position(|read| read.node == self.source && is_callee(read) == self.callee.is_some());
        let (edge, place) = (edge.unwrap_or(usize::MAX), self.callee.unwrap_or(0));
        (
            (self.reader.slot as u32, edge as u16, (place / 64) as u16),
            1 << (place % 64),
        )
    }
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
        (self.readings).retain(|((slot, ..), _)| *slot as usize != node.slot);
    }

    /// `node` starts to run on the unit, whose revision is this.
    pub(super) fn begin(&mut self, node: &Node, revision: u64) {
        self.catch_up(revision);
        self.forget(node);
        self.blur(node);
    }

    pub(super) fn note(&mut self, reading: Reading<'_>) {
        let (key, bit) = reading.key_and_bit();
        match self.readings.binary_search_by_key(&key, |&(key, _)| key) {
            Ok(found) => self.readings[found].1 |= bit,
            Err(place) => self.readings.insert(place, (key, bit)),
        }
    }

    /// `node` has ended well, so its outcome depends on just what it has read.
    pub(super) fn end(&mut self, node: &Node) {
        self.exact.insert(node.slot);
    }

    pub(super) fn catch_up(&mut self, revision: u64) {
        if std::mem::replace(&mut self.revision, revision) != revision {
            self.exact.clear();
            for (_, stamp) in self.rare.iter_mut().flat_map(|rare| &mut rare.stamps) {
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

    /// Whether what a pass made of the unit, whose revision is this, can depend on this reading.
    pub(super) fn may_depend(&self, reading: Reading<'_>, revision: u64) -> bool {
        let (key, bit) = reading.key_and_bit();
        let found = self.readings.binary_search_by_key(&key, |&(key, _)| key);
        !self.is_exact(reading.reader, revision)
            || found.is_ok_and(|at| self.readings[at].1 & bit != 0)
    }

    /// Notes that a pass has read a sibling that is not among the listed callees.
    pub(super) fn stray(&mut self) {
        self.rare.get_or_insert_default().has_strayed = true;
    }

    pub(super) fn has_strayed(&self) -> bool {
        self.rare.as_ref().is_some_and(|rare| rare.has_strayed)
    }

    /// The unit has other callees now, so their places in the readings say nothing.
    pub(super) fn relist(&mut self) {
        self.exact.clear();
        self.rare
            .iter_mut()
            .for_each(|rare| rare.has_strayed = false);
    }

    pub(super) fn stamp(&self, node: NodeId) -> Option<Stamp> {
        let found = self
            .rare
            .as_ref()?
            .stamps
            .iter()
            .find(|(other, _)| *other == node);
        found.map(|&(_, stamp)| stamp)
    }

    pub(super) fn set_stamp(&mut self, node: NodeId, stamp: Option<Stamp>) {
        if let Some(rare) = &mut self.rare {
            rare.stamps.retain(|(other, _)| *other != node);
        }
        if let Some(stamp) = stamp {
            let stamps = &mut self.rare.get_or_insert_default().stamps;
            stamps.reserve_exact(1);
            stamps.push((node, stamp));
        }
    }

    /// The results whose readers wait to learn whether they have changed.
    pub(super) fn in_doubt(&self) -> impl Iterator<Item = (NodeId, Stamp)> {
        let stamps = self.rare.as_ref().map_or(&[][..], |rare| &rare.stamps);
        (stamps.iter().copied())
            .filter(|(_, stamp)| matches!(stamp, Stamp::Changed(_) | Stamp::Suspect(_)))
    }

    pub(super) fn blame(&mut self, edit: &Arc<str>) {
        self.rare.get_or_insert_default().edit = Some((edit.clone(), Cell::new(None)));
    }

    /// The edit to which runs in `epoch` are owed. If `is_run`, no later epoch's are.
    pub(super) fn edit(&self, epoch: u64, is_run: bool) -> Option<Arc<str>> {
        let (edit, first_run) = self.rare.as_ref()?.edit.as_ref()?;
        if is_run && first_run.get().is_none() {
            first_run.set(Some(epoch));
        }
        (first_run.get().is_none_or(|then| then == epoch)).then(|| edit.clone())
    }
}

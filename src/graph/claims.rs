//! What stays valid after a change, by the `preserves` edges of the pass that made it.

use super::{Graph, KindId, Node};
use crate::bits::{Bits, Mask};

impl Graph {
    /// The slots of `kind` that `changer` says it preserves. `also` names more that it preserved
    /// this time.
    pub(crate) fn preserved(&self, changer: &Node, kind: KindId, also: &[String]) -> Mask {
        let mut mask = if changer.flags.preserves_all {
            Mask::all()
        } else {
            Mask::default()
        };
        for (names, keep) in [
            (&changer.preserves[..], true),
            (&changer.abandons, false),
            (also, true),
        ] {
            for node in names.iter().flat_map(|name| self.named(name)) {
                if node.kind == kind {
                    mask.set(node.slot, keep);
                }
            }
        }
        mask
    }

    /// As [`preserved`](Self::preserved), if that holds whatever `changer` does, and else nothing.
    pub(crate) fn surely_preserved(&self, changer: &Node, kind: KindId, also: &[String]) -> Mask {
        match changer.flags.detection.is_exact() {
            _ if self.is_beside(kind, changer) => self[kind].of_source.clone(),
            true => self.preserved(changer, kind, also),
            false => Mask::default(),
        }
    }

    /// The slots of `kind` that `node` reads, itself or through the analyses of nested units.
    pub(crate) fn read_above(&self, node: &Node, kind: KindId) -> Vec<usize> {
        let (mut slots, mut stack, mut seen) = (Vec::new(), vec![node], Bits::default());
        while let Some(node) = stack.pop() {
            for read in node
                .reads
                .iter()
                .filter(|read| seen.insert(read.node.index()))
            {
                if read.kind == kind {
                    slots.push(read.slot);
                } else if self.within(kind, read.kind) && self[read.node].is_analysis() {
                    stack.push(&self[read.node]);
                }
            }
        }
        slots
    }

    /// The kinds of unit whose foreign caches `node` can reach: those above and below its own.
    pub(crate) fn foreign_caches(&self, node: &Node) -> impl Iterator<Item = KindId> {
        let relatives = node.flags.uses_foreign.then(|| self.relatives(node.kind));
        relatives.into_iter().flatten()
    }

    /// `mask`, less the results that go with a heap that they borrow.
    pub(crate) fn without_orphans(&self, mut mask: Mask, kind: KindId) -> Mask {
        let borrowers = self[kind].borrowers.iter().map(|&id| &self[id]);
        let mut unsure: Vec<&Node> = borrowers.collect();
        while let Some(node) = unsure.pop() {
            let orphan = node
                .lenders()
                .any(|read| read.kind == kind && !mask.keeps(read.slot));
            if orphan && node.kind == kind && mask.keeps(node.slot) {
                mask.set(node.slot, false);
                unsure.extend(node.borrowers.iter().map(|&id| &self[id]));
            }
        }
        mask
    }
}

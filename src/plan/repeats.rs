//! Plans a pass once, however often a pipeline names it.
//!
//! A tuner's list names a few passes thousands of times, and planning each mention would cost
//! several times as much as running it.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Planner, Sequence, Stage};
use crate::bits::Bits;
use crate::graph::{Call, KindId, NodeId, Object};
use crate::{Cause, Result};

/// The stage of each mention so far, and the slots that are sure to be valid after it.
pub(super) type Repeats<'g> = FxHashMap<Mention, (Stage<'g>, Bits)>;

/// A pass object, and all else that decides its stage.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Mention {
    node: NodeId,
    object: Option<*const Object>,
    /// The kinds from the root to its unit.
    place: SmallVec<[KindId; 4]>,
    lowerings: usize,
    in_fixpoint: bool,
    /// The one slot that is sure to be valid before it, if any.
    known_valid: Option<usize>,
}

impl<'g> Planner<'g> {
    /// As [`together`](Self::together), but shares the stage of an equal mention if there was one.
    pub(super) fn together_or_repeated(
        &mut self,
        calls: &'g [Call],
        sequence: &mut Sequence<'g>,
    ) -> Result<()> {
        let Some(mention) = self.mention(calls, sequence) else {
            return self.together(calls.iter().collect(), sequence);
        };
        if let Some((stage, known_valid)) = self.repeats.get(&mention) {
            sequence.stages.push(stage.clone());
            sequence.known_valid.clone_from(known_valid);
            let text = &*self.graph[calls[0].node].def.text;
            sequence.text.push(text.into());
            return Ok(());
        }
        let earlier = sequence.stages.len();
        self.together(calls.iter().collect(), sequence)?;
        if let [stage] = &sequence.stages[earlier..]
            && self.lowered.len() == mention.lowerings
            && self.beside.is_empty()
        {
            let planned = (stage.clone(), sequence.known_valid.clone());
            self.repeats.insert(mention, planned);
        }
        Ok(())
    }

    /// `None` where an equal mention is impossible or unlikely.
    fn mention(&self, calls: &[Call], sequence: &Sequence<'g>) -> Option<Mention> {
        let [Call { node, own }] = calls else {
            return None;
        };
        let is_shared = own
            .as_ref()
            .is_none_or(|object| Arc::strong_count(object) > 1);
        let is_repeated = is_shared && self.cause == Cause::Requested;
        let mut known_valid = sequence.known_valid.iter();
        let mention = Mention {
            node: *node,
            object: own.as_ref().map(Arc::as_ptr),
            place: self.chain[..].into(),
            lowerings: self.lowered.len(),
            in_fixpoint: self.in_fixpoint,
            known_valid: known_valid.next(),
        };
        (is_repeated && self.beside.is_empty() && known_valid.next().is_none()).then_some(mention)
    }
}

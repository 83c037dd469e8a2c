//! How a change is detected: by the transform's own report, or by fingerprints.
//!
//! The interpreter calls [`before`] and [`after`] around every transform, and does not know which
//! way is in use.

use super::Cursor;
use super::changes::Touched;
use super::context::Effects;
use crate::graph::Graph;
use crate::pass::{Change, Detection};
use crate::plan::PassStep;

/// What [`after`] must know of the unit as it was.
#[derive(Clone, Copy, Default)]
pub(super) struct Before(Option<u64>);

/// What a transform did to its unit.
#[derive(Clone, Copy)]
pub(super) struct Detected {
    pub(super) change: Change,
    /// The unit's new fingerprint, if it was taken.
    pub(super) fingerprint: Option<u64>,
}

#[inline(always)]
pub(super) fn before(graph: &Graph, step: &PassStep<'_>, at: &mut Cursor<'_>) -> Before {
    Before(match step.node.flags.detection {
        Detection::Report => None,
        Detection::Fingerprint => fingerprint_if_needed(graph, step, at),
    })
}

/// Confirms what the transform `reported`. The touched children in `effects` may become more exact.
#[inline(always)]
pub(super) fn after(
    graph: &Graph,
    step: &PassStep<'_>,
    before: Before,
    reported: Change,
    effects: &mut Option<Box<Effects>>,
    at: &mut Cursor<'_>,
) -> Detected {
    match step.node.flags.detection {
        Detection::Report => Detected {
            change: reported,
            fingerprint: None,
        },
        Detection::Fingerprint => compare(graph, before, reported.is_visible(), effects, at),
    }
}

/// The unit's fingerprint, if a result, an idle record or a `fixpoint` depends on a change to it.
#[inline(never)]
fn fingerprint_if_needed(graph: &Graph, step: &PassStep<'_>, at: &mut Cursor<'_>) -> Option<u64> {
    let mut needed =
        step.may_idle || step.in_fixpoint || at.above.is_some_and(|above| above.has_records);
    at.state.each(&mut |state| needed |= state.has_records());
    if !needed {
        return None;
    }
    // The children's are taken too, so that the results of untouched ones survive, and so that a
    // caller who pays for idle records learns just which ones changed.
    at.for_children(graph, |Cursor { unit, state, .. }| {
        if state.fingerprint.is_none() && (step.may_idle || !state.results.stored.is_empty()) {
            state.fingerprint = unit.get().unit_fingerprint();
        }
    });
    (at.state.fingerprint).or_else(|| at.unit.get().unit_fingerprint())
}

#[inline(never)]
fn compare(
    graph: &Graph,
    Before(before): Before,
    reported: bool,
    effects: &mut Option<Box<Effects>>,
    at: &mut Cursor<'_>,
) -> Detected {
    if before.is_none() {
        at.state.each_mut(&mut |state| state.fingerprint = None);
        let (change, fingerprint) = (Change::reported(reported), None);
        return Detected {
            change,
            fingerprint,
        };
    }
    let fingerprint = at.unit.get().unit_fingerprint();
    let change = match (fingerprint == before, reported) {
        (true, false) => Change::Unchanged,
        (true, true) => Change::Invisible,
        (false, true) => Change::AsDeclared,
        (false, false) => Change::Unknown,
    };
    if change.is_visible() && !at.state.children.lists.is_empty() {
        find_touched(
            graph,
            reported,
            &mut effects.get_or_insert_default().touched,
            at,
        );
    }
    Detected {
        change,
        fingerprint,
    }
}

/// Works out which children changed. One whose old fingerprint is known is judged by that.
fn find_touched(graph: &Graph, reported: bool, touched: &mut Touched, at: &mut Cursor<'_>) {
    let claimed = touched.take().filter(|_| reported);
    let touched = touched.insert(Default::default());
    at.for_children(graph, |Cursor { unit, state, .. }| {
        let is_touched = match state.fingerprint {
            Some(old) => unit.get().unit_fingerprint() != Some(old),
            None => claimed.as_ref().is_none_or(|ids| ids.contains(&state.id)),
        };
        touched.extend(is_touched.then_some(state.id));
    });
}

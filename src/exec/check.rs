//! Checks what transforms claim: "unchanged" by fingerprint, and "preserves" by computing afresh.
//! It also finds a pass that read a parent's result which an earlier pass of its walk had broken.
//!
//! Fresh results go into a shadow of the unit's state, so checking changes no event or lifetime.

use rustc_hash::FxHashMap;

use super::changes::Changes;
use super::context::Effects;
use super::{Cursor, Interpreter, LazyCause, UnitState};
use crate::error::quoted;
use crate::graph::{Node, NodeId};
use crate::pass::Change;
use crate::plan::PassStep;
use crate::{Cause, Error, ErrorKind, EventKind, Result};

/// A unit as it was before a transform.
pub(super) struct Baseline<'a> {
    fingerprint: Option<u64>,
    children: FxHashMap<u64, Option<u64>>,
    /// What the transform says it preserves, whether or not the real state holds it. It is empty if
    /// the transform walks pipelines, which may break more.
    shadow: Shadow<'a>,
}

/// Results that are computed without events, and freed when this is dropped.
struct Shadow<'a> {
    interpreter: Interpreter<'a>,
    state: UnitState,
}

impl Drop for Shadow<'_> {
    fn drop(&mut self) {
        let cause = LazyCause::Is(&Cause::Released);
        (self.interpreter.invalidator()).discard_all(&mut self.state, EventKind::Free, cause);
    }
}

impl<'a> Interpreter<'a> {
    #[cold]
    pub(super) fn baseline(&self, step: &PassStep<'a>, at: &mut Cursor<'_>) -> Box<Baseline<'a>> {
        let (graph, mut children) = (self.env.graph, FxHashMap::default());
        at.for_children(graph, |child| {
            children.insert(child.state.id, child.unit.get().unit_fingerprint());
        });
        let keeps = graph.without_orphans(step.keeps.clone(), step.node.kind);
        let nodes = graph[step.node.kind].nodes.iter().map(|&id| &graph[id]);
        let claimed = nodes.filter(|node| keeps.keeps(node.slot) && step.bodies.is_empty());
        Box::new(Baseline {
            shadow: self.shadow(claimed, at),
            fingerprint: at.unit.get().unit_fingerprint(),
            children,
        })
    }

    fn shadow(&self, nodes: impl Iterator<Item = &'a Node>, at: &Cursor<'_>) -> Shadow<'a> {
        let (events, pooling) = (self.events.config.silent(), self.store.is_pooling());
        let mut shadow = Shadow {
            interpreter: Self::helper(self.env, events, pooling, &self.scopes),
            state: at.state.forms_only(),
        };
        let (cause, unit) = (LazyCause::Is(&Cause::Requested), at.unit.get());
        for node in nodes.filter(|node| node.is_analysis() && !node.flags.stateful) {
            // One that cannot run here, for want of a form, leaves nothing to compare.
            let Shadow { interpreter, state } = &mut shadow;
            interpreter.supply(node, cause, unit, state, at.above).ok();
        }
        shadow
    }

    /// Checks what a transform `reported`, which children it says it touched, and its bodies' reads.
    #[cold]
    pub(super) fn check_report(
        &self,
        before: &Baseline<'a>,
        reported: Change,
        effects: Option<&Effects>,
        at: &mut Cursor<'_>,
    ) -> Result<()> {
        if !reported.is_visible() && at.unit.get().unit_fingerprint() != before.fingerprint {
            return Err(false_claim(
                "it claims \"unchanged\", but it changed the IR",
            ));
        }
        let Some(effects) = effects else {
            return Ok(());
        };
        self.check_reads(&effects.by_bodies, at)?;
        let Some(touched) = &effects.touched else {
            return Ok(());
        };
        at.each_child(self.env.graph, |Cursor { unit, state, .. }| {
            let is_named = touched.contains(&state.id) || effects.walked.contains(&state.id);
            match before.children.get(&state.id) {
                Some(old) if !is_named && *old != unit.get().unit_fingerprint() => {
                    let name = &state.name;
                    let claim = format!("it claims to leave `{name}` unchanged, but it changed it");
                    Err(false_claim(claim))
                }
                _ => Ok(()),
            }
        })
    }

    /// Checks each result that `changer`, which has changed the unit, preserves.
    #[cold]
    pub(super) fn check_preserved(
        &self,
        before: Baseline<'a>,
        changer: &Node,
        at: &mut Cursor<'_>,
    ) -> Result<()> {
        let graph = self.env.graph;
        let keeps =
            graph.without_orphans(graph.preserved(changer, changer.kind, &[]), changer.kind);
        let earlier = &before.shadow.state;
        let mut claimed = earlier
            .results
            .stored
            .iter()
            .filter(|&slot| keeps.keeps(slot));
        let stale = self.first_stale(earlier, &mut claimed, at);
        let stale = stale.map(|node| claim(node, at.state));
        stale
            .map_or_else(|| self.check_kept_below(at), Err)
            .map_err(|claim| {
                false_claim(format!("it claims {claim}")).in_pass(changer.name(), &at.state.name)
            })
    }

    /// Checks the results that a unit kept though its children had these `changes`.
    pub(super) fn check_parent(&self, changes: &Changes, at: &mut Cursor<'_>) -> Result<()> {
        let Some(node) = self.first_stale(at.state, &mut at.state.results.stored.iter(), at) else {
            return Ok(());
        };
        let (names, claim) = (changes.names(self.env.graph), claim(node, at.state));
        Err(match names[..] {
            [only] => false_claim(format!("it claims {claim}")).in_pass(only, &at.state.name),
            _ => false_claim(format!("each of {} claims {claim}", quoted(names))),
        })
    }

    /// Notes that `reader` is about to run, after the changes made so far in this visit.
    #[cold]
    pub(super) fn note_reader(&mut self, reader: &Node) {
        let changers = self.changed_in_visit.iter().map(NodeId::new);
        (self.changes.followed_by).extend(changers.map(|changer| (changer, reader.id)));
    }

    /// Checks that no pass read a result of this unit that an earlier one had broken, in the walk
    /// that made these `changes` to the children. The results must not be dropped yet.
    pub(super) fn check_reads(&self, changes: &Changes, at: &Cursor<'_>) -> Result<()> {
        let (graph, kind) = (self.env.graph, at.state.kind);
        for change in changes.list(graph) {
            let keeps = graph.without_orphans(change.mask_above(graph, kind), kind);
            for (_, reader) in
                (changes.followed_by.iter()).filter(|pair| pair.0 == change.changer.id)
            {
                let reads = graph.read_above(&graph[*reader], kind).into_iter();
                let mut broken = reads.filter(|&slot| !keeps.keeps(slot));
                // The changer has not claimed these, so one that cannot be computed afresh counts too.
                let mut verdicts = self.compare(at.state, &mut broken, at).into_iter();
                if let Some((stale, _)) = verdicts.find(|(_, is_same)| *is_same != Some(true)) {
                    return Err(stale_read(&graph[*reader], stale, change.changer, at.state));
                }
            }
        }
        Ok(())
    }

    /// Fails with the claim that a result kept in this unit, or in one below, disproves.
    fn check_kept_below(&self, at: &mut Cursor<'_>) -> Result<(), String> {
        let stale = self.first_stale(at.state, &mut at.state.results.stored.iter(), at);
        match stale {
            Some(node) => Err(claim(node, at.state)),
            None => at.each_child(self.env.graph, |child| self.check_kept_below(child)),
        }
    }

    /// The first of these results of `kept` that differs from a fresh one.
    fn first_stale(
        &self,
        kept: &UnitState,
        slots: &mut dyn Iterator<Item = usize>,
        at: &Cursor<'_>,
    ) -> Option<&'a Node> {
        let mut verdicts = self.compare(kept, slots, at).into_iter();
        Some(verdicts.find(|(_, is_same)| *is_same == Some(false))?.0)
    }

    /// Whether each of these results that `kept` has is the same as a fresh one, if that is known.
    fn compare(
        &self,
        kept: &UnitState,
        slots: &mut dyn Iterator<Item = usize>,
        at: &Cursor<'_>,
    ) -> Vec<(&'a Node, Option<bool>)> {
        let nodes = slots.map(|slot| self.env.graph.in_slot(kept.kind, slot));
        let nodes: Vec<&Node> = nodes.filter(|node| node.is_analysis()).collect();
        let fresh = self.shadow(nodes.iter().copied(), at);
        let verdict = |node: &'a Node| {
            let (old, new) = (
                kept.results.heap(node.slot)?,
                fresh.state.results.heap(node.slot),
            );
            // SAFETY: Both heaps are in this pass's slot.
            Some((
                node,
                new.map(|new| unsafe { node.def.pass.renderer().same(old, new) }),
            ))
        };
        nodes.into_iter().filter_map(verdict).collect()
    }
}

fn claim(stale: &Node, state: &UnitState) -> String {
    let (name, unit) = (stale.name(), &state.name);
    format!("\"preserves {name}\", but a fresh `{name}` of `{unit}` differs")
}

fn stale_read(reader: &Node, stale: &Node, changer: &Node, state: &UnitState) -> Error {
    let (result, unit, changer) = (stale.name(), &state.name, changer.name());

    let message = format!(
        "it read a stale `{result}` of `{unit}`, which `{changer}` had broken earlier in the same \
         walk; put them in separate groups"
    );
    false_claim(message).in_pass(reader.name(), "")
}

fn false_claim(message: impl std::fmt::Display) -> Error {
    Error::of(ErrorKind::FalseClaim, message)
}

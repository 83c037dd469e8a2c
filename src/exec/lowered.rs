//! Lowers units, and runs passes on a lowered unit that lies beside its source.

use std::sync::Arc;

use super::changes::Preserved;
use super::pass_messages::PassMessage;
use super::{Context, Cursor, Interpreter, LazyCause, UnitMut, UnitState};
use crate::graph::{Node, NodeId};
use crate::pass::Change;
use crate::plan::{PassStep, Segment, Walk, each_pass};
use crate::unit::AnyUnit;
use crate::{Cause, Error, Event, EventKind, Result, Role};

/// A unit that the manager owns, beside the one that it was made from.
pub(crate) struct Lowered {
    pub(crate) unit: Box<dyn AnyUnit>,
    pub(crate) state: UnitState,
    /// If the source was taken apart, the identity of what is left of it.
    pub(super) remains: Option<u64>,
    pub(super) memo: Option<Memo>,
}

// SAFETY: A state goes to another thread only in a walk that is not serial. The planner makes a walk
// serial if any lowering below it makes a unit that is not `Send`.
unsafe impl Send for Lowered {}

/// How a lowered unit came to be what it is. It is dropped when an input of those passes changes.
pub(super) struct Memo {
    passes: Arc<[NodeId]>,
    /// The text of the one segment that made it, if running that again would make the same.
    text: Option<Arc<str>>,
    /// The revision of the source, and that of the interfaces around it.
    revisions: (u64, u64),
    /// What that segment sent to the sink.
    messages: Vec<PassMessage>,
}

impl Memo {
    pub(super) fn passes(&self) -> impl Iterator<Item = NodeId> {
        self.passes.iter().copied()
    }
}

impl<'a> Interpreter<'a> {
    #[inline(never)]
    pub(super) fn lower(
        &mut self,
        step: &'a PassStep<'a>,
        cause: LazyCause<'_>,
        at: &mut Cursor<'_>,
    ) -> Result<()> {
        let (node, graph, epoch) = (step.node, self.env.graph, self.env.epoch);
        if at.state.is_consumed() {
            let error = Error::new("an earlier lowering has taken its unit apart");
            return Err(error.in_pass(node.name(), &at.state.name));
        }
        let replaced = LazyCause::By(Cause::LoweredBy, node.name());
        self.invalidator()
            .drop_lowered(at.state, EventKind::Free, replaced);
        let bytes = at.unit.get().unit_bytes();
        let is_checked = self.env.checking && node.flags.keeps_source;
        let fingerprint = is_checked.then(|| at.unit.get().unit_fingerprint());
        self.events.show_nested(at.unit.get_mut(), false);
        self.counts.runs += 1;
        self.events
            .begin::<true>(node, cause, at.state, at.unit.get())?;
        at.state.begin_reading(node);
        let code = |cx: &mut Context| {
            let cx = cx.of_unit(at.unit.get());
            step.pass.lower(at.unit.get_mut(), cx)
        };
        let mut lowered = self.enter(Some(node), at.state, at.above, code);
        at.state.end_reading(node);
        if fingerprint.is_some_and(|old| old != at.unit.get().unit_fingerprint()) {
            let claim = "it claims to keep its source, but it changed it";
            lowered = lowered.and(Err(Error::of(crate::ErrorKind::FalseClaim, claim)));
        }
        let mut unit = match lowered {
            Ok(lowered) => lowered,
            Err(error) => {
                let error = self.events.fail(node, error, at.unit.get());
                return Err(self.recover(step, error, None, at));
            }
        };
        let result = self.events.end::<true>(true, 0, &*unit);

        let mut state = UnitState::of(graph.made_kind(node), &*unit);
        let is_nameless = *state.name == *graph[state.kind].unit.name;
        if is_nameless && (graph.lowers_beside(node) || at.above.is_some()) {
            state.name = at.state.name.clone();
        }
        (state.revision, state.changed_at) = (at.state.revision + 1, epoch);
        at.state
            .edit(epoch)
            .iter()
            .for_each(|edit| state.record().blame(edit));
        let synced = (self.invalidator()).sync_deep(&mut state, &mut *unit, epoch);
        let freed = Event {
            pass: graph[at.state.kind].unit.name.into(),
            bytes,
            ..self
                .events
                .event_of(EventKind::Free, node, at.state, replaced)
        };
        if !node.flags.keeps_source {
            (self.invalidator()).discard_all(at.state, EventKind::Free, replaced);
        }
        let shown = if graph.lowers_beside(node) {
            self.invalidator().lowered_changed(at.state, node.name());
            let remains = (!node.flags.keeps_source).then(|| at.unit.get().unit_id());
            let lowered = Lowered {
                unit,
                state,
                remains,
                memo: None,
            };
            &mut *at.state.children.lowered.insert(Box::new(lowered)).unit
        } else {
            let UnitMut::Root(root) = &mut at.unit else {
                unreachable!("the plan replaces only a unit that the manager owns")
            };
            // The old IR is dropped last, since its destructor may panic, and the unit and its state
            // must agree in their kind even then.
            *at.state = state;
            drop(std::mem::replace(*root, unit));
            &mut ***root
        };
        if !node.flags.keeps_source {
            self.events.send(freed);
        }
        self.counts.changes += 1;
        self.changes.add(Preserved::new(node, Change::Unknown, &[]));
        result.and(synced)?;
        self.events.show_nested(shown, true);
        Ok(())
    }

    /// Runs a lowering and what follows it, unless the same has been done to the unit as it is now.
    #[inline(never)]
    pub(super) fn segment(&mut self, segment: &'a Segment<'a>, at: &mut Cursor<'_>) -> Result<()> {
        let Some(lowering) = segment.lowering else {
            return self.stages(&segment.body, at);
        };
        let (graph, interfaces) = (
            self.env.graph,
            at.above.map_or(0, |up| up.interface_revision),
        );
        let lowered = at.state.children.lowered.as_ref();
        let memo = lowered
            .filter(|it| it.state.kind == segment.kind)
            .and_then(|it| it.memo.as_ref());
        if let Some(memo) = memo.filter(|memo| memo.revisions == (at.state.revision, interfaces)) {
            let holds =
                |node: &&Node| node.def.role == Role::Lowering || at.state.holds(graph, node);
            let is_same =
                memo.text.as_ref() == Some(&segment.text) && memo.passes == segment.passes;
            match &segment.ensures[..] {
                [] if is_same && segment.is_pure => {
                    self.counts.skips += 1;
                    let cause = LazyCause::Is(&Cause::UpToDate);
                    (self.events).announce(EventKind::Skip, lowering, at.state, cause, 0);
                    self.events.replay(&memo.messages, at.state);
                    return self.skip(&segment.body, at);
                }
                // A pass that merely needs a lowered unit takes it however it was made.
                needed @ [_, ..] if needed.iter().all(holds) => {
                    return self.skip(&segment.body, at);
                }
                _ => {}
            }
        }
        let outer = segment.is_pure.then(|| self.events.start_recording());
        let result = self.stages(&segment.body, at);
        let messages = outer.map(|outer| self.events.stop_recording(outer));
        if let (Ok(()), Some(lowered)) = (&result, &mut at.state.children.lowered) {
            lowered.memo = Some(Memo {
                passes: segment.passes.clone(),
                text: segment.is_pure.then(|| segment.text.clone()),
                revisions: (at.state.revision, interfaces),
                messages: messages.unwrap_or_default(),
            });
        }
        result
    }

    pub(super) fn visit_lowered(&mut self, walk: &'a Walk<'a>, at: &mut Cursor<'_>) -> Result<()> {
        let (graph, name) = (self.env.graph, at.state.name.clone());
        let found = at.state.split_lowered(at.above);
        let Some((source, lowered)) = found.filter(|(_, lowered)| lowered.state.kind == walk.kind)
        else {
            return Err(not_lowered(&name, graph[walk.kind].unit.name));
        };
        let mut inner = Cursor {
            unit: UnitMut::Root(&mut lowered.unit),
            state: &mut lowered.state,
            above: Some(&source),
        };
        let (outer_interface, errors) = (self.changes.interface, self.events.errors);
        let (result, changes) = self.tracking(|this| {
            this.verify_suspects(|node| walk.reaches.contains(node.id.index()), &mut inner)?;
            this.run_body(&walk.body, &mut inner)
        });
        self.changes.interface = outer_interface;
        if let Some(change) = changes.list(graph).first() {
            lowered.memo = lowered.memo.take().filter(|_| result.is_ok()).map(|memo| {
                let mut passes = memo.passes.to_vec();
                each_pass(&walk.body, &mut |pass| passes.push(pass.node.id));
                Memo {
                    passes: passes.into(),
                    text: None,
                    messages: Vec::new(),
                    ..memo
                }
            });
            self.invalidator()
                .lowered_changed(at.state, change.changer.name());
        }
        self.events.move_to(at.state);
        self.events.fail_if_reported(errors, result)
    }
}

pub(super) fn not_lowered(unit: &str, level: &str) -> Error {
    Error::new(format!(
        "`{unit}` has no {level}: it was edited or added since the others were lowered, or a lowering \
         failed; only one that declares `keeps_source` can run again"
    ))
}

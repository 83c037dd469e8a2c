//! Calls one pass on one unit, and records what it did.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use super::context::Report;
use super::invalidate::Change;
use super::state::Frame;
use super::{Context, Place, Slot, UnitState, Why, Worker};
use crate::graph::Node;
use crate::heap::{Heap, Stored};
use crate::pass::{AnyPass, Hook, Said};
use crate::plan::{PassStep, Run};
use crate::unit::AnyUnit;
use crate::{Cause, Error, Event, EventKind, Notice, Result, Role, Shared};

impl<'a> Worker<'a> {
    #[inline]
    pub(super) fn call(
        &mut self,
        step: &'a PassStep<'a>,
        why: Why<'_>,
        at: &mut Place<'_>,
    ) -> Result<()> {
        let node = step.node;
        if node.is_analysis() && at.state.results.valid.contains(node.slot) {
            self.stats.reuses += 1;
            return Ok(());
        }
        if step.optional
            && self
                .first_missing(node, |_| true, at.state, at.above)
                .is_some()
        {
            return Ok(());
        }
        if !self.take_needs(node, at.state) || node.needs_far_form {
            // The plan has seen to the needs, unless it is a query or a skipped step left a gap.
            self.supply_needs(node, at.unit.get(), at.state, at.above)?;
        }
        match node.def.role {
            Role::Analysis => self.analyze(node, why, at.unit.get(), at.state, at.above),
            Role::Transform | Role::Lowering if self.watched => self.change_in_view(step, why, at),
            Role::Transform => self.transform(step, why, at),
            Role::Lowering => self.lower(step, why, at),
            Role::Pipeline => self.composite(step, why, at),
        }
    }

    /// Runs a transform or a lowering, and shows the instruments what it did to nested units.
    #[cold]
    fn change_in_view(
        &mut self,
        step: &'a PassStep<'a>,
        why: Why<'_>,
        at: &mut Place<'_>,
    ) -> Result<()> {
        self.show_nested(at.unit.get_mut(), false);
        match step.node.def.role {
            Role::Lowering => self.lower(step, why, at)?,
            _ => self.transform(step, why, at)?,
        }
        self.show_nested(at.unit.get_mut(), true);
        Ok(())
    }

    /// Whether what `node` needs of its own unit is valid. It counts the reuses.
    #[inline]
    pub(super) fn take_needs(&mut self, node: &Node, state: &mut UnitState) -> bool {
        let mut all_valid = true;
        for &slot in &node.own_needs {
            all_valid &= state.results.valid.contains(slot);
            self.count_reading(slot, state);
        }
        all_valid
    }

    #[inline]
    pub(super) fn count_reading(&mut self, slot: usize, state: &mut UnitState) {
        let results = &mut state.results;
        self.stats.reuses +=
            u64::from(results.stored.contains(slot) && !results.unread.contains(slot));
        results.unread.remove(slot);
    }

    /// Runs a pass's own code. A panic becomes an error, and its scratch heaps end with it.
    #[inline(always)]
    pub(super) fn enter<T>(
        &mut self,
        node: Option<&'a Node>,
        bodies: &'a [Vec<Run<'a>>],
        state: &mut UnitState,
        above: Option<&Frame<'_>>,
        code: impl FnOnce(&mut Context) -> Result<T>,
    ) -> (Result<T>, Option<Box<Report>>) {
        let scratch = self.scratch.len();
        // SAFETY: The node and the state are borrowed for all of this function.
        let _mark = node.map(|n| unsafe { super::running::Running::new(n.name(), &state.name) });
        // SAFETY: The context ends in this function, and until then nothing else touches the
        // worker or the state.
        let mut cx = unsafe { Context::new(self, node, bodies, state, above) };
        let result = catch_unwind(AssertUnwindSafe(|| code(&mut cx)));
        let report = cx.into_report();
        if self.scratch.len() > scratch {
            self.end_scratch(scratch);
        }
        (
            result.unwrap_or_else(|panic| Err(Error::from_panic(panic))),
            report,
        )
    }

    #[cold]
    fn end_scratch(&mut self, from: usize) {
        for heap in self.scratch.drain(from..) {
            self.pool.recycle(heap);
        }
    }

    /// Runs an analysis whose needs are valid.
    #[inline]
    pub(super) fn analyze(
        &mut self,
        node: &'a Node,
        why: Why<'_>,
        unit: &dyn AnyUnit,
        state: &mut UnitState,
        above: Option<&Frame<'_>>,
    ) -> Result<()> {
        self.begin(node, why, state, unit)?;
        let bytes = self.compute(node, &*node.def.pass, unit, state, above);
        let size = *bytes.as_ref().unwrap_or(&0);
        self.end(node, bytes.map(|_| false), size, unit).map(drop)
    }

    /// Has an analysis fill a heap, and gives the size.
    #[inline(always)]
    pub(super) fn compute(
        &mut self,
        node: &'a Node,
        pass: &dyn AnyPass,
        unit: &dyn AnyUnit,
        state: &mut UnitState,
        above: Option<&Frame<'_>>,
    ) -> Result<usize> {
        assert!(node.kind == state.kind, "an analysis runs on its own kind");
        let mut heap = self.pool.take();
        // SAFETY: A unit's state has the kind of its type, and `discard` frees a borrower before
        // its lenders.
        let code = |cx: &mut Context| unsafe { pass.analyze(unit, cx, &mut heap) };
        let (result, report) = self.enter(Some(node), &[], state, above, code);
        // An analysis cannot make a report, and even dropping none is a call.
        std::mem::forget(report);
        match result {
            Ok(()) => Ok(self.keep(node, heap, state)),
            Err(error) => {
                self.pool.recycle(heap);
                Err(error)
            }
        }
    }

    /// Makes a filled heap the valid result of `node`, and gives its size.
    #[inline(always)]
    fn keep(&mut self, node: &Node, mut heap: Box<Heap>, state: &mut UnitState) -> usize {
        heap.last_used = self.env.run;
        let (bytes, stats, results) = (heap.bytes, &mut self.stats, &mut state.results);
        stats.live_heaps += 1;
        stats.live_bytes += bytes;
        stats.peak_bytes = stats.peak_bytes.max(stats.live_bytes);
        if results.heaps.len() <= node.slot {
            results.heaps.resize_with(node.slot + 1, || None);
        }
        results.heaps[node.slot] = Some(heap);
        results.valid.insert(node.slot);
        results.stored.insert(node.slot);
        results.unread.insert(node.slot);
        bytes
    }

    #[inline]
    fn transform(
        &mut self,
        step: &'a PassStep<'a>,
        why: Why<'_>,
        at: &mut Place<'_>,
    ) -> Result<()> {
        let node = step.node;
        if node.flags.unreliable || node.has_heap() || self.env.checking {
            return self.transform_with_care(step, why, at);
        }
        self.begin(node, why, at.state, at.unit.get())?;
        let code = |cx: &mut Context| step.pass.transform(at.unit.get_mut(), cx);
        let (said, report) = self.enter(Some(node), &step.bodies, at.state, at.above, code);
        let said = said.map(|said| {
            said.changed() || report.as_ref().is_some_and(|report| report.walk_changed)
        });
        let result = self.end(node, said, 0, at.unit.get());
        self.conclude(step, Change::of(&result), report, at, result.map(drop))
    }

    /// A transform whose word is confirmed or checked, or which leaves a result.
    fn transform_with_care(
        &mut self,
        step: &'a PassStep<'a>,
        why: Why<'_>,
        at: &mut Place<'_>,
    ) -> Result<()> {
        let node = step.node;
        if node.has_heap() {
            self.discard(
                at.state,
                node,
                EventKind::Invalidate,
                Why::By(Cause::ChangedBy, node.name()),
            );
        }
        let seal = self.seal_before(step, at);
        let baseline = self.env.checking.then(|| self.baseline(step, at));
        let mut heap = self.pool.take();
        let (mut report, mut stored, mut change) = (None, None, Change::Unknown);
        let result = self
            .begin(node, why, at.state, at.unit.get())
            .and_then(|()| {
                let code = |cx: &mut Context| match node.has_heap() {
                    true => step.pass.produce(at.unit.get_mut(), cx, heap.arena()).map(
                        |(said, made)| {
                            stored = Some(made);
                            said
                        },
                    ),
                    false => step
                        .pass
                        .transform(at.unit.get_mut(), cx)
                        .map(Said::changed),
                };
                let said;
                (said, report) = self.enter(Some(node), &step.bodies, at.state, at.above, code);
                let found = said.and_then(|said| {
                    let said = said || report.as_ref().is_some_and(|report| report.walk_changed);
                    if let Some(baseline) = &baseline {
                        self.check_changes(baseline, said, report.as_deref(), at)?;
                    }
                    change = self.confirm(step, seal, said, &mut report, at);
                    Ok(change.is_real())
                });
                let bytes = stored
                    .as_ref()
                    .map_or(0, |stored: &Stored| heap.size_with(stored));
                self.end(node, found, bytes, at.unit.get()).map(drop)
            });

        let change = if result.is_ok() {
            change
        } else {
            Change::Unknown
        };
        let seal = at
            .state
            .seal
            .filter(|_| node.flags.unreliable && result.is_ok());
        let mut result = self.conclude(step, change, report, at, result);
        at.state.seal = seal;
        match stored {
            Some(stored) => {
                // SAFETY: The pass stored it in this heap, and a transform borrows no other.
                unsafe { heap.fill(stored) };
                self.keep(node, heap, at.state);
            }
            None => self.pool.recycle(heap),
        }
        if let Some(baseline) = baseline {
            let checked =
                self.check_results(baseline, node, change.is_real() && result.is_ok(), at);
            result = result.and(checked);
        }
        result
    }

    /// Records a transform's form, and its change or its idleness.
    #[inline]
    pub(super) fn conclude(
        &mut self,
        step: &'a PassStep<'a>,
        change: Change,
        report: Option<Box<Report>>,
        at: &mut Place<'_>,
        mut result: Result<()>,
    ) -> Result<()> {
        let node = step.node;
        if change.is_real() {
            let applied = self.apply(step, change, report.as_deref(), at);
            result = result.and(applied);
        } else if change == Change::None && step.may_idle {
            at.state.idle.insert(node.slot, step.reads_above, at.above);
        } else if node.flags.uses_foreign && (change == Change::Negligible || !node.flags.pure) {
            // The foreign cache may have lost results, here or below. A pass that was idle would
            // compute them again, and later passes can act on their presence.
            at.state.idle = Default::default();
            at.state.outlook += 1;
        }
        if result.is_ok() && !node.has_heap() {
            at.state.results.valid.insert(node.slot);
        }
        result
    }

    fn lower(&mut self, step: &'a PassStep<'a>, why: Why<'_>, at: &mut Place<'_>) -> Result<()> {
        let (node, graph) = (step.node, self.env.graph);
        let bytes = at.unit.get().unit_bytes();
        self.begin(node, why, at.state, at.unit.get())?;
        let code = |cx: &mut Context| step.pass.lower(at.unit.get_mut(), cx);
        let mut lowered = match self.enter(Some(node), &[], at.state, at.above, code).0 {
            Ok(lowered) => lowered,
            Err(error) => {
                let result = self.end(node, Err(error), 0, at.unit.get()).map(drop);
                return self.conclude(step, Change::Unknown, None, at, result);
            }
        };
        let result = self.end(node, Ok(true), 0, &*lowered);

        let why = Why::By(Cause::LoweredBy, node.name());
        self.discard_all(at.state, EventKind::Free, why);
        let level = graph[at.state.kind].unit.name;
        let freed = self.event(
            EventKind::Free,
            level.into(),
            Role::Lowering,
            at.state,
            why.cause(),
        );
        let mut state = UnitState::of(graph.known_kind(lowered.unit_type()), &*lowered);
        (state.revision, state.changed_in) = (at.state.revision + 1, self.env.run);
        let synced = self.sync_deep(&mut state, &mut *lowered, self.env.run);
        let Slot::Root(root) = &mut at.unit else {
            unreachable!("the plan lowers only the root")
        };
        (**root, *at.state) = (lowered, state);
        self.send(Event { bytes, ..freed });
        self.stats.changes += 1;
        self.changers.insert(node.id.index());
        result.and(synced)
    }

    fn composite(
        &mut self,
        step: &'a PassStep<'a>,
        why: Why<'_>,
        at: &mut Place<'_>,
    ) -> Result<()> {
        let node = step.node;
        self.begin(node, why, at.state, at.unit.get())?;
        let mut data = Shared::default();
        let code = |cx: &mut Context| step.pass.share(at.unit.get(), &mut data, cx);
        let result = self
            .enter(Some(node), &[], at.state, at.above, code)
            .0
            .and_then(|()| {
                self.drivers.push(Arc::new(data));
                let (result, changers) =
                    self.noting_changers(|worker| worker.runs(&step.bodies[0], at));
                self.drivers.pop();
                result.map(|()| !changers.is_empty())
            });
        match result {
            // These name their passes already, and are no fault of the composite.
            Err(error) if error.kind() == crate::ErrorKind::Unsettled => {
                self.end(node, Err(error.clone()), 0, at.unit.get()).ok();
                return Err(error);
            }
            result => self.end(node, result, 0, at.unit.get())?,
        };
        if at.state.kind == node.kind {
            at.state.results.valid.insert(node.slot);
        }
        Ok(())
    }

    /// Calls a lifecycle hook, which sees no unit.
    pub(crate) fn hook(&mut self, hook: Hook, node: &'a Node, pass: &dyn AnyPass) -> Result<()> {
        let mut nowhere = UnitState::new(node.kind, 0, Arc::default());
        let code = |cx: &mut Context| pass.hook(hook, cx.without_results());
        self.enter(Some(node), &[], &mut nowhere, None, code)
            .0
            .map_err(|error| error.in_pass(node.name(), ""))
    }

    pub(super) fn notify(&mut self, notice: Notice, at: &mut Place<'_>) -> Result<()> {
        self.notify_of(notice, None, at)
    }

    /// Tells the unit of something that `node` did.
    pub(super) fn notify_of(
        &mut self,
        notice: Notice,
        node: Option<&'a Node>,
        at: &mut Place<'_>,
    ) -> Result<()> {
        let code = |cx: &mut Context| at.unit.get_mut().notify_unit(notice, cx.without_results());
        self.enter(node, &[], at.state, at.above, code).0
    }
}

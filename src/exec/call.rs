//! Calls one pass on one unit, and records what it did. Each kind of pass has one way to run.

use std::sync::Arc;

use super::changes::Preserved;
use super::check::Baseline;
use super::context::Effects;
use super::running::Frame;
use super::state::Ancestor;
use super::{Context, Cursor, Interpreter, LazyCause, UnitState, detect};
use crate::graph::Node;
use crate::pass::{AnyPass, Change, Hook};
use crate::plan::{PassStep, Stage};
use crate::unit::AnyUnit;
use crate::{Cause, Error, ErrorKind, EventKind, Result, Role, Shared};

/// What is known of a unit from before a transform.
type Prepared<'a> = (detect::Before, Option<Box<Baseline<'a>>>);

/// Stands in for a cause that no listener will read, so that the real one need not be kept.
const UNREAD: LazyCause<'static> = LazyCause::Is(&Cause::Requested);

impl<'a> Interpreter<'a> {
    /// Runs the transform of `step`, whose needs are valid.
    #[inline(always)]
    pub(super) fn call_transform<const WATCHED: bool>(
        &mut self,
        frame: &Frame,
        step: &'a PassStep<'a>,
        cause: LazyCause<'_>,
        at: &mut Cursor<'_>,
    ) -> Result<()> {
        match WATCHED || step.has_bookkeeping {
            _ if at.state.is_removed => Ok(()),
            true => self.transform_with_bookkeeping(
                frame,
                step,
                if WATCHED { cause } else { UNREAD },
                at,
            ),
            false => self.transform::<false>(frame, step, cause, at),
        }
    }

    /// Runs a pass that is no transform.
    pub(super) fn call_other(
        &mut self,
        frame: &Frame,
        step: &'a PassStep<'a>,
        cause: LazyCause<'_>,
        at: &mut Cursor<'_>,
    ) -> Result<()> {
        if step.node.is_analysis() {
            return self.call_analysis::<true>(frame, step, cause, at);
        }
        if at.state.is_removed {
            return Ok(());
        }
        self.see_to_needs::<true>(step.node, at)?;
        match step.node.def.role {
            Role::Lowering => self.lower(step, cause, at),
            _ => self.composite(step, cause, at),
        }
    }

    /// Runs the analysis of `step`, unless its result is valid.
    #[inline(always)]
    pub(super) fn call_analysis<const WATCHED: bool>(
        &mut self,
        frame: &Frame,
        step: &'a PassStep<'a>,
        cause: LazyCause<'_>,
        at: &mut Cursor<'_>,
    ) -> Result<()> {
        let node = step.node;
        if at.state.is_removed {
            return Ok(());
        }
        if at.state.results.valid.contains(node.slot) {
            self.counts.reuses += 1;
            return Ok(());
        }
        if step.optional && self.goes_without(node, at) {
            return Ok(());
        }
        self.see_to_needs::<WATCHED>(node, at)?;
        self.analyze::<WATCHED>(frame, node, cause, at.unit.get(), at.state, at.above)
    }

    /// Notes that `node` is about to read what it needs, and computes what is missing of that.
    #[inline(always)]
    pub(super) fn see_to_needs<const WATCHED: bool>(
        &mut self,
        node: &'a Node,
        at: &mut Cursor<'_>,
    ) -> Result<()> {
        if !node.reads.is_empty() && (!self.read_needs(node, at.state) || node.needs_form_elsewhere)
        {
            // The plan has seen to the needs, unless it is a query or a skipped step left a gap.
            self.supply_needs(node, at.unit.get(), at.state, at.above)?;
        }
        if WATCHED && self.env.checking {
            self.note_reader(node);
        }
        Ok(())
    }

    /// Counts a reading of all that `node` needs of its own unit, and says whether all is valid.
    #[inline(always)]
    pub(super) fn read_needs(&mut self, node: &Node, state: &mut UnitState) -> bool {
        let mut all_valid = true;
        for &slot in &node.own_needs {
            // A result that has a heap is valid, but a form has none.
            all_valid &= self.count_reading(slot, state) || state.results.valid.contains(slot);
        }
        all_valid
    }

    /// Counts a reading of the heap in `slot`, and says whether there is one.
    #[inline(always)]
    pub(super) fn count_reading(&mut self, slot: usize, state: &mut UnitState) -> bool {
        let has_heap = state.results.heap(slot).is_some();
        if has_heap {
            match state.results.unread.contains(slot) {
                true => state.results.unread.remove(slot),
                false => self.counts.reuses += 1,
            }
        }
        has_heap
    }

    /// Runs code of the library's user. A panic becomes an error, and scratch heaps end with it.
    pub(super) fn enter<T>(
        &mut self,
        node: Option<&'a Node>,
        state: &mut UnitState,
        above: Option<&Ancestor<'_>>,
        code: impl FnOnce(&mut Context) -> Result<T>,
    ) -> Result<T> {
        let code = |cx: &mut Context| Error::catching(|| code(cx));
        // SAFETY: `catching` never unwinds.
        let run =
            |frame: &Frame| unsafe { self.with_context(frame, node, &[], state, above, code) };
        let (result, effects) = Frame::with(run);
        Effects::finish(effects, result)
    }

    /// Lends `code` a context, and also gives what it has done through that.
    ///
    /// # Safety
    /// `code` must not unwind, since that would skip the check that it has left the context in place.
    #[inline(always)]
    pub(super) unsafe fn with_context<T>(
        &mut self,
        frame: &Frame,
        node: Option<&'a Node>,
        bodies: &'a [Vec<Stage<'a>>],
        state: &mut UnitState,
        above: Option<&Ancestor<'_>>,
        code: impl FnOnce(&mut Context) -> T,
    ) -> (T, Option<Box<Effects>>) {
        // SAFETY: The node and the state are borrowed for all of this function, and the mark is
        // dropped in it.
        let _running = node.map(|node| unsafe { frame.run(node.name(), &state.name) });
        let address = std::ptr::from_mut(state);
        // SAFETY: The context ends in this function, and until then nothing else touches the
        // interpreter or the state.
        let mut cx = unsafe { Context::new(self, node, bodies, state, above) };
        let result = code(&mut cx);
        let (effects, scratch) = cx.finish(address);
        if scratch > 0 {
            self.store.end_scratch(scratch as usize);
        }
        (result, effects)
    }

    /// Runs an analysis whose needs are valid.
    #[inline(always)]
    pub(super) fn analyze<const WATCHED: bool>(
        &mut self,
        frame: &Frame,
        node: &'a Node,
        cause: LazyCause<'_>,
        unit: &dyn AnyUnit,
        state: &mut UnitState,
        above: Option<&Ancestor<'_>>,
    ) -> Result<()> {
        assert!(node.kind == state.kind, "a pass runs on its own kind");
        self.counts.runs += 1;
        self.events.begin::<WATCHED>(node, cause, state, unit)?;
        state.begin_reading(node);
        let mut heap = self.store.take();
        heap.last_used = self.env.epoch;
        // SAFETY: A unit's state has the kind of its type, a borrower is freed before its lenders,
        // and `analyze` catches panics.
        let (result, effects) = unsafe {
            self.with_context(frame, Some(node), &[], state, above, |cx| {
                node.def.pass.analyze(unit, cx.of_unit(unit), &mut heap)
            })
        };
        if let Err(error) = Effects::finish(effects, result) {
            self.store.give_back(heap);
            return Err(self.events.fail(node, error, unit));
        }
        let bytes = heap.bytes;
        self.store.insert(&mut state.results, node.slot, heap);
        let ended = self.events.end::<WATCHED>(false, bytes, unit);
        if node.inputs.is_watched {
            self.invalidator().computed(state, node);
        }
        ended
    }

    #[inline(never)]
    fn transform_with_bookkeeping(
        &mut self,
        frame: &Frame,
        step: &'a PassStep<'a>,
        cause: LazyCause<'_>,
        at: &mut Cursor<'_>,
    ) -> Result<()> {
        self.transform::<true>(frame, step, cause, at)
    }

    /// Runs a transform whose needs are valid. `BOOKKEEPING` may be false if nothing watches the
    /// run and the step [has none](PassStep::has_bookkeeping).
    #[inline(always)]
    fn transform<const BOOKKEEPING: bool>(
        &mut self,
        frame: &Frame,
        step: &'a PassStep<'a>,
        cause: LazyCause<'_>,
        at: &mut Cursor<'_>,
    ) -> Result<()> {
        let node = step.node;
        assert!(node.kind == at.state.kind, "a pass runs on its own kind");
        let (before, baseline) = match BOOKKEEPING {
            true => self.prepare(step, at),
            false => Prepared::default(),
        };
        self.counts.runs += 1;
        self.events
            .begin::<BOOKKEEPING>(node, cause, at.state, at.unit.get())?;
        let unit = at.unit.get_mut();
        // SAFETY: A unit's state has the kind of its type, and `transform` catches panics.
        let (reported, effects) = unsafe {
            self.with_context(frame, Some(node), &step.bodies, at.state, at.above, |cx| {
                let cx = cx.of_unit(unit);
                step.pass.transform(unit, cx)
            })
        };
        match (reported, effects) {
            // `conclude` would do just the same, since its other steps have nothing to work on. With
            // a constant change, most of `apply` folds away.
            (Ok(Change::Unchanged), None) if !BOOKKEEPING => {
                at.state.fingerprint = None;
                self.apply(frame, step, Change::Unchanged, None, at)
            }
            (Ok(Change::AsDeclared), None) if !BOOKKEEPING => self.apply_declared(frame, step, at),
            (reported, effects) => {
                self.conclude(frame, step, reported, effects, (before, baseline), at)
            }
        }
    }

    #[inline(never)]
    fn apply_declared(
        &mut self,
        frame: &Frame,
        step: &'a PassStep<'a>,
        at: &mut Cursor<'_>,
    ) -> Result<()> {
        self.apply(frame, step, Change::AsDeclared, None, at)
    }

    /// Takes note of the unit as it is before a transform, for whatever will compare it afterwards.
    #[inline(always)]
    fn prepare(&mut self, step: &'a PassStep<'a>, at: &mut Cursor<'_>) -> Prepared<'a> {
        let node = step.node;
        self.events.show_nested(at.unit.get_mut(), false);
        if node.has_heap() {
            let cause = LazyCause::By(Cause::ChangedBy, node.name());
            (self.invalidator()).discard(at.state, node, EventKind::Invalidate, cause);
        }
        at.state.begin_reading(node);
        let before = detect::before(self.env.graph, step, at);
        (before, self.env.checking.then(|| self.baseline(step, at)))
    }

    /// Works out what a transform has really changed, checks its claims, and applies the change.
    #[inline(never)]
    fn conclude(
        &mut self,
        frame: &Frame,
        step: &'a PassStep<'a>,
        reported: Result<Change>,
        mut effects: Option<Box<Effects>>,
        (before, baseline): Prepared<'a>,
        at: &mut Cursor<'_>,
    ) -> Result<()> {
        let (node, graph) = (step.node, self.env.graph);
        at.state.end_reading(node);
        let reported = Effects::fail_if_reported(effects.as_deref(), reported);
        let detected = reported.and_then(|mut reported| {
            if let Some(effects) = &effects {
                reported = self.review(node, reported, effects, at.state)?;
            }
            if let Some(baseline) = &baseline {
                self.check_report(baseline, reported, effects.as_deref(), at)?;
            }
            let detected = detect::after(graph, step, before, reported, &mut effects, at);
            Ok(detected)
        });
        let detected = match detected {
            Ok(detected) => {
                let heap = effects.as_ref().and_then(|effects| effects.result.as_ref());
                let (changed, bytes) = (detected.change.is_visible(), heap.map_or(0, |h| h.bytes));
                (self.events.end::<true>(changed, bytes, at.unit.get())).map(|()| detected)
            }
            Err(error) => Err(self.events.fail(node, error, at.unit.get())),
        };
        let detected = match detected {
            Ok(detected) => detected,
            Err(error) => return Err(self.recover(step, error, effects, at)),
        };

        self.apply(frame, step, detected.change, effects, at)?;
        at.state.fingerprint = detected.fingerprint;
        if let Some(baseline) = baseline.filter(|_| detected.change.is_visible()) {
            self.check_preserved(*baseline, node, at)?;
        }
        self.events.show_nested(at.unit.get_mut(), true);
        Ok(())
    }

    /// Checks the names that a transform says it preserved, and adds what its bodies changed.
    #[cold]
    fn review(
        &mut self,
        node: &Node,
        reported: Change,
        effects: &Effects,
        state: &UnitState,
    ) -> Result<Change> {
        let graph = self.env.graph;
        if effects.read_unlisted.get() && !reported.is_visible() {
            return Err(super::relatives::unlisted());
        }
        for name in effects.preserved.iter().filter(|name| !graph.knows(name)) {
            let names = graph.nodes().map(|node| &**node.name());
            let hint = crate::suggestion(name, names);
            let text =
                format!("it claims \"preserves {name}\", but no pass or set has that name{hint}");
            if self.env.checking {
                return Err(Error::of(ErrorKind::FalseClaim, text));
            }
            self.events.warn_once(node, state, text);
        }
        Ok(match reported {
            Change::Unchanged if !effects.by_bodies.is_empty() => Change::ByBody,
            _ => reported,
        })
    }

    /// A pass failed, and may have left its unit in any state.
    #[cold]
    pub(super) fn recover(
        &mut self,
        step: &'a PassStep<'a>,
        error: Error,
        mut effects: Option<Box<Effects>>,
        at: &mut Cursor<'_>,
    ) -> Error {
        if let Some(effects) = &mut effects {
            effects.touched = None;
            if let Some(heap) = effects.result.take() {
                self.store.give_back(heap);
            }
        }
        // The pass's own error is the one to report.
        Frame::with(|frame| self.apply(frame, step, Change::Unknown, effects, at)).ok();
        at.state.results.valid.remove(step.node.slot);
        error
    }

    /// Drops what a transform's change leaves invalid, or notes that it was idle. Its form, with
    /// its result if it has one, is then valid.
    #[inline(always)]
    fn apply(
        &mut self,
        frame: &Frame,
        step: &'a PassStep<'a>,
        change: Change,
        effects: Option<Box<Effects>>,
        at: &mut Cursor<'_>,
    ) -> Result<()> {
        let node = step.node;
        let mut outcome = Ok(());
        match change {
            Change::Unchanged if step.may_idle => {
                at.state.idle.insert(node.slot, at.above);
            }
            Change::Unchanged => {}
            Change::Invisible => at.state.idle.clear(),
            _ => outcome = self.invalidate(step, change, effects.as_deref(), at),
        }
        match effects.and_then(|effects| effects.result) {
            Some(mut heap) => {
                heap.last_used = self.env.epoch;
                self.store.insert(&mut at.state.results, node.slot, heap);
            }
            None => _ = at.state.results.valid.insert(node.slot),
        }
        outcome.and(self.update_foreign_cache(frame, node, change, at))
    }

    #[inline(always)]
    fn invalidate(
        &mut self,
        step: &PassStep<'a>,
        change: Change,
        effects: Option<&Effects>,
        at: &mut Cursor<'_>,
    ) -> Result<()> {
        let (node, graph) = (step.node, self.env.graph);
        self.counts.changes += 1;
        self.changes.interface |= change == Change::Unknown || effects.is_some_and(|e| e.interface);
        let (also, touched) = effects.map_or((&[][..], &None), |e| (&e.preserved, &e.touched));
        let blamed = effects.map(|effects| effects.blamed(node));
        let blamed = blamed.as_ref().unwrap_or(node.name());
        let mut outcome = Ok(());
        if change != Change::ByBody {
            let preserved = Preserved::new(node, change, also);
            self.changes.add(preserved);
            self.changed_in_visit.insert(node.id.index());
            let mask = (!preserved.is_as_declared()).then(|| preserved.mask(graph, node.kind));
            let mut invalidator = self.invalidator();
            invalidator.unit_changed(at.state, mask.as_ref().unwrap_or(&step.keeps), blamed);
            if !graph[node.kind].children.is_empty() {
                outcome = invalidator.parent_changed(preserved, blamed, touched, at);
            }
        }
        if let Some(effects) = effects.filter(|effects| !effects.by_bodies.is_empty()) {
            (self.invalidator()).children_changed(at.state, &effects.by_bodies);
        }
        outcome
    }

    #[inline(never)]
    fn composite(
        &mut self,
        step: &'a PassStep<'a>,
        cause: LazyCause<'_>,
        at: &mut Cursor<'_>,
    ) -> Result<()> {
        let node = step.node;
        self.counts.runs += 1;
        self.events
            .begin::<true>(node, cause, at.state, at.unit.get())?;
        let mut data = Shared::default();
        let code = |cx: &mut Context| step.pass.share(at.unit.get(), &mut data, cx);
        let shared = self.enter(Some(node), at.state, at.above, code);
        let changed = shared.and_then(|()| {
            self.scopes.push(Arc::new(data));
            let (result, changes) = self.tracking(|this| this.stages(&step.bodies[0], at));
            self.scopes.pop();
            result.map(|()| !changes.is_empty())
        });
        match changed {
            Ok(changed) => self.events.end::<true>(changed, 0, at.unit.get())?,
            // Such an error names its passes already, and is no fault of the composite.
            Err(error) if error.kind() == ErrorKind::Unsettled => {
                self.events.fail(node, error.clone(), at.unit.get());
                return Err(error);
            }
            Err(error) => return Err(self.events.fail(node, error, at.unit.get())),
        }
        if at.state.kind == node.kind {
            at.state.results.valid.insert(node.slot);
        }
        Ok(())
    }

    /// Calls a lifecycle hook, which sees no unit.
    pub(crate) fn hook(&mut self, hook: Hook, node: &'a Node, pass: &dyn AnyPass) -> Result<()> {
        let mut no_unit = UnitState::new(node.kind, 0, Arc::default());
        let code = |cx: &mut Context| pass.hook(hook, cx.without_results());
        let result = self.enter(Some(node), &mut no_unit, None, code);
        result.map_err(|error| error.in_pass(node.name(), ""))
    }
}

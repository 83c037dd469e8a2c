//! Calls one pass on one unit, and records what it did. Each kind of pass has one way to run.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use super::changes::Preserved;
use super::check::Baseline;
use super::context::Effects;
use super::running::Running;
use super::state::Ancestor;
use super::{Context, Cursor, Interpreter, LazyCause, UnitState, detect};
use crate::graph::Node;
use crate::pass::{AnyPass, Change, Hook};
use crate::plan::{PassStep, Stage};
use crate::unit::AnyUnit;
use crate::{Cause, Error, ErrorKind, EventKind, Result, Role, Shared};

/// What is known of a unit from before a transform.
type Prepared<'a> = (detect::Before, Option<Box<Baseline<'a>>>);

impl<'a> Interpreter<'a> {
    #[inline(always)]
    pub(super) fn call(
        &mut self,
        step: &'a PassStep<'a>,
        cause: LazyCause<'_>,
        at: &mut Cursor<'_>,
    ) -> Result<()> {
        let node = step.node;
        if at.state.is_removed {
            return Ok(());
        }
        if node.is_analysis() && at.state.results.valid.contains(node.slot) {
            self.counts.reuses += 1;
            return Ok(());
        }
        if step.optional && self.goes_without(node, at) {
            return Ok(());
        }
        if !self.read_needs(node, at.state) || node.needs_form_elsewhere {
            // The plan has seen to the needs, unless it is a query or a skipped step left a gap.
            self.supply_needs(node, at.unit.get(), at.state, at.above)?;
        }
        if self.env.checking {
            self.note_reader(node);
        }
        match node.def.role {
            Role::Analysis => self.analyze(node, cause, at.unit.get(), at.state, at.above),
            Role::Transform => self.transform(step, cause, at),
            _ => self.lower_or_compose(step, cause, at),
        }
    }

    #[inline(never)]
    fn lower_or_compose(
        &mut self,
        step: &'a PassStep<'a>,
        cause: LazyCause<'_>,
        at: &mut Cursor<'_>,
    ) -> Result<()> {
        match step.node.def.role {
            Role::Lowering => self.lower(step, cause, at),
            _ => self.composite(step, cause, at),
        }
    }

    /// Counts a reading of all that `node` needs of its own unit, and says whether all is valid.
    #[inline(always)]
    pub(super) fn read_needs(&mut self, node: &Node, state: &mut UnitState) -> bool {
        let mut all_valid = true;
        for &slot in &node.own_needs {
            all_valid &= state.results.valid.contains(slot);
            self.count_reading(slot, state);
        }
        all_valid
    }

    #[inline(always)]
    pub(super) fn count_reading(&mut self, slot: usize, state: &mut UnitState) {
        if let Some(heap) = state.results.heap_mut(slot) {
            self.counts.reuses += u64::from(std::mem::replace(&mut heap.was_read, true));
        }
    }

    /// Runs code of the library's user. A panic becomes an error, and scratch heaps end with it.
    #[inline(always)]
    pub(super) fn enter<T>(
        &mut self,
        node: Option<&'a Node>,
        bodies: &'a [Vec<Stage<'a>>],
        state: &mut UnitState,
        above: Option<&Ancestor<'_>>,
        code: impl FnOnce(&mut Context) -> Result<T>,
    ) -> (Result<T>, Option<Box<Effects>>) {
        let scratch = self.store.scratch_mark();
        let names = node.map(|node| Running::names(node.name(), &state.name));
        // SAFETY: The node and the state are borrowed for all of this function, and the mark is
        // dropped in it.
        let _running = names.as_ref().map(|names| unsafe { Running::new(names) });
        let address = std::ptr::from_mut(state);
        // SAFETY: The context ends in this function, and until then nothing else touches the
        // interpreter or the state.
        let mut cx = unsafe { Context::new(self, node, bodies, state, above) };
        let result = catch_unwind(AssertUnwindSafe(|| code(&mut cx)));
        let effects = cx.finish(address);
        if self.store.scratch_mark() > scratch {
            self.store.end_scratch(scratch);
        }
        let result = result.unwrap_or_else(|panic| Err(Error::from_panic(panic)));
        match effects.as_ref().map_or(0, |effects| effects.errors.get()) {
            0 => (result, effects),
            errors => (result.and(Err(Error::reported(errors))), effects),
        }
    }

    /// Runs an analysis whose needs are valid.
    #[inline(always)]
    pub(super) fn analyze(
        &mut self,
        node: &'a Node,
        cause: LazyCause<'_>,
        unit: &dyn AnyUnit,
        state: &mut UnitState,
        above: Option<&Ancestor<'_>>,
    ) -> Result<()> {
        assert!(node.kind == state.kind, "a pass runs on its own kind");
        self.counts.runs += 1;
        self.events.begin(node, cause, state, unit)?;
        state.begin_reading(node);
        let mut heap = self.store.take();
        // SAFETY: A unit's state has the kind of its type, and a borrower is freed before its
        // lenders.
        let code =
            |cx: &mut Context| unsafe { node.def.pass.analyze(unit, cx.of_unit(unit), &mut heap) };
        let (result, effects) = self.enter(Some(node), &[], state, above, code);
        if let Some(effects) = effects {
            // Spelled out, since dropping even a `None` would cost a call.
            drop(effects);
        }
        if let Err(error) = result {
            self.store.give_back(heap);

            return Err(self.events.fail(node, error, unit));
        }
        heap.last_used = self.env.epoch;
        let bytes = heap.bytes;
        self.store.insert(&mut state.results, node.slot, heap);
        let ended = self.events.end(false, bytes, unit);
        if node.inputs.is_watched {
            self.invalidator().computed(state, node);
        }
        ended
    }

    #[inline(always)]
    fn transform(
        &mut self,
        step: &'a PassStep<'a>,
        cause: LazyCause<'_>,
        at: &mut Cursor<'_>,
    ) -> Result<()> {
        let node = step.node;
        assert!(node.kind == at.state.kind, "a pass runs on its own kind");
        let has_more_to_do = step.has_bookkeeping | self.env.checking | self.events.wants_spans;
        let mut prepared = None;
        if has_more_to_do {
            prepared = Some(self.prepare(step, at));
        }
        self.counts.runs += 1;
        self.events.begin(node, cause, at.state, at.unit.get())?;
        let unit = at.unit.get_mut();
        // SAFETY: A unit's state has the kind of its type.
        let code = |cx: &mut Context| unsafe {
            let cx = cx.of_unit(unit);
            step.pass.transform(unit, cx)
        };
        match (
            self.enter(Some(node), &step.bodies, at.state, at.above, code),
            prepared,
        ) {
            // `conclude` would do just the same, since its other steps have nothing to work on.
            ((Ok(change), None), None) => {
                self.events.end(change.is_visible(), 0, at.unit.get())?;
                at.state.fingerprint = None;
                self.apply(step, change, None, at)
            }
            ((reported, effects), prepared) => {
                self.conclude(step, reported, effects, prepared.unwrap_or_default(), at)
            }
        }
    }

    /// Takes note of the unit as it is before a transform, for whatever will compare it afterwards.
    #[inline(never)]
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
        step: &'a PassStep<'a>,
        reported: Result<Change>,
        mut effects: Option<Box<Effects>>,
        (before, baseline): Prepared<'a>,
        at: &mut Cursor<'_>,
    ) -> Result<()> {
        let (node, graph) = (step.node, self.env.graph);
        at.state.end_reading(node);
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
                (self.events.end(changed, bytes, at.unit.get())).map(|()| detected)
            }
            Err(error) => Err(self.events.fail(node, error, at.unit.get())),
        };
        let detected = match detected {
            Ok(detected) => detected,
            Err(error) => return Err(self.recover(step, error, effects, at)),
        };

        self.apply(step, detected.change, effects, at)?;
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
        self.apply(step, Change::Unknown, effects, at).ok();
        at.state.results.valid.remove(step.node.slot);
        error
    }

    /// Drops what a transform's change leaves invalid, or notes that it was idle. Its form, with
    /// its result if it has one, is then valid.
    #[inline(always)]
    fn apply(
        &mut self,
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
        outcome.and(self.update_foreign_cache(node, change, at))
    }

    #[inline(never)]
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
        self.events.begin(node, cause, at.state, at.unit.get())?;
        let mut data = Shared::default();
        let code = |cx: &mut Context| step.pass.share(at.unit.get(), &mut data, cx);
        let (shared, _) = self.enter(Some(node), &[], at.state, at.above, code);
        let changed = shared.and_then(|()| {
            self.scopes.push(Arc::new(data));
            let (result, changes) = self.tracking(|this| this.stages(&step.bodies[0], at));
            self.scopes.pop();
            result.map(|()| !changes.is_empty())
        });
        match changed {
            Ok(changed) => self.events.end(changed, 0, at.unit.get())?,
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
        let (result, _) = self.enter(Some(node), &[], &mut no_unit, None, code);
        result.map_err(|error| error.in_pass(node.name(), ""))
    }
}

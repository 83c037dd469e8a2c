//! Goes through a plan's stages on one unit, and decides which of their steps run.
//!
//! There is one route, which is compiled twice. Where its parameter `WATCHED` is false, no listener
//! is attached and no claim is checked, so the compiler removes the tests for those. Where it is
//! true, they are made, so that version is right for any run.

use super::changes::Changes;
use super::running::Frame;
use super::{Cursor, Interpreter, LazyCause, UnitState, forms};
use crate::bits::Bits;
use crate::error::quoted;
use crate::graph::{Graph, Node};
use crate::plan::{Action, Free, Job, Stage, Step};
use crate::{Cause, Error, ErrorKind, EventKind, Result};

impl<'a> Interpreter<'a> {
    pub(crate) fn stages(&mut self, stages: &'a [Stage<'a>], at: &mut Cursor<'_>) -> Result<()> {
        match self.env.checking || self.events.has_listeners() {
            true => self.each_stage::<true>(stages, at),
            false => self.each_stage::<false>(stages, at),
        }
    }

    #[inline(never)]
    fn each_stage<const WATCHED: bool>(
        &mut self,
        stages: &'a [Stage<'a>],
        at: &mut Cursor<'_>,
    ) -> Result<()> {
        Frame::with(
            #[inline(always)]
            |frame| {
                for stage in stages {
                    match &stage.jobs[..] {
                        [job] => self.job::<WATCHED>(frame, job, None, at)?,
                        _ => self.jobs_with_forms::<WATCHED>(frame, stage, at)?,
                    }
                }
                Ok(())
            },
        )
    }

    /// Whether a requested job is skipped, with all that it needs, as idle or by the gate.
    #[inline(always)]
    pub(super) fn skips<const WATCHED: bool>(&mut self, job: &Job<'a>, at: &Cursor<'_>) -> bool {
        let Action::Pass(pass) = &job.step.action else {
            return false;
        };
        let node = pass.node;
        let skips = if pass.may_idle && at.state.idle.contains(node.slot, at.above) {
            if WATCHED {
                let cause = LazyCause::Is(&Cause::Idle);
                (self.events).announce(EventKind::Skip, node, at.state, cause, 0);
            }
            true
        } else if WATCHED && pass.may_gate {
            let cause = LazyCause::Is(&job.step.cause);
            let event = self.events.event_of(EventKind::Run, node, at.state, cause);
            (self.events).is_skipped_by_gate(&event, &node.def.text, at.unit.get())
        } else {
            return false;
        };
        self.counts.skips += u64::from(skips);
        skips
    }

    /// Runs a job. If the caller gives its `cause`, it has also decided that the job is not skipped.
    #[inline(always)]
    pub(super) fn job<const WATCHED: bool>(
        &mut self,
        frame: &Frame,
        job: &'a Job<'a>,
        cause: Option<LazyCause<'_>>,
        at: &mut Cursor<'_>,
    ) -> Result<()> {
        if (WATCHED || job.has_preliminaries)
            && !self.preliminaries::<WATCHED>(frame, job, cause.is_none(), at)?
        {
            return Ok(());
        }
        let cause = || cause.unwrap_or(LazyCause::Is(&job.step.cause));
        match &job.step.action {
            Action::Pass(pass) if pass.is_transform => {
                self.call_transform::<WATCHED>(frame, pass, cause(), at)?
            }
            _ => self.other_step(frame, &job.step, cause(), at)?,
        }
        self.free(&job.step.frees, &job.step, at)
    }

    /// Does all that comes before a job's own step, and says whether that step is to run.
    #[inline(never)]
    fn preliminaries<const WATCHED: bool>(
        &mut self,
        frame: &Frame,
        job: &'a Job<'a>,
        may_skip: bool,
        at: &mut Cursor<'_>,
    ) -> Result<bool> {
        if may_skip && self.skips::<WATCHED>(job, at) {
            return self.skip_job(job, at).map(|()| false);
        }
        let valid = &at.state.results.valid;
        match &job.results {
            Some(results) if valid.includes(results) => {
                for step in &job.analyses {
                    self.free(&step.frees, step, at)?;
                }
            }
            // Such is the case after a change that has preserved none of them.
            Some(results)
                if valid.is_disjoint(results) && !is_done(self.env.graph, &job.step, at.state) =>
            {
                self.needed_analyses::<WATCHED>(frame, job, |_| true, at)?;
            }
            _ => {
                let due = due_analyses(self.env.graph, job, at.state);
                self.needed_analyses::<WATCHED>(frame, job, |index| due.contains(index), at)?;
            }
        }
        if let Some(pass) = job
            .step
            .pass()
            .filter(|pass| pass.is_transform && !at.state.is_removed)
        {
            self.see_to_needs::<WATCHED>(pass.node, at)?;
        }
        Ok(true)
    }

    #[inline(never)]
    fn needed_analyses<const WATCHED: bool>(
        &mut self,
        frame: &Frame,
        job: &'a Job<'a>,
        is_due: impl Fn(usize) -> bool,
        at: &mut Cursor<'_>,
    ) -> Result<()> {
        for (index, step) in job.analyses.iter().enumerate() {
            if !is_due(index) {
                self.skip_step(step, at)?;
                continue;
            }
            let mut cause = LazyCause::Is(&step.cause);
            if WATCHED && self.events.wants_spans {
                // The planned cause may be a pass that turned out to be valid.
                let mut later = job.steps().enumerate().skip(index + 1);
                let runs = |at| is_due(at) || at == job.analyses.len();
                let by = later.find(|&(at, step)| runs(at) && step.needs.contains(&index));
                cause = needed_by(step, by.map(|(_, by)| by));
            }
            match &step.action {
                Action::Pass(pass) => self.call_analysis::<WATCHED>(frame, pass, cause, at)?,
                group => self.group(group, at)?,
            }
            self.free(&step.frees, step, at)?;
        }
        Ok(())
    }

    #[inline(never)]
    fn other_step(
        &mut self,
        frame: &Frame,
        step: &'a Step<'a>,
        cause: LazyCause<'_>,
        at: &mut Cursor<'_>,
    ) -> Result<()> {
        match &step.action {
            Action::Pass(pass) => self.call_other(frame, pass, cause, at),
            group => self.group(group, at),
        }
    }

    #[inline(never)]
    fn group(&mut self, action: &'a Action<'a>, at: &mut Cursor<'_>) -> Result<()> {
        match action {
            _ if at.state.is_removed => Ok(()),
            Action::Walk(walk) => self.walk(walk, at),
            Action::Segment(segment) => self.segment(segment, at),
            Action::Fixpoint { rounds, body } => self.fixpoint(*rounds, body, at),
            Action::Pass(_) | Action::Require(_) => Ok(()),
        }
    }

    #[inline(never)]
    fn fixpoint(
        &mut self,
        rounds: usize,
        body: &'a [Stage<'a>],
        at: &mut Cursor<'_>,
    ) -> Result<()> {
        let graph = self.env.graph;
        let (mut changes, mut last_fingerprint) = (Changes::default(), None);
        for round in 1..=rounds {
            self.counts.rounds = self.counts.rounds.max(round);
            let result;
            (result, changes) = self.tracking(|this| this.stages(body, at));
            result?;
            // Other passes may undo a form that is set up anew in each round, as `instcombine`
            // does `lcssa`. Then it is enough that a round ends where the last one did.
            let fingerprint = forms::renews_a_form(graph, body, &changes)
                .then(|| at.unit.get().unit_fingerprint())
                .flatten();
            if changes.is_empty() || (fingerprint.is_some() && fingerprint == last_fingerprint) {
                return Ok(());
            }
            last_fingerprint = fingerprint;
        }
        let (names, unit) = (quoted(changes.names(graph)), &at.state.name);
        let message = format!(
            "`fixpoint` did not settle on `{unit}` in {rounds} rounds; still changing it: {names}"
        );
        Err(Error::of(ErrorKind::Unsettled, message))
    }

    /// Runs `work`, and also gives the changes that it made.
    pub(super) fn tracking<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> (T, Changes) {
        let earlier = std::mem::take(&mut self.changes);
        let result = work(self);
        let changes = std::mem::replace(&mut self.changes, earlier);
        self.changes.merge(&changes);
        (result, changes)
    }

    /// Runs nothing, but frees what `stages` would have freed.
    #[inline(never)]
    pub(super) fn skip(&mut self, stages: &'a [Stage<'a>], at: &mut Cursor<'_>) -> Result<()> {
        for stage in stages {
            (stage.jobs.iter()).try_for_each(|job| self.skip_job(job, at))?;
            if let Some(last) = stage.jobs.last() {
                self.free(&stage.frees, &last.step, at)?;
            }
        }
        Ok(())
    }

    #[inline(never)]
    pub(super) fn skip_job(&mut self, job: &'a Job<'a>, at: &mut Cursor<'_>) -> Result<()> {
        job.steps().try_for_each(|step| self.skip_step(step, at))
    }

    #[inline]
    fn skip_step(&mut self, step: &'a Step<'a>, at: &mut Cursor<'_>) -> Result<()> {
        (step.bodies().iter()).try_for_each(|body| self.skip(body, at))?;
        self.free(&step.frees, step, at)
    }

    /// Frees what was last used by `step`.
    #[inline(always)]
    pub(super) fn free(
        &mut self,
        frees: &[Free<'a>],
        step: &Step<'a>,
        at: &mut Cursor<'_>,
    ) -> Result<()> {
        match frees.is_empty() {
            true => Ok(()),
            false => self.free_each(frees, step, at),
        }
    }

    #[inline(never)]
    fn free_each(
        &mut self,
        frees: &[Free<'a>],
        step: &Step<'a>,
        at: &mut Cursor<'_>,
    ) -> Result<()> {
        let group;
        let cause = match &step.action {
            Action::Pass(pass) => LazyCause::By(Cause::LastUse, pass.node.name()),
            // Without an observer the cause is never read, so the name is not built.
            _ if !self.events.config.observed => LazyCause::Is(&Cause::Released),
            action => {
                group = match (action, &step.cause) {
                    (Action::Walk(walk), _) => self.env.graph[walk.kind].unit.name.into(),
                    (Action::Segment(segment), _) => segment.text.clone(),
                    (Action::Require(_), Cause::NeededBy(pass)) => pass.clone(),
                    (Action::Require(nodes), _) => nodes[0].name().clone(),
                    _ => "fixpoint".into(),
                };
                LazyCause::By(Cause::LastUse, &group)
            }
        };
        for free in frees {
            match *free {
                Free::Heap(node) if self.env.keeping => {
                    self.invalidator().mark_used(at.state, node)
                }
                Free::Heap(node) => {
                    (self.invalidator()).discard(at.state, node, EventKind::Free, cause)
                }
                Free::Foreign(_) if self.env.keeping => {}
                Free::Foreign(kind) => self.free_foreign_cache(kind, at)?,
            }
        }
        Ok(())
    }
}

/// Why `step` runs: because of `by` if that has an edge to it, and otherwise as planned.
pub(super) fn needed_by<'p>(step: &'p Step<'_>, by: Option<&'p Step<'_>>) -> LazyCause<'p> {
    match (step.pass(), by.and_then(Step::pass)) {
        (Some(pass), Some(by)) if by.node.reads.iter().any(|read| read.node == pass.node.id) => {
            LazyCause::By(Cause::NeededBy, by.node.name())
        }
        _ => LazyCause::Is(&step.cause),
    }
}

/// Whether `step` is an analysis, or a walk for analyses, with nothing left to compute.
#[inline(always)]
pub(super) fn is_done(graph: &Graph, step: &Step<'_>, state: &UnitState) -> bool {
    #[inline(never)]
    fn is_group_done(graph: &Graph, step: &Step<'_>, state: &UnitState) -> bool {
        let holds = |node: &&Node| node.is_analysis() && state.holds(graph, node);
        !step.ensures().is_empty() && step.ensures().iter().all(holds)
    }
    match &step.action {
        Action::Pass(pass) => {
            state.results.valid.contains(pass.node.slot) && pass.node.is_analysis()
        }
        _ => is_group_done(graph, step, state),
    }
}

/// The analyses of `job` that must run: those that are not valid, and that its step needs, directly
/// or through others that must run.
pub(super) fn due_analyses(graph: &Graph, job: &Job<'_>, state: &UnitState) -> Bits {
    let mut due = Bits::default();
    if is_done(graph, &job.step, state) {
        return due;
    }
    (job.step.needs.iter()).for_each(|&need| _ = due.insert(need));
    for (index, step) in job.analyses.iter().enumerate().rev() {
        if due.contains(index) {
            match is_done(graph, step, state) {
                true => due.remove(index),
                false => step.needs.iter().for_each(|&need| _ = due.insert(need)),
            }
        }
    }
    due
}

//! Runs a stage of several jobs: sets up the forms that are missing, and goes back for one that a
//! later job has undone.
//!
//! A fleeting form counts only if this very stage has set it up. Execution knows of such forms
//! nowhere else.

use super::changes::Changes;
use super::interpret::{due_analyses, is_done, needed_by};
use super::running::Frame;
use super::{Cursor, Interpreter, UnitState};
use crate::bits::Bits;
use crate::error::quoted;
use crate::graph::Graph;
use crate::plan::{Job, Stage, Step, each_pass};
use crate::{Error, ErrorKind, Result, Role};

/// How often a stage may go back for a form, beyond once for each of its jobs.
const SPARE_RETRIES: usize = 8;

impl<'a> Interpreter<'a> {
    #[inline(never)]
    pub(super) fn jobs_with_forms<const WATCHED: bool>(
        &mut self,
        frame: &Frame,
        stage: &'a Stage<'a>,
        at: &mut Cursor<'_>,
    ) -> Result<()> {
        let jobs = &stage.jobs[..];
        let last = jobs.len() - 1;
        // A lone goal is asked about first, so that a skip saves its forms too.
        let lone_goal = jobs[..last].iter().all(|job| !job.requested);
        if lone_goal && self.skips::<WATCHED>(&jobs[last], at) {
            return self.skip(std::slice::from_ref(stage), at);
        }

        let graph = self.env.graph;
        let mut progress = Progress {
            graph,
            jobs,
            reached: 0,
            ran: Bits::default(),
            since_retry: Vec::new(),
        };
        let mut consumers = progress.consumers(at.state);
        let (mut index, mut retries, mut renewed) = (0, 0, false);
        while let Some(job) = jobs.get(index) {
            let is_goal = progress.is_open_goal(index);
            let is_wanted =
                is_goal || consumers[index].is_some() && !progress.holds(index, at.state);
            let is_due = is_wanted && !at.state.is_removed;
            if is_due
                && due_forms(graph, job, at.state).any(|(form, _)| !progress.holds(form, at.state))
            {
                retries += 1;
                if retries > jobs.len() + SPARE_RETRIES {
                    return Err(progress.unsettled(index, at.state));
                }
                progress.since_retry.clear();
                (index, consumers) = (0, progress.consumers(at.state));
                continue;
            }
            if !is_due || is_goal && !lone_goal && self.skips::<WATCHED>(job, at) {
                self.skip_job(job, at)?;
            } else {
                let cause = needed_by(&job.step, consumers[index].filter(|_| !is_goal));
                let revision = at.state.revision;
                self.job::<WATCHED>(frame, job, Some(cause), at)?;
                let is_fleeting = job.step.ensures().iter().any(|form| form.flags.fleeting);
                renewed |= is_fleeting && !is_goal && at.state.revision != revision;
                progress.since_retry.push(index);
            }
            if is_due {
                progress.ran.insert(index);
            }
            index += 1;
            progress.reached = progress.reached.max(index);
        }
        if renewed {
            // Skipping the goal would skip this form too, which may change the unit once more.
            at.state.idle.clear();
        }
        self.free(&stage.frees, &jobs[last].step, at)
    }
}

/// Whether one of `changes` came from a fleeting form that a pass of `body` needs.
pub(super) fn renews_a_form(graph: &Graph, body: &[Stage<'_>], changes: &Changes) -> bool {
    let changers = changes.list(graph).into_iter().map(|change| change.changer);
    let mut found = false;
    for form in changers.filter(|changer| changer.flags.fleeting) {
        each_pass(body, &mut |pass| {
            found |= pass.node.reads.iter().any(|read| read.node == form.id);
        });
    }
    found
}

/// How far a stage has come.
struct Progress<'p, 'g> {
    graph: &'g Graph,
    jobs: &'p [Job<'g>],
    /// The goals before this job are done.
    reached: usize,
    ran: Bits,
    /// The jobs that ran since the stage last went back.
    since_retry: Vec<usize>,
}

impl<'p, 'g> Progress<'p, 'g> {
    fn is_open_goal(&self, index: usize) -> bool {
        self.jobs[index].requested && index >= self.reached
    }

    fn holds(&self, index: usize, state: &UnitState) -> bool {
        let mut forms = self.jobs[index].step.ensures().iter();
        let has_run = self.ran.contains(index);
        // Whether a lowered unit is up to date is for the walk that makes it to find out.
        forms.all(|form| match self.graph.is_beside(state.kind, form) {
            true => has_run && (form.def.role == Role::Lowering || state.holds(self.graph, form)),
            false => state.holds(self.graph, form) && (has_run || !form.flags.fleeting),
        })
    }

    /// For each job, a step that is still to run and needs its form.
    fn consumers(&self, state: &UnitState) -> Vec<Option<&'p Step<'g>>> {
        let mut consumers = vec![None; self.jobs.len()];
        for (index, job) in self.jobs.iter().enumerate().rev() {
            if self.is_open_goal(index) || consumers[index].is_some() && !self.holds(index, state) {
                due_forms(self.graph, job, state).for_each(|(form, by)| consumers[form] = Some(by));
            }
        }
        consumers
    }

    fn unsettled(&self, index: usize, state: &UnitState) -> Error {
        let forms = (self.since_retry.iter()).flat_map(|&index| self.jobs[index].step.ensures());
        let rivals = quoted(forms.map(|node| &**node.name()));
        let consumer = self.jobs[index].step.pass();
        let consumer = consumer.map_or(String::new(), |pass| format!(" of `{}`", pass.node.name()));
        let unit = &state.name;
        let message =
            format!("prerequisites{consumer} keep undoing each other on `{unit}`: {rivals}");
        Error::of(ErrorKind::Unsettled, message)
    }
}

/// The jobs whose forms are needed by the steps of `job` that must run, each with such a step.
fn due_forms<'p, 'g>(
    graph: &Graph,
    job: &'p Job<'g>,
    state: &UnitState,
) -> impl Iterator<Item = (usize, &'p Step<'g>)> + use<'p, 'g> {
    let mut due = due_analyses(graph, job, state);
    if !is_done(graph, &job.step, state) {
        due.insert(job.analyses.len());
    }
    let steps = job.steps().enumerate();
    let running = steps.filter(move |&(index, _)| due.contains(index));
    running.flat_map(|(_, step)| step.forms.iter().map(move |&form| (form, step)))
}

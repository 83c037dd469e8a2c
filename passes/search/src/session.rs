//! What every strategy works through: it spends the budget, judges candidates and keeps the best.
//!
//! A strategy takes results in the order of its requests, never in that of their arrival. Its
//! course therefore depends only on the seed.

use std::time::{Duration, Instant};

use passdag::Result;
use rustc_hash::FxHashMap;

use crate::failures::Failures;
use crate::flags::Flags;
use crate::job::{Job, Measure, Outcome, fingerprint};
use crate::judge::Judge;
use crate::pool::Pool;
use crate::process::{finish_despite_interruption, is_interrupted, timeout_after};
use crate::progress::{Point, Progress};

/// Only this many candidates that have lost behaviour are mentioned; the others are counted.
const MAX_NOTES: u64 = 3;

/// The share of `--time` that is left for trimming.
const TRIMMING_SHARE: f64 = 0.1;

/// How candidates are measured.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Model {
    /// Each is built by the user's own command.
    None,
    /// Workers compile them from saved modules, to the very objects that the user will get.
    Exact,
    /// Workers compile them from saved modules, but clang's code generator or a linker has the last
    /// word. The workers' sizes guide the search, and the user's command confirms its result.
    Approximate,
}

pub(crate) struct Session {
    pool: Pool,
    judge: Judge,
    pub failures: Failures,
    pub progress: Progress,
    /// Stands for all that results depend on, other than their jobs.
    salt: u64,
    budget: Budget,
    /// Candidates asked for, and then also those of trimming.
    pub evaluations: u64,
    pub rejected: u64,
    /// Candidates that were refused because they seemed to have lost behaviour.
    pub distrusted: u64,
    model: Model,
    /// The best order, as the model measures it.
    best: Option<Best>,
    /// The orders that have been the best, oldest first.
    history: Vec<String>,
    /// The best order that the user's command has built. It is never worse than the baseline.
    pub confirmed: Option<Best>,
    /// By how much the baseline's real cost exceeds its cost in the model.
    offset: f64,
    /// The verdicts on real builds, by the objects that the model gave for the same orders.
    verdicts: FxHashMap<u64, Option<f64>>,
    /// How many times the usual number of jobs must be open to fill the machine.
    pub width: usize,
}

#[derive(Default)]
struct Budget {
    evaluations: Option<u64>,
    /// When the present stage ends.
    deadline: Option<Duration>,
    /// When all must be over but the last replay.
    end: Option<Duration>,
}

/// An order that has been compiled whole, and has passed the test.
#[derive(Clone)]
pub(crate) struct Best {
    pub order: String,
    pub measure: Measure,
    pub cost: f64,
}

/// A job that has been handed in.
pub(crate) struct Ticket {
    key: u64,
    pub job: Job,
}

impl Session {
    pub(crate) fn new(
        pool: Pool,
        judge: Judge,
        failures: Failures,
        flags: &Flags,
        salt: u64,
        model: Model,
    ) -> Self {
        Self {
            pool,
            judge,
            failures,
            progress: Progress::new(flags.quiet),
            salt,
            budget: Budget::default(),
            evaluations: 0,
            rejected: 0,
            distrusted: 0,
            model,
            best: None,
            history: Vec::new(),
            confirmed: None,
            offset: 0.0,
            verdicts: FxHashMap::default(),
            width: flags.jobs().div_ceil(4),
        }
    }

    /// Measures the baseline and sets the budget. The result is the baseline as the model measures
    /// it, and as it really is.
    pub(crate) fn start(&mut self, order: &str, flags: &Flags) -> Result<(Best, Best)> {
        let (began, job) = (
            Instant::now(),
            Job::Replay {
                order: order.into(),
            },
        );
        self.pool.state().timeout = flags.timeout.unwrap_or(Duration::MAX);
        // An earlier run's result would not tell how long compiling takes.
        let measure = match self.rerun(&job)?.ok_or("interrupted")? {
            Outcome::Measured(measure) => measure,
            Outcome::Failed(why) => Err(format!("the starting order does not compile: {why}"))?,
            Outcome::Idle => unreachable!("only a function's job can be idle"),
        };
        let took = began.elapsed();
        self.pool.state().timeout = flags.timeout.unwrap_or(timeout_after(took));
        let verdict = self.judge.evaluate(&measure)?;
        let cost = verdict.map_err(|why| format!("with the starting order, {why}"))?;
        let key = self.judge.key(&measure);
        let known = self.pool.state().journal.verdict(key).flatten();
        let cost = known.unwrap_or(cost);
        if known.is_none() && self.judge.has_commands() {
            self.pool.state().journal.add_verdict(key, Some(cost))?;
        }
        let real = Best {
            order: order.into(),
            measure,
            cost,
        };
        let (mut start, mut evaluation) = (real.clone(), took);
        if self.model == Model::Approximate {
            let began = Instant::now();
            start.measure = match self.rerun(&self.model_job(order))?.ok_or("interrupted")? {
                Outcome::Measured(measure) => measure,
                Outcome::Failed(why) => Err(format!(
                    "the search's own workers cannot compile this: {why}"
                ))?,
                Outcome::Idle => unreachable!("only a function's job can be idle"),
            };
            evaluation = began.elapsed();
            if !self.scores() {
                start.cost = start.measure.size() as f64;
            }
            self.verdicts.insert(start.measure.identity(), Some(cost));
        }
        self.offset = real.cost - start.cost;
        (self.best, self.confirmed) = (Some(start.clone()), Some(real.clone()));
        self.plot(real.cost);

        self.budget.evaluations = flags.evals;
        if let Some(time) = flags.time_limit() {
            let end = time.saturating_sub(took + evaluation).max(time / 2);
            let trimming = time
                .mul_f64(TRIMMING_SHARE)
                .max(evaluation * 4)
                .min(end / 3);
            self.budget.end = Some(end);
            self.budget.deadline = Some(if flags.no_trim { end } else { end - trimming });
        }
        Ok((start, real))
    }

    /// The best order of the earlier runs of this state.
    pub(crate) fn resumed_best(&self) -> Option<String> {
        self.pool.state().journal.best().map(str::to_owned)
    }

    /// Makes sure that the result is no worse than an earlier search's `order`. It gives false if
    /// that order no longer compiles, fails the test or has lost behaviour.
    pub(crate) fn consider(&mut self, order: &str) -> Result<bool> {
        let is_sound = self.check(&self.model_job(order), f64::INFINITY)?.is_some();
        if is_sound && self.model == Model::Approximate {
            self.confirm(order)?;
        }
        Ok(is_sound)
    }

    /// The size that the user's command gives with the best order that it is known for.
    pub(crate) fn size_so_far(&self) -> u64 {
        let known = match self.model {
            Model::Approximate => &self.confirmed,
            Model::None | Model::Exact => &self.best,
        };
        known
            .as_ref()
            .expect("the search has started")
            .measure
            .size()
    }

    fn model_job(&self, order: &str) -> Job {
        let (order, rest) = (order.to_owned(), String::new());
        match self.model {
            Model::None => Job::Replay { order },
            Model::Exact | Model::Approximate => Job::Whole {
                prefix: order,
                rest,
            },
        }
    }

    /// Gives `stage` this share of the time and of the evaluations that are left.
    pub(crate) fn phase<T>(&mut self, share: f64, stage: impl FnOnce(&mut Self) -> T) -> T {
        let (spent, outer) = (self.evaluations, self.budget.evaluations);
        let part = |most: u64| spent + (most.saturating_sub(spent) as f64 * share) as u64;
        self.budget.evaluations = outer.map(part);
        let result = self.within(share, stage);
        self.budget.evaluations = outer;
        result
    }

    /// Whether [`submit`](Self::submit) would refuse a new job.
    pub(crate) fn is_spent(&self) -> bool {
        let is_counted_out = self
            .budget
            .evaluations
            .is_some_and(|most| self.evaluations >= most);
        is_counted_out || is_interrupted() || self.is_late()
    }

    /// Ends the search proper. Trimming gets the time that is left, or a number of evaluations.
    pub(crate) fn start_trimming(&mut self) {
        self.progress.stage = "trimming";
        let more = |spent: u64| self.evaluations + spent.saturating_mul(2).max(500);
        self.budget.evaluations = self.budget.evaluations.map(|_| more(self.evaluations));
        self.budget.deadline = self.budget.end;
        self.pool.clear();
    }

    /// Gives `stage` this share of the time that is left.
    pub(crate) fn within<T>(&mut self, share: f64, stage: impl FnOnce(&mut Self) -> T) -> T {
        let (now, outer) = (self.elapsed(), self.budget.deadline);
        self.budget.deadline = outer.map(|end| now + end.saturating_sub(now).mul_f64(share));
        let result = stage(self);
        self.budget.deadline = outer;
        self.pool.clear();
        result
    }

    /// Drops the jobs that have not started.
    pub(crate) fn forget_queued(&self) {
        self.pool.clear();
    }

    /// Whether costs are the user's scores, which no single function can tell.
    pub(crate) fn scores(&self) -> bool {
        self.judge.scores()
    }

    /// Whether each winner has passed a `--test`.
    pub(crate) fn tests(&self) -> bool {
        self.judge.tests()
    }

    pub(crate) fn elapsed(&self) -> Duration {
        self.pool.state().journal.elapsed()
    }

    /// Hands in a job, unless the budget is spent.
    pub(crate) fn submit(&mut self, job: Job) -> Option<Ticket> {
        let key = fingerprint(&(self.salt, &job));
        let is_spent = self
            .budget
            .evaluations
            .is_some_and(|most| self.evaluations >= most);
        let is_known = self.pool.state().journal.result(key).is_some();
        if is_spent || is_interrupted() || (self.is_late() && !is_known) {
            return None;
        }
        self.evaluations += 1;
        self.pool.submit(key, &job);
        Some(Ticket { key, job })
    }

    /// The outcome of a job, unless time runs out first.
    pub(crate) fn wait(&mut self, ticket: &Ticket) -> Result<Option<Outcome>> {
        self.await_key(ticket.key, &ticket.job, true)
    }

    /// Measures each job, as far as the budget goes.
    pub(crate) fn measure_all(&mut self, jobs: Vec<Job>) -> Result<Vec<Option<Measure>>> {
        let tickets = Vec::from_iter(jobs.into_iter().map(|job| self.submit(job)));
        let wait = |ticket: &Option<Ticket>| match ticket {
            Some(ticket) => Ok(self.wait(ticket)?.and_then(Outcome::measure)),
            None => Ok(None),
        };
        let measures = tickets.iter().map(wait).collect();
        // Those that time has run out for must not hold up the next job.
        self.pool.clear();
        measures
    }

    /// Measures and [judges](Self::judge) a job, whatever the budget says.
    pub(crate) fn check(&mut self, job: &Job, bar: f64) -> Result<Option<(f64, Measure)>> {
        let Some(measure) = self.measure(job)? else {
            return Ok(None);
        };
        Ok(self.judge(job, &measure, bar)?.map(|cost| (cost, measure)))
    }

    fn measure(&mut self, job: &Job) -> Result<Option<Measure>> {
        let key = fingerprint(&(self.salt, job));
        if is_interrupted() {
            return Ok(None);
        }
        self.pool.submit(key, job);
        Ok(self.await_key(key, job, false)?.and_then(Outcome::measure))
    }

    /// As [`check`](Self::check), unless that would start a compiler when all time is up.
    pub(crate) fn check_in_time(&mut self, job: &Job, bar: f64) -> Result<Option<(f64, Measure)>> {
        let is_over = self.budget.end.is_some_and(|end| self.elapsed() >= end);
        let key = fingerprint(&(self.salt, job));
        if is_over && self.pool.state().journal.result(key).is_none() {
            return Ok(None);
        }
        self.check(job, bar)
    }

    /// The cost of a whole order, if that is at most `bar` and the order passes the test.
    pub(crate) fn judge(&mut self, job: &Job, measure: &Measure, bar: f64) -> Result<Option<f64>> {
        let size = measure.size();
        if !self.scores() && size as f64 > bar {
            return Ok(None);
        }
        if let Some(lost) = measure.lost.as_ref().filter(|_| !self.judge.tests()) {
            self.distrusted += 1;
            if self.distrusted <= MAX_NOTES {
                (self.progress).note(&format!(
                    "refused a candidate in which {lost}; only a --test could accept it"
                ));
            }
            return Ok(None);
        }
        let Some(cost) = self.verdict(job, measure)? else {
            self.rejected += 1;
            return Ok(None);
        };
        let order = job.order();
        let best = self.best.as_mut().expect("the search has started");
        if cost < best.cost {
            self.pool.state().journal.add_best(&order)?;
            self.history.push(order.clone());
            *best = Best {
                order,
                measure: measure.clone(),
                cost,
            };
            self.plot(cost + self.offset);
        }
        Ok(Some(cost).filter(|&cost| cost <= bar))
    }

    /// Puts a trimmed order in the place of the best, if it is as good.
    pub(crate) fn prefer(&mut self, job: &Job) -> Result<()> {
        let bar = self.best.as_ref().expect("the search has started").cost;
        if let Some((cost, measure)) = self.check_in_time(job, bar)? {
            self.pool.state().journal.add_best(&job.order())?;
            self.best = Some(Best {
                order: job.order(),
                measure,
                cost,
            });
        }
        Ok(())
    }

    /// The best order, as the user's command builds it, or else the `baseline`.
    pub(crate) fn finish(&mut self, baseline: &Best) -> Result<Best> {
        self.pool.clear();
        let best = self.best.clone().expect("the search has started");
        if self.model == Model::Approximate && !self.judge.has_commands() {
            finish_despite_interruption();
        }
        if is_interrupted() && self.model != Model::Approximate {
            self.confirmed = Some(best);
        } else if !self.history.is_empty()
            && self
                .confirm(&best.order)?
                .is_none_or(|cost| cost >= baseline.cost)
        {
            // The model has misled the search at some point, so two earlier winners get a chance.
            for place in [self.history.len() / 2, self.history.len() / 4] {
                self.confirm(&self.history[place].clone())?;
            }
        }
        let best = self
            .confirmed
            .clone()
            .filter(|best| best.cost < baseline.cost);
        let best = best.unwrap_or_else(|| baseline.clone());
        self.plot(best.cost);
        self.progress.end();
        Ok(best)
    }

    /// Builds `order` with the user's command, and gives its cost if it passes the test.
    fn confirm(&mut self, order: &str) -> Result<Option<f64>> {
        let (order, job) = (
            order.to_owned(),
            Job::Replay {
                order: order.into(),
            },
        );
        let Some(measure) = self.measure(&job)? else {
            return Ok(None);
        };
        let verdict = self.verdict(&job, &measure)?;
        let bar = self
            .confirmed
            .as_ref()
            .expect("the search has started")
            .cost;
        if let Some(cost) = verdict.filter(|&cost| cost <= bar) {
            self.confirmed = Some(Best {
                order,
                measure,
                cost,
            });
        }
        Ok(verdict)
    }

    /// The cost of a candidate, unless it fails the user's commands.
    fn verdict(&mut self, job: &Job, measure: &Measure) -> Result<Option<f64>> {
        if !self.judge.has_commands() {
            return Ok(Some(measure.size() as f64));
        }
        if self.model == Model::Approximate && !matches!(job, Job::Replay { .. }) {
            let real = match self.verdicts.get(&measure.identity()) {
                Some(&known) => known,
                None => self.confirm(&job.order())?,
            };
            self.verdicts.insert(measure.identity(), real);
            return Ok(real.map(|cost| {
                if self.scores() {
                    cost
                } else {
                    measure.size() as f64
                }
            }));
        }
        let key = self.judge.key(measure);
        if let Some(known) = self.pool.state().journal.verdict(key) {
            return Ok(known);
        }
        if !self.judge.has_objects(measure) {
            self.rerun(&Job::Replay { order: job.order() })?;
        }
        if self.scores() {
            // The command may be timing something.
            self.pool.settle();
        }
        let verdict = match self.judge.has_objects(measure) {
            true => self.judge.evaluate(measure)?.ok(),
            false => None,
        };
        if !is_interrupted() {
            self.pool.state().journal.add_verdict(key, verdict)?;
        }
        Ok(verdict)
    }

    /// Runs a job even if its outcome is known.
    fn rerun(&mut self, job: &Job) -> Result<Option<Outcome>> {
        let key = fingerprint(&(self.salt, job, self.pool.state().journal.len()));
        self.pool.submit(key, job);
        self.await_key(key, job, false)
    }

    fn await_key(&mut self, key: u64, job: &Job, may_be_late: bool) -> Result<Option<Outcome>> {
        loop {
            let is_over = is_interrupted() || (may_be_late && self.is_late());
            let outcome = match is_over {
                true => self.pool.state().journal.result(key).cloned(),
                false => self.pool.poll(key)?,
            };
            self.progress.show(self.elapsed(), self.evaluations);
            match &outcome {
                Some(Outcome::Failed(why)) if self.best.is_some() => self.set_aside(job, why)?,
                Some(Outcome::Measured(measure))
                    if matches!(job, Job::Whole { .. } | Job::Replay { .. }) =>
                {
                    self.judge.rotate(measure);
                }
                _ => {}
            }
            if outcome.is_some() || is_over {
                return Ok(outcome);
            }
        }
    }

    fn set_aside(&mut self, job: &Job, why: &str) -> Result<()> {
        if let Some(folder) = self.failures.add(&job.order(), why)? {
            let (cause, folder) = (why.lines().next().unwrap_or_default(), folder.display());
            (self.progress).note(&format!("set a candidate aside ({cause}): see {folder}"));
        }
        Ok(())
    }

    fn is_late(&self) -> bool {
        (self.budget.deadline).is_some_and(|deadline| self.elapsed() >= deadline)
    }

    fn plot(&mut self, cost: f64) {
        let evaluations = self.evaluations;
        self.progress.points.push(Point { evaluations, cost });
    }
}

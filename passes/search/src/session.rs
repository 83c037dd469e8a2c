//! What every strategy works through: it spends the budget, judges candidates and keeps the best.
//!
//! A strategy takes results in the order of its requests, never in that of their arrival. Its
//! course therefore depends only on the seed.

use std::time::{Duration, Instant};

use passdag::Result;

use crate::failures::Failures;
use crate::flags::Flags;
use crate::job::{Job, Measure, Outcome, fingerprint};
use crate::judge::Judge;
use crate::pool::Pool;
use crate::process::{is_interrupted, timeout_after};
use crate::progress::{Point, Progress};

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
    pub best: Option<Best>,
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
            best: None,
            width: flags.jobs().div_ceil(4),
        }
    }

    /// Measures the order that the search starts from, and sets the budget.
    pub(crate) fn start(&mut self, order: &str, flags: &Flags) -> Result<Best> {
        let (began, job) = (
            Instant::now(),
            Job::Replay {
                order: order.into(),
            },
        );
        let earlier = self.pool.state().journal.best().map(str::to_owned);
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
        let start = Best {
            order: order.into(),
            measure,
            cost,
        };
        self.best = Some(start.clone());
        self.plot(cost);

        if let Some(order) = earlier {
            self.check(&Job::Replay { order }, cost)?;
        }
        self.budget.evaluations = flags.evals;
        if let Some(time) = flags.time() {
            let end = time.saturating_sub(took * 2).max(time / 2);
            let share = flags.compiler.trimming_share();
            let trimming = time.mul_f64(share).max(took * 4).min(end / 3);
            self.budget.end = Some(end);
            self.budget.deadline = Some(if flags.no_trim { end } else { end - trimming });
        }
        Ok(start)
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
        tickets.iter().map(wait).collect()
    }

    /// Measures and [judges](Self::judge) a job, whatever the budget says.
    pub(crate) fn check(&mut self, job: &Job, bar: f64) -> Result<Option<(f64, Measure)>> {
        let key = fingerprint(&(self.salt, job));
        if is_interrupted() {
            return Ok(None);
        }
        self.pool.submit(key, job);
        let Some(measure) = self.await_key(key, job, false)?.and_then(Outcome::measure) else {
            return Ok(None);
        };
        Ok(self.judge(job, &measure, bar)?.map(|cost| (cost, measure)))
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
        let Some(cost) = self.verdict(job, measure)? else {
            self.rejected += 1;
            return Ok(None);
        };
        let order = job.order();
        let best = self.best.as_mut().expect("the search has started");
        if cost < best.cost {
            self.pool.state().journal.add_best(&order)?;
            *best = Best {
                order,
                measure: measure.clone(),
                cost,
            };
            self.plot(cost);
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

    /// The best order, compiled as the user will compile it, or else `start`.
    pub(crate) fn finish(&mut self, start: &Best) -> Result<Best> {
        self.pool.clear();
        let mut best = self.best.clone().expect("the search has started");
        if best.cost >= start.cost {
            best = start.clone();
        } else {
            let job = Job::Replay {
                order: best.order.clone(),
            };
            match self.check(&job, start.cost)? {
                Some((cost, measure)) => (best.cost, best.measure) = (cost, measure),
                None if is_interrupted() => {}
                None => best = start.clone(),
            }
        }
        self.plot(best.cost);
        self.progress.end();
        Ok(best)
    }

    fn verdict(&mut self, job: &Job, measure: &Measure) -> Result<Option<f64>> {
        if !self.judge.has_commands() {
            return Ok(Some(measure.size() as f64));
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
                Some(Outcome::Measured(measure)) if !matches!(job, Job::Function(_)) => {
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

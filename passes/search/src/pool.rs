//! Threads that each drive one compiler, and record every result the moment that it is in.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};
use passdag::workers::Limit;
use passdag::{Error, Result};
use rustc_hash::FxHashSet;

use crate::job::{Job, Outcome};
use crate::journal::Journal;
use crate::process::is_interrupted;

/// A compiler, as one thread uses it.
pub(crate) trait Evaluator: Send {
    /// An error is the search's own, such as a full disk; the candidate's is an outcome.
    fn evaluate(&mut self, job: &Job, limit: Limit<'_>) -> Result<Outcome>;

    /// Learns of earlier runs, on behalf of all threads.
    fn recall(&self, _journal: &Journal) {}
}

pub(crate) struct Pool {
    shared: Arc<Shared>,
    threads: Vec<JoinHandle<()>>,
}

struct Shared {
    state: Mutex<State>,
    changed: Condvar,
    closing: AtomicBool,
}

pub(crate) struct State {
    pub journal: Journal,
    pub timeout: Duration,
    queue: VecDeque<(u64, Job)>,
    /// The jobs that are queued or running.
    open: FxHashSet<u64>,
    error: Option<Error>,
}

impl Pool {
    pub(crate) fn new(journal: Journal, evaluators: Vec<Box<dyn Evaluator>>) -> Result<Self> {
        let state = State {
            journal,
            timeout: Duration::MAX,
            queue: VecDeque::new(),
            open: FxHashSet::default(),
            error: None,
        };
        let shared = Arc::new(Shared {
            state: Mutex::new(state),
            changed: Condvar::new(),
            closing: AtomicBool::new(false),
        });
        let mut pool = Self {
            shared,
            threads: Vec::new(),
        };
        for evaluator in evaluators {
            let shared = pool.shared.clone();
            let thread = std::thread::Builder::new().spawn(move || shared.serve(evaluator))?;
            pool.threads.push(thread);
        }
        Ok(pool)
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.shared.state.lock()
    }

    /// Queues `job`, unless that has been done.
    pub(crate) fn submit(&self, key: u64, job: &Job) {
        let mut state = self.state();
        if state.journal.result(key).is_none() && state.open.insert(key) {
            state.queue.push_back((key, job.clone()));
            self.shared.changed.notify_all();
        }
    }

    /// The outcome of a job, if it is in or comes soon.
    pub(crate) fn poll(&self, key: u64) -> Result<Option<Outcome>> {
        let mut state = self.state();
        if state.journal.result(key).is_none() && state.error.is_none() {
            (self.shared.changed).wait_for(&mut state, Duration::from_millis(50));
        }
        state.error.clone().map_or(Ok(()), Err)?;
        Ok(state.journal.result(key).cloned())
    }

    /// Forgets the jobs that have not started.
    pub(crate) fn clear(&self) {
        let state = &mut *self.state();
        for (key, _) in state.queue.drain(..) {
            state.open.remove(&key);
        }
    }

    /// Waits until no compiler runs.
    pub(crate) fn settle(&self) {
        let is_busy = |state: &mut State| !state.open.is_empty();
        self.shared.changed.wait_while(&mut self.state(), is_busy);
    }
}

impl Shared {
    fn serve(&self, mut evaluator: Box<dyn Evaluator>) {
        let mut state = self.state.lock();
        while !self.closing.load(Ordering::Relaxed) {
            let Some((key, job)) = state.queue.pop_front() else {
                self.changed.wait(&mut state);
                continue;
            };
            let is_cancelled = || self.closing.load(Ordering::Relaxed) || is_interrupted();
            let limit = Limit::new(state.timeout).or_until(&is_cancelled);
            let outcome = MutexGuard::unlocked(&mut state, || evaluator.evaluate(&job, limit));
            let recorded = outcome.and_then(|outcome| match outcome {
                // The compiler was stopped from outside, so the candidate is not to blame.
                Outcome::Failed(_) if is_cancelled() => Ok(()),
                outcome => state.journal.add_result(key, outcome),
            });
            state.error = state.error.take().or(recorded.err());
            state.open.remove(&key);
            self.changed.notify_all();
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        let state = self.state();
        self.shared.closing.store(true, Ordering::Relaxed);
        drop(state);
        self.shared.changed.notify_all();
        for thread in self.threads.drain(..) {
            thread.join().ok();
        }
    }
}

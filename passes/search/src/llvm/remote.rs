//! The search's end of a long-lived worker process, and the messages that the two exchange.

use std::io;
use std::process::Command;
use std::sync::Arc;

use parking_lot::Mutex;
use passdag::workers::{Limit, Stop, Worker};
use passdag::{Error, Result};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::build::{self, Build};
use crate::job::{Compiled, Job, Outcome};
use crate::journal::Journal;
use crate::judge::ObjectStore;
use crate::pool::Evaluator;
use crate::process::{cause, own_program};

/// The variable that makes `search` a worker.
pub(crate) const WORKER: &str = "PASSDAG_SEARCH_WORKER";

/// What a worker says about a job.
#[derive(Serialize, Deserialize)]
pub(super) enum Report {
    /// The passes have led to IR with this hash. It is told what that compiles to, if that is known.
    Reached(u64),
    /// It was not known.
    Compiled(Compiled),
    Done(Outcome),
    /// The worker cannot go on, through no fault of the candidate.
    Stuck(String),
}

/// What each IR compiles to. Whoever is finding out holds the inner lock, and the others wait.
pub(super) type Objects = Mutex<FxHashMap<u64, Arc<Mutex<Option<Compiled>>>>>;

/// The first message to a worker.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Assignment {
    pub inputs: Vec<std::ffi::OsString>,
    /// The order whose behaviour a candidate must keep.
    pub baseline: String,
    /// Whether the objects stand for a linked program.
    pub is_link: bool,
    /// Where to leave objects for the user's commands.
    pub store: ObjectStore,
}

pub(super) struct Remote {
    pub assignment: Assignment,
    pub objects: Arc<Objects>,
    /// The user's commands and the place for what they write, if only they give the real result.
    pub builds: Option<(Vec<Build>, ObjectStore)>,
    pub worker: Option<Worker>,
}

impl Remote {
    /// The worker gets the search's own arguments, and so reads the inputs in the same way.
    fn spawn(&self) -> io::Result<Worker> {
        let mut command = Command::new(own_program()?);
        command.args(std::env::args_os().skip(1)).env(WORKER, "1");
        let mut worker = Worker::spawn(command)?;
        // If it has died already, its first job finds that out.
        worker.send(&self.assignment, &[]).ok();
        Ok(worker)
    }

    fn exchange(&self, worker: &mut Worker, job: &Job, limit: Limit<'_>) -> Result<Report, Stop> {
        worker.send(job, &[])?;
        let mut report = worker.receive(limit)?.0;
        while let Report::Reached(ir) = report {
            let entry = self.objects.lock().entry(ir).or_default().clone();
            let mut known = entry.lock();
            worker.send(&*known, &[])?;
            if known.is_none() {
                match worker.receive(limit)?.0 {
                    Report::Compiled(compiled) => *known = Some(compiled),
                    other => return Ok(other),
                }
            }
            drop(known);
            report = worker.receive(limit)?.0;
        }
        Ok(report)
    }
}

impl Evaluator for Remote {
    fn evaluate(&mut self, job: &Job, limit: Limit<'_>) -> Result<Outcome> {
        if let (Job::Replay { order }, Some((builds, store))) = (job, &self.builds) {
            return build::measure(builds, order, store, limit);
        }
        let mut worker = match self.worker.take() {
            Some(worker) => worker,
            None => (self.spawn()).map_err(|error| format!("cannot start a worker: {error}"))?,
        };
        match self.exchange(&mut worker, job, limit) {
            Ok(Report::Done(outcome)) => {
                self.worker = Some(worker);
                Ok(outcome)
            }
            Ok(Report::Stuck(why)) => Err(Error::new(why)),
            Ok(_) => Err("a worker answered out of turn".into()),
            Err(stop) => {
                let (status, messages) = worker.end();
                let status = if stop == Stop::Exited {
                    Ok(status)
                } else {
                    Err(stop)
                };
                Ok(Outcome::Failed(format!(
                    "{}\n{messages}",
                    cause(status, limit)
                )))
            }
        }
    }

    fn recall(&self, journal: &Journal) {
        let known = |compiled: Compiled| (compiled.ir, Arc::new(Mutex::new(Some(compiled))));
        self.objects.lock().extend(journal.compiled().map(known));
    }
}

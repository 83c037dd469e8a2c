//! The search's end of a long-lived worker process, and the messages that the two exchange.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use parking_lot::Mutex;
use passdag::workers::{Limit, Stop, Worker};
use passdag::{Error, Result};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::job::{Compiled, Job, Outcome};
use crate::journal::Journal;
use crate::pool::Evaluator;
use crate::process::cause;

/// The variable that makes `search` a worker. Its value is the folder for objects.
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

pub(super) struct Remote {
    scratch: PathBuf,
    objects: Arc<Objects>,
    worker: Option<Worker>,
}

impl Remote {
    pub(super) fn new(scratch: &Path, objects: &Arc<Objects>) -> Self {
        Self {
            scratch: scratch.into(),
            objects: objects.clone(),
            worker: None,
        }
    }

    /// The worker gets the search's own arguments, and so reads the inputs in the same way.
    fn spawn(&self) -> io::Result<Worker> {
        // This name still leads to the program after an upgrade has replaced its file.
        let program = match cfg!(target_os = "linux") {
            true => "/proc/self/exe".into(),
            false => std::env::current_exe()?,
        };
        let mut command = Command::new(program);
        command
            .args(std::env::args_os().skip(1))
            .env(WORKER, &self.scratch);
        Worker::spawn(command)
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

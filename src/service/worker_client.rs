//! The supervisor's end of the worker: sends it requests, and explains why it has ended.

use std::io;
use std::os::fd::RawFd;
use std::time::Duration;

use super::messages::{Reply, Request, Task};
use super::pass_stack::PassStack;
use super::rpc::{Fault, Kind, Outcome};
use super::streams;
use super::worker::{self, Setup};
use crate::workers::{Limit, Output, Stop, Worker};

pub(super) struct WorkerClient<'d> {
    setup: Setup<'d>,
    stack: &'static PassStack,
    /// The protocol's input and output.
    streams: [RawFd; 2],
    worker: Option<Worker>,
}

/// The worker has ended, and all its managers with it.
pub(super) struct WorkerExit {
    pub(super) fault: Fault,
    /// Whether it had begun the request. If not, the request is not to blame.
    pub(super) had_begun: bool,
}

impl<'d> WorkerClient<'d> {
    pub(super) fn new(setup: Setup<'d>, input: RawFd, output: RawFd) -> io::Result<Self> {
        Ok(Self {
            setup,
            stack: PassStack::new()?,
            streams: [input, output],
            worker: None,
        })
    }

    /// Starts a worker unless there is one.
    pub(super) fn start(&mut self) -> Outcome<()> {
        if self.worker.is_none() {
            let work = |channel| worker::main(self.setup, self.stack, channel);
            let cannot = |error| Kind::Failed.fault(format!("cannot start a process: {error}"));
            self.worker = Some(Worker::fork(&self.streams, work).map_err(cannot)?);
        }
        Ok(())
    }

    /// Has the worker drop a handle's manager. If the worker is dead, the next request finds out.
    pub(super) fn drop_manager(&mut self, handle: u64) {
        if let Some(worker) = &mut self.worker {
            let task = Task::Drop;
            worker.send(&Request { handle, task }, &[]).ok();
        }
    }

    /// Sends a request to the worker, which must have been [started](Self::start).
    pub(super) fn request(
        &mut self,
        request: &Request,
        bytes: &[u8],
        timeout: Duration,
        output: Output,
    ) -> Result<(Reply, Vec<u8>), WorkerExit> {
        let mut worker = self.worker.take().expect("it was started");
        self.stack.reset(false);
        worker.set_output(output);
        let client_is_gone = || streams::is_closed(self.streams[1]);
        let limit = Limit::new(timeout).or_until(&client_is_gone);
        match worker
            .send(request, bytes)
            .and_then(|()| worker.receive(limit))
        {
            Ok(reply) => {
                self.worker = Some(worker);
                Ok(reply)
            }
            Err(stop) => Err(self.diagnose(worker, stop, timeout)),
        }
    }

    /// What the latest request printed, if its output was [kept](Output::Kept).
    pub(super) fn take_printed(&mut self) -> Vec<u8> {
        self.worker
            .as_mut()
            .map_or(Vec::new(), Worker::take_printed)
    }

    fn diagnose(&self, worker: Worker, stop: Stop, timeout: Duration) -> WorkerExit {
        let (status, printed) = worker.end();
        let place = self.stack.innermost();
        let (who, on) = match &place {
            Some((pass, unit)) => (format!("pass `{pass}`"), format!(" on `{unit}`")),
            None => ("the request".to_owned(), String::new()),
        };
        let fault = match stop {
            Stop::TimedOut => {
                let seconds = timeout.as_secs_f64();
                Kind::TimeLimit.fault(format!("{who} exceeded the time limit of {seconds} s{on}"))
            }
            Stop::Cancelled => Kind::TimeLimit.fault("the client is gone"),
            Stop::Exited => {
                // LLVM's fatal errors, failed assertions and Rust's stack overflows give a cause.
                let is_cause = |line: &&str| {
                    let marks = ["ERROR", "Assertion", "fatal", "terminate called"];
                    marks.iter().any(|mark| line.contains(mark))
                };
                let cause = printed.lines().rfind(is_cause);
                let cause = cause.map_or(String::new(), |line| format!(": {line:.400}"));
                Kind::Crash.fault(format!("{who} crashed{on} with {status}{cause}"))
            }
        };
        WorkerExit {
            had_begun: self.stack.has_begun() || fault.kind == Kind::TimeLimit,
            fault: Fault { place, ..fault },
        }
    }
}

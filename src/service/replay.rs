//! Gives a handle a manager when it needs one: after a fork, an undo, an eviction or a crash.

use std::rc::Rc;
use std::time::Duration;

use super::handle::{Checkpoint, Handle, Resident};
use super::messages::{Done, Request, Task};
use super::rpc::{Fault, Kind, Outcome};
use super::supervisor::Service;
use crate::workers::Output;

/// How often a request is sent when the worker dies before it begins.
const ATTEMPTS: usize = 3;
/// A manager is made anew after this many runs. That bounds a replay, and what the IR never frees.
pub(super) const RUNS_PER_MANAGER: u32 = 1024;
/// Until it is measured, an IR's memory is estimated as this many times its stored size, plus a manager's own.
const GROWTH: usize = 32;
const MANAGER_BYTES: usize = 256 << 10;

/// A request that failed.
pub(super) struct Failure {
    pub(super) fault: Fault,
    /// Whether the request is not to blame, so that another try may succeed.
    pub(super) is_transient: bool,
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        let is_transient = false;
        Self {
            fault,
            is_transient,
        }
    }
}

type Attempt<T> = Result<T, Failure>;

/// Calls `attempt` until it succeeds or is to blame.
pub(super) fn retrying<T>(mut attempt: impl FnMut() -> Attempt<T>) -> Outcome<T> {
    for _ in 1..ATTEMPTS {
        match attempt() {
            Err(failure) if failure.is_transient => {}
            result => return result.map_err(|failure| failure.fault),
        }
    }
    attempt().map_err(|failure| failure.fault)
}

impl Service<'_> {
    /// Has the worker do `task` on the handle's present state. The limit is for the task alone.
    pub(super) fn work(
        &mut self,
        id: u64,
        task: &Task,
        limit: Duration,
        output: Output,
    ) -> Outcome<(Done, Vec<u8>)> {
        self.current = id;
        retrying(|| {
            self.rebuild(id).map_err(
                |Failure {
                     fault,
                     is_transient,
                 }| {
                    self.unload(id);
                    let message = format!("while the handle was rebuilt, {}", fault.message);
                    Failure {
                        is_transient: is_transient || fault.kind == Kind::Crash,
                        fault: Fault { message, ..fault },
                    }
                },
            )?;
            self.request(id, task.clone(), &[], limit, output)
        })
    }

    /// Sends one request, and takes note of what became of the managers.
    pub(super) fn request(
        &mut self,
        handle: u64,
        task: Task,
        bytes: &[u8],
        limit: Duration,
        output: Output,
    ) -> Attempt<(Done, Vec<u8>)> {
        self.worker.start()?;
        self.has_grown = true;
        let request = Request { handle, task };
        let (reply, bytes) = match self.worker.request(&request, bytes, limit, output) {
            Ok(reply) => reply,
            Err(exit) => {
                self.totals.restarts += 1;
                self.handles
                    .values_mut()
                    .for_each(|each| each.resident = None);
                let (fault, is_transient) = (exit.fault, !exit.had_begun);
                return Err(Failure {
                    fault,
                    is_transient,
                });
            }
        };
        if output != Output::Hidden {
            self.diagnostics.extend(reply.diagnostics);
        }
        self.totals.hits += reply.reuses;
        self.totals.evictions += reply.evictions;
        for (id, bytes) in reply.measured {
            if let Some(resident) = self
                .handles
                .get_mut(&id)
                .and_then(|other| other.resident.as_mut())
            {
                resident.measured_bytes = bytes;
            }
        }
        if let Some(handle) = self.handles.get_mut(&handle) {
            let both = handle.resident.take().zip(reply.result_bytes);
            handle.resident = both.map(|(resident, result_bytes)| Resident {
                result_bytes,
                ..resident
            });
        }
        Ok((reply.result?, bytes))
    }

    fn rebuild(&mut self, id: u64) -> Attempt<()> {
        if self.handles[&id].resident.is_some() {
            return Ok(());
        }
        let (start, steps) = self.handles[&id].replay_path();
        self.load(id, start.as_deref())?;
        for (index, step) in steps.iter().enumerate() {
            if step.after_restore.is_some() && index > 0 {
                let checkpoint = self.save(id, step.depth - 1)?;
                let lost = || Kind::Failed.fault("a checkpoint could not be made again");
                self.load(id, Some(&*checkpoint.ok_or_else(lost)?))?;
            }
            // The machine may be busier than it was.
            let limit = self.flags.time_limit + Duration::from_secs_f32(10.0 * step.seconds);
            self.request(id, step.text.task.clone(), &[], limit, Output::Hidden)?;
            self.totals.replays += 1;
        }
        if let (Some(resident), false) = (&mut self.entry(id).resident, steps.is_empty()) {
            resident.just_restored = None;
            // A state that was returned to once is likely to be returned to again.
            self.save_present(id);
            if self.handles[&id].resident.is_none() {
                return Err(Kind::Crash.fault("saving the IR crashed").into());
            }
        }
        Ok(())
    }

    /// Makes the manager from a checkpoint, or else from the origin.
    fn load(&mut self, id: u64, checkpoint: Option<&Checkpoint>) -> Attempt<()> {
        let origin = self.handles[&id].origin.clone();
        let (saved, bytes) = match checkpoint {
            Some(checkpoint) => (Some(&checkpoint.saved), &checkpoint.bytes),
            None => (origin.saved.as_ref(), &origin.bytes),
        };
        let task = match saved {
            Some(saved) => Task::Restore(origin.source.clone(), saved.clone()),
            None => Task::Open(origin.source.clone()),
        };
        let loaded = self.request(id, task, bytes, self.flags.time_limit, Output::Hidden);
        let handle = self.entry(id);
        if let (Err(Failure { is_transient, .. }), Some(checkpoint)) = (&loaded, checkpoint)
            && !is_transient
        {
            // Invalid IR may not read back, but the runs that made it can be replayed.
            handle
                .checkpoints
                .retain(|kept| kept.depth != checkpoint.depth);
            handle.unsaveable = Some(checkpoint.depth);
            return loaded.map(drop).map_err(|failure| Failure {
                is_transient: true,
                ..failure
            });
        }
        loaded?;
        handle.resident = Some(Resident {
            made_at: checkpoint.map_or(0, |checkpoint| checkpoint.depth),
            just_restored: checkpoint.map(|from| Rc::new(from.saved.forget.clone())),
            ..Resident::of(bytes)
        });
        Ok(())
    }

    /// Keeps a checkpoint of the manager, which has done `depth` runs, if its family can make one.
    fn save(&mut self, id: u64, depth: u32) -> Attempt<Option<Rc<Checkpoint>>> {
        let limit = self.flags.time_limit;
        let (Done::Saved(saved), bytes) =
            self.request(id, Task::Save, &[], limit, Output::Hidden)?
        else {
            return Ok(None);
        };
        let handle = self.entry(id);
        if let Some(resident) = &mut handle.resident {
            resident.ir_bytes = Resident::of(&bytes).ir_bytes;
        }
        let checkpoint = Rc::new(Checkpoint {
            depth,
            saved,
            bytes,
        });
        handle.keep(checkpoint.clone());
        Ok(Some(checkpoint))
    }

    /// Tries to have a checkpoint of the present state, if a manager is in it. A handle can do
    /// without, so failing is no error.
    pub(super) fn save_present(&mut self, id: u64) {
        let handle = &self.handles[&id];
        let depth = handle.depth();
        let is_wanted = depth > 0 && handle.unsaveable != Some(depth);
        let is_new = handle.resident.is_some() && handle.checkpoint_at(depth).is_none();
        if is_wanted
            && is_new
            && self
                .save(id, depth)
                .is_err_and(|failed| !failed.is_transient)
        {
            self.entry(id).unsaveable = Some(depth);
        }
    }

    /// Replaces a manager that has done its share of runs by a checkpoint.
    pub(super) fn renew_if_old(&mut self, id: u64) {
        let handle = &self.handles[&id];
        let depth = handle.depth();
        let is_old = |resident: &Resident| depth - resident.made_at >= RUNS_PER_MANAGER;
        if handle.resident.as_ref().is_some_and(is_old) {
            self.save_present(id);
            if self.handles[&id].checkpoint_at(depth).is_some() {
                self.unload(id);
            }
        }
    }

    pub(super) fn unload(&mut self, id: u64) {
        if self.entry(id).resident.take().is_some() {
            self.worker.drop_manager(id);
        }
    }

    pub(super) fn entry(&mut self, id: u64) -> &mut Handle {
        self.handles.get_mut(&id).expect("the method has found it")
    }
}

impl Resident {
    /// A manager just made from an origin that is stored as `bytes`.
    pub(super) fn of(bytes: &[u8]) -> Self {
        Self {
            ir_bytes: MANAGER_BYTES + GROWTH * bytes.len(),
            measured_bytes: 0,
            result_bytes: 0,
            made_at: 0,
            just_restored: None,
        }
    }
}

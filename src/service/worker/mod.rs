//! The process that holds the managers and runs every pass.

mod dry_run;
mod loaded;
mod memory;
mod reported;
mod setup;

use std::panic::{AssertUnwindSafe, catch_unwind};

use rustc_hash::FxHashMap;

use super::messages::{Done, Reply, Request, Task};
use super::pass_stack::PassStack;
use crate::workers::Channel;
use crate::{Error, Result};
use dry_run::Legality;
use loaded::Loaded;
use memory::Accounts;
pub(super) use setup::Setup;

struct Worker<'d> {
    setup: Setup<'d>,
    stack: &'static PassStack,
    managers: FxHashMap<u64, Loaded<'d>>,
    legality: Legality,
    accounts: Accounts,
}

/// Answers requests until the supervisor is gone.
pub(super) fn main(setup: Setup<'_>, stack: &'static PassStack, mut channel: Channel) {
    let mut worker = Worker {
        setup,
        stack,
        managers: FxHashMap::default(),
        legality: Legality::default(),
        accounts: Accounts::default(),
    };
    while let Ok((Request { handle, task }, bytes)) = channel.receive() {
        let is_loaded = |handle| worker.managers.contains_key(&handle);
        worker.accounts.turn_to(handle, bytes.capacity(), is_loaded);
        if let Task::Drop = task {
            worker.managers.remove(&handle);
            continue;
        }
        stack.reset(true);
        let (reply, bytes) = worker.answer(handle, task, bytes);
        if channel.send(&reply, &bytes).is_err() {
            break;
        }
    }
}

impl Worker<'_> {
    fn answer(&mut self, handle: u64, task: Task, bytes: Vec<u8>) -> (Reply, Vec<u8>) {
        if let Task::Open(_) | Task::Restore(..) = task {
            self.managers.remove(&handle);
        }
        let stats = |worker: &Self| Some(worker.managers.get(&handle)?.manager.stats());
        let before = stats(self).unwrap_or_default();
        let result = catch_unwind(AssertUnwindSafe(|| self.perform(handle, task, bytes)));
        let after = stats(self).unwrap_or(before);
        if result.is_err() || (self.managers.get(&handle)).is_some_and(|each| each.has_diverged) {
            self.managers.remove(&handle);
        }
        let (result, bytes) = match result.unwrap_or_else(|panic| Err(Error::from_panic(panic))) {
            Ok((done, bytes)) => (Ok(done), bytes),
            Err(error) => {
                error.diagnostic().into_iter().for_each(reported::keep);
                (Err(error.into()), Vec::new())
            }
        };
        let reply = Reply {
            result,
            diagnostics: reported::take(),
            result_bytes: stats(self).map(|stats| stats.live_bytes),
            measured: self.accounts.take_measured(),
            reuses: after.reuses - before.reuses,
            evictions: after.evictions - before.evictions,
        };
        (reply, bytes)
    }

    fn perform(&mut self, handle: u64, task: Task, bytes: Vec<u8>) -> Result<(Done, Vec<u8>)> {
        let as_bytes = |bytes| (Done::Bytes, bytes);
        let json = |value: serde_json::Value| as_bytes(value.to_string().into_bytes());
        let (setup, stack) = (self.setup, self.stack);
        let made = match (task, self.managers.get_mut(&handle)) {
            (Task::Open(source), _) => Loaded::open(setup, stack, source, bytes)?,
            (Task::Restore(source, saved), _) => {
                Loaded::restore(setup, stack, source, saved, &bytes)?
            }
            (Task::Drop, _) | (_, None) => return Err("the worker has no such manager".into()),
            (Task::Save, Some(loaded)) => {
                let saved = loaded.save()?;
                let done = saved.map(|(saved, bytes)| (Done::Saved(saved), bytes));
                return Ok(done.unwrap_or(as_bytes(Vec::new())));
            }
            (Task::Run(passes), Some(loaded)) => {
                let (group, result) = loaded.run(&passes)?;
                return Ok((Done::Ran(group), result.to_string().into_bytes()));
            }
            (Task::Edit { unit, text }, Some(loaded)) => {
                return loaded.edit(&unit, text).map(|()| as_bytes(Vec::new()));
            }
            (Task::Plan(passes), Some(loaded)) => {
                return dry_run::plan(loaded, &passes).map(json);
            }
            (Task::Available(among), Some(loaded)) => {
                return self.legality.available(loaded, among).map(json);
            }
            (Task::Query { analysis, unit }, Some(loaded)) => {
                let value = loaded.query(&analysis, unit.as_deref())?;
                let answer = value.map(|value| json(serde_json::json!({"value": value})));
                return Ok(answer.unwrap_or((Done::Foreign, Vec::new())));
            }
            (Task::Print { analysis, unit }, Some(loaded)) => {
                loaded.print(&analysis, unit.as_deref())?;
                return Ok(as_bytes(Vec::new()));
            }
            (Task::Emit(passes), Some(loaded)) => return loaded.emit(&passes).map(as_bytes),
        };
        self.managers.insert(handle, made);
        Ok(as_bytes(Vec::new()))
    }
}

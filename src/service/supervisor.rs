//! The state of the process that speaks the protocol.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::flags::Flags;
use super::handle::{Handle, RunText};
use super::worker_client::WorkerClient;
use crate::driver::Driver;

/// What the supervisor knows.
pub(super) struct Service<'d> {
    pub(super) driver: &'d Driver,
    pub(super) flags: &'d Flags,
    pub(super) worker: WorkerClient<'d>,
    pub(super) handles: FxHashMap<u64, Handle>,
    /// Handles are numbered from 1, and no number is used twice.
    pub(super) last_number: u64,
    /// The handle that the worker served last. Its IR is in use, and so is no cached result.
    pub(super) current: u64,
    /// Whether this request may have added to what is cached.
    pub(super) has_grown: bool,
    /// What passes have reported during this request, replays aside.
    pub(super) diagnostics: Vec<serde_json::Value>,
    pub(super) texts: Texts,
    pub(super) totals: Totals,
}

/// The counts that `stats` reports.
#[derive(Default)]
pub(super) struct Totals {
    pub(super) requests: u64,
    pub(super) peak_bytes: usize,
    pub(super) hits: u64,
    pub(super) evictions: u64,
    /// Runs done again to rebuild a handle.
    pub(super) replays: u64,
    /// Workers that died.
    pub(super) restarts: u64,
}

/// The texts of runs, each once, since a long history repeats a few.
#[derive(Default)]
pub(super) struct Texts {
    all: FxHashSet<Rc<RunText>>,
    /// How many there were after the unused ones last went.
    swept: usize,
}

impl Texts {
    pub(super) fn share(&mut self, text: RunText) -> Rc<RunText> {
        if let Some(known) = self.all.get(&text) {
            return known.clone();
        }
        if self.all.len() > 2 * self.swept {
            self.all.retain(|text| Rc::strong_count(text) > 1);
            self.swept = self.all.len();
        }
        let text = Rc::new(text);
        self.all.insert(text.clone());
        text
    }
}

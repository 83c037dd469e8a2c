//! The events of a run, as `page/journal.js` reads them.
//!
//! Each is a tag and a few numbers. Passes, units and causes are indices into tables, and times
//! are in ticks of 100 ns.

use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Value, json};

use super::packed::Packed;
use crate::{Cause, Event, EventKind, Role};

/// More would take the page too long to open.
const MAX_EVENTS: u64 = 3_000_000;
const MAX_REMARKS: usize = 20_000;
/// In characters.
const MAX_REMARK_LENGTH: usize = 400;
const MAX_BYTES: usize = 8 << 20;

/// The tag that gives the innermost run its parameters.
const PARAMETERS: u64 = 7;

#[derive(Default)]
pub(super) struct Journal {
    stream: Packed,
    passes: Table<(Arc<str>, Role)>,
    /// Each with its name, its level and its side.
    units: Table<(Arc<str>, &'static str, u8)>,
    /// The units that have children.
    parents: FxHashSet<usize>,
    causes: Table<Cause>,
    texts: Table<String>,
    /// The optimization remarks, each with its run, and how many were past the limit.
    remarks: Vec<Value>,
    dropped_remarks: u64,
    events: u64,
    dropped: u64,
    /// Runs and skips so far, and the numbers of the runs that have not ended.
    runs: u64,
    open: Vec<u64>,
    clock: u64,
    /// When two pipelines are compared: which one runs, and the time at which it started.
    side: u8,
    side_start: u64,
    /// The time that went into looking at the IR, which the timeline leaves out.
    pub(super) overhead: Duration,
}

impl Journal {
    pub(super) fn add(&mut self, event: &Event) {
        if self.is_full() {
            self.dropped += 1;
            return;
        }
        self.events += u64::from(event.kind != EventKind::Remark);
        let now = self.side_start + ticks(event.time.saturating_sub(self.overhead));
        let now = now.max(self.clock);
        let tag = match event.kind {
            EventKind::Run => 0,
            // The page shows a lookup as a pass that did not run, with its cause.
            EventKind::Skip | EventKind::Hit | EventKind::Miss => 1,
            EventKind::Invalidate => 2,
            EventKind::Free => 3,
            EventKind::Finish => 4 + u64::from(event.changed),
            EventKind::Fail => 6,
            EventKind::Remark => return self.add_remark(event),
        };
        let elapsed = now - std::mem::replace(&mut self.clock, now);
        let bytes = event.bytes as u64;
        if matches!(event.kind, EventKind::Finish | EventKind::Fail) {
            self.open.pop();
            return self
                .stream
                .numbers(&[tag, elapsed, ticks(event.cpu), bytes]);
        }
        let pass = self.passes.index(&(event.pass.clone(), event.role));
        let unit = self
            .units
            .index(&(event.unit.clone(), event.level, self.side));
        let cause = self.causes.index(&event.cause);
        self.stream.numbers(&[tag, elapsed, pass, unit, cause]);
        match event.kind {
            EventKind::Run => self.open.push(self.runs),
            EventKind::Free => self.stream.numbers(&[bytes]),
            _ => {}
        }
        self.runs += u64::from(tag <= 1);
    }

    /// A remark that a skipped run repeats belongs to that skip.
    fn add_remark(&mut self, event: &Event) {
        let (Some(remark), Some(run)) =
            (&event.remark, self.running().or(self.runs.checked_sub(1)))
        else {
            return;
        };
        if self.remarks.len() == MAX_REMARKS {
            return self.dropped_remarks += 1;
        }
        let sort = remark.optimization.map_or("", |sort| sort.as_str());
        let place = (remark.span.as_ref()).map_or(String::new(), ToString::to_string);
        let text = format!("{:.MAX_REMARK_LENGTH$}", remark.text);
        self.remarks
            .push(json!([run, *event.pass, *event.unit, sort, place, text]));
    }

    /// Notes how the pipeline spells the pass that has just started.
    pub(super) fn add_parameters(&mut self, text: &str) {
        if !self.is_full() {
            let text = self.texts.index(&text.to_owned());
            self.stream.numbers(&[PARAMETERS, text]);
        }
    }

    pub(super) fn is_full(&self) -> bool {
        self.events >= MAX_EVENTS || self.stream.sizes().0 >= MAX_BYTES
    }

    /// The number of the innermost run.
    pub(super) fn running(&self) -> Option<u64> {
        self.open.last().copied()
    }

    pub(super) fn events(&self) -> u64 {
        self.events
    }

    pub(super) fn unit(&mut self, name: &str, level: &'static str) -> usize {
        self.units.index(&(name.into(), level, self.side)) as usize
    }

    /// The unit of one side, if it has been met.
    pub(super) fn find_unit(&self, name: &str, level: &'static str, side: u8) -> Option<usize> {
        let index = self.units.indices.get(&(name.into(), level, side))?;
        Some(*index as usize)
    }

    pub(super) fn mark_parent(&mut self, unit: usize) {
        self.parents.insert(unit);
    }

    /// The events that follow are those of another manager, whose units are kept apart.
    pub(super) fn start_other_side(&mut self) {
        (self.side, self.side_start, self.overhead) = (1, self.clock, Duration::ZERO);
    }

    pub(super) fn unit_names(&self) -> impl Iterator<Item = &str> {
        self.units.items.iter().map(|(name, ..)| &**name)
    }

    pub(super) fn into_json(self, title: impl Fn(&str) -> Option<String>) -> Value {
        let passes = self
            .passes
            .items
            .iter()
            .map(|(name, role)| json!([**name, role.as_str()]));
        let units = self
            .units
            .items
            .iter()
            .enumerate()
            .map(|(index, (name, level, side))| {
                json!([
                    **name,
                    level,
                    side,
                    self.parents.contains(&index),
                    title(name)
                ])
            });
        let causes = self
            .causes
            .items
            .iter()
            .map(|cause| json!([cause.to_string(), cause.pass().map(|pass| &**pass)]));
        json!({
            "passes": Value::from_iter(passes),
            "units": Value::from_iter(units),
            "causes": Value::from_iter(causes),
            "texts": self.texts.items,
            "remarks": self.remarks,
            "droppedRemarks": self.dropped_remarks,
            "events": self.events,
            "dropped": self.dropped,
            "runs": self.runs,
            "stream": self.stream.into_base64(),
        })
    }
}

fn ticks(time: Duration) -> u64 {
    (time.as_nanos() / 100) as u64
}

/// Numbers things in the order in which they are first met.
struct Table<T> {
    items: Vec<T>,
    indices: FxHashMap<T, u64>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        let (items, indices) = Default::default();
        Self { items, indices }
    }
}

impl<T: Clone + Eq + Hash> Table<T> {
    fn index(&mut self, item: &T) -> u64 {
        self.indices.get(item).copied().unwrap_or_else(|| {
            self.indices.insert(item.clone(), self.items.len() as u64);
            self.items.push(item.clone());
            self.items.len() as u64 - 1
        })
    }
}

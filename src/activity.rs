//! What a manager is doing now, in a form that another thread can poll.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;

/// A view of a manager's progress, from [`Manager::activity`](crate::Manager::activity).
///
/// Polling it from another thread costs the run almost nothing, whereas an observer has the
/// manager build an event for each decision.
#[derive(Clone, Default)]
pub struct Activity(pub(crate) Arc<Progress>);

/// One thread at a time writes this, so a run of a pass takes two plain stores and no lock.
#[derive(Default)]
pub(crate) struct Progress {
    runs: AtomicU64,
    /// An index into `passes`.
    pass: AtomicUsize,
    pub(crate) passes: Mutex<Vec<Arc<str>>>,
    unit: Mutex<Option<Arc<str>>>,
}

impl Activity {
    /// How many runs of a pass on a unit have started.
    pub fn runs(&self) -> u64 {
        self.0.runs.load(Relaxed)
    }

    /// The names of the pass that started last and of the unit that is being worked on.
    pub fn current(&self) -> Option<(Arc<str>, Arc<str>)> {
        let pass = self.0.passes.lock().get(self.0.pass.load(Relaxed)).cloned();
        pass.zip(self.0.unit.lock().clone())
            .filter(|_| self.runs() > 0)
    }
}

impl Progress {
    #[inline]
    pub(crate) fn start(&self, pass: usize) {
        self.pass.store(pass, Relaxed);
        self.set_runs(self.runs.load(Relaxed) + 1);
    }

    #[inline]
    pub(crate) fn set_runs(&self, runs: u64) {
        self.runs.store(runs, Relaxed);
    }

    pub(crate) fn set_unit(&self, name: &Arc<str>) {
        *self.unit.lock() = Some(name.clone());
    }
}

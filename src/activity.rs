//! What a manager is doing now, in a form that another thread can poll.

use std::sync::Arc;

use parking_lot::Mutex;

/// A view of a manager's progress, from [`Manager::activity`](crate::Manager::activity).
///
/// Polling it from another thread costs the run almost nothing, whereas an observer has the
/// manager build an event for each decision.
#[derive(Clone, Default)]
pub struct Activity(pub(crate) Arc<Mutex<Snapshot>>);

#[derive(Default)]
pub(crate) struct Snapshot {
    pub(crate) runs: u64,
    pub(crate) current: Option<(Arc<str>, Arc<str>)>,
}

impl Activity {
    /// How many runs of a pass on a unit have started.
    pub fn runs(&self) -> u64 {
        self.0.lock().runs
    }

    /// The names of the pass that started last and of its unit.
    pub fn current(&self) -> Option<(Arc<str>, Arc<str>)> {
        self.0.lock().current.clone()
    }
}

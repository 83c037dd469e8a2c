//! Execution: carries out a plan on the units, and keeps what is known of each of them.

mod call;
mod check;
mod confirm;
mod context;
mod demand;
mod foreign;
mod invalidate;
mod report;
mod retain;
pub(crate) mod running;
mod runs;
mod short;
mod state;
mod walk;

use std::sync::Arc;
use std::time::Instant;

pub use context::{Context, Scope};
pub use foreign::Foreign;
pub(crate) use report::Listeners;
pub(crate) use state::{Place, Slot, UnitState};

use crate::bits::Bits;
use crate::graph::Graph;
use crate::heap::{Heap, Pool};
use crate::{Cause, Shared, Stats};

/// What all threads of one `Manager::run` share.
#[derive(Clone, Copy)]
pub(crate) struct Env<'a> {
    pub(crate) graph: &'a Graph,
    pub(crate) shared: &'a Shared,
    pub(crate) threads: Threads<'a>,
    /// The number of this run.
    pub(crate) run: u64,
    pub(crate) pooling: bool,
    /// Whether results outlive their last use.
    pub(crate) keeping: bool,
    /// Whether claims are checked.
    pub(crate) checking: bool,
    /// Whether anything listens to events.
    pub(crate) observed: bool,
    /// If events are timed, when the manager was made.
    pub(crate) epoch: Option<Instant>,
}

#[derive(Clone, Copy)]
pub(crate) enum Threads<'a> {
    One,
    GlobalPool,
    Pool(&'a rayon::ThreadPool),
}

/// One thread's part in a run.
pub(crate) struct Worker<'a> {
    env: Env<'a>,
    /// Only the caller's thread has these. The others buffer what they have to say.
    listeners: Option<&'a mut Listeners>,
    buffer: Vec<report::Record>,
    /// Whether the start and end of a pass concern anyone. All else is skipped if not.
    watched: bool,
    /// Whether a tracker wants just the name of each pass.
    tracked: bool,
    /// The watched passes that are running, outermost first.
    open: Vec<report::Open>,
    pub(crate) pool: Pool,
    pub(crate) stats: Stats,
    #[expect(
        clippy::vec_box,
        reason = "passes point into these while more are added"
    )]
    scratch: Vec<Box<Heap>>,
    /// The data of the drivers that are running, outermost first.
    drivers: Vec<Arc<Shared>>,
    /// The transforms that have changed something in the current walk, round or run.
    changers: Bits,
    /// Whether the unit being visited changed what its siblings can see of it.
    interface_changed: bool,
    thread: usize,
}

impl<'a> Worker<'a> {
    pub(crate) fn new(
        env: Env<'a>,
        listeners: Option<&'a mut Listeners>,
        pool: Pool,
        stats: Stats,
    ) -> Self {
        let instrumented = listeners
            .as_ref()
            .is_some_and(|all| !all.instruments.is_empty());
        Self {
            watched: env.observed || instrumented || tracing::enabled!(tracing::Level::INFO),
            tracked: listeners
                .as_ref()
                .is_some_and(|all| all.tracker.is_some() || all.activity.is_some()),
            env,
            listeners,
            buffer: Vec::new(),
            open: Vec::new(),
            pool,
            stats,
            scratch: Vec::new(),
            drivers: Vec::new(),
            changers: Bits::default(),
            interface_changed: false,
            thread: 0,
        }
    }

    /// A worker with this one's view of the drivers, and no listeners.
    fn helper(env: Env<'a>, drivers: &[Arc<Shared>]) -> Self {
        let env = Env {
            threads: Threads::One,
            ..env
        };
        Self {
            drivers: drivers.to_vec(),
            ..Self::new(env, None, Pool::new(env.pooling), Stats::default())
        }
    }
}

/// A [`Cause`] that costs nothing until someone listens.
#[derive(Clone, Copy)]
pub(crate) enum Why<'a> {
    Is(&'a Cause),
    By(fn(Arc<str>) -> Cause, &'a Arc<str>),
}

impl Why<'_> {
    fn cause(self) -> Cause {
        match self {
            Self::Is(cause) => cause.clone(),
            Self::By(cause, pass) => cause(pass.clone()),
        }
    }
}

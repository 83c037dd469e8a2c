//! Execution: carries out a plan on the units, and keeps what is known of each of them.
//!
//! It has four parts, each of which uses only those before it.
//!
//! | part | files | job |
//! |---|---|---|
//! | [`Events`] | `listeners`, `events`, `pass_messages` | Tells listeners what happens. |
//! | [`Store`] | `store`, `retain` | Keeps and frees results. |
//! | change tracking | `changes`, `detect`, `invalidate`, `sync`, `outdate` | Finds what changed, and what that invalidates. |
//! | [`Interpreter`] | `interpret`, `forms`, `call`, `demand`, `lowered`, `edit` | Decides which passes run, and calls them. |
//! | its walks | `walk`, `threads`, `ordered`, `turns`, `settle`, `recursion` | Takes nested units through passes. |
//!
//! `state`, `record` and `siblings` hold what they know of the units, and `calls` and `facts` what
//! ties siblings together. A running pass reaches all this through its [`Context`].

mod call;
mod calls;
mod changes;
mod check;
mod context;
mod demand;
mod detect;
mod edit;
mod events;
mod facts;
mod foreign;
mod foreign_cache;
mod forms;
mod interpret;
mod invalidate;
mod isolated;
mod listeners;
mod lowered;
mod ordered;
mod outdate;
mod pass_messages;
mod record;
mod recursion;
mod relatives;
mod retain;
mod running;
mod settle;
mod siblings;
mod state;
mod store;
mod stored_visit;
mod stored_walk;
mod sync;
mod threads;
mod turns;
mod walk;

use std::sync::Arc;

pub use context::{Context, Scope};
pub use edit::Edit;
pub(crate) use events::{Events, LazyCause};
pub use foreign::Foreign;
pub(crate) use listeners::Listeners;
pub(crate) use pass_messages::RemarkFilter;
pub use running::with_running_pass;
pub(crate) use siblings::Siblings;
pub(crate) use state::{Cursor, UnitMut, UnitState};
pub(crate) use store::Store;

use crate::bits::Bits;
use crate::graph::Graph;
use crate::{Shared, Stats};
use changes::Changes;
use invalidate::Invalidator;

/// The settings and data that all threads of one `Manager::run` share.
#[derive(Clone, Copy)]
pub(crate) struct Env<'a> {
    pub(crate) graph: &'a Graph,
    pub(crate) shared: &'a Shared,
    pub(crate) threads: Threads<'a>,
    /// The number of this call of `Manager::run`.
    pub(crate) epoch: u64,
    /// The last epoch in which a pass or the caller may have added, removed or renamed any unit.
    pub(crate) transformed_at: u64,
    /// Whether results outlive their last use.
    pub(crate) keeping: bool,
    /// Whether claims are checked.
    pub(crate) checking: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Threads<'a> {
    One,
    GlobalPool,
    Pool(&'a rayon::ThreadPool),
}

/// Carries out a plan on one thread.
pub(crate) struct Interpreter<'a> {
    env: Env<'a>,
    pub(crate) events: Events<'a>,
    pub(crate) store: Store,
    changes: Changes,
    /// The transforms that have changed the unit being visited, since the visit began.
    changed_in_visit: Bits,
    /// The counts of runs, changes, skips and reuses. The store counts the heaps.
    pub(crate) counts: Stats,
    /// The data that the enclosing composite passes share, outermost first.
    scopes: Vec<Arc<Shared>>,
}

impl<'a> Interpreter<'a> {
    pub(crate) fn new(env: Env<'a>, events: Events<'a>, store: Store, counts: Stats) -> Self {
        Self {
            env,
            events,
            store,
            changes: Changes::default(),
            changed_in_visit: Bits::default(),
            counts,
            scopes: Vec::new(),
        }
    }

    /// An interpreter for a part of another's work, which sees the same shared data.
    fn helper(env: Env<'a>, events: Events<'a>, pooling: bool, scopes: &[Arc<Shared>]) -> Self {
        let threads = Threads::One;
        let (env, store) = (Env { threads, ..env }, Store::new(pooling));
        Self {
            scopes: scopes.to_vec(),
            ..Self::new(env, events, store, Stats::default())
        }
    }

    #[inline]
    pub(crate) fn invalidator(&mut self) -> Invalidator<'_, 'a> {
        Invalidator {
            graph: self.env.graph,
            epoch: self.env.epoch,
            store: &mut self.store,
            events: &mut self.events,
        }
    }
}

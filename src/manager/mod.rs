//! The manager: owns an IR, the passes that have been enabled on it, and all that is known of it.

mod lifecycle;
mod query;
mod settings;
mod traits;

use std::any::Any;
use std::time::Instant;

pub use query::{Answer, Status, UnitStatus};
pub use settings::{Retention, Skipping};
pub use traits::PassTraits;

use crate::exec::{Env, Listeners, Place, Slot, Threads, UnitState, Why, Worker};
use crate::graph::{Graph, Item, NodeId, Resolver};
use crate::heap::Pool;
use crate::plan::{self, Policy, Schedule};
use crate::property::PropertySet;
use crate::unit::{AnyUnit, UnitType};
use crate::{
    Cause, Definition, Error, EventKind, PassGraph, Plan, Result, Shared, Stats, ToPipeline, Unit,
    UnitRef,
};

/// Runs passes on one IR. Results, forms and idle records persist from one run to the next.
pub struct Manager {
    // Passes may point into the IR, so they come first and are dropped first.
    graph: Graph,
    root: Option<Box<dyn AnyUnit>>,
    engine: Engine,
    state: UnitState,
    properties: PropertySet,
    /// The passes whose results the caller holds.
    held: Vec<NodeId>,
    lifecycle: lifecycle::Lifecycle,
}

/// What a worker is made from.
struct Engine {
    settings: settings::Settings,
    shared: Shared,
    listeners: Listeners,
    pool: Pool,
    stats: Stats,
    runs: u64,
    epoch: Instant,
}

/// What one [`Manager::run`] did. The counts are as in [`Stats`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outcome {
    /// Whether any pass changed the IR.
    pub changed: bool,
    /// Runs of a pass on a unit.
    pub runs: u64,
    /// Requested runs that were skipped.
    pub skips: u64,
    /// Times that a result was wanted and still valid.
    pub reuses: u64,
    /// The most rounds that a `fixpoint` took on one unit, or 0 if there was none.
    pub rounds: usize,
}

impl Manager {
    /// A manager for the IR whose root is `unit`.
    pub fn new<U: Unit>(unit: U) -> Self {
        let mut manager = Self::planner::<U>();
        manager.state = UnitState::of(manager.state.kind, &unit);
        manager.root = Some(Box::new(unit));
        manager
    }

    /// A manager that can [plan](Self::plan) for an IR of type `U`, but has none to run on.
    pub fn planner<U: Unit>() -> Self {
        let mut graph = Graph::default();
        let state = UnitState::new(graph.kind_of(UnitType::of::<U>()), 0, U::KIND.into());
        let mut properties = PropertySet::EMPTY;
        for name in U::PROPERTIES {
            properties |= graph
                .properties
                .intern(name)
                .expect("a unit has at most 128 properties");
        }
        let (settings, shared, listeners, stats) = Default::default();
        let engine = Engine {
            settings,
            shared,
            listeners,
            pool: Pool::new(true),
            stats,
            runs: 0,
            epoch: Instant::now(),
        };
        Self {
            graph,
            root: None,
            engine,
            state,
            properties,
            held: Vec::new(),
            lifecycle: Default::default(),
        }
    }

    /// Makes a pass that is known only at run time available by its name, in this manager.
    pub fn add(&mut self, definition: Definition) -> Result<()> {
        self.graph.add(definition)
    }

    /// Runs a pipeline, given as a [`Pipeline`](crate::Pipeline) or as text.
    ///
    /// Nothing runs unless all of it can be planned. A pass that fails or panics stops the run,
    /// and its unit loses all results; the manager can go on, with the IR as the pass left it.
    pub fn run(&mut self, pipeline: impl ToPipeline) -> Result<Outcome> {
        let items = self.resolve(pipeline)?;
        self.execute(&items, false)
    }

    /// What [`run`](Self::run) would do, or why it could not start.
    pub fn plan(&mut self, pipeline: impl ToPipeline) -> Result<Plan> {
        let items = self.resolve(pipeline)?;
        let mut schedule = plan::plan(&self.graph, self.state.kind, &items, self.policy(false))?;
        schedule.check_properties(&self.graph, self.properties)?;
        schedule.place_frees(&self.graph, &self.held);
        Ok(schedule.describe(&self.graph, self.graph[self.state.kind].unit.name))
    }

    /// The passes that a pipeline enables, even if they form a cycle.
    pub fn graph(&mut self, pipeline: impl ToPipeline) -> Result<PassGraph> {
        let items = self.resolve(pipeline)?;
        let schedule = plan::plan(&self.graph, self.state.kind, &items, self.policy(false));
        Ok(self.graph.view(
            &items,
            &schedule
                .map(|schedule| schedule.implied)
                .unwrap_or_default(),
        ))
    }

    /// The IR, whatever its type is by now.
    pub fn unit(&self) -> Option<UnitRef<'_>> {
        self.root.as_deref().map(UnitRef)
    }

    /// The IR, if its root is of type `U`. A lowering changes that type.
    pub fn root<U: Unit>(&self) -> Option<&U> {
        self.unit()?.downcast()
    }

    /// The IR, to change it by hand. All results, forms and idle records are dropped.
    pub fn root_mut<U: Unit>(&mut self) -> Option<&mut U> {
        self.root::<U>()?;
        let why = Why::Is(&Cause::Edited);
        self.engine.work(&self.graph, |worker| {
            worker.discard_all(&mut self.state, EventKind::Invalidate, why)
        });
        self.state.revise(0);
        (self.root.as_deref_mut()? as &mut dyn Any).downcast_mut()
    }

    /// Ends the manager as [`finish`](Self::finish) does, and gives back the IR.
    pub fn into_root<U: Unit>(mut self) -> Result<U> {
        self.finish()?;
        let root = self
            .root
            .take()
            .and_then(|root| (root as Box<dyn Any>).downcast().ok());
        root.map(|root| *root)
            .ok_or_else(|| Error::new(format!("the IR is not a {}", U::KIND)))
    }

    /// Frees all results, and calls each pass's `fini`. Dropping the manager does the same, but
    /// cannot report an error.
    pub fn finish(&mut self) -> Result<()> {
        self.held.clear();
        self.engine.work(&self.graph, |worker| {
            worker.discard_all(&mut self.state, EventKind::Free, Why::Is(&Cause::Released));
            self.lifecycle.finish(worker, &self.graph)
        })
    }

    /// The totals so far.
    pub fn stats(&self) -> Stats {
        self.engine.stats
    }

    /// The properties that the IR has now.
    pub fn properties(&self) -> impl Iterator<Item = &str> {
        self.graph.properties.names(self.properties)
    }

    /// Says that the IR has `property`, though no pass has provided it.
    pub fn assume(&mut self, property: &str) -> Result<()> {
        self.properties |= self.graph.properties.intern(property)?;
        Ok(())
    }

    fn resolve(&mut self, pipeline: impl ToPipeline) -> Result<Vec<Item>> {
        let (root, engine) = (self.root.as_deref().map(UnitRef), &self.engine);
        let resolver = Resolver::new(
            &mut self.graph,
            self.state.kind,
            root,
            &engine.shared,
            engine.settings.checking,
        );
        resolver.resolve(&*pipeline.to_pipeline()?)
    }

    fn policy(&self, query: bool) -> Policy {
        Policy {
            skipping: self.engine.settings.skipping,
            gated: self.engine.listeners.gate.is_some(),
            query,
            shuffle: self.engine.settings.shuffle,
        }
    }

    fn execute(&mut self, items: &[Item], query: bool) -> Result<Outcome> {
        let graph = &self.graph;
        let mut schedule: Schedule = plan::plan(graph, self.state.kind, items, self.policy(query))?;
        let properties = schedule.check_properties(graph, self.properties)?;
        schedule.place_frees(graph, &self.held);
        schedule.shorten(graph);
        let root = self
            .root
            .as_mut()
            .ok_or("this manager only plans; it has no IR to run on")?;

        let (before, budget) = (self.engine.stats, self.engine.settings.retention.budget());
        self.engine.runs += 1;
        self.engine.stats.rounds = 0;
        let result = self.engine.work(graph, |worker| {
            let result = self
                .lifecycle
                .around(worker, graph, &schedule.runs, |worker| {
                    if self.state.children.states.is_empty() {
                        worker.sync_deep(&mut self.state, &mut **root, 0)?;
                    }
                    let mut at = Place {
                        unit: Slot::Root(root),
                        state: &mut self.state,
                        above: None,
                    };
                    worker.runs(&schedule.runs, &mut at)
                });
            worker.trim(&mut self.state, &self.held, budget);
            result
        });
        let after = self.engine.stats;
        self.properties = if result.is_ok() {
            properties
        } else {
            schedule.surviving_properties(self.properties)
        };
        result.map(|()| Outcome {
            changed: after.changes > before.changes,
            runs: after.runs - before.runs,
            skips: after.skips - before.skips,
            reuses: after.reuses - before.reuses,
            rounds: after.rounds,
        })
    }
}

impl Drop for Manager {
    fn drop(&mut self) {
        self.finish().ok();
    }
}

impl Engine {
    /// Lends `work` a worker on the caller's thread.
    fn work<'a, T>(&'a mut self, graph: &'a Graph, work: impl FnOnce(&mut Worker<'a>) -> T) -> T {
        let settings = &self.settings;
        let env = Env {
            graph,
            shared: &self.shared,
            threads: match &settings.pool {
                Some(pool) => Threads::Pool(pool),
                None if settings.threads == 1 => Threads::One,
                None => Threads::GlobalPool,
            },
            run: self.runs,
            pooling: settings.pooling,
            keeping: settings.retention.budget().is_some(),
            checking: settings.checking,
            observed: !self.listeners.observers.is_empty(),
            epoch: settings.timing.then_some(self.epoch),
        };
        let pool = std::mem::replace(&mut self.pool, Pool::new(settings.pooling));
        let mut worker = Worker::new(env, Some(&mut self.listeners), pool, self.stats);
        let result = work(&mut worker);
        (self.pool, self.stats) = (worker.pool, worker.stats);
        result
    }
}

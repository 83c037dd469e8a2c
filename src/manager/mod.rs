//! The manager: owns an IR, the passes that have been enabled on it, and all that is known of it.

mod edit;
mod lifecycle;
mod query;
mod settings;
mod traits;

use std::any::Any;
use std::time::Instant;

pub use query::{Answer, Status, UnitStatus};
pub use settings::{Retention, Skipping};
pub use traits::PassTraits;

use crate::exec::{
    Cursor, Env, Events, Interpreter, LazyCause, Listeners, Store, Threads, UnitMut, UnitState,
};
use crate::graph::{Graph, Item, NodeId, Resolver};
use crate::plan::{self, Besides, Policy, Schedule};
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
    /// The lowered units that lie beside others.
    beside: Besides,
    lifecycle: lifecycle::Lifecycle,
}

/// What an interpreter is made from.
struct Engine {
    settings: settings::Settings,
    shared: Shared,
    listeners: Listeners,
    activity: Option<crate::Activity>,
    store: Store,
    /// The counts of runs, changes, skips and reuses.
    counts: Stats,
    /// How many pipelines and queries have been run.
    epoch: u64,
    /// See [`Env::transformed_at`].
    transformed_at: u64,
    created: Instant,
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
        let (settings, shared, listeners, counts) = Default::default();
        let engine = Engine {
            settings,
            shared,
            listeners,
            activity: None,
            store: Store::new(true),
            counts,
            epoch: 0,
            transformed_at: 0,
            created: Instant::now(),
        };
        Self {
            graph,
            root: None,
            engine,
            state,
            properties,
            held: Vec::new(),
            beside: Besides::default(),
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
        self.execute(&items, self.policy(false))
    }

    /// What [`run`](Self::run) would do, or why it could not start.
    pub fn plan(&mut self, pipeline: impl ToPipeline) -> Result<Plan> {
        let items = self.resolve(pipeline)?;
        let mut schedule = plan::plan(
            &self.graph,
            self.state.kind,
            self.beside(false),
            &items,
            self.policy(false),
        )?;
        schedule.check_properties(&self.graph, self.properties)?;
        schedule.place_frees(&self.graph, &self.held);
        Ok(schedule.describe(&self.graph))
    }

    /// The passes that a pipeline enables, even if they form a cycle.
    pub fn graph(&mut self, pipeline: impl ToPipeline) -> Result<PassGraph> {
        let items = self.resolve(pipeline)?;
        let schedule = plan::plan(
            &self.graph,
            self.state.kind,
            self.beside(false),
            &items,
            self.policy(false),
        );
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

    /// The IR, to change it by hand. All results, forms, idle records and lowered units are dropped;
    /// [`edit`](Self::edit) keeps those of the other units.
    pub fn root_mut<U: Unit>(&mut self) -> Option<&mut U> {
        self.root::<U>()?;
        let cause = LazyCause::Is(&Cause::Edited);
        self.engine.work(&self.graph, |interpreter| {
            interpreter
                .invalidator()
                .discard_all(&mut self.state, EventKind::Invalidate, cause)
        });
        self.state.revise(0);
        self.beside.clear();
        self.engine.transformed_at = self.engine.epoch;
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
        self.beside.clear();
        self.engine.work(&self.graph, |interpreter| {
            interpreter.invalidator().discard_all(
                &mut self.state,
                EventKind::Free,
                LazyCause::Is(&Cause::Released),
            );
            self.lifecycle.finish(interpreter, &self.graph)
        })
    }

    /// The totals so far.
    pub fn stats(&self) -> Stats {
        self.engine.store.usage.with(self.engine.counts)
    }

    /// What the passes have [counted](crate::Context::count) so far, sorted by pass and name.
    pub fn counters(&self) -> Vec<crate::Counter> {
        let totals = self.engine.listeners.counters.iter();
        let counters = totals.map(|((pass, name), &value)| crate::Counter {
            pass: pass.clone(),
            name: name.to_string(),
            value,
        });
        counters.collect()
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
            root_only: false,
            shuffle: self.engine.settings.shuffle,
        }
    }

    /// The lowered units that a plan can go on with. A pipeline lowers a kept source anew.
    fn beside(&self, query: bool) -> Besides {
        let mut beside = self.beside.clone();
        beside.retain(|_, beside| query || beside.consumed_by.is_some());
        beside
    }

    fn execute(&mut self, items: &[Item], policy: Policy) -> Result<Outcome> {
        let (graph, beside) = (&self.graph, self.beside(policy.query));
        let mut schedule: Schedule = plan::plan(graph, self.state.kind, beside, items, policy)?;
        let properties = schedule.check_properties(graph, self.properties)?;
        schedule.place_frees(graph, &self.held);
        let root = self
            .root
            .as_mut()
            .ok_or("this manager only plans; it has no IR to run on")?;

        let (before, budget) = (self.engine.counts, self.engine.settings.retention.budget());
        self.engine.epoch += 1;
        self.engine.counts.rounds = 0;
        self.beside.extend(schedule.beside.drain());
        plan::each_pass(&schedule.stages, &mut |pass| {
            if !pass.node.is_analysis() {
                self.engine.transformed_at = self.engine.epoch;
            }
        });
        let result = self.engine.work(graph, |interpreter| {
            let result =
                self.lifecycle
                    .around(interpreter, graph, &schedule.stages, |interpreter| {
                        if self.state.children.lists.is_empty() {
                            interpreter
                                .invalidator()
                                .sync_deep(&mut self.state, &mut **root, 0)?;
                        }
                        interpreter.events.move_to(&self.state);
                        self.state.is_removed = false;
                        let mut at = Cursor {
                            unit: UnitMut::Root(root),
                            state: &mut self.state,
                            above: None,
                        };
                        interpreter.stages(&schedule.stages, &mut at)
                    });
            interpreter
                .invalidator()
                .trim(&mut self.state, &self.held, budget, false);
            // A pass may have ignored the error of a query or of a nested pipeline.
            interpreter.events.fail_if_reported(0, result)
        });
        let after = self.engine.counts;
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
    /// Lends `work` an interpreter on the caller's thread.
    fn work<'a, T>(
        &'a mut self,
        graph: &'a Graph,
        work: impl FnOnce(&mut Interpreter<'a>) -> T,
    ) -> T {
        let settings = &self.settings;
        let env = Env {
            graph,
            shared: &self.shared,
            threads: match &settings.pool {
                Some(pool) => Threads::Pool(pool),
                None if settings.threads == 1 => Threads::One,
                None => Threads::GlobalPool,
            },
            epoch: self.epoch,
            transformed_at: self.transformed_at,
            keeping: settings.retention.budget().is_some(),
            checking: settings.checking,
        };
        let progress = self.activity.as_ref().map(|activity| &*activity.0);
        let start = settings.timing.then_some(self.created);
        let events = Events::new(graph, &mut self.listeners, progress, start, self.epoch);
        let store = std::mem::replace(&mut self.store, Store::new(false));
        let mut lent = Lent(
            Interpreter::new(env, events, store, self.counts),
            &mut self.store,
            &mut self.counts,
        );
        work(&mut lent.0)
    }
}

/// Gives the store and the counts back to the engine, even if a listener panics.
struct Lent<'a>(Interpreter<'a>, &'a mut Store, &'a mut Stats);

impl Drop for Lent<'_> {
    fn drop(&mut self) {
        std::mem::swap(self.1, &mut self.0.store);
        *self.2 = self.0.counts;
    }
}

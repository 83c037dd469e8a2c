//! Takes a unit's children through a group of passes, on one thread or several.

use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::changes::Changes;
use super::listeners::Record;
use super::state::Ancestor;
use super::store::Usage;
use super::{Cursor, Interpreter, Threads, UnitState};
use crate::plan::{Stage, Walk, each_pass};
use crate::unit::{AnyUnit, Lister};
use crate::{Notice, Result, Stats};

/// How many children the threads take before their buffered events are delivered.
const BATCH: usize = 2048;

impl<'a> Interpreter<'a> {
    #[inline(never)]
    pub(super) fn walk(&mut self, walk: &'a Walk<'a>, at: &mut Cursor<'_>) -> Result<()> {
        self.notify(Notice::WalkStarts, at)?;
        if self.env.checking {
            each_pass(&walk.body, &mut |pass| self.note_reader(pass.node));
        }
        let outer_interface = self.changes.interface;
        let (mut result, changes) = self.tracking(|this| this.visit_all(walk, at));
        self.changes.interface = outer_interface;
        self.events.move_to(at.state);
        at.state.interface_revision += u64::from(changes.interface);
        // A pass may have changed a child, and not said so, where nothing depended on it.
        at.state.fingerprint = None;
        result = result.and(self.notify(Notice::WalkEnds, at));
        if changes.is_empty() {
            return result;
        }
        let changers = changes.list(self.env.graph).into_iter();
        changers.for_each(|change| _ = self.changed_in_visit.insert(change.changer.id.index()));
        let checking = self.env.checking;
        if checking && result.is_ok() {
            result = self.check_reads(&changes, at);
        }
        // The unit's results lasted for all its children, and go only now.
        self.invalidator().children_changed(at.state, &changes);
        match result {
            Ok(()) if checking => self.check_parent(&changes, at),
            _ => result,
        }
    }

    fn visit_all(&mut self, walk: &'a Walk<'a>, at: &mut Cursor<'_>) -> Result<()> {
        let (children, epoch) = (&self.env.graph[at.state.kind].children, self.env.epoch);
        let (kind, lister) = children.as_ref().expect("a walk has children");
        if let Lister::Parallel(list) = lister
            && self.may_use_threads(walk, at.state)
        {
            let mut units = list(at.unit.get_mut());
            let listed = units.iter().map(|unit| &**unit as _);
            self.invalidator().sync(at.state, *kind, listed, epoch)?;
            let (parent, children) = at.state.split(at.above);
            let mut batches = (units.chunks_mut(BATCH)).zip(children.states.chunks_mut(BATCH));
            return batches
                .try_for_each(|(units, states)| self.visit_batch(walk, units, states, &parent));
        }

        let units = lister.list(at.unit.get_mut());
        let listed = units.iter().map(|unit| &**unit);
        self.invalidator().sync(at.state, *kind, listed, epoch)?;
        let (mut parent, children) = at.state.split(at.above);
        // Children that may run in parallel cannot see each other, and threads must not matter.
        let see_each_other = matches!(lister, Lister::Serial(_));
        let start = parent.interface_revision;
        let result = units
            .into_iter()
            .zip(children.iter_mut())
            .try_for_each(|(unit, state)| {
                let result = self.visit(walk, &mut Cursor::child(unit, state, &parent));
                let is_seen = see_each_other && std::mem::take(&mut self.changes.interface);
                parent.interface_revision += u64::from(is_seen);
                result
            });
        at.state.interface_revision += parent.interface_revision - start;
        result
    }

    fn may_use_threads(&self, walk: &Walk<'_>, state: &UnitState) -> bool {
        let several = state.children.states.len() > 1 && walk.filter.only.len() != 1;
        let allowed = !matches!(self.env.threads, Threads::One) && !walk.stateful;
        allowed && several && !self.events.has_gate() && !self.events.is_instrumented()
    }

    fn visit(&mut self, walk: &'a Walk<'a>, at: &mut Cursor<'_>) -> Result<()> {
        if !walk.filter.admits(&at.state.name) {
            return self.skip(&walk.body, at);
        }
        self.run_body(&walk.body, at)?;
        if at.state.results.stored.is_empty() {
            // The table is as long as the number of passes, which adds up over many units.
            at.state.results.heaps = Vec::new();
        }
        self.notify(Notice::Visited, at)
    }

    /// Runs `body` on a child.
    pub(super) fn run_body(&mut self, body: &'a [Stage<'a>], at: &mut Cursor<'_>) -> Result<()> {
        self.events.move_to(at.state);
        let outer = std::mem::take(&mut self.changed_in_visit);
        let result = self.stages(body, at);
        self.changed_in_visit = outer;
        result
    }

    /// Visits children in parallel, and then takes in what each visit did, in order.
    fn visit_batch(
        &mut self,
        walk: &'a Walk<'a>,
        units: &mut [&mut (dyn AnyUnit + Send)],
        states: &mut [UnitState],
        parent: &Ancestor<'_>,
    ) -> Result<()> {
        let (env, config, scopes) = (self.env, self.events.config, &self.scopes);
        let (pooling, mut start) = (self.store.is_pooling(), self.store.usage);
        start.peak_bytes = 0;
        let first_failure = AtomicUsize::new(usize::MAX);
        let helper = || {
            let thread = rayon::current_thread_index().map_or(0, |index| index + 1);
            Self::helper(env, config.on_thread(thread), pooling, scopes)
        };
        let children = units.par_iter_mut().zip(states).enumerate();
        let visits = children.map_init(helper, |helper, (index, (unit, state))| {
            // The children before a failure still run, so the error is that of a serial run.
            if index > first_failure.load(Ordering::Relaxed) {
                return None;
            }
            helper.store.usage = start;
            let result = helper.visit(walk, &mut Cursor::child(&mut **unit, state, parent));
            if result.is_err() {
                first_failure.fetch_min(index, Ordering::Relaxed);
            }
            Some(Visit {
                result,
                counts: std::mem::take(&mut helper.counts),
                usage: helper.store.usage,
                records: std::mem::take(&mut helper.events.buffer),
                changes: std::mem::take(&mut helper.changes),
            })
        });
        let visits: Vec<Option<Visit>> = match env.threads {
            Threads::Pool(pool) => pool.install(|| visits.collect()),
            _ => visits.collect(),
        };

        let mut result = Ok(());
        for visit in visits.into_iter().flatten() {
            self.counts.add(&visit.counts);
            self.store.usage.absorb(&start, &visit.usage);
            self.changes.merge(&visit.changes);
            if result.is_ok() {
                (visit.records.into_iter()).for_each(|record| self.events.deliver(record));
                result = visit.result;
            }
        }
        if let Some(progress) = config.progress {
            progress.set_runs(self.counts.runs);
        }
        result
    }
}

/// What another thread did with one child.
struct Visit {
    result: Result<()>,
    counts: Stats,
    usage: Usage,
    records: Vec<Record>,
    changes: Changes,
}

impl Stats {
    fn add(&mut self, other: &Stats) {
        self.runs += other.runs;
        self.changes += other.changes;
        self.skips += other.skips;
        self.reuses += other.reuses;
        self.rounds = self.rounds.max(other.rounds);
    }
}

//! Does the same work on each of a unit's children, on one thread or several.

use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::changes::Changes;
use super::listeners::Record;
use super::state::Ancestor;
use super::store::Usage;
use super::walk::Family;
use super::{Cursor, Interpreter, Threads, UnitState};
use crate::unit::{Access, AnyUnit};
use crate::{Result, Stats};

/// How many children the threads take before their buffered events are delivered.
const BATCH: usize = 2048;
/// Into how many stretches a batch is cut.
const STRETCHES: usize = 256;

type Work<'w, 'a> = &'w (dyn Fn(&mut Interpreter<'a>, &mut Cursor<'_>) -> Result<()> + Sync);

impl<'a> Interpreter<'a> {
    /// Does `work` on the children at these rising positions, or else on all. It uses several threads
    /// if `threads` and all else allow it, with the events and the outcome of a serial run.
    pub(super) fn each_of(
        &mut self,
        family: &mut Family<'_, '_>,
        positions: Option<&[u32]>,
        threads: bool,
        work: Work<'_, 'a>,
    ) -> Result<()> {
        let (units, access) = (&mut *family.units, family.child.link.access);
        let (mut parent, states) = family.parent.split(family.child.kind, family.above);
        let all;
        let (positions, mut states): (_, Vec<&mut UnitState>) = match positions {
            Some(positions) => (positions, states.pick(positions).collect()),
            None => {
                all = states.positions();
                (&all[..], states.all_mut().iter_mut().collect())
            }
        };
        if threads && access == Access::Parallel && positions.len() > 1 && self.may_use_threads() {
            let mut batches = positions.chunks(BATCH).zip(states.chunks_mut(BATCH));
            return batches.try_for_each(|(positions, states)| {
                self.batch(work, &mut units.pick(positions), states, &parent)
            });
        }

        // Children that may run in parallel cannot see each other, and threads must not matter.
        let (see_each_other, start) = (access != Access::Parallel, parent.interface_revision);
        let result = positions
            .iter()
            .zip(states)
            .try_for_each(|(&position, state)| {
                let result = units.with(position as usize, |unit| {
                    state.is_removed = false;
                    work(self, &mut Cursor::child(unit, state, &parent))
                });
                let is_seen = see_each_other && std::mem::take(&mut self.changes.interface);
                parent.interface_revision += u64::from(is_seen);
                state.is_removed |= result.is_none();
                result.unwrap_or(Ok(()))
            });
        family.parent.interface_revision += parent.interface_revision - start;
        result
    }

    fn may_use_threads(&self) -> bool {
        let is_watched = self.events.has_gate() || self.events.is_instrumented();
        !matches!(self.env.threads, Threads::One) && !is_watched
    }

    /// Works on children in parallel, and then takes in what was done to each, in order.
    fn batch(
        &mut self,
        work: Work<'_, 'a>,
        units: &mut [&mut (dyn AnyUnit + Send)],
        states: &mut [&mut UnitState],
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
        // Threads take short stretches of neighbours, since reporting on each child would cost more
        // than a cheap analysis does.
        let length = units.len().div_ceil(STRETCHES);
        let children = (units
            .par_chunks_mut(length)
            .zip(states.par_chunks_mut(length)))
        .enumerate();
        let stretches = children.map_init(helper, |helper, (index, (units, states))| {
            helper.store.usage = start;
            // The children before a failure still run, so the error is that of a serial run.
            let is_wanted = |_: &_| index < first_failure.load(Ordering::Relaxed);
            let mut children = units.iter_mut().zip(states).take_while(is_wanted);
            let result = children.try_for_each(|(unit, state)| {
                state.is_removed = false;
                work(helper, &mut Cursor::child(&mut **unit, state, parent))
            });
            if result.is_err() {
                first_failure.fetch_min(index, Ordering::Relaxed);
            }
            Stretch {
                result,
                counts: std::mem::take(&mut helper.counts),
                usage: helper.store.usage,
                records: std::mem::take(&mut helper.events.buffer),
                changes: std::mem::take(&mut helper.changes),
            }
        });
        let stretches: Vec<Stretch> = match env.threads {
            Threads::Pool(pool) => pool.install(|| stretches.collect()),
            _ => stretches.collect(),
        };

        let mut result = Ok(());
        for stretch in stretches {
            self.counts.add(&stretch.counts);
            self.store.usage.absorb(&start, &stretch.usage);
            self.changes.merge(&stretch.changes);
            if result.is_ok() {
                (stretch.records.into_iter()).for_each(|record| self.events.deliver(record));
                result = stretch.result;
            }
        }
        if let Some(progress) = config.progress {
            progress.set_runs(self.counts.runs);
        }
        result
    }
}

/// What another thread did with some children.
struct Stretch {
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

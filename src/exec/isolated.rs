//! Lets a pass do its work in jobs of its own, with the cache and on several threads.

use std::num::NonZero;
use std::time::Instant;

use super::listeners::Record;
use super::{Context, Interpreter, Threads};
use crate::{Cache, Cause, Event, Role};

impl Interpreter<'_> {
    /// Why no result may come from the cache in this run, if that is so.
    pub(super) fn obstacle_to_caching(&self) -> Option<&'static str> {
        let sees_runs = self.events.has_gate() || self.events.is_instrumented();
        (sees_runs || self.env.checking).then_some("a tool must see each pass run")
    }
}

impl Context {
    /// The manager's cache, or else why this run cannot use one.
    pub fn cache(&self) -> Result<Cache, &'static str> {
        let cache = self.shared::<Cache>().or(Err("there is no cache"))?;
        let obstacle = self.with(|interpreter, _| interpreter.obstacle_to_caching());
        obstacle.map_or_else(|| Ok(cache.clone()), Err)
    }

    /// The [number of threads](crate::Manager::set_threads), or `None` for one on each core.
    pub fn threads(&self) -> Option<NonZero<usize>> {
        self.with(|interpreter, _| match interpreter.env.threads {
            Threads::One => NonZero::new(1),
            Threads::Pool(pool) => NonZero::new(pool.current_num_threads()),
            Threads::GlobalPool => None,
        })
    }

    /// Reports a lookup of this pass's result for `unit`, of the kind `level`. It is a hit if the
    /// cause is [`Cause::Stored`], and otherwise a miss.
    pub fn report_lookup(&self, level: &'static str, unit: &str, cause: Cause) {
        let pass = self.pass_name().cloned().unwrap_or_default();
        self.with(|Interpreter { events, .. }, state| {
            let mut event = events.event(cause.lookup(), pass, Role::Transform, state, cause);
            (event.level, event.unit) = (level, unit.into());
            events.send(event);
        });
    }

    /// Passes on an event of another manager, which does a part of this pass's work. That manager
    /// was made at `start`, and runs on the thread with this number, from 1.
    pub fn forward(&self, mut event: Event, start: Instant, thread: usize) {
        self.with(|Interpreter { events, .. }, _| {
            let own = events.config.start;
            event.time = own.map_or_else(Default::default, |own| (start + event.time) - own);
            event.thread = thread;
            events.deliver(Record::Event(event));
        });
    }
}

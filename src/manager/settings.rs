//! How a manager behaves, and who listens to it.

use super::Manager;
use crate::{Error, Event, Instrument, Message, Result, Site};

pub(super) struct Settings {
    pub(super) retention: Retention,
    pub(super) skipping: Skipping,
    pub(super) threads: usize,
    pub(super) pool: Option<rayon::ThreadPool>,
    pub(super) checking: bool,
    pub(super) timing: bool,
    pub(super) shuffle: Option<u64>,
}

impl Default for Settings {
    fn default() -> Self {
        let (retention, skipping) = Default::default();
        Self {
            retention,
            skipping,
            threads: 0,
            pool: None,
            checking: false,
            timing: false,
            shuffle: None,
        }
    }
}

/// How long a valid result lives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Retention {
    /// Until the last step of the pipeline that can read it.
    #[default]
    LastUse,
    /// For later runs too. After each run, the least recently used results go until the rest fit
    /// in this many bytes. Foreign caches are kept as well.
    Keep(usize),
}

impl Retention {
    pub(super) fn budget(self) -> Option<usize> {
        match self {
            Self::LastUse => None,
            Self::Keep(bytes) => Some(bytes),
        }
    }
}

/// Which [pure](crate::Deps::pure) transforms are skipped where they are known to be idle.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Skipping {
    /// None.
    Never,
    /// All, but [unreliable](crate::Deps::unreliable) ones only in a `fixpoint`.
    #[default]
    WhereCheap,
    /// All, at the price of a fingerprint after each unreliable one.
    Always,
}

impl Manager {
    /// Sets how long valid results live.
    pub fn set_retention(&mut self, retention: Retention) -> &mut Self {
        self.engine.settings.retention = retention;
        self
    }

    /// Sets which idle transforms are skipped.
    pub fn set_skipping(&mut self, skipping: Skipping) -> &mut Self {
        self.engine.settings.skipping = skipping;
        self
    }

    /// With a seed, runs passes in a random order that their edges and properties allow, to flush
    /// out an edge that is missing. The same seed gives the same order.
    ///
    /// Each sequence of a pipeline is reordered, also inside groups and composite passes, and ties
    /// in a run are not broken by name. Lowerings and [required](crate::Deps::required) passes keep
    /// their places, and nothing moves past them.
    pub fn set_shuffle(&mut self, seed: Option<u64>) -> &mut Self {
        self.engine.settings.shuffle = seed;
        self
    }

    /// Sets how many threads [parallel children](crate::Children::parallel) run on. The default,
    /// 0, is rayon's global pool, which has one for each core.
    pub fn set_threads(&mut self, threads: usize) -> Result<&mut Self> {
        let pool =
            (threads > 1).then(|| rayon::ThreadPoolBuilder::new().num_threads(threads).build());
        self.engine.settings.pool = pool.transpose().map_err(Error::new)?;
        self.engine.settings.threads = threads;
        Ok(self)
    }

    /// Turns the reuse of freed heaps off, so that a memory checker sees each one go, or back on.
    pub fn set_pooling(&mut self, pooling: bool) -> &mut Self {
        self.engine.store.set_pooling(pooling);
        self
    }

    /// Checks every claim: a transform that says "unchanged" must leave the unit's
    /// [fingerprint](crate::Unit::fingerprint) alone, and each result that it preserves must equal
    /// a fresh one. A false claim fails the run.
    pub fn set_checking(&mut self, checking: bool) -> &mut Self {
        self.engine.settings.checking = checking;
        self
    }

    /// Fills in the times of events, at the price of reading clocks.
    pub fn set_timing(&mut self, timing: bool) -> &mut Self {
        self.engine.settings.timing = timing;
        self
    }

    /// Lets every pass read `value`, with [`Context::shared`](crate::Context::shared).
    pub fn share<T: Send + Sync + 'static>(&mut self, value: T) -> &mut Self {
        self.engine.shared.insert(value);
        self
    }

    /// The value of type `T` that has been [shared](Self::share), if any.
    pub fn shared<T: 'static>(&self) -> Option<&T> {
        self.engine.shared.get()
    }

    /// Adds a listener for events. It is called on the caller's thread.
    pub fn observe(&mut self, observer: impl FnMut(&Event) + 'static) -> &mut Self {
        self.engine.listeners.observers.push(Box::new(observer));
        self
    }

    /// Sets a function that is told the names of a pass and its unit as the pass starts on the
    /// caller's thread, and `None` as it ends. Unlike an observer, it has no events built for it.
    pub fn set_tracker(&mut self, tracker: impl Fn(Option<(&str, &str)>) + 'static) -> &mut Self {
        self.engine.listeners.tracker = Some(Box::new(tracker));
        self
    }

    /// A handle through which another thread can see what this manager is doing.
    pub fn activity(&mut self) -> crate::Activity {
        let activity = self.engine.activity.get_or_insert_default();
        activity.clone()
    }

    /// Sets where the messages of passes go. By default, diagnostics go to standard error and the
    /// rest to standard output.
    pub fn set_sink(&mut self, sink: impl FnMut(Message) + 'static) -> &mut Self {
        self.engine.listeners.sink = Some(Box::new(sink));
        self
    }

    /// Turns on the [optimization remarks](crate::Context::applied) of each pass whose name is
    /// `wanted`. They go to the sink, and to observers as events.
    pub fn set_remarks(
        &mut self,
        wanted: impl Fn(&str) -> bool + Send + Sync + 'static,
    ) -> &mut Self {
        self.share(crate::exec::RemarkFilter(Box::new(wanted)))
    }

    /// Adds an instrument, which sees the IR around each pass.
    pub fn instrument(&mut self, instrument: impl Instrument + 'static) -> &mut Self {
        self.engine.listeners.instruments.push(Box::new(instrument));
        self
    }

    /// Sets a gate, which skips a run by giving a reason.
    ///
    /// It is asked about each transform and composite that the pipeline names, before the pass's
    /// prerequisites. It is never asked about a prerequisite, a lowering, or a pass that is
    /// [required](crate::Deps::required) or provides a property. A gated manager uses one thread.
    pub fn set_gate(
        &mut self,
        gate: impl FnMut(&Site<'_>) -> Option<String> + 'static,
    ) -> &mut Self {
        self.engine.listeners.gate = Some(Box::new(gate));
        self
    }
}

//! The event sink of one thread: builds events, calls instruments and times the passes.
//!
//! The inlined methods test one flag and go on, so a run without listeners builds nothing.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::UnitState;
use super::listeners::{Listeners, Record};
use super::pass_messages::PassMessage;
use crate::activity::Progress;
use crate::graph::{Graph, Node};
use crate::unit::AnyUnit;
use crate::{Cause, Diagnostic, Error, Event, EventKind, Instrument, Result, Role, Site, UnitRef};

/// A [`Cause`] that is built only if an event needs it.
#[derive(Clone, Copy)]
pub(crate) enum LazyCause<'a> {
    Is(&'a Cause),
    By(fn(Arc<str>) -> Cause, &'a Arc<str>),
    /// [`Cause::InputChanged`].
    Input(&'a Arc<str>, &'a Arc<str>),
}

impl LazyCause<'_> {
    pub(super) fn build(self) -> Cause {
        match self {
            Self::Is(cause) => cause.clone(),
            Self::By(cause, pass) => cause(pass.clone()),
            Self::Input(pass, unit) => Cause::InputChanged(pass.clone(), unit.clone()),
        }
    }
}

pub(crate) struct Events<'a> {
    pub(super) config: Config<'a>,
    /// Only the caller's thread has the listeners. The others fill `buffer`.
    listeners: Option<&'a mut Listeners>,
    pub(super) buffer: Vec<Record>,
    /// How many of the diagnostics that it has delivered or buffered are errors.
    pub(crate) errors: usize,
    /// Whether an observer, an instrument or `tracing` wants a span for each run of a pass.
    pub(super) wants_spans: bool,
    /// Whether that is so, or a tracker is attached.
    wants_runs: bool,
    /// The passes that are running, outermost first, if spans are wanted.
    spans: Vec<Span>,
    /// The unit of the foreign transform that has just ended, with its level and its size. The next
    /// one often runs on the same unit, and measuring that can cost more than the pass does.
    measured: Option<(Arc<str>, &'static str, u64)>,
    /// The messages since recording started, if it has.
    recorded: Option<Vec<PassMessage>>,
}

/// What the sinks of all threads are made from.
#[derive(Clone, Copy)]
pub(super) struct Config<'a> {
    graph: &'a Graph,
    /// Whether any observer is attached.
    pub(super) observed: bool,
    /// If events are timed, when the manager was made.
    pub(super) start: Option<Instant>,
    pub(super) progress: Option<&'a Progress>,
    thread: usize,
    epoch: u64,
}

/// A pass that is running.
struct Span {
    event: Event,
    text: Arc<str>,
    /// The thread's CPU time before its instruments, and when it really started.
    entered: Duration,
    started: Duration,
    /// The CPU time of the passes nested in it.
    nested: Duration,
    _traced: tracing::span::EnteredSpan,
}

impl<'a> Config<'a> {
    /// The sink of the thread with this number, from 1. Only the first shows its progress.
    pub(super) fn on_thread(self, thread: usize) -> Events<'a> {
        let progress = self.progress.filter(|_| thread == 1);
        let config = Self {
            thread,
            progress,
            ..self
        };
        Events::with(config, None)
    }

    /// A sink that tells nobody anything.
    pub(super) fn silent(self) -> Events<'a> {
        let mut events = self.on_thread(0);
        (
            events.config.observed,
            events.wants_spans,
            events.wants_runs,
        ) = (false, false, false);
        events
    }
}

impl<'a> Events<'a> {
    /// The sink of the caller's thread.
    pub(crate) fn new(
        graph: &'a Graph,
        listeners: &'a mut Listeners,
        progress: Option<&'a Progress>,
        start: Option<Instant>,
        epoch: u64,
    ) -> Self {
        if let Some(progress) = progress {
            let mut names = progress.passes.lock();
            let new = graph.nodes().skip(names.len());
            names.extend(new.map(|node| node.name().clone()));
        }
        let config = Config {
            graph,
            observed: !listeners.observers.is_empty(),
            start,
            progress,
            thread: 0,
            epoch,
        };
        Self::with(config, Some(listeners))
    }

    fn with(config: Config<'a>, listeners: Option<&'a mut Listeners>) -> Self {
        let has = |test: fn(&Listeners) -> bool| listeners.as_deref().is_some_and(test);
        let wants_spans = config.observed
            || has(|all| !all.instruments.is_empty())
            || tracing::enabled!(tracing::Level::INFO);
        Self {
            config,
            wants_spans,
            wants_runs: wants_spans || has(|all| all.tracker.is_some()),
            listeners,
            buffer: Vec::new(),
            errors: 0,
            spans: Vec::new(),
            measured: None,
            recorded: None,
        }
    }

    /// The unit that the next passes run on.
    #[inline]
    pub(crate) fn move_to(&self, state: &UnitState) {
        if let Some(progress) = self.config.progress {
            progress.set_unit(&state.name);
        }
    }

    /// A pass starts. Unless this fails, [`end`](Self::end) must follow.
    #[inline(always)]
    pub(super) fn begin<const WATCHED: bool>(
        &mut self,
        node: &Node,
        cause: LazyCause<'_>,
        state: &UnitState,
        unit: &dyn AnyUnit,
    ) -> Result<()> {
        if let Some(progress) = self.config.progress {
            progress.start(node.id.index());
        }
        match WATCHED && self.wants_runs {
            true => self.report_start(node, cause, state, unit),
            false => Ok(()),
        }
    }

    #[cold]
    fn report_start(
        &mut self,
        node: &Node,
        cause: LazyCause<'_>,
        state: &UnitState,
        unit: &dyn AnyUnit,
    ) -> Result<()> {
        self.track(Some((node.name(), &state.name)));
        if !self.wants_spans {
            return Ok(());
        }
        let event = self.event_of(EventKind::Run, node, state, cause);
        self.open(event, node.def.text.clone(), unit)
    }

    /// The innermost pass of ours has succeeded. An instrument may still fail it.
    #[inline(always)]
    pub(super) fn end<const WATCHED: bool>(
        &mut self,
        changed: bool,
        bytes: usize,
        unit: &dyn AnyUnit,
    ) -> Result<()> {
        match WATCHED && self.wants_runs {
            true => self.report_end(Ok(changed), bytes, unit),
            false => Ok(()),
        }
    }

    /// As [`end`](Self::end), for the pass `node`, which has failed. The error then names it.
    #[cold]
    pub(super) fn fail(&mut self, node: &Node, error: Error, unit: &dyn AnyUnit) -> Error {
        let error = self.report_end(Err(error), 0, unit).expect_err("it failed");
        error.in_pass(node.name(), &unit.unit_name())
    }

    #[cold]
    fn report_end(&mut self, result: Result<bool>, bytes: usize, unit: &dyn AnyUnit) -> Result<()> {
        self.track(None);
        if !self.wants_spans {
            return result.map(drop);
        }
        // A pass that panics leaves its foreign passes open.
        while self.innermost().is_some_and(|event| event.foreign) {
            self.close(Err("it never ended".into()), 0, unit).ok();
        }
        self.close(result, bytes, unit)
    }

    fn track(&self, place: Option<(&str, &str)>) {
        if let Some(tracker) = self.listeners.as_ref().and_then(|all| all.tracker.as_ref()) {
            tracker(place);
        }
    }

    /// The `Run` event of the innermost running pass, if spans are wanted.
    pub(super) fn innermost(&self) -> Option<&Event> {
        self.spans.last().map(|span| &span.event)
    }

    /// Sends the `Run` event, and starts a span. Unless this fails, `close` must follow.
    pub(super) fn open(
        &mut self,
        mut event: Event,
        text: Arc<str>,
        unit: &dyn AnyUnit,
    ) -> Result<()> {
        let measured = self.measured.take_if(|_| event.role != Role::Analysis);
        if self.config.start.is_some() && event.role == Role::Transform {
            let known = measured.filter(|(name, level, _)| {
                event.foreign && (name, *level) == (&event.unit, event.level)
            });
            event.size = known.map(|(.., size)| size).or_else(|| unit.unit_size());
        }
        let (pass, name, cause) = (&*event.pass, &*event.unit, &event.cause);
        let _traced = tracing::info_span!("pass", pass, unit = name, %cause).entered();
        self.send(event.clone());
        let entered = self.cpu_time();
        let mut instruments = self.instruments().iter_mut();
        let result = instruments.try_for_each(|each| each.before(&site(&event, &text, unit)));
        let started = self.time_after_instruments(entered);
        self.spans.push(Span {
            event,
            text,
            entered,
            started,
            nested: Duration::ZERO,
            _traced,
        });
        result.or_else(|error| self.close(Err(error), 0, unit))
    }

    /// Ends the innermost span, with whether its pass changed the unit or why it failed.
    pub(super) fn close(
        &mut self,
        mut result: Result<bool>,
        bytes: usize,
        unit: &dyn AnyUnit,
    ) -> Result<()> {
        let span = self.spans.pop().expect("a pass ends only after it starts");
        let (ended, site) = (self.cpu_time(), site(&span.event, &span.text, unit));
        for instrument in self.instruments().iter_mut().rev() {
            match result {
                Ok(changed) => result = instrument.after(&site, changed).map(|()| changed),
                Err(_) => instrument.failed(&site),
            }
        }
        let left = self.time_after_instruments(ended);
        self.exclude(left.saturating_sub(span.entered));
        let result = result.map_err(|error| error.in_pass(&span.event.pass, &span.event.unit));
        let size = match span.event.size {
            // A foreign pass that deletes its part of a unit may end on the unit above.
            Some(_) if unit.unit_type().name != span.event.level => None,
            Some(_) if result == Ok(true) => unit.unit_size(),
            unchanged => unchanged,
        };
        if span.event.role != Role::Analysis {
            let size = size.filter(|_| span.event.foreign && result.is_ok());
            self.measured = size.map(|size| (span.event.unit.clone(), span.event.level, size));
        }
        self.send(Event {
            kind: match result {
                Ok(_) => EventKind::Finish,
                Err(_) => EventKind::Fail,
            },
            changed: result == Ok(true),
            size,
            bytes,
            cpu: ended.saturating_sub(span.started + span.nested),
            ..span.event
        });
        result.map(drop)
    }

    /// See [`Instrument::nested`].
    #[inline]
    pub(super) fn show_nested(&mut self, unit: &mut dyn AnyUnit, ended: bool) {
        fn show(instruments: &mut [Box<dyn Instrument>], parent: &mut dyn AnyUnit, ended: bool) {
            for link in (parent.unit_type().links)() {
                let mut children = (link.list)(parent);
                for position in 0..children.len() {
                    children.with(position, |child| {
                        (instruments.iter_mut())
                            .for_each(|each| each.nested(UnitRef(child), ended));
                        show(instruments, child, ended);
                    });
                }
            }
        }
        if self.wants_spans {
            self.with_instruments(|instruments| show(instruments, unit, ended));
        }
    }

    /// See [`Instrument::before_body`]. The pass is `foreign`, or else the innermost of ours.
    pub(super) fn show_before_body(
        &mut self,
        foreign: Option<&Event>,
        child: &dyn AnyUnit,
    ) -> Result<()> {
        let own = self.spans.iter().rfind(|span| !span.event.foreign);
        let own = own.map(|span| (&span.event, &span.text));
        let Some((event, text)) = foreign.map(|event| (event, &event.pass)).or(own) else {
            return Ok(());
        };
        let (event, text) = (event.clone(), text.clone());
        let site = site(&event, &text, child);
        self.with_instruments(|all| all.iter_mut().try_for_each(|each| each.before_body(&site)))
            .unwrap_or(Ok(()))
            .map_err(|error| error.in_pass(&event.pass, &child.unit_name()))
    }

    /// Lends the instruments to `work`, if there are any. No pass is charged for the time.
    #[cold]
    fn with_instruments<T>(
        &mut self,
        work: impl FnOnce(&mut [Box<dyn Instrument>]) -> T,
    ) -> Option<T> {
        let start = self.is_instrumented().then(|| self.cpu_time())?;
        let result = work(self.instruments());
        self.exclude(self.cpu_time().saturating_sub(start));
        Some(result)
    }

    /// Asks the gate about the pass that `event` would start. If it refuses, that is announced.
    pub(super) fn is_skipped_by_gate(
        &mut self,
        event: &Event,
        text: &str,
        unit: &dyn AnyUnit,
    ) -> bool {
        let gate = self.listeners.as_mut().and_then(|all| all.gate.as_mut());
        let Some(reason) = gate.and_then(|gate| gate(&site(event, text, unit))) else {
            return false;
        };
        self.send(Event {
            kind: EventKind::Skip,
            cause: Cause::Gated(reason.into()),
            ..event.clone()
        });
        true
    }

    /// Whether anything wants to hear of runs, or to have a say in them.
    pub(super) fn has_listeners(&self) -> bool {
        self.wants_runs || self.has_gate()
    }

    pub(super) fn has_gate(&self) -> bool {
        (self.listeners.as_ref()).is_some_and(|all| all.gate.is_some())
    }

    pub(super) fn is_instrumented(&self) -> bool {
        (self.listeners.as_ref()).is_some_and(|all| !all.instruments.is_empty())
    }

    /// Sends an event about `node`, if there is an observer.
    #[inline(always)]
    pub(super) fn announce(
        &mut self,
        kind: EventKind,
        node: &Node,
        state: &UnitState,
        cause: LazyCause<'_>,
        bytes: usize,
    ) {
        if self.config.observed {
            let event = self.event_of(kind, node, state, cause);
            self.send(Event { bytes, ..event });
        }
    }

    #[cold]
    pub(super) fn event_of(
        &self,
        kind: EventKind,
        node: &Node,
        state: &UnitState,
        cause: LazyCause<'_>,
    ) -> Event {
        self.event(
            kind,
            node.name().clone(),
            node.def.role,
            state,
            cause.build(),
        )
    }

    /// An event that is yet to be sent.
    pub(super) fn event(
        &self,
        kind: EventKind,
        pass: Arc<str>,
        role: Role,
        state: &UnitState,
        cause: Cause,
    ) -> Event {
        let record = state
            .record
            .as_ref()
            .filter(|_| matches!(kind, EventKind::Run | EventKind::Invalidate));
        Event {
            edit: record.and_then(|record| record.edit(self.config.epoch, kind == EventKind::Run)),
            kind,
            pass,
            role,
            unit: state.name.clone(),
            level: self.config.graph[state.kind].unit.name,
            cause,
            foreign: false,
            changed: false,
            bytes: 0,
            size: None,
            time: Duration::ZERO,
            cpu: Duration::ZERO,
            thread: self.config.thread,
            remark: None,
        }
    }

    #[inline(never)]
    pub(super) fn send(&mut self, mut event: Event) {
        if self.config.observed {
            event.time = self.config.start.map_or(Duration::ZERO, |at| at.elapsed());
            self.deliver(Record::Event(event));
        }
    }

    /// Warns about the pass `node`, unless the same has been said of it before.
    pub(super) fn warn_once(&mut self, node: &Node, state: &UnitState, text: String) {
        let key = format!("{}: {text}", node.name());
        let warning = Diagnostic {
            pass: node.name().clone(),
            unit: state.name.clone(),
            ..Diagnostic::warning(text)
        };
        self.deliver(Record::Once(key, warning.into()));
    }

    /// `result`, or else the error that counts those which were reported after the first `earlier`.
    pub(crate) fn fail_if_reported(&self, earlier: usize, result: Result<()>) -> Result<()> {
        match (result, self.errors - earlier) {
            (result, 0) => result,
            (Err(error), _) if error.kind() != crate::ErrorKind::Reported => Err(error),
            (_, errors) => Err(Error::reported(errors)),
        }
    }

    /// Keeps a copy of each message from now on. What it gives back is for `stop_recording`.
    pub(super) fn start_recording(&mut self) -> Option<Vec<PassMessage>> {
        self.recorded.replace(Vec::new())
    }

    /// Gives the messages since the matching `start_recording`.
    pub(super) fn stop_recording(&mut self, outer: Option<Vec<PassMessage>>) -> Vec<PassMessage> {
        let messages = std::mem::replace(&mut self.recorded, outer).unwrap_or_default();
        (self.recorded.iter_mut()).for_each(|outer| outer.extend_from_slice(&messages));
        messages
    }

    pub(super) fn replay(&mut self, messages: &[PassMessage], state: &UnitState) {
        (messages.iter()).for_each(|message| self.publish(message.clone(), state));
    }

    pub(super) fn deliver(&mut self, record: Record) {
        if let Record::FromPass(message) = &record {
            (self.recorded.iter_mut()).for_each(|recorded| recorded.push(message.clone()));
            self.errors += usize::from(message.is_error());
        }
        match &mut self.listeners {
            Some(listeners) => listeners.deliver(record),
            None => self.buffer.push(record),
        }
    }

    fn instruments(&mut self) -> &mut [Box<dyn Instrument>] {
        (self.listeners.as_mut()).map_or(&mut [], |all| &mut all.instruments)
    }

    /// Leaves `time` out of the innermost pass's own.
    fn exclude(&mut self, time: Duration) {
        if let Some(outer) = self.spans.last_mut() {
            outer.nested += time;
        }
    }

    /// Without instruments it is still `before`, and the clock need not be read again.
    fn time_after_instruments(&self, before: Duration) -> Duration {
        match self.is_instrumented() {
            true => self.cpu_time(),
            false => before,
        }
    }

    fn cpu_time(&self) -> Duration {
        let now = |_| cpu_time::ThreadTime::now().as_duration();
        self.config.start.map_or(Duration::ZERO, now)
    }
}

fn site<'a>(event: &'a Event, text: &'a str, unit: &'a dyn AnyUnit) -> Site<'a> {
    Site {
        pass: &event.pass,
        text,
        role: event.role,
        cause: &event.cause,
        foreign: event.foreign,
        unit: UnitRef(unit),
    }
}

//! Tells listeners what happens: events, messages, instruments and tracing spans.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use super::{UnitState, Why, Worker};
use crate::graph::Node;
use crate::unit::AnyUnit;
use crate::{Cause, Event, EventKind, Instrument, Message, Result, Role, Site, UnitRef};

/// Everything that a caller has attached to a manager.
#[derive(Default)]
#[expect(
    clippy::type_complexity,
    reason = "each is just the closure that its setter takes"
)]
pub(crate) struct Listeners {
    pub(crate) observers: Vec<Box<dyn FnMut(&Event)>>,
    pub(crate) sink: Option<Box<dyn FnMut(Message)>>,
    pub(crate) tracker: Option<Box<dyn Fn(Option<(&str, &str)>)>>,
    pub(crate) activity: Option<crate::Activity>,
    pub(crate) instruments: Vec<Box<dyn Instrument>>,
    pub(crate) gate: Option<Box<dyn FnMut(&Site<'_>) -> Option<String>>>,
}

pub(super) enum Record {
    Event(Event),
    Message(Message),
}

/// A pass that is running, while anyone watches.
pub(super) struct Open {
    event: Event,
    text: Arc<str>,
    /// The thread's CPU time before its instruments, and when it really started.
    entered: Duration,
    started: Duration,
    /// The CPU time of the passes nested in it.
    nested: Duration,
    _span: tracing::span::EnteredSpan,
}

impl Open {
    pub(super) fn event(&self) -> &Event {
        &self.event
    }

    fn site<'a>(&'a self, unit: &'a dyn AnyUnit) -> Site<'a> {
        site(&self.event, &self.text, unit)
    }
}

fn site<'a>(event: &'a Event, text: &'a str, unit: &'a dyn AnyUnit) -> Site<'a> {
    let Event {
        pass,
        role,
        cause,
        foreign,
        ..
    } = event;
    Site {
        pass,
        text,
        role: *role,
        cause,
        foreign: *foreign,
        unit: UnitRef(unit),
    }
}

impl Worker<'_> {
    /// An event that is yet to be sent.
    pub(super) fn event(
        &self,
        kind: EventKind,
        pass: Arc<str>,
        role: Role,
        state: &UnitState,
        cause: Cause,
    ) -> Event {
        Event {
            kind,
            pass,
            role,
            unit: state.name.clone(),
            level: self.env.graph[state.kind].unit.name,
            cause,
            foreign: false,
            changed: false,
            bytes: 0,
            size: None,
            time: Duration::ZERO,
            cpu: Duration::ZERO,
            thread: self.thread,
        }
    }

    #[inline]
    pub(super) fn announce(
        &mut self,
        kind: EventKind,
        node: &Node,
        state: &UnitState,
        why: Why<'_>,
        bytes: usize,
    ) {
        if self.env.observed {
            self.announce_slowly(kind, node, state, why, bytes);
        }
    }

    #[cold]
    fn announce_slowly(
        &mut self,
        kind: EventKind,
        node: &Node,
        state: &UnitState,
        why: Why<'_>,
        bytes: usize,
    ) {
        let event = self.event(kind, node.name().clone(), node.def.role, state, why.cause());
        self.send(Event { bytes, ..event });
    }

    pub(super) fn send(&mut self, mut event: Event) {
        if self.env.observed {
            event.time = self
                .env
                .epoch
                .map_or(Duration::ZERO, |epoch| epoch.elapsed());
            self.deliver(Record::Event(event));
        }
    }

    pub(super) fn deliver(&mut self, record: Record) {
        let Some(listeners) = &mut self.listeners else {
            return self.buffer.push(record);
        };
        match (record, &mut listeners.sink) {
            (Record::Event(event), _) => listeners
                .observers
                .iter_mut()
                .for_each(|observe| observe(&event)),
            (Record::Message(message), Some(sink)) => sink(message),
            (Record::Message(message), None) => write_to_console(message),
        }
    }

    /// Asks the gate about the pass that `event` would start. If it refuses, that is announced.
    pub(super) fn is_gated(&mut self, event: &Event, text: &str, unit: &dyn AnyUnit) -> bool {
        let gate = self
            .listeners
            .as_mut()
            .and_then(|listeners| listeners.gate.as_mut());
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

    #[inline]
    fn track(&self, place: Option<(&Node, &UnitState)>) {
        let listeners = self.listeners.as_ref().filter(|_| self.tracked);
        if let Some((activity, (node, state))) =
            listeners.and_then(|all| all.activity.as_ref()).zip(place)
        {
            let mut snapshot = activity.0.lock();
            snapshot.runs += 1;
            snapshot.current = Some((node.name().clone(), state.name.clone()));
        }
        if let Some(tracker) = listeners.and_then(|all| all.tracker.as_ref()) {
            tracker(place.map(|(node, state)| (&**node.name(), &*state.name)));
        }
    }

    /// A pass starts. Unless this fails, [`end`](Self::end) must follow.
    #[inline]
    pub(super) fn begin(
        &mut self,
        node: &Node,
        why: Why<'_>,
        state: &UnitState,
        unit: &dyn AnyUnit,
    ) -> Result<()> {
        self.stats.runs += 1;
        self.track(Some((node, state)));
        if !self.watched {
            return Ok(());
        }
        let event = self.event(
            EventKind::Run,
            node.name().clone(),
            node.def.role,
            state,
            why.cause(),
        );
        self.open(event, node.def.text.clone(), unit)
    }

    #[cold]
    pub(super) fn open(
        &mut self,
        mut event: Event,
        text: Arc<str>,
        unit: &dyn AnyUnit,
    ) -> Result<()> {
        if self.env.epoch.is_some() && event.role == Role::Transform {
            event.size = unit.unit_size();
        }
        let (pass, name, cause) = (&*event.pass, &*event.unit, &event.cause);
        let _span = tracing::info_span!("pass", pass, unit = name, %cause).entered();
        self.send(event.clone());
        let entered = self.cpu_time();
        let mut open = Open {
            event,
            text,
            entered,
            started: entered,
            nested: Duration::ZERO,
            _span,
        };
        let mut result = Ok(());
        if !self.instruments().is_empty() {
            result = self
                .instruments()
                .iter_mut()
                .try_for_each(|each| each.before(&open.site(unit)));
            open.started = self.cpu_time();
        }
        self.open.push(open);
        result.or_else(|error| self.close(Err(error), 0, unit).map(drop))
    }

    /// The pass of `node` has ended, with whether it changed the unit or why it failed.
    #[inline]
    pub(super) fn end(
        &mut self,
        node: &Node,
        result: Result<bool>,
        bytes: usize,
        unit: &dyn AnyUnit,
    ) -> Result<bool> {
        self.track(None);
        if self.watched {
            self.abandon_foreign(unit);
            return self.close(result, bytes, unit);
        }
        result.map_err(|error| error.in_pass(node.name(), &unit.unit_name()))
    }

    /// Ends the foreign passes that the innermost pass of ours left open, as when it panicked.
    #[cold]
    fn abandon_foreign(&mut self, unit: &dyn AnyUnit) {
        while self.open.last().is_some_and(|open| open.event.foreign) {
            self.close(Err("it never ended".into()), 0, unit).ok();
        }
    }

    #[cold]
    pub(super) fn close(
        &mut self,
        mut result: Result<bool>,
        bytes: usize,
        unit: &dyn AnyUnit,
    ) -> Result<bool> {
        let open = self.open.pop().expect("a pass ends only after it starts");
        let ended = self.cpu_time();
        for instrument in self.instruments().iter_mut().rev() {
            match result {
                Ok(changed) => {
                    result = instrument
                        .after(&open.site(unit), changed)
                        .map(|()| changed)
                }
                Err(_) => instrument.failed(&open.site(unit)),
            }
        }
        let left = if self.instruments().is_empty() {
            ended
        } else {
            self.cpu_time()
        };
        if let Some(outer) = self.open.last_mut() {
            outer.nested += left.saturating_sub(open.entered);
        }
        let result = result.map_err(|error| error.in_pass(&open.event.pass, &open.event.unit));
        self.send(Event {
            kind: if result.is_ok() {
                EventKind::Finish
            } else {
                EventKind::Fail
            },
            changed: result == Ok(true),
            size: match open.event.size {
                // A foreign pass that deletes its part of a unit may end on the unit above.
                Some(_) if unit.unit_type().name != open.event.level => None,
                Some(_) if result == Ok(true) => unit.unit_size(),
                unchanged => unchanged,
            },
            bytes,
            cpu: ended.saturating_sub(open.started + open.nested),
            ..open.event
        });
        result
    }

    /// See [`Instrument::nested`]. No pass is charged for the time.
    pub(super) fn show_nested(&mut self, unit: &mut dyn AnyUnit, ended: bool) {
        fn show(instruments: &mut [Box<dyn Instrument>], parent: &mut dyn AnyUnit, ended: bool) {
            let Some(link) = (parent.unit_type().link)() else {
                return;
            };
            for child in link.list.list(parent) {
                for instrument in &mut *instruments {
                    instrument.nested(UnitRef(child), ended);
                }
                show(instruments, child, ended);
            }
        }
        if self.instruments().is_empty() || (unit.unit_type().link)().is_none() {
            return;
        }
        let start = self.cpu_time();
        show(self.instruments(), unit, ended);
        let spent = self.cpu_time().saturating_sub(start);
        if let Some(outer) = self.open.last_mut() {
            outer.nested += spent;
        }
    }

    pub(super) fn instruments(&mut self) -> &mut [Box<dyn Instrument>] {
        self.listeners
            .as_mut()
            .map_or(&mut [], |listeners| &mut listeners.instruments)
    }

    fn cpu_time(&self) -> Duration {
        self.env.epoch.map_or(Duration::ZERO, |_| {
            cpu_time::ThreadTime::now().as_duration()
        })
    }
}

/// The sink of a manager that has been given none. A closed stream is no reason to stop.
fn write_to_console(message: Message) {
    let written = match message {
        Message::Diagnostic {
            severity,
            pass,
            text,
            ..
        } => {
            writeln!(std::io::stderr(), "{severity}: {pass}: {text}")
        }
        Message::Printed(text) => std::io::stdout().write_all(text.as_bytes()),
        Message::Emitted(bytes) => std::io::stdout().write_all(&bytes),
    };
    written.ok();
}

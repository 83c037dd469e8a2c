//! What a caller has attached to a manager, and the delivery of events and messages to it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::pass_messages::PassMessage;
use crate::{Diagnostic, Event, Instrument, Message, Site};

#[derive(Default)]
#[expect(clippy::type_complexity, reason = "each is its setter's closure")]
pub(crate) struct Listeners {
    pub(crate) observers: Vec<Box<dyn FnMut(&Event)>>,
    pub(crate) sink: Option<Box<dyn FnMut(Message)>>,
    pub(crate) tracker: Option<Box<dyn Fn(Option<(&str, &str)>)>>,
    pub(crate) instruments: Vec<Box<dyn Instrument>>,
    pub(crate) gate: Option<Box<dyn FnMut(&Site<'_>) -> Option<String>>>,
    /// The totals of what passes have counted, by pass and name.
    pub(crate) counters: BTreeMap<(Arc<str>, Cow<'static, str>), u64>,
    /// The keys of the [`Record::Once`] messages that have been delivered.
    delivered: FxHashSet<String>,
}

/// Something to deliver. Threads other than the caller's buffer these.
pub(super) enum Record {
    Event(Event),
    FromPass(PassMessage),
    /// A warning that is dropped if one with the same key has been delivered.
    Once(String, Box<Diagnostic>),
}

impl Listeners {
    pub(super) fn deliver(&mut self, record: Record) {
        let message = match record {
            Record::Event(event) => return self.observers.iter_mut().for_each(|see| see(&event)),
            Record::Once(key, _) if self.delivered.contains(&key) => return,
            Record::Once(key, warning) => {
                self.delivered.insert(key);
                Message::of(warning)
            }
            Record::FromPass(PassMessage::Count(pass, name, amount)) => {
                let total = self.counters.entry((pass, name)).or_default();
                return *total = total.saturating_add(amount);
            }
            Record::FromPass(PassMessage::Diagnostic(diagnostic)) => Message::of(diagnostic),
            Record::FromPass(PassMessage::Output(message)) => message,
        };
        match &mut self.sink {
            Some(sink) => sink(message),
            None => write_to_console(message),
        }
    }
}

/// The sink of a manager that has been given none. A closed stream is no reason to stop.
fn write_to_console(message: Message) {
    let written = match message {
        Message::Diagnostic {
            severity,
            pass,
            diagnostic,
            ..
        } => writeln!(std::io::stderr(), "{severity}: {pass}: {diagnostic}"),
        Message::Printed(text) => std::io::stdout().write_all(text.as_bytes()),
        Message::Emitted(bytes) => std::io::stdout().write_all(&bytes),
    };
    written.ok();
}

//! What a running pass says: diagnostics, optimization remarks, counts, text and its product.
//!
//! All of it is a [`PassMessage`], and goes through [`Events::publish`]. A run that is skipped can therefore
//! be made to say the same again.

use std::borrow::Cow;
use std::sync::Arc;

use super::listeners::Record;
use super::{Context, Events, UnitState};
use crate::{Cause, Diagnostic, Event, EventKind, Message, Optimization, Role, Severity};

/// One thing that a pass has said.
#[derive(Clone)]
pub(super) enum PassMessage {
    Diagnostic(Box<Diagnostic>),
    Count(Arc<str>, Cow<'static, str>, u64),
    /// Printed text, or a piece of the product.
    Output(Message),
}

impl PassMessage {
    pub(super) fn is_error(&self) -> bool {
        matches!(self, Self::Diagnostic(diagnostic) if diagnostic.severity == Severity::Error)
    }
}

/// Chooses, by name, the passes whose optimization remarks are on. The manager shares it.
pub(crate) struct RemarkFilter(pub(crate) Box<dyn Fn(&str) -> bool + Send + Sync>);

impl Context {
    /// Sends a diagnostic to the sink.
    ///
    /// After an [error](Diagnostic::error) the pass may go on, and report more. It fails once it
    /// returns. The unit's siblings still go through the same group of passes, and then the run
    /// fails with [`ErrorKind::Reported`](crate::ErrorKind::Reported).
    pub fn report(&self, mut diagnostic: Diagnostic) {
        if diagnostic.severity == Severity::Error {
            self.effects().errors.update(|errors| errors + 1);
        }
        if diagnostic.pass.is_empty() {
            diagnostic.pass = self.pass_name().cloned().unwrap_or_default();
        }
        if diagnostic.unit.is_empty() {
            diagnostic.unit = self.with(|_, state| state.name.clone());
        }
        self.publish(PassMessage::Diagnostic(diagnostic.into()));
    }

    /// Sends a warning to the sink.
    pub fn warn(&self, text: impl Into<String>) {
        self.report(Diagnostic::warning(text));
    }

    /// Sends a remark to the sink, whether or not optimization remarks are on.
    pub fn remark(&self, text: impl Into<String>) {
        self.report(Diagnostic::remark(text));
    }

    /// Says that this pass has applied an optimization. `remark` gives a text or a [`Diagnostic`],
    /// and is called only if [this pass's remarks are on](crate::Manager::set_remarks).
    pub fn applied<D: Into<Diagnostic>>(&self, remark: impl FnOnce() -> D) {
        self.optimization(Optimization::Applied, remark);
    }

    /// As [`applied`](Self::applied), to say why this pass has not applied an optimization.
    pub fn missed<D: Into<Diagnostic>>(&self, remark: impl FnOnce() -> D) {
        self.optimization(Optimization::Missed, remark);
    }

    /// Whether this pass's optimization remarks are on.
    pub fn wants_remarks(&self) -> bool {
        let filter = self.with(|interpreter, _| interpreter.env.shared.get::<RemarkFilter>());
        (filter.zip(self.pass_name())).is_some_and(|(filter, pass)| filter.0(pass))
    }

    /// Adds `amount` to this pass's counter called `name`. See [`Manager::counters`](crate::Manager::counters).
    pub fn count(&self, name: impl Into<Cow<'static, str>>, amount: usize) {
        if amount > 0 {
            let pass = self.pass_name().cloned().unwrap_or_default();
            self.publish(PassMessage::Count(pass, name.into(), amount as u64));
        }
    }

    /// Sends text for the user to the sink, as it is.
    pub fn print(&self, text: impl Into<String>) {
        self.publish(PassMessage::Output(Message::Printed(text.into())));
    }

    /// Sends a piece of the compiler's product to the sink.
    pub fn emit(&self, bytes: impl Into<Vec<u8>>) {
        self.publish(PassMessage::Output(Message::Emitted(bytes.into())));
    }

    fn optimization<D: Into<Diagnostic>>(&self, sort: Optimization, remark: impl FnOnce() -> D) {
        if self.wants_remarks() {
            self.report(Diagnostic {
                severity: Severity::Remark,
                optimization: Some(sort),
                ..remark().into()
            });
        }
    }

    fn publish(&self, message: PassMessage) {
        self.with(|interpreter, state| interpreter.events.publish(message, state));
    }
}

impl Events<'_> {
    /// Delivers what a pass on the unit of `state` has said.
    pub(super) fn publish(&mut self, message: PassMessage, state: &UnitState) {
        if let PassMessage::Diagnostic(remark) = &message
            && remark.optimization.is_some()
            && self.config.observed
        {
            let running = self.innermost();
            let role = running.map_or(Role::Transform, |run| run.role);
            let cause = running.map_or(Cause::Requested, |run| run.cause.clone());
            self.send(Event {
                unit: remark.unit.clone(),
                remark: Some(Arc::new((**remark).clone())),
                ..self.event(EventKind::Remark, remark.pass.clone(), role, state, cause)
            });
        }
        self.deliver(Record::FromPass(message));
    }
}

//! Lets a pass that wraps another manager report that manager's passes and results as its own.

use super::{Context, Interpreter};
use crate::{Cause, Diagnostic, Event, EventKind, Result, Role, Severity, Unit};

/// A pass of another manager, such as an analysis or a loop pass of LLVM's.
#[derive(Clone, Copy, Debug)]
pub struct Foreign<'a> {
    name: &'a str,
    role: Role,
    required: bool,
}

impl<'a> Foreign<'a> {
    /// The pass `name`. The gate may skip it if it is a transform.
    pub fn new(name: &'a str, role: Role) -> Self {
        Self {
            name,
            role,
            required: role != Role::Transform,
        }
    }

    /// The same pass, which the gate may not skip.
    #[must_use]
    pub fn required(self) -> Self {
        Self {
            required: true,
            ..self
        }
    }
}

impl Context {
    /// Whether anything listens for foreign passes. If not, reporting them can be left out.
    pub fn is_watched(&self) -> bool {
        self.with(|interpreter, _| interpreter.events.wants_spans || interpreter.events.has_gate())
    }

    /// Whether [claims are checked](crate::Manager::set_checking). A pass that wraps another
    /// manager then checks that manager's results, and fails with a false claim.
    pub fn is_checking(&self) -> bool {
        self.with(|interpreter, _| interpreter.env.checking)
    }

    /// A foreign pass is about to run on `unit`, or on a part of it. If the answer is true,
    /// [`leave_foreign`](Self::leave_foreign) must follow; if false, the pass must not run.
    ///
    /// A driver blames a crash on the foreign transform that was entered last, even if nothing
    /// [watches](Self::is_watched).
    pub fn enter_foreign<U: Unit>(&self, pass: Foreign<'_>, unit: &U) -> Result<bool> {
        let runs = self.announce_foreign(pass, unit)?;
        if runs && pass.role != Role::Analysis {
            super::running::note_foreign(pass.name, &unit.name());
        }
        Ok(runs)
    }

    fn announce_foreign<U: Unit>(&self, pass: Foreign<'_>, unit: &U) -> Result<bool> {
        if !self.is_watched() {
            return Ok(true);
        }
        let running =
            self.with(|interpreter, _| Some(interpreter.events.innermost()?.pass.clone()));
        let cause = match running.or_else(|| self.pass_name().cloned()) {
            Some(outer) if pass.role == Role::Analysis => Cause::AskedBy(outer),
            Some(outer) => Cause::Inside(outer),
            None => Cause::Requested,
        };
        let event = self.foreign_event(EventKind::Run, pass, unit, cause);
        self.with(|Interpreter { events, .. }, _| {
            if !pass.required && events.is_skipped_by_gate(&event, pass.name, unit) {
                return Ok(false);
            }
            if events.wants_spans {
                let text = event.pass.clone();
                events.open(event, text, unit)?;
            }
            Ok(true)
        })
    }

    /// The innermost foreign pass has ended, and says whether it `changed` `unit`.
    pub fn leave_foreign<U: Unit>(&self, changed: bool, unit: &U) -> Result<()> {
        self.close_foreign(changed, 0, unit)
    }

    /// As [`leave_foreign`](Self::leave_foreign), for an analysis whose result holds `bytes`.
    pub fn leave_foreign_analysis<U: Unit>(&self, bytes: usize, unit: &U) -> Result<()> {
        self.close_foreign(false, bytes, unit)
    }

    fn close_foreign<U: Unit>(&self, changed: bool, bytes: usize, unit: &U) -> Result<()> {
        self.with(|Interpreter { events, .. }, _| {
            let Some(event) = events.innermost().filter(|event| event.foreign) else {
                return Ok(());
            };
            if changed && event.role == Role::Transform {
                self.effects().foreign_changer.replace(Some(event.clone()));
            }
            events.close(Ok(changed), bytes, unit)
        })
    }

    /// Sends a warning or a remark that the foreign `pass` made about `unit` to the sink.
    pub fn foreign_diagnostic(&self, severity: Severity, pass: &str, unit: &str, text: String) {
        self.report(Diagnostic {
            pass: pass.into(),
            unit: unit.into(),
            ..Diagnostic::new(severity, text)
        });
    }

    /// A foreign result for `unit` is no longer valid, and so is gone.
    pub fn foreign_invalidated<U: Unit>(&self, analysis: &str, unit: &U, cause: Cause) {
        self.foreign_dropped(EventKind::Invalidate, analysis, unit, cause, 0);
    }

    /// A foreign result for `unit` was freed while it was still valid.
    pub fn foreign_freed<U: Unit>(&self, analysis: &str, unit: &U, cause: Cause) {
        self.foreign_dropped(EventKind::Free, analysis, unit, cause, 0);
    }

    /// As [`foreign_invalidated`](Self::foreign_invalidated) for [`EventKind::Invalidate`], and
    /// otherwise as [`foreign_freed`](Self::foreign_freed), for a result that held `bytes`.
    pub fn foreign_dropped<U: Unit>(
        &self,
        kind: EventKind,
        analysis: &str,
        unit: &U,
        cause: Cause,
        bytes: usize,
    ) {
        if self.with(|interpreter, _| interpreter.events.config.observed) {
            let analysis = Foreign::new(analysis, Role::Analysis);
            let freed = self.foreign_event(EventKind::Free, analysis, unit, cause);
            self.with(|Interpreter { events, .. }, _| {
                if kind == EventKind::Invalidate {
                    events.send(Event {
                        kind,
                        ..freed.clone()
                    });
                }
                events.send(Event { bytes, ..freed });
            });
        }
    }

    fn foreign_event<U: Unit>(
        &self,
        kind: EventKind,
        pass: Foreign<'_>,
        unit: &U,
        cause: Cause,
    ) -> Event {
        let name = unit.name();
        let event = self.with(|interpreter, state| {
            interpreter
                .events
                .event(kind, pass.name.into(), pass.role, state, cause)
        });
        let unit = if *event.unit == *name {
            event.unit.clone()
        } else {
            name.into()
        };
        Event {
            unit,
            level: U::KIND,
            foreign: true,
            ..event
        }
    }
}

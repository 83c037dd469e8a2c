//! Reports what happens inside one of LLVM's passes to the manager.

use std::sync::Arc;

use passdag::{
    Cause, Context, Diagnostic, Error, ErrorKind, Foreign, Result, Role, Severity, Span,
};

use crate::catalog;
use crate::ir::{EventKind, Function, IrUnit, Observer};

/// Calls `$body` with `$unit` as the module or function that it holds.
macro_rules! on_unit {
    ($unit:ident => $body:expr) => {
        match $unit {
            IrUnit::Module($unit) => $body,
            IrUnit::Function($unit) => $body,
        }
    };
}

/// Turns LLVM's nested passes and analyses into foreign events, and asks the gate about them.
pub struct Relay<'a> {
    cx: &'a Context,
    /// The pass of ours that is running, which is to blame for what LLVM drops unless a pass
    /// inside it is.
    pass: Arc<str>,
    /// Whether the manager reports that pass in place of LLVM's of the same name.
    replaces_namesake: bool,
    state: &'a mut State,
}

/// What lasts from one event to the next.
#[derive(Default)]
pub struct State {
    /// The gate has let a pass run, so its start is reported already.
    entered: bool,
    /// While claims are checked: the function's hash before the loop pass that is running.
    hash_before: Option<u64>,
    /// The nested passes that have started and not ended, the innermost last.
    running: Vec<Arc<str>>,
    /// The nested pass that last changed the IR. LLVM drops some results only after a pass has
    /// ended, and those of an enclosing unit only when its adaptor ends.
    pub last_changer: Option<Arc<str>>,
    /// The name to blame from the end of an eager walk's visit until the next pass starts. Such a
    /// walk drops the function's results whether or not anything changed.
    pub eager_invalidation: Option<Arc<str>>,
    /// LLVM cannot be stopped midway, so the first error waits here.
    pub error: Option<Error>,
}

impl<'a> Relay<'a> {
    pub fn new(cx: &'a Context, pass: Arc<str>, state: &'a mut State) -> Self {
        Self {
            cx,
            pass,
            replaces_namesake: false,
            state,
        }
    }

    #[must_use]
    pub fn replacing_namesake(self, replaces_namesake: bool) -> Self {
        Self {
            replaces_namesake,
            ..self
        }
    }

    fn report(
        &mut self,
        kind: EventKind,
        name: &str,
        unit: IrUnit<'_>,
        bytes: usize,
    ) -> Result<bool> {
        let (cx, pass) = (self.cx, Foreign::new(name, Role::Transform));
        match kind {
            EventKind::MayRun => {
                self.state.entered = on_unit!(unit => cx.enter_foreign(pass, unit))?;
                return Ok(self.state.entered);
            }
            EventKind::PassStarted => {
                if !std::mem::take(&mut self.state.entered) {
                    on_unit!(unit => cx.enter_foreign(pass.required(), unit))?;
                }
                self.state.eager_invalidation = None;
                self.state.running.push(name.into());
                let is_checked =
                    cx.is_checking() && catalog::named(name).any(|entry| entry.level == "loop");
                self.state.hash_before = unit.function().filter(|_| is_checked).map(Function::hash);
            }
            EventKind::PassChanged | EventKind::PassUnchanged => {
                let changed = kind == EventKind::PassChanged;
                if let Some(pass) = self.state.running.pop().filter(|_| changed) {
                    self.state.last_changer = Some(pass);
                }
                on_unit!(unit => cx.leave_foreign(changed, unit))?;
                if let Some((before, function)) = self.state.hash_before.take().zip(unit.function())
                    && !changed
                    && function.hash() != before
                {
                    let claim = "it claims \"unchanged\", but it changed the IR";
                    return Err(
                        Error::of(ErrorKind::FalseClaim, claim).in_pass(name, &function.name())
                    );
                }
            }
            EventKind::AnalysisStarted => {
                on_unit!(unit => cx.enter_foreign(Foreign::new(name, Role::Analysis), unit))?;
            }
            EventKind::AnalysisFinished => {
                on_unit!(unit => cx.leave_foreign_analysis(bytes, unit))?
            }
            EventKind::Invalidated => {
                let state = &self.state;
                let eager = unit.function().and(state.eager_invalidation.as_ref());
                let nested = state
                    .running
                    .last()
                    .or(eager)
                    .or(state.last_changer.as_ref());
                let cause = Cause::ChangedBy(nested.unwrap_or(&self.pass).clone());
                on_unit!(unit => cx.foreign_dropped(passdag::EventKind::Invalidate, name, unit, cause, bytes));
            }
            EventKind::Freed => {
                on_unit!(unit => cx.foreign_dropped(passdag::EventKind::Free, name, unit, Cause::LastUse(self.pass.clone()), bytes));
            }
            EventKind::Walk => unreachable!("it goes to `Observer::walk`"),
        }
        Ok(true)
    }
}

impl Observer for Relay<'_> {
    fn wants_events(&self) -> bool {
        self.cx.is_watched() || self.cx.is_checking()
    }

    fn event(&mut self, kind: EventKind, name: &str, unit: IrUnit<'_>, bytes: usize) -> bool {
        if self.state.error.is_some() {
            return false;
        }
        let is_drop = matches!(kind, EventKind::Invalidated | EventKind::Freed);
        if self.replaces_namesake && !is_drop && *name == *self.pass {
            return true;
        }
        self.report(kind, name, unit, bytes)
            .unwrap_or_else(|error| {
                self.state.error = Some(error);
                false
            })
    }
}

/// Sends LLVM's warnings and remarks to the sink, each under the name of the pass that made it.
pub fn forward_warnings(unit: IrUnit<'_>, cx: &Context) {
    for each in unit.take_diagnostics() {
        let severity = if each.is_warning {
            Severity::Warning
        } else {
            Severity::Remark
        };
        let own = cx.pass_name().map_or("", |name| name);
        let pass = if each.pass.is_empty() {
            own
        } else {
            &each.pass
        };
        let unit = match each.function {
            name if name.is_empty() => on_unit!(unit => unit.name().to_string()),
            name => name,
        };
        let (span, text) = match each.optimization.and(split_place(&each.text)) {
            Some((span, text)) => (span, text),
            None => (None, &*each.text),
        };
        let mut diagnostic = Diagnostic::new(severity, text).at(span);
        (diagnostic.pass, diagnostic.unit) = (pass.into(), unit.into());
        diagnostic.optimization = each.optimization;
        cx.report(diagnostic);
    }
}

/// Splits a remark as LLVM prints it, `FILE:LINE:COLUMN: TEXT`. Line 0 means that it has no place.
fn split_place(remark: &str) -> Option<(Option<Span>, &str)> {
    remark.match_indices(": ").find_map(|(at, _)| {
        let mut parts = remark[..at].rsplitn(3, ':');
        let (column, line) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
        let span = Span::at(parts.next()?, line, column);
        Some(((line > 0).then_some(span), &remark[at + 2..]))
    })
}

//! Modules and functions as units, with LLVM's caches kept in step with the manager.

use std::borrow::Cow;
use std::sync::Arc;

use passdag::{Children, Context, Notice, Result, Unit};

use crate::ir::{Error, Function, IrUnit, Module};
use crate::relay::{Relay, State};

impl Unit for Module {
    const KIND: &str = "module";

    fn name(&self) -> Cow<'_, str> {
        Module::name(self).into()
    }

    fn children() -> Option<Children<Self>> {
        // A context is not thread-safe.
        Some(Children::serial(|module: &mut Self| {
            // A pass may have added or deleted functions through the raw handle.
            module.list_functions();
            module.functions_mut().collect()
        }))
    }

    fn print(&self) -> Option<String> {
        Some(self.to_string())
    }

    fn verify(&self) -> Result<()> {
        Ok(Module::verify(self)?)
    }

    fn fingerprint(&self) -> Option<u64> {
        Some(self.hash_with_naming())
    }

    fn size(&self) -> Option<u64> {
        Some(self.instruction_count())
    }

    fn notify(&mut self, notice: Notice, cx: &Context) -> Result<()> {
        let mut state = State::default();
        let relay = &mut Relay::new(cx, blame(notice, IrUnit::Module(self), cx), &mut state);
        match notice {
            Notice::WalkEnds => self.end_walk(relay),
            Notice::Unreachable => self.free_analyses(relay),
            Notice::Changed => self.note_change(relay),
            _ => {}
        }
        Ok(())
    }
}

impl Unit for Function {
    const KIND: &str = "function";

    fn name(&self) -> Cow<'_, str> {
        match Function::name(self) {
            name if name.is_empty() => format!("unnamed.{}", self.identity()).into(),
            name => name,
        }
    }

    fn id(&self) -> u64 {
        self.unique_id()
    }

    fn print(&self) -> Option<String> {
        Some(self.to_string())
    }

    fn verify(&self) -> Result<()> {
        Ok(Function::verify(self)?)
    }

    fn fingerprint(&self) -> Option<u64> {
        Some(self.hash_with_naming())
    }

    fn size(&self) -> Option<u64> {
        Some(self.instruction_count())
    }

    fn notify(&mut self, notice: Notice, cx: &Context) -> Result<()> {
        let mut state = State::default();
        let relay = &mut Relay::new(cx, blame(notice, IrUnit::Function(self), cx), &mut state);
        match notice {
            Notice::Visited => self.end_visit(false, relay),
            Notice::Changed => self.note_change(relay),
            Notice::Unreachable => self.free_analyses(relay),
            _ => {}
        }
        Ok(())
    }
}

/// The pass that the events of a notice name as their cause.
fn blame(notice: Notice, unit: IrUnit<'_>, cx: &Context) -> Arc<str> {
    if let (Notice::Changed, Some(changer)) = (notice, cx.pass_name()) {
        unit.set_last_changer(changer);
    }
    match notice {
        Notice::Unreachable => unit.last_user(),
        _ => unit.last_changer(),
    }
}

impl From<Error> for passdag::Error {
    fn from(error: Error) -> Self {
        Self::new(error)
    }
}

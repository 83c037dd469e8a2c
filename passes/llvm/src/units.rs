//! Modules and functions as units, with LLVM's caches kept in step with the manager.

use std::borrow::Cow;

use passdag::{Children, Context, Notice, Result, Unit};

use crate::ir::Holder;
use crate::provider::relay::{Relay, State};
use crate::{Function, Module};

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
        Some(self.hash())
    }

    fn size(&self) -> Option<u64> {
        Some(self.instruction_count())
    }

    fn notify(&mut self, notice: Notice, cx: &Context) -> Result<()> {
        let mut state = State::default();
        let relay = &mut Relay::new(cx, blame(notice, Holder::Module(self), cx), &mut state);
        match notice {
            Notice::WalkEnds => self.end_walk(relay),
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
        self.identity()
    }

    fn print(&self) -> Option<String> {
        Some(self.to_string())
    }

    fn verify(&self) -> Result<()> {
        Ok(Function::verify(self)?)
    }

    fn fingerprint(&self) -> Option<u64> {
        Some(self.hash())
    }

    fn size(&self) -> Option<u64> {
        Some(self.instruction_count())
    }

    fn notify(&mut self, notice: Notice, cx: &Context) -> Result<()> {
        let mut state = State::default();
        let relay = &mut Relay::new(cx, blame(notice, Holder::Function(self), cx), &mut state);
        match notice {
            Notice::Visited => self.end_turn(false, relay),
            Notice::Changed => self.note_change(false, relay),
            Notice::Unreachable => self.free_analyses(relay),
            _ => {}
        }
        Ok(())
    }
}

/// The pass that the events of a notice name as their cause.
fn blame(notice: Notice, unit: Holder<'_>, cx: &Context) -> std::sync::Arc<str> {
    match cx.pass_name() {
        Some(changer) if notice == Notice::Changed => changer.clone(),
        _ => unit.last_pass(),
    }
}

impl From<crate::Error> for passdag::Error {
    fn from(error: crate::Error) -> Self {
        Self::new(error)
    }
}

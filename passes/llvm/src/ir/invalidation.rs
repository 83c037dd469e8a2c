//! Drops LLVM's results at the moments at which LLVM's own managers would, and reports each.

use std::ptr::null_mut;

use super::ffi;
use super::function::Function;
use super::module::Module;
use super::observer::{IrUnit, Observer, observe};

impl Function {
    /// Tells LLVM that something other than its own passes has changed this function.
    pub(crate) fn note_change(&mut self, observer: &mut dyn Observer) {
        let (session, function) = (self.session().raw(), self.raw());
        observe(IrUnit::Function(self), observer, |observer| {
            // SAFETY: the session and the function are alive.
            unsafe { ffi::passdag_note_change(session, function, false, observer) }
        });
    }

    /// Ends the visit of one of the manager's walks to this function. `eager` drops all the results
    /// that LLVM can drop, as `function<eager-inv>` does.
    pub(crate) fn end_visit(&mut self, eager: bool, observer: &mut dyn Observer) {
        let (session, function) = (self.session().raw(), self.raw());
        observe(IrUnit::Function(self), observer, |observer| {
            // SAFETY: the session and the function are alive.
            unsafe { ffi::passdag_end_function(session, function, eager, observer) }
        });
    }

    /// Frees LLVM's results for this function.
    pub(crate) fn free_analyses(&mut self, observer: &mut dyn Observer) {
        let (session, function) = (self.session().raw(), self.raw());
        observe(IrUnit::Function(self), observer, |observer| {
            // SAFETY: the session and the function are alive.
            unsafe { ffi::passdag_free_analyses(session, function, observer) }
        });
    }
}

impl Module {
    /// Tells LLVM that something other than its own passes has changed this module.
    pub(crate) fn note_change(&mut self, observer: &mut dyn Observer) {
        self.list_functions();
        observe(IrUnit::Module(self), observer, |observer| {
            // SAFETY: the session is open.
            unsafe { ffi::passdag_note_change(self.session.raw(), null_mut(), false, observer) }
        });
    }

    /// Frees LLVM's results for the module and for all that is in it.
    pub(crate) fn free_analyses(&mut self, observer: &mut dyn Observer) {
        observe(IrUnit::Module(self), observer, |observer| {
            // SAFETY: the session is open.
            unsafe { ffi::passdag_free_module_analyses(self.session.raw(), observer) }
        });
    }

    /// Ends one of the manager's walks over the functions.
    pub(crate) fn end_walk(&mut self, observer: &mut dyn Observer) {
        observe(IrUnit::Module(self), observer, |observer| {
            // SAFETY: the session is open.
            unsafe { ffi::passdag_end_walk(self.session.raw(), observer) }
        });
    }
}

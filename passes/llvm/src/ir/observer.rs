//! Carries LLVM's callbacks over to Rust.

use std::any::Any;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;
use std::sync::Arc;

use llvm_sys::prelude::LLVMValueRef;

use super::ffi::{self, EventKind, Text};
use super::function::{Function, FunctionList};
use super::module::Module;
use super::session::Session;

/// A module or a function: a unit for which LLVM caches results.
#[derive(Clone, Copy)]
pub enum IrUnit<'a> {
    Module(&'a Module),
    Function(&'a Function),
}

impl<'a> IrUnit<'a> {
    pub fn function(self) -> Option<&'a Function> {
        match self {
            Self::Module(_) => None,
            Self::Function(function) => Some(function),
        }
    }

    /// The pass that last used LLVM's caches for this unit's module.
    pub fn last_user(self) -> Arc<str> {
        self.session().last_user.borrow().clone()
    }

    /// The pass that last told LLVM of a change to any part of this unit's module.
    pub fn last_changer(self) -> Arc<str> {
        self.session().last_changer.borrow().clone()
    }

    pub fn set_last_user(self, pass: &Arc<str>) {
        self.session().last_user.borrow_mut().clone_from(pass);
    }

    pub fn set_last_changer(self, pass: &Arc<str>) {
        self.session().last_changer.borrow_mut().clone_from(pass);
    }

    /// Has the module verified before LLVM next works on it.
    pub fn distrust(self) {
        self.session().may_be_invalid.set(true);
    }

    pub(super) fn session(self) -> &'a Rc<Session> {
        match self {
            Self::Module(module) => &module.session,
            Self::Function(function) => function.session(),
        }
    }
}

/// Is told what happens inside one of LLVM's passes.
pub trait Observer {
    /// Whether to call [`event`](Self::event) for more than the start of each pass.
    fn wants_events(&self) -> bool;

    /// Something about the pass or analysis `name`. A loop counts as its function, and a
    /// component of the call graph as its first.
    /// `bytes` is the size of a result that was computed or dropped. The answer counts only for [`EventKind::MayRun`].
    fn event(&mut self, kind: EventKind, name: &str, unit: IrUnit<'_>, bytes: usize) -> bool;

    /// A walk over the call graph wants the passes under `node` run on `function`.
    fn walk(&mut self, _node: usize, _function: &mut Function) {}
}

/// What the shim's callback needs to reach an observer.
struct Callback<'a> {
    unit: IrUnit<'a>,
    observer: &'a mut dyn Observer,
    /// A panic must not unwind through LLVM, so it waits here until LLVM has returned.
    panic: Option<Box<dyn Any + Send>>,
}

/// Calls into the shim with a handle on `observer`, which the shim may use until it returns.
pub(super) fn observe<T>(
    unit: IrUnit<'_>,
    observer: &mut dyn Observer,
    call: impl FnOnce(ffi::Observer) -> T,
) -> T {
    let wants_events = observer.wants_events();
    let mut callback = Callback {
        unit,
        observer,
        panic: None,
    };
    let context = (&raw mut callback).cast();
    let result = call(ffi::Observer {
        context,
        notify: Some(notify),
        wants_events,
    });
    match callback.panic {
        Some(panic) => resume_unwind(panic),
        None => result,
    }
}

extern "C" fn notify(
    context: *mut c_void,
    kind: EventKind,
    name: Text<'_>,
    function: LLVMValueRef,
    number: usize,
) -> bool {
    // SAFETY: `context` is that of the innermost `observe`. Calls with one context do not nest,
    // since every call into the shim from an observer brings a context of its own.
    let callback = unsafe { &mut *context.cast::<Callback>() };
    if callback.panic.is_some() {
        return false;
    }
    let Callback { unit, observer, .. } = callback;
    let answer = catch_unwind(AssertUnwindSafe(|| {
        if !function.is_null() {
            // SAFETY: the function is alive during the callback, and is only lent for that long.
            let function = &mut unsafe { FunctionList::new(unit.session(), [function]) }[0];
            if kind != EventKind::Walk {
                return observer.event(kind, &name.string(), IrUnit::Function(function), number);
            }
            observer.walk(number, function);
            return true;
        }
        match *unit {
            IrUnit::Function(_) => observer.event(kind, &name.string(), *unit, number),
            // The running pass may have deleted functions that the caller's module still lists.
            IrUnit::Module(module) => {
                let current = Module::new(Rc::clone(&module.session));
                observer.event(kind, &name.string(), IrUnit::Module(&current), number)
            }
        }
    }));
    answer.unwrap_or_else(|panic| {
        callback.panic = Some(panic);
        false
    })
}

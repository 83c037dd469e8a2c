//! Which pass each thread is in, kept so that a signal handler can name it after a crash.

use std::cell::{Cell, RefCell};
use std::ptr::NonNull;
use std::sync::Arc;

#[derive(Clone, Copy)]
enum Innermost {
    Nothing,
    /// The names of the pass and its unit, which outlive the [`Running`] that put them here.
    Own(NonNull<Arc<str>>, NonNull<Arc<str>>),
    /// The names are in `FOREIGN`.
    Foreign,
}

thread_local! {
    static INNERMOST: Cell<Innermost> = const { Cell::new(Innermost::Nothing) };
    static FOREIGN: RefCell<(String, String)> =
        const { RefCell::new((String::new(), String::new())) };
}

/// Marks a pass as running until it is dropped. It holds the mark that it replaced.
pub(super) struct Running(Innermost);

impl Running {
    /// # Safety
    /// Both names must stay in place until the result is dropped.
    #[inline]
    pub(super) unsafe fn new(pass: &Arc<str>, unit: &Arc<str>) -> Self {
        Self(INNERMOST.replace(Innermost::Own(pass.into(), unit.into())))
    }
}

impl Drop for Running {
    #[inline]
    fn drop(&mut self) {
        INNERMOST.set(self.0);
    }
}

/// A foreign pass starts. It stays the one to blame until the next starts or its wrapper ends.
pub(super) fn note_foreign(pass: &str, unit: &str) {
    if matches!(INNERMOST.replace(Innermost::Nothing), Innermost::Nothing) {
        return;
    }
    FOREIGN.with(|names| {
        // They are borrowed only if `with_running_pass` has been given code that runs passes.
        if let Ok(mut names) = names.try_borrow_mut() {
            pass.clone_into(&mut names.0);
            unit.clone_into(&mut names.1);
        }
    });
    INNERMOST.set(Innermost::Foreign);
}

/// Lends `read` the names of the innermost pass that this thread is running, and of its unit.
///
/// It neither allocates nor locks, so the handler of a crash can call it.
pub fn with_running_pass<T>(read: impl FnOnce(Option<(&str, &str)>) -> T) -> T {
    match INNERMOST.get() {
        Innermost::Nothing => read(None),
        // SAFETY: The mark is gone before the names are.
        Innermost::Own(pass, unit) => read(Some(unsafe { (pass.as_ref(), unit.as_ref()) })),
        Innermost::Foreign => FOREIGN.with(|names| {
            let names = names.try_borrow().ok();
            read(names.as_deref().map(|(pass, unit)| (&**pass, &**unit)))
        }),
    }
}

//! Which pass each thread is in, kept so that a signal handler can name it after a crash.

use std::cell::{Cell, RefCell};
use std::ptr::NonNull;
use std::sync::Arc;

/// The names of one of our passes and of its unit.
pub(super) struct Names {
    pass: NonNull<Arc<str>>,
    unit: NonNull<Arc<str>>,
    /// Whether a foreign pass has started inside it, whose names are in `FOREIGN`.
    has_foreign: Cell<bool>,
}

thread_local! {
    static INNERMOST: Cell<Option<NonNull<Names>>> = const { Cell::new(None) };
    static FOREIGN: RefCell<(String, String)> =
        const { RefCell::new((String::new(), String::new())) };
}

/// Marks a pass as running until it is dropped. It holds the mark that it replaced.
pub(super) struct Running(Option<NonNull<Names>>);

impl Running {
    #[inline]
    pub(super) fn names(pass: &Arc<str>, unit: &Arc<str>) -> Names {
        Names {
            pass: pass.into(),
            unit: unit.into(),
            has_foreign: Cell::new(false),
        }
    }

    /// # Safety
    /// `names`, and the two that it points to, must stay in place until the result is dropped.
    #[inline]
    pub(super) unsafe fn new(names: &Names) -> Self {
        Self(INNERMOST.replace(Some(names.into())))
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
    let Some(wrapper) = INNERMOST.get() else {
        return;
    };
    FOREIGN.with(|names| {
        // They are borrowed only if `with_running_pass` has been given code that runs passes.
        if let Ok(mut names) = names.try_borrow_mut() {
            pass.clone_into(&mut names.0);
            unit.clone_into(&mut names.1);
        }
    });
    // SAFETY: The mark is gone before the names are.
    unsafe { wrapper.as_ref() }.has_foreign.set(true);
}

/// Lends `read` the names of the innermost pass that this thread is running, and of its unit.
///
/// It neither allocates nor locks, so the handler of a crash can call it.
pub fn with_running_pass<T>(read: impl FnOnce(Option<(&str, &str)>) -> T) -> T {
    // SAFETY: The mark is gone before the names are.
    match INNERMOST.get().map(|names| unsafe { names.as_ref() }) {
        None => read(None),
        Some(names) if names.has_foreign.get() => FOREIGN.with(|names| {
            let names = names.try_borrow().ok();
            read(names.as_deref().map(|(pass, unit)| (&**pass, &**unit)))
        }),
        // SAFETY: As above.
        Some(names) => read(Some(unsafe { (names.pass.as_ref(), names.unit.as_ref()) })),
    }
}

//! Which pass each thread is in, kept so that a signal handler can name it after a crash.

use std::cell::{Cell, RefCell};
use std::ptr::NonNull;
use std::sync::Arc;

type Name = NonNull<Arc<str>>;

/// A place on a thread's stack for the names of a running pass and of its unit.
///
/// One frame serves many runs in turn, since linking it in costs more than an empty run does.
pub(super) struct Frame {
    outer: Option<NonNull<Frame>>,
    pass: Cell<Option<Name>>,
    /// `None` once a foreign pass has started inside this one. Its names are in `FOREIGN`.
    unit: Cell<Option<Name>>,
}

thread_local! {
    static INNERMOST: Cell<Option<NonNull<Frame>>> = const { Cell::new(None) };
    static FOREIGN: RefCell<(String, String)> =
        const { RefCell::new((String::new(), String::new())) };
}

/// Marks a pass as running until it is dropped.
pub(super) struct Running<'f>(&'f Frame);

impl Frame {
    /// Lends `work` a new frame, which is this thread's innermost until `work` ends.
    #[inline(always)]
    pub(super) fn with<T>(work: impl FnOnce(&Self) -> T) -> T {
        struct Linked<'f>(&'f Frame);
        impl Drop for Linked<'_> {
            #[inline(always)]
            fn drop(&mut self) {
                INNERMOST.set(self.0.outer);
            }
        }
        let frame = Self {
            outer: INNERMOST.get(),
            pass: Cell::new(None),
            unit: Cell::new(None),
        };
        INNERMOST.set(Some(NonNull::from(&frame)));
        work(Linked(&frame).0)
    }

    /// # Safety
    /// Both names must stay in place until the result is dropped.
    #[inline(always)]
    pub(super) unsafe fn run(&self, pass: &Arc<str>, unit: &Arc<str>) -> Running<'_> {
        self.unit.set(Some(unit.into()));
        self.pass.set(Some(pass.into()));
        Running(self)
    }

    /// Lends `read` the innermost frame in which a pass is running.
    fn innermost<T>(read: impl FnOnce(Option<&Self>) -> T) -> T {
        // SAFETY: A frame is unlinked before it goes, and outer frames outlast inner ones.
        let follow = |frame: Option<NonNull<Self>>| frame.map(|frame| unsafe { frame.as_ref() });
        let mut frames = std::iter::successors(follow(INNERMOST.get()), |it| follow(it.outer));
        read(frames.find(|frame| frame.pass.get().is_some()))
    }
}

impl Drop for Running<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.pass.set(None);
    }
}

/// A foreign pass starts. It stays the one to blame until the next starts or its wrapper ends.
pub(super) fn note_foreign(pass: &str, unit: &str) {
    Frame::innermost(|wrapper| {
        let Some(wrapper) = wrapper else {
            return;
        };
        FOREIGN.with(|names| {
            // They are borrowed only if `with_running_pass` has been given code that runs passes.
            if let Ok(mut names) = names.try_borrow_mut() {
                pass.clone_into(&mut names.0);
                unit.clone_into(&mut names.1);
            }
        });
        wrapper.unit.set(None);
    });
}

/// Lends `read` the names of the innermost pass that this thread is running, and of its unit.
///
/// It neither allocates nor locks, so the handler of a crash can call it.
pub fn with_running_pass<T>(read: impl FnOnce(Option<(&str, &str)>) -> T) -> T {
    Frame::innermost(|frame| match frame {
        Some(frame) if frame.unit.get().is_none() => FOREIGN.with(|names| {
            let names = names.try_borrow().ok();
            read(names.as_deref().map(|(pass, unit)| (&**pass, &**unit)))
        }),
        _ => {
            let names = frame.and_then(|frame| frame.pass.get().zip(frame.unit.get()));
            // SAFETY: They stay in place for as long as the frame holds them.
            read(names.map(|(pass, unit)| unsafe { (&**pass.as_ref(), &**unit.as_ref()) }))
        }
    })
}

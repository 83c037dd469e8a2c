//! Removes temporary files when a signal ends the program. Handlers keep to calls that are safe in one.

use std::ffi::{CString, c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::SeqCst};

use crate::driver::progress;

/// The paths that must not outlast the process. More at once than this are left behind.
static TEMPORARY: [AtomicPtr<c_char>; 16] = [const { AtomicPtr::new(null_mut()) }; 16];
/// Whether a handler may be reading those paths.
static ENDING: AtomicBool = AtomicBool::new(false);
/// Whether a deferred signal has come.
static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// A file, or a folder of such files, that is removed if a signal ends the process.
pub(in crate::driver) struct Temporary(Option<&'static AtomicPtr<c_char>>);

impl Temporary {
    pub(in crate::driver) fn new(path: &Path) -> Self {
        let Ok(path) = CString::new(path.as_os_str().as_bytes()) else {
            return Self(None);
        };
        let raw = path.as_ptr().cast_mut();
        let claim = |slot: &&AtomicPtr<_>| {
            slot.compare_exchange(null_mut(), raw, SeqCst, SeqCst)
                .is_ok()
        };
        let slot = TEMPORARY.iter().find(claim);
        if let Some(slot) = slot {
            slot.store(path.into_raw(), SeqCst);
        }
        Self(slot)
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        if let Some(path) = self.0.map(|slot| slot.swap(null_mut(), SeqCst))
            && !ENDING.load(SeqCst)
        {
            // SAFETY: `new` made it with `into_raw`, and no handler can have seen it.
            drop(unsafe { CString::from_raw(path) });
        }
    }
}

/// Has Ctrl-C and its like leave no child process and no temporary file, and a limit on file size be a plain error.
pub(in crate::driver) fn tidy_on_interrupt() {
    // Unlike a signal that is ignored, one that is handled is not passed on to child processes.
    extern "C" fn nothing(_: c_int) {}

    let handlers: [(_, Handler); _] = [
        (libc::SIGINT, interrupted),
        (libc::SIGTERM, interrupted),
        (libc::SIGHUP, interrupted),
        (libc::SIGXFSZ, nothing),
    ];
    // What `nohup` or the program's own `main` has arranged stays.
    for (signal, handler) in handlers
        .into_iter()
        .filter(|&(signal, _)| action_of(signal) == Some(libc::SIG_DFL))
    {
        handle(signal, handler);
    }
}

/// Has Ctrl-C and its like only make [`is_interrupted`] true, so that a command can save its work.
/// A second one ends the process.
pub(in crate::driver) fn defer_interrupts() {
    extern "C" fn deferred(signal: c_int) {
        if INTERRUPTED.swap(true, SeqCst) {
            interrupted(signal);
        }
    }
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        if action_of(signal) == Some(interrupted as Handler as usize) {
            handle(signal, deferred);
        }
    }
}

pub(in crate::driver) fn is_interrupted() -> bool {
    INTERRUPTED.load(SeqCst)
}

extern "C" fn interrupted(signal: c_int) {
    write_error(progress::abandon());
    crate::workers::kill_all();
    remove_temporaries();
    die_of(signal);
}

type Handler = extern "C" fn(c_int);

pub(super) fn handle(signal: c_int, handler: Handler) {
    // SAFETY: All zeros is a valid action, with an empty mask.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = handler as usize;
        action.sa_flags = libc::SA_ONSTACK | libc::SA_NODEFER | libc::SA_RESTART;
        libc::sigaction(signal, &action, null_mut());
    }
}

fn action_of(signal: c_int) -> Option<usize> {
    // SAFETY: With no new action, the call only fills in the old one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        (libc::sigaction(signal, null_mut(), &mut action) == 0).then_some(action.sa_sigaction)
    }
}

pub(super) fn remove_temporaries() {
    ENDING.store(true, SeqCst);
    for remove in [libc::unlink, libc::rmdir] {
        let paths = TEMPORARY.iter().map(|slot| slot.load(SeqCst));
        for path in paths.filter(|path| !path.is_null()) {
            // SAFETY: It is a C string, which is never freed now that `ENDING` is set.
            unsafe { remove(path) };
        }
    }
}

/// Ends the process as the signal would have, so that a shell knows why.
pub(super) fn die_of(signal: c_int) {
    // SAFETY: Neither call touches memory.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}

/// Writes to standard error with no lock and no allocation.
pub(in crate::driver) fn write_error(text: &str) {
    if !text.is_empty() {
        // SAFETY: The pointer and the length are those of one slice.
        unsafe { libc::write(libc::STDERR_FILENO, text.as_ptr().cast(), text.len()) };
    }
}

//! Guards what LLVM keeps for the whole process, which LLVM itself reads without a lock.

use parking_lot::{Mutex, RwLock};

/// Two things change LLVM's global state while modules exist, and hold this lock for writing. A
/// plugin adds to the table of options and to the list of plugins as it loads, and generating
/// WebAssembly with exceptions sets an option for that long. Whoever makes a module, builds passes
/// or generates code reads that state, and holds the lock for reading.
pub(super) static GLOBALS: RwLock<()> = RwLock::new(());

/// How many values of [`OptionsInUse`] exist.
static USERS: Mutex<usize> = Mutex::new(0);

/// Keeps the values of LLVM's options as they are until it is dropped. Each module holds one,
/// since passes read options on any thread and may keep pointers into their strings.
pub(super) struct OptionsInUse(());

impl OptionsInUse {
    pub fn new() -> Self {
        *USERS.lock() += 1;
        Self(())
    }
}

impl Drop for OptionsInUse {
    fn drop(&mut self) {
        *USERS.lock() -= 1;
    }
}

/// Calls `change` unless the options are in use, and lets no use start until it has returned.
pub(super) fn if_options_are_unused<T>(change: impl FnOnce() -> T) -> Option<T> {
    let users = USERS.lock();
    (*users == 0).then(change)
}

//! Guards what LLVM keeps for the whole process, which LLVM itself reads without a lock.

use parking_lot::{Mutex, RwLock};

/// A plugin adds to LLVM's table of options and to the shim's list of plugins as it loads. Whoever
/// reads either, to make a module or to build passes, holds this lock for reading.
pub(super) static PLUGINS: RwLock<()> = RwLock::new(());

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

//! Measures the memory that each handle's manager holds.
//!
//! Much of an IR's memory cannot be seen from the IR: for LLVM, that is its context, its target
//! machine and its caches. So the worker asks the allocator, and charges each handle with what was
//! allocated during its tasks. The allocator walks its free lists to answer, so it is asked only
//! when the worker turns to another handle. The handle in use does not count against the budget.

use rustc_hash::FxHashMap;

/// What each handle has been charged with.
#[derive(Default)]
pub(super) struct Accounts {
    /// The handle of the latest task, and the bytes that were allocated when the worker turned to it.
    current: Option<(u64, usize)>,
    held: FxHashMap<u64, usize>,
    unreported: Vec<(u64, usize)>,
}

impl Accounts {
    /// A task for `handle` is about to start, and its request holds `request_bytes`. `is_loaded`
    /// says whether a handle has a manager.
    pub(super) fn turn_to(
        &mut self,
        handle: u64,
        request_bytes: usize,
        is_loaded: impl Fn(u64) -> bool,
    ) {
        if self.current.is_some_and(|(current, _)| current == handle) {
            return;
        }
        let now = allocated_bytes().saturating_sub(request_bytes);
        let Some((earlier, start)) = self.current.replace((handle, now)) else {
            return;
        };
        let held = (self.held.remove(&earlier).unwrap_or(0) + now).saturating_sub(start);
        if is_loaded(earlier) {
            self.held.insert(earlier, held);
            self.unreported.push((earlier, held));
        }
    }

    /// The handles that were measured since the last call, each with its bytes.
    pub(super) fn take_measured(&mut self) -> Vec<(u64, usize)> {
        std::mem::take(&mut self.unreported)
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn allocated_bytes() -> usize {
    // SAFETY: the call takes nothing, and only reads the allocator's state under its locks.
    let usage = unsafe { libc::mallinfo2() };
    usage.uordblks + usage.hblkhd
}

/// Other allocators do not say, so the supervisor's estimate stands.
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn allocated_bytes() -> usize {
    0
}

//! A page that both processes map, on which the worker notes the passes that are running. It is
//! what is left to read after a crash or a kill.

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize};

/// Passes that nest deeper than this are charged to the one at this depth.
const DEPTH: usize = 16;
/// Longer names are cut.
const NAME_BYTES: usize = 248;

pub(super) struct PassStack {
    /// Whether the worker has begun the latest request.
    begun: AtomicBool,
    depth: AtomicUsize,
    /// Each running pass and its unit, outermost first.
    frames: [[Name; 2]; DEPTH],
}

struct Name {
    length: AtomicUsize,
    bytes: [AtomicU8; NAME_BYTES],
}

impl PassStack {
    /// A stack that later forks share with this process. It is never freed.
    pub(super) fn new() -> io::Result<&'static Self> {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let kind = libc::MAP_SHARED | libc::MAP_ANONYMOUS;
        // SAFETY: This asks for new memory, and touches none that exists.
        let page =
            unsafe { libc::mmap(std::ptr::null_mut(), size_of::<Self>(), access, kind, -1, 0) };
        if page == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: The mapping is aligned, zeroed and never unmapped, and all fields are atomics.
        Ok(unsafe { &*page.cast() })
    }

    pub(super) fn reset(&self, begun: bool) {
        self.begun.store(begun, Relaxed);
        self.depth.store(0, Relaxed);
    }

    pub(super) fn has_begun(&self) -> bool {
        self.begun.load(Relaxed)
    }

    /// A pass starts on a unit or, with `None`, the innermost one ends.
    pub(super) fn note(&self, place: Option<(&str, &str)>) {
        let depth = self.depth.load(Relaxed);
        let Some((pass, unit)) = place else {
            return self.depth.store(depth.saturating_sub(1), Relaxed);
        };
        if let Some(frame) = self.frames.get(depth) {
            frame[0].set(pass);
            frame[1].set(unit);
        }
        self.depth.store(depth + 1, Relaxed);
    }

    /// The innermost running pass and its unit.
    pub(super) fn innermost(&self) -> Option<(String, String)> {
        let [pass, unit] = &self.frames[self.depth.load(Relaxed).min(DEPTH).checked_sub(1)?];
        Some((pass.get(), unit.get()))
    }
}

impl Name {
    fn set(&self, name: &str) {
        for (place, byte) in self.bytes.iter().zip(name.bytes()) {
            place.store(byte, Relaxed);
        }
        self.length.store(name.len(), Relaxed);
    }

    fn get(&self) -> String {
        let bytes = self.bytes.iter().take(self.length.load(Relaxed));
        let bytes: Vec<u8> = bytes.map(|byte| byte.load(Relaxed)).collect();
        String::from_utf8_lossy(&bytes).into()
    }
}

//! Arenas that each hold one result of any type, and the pool that they return to.

use std::mem::MaybeUninit;

use bumpalo::Bump;

/// The most heaps that a thread's pool holds.
const POOL_HEAPS: usize = 64;
/// A larger heap goes back to the allocator, so that one huge unit does not pin its memory.
const POOL_HEAP_BYTES: usize = 1 << 20;

/// An arena, and the result that lives in it.
///
/// Only [`Pool::recycle`] runs the result's destructor. A heap that is merely dropped leaks what
/// the result owns, since the heaps that the result points into may be gone by then.
pub(crate) struct Heap {
    /// The result itself if it [fits](fits_inline), or else a pointer to it in the arena.
    inline: MaybeUninit<Inline>,
    destructor: Option<unsafe fn(&mut Heap)>,
    arena: Bump,
    /// The size of the result, of the arena's part in use, and of what the result owns elsewhere.
    pub(crate) bytes: usize,
    /// The last epoch in which a pass used it.
    pub(crate) last_used: u64,
    has_fingerprint: bool,
    fingerprint: u64,
}

type Inline = [usize; 3];

/// A small result needs no memory from the arena, which then allocates none.
const fn fits_inline<T>() -> bool {
    size_of::<T>() <= size_of::<Inline>() && align_of::<T>() <= align_of::<Inline>()
}

// SAFETY: `fill` stores only values that are `Send`, and `Bump` is `Send`.
unsafe impl Send for Heap {}
// SAFETY: `fill` stores only values that are `Sync`, and reaching the arena takes `&mut self`.
unsafe impl Sync for Heap {}

impl Heap {
    #[cold]
    fn new() -> Box<Self> {
        Box::new(Self {
            inline: MaybeUninit::uninit(),
            destructor: None,
            arena: Bump::new(),
            bytes: 0,
            last_used: 0,
            has_fingerprint: false,
            fingerprint: 0,
        })
    }

    /// See [`Analysis::fingerprint`](crate::Analysis::fingerprint).
    pub(crate) fn fingerprint(&self) -> Option<u64> {
        self.has_fingerprint.then_some(self.fingerprint)
    }

    #[inline]
    pub(crate) fn set_fingerprint(&mut self, fingerprint: Option<u64>) {
        self.has_fingerprint = fingerprint.is_some();
        self.fingerprint = fingerprint.unwrap_or(self.fingerprint);
    }

    /// # Safety
    /// The reference must not be used once the heap is filled or recycled, nor may anything
    /// allocated through it be used once the heap is recycled.
    #[inline]
    pub(crate) unsafe fn arena<'h>(&mut self) -> &'h Bump {
        // SAFETY: Heaps are boxed, so the arena stays in place for as long as the caller uses it.
        unsafe { &*std::ptr::from_ref(&self.arena) }
    }

    /// Makes `value`, which owns `owned_bytes` outside any arena, the heap's result.
    ///
    /// # Safety
    /// Whatever it points to must live until the heap is recycled.
    #[inline]
    pub(crate) unsafe fn fill<T: Send + Sync>(&mut self, value: T, owned_bytes: usize) {
        unsafe fn destroy<T>(heap: &mut Heap) {
            // SAFETY: `recycle` calls this once, on the heap in which a `T` was stored.
            unsafe { address::<T>(heap.inline.as_mut_ptr()).drop_in_place() }
        }
        self.bytes = owned_bytes;
        let inline = self.inline.as_mut_ptr();
        if fits_inline::<T>() {
            self.bytes += size_of::<T>();
            // SAFETY: The size and the alignment fit.
            unsafe { inline.cast::<T>().write(value) };
        } else {
            // SAFETY: A pointer fits.
            unsafe { inline.cast::<*mut T>().write(self.arena.alloc(value)) };
        }
        self.destructor = std::mem::needs_drop::<T>().then_some(destroy::<T> as _);
        if self.arena.allocated_bytes() > 0 {
            // Capacity would depend on what the heap held before it was pooled; use does not.
            // SAFETY: Only the lengths are read, and nothing allocates meanwhile.
            let chunks = unsafe { self.arena.iter_allocated_chunks_raw() };
            self.bytes += chunks.map(|(_, length)| length).sum::<usize>();
        }
    }

    /// The result.
    ///
    /// # Safety
    /// `T` must be the type that was stored, or a supertype with shorter lifetimes, and the
    /// reference must end before the heap is recycled.
    #[inline]
    pub(crate) unsafe fn value<'a, T>(&self) -> &'a T {
        // SAFETY: Guaranteed by the caller.
        unsafe { &*address(self.inline.as_ptr().cast_mut()) }
    }
}

/// Where the result is.
///
/// # Safety
/// `inline` must belong to a heap that was filled with a `T`.
#[inline]
unsafe fn address<T>(inline: *mut Inline) -> *mut T {
    match fits_inline::<T>() {
        true => inline.cast(),
        // SAFETY: `fill` wrote the pointer.
        false => unsafe { inline.cast::<*mut T>().read() },
    }
}

/// Freed heaps, ready for reuse.
pub(crate) struct Pool {
    #[expect(clippy::vec_box, reason = "heaps move in and out by pointer")]
    free: Vec<Box<Heap>>,
    limit: usize,
}

impl Pool {
    pub(crate) fn new(enabled: bool) -> Self {
        Self {
            free: Vec::new(),
            limit: if enabled { POOL_HEAPS } else { 0 },
        }
    }

    pub(crate) fn is_enabled(&self) -> bool {
        self.limit > 0
    }

    #[inline]
    pub(crate) fn take(&mut self) -> Box<Heap> {
        self.free.pop().unwrap_or_else(Heap::new)
    }

    /// Destroys the heap's result, and keeps or frees its memory.
    #[inline(always)]
    pub(crate) fn recycle(&mut self, mut heap: Box<Heap>) {
        if let Some(destructor) = heap.destructor {
            heap.destructor = None;
            // SAFETY: `fill` chose it for the result, and its caller keeps what that points to alive.
            unsafe { destructor(&mut heap) }
        }
        let capacity = heap.arena.allocated_bytes();
        if self.free.len() < self.limit && capacity <= POOL_HEAP_BYTES {
            if capacity > 0 {
                heap.arena.reset();
            }
            self.free.push(heap);
        }
    }
}

//! The store of results: hands out heaps, files the filled ones with their units, and counts them.

use bumpalo::Bump;

use super::state::Results;
use crate::Stats;
use crate::bits::Mask;
use crate::heap::{Heap, Pool};

pub(crate) struct Store {
    pool: Pool,
    /// The scratch heaps of the passes that are running, outermost first.
    #[expect(clippy::vec_box, reason = "passes point into them as more are added")]
    scratch: Vec<Box<Heap>>,
    pub(crate) usage: Usage,
}

/// As the fields of [`Stats`].
#[derive(Clone, Copy, Default)]
pub(crate) struct Usage {
    pub(crate) live_heaps: usize,
    pub(crate) live_bytes: usize,
    pub(crate) peak_bytes: usize,
    pub(crate) evictions: u64,
}

impl Store {
    pub(crate) fn new(pooling: bool) -> Self {
        Self {
            pool: Pool::new(pooling),
            scratch: Vec::new(),
            usage: Usage::default(),
        }
    }

    pub(crate) fn is_pooling(&self) -> bool {
        self.pool.is_enabled()
    }

    pub(crate) fn set_pooling(&mut self, pooling: bool) {
        self.pool = Pool::new(pooling);
    }

    /// An empty heap, which must be [inserted](Self::insert) or [given back](Self::give_back).
    #[inline]
    pub(super) fn take(&mut self) -> Box<Heap> {
        self.pool.take()
    }

    #[inline(always)]
    pub(super) fn give_back(&mut self, heap: Box<Heap>) {
        self.pool.recycle(heap);
    }

    /// Makes a filled heap the valid result in `slot`.
    #[inline(always)]
    pub(super) fn insert(&mut self, results: &mut Results, slot: usize, heap: Box<Heap>) {
        let bytes = heap.bytes;
        if results.heaps.len() <= slot {
            results.heaps.resize_with(slot + 1, || None);
        }
        // Other results or a running pass could point into an earlier heap.
        assert!(results.heaps[slot].is_none(), "a result is never replaced");
        results.heaps[slot] = Some(heap);
        results.valid.insert(slot);
        results.stored.insert(slot);
        results.unread.insert(slot);
        let usage = &mut self.usage;
        usage.live_heaps += 1;
        usage.live_bytes += bytes;
        usage.peak_bytes = usage.peak_bytes.max(usage.live_bytes);
    }

    /// Takes the result in `slot` from its unit. It must then be [given back](Self::give_back).
    #[inline(always)]
    pub(super) fn remove(&mut self, results: &mut Results, slot: usize) -> Option<Box<Heap>> {
        results.valid.remove(slot);
        results.stored.remove(slot);
        let heap = results.heaps.get_mut(slot)?.take()?;
        self.usage.live_heaps -= 1;
        self.usage.live_bytes -= heap.bytes;
        Some(heap)
    }

    /// Frees all results and forms outside `mask`. Whatever borrows from them must be gone.
    #[inline(always)]
    pub(super) fn retain(&mut self, results: &mut Results, mask: &Mask) {
        let heaps = &mut results.heaps[..];
        for slot in results.stored.outside(mask) {
            if let Some(heap) = heaps.get_mut(slot).and_then(Option::take) {
                self.release(heap);
            }
        }
        results.stored.retain(mask);
        results.valid.retain(mask);
    }

    /// Frees a heap that was [detached](Results::detach) from its unit.
    #[inline(always)]
    pub(super) fn release(&mut self, heap: Box<Heap>) {
        self.usage.live_heaps -= 1;
        self.usage.live_bytes -= heap.bytes;
        self.give_back(heap);
    }

    /// A new scratch arena.
    ///
    /// # Safety
    /// It lasts only until [`end_scratch`](Self::end_scratch) frees it.
    pub(super) unsafe fn scratch<'h>(&mut self) -> &'h Bump {
        let heap = self.scratch.push_mut(self.pool.take());
        // SAFETY: The heap is never filled, and the caller knows when it is recycled.
        unsafe { heap.arena() }
    }

    /// Frees the `count` scratch arenas that were made last.
    #[cold]
    pub(super) fn end_scratch(&mut self, count: usize) {
        for heap in self.scratch.drain(self.scratch.len() - count..) {
            self.pool.recycle(heap);
        }
    }
}

impl Usage {
    /// Adds the work that took another store from `start` to `end`, as if it had happened now.
    pub(super) fn absorb(&mut self, start: &Self, end: &Self) {
        let peak = (self.live_bytes + end.peak_bytes).saturating_sub(start.live_bytes);
        self.peak_bytes = self.peak_bytes.max(peak);
        self.live_bytes = self.live_bytes + end.live_bytes - start.live_bytes;
        self.live_heaps = self.live_heaps + end.live_heaps - start.live_heaps;
    }

    /// `counts`, with these figures.
    pub(crate) fn with(self, counts: Stats) -> Stats {
        Stats {
            live_heaps: self.live_heaps,
            live_bytes: self.live_bytes,
            peak_bytes: self.peak_bytes,
            evictions: self.evictions,
            ..counts
        }
    }
}

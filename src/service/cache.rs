//! Keeps all that can be rebuilt within `--cache-bytes`.

use super::handle::Handle;
use super::supervisor::Service;

impl Service<'_> {
    pub(super) fn live_bytes(&self) -> usize {
        let handles = self.handles.iter();
        handles.map(|(&id, handle)| self.cached(id, handle)).sum()
    }

    fn cached(&self, id: u64, handle: &Handle) -> usize {
        let manager = handle
            .resident
            .as_ref()
            .map_or(0, |resident| match id == self.current {
                true => resident.result_bytes,
                false => (resident.measured_bytes).max(resident.result_bytes + resident.ir_bytes),
            });
        manager + handle.spare_bytes()
    }

    /// Evicts from the least recently used handles until the rest fits.
    pub(super) fn trim(&mut self) {
        let mut live = self.live_bytes();
        while live > self.flags.cache_bytes {
            // The manager in use keeps its own results within the budget.
            let is_evictable = |&(&id, handle): &(&u64, &Handle)| {
                handle.spare_bytes() > 0 || handle.resident.is_some() && id != self.current
            };
            let evictable = self.handles.iter().filter(is_evictable);
            let Some((&id, handle)) = evictable.min_by_key(|(id, each)| (each.last_used, **id))
            else {
                break;
            };
            if handle.resident.is_some() && id != self.current {
                self.save_present(id);
                self.unload(id);
                self.totals.evictions += 1;
            } else {
                self.totals.evictions += self.entry(id).evict_spare() as u64;
            }
            live = self.live_bytes();
        }
        self.totals.peak_bytes = self.totals.peak_bytes.max(live);
    }
}

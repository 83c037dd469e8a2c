//! Delta debugging: drops as many items from a list as a test allows.
//!
//! This is the complement-only form of `ddmin`, from Zeller and Hildebrandt, "Simplifying and
//! isolating failure-inducing input" (2002).

use crate::Result;

/// A part of `items` that still holds, and from which no single item can be dropped.
///
/// `first_holding` gets up to `width` candidates at a time, so that it can try them at once, and
/// gives the index of one that holds. Later items are dropped first, since they tend to depend on
/// earlier ones.
pub(super) fn minimize<T: Clone>(
    mut items: Vec<T>,
    width: usize,
    mut first_holding: impl FnMut(&[Vec<T>]) -> Result<Option<usize>>,
) -> Result<Vec<T>> {
    let mut size = items.len();
    while !items.is_empty() {
        let (mut end, before) = (items.len(), items.len());
        while end > 0 {
            let ends = (1..=end).rev().step_by(size).take(width.max(1));
            let chunks = Vec::from_iter(ends.map(|end| end.saturating_sub(size)..end));
            let without = |chunk: &std::ops::Range<usize>| {
                [&items[..chunk.start], &items[chunk.end..]].concat()
            };
            let mut candidates = Vec::from_iter(chunks.iter().map(without));
            let found = first_holding(&candidates)?;
            end = chunks[found.unwrap_or(chunks.len() - 1)].start;
            if let Some(found) = found {
                items = candidates.swap_remove(found);
            }
        }
        if size == 1 && items.len() == before {
            break;
        }
        size = size.min(items.len()).div_ceil(2).max(1);
    }
    Ok(items)
}

/// Tests all `candidates` at once, each on a thread, and gives the index of the first that holds.
pub(super) fn first_holding<T: Sync>(
    candidates: &[T],
    holds: impl Fn(&T) -> Result<bool> + Sync,
) -> Result<Option<usize>> {
    let verdicts: Result<Vec<bool>> = std::thread::scope(|scope| {
        let threads = Vec::from_iter(candidates.iter().map(|each| scope.spawn(|| holds(each))));
        let ended = threads.into_iter().map(|thread| thread.join());
        ended
            .map(|ended| ended.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    });
    Ok(verdicts?.iter().position(|&holds| holds))
}

#[cfg(test)]
mod tests {
    use super::minimize;

    #[test]
    fn it_keeps_just_the_needed_items_at_any_width() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let items = Vec::from_iter(0..random.u32(0..100));
            let needed = Vec::from_iter(items.iter().copied().filter(|_| random.u8(..20) == 0));
            let holds = |kept: &Vec<u32>| needed.iter().all(|item| kept.contains(item));
            let first = |all: &[Vec<u32>]| Ok(all.iter().position(holds));
            assert_eq!(minimize(items, random.usize(1..5), first).unwrap(), needed);
        }
    }
}

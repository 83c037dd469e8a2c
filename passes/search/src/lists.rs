//! Helpers for choosing and combining edits of lists.

use std::hash::Hash;

use fastrand::Rng;
use imara_diff::{Algorithm, Diff, InternedInput, Interner};

/// `base` with the edits of both `ours` and `theirs`.
pub(crate) fn merge<T: Clone + Ord + Hash>(base: &[T], ours: &[T], theirs: &[T]) -> Vec<T> {
    let mut kept = vec![true; base.len()];
    let mut before: Vec<Vec<T>> = vec![Vec::new(); base.len() + 1];
    for edited in [ours, theirs] {
        let mut input = InternedInput {
            before: Vec::new(),
            after: Vec::new(),
            interner: Interner::new(base.len()),
        };
        input.update_before(base.iter());
        input.update_after(edited.iter());
        for hunk in Diff::compute(Algorithm::Myers, &input).hunks() {
            let [old, new] = [hunk.before, hunk.after].map(|at| at.start as usize..at.end as usize);
            if before[old.start] != edited[new.clone()] {
                before[old.start].extend_from_slice(&edited[new]);
            }
            kept[old].fill(false);
        }
    }
    let mut merged = Vec::new();
    for (at, inserted) in before.into_iter().enumerate() {
        merged.extend(inserted);
        merged.extend(base.get(at).filter(|_| kept[at]).cloned());
    }
    merged
}

/// An index, drawn in proportion to its weight.
pub(crate) fn draw(weights: impl Iterator<Item = f64> + Clone, rng: &mut Rng) -> Option<usize> {
    let mut left = rng.f64() * weights.clone().sum::<f64>();
    weights.into_iter().position(|weight| {
        left -= weight;
        left < 0.0
    })
}

/// How often a kind of edit has been tried, and has helped.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    tries: f64,
    wins: f64,
}

impl Tally {
    pub(crate) fn count(&mut self, won: bool) {
        self.tries += 1.0;
        self.wins += f64::from(u8::from(won));
    }

    /// A crash or a hang costs as much as many tries.
    pub(crate) fn count_failure(&mut self) {
        self.tries += 50.0;
    }

    /// 1 at first; it rises if more than one try in ten helps, and falls if fewer do.
    pub(crate) fn priority(self) -> f64 {
        (self.wins + 2.0) / (self.tries + 20.0) * 10.0
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn merging_keeps_the_edits_of_both_sides() {
        let merge = |base: &str, ours: &str, theirs: &str| {
            let merged = super::merge(base.as_bytes(), ours.as_bytes(), theirs.as_bytes());
            String::from_utf8(merged).unwrap()
        };
        assert_eq!(merge("abcde", "aXbcde", "abce"), "aXbce");
        assert_eq!(merge("abcde", "bcdea", "abYde"), "bYdea");
        assert_eq!(merge("abc", "abcX", "abcX"), "abcX");
        assert_eq!(merge("", "X", "Y"), "XY");
    }
}

//! Writes one version of a unit as edits to the one before, as `page/versions.js` reads them.
//!
//! First come the hunks, each as the lines to keep, to remove and to add, with the added shapes.
//! The numbers of all lines follow, as errors from a prediction: that a kept line's number is
//! renamed as it was the last time, or else moved as far as the last new one. So renumbering costs
//! next to nothing, and the hunks are also the diff that the page shows.

use std::hash::Hash;

use imara_diff::{Algorithm, Diff, Hunk, InternedInput};
use rustc_hash::FxHashMap;

use super::lines::{Lines, Number};
use super::packed::push_number;

pub(super) fn edits(old: &Lines, new: &Lines) -> Vec<u8> {
    let (hunks, mut out) = (hunks(old, new), Vec::new());
    // For each new line, the old one that it keeps.
    let mut kept: Vec<Option<usize>> = Vec::with_capacity(new.shapes.len());
    let mut next = 0;
    push_number(&mut out, hunks.len() as u64);
    for Hunk { before, after } in hunks {
        let added = &new.shapes[after.start as usize..after.end as usize];
        let counts = [before.start - next, before.len() as u32, after.len() as u32];
        counts
            .iter()
            .chain(added)
            .for_each(|&number| push_number(&mut out, number.into()));
        kept.extend((next as usize..before.start as usize).map(Some));
        kept.extend(after.map(|_| None));
        next = before.end;
    }
    kept.extend((next as usize..old.shapes.len()).map(Some));

    let (mut predictor, mut zeros) = (Predictor::default(), 0);
    for (line, kept) in kept.into_iter().enumerate() {
        let earlier = kept.map(|line| old.numbers(line));
        for (at, &number) in new.numbers(line).iter().enumerate() {
            match predictor.error(earlier.map(|numbers| numbers[at]), number) {
                0 => zeros += 1,
                error => {
                    push_number(&mut out, std::mem::take(&mut zeros));
                    push_number(&mut out, ((error << 1) ^ (error >> 63)) as u64);
                }
            }
        }
    }
    push_number(&mut out, zeros);
    out
}

/// Lines that agree in their operands too are matched first. Between them, shapes will do.
fn hunks(old: &Lines, new: &Lines) -> Vec<Hunk> {
    let mut hunks = Vec::new();
    for coarse in diff(&old.keys, &new.keys) {
        let Hunk { before, after } = &coarse;
        if before.is_empty() || after.is_empty() {
            hunks.push(coarse);
            continue;
        }
        let fine = diff(
            &old.shapes[before.start as usize..before.end as usize],
            &new.shapes[after.start as usize..after.end as usize],
        );
        hunks.extend(fine.into_iter().map(|fine| Hunk {
            before: before.start + fine.before.start..before.start + fine.before.end,
            after: after.start + fine.after.start..after.start + fine.after.end,
        }));
    }
    hunks
}

fn diff<T: Copy + Default + Eq + Hash>(before: &[T], after: &[T]) -> Vec<Hunk> {
    let mut input = InternedInput::default();
    input.reserve(before.len() as u32, after.len() as u32);
    input.update_before(before.iter().copied());
    input.update_after(after.iter().copied());
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_no_heuristic(&input);
    diff.hunks().collect()
}

#[derive(Default)]
struct Predictor {
    renamed: FxHashMap<Number, u32>,
    /// For each series: how far the last newly renamed number moved, and the last number of all.
    shift: [i64; 3],
    last: [i64; 3],
}

impl Predictor {
    fn error(&mut self, old: Option<Number>, new: Number) -> i64 {
        let (series, value) = (usize::from(new.series), i64::from(new.value));
        let last = std::mem::replace(&mut self.last[series], value);
        let Some(old) = old else {
            return value - last;
        };
        match self.renamed.insert(old, new.value) {
            Some(known) => value - i64::from(known),
            None => {
                let shift = value - i64::from(old.value);
                shift - std::mem::replace(&mut self.shift[series], shift)
            }
        }
    }
}

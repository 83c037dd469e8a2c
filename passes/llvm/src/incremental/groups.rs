//! Cuts a list of functions into groups, in a way that edits seldom disturb.
//!
//! A job for each small function would cost more than its passes do. Groups of equal size would all
//! shift when one function grows. So whether a group ends at a function depends only on that
//! function, as in content-defined chunking.

use std::hash::Hasher;

/// The runs of `items` that hold about `target` instructions each. `describe` gives an item's name
/// and its instructions.
pub fn groups<'a, T>(
    items: &[T],
    target: usize,
    describe: impl Fn(&T) -> (&'a [u8], usize),
) -> Vec<&[T]> {
    // Most edits leave this as it is.
    let weight = |item: &T| describe(item).1.next_power_of_two() * 3 / 4;
    let ends_group = |item: &T| {
        let mut hasher = std::hash::DefaultHasher::new();
        hasher.write(describe(item).0);
        hasher.finish() % (target as u64) < weight(item) as u64
    };
    let stay_together = |item: &T, next: &T| !ends_group(item) && weight(next) < target;
    items.chunk_by(stay_together).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_changes_only_the_groups_around_it() {
        let mut items: Vec<_> = (0..2000).map(|n| (format!("f{n}"), 5 + n % 90)).collect();
        let cut = |items: &[(String, usize)]| -> Vec<Vec<String>> {
            let places = Vec::from_iter(0..items.len());
            let groups = groups(&places, 500, |&at| (items[at].0.as_bytes(), items[at].1));
            let names = |group: &&[usize]| group.iter().map(|&at| items[at].0.clone()).collect();
            groups.iter().map(names).collect()
        };
        let before = cut(&items);
        assert!((150..300).contains(&before.len()), "{}", before.len());
        items[700].1 = 4000;
        items.insert(100, ("new".into(), 60));
        let after = cut(&items);
        let changed = after.iter().filter(|group| !before.contains(group)).count();
        assert!((2..=5).contains(&changed), "{changed}");
        assert!(after.contains(&vec!["f700".to_owned()]));
    }
}

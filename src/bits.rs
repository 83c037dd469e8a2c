//! A growable bit set whose first 64 bits need no allocation.
//!
//! Every unit holds several of these, and most kinds of unit have fewer than 64 passes.

/// A set of small integers.
#[derive(Clone, Debug, Default)]
pub(crate) struct Bits {
    /// The members below 64.
    low: u64,
    #[expect(clippy::box_collection, reason = "it keeps the set at two words")]
    high: Option<Box<Vec<u64>>>,
}

impl Bits {
    #[inline]
    pub(crate) fn contains(&self, index: usize) -> bool {
        match index {
            ..64 => self.low >> index & 1 != 0,
            _ => self.contains_high(index),
        }
    }

    #[cold]
    fn contains_high(&self, index: usize) -> bool {
        self.word(index / 64) >> (index % 64) & 1 != 0
    }

    /// Adds `index`, and says whether it was new.
    #[inline]
    pub(crate) fn insert(&mut self, index: usize) -> bool {
        if index >= 64 {
            return self.insert_high(index);
        }
        let before = self.low;
        self.low |= 1 << index;
        self.low != before
    }

    #[cold]
    fn insert_high(&mut self, index: usize) -> bool {
        let is_new = !self.contains_high(index);
        *self.high_word_mut(index / 64) |= 1 << (index % 64);
        is_new
    }

    #[inline]
    pub(crate) fn remove(&mut self, index: usize) {
        if index < 64 {
            self.low &= !(1 << index);
        } else if index / 64 < self.words() {
            *self.word_mut(index / 64) &= !(1 << (index % 64));
        }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.low == 0 && self.high().iter().all(|&word| word == 0)
    }

    #[inline]
    pub(crate) fn clear(&mut self) {
        self.low = 0;
        self.high.iter_mut().for_each(|high| high.clear());
    }

    /// Whether all members of `other` are members of this set.
    #[inline]
    pub(crate) fn includes(&self, other: &Self) -> bool {
        other.low & !self.low == 0
            && (other.high.is_none() || self.all_high(other, |own, other| other & !own == 0))
    }

    #[inline]
    pub(crate) fn is_disjoint(&self, other: &Self) -> bool {
        self.low & other.low == 0
            && (other.high.is_none() || self.all_high(other, |own, other| own & other == 0))
    }

    /// Whether `test` holds for each high word of `other`, beside the same word of this set.
    #[cold]
    fn all_high(&self, other: &Self, test: fn(u64, u64) -> bool) -> bool {
        (1..other.words()).all(|index| test(self.word(index), other.word(index)))
    }

    pub(crate) fn union_with(&mut self, other: &Self) {
        (0..other.words()).for_each(|index| *self.word_mut(index) |= other.word(index));
    }

    /// Keeps only what `mask` keeps.
    #[inline(always)]
    pub(crate) fn retain(&mut self, mask: &Mask) {
        self.low &= mask.word(0);
        #[cold]
        fn retain_high(high: &mut [u64], mask: &Mask) {
            (high.iter_mut().zip(1..)).for_each(|(word, index)| *word &= mask.word(index));
        }
        if let Some(high) = &mut self.high {
            retain_high(high, mask);
        }
    }

    /// The members that `mask` does not keep, in order.
    #[inline(always)]
    pub(crate) fn outside<'s>(&'s self, mask: &'s Mask) -> impl Iterator<Item = usize> + 's {
        let (mut index, mut word) = (0, self.low & !mask.word(0));
        std::iter::from_fn(move || {
            while word == 0 {
                word = self.high().get(index)? & !mask.word(index + 1);
                index += 1;
            }
            let member = index * 64 + word.trailing_zeros() as usize;
            word &= word - 1;
            Some(member)
        })
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = usize> {
        static NOTHING: Mask = Mask {
            exceptions: Bits { low: 0, high: None },
            rest: 0,
        };
        self.outside(&NOTHING)
    }

    #[inline]
    fn high(&self) -> &[u64] {
        self.high.as_ref().map_or(&[], |high| high)
    }

    #[inline]
    fn words(&self) -> usize {
        1 + self.high().len()
    }

    #[inline]
    fn word(&self, index: usize) -> u64 {
        match index {
            0 => self.low,
            _ => self.high().get(index - 1).copied().unwrap_or(0),
        }
    }

    #[inline]
    fn word_mut(&mut self, index: usize) -> &mut u64 {
        match index {
            0 => &mut self.low,
            _ => self.high_word_mut(index),
        }
    }

    #[cold]
    fn high_word_mut(&mut self, index: usize) -> &mut u64 {
        let high = self.high.get_or_insert_default();
        if high.len() < index {
            high.resize(index, 0);
        }
        &mut high[index - 1]
    }
}

/// A set that may be infinite: what a change leaves valid. The default keeps nothing.
#[derive(Clone, Debug, Default)]
pub(crate) struct Mask {
    /// What differs from `rest`.
    exceptions: Bits,
    /// All ones if whatever is not listed is kept.
    rest: u64,
}

impl Mask {
    pub(crate) fn all() -> Self {
        Self {
            exceptions: Bits::default(),
            rest: u64::MAX,
        }
    }

    pub(crate) fn keeps(&self, index: usize) -> bool {
        self.exceptions.contains(index) != (self.rest != 0)
    }

    pub(crate) fn keeps_all(&self) -> bool {
        self.rest != 0 && self.exceptions.is_empty()
    }

    pub(crate) fn set(&mut self, index: usize, keep: bool) {
        if keep == (self.rest != 0) {
            self.exceptions.remove(index);
        } else {
            self.exceptions.insert(index);
        }
    }

    /// Keeps only what `other` keeps too.
    pub(crate) fn intersect_with(&mut self, other: &Self) {
        let rest = self.rest & other.rest;
        for index in 0..self.exceptions.words().max(other.exceptions.words()) {
            *self.exceptions.word_mut(index) = (self.word(index) & other.word(index)) ^ rest;
        }
        self.rest = rest;
    }

    #[inline]
    fn word(&self, index: usize) -> u64 {
        self.exceptions.word(index) ^ self.rest
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn sets_of_any_size_agree_with_a_tree() {
        let rng = &mut fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let [(mut bits, own), (other_bits, other)] = [(); 2].map(|()| {
                let (size, end) = (rng.usize(..5), rng.choice([3, 70, 200]).unwrap());
                let members =
                    BTreeSet::from_iter((0..size).map(|_| end - rng.usize(..3) * 33 % end));
                let mut bits = Bits::default();
                assert!(members.iter().all(|&member| bits.insert(member)));
                (bits, members)
            });
            assert_eq!(bits.includes(&other_bits), own.is_superset(&other));
            assert_eq!(bits.is_disjoint(&other_bits), own.is_disjoint(&other));

            let keeps_rest = rng.bool();
            let mut mask = if keeps_rest {
                Mask::all()
            } else {
                Mask::default()
            };
            other
                .iter()
                .for_each(|&member| mask.set(member, !keeps_rest));
            let (kept, outside): (Vec<usize>, Vec<usize>) = own
                .iter()
                .partition(|member| other.contains(member) != keeps_rest);
            assert_eq!(Vec::from_iter(bits.outside(&mask)), outside);
            bits.retain(&mask);
            assert_eq!(Vec::from_iter(bits.iter()), kept);
        }
    }
}

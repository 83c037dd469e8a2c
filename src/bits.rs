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
        self.word(index / 64) >> (index % 64) & 1 != 0
    }

    /// Adds `index`, and says whether it was new.
    #[inline]
    pub(crate) fn insert(&mut self, index: usize) -> bool {
        let word = self.word_mut(index / 64);
        let before = *word;
        *word |= 1 << (index % 64);
        *word != before
    }

    #[inline]
    pub(crate) fn remove(&mut self, index: usize) {
        if index / 64 < self.words() {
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

    pub(crate) fn union_with(&mut self, other: &Self) {
        (0..other.words()).for_each(|index| *self.word_mut(index) |= other.word(index));
    }

    /// Keeps only what `mask` keeps.
    #[inline]
    pub(crate) fn retain(&mut self, mask: &Mask) {
        self.low &= mask.word(0);
        (1..self.words()).for_each(|index| *self.word_mut(index) &= mask.word(index));
    }

    /// The first member, from `start` on, that `mask` does not keep.
    #[inline(always)]
    pub(crate) fn next_outside(&self, mask: &Mask, start: usize) -> Option<usize> {
        let mut from = u64::MAX << (start % 64);
        for index in start / 64..self.words() {
            let word = self.word(index) & !mask.word(index) & from;
            if word != 0 {
                return Some(index * 64 + word.trailing_zeros() as usize);
            }
            from = u64::MAX;
        }
        None
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = usize> {
        let next = |start| self.next_outside(&Mask::default(), start);
        std::iter::successors(next(0), move |&index| next(index + 1))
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

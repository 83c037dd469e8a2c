//! The types that the lanes of a vector may have.

/// Integers come first, from the narrowest up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Element {
    I8,
    I16,
    I32,
    Single,
    Double,
}

impl Element {
    pub const ALL: [Self; 5] = [Self::I8, Self::I16, Self::I32, Self::Single, Self::Double];
    pub const INTEGERS: [Self; 3] = [Self::I8, Self::I16, Self::I32];

    pub fn bytes(self) -> usize {
        match self {
            Self::I8 => 1,
            Self::I16 => 2,
            Self::I32 | Self::Single => 4,
            Self::Double => 8,
        }
    }

    pub fn bits(self) -> usize {
        8 * self.bytes()
    }

    pub fn is_float(self) -> bool {
        self >= Self::Single
    }

    /// The integer of half the width.
    pub fn halved(self) -> Self {
        Self::INTEGERS[self as usize - 1]
    }

    /// The integer of twice the width.
    pub fn doubled(self) -> Self {
        Self::INTEGERS[self as usize + 1]
    }

    /// The signed number that has the low bits of `number` in this integer type.
    pub fn wrap(self, number: i64) -> i64 {
        let unused = 64 - self.bits();
        number << unused >> unused
    }
}

//! A run as a graph of scalars. Instructions go by their position in the function.

use std::fmt;
use std::ops::Index;

use crate::element::Float;

/// A scalar's number in its run. Operands come before their users.
pub type S = u32;

/// A lane whose value does not matter, or an operand that is not there.
pub const PAD: S = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
    Pad,
    /// The bits of its value as a double.
    Constant(u64),
    /// An argument, or a value from outside the run.
    /// It is a use, not a value, so that it stays right when an earlier run is replaced.
    LiveIn {
        user: u32,
        operand: u8,
    },
    Load {
        array: u8,
        index: i32,
    },
    Add,
    Sub,
    Mul,
    Div,
    Neg,
    Sqrt,
    MulAdd,
    Abs,
    Min,
    Max,
    /// A multiply-add that must fuse.
    Fma,
    /// A `select` on an `fcmp` of the first two operands, with the operands that its arms are.
    Select {
        predicate: u8,
        arms: [u8; 2],
    },
    /// Another pure instruction, which stays scalar.
    Other(u32),
}

pub const INTRINSICS: [(Kind, &str); 5] = [
    (Kind::Sqrt, "sqrt"),
    (Kind::Abs, "fabs"),
    (Kind::Min, "minnum"),
    (Kind::Max, "maxnum"),
    (Kind::Fma, "fma"),
];

impl Kind {
    /// The number of operands of an operation that gets vectorized, or else 0.
    pub fn arity(self) -> usize {
        match self {
            Self::Neg | Self::Sqrt | Self::Abs => 1,
            Self::Add | Self::Sub | Self::Mul | Self::Div | Self::Min | Self::Max => 2,
            Self::Select { arms, .. } => 2 + usize::from(arms.contains(&2)),
            Self::MulAdd | Self::Fma => 3,
            _ => 0,
        }
    }

    /// The intrinsic that it calls, if it has no rule of its own.
    pub fn intrinsic(self) -> Option<&'static str> {
        INTRINSICS
            .iter()
            .find(|(kind, _)| *kind == self)
            .map(|(_, name)| *name)
    }

    pub fn is_sum(self) -> bool {
        matches!(self, Self::Add | Self::Sub | Self::MulAdd)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Pad => write!(out, "_"),
            Self::Constant(bits) => write!(out, "{:?}", f64::from_bits(bits)),
            Self::LiveIn { user, operand } => write!(out, "reg{user}.{operand}"),
            Self::Load { array, index } => write!(out, "m{array}[{index}]"),
            Self::Add => write!(out, "+"),
            Self::Sub => write!(out, "-"),
            Self::Mul => write!(out, "*"),
            Self::Div => write!(out, "/"),
            Self::Neg => write!(out, "neg"),
            Self::Sqrt => write!(out, "sqrt"),
            Self::MulAdd => write!(out, "muladd"),
            Self::Abs => write!(out, "abs"),
            Self::Min => write!(out, "min"),
            Self::Max => write!(out, "max"),
            Self::Fma => write!(out, "fma"),
            Self::Select {
                predicate,
                arms: [then, otherwise],
            } => write!(out, "pick{predicate}.{then}.{otherwise}"),
            Self::Other(at) => write!(out, "other{at}"),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Scalar {
    pub kind: Kind,
    pub float: Option<Float>,
    pub operands: [S; 3],
    /// Its instruction, or a leaf's first user.
    pub at: u32,
    /// The length of the longest chain of operations that ends here.
    pub height: u32,
    pub uses: u32,
    /// Something that stays scalar uses it.
    pub escapes: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Stored {
    pub index: i32,
    pub scalar: S,
    pub at: u32,
}

/// Elements of one type at constant distances from each other.
#[derive(Clone, Copy, Debug)]
pub struct Array<'h> {
    pub float: Float,
    /// An access to it, and the element that this touches.
    pub access: u32,
    pub access_index: i32,
    pub alignment: u32,
    /// The elements that the run reads, in rising order. No others may be read.
    pub loaded: &'h [i32],
    /// The elements that it writes, in rising order.
    pub stored: &'h [Stored],
    /// A bit for each other array that a store to this one may change.
    pub overlaps: u64,
}

impl Array<'_> {
    /// Whether the run reads all `count` elements from `start` on.
    pub fn is_loaded(&self, start: i32, count: usize) -> bool {
        let last =
            |first: usize| self.loaded.get(first + count - 1) == Some(&(start + count as i32 - 1));
        self.loaded.binary_search(&start).is_ok_and(last)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Run<'h> {
    pub scalars: &'h [Scalar],
    pub arrays: &'h [Array<'h>],
    /// The instructions that it replaces.
    pub members: &'h [u32],
    /// The members that are used outside it.
    pub escapes: &'h [(u32, S)],
    /// The instruction before which it is rebuilt.
    pub end: u32,
    /// The hash of the function in which the positions hold.
    pub fingerprint: u64,
    pub in_inner_loop: bool,
    /// It ends at an access that one of its stores may overlap.
    pub is_cut_by_aliasing: bool,
    /// The flags of all its sums let their terms change places.
    pub may_reorder: bool,
    /// The flags of all its sums and products let them fuse.
    pub may_fuse: bool,
}

/// The constants that pad lanes.
#[derive(Clone, Copy)]
pub enum Neutral {
    Zero,
    MinusZero,
    One,
}

impl Neutral {
    pub fn of(self, float: Float) -> S {
        1 + 3 * float as S + self as S
    }
}

/// The scalars that every run starts with: [`PAD`], and each [`Neutral`].
pub fn constants() -> impl Iterator<Item = Scalar> {
    let of =
        |float| [0.0, -0.0, 1.0].map(|number: f64| (Kind::Constant(number.to_bits()), Some(float)));
    let all = [(Kind::Pad, None)]
        .into_iter()
        .chain(of(Float::Single))
        .chain(of(Float::Double));
    all.map(|(kind, float)| Scalar {
        kind,
        float,
        operands: [PAD; 3],
        at: 0,
        height: 0,
        uses: 0,
        escapes: false,
    })
}

impl Index<S> for Run<'_> {
    type Output = Scalar;

    fn index(&self, scalar: S) -> &Scalar {
        &self.scalars[scalar as usize]
    }
}

impl Run<'_> {
    /// The scalar under any negations, and whether they are odd in number.
    pub fn unsigned(&self, mut scalar: S) -> (S, bool) {
        let mut negated = false;
        while self[scalar].kind == Kind::Neg {
            (scalar, negated) = (self[scalar].operands[0], !negated);
        }
        (scalar, negated)
    }

    /// Whether arithmetic makes it. Other values must be stored bit for bit, even if they are NaNs.
    pub fn is_rounded(&self, scalar: S) -> bool {
        self[self.unsigned(scalar).0].kind.arity() > 0
    }

    /// The type of a pack, which has a lane that matters.
    pub fn float_of(&self, lanes: &[S]) -> Float {
        lanes
            .iter()
            .find_map(|&lane| self[lane].float)
            .expect("a pack is not all padding")
    }

    pub fn operations(&self) -> impl Iterator<Item = &Scalar> {
        self.scalars.iter().filter(|scalar| scalar.kind.arity() > 0)
    }

    /// A leaf as itself, and anything else by its number.
    pub fn name(&self, scalar: S) -> String {
        match self[scalar].height {
            0 => self[scalar].kind.to_string(),
            _ => format!("s{scalar}"),
        }
    }
}

impl fmt::Display for Run<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (number, scalar) in self
            .scalars
            .iter()
            .enumerate()
            .filter(|(_, scalar)| scalar.height > 0)
        {
            let operands = scalar.operands.iter().filter(|&&operand| operand != PAD);
            let operands: Vec<String> = operands.map(|&operand| self.name(operand)).collect();
            writeln!(
                out,
                "  s{number} = ({} {})",
                scalar.kind,
                operands.join(" ")
            )?;
        }
        for (number, array) in self.arrays.iter().enumerate() {
            for stored in array.stored {
                writeln!(
                    out,
                    "  (store m{number}[{}] {})",
                    stored.index,
                    self.name(stored.scalar)
                )?;
            }
        }
        self.escapes
            .iter()
            .try_for_each(|&(_, scalar)| writeln!(out, "  (keep {})", self.name(scalar)))
    }
}

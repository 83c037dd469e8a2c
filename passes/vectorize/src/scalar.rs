//! A run as a graph of scalars. Instructions go by their position in the function.

use std::fmt;
use std::ops::Index;

use crate::element::Element;

/// A scalar's number in its run. Operands come before their users.
pub type S = u32;

/// A lane whose value does not matter, or an operand that is not there.
pub const PAD: S = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
    Pad,
    /// The bits of a float's value as a double, or of an integer's as an `i64`.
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
    /// A lane of a vector from outside the run. The vector is its operand.
    Lane {
        lane: u8,
        lanes: u8,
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
    /// The sum of integer products with this number in [`Run::sums`].
    Sum(u32),
    Integer(IntegerOp),
    Extend {
        signed: bool,
        from: Element,
        to: Element,
    },
    /// Makes an integer half as wide.
    Truncate(Saturation),
    /// Another pure instruction, which stays scalar.
    Other(u32),
}

/// An operation whose operands and result are integers of one type. None has flags such as `nsw`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum IntegerOp {
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight {
        signed: bool,
    },
    /// The divisor is a constant above 1, so that a spare lane cannot trap.
    Divide {
        signed: bool,
    },
    Min {
        signed: bool,
    },
    Max {
        signed: bool,
    },
    Abs,
    SaturatingAdd {
        signed: bool,
    },
    SaturatingSub {
        signed: bool,
    },
    FunnelShiftLeft,
    /// All ones where the operands meet this predicate of LLVM's `icmp`, and else 0.
    Compare(u8),
    /// The second operand where the first is all ones, and the third where it is 0.
    Choose,
}

/// The range to which a truncation first clamps its operand, which it reads as signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Saturation {
    None,
    Signed,
    Unsigned,
}

impl Saturation {
    /// The least and the greatest result of this type.
    pub fn bounds(self, to: Element) -> Option<(i64, i64)> {
        let half = 1 << (to.bits() - 1);
        match self {
            Self::None => None,
            Self::Signed => Some((-half, half - 1)),
            Self::Unsigned => Some((0, 2 * half - 1)),
        }
    }
}

/// A product in a sum of integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Product {
    /// Only the second may be a constant.
    pub factors: [S; 2],
    /// It is subtracted. A constant factor carries its own sign instead.
    pub negated: bool,
    /// The same factors at half the width, if one instruction can multiply and add pairs of them:
    /// two signed words, or an unsigned byte and a small constant.
    pub halves: Option<[S; 2]>,
}

/// Products, in the order of their elements in memory, and a constant or [`PAD`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Terms<'h> {
    pub products: &'h [Product],
    pub constant: S,
}

/// Integer sums wrap round, so any grouping of their terms gives the same bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct IntegerSum<'h> {
    /// A partial sum that other values use is one term here.
    pub shallow: Terms<'h>,
    /// Here it is multiplied out, unless that makes far more terms.
    pub deep: Terms<'h>,
    /// How many levels of shared partial sums lie below it.
    pub depth: u32,
}

/// Another way to compute a long sum: as partial sums in the lanes of a vector, which are then added.
#[derive(Clone, Copy, Debug)]
pub struct Reduction<'h> {
    pub sum: S,
    pub lanes: &'h [S],
    /// The sum of the terms that fill no whole vector, or [`PAD`].
    pub rest: S,
}

pub const INTRINSICS: [(Kind, &str); 5] = [
    (Kind::Sqrt, "sqrt"),
    (Kind::Abs, "fabs"),
    (Kind::Min, "minnum"),
    (Kind::Max, "maxnum"),
    (Kind::Fma, "fma"),
];

impl Kind {
    /// The number of operands of an operation that gets vectorized, or else 0. An integer sum has
    /// terms instead.
    pub fn arity(self) -> usize {
        match self {
            Self::Neg | Self::Sqrt | Self::Abs => 1,
            Self::Add | Self::Sub | Self::Mul | Self::Div | Self::Min | Self::Max => 2,
            Self::Select { arms, .. } => 2 + usize::from(arms.contains(&2)),
            Self::MulAdd | Self::Fma => 3,
            Self::Extend { .. } | Self::Truncate(_) | Self::Integer(IntegerOp::Abs) => 1,
            Self::Integer(IntegerOp::Choose | IntegerOp::FunnelShiftLeft) => 3,
            Self::Integer(_) => 2,
            _ => 0,
        }
    }

    /// Whether it is an operation that gets vectorized.
    pub fn is_operation(self) -> bool {
        self.arity() > 0 || matches!(self, Self::Sum(_))
    }

    /// Whether its result is one of its operands, perhaps with another sign, so that a signalling NaN
    /// passes through it.
    pub fn copies(self) -> bool {
        matches!(
            self,
            Self::Neg | Self::Abs | Self::Min | Self::Max | Self::Select { .. }
        )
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
            Self::Lane { lane, .. } => write!(out, "lane{lane}"),
            Self::Sum(_) => write!(out, "sum"),
            Self::Integer(op) => write!(out, "{}", format!("{op:?}").to_lowercase()),
            Self::Extend { signed, to, .. } => {
                write!(out, "{}ext{}", if signed { 's' } else { 'z' }, to.bits())
            }
            Self::Truncate(Saturation::None) => write!(out, "trunc"),
            Self::Truncate(Saturation::Signed) => write!(out, "ssat"),
            Self::Truncate(Saturation::Unsigned) => write!(out, "usat"),
            Self::Other(at) => write!(out, "other{at}"),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Scalar {
    pub kind: Kind,
    pub element: Option<Element>,
    pub operands: [S; 3],
    /// Its instruction, or a leaf's first user.
    pub at: u32,
    /// The length of the longest chain of operations that ends here.
    pub height: u32,
    pub uses: u32,
    /// Something that stays scalar uses it.
    pub escapes: bool,
    /// It may be a signalling NaN whose bits are seen, so no arithmetic may pad its lane.
    pub is_copied: bool,
    /// It comes from outside the loop that the run is in.
    pub is_invariant: bool,
    /// No instruction of the function computes it.
    pub is_synthetic: bool,
}

impl Scalar {
    pub fn new(kind: Kind, element: Option<Element>, operands: [S; 3], at: u32) -> Self {
        Self {
            kind,
            element,
            operands,
            at,
            height: 0,
            uses: 0,
            escapes: false,
            is_copied: false,
            is_invariant: false,
            is_synthetic: false,
        }
    }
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
    pub element: Element,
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
    /// The members that finish a vector which is used outside it, each with the vector's lanes.
    pub vectors: &'h [(u32, &'h [S])],
    pub sums: &'h [IntegerSum<'h>],
    pub reductions: &'h [Reduction<'h>],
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
    /// Only floats have it.
    MinusZero,
    One,
}

impl Neutral {
    pub fn of(self, element: Element) -> S {
        1 + 3 * element as S + self as S
    }
}

/// The scalars that every run starts with: [`PAD`], and each [`Neutral`].
pub fn constants() -> impl Iterator<Item = Scalar> {
    let neutrals = Element::ALL.into_iter().flat_map(|element| {
        // An integer has no -0. Its place holds -1, so that no constant is there twice.
        let bits = match element.is_float() {
            true => [0.0, -0.0, 1.0].map(f64::to_bits),
            false => [0, u64::MAX, 1],
        };
        bits.map(|bits| (Kind::Constant(bits), Some(element)))
    });
    let all = [(Kind::Pad, None)].into_iter().chain(neutrals);
    all.map(|(kind, element)| Scalar::new(kind, element, [PAD; 3], 0))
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

    /// The value of an integer constant.
    pub fn integer(&self, scalar: S) -> Option<i64> {
        match self[scalar] {
            Scalar {
                kind: Kind::Constant(bits),
                element: Some(element),
                ..
            } if !element.is_float() => Some(bits as i64),
            _ => None,
        }
    }

    /// Whether it stores a mere copy of a float next to a result of arithmetic.
    pub fn mixes_copies(&self) -> bool {
        let is_mixed = |pair: &[Stored]| {
            let [one, other] = [0, 1].map(|at| &self[pair[at].scalar]);
            one.is_copied != other.is_copied
                && [one, other]
                    .iter()
                    .all(|each| each.is_copied || each.height > 0)
        };
        self.arrays
            .iter()
            .any(|array| array.stored.windows(2).any(is_mixed))
    }

    /// Whether an operation other than negation makes it.
    pub fn is_computed(&self, scalar: S) -> bool {
        self[self.unsigned(scalar).0].kind.is_operation()
    }

    /// The type of a pack, which has a lane that matters.
    pub fn element_of(&self, lanes: &[S]) -> Element {
        lanes
            .iter()
            .find_map(|&lane| self[lane].element)
            .expect("a pack is not all padding")
    }

    pub fn operations(&self) -> impl Iterator<Item = &Scalar> {
        self.scalars
            .iter()
            .filter(|scalar| scalar.kind.is_operation() && scalar.uses > 0)
    }

    /// A leaf as itself, and anything else by its number.
    pub fn name(&self, scalar: S) -> String {
        match self[scalar].height {
            _ if let Some(number) = self.integer(scalar) => number.to_string(),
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
            .filter(|(_, scalar)| scalar.height > 0 && scalar.uses > 0)
        {
            let operands = scalar.operands.iter().filter(|&&operand| operand != PAD);
            let mut operands: Vec<String> = operands.map(|&operand| self.name(operand)).collect();
            if let Kind::Sum(number) = scalar.kind {
                let Terms { products, constant } = self.sums[number as usize].shallow;
                operands.extend(products.iter().map(|product| {
                    let [left, right] = product.factors.map(|factor| self.name(factor));
                    format!("{}{left}*{right}", if product.negated { "-" } else { "" })
                }));
                operands.extend((constant != PAD).then(|| self.name(constant)));
            }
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
        for (_, lanes) in self.vectors {
            let lanes: Vec<String> = lanes.iter().map(|&lane| self.name(lane)).collect();
            writeln!(out, "  (keep (pack {}))", lanes.join(" "))?;
        }
        self.escapes
            .iter()
            .try_for_each(|&(_, scalar)| writeln!(out, "  (keep {})", self.name(scalar)))
    }
}

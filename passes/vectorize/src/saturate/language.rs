//! The e-graph's language: scalars, packs of them, and operations on whole vectors.

use std::fmt;

use egg::{DidMerge, FromOp, Id, Language};

use crate::machine::Machine;
use crate::scalar::{Kind, Run, S, Saturation};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Op {
    /// A scalar of the run. Its class's id is its number.
    Scalar(S),
    /// A vector of these scalars. As a way to make it, it gathers them from wherever they are.
    Pack,
    /// Computes all children but the first, then gathers the first from their lanes.
    Take,
    /// A set of lanes, as bits.
    Mask(u32),
    /// `(flip mask x)` negates some lanes.
    Flip,
    /// `(blend mask x y)` has `x` in the mask's lanes and `y` in the rest.
    Blend,
    Add,
    Sub,
    /// Subtracts in even lanes and adds in odd ones.
    AddSub,
    Mul,
    Div,
    /// The same operation in each lane.
    Each(Kind),
    MulAdd,
    /// Multiplies integers, and adds each two neighbouring products in a lane of twice the width.
    MulAddPairs,
    /// Truncates two vectors into one. Each 128 bits of it have a block of the first, then of the second.
    Narrow(Saturation),
    /// Truncates two vectors into the even and the odd lanes of one.
    Interleave,
    /// Puts the lanes of a `Narrow` in order, if its operands had the low and the high half of the
    /// lanes, or else the even and the odd ones.
    Reorder {
        by_parity: bool,
    },
}

const NAMES: [(Op, &str); 12] = [
    (Op::Pack, "pack"),
    (Op::Take, "take"),
    (Op::Flip, "flip"),
    (Op::Blend, "blend"),
    (Op::Add, "add"),
    (Op::Sub, "sub"),
    (Op::AddSub, "addsub"),
    (Op::Mul, "mul"),
    (Op::Div, "div"),
    (Op::MulAdd, "muladd"),
    (Op::MulAddPairs, "pairs"),
    (Op::Interleave, "interleave"),
];

impl fmt::Display for Op {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar(number) => write!(out, "s{number}"),
            Self::Each(kind) => kind.fmt(out),
            Self::Narrow(saturation) => write!(out, "narrow-{}", Kind::Truncate(*saturation)),
            Self::Reorder { .. } => write!(out, "reorder"),
            Self::Mask(bits) => write!(out, "{bits:#b}"),
            _ => out.write_str(
                NAMES
                    .iter()
                    .find(|(op, _)| op == self)
                    .map_or("", |(_, name)| name),
            ),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Node {
    pub op: Op,
    pub children: Box<[Id]>,
}

impl Node {
    pub fn new(op: Op, children: &[Id]) -> Self {
        Self {
            op,
            children: children.into(),
        }
    }
}

impl Language for Node {
    type Discriminant = std::mem::Discriminant<Op>;

    fn discriminant(&self) -> Self::Discriminant {
        std::mem::discriminant(&self.op)
    }

    fn matches(&self, other: &Self) -> bool {
        self.op == other.op && self.children.len() == other.children.len()
    }

    fn children(&self) -> &[Id] {
        &self.children
    }

    fn children_mut(&mut self) -> &mut [Id] {
        &mut self.children
    }
}

impl fmt::Display for Node {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.op.fmt(out)
    }
}

impl FromOp for Node {
    type Error = egg::FromOpError;

    fn from_op(name: &str, children: Vec<Id>) -> Result<Self, Self::Error> {
        match NAMES.iter().find(|(_, known)| *known == name) {
            Some(&(op, _)) => Ok(Self::new(op, &children)),
            None => Err(egg::FromOpError::new(name, children)),
        }
    }
}

/// The options with which a rule made a node, as bits. The plain way has none.
pub type Style = u16;

pub mod style {
    use super::Style;

    /// Terms share a column only if they share an operand.
    pub const LOOSE: Style = 1;
    /// Sums are taken apart even where other values use a partial sum.
    pub const DEEP: Style = 2;
    /// Only the tallest lanes are taken apart.
    pub const TALL: Style = 4;
    /// Spare lanes are blended into the result, not padded in the operands.
    pub const BLEND: Style = 8;
    /// Lanes with different operations are computed apart.
    pub const APART: Style = 16;
    /// A value that fills several lanes is computed once.
    pub const COMPACT: Style = 32;
    /// Terms share a column only if they have one sign.
    pub const SIGNED: Style = 64;
    /// No products of integers are added in pairs.
    pub const UNPAIRED: Style = 128;
    /// Even a product that has no partner is computed as a pair.
    pub const ALL_PAIRED: Style = 256;
    /// A truncation takes the low and the high half of the lanes from its two operands.
    pub const HALVES: Style = 512;
    /// A truncation takes the even and the odd lanes from its two operands.
    pub const PARITY: Style = 1024;
    /// Terms share a column if their elements lie as in memory, sooner than if they share one.
    pub const IN_LINE: Style = 2048;
    /// The first two terms of each lane do not change places.
    pub const AS_WRITTEN: Style = 4096;
    /// A rule with a pattern made the node.
    pub const PATTERN: Style = 8192;
}

/// The number of rules on packs.
pub const RULES: usize = 10;

/// Which packs the rules take apart. The others are gathered from scalars.
#[derive(Clone, Copy, PartialEq)]
pub enum Split {
    All,
    /// Those whose operations all have one height. A pack with lanes from different stages, such as
    /// from two rows of a QR factorisation, has operands that no other pack shares. In a deep
    /// computation their number multiplies at each level.
    Level,
}

/// What the rules share.
pub struct PackAnalysis<'r> {
    pub run: Run<'r>,
    pub machine: Machine,
    pub most_nodes: usize,
    pub split: Split,
    /// All packs, oldest first, and how many of them each rule has seen.
    pub packs: Vec<(Id, Box<[S]>)>,
    pub seen: [usize; RULES],
    /// The nodes that rules have offered for packs.
    pub offers: Vec<(Node, Style)>,
}

pub type EGraph<'r> = egg::EGraph<Node, PackAnalysis<'r>>;

impl egg::Analysis<Node> for PackAnalysis<'_> {
    /// The class's place in `packs`.
    type Data = Option<usize>;

    fn make(graph: &mut egg::EGraph<Node, Self>, node: &Node, id: Id) -> Self::Data {
        (node.op == Op::Pack).then(|| {
            let lanes = node
                .children
                .iter()
                .map(|&lane| usize::from(lane) as S)
                .collect();
            graph.analysis.packs.push((id, lanes));
            graph.analysis.packs.len() - 1
        })
    }

    fn remake(_: &mut egg::EGraph<Node, Self>, _: &Node, _: Id) -> Self::Data {
        None
    }

    fn merge(&mut self, kept: &mut Self::Data, other: Self::Data) -> DidMerge {
        *kept = kept.or(other);
        // No node's data depends on its children's.
        DidMerge(false, false)
    }
}

pub fn pack(graph: &mut EGraph<'_>, lanes: &[S]) -> Id {
    let children = lanes.iter().map(|&lane| Id::from(lane as usize)).collect();
    graph.add(Node {
        op: Op::Pack,
        children,
    })
}

pub fn apply(graph: &mut EGraph<'_>, op: Op, children: &[Id]) -> Id {
    graph.add(Node::new(op, children))
}

/// The node that computes `parts`, and gathers `lanes` from them.
pub fn take(graph: &mut EGraph<'_>, lanes: &[S], parts: &[Vec<S>]) -> Node {
    let all = [lanes].into_iter().chain(parts.iter().map(Vec::as_slice));
    Node::new(
        Op::Take,
        &all.map(|lanes| pack(graph, lanes)).collect::<Vec<_>>(),
    )
}

/// `value`, with the lanes of `mask` negated.
pub fn flip(graph: &mut EGraph<'_>, mask: u32, value: Id) -> Id {
    if mask == 0 {
        return value;
    }
    let mask = apply(graph, Op::Mask(mask), &[]);
    apply(graph, Op::Flip, &[mask, value])
}

/// The lanes for which `holds` is true, as bits.
pub fn mask_of(lanes: usize, holds: impl Fn(usize) -> bool) -> u32 {
    (0..lanes).map(|lane| u32::from(holds(lane)) << lane).sum()
}

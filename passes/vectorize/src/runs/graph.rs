//! The scalars of a run that is still growing. Equal operations become one scalar.

use passdag::Bump;
use rustc_hash::FxHashMap;

use crate::element::Element;
use crate::ir::{Block, Body, Value};
use crate::scalar::{IntegerSum, Kind, PAD, Product, S, Scalar, Terms, constants};

/// An operand of a member of the run.
#[derive(Clone, Copy)]
pub struct Use {
    pub user: Value,
    pub index: usize,
}

impl Use {
    pub fn of(user: Value, index: usize) -> Self {
        Self { user, index }
    }

    pub fn value(self) -> Value {
        self.user.operand(self.index)
    }
}

pub struct ScalarGraph<'h> {
    pub body: Body,
    pub heap: &'h Bump,
    /// The header of the innermost loop that the run is in.
    pub inner_loop: Option<Block>,
    pub scalars: Vec<Scalar>,
    pub sums: Vec<IntegerSum<'h>>,
    /// The scalar of each member and of each value from outside.
    pub values: FxHashMap<Value, S>,
    /// The position of each member in the function.
    pub positions: FxHashMap<Value, u32>,
    known: FxHashMap<(Kind, Option<Element>, [S; 3], u32), S>,
    known_sums: FxHashMap<Terms<'h>, S>,
}

impl<'h> ScalarGraph<'h> {
    pub fn new(body: Body, inner_loop: Option<Block>, heap: &'h Bump) -> Self {
        let scalars: Vec<Scalar> = constants().collect();
        let key = |scalar: &Scalar| (scalar.kind, scalar.element, scalar.operands, 0);
        Self {
            body,
            heap,
            inner_loop,
            known: scalars.iter().map(key).zip(0..).collect(),
            scalars,
            sums: Vec::new(),
            values: FxHashMap::default(),
            positions: FxHashMap::default(),
            known_sums: FxHashMap::default(),
        }
    }

    pub fn at(&self, scalar: S) -> &Scalar {
        &self.scalars[scalar as usize]
    }

    /// The scalar of an operand that is a member with a scalar, a constant or a value from outside.
    pub fn leaf(&mut self, operand: Use) -> S {
        let (value, at) = (operand.value(), self.positions[&operand.user]);
        if let Some(&known) = self.values.get(&value) {
            return known;
        }
        if let Some(constant) = self.constant(value) {
            return constant;
        }
        let scalar = self.add(
            value,
            Kind::LiveIn {
                user: at,
                operand: operand.index as u8,
            },
            [PAD; 3],
            at,
        );
        self.scalars[scalar as usize].is_invariant = self.inner_loop.is_some_and(|header| {
            value.opcode().is_none()
                || self
                    .body
                    .loops_around(value.block())
                    .all(|around| around != header)
        });
        scalar
    }

    /// The scalar of a constant float or integer.
    pub fn constant(&mut self, value: Value) -> Option<S> {
        let element = value.ty().element()?;
        let bits = match element.is_float() {
            true => value.as_real()?.to_bits(),
            false => value.as_signed()? as u64,
        };
        Some(self.intern(
            Scalar::new(Kind::Constant(bits), Some(element), [PAD; 3], 0),
            0,
        ))
    }

    /// The integer constant with the low bits of `number`.
    pub fn integer(&mut self, number: i64, element: Element) -> S {
        self.intern(
            Scalar::new(
                Kind::Constant(element.wrap(number) as u64),
                Some(element),
                [PAD; 3],
                0,
            ),
            0,
        )
    }

    /// Adds the scalar of a value of the function.
    pub fn add(&mut self, value: Value, kind: Kind, operands: [S; 3], at: u32) -> S {
        let flags = if kind.is_operation() {
            value.fast_math()
        } else {
            0
        };
        let scalar = self.intern(Scalar::new(kind, value.ty().element(), operands, at), flags);
        self.values.insert(value, scalar);
        scalar
    }

    /// Adds an operation that no instruction computes. It takes its debug location from `at`.
    pub fn synthesize(&mut self, kind: Kind, element: Element, inputs: &[S], at: u32) -> S {
        let mut operands = [PAD; 3];
        operands[..inputs.len()].copy_from_slice(inputs);
        self.intern(
            Scalar {
                is_synthetic: true,
                ..Scalar::new(kind, Some(element), operands, at)
            },
            0,
        )
    }

    /// Adds a sum of integers, or finds the simpler scalar that it equals.
    pub fn sum(&mut self, shallow: Terms<'h>, deep: Terms<'h>, element: Element, at: u32) -> S {
        let one = self.integer(1, element);
        match (shallow.products, shallow.constant) {
            ([], PAD) => return self.integer(0, element),
            ([], constant) => return constant,
            (
                &[
                    Product {
                        factors: [only, factor],
                        negated: false,
                        ..
                    },
                ],
                PAD,
            ) if factor == one => return only,
            _ => {}
        }
        if let Some(&known) = self.known_sums.get(&shallow) {
            return known;
        }
        // Only terms other than sums count for the height, so that it does not depend on the grouping.
        let (mut height, mut depth) = (1, 0);
        for &factor in shallow.products.iter().flat_map(|product| &product.factors) {
            match self.at(factor).kind {
                Kind::Sum(inner) => {
                    height = height.max(self.at(factor).height);
                    depth = depth.max(self.sums[inner as usize].depth + 1);
                }
                _ => height = height.max(self.at(factor).height + 1),
            }
        }
        let scalar = self.synthesize(Kind::Sum(self.sums.len() as u32), element, &[], at);
        self.scalars[scalar as usize].height = height;
        self.sums.push(IntegerSum {
            shallow,
            deep,
            depth,
        });
        self.known_sums.insert(shallow, scalar);
        scalar
    }

    fn intern(&mut self, mut scalar: Scalar, flags: u32) -> S {
        let mut sorted = scalar.operands;
        if matches!(scalar.kind, Kind::Add | Kind::Mul | Kind::MulAdd) {
            sorted[..2].sort_unstable();
        }
        *self
            .known
            .entry((scalar.kind, scalar.element, sorted, flags))
            .or_insert_with(|| {
                let below = scalar.operands.iter().filter(|&&operand| operand != PAD);
                let heights = below.map(|&operand| self.scalars[operand as usize].height + 1);
                if !matches!(scalar.kind, Kind::Lane { .. }) {
                    scalar.height = heights.max().unwrap_or(0);
                }
                self.scalars.push(scalar);
                self.scalars.len() as S - 1
            })
    }

    /// Counts the uses of the scalars that `roots` need, and marks those whose very bits are seen.
    pub fn count_uses(&mut self, roots: impl Iterator<Item = S>) {
        for root in roots.filter(|&root| root != PAD) {
            self.scalars[root as usize].uses += 1;
            self.mark_copied(root);
        }
        for user in (0..self.scalars.len()).rev() {
            let Scalar {
                operands,
                uses,
                kind,
                is_copied,
                ..
            } = self.scalars[user];
            let mut inputs: Vec<S> = operands
                .into_iter()
                .filter(|&operand| operand != PAD)
                .collect();
            if let Kind::Sum(number) = kind {
                let products = self.sums[number as usize].shallow.products.iter();
                inputs.extend(
                    products
                        .flat_map(|product| [product.factors, product.halves.unwrap_or([PAD; 2])])
                        .flatten(),
                );
            }
            for input in inputs.into_iter().filter(|&input| input != PAD && uses > 0) {
                self.scalars[input as usize].uses += 1;
                self.scalars[input as usize].escapes |= matches!(kind, Kind::Other(_));
                // `minnum` and `maxnum` tell a signalling NaN from a quiet one.
                if is_copied || matches!(kind, Kind::Other(_) | Kind::Min | Kind::Max) {
                    self.mark_copied(input);
                }
            }
        }
    }

    fn mark_copied(&mut self, scalar: S) {
        let scalar = &mut self.scalars[scalar as usize];
        let is_rounded = scalar.kind.is_operation() && !scalar.kind.copies();
        scalar.is_copied = scalar.element.is_some_and(Element::is_float)
            && !is_rounded
            && !matches!(scalar.kind, Kind::Constant(_));
    }
}

//! Turns the integer operations of a run into scalars of a normal form.
//!
//! Each value is computed in the narrowest type that gives the bits which its users need. Additions,
//! subtractions, products and left shifts become one sum of products, so that lanes match however
//! LLVM has grouped each of them. That is exact, since all of them wrap round.

use rustc_hash::FxHashMap;

use super::graph::{ScalarGraph, Use};
use super::ranges::{Operation, Range, Ranges, element_of, operation};
use crate::element::Element;
use crate::ir::Value;
use crate::scalar::{IntegerOp, Kind, PAD, Product, S, Saturation, Terms};

/// The most operations that one sum is flattened from.
const MOST_STEPS: usize = 4096;

#[derive(Default)]
pub struct Integers {
    pub ranges: Ranges,
    built: FxHashMap<(Value, Element), S>,
}

/// A coefficient times one operand, or times the product of two.
type Monomial = (i64, Use, Option<Use>);

/// A sum as monomials and a constant, and the number of operations that it was flattened from.
#[derive(Default)]
struct Polynomial {
    monomials: Vec<Monomial>,
    constant: i64,
    steps: usize,
}

impl Integers {
    /// The scalar with the low bits of an operand. `want` is at most as wide as the operand.
    pub fn operand(&mut self, graph: &mut ScalarGraph<'_>, operand: Use, want: Element) -> S {
        let value = operand.value();
        if let Some(number) = value.as_signed() {
            return graph.integer(number, want);
        }
        if self.ranges.is_member(value) {
            return self.member(graph, value, want);
        }
        let leaf = graph.leaf(operand);
        truncate(
            graph,
            leaf,
            want,
            self.ranges.of(value).range,
            graph.positions[&operand.user],
        )
    }

    /// The same for an operation that is a member of the run.
    pub fn member(&mut self, graph: &mut ScalarGraph<'_>, value: Value, want: Element) -> S {
        if let Some(&known) = self.built.get(&(value, want)) {
            return known;
        }
        let (facts, at) = (self.ranges.of(value), graph.positions[&value]);
        let exact = facts.width.max(facts.range.narrowest());
        let scalar = match (operation(value), facts.clamp) {
            (Operation::Cast { signed }, _) => {
                let from = element_of(value.operand(0)).min(want);
                let source = self.operand(graph, Use::of(value, 0), from);
                extend(graph, source, want, signed, at)
            }
            (_, Some(clamp)) if want <= clamp.to => {
                let mut scalar = self.operand(graph, Use::of(clamp.innermost, 0), clamp.from);
                if clamp.from.halved() > clamp.to {
                    scalar = graph.synthesize(
                        Kind::Truncate(Saturation::Signed),
                        Element::I16,
                        &[scalar],
                        at,
                    );
                }
                let clamped =
                    graph.synthesize(Kind::Truncate(clamp.saturation), clamp.to, &[scalar], at);
                truncate(graph, clamped, want, facts.range, at)
            }
            (_, None) if facts.width > want => {
                let wide = self.member(graph, value, facts.width);
                truncate(graph, wide, want, facts.range, at)
            }
            (_, None) if exact < want => {
                let narrow = self.member(graph, value, exact);
                extend(graph, narrow, want, facts.range.0 < 0, at)
            }
            (Operation::Other(op), _) if linear_step(value).is_none() => {
                let wide =
                    self.lane_wise(graph, value, op, want.max(self.ranges.plain_width(value)));
                truncate(graph, wide, want, facts.range, at)
            }
            _ => self.sum(graph, value, want),
        };
        self.built.insert((value, want), scalar);
        scalar
    }

    fn lane_wise(
        &mut self,
        graph: &mut ScalarGraph<'_>,
        value: Value,
        op: IntegerOp,
        width: Element,
    ) -> S {
        use IntegerOp::*;
        let at = graph.positions[&value];
        // In a narrower type, values that are not negative may reach the sign bit.
        let is_signed =
            |signed: bool, range: Range| signed && range.fits(width, Saturation::Signed);
        let first = || self.ranges.of(value.operand(0)).range;
        let op = match op {
            ShiftRight { signed } => ShiftRight {
                signed: is_signed(signed, first()),
            },
            Divide { signed } => Divide {
                signed: is_signed(signed, first()),
            },
            Min { signed } => Min {
                signed: is_signed(signed, self.ranges.both_range(value)),
            },
            Max { signed } => Max {
                signed: is_signed(signed, self.ranges.both_range(value)),
            },
            Abs if first().0 >= 0 => return self.operand(graph, Use::of(value, 0), width),
            _ => op,
        };
        let operand = |index: usize| match (op, index) {
            (Choose, 0) => self.mask(graph, value.operand(0), width),
            _ => self.operand(graph, Use::of(value, index), width),
        };
        let mut operands: Vec<S> = (0..Kind::Integer(op).arity()).map(operand).collect();
        if matches!(
            op,
            And | Or | Xor | Min { .. } | Max { .. } | SaturatingAdd { .. }
        ) {
            operands.sort_by_key(|&operand| rank(graph, operand));
        }
        graph.synthesize(Kind::Integer(op), width, &operands, at)
    }

    /// The result of an `icmp`, as all ones or 0.
    fn mask(&mut self, graph: &mut ScalarGraph<'_>, test: Value, want: Element) -> S {
        let ((width, predicate), at) = (self.ranges.comparison(test), graph.positions[&test]);
        let operands = [0, 1].map(|index| self.operand(graph, Use::of(test, index), width));
        let mask = graph.synthesize(
            Kind::Integer(IntegerOp::Compare(predicate)),
            width,
            &operands,
            at,
        );
        let mask = truncate(graph, mask, want, Range(-1, 0), at);
        extend(graph, mask, want, true, at)
    }

    fn sum(&mut self, graph: &mut ScalarGraph<'_>, value: Value, want: Element) -> S {
        let at = graph.positions[&value];
        let shallow = self.flatten(value, want, false, MOST_STEPS);
        let limit = MOST_STEPS.min(32 + 4 * shallow.steps);
        let deep = Some(self.flatten(value, want, true, limit))
            .filter(|deep| shallow.steps < deep.steps && deep.steps < limit);
        let shallow = self.terms(graph, &shallow, want);
        let deep = deep.map_or(shallow, |deep| self.terms(graph, &deep, want));
        graph.sum(shallow, deep, want, at)
    }

    /// With `deep`, it also opens the partial sums that other values use.
    fn flatten(&self, root: Value, want: Element, deep: bool, limit: usize) -> Polynomial {
        let mut sum = Polynomial::default();
        // Each operation to open has its coefficient, and says whether others need its result anyway.
        let mut pending = vec![(root, 1_i64, false)];
        while let Some((value, scale, is_shared)) = pending.pop() {
            sum.steps += 1;
            let (parts, constant) = linear_step(value).expect("only such operations are opened");
            sum.constant = sum.constant.wrapping_add(scale.wrapping_mul(constant));
            for (coefficient, operand, other) in parts {
                let (inner, coefficient) = (operand.value(), scale.wrapping_mul(coefficient));
                if let (Some(number), None) = (inner.as_signed(), other) {
                    sum.constant = sum.constant.wrapping_add(coefficient.wrapping_mul(number));
                    continue;
                }
                let is_shared = is_shared || !inner.has_one_use();
                let opens = other.is_none()
                    && sum.steps + pending.len() < limit
                    && self.ranges.is_member(inner)
                    && self.ranges.of(inner).width <= want
                    && linear_step(inner).is_some_and(|(parts, _)| {
                        let is_scaling = matches!(parts[..], [(_, _, None)]);
                        let is_product = matches!(parts[..], [(_, _, Some(_))]);
                        parts.iter().all(|part| element_of(part.1.value()) >= want)
                            && (deep || is_scaling || !is_shared)
                            && (!is_product || want.wrap(coefficient).abs() == 1)
                    });
                match opens {
                    true => pending.push((inner, coefficient, is_shared)),
                    false => sum.monomials.push((coefficient, operand, other)),
                }
            }
        }
        sum
    }

    fn terms<'h>(
        &mut self,
        graph: &mut ScalarGraph<'h>,
        sum: &Polynomial,
        want: Element,
    ) -> Terms<'h> {
        let mut merged: Vec<(i64, Use, Option<Use>)> = Vec::new();
        let mut places = FxHashMap::default();
        for &(coefficient, operand, other) in &sum.monomials {
            let fresh = merged.len();
            let place = match other {
                None => *places
                    .entry(self.operand(graph, operand, want))
                    .or_insert(fresh),
                Some(_) => fresh,
            };
            if place == fresh {
                merged.push((0, operand, other));
            }
            merged[place].0 = want.wrap(merged[place].0.wrapping_add(coefficient));
        }
        merged.retain(|&(coefficient, ..)| coefficient != 0);
        let product = |monomial| self.product(graph, monomial, want);
        let mut products: Vec<Product> = merged.into_iter().map(product).collect();
        products.sort_by_key(|product| product.factors.map(|factor| rank(graph, factor)));
        Terms {
            products: graph.heap.alloc_slice_copy(&products),
            constant: if want.wrap(sum.constant) == 0 {
                PAD
            } else {
                graph.integer(sum.constant, want)
            },
        }
    }

    fn product(
        &mut self,
        graph: &mut ScalarGraph<'_>,
        (coefficient, left, right): Monomial,
        want: Element,
    ) -> Product {
        let is_narrow = |operand: Use, saturation| {
            let facts = self.ranges.of(operand.value());
            facts.width < want && facts.range.fits(want.halved(), saturation)
        };
        let has_halves = match (want, right) {
            (Element::I32, Some(right)) => {
                coefficient == 1
                    && [left, right]
                        .iter()
                        .all(|&side| is_narrow(side, Saturation::Signed))
            }
            (Element::I32, None) => {
                Element::I16.wrap(coefficient) == coefficient && is_narrow(left, Saturation::Signed)
            }
            // The instruction for bytes saturates, which two coefficients this small cannot cause.
            (Element::I16, None) => {
                coefficient.abs() <= 64 && is_narrow(left, Saturation::Unsigned)
            }
            _ => false,
        };
        let mut factors_in = |width: Element| {
            let first = self.operand(graph, left, width);
            let second = match right {
                Some(right) => self.operand(graph, right, width),
                None => graph.integer(coefficient, width),
            };
            if right.is_some() && rank(graph, second) < rank(graph, first) {
                [second, first]
            } else {
                [first, second]
            }
        };
        Product {
            factors: factors_in(want),
            negated: right.is_some() && coefficient == -1,
            halves: has_halves.then(|| factors_in(want.halved())),
        }
    }
}

/// An operation as monomials of its operands and a constant, if it is a sum, a product or a cast.
fn linear_step(value: Value) -> Option<(Vec<Monomial>, i64)> {
    let times = |coefficient: i64, index: usize| (coefficient, Use::of(value, index), None);
    let operation = operation(value);
    if matches!(operation, Operation::Cast { .. }) {
        return Some((vec![times(1, 0)], 0));
    }
    Some(match (operation, value.operand(1).as_signed()) {
        (Operation::Add, Some(constant)) => (vec![times(1, 0)], constant),
        (Operation::Add, None) => (vec![times(1, 0), times(1, 1)], 0),
        (Operation::Sub, _) => (vec![times(1, 0), times(-1, 1)], 0),
        (Operation::Mul, Some(factor)) => (vec![times(factor, 0)], 0),
        (Operation::Mul, None) => (vec![(1, Use::of(value, 0), Some(Use::of(value, 1)))], 0),
        (Operation::Other(IntegerOp::ShiftLeft), Some(count)) => (vec![times(1 << count, 0)], 0),
        _ => return None,
    })
}

/// Orders operands alike in all lanes: elements by their place in memory, and the rest by their place
/// in the function, with constants last.
fn rank(graph: &ScalarGraph<'_>, scalar: S) -> (u8, u8, i64) {
    match graph.at(scalar).kind {
        Kind::Extend { .. } | Kind::Truncate(_) => rank(graph, graph.at(scalar).operands[0]),
        Kind::Load { array, index } => (0, array, index.into()),
        Kind::LiveIn { .. } => (2, 0, graph.at(scalar).at.into()),
        Kind::Constant(_) => (3, 0, 0),
        _ => (1, 0, graph.at(scalar).at.into()),
    }
}

fn extend(graph: &mut ScalarGraph<'_>, scalar: S, to: Element, signed: bool, at: u32) -> S {
    let from = graph.at(scalar).element.expect("it is an integer");
    match graph.at(scalar).kind {
        _ if from >= to => scalar,
        // What was extended with zeros has no sign, so two extensions make one.
        Kind::Extend { signed: inner, .. } if signed || !inner => {
            extend(graph, graph.at(scalar).operands[0], to, inner, at)
        }
        _ => graph.synthesize(Kind::Extend { signed, from, to }, to, &[scalar], at),
    }
}

/// Where the range shows that nothing is lost, it saturates, which x86 does in fewer instructions.
fn truncate(graph: &mut ScalarGraph<'_>, mut scalar: S, to: Element, range: Range, at: u32) -> S {
    while let Some(from) = graph.at(scalar).element.filter(|&from| from > to) {
        let lossless = [Saturation::Signed, Saturation::Unsigned]
            .into_iter()
            .find(|&kind| range.fits(from.halved(), kind));
        scalar = graph.synthesize(
            Kind::Truncate(lossless.unwrap_or(Saturation::None)),
            from.halved(),
            &[scalar],
            at,
        );
    }
    scalar
}

//! Deals the terms of each long sum out to the lanes of a vector.
//!
//! Lane `i` of `n` gets terms `i`, `i + n` and so on, in the order of memory, so that the lanes of each
//! step lie side by side. That regroups the sum, which is exact for integers and needs flags for floats.

use super::graph::ScalarGraph;
use crate::element::Element;
use crate::scalar::{Kind, PAD, Product, Reduction, S, Terms};

/// The widths of the vectors that are tried, in bits.
const WIDTHS: [usize; 2] = [128, 256];

pub fn find<'h>(graph: &mut ScalarGraph<'h>, may_reorder: bool) -> Vec<Reduction<'h>> {
    let is_sum = |kind: Kind| matches!(kind, Kind::Sum(_)) || may_reorder && kind.is_sum();
    let mut is_inner = vec![false; graph.scalars.len()];
    for user in graph
        .scalars
        .iter()
        .filter(|user| user.uses > 0 && user.kind.is_sum())
    {
        let addends = if user.kind == Kind::MulAdd {
            &user.operands[2..]
        } else {
            &user.operands[..2]
        };
        for &addend in addends {
            is_inner[addend as usize] |= graph.at(addend).uses == 1;
        }
    }
    let is_root =
        |&sum: &S| graph.at(sum).uses > 0 && is_sum(graph.at(sum).kind) && !is_inner[sum as usize];
    let roots: Vec<S> = (0..graph.scalars.len() as S).filter(is_root).collect();
    // Many short sums fill vectors better with one sum in each lane.
    let fewest_terms = roots.len().clamp(4, 16);
    let mut reductions = Vec::new();
    for sum in roots {
        let element = graph.at(sum).element.expect("a sum has a type");
        for lanes in WIDTHS.map(|bits| bits / element.bits()) {
            reductions.extend(match graph.at(sum).kind {
                Kind::Sum(number) => of_integers(
                    graph,
                    sum,
                    graph.sums[number as usize].deep,
                    lanes,
                    fewest_terms,
                ),
                _ => of_floats(graph, sum, element, lanes, fewest_terms),
            });
        }
    }
    reductions
}

fn of_integers<'h>(
    graph: &mut ScalarGraph<'h>,
    sum: S,
    terms: Terms<'h>,
    lanes: usize,
    fewest_terms: usize,
) -> Option<Reduction<'h>> {
    let (element, at, count) = (
        graph.at(sum).element?,
        graph.at(sum).at,
        terms.products.len(),
    );
    // One instruction multiplies and adds neighbouring pairs, so a lane takes two terms at a time.
    let in_pairs = count >= 2 * lanes
        && terms
            .products
            .iter()
            .all(|product| product.halves.is_some());
    let step = 1 + usize::from(in_pairs);
    (count >= fewest_terms.max(lanes)).then_some(())?;
    let (dealt, left) = terms.products.split_at(count - count % (step * lanes));
    let mut add = |products: Vec<Product>, constant: S| {
        let terms = Terms {
            products: graph.heap.alloc_slice_copy(&products),
            constant,
        };
        graph.sum(terms, terms, element, at)
    };
    let share = |lane: usize| {
        dealt
            .chunks(step)
            .skip(lane)
            .step_by(lanes)
            .flatten()
            .copied()
            .collect()
    };
    let lanes: Vec<S> = (0..lanes).map(|lane| add(share(lane), PAD)).collect();
    let rest = if left.is_empty() {
        terms.constant
    } else {
        add(left.to_vec(), terms.constant)
    };
    Some(Reduction {
        sum,
        lanes: graph.heap.alloc_slice_copy(&lanes),
        rest,
    })
}

fn of_floats<'h>(
    graph: &mut ScalarGraph<'h>,
    sum: S,
    element: Element,
    lanes: usize,
    fewest_terms: usize,
) -> Option<Reduction<'h>> {
    let (mut terms, mut pending, at) = (Vec::new(), vec![(sum, false)], graph.at(sum).at);
    while let Some((scalar, negated)) = pending.pop() {
        let [a, b, c] = graph.at(scalar).operands;
        match graph.at(scalar).kind {
            _ if scalar != sum && graph.at(scalar).uses != 1 => terms.push((scalar, negated)),
            kind @ (Kind::Add | Kind::Sub) => {
                pending.extend([(a, negated), (b, negated != (kind == Kind::Sub))])
            }
            Kind::MulAdd => {
                terms.push((graph.synthesize(Kind::Mul, element, &[a, b], at), negated));
                pending.push((c, negated));
            }
            _ => terms.push((scalar, negated)),
        }
    }
    (terms.len() >= fewest_terms.max(lanes)).then_some(())?;
    terms.sort_by_key(|&(term, _)| first_element(graph, term, 3).unwrap_or((u8::MAX, 0)));
    let (dealt, left) = terms.split_at(terms.len() - terms.len() % lanes);
    let mut add = |terms: &mut dyn Iterator<Item = &(S, bool)>| {
        terms.fold(PAD, |total, &(term, negated)| {
            let total = match (total, negated) {
                (PAD, false) => return term,
                (PAD, true) => graph.synthesize(Kind::Neg, element, &[term], at),
                (_, false) => graph.synthesize(Kind::Add, element, &[total, term], at),
                (_, true) => graph.synthesize(Kind::Sub, element, &[total, term], at),
            };
            // The rules open a partial sum only if it has one use.
            graph.scalars[total as usize].uses = graph.at(total).uses.max(1);
            total
        })
    };
    let lanes: Vec<S> = (0..lanes)
        .map(|lane| add(&mut dealt.iter().skip(lane).step_by(lanes)))
        .collect();
    let rest = add(&mut left.iter());
    Some(Reduction {
        sum,
        lanes: graph.heap.alloc_slice_copy(&lanes),
        rest,
    })
}

/// The first element in memory that a term is made from.
fn first_element(graph: &ScalarGraph<'_>, scalar: S, depth: usize) -> Option<(u8, i32)> {
    match graph.at(scalar).kind {
        Kind::Load { array, index } => Some((array, index)),
        _ if depth == 0 || scalar == PAD => None,
        _ => (graph.at(scalar).operands.iter())
            .filter_map(|&operand| first_element(graph, operand, depth - 1))
            .min(),
    }
}

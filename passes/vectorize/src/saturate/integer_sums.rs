//! Turns a pack of integer sums into a sum of packs.
//!
//! The products of the lanes are aligned into columns, and each column becomes a vector product. Two
//! columns of narrow factors can become one multiply-add of pairs, and columns with the same constant
//! factors share one multiplication.

use egg::Id;

use super::language::{EGraph, Node, Op, Style, apply, flip, mask_of, pack, style};
use super::similarity::product_similarity;
use super::sums::in_order;
use crate::element::Element;
use crate::scalar::{Kind, Neutral, PAD, Product, Run, S};

type Column = Vec<Option<Product>>;

pub fn offers(graph: &mut EGraph<'_>, lanes: &[S]) -> Vec<(Node, Style)> {
    let run = graph.analysis.run;
    let element = run.element_of(lanes);
    let can_pair = element != Element::I8
        && graph
            .analysis
            .machine
            .has_intrinsic(lanes.len(), element, element == Element::I32);
    let (mut offers, mut tried) = (Vec::new(), Vec::new());
    for depth in [0, style::DEEP] {
        let (products, constants): (Vec<Vec<Product>>, Vec<S>) = lanes
            .iter()
            .map(|&lane| terms(&run, lane, element, depth != 0))
            .unzip();
        if tried == products {
            continue;
        }
        let columns = align(&run, &products);
        tried = products;
        for pairing in [0, style::UNPAIRED, style::ALL_PAIRED] {
            if pairing == 0 || can_pair && columns.iter().any(has_halves) {
                let mut sum = Sum {
                    graph,
                    lanes,
                    element,
                    addends: Vec::new(),
                };
                let node = sum.build(
                    &columns,
                    &constants,
                    if can_pair { pairing } else { style::UNPAIRED },
                );
                offers.extend(node.map(|node| (node, depth | pairing)));
            }
        }
    }
    offers
}

/// The products and the constant of a lane. One that is no sum is itself times 1.
fn terms(run: &Run<'_>, lane: S, element: Element, deep: bool) -> (Vec<Product>, S) {
    match run[lane].kind {
        Kind::Pad | Kind::Constant(_) => (Vec::new(), lane),
        Kind::Sum(number) => {
            let sum = &run.sums[number as usize];
            let terms = if deep { sum.deep } else { sum.shallow };
            (terms.products.to_vec(), terms.constant)
        }
        _ => (
            vec![Product {
                factors: [lane, Neutral::One.of(element)],
                negated: false,
                halves: None,
            }],
            PAD,
        ),
    }
}

/// The longest lane gives the columns. A shorter one has gaps where its neighbour matches least.
fn align(run: &Run<'_>, lanes: &[Vec<Product>]) -> Vec<Column> {
    let count = lanes.iter().map(Vec::len).max().unwrap_or(0);
    let mut columns: Vec<Column> = vec![vec![None; lanes.len()]; count];
    let mut order: Vec<usize> = (0..lanes.len()).collect();
    order.sort_by_key(|&lane| count - lanes[lane].len());
    for lane in order {
        let score = |product: &Product, column: &Column| {
            let placed = column
                .iter()
                .enumerate()
                .filter_map(|(at, other)| Some((at, (*other)?)));
            let nearest = placed.min_by_key(|(at, _)| at.abs_diff(lane));
            nearest.map_or(0, |(at, other)| {
                product_similarity(run, other.factors, product.factors, lane as i32 - at as i32)
            })
        };
        let places: Vec<usize> = match lanes[lane].len() {
            all if all == count => (0..count).collect(),
            _ => {
                let scores = lanes[lane].iter().map(|product| {
                    columns
                        .iter()
                        .map(|column| score(product, column))
                        .collect()
                });
                let places = in_order(&scores.collect::<Vec<_>>(), count, -100_000).1;
                places
                    .into_iter()
                    .map(|place| place.expect("there are columns enough"))
                    .collect()
            }
        };
        for (&product, place) in lanes[lane].iter().zip(places) {
            columns[place][lane] = Some(product);
        }
    }
    columns
}

fn has_halves(column: &Column) -> bool {
    column
        .iter()
        .flatten()
        .all(|product| product.halves.is_some())
}

struct Sum<'a, 'r> {
    graph: &'a mut EGraph<'r>,
    lanes: &'a [S],
    element: Element,
    /// The vectors to add, each with the lanes in which it is subtracted.
    addends: Vec<(Id, u32)>,
}

impl Sum<'_, '_> {
    fn build(&mut self, columns: &[Column], constants: &[S], pairing: Style) -> Option<Node> {
        let (pairable, mut single): (Vec<&Column>, Vec<&Column>) = columns
            .iter()
            .partition(|column| pairing != style::UNPAIRED && has_halves(column));
        for pair in pairable.chunks(2) {
            match pair {
                [only] if pairing != style::ALL_PAIRED => single.push(only),
                _ => self.add_pair(pair[0], pair.get(1).copied()),
            }
        }
        while let Some(&first) = single.first() {
            let factors = self.side(first, 1);
            let is_alike = |column: &&Column| {
                self.side(column, 1) == factors && self.negated(column) == self.negated(first)
            };
            let (alike, rest): (Vec<&Column>, Vec<&Column>) =
                single.iter().copied().partition(is_alike);
            self.add_product(&alike, &factors);
            single = rest;
        }
        if constants.iter().any(|&constant| constant != PAD) {
            let filled =
                self.fill(|lane| Some(constants[lane]).filter(|&constant| constant != PAD));
            self.addends.push((pack(self.graph, &filled), 0));
        }
        self.total()
    }

    /// A lane that has no such scalar gets 0. Padding would not do, since poison times 0 is poison.
    fn fill(&self, scalar: impl Fn(usize) -> Option<S>) -> Vec<S> {
        let zero = |lane: usize| {
            if self.lanes[lane] == PAD {
                PAD
            } else {
                Neutral::Zero.of(self.element)
            }
        };
        (0..self.lanes.len())
            .map(|lane| scalar(lane).unwrap_or(zero(lane)))
            .collect()
    }

    fn side(&self, column: &Column, side: usize) -> Vec<S> {
        self.fill(|lane| Some(column[lane]?.factors[side]))
    }

    fn negated(&self, column: &Column) -> u32 {
        mask_of(column.len(), |lane| {
            column[lane].is_some_and(|product| product.negated)
        })
    }

    fn add_pair(&mut self, first: &Column, second: Option<&Column>) {
        let zero = Neutral::Zero.of(self.element.halved());
        let halves = |lane: usize| {
            let [first, second] = [Some(first), second].map(|column| column?[lane]?.halves);
            // A product without a partner is paired with its own first factor times 0.
            let idle = first.or(second).map_or(
                [if self.lanes[lane] == PAD { PAD } else { zero }; 2],
                |[factor, _]| [factor, zero],
            );
            [first.unwrap_or(idle), second.unwrap_or(idle)]
        };
        let pairs: Vec<[S; 2]> = (0..self.lanes.len()).flat_map(halves).collect();
        let sides = [0, 1].map(|side| {
            pack(
                self.graph,
                &pairs.iter().map(|pair| pair[side]).collect::<Vec<_>>(),
            )
        });
        self.addends
            .push((apply(self.graph, Op::MulAddPairs, &sides), 0));
    }

    /// Adds `factors` times the sum of the first factors of the columns.
    fn add_product(&mut self, columns: &[&Column], factors: &[S]) {
        let (run, first) = (self.graph.analysis.run, columns[0]);
        let has = |lane: usize, number: i64| run.integer(factors[lane]) == Some(number);
        let is_sign =
            (0..factors.len()).all(|lane| first[lane].is_none() || has(lane, 1) || has(lane, -1));
        let (sides, negated): (Vec<Vec<S>>, u32) = (
            columns.iter().map(|column| self.side(column, 0)).collect(),
            self.negated(first),
        );
        let values: Vec<Id> = sides.iter().map(|side| pack(self.graph, side)).collect();
        let present = mask_of(factors.len(), |lane| first[lane].is_some());
        // Gaps hold 0, so they may be subtracted too.
        let widened = |negative: u32| {
            if negative == present {
                mask_of(factors.len(), |_| true)
            } else {
                negative
            }
        };
        if is_sign {
            let negative = widened(mask_of(factors.len(), |lane| has(lane, -1)));
            self.addends
                .extend(values.into_iter().map(|value| (value, negative)));
        } else {
            let sum = values
                .into_iter()
                .reduce(|sum, value| apply(self.graph, Op::Add, &[sum, value]));
            let operands = [sum.expect("there is a column"), pack(self.graph, factors)];
            self.addends
                .push((apply(self.graph, Op::Mul, &operands), widened(negated)));
        }
    }

    /// The node of the last operation.
    fn total(&mut self) -> Option<Node> {
        let all = mask_of(self.lanes.len(), |_| true);
        let mut addends = std::mem::take(&mut self.addends);
        addends.sort_by_key(|&(_, negative)| negative != 0);
        let (&(first, negative), rest) = addends.split_first()?;
        let mut total = flip(self.graph, negative, first);
        for &(value, negative) in rest {
            total = match negative == all {
                true => apply(self.graph, Op::Sub, &[total, value]),
                false => {
                    let value = flip(self.graph, negative, value);
                    apply(self.graph, Op::Add, &[total, value])
                }
            };
        }
        Some(self.graph.id_to_node(total).clone()).filter(|node| node.op != Op::Pack)
    }
}

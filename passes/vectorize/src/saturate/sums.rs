//! Turns a pack of sums into a sum of packs.
//!
//! Each lane is a chain of terms, added in order. The chains are aligned into columns, as in the
//! alignment of sequences, and each column becomes one vector operation. A lane with no term in a
//! column adds -0, which changes no value. The order within a lane stays, except that the first two
//! terms commute, so the result is bit-exact. Only the instructions' own flags allow more.

use egg::Id;

use super::language::{EGraph, Node, Op, Style, apply, flip, mask_of, pack, style};
use super::similarity::{SAME, orient, product_similarity, similarity};
use crate::element::Element;
use crate::scalar::{Kind, Neutral, PAD, Run, S};

const MOST_TERMS: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq)]
struct Term {
    /// `PAD` for the product inside a `MulAdd`, which has no value of its own.
    value: S,
    negated: bool,
    /// The factors of a product, without their signs, and whether the signed term is negative.
    product: Option<([S; 2], bool)>,
    fused: bool,
}

#[derive(Clone, Default, PartialEq)]
struct Chain {
    terms: Vec<Term>,
    /// It starts with +0 and rounds every term, so it is never -0, and +0 may be added anywhere.
    from_zero: bool,
}

type Column = Vec<Option<Term>>;

/// The ways to compute `lanes` as a sum, one for each style that makes a difference.
pub fn offers(graph: &mut EGraph<'_>, lanes: &[S], styles: &[Style]) -> Vec<(Node, Style)> {
    let run = graph.analysis.run;
    let flatten = Flatten {
        run,
        fuses: run.may_fuse && graph.analysis.machine.has_fma,
        deep: false,
    };
    let plain = flatten.chains(lanes, 0);
    let mut offers = Vec::new();
    for &style in styles {
        let chains = flatten.chains(lanes, style);
        // Only in a loop are the other factors free to lie in any order.
        if style & (style::DEEP | style::TALL) != 0 && chains == plain
            || style == style::IN_LINE && !run.in_inner_loop
            || style == style::AS_WRITTEN && lanes.iter().any(|&lane| run[lane].height > 1)
        {
            continue;
        }
        let columns = align(&run, &chains, style);
        let mut sum = Sum {
            graph,
            lanes,
            chains: &chains,
            element: run.element_of(lanes),
        };
        offers.extend(sum.build(&columns, false).map(|node| (node, style)));
        if styles != [0] && columns.iter().any(|column| is_fused(column)) {
            offers.extend(
                sum.build(&columns, true)
                    .map(|node| (node, style | style::BLEND)),
            );
        }
    }
    offers
}

#[derive(Clone, Copy)]
struct Flatten<'r> {
    run: Run<'r>,
    fuses: bool,
    deep: bool,
}

impl Flatten<'_> {
    fn chains(mut self, lanes: &[S], style: Style) -> Vec<Chain> {
        self.deep = style & style::DEEP != 0;
        let tallest = lanes
            .iter()
            .map(|&lane| self.run[lane].height)
            .max()
            .unwrap_or(0);
        let chain = |&lane: &S| {
            let mut terms = Vec::new();
            let is_short = style & style::TALL != 0 && self.run[lane].height + 3 < tallest;
            match lane {
                PAD => {}
                _ if self.run[lane].kind.is_sum() && !is_short => {
                    self.split(lane, false, &mut terms, &mut { MOST_TERMS })
                }
                _ => terms.push(Term {
                    fused: false,
                    ..self.term(lane, false)
                }),
            }
            let zero = Term {
                value: Neutral::Zero.of(self.run.element_of(lanes)),
                negated: false,
                product: None,
                fused: false,
            };
            let from_zero = terms.len() > 1
                && terms.iter().all(|term| !term.fused)
                && terms[..2].contains(&zero);
            if from_zero {
                terms.remove(usize::from(terms[0] != zero));
            }
            Chain { terms, from_zero }
        };
        lanes.iter().map(chain).collect()
    }

    fn opens(&self, scalar: S) -> bool {
        self.run[scalar].kind.is_sum() && (self.deep || self.run[scalar].uses == 1)
    }

    fn split(&self, sum: S, negated: bool, terms: &mut Vec<Term>, room: &mut usize) {
        let [a, b, c] = self.run[sum].operands;
        let (first, second) = match self.run[sum].kind {
            Kind::MulAdd => (c, None),
            Kind::Sub => (a, Some((b, true))),
            _ if self.opens(b) && (!self.opens(a) || self.run[b].height > self.run[a].height) => {
                (b, Some((a, false)))
            }
            _ => (a, Some((b, false))),
        };
        *room = room.saturating_sub(1);
        self.add(first, negated, true, terms, room);
        match second {
            Some((second, minus)) => self.add(second, negated != minus, false, terms, room),
            None => terms.push(Term {
                value: PAD,
                negated,
                product: Some(self.factors(sum, negated)),
                fused: true,
            }),
        }
    }

    fn add(
        &self,
        operand: S,
        negated: bool,
        is_first: bool,
        terms: &mut Vec<Term>,
        room: &mut usize,
    ) {
        let (scalar, minus) = self.run.unsigned(operand);
        if *room > 0 && self.opens(scalar) && (self.run.may_reorder || is_first && !minus) {
            self.split(scalar, negated != minus, terms, room);
        } else {
            terms.push(self.term(scalar, negated != minus));
        }
    }

    fn term(&self, value: S, negated: bool) -> Term {
        let is_product = self.run[value].kind == Kind::Mul;
        let product = is_product.then(|| self.factors(value, negated));
        Term {
            value,
            negated,
            product,
            fused: is_product && self.fuses && self.run[value].uses <= 2,
        }
    }

    fn factors(&self, product: S, negated: bool) -> ([S; 2], bool) {
        let [(a, minus_a), (b, minus_b)] =
            [0, 1].map(|side| self.run.unsigned(self.run[product].operands[side]));
        ([a, b], negated ^ minus_a ^ minus_b)
    }
}

/// Adds the chains to the columns one by one: the longest first, then its neighbours.
fn align(run: &Run<'_>, chains: &[Chain], style: Style) -> Vec<Column> {
    let width = chains.len();
    let longest = (0..width)
        .rev()
        .max_by_key(|&lane| chains[lane].terms.len())
        .unwrap_or(0);
    let mut order: Vec<usize> = (0..width).collect();
    order.sort_by_key(|&lane| lane.abs_diff(longest));
    // The worth of a column of its own: more than a match of unrelated terms, or a last resort.
    let apart = if style & style::LOOSE != 0 {
        SAME + 3
    } else {
        -1000
    };
    let mut columns: Vec<Column> = Vec::new();
    for lane in order {
        let mut terms = chains[lane].terms.clone();
        if columns.is_empty() {
            // A sum is cheaper if it starts with a positive term that cannot fuse.
            let reach = if run.may_reorder {
                terms.len()
            } else {
                terms.len().min(2)
            };
            let starts =
                (0..reach).filter(|&at| at == 0 || run.may_reorder || terms[at].value != PAD);
            if let Some(start) = starts.min_by_key(|&at| (terms[at].negated, terms[at].fused)) {
                terms[..=start].rotate_right(1);
            }
        }
        let mut scores: Vec<Vec<i32>> = (terms.iter())
            .map(|term| {
                (0..columns.len())
                    .map(|at| fit(run, term, lane, &columns[at], at == 0, style))
                    .collect()
            })
            .collect();
        let places = if run.may_reorder {
            assign(&scores, columns.len(), apart)
        } else {
            let (score, mut places) = in_order(&scores, columns.len(), apart);
            if terms.len() > 1 && terms[1].value != PAD && style != style::AS_WRITTEN {
                scores.swap(0, 1);
                let (swapped_score, swapped) = in_order(&scores, columns.len(), apart);
                if swapped_score > score {
                    terms.swap(0, 1);
                    places = swapped;
                }
            }
            places
        };
        for (&term, place) in terms.iter().zip(&places) {
            if let Ok(at) = *place {
                columns[at][lane] = Some(term);
            }
        }
        for (&term, place) in terms.iter().zip(&places).rev() {
            if let Err(before) = *place {
                columns.insert(before, vec![None; width]);
                columns[before][lane] = Some(term);
            }
        }
    }
    columns
}

fn fit(
    run: &Run<'_>,
    term: &Term,
    lane: usize,
    column: &Column,
    is_first: bool,
    style: Style,
) -> i32 {
    let (mut best, mut sum, mut count) = (0, 0, 0);
    for (at, other) in column
        .iter()
        .enumerate()
        .filter_map(|(at, other)| Some((at, (*other)?)))
    {
        let distance = lane as i32 - at as i32;
        let score = match (other.product, term.product) {
            (Some((theirs, _)), Some((ours, _))) => {
                1 + product_similarity(run, theirs, ours, distance)
            }
            _ => 2 * similarity(run, other.value, term.value, distance),
        };
        let sign = |term: &Term| term.product.map_or(term.negated, |(_, minus)| minus);
        let is_favoured = style & style::SIGNED != 0 && sign(&other) == sign(term)
            || style & style::IN_LINE != 0 && is_in_line(run, &other, term, distance);
        let score = score + if is_favoured { 2 * SAME } else { 0 };
        (best, sum, count) = (best.max(score), sum + score, count + 1);
    }
    (best + sum / count.max(1)) / 2 - i32::from(is_first && term.negated)
}

/// Whether a factor of the second term lies `distance` elements after one of the first.
fn is_in_line(run: &Run<'_>, first: &Term, second: &Term, distance: i32) -> bool {
    let factors = |term: &Term| term.product.map_or([term.value; 2], |(factors, _)| factors);
    factors(first)
        .into_iter()
        .any(|factor| match run[factor].kind {
            Kind::Load { array, index } => {
                let index = index + distance;
                factors(second)
                    .iter()
                    .any(|&next| run[next].kind == Kind::Load { array, index })
            }
            _ => false,
        })
}

/// For each term its column, or else the column before which it gets a new one.
pub type Places = Vec<Result<usize, usize>>;

/// The best places that keep the terms in order, by dynamic programming.
pub fn in_order(scores: &[Vec<i32>], columns: usize, apart: i32) -> (i32, Places) {
    let mut best = vec![vec![0; columns + 1]; scores.len() + 1];
    for (term, row) in scores.iter().enumerate().rev() {
        best[term][columns] = apart + best[term + 1][columns];
        for at in (0..columns).rev() {
            let matched = row[at] + best[term + 1][at + 1];
            best[term][at] = matched
                .max(best[term][at + 1])
                .max(apart + best[term + 1][at]);
        }
    }
    let (mut places, mut at) = (Vec::new(), 0);
    while let Some(row) = scores.get(places.len()) {
        let term = places.len();
        if at < columns && best[term][at] == row[at] + best[term + 1][at + 1] {
            places.push(Ok(at));
            at += 1;
        } else if at < columns && best[term][at] == best[term][at + 1] {
            at += 1;
        } else {
            places.push(Err(at));
        }
    }
    (best[0][0], places)
}

/// Good places in any order, best match first.
fn assign(scores: &[Vec<i32>], columns: usize, apart: i32) -> Places {
    let mut pairs: Vec<(usize, usize)> = (0..scores.len())
        .flat_map(|term| (0..columns).map(move |at| (term, at)))
        .collect();
    pairs.sort_by_key(|&(term, at)| (-scores[term][at], term.abs_diff(at)));
    let (mut places, mut taken) = (vec![Err(columns); scores.len()], vec![false; columns]);
    for (term, at) in pairs {
        if places[term].is_err() && !taken[at] && scores[term][at] >= apart {
            (places[term], taken[at]) = (Ok(at), true);
        }
    }
    places
}

fn is_fused(column: &[Option<Term>]) -> bool {
    column.iter().flatten().any(|term| term.fused)
}

struct Sum<'a, 'r> {
    graph: &'a mut EGraph<'r>,
    lanes: &'a [S],
    chains: &'a [Chain],
    element: Element,
}

impl Sum<'_, '_> {
    fn build(&mut self, columns: &[Column], blends: bool) -> Option<Node> {
        let mut node = None;
        let mut total = None;
        // A gap in an unfused column can supply the +0 that a lane starts with.
        let has_zero = |lane: usize| {
            let mut gaps = columns
                .iter()
                .enumerate()
                .filter(|(_, column)| column[lane].is_none());
            gaps.any(|(at, column)| {
                at == 0 || !is_fused(column) && self.negatives(column, false) >> lane & 1 == 0
            })
        };
        if (0..self.lanes.len()).any(|lane| self.chains[lane].from_zero && !has_zero(lane)) {
            let zeros: Vec<S> = (0..self.lanes.len())
                .map(|lane| self.gap(lane, false))
                .collect();
            total = Some(pack(self.graph, &zeros));
        }
        for column in columns {
            let (sum, last) = match total {
                None => (self.first(column), None),
                Some(sum) => {
                    let last = if is_fused(column) {
                        self.fused(sum, column, blends)
                    } else {
                        self.plain(sum, column)
                    };
                    (self.graph.add(last.clone()), Some(last))
                }
            };
            (total, node) = (Some(sum), last);
        }
        node
    }

    /// What a lane with no term adds, or subtracts.
    fn gap(&self, lane: usize, subtracts: bool) -> S {
        match self.lanes[lane] {
            PAD => PAD,
            _ if subtracts
                || self.chains[lane].from_zero
                || self.graph.analysis.run.may_reorder =>
            {
                Neutral::Zero.of(self.element)
            }
            _ => Neutral::MinusZero.of(self.element),
        }
    }

    /// The lanes to subtract. Gaps join whichever pattern takes one instruction.
    fn negatives(&self, column: &Column, of_factors: bool) -> u32 {
        let width = column.len();
        let is_negative = |term: Term| {
            term.product
                .filter(|_| of_factors)
                .map_or(term.negated, |(_, minus)| minus)
        };
        let negative = mask_of(width, |lane| column[lane].is_some_and(is_negative));
        let present = mask_of(width, |lane| column[lane].is_some());
        let patterns = [
            0,
            mask_of(width, |_| true),
            mask_of(width, |lane| lane % 2 == 0),
        ];
        patterns
            .into_iter()
            .find(|pattern| pattern & present == negative)
            .unwrap_or(negative)
    }

    fn values(&mut self, column: &Column, negative: u32) -> Id {
        let value = |lane: usize| {
            column[lane].map_or_else(
                || self.gap(lane, negative >> lane & 1 == 1),
                |term| term.value,
            )
        };
        let values: Vec<S> = (0..column.len()).map(value).collect();
        pack(self.graph, &values)
    }

    fn first(&mut self, column: &Column) -> Id {
        if column.iter().flatten().any(|term| term.value == PAD) {
            let factors = self.factors(column, false);
            return apply(self.graph, Op::Mul, &factors);
        }
        let negative = mask_of(column.len(), |lane| {
            column[lane].is_some_and(|term| term.negated)
        });
        let values = self.values(column, negative);
        flip(self.graph, negative, values)
    }

    fn plain(&mut self, sum: Id, column: &Column) -> Node {
        let (width, negative) = (column.len(), self.negatives(column, false));
        let values = self.values(column, negative);
        if negative == mask_of(width, |_| true) {
            Node::new(Op::Sub, &[sum, values])
        } else if negative == mask_of(width, |lane| lane % 2 == 0)
            && self.graph.analysis.machine.has_add_sub
        {
            Node::new(Op::AddSub, &[sum, values])
        } else {
            Node::new(Op::Add, &[sum, flip(self.graph, negative, values)])
        }
    }

    fn fused(&mut self, sum: Id, column: &Column, blends: bool) -> Node {
        let [left, right] = self.factors(column, blends);
        let node = Node::new(Op::MulAdd, &[left, right, sum]);
        let kept = mask_of(column.len(), |lane| {
            column[lane].is_none() && self.lanes[lane] != PAD
        });
        if !blends || kept == 0 {
            return node;
        }
        Node::new(
            Op::Blend,
            &[
                apply(self.graph, Op::Mask(kept), &[]),
                sum,
                self.graph.add(node),
            ],
        )
    }

    /// Two packs whose product is the column. A gap is zero in both, as 0 times infinity is NaN.
    fn factors(&mut self, column: &Column, leaves_gaps: bool) -> [Id; 2] {
        let (run, one) = (self.graph.analysis.run, Neutral::One.of(self.element));
        // A term that was rounded must be rounded again, unless it is all that its lane has so far.
        let opened = |lane: usize, term: Term| {
            term.fused || self.chains[lane].terms.len() == 1 && !self.chains[lane].from_zero
        };
        let column: Column = (column.iter().enumerate())
            .map(|(lane, term)| {
                term.map(|term| Term {
                    product: term.product.filter(|_| opened(lane, term)),
                    ..term
                })
            })
            .collect();
        let negative = self.negatives(&column, true);
        let pair = |term: Term| {
            term.product
                .map_or([term.value, one], |(factors, _)| factors)
        };
        let pairs: Vec<[S; 2]> = column
            .iter()
            .map(|term| term.map_or([PAD; 2], pair))
            .collect();
        let [mut left, mut right] = orient(&run, &pairs);
        for lane in (0..column.len())
            .filter(|&lane| column[lane].is_none() && self.lanes[lane] != PAD && !leaves_gaps)
        {
            (left[lane], right[lane]) = (
                self.gap(lane, negative >> lane & 1 == 1),
                Neutral::Zero.of(self.element),
            );
        }
        let (left, right) = (pack(self.graph, &left), pack(self.graph, &right));
        [flip(self.graph, negative, left), right]
    }
}

//! The rewrite rules. Each keeps every lane that matters bit for bit.
//!
//! A rule on packs sees each pack once. Those of [`lane_wise`] give packs of strictly lower
//! scalars, so they saturate; those of [`variants`] multiply the packs, and get a few rounds only.

use egg::{Applier, Id, Pattern, PatternAst, SearchMatches, Searcher, Subst, Symbol, Var};

use super::language::{
    EGraph, Node, Op, PackAnalysis, Split, Style, flip, mask_of, pack, style, take,
};
use super::similarity::orient;
use super::{integer_sums, sums, truncations};
use crate::scalar::{Kind, Neutral, PAD, Run, S};

pub type Rewrite<'r> = egg::Rewrite<Node, PackAnalysis<'r>>;
type Offers = Vec<(Node, Style)>;

/// From a pack of operations to an operation on packs.
pub fn lane_wise<'r>() -> Vec<Rewrite<'r>> {
    vec![
        on_packs("negation", 0, negation),
        on_packs("sum", 1, |graph, lanes| sum(graph, lanes, &[0])),
        on_packs("product", 2, product),
        on_packs("quotient", 3, quotient),
        on_packs("each", 4, each),
        on_packs("integer-sum", 8, |graph, lanes| {
            match leading(&graph.analysis.run, lanes) {
                Some(Kind::Sum(_)) => integer_sums::offers(graph, lanes),
                _ => Vec::new(),
            }
        }),
        on_packs("truncation", 9, truncations::offers),
    ]
}

/// Other ways to the same packs.
pub fn variants<'r>() -> Vec<Rewrite<'r>> {
    const STYLES: [Style; 8] = [
        0,
        style::LOOSE,
        style::DEEP,
        style::DEEP | style::LOOSE,
        style::TALL,
        style::SIGNED,
        style::IN_LINE,
        style::AS_WRITTEN,
    ];
    vec![
        on_packs("realign", 5, |graph, lanes| sum(graph, lanes, &STYLES)),
        on_packs("apart", 6, apart),
        on_packs("compact", 7, compact),
    ]
}

/// Moves a change of sign to where it may be shared, or folded into a constant.
pub fn signs<'r>() -> Vec<Rewrite<'r>> {
    let rules = [
        (
            "flip-left",
            "(flip ?m (mul ?a ?b))",
            "(mul (flip ?m ?a) ?b)",
        ),
        (
            "flip-right",
            "(flip ?m (mul ?a ?b))",
            "(mul ?a (flip ?m ?b))",
        ),
        (
            "flip-factor",
            "(muladd (flip ?m ?a) ?b ?c)",
            "(muladd ?a (flip ?m ?b) ?c)",
        ),
        (
            "flip-divisor",
            "(flip ?m (div ?a ?b))",
            "(div ?a (flip ?m ?b))",
        ),
    ];
    let pattern = |text: &str| {
        text.parse::<Pattern<Node>>()
            .expect("the pattern is well formed")
    };
    let rule = |(name, from, to)| {
        Rewrite::new(name, pattern(from), pattern(to)).expect("its variables are bound")
    };
    rules.map(rule).into()
}

/// The operation that a scalar would be vectorized as.
fn operation(run: &Run<'_>, scalar: S) -> Option<Kind> {
    let kind = run[scalar].kind;
    kind.is_operation().then_some(match kind {
        Kind::Sum(_) => Kind::Sum(0),
        _ if kind.is_sum() => Kind::Add,
        _ => kind,
    })
}

/// The operation that a pack is split at: any negation first, or else that of its tallest lane.
/// A value that stands alone is better left scalar.
fn leading(run: &Run<'_>, lanes: &[S]) -> Option<Kind> {
    let mut computed = lanes
        .iter()
        .copied()
        .filter(|&lane| operation(run, lane).is_some());
    let tallest = computed
        .clone()
        .max_by_key(|&lane| (run[lane].kind == Kind::Neg, run[lane].height))?;
    let is_alone = computed.all(|lane| lane == tallest)
        && lanes.iter().all(|&lane| lane == tallest || lane == PAD);
    operation(run, tallest).filter(|kind| !is_alone || matches!(kind, Kind::Extend { .. }))
}

/// Computes the lanes that are mere copies apart from the rest, if there are any. Adding -0 to a
/// signalling NaN, or multiplying it by 1, would make it a quiet one.
fn without_copies(graph: &mut EGraph<'_>, lanes: &[S]) -> Option<Offers> {
    let run = graph.analysis.run;
    lanes.iter().find(|&&lane| run[lane].is_copied)?;
    let rest = only(lanes, |lane| !run[lane].is_copied);
    let copied = only(lanes, |lane| {
        run[lane].is_copied && run[lane].kind.is_operation()
    });
    let parts: Vec<_> = [rest, copied]
        .into_iter()
        .filter(|part| part.iter().any(|&lane| lane != PAD))
        .collect();
    Some(vec![(take(graph, lanes, &parts), 0)])
}

fn negation(graph: &mut EGraph<'_>, lanes: &[S]) -> Offers {
    let run = graph.analysis.run;
    if leading(&run, lanes) != Some(Kind::Neg) {
        return Vec::new();
    }
    let is_negation = |lane: usize| run[lanes[lane]].kind == Kind::Neg;
    let inner = |lane: usize| {
        if is_negation(lane) {
            run[lanes[lane]].operands[0]
        } else {
            lanes[lane]
        }
    };
    let inner = pack(graph, &(0..lanes.len()).map(inner).collect::<Vec<_>>());
    let mask = graph.add(Node::new(Op::Mask(mask_of(lanes.len(), is_negation)), &[]));
    vec![(Node::new(Op::Flip, &[mask, inner]), 0)]
}

fn sum(graph: &mut EGraph<'_>, lanes: &[S], styles: &[Style]) -> Offers {
    match leading(&graph.analysis.run, lanes) {
        Some(Kind::Add) => {
            without_copies(graph, lanes).unwrap_or_else(|| sums::offers(graph, lanes, styles))
        }
        _ => Vec::new(),
    }
}

/// A lane that is no product is multiplied by 1, or by 0 if it is a zero.
fn product(graph: &mut EGraph<'_>, lanes: &[S]) -> Offers {
    let run = graph.analysis.run;
    if leading(&run, lanes) != Some(Kind::Mul) {
        return Vec::new();
    }
    if let Some(offers) = without_copies(graph, lanes) {
        return offers;
    }
    let [zero, minus_zero, one] = [Neutral::Zero, Neutral::MinusZero, Neutral::One]
        .map(|each| each.of(run.element_of(lanes)));
    let is_zero = |lane: S| lane == zero || lane == minus_zero;
    let factors = |lane: S| match run[lane].kind {
        Kind::Mul => [0, 1].map(|side| run.unsigned(run[lane].operands[side])),
        _ if lane == PAD || is_zero(lane) => [(PAD, false); 2],
        _ => [(lane, false), (one, false)],
    };
    let signed: Vec<_> = lanes.iter().map(|&lane| factors(lane)).collect();
    let [mut left, mut right] = orient(
        &run,
        &signed.iter().map(|[a, b]| [a.0, b.0]).collect::<Vec<_>>(),
    );
    for at in (0..lanes.len()).filter(|&at| is_zero(lanes[at])) {
        (left[at], right[at]) = (lanes[at], zero);
    }
    let (left, right) = (pack(graph, &left), pack(graph, &right));
    let left = flip(
        graph,
        mask_of(lanes.len(), |at| signed[at][0].1 != signed[at][1].1),
        left,
    );
    vec![(Node::new(Op::Mul, &[left, right]), 0)]
}

/// A lane that is no quotient is divided by 1.
fn quotient(graph: &mut EGraph<'_>, lanes: &[S]) -> Offers {
    let run = graph.analysis.run;
    if leading(&run, lanes) != Some(Kind::Div) {
        return Vec::new();
    }
    if let Some(offers) = without_copies(graph, lanes) {
        return offers;
    }
    let sides = lanes.iter().map(|&lane| match run[lane].kind {
        Kind::Div | Kind::Pad => (run[lane].operands[0], run[lane].operands[1]),
        _ => (lane, Neutral::One.of(run.element_of(lanes))),
    });
    let (above, below): (Vec<S>, Vec<S>) = sides.unzip();
    vec![(
        Node::new(Op::Div, &[pack(graph, &above), pack(graph, &below)]),
        0,
    )]
}

/// An operation with no identity, such as a square root. Lanes that lack it are computed apart.
fn each(graph: &mut EGraph<'_>, lanes: &[S]) -> Offers {
    let run = graph.analysis.run;
    let has_no_rule = |kind: &Kind| {
        !matches!(
            kind,
            Kind::Neg | Kind::Add | Kind::Mul | Kind::Div | Kind::Sum(_)
        )
    };
    let Some(kind) = leading(&run, lanes).filter(has_no_rule) else {
        return Vec::new();
    };
    if lanes
        .iter()
        .any(|&lane| lane != PAD && run[lane].kind != kind)
    {
        let parts =
            [true, false].map(|has_it| only(lanes, |lane| (run[lane].kind == kind) == has_it));
        return vec![(take(graph, lanes, &parts), 0)];
    }
    let is_too_wide = || {
        lanes.len()
            > graph
                .analysis
                .machine
                .lanes(run.element_of(lanes).doubled())
    };
    if matches!(kind, Kind::Truncate(_)) && is_too_wide() {
        return Vec::new();
    }
    let side = |at: usize| {
        pack(
            graph,
            &lanes
                .iter()
                .map(|&lane| run[lane].operands[at])
                .collect::<Vec<_>>(),
        )
    };
    vec![(
        Node::new(
            Op::Each(kind),
            &(0..kind.arity()).map(side).collect::<Vec<_>>(),
        ),
        0,
    )]
}

/// Computes the lanes of each operation on their own, and blends in the leaves.
fn apart(graph: &mut EGraph<'_>, lanes: &[S]) -> Offers {
    let run = graph.analysis.run;
    let mut kinds: Vec<Kind> = lanes
        .iter()
        .filter_map(|&lane| operation(&run, lane))
        .collect();
    kinds.sort_unstable();
    kinds.dedup();
    let mut offers = Vec::new();
    let computed = only(lanes, |lane| operation(&run, lane).is_some());
    if !kinds.is_empty() && computed != lanes {
        offers.push((take(graph, lanes, &[computed]), style::BLEND));
    }
    if kinds.len() > 1 {
        let parts: Vec<_> = kinds
            .iter()
            .map(|&kind| only(lanes, |lane| operation(&run, lane) == Some(kind)))
            .collect();
        offers.push((take(graph, lanes, &parts), style::APART));
    }
    offers
}

/// Computes each value once, in a narrower vector if they fit.
fn compact(graph: &mut EGraph<'_>, lanes: &[S]) -> Offers {
    let run = graph.analysis.run;
    let computed: Vec<S> = lanes
        .iter()
        .copied()
        .filter(|&lane| operation(&run, lane).is_some())
        .collect();
    let mut distinct: Vec<S> = (0..computed.len())
        .filter(|&at| !computed[..at].contains(&computed[at]))
        .map(|at| computed[at])
        .collect();
    if distinct.len() < 2 || distinct.len() == computed.len() {
        return Vec::new();
    }
    distinct.resize(distinct.len().next_power_of_two(), PAD);
    vec![(take(graph, lanes, &[distinct]), style::COMPACT)]
}

/// The lanes, with those that are not `wanted` as padding.
pub fn only(lanes: &[S], wanted: impl Fn(S) -> bool) -> Vec<S> {
    lanes
        .iter()
        .map(|&lane| {
            if lane != PAD && wanted(lane) {
                lane
            } else {
                PAD
            }
        })
        .collect()
}

/// Whether the operations among `lanes` all have one height.
fn is_level(run: &Run<'_>, lanes: &[S]) -> bool {
    let operations = lanes.iter().filter(|&&lane| operation(run, lane).is_some());
    let heights = operations.map(|&lane| run[lane].height);
    heights.clone().min() == heights.max()
}

/// A rule that looks at all lanes of a pack, which no pattern can.
#[derive(Clone, Copy)]
struct PackRule {
    number: usize,
    offers: fn(&mut EGraph<'_>, &[S]) -> Offers,
}

fn on_packs<'r>(
    name: &str,
    number: usize,
    offers: fn(&mut EGraph<'_>, &[S]) -> Offers,
) -> Rewrite<'r> {
    let rule = PackRule { number, offers };
    Rewrite::new(name, rule, rule).expect("it has no variables")
}

impl<'r> Searcher<Node, PackAnalysis<'r>> for PackRule {
    fn search_eclass_with_limit(
        &self,
        graph: &EGraph<'r>,
        eclass: Id,
        _: usize,
    ) -> Option<SearchMatches<'_, Node>> {
        graph[eclass].data.map(|_| SearchMatches {
            eclass,
            substs: vec![Subst::default()],
            ast: None,
        })
    }

    fn search_with_limit(&self, graph: &EGraph<'r>, limit: usize) -> Vec<SearchMatches<'_, Node>> {
        let unseen = &graph.analysis.packs[graph.analysis.seen[self.number]..];
        unseen
            .iter()
            .filter_map(|&(pack, _)| self.search_eclass_with_limit(graph, pack, limit))
            .collect()
    }

    fn vars(&self) -> Vec<Var> {
        Vec::new()
    }
}

impl<'r> Applier<Node, PackAnalysis<'r>> for PackRule {
    fn apply_one(
        &self,
        graph: &mut EGraph<'r>,
        class: Id,
        _: &Subst,
        _: Option<&PatternAst<Node>>,
        _: Symbol,
    ) -> Vec<Id> {
        let Some(place) = graph[class]
            .data
            .filter(|_| graph.total_size() < graph.analysis.most_nodes)
        else {
            return Vec::new();
        };
        graph.analysis.seen[self.number] += 1;
        let lanes = graph.analysis.packs[place].1.clone();
        if graph.analysis.split == Split::Level && !is_level(&graph.analysis.run, &lanes) {
            return Vec::new();
        }
        let mut changed = Vec::new();
        for (node, style) in (self.offers)(graph, &lanes) {
            let offered = graph.add(node.clone());
            // Two packs stay in two classes, so that each class knows its lanes.
            if graph[offered].data.is_none() && graph.union(class, offered) {
                graph.analysis.offers.push((node, style));
                changed.push(class);
            }
        }
        changed
    }
}

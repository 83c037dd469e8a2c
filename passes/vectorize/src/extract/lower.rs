//! Follows a plan through the e-graph, and writes the code that it stands for.
//!
//! Code is written on demand, from the stores down, so each value is there before its users and no
//! cycle of the e-graph can be followed. A lane that some vector already holds is shuffled out of
//! it, which is the sharing that a sum over subtrees cannot see.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::code::{ABSENT, ANY, Action, Code, SECOND, V};
use super::cost::estimate;
use super::shuffle_kinds::{ShuffleKind, classify, is_broadcast_load};
use super::shuffles::{Piece, Shuffler, mask};
use super::windows::{Sharing, Window, cover};
use crate::element::Element;
use crate::machine::{MOST_LANES, Machine, block_lanes};
use crate::saturate::{C, ENode, Graph, Op, Store, Style, mask_of};
use crate::scalar::{Kind, PAD, Run, S, Terms};

/// The choices that decide the code.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    /// For each array, its layout's number.
    pub layouts: Vec<usize>,
    /// The families whose packs are computed.
    pub families: BTreeSet<usize>,
    /// The ways that are preferred, wherever there are such.
    pub style: Style,
    pub sharing: Sharing,
    pub exceptions: BTreeMap<C, Choice>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Choice {
    ENode(usize),
    Gather(Sharing),
}

/// The latest vectors and lanes that hold a scalar.
type Holders = [(V, u8); 3];

#[derive(Clone, Copy)]
struct ScalarState {
    value: V,
    holders: Holders,
    /// The pack that is sure to compute it, and one that an earlier try computed it in.
    anchor: Option<C>,
    hint: Option<C>,
    /// The pack whose lanes add up to it, with the scalar that is added to those.
    reduction: Option<(C, S)>,
}

#[derive(Clone, Copy)]
enum ClassState {
    Anchored,
    Busy,
    Done(V),
}

pub struct Lowering<'a> {
    run: &'a Run<'a>,
    graph: &'a Graph<'a>,
    machine: &'a Machine,
    plan: Plan,
    scalars: Vec<ScalarState>,
    classes: FxHashMap<C, ClassState>,
    covers: FxHashMap<([S; MOST_LANES], usize, Sharing), Vec<Window>>,
    pub code: Code,
    pub escapes: Vec<V>,
    /// The classes that the last try used, users after their operands.
    pub choices: Vec<(C, Choice)>,
    /// How many instructions all tries have written.
    pub effort: usize,
}

impl<'a> Lowering<'a> {
    pub fn new(run: &'a Run<'a>, graph: &'a Graph<'a>, machine: &'a Machine) -> Self {
        Self {
            run,
            graph,
            machine,
            plan: Plan::default(),
            scalars: Vec::new(),
            classes: FxHashMap::default(),
            covers: FxHashMap::default(),
            code: Code::default(),
            escapes: Vec::new(),
            choices: Vec::new(),
            effort: 0,
        }
    }

    /// Writes the plan's code, and gives its cost.
    pub fn follow(&mut self, plan: &Plan) -> u64 {
        self.plan.clone_from(plan);
        let cost = self.write(&[]);
        // A scalar may have been wanted before the vector that holds it was. Then try again.
        let is_doubled = |&lane: &S| {
            self.run[lane].kind.is_operation()
                && self.scalars[lane as usize].value != ABSENT
                && matches!(
                    self.code.at(self.scalars[lane as usize].value).action,
                    Action::Scalar(_) | Action::Arithmetic(_)
                )
        };
        let computed = self
            .choices
            .iter()
            .filter(|(_, choice)| matches!(choice, Choice::ENode(_)));
        let hints: Vec<C> = computed.map(|&(class, _)| class).collect();
        if !hints.iter().any(|&class| {
            self.graph.classes[class as usize]
                .lanes
                .iter()
                .any(is_doubled)
        }) {
            return cost;
        }
        match self.write(&hints) {
            hinted if hinted <= cost => hinted,
            _ => self.write(&[]),
        }
    }

    fn write(&mut self, hints: &[C]) -> u64 {
        let (run, graph) = (self.run, self.graph);
        self.code.truncate(0);
        self.classes.clear();
        self.choices.clear();
        self.scalars.clear();
        self.scalars.resize(
            run.scalars.len(),
            ScalarState {
                value: ABSENT,
                holders: [(ABSENT, 0); 3],
                anchor: None,
                hint: None,
                reduction: None,
            },
        );
        let layouts: Vec<_> = graph
            .layouts
            .iter()
            .zip(&self.plan.layouts)
            .map(|(all, &chosen)| all[chosen])
            .collect();
        let families = self
            .plan
            .families
            .iter()
            .map(|&family| &graph.families[family]);
        for family in families.clone() {
            if let Some(reduction) = family.reduction.map(|number| &run.reductions[number]) {
                self.scalars[reduction.sum as usize].reduction =
                    Some((family.packs[0], reduction.rest));
            }
        }
        let families = families
            .filter(|family| family.reduction.is_none())
            .flat_map(|family| family.packs);
        for &class in layouts
            .iter()
            .flat_map(|layout| layout.anchors)
            .chain(families)
        {
            self.classes.insert(class, ClassState::Anchored);
            graph.classes[class as usize]
                .lanes
                .iter()
                .for_each(|&lane| self.scalars[lane as usize].anchor = Some(class));
        }
        for &class in hints.iter().rev() {
            graph.classes[class as usize]
                .lanes
                .iter()
                .for_each(|&lane| self.scalars[lane as usize].hint = Some(class));
        }
        for (number, (array, layout)) in run.arrays.iter().zip(&layouts).enumerate() {
            for store in layout.stores {
                let first = array
                    .stored
                    .partition_point(|stored| stored.index < store.index);
                self.code.source = array.stored[first].at;
                let value = self.stored(store);
                self.code.add(
                    Action::Store {
                        array: number as u8,
                        index: store.index,
                    },
                    &[value],
                    store.lanes.len(),
                    array.element,
                );
            }
        }
        let mut vectors = Vec::new();
        for (&(at, _), layout) in run.vectors.iter().zip(&layouts[run.arrays.len()..]) {
            self.code.source = at;
            vectors.push(self.stored(&layout.stores[0]));
        }
        let escapes = run.escapes.iter().map(|&(at, scalar)| {
            self.code.source = at;
            self.scalar(scalar)
        });
        self.escapes = escapes.chain(vectors).collect();
        self.effort += self.code.instructions.len() + run.scalars.len() / 32;
        estimate(&self.code, run, self.machine)
    }

    fn stored(&mut self, store: &Store<'_>) -> V {
        match store
            .pack
            .map(|pack| (self.vector(pack), self.graph.classes[pack as usize].lanes))
        {
            Some((value, lanes)) if lanes == store.lanes => value,
            _ => self.gather(store.lanes, self.plan.sharing),
        }
    }

    /// The kinds of sharing under which these lanes are loaded differently.
    pub fn distinct_sharings(&mut self, lanes: &[S]) -> Vec<Sharing> {
        let mut distinct: Vec<(Sharing, Vec<_>)> = Vec::new();
        for sharing in Sharing::ALL {
            let loads: Vec<_> = cover(self.run, self.machine, lanes, sharing)
                .iter()
                .map(|window| (window.array, window.start, window.length))
                .collect();
            let is_new = distinct.iter().all(|(_, known)| *known != loads);
            if !loads.is_empty() && (is_new || sharing == Sharing::Packs && loads.len() > 1) {
                distinct.push((sharing, loads));
            }
        }
        self.effort += 4 * lanes.len();
        distinct.retain(|(sharing, _)| *sharing != self.plan.sharing);
        distinct.into_iter().map(|(sharing, _)| sharing).collect()
    }

    fn is_computed(&self, scalar: S) -> bool {
        self.run[scalar].kind.is_operation()
    }

    fn is_held(&self, scalar: S) -> bool {
        self.scalars[scalar as usize].holders[0].0 != ABSENT
    }

    fn is_open(&self, class: C) -> bool {
        matches!(self.classes.get(&class), None | Some(ClassState::Anchored))
    }

    fn vector(&mut self, number: C) -> V {
        let class = self.graph.classes[number as usize];
        let is_anchored = match self.classes.get(&number) {
            Some(&ClassState::Done(value)) => return value,
            // The class is an operand of itself. Gathering its scalars ends the cycle.
            Some(ClassState::Busy) if class.lanes.is_empty() => {
                return self.node(&class.nodes[0], 0);
            }
            Some(ClassState::Busy) => return self.gather(class.lanes, self.plan.sharing),
            state => state.is_some(),
        };
        let choice = self
            .plan
            .exceptions
            .get(&number)
            .copied()
            .unwrap_or_else(|| self.choose(number, is_anchored));
        self.classes.insert(number, ClassState::Busy);
        let outer = self.code.source;
        if let Some(&lane) = class
            .lanes
            .iter()
            .find(|&&lane| self.run[lane].uses > 0 && self.run[lane].at > 0)
        {
            self.code.source = self.run[lane].at;
        }
        let (value, is_exact) = match choice {
            Choice::ENode(way) => (self.node(&class.nodes[way], number), false),
            Choice::Gather(sharing) => (self.gather(class.lanes, sharing), true),
        };
        self.code.source = outer;
        // Arithmetic on a padded lane would quiet a NaN that must only be copied.
        let is_exact = is_exact || !class.lanes.iter().any(|&lane| self.run.is_computed(lane));
        for (lane, &scalar) in class.lanes.iter().enumerate().rev() {
            let is_load = matches!(self.run[scalar].kind, Kind::Load { .. });
            if (is_load || self.is_computed(scalar)) && (is_exact || self.run.is_computed(scalar)) {
                self.hold(scalar, value, lane);
            }
        }
        self.classes.insert(number, ClassState::Done(value));
        self.choices.push((number, choice));
        value
    }

    /// The first holder stays, since it is the one that computed the scalar.
    fn hold(&mut self, scalar: S, value: V, lane: usize) {
        let holders = &mut self.scalars[scalar as usize].holders;
        if holders[0].0 == ABSENT {
            holders[0] = (value, lane as u8);
        } else if holders.iter().all(|holder| holder.0 != value) {
            *holders = [holders[0], (value, lane as u8), holders[1]];
        }
    }

    fn choose(&self, number: C, is_anchored: bool) -> Choice {
        let class = &self.graph.classes[number as usize];
        let has_anchor = |lane: S| {
            !is_anchored
                && self.scalars[lane as usize]
                    .anchor
                    .is_some_and(|anchor| self.is_open(anchor))
        };
        let mut missing = class
            .lanes
            .iter()
            .filter(|&&lane| self.is_computed(lane) && !self.is_held(lane) && !has_anchor(lane));
        let first = missing.next();
        let is_gathered = !class.lanes.is_empty() && missing.all(|other| Some(other) == first);
        let preferred = class
            .nodes
            .iter()
            .rposition(|way| way.style & !self.plan.style == 0);
        match preferred {
            _ if class.lanes.is_empty() => Choice::ENode(0),
            Some(way) if !is_gathered => Choice::ENode(way),
            _ => Choice::Gather(self.plan.sharing),
        }
    }

    fn node(&mut self, way: &ENode<'_>, class: C) -> V {
        let mask_in = |child: C| match self.graph.classes[child as usize].nodes[0].op {
            Op::Mask(bits) => bits,
            _ => 0,
        };
        let (bits, children) = match way.op {
            Op::Flip | Op::Blend => (mask_in(way.children[0]), &way.children[1..]),
            Op::Take => {
                for &part in &way.children[1..] {
                    self.vector(part);
                }
                return self.gather(self.graph.classes[class as usize].lanes, self.plan.sharing);
            }
            _ => (0, way.children),
        };
        let mut operands = [ABSENT; 3];
        // The sum so far goes first, so that factors do not wait in registers for it.
        for at in (0..children.len()).map(|at| {
            if way.op == Op::MulAdd {
                (at + 2) % 3
            } else {
                at
            }
        }) {
            operands[at] = self.vector(children[at]);
        }
        let (lanes, element) = (
            self.code.lanes(operands[0]),
            self.code.at(operands[0]).element,
        );
        let (lanes, element) = match way.op {
            Op::Each(Kind::Extend { to, .. }) => (lanes, to),
            Op::Each(Kind::Truncate(_)) => (lanes, element.halved()),
            Op::Narrow(_) | Op::Interleave => (2 * lanes, element.halved()),
            Op::MulAddPairs => (lanes / 2, element.doubled()),
            _ => (lanes, element),
        };
        if matches!(way.op, Op::Add | Op::Mul | Op::MulAdd) {
            operands[..2].sort_unstable();
        }
        let action = match way.op {
            Op::Flip => Action::Flip(bits),
            Op::Blend => Action::Shuffle(mask(lanes, |lane| {
                Some(
                    lane + if bits >> lane & 1 == 1 {
                        0
                    } else {
                        SECOND.into()
                    },
                )
            })),
            Op::Reorder { by_parity } => Action::Shuffle(mask(lanes, |lane| {
                let (block, half) = (block_lanes(element) / 2, lanes / 2);
                let (side, place) = if by_parity {
                    (lane % 2, lane / 2)
                } else {
                    (lane / half, lane % half)
                };
                Some((place / block * 2 + side) * block + place % block)
            })),
            op => Action::Arithmetic(op),
        };
        self.code.add(action, &operands, lanes, element)
    }

    /// Computes the pack that is meant to hold the scalar, if there is one.
    fn visit_anchor(&mut self, scalar: S) {
        let (state, of) = (self.scalars[scalar as usize], self.run[scalar]);
        if let (Kind::Lane { lane, lanes }, Some(element)) = (of.kind, of.element) {
            let vector = self
                .code
                .add(Action::Scalar(of.operands[0]), &[], lanes.into(), element);
            self.hold(scalar, vector, lane.into());
        } else if self.is_computed(scalar)
            && state.value == ABSENT
            && !self.is_held(scalar)
            && let Some(anchor) = state
                .anchor
                .or(state.hint)
                .filter(|&anchor| self.is_open(anchor))
        {
            self.vector(anchor);
        }
    }

    fn scalar(&mut self, scalar: S) -> V {
        self.visit_anchor(scalar);
        let (state, of) = (self.scalars[scalar as usize], self.run[scalar]);
        if state.value != ABSENT {
            return state.value;
        }
        let element = of.element.unwrap_or(Element::Single);
        let holder = state
            .holders
            .into_iter()
            .filter(|holder| holder.0 != ABSENT)
            .min_by_key(|holder| holder.1);
        let value = match (holder, of.kind) {
            (_, Kind::Load { array, index }) => {
                self.code
                    .add(Action::Load { array, index }, &[], 1, element)
            }
            (Some((vector, lane)), _) => self.code.add(
                Action::Shuffle(mask(1, |_| Some(lane.into()))),
                &[vector],
                1,
                element,
            ),
            (None, _) if let Some((pack, rest)) = state.reduction => {
                let lanes = self.vector(pack);
                self.reduce(lanes, rest)
            }
            (None, Kind::Sum(number)) => {
                self.integer_sum(self.run.sums[number as usize].shallow, element)
            }
            (None, _) => {
                let operands = of.operands.map(|operand| {
                    if operand == PAD {
                        ABSENT
                    } else {
                        self.scalar(operand)
                    }
                });
                let action = match of.kind {
                    _ if !of.is_synthetic => Action::Scalar(scalar),
                    Kind::Add => Action::Arithmetic(Op::Add),
                    Kind::Sub => Action::Arithmetic(Op::Sub),
                    Kind::Mul => Action::Arithmetic(Op::Mul),
                    Kind::Neg => Action::Flip(1),
                    kind => Action::Arithmetic(Op::Each(kind)),
                };
                self.code.add(action, &operands, 1, element)
            }
        };
        self.scalars[scalar as usize].value = value;
        value
    }

    /// Adds the halves of a vector until one lane is left, and then adds `rest`.
    fn reduce(&mut self, mut total: V, rest: S) -> V {
        let element = self.code.at(total).element;
        while self.code.lanes(total) > 1 {
            let half = self.code.lanes(total) / 2;
            let halves = [0, half].map(|start| {
                self.code.add(
                    Action::Shuffle(mask(half, |lane| Some(start + lane))),
                    &[total],
                    half,
                    element,
                )
            });
            total = self
                .code
                .add(Action::Arithmetic(Op::Add), &halves, half, element);
        }
        if rest == PAD {
            return total;
        }
        let operands = [total, self.scalar(rest)];
        self.code
            .add(Action::Arithmetic(Op::Add), &operands, 1, element)
    }

    fn integer_sum(&mut self, terms: Terms<'_>, element: Element) -> V {
        let mut total = (terms.constant != PAD).then(|| self.scalar(terms.constant));
        for product in terms.products {
            let ([left, right], factor) = (product.factors, self.run.integer(product.factors[1]));
            let mut term = self.scalar(left);
            if factor.is_none_or(|factor| factor.abs() != 1) {
                let operands = [term, self.scalar(right)];
                term = self
                    .code
                    .add(Action::Arithmetic(Op::Mul), &operands, 1, element);
            }
            total = Some(match (total, product.negated || factor == Some(-1)) {
                (None, false) => term,
                (None, true) => self.code.add(Action::Flip(1), &[term], 1, element),
                (Some(total), false) => {
                    self.code
                        .add(Action::Arithmetic(Op::Add), &[total, term], 1, element)
                }
                (Some(total), true) => {
                    self.code
                        .add(Action::Arithmetic(Op::Sub), &[total, term], 1, element)
                }
            });
        }
        total.expect("a sum has a term")
    }

    /// Puts a vector together from memory, constants, other vectors and scalars.
    fn gather(&mut self, lanes: &[S], sharing: Sharing) -> V {
        if let [only] = lanes {
            return self.scalar(*only);
        }
        for &lane in lanes {
            self.visit_anchor(lane);
            if self.is_in_register(lane, sharing) && !self.is_held(lane) {
                self.scalar(lane);
            }
        }
        let (element, start) = (self.run.element_of(lanes), self.code.instructions.len());
        let (whole, pieces) = self.assemble(lanes, sharing, element);
        let (low, high) = lanes.split_at(lanes.len() / 2);
        if pieces < 3
            || sharing == Sharing::Rows
            || lanes.len() <= block_lanes(element)
            || [low, high]
                .iter()
                .any(|half| half.iter().all(|&lane| lane == PAD))
        {
            return whole;
        }
        // Many pieces may be cheaper to join in halves, where no lane has to cross a block.
        let whole_price = self.price_since(start);
        self.code.truncate(start);
        let halves = [low, high].map(|half| self.assemble(half, sharing, element).0);
        let both = mask(lanes.len(), |lane| {
            Some(lane % low.len() + lane / low.len() * usize::from(SECOND))
        });
        let joined = self
            .code
            .add(Action::Shuffle(both), &halves, lanes.len(), element);
        if self.price_since(start) < whole_price {
            return joined;
        }
        self.code.truncate(start);
        self.assemble(lanes, sharing, element).0
    }

    fn is_in_register(&self, scalar: S, sharing: Sharing) -> bool {
        match self.run[scalar].kind {
            Kind::Pad | Kind::Constant(_) => false,
            Kind::Load { .. } => sharing == Sharing::Packs && self.is_held(scalar),
            _ => true,
        }
    }

    fn price_since(&mut self, start: usize) -> u32 {
        let added = &self.code.instructions[start..];
        self.effort += added.len();
        let price = |instruction: &super::code::Instruction| match &instruction.action {
            Action::Shuffle(mask)
                if is_broadcast_load(&self.code, instruction, mask, self.machine) =>
            {
                0
            }
            Action::Shuffle(mask) => {
                classify(mask, instruction.lanes.into(), instruction.element).price()
            }
            _ => 8,
        };
        added.iter().map(price).sum()
    }

    /// Builds the vector, and also says from how many pieces it was joined.
    fn assemble(&mut self, lanes: &[S], sharing: Sharing, element: Element) -> (V, usize) {
        let (run, width) = (self.run, lanes.len());
        let mut pieces = self.register_pieces(lanes, sharing, element);
        let taken = mask_of(width, |lane| {
            pieces.iter().any(|piece| piece.mask[lane] != ANY)
        });
        let mut shuffler = Shuffler {
            code: &mut self.code,
            lanes: width,
            element,
        };
        let only = |wanted: fn(Kind) -> bool| {
            let mut kept = [PAD; MOST_LANES];
            (0..width)
                .filter(|&lane| taken >> lane & 1 == 0 && wanted(run[lanes[lane]].kind))
                .for_each(|lane| kept[lane] = lanes[lane]);
            Some(kept).filter(|kept| *kept != [PAD; MOST_LANES])
        };
        if let Some(loads) = only(|kind| matches!(kind, Kind::Load { .. })) {
            let windows = self
                .covers
                .entry((loads, width, sharing))
                .or_insert_with(|| {
                    self.effort += 4 * width;
                    cover(run, self.machine, &loads[..width], sharing)
                });
            for window in windows {
                let mut value = shuffler.code.add(
                    Action::Load {
                        array: window.array,
                        index: window.start,
                    },
                    &[],
                    window.length,
                    element,
                );
                if window
                    .mask
                    .iter()
                    .any(|&from| from != ANY && usize::from(from) >= window.length)
                {
                    value =
                        shuffler.shuffle(&[value], mask(width, |lane| Some(lane % window.length)));
                }
                pieces.push(Piece {
                    value,
                    mask: window.mask,
                });
            }
        }
        if let Some(constants) = only(|kind| matches!(kind, Kind::Constant(_))) {
            let value = shuffler.code.constant(&constants[..width], element);
            pieces.push(Piece {
                value,
                mask: mask(width, |lane| (constants[lane] != PAD).then_some(lane)),
            });
        }
        let transposes = sharing == Sharing::Rows;
        if transposes {
            shuffler.pair_halves(&mut pieces);
        }
        let count = pieces.len();
        (shuffler.join(pieces, transposes), count)
    }

    /// Covers the lanes that are in registers, with the holders that serve most for their price.
    fn register_pieces(&self, lanes: &[S], sharing: Sharing, element: Element) -> Vec<Piece> {
        let mut pieces: Vec<Piece> = Vec::new();
        for (first, &scalar) in lanes.iter().enumerate() {
            let is_wanted = |lane: usize| {
                self.is_in_register(lanes[lane], sharing)
                    && pieces.iter().all(|piece| piece.mask[lane] == ANY)
            };
            if !is_wanted(first) {
                continue;
            }
            let lane_in = |value: V, lane: usize| {
                let state = &self.scalars[lanes[lane] as usize];
                let holder = state.holders.iter().find(|holder| holder.0 == value);
                holder
                    .map(|holder| usize::from(holder.1))
                    .or((state.value == value).then_some(0))
            };
            let piece = |value: V| Piece {
                value,
                mask: mask(lanes.len(), |lane| {
                    lane_in(value, lane).filter(|_| is_wanted(lane))
                }),
            };
            let state = &self.scalars[scalar as usize];
            let values = state
                .holders
                .iter()
                .map(|holder| holder.0)
                .chain([state.value])
                .filter(|&value| value != ABSENT);
            let price = |piece: &Piece| {
                let covered = piece.mask.iter().filter(|&&from| from != ANY).count() as u32;
                16 * (classify(&piece.mask, lanes.len(), element).price()
                    + 2 * ShuffleKind::Blend.price())
                    / covered
            };
            let best = values
                .map(piece)
                .min_by_key(price)
                .expect("the scalar has been computed");
            pieces.push(best);
        }
        pieces
    }
}

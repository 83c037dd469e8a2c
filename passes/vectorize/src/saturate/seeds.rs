//! The packs that saturation starts from.
//!
//! Trying all packs would explode, so only promising ones are seeded: the stores of each array,
//! cut into rows of every plausible length; the columns of those rows; and the shared values at
//! each height of the graph, which are the stages of a butterfly network or a factorization.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::element::Element;
use crate::machine::{Machine, block_lanes};
use crate::scalar::{Array, Kind, PAD, Run, S, Stored};

pub type Lanes = Vec<S>;

/// One way to write all the stores of an array.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Tiling {
    /// The first element and the lanes of each store. They rise, so a store's padding may spill
    /// into elements that a later one writes.
    pub stores: Vec<(i32, Lanes)>,
    /// The packs in which the stored values are computed, where those are not the stores' own.
    pub anchors: Vec<Lanes>,
}

/// What becomes of the end of a row that fills no whole vector.
#[derive(Clone, Copy, PartialEq)]
enum Tail {
    /// The narrowest vector that covers it, reaching back into the row.
    Overlap,
    /// A whole vector that reaches back.
    WideOverlap,
    /// Ever narrower vectors.
    Pieces,
    /// A vector with spare lanes.
    Padded,
    /// A vector shared with the tails of the next rows.
    Packed,
}

/// The lengths that the array's rows may have, the likeliest first.
pub fn row_lengths(array: &Array<'_>) -> Vec<usize> {
    let stretches = stretches(array).map(<[_]>::len);
    let longest = stretches.clone().max().unwrap_or(1);
    let divides = |length: &usize| stretches.clone().all(|stretch| stretch % length == 0);
    let mut lengths: Vec<usize> = (2..longest.min(65)).filter(divides).collect();
    lengths.sort_by_key(|length| (length * length).abs_diff(array.stored.len()));
    lengths.truncate(5);
    lengths.insert(0, longest);
    lengths
}

fn stretches<'a>(array: &Array<'a>) -> impl Iterator<Item = &'a [Stored]> + Clone {
    array
        .stored
        .chunk_by(|one, next| one.index + 1 == next.index)
}

fn rows<'a>(array: &Array<'a>, length: usize) -> Vec<&'a [Stored]> {
    stretches(array)
        .flat_map(|stretch| stretch.chunks(length))
        .collect()
}

fn values(stores: &[Stored]) -> Lanes {
    stores.iter().map(|stored| stored.scalar).collect()
}

fn padded(mut lanes: Lanes) -> Lanes {
    lanes.resize(lanes.len().next_power_of_two(), PAD);
    lanes
}

fn store(stores: &[Stored]) -> (i32, Lanes) {
    (stores[0].index, padded(values(stores)))
}

/// Each element on its own.
pub fn scalar_tiling(array: &Array<'_>) -> Tiling {
    Tiling {
        stores: array.stored.chunks(1).map(store).collect(),
        anchors: Vec::new(),
    }
}

/// The ways to make a vector that stays in a register: from scalars, or as a pack.
pub fn register_tilings(lanes: &[S]) -> Vec<Tiling> {
    vec![
        Tiling {
            stores: vec![(0, lanes.to_vec())],
            anchors: Vec::new()
        };
        2
    ]
}

pub fn tilings(array: &Array<'_>, machine: &Machine, length: usize) -> Vec<Tiling> {
    let (full, rows) = (machine.lanes(array.element), rows(array, length));
    let whole: Vec<_> = stretches(array).collect();
    let mut all = Vec::new();
    for width in [full, full / 2]
        .into_iter()
        .filter(|&width| width >= block_lanes(array.element))
    {
        for tail in [
            Tail::Overlap,
            Tail::WideOverlap,
            Tail::Pieces,
            Tail::Padded,
            Tail::Packed,
        ] {
            let tiling = tile(&rows, width, tail);
            if length < width
                && rows.len() > whole.len()
                && matches!(tail, Tail::Padded | Tail::Packed)
            {
                // Short rows may be cheaper to shuffle together than to store one by one.
                let anchors = tiling.anchors.iter().chain(
                    tiling
                        .stores
                        .iter()
                        .map(|(_, lanes)| lanes)
                        .filter(|_| tiling.anchors.is_empty()),
                );
                all.push(Tiling {
                    anchors: anchors.cloned().collect(),
                    ..tile(&whole, full, Tail::Overlap)
                });
            }
            all.push(tiling);
        }
    }
    all
}

fn tile(rows: &[&[Stored]], width: usize, tail: Tail) -> Tiling {
    let mut tiling = Tiling::default();
    let mut shared = Lanes::new();
    for (number, row) in rows.iter().enumerate() {
        tiling.stores.extend(row.chunks_exact(width).map(store));
        let mut rest = row.chunks_exact(width).remainder();
        let Some(last) = rest.last() else { continue };
        let cover = if tail == Tail::WideOverlap {
            width
        } else {
            rest.len().next_power_of_two()
        };
        if matches!(tail, Tail::Overlap | Tail::WideOverlap) && cover <= row.len() {
            tiling.stores.push(store(&row[row.len() - cover..]));
            continue;
        }
        if matches!(tail, Tail::Padded | Tail::Packed) {
            let slot = padded(values(rest));
            if shared.len() + slot.len() > width || tail == Tail::Padded && !shared.is_empty() {
                tiling.anchors.push(padded(std::mem::take(&mut shared)));
            }
            shared.extend(&slot);
            let spill = slot.len() - rest.len();
            let next = rows.get(number + 1);
            if spill == 0
                || next.is_some_and(|next| next[0].index == last.index + 1 && next.len() >= spill)
            {
                tiling.stores.push(store(rest));
                continue;
            }
        }
        while !rest.is_empty() {
            let piece = 1 << rest.len().ilog2();
            tiling.stores.push(store(&rest[..piece]));
            let left = rest.len() - piece;
            if tail != Tail::Pieces && left > 1 && !left.is_power_of_two() {
                tiling.stores.push(store(&rest[left..]));
                break;
            }
            rest = &rest[piece..];
        }
    }
    tiling
        .anchors
        .extend((!shared.is_empty()).then(|| padded(shared)));
    tiling.anchors.retain(|lanes| lanes.len() > 1);
    tiling
}

/// The columns of blocks of rows. Each family of packs is one block.
pub fn columns(array: &Array<'_>, machine: &Machine, length: usize) -> Vec<Vec<Lanes>> {
    let (full, rows) = (machine.lanes(array.element), rows(array, length));
    if length > full || rows.iter().any(|row| row.len() != length) {
        return Vec::new();
    }
    let mut heights = vec![full, block_lanes(array.element), length];
    heights.sort_unstable();
    heights.dedup();
    let blocks = heights
        .iter()
        .flat_map(|&height| rows.chunks(height))
        .filter(|block| block.len() > 1);
    let column =
        |block: &[&[Stored]], at: usize| padded(block.iter().map(|row| row[at].scalar).collect());
    blocks
        .map(|block| (0..length).map(|at| column(block, at)).collect())
        .collect()
}

/// The values that are shared, stored or kept, by height and operation, in `1 / narrowing` vectors.
pub fn levels(run: &Run<'_>, machine: &Machine, narrowing: usize) -> Vec<Vec<Lanes>> {
    let pair = |[a, b, _]: [S; 3]| (a.min(b), a.max(b));
    let of_kind = |kind| {
        run.scalars
            .iter()
            .filter(move |scalar| scalar.kind == kind)
            .map(|scalar| pair(scalar.operands))
    };
    let (sums, differences): (FxHashSet<_>, FxHashSet<_>) =
        (of_kind(Kind::Add).collect(), of_kind(Kind::Sub).collect());
    let mut levels = BTreeMap::<_, Lanes>::new();
    for (scalar, number) in run.scalars.iter().zip(0..) {
        let is_slow = matches!(scalar.kind, Kind::Div | Kind::Sqrt);
        if scalar.kind.is_operation()
            && scalar.element.is_some_and(Element::is_float)
            && scalar.uses > 0
            && (scalar.uses > 1 || scalar.escapes || is_slow)
        {
            // The two halves of a butterfly have the same operands, so they go in two vectors.
            let is_butterfly = sums.contains(&pair(scalar.operands))
                && differences.contains(&pair(scalar.operands));
            let kind = if scalar.kind.is_sum() && !is_butterfly {
                Kind::MulAdd
            } else {
                scalar.kind
            };
            levels
                .entry((scalar.height, scalar.element, kind))
                .or_default()
                .push(number);
        }
    }
    families(run, machine, narrowing, levels.into_values())
}

/// The shared floats that are one function of shifted elements, as those of the first pass of a
/// two-dimensional transform are for each row. Each family has one function in all its lanes.
pub fn repeats(run: &Run<'_>, machine: &Machine) -> Vec<Vec<Lanes>> {
    // For each scalar, the number of its function and the first element that it reads.
    let mut shapes: Vec<(usize, Option<i32>)> = Vec::with_capacity(run.scalars.len());
    let mut numbers = FxHashMap::default();
    let mut repeats = BTreeMap::<usize, Lanes>::new();
    for (scalar, number) in run.scalars.iter().zip(0..) {
        let inputs = scalar.operands.iter().filter(|&&operand| operand != PAD);
        let inputs = inputs.map(|&operand| shapes[operand as usize]);
        let (kind, first) = match scalar.kind {
            Kind::Load { array, index } => (Kind::Load { array, index: 0 }, Some(index)),
            kind => (kind, inputs.clone().filter_map(|input| input.1).min()),
        };
        let mut relative: Vec<_> = inputs
            .map(|(shape, own)| (shape, own.zip(first).map(|(own, first)| own - first)))
            .collect();
        if matches!(kind, Kind::Add | Kind::Mul) {
            relative.sort_unstable();
        }
        let fresh = numbers.len();
        let shape = *numbers
            .entry((kind, scalar.element, relative))
            .or_insert(fresh);
        shapes.push((shape, first));
        if kind.is_operation() && scalar.uses > 1 && scalar.element.is_some_and(Element::is_float) {
            repeats.entry(shape).or_default().push(number);
        }
    }
    let full = repeats
        .into_values()
        .filter(|lanes| lanes.len() >= block_lanes(run.element_of(lanes)).max(3));
    let sorted = full.map(|mut lanes| {
        lanes.sort_by_key(|&lane| shapes[lane as usize].1);
        lanes
    });
    families(run, machine, 1, sorted)
}

/// The shared integers of each stage of a transform, in several arrangements that each pay only whole.
///
/// A stage's values are in the order of the source, or in that of their first use, which suits a
/// transposition. They are also split by their constant factors, as the halves of a butterfly are.
pub fn integer_levels(run: &Run<'_>, machine: &Machine) -> Vec<Vec<Vec<Lanes>>> {
    let mut by_use = Vec::new();
    let mut pending: Vec<S> = run
        .arrays
        .iter()
        .flat_map(|array| values(array.stored))
        .rev()
        .collect();
    let mut seen = FxHashSet::default();
    while let Some(scalar) = pending.pop() {
        if scalar != PAD && seen.insert(scalar) {
            by_use.push(scalar);
            if let Kind::Sum(number) = run[scalar].kind {
                let sum = &run.sums[number as usize];
                let products = sum.deep.products.iter().chain(sum.shallow.products).rev();
                pending.extend(
                    products
                        .flat_map(|product| [product.factors, product.halves.unwrap_or([PAD; 2])])
                        .flatten(),
                );
            }
            pending.extend(run[scalar].operands.iter().rev());
        }
    }
    by_use.retain(|&scalar| {
        let of = &run[scalar];
        let is_integer = of.element.is_some_and(|element| !element.is_float());
        is_integer
            && of.kind.is_operation()
            && !matches!(of.kind, Kind::Extend { .. })
            && of.uses > 1
    });
    let mut by_source = by_use.clone();
    by_source.sort_by_key(|&scalar| run[scalar].at);

    let mut arrangements = Vec::new();
    for order in [by_use, by_source] {
        // Deep sums need none of the partial sums.
        for (has_sums, by_factors) in [(false, false), (true, false), (true, true)] {
            let mut levels = BTreeMap::<_, Lanes>::new();
            for &scalar in &order {
                let (kind, depth, factors) = match run[scalar].kind {
                    Kind::Sum(_) if !has_sums => continue,
                    Kind::Sum(number) => {
                        let sum = &run.sums[number as usize];
                        let factors = sum
                            .shallow
                            .products
                            .iter()
                            .filter(|_| by_factors)
                            .map(|product| run.integer(product.factors[1]));
                        (Kind::Sum(0), sum.depth, factors.collect())
                    }
                    kind => (kind, 0, Vec::new()),
                };
                levels
                    .entry((
                        run[scalar].height,
                        depth,
                        run[scalar].element,
                        kind,
                        factors,
                    ))
                    .or_default()
                    .push(scalar);
            }
            for narrowing in [1, 2] {
                let arrangement = families(run, machine, narrowing, levels.values().cloned());
                if !arrangement.is_empty() && !arrangements.contains(&arrangement) {
                    arrangements.push(arrangement);
                }
            }
        }
    }
    arrangements
}

/// Cuts each level into packs.
fn families(
    run: &Run<'_>,
    machine: &Machine,
    narrowing: usize,
    levels: impl Iterator<Item = Lanes>,
) -> Vec<Vec<Lanes>> {
    let family = |level: Lanes| {
        let width = machine.lanes(run.element_of(&level)) / narrowing;
        let packs = level.chunks(width.max(2)).filter(|lanes| lanes.len() > 1);
        packs
            .map(|lanes| padded(lanes.to_vec()))
            .collect::<Vec<_>>()
    };
    levels
        .map(family)
        .filter(|family| !family.is_empty())
        .collect()
}

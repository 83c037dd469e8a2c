//! How well two scalars would sit side by side in a vector.
//!
//! This is the look-ahead of Porpodas, Rocha and Góes (CGO 2018): compare the operations, then
//! their operands, to a small depth.

use crate::scalar::{Kind, PAD, Run, S};

/// The score of a scalar with itself, which takes only a broadcast.
pub const SAME: i32 = 12;

/// `second` would be `distance` lanes after `first`.
pub fn similarity(run: &Run<'_>, first: S, second: S, distance: i32) -> i32 {
    look(run, first, second, distance, 2)
}

fn look(run: &Run<'_>, first: S, second: S, distance: i32, depth: u32) -> i32 {
    let [first, second] = [first, second].map(|scalar| match run[scalar].kind {
        Kind::Extend { .. } => run[scalar].operands[0],
        _ => run.unsigned(scalar).0,
    });
    let (one, two) = (&run[first], &run[second]);
    match (one.kind, two.kind) {
        _ if first == PAD || second == PAD => 0,
        _ if first == second => SAME,
        (Kind::Constant(_), Kind::Constant(_)) => SAME - 2,
        // A pack of these is made once, before the loop.
        _ if one.is_invariant && two.is_invariant => SAME - 2,
        (Kind::Lane { lane, .. }, Kind::Lane { lane: next, .. })
            if one.operands == two.operands =>
        {
            if i32::from(next) - i32::from(lane) == distance {
                9
            } else {
                6
            }
        }
        (Kind::Sum(_), Kind::Sum(_)) => 2 + i32::from(one.height == two.height),
        (
            Kind::Load { array, index },
            Kind::Load {
                array: other,
                index: next,
            },
        ) if array == other => match next - index {
            step if step == distance => 9,
            -3..=3 => 6,
            -7..=7 => 5,
            _ => 4,
        },
        (Kind::Load { .. }, Kind::Load { .. }) | (Kind::LiveIn { .. }, Kind::LiveIn { .. }) => 1,
        (left, right)
            if left.is_operation() && (left == right || left.is_sum() && right.is_sum()) =>
        {
            let level = 2 + i32::from(one.height == two.height);
            if depth == 0 {
                return level;
            }
            let ([a, b, _], [c, d, _]) = (one.operands, two.operands);
            let below = |x, y| look(run, x, y, distance, depth - 1);
            let crossed = if left == Kind::Div {
                0
            } else {
                below(a, d) + below(b, c)
            };
            (level + (below(a, c) + below(b, d)).max(crossed) / 3).min(SAME - 1)
        }
        _ => 0,
    }
}

/// The best score of two products' factors, straight or crossed.
pub fn product_similarity(run: &Run<'_>, [a, b]: [S; 2], [c, d]: [S; 2], distance: i32) -> i32 {
    let score = |x, y| look(run, x, y, distance, 1);
    (score(a, c) + score(b, d)).max(score(a, d) + score(b, c))
}

/// Splits each lane's factors into two packs, so that like factors go together.
pub fn orient(run: &Run<'_>, factors: &[[S; 2]]) -> [Vec<S>; 2] {
    let mut sides: [Vec<S>; 2] = Default::default();
    for (lane, &[a, b]) in factors.iter().enumerate() {
        let fit = |side: usize, factor: S| {
            let earlier = sides[side]
                .iter()
                .enumerate()
                .filter(|&(_, &other)| other != PAD);
            let scores =
                earlier.map(|(at, &other)| similarity(run, other, factor, (lane - at) as i32));
            let (best, sum) =
                scores.fold((0, 0), |(best, sum), score| (score.max(best), sum + score));
            4 * best + sum
        };
        let (left, right) = if fit(0, b) + fit(1, a) > fit(0, a) + fit(1, b) {
            (b, a)
        } else {
            (a, b)
        };
        sides[0].push(left);
        sides[1].push(right);
    }
    sides
}

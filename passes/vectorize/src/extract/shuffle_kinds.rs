//! Sorts shuffles by the instructions that they take.

use super::code::{ABSENT, ANY, Action, Code, Instruction, Mask, SECOND};
use crate::element::Element;
use crate::machine::{MOST_LANES, Machine, block_lanes};

/// What a shuffle takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShuffleKind {
    Free,
    /// No lane moves.
    Blend,
    /// Lanes stay in their block of 128 bits.
    Within,
    /// Whole blocks move, or pairs of floats, or one lane is broadcast.
    Coarse,
    /// Anything from one operand.
    Across,
    /// No single instruction does it.
    Several,
}

impl ShuffleKind {
    /// In tenths of a simple instruction.
    pub fn price(self) -> u32 {
        match self {
            Self::Free => 0,
            Self::Blend => 7,
            Self::Within => 10,
            Self::Coarse => 14,
            Self::Across => 22,
            Self::Several => 35,
        }
    }
}

pub fn classify(mask: &Mask, lanes: usize, element: Element) -> ShuffleKind {
    match element {
        Element::I8 | Element::I16 => classify_narrow(mask, lanes, element),
        _ => classify_wide(mask, lanes, element),
    }
}

/// Bytes and words cross blocks only as parts of wider lanes, or in two steps.
fn classify_narrow(mask: &Mask, lanes: usize, element: Element) -> ShuffleKind {
    let mut wider = [ANY; MOST_LANES];
    let moves_in_pairs = lanes > 1
        && (0..lanes).filter(|&lane| mask[lane] != ANY).all(|lane| {
            let pair = mask[lane] % SECOND / 2 + mask[lane] / SECOND * SECOND;
            usize::from(mask[lane] % 2) == lane % 2
                && [ANY, pair].contains(&std::mem::replace(&mut wider[lane / 2], pair))
        });
    if moves_in_pairs {
        return classify(&wider, lanes / 2, element.doubled());
    }
    match classify_wide(mask, lanes, element) {
        ShuffleKind::Blend => ShuffleKind::Within,
        ShuffleKind::Across => {
            let block = block_lanes(element);
            let has_one_source = |part: &[u8]| {
                let mut sources = part
                    .iter()
                    .filter(|&&from| from != ANY)
                    .map(|&from| usize::from(from) / block);
                sources
                    .next()
                    .is_none_or(|first| sources.all(|other| other == first))
            };
            if mask[..lanes].chunks(block).all(has_one_source) {
                ShuffleKind::Across
            } else {
                ShuffleKind::Several
            }
        }
        kind => kind,
    }
}

fn classify_wide(mask: &Mask, lanes: usize, element: Element) -> ShuffleKind {
    let block = block_lanes(element);
    let used = || {
        (0..lanes)
            .filter(|&lane| mask[lane] != ANY)
            .map(|lane| (lane, usize::from(mask[lane] % SECOND), mask[lane] >= SECOND))
    };
    let is_binary = used().any(|(.., second)| second) && used().any(|(.., second)| !second);
    if used().all(|(to, from, _)| to == from) {
        return if is_binary {
            ShuffleKind::Blend
        } else {
            ShuffleKind::Free
        };
    }
    // Whether groups of `size` lanes move as one.
    let moves_in = |size: usize| {
        let mut last = (usize::MAX, 0, false);
        used().all(|(to, from, second)| {
            let (before, group) = (last, (to / size, from / size, second));
            last = group;
            to % size == from % size && (before.0 != group.0 || before == group)
        })
    };
    if used().any(|(to, from, _)| to / block != from / block) {
        return match is_binary {
            _ if moves_in(block) => ShuffleKind::Coarse,
            true => ShuffleKind::Several,
            false if moves_in(block / 2) || used().all(|(_, from, _)| from == 0) => {
                ShuffleKind::Coarse
            }
            false => ShuffleKind::Across,
        };
    }
    if !is_binary {
        return ShuffleKind::Within;
    }
    let halves =
        |first: bool| used().all(|(to, _, second)| second == ((to % block >= block / 2) != first));
    let repeats = || {
        used().all(|(to, from, _)| {
            to < block
                || mask[to - block] == ANY
                || usize::from(mask[to - block] % SECOND) + block == from
        })
    };
    let interleaves = |first: bool, start: usize| {
        used().all(|(to, from, second)| {
            second == ((to % 2 == 1) != first) && from % block == start + to % block / 2
        })
    };
    let inserts = |first: bool| {
        lanes <= block
            && used()
                .filter(|&(to, from, second)| second != first || to != from)
                .count()
                == 1
    };
    let is_one = |first| {
        halves(first) && (block == 2 || block == 4 && repeats())
            || interleaves(first, 0)
            || interleaves(first, block / 2)
            || inserts(first)
    };
    if is_one(false) || is_one(true) {
        ShuffleKind::Within
    } else {
        ShuffleKind::Several
    }
}

/// Whether the shuffle only repeats what a load has just read, which one instruction does.
pub fn is_broadcast_load(
    code: &Code,
    shuffle: &Instruction,
    mask: &Mask,
    machine: &Machine,
) -> bool {
    let source = code.at(shuffle.operands[0]);
    machine.has_broadcast_load
        && shuffle.operands[1] == ABSENT
        && matches!(source.action, Action::Load { .. })
        && (usize::from(source.lanes) * source.element.bytes() >= 4)
        && (0..shuffle.lanes)
            .all(|lane| [ANY, lane % source.lanes].contains(&mask[usize::from(lane)]))
}

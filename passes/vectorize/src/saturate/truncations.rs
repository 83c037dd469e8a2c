//! Turns a pack of truncations into one operation on two packs of half as many lanes.
//!
//! The ways differ in which lanes go to which operand. That decides both how the operands are loaded
//! and whether the result needs a shuffle.

use super::language::{EGraph, Node, Op, Style, pack, style};
use crate::machine::block_lanes;
use crate::scalar::{Kind, PAD, S, Saturation};

pub fn offers(graph: &mut EGraph<'_>, lanes: &[S]) -> Vec<(Node, Style)> {
    let run = graph.analysis.run;
    let mut kinds = lanes
        .iter()
        .filter(|&&lane| lane != PAD)
        .map(|&lane| run[lane].kind);
    let Some(Kind::Truncate(saturation)) = kinds.next() else {
        return Vec::new();
    };
    let element = run.element_of(lanes);
    let (block, half) = (block_lanes(element.doubled()), lanes.len() / 2);
    if half < block || kinds.any(|kind| kind != Kind::Truncate(saturation)) {
        return Vec::new();
    }
    let split = |side_of: &dyn Fn(usize) -> usize| {
        [0, 1].map(|side| {
            (0..lanes.len())
                .filter(|&lane| side_of(lane) == side)
                .map(|lane| lanes[lane])
                .collect::<Vec<S>>()
        })
    };
    let operands = |graph: &mut EGraph<'_>, sides: &[Vec<S>; 2]| {
        // An operand that has only padding may as well be the other one.
        [0, 1].map(|side| {
            let side = if sides[side].iter().all(|&lane| lane == PAD) {
                1 - side
            } else {
                side
            };
            pack(
                graph,
                &sides[side]
                    .iter()
                    .map(|&lane| run[lane].operands[0])
                    .collect::<Vec<_>>(),
            )
        })
    };
    let in_place = split(&|lane| lane / block % 2);
    let mut offers = vec![(
        Node::new(Op::Narrow(saturation), &operands(graph, &in_place)),
        0,
    )];
    for (sides, style) in [
        (split(&|lane| lane / half), style::HALVES),
        (split(&|lane| lane % 2), style::PARITY),
    ] {
        let narrowed: Vec<S> = (0..lanes.len())
            .map(|lane| sides[lane / block % 2][lane / block / 2 * block + lane % block])
            .collect();
        if style == style::PARITY && saturation == Saturation::None {
            offers.push((Node::new(Op::Interleave, &operands(graph, &sides)), style));
        } else if narrowed != lanes {
            // The narrowed vector is no pack of its own, or this rule would go on to permute that.
            let operands = operands(graph, &sides);
            let vector = graph.add(Node::new(Op::Narrow(saturation), &operands));
            offers.push((
                Node::new(
                    Op::Reorder {
                        by_parity: style == style::PARITY,
                    },
                    &[vector],
                ),
                style,
            ));
        }
    }
    offers
}

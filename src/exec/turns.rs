//! A queue of units that gives all those of one level of the call graph at a time.

use std::collections::BTreeMap;

use crate::pipeline::Order;

/// A number that rises as a walk in this order goes through the levels. It is its own inverse.
pub(super) fn turn(order: Order, level: u32) -> u32 {
    match order {
        Order::TopDown => !level,
        _ => level,
    }
}

/// The positions of the units that wait for each turn.
#[derive(Default)]
pub(super) struct Turns(BTreeMap<u32, Vec<u32>>);

impl Turns {
    pub(super) fn push(&mut self, turn: u32, position: u32) {
        self.0.entry(turn).or_default().push(position);
    }

    /// Takes the earliest turn with its positions in order, unless it is after `last`. A unit's turn
    /// may have become a later one since it was queued, and `turn_of` gives the current one.
    pub(super) fn pop(
        &mut self,
        last: Option<u32>,
        turn_of: impl Fn(u32) -> u32,
    ) -> Option<(u32, Vec<u32>)> {
        loop {
            let first = self.0.first_entry();
            let first = first.filter(|first| last.is_none_or(|last| *first.key() <= last))?;
            let (turn, mut positions) = first.remove_entry();
            positions.sort_unstable();
            positions.dedup();
            for later in positions.extract_if(.., |position| turn_of(*position) > turn) {
                self.push(turn_of(later), later);
            }
            if !positions.is_empty() {
                return Some((turn, positions));
            }
        }
    }
}

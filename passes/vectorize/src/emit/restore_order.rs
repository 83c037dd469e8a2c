//! Brings the accesses of a run that stays scalar back among its arithmetic.
//!
//! With all loads first and all stores last, as `move-memory` leaves them, values would wait in
//! registers and spill.

use rustc_hash::FxHashMap;

use crate::ir::{Builder, Opcode, Value};
use crate::scalar::Run;

/// Moves the run's loads down and its stores up, and says whether any moved.
pub fn restore_order(builder: &Builder, run: &Run<'_>, originals: &[Value]) -> bool {
    let span = run.members[0] as usize..run.end as usize;
    let is_member = |at: usize| run.members.binary_search(&(at as u32)).is_ok();
    let touches_memory =
        |at: usize| originals[at].effects().reads || originals[at].effects().writes;
    let accesses = |opcode| {
        span.clone()
            .filter(move |&at| is_member(at) && originals[at].is(opcode))
    };
    let places: FxHashMap<Value, usize> = span.clone().map(|at| (originals[at], at)).collect();
    let place = |value: Value| places.get(&value).copied();
    // A load may go down to the first store, since nothing in a run disturbs an earlier load.
    let floor = accesses(Opcode::LLVMStore).next().unwrap_or(span.end);
    let (mut moved, mut last_load) = (false, span.start);
    for at in accesses(Opcode::LLVMLoad).filter(|&at| at < floor) {
        let first_use = originals[at]
            .users()
            .filter_map(place)
            .fold(floor, usize::min);
        builder
            .before(originals[first_use])
            .move_here(originals[at]);
        (moved, last_load) = (true, last_load.max(first_use));
    }
    if span.clone().any(|at| {
        touches_memory(at) && (!is_member(at) || at > floor && originals[at].is(Opcode::LLVMLoad))
    }) {
        return moved;
    }
    for array in run.arrays {
        for stored in array.stored {
            let store = originals[stored.at as usize];
            let is_read = array.overlaps != 0 || array.is_loaded(stored.index, 1);
            let earliest = store
                .operands()
                .filter_map(place)
                .fold(if is_read { last_load } else { span.start }, usize::max);
            // The store is placed after its last operand, so that operand must not move too.
            if earliest < floor
                && !store.operand(0).is(Opcode::LLVMLoad)
                && !touches_memory(earliest)
                && let Some(next) = originals[earliest].next().filter(|&next| next != store)
            {
                builder.before(next).move_here(store);
                moved = true;
            }
        }
    }
    moved
}

//! Recognizes a loop over packed records, such as complex numbers, points or pixels.
//!
//! LLVM's loop vectorizer gives each field a vector of its own, and so spends much of its time sorting
//! fields apart and together again. It does well where each trip touches one element of each array.

use rustc_hash::FxHashMap;

use crate::classify::{has_work, is_barrier, is_fallback};
use crate::element::Element;
use crate::ir::{Block, Body, Opcode, Origin, Value};

/// What one trip of such a loop stores to its fullest array.
pub struct Record {
    pub element: Element,
    pub fields: usize,
}

/// Whether the block is a whole loop over records, whose number of trips is known when it starts.
pub fn is_candidate(body: Body, header: Block) -> bool {
    record(body, header).is_some()
}

pub fn record(body: Body, header: Block) -> Option<Record> {
    let is_call = |each: Value| each.is(Opcode::LLVMCall) && each.intrinsic().is_none();
    let is_simple = header.terminator().successors().any(|next| next == header)
        && body.loops_around(header).next() == Some(header)
        && header
            .users()
            .filter(|user| {
                user.opcode().is_some()
                    && body
                        .loops_around(user.block())
                        .any(|around| around == header)
            })
            .count()
            == 1
        && !header
            .instructions()
            .any(|each| each != header.terminator() && (is_barrier(each) || is_call(each)));
    (is_simple && !is_fallback(body, header) && has_work(header)).then_some(())?;
    let mut counts: FxHashMap<(Origin, bool), usize> = FxHashMap::default();
    let mut fullest: Option<Record> = None;
    for access in header.instructions() {
        if let Some((pointer, ty)) = access.plain_access()
            && let Some(element) = ty.element()
            && pointer.opcode().is_some()
            && pointer.block() == header
        {
            let is_store = access.is(Opcode::LLVMStore);
            let fields = counts
                .entry((body.split_pointer(pointer).0, is_store))
                .or_default();
            *fields += 1;
            if is_store
                && fullest
                    .as_ref()
                    .is_none_or(|record| record.fields < *fields)
            {
                fullest = Some(Record {
                    element,
                    fields: *fields,
                });
            }
        }
    }
    fullest.filter(|_| counts.values().any(|&count| count > 1) && body.most_trips(header).is_some())
}

//! Says, by source line, what was vectorized or why not.

use passdag::Context;
use passdag_llvm::Function;

use crate::ir::{Body, Builder, Opcode, Value};

/// The kinds of metadata on a marker: its remark, and the flag of [`Deferred::mixes_copies`].
const KINDS: [&str; 2] = ["passdag.remark", "passdag.copies"];

/// The remark on a test for overlap.
pub const TESTED: &str = "added a test that the arrays are apart, which `restrict` would save";

/// [Share](passdag::Manager::share) this to have the vectorizer's remarks sent to the sink.
/// LLVM's own listeners get them in any case, under the name `passdag-vectorize`.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Remarks;

pub fn remark(cx: &Context, function: &Function, at: Value, done: bool, message: &str) {
    at.remark(c"passdag-vectorize", done, message);
    if cx.shared::<Remarks>().is_ok() {
        let place = at
            .source_line()
            .map(|(file, line)| format!("{file}:{line}: "));
        cx.remark(format!(
            "{}in `{}`: {message}",
            place.unwrap_or_default(),
            function.name()
        ));
    }
}

/// What `vec-emit` has to say about a run, which waits until `vec-select` has judged the function.
pub struct Deferred {
    /// An instruction that only carries the remark and its source line.
    pub marker: Value,
    pub summary: String,
    /// The run stores mere copies next to results of arithmetic.
    pub mixes_copies: bool,
}

/// Leaves a marker where the builder stands.
pub fn defer_remark(body: Body, builder: &Builder, summary: &str, mixes_copies: bool) {
    let marker = builder.marker();
    for kind in &KINDS[..1 + usize::from(mixes_copies)] {
        marker.mark(body.metadata_kind(kind), summary);
    }
}

pub fn deferred_remarks(body: Body) -> Vec<Deferred> {
    let [remark, copies] = KINDS.map(|kind| body.metadata_kind(kind));
    let deferred = |marker: Value| {
        let summary = marker.metadata(remark)?.node_text()?;
        Some(Deferred {
            marker,
            summary,
            mixes_copies: marker.metadata(copies).is_some(),
        })
    };
    body.instructions()
        .filter(|each| each.is(Opcode::LLVMFreeze))
        .filter_map(deferred)
        .collect()
}

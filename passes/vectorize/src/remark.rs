//! Says, by source line, what was vectorized or why not.

use passdag::{Context, Diagnostic, Span};
use passdag_llvm::Function;

use crate::ir::{Body, Builder, Opcode, Value};

/// The kinds of metadata on a marker: its remark, and the flag of [`Deferred::mixes_copies`].
const KINDS: [&str; 2] = ["passdag.remark", "passdag.copies"];

/// The remark on a test for overlap.
pub const TESTED: &str = "added a test that the arrays are apart, which `restrict` would save";

/// [Share](passdag::Manager::share) this to have the vectorizer's remarks sent to the sink as
/// plain text. [`set_remarks`](passdag::Manager::set_remarks) sends them with their spans instead.
/// LLVM's own listeners get them in any case, under the name `passdag-vectorize`.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Remarks;

pub fn remark(cx: &Context, function: &Function, at: Value, done: bool, message: &str) {
    at.remark(c"passdag-vectorize", done, message);
    let remark = || {
        let span = (at.source_line()).map(|(file, line)| Span::at(file, line as usize, 0));
        Diagnostic::remark(format!("in `{}`: {message}", function.name())).at(span)
    };
    match done {
        _ if cx.shared::<Remarks>().is_ok() => cx.remark(remark().to_string()),
        true => cx.applied(remark),
        false => cx.missed(remark),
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

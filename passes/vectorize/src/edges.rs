//! The declarations that several stages share.

use passdag::{Deps, PassSet};

/// The forms that lead up to a run. Each stage that sets one up keeps the earlier ones.
pub struct Prepared;

impl PassSet for Prepared {
    const NAME: &'static str = "vec-prepared";
}

/// Declares the analyses of LLVM's that tell accesses apart. A transform that does so must itself
/// tell LLVM of its edits.
pub fn asks_about_memory(deps: &mut Deps) {
    deps.uses_foreign()
        .named(passdag::Edge::MayNeed, "aa")
        .named(passdag::Edge::MayNeed, "scalar-evolution");
}

//! What LLVM's passes leave unsaid: their prerequisites, and whether they only depend on the IR.

use passdag::{Deps, Edge};

use crate::catalog;

/// Each pass, and what must run before it.
pub const NEEDS: &[(&str, &str)] = &[
    // It reads the cached summary without checking that there is one.
    ("codegenprepare", "profile-summary"),
    // So does this one, on the targets that it works for.
    ("select-optimize", "profile-summary"),
    // It takes every block that leaves a loop to end in a branch.
    ("unify-loop-exits", "lower-switch"),
    // A function pass cannot compute a module's analysis, and it has no fallback.
    ("expand-ir-insts", "libcall-lowering-info"),
];

/// The starts of the names of passes that are run for what they print, check or do to the cache.
const OBSERVERS: &[&str] = &[
    "aa-eval",
    "annotation-remarks",
    "check-debugify",
    "count-visits",
    "dot-",
    "func-properties-stats",
    "instcount",
    "invalidate<",
    "kernel-info",
    "lint",
    "llvm-helloworld",
    "pa-eval",
    "print",
    "prof-verify",
    "recompute-globalsaa",
    "require<",
    "transform-warning",
    "trigger-",
    "verify",
    "view-",
];

/// The edges of the pass `name` that decide what runs.
pub fn declare(name: &str, deps: &mut Deps) {
    for (_, needed) in NEEDS.iter().filter(|(pass, _)| *pass == name) {
        deps.named(Edge::Needs, needed);
    }
    // `opt` runs these two before every loop pass, and a second run can change more.
    match name {
        "loop-simplify" => deps.fleeting(),
        // It only adds phis, and `loop-simplify` may remove them again.
        "lcssa" => deps
            .fleeting()
            .named(Edge::After, "loop-simplify")
            .named(Edge::Preserves, "loop-simplify"),
        _ => deps,
    };
}

/// The forms that every loop pass takes for granted.
pub fn declare_loop_forms(deps: &mut Deps) {
    deps.named(Edge::Needs, "loop-simplify")
        .named(Edge::Needs, "lcssa");
}

/// The analyses that `name` may ask LLVM for, and those that they may ask for in turn.
pub fn declare_observed(name: &str, deps: &mut Deps) {
    let mut askers = vec![name];
    let mut next = 0;
    while let Some(&asker) = askers.get(next) {
        for asked in catalog::may_need(asker) {
            deps.foreign_edge(asker, asked);
            if !askers.contains(&asked) {
                askers.push(asked);
            }
        }
        next += 1;
    }
}

/// Whether the pass can be skipped where it is known to change nothing. Nothing is known of a
/// plugin's.
pub fn is_pure(name: &str) -> bool {
    catalog::contains(name) && !OBSERVERS.iter().any(|start| name.starts_with(start))
}

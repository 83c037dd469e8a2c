//! Writes a run as one element of `opt`'s pipeline syntax, which has the same effect on the IR.
//!
//! A `fixpoint` is unrolled, the prerequisites that `opt` would not add are written out, and
//! passes of ours that change nothing are left out. What `opt` has no words for stays as it is: a
//! transform of ours, a `run(...)` and a walk over chosen functions.

use std::sync::OnceLock;

use passdag::{Element, Outcome, Role};
use rustc_hash::FxHashSet;

use super::edges;
use super::spelling::{self, conventional, head, spelling};
use crate::catalog;

/// The most bytes that unrolling one `fixpoint` may give.
const MAX_UNROLLED: usize = 1 << 20;

/// A run with this [plan's text](passdag::Plan::text) and outcome, as one group for `opt`.
pub fn group_for_opt(plan: &str, outcome: &Outcome) -> String {
    let Ok(elements) = Element::parse(plan) else {
        return plan.to_owned();
    };
    let mut writer = Writer {
        rounds: outcome.rounds.max(1),
        ahead: Vec::new(),
    };
    let mut parts = Vec::new();
    for element in &elements {
        let written = writer.element(element, false);
        parts.extend(writer.ahead.drain(..).chain(written));
    }
    match &parts[..] {
        [] => "no-op-module".to_owned(),
        [only] => only.clone(),
        _ => format!("module({})", parts.join(",")),
    }
}

struct Writer {
    rounds: usize,
    /// The module's analyses that a nested pass needs, which go before the whole group.
    ahead: Vec<String>,
}

impl Writer {
    fn element(&mut self, element: &Element, in_loop: bool) -> Vec<String> {
        let Some(nested) = element.nested() else {
            return self.pass(element, in_loop);
        };
        let name = conventional(element.name());
        let is_inner = in_loop;
        let in_loop = in_loop || name.starts_with("loop");
        let body: Vec<String> = nested
            .iter()
            .flat_map(|e| self.element(e, in_loop))
            .collect();
        let size: usize = body.iter().map(String::len).sum();
        match &*name {
            _ if body.is_empty() => body,
            "fixpoint" if size * self.rounds <= MAX_UNROLLED => {
                std::iter::repeat_n(body, self.rounds).flatten().collect()
            }
            "loop" if !is_inner && holds_user_of_memory_ssa(element) => {
                vec![format!("loop-mssa({})", body.join(","))]
            }
            _ => vec![format!("{}({})", head(element), body.join(","))],
        }
    }

    fn pass(&mut self, element: &Element, in_loop: bool) -> Vec<String> {
        let name = &*spelling::name(element);
        let printed = element.params().filter(|_| name == "print");
        if observers().contains(&conventional(printed.unwrap_or(name))) {
            return Vec::new();
        }
        let mut written = Vec::new();
        for (_, needed) in edges::NEEDS.iter().filter(|(pass, _)| *pass == name) {
            match catalog::is_analysis(needed) {
                true => self.ahead.push(format!("require<{needed}>")),
                false => written.push((*needed).to_owned()),
            }
        }
        written.push(match spelling(element) {
            _ if catalog::is_analysis(name) => format!("require<{name}>"),
            // The function pipelines of a `cgscc(...)` are in a plan's text as they were written.
            text if !in_loop && needs_memory_ssa(element) => format!("loop-mssa({text})"),
            text => text,
        });
        written
    }
}

/// Whether `opt` aborts on the element unless its adaptor is `loop-mssa`.
fn needs_memory_ssa(element: &Element) -> bool {
    matches!(&*spelling::name(element), "licm" | "lnicm")
}

fn holds_user_of_memory_ssa(group: &Element) -> bool {
    let mut inner = group.nested().into_iter().flatten();
    inner.any(|pass| needs_memory_ssa(pass) || holds_user_of_memory_ssa(pass))
}

/// The passes of ours that leave the IR alone.
fn observers() -> &'static FxHashSet<String> {
    static NAMES: OnceLock<FxHashSet<String>> = OnceLock::new();
    NAMES.get_or_init(|| {
        let passes = passdag::passes().into_iter().filter(|pass| {
            let is_writer = pass.name == catalog::HELLO.1 || pass.name.starts_with("write-");
            is_writer || pass.role == Role::Analysis && !catalog::contains(&pass.name)
        });
        passes.map(|pass| pass.name).collect()
    })
}

//! `default-part<NAME>`: the four parts of `default<O3>`, for a family that puts passes between them.
//!
//! | name | level | passes |
//! |---|---|---|
//! | `simplify` | module | All before the walk that holds the vectorizers, with inlining. |
//! | `prepare` | function | The start of that walk, up to where a plugin's `VectorizerStart` passes go. |
//! | `vectorize` | function | The rest of that walk. |
//! | `finish` | module | All after it. |

use passdag::{Element, Pipeline, Result};

use super::steps;
use crate::front_end::Settings;
use crate::ir::{Module, NodeKind, Recipe};

pub const NAME: &str = "default-part";

impl Settings {
    /// Whether the flags leave clang's loop vectorizer on, and whether its SLP vectorizer.
    pub fn vectorizers(&self) -> (bool, bool) {
        let is_on = |names: [&str; 2]| {
            let setting = |flag: &String| {
                let name = flag.strip_prefix("-f")?;
                let negated = name.strip_prefix("no-");
                names
                    .contains(&negated.unwrap_or(name))
                    .then_some(negated.is_none())
            };
            self.cflags.iter().rev().find_map(setting).unwrap_or(true)
        };
        (
            is_on(["vectorize", "tree-vectorize"]),
            is_on(["slp-vectorize", "tree-slp-vectorize"]),
        )
    }
}

pub fn resolve(
    module: &Module,
    element: &Element,
    settings: Option<&Settings>,
) -> Result<Pipeline> {
    let recipe = Recipe::expand(module, "default<O3>")?;
    let is_named = |node: usize, name: &str| recipe.nodes()[node].spelling.starts_with(name);
    let top: Vec<usize> = recipe.children(None).collect();
    let vectorizes = |&walk: &usize| {
        recipe
            .children(Some(walk))
            .any(|node| is_named(node, "loop-vectorize"))
    };
    let walk = top
        .iter()
        .position(vectorizes)
        .ok_or("LLVM's `default<O3>` has no loop vectorizer")?;
    let inner: Vec<usize> = recipe.children(Some(top[walk])).collect();
    let rotation = inner
        .iter()
        .position(|&node| recipe.nodes()[node].kind == NodeKind::Loops);
    let (before, after) = inner.split_at(rotation.unwrap_or(0));
    let nodes = match element.params() {
        Some("simplify") => &top[..walk],
        Some("prepare") => before,
        Some("vectorize") => after,
        Some("finish") => &top[walk + 1..],
        _ => {
            return Err(
                element.error("the parts are `simplify`, `prepare`, `vectorize` and `finish`")
            );
        }
    };

    let (loops, slp) = settings.map_or((true, true), Settings::vectorizers);
    let mut pipeline = Pipeline::default();
    for &node in nodes
        .iter()
        .filter(|&&node| slp || !is_named(node, "slp-vectorizer"))
    {
        pipeline = pipeline.then(match !loops && is_named(node, "loop-vectorize") {
            // As in clang, a pragma may still ask for it.
            true => Pipeline::parse("loop-vectorize<vectorize-forced-only>")?,
            false => steps::step(&recipe, node),
        });
    }
    Ok(pipeline.written(&element.to_string()))
}

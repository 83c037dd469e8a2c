//! Turns the tree of a [`Recipe`] into steps for the manager.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use passdag::{Definition, Pipeline};

use super::{isolated, pass};
use crate::catalog;
use crate::ir::{Function, NodeKind, Recipe};

/// Whether LLVM expands this name into many passes.
pub fn is_pipeline(name: &str) -> bool {
    matches!(name, "default" | "function-simplification") || name.contains("lto")
}

/// The steps of a recipe that was made from one element, spelled `text`. With `isolates`, the walks
/// of a named pipeline run in isolated jobs.
pub fn of_element(recipe: &Arc<Recipe>, text: &str, isolates: bool) -> Pipeline {
    let mut top: Vec<usize> = recipe.children(None).collect();
    // The walk that LLVM puts round a function pass is left to the manager, for neighbours to share.
    if top == [0] && recipe.nodes()[0].kind == NodeKind::Functions {
        top = recipe.children(Some(0)).collect();
    }
    match top[..] {
        [only] => {
            let node = &recipe.nodes()[only];
            // With its adaptor written out, the text means the same to `opt`.
            let adaptor = node.spelling.split('(').next().unwrap_or("");
            let text = match node.kind {
                NodeKind::Loops | NodeKind::CallGraph if !text.contains('(') => {
                    format!("{adaptor}({text})")
                }
                _ if text == catalog::HELLO.1 => catalog::HELLO.0.to_owned(),
                _ => text.to_owned(),
            };
            definition(recipe, only).written(&text).into()
        }
        _ => {
            let steps = top.into_iter().map(|node| top_step(recipe, node, isolates));
            Pipeline::from_iter(steps).written(text)
        }
    }
}

/// The steps of a recipe that holds a host's passes, each printed as LLVM spells it.
pub fn of_recipe(recipe: &Arc<Recipe>, isolates: bool) -> Pipeline {
    let top = recipe.children(None);
    top.map(|node| top_step(recipe, node, isolates)).collect()
}

fn top_step(recipe: &Arc<Recipe>, index: usize, isolates: bool) -> Pipeline {
    let whole = step(recipe, index);
    if !isolates || !isolated::is_worthwhile(recipe, index) {
        return whole;
    }
    let node = &recipe.nodes()[index];
    let bodies = match node.kind {
        NodeKind::Functions if node.eagerly_invalidates => {
            vec![body(recipe, index).then(pass::eager_invalidation())]
        }
        NodeKind::Functions => vec![body(recipe, index)],
        _ => Vec::from_iter(pass::walks(recipe, index).map(|walk| body(recipe, walk))),
    };
    let definition = isolated::transform(recipe, index, whole, bodies);
    definition.variant(place(recipe, index)).into()
}

/// The spelling omits some settings, so passes that share one may still differ.
fn place(recipe: &Recipe, index: usize) -> u64 {
    let mut place = DefaultHasher::new();
    (recipe.text(), index).hash(&mut place);
    place.finish()
}

/// `body` as a walk of its own. An eager walk drops LLVM's results after each function's visit.
pub fn over_functions(body: Pipeline, eager: bool) -> Pipeline {
    let body = if eager {
        body.then(pass::eager_invalidation())
    } else {
        body
    };
    body.on_each::<Function>()
}

pub fn step(recipe: &Arc<Recipe>, index: usize) -> Pipeline {
    let node = &recipe.nodes()[index];
    if node.kind == NodeKind::Functions {
        return over_functions(body(recipe, index), node.eagerly_invalidates);
    }
    definition(recipe, index)
        .written(&node.spelling)
        .variant(place(recipe, index))
        .into()
}

fn body(recipe: &Arc<Recipe>, walk: usize) -> Pipeline {
    recipe
        .children(Some(walk))
        .map(|node| step(recipe, node))
        .collect()
}

fn definition(recipe: &Arc<Recipe>, index: usize) -> Definition {
    let bodies = pass::walks(recipe, index).map(|walk| body(recipe, walk));
    pass::transform(recipe, index, bodies.collect())
}

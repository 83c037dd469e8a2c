//! A walk of a named pipeline as one pass, which runs it in isolated jobs where it can.

use std::sync::Arc;

use passdag::{Context, Definition, Deps, Notice, Pipeline, Result, Transform, Unit};

use super::edges;
use super::pass::OnModule;
use crate::catalog;
use crate::incremental::{self, Walk};
use crate::ir::isolate::Work;
use crate::ir::{IrUnit, Module, NodeKind, Recipe};
use crate::relay::forward_warnings;

/// The passes over the call graph that are sound on a component with only some of its callees.
/// Those for coroutines and OpenMP find nothing to do in a module that is isolated, and
/// a job leaves `argpromotion` out.
const ON_COMPONENTS: &[&str] = &[
    "argpromotion",
    "coro-annotation-elide",
    "coro-split",
    "function-attrs",
    "inline",
    "openmp-opt-cgscc",
];

/// A shorter walk takes less time than copying its functions out and back.
const MIN_PASSES: usize = 3;

/// Whether the node is a walk that may run in isolated jobs, and gains by it.
pub fn is_worthwhile(recipe: &Recipe, index: usize) -> bool {
    let nodes = recipe.nodes();
    let inside = nodes[index + 1..].iter();
    let inside: Vec<_> = inside.take_while(|node| node.depth > 0).collect();
    let is_walk = match nodes[index].kind {
        NodeKind::Functions => true,
        NodeKind::CallGraph => nodes[index].spelling.starts_with("cgscc(devirt<"),
        _ => false,
    };
    let is_known = |node: &&crate::ir::Node| {
        let name = catalog::name_in(&node.spelling);
        match node.kind {
            NodeKind::Functions | NodeKind::Loops => true,
            NodeKind::Nested if node.depth == 1 => ON_COMPONENTS.contains(&name),
            // It has no name, and repeats `simple-loop-unswitch`.
            NodeKind::Nested if name.starts_with("extra-") => true,
            _ => {
                edges::is_pure(name) || name == "transform-warning" || name.starts_with("require<")
            }
        }
    };
    is_walk && nodes[index].depth == 0 && inside.len() >= MIN_PASSES && inside.iter().all(is_known)
}

/// The pass for the walk at `index`. `whole` is that walk, and `bodies` are its function pipelines.
pub fn transform(
    recipe: &Arc<Recipe>,
    index: usize,
    whole: Pipeline,
    mut bodies: Vec<Pipeline>,
) -> Definition {
    let nodes = recipe.nodes();
    let (name, work, together) = match nodes[index].kind {
        NodeKind::Functions => {
            let together = Together::Functions(bodies.remove(0));
            ("isolated-functions", Work::Functions, together)
        }
        _ => {
            let together = Together::CallGraph(OnModule::new(recipe, index, bodies));
            ("isolated-cgscc", Work::CallGraph, together)
        }
    };
    let inside = nodes[index + 1..].iter().take_while(|node| node.depth > 0);
    let walk = Walk {
        work,
        pipeline: whole,
        place: index,
        text: format!(
            "{} {:?} {:?}",
            recipe.text(),
            nodes[index],
            Vec::from_iter(inside)
        ),
    };
    Definition::transform(name, Isolated { walk, together })
        .described("Runs a walk on copies of the functions, on all cores and with the cache")
}

struct Isolated {
    walk: Walk,
    together: Together,
}

/// The same walk on the module itself.
enum Together {
    Functions(Pipeline),
    CallGraph(OnModule),
}

impl Transform for Isolated {
    type Unit = Module;

    fn declare(&self, deps: &mut Deps) {
        match &self.together {
            Together::Functions(body) => _ = deps.uses_foreign().walks(body.clone()),
            Together::CallGraph(pass) => pass.declare(deps),
        }
        deps.required();
    }

    fn run(&self, module: &mut Module, cx: &mut Context) -> Result<bool> {
        if incremental::optimize(module, &self.walk, cx) {
            forward_warnings(IrUnit::Module(module), cx);
            return Ok(true);
        }
        if let Together::CallGraph(pass) = &self.together {
            return pass.run(module, cx);
        }
        for function in module.functions_mut() {
            cx.walk(0, function)?;
            function.notify(Notice::Visited, cx)?;
        }
        module.notify(Notice::WalkEnds, cx).map(|()| false)
    }
}

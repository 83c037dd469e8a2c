//! A `loop(...)` or a `cgscc(...)` that the user wrote.
//!
//! The function pipelines of a `cgscc(...)` may hold passes that LLVM does not know. So LLVM gets
//! the element with a placeholder for each, and calls the manager back when it reaches one.

use std::sync::Arc;

use passdag::{Element, Pipeline, Result};

use super::spelling::{self, conventional, head, spelling};
use super::{parse_errors, pass, steps};
use crate::catalog;
use crate::ir::{Module, NodeKind, Recipe};

/// The recipe of `loop(BODY)` or `loop-mssa(BODY)`, and its text.
pub fn loops(
    module: &Module,
    element: &Element,
    body: &[Element],
) -> Result<(Arc<Recipe>, String)> {
    let expand = |text: &str| Recipe::expand(module, &format!("function({text})"));
    let mut inner = Vec::new();
    for pass in body {
        let check = |text: &str| expand(&format!("loop({text})")).map(drop);
        let found = spellings(pass, "loop").find(|text| check(text).is_ok());
        inner.push(found.ok_or_else(|| {
            let refusal = check(&spelling(pass)).expect_err("every spelling was refused");
            parse_errors::about_loop_pass(pass, &refusal)
        })?);
    }
    let text = format!("{}({})", head(element), inner.join(","));
    let recipe = expand(&text).map_err(|error| element.error(error))?;
    Ok((recipe, text))
}

/// The step for `cgscc(...)`, or for a `devirt<N>(...)` outside one.
pub fn call_graph(module: &Module, element: &Element) -> Result<Pipeline> {
    let mut bodies = Vec::new();
    let mut outline = outline(module, element, &mut bodies)?;
    if element.name() != "cgscc" {
        outline.for_llvm = format!("cgscc({})", outline.for_llvm);
        outline.for_plan = format!("cgscc({})", outline.for_plan);
    }
    let recipe = Recipe::expand(module, &outline.for_llvm).map_err(|error| element.error(error))?;
    let definition = pass::transform(&recipe, 0, bodies);
    Ok(definition.written(&outline.for_plan).into())
}

/// The texts of an element inside a `cgscc(...)`.
struct Outline {
    /// With a placeholder for each function pipeline.
    for_llvm: String,
    /// With the function pipelines as they were written.
    for_plan: String,
}

/// The texts of `element`, whose function pipelines go to `bodies`.
fn outline(module: &Module, element: &Element, bodies: &mut Vec<Pipeline>) -> Result<Outline> {
    match (&*spelling::name(element), element.nested()) {
        ("cgscc" | "devirt", Some(inner)) => {
            let inner = inner.iter().map(|inner| outline(module, inner, bodies));
            let inner: Vec<Outline> = inner.collect::<Result<_>>()?;
            let join = |text: fn(&Outline) -> &str| {
                let texts: Vec<&str> = inner.iter().map(text).collect();
                format!("{}({})", head(element), texts.join(","))
            };
            Ok(Outline {
                for_llvm: join(|inner| &inner.for_llvm),
                for_plan: join(|inner| &inner.for_plan),
            })
        }
        ("function", Some(body)) => {
            bodies.push(body.iter().cloned().collect());
            let body: Vec<String> = body.iter().map(spelling::names).collect();
            Ok(Outline {
                for_llvm: format!("{}(no-op-function)", head(element)),
                for_plan: format!("{}({})", head(element), body.join(",")),
            })
        }
        (name, _) => {
            let mut texts = spellings(element, "cgscc");
            if let Some(text) = texts.find(|text| is_call_graph_pass(module, text)) {
                return Ok(Outline {
                    for_llvm: text.clone(),
                    for_plan: text,
                });
            }
            if catalog::named(name).any(|entry| entry.level == "cgscc")
                && let Err(refusal) = Recipe::expand(module, &spelling(element))
                && let Some(error) = parse_errors::about(element, &refusal)
            {
                return Err(error);
            }
            if let Some(pass) = element.nested().and_then(call_graph_pass_in) {
                return Err(pass.error(format!(
                    "inside `cgscc(...)`, `{name}(...)` can hold only passes on a function; put it round the `cgscc(...)`"
                )));
            }
            // As in `opt`, a bare function pass gets a walk of its own.
            bodies.push(element.clone().into());
            Ok(Outline {
                for_llvm: "function(no-op-function)".to_owned(),
                for_plan: format!("function({})", spelling::names(element)),
            })
        }
    }
}

/// The first of `elements`, at any depth, that runs only on components of the call graph.
fn call_graph_pass_in(elements: &[Element]) -> Option<&Element> {
    elements.iter().find_map(|element| match element.nested() {
        Some(nested) => call_graph_pass_in(nested),
        None => {
            let name = spelling::name(element);
            let has = |level| catalog::named(&name).any(|entry| entry.level == level);
            (has("cgscc") && !has("function")).then_some(element)
        }
    })
}

/// The texts that `element` may mean inside an adaptor over `level`, the likeliest first. They are
/// those that it may mean outside one.
fn spellings(element: &Element, level: &str) -> impl Iterator<Item = String> {
    let (name, text) = (spelling::name(element), spelling(element));
    // A plugin's passes are in no list, so only LLVM's parser can tell how they are spelled.
    let respelled = format!(
        "{}{}",
        conventional(&name),
        text.get(name.len()..).unwrap_or("")
    );
    let is_analysis = catalog::named(&name).any(|entry| entry.is_analysis && entry.level == level);
    let required = is_analysis.then(|| format!("require<{text}>"));
    [text, respelled].into_iter().chain(required)
}

/// Whether LLVM runs `text` on components of the call graph.
fn is_call_graph_pass(module: &Module, text: &str) -> bool {
    Recipe::expand(module, &format!("cgscc({text})")).is_ok_and(|recipe| {
        let inner = recipe.nodes().get(1);
        inner.is_some_and(|node| node.kind == NodeKind::Nested)
    })
}

/// `function<eager-inv>(...)`. The manager itself knows the other forms of `function`.
pub fn eager_functions(element: &Element, body: &[Element]) -> Option<Pipeline> {
    let body: Pipeline = body.iter().cloned().collect();
    (head(element) == "function<eager-inv>")
        .then(|| steps::over_functions(body, true).written(&element.to_string()))
}

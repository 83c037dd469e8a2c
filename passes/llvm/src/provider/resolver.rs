//! Turns one element of a pipeline into steps, for the target of one module.

use std::borrow::Cow;

use passdag::{Element, Pipeline, Result};
use rustc_hash::FxHashMap;

use super::spelling::spelling;
use super::{adaptors, parse_errors, pass, steps};
use crate::catalog;
use crate::ir::{self, Module, NodeKind, Recipe};

/// Passes that read a file which one of LLVM's options names, and crash if it names none.
const NEEDS_OPTION: [(&str, &str); 2] = [
    ("ctx-prof-flatten-prethinlink", "use-ctx-profile"),
    ("print<ir2vec>", "ir2vec-vocab-path"),
];

/// The most elements whose steps one module remembers.
const MAX_REMEMBERED: usize = 1024;

/// The steps of the elements that a module has met, by the resolver's settings and then by their text.
///
/// A tuner's list names a few passes thousands of times. Building LLVM's objects for each mention
/// would cost several times as much as running them.
type Remembered = [FxHashMap<String, Pipeline>; 4];

#[derive(Clone, Copy)]
pub struct Resolver<'a> {
    pub module: &'a Module,
    /// Whether names such as `verify`, which LLVM has at several levels, mean the function's.
    pub in_function: bool,
    /// Whether the manager has a cache, so that walks run in isolated jobs.
    pub isolates: bool,
}

/// The steps of an element.
struct Steps {
    pipeline: Pipeline,
    /// Whether other mentions of the element may use the same pass objects.
    is_shareable: bool,
}

impl Resolver<'_> {
    /// The steps of `element`, or `None` if it is not LLVM's.
    pub fn resolve(self, element: &Element) -> Result<Option<Pipeline>> {
        let text = match (element.params(), element.nested()) {
            (None, None) => Cow::Borrowed(element.name()),
            _ => element.to_string().into(),
        };
        let place = usize::from(self.in_function) + 2 * usize::from(self.isolates);
        let known =
            (self.module).with_attached(|all: &mut Remembered| all[place].get(&*text).cloned());
        if known.is_some() {
            return Ok(known);
        }
        let Some(steps) = self.element(element)? else {
            return Ok(None);
        };
        if steps.is_shareable {
            self.module.with_attached(|all: &mut Remembered| {
                if all[place].len() == MAX_REMEMBERED {
                    all[place].clear();
                }
                all[place].insert(text.into(), steps.pipeline.clone());
            });
        }
        Ok(Some(steps.pipeline))
    }

    fn element(self, element: &Element) -> Result<Option<Steps>> {
        // The manager asks again with the usual spelling, once it has looked among its own passes.
        if super::spelling::name(element) != element.name() {
            return Ok(None);
        }
        match (element.name(), element.nested()) {
            ("function", Some(body)) => {
                Ok(adaptors::eager_functions(element, body).map(Steps::own))
            }
            ("cgscc" | "devirt", Some(_)) => Ok(Some(Steps {
                pipeline: adaptors::call_graph(self.module, element)?,
                is_shareable: has_only_llvms_passes(element),
            })),
            ("loop" | "loop-mssa", Some(body)) => {
                let (recipe, text) = adaptors::loops(self.module, element, body)?;
                Ok(Some(Steps::of(
                    &recipe,
                    steps::of_element(&recipe, &text, false),
                )))
            }
            (name @ ("cgscc" | "devirt" | "loop" | "loop-mssa"), None) => Err(element.error(
                format!("`{name}` needs passes in parentheses: `{name}(...)`"),
            )),
            (level @ ("O0" | "O1" | "O2" | "O3" | "Os" | "Oz"), None) => Err(element.error(
                format!("unknown pass `{level}`; did you mean `default<{level}>`?"),
            )),
            _ => self.single(element),
        }
    }

    /// A pass, an analysis or a named pipeline, whose level LLVM infers.
    fn single(self, element: &Element) -> Result<Option<Steps>> {
        if let Some(analysis) = self.analysis(element)? {
            return Ok(Some(analysis));
        }
        if steps::is_pipeline(element.name()) {
            self.module.note_profile_used();
        }
        let text = spelling(element);
        let as_function = self
            .in_function
            .then(|| Recipe::expand(self.module, &format!("function({text})")).ok());
        match (as_function.flatten()).map_or_else(|| Recipe::expand(self.module, &text), Ok) {
            Ok(recipe) => {
                refuse_certain_crash(element, &recipe)?;
                let steps = steps::of_element(&recipe, &text, self.isolates);
                Ok(Some(Steps::of(&recipe, steps)))
            }
            Err(refusal) => parse_errors::about(element, &refusal).map_or(Ok(None), Err),
        }
    }

    /// The bare name of an analysis computes it, as `require<NAME>` does.
    fn analysis(self, element: &Element) -> Result<Option<Steps>> {
        let name = element.name();
        if element.params().is_some() || !catalog::is_analysis(name) {
            return Ok(None);
        }
        let text = format!("require<{name}>");
        let on_function =
            self.in_function && catalog::named(name).any(|entry| entry.level == "function");
        let recipe = match on_function {
            true => Recipe::expand(self.module, &format!("function({text})"))?,
            false => Recipe::expand(self.module, &text)?,
        };
        let pipeline = match catalog::named(name).next().map(|entry| entry.level) {
            Some("module" | "function") => pass::analysis(name, recipe.clone()).into(),
            _ => steps::of_element(&recipe, &text, false),
        };
        Ok(Some(Steps::of(&recipe, pipeline)))
    }
}

fn has_only_llvms_passes(element: &Element) -> bool {
    match element.nested() {
        Some(nested) => nested.iter().all(has_only_llvms_passes),
        None => catalog::contains(element.name()),
    }
}

/// Refuses the passes that LLVM's parser accepts, though they would follow a null pointer.
fn refuse_certain_crash(element: &Element, recipe: &Recipe) -> Result<()> {
    let text = element.to_string();
    let is_for_machine_code = |spelling: &str| {
        let mut names = spelling.split(['<', '>', '(', ')', ',']);
        names.any(|name| name == "machine-function" || catalog::MACHINE_ONLY.contains(&name))
    };
    let mut nodes = recipe.nodes().iter();
    if nodes.any(|node| {
        !node.spelling.starts_with("invalidate<") && is_for_machine_code(&node.spelling)
    }) {
        return Err(element.error(format!(
            "`{text}` works on machine code, and pipelines run on IR"
        )));
    }
    match NEEDS_OPTION
        .iter()
        .find(|(pass, _)| *pass == spelling(element))
    {
        Some((_, option)) if !ir::is_option_given(option) => Err(element.error(format!(
            "`{text}` needs a file: give LLVM's option -{option}=FILE"
        ))),
        _ => Ok(()),
    }
}

impl Steps {
    /// Steps that hold other elements, which the manager looks up for each mention.
    fn own(pipeline: Pipeline) -> Self {
        Self {
            pipeline,
            is_shareable: false,
        }
    }

    /// LLVM's own passes keep nothing from one run to the next, but a plugin's may. The inliner's
    /// wrapper is the exception: where it stays whole, it uses up the passes inside it.
    fn of(recipe: &Recipe, pipeline: Pipeline) -> Self {
        let is_shareable = recipe.nodes().iter().all(|node| match node.kind {
            NodeKind::Functions | NodeKind::Loops | NodeKind::CallGraph => true,
            _ if node.spelling.contains("cgscc(inline") || node.spelling.contains("devirt<") => {
                false
            }
            _ => {
                let name = catalog::name_in(&node.spelling);
                catalog::contains(name)
                    || name.starts_with("require<")
                    || name.starts_with("invalidate<")
            }
        });
        Self {
            pipeline,
            is_shareable,
        }
    }
}

//! Runs the pipeline of clang, or of a link by lld, under the manager.
//!
//! A pass plugin gives [`join`] to the host. The host builds its pipeline as always, and then
//! calls a [`Successor`] in place of running it. Code generation stays the host's.

use std::sync::atomic::Ordering::Relaxed;

use passdag::{Context, Definition, Deps, Element, Pipeline, Result, Transform};

use crate::incremental;
use crate::ir::Module;
pub use crate::ir::takeover::{Declined, Job, Stage, Successor, before_code_generation, join};
use crate::provider::steps;

const LEVELS: [&str; 6] = ["O0", "O1", "O2", "O3", "Os", "Oz"];

/// Which passes a [`Job`] runs.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Choice<'a> {
    /// The host's own.
    Own,
    /// The same, for a manager with no tool attached. The passes leave out the edges that only
    /// graphs and reports show, so they are quicker to plan.
    OwnUnwatched,
    /// These in place of the host's optimizations. What the host's flags ask for besides still
    /// runs, such as sanitizers and profiles, and so do the passes that read a link's summary.
    ///
    /// The first `default<LEVEL>` among them, or `lto<LEVEL>` in a link, is the host's own pipeline
    /// for that level.
    Instead(&'a [Element]),
    /// As `Instead`, for a job that writes IR. The passes that only code generation needs, which
    /// inline `always_inline` functions and split coroutines, are left to a later run.
    InsteadForIr(&'a [Element]),
}

/// The passes of a [`Job`].
#[derive(Default)]
#[non_exhaustive]
pub struct Passes {
    /// The passes, for a manager of the job's module.
    pub pipeline: Pipeline,
    /// The same as text, which omits a few of the host's settings.
    pub text: String,
}

impl Job {
    /// Has [`passes`](Self::passes) run in isolated jobs, with the [cache](passdag::Cache) that
    /// their manager shares. If clang is to write an object, they generate it too, and the plugin
    /// must give clang [`before_code_generation`].
    pub fn set_incremental(&self) {
        self.is_incremental.set(true);
    }

    /// The passes to run on `module`, which is the job's. They can be had once.
    pub fn passes(&self, module: &Module, choice: Choice<'_>) -> Result<Passes> {
        let mut passes = self.chosen(module, choice)?;
        if self.is_incremental.get() && self.stage() == Stage::Compile {
            passes.pipeline = passes.pipeline.then(incremental::for_host(module));
        }
        Ok(passes)
    }

    fn chosen(&self, module: &Module, choice: Choice<'_>) -> Result<Passes> {
        if self.is_spent.replace(true) {
            return Err("the host's passes have been handed out already".into());
        }
        let mut passes = Passes::default();
        let (asked, after) = match choice {
            Choice::Own | Choice::OwnUnwatched => {
                let (recipe, text) = self.part(module, "own")?;
                let is_unwatched = matches!(choice, Choice::OwnUnwatched);
                recipe.is_unwatched.store(is_unwatched, Relaxed);
                passes.push(steps::of_recipe(&recipe, self.is_incremental.get()), &text);
                return Ok(passes);
            }
            Choice::Instead(asked) => (asked, "after"),
            Choice::InsteadForIr(asked) => (asked, "after-for-ir"),
        };
        let is_link = self.stage() == Stage::Link;
        let mut levels = asked.iter().map(|element| level_of(element, is_link));
        let own = (0..asked.len()).find_map(|at| Some((at, levels.next()??)));
        if let Some((at, level)) = own {
            passes.add(&asked[..at]);
            passes.add_part(self, module, level)?;
            passes.add(&asked[at + 1..]);
        } else {
            let before = match asked {
                [] => "before-nothing",
                _ => "before",
            };
            passes.add_part(self, module, before)?;
            // Without the link's summary, the user's own lowering of type tests would be wrong.
            if is_link && asked.iter().any(lowers_type_tests) {
                passes.add_part(self, module, after)?;
                passes.add(asked);
            } else {
                passes.add(asked);
                passes.add_part(self, module, after)?;
            }
        }
        // A release of clang verifies nothing, and would turn invalid IR into an object.
        let verify = Definition::transform("verify-output", VerifyOutput)
            .described("Checks the IR before the host generates code from it");
        passes.pipeline = passes.pipeline.then(verify);
        Ok(passes)
    }
}

impl Passes {
    fn add(&mut self, elements: &[Element]) {
        for element in elements {
            self.push(element.clone().into(), &element.to_string());
        }
    }

    fn add_part(&mut self, job: &Job, module: &Module, name: &str) -> Result<()> {
        let (recipe, text) = job.part(module, name)?;
        if !recipe.nodes().is_empty() {
            // Another thread can build the host's pipeline for a level again, but not a cutting.
            let isolates = job.is_incremental.get() && (name == "own" || LEVELS.contains(&name));
            self.push(steps::of_recipe(&recipe, isolates), &text);
        }
        Ok(())
    }

    fn push(&mut self, pipeline: Pipeline, text: &str) {
        self.pipeline = std::mem::take(&mut self.pipeline).then(pipeline);
        if !self.text.is_empty() {
            self.text.push(',');
        }
        self.text.push_str(text);
    }
}

/// The level of an element that names the host's kind of pipeline.
fn level_of(element: &Element, is_link: bool) -> Option<&'static str> {
    let name = if is_link { "lto" } else { "default" };
    let is_named = element.name().eq_ignore_ascii_case(name) && element.nested().is_none();
    let level = element.params().filter(|_| is_named)?;
    LEVELS
        .into_iter()
        .find(|known| known.eq_ignore_ascii_case(level))
}

fn lowers_type_tests(element: &Element) -> bool {
    let name = element.name().to_lowercase();
    let mut nested = element.nested().unwrap_or_default().iter();
    name.contains("lto") || name == "lowertypetests" || nested.any(lowers_type_tests)
}

struct VerifyOutput;

impl Transform for VerifyOutput {
    type Unit = Module;

    fn declare(&self, deps: &mut Deps) {
        deps.required().preserves_all();
    }

    fn run(&self, module: &mut Module, _: &mut Context) -> Result<bool> {
        module.verify().map_err(|fault| {
            format!("an earlier pass left invalid IR, and --verify-after all finds which: {fault}")
        })?;
        Ok(false)
    }
}

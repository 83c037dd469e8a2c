//! The passes as the guests of clang or opt.

use std::cell::Cell;
use std::ffi::CStr;

use passdag::Manager;
use passdag_llvm::host::Guest;
use passdag_llvm::sys::prelude::LLVMValueRef;
use passdag_llvm::{Module, trial};

use crate::ir::Body;
use crate::pipeline::with_params;
use crate::settings::{is_exempt, is_exempt_name};
use crate::shortlist::{Treatment, is_promising, treatment};

/// Holds the parameters of `vectorize` for a host that takes no pipeline, as clang does not.
const PARAMETERS: &str = "PASSDAG_VECTORIZE";
/// The percentage of a module's instructions that are tried, unless `share=` gives another.
const SHARE: usize = 6;
/// The search in a module that has more candidates than a few.
const QUICK_EFFORT: usize = 20;

/// What a pass plugin hands to [`passdag_llvm::host::join`]. It adds `vectorize` to `-O2` and
/// `-O3`, and lets `opt -passes` name `vectorize` and `move-memory`.
#[derive(Debug)]
#[non_exhaustive]
pub struct Plugin;

thread_local! {
    /// The treatment of the function that was offered last.
    static TREATMENT: Cell<Treatment> = const { Cell::new(Treatment::Thorough) };
}

fn name_of(pipeline: &str) -> &str {
    pipeline.split('<').next().unwrap_or(pipeline)
}

/// The pass that the host runs before its vectorizers.
const TRY: &str = "vec-try";

impl Guest for Plugin {
    const BEFORE_VECTORIZERS: &'static CStr = c"vec-try";

    fn knows(pipeline: &str) -> bool {
        matches!(
            name_of(pipeline),
            "vectorize" | "move-memory" | "vec-emit" | TRY
        )
    }

    fn wants(pipeline: &str, function: LLVMValueRef) -> bool {
        Body::offered(function).is_none_or(|body| match name_of(pipeline) {
            // If the parameters are wrong, `run` says so.
            _ if pipeline == TRY => parameters().map_or(true, |(_, share)| {
                TREATMENT.set(treatment(body, share));
                if TREATMENT.get() == Treatment::OverAllowance {
                    let mut located = body
                        .instructions()
                        .filter(|each| each.source_line().is_some());
                    let why =
                        "not tried: denser functions have used up this file's allowance (`share=`)";
                    located
                        .next()
                        .inspect(|at| at.remark(c"passdag-vectorize", false, why));
                }
                matches!(TREATMENT.get(), Treatment::Quick | Treatment::Thorough)
            }),
            "vec-emit" | TRY => is_promising(body) && !is_exempt(body),
            _ => !is_exempt_name(&body.name()),
        })
    }

    fn run(pipeline: &str, module: Module) -> Result<(), String> {
        let text = match pipeline.strip_prefix("vectorize") {
            // A function pass cannot run the inliner, but it can do the rest.
            Some(params) => format!(
                "function-simplification<O3>,default-part<prepare>,{TRY}{params},vec-finish"
            ),
            None if pipeline == TRY => {
                let mut words = parameters()?.0;
                let Some((loops, true)) = module.functions().first().map(trial::host_vectorizers)
                else {
                    return Ok(());
                };
                let defaults = [
                    // What the host's own vectorizers do to a NaN is no reason to be slower than they are.
                    ("exact-copies", Some("no-exact-copies".to_owned())),
                    ("loops", (!loops).then(|| "no-loops".to_owned())),
                    (
                        "effort",
                        (TREATMENT.get() == Treatment::Quick)
                            .then(|| format!("effort={QUICK_EFFORT}")),
                    ),
                ];
                for (name, default) in defaults {
                    if !words.iter().any(|word| word.contains(name)) {
                        words.extend(default);
                    }
                }
                with_params(TRY, &words.join(";"))
            }
            None if pipeline == "vec-emit" => with_params(pipeline, &parameters()?.0.join(";")),
            None => pipeline.to_owned(),
        };
        let mut manager = Manager::new(module);
        let outcome = manager.run(format!("function({text})").as_str());
        outcome
            .map(drop)
            .map_err(|error| format!("passdag: {error}"))
    }
}

/// The parameters that are for the passes, and the value of `share=`.
fn parameters() -> Result<(Vec<String>, usize), String> {
    let text = std::env::var(PARAMETERS).unwrap_or_default();
    let (mut words, mut share) = (Vec::new(), SHARE);
    for word in text
        .split(';')
        .map(str::trim)
        .filter(|word| !word.is_empty())
    {
        match word.strip_prefix("share=").map(str::parse) {
            Some(Ok(percent @ ..=100)) => share = percent,
            Some(_) => {
                return Err(format!(
                    "passdag: `{word}` in {PARAMETERS} is not a percentage from 0 to 100"
                ));
            }
            None => words.push(word.to_owned()),
        }
    }
    Ok((words, share))
}

//! The passes as the guests of clang or opt.

use std::ffi::CStr;

use passdag::Manager;
use passdag_llvm::Module;
use passdag_llvm::host::Guest;
use passdag_llvm::sys::prelude::LLVMValueRef;

use crate::classify::arithmetic;
use crate::ir::Body;
use crate::pipeline::with_params;
use crate::settings::is_exempt_name;

/// Holds the parameters of `vectorize` for a host that takes no pipeline, as clang does not.
const PARAMETERS: &str = "PASSDAG_VECTORIZE";

/// What a pass plugin hands to [`passdag_llvm::host::join`]. It adds `vectorize` to `-O2` and
/// `-O3`, and lets `opt -passes` name `vectorize` and `move-memory`.
#[derive(Debug)]
#[non_exhaustive]
pub struct Plugin;

fn name_of(pipeline: &str) -> &str {
    pipeline.split('<').next().unwrap_or(pipeline)
}

impl Guest for Plugin {
    const BEFORE_VECTORIZERS: &'static CStr = c"vec-emit";

    fn knows(pipeline: &str) -> bool {
        matches!(name_of(pipeline), "vectorize" | "move-memory" | "vec-emit")
    }

    fn wants(pipeline: &str, function: LLVMValueRef) -> bool {
        Body::offered(function).is_none_or(|body| {
            !is_exempt_name(&body.name())
                && (name_of(pipeline) != "vec-emit"
                    || body.instructions().any(|each| arithmetic(each).is_some()))
        })
    }

    fn run(pipeline: &str, module: Module) -> Result<(), String> {
        let text = match pipeline.strip_prefix("vectorize") {
            // A function pass cannot inline, but it can do the rest.
            Some(params) => format!("function-simplification<O3>,vec-emit{params},vec-finish"),
            None if pipeline == "vec-emit" => with_params(
                pipeline,
                std::env::var(PARAMETERS).unwrap_or_default().trim(),
            ),
            None => pipeline.to_owned(),
        };
        let mut manager = Manager::new(module);
        let outcome = manager.run(format!("function({text})").as_str());
        outcome
            .map(drop)
            .map_err(|error| format!("passdag: {error}"))
    }
}

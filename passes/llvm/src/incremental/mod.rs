//! Compiles a module in isolated jobs, on all cores and with the manager's cache.
//!
//! Module passes run on the module itself. For each long walk over functions, for the inliner's
//! walk and for code generation, the module is cut into [pieces](piece). A job is a few of them, and
//! their hashes are its key. A job whose key is not stored runs on a module that is made of those
//! pieces alone, under a manager of its own thread. Its result is read back from its bytes in either
//! case, so neither the cache nor the number of threads can show in the output.

mod call_graph;
mod code;
mod functions;
mod groups;
mod job;
mod join;
mod piece;
mod pool;
mod program;
mod schedule;
mod settings;
mod threads;

use passdag::{Cause, Context, Definition, Deps, Pipeline, Result, Transform, Unit};

use crate::ir::Module;
use crate::ir::isolate::{self, Obstacle, Work};

/// A walk that is to run in isolated jobs.
pub struct Walk {
    pub work: Work,
    /// The walk, for a job's module.
    pub pipeline: Pipeline,
    /// Its place in the pipeline that LLVM built.
    pub place: usize,
    /// That pipeline's name, and the walk's passes with their parameters.
    pub text: String,
}

/// Runs the walk in isolated jobs. If it cannot, an event says why, and the answer is false.
pub fn optimize(module: &mut Module, walk: &Walk, cx: &Context) -> bool {
    let ran = match walk.work {
        Work::CallGraph => call_graph::run(module, walk, cx),
        _ => functions::run(module, walk, cx),
    };
    or_together(ran, module, cx).is_some()
}

/// The module's object, from isolated jobs. If that cannot be, an event says why.
pub fn object(module: &mut Module, cx: &Context) -> Option<Vec<u8>> {
    or_together(code::run(module, cx), module, cx)
}

/// The pass that generates clang's object, or no pass if clang is to write something else.
pub fn for_host(module: &Module) -> Pipeline {
    if !settings::host_writes_object(module) {
        return Pipeline::default();
    }
    Definition::transform("isolated-code", CodeForHost)
        .described("Generates clang's object in parts, on all cores and with the cache")
        .into()
}

fn or_together<T>(result: Result<T, Obstacle>, module: &Module, cx: &Context) -> Option<T> {
    let report = |reason: Obstacle| {
        cx.report_lookup(Module::KIND, &module.name(), Cause::Together(reason.into()));
    };
    result.map_err(report).ok()
}

struct CodeForHost;

impl Transform for CodeForHost {
    type Unit = Module;

    fn declare(&self, deps: &mut Deps) {
        deps.required().preserves_all();
    }

    fn run(&self, module: &mut Module, cx: &mut Context) -> Result<bool> {
        if let Some(object) = object(module, cx) {
            isolate::leave_object_for_host(&object);
        }
        Ok(false)
    }
}

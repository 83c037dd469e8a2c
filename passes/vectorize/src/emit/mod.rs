//! Replaces each run by the code that was extracted for it.

mod integers;
mod program;
mod restore_order;

use passdag::{Context, Deps, Result, Transform};
use passdag_llvm::Function;
use rustc_hash::FxHashSet;

use crate::checkpoint::is_on_trial;
use crate::extract::Extract;
use crate::extract::code::{Action, Program};
use crate::ir::{Body, Builder, Value};
use crate::machine::Machine;
use crate::remark::{defer_remark, remark};
use crate::runs::Runs;
use crate::scalar::Run;
use crate::settings::stage;
use restore_order::restore_order;

stage!(transform Emit, "vec-emit", "Replaces runs of arithmetic by the vector code extracted for them");

impl Transform for Emit {
    type Unit = Function;

    fn declare(&self, deps: &mut Deps) {
        deps.needs_with::<Runs>(&self.0.early_text())
            .needs_with::<Extract>(&self.0.text());
    }

    fn run(&self, function: &mut Function, cx: &mut Context) -> Result<bool> {
        // A pass that wrongly claims to preserve the runs would have us edit the wrong instructions.
        let first = cx.get::<Runs>()?.first();
        if first.is_some_and(|run| run.fingerprint != function.hash()) {
            return Err("the function has changed since `vec-runs`, though no pass said so".into());
        }
        let body = Body::of(function);
        let originals: Vec<Value> = body.instructions().collect();
        let (mut replaced, mut scalar_runs, mut remarked) =
            (Vec::new(), Vec::new(), FxHashSet::default());
        for (run, program) in cx.get::<Runs>()?.iter().zip(*cx.get::<Extract>()?) {
            if self.0.print {
                let result = program.map_or_else(
                    |why| format!("  nothing: {why}\n"),
                    |program| program.text(run),
                );
                cx.print(format!(
                    "e-graph input in `{}`:\n{run}e-graph result:\n{result}",
                    function.name()
                ));
            }
            let mut operations = run.operations().map(|scalar| originals[scalar.at as usize]);
            let first = operations.next().expect("a run has an operation");
            let first = [first]
                .into_iter()
                .chain(operations)
                .find(|each| each.source_line().is_some())
                .unwrap_or(first);
            match program {
                Ok(program) => {
                    let machine = Machine::of(function, self.0.width);
                    program::emit(body, &machine, &originals, run, program);
                    if is_on_trial(function, cx) {
                        let builder = Builder::new(body);
                        builder.before(originals[run.end as usize]).locate(first);
                        defer_remark(body, &builder, &summary(run, program), run.mixes_copies());
                    } else {
                        remark(
                            cx,
                            function,
                            first,
                            true,
                            &format!("vectorized {}", summary(run, program)),
                        );
                    }
                    replaced.extend(run.members);
                }
                Err(why) => {
                    // An unrolled loop may leave many runs on one line.
                    if remarked.insert((first.source_line(), *why)) {
                        remark(
                            cx,
                            function,
                            first,
                            false,
                            &format!("not vectorized: {why}"),
                        );
                    }
                    scalar_runs.push(run);
                }
            }
        }
        // A run's end may be a load of the next, so that moves only once the run is in place.
        let mut reordered = false;
        for run in scalar_runs {
            reordered |= restore_order(&Builder::new(body), run, &originals);
        }
        // A run ends at the first instruction of the next, so none is erased before all are built.
        replaced
            .iter()
            .rev()
            .for_each(|&member: &u32| originals[member as usize].erase());
        if self.0.width > 256 && !replaced.is_empty() {
            body.allow_wide_vectors();
            cx.changed_interface();
        }
        Ok(reordered || !replaced.is_empty())
    }
}

fn summary(run: &Run<'_>, program: &Program<'_>) -> String {
    let vectors = program.instructions.iter().filter(|each| {
        each.lanes > 1 && matches!(each.action, Action::Arithmetic(_) | Action::Flip(_))
    });
    let bits = vectors
        .clone()
        .map(|each| usize::from(each.lanes) * each.element.bits())
        .max()
        .unwrap_or(0);
    format!(
        "{} operations into {} of up to {bits} bits",
        run.operations().count(),
        vectors.count(),
    )
}

//! From the instruction DAG to the CFG. On a phase that is past that, a transform here warns, and
//! an analysis has an empty result that says why.

use std::collections::BTreeMap;

use passdag::{Analysis, Context, Deps, Diagnostic, Result, Scope, Transform, register};

use super::{Reached, as_json};
use crate::error::about;
use crate::ir::{DagPhase, Form, Method, Phase};
use crate::stages::{
    implied_edges, kinds, lower, markers, partition, prune, reduce, schedule, unset,
};

/// The phase as a DAG. If it has been lowered, the user is told that the pass comes too late.
fn dag_or_warn<'p>(phase: &'p mut Phase, cx: &Context) -> Option<&'p mut DagPhase> {
    match &mut phase.form {
        Form::Dag(phase) => Some(phase),
        Form::Cfg(phase) => {
            let name = &phase.header.name;
            let text = format!(
                "phase {name:?}: the pass comes too late and does nothing, since the DAG is a CFG by now"
            );
            let note = "name it before `leap-cfg`, and before any pass that needs the CFG";
            cx.report(Diagnostic::warning(text).with_note(note));
            None
        }
    }
}

/// Implements `Analysis::print` and `Analysis::json` for an analysis of the DAG.
macro_rules! of_dag {
    () => {
        as_json!();

        fn print(&self, output: &Self::Output<'_>, phase: &Phase) -> String {
            match phase.dag() {
                Some(_) => format!("{output:?}"),
                None => "none: it comes too late, since the DAG is a CFG by now".into(),
            }
        }
    };
}

pub(super) struct Prune;
register!(transform Prune, "leap-prune", "Drops the statements that a phase's roots do not lead to");

impl Transform for Prune {
    type Unit = Phase;

    fn declare(&self, deps: &mut Deps) {
        deps.pure().in_set::<Reached>().preserves_set::<Reached>();
    }

    fn run(&self, phase: &mut Phase, cx: &mut Context) -> Result<bool> {
        let Some(DagPhase { header, dag, .. }) = dag_or_warn(phase, cx) else {
            return Ok(false);
        };
        let dropped = prune::prune(dag);
        cx.count("statements dropped", dropped.len());
        for id in &dropped {
            cx.applied(|| about(&header.name, id, "dropped, since no root leads to it"));
        }
        // A write may be among what has gone, as when `depends_on` lacks an id.
        for warning in unset::unset_reads(phase) {
            cx.warn(warning);
        }
        Ok(!dropped.is_empty())
    }
}

pub(super) struct Kinds {
    overrides: BTreeMap<String, String>,
}
register!(transform Kinds, "leap-kinds",
    "Infers kinds, vector lengths and signatures; `state.n=int` or `func.f=vector:slow` sets one",
    new: |params| Ok(Kinds { overrides: params.pairs().into_iter().collect() }));

impl Transform for Kinds {
    type Unit = Method;

    fn declare(&self, deps: &mut Deps) {
        // A statement that never runs is no evidence.
        deps.needs::<Prune>().required();
        deps.in_set::<Reached>().preserves_set::<Reached>();
    }

    fn run(&self, method: &mut Method, _: &mut Context) -> Result<bool> {
        kinds::infer_kinds(method, &self.overrides)
    }
}

struct Markers;
register!(transform Markers, "leap-markers", "Gives the DAG one entry and one exit");

impl Transform for Markers {
    type Unit = Phase;

    fn declare(&self, deps: &mut Deps) {
        deps.needs::<Prune>()
            .pure()
            .in_set::<Reached>()
            .preserves_set::<Reached>();
    }

    fn run(&self, phase: &mut Phase, cx: &mut Context) -> Result<bool> {
        Ok(dag_or_warn(phase, cx).is_some_and(|phase| markers::add_markers(&mut phase.dag)))
    }
}

struct ImpliedEdges;
register!(analysis ImpliedEdges, "leap-implied-edges", "The unconditional edges that a longer path implies");

impl Analysis for ImpliedEdges {
    type Unit = Phase;
    type Output<'h> = implied_edges::ImpliedEdges<'h>;
    of_dag!();

    fn run<'h>(&self, phase: &Phase, cx: &Scope<'h, Self>) -> Result<Self::Output<'h>> {
        Ok(phase
            .dag()
            .map(|dag| implied_edges::implied_edges(dag, cx.heap()))
            .unwrap_or_default())
    }
}

struct Reduce;
register!(transform Reduce, "leap-reduce", "Reduces the unconditional edges transitively");

impl Transform for Reduce {
    type Unit = Phase;

    fn declare(&self, deps: &mut Deps) {
        // The exit's edges to the roots may be implied too.
        deps.needs::<Markers>().needs::<ImpliedEdges>();
        deps.pure().in_set::<Reached>().preserves_set::<Reached>();
    }

    fn run(&self, phase: &mut Phase, cx: &mut Context) -> Result<bool> {
        let implied = cx.get::<ImpliedEdges>()?;
        cx.count("edges dropped", implied.0.len());
        Ok(dag_or_warn(phase, cx).is_some_and(|phase| reduce::reduce(&mut phase.dag, implied)))
    }
}

struct Partition;
register!(analysis Partition, "leap-partition", "The DAG's runs of straight-line code");

impl Analysis for Partition {
    type Unit = Phase;
    type Output<'h> = partition::Partition<'h>;
    of_dag!();

    fn declare(&self, deps: &mut Deps) {
        // An implied edge would cut a run short.
        deps.needs::<Reduce>();
    }

    fn run<'h>(&self, phase: &Phase, cx: &Scope<'h, Self>) -> Result<Self::Output<'h>> {
        Ok(phase
            .dag()
            .map(|dag| partition::partition(dag, cx.heap()))
            .unwrap_or_default())
    }
}

struct Schedule {
    copies: bool,
}
register!(analysis Schedule, "leap-schedule", "The order of the runs, with their execute-once flags",
    new: |params| Ok(Schedule { copies: params.switch("copies")?.unwrap_or(true) }));

impl Analysis for Schedule {
    type Unit = Phase;
    type Output<'h> = schedule::Schedule<'h>;
    of_dag!();

    fn declare(&self, deps: &mut Deps) {
        deps.needs::<Partition>();
    }

    fn run<'h>(&self, phase: &Phase, cx: &Scope<'h, Self>) -> Result<Self::Output<'h>> {
        let partition = cx.get::<Partition>()?;
        Ok(phase
            .dag()
            .map(|dag| schedule::schedule(dag, partition, self.copies, cx.heap()))
            .unwrap_or_default())
    }
}

pub(super) struct Cfg {
    copies: bool,
}
register!(transform Cfg, "leap-cfg",
    "Replaces the DAG by a control-flow graph; with `no-copies`, shared code is always jumped to",
    new: |params| Ok(Cfg { copies: params.switch("copies")?.unwrap_or(true) }));

impl Transform for Cfg {
    type Unit = Phase;

    fn declare(&self, deps: &mut Deps) {
        deps.needs::<Partition>()
            .needs_with::<Schedule>(if self.copies { "" } else { "no-copies" });
        // Inferred from the DAG, the interface does not depend on what the optimizer removes.
        deps.after::<Kinds>();
        deps.required()
            .in_set::<Reached>()
            .preserves_set::<Reached>();
    }

    fn run(&self, phase: &mut Phase, cx: &mut Context) -> Result<bool> {
        // The default also runs as a prerequisite after `no-copies`, and then asks for nothing new.
        if !self.copies {
            dag_or_warn(phase, cx);
        }
        let (partition, schedule) = (cx.get::<Partition>()?, cx.get::<Schedule>()?);
        Ok(phase.lower(|dag| lower::lower(dag, partition, schedule)))
    }
}

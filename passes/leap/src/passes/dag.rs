//! From the instruction DAG to the CFG. On a phase that is past that, these passes do nothing.

use std::collections::BTreeMap;

use passdag::{Analysis, Context, Deps, Result, Scope, Transform, register};

use super::{Reached, as_json};
use crate::error::about;
use crate::ir::{Method, Phase};
use crate::stages::{
    implied_edges, kinds, lower, markers, partition, prune, reduce, schedule, unset,
};

pub(super) struct Prune;
register!(transform Prune, "leap-prune", "Drops the statements that a phase's roots do not lead to");

impl Transform for Prune {
    type Unit = Phase;

    fn declare(&self, deps: &mut Deps) {
        deps.pure().in_set::<Reached>().preserves_set::<Reached>();
    }

    fn run(&self, phase: &mut Phase, cx: &mut Context) -> Result<bool> {
        let Some(dropped) = phase.dag_mut().map(prune::prune) else {
            return Ok(false);
        };
        cx.count("statements dropped", dropped.len());
        for id in &dropped {
            cx.applied(|| about(&phase.name, id, "dropped, since no root leads to it"));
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

    fn run(&self, phase: &mut Phase, _: &mut Context) -> Result<bool> {
        Ok(phase.dag_mut().is_some_and(markers::add_markers))
    }
}

struct ImpliedEdges;
register!(analysis ImpliedEdges, "leap-implied-edges", "The unconditional edges that a longer path implies");

impl Analysis for ImpliedEdges {
    type Unit = Phase;
    type Output<'h> = implied_edges::ImpliedEdges<'h>;
    as_json!();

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
        Ok(phase
            .dag_mut()
            .is_some_and(|dag| reduce::reduce(dag, implied)))
    }
}

struct Partition;
register!(analysis Partition, "leap-partition", "The DAG's runs of straight-line code");

impl Analysis for Partition {
    type Unit = Phase;
    type Output<'h> = partition::Partition<'h>;
    as_json!();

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
    as_json!();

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
        Ok(lower::lower(
            phase,
            cx.get::<Partition>()?,
            cx.get::<Schedule>()?,
        ))
    }
}

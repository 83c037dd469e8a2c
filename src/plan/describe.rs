//! A plan as plain data, for printing and drawing.

use std::sync::Arc;

use super::{Action, Free, Schedule, Stage, Step};
use crate::graph::Graph;
use crate::pipeline::Order;
use crate::{Cause, Role};

/// What a pipeline would do.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Plan {
    /// The pipeline with its nesting written out. It parses back to the same plan.
    pub text: String,
    /// The steps on the root unit, in order. A prerequisite runs only where it is not valid.
    pub steps: Vec<PlannedStep>,
}

/// A step of a [`Plan`]: a pass, a walk over nested units or a `fixpoint`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PlannedStep {
    /// The pass's name; `fixpoint`, `bottom-up` or `top-down`; or for another walk, the kind of unit that it goes through.
    pub name: Arc<str>,
    /// The pass's name with its parameters.
    pub text: Arc<str>,
    /// The pass's sort, or `None` for a walk or a `fixpoint`.
    pub role: Option<Role>,
    /// The kind of unit that it, or a walk's body, runs on.
    pub level: &'static str,
    /// Why it is in the plan.
    pub cause: Cause,
    /// The steps nested in it.
    pub body: Vec<PlannedStep>,
    /// The passes whose heaps are freed right after it.
    pub frees: Vec<Arc<str>>,
    /// The kinds of unit whose [foreign caches](crate::Deps::uses_foreign) no later step reaches.
    pub frees_foreign: Vec<&'static str>,
    /// For a walk: the names of the only units that it visits, or none if it visits all.
    pub only: Vec<String>,
    /// For a walk: the names of the units that it passes over.
    pub except: Vec<String>,
}

impl Plan {
    /// The steps that are passes, at any depth, in order.
    pub fn passes(&self) -> Vec<&PlannedStep> {
        let (mut passes, mut stack) = (Vec::new(), Vec::from_iter(self.steps.iter().rev()));
        while let Some(step) = stack.pop() {
            passes.extend(step.role.map(|_| step));
            stack.extend(step.body.iter().rev());
        }
        passes
    }
}

impl Schedule<'_> {
    pub(crate) fn describe(&self, graph: &Graph) -> Plan {
        Plan {
            text: self.text.clone(),
            steps: describe_stages(graph, &self.stages),
        }
    }
}

fn describe_stages(graph: &Graph, stages: &[Stage<'_>]) -> Vec<PlannedStep> {
    let mut described: Vec<PlannedStep> = Vec::new();
    for stage in stages {
        for step in stage.jobs.iter().flat_map(|job| job.steps()) {
            match &step.action {
                Action::Segment(segment) => described.extend(describe_stages(graph, &segment.body)),
                _ => described.extend(describe_step(graph, step, graph[stage.kind].unit.name)),
            }
            add_frees(graph, &mut described, &step.frees);
        }
        add_frees(graph, &mut described, &stage.frees);
    }
    described
}

fn describe_step(graph: &Graph, step: &Step<'_>, outer: &'static str) -> Option<PlannedStep> {
    let group = |name: &str, level| (name.into(), name.into(), None, level);
    let (name, text, role, level) = match &step.action {
        Action::Pass(pass) => {
            let def = &pass.node.def;
            (
                def.name.clone(),
                def.text.clone(),
                Some(def.role),
                def.unit.name,
            )
        }
        Action::Walk(walk) => match (walk.order, graph[walk.kind].unit.name) {
            (Order::Listed, level) => group(level, level),
            (order, level) => group(order.name(), level),
        },
        Action::Fixpoint { .. } => group("fixpoint", outer),
        Action::Require(_) | Action::Segment(_) => return None,
    };
    let body = step
        .bodies()
        .iter()
        .flat_map(|body| describe_stages(graph, body))
        .collect();
    Some(PlannedStep {
        name,
        text,
        role,
        level,
        cause: step.cause.clone(),
        body,
        frees: Vec::new(),
        frees_foreign: Vec::new(),
        except: match &step.action {
            Action::Walk(walk) => walk.filter.except.clone(),
            _ => Vec::new(),
        },
        only: match &step.action {
            Action::Walk(walk) => walk.filter.only.clone(),
            _ => Vec::new(),
        },
    })
}

fn add_frees(graph: &Graph, described: &mut [PlannedStep], frees: &[Free<'_>]) {
    let Some(step) = described.last_mut() else {
        return;
    };
    for free in frees {
        match *free {
            Free::Heap(node) => step.frees.push(node.name().clone()),
            Free::Foreign(kind) => step.frees_foreign.push(graph[kind].unit.name),
        }
    }
}

//! A plan as plain data, for printing and drawing.

use std::sync::Arc;

use super::{Action, Free, PassStep, Schedule, Stage, Step, each_pass};
use crate::graph::{Graph, Node};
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
    /// The passes whose heaps go here already if it changes its unit, since it does not preserve them.
    pub invalidates: Vec<Arc<str>>,
    /// Whether it is there only for a form that earlier steps have set up and preserved. It then runs
    /// only if those steps were skipped.
    pub is_repeat: bool,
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
            steps: describe_stages(graph, &self.stages, &mut Known::default()),
        }
    }
}

/// What holds at one place in a plan, if each transform before it has changed its unit.
#[derive(Clone, Default)]
struct Known<'g> {
    forms: Vec<&'g Node>,
    heaps: Vec<&'g Node>,
}

impl<'g> Known<'g> {
    fn holds(&self, form: &Node) -> bool {
        self.forms.iter().any(|known| known.id == form.id)
    }

    fn drop_forms(&mut self, graph: &Graph, pass: &Node) {
        if matches!(pass.def.role, Role::Transform | Role::Lowering) {
            (self.forms).retain(|form| {
                graph
                    .surely_preserved(pass, form.kind, &[])
                    .keeps(form.slot)
            });
        }
    }

    /// Notes a run of `pass`, and gives the heaps that its change drops.
    fn run(&mut self, graph: &Graph, pass: &PassStep<'g>) -> Vec<Arc<str>> {
        let node = pass.node;
        self.drop_forms(graph, node);
        let is_dropped = |heap: &mut &Node| {
            node.def.role == Role::Transform
                && !graph.preserved(node, heap.kind, &[]).keeps(heap.slot)
        };
        let dropped = self.heaps.extract_if(.., is_dropped);
        let dropped = dropped.map(|heap| heap.name().clone()).collect();
        if !node.is_analysis() && !node.flags.fleeting && !pass.may_gate && !self.holds(node) {
            self.forms.push(node);
        }
        if node.has_heap() && self.heaps.iter().all(|heap| heap.id != node.id) {
            self.heaps.push(node);
        }
        dropped
    }
}

fn describe_stages<'g>(
    graph: &Graph,
    stages: &[Stage<'g>],
    known: &mut Known<'g>,
) -> Vec<PlannedStep> {
    let mut described: Vec<PlannedStep> = Vec::new();
    for stage in stages {
        for job in stage.jobs.iter() {
            let forms = job.step.ensures();
            let is_repeat =
                !job.requested && !forms.is_empty() && forms.iter().all(|form| known.holds(form));
            let (start, before) = (described.len(), is_repeat.then(|| known.clone()));
            for step in job.steps() {
                let level = graph[stage.kind].unit.name;
                match &step.action {
                    Action::Segment(segment) => {
                        described.extend(describe_stages(graph, &segment.body, known))
                    }
                    _ => described.extend(describe_step(graph, step, level, known)),
                }
                add_frees(graph, &mut described, &step.frees, known);
            }
            if let Some(before) = before {
                *known = before;
                described[start..]
                    .iter_mut()
                    .for_each(|step| step.is_repeat = true);
            }
        }
        add_frees(graph, &mut described, &stage.frees, known);
    }
    described
}

fn describe_step<'g>(
    graph: &Graph,
    step: &Step<'g>,
    outer: &'static str,
    known: &mut Known<'g>,
) -> Option<PlannedStep> {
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
    // A body that may run many times, or on only some units, cannot be counted on to run just once.
    let runs_once = match &step.action {
        Action::Walk(walk) => walk.filter.is_empty(),
        _ => role.is_some_and(|role| role != Role::Transform),
    };
    for body in step.bodies().iter().filter(|_| !runs_once) {
        each_pass(body, &mut |pass| known.drop_forms(graph, pass.node));
    }
    let lasting = (!runs_once && !step.bodies().is_empty()).then(|| known.forms.clone());
    let body = (step.bodies().iter()).flat_map(|body| describe_stages(graph, body, known));
    let body = body.collect();
    if let Some(lasting) = lasting {
        known.forms = lasting;
    }
    Some(PlannedStep {
        name,
        text,
        role,
        level,
        cause: step.cause.clone(),
        body,
        frees: Vec::new(),
        invalidates: step
            .pass()
            .map_or(Vec::new(), |pass| known.run(graph, pass)),
        is_repeat: false,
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

fn add_frees(
    graph: &Graph,
    described: &mut [PlannedStep],
    frees: &[Free<'_>],
    known: &mut Known<'_>,
) {
    let Some(step) = described.last_mut() else {
        return;
    };
    for free in frees {
        match *free {
            Free::Heap(node) => {
                known.heaps.retain(|heap| heap.id != node.id);
                step.frees.push(node.name().clone());
            }
            Free::Foreign(kind) => step.frees_foreign.push(graph[kind].unit.name),
        }
    }
}

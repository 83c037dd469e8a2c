//! Plans one stage: enables what its goals need, recursively, and puts it all in order.
//!
//! Each goal and each needed transform becomes a job, with the analyses that it needs right
//! before it. So needed transforms run before needed analyses.

use rustc_hash::FxHashMap;

use super::order::{self, Vertex};
use super::prerequisites::{Inputs, Need, Prerequisites, Task, TaskKey, identity};
use super::{Action, Job, PassStep, Planner, Sequence, Stage, Step, each_pass};
use crate::bits::{Bits, Mask};
use crate::graph::{Call, Filter, Item, Node, NodeId, Route};
use crate::pipeline::Order;
use crate::{Cause, Result, Role, Skipping};

/// Past this many jobs, a stage is taken to repeat without comparing each pair of them.
const MAX_COMPARED: usize = 32;

/// What a job does.
#[derive(Clone)]
pub(super) enum Goal<'g> {
    Call(&'g Call),
    Node(NodeId),
    /// A lowering that another pass needs, whose product lies beside its unit.
    Lower(NodeId),
    Walk(Group<'g>),
    /// One stage on each child.
    Together(Route, Vec<&'g Call>),
    Fixpoint(usize, &'g [Item]),
    /// A walk that makes these valid in each child.
    OnChildren(Task),
    /// The step that such a walk runs on one child.
    Require(Task),
}

/// Passes that go through some nested units together.
#[derive(Clone)]
pub(super) struct Group<'g> {
    pub(super) route: Route,
    pub(super) filter: &'g Filter,
    pub(super) order: Order,
    pub(super) items: Vec<&'g Item>,
}

impl Goal<'_> {
    /// The way to its units, if it is a walk.
    pub(super) fn route(&self) -> Option<Route> {
        match self {
            Self::Walk(Group { route, .. }) | Self::Together(route, _) => Some(*route),
            Self::OnChildren(task) => task[0].route,
            Self::Lower(_) => Some(Route::Lowered),
            _ => None,
        }
    }

    /// The passes that a walk is there for, each once.
    pub(super) fn named(&self) -> Vec<NodeId> {
        let mut nodes = Vec::new();
        match self {
            Self::Walk(group) => (group.items.iter())
                .for_each(|item| Item::collect_nodes(std::slice::from_ref(item), &mut nodes)),
            Self::Together(_, calls) => {
                calls.iter().for_each(|call| call.collect_nodes(&mut nodes))
            }
            Self::OnChildren(task) => nodes.extend(task.iter().map(|need| need.node)),
            _ => {}
        }
        let mut seen = Bits::default();
        nodes.retain(|node| seen.insert(node.index()));
        nodes
    }
}

/// A job before it has its place.
struct Draft<'g> {
    goal: Goal<'g>,
    needs: Vec<Need>,
    /// `None` for a goal of the stage, or else the pass that needs it.
    needed_by: Option<NodeId>,
}

impl<'g> Planner<'g> {
    /// Appends a stage of `goals` to `sequence`, and gives the text of those that are groups.
    pub(super) fn schedule(
        &mut self,
        goals: Vec<Goal<'g>>,
        sequence: &mut Sequence<'g>,
    ) -> Result<Vec<String>> {
        let (depth, kind) = (self.depth(), self.kind());
        let mut drafts = Vec::new();
        for goal in goals {
            drafts.push(Draft {
                needs: self.goal_needs(&goal, depth)?,
                goal,
                needed_by: None,
            });
        }
        let is_simple = match &drafts[..] {
            [only] => self
                .prerequisites(&only.needs, depth, &sequence.known_valid)?
                .forms()
                .next()
                .is_none(),
            _ => false,
        };
        let mut places = FxHashMap::default();
        if !is_simple {
            drafts = self.enable(drafts, depth, &mut places)?;
        }

        let (mut jobs, mut texts) = (Vec::new(), Vec::new());
        for draft in &drafts {
            jobs.push(self.job(draft, &places, sequence, &mut texts)?);
        }
        let may_repeat = may_repeat(&jobs);
        sequence.stages.push(Stage {
            kind,
            jobs: jobs.into(),
            may_repeat,
            frees: Vec::new(),
        });
        Ok(texts)
    }

    fn goal_needs(&self, goal: &Goal<'g>, depth: usize) -> Result<Vec<Need>> {
        // Forms that are set up for all children beforehand still hold for the walk's first step.
        let first = match goal {
            Goal::Call(call) => {
                let mut nodes = Vec::new();
                call.collect_nodes(&mut nodes);
                return self.pass_needs(call.node, &nodes[1..], false, depth);
            }
            Goal::Node(node) => return self.pass_needs(*node, &[], false, depth),
            Goal::Require(task) => return Ok(task.clone()),
            Goal::OnChildren(task) => return self.task_needs(task, depth),
            // The stages of these are planned later, each with its own prerequisites.
            Goal::Fixpoint(..) | Goal::Lower(_) => return Ok(Vec::new()),
            _ if goal.route() == Some(Route::Nested) || self.starts_segment(goal) => {
                return Ok(Vec::new());
            }
            Goal::Walk(group) => match group.items.first() {
                Some(Item::Passes(calls)) if group.filter.is_empty() => calls.iter().collect(),
                _ => Vec::new(),
            },
            Goal::Together(_, calls) => calls.clone(),
        };
        let mut nodes = goal.named();
        nodes.retain(|&node| self.depth_of(node) > Some(depth));
        // Any unit may read a sibling's facts, so their forms must hold before the first visit.
        let mut needs = self.needs_from_below(self.fact_needs(&nodes), depth, true);
        needs.retain(|need| !self.graph[need.node].flags.fleeting);
        needs.extend(self.needs_from_below(
            nodes.into_iter().map(Need::of).collect(),
            depth,
            false,
        ));
        needs.extend(self.setup_needs(&Vec::from_iter(first.iter().map(|call| call.node)), depth));
        Ok(needs)
    }

    /// Adds the forms that `drafts` need, and sorts them all. `places` gets where each ends up.
    fn enable(
        &self,
        mut drafts: Vec<Draft<'g>>,
        depth: usize,
        places: &mut FxHashMap<TaskKey, usize>,
    ) -> Result<Vec<Draft<'g>>> {
        drafts.retain(|draft| match draft.goal {
            Goal::Call(call) => places.insert(identity(&[Need::of(call.node)]), 0).is_none(),
            _ => true,
        });
        // The search stops at requested analyses, which have jobs of their own.
        let mut requested = Bits::default();
        for (index, draft) in drafts.iter().enumerate() {
            if let Goal::Call(call) = draft.goal {
                places.insert(identity(&[Need::of(call.node)]), index);
                let node = &self.graph[call.node];
                node.is_analysis().then(|| requested.insert(node.slot));
            }
        }

        let mut vertices = Vec::new();
        while let Some(draft) = drafts.get(vertices.len()) {
            let found = self.prerequisites(&draft.needs, depth, &requested)?;
            let passes = self.passes_of(&draft.goal);
            let mut needs = draft.needs.clone();
            for (task, _) in &found.analyses {
                needs.extend(self.task_needs(task, depth)?);
            }
            let on_goals = needs
                .iter()
                .filter(|need| self.graph[need.node].is_analysis());
            let mut waits_for: Vec<usize> = on_goals
                .filter_map(|need| places.get(&identity(&[Need::of(need.node)])).copied())
                .collect();
            for form in found.forms() {
                let index = *places.entry(identity(form)).or_insert(drafts.len());
                if index == drafts.len() {
                    let (goal, needed_by) = (self.goal_of(form, depth), Some(form[0].by));
                    drafts.push(Draft {
                        goal,
                        needs: self.task_needs(form, depth)?,
                        needed_by,
                    });
                }
                waits_for.push(index);
            }
            if let Goal::Together(..) = drafts[vertices.len()].goal {
                waits_for.extend(self.walks_needed(&passes, &drafts));
            }
            vertices.push(Vertex { passes, waits_for });
        }
        let (drafts, ranks) = permute(drafts, &order::sort(vertices, self.policy.shuffle)?);
        places.values_mut().for_each(|place| *place = ranks[*place]);
        Ok(drafts)
    }

    /// Where a `run(...)` is split into walks, the other walks whose passes `passes` need.
    fn walks_needed(&self, passes: &[&Node], drafts: &[Draft<'g>]) -> Vec<usize> {
        let mut needed = self
            .graph
            .reachable(passes.iter().map(|pass| pass.id).collect());
        needed.retain(|&id| passes.iter().all(|pass| pass.id != id));
        let is_needed = |index: &usize| match &drafts[*index].goal {
            Goal::Together(_, calls) => calls.iter().any(|call| needed.contains(&call.node)),
            _ => false,
        };
        (0..drafts.len()).filter(is_needed).collect()
    }

    fn goal_of(&self, task: &Task, depth: usize) -> Goal<'g> {
        match self.depth_of(task[0].node) == Some(depth) {
            true if self.graph.lowers_beside(&self.graph[task[0].node]) => {
                Goal::Lower(task[0].node)
            }
            true => Goal::Node(task[0].node),
            false => Goal::OnChildren(task.clone()),
        }
    }

    fn passes_of(&self, goal: &Goal<'g>) -> Vec<&'g Node> {
        let graph = self.graph;
        match goal {
            Goal::Call(Call { node, .. }) | Goal::Node(node) | Goal::Lower(node) => {
                vec![&graph[*node]]
            }
            Goal::Together(_, calls) => calls.iter().map(|call| &graph[call.node]).collect(),
            Goal::OnChildren(task) => task.iter().map(|need| &graph[need.node]).collect(),
            Goal::Walk(..) | Goal::Fixpoint(..) | Goal::Require(_) => Vec::new(),
        }
    }

    fn job(
        &mut self,
        draft: &Draft<'g>,
        places: &FxHashMap<TaskKey, usize>,
        sequence: &mut Sequence<'g>,
        texts: &mut Vec<String>,
    ) -> Result<Job<'g>> {
        let (depth, requested) = (self.depth(), draft.needed_by.is_none());
        let mut found = self.prerequisites(&draft.needs, depth, &sequence.known_valid)?;
        // Setting up a form may break what was known to be valid.
        if (!requested || found.forms().next().is_some()) && !sequence.known_valid.is_empty() {
            sequence.known_valid.clear();
            found = self.prerequisites(&draft.needs, depth, &sequence.known_valid)?;
        }
        let Prerequisites { analyses, inputs } = found;
        let vertices = analyses.iter().map(|(task, inputs)| Vertex {
            passes: task.iter().map(|need| &self.graph[need.node]).collect(),
            waits_for: inputs.analyses.clone(),
        });
        let order = order::sort(vertices.collect(), self.policy.shuffle)?;
        let (analyses, ranks) = permute(analyses, &order);
        let step = |action, cause, inputs: &Inputs| Step {
            action,
            cause,
            needs: inputs.analyses.iter().map(|&index| ranks[index]).collect(),
            forms: inputs
                .forms
                .iter()
                .map(|form| places[&identity(form)])
                .collect(),
            frees: Vec::new(),
        };

        let mut steps = Vec::new();
        for (task, inputs) in &analyses {
            let mut action = self.action(&self.goal_of(task, depth), false, &mut Vec::new())?;
            if let Action::Pass(pass) = &mut action {
                pass.optional = task[0].lazy;
            }
            steps.push(step(action, self.needed_by(task[0].by), inputs));
        }
        let cause = draft
            .needed_by
            .map_or(self.cause.clone(), |by| self.needed_by(by));
        let named = requested && matches!(draft.goal, Goal::Call(_));
        let step = step(self.action(&draft.goal, named, texts)?, cause, &inputs);
        let job = Job::new(requested, steps, step);
        self.update_known_valid(&job, &draft.needs, sequence);
        Ok(job)
    }

    fn needed_by(&self, by: NodeId) -> Cause {
        Cause::NeededBy(self.graph[by].name().clone())
    }

    /// `named` says whether the pipeline names the pass, which only then may be skipped.
    fn action(
        &mut self,
        goal: &Goal<'g>,
        named: bool,
        texts: &mut Vec<String>,
    ) -> Result<Action<'g>> {
        let graph = self.graph;
        let (node, own) = match goal {
            Goal::Call(call) => (&graph[call.node], call.own.as_deref()),
            Goal::Node(node) => (&graph[*node], None),
            Goal::Require(task) => {
                return Ok(Action::Require(
                    task.iter().map(|n| &graph[n.node]).collect(),
                ));
            }
            _ => {
                let (action, text) = match (goal, goal.route()) {
                    (Goal::Fixpoint(rounds, body), _) => self.fixpoint(*rounds, body)?,
                    _ if self.starts_segment(goal) => self.segment(goal)?,
                    (_, route) => self.walk(route.expect("any other goal is a walk"), goal)?,
                };
                texts.extend(
                    (!matches!(goal, Goal::OnChildren(_) | Goal::Lower(_))).then_some(text),
                );
                return Ok(action);
            }
        };
        let (flags, role, name) = (node.flags, node.def.role, node.name());
        if self.policy.query && role != Role::Analysis {
            let message = format!("a query runs only analyses, and it would have to run `{name}`");
            return Err(crate::Error::of(crate::ErrorKind::MissingForm, message));
        }
        self.check_lowering(node)?;
        self.check_ancestors(node.id)?;
        let lowers = self.lowers_to(node.id).is_some();

        let outer = std::mem::replace(&mut self.cause, Cause::Inside(name.clone()));
        let mut bodies = Vec::new();
        for body in own.map_or(&node.bodies, |object| &object.bodies) {
            let inner = match role {
                Role::Pipeline => self.body(body)?,
                _ => self.inside(self.walked_kind(node.id, body)?, |planner| {
                    planner.body(body)
                })?,
            };
            bodies.push(inner.stages);
        }
        self.cause = outer;
        if role == Role::Lowering {
            self.note_lowering(node)?;
        }

        let skipping = match self.policy.skipping {
            Skipping::Never => false,
            Skipping::WhereCheap => flags.detection.is_exact() || self.in_fixpoint,
            Skipping::Always => true,
        };
        let repeatable =
            role == Role::Transform && flags.pure && !flags.stateful && !node.has_heap();
        let may_idle = named && skipping && repeatable;
        // Later passes were checked against the properties that this one provides.
        let optional_role = matches!(role, Role::Transform | Role::Pipeline)
            && !lowers
            && node.rule.provides.is_empty();
        Ok(Action::Pass(PassStep {
            node,
            pass: &**own.map_or(&node.def.pass, |object| &object.pass),
            is_transform: role == Role::Transform,
            transient: own.is_some(),
            bodies,
            keeps: graph.preserved(node, node.kind, &[]),
            has_bookkeeping: node.has_heap()
                || node.inputs.is_tracked
                || !flags.detection.is_exact(),
            may_idle,
            may_gate: named && self.policy.gated && optional_role && !flags.required,
            in_fixpoint: self.in_fixpoint,
            optional: false,
        }))
    }

    /// Notes what is sure to be valid after `job`.
    fn update_known_valid(&self, job: &Job<'g>, needs: &[Need], sequence: &mut Sequence<'g>) {
        let (known_valid, pass) = (&mut sequence.known_valid, job.step.pass());
        let mut changes = false;
        for body in job.step.bodies() {
            each_pass(body, &mut |pass| changes |= !pass.node.is_analysis());
        }
        let voids_claims = |pass: &PassStep| {
            !pass.node.flags.detection.is_exact() || pass.node.def.role == Role::Lowering
        };
        if !job.requested || changes || pass.is_some_and(voids_claims) {
            known_valid.clear();
        }
        let Some(pass) = pass.filter(|pass| job.requested && pass.node.def.role != Role::Lowering)
        else {
            return;
        };
        let node = pass.node;
        if !node.is_analysis() && !changes && !voids_claims(pass) {
            if !pass.may_idle && !pass.may_gate {
                let own = needs
                    .iter()
                    .filter(|need| !need.lazy)
                    .map(|need| &self.graph[need.node]);
                for need in own.filter(|need| need.kind == node.kind && !need.flags.fleeting) {
                    known_valid.insert(need.slot);
                }
            }
            if !pass.keeps.keeps_all() && !known_valid.is_empty() {
                known_valid.retain(&self.graph.without_orphans(pass.keeps.clone(), node.kind));
            }
        }
        if !pass.may_gate && !node.flags.fleeting && self.kind() == node.kind {
            known_valid.insert(node.slot);
        }
    }
}

/// `values` in `order`, and the new place of each.
fn permute<T>(values: Vec<T>, order: &[usize]) -> (Vec<T>, Vec<usize>) {
    let mut ranks = vec![0; order.len()];
    order
        .iter()
        .enumerate()
        .for_each(|(rank, &index)| ranks[index] = rank);
    let mut ranked: Vec<(usize, T)> = ranks.iter().copied().zip(values).collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    (ranked.into_iter().map(|(_, value)| value).collect(), ranks)
}

/// Whether a form could be missing when its turn comes, which sends the stage back to set it up.
fn may_repeat(jobs: &[Job<'_>]) -> bool {
    fn forms<'b>(job: &'b Job<'_>) -> impl Iterator<Item = usize> + 'b {
        job.steps().flat_map(|step| &step.forms).copied()
    }
    let is_chain = jobs
        .iter()
        .enumerate()
        .all(|(at, job)| forms(job).all(|form| form + 1 == at));
    let goals = jobs.iter().filter(|job| job.requested).count();
    if is_chain && goals == 1 || jobs.iter().all(|job| forms(job).next().is_none()) {
        return false;
    }
    let others = &jobs[..jobs.len() - 1];
    let via_analysis = jobs
        .iter()
        .flat_map(|job| &job.analyses)
        .any(|step| !step.forms.is_empty());
    let keeps = |a: &Job, b: &Job| match (a.step.pass(), b.step.pass()) {
        (Some(a), Some(b)) if a.bodies.is_empty() && a.node.flags.detection.is_exact() => {
            a.node.is_analysis() || a.node.id == b.node.id || Mask::keeps(&a.keeps, b.node.slot)
        }
        _ => false,
    };
    via_analysis
        || jobs.len() > MAX_COMPARED
        || !others.iter().all(|a| others.iter().all(|b| keeps(a, b)))
}

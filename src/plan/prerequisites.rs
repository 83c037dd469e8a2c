//! Finds what one step needs: the analyses to compute before it, and the forms to set up first.
//!
//! Each unit's plan sees only its own kind of unit. What a pass needs of nested units becomes one
//! task, a walk. What passes in a walk need of the units above them is needed by the walk.

use rustc_hash::FxHashMap;

use super::{Planner, error};
use crate::bits::Bits;
use crate::graph::{NodeId, Route};
use crate::{Edge, Result, Role};

/// One edge to be satisfied.
#[derive(Clone, Copy)]
pub(super) struct Need {
    pub(super) node: NodeId,
    pub(super) by: NodeId,
    /// Reached through `may-need`, so it sets up no form.
    pub(super) lazy: bool,
    /// In a task for nested units, the way to them.
    pub(super) route: Option<Route>,
}

impl Need {
    /// Stands for `node` itself, to start a search from it.
    pub(super) fn of(node: NodeId) -> Self {
        let (by, lazy, route) = (node, false, None);
        Self {
            node,
            by,
            lazy,
            route,
        }
    }
}

/// The needs that one step satisfies: one of this unit, or several of the nested units, which are
/// then all analyses or all forms.
pub(super) type Task = Vec<Need>;

#[derive(Default)]
pub(super) struct Prerequisites {
    pub(super) analyses: Vec<(Task, Inputs)>,
    /// What the step itself reads.
    pub(super) inputs: Inputs,
}

#[derive(Default)]
pub(super) struct Inputs {
    /// Indices into [`Prerequisites::analyses`].
    pub(super) analyses: Vec<usize>,
    pub(super) forms: Vec<Task>,
}

impl Prerequisites {
    pub(super) fn forms(&self) -> impl Iterator<Item = &Task> {
        let inputs = self.analyses.iter().map(|(_, inputs)| inputs);
        [&self.inputs]
            .into_iter()
            .chain(inputs)
            .flat_map(|inputs| &inputs.forms)
    }
}

/// What makes two tasks the same.
pub(super) type TaskKey = (Option<Route>, Vec<NodeId>);

pub(super) fn identity(task: &[Need]) -> TaskKey {
    (task[0].route, nodes(task))
}

fn nodes(needs: &[Need]) -> Vec<NodeId> {
    needs.iter().map(|need| need.node).collect()
}

impl Planner<'_> {
    /// Follows `needs` through analyses, and stops at forms and at the slots in `given`.
    pub(super) fn prerequisites(
        &self,
        needs: &[Need],
        depth: usize,
        given: &Bits,
    ) -> Result<Prerequisites> {
        let mut found = Found::default();
        let inputs = self.inputs(needs, depth, given, &mut found);
        while let Some(index) = found.unexplored.pop() {
            let needs = self.task_needs(&found.analyses[index].0, depth)?;
            found.analyses[index].1 = self.inputs(&needs, depth, given, &mut found);
        }
        Ok(Prerequisites {
            analyses: found.analyses,
            inputs,
        })
    }

    fn inputs(&self, needs: &[Need], depth: usize, given: &Bits, found: &mut Found) -> Inputs {
        let (mut inputs, mut results_below, mut forms_below) = (Inputs::default(), vec![], vec![]);
        for &need in needs {
            let (node, its_depth) = (&self.graph[need.node], self.depth_of(need.node));
            let own = its_depth == Some(depth);
            if its_depth < Some(depth) || own && given.contains(node.slot) {
                continue;
            }
            let need = Need {
                route: None,
                ..need
            };
            match (node.is_analysis(), own) {
                (true, true) => inputs.analyses.push(found.add(vec![need])),
                (true, false) => results_below.push(need),
                _ if need.lazy || self.policy.query => {}
                (false, true) => inputs.forms.push(vec![need]),
                (false, false) => forms_below.push(need),
            }
        }
        for below in [&mut results_below, &mut forms_below] {
            below.sort_by_key(|need| (&self.graph[need.node].def.text, need.node, need.lazy));
            below.dedup_by_key(|need| need.node);
        }
        (inputs.analyses).extend(self.by_route(&results_below).map(|task| found.add(task)));
        match self.conflict(&nodes(&forms_below), depth) {
            true => (inputs.forms).extend(forms_below.chunks(1).flat_map(|one| self.by_route(one))),
            false => inputs.forms.extend(self.by_route(&forms_below)),
        }
        inputs
    }

    /// One task for each walk that it takes to satisfy `needs` of nested units.
    fn by_route(&self, needs: &[Need]) -> impl Iterator<Item = Task> {
        self.routes_to(&nodes(needs)).into_iter().map(|way| {
            let taking = needs.iter().filter(|need| self.leads_to(way, need.node));
            let route = Some(way);
            taking.map(|&need| Need { route, ..need }).collect()
        })
    }

    /// What must be valid before `task` starts.
    pub(super) fn task_needs(&self, task: &[Need], depth: usize) -> Result<Vec<Need>> {
        let first = task[0];
        // The prerequisites of such a lowering are planned with it, so that they are skipped with it.
        if self.graph[first.node].kind == self.kind()
            && self.graph.lowers_beside(&self.graph[first.node])
        {
            return Ok(Vec::new());
        }
        if self.depth_of(first.node) == Some(depth) {
            return self.pass_needs(first.node, &[], first.lazy, depth);
        }
        let hoist_forms = self.graph[first.node].is_analysis();
        let mut needs = self.needs_from_below(task.to_vec(), depth, hoist_forms);
        if !hoist_forms {
            needs.extend(self.setup_needs(&nodes(task), depth));
        }
        Ok(needs)
    }

    /// The forms that `passes` need of the children, if setting them up may drop something that
    /// those passes read of the unit at `depth`.
    pub(super) fn setup_needs(&self, passes: &[NodeId], depth: usize) -> Vec<Need> {
        if !self.footprint(passes, depth).needs_setup_walk() {
            return Vec::new();
        }
        let edges = passes.iter().flat_map(|&by| {
            let eager = self.graph[by]
                .reads
                .iter()
                .filter(|read| read.edge.is_eager());
            eager.map(move |read| Need {
                by,
                ..Need::of(read.node)
            })
        });
        let mut needs = self.needs_from_below(edges.collect(), depth, true);
        needs.retain(|need| !self.graph[need.node].flags.fleeting);
        needs
    }

    /// What must be valid before the pass `id` starts. `steps` are those of its own object.
    pub(super) fn pass_needs(
        &self,
        id: NodeId,
        steps: &[NodeId],
        lazy: bool,
        depth: usize,
    ) -> Result<Vec<Need>> {
        let (mut needs, mut below, mut asked) = (Vec::new(), Vec::new(), Vec::new());
        let walks = self.graph[id].def.role == crate::Role::Transform;
        let steps = steps.iter().map(|&step| (Edge::Contains, step));
        for (edge, node) in self.graph.successors(id).chain(steps) {
            let need = Need {
                by: id,
                lazy: lazy || edge == Edge::MayNeed,
                ..Need::of(node)
            };
            match (edge, self.depth_of(node)) {
                (Edge::Contains, _) => below.extend(walks.then_some(need)),
                (_, None) => self.check_other_ir(need)?,
                // The walk that this pass is part of sees to those.
                (Edge::Callees | Edge::Callers, _) => {}
                (Edge::MayNeed, its_depth) => {
                    below.extend((its_depth > Some(depth)).then_some(need));
                    asked.extend((its_depth == Some(depth)).then_some(node));
                }
                (_, its_depth) if its_depth <= Some(depth) && self.lowers_to(node).is_some() => {
                    return Err(self.unreachable(need));
                }
                _ => needs.push(need),
            }
        }
        // Facts cannot be computed on demand, one child at a time.
        let facts = self
            .fact_needs(&[nodes(&below), asked].concat())
            .into_iter();
        let is_child = |need: &Need| {
            self.graph
                .forward(self.kind())
                .any(|k| k == self.graph[need.node].kind)
        };
        needs.extend(facts.filter(is_child).map(|need| Need {
            by: id,
            lazy,
            ..need
        }));
        needs.extend(self.needs_from_below(below, depth, false));
        Ok(needs)
    }

    /// An edge to a pass over another IR is satisfied only if it is the lowering that led here.
    fn check_other_ir(&self, need: Need) -> Result<()> {
        let led_here = |root| root == self.chain[self.base] || self.lowered.contains(&root);
        match self.lowers_to(need.node).is_some_and(led_here) {
            true => Ok(()),
            false => Err(self.unreachable(need)),
        }
    }

    fn unreachable(&self, need: Need) -> crate::Error {
        let (by, node) = (&self.graph[need.by].def, &self.graph[need.node].def);
        let level = self.level(self.base);
        error(format!(
            "`{}` needs `{}`, whose IR is not this {level}'s when it runs",
            by.name, node.name
        ))
    }

    /// What the passes in `stack`, which are over nested units, need of the unit at `depth`. With
    /// `hoist_forms`, the forms that they need of nested units are part of the answer.
    pub(super) fn needs_from_below(
        &self,
        mut stack: Vec<Need>,
        depth: usize,
        hoist_forms: bool,
    ) -> Vec<Need> {
        if !hoist_forms && self.graph[self.chain[depth]].read_from_below.is_empty() {
            return Vec::new();
        }
        let (mut needs, mut seen) = (Vec::new(), Bits::default());
        while let Some(need) = stack.pop() {
            let (by, is_form) = (need.node, !self.graph[need.node].is_analysis());
            let Some(its_depth) = self.depth_of(by).filter(|&d| d >= depth) else {
                continue;
            };
            if !seen.insert(2 * by.index() + usize::from(need.lazy)) || is_form && need.lazy {
                continue;
            }
            if its_depth == depth || hoist_forms && is_form {
                // A walk over lowered units makes them itself.
                let is_made = its_depth == depth && self.graph[by].def.role == Role::Lowering;
                needs.extend((!is_made).then_some(need));
                continue;
            }
            let lowerings = self.implied_lowerings(by, depth);
            let lowerings = &lowerings[if hoist_forms {
                lowerings.len().max(1) - 1
            } else {
                0
            }..];
            let implied = lowerings.iter().map(|&lowering| (Edge::Needs, lowering));
            for (edge, node) in self.graph.successors(by).chain(implied) {
                stack.push(Need {
                    by,
                    lazy: need.lazy || edge == Edge::MayNeed,
                    ..Need::of(node)
                });
            }
        }
        needs
    }

    /// If `node` runs on a lowered unit, and that is seen from the unit at `depth`: the lowerings
    /// that make it, unless the pipeline names others.
    pub(super) fn implied_lowerings(&self, node: NodeId, depth: usize) -> &[NodeId] {
        let (graph, node) = (self.graph, &self.graph[node]);
        let lowerings = &graph[node.kind].made_by[..];
        let is_source = |&first: &NodeId| graph.within(self.chain[depth], graph[first].kind);
        let is_lowered =
            lowerings.first().is_some_and(is_source) && graph.is_beside(self.chain[depth], node);
        if is_lowered { lowerings } else { &[] }
    }
}

#[derive(Default)]
struct Found {
    analyses: Vec<(Task, Inputs)>,
    indices: FxHashMap<TaskKey, usize>,
    unexplored: Vec<usize>,
}

impl Found {
    fn add(&mut self, task: Task) -> usize {
        let index = *self
            .indices
            .entry(identity(&task))
            .or_insert(self.analyses.len());
        match self.analyses.get_mut(index) {
            None => self.analyses.push((task, Inputs::default())),
            // It is wanted in earnest after all, so its forms count.
            Some((known, _)) if known[0].lazy && !task[0].lazy => *known = task,
            Some(_) => return index,
        }
        self.unexplored.push(index);
        index
    }
}

//! Plans one walk: its body, the facts that its units read of each other, and who may run it.

use super::prerequisites::{Need, Task};
use super::schedule::Goal;
use super::{Action, Facts, Planner, Sequence, Stage, Walk, each_pass, error};
use crate::bits::Bits;
use crate::graph::{Filter, KindId, Node, NodeId, Route};
use crate::pipeline::Order;
use crate::{Cause, Edge, Result, Role};

impl<'g> Planner<'g> {
    /// Plans a goal that takes `route`, and gives its action and its text.
    pub(super) fn walk(&mut self, route: Route, goal: &Goal<'g>) -> Result<(Action<'g>, String)> {
        let (graph, outer) = (self.graph, (self.base, self.policy.root_only));
        let (filter, order) = match goal {
            Goal::Walk(group) => (group.filter, group.order),
            _ => (Filter::ALL, Order::Listed),
        };
        let kind = match route {
            Route::Child(kind) => kind,
            Route::Nested => self.kind(),
            Route::Lowered => {
                (self.base, self.policy.root_only) = (self.chain.len(), false);
                self.beside[&self.chain].kind
            }
        };
        let (named, earlier) = (goal.named(), self.beside.clone());
        let (inner, end) = self.inside(kind, |planner| {
            let mut inner = planner.walk_body(goal)?;
            let is_consumed = planner
                .beside
                .get(&planner.chain)
                .is_some_and(|it| it.consumed_by.is_some());
            if order != Order::Listed && !is_consumed {
                planner.restore_forms(&named, &mut inner)?;
            }
            Ok((inner, planner.kind()))
        })?;
        (self.base, self.policy.root_only) = outer;
        let text = inner.text.join(",");
        let text = match order {
            _ if route == Route::Lowered => text,
            Order::Listed => format!("{}{filter}({text})", graph[kind].unit.name),
            _ => format!("{}{filter}({text})", order.name()),
        };
        if route == Route::Lowered {
            (self.beside.entry(self.chain.clone())).and_modify(|beside| beside.kind = end);
        } else if !filter.is_empty() {
            // Only some units were lowered, so a later walk lowers each anew.
            let new = self
                .beside
                .extract_if(|chain, _| !earlier.contains_key(chain));
            if let Some(by) = new.filter_map(|(_, beside)| beside.consumed_by).min() {
                return Err(error(format!(
                    "`{}` takes its units apart, so it must run on all of them; leave out `only` and \
                     `except`, or have it declare `keeps_source`",
                    graph[by].name()
                )));
            }
        }

        let mut passes = Vec::new();
        each_pass(&inner.stages, &mut |pass| passes.push(pass.node));
        let facts = self.facts(kind, &passes, goal);
        if let (Route::Lowered, Some(fact)) = (route, facts.all().next()) {
            return Err(error(format!(
                "a unit that is lowered by itself has no siblings, so `{}` cannot be read of them; \
                 read a fact of the source in the lowering",
                fact.name()
            )));
        }
        let ids = |passes: &[&Node]| Vec::from_iter(passes.iter().map(|pass| pass.id));
        let mut reaches = Bits::default();
        if passes.iter().any(|pass| pass.inputs.is_tracked) {
            (graph.reachable(ids(&passes)).iter()).for_each(|id| _ = reaches.insert(id.index()));
        }
        let walk = Walk {
            route,
            kind,
            filter,
            order,
            ensures: match goal {
                Goal::OnChildren(_) => named.iter().map(|&id| &graph[id]).collect(),
                _ => Vec::new(),
            },
            is_serial: self.keeps_state(&passes) || self.holds_unsendable(kind),
            is_query: self.is_query,
            results: results(&inner.stages).filter(|_| !graph[kind].is_recursive()),
            facts,
            reaches,
            body: inner.stages,
        };
        Ok((Action::Walk(Box::new(walk)), text))
    }

    fn walk_body(&mut self, goal: &Goal<'g>) -> Result<Sequence<'g>> {
        let mut inner = Sequence::default();
        match goal {
            Goal::Walk(group) => self.items(&group.items, &mut inner)?,
            Goal::Together(_, calls) => self.together(calls.clone(), &mut inner)?,
            Goal::OnChildren(task) => self.require(task.clone(), &mut inner)?,
            _ => unreachable!("it is no walk"),
        }
        Ok(inner)
    }

    /// Appends a stage that makes all of `task` valid.
    fn require(&mut self, mut task: Task, sequence: &mut Sequence<'g>) -> Result<()> {
        let graph = self.graph;
        while let Some(first) = task.first().map(|need| &graph[need.node]) {
            if self.lowers_to(first.id) == Some(self.kind()) {
                task.remove(0);
            } else if self.depth_of(first.id).is_none() {
                self.lower_for(first.id, sequence)?;
            } else if let Some(last) = task.iter().position(|need| {
                self.lowers_to(need.node).is_some() && graph[need.node].kind == self.kind()
            }) {
                // It ends this IR, so all else that is wanted of the IR comes first.
                let Need { node, by, .. } = task.remove(last);
                let earlier = task
                    .extract_if(.., |need| self.depth_of(need.node).is_some())
                    .collect();
                self.require(earlier, sequence)?;
                let cause =
                    std::mem::replace(&mut self.cause, Cause::NeededBy(graph[by].name().clone()));
                self.schedule(vec![Goal::Node(node)], sequence)?;
                self.cause = cause;
            } else {
                // The forms that analyses need are set up by an earlier walk.
                let query = self.policy.query;
                self.policy.query |= first.is_analysis();
                self.schedule(vec![Goal::Require(std::mem::take(&mut task))], sequence)?;
                self.policy.query = query;
            }
        }
        Ok(())
    }

    /// A unit's facts are computed after its visit, so the visit ends by setting up their forms.
    fn restore_forms(&mut self, named: &[NodeId], sequence: &mut Sequence<'g>) -> Result<()> {
        let facts = self.fact_needs(named).into_iter();
        let facts = Vec::from_iter(facts.filter(|need| self.graph[need.node].kind == self.kind()));
        let found = self.prerequisites(&facts, self.depth(), &Bits::default())?;
        let forms: Task = found.forms().flatten().copied().collect();
        self.require(forms, sequence)
    }

    /// The facts that `passes` read, as their needs.
    pub(super) fn fact_needs(&self, passes: &[NodeId]) -> Vec<Need> {
        let of = |&by: &NodeId| {
            let facts = self.graph[by].inputs.facts.iter();
            facts.map(move |&fact| Need {
                by,
                ..Need::of(fact)
            })
        };
        passes.iter().flat_map(of).collect()
    }

    fn facts(&self, kind: KindId, passes: &[&'g Node], goal: &Goal<'g>) -> Facts<'g> {
        let (graph, named) = (self.graph, goal.named());
        let mut facts: Vec<(&Node, Cause)> = Vec::new();
        let outermost_first = named
            .iter()
            .map(|&id| &graph[id])
            .chain(passes.iter().copied());
        for pass in outermost_first {
            // A pass over the parent needs a fact in order to ask for results that read it.
            let is_needed = pass.inputs.is_fact
                && matches!(goal, Goal::OnChildren(_))
                && named.contains(&pass.id);
            for fact in pass
                .inputs
                .facts
                .iter()
                .map(|&id| &graph[id])
                .chain(is_needed.then_some(pass))
            {
                if fact.kind == kind && facts.iter().all(|(known, _)| known.id != fact.id) {
                    let cause = match goal {
                        _ if fact.id != pass.id => Cause::NeededBy(pass.name().clone()),
                        Goal::OnChildren(task) => Cause::NeededBy(graph[task[0].by].name().clone()),
                        _ => self.cause.clone(),
                    };
                    facts.push((fact, cause));
                }
            }
        }
        if facts.is_empty() {
            return Facts::default();
        }
        facts.sort_by_key(|(fact, _)| (fact.inputs.rank, &fact.def.text));

        // What the facts are computed from can go at once, unless the body reads it too.
        let (mut read, mut stack) = (Bits::default(), named.to_vec());
        while let Some(id) = stack.pop() {
            if read.insert(id.index()) && !graph[id].inputs.is_fact {
                stack.extend(graph.successors(id).map(|(_, next)| next));
            }
        }
        let sources = graph.reachable(facts.iter().map(|(fact, _)| fact.id).collect());
        let is_producer =
            |node: &&Node| node.kind == kind && node.has_heap() && !node.is_analysis();
        let produced = sources
            .iter()
            .map(|&id| &graph[id])
            .filter(is_producer)
            .collect();
        let consumes = |pass: &Node| graph.lowers_beside(pass) && !pass.flags.keeps_source;
        let sources = sources.into_iter().filter(|id| !read.contains(id.index()));
        let is_own = |node: &&Node| node.kind == kind && node.is_analysis() && !node.inputs.is_fact;
        let scratch = sources.map(|id| &graph[id]).filter(is_own).collect();

        let callees = passes.iter().any(|pass| pass.inputs.callees);
        let callers = passes.iter().any(|pass| pass.inputs.callers);
        let order = |upwards| {
            if upwards {
                Order::BottomUp
            } else {
                Order::TopDown
            }
        };
        let alone =
            |fact: (&'g Node, _)| (order(fact.0.recursion() != Some(Edge::Callers)), vec![fact]);
        Facts {
            groups: match callees && callers {
                true => facts.into_iter().map(alone).collect(),
                false => vec![(order(!callers), facts)],
            },
            edges: (callees.then_some(Edge::Callees).into_iter())
                .chain(callers.then_some(Edge::Callers))
                .collect(),
            scratch,
            produced,
            are_due_first: passes
                .iter()
                .any(|pass| pass.inputs.own_facts || consumes(pass)),
        }
    }

    fn keeps_state(&self, passes: &[&Node]) -> bool {
        let lazy = passes.iter().flat_map(|pass| &pass.reads);
        let asked = lazy
            .filter(|read| !read.edge.is_eager())
            .map(|read| read.node);
        let asked = self.graph.reachable(asked.collect());
        let mut all = (passes.iter().copied()).chain(asked.iter().map(|&id| &self.graph[id]));
        all.any(|pass| pass.flags.stateful)
    }

    /// Whether a lowered unit that must stay on its thread can lie beside a unit of `kind`, or in it.
    fn holds_unsendable(&self, kind: KindId) -> bool {
        let mut lowerings = self.graph.lowerings.iter().map(|&id| &self.graph[id]);
        lowerings.any(|node| !node.def.is_sendable && self.graph.within(kind, node.kind))
    }
}

/// The analyses that `stages` are there for, if they do nothing but compute those for their unit.
fn results<'g>(stages: &[Stage<'g>]) -> Option<Vec<&'g Node>> {
    let (mut results, mut only_reads) = (Vec::new(), true);
    each_pass(stages, &mut |pass| {
        only_reads &= pass.node.def.role == Role::Analysis && !pass.node.flags.uses_foreign;
    });
    for (stage, job) in stages
        .iter()
        .flat_map(|stage| stage.jobs.iter().map(move |job| (stage, job)))
    {
        match &job.step.action {
            Action::Pass(pass) => results.push(pass.node),
            Action::Require(nodes) if nodes.iter().all(|n| n.kind == stage.kind) => {
                results.extend(nodes)
            }
            _ => return None,
        }
    }
    only_reads.then_some(results)
}

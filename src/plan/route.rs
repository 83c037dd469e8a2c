//! Finds the lowerings that lead from the IR at hand to the one that a pass runs on.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::schedule::{Goal, Group};
use super::{Action, Planner, Segment, Sequence, each_pass, error};
use crate::bits::Bits;
use crate::graph::{Call, Item, KindId, Node, NodeId, Route};
use crate::{Cause, Result, Role, Skipping};

/// What lies beside the units at the end of each chain of kinds, since they were lowered.
pub(crate) type Besides = FxHashMap<Vec<KindId>, Beside>;

#[derive(Clone, Copy)]
pub(crate) struct Beside {
    /// The kind of the lowered unit by now.
    pub(super) kind: KindId,
    /// The lowering that took the source apart, unless the source was kept.
    pub(crate) consumed_by: Option<NodeId>,
}

impl<'g> Planner<'g> {
    /// From here on, the IR that is being planned for has a root of this kind.
    pub(super) fn set_root(&mut self, root: KindId) -> Result<()> {
        self.lowered.extend(self.chain.drain(self.base..));
        self.chain.push(root);
        self.graph
            .nesting_fault(root)
            .map(error)
            .map_or(Ok(()), Err)
    }

    /// The root that a lowering puts in place of its unit, or that the last one in a composite does.
    pub(super) fn lowers_to(&self, node: NodeId) -> Option<KindId> {
        let (graph, node) = (self.graph, &self.graph[node]);
        match node.def.role {
            Role::Pipeline => {
                let steps = node.bodies.iter().flat_map(|body| Item::nodes(body));
                let steps = steps.filter(|&step| !graph.is_beside(node.kind, &graph[step]));
                steps.rev().find_map(|step| self.lowers_to(step))
            }
            Role::Lowering if !graph.lowers_beside(node) => Some(graph.made_kind(node)),
            _ => None,
        }
    }

    /// Refuses `node` where it is about to be planned, if a lowering is in the way or is out of place.
    pub(super) fn check_lowering(&self, node: &Node) -> Result<()> {
        let (name, level) = (node.name(), node.def.unit.name);
        let mut sources =
            (self.base..=self.depth()).filter_map(|up| self.beside.get(&self.chain[..=up]));
        if let Some(by) = sources.find_map(|beside| beside.consumed_by) {
            return Err(error(format!(
                "`{name}` runs on a {level}, which `{}` has taken apart; run it earlier, or have \
                 that lowering declare `keeps_source`",
                self.graph[by].name()
            )));
        }
        let replaces = self.lowers_to(node.id).is_some();
        if replaces && self.depth() > self.base {
            let message =
                format!("`{name}` replaces the whole IR, so it cannot run on a nested unit");
            return Err(error(message));
        }
        if self.in_fixpoint && (replaces || node.def.role == Role::Lowering) {
            let what = if self.depth() == 0 {
                "the whole IR"
            } else {
                "its unit"
            };
            let message = format!("`{name}` replaces {what}, so it cannot run in a `fixpoint`");
            return Err(error(message));
        }
        Ok(())
    }

    /// Notes that the lowering `node` has run on the current unit.
    pub(super) fn note_lowering(&mut self, node: &Node) -> Result<()> {
        let (graph, kind) = (self.graph, self.graph.made_kind(node));
        if !graph.lowers_beside(node) {
            return self.set_root(kind);
        }
        if !graph.is_lowered_from(node.kind, kind) {
            let (name, level) = (node.name(), graph[kind].unit.name);
            return Err(error(format!(
                "`{name}` makes a {level}, which is or holds the kind of its source; give the \
                 lowered IR types of its own"
            )));
        }
        let consumed_by = (!node.flags.keeps_source).then_some(node.id);
        (self.beside).insert(self.chain.clone(), Beside { kind, consumed_by });
        graph.nesting_fault(kind).map(error).map_or(Ok(()), Err)
    }

    /// The call, if `item` is just a lowering that puts a unit beside the current one.
    pub(super) fn named_lowering(&self, item: &'g Item) -> Option<&'g Call> {
        let Item::Passes(calls) = item else {
            return None;
        };
        let lowers = |node: &Node| node.kind == self.kind() && self.graph.lowers_beside(node);
        (calls.first()).filter(|call| calls.len() == 1 && lowers(&self.graph[call.node]))
    }

    /// Whether `goal` runs on a lowered unit that is yet to be made from the current one.
    pub(super) fn starts_segment(&self, goal: &Goal<'g>) -> bool {
        if goal.route() != Some(Route::Lowered) {
            return false;
        }
        let is_named =
            matches!(goal, Goal::Walk(group) if self.named_lowering(group.items[0]).is_some());
        let goes_on = |beside: &Beside| {
            goal.named().first().is_none_or(|&first| {
                let wanted = self.graph[first].kind;
                self.graph.within(beside.kind, wanted)
                    || self.lowers_to(first) == Some(beside.kind)
                    || self
                        .first_step(beside.kind, false, &self.graph.lowerings, wanted)
                        .is_some()
            })
        };
        is_named
            || matches!(goal, Goal::Lower(_))
            || !self.beside.get(&self.chain).is_some_and(goes_on)
    }

    /// Plans a lowering of the current unit, and then `goal` on what it makes.
    pub(super) fn segment(&mut self, goal: &Goal<'g>) -> Result<(Action<'g>, String)> {
        let (graph, mut inner, mut rest) = (self.graph, Sequence::default(), goal.clone());
        let named = match &mut rest {
            Goal::Walk(Group { items, .. }) => self
                .named_lowering(items[0])
                .inspect(|_| _ = items.remove(0)),
            _ => None,
        };
        match (named, goal.named().first()) {
            (Some(call), _) => self.together(vec![call], &mut inner)?,
            (None, Some(&first)) => self.lower(first, true, &mut inner)?,
            (None, None) => {}
        }
        if let (&Goal::Lower(lowering), false) = (goal, self.beside.contains_key(&self.chain)) {
            self.schedule(vec![Goal::Node(lowering)], &mut inner)?;
        }
        if !rest.named().is_empty() {
            if self.starts_segment(&rest) && named.is_none() {
                return Err(self.misplaced(rest.named()[0]));
            }
            let text = self.schedule(vec![rest], &mut inner)?;
            inner.text.extend(text);
        }

        let (mut passes, mut is_pure) = (Vec::new(), self.policy.skipping != Skipping::Never);
        each_pass(&inner.stages, &mut |pass| {
            let (flags, role) = (pass.node.flags, pass.node.def.role);
            let only_computes = matches!(role, Role::Analysis | Role::Pipeline);
            is_pure &= (flags.pure || only_computes) && !flags.stateful && !pass.may_gate;
            passes.push(pass.node);
        });
        let lowering = passes.iter().find(|node| node.def.role == Role::Lowering);
        let text = inner.text.join(",");
        let segment = Segment {
            lowering: lowering.copied().filter(|node| node.flags.keeps_source),
            kind: self
                .beside
                .get(&self.chain)
                .map_or(self.kind(), |beside| beside.kind),
            is_pure,
            text: text.as_str().into(),
            passes: passes.iter().map(|node| node.id).collect(),
            ensures: match goal {
                Goal::OnChildren(task) => task.iter().map(|need| &graph[need.node]).collect(),
                Goal::Lower(lowering) => vec![&graph[*lowering]],
                _ => Vec::new(),
            },
            body: inner.stages,
        };
        Ok((Action::Segment(Box::new(segment)), text))
    }

    /// Appends the next lowering on the way to the first pass of `item` that does not fit the IR.
    pub(super) fn lower_towards(
        &mut self,
        item: &'g Item,
        sequence: &mut Sequence<'g>,
    ) -> Result<()> {
        let mut nodes = Item::nodes(std::slice::from_ref(item)).into_iter();
        match (nodes.find(|&node| self.depth_of(node).is_none()), item) {
            (Some(node), _) => self.lower_for(node, sequence),
            (None, Item::Fixpoint { body, .. } | Item::Written { body, .. }) => {
                // All its passes fit, so a group in it names a kind of unit that the IR lacks.
                self.body(body).map(drop)
            }
            (None, Item::Each { level, .. }) => Err(error(format!(
                "a {} has no units of kind `{level}`",
                self.level(self.base)
            ))),
            (None, Item::Passes(_)) => unreachable!("a run of passes that fit has a depth"),
        }
    }

    /// Appends the next lowering that replaces the IR, on the way to that of `pass`.
    pub(super) fn lower_for(&mut self, pass: NodeId, sequence: &mut Sequence<'g>) -> Result<()> {
        self.lower(pass, false, sequence)
    }

    /// Appends a lowering towards the IR of `pass`, whose product lies `beside` its unit or not.
    fn lower(&mut self, pass: NodeId, beside: bool, sequence: &mut Sequence<'g>) -> Result<()> {
        let (graph, node) = (self.graph, &self.graph[pass]);
        let mut declared = graph.reachable(vec![pass]);
        let lowers = |id| self.lowers_to(id).is_some() || graph[id].def.role == Role::Lowering;
        declared.retain(|&id| id != pass && lowers(id));
        let all = [&declared[..], &graph.lowerings].concat();
        let start = if beside {
            self.kind()
        } else {
            self.chain[self.base]
        };
        let step = |lowerings| self.first_step(start, beside, lowerings, node.kind);
        let Some(lowering) = step(&declared).or_else(|| step(&all)) else {
            let (name, own, root) = (node.name(), node.def.unit.name, graph[start].unit.name);
            let why = match self.lowered.iter().any(|&old| graph.within(old, node.kind)) {
                true => "has been lowered to",
                false => "cannot be reached from",
            };
            return Err(error(format!(
                "`{name}` runs on a {own} of an IR that {why} this {root}"
            )));
        };
        if !beside && self.depth() > self.base {
            return Err(self.misplaced(pass));
        }
        graph.check_reachable(vec![lowering])?;
        if !declared.contains(&lowering) {
            self.implied.push((pass, lowering));
        }
        let cause = std::mem::replace(&mut self.cause, Cause::NeededBy(node.name().clone()));
        self.schedule(vec![Goal::Node(lowering)], sequence)?;
        self.cause = cause;
        Ok(())
    }

    /// The first of `lowerings` on a shortest way from `start` to an IR with units of kind `wanted`.
    /// That first one lowers `beside` its unit or not, and all later ones replace theirs.
    fn first_step(
        &self,
        start: KindId,
        beside: bool,
        lowerings: &[NodeId],
        wanted: KindId,
    ) -> Option<NodeId> {
        let graph = self.graph;
        let (mut queue, mut seen) = (VecDeque::from([(start, None)]), Bits::default());
        while let Some((root, first)) = queue.pop_front() {
            if first.is_some() && graph.within(root, wanted) {
                return first;
            }
            for node in lowerings
                .iter()
                .map(|&id| &graph[id])
                .filter(|node| node.kind == root)
            {
                let next = match beside && first.is_none() {
                    true => graph.lowers_beside(node).then(|| graph.made_kind(node)),
                    false => self.lowers_to(node.id),
                };
                let next = next.filter(|next| seen.insert(next.0));
                queue.extend(next.map(|next| (next, first.or(Some(node.id)))));
            }
        }
        None
    }
}

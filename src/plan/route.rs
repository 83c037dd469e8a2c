//! Finds the lowerings that lead from the IR at hand to the one that a pass runs on.

use std::collections::VecDeque;

use super::schedule::Goal;
use super::{Planner, Sequence, error};
use crate::bits::Bits;
use crate::graph::{Item, KindId, Node, NodeId};
use crate::{Cause, Result, Role};

impl<'g> Planner<'g> {
    /// From here on, the IR has a root of this kind.
    pub(super) fn set_root(&mut self, root: KindId) -> Result<()> {
        self.lowered.extend(self.chain.first());
        self.chain = self.graph.chain(root).collect();
        let (last, above) = self.chain.split_last().expect("a chain has its root");
        if above.contains(last) {
            let name = self.graph[*last].unit.name;
            return Err(error(format!("a {name} cannot be nested in a {name}")));
        }
        Ok(())
    }

    /// The root that a lowering makes, or that the last lowering in a composite makes.
    pub(super) fn lowers_to(&self, node: NodeId) -> Option<KindId> {
        let node = &self.graph[node];
        match node.def.role {
            Role::Pipeline => {
                let steps = node.bodies.iter().flat_map(|body| Item::nodes(body));
                steps.rev().find_map(|step| self.lowers_to(step))
            }
            _ => node.def.lowers_to.map(|to| self.graph.known_kind(to)),
        }
    }

    /// Appends the next lowering on the way to the first pass of `item` that does not fit the IR.
    pub(super) fn lower_towards(
        &mut self,
        item: &'g Item,
        sequence: &mut Sequence<'g>,
    ) -> Result<()> {
        let nodes = Item::nodes(std::slice::from_ref(item));
        match (
            nodes
                .into_iter()
                .find(|&node| self.depth_of(node).is_none()),
            item,
        ) {
            (Some(node), _) => self.lower_for(node, sequence),
            (None, Item::Fixpoint { body, .. } | Item::Written { body, .. }) => {
                // All its passes fit, so a group in it names a kind of unit that the IR lacks.
                self.body(body, sequence.depth).map(drop)
            }
            (None, Item::Each { level, .. }) => Err(error(format!(
                "a {} has no units of kind `{level}`",
                self.level(0)
            ))),
            (None, Item::Passes(_)) => unreachable!("a run of passes that fit has a depth"),
        }
    }

    /// Appends the next lowering on the way to the IR of `pass`.
    pub(super) fn lower_for(&mut self, pass: NodeId, sequence: &mut Sequence<'g>) -> Result<()> {
        let graph = self.graph;
        let node = &graph[pass];
        let mut declared = graph.reachable(vec![pass]);
        declared.retain(|&id| id != pass && self.lowers_to(id).is_some());
        let mut others: Vec<&Node> = graph
            .nodes()
            .filter(|n| n.def.role == Role::Lowering)
            .collect();
        others.sort_by_key(|node| &node.def.text);
        let all: Vec<NodeId> = declared
            .iter()
            .copied()
            .chain(others.iter().map(|n| n.id))
            .collect();

        let step = self
            .first_step(&declared, node.kind)
            .or_else(|| self.first_step(&all, node.kind));
        let Some(lowering) = step else {
            let (name, own, root) = (node.name(), node.def.unit.name, self.level(0));
            let gone = self.lowered.iter().any(|&old| graph.within(old, node.kind));
            let why = if gone {
                "has been lowered to"
            } else {
                "cannot be reached from"
            };
            return Err(error(format!(
                "`{name}` runs on a {own} of an IR that {why} this {root}"
            )));
        };
        if sequence.depth > 0 {
            return Err(self.misplaced(pass, sequence.depth));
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

    /// The first of `lowerings` on a shortest way to an IR that has units of kind `wanted`.
    fn first_step(&self, lowerings: &[NodeId], wanted: KindId) -> Option<NodeId> {
        let mut queue = VecDeque::from([(self.chain[0], None)]);
        let mut seen = Bits::default();
        while let Some((root, first)) = queue.pop_front() {
            if self.graph.within(root, wanted) {
                return first;
            }
            for &lowering in lowerings.iter().filter(|&&id| self.graph[id].kind == root) {
                let next = self.lowers_to(lowering).filter(|next| seen.insert(next.0));
                queue.extend(next.map(|next| (next, first.or(Some(lowering)))));
            }
        }
        None
    }
}

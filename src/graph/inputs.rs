//! Works out what each pass can read outside its own unit, directly or through other passes.

use petgraph::Direction;
use petgraph::visit::EdgeRef;

use super::{Graph, Node, NodeId, Place};
use crate::bits::Bits;
use crate::{Edge, Error, ErrorKind};

/// What follows from a pass's edges and those of the passes that it reaches.
#[derive(Clone, Default)]
pub(crate) struct Inputs {
    /// It is above the rank of each pass that this one reads.
    pub(crate) rank: usize,
    /// Whether it can read a result of another unit, above its own or beside it. What each of its
    /// runs reads is then recorded.
    pub(crate) is_tracked: bool,
    /// Whether it is tracked, or a pass over nested units reads it.
    pub(crate) is_watched: bool,
    /// Whether its readers wait on a fingerprint that is kept in its unit's record.
    pub(crate) has_stamp: bool,
    /// Whether it is a *fact*: an analysis whose result for one unit is read by that unit's siblings.
    pub(crate) is_fact: bool,
    /// The watched passes that it reaches, without going down again from a unit above.
    pub(crate) sources: Bits,
    /// Those that are read from below, by it or by a pass that it reaches on its own unit or in it.
    pub(crate) above: Bits,
    /// The facts that must be up to date before it runs, or before its result is used.
    pub(crate) facts: Vec<NodeId>,
    /// Whether one of those is wanted for its own unit.
    pub(crate) own_facts: bool,
    pub(crate) callees: bool,
    pub(crate) callers: bool,
    /// Whether it can read a lowered unit that lies beside its own, or beside one in it.
    pub(crate) lowered: bool,
}

impl Graph {
    /// Fills in the inputs of all passes. In `order`, a pass comes after those that it reads.
    pub(super) fn find_inputs(&mut self, order: &[NodeId]) {
        for &id in order {
            let inputs = self.inputs_of(&self[id]);
            let node = &mut self.dag[id];
            let (kind, slot) = (node.kind, node.slot);
            (self.kinds[kind.0].of_source).set(slot, !inputs.lowered);
            node.inputs = inputs;
        }
        for &id in order {
            let siblings = self[id].reads.iter().filter(|read| read.edge.is_sibling());
            let mut facts = siblings.map(|read| &self[read.node]);
            if let Some(fact) = facts.find(|fact| !fact.inputs.is_fact) {
                let message = format!(
                    "it reads `{}` of its siblings, but that result borrows another; have it copy \
                     what it needs",
                    fact.name()
                );
                let error = Error::of(ErrorKind::Plan, message).in_pass(self[id].name(), "");
                self.broken.insert(id, error);
            }
        }
    }

    fn inputs_of(&self, node: &Node) -> Inputs {
        let is_fact = self.readers(node).any(|(edge, _)| edge.is_sibling());
        let mut inputs = Inputs {
            // Siblings see a fact for longer than its lenders would live.
            is_fact: is_fact && node.lenders().next().is_none(),
            ..Inputs::default()
        };
        for read in &node.reads {
            let source = &self[read.node];
            inputs.is_tracked |= read.place == Place::Above && source.has_heap();
            inputs.callees |= read.edge == Edge::Callees;
            inputs.callers |= read.edge == Edge::Callers;
            inputs
                .facts
                .extend(read.edge.is_sibling().then_some(read.node));
            inputs.lowered |= self.is_beside(node.kind, source);
        }
        for (edge, next) in self.successors(node.id) {
            let (id, kind, next) = (next, self[next].kind, &self[next].inputs);
            inputs.rank = inputs.rank.max(next.rank + 1);
            if next.is_watched {
                inputs.sources.insert(id.index());
            }
            if self.is_below(kind, node.kind) {
                inputs.above.insert(id.index());
                let is_up_there =
                    |&source: &usize| self.within(self[NodeId::new(source)].kind, kind);
                (next.sources.iter().filter(is_up_there))
                    .for_each(|source| _ = inputs.sources.insert(source));
                inputs
                    .facts
                    .extend(next.facts.iter().filter(|fact| is_up_there(&fact.index())));
            } else if self.within(node.kind, kind) {
                inputs.sources.union_with(&next.sources);
                inputs.above.union_with(&next.above);
                inputs.is_tracked |= next.is_tracked;
                inputs.facts.extend(&next.facts);
                inputs.own_facts |= next.own_facts && !edge.is_sibling();
                inputs.callees |= next.callees;
                inputs.callers |= next.callers;
                inputs.lowered |= next.lowered;
            }
        }
        inputs.is_tracked |= inputs.callees || inputs.callers;
        if inputs.is_fact && inputs.is_tracked {
            inputs.facts.push(node.id);
            inputs.own_facts = true;
        }
        inputs.facts.sort_unstable();
        inputs.facts.dedup();
        let is_above = |(_, reader): (Edge, &Node)| self.is_below(node.kind, reader.kind);
        let is_above = self.readers(node).any(is_above);
        inputs.is_watched = inputs.is_tracked || is_above;
        inputs.has_stamp = is_above || node.is_read && !inputs.is_fact;
        inputs
    }

    /// The passes that read `node` or have it as a step, itself included if it is recursive.
    pub(crate) fn readers<'g>(&'g self, node: &'g Node) -> impl Iterator<Item = (Edge, &'g Node)> {
        let others = self.dag.edges_directed(node.id, Direction::Incoming);
        let others = others.map(|edge| (*edge.weight(), &self[edge.source()]));
        let own = node.reads.iter().filter(|read| read.node == node.id);
        others.chain(own.map(move |read| (read.edge, node)))
    }
}

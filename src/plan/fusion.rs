//! Decides which passes over nested units may share a walk.
//!
//! A parent's results cannot be computed again while its children are being visited. So a walk must
//! end wherever a later pass needs a result or form of the parent that an earlier one may drop.
//! The same goes for the facts that children read of each other.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::Planner;
use crate::bits::{Bits, Mask};
use crate::graph::{KindId, NodeId};
use crate::{Edge, Role};

/// What passes over nested units, with their prerequisites, do to one unit above them.
#[derive(Clone)]
pub(super) struct Footprint {
    /// The slots of that unit that they read.
    reads: Bits,
    /// The slots that stay valid whatever they change.
    keeps: Mask,
    /// The slots that stay valid whatever their prerequisites change.
    setup_keeps: Mask,
    /// Whether they read facts of its children.
    reads_facts: bool,
    /// Whether they may change such facts, and whether their prerequisites may.
    changes_facts: bool,
    setup_changes_facts: bool,
}

/// The footprint of each pass on each kind of unit, once it is known.
pub(super) type Footprints = RefCell<FxHashMap<(KindId, NodeId), Footprint>>;

impl Default for Footprint {
    fn default() -> Self {
        Self {
            reads: Bits::default(),
            keeps: Mask::all(),
            setup_keeps: Mask::all(),
            reads_facts: false,
            changes_facts: false,
            setup_changes_facts: false,
        }
    }
}

impl Footprint {
    pub(super) fn add(&mut self, other: &Self) {
        self.reads.union_with(&other.reads);
        self.keeps.intersect_with(&other.keeps);
        self.setup_keeps.intersect_with(&other.setup_keeps);
        self.reads_facts |= other.reads_facts;
        self.changes_facts |= other.changes_facts;
        self.setup_changes_facts |= other.setup_changes_facts;
    }

    /// Whether these passes may drop something that `later` reads.
    pub(super) fn breaks(&self, later: &Self) -> bool {
        later.reads.outside(&self.keeps).next().is_some() || self.changes_facts && later.reads_facts
    }

    /// Whether their own prerequisites may drop something that they read. The forms that they
    /// need are then set up by a walk of their own.
    pub(super) fn needs_setup_walk(&self) -> bool {
        self.reads.outside(&self.setup_keeps).next().is_some()
            || self.setup_changes_facts && self.reads_facts
    }
}

impl Planner<'_> {
    /// The footprint of `nodes` on the unit at `depth`. Those that are not below it have none.
    pub(super) fn footprint(&self, nodes: &[NodeId], depth: usize) -> Footprint {
        let (kind, mut total) = (self.chain[depth], Footprint::default());
        let has_calls = self.graph[kind]
            .children
            .iter()
            .any(|child| child.link.callees.is_some());
        if self.graph[kind].read_from_below.is_empty() && !has_calls {
            return total;
        }
        let implied = nodes
            .iter()
            .flat_map(|&node| self.implied_lowerings(node, depth));
        let nodes = Vec::from_iter(nodes.iter().chain(implied).copied());
        let is_below = |node: &NodeId| self.depth_of(*node) > Some(depth);
        let known = &mut *self.footprints.borrow_mut();
        // A pass stays on the stack until its successors are known. Chains can be very deep.
        let mut stack: Vec<NodeId> = nodes.iter().copied().filter(is_below).collect();
        while let Some(&node) = stack.last() {
            let (waiting, successors) = (stack.len(), self.graph.successors(node));
            let successors = successors.map(|(_, next)| next).filter(is_below);
            stack.extend(successors.filter(|&next| !known.contains_key(&(kind, next))));
            if stack.len() == waiting {
                let footprint = self.footprint_of(node, kind, known);
                known.insert((kind, node), footprint);
                stack.pop();
            }
        }
        let footprints = nodes.iter().filter_map(|&node| known.get(&(kind, node)));
        footprints.for_each(|footprint| total.add(footprint));
        total
    }

    /// Whether one of `nodes` may drop something of the unit at `depth` that another reads.
    pub(super) fn conflict(&self, nodes: &[NodeId], depth: usize) -> bool {
        let mut earlier = Footprint::default();
        nodes.iter().any(|&node| {
            let next = self.footprint(&[node], depth);
            let conflicts = earlier.breaks(&next) || next.breaks(&earlier);
            earlier.add(&next);
            conflicts
        })
    }

    fn footprint_of(
        &self,
        node: NodeId,
        kind: KindId,
        known: &FxHashMap<(KindId, NodeId), Footprint>,
    ) -> Footprint {
        let (graph, mut footprint) = (self.graph, Footprint::default());
        if graph[node].def.role == Role::Transform {
            let keeps = graph.surely_preserved(&graph[node], kind, &[]);
            footprint.keeps = graph.without_orphans(keeps, kind);
            footprint.changes_facts =
                !graph[node].flags.preserves_all && !graph.is_beside(kind, &graph[node]);
        }
        let is_of_child =
            |&fact: &NodeId| graph.forward(kind).any(|child| child == graph[fact].kind);
        footprint.reads_facts = graph[node].inputs.facts.iter().any(is_of_child);
        for (edge, next) in graph.successors(node) {
            match (known.get(&(kind, next)), edge) {
                (None, _) if graph[next].kind == kind => {
                    _ = footprint.reads.insert(graph[next].slot)
                }
                (None, _) => {}
                // Asking for a result runs no transform.
                (Some(next), Edge::MayNeed | Edge::Callees | Edge::Callers) => {
                    footprint.reads.union_with(&next.reads)
                }
                (Some(next), Edge::Contains) => footprint.add(next),
                (Some(next), _) => {
                    footprint.add(next);
                    footprint.setup_keeps.intersect_with(&next.keeps);
                    footprint.setup_changes_facts |= next.changes_facts;
                }
            }
        }
        footprint
    }
}

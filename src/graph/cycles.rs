//! Finds the passes that cannot be enabled, so that planning may assume a DAG.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Graph, NodeId};
use crate::bits::Bits;
use crate::{Error, ErrorKind, Result};

impl Graph {
    /// Marks one pass of each cycle as broken. Whatever reaches the cycle reaches that pass.
    pub(super) fn mark_cycles(&mut self) {
        // Kosaraju's algorithm is the one that petgraph writes without recursion.
        let components = petgraph::algo::kosaraju_scc(&self.dag);
        self.find_inputs(&components.concat());
        for component in components {
            if component.len() > 1 || self.dag.contains_edge(component[0], component[0]) {
                let members: FxHashSet<NodeId> = component.into_iter().collect();
                let next = |node| self.dag.neighbors(node).filter(|id| members.contains(id));
                let first = self.first_by_name(members.iter().copied());
                let cycle = find_cycle(first, |node| self.first_by_name(next(node)));
                let names: Vec<&str> = cycle.iter().map(|&id| &**self[id].name()).collect();
                let error = Self::cycle_error(&names);
                self.broken.insert(first, error);
            }
        }
    }

    /// Fails if `roots` reach a pass that cannot be enabled.
    pub(crate) fn check_reachable(&self, roots: Vec<NodeId>) -> Result<()> {
        if self.broken.is_empty() {
            return Ok(());
        }
        let error = self
            .reachable(roots)
            .into_iter()
            .find_map(|id| self.broken.get(&id));
        error.cloned().map_or(Ok(()), Err)
    }

    /// `roots` and all that they can run, nearest first.
    pub(crate) fn reachable(&self, mut roots: Vec<NodeId>) -> Vec<NodeId> {
        let mut seen = Bits::default();
        roots.retain(|id| seen.insert(id.index()));
        let mut done = 0;
        while let Some(&node) = roots.get(done) {
            roots.extend(
                self.dag
                    .neighbors(node)
                    .filter(|id| seen.insert(id.index())),
            );
            done += 1;
        }
        roots
    }

    /// The error for passes each of which waits for the next, and the last for the first.
    pub(crate) fn cycle_error(names: &[&str]) -> Error {
        let path = names
            .iter()
            .chain(names.first())
            .map(|name| format!("`{name}`"));
        let path = path.collect::<Vec<_>>().join(" -> ");
        Error::of(
            ErrorKind::Cycle,
            format!("passes wait for each other in a cycle: {path}"),
        )
    }

    fn first_by_name(&self, nodes: impl Iterator<Item = NodeId>) -> NodeId {
        nodes
            .min_by_key(|&id| &self[id].def.text)
            .expect("each pass of a cycle leads to another")
    }
}

/// The cycle that following `next` from `start` falls into.
pub(crate) fn find_cycle<T: Copy + Eq + std::hash::Hash>(
    start: T,
    next: impl Fn(T) -> T,
) -> Vec<T> {
    let (mut path, mut places) = (Vec::new(), FxHashMap::default());
    let mut at = start;
    while !places.contains_key(&at) {
        places.insert(at, path.len());
        path.push(at);
        at = next(at);
    }
    path.split_off(places[&at])
}

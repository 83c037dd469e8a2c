//! The part of the graph that a pipeline enables, as plain data for drawing and explaining.

use std::collections::{BTreeMap, BTreeSet};

use super::{Graph, Item, NodeId};
use crate::{Edge, PassInfo, Role};

/// The passes that a pipeline enables or may ask for, and their edges. Passes go by name here, so
/// instances that differ in their parameters are one node.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PassGraph {
    /// The passes, sorted by name.
    pub nodes: Vec<PassInfo>,
    /// The edges between them, sorted.
    pub edges: Vec<GraphEdge>,
    /// The passes that the pipeline itself names, in order of first mention.
    pub requested: Vec<String>,
}

/// An edge of a [`PassGraph`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct GraphEdge {
    /// The pass that declares it.
    pub from: String,
    /// The pass that it names.
    pub to: String,
    /// Its sort.
    pub kind: Edge,
}

impl Graph {
    /// `implied` has an edge from each pass to a lowering that it needs without saying so.
    pub(crate) fn view(&self, items: &[Item], implied: &[(NodeId, NodeId)]) -> PassGraph {
        let mut view = View::default();
        let mut roots = Vec::new();
        self.view_items(items, None, &mut roots, &mut view);
        roots.extend(implied.iter().map(|&(_, lowering)| lowering));
        for &(pass, lowering) in implied {
            view.edge(self[pass].name(), self[lowering].name(), Edge::Needs);
        }

        let enabled = self.reachable(roots);
        for node in enabled.iter().map(|&id| &self[id]) {
            let (name, def) = (node.name(), &node.def);
            let info = PassInfo::new(name, def.role, def.unit.name, &def.description);
            view.nodes.insert(name.to_string(), info);
            for (edge, target) in self.successors(node.id) {
                view.edge(name, self[target].name(), edge);
            }
            for read in node.reads.iter().filter(|read| read.node == node.id) {
                view.edge(name, name, read.edge);
            }
            for (from, to) in &node.foreign_edges {
                match from {
                    Some(from) => view.edge(from, to, Edge::MayNeed),
                    None => view.edge(name, to, Edge::Contains),
                }
            }
        }
        view.add_foreign_nodes();
        for node in enabled.iter().map(|&id| &self[id]) {
            for (names, edge) in [
                (&node.after, Edge::After),
                (&node.preserves, Edge::Preserves),
            ] {
                let members = names
                    .iter()
                    .flat_map(|name| self.named(name))
                    .map(|n| &**n.name());
                for target in members.chain(names.iter().map(String::as_str)) {
                    if view.nodes.contains_key(target) && !node.abandons.iter().any(|a| a == target)
                    {
                        view.edge(node.name(), target, edge);
                    }
                }
            }
        }
        let View {
            nodes,
            edges,
            mut requested,
        } = view;
        let mut seen = BTreeSet::new();
        requested.retain(|name| seen.insert(name.clone()));
        PassGraph {
            nodes: nodes.into_values().collect(),
            edges: edges.into_iter().collect(),
            requested,
        }
    }

    fn view_items(
        &self,
        items: &[Item],
        owner: Option<&str>,
        roots: &mut Vec<NodeId>,
        view: &mut View,
    ) {
        for item in items {
            let calls = match item {
                Item::Passes(calls) => calls,
                Item::Each { body, .. }
                | Item::Fixpoint { body, .. }
                | Item::Written { body, .. } => {
                    self.view_items(body, owner, roots, view);
                    continue;
                }
            };
            for call in calls {
                let name = self[call.node].name();
                roots.push(call.node);
                match owner {
                    Some(owner) => view.edge(owner, name, Edge::Contains),
                    None => view.requested.push(name.to_string()),
                }
                for body in call.own.iter().flat_map(|object| &object.bodies) {
                    self.view_items(body, Some(name), roots, view);
                }
            }
        }
    }
}

#[derive(Default)]
struct View {
    nodes: BTreeMap<String, PassInfo>,
    edges: BTreeSet<GraphEdge>,
    requested: Vec<String>,
}

impl View {
    fn edge(&mut self, from: &str, to: &str, kind: Edge) {
        self.edges.insert(GraphEdge {
            from: from.into(),
            to: to.into(),
            kind,
        });
    }

    /// Gives a node to each end of a foreign edge, with what its provider says of it.
    fn add_foreign_nodes(&mut self) {
        let provided = std::cell::LazyCell::new(crate::passes);
        for name in self.edges.iter().flat_map(|edge| [&edge.from, &edge.to]) {
            self.nodes.entry(name.clone()).or_insert_with(|| {
                let known = provided.iter().find(|pass| pass.name == *name).cloned();
                known.unwrap_or_else(|| PassInfo::new(name, Role::Analysis, "", ""))
            });
        }
    }
}

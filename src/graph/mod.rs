//! The DAG of the passes that a manager has met, and the kinds of unit that they run on.
//!
//! It only grows. A pass joins when a pipeline or an edge first names it.

mod claims;
mod cycles;
mod filter;
mod inputs;
mod kinds;
mod link;
mod resolve;
mod view;

use std::any::TypeId;
use std::ops::Index;
use std::sync::Arc;

use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::FxHashMap;

pub(crate) use cycles::find_cycle;
pub(crate) use filter::Filter;
pub(crate) use inputs::Inputs;
pub(crate) use kinds::{ChildKind, Kind, KindId, Route};
pub(crate) use resolve::Resolver;
pub use view::{GraphEdge, PassGraph};

use crate::pass::{AnyPass, Flags};
use crate::pipeline::Order;
use crate::property::{PropertyTable, Rule};
use crate::{Definition, Edge, Error, ErrorKind, Result, Role};

pub(crate) type NodeId = NodeIndex;

#[derive(Default)]
pub(crate) struct Graph {
    /// Each edge leaves the pass that declares it. `after` and `preserves` go by name instead,
    /// since they do not enable their target.
    dag: DiGraph<Node, Edge>,
    kinds: Vec<Kind>,
    kind_ids: FxHashMap<TypeId, KindId>,
    /// The passes that are lowerings, in order of name.
    pub(crate) lowerings: Vec<NodeId>,
    by_identity: FxHashMap<(KindId, Arc<str>, u64), NodeId>,
    /// Registered and added passes, by their text.
    by_text: FxHashMap<Arc<str>, NodeId>,
    added: FxHashMap<Arc<str>, Definition>,
    /// The instances of each pass and the members of each set.
    by_name: FxHashMap<Arc<str>, Vec<NodeId>>,
    /// Passes that cannot be enabled, and why.
    broken: FxHashMap<NodeId, Error>,
    pub(crate) properties: PropertyTable,
}

/// One pass with one choice of parameters.
pub(crate) struct Node {
    pub(crate) id: NodeId,
    pub(crate) def: Definition,
    pub(crate) kind: KindId,
    /// Its index in the tables of each unit of that kind.
    pub(crate) slot: usize,
    pub(crate) flags: Flags,
    pub(crate) rule: Rule,
    /// The edges along which it reads a result or needs a form.
    pub(crate) reads: Vec<Read>,
    pub(crate) inputs: Inputs,
    /// The slots that must be valid on its own unit when it starts.
    pub(crate) own_needs: Vec<usize>,
    /// Whether it needs a form of other units.
    pub(crate) needs_form_elsewhere: bool,
    pub(crate) borrowers: Vec<NodeId>,
    /// Whether any pass reads it.
    pub(crate) is_read: bool,
    pub(crate) bodies: Vec<Vec<Item>>,
    pub(crate) after: Vec<String>,
    preserves: Vec<String>,
    abandons: Vec<String>,
    foreign_edges: Vec<(Option<String>, String)>,
}

/// An edge along which a result or form is read, with all that a lookup wants close at hand.
#[derive(Clone, Copy)]
pub(crate) struct Read {
    pub(crate) result: Option<TypeId>,
    /// The same if the edge is eager and stays in one unit, and otherwise no result's key. It
    /// saves `Context::get` three tests.
    pub(crate) own_result: TypeId,
    pub(crate) slot: usize,
    pub(crate) kind: KindId,
    pub(crate) node: NodeId,
    pub(crate) edge: Edge,
    pub(crate) place: Place,
}

/// Where the unit at the far end of an edge is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    /// It is of the pass's own kind.
    Own,
    Above,
    Below,
    /// It is part of an IR that a lowering has replaced.
    Elsewhere,
}

/// A step of a pipeline whose names have been looked up.
#[derive(Clone)]
pub(crate) enum Item {
    /// One pass, or the passes of a `run(...)`, which are enabled together.
    Passes(Vec<Call>),
    Each {
        level: Arc<str>,
        filter: Filter,
        order: Order,
        body: Vec<Item>,
    },
    Fixpoint {
        rounds: usize,
        body: Vec<Item>,
    },
    Written {
        text: Arc<str>,
        body: Vec<Item>,
    },
}

#[derive(Clone)]
pub(crate) struct Call {
    pub(crate) node: NodeId,
    /// An object that came with the pipeline, to run in place of the node's.
    pub(crate) own: Option<Arc<Object>>,
}

pub(crate) struct Object {
    pub(crate) pass: Arc<dyn AnyPass>,
    pub(crate) bodies: Vec<Vec<Item>>,
}

impl Node {
    pub(crate) fn name(&self) -> &Arc<str> {
        &self.def.name
    }

    pub(crate) fn is_analysis(&self) -> bool {
        self.def.role == Role::Analysis
    }

    pub(crate) fn has_heap(&self) -> bool {
        self.def.result.is_some()
    }

    /// The edge along which it reads its own result for a unit's siblings, if it has one.
    pub(crate) fn recursion(&self) -> Option<Edge> {
        let mut reads = self.reads.iter().filter(|read| read.edge.is_sibling());
        Some(reads.find(|read| read.node == self.id)?.edge)
    }

    pub(crate) fn lenders(&self) -> impl Iterator<Item = &Read> {
        self.reads.iter().filter(|read| read.edge == Edge::Borrows)
    }
}

impl Item {
    /// Appends the passes that `items` name, in order, with those in the bodies of their objects.
    pub(crate) fn collect_nodes(items: &[Item], nodes: &mut Vec<NodeId>) {
        for item in items {
            match item {
                Item::Passes(calls) => calls.iter().for_each(|call| call.collect_nodes(nodes)),
                Item::Each { body, .. }
                | Item::Fixpoint { body, .. }
                | Item::Written { body, .. } => {
                    Self::collect_nodes(body, nodes);
                }
            }
        }
    }

    pub(crate) fn nodes(items: &[Item]) -> Vec<NodeId> {
        let mut nodes = Vec::new();
        Self::collect_nodes(items, &mut nodes);
        nodes
    }

    /// The one pass that it names, unless it is a group or comes with pipelines of its own.
    pub(crate) fn lone_pass(&self) -> Option<NodeId> {
        let Self::Passes(calls) = self else {
            return None;
        };
        let [Call { node, own }] = &calls[..] else {
            return None;
        };
        (own.as_ref().is_none_or(|own| own.bodies.is_empty())).then_some(*node)
    }

    pub(crate) fn run(node: NodeId) -> Self {
        Self::Passes(vec![Call { node, own: None }])
    }
}

impl Call {
    pub(crate) fn collect_nodes(&self, nodes: &mut Vec<NodeId>) {
        nodes.push(self.node);
        for body in self.own.iter().flat_map(|object| &object.bodies) {
            Item::collect_nodes(body, nodes);
        }
    }
}

impl Graph {
    pub(crate) fn in_slot(&self, kind: KindId, slot: usize) -> &Node {
        &self[self[kind].nodes[slot]]
    }

    pub(crate) fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.dag.node_weights()
    }

    /// The instances of the pass `name`, or the members of the set `name`.
    pub(crate) fn named(&self, name: &str) -> impl Iterator<Item = &Node> {
        self.by_name
            .get(name)
            .into_iter()
            .flatten()
            .map(|&id| &self[id])
    }

    /// The passes that `node` enables or may run: what it reads, and the steps of its bodies.
    pub(crate) fn successors(&self, node: NodeId) -> impl Iterator<Item = (Edge, NodeId)> {
        use petgraph::visit::EdgeRef;
        self.dag
            .edges(node)
            .map(|edge| (*edge.weight(), edge.target()))
    }

    /// Whether any pass or set, met or not, has this name.
    pub(crate) fn knows(&self, name: &str) -> bool {
        let is_in_set = |def: &Definition| def.deps().is_ok_and(|deps| deps.sets.contains(&name));
        self.by_name.contains_key(name)
            || self.added.contains_key(name)
            || crate::registry::knows(name)
            || self.added.values().any(is_in_set)
    }

    /// Makes `definition` known by its name.
    pub(crate) fn add(&mut self, definition: Definition) -> Result<()> {
        let name = definition.name.clone();
        if self.added.contains_key(&name) || crate::registry::find(&name)?.is_some() {
            return Err(Error::of(
                ErrorKind::Plan,
                format!("a pass is already named `{name}`"),
            ));
        }
        self.added.insert(name, definition);
        Ok(())
    }
}

impl Index<NodeId> for Graph {
    type Output = Node;
    #[inline]
    fn index(&self, id: NodeId) -> &Node {
        &self.dag[id]
    }
}

impl Index<KindId> for Graph {
    type Output = Kind;
    #[inline]
    fn index(&self, id: KindId) -> &Kind {
        &self.kinds[id.0]
    }
}

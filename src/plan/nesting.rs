//! Where each kind of unit lies, seen from the unit that is being planned for.

use super::{Planner, error};
use crate::bits::Bits;
use crate::graph::{Item, KindId, NodeId, Place, Route};
use crate::{Result, Role};

impl Planner<'_> {
    /// The depth of the unit that is being planned for.
    pub(super) fn depth(&self) -> usize {
        self.chain.len() - 1
    }

    /// The kind of that unit.
    pub(super) fn kind(&self) -> KindId {
        self.chain[self.depth()]
    }

    pub(super) fn level(&self, depth: usize) -> &'static str {
        self.graph[self.chain[depth]].unit.name
    }

    pub(super) fn depth_of(&self, node: NodeId) -> Option<usize> {
        self.depth_of_kind(self.graph[node].kind)
    }

    /// The depth of `kind` if it is on the chain, and one past the chain if it is below. For a kind
    /// in another branch, it is that of the fork. It is `None` if the IR has no such unit as it is.
    fn depth_of_kind(&self, kind: KindId) -> Option<usize> {
        let (graph, chain) = (self.graph, &self.chain);
        if let Some(depth) = chain.iter().rposition(|&other| other == kind) {
            return Some(depth);
        }
        let fork = chain.iter().rposition(|&up| graph.is_below(up, kind))?;
        if fork == self.depth() {
            return Some(fork + 1);
        }
        let is_another_ir = fork + 1 == self.base && graph.is_lowered_from(chain[fork], kind);
        (!is_another_ir).then_some(fork)
    }

    /// The kind that a group calls `level`: the nearest one that has this name.
    pub(super) fn kind_named(&self, level: &str) -> Option<KindId> {
        let (graph, own) = (self.graph, self.kind());
        let near = [own].into_iter().chain(graph.forward(own));
        let mut kinds = near
            .chain(graph.below(own))
            .chain(self.chain.iter().rev().copied())
            .chain(graph.below(self.chain[0]));
        kinds.find(|&kind| graph[kind].unit.name == level)
    }

    /// Plans `work` for the units of `kind` in the current one.
    pub(super) fn inside<T>(
        &mut self,
        kind: KindId,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.chain.push(kind);
        let result = work(self);
        self.chain.pop();
        result
    }

    /// Whether `body` starts on the IR as it is now.
    pub(super) fn fits(&self, body: &[Item]) -> bool {
        let nodes = Item::nodes(body);
        (nodes.first()).is_none_or(|&first| self.depth_of(first).is_some())
    }

    /// The depth of the unit that `item` is a step of, or `None` if the IR has no such unit yet.
    pub(super) fn item_depth(&self, item: &Item) -> Option<usize> {
        let current = self.depth();
        let shallowest = |depths: &mut dyn Iterator<Item = Option<usize>>| {
            (depths.reduce(|a, b| Some(a?.min(b?)))).unwrap_or(Some(current))
        };
        let depth = match item {
            Item::Passes(calls) => shallowest(&mut calls.iter().map(|c| self.depth_of(c.node))),
            Item::Fixpoint { body, .. } | Item::Written { body, .. } => {
                shallowest(&mut body.iter().map(|item| self.item_depth(item)))
            }
            Item::Each { level, body, .. } => {
                let kind = self.kind_named(level).filter(|_| self.fits(body))?;
                let is_child = self.graph.forward(self.kind()).any(|child| child == kind);
                match self.depth_of_kind(kind)? {
                    depth if depth > current && !is_child => Some(depth),
                    depth => Some(depth.saturating_sub(1)),
                }
            }
        };
        // Where its passes conflict, or lie in several branches, it stays here and holds several walks.
        let nodes = || Item::nodes(std::slice::from_ref(item));
        let stays = depth > Some(current)
            && (!self.has_one_way_down() && self.routes(item).is_empty()
                || match item {
                    Item::Passes(calls) => calls.len() > 1 && self.conflict(&nodes(), current),
                    Item::Fixpoint { .. } => {
                        let round = self.footprint(&nodes(), current);
                        round.breaks(&round)
                    }
                    Item::Each { .. } | Item::Written { .. } => false,
                });
        if stays { Some(current) } else { depth }
    }

    /// The ways down to the units that `item` runs on, or none unless all its parts take the same.
    pub(super) fn routes(&self, item: &Item) -> Vec<Route> {
        let common = |mut parts: Vec<Vec<Route>>| {
            parts.dedup();
            <[_; 1]>::try_from(parts).map_or(Vec::new(), |[routes]| routes)
        };
        let to = |kind| self.graph.routes(self.kind(), kind);
        match item {
            Item::Passes(calls) => match &calls[..] {
                [only] => to(self.graph[only.node].kind),
                _ => common(Vec::from_iter(
                    calls.iter().map(|c| to(self.graph[c.node].kind)),
                )),
            },
            Item::Each { level, .. } => self.kind_named(level).map_or(Vec::new(), to),
            Item::Fixpoint { body, .. } | Item::Written { body, .. } => {
                common(body.iter().map(|item| self.routes(item)).collect())
            }
        }
    }

    /// Whether `item`, which lies below, goes along just these routes.
    pub(super) fn takes(&self, item: &Item, routes: &[Route]) -> bool {
        self.has_one_way_down() || self.routes(item) == routes
    }

    /// Whether all that lies below is reached through one list of children. This spares a long
    /// pipeline the search for each of its passes.
    fn has_one_way_down(&self) -> bool {
        self.graph.lowerings.is_empty() && self.graph[self.kind()].children.len() == 1
    }

    /// Whether `route` leads to the units of the pass `node`.
    pub(super) fn leads_to(&self, route: Route, node: NodeId) -> bool {
        (self.graph.routes(self.kind(), self.graph[node].kind)).contains(&route)
    }

    /// Each way down to one of `nodes`, in the order of the unit's lists of children.
    pub(super) fn routes_to(&self, nodes: &[NodeId]) -> Vec<Route> {
        let children = self.graph.forward(self.kind()).map(Route::Child);
        let is_taken = |&route: &Route| nodes.iter().any(|&node| self.leads_to(route, node));
        children.chain([Route::Lowered]).filter(is_taken).collect()
    }

    /// The kind of the children on which a transform walks `body`.
    pub(super) fn walked_kind(&self, pass: NodeId, body: &[Item]) -> Result<KindId> {
        let (graph, children) = (self.graph, &self.graph[self.kind()].children);
        let first = Item::nodes(body).first().map(|&first| graph[first].kind);
        let mut kinds = children.iter().map(|child| child.kind);
        let exact = kinds.clone().find(|&kind| Some(kind) == first);
        let near = || kinds.find(|&kind| first.is_some_and(|first| graph.is_below(kind, first)));
        let any = children.first().map(|child| child.kind);
        let name = graph[pass].name();
        (exact.or_else(near).or(any)).ok_or_else(|| error(format!("`{name}` has no units to walk")))
    }

    /// Refuses `node` on the current unit if it can read a unit above that is not there.
    pub(super) fn check_ancestors(&self, node: NodeId) -> Result<()> {
        let graph = self.graph;
        if !self.has_shared_kind {
            return Ok(());
        }
        let (mut stack, mut seen) = (vec![&graph[node]], Bits::default());
        while let Some(reader) = stack.pop() {
            for read in reader
                .reads
                .iter()
                .filter(|read| seen.insert(read.node.index()))
            {
                let source = &graph[read.node];
                if graph.within(self.kind(), read.kind) {
                    stack.push(source);
                } else if read.place == Place::Above
                    && source.def.role != Role::Lowering
                    && !self.chain.contains(&read.kind)
                {
                    let (name, own, wanted) =
                        (reader.name(), reader.def.unit.name, source.def.unit.name);
                    let path = Vec::from_iter((0..=self.depth()).map(|depth| self.level(depth)));
                    return Err(error(format!(
                        "`{name}` needs `{}` of the {wanted} around its {own}, but there is none in \
                         `{}`; write `{wanted}({})` to leave such units out",
                        source.name(),
                        path.join("/"),
                        graph[node].name(),
                    )));
                }
            }
        }
        Ok(())
    }

    pub(super) fn misplaced(&self, node: NodeId) -> crate::Error {
        let def = &self.graph[node].def;
        let (name, own, outer) = (&def.name, def.unit.name, self.level(self.depth()));
        error(format!(
            "`{name}` runs on a {own}, so it cannot run inside `{outer}(...)`"
        ))
    }
}

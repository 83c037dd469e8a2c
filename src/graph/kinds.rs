//! The kinds of unit, and how they nest in each other and are lowered to each other.
//!
//! A link from a kind to its children's is *forward*, unless it leads back to a kind that it is
//! nested in. The forward links form a DAG, which is what "above" and "below" refer to. A unit that
//! is lowered by itself, or whose source is kept, has its lowered form *beside* it. That counts as
//! below too.

use super::{Graph, Node, NodeId};
use crate::Role;
use crate::bits::{Bits, Mask};
use crate::unit::{Link, UnitType};

/// A type of unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct KindId(pub(crate) usize);

pub(crate) struct Kind {
    pub(crate) unit: UnitType,
    pub(crate) children: Vec<ChildKind>,
    /// The pass of each slot.
    pub(crate) nodes: Vec<NodeId>,
    /// Those that passes over nested units read.
    pub(crate) read_from_below: Vec<NodeId>,
    /// Those that are borrowed from.
    pub(crate) lenders: Vec<NodeId>,
    /// Those that borrow.
    pub(super) borrowers: Vec<NodeId>,
    /// The slots that stay valid when a lowered unit changes.
    pub(crate) of_source: Mask,
    /// The kinds that forward links lead to.
    nested: Bits,
    /// The kinds in the IR that can lie beside such a unit.
    lowered: Bits,
    /// Both of those, at any depth.
    below: Bits,
    /// If it nests in itself: itself, and the kinds that can lie between.
    pub(crate) recursion: Bits,
    /// If it can lie beside another unit: the lowerings on the shortest way there.
    pub(crate) made_by: Vec<NodeId>,
}

pub(crate) struct ChildKind {
    pub(crate) kind: KindId,
    pub(crate) link: Link,
    is_forward: bool,
}

/// The way from a unit to those that a walk visits.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Route {
    /// Its children of this kind.
    Child(KindId),
    /// The lowered unit beside it.
    Lowered,
    /// The units of its own kind in it, at any depth.
    Nested,
}

impl Kind {
    pub(crate) fn child(&self, kind: KindId) -> &ChildKind {
        let found = self.children.iter().find(|child| child.kind == kind);
        found.expect("a walk goes along a link")
    }

    pub(crate) fn is_recursive(&self) -> bool {
        !self.recursion.is_empty()
    }
}

impl Graph {
    /// The identity of a type of unit, which joins the graph with those nested in it.
    pub(crate) fn kind_of(&mut self, unit: UnitType) -> KindId {
        let known = self.kinds.len();
        let id = self.join(unit, &mut Vec::new());
        if self.kinds.len() > known {
            self.relate_kinds();
        }
        id
    }

    fn join(&mut self, unit: UnitType, path: &mut Vec<KindId>) -> KindId {
        if let Some(&known) = self.kind_ids.get(&unit.id) {
            return known;
        }
        let id = KindId(self.kinds.len());
        self.kind_ids.insert(unit.id, id);
        self.kinds.push(Kind {
            unit,
            children: Vec::new(),
            nodes: Vec::new(),
            read_from_below: Vec::new(),
            lenders: Vec::new(),
            borrowers: Vec::new(),
            of_source: Mask::all(),
            nested: Bits::default(),
            lowered: Bits::default(),
            below: Bits::default(),
            recursion: Bits::default(),
            made_by: Vec::new(),
        });
        path.push(id);
        for link in (unit.links)() {
            let kind = self.join(link.child, path);
            let is_forward = !path.contains(&kind);
            (self.kinds[id.0].children).push(ChildKind {
                kind,
                link,
                is_forward,
            });
        }
        path.pop();
        id
    }

    /// Works out anew which kinds lie below which, after a kind or a lowering has joined.
    pub(super) fn relate_kinds(&mut self) {
        for id in self.kind_ids() {
            let nested = reach(id, |kind| self.forward(kind).collect());
            let leads_back = |&from: &usize| {
                let inner = |kind: KindId| {
                    let children = self[kind].children.iter().map(|child| child.kind);
                    (children.filter(|&next| next == id || nested.contains(next.0))).collect()
                };
                reach(KindId(from), inner).contains(id.0)
            };
            let mut recursion = Bits::default();
            for kind in nested.iter().chain([id.0]).filter(leads_back) {
                recursion.insert(kind);
            }
            let kind = &mut self.kinds[id.0];
            (kind.nested, kind.recursion) = (nested, recursion);
            kind.made_by.clear();
        }
        for id in self.kind_ids() {
            self.find_lowered(id);
        }
        for id in self.kind_ids() {
            self.kinds[id.0].below = reach(id, |kind| {
                let lowered = self[kind].lowered.iter().map(KindId);
                self.forward(kind).chain(lowered).collect()
            });
        }
    }

    fn find_lowered(&mut self, source: KindId) {
        let mut lowered = Bits::default();
        let mut ways = std::collections::VecDeque::from([(source, Vec::new())]);
        while let Some((from, way)) = ways.pop_front() {
            for lowering in self.lowerings.clone() {
                let (node, to) = (&self[lowering], self.made_kind(&self[lowering]));
                let follows = node.kind == from && self.lowers_beside(node) == way.is_empty();
                let goes_back = to == source || self[to].nested.contains(source.0);
                if follows && !goes_back && !lowered.contains(to.0) {
                    let way = [&way[..], &[lowering]].concat();
                    for kind in self[to].nested.clone().iter().chain([to.0]) {
                        if lowered.insert(kind) && !self[source].nested.contains(kind) {
                            self.kinds[kind].made_by = way.clone();
                        }
                    }
                    ways.push_back((to, way));
                }
            }
        }
        self.kinds[source.0].lowered = lowered;
    }

    fn kind_ids(&self) -> impl Iterator<Item = KindId> + use<> {
        (0..self.kinds.len()).map(KindId)
    }

    /// The kinds of a unit's children, other than those that it is nested in.
    pub(crate) fn forward(&self, kind: KindId) -> impl Iterator<Item = KindId> {
        let children = self[kind].children.iter();
        (children.filter(|child| child.is_forward)).map(|child| child.kind)
    }

    /// The identity of a type of unit that has joined the graph.
    pub(crate) fn known_kind(&self, unit: UnitType) -> KindId {
        self.kind_ids[&unit.id]
    }

    /// The kind that a lowering makes.
    pub(crate) fn made_kind(&self, lowering: &Node) -> KindId {
        self.known_kind(lowering.def.lowers_to.expect("it is a lowering"))
    }

    /// Whether `node` is a lowering whose product lies beside its unit, and does not replace it.
    pub(crate) fn lowers_beside(&self, node: &Node) -> bool {
        // The first kind is that of the manager's root.
        let is_nested =
            || node.kind.0 > 0 && self.kinds.iter().any(|k| k.nested.contains(node.kind.0));
        node.def.role == Role::Lowering && (node.flags.keeps_source || is_nested())
    }

    /// Whether all that `node` does happens beside a unit of `kind`, or beside the units in it.
    pub(crate) fn is_beside(&self, kind: KindId, node: &Node) -> bool {
        let is_lowered = self.is_below(kind, node.kind) && !self[kind].nested.contains(node.kind.0);
        is_lowered || self.lowers_beside(node) && self.within(kind, node.kind)
    }

    /// Whether `kind` is part of an IR that can lie right beside a `source`.
    pub(crate) fn is_lowered_from(&self, source: KindId, kind: KindId) -> bool {
        self[source].lowered.contains(kind.0)
    }

    #[inline]
    pub(crate) fn is_below(&self, outer: KindId, inner: KindId) -> bool {
        self[outer].below.contains(inner.0)
    }

    /// Whether `inner` is `outer`, or lies below it.
    #[inline]
    pub(crate) fn within(&self, outer: KindId, inner: KindId) -> bool {
        outer == inner || self.is_below(outer, inner)
    }

    /// The kinds below `outer`.
    pub(crate) fn below(&self, outer: KindId) -> impl Iterator<Item = KindId> {
        self[outer].below.iter().map(KindId)
    }

    /// `kind`, and the kinds above and below it.
    pub(crate) fn relatives(&self, kind: KindId) -> impl Iterator<Item = KindId> {
        (self.kind_ids()).filter(move |&other| self.within(kind, other) || self.within(other, kind))
    }

    /// The ways from a unit of kind `from` to those of kind `to` below it.
    pub(crate) fn routes(&self, from: KindId, to: KindId) -> Vec<Route> {
        let children = self.forward(from).filter(|&child| self.within(child, to));
        let mut routes: Vec<Route> = children.map(Route::Child).collect();
        if routes.is_empty() && self.is_below(from, to) {
            routes.push(Route::Lowered);
        }
        routes
    }

    /// The kind with a call graph that `kind` is, or else the nearest such kind above it.
    pub(crate) fn with_call_graph(&self, kind: KindId) -> Option<KindId> {
        let links = self.kinds.iter().flat_map(|parent| &parent.children);
        let found = links.filter(|to| to.link.callees.is_some() && self.within(to.kind, kind));
        (found.map(|to| to.kind)).min_by_key(|&found| self.below(found).count())
    }

    /// Whether a unit of some kind can lie right below units of several.
    pub(crate) fn has_shared_kind(&self) -> bool {
        let mut seen = Bits::default();
        self.kind_ids().any(|parent| {
            let lowered = self[parent].lowered.iter();
            (self.forward(parent).map(|kind| kind.0).chain(lowered)).any(|kind| !seen.insert(kind))
        })
    }

    /// What is wrong with the nesting of the IR under `root`, if anything.
    pub(crate) fn nesting_fault(&self, root: KindId) -> Option<String> {
        let name = |kind: KindId| self[kind].unit.name;
        for parent in self[root].nested.iter().map(KindId).chain([root]) {
            for (index, child) in self[parent].children.iter().enumerate() {
                let (outer, inner) = (name(parent), name(child.kind));
                if (self[parent].children[..index].iter()).any(|other| other.kind == child.kind) {
                    return Some(format!(
                        "a {outer} has two lists of children of kind `{inner}`; join them, or give \
                         each its own type"
                    ));
                }
                let round = |kind| self.forward(kind).filter(|&k| k != child.kind).collect();
                let avoids = || parent == root || reach(root, round).contains(parent.0);
                if !child.is_forward && child.kind != root && avoids() {
                    return Some(format!(
                        "a {outer} holds a {inner} and is nested in one, yet a {} also holds a \
                         {outer} outside any {inner}; give that outer {outer} a type of its own",
                        name(root)
                    ));
                }
            }
        }
        None
    }
}

/// The kinds that one or more steps of `next` lead to from `start`.
fn reach(start: KindId, next: impl Fn(KindId) -> Vec<KindId>) -> Bits {
    let (mut reached, mut stack) = (Bits::default(), vec![start]);
    while let Some(kind) = stack.pop() {
        stack.extend(next(kind).into_iter().filter(|kind| reached.insert(kind.0)));
    }
    reached
}

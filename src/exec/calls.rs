//! The call graph of some siblings, with its cycles and an order, kept up to date as edges change.
//!
//! Each vertex has a *level*. The members of a strongly connected component share theirs, and it is
//! above that of each callee outside the component. Components on one level are thus independent.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// Stands for the vertex of a unit that has none yet.
pub(super) const NO_VERTEX: u32 = u32::MAX;
/// A large graph is ordered in blocks of this many vertices, each on levels above the one before.
/// What a walk works on at one time then fits the processor's cache.
const BLOCK: usize = 1024;

/// Most units have few callees and callers.
pub(super) type Vertices = SmallVec<[u32; 4]>;

#[derive(Default)]
pub(super) struct CallGraph {
    pub(super) vertices: Vec<Vertex>,
    ids: FxHashMap<u64, u32>,
    /// The members of each cycle, by their leader.
    cycles: FxHashMap<u32, Vec<u32>>,
    /// The vertices whose new edges the levels and cycles do not reflect yet.
    unordered: Vec<u32>,
    /// Whether the levels may be other ones than those of a graph that is ordered afresh.
    has_history: bool,
}

#[derive(Default)]
pub(super) struct Vertex {
    pub(super) id: u64,
    /// The unit's place among its siblings, or `None` if only references to it exist.
    pub(super) position: Option<u32>,
    /// The unit's revision when its callees were listed.
    pub(super) revision: Option<u64>,
    /// Sorted.
    pub(super) callees: Vertices,
    pub(super) callers: Vertices,
    pub(super) level: u32,
    /// The leader of its cycle, if it is in one.
    pub(super) cycle: Option<u32>,
    /// During a search, its number from 1 in order of discovery, or [`DONE`]. Otherwise 0.
    number: u32,
}

const DONE: u32 = u32::MAX;

impl std::ops::Index<u32> for CallGraph {
    type Output = Vertex;
    fn index(&self, vertex: u32) -> &Vertex {
        &self.vertices[vertex as usize]
    }
}

impl std::ops::IndexMut<u32> for CallGraph {
    fn index_mut(&mut self, vertex: u32) -> &mut Vertex {
        &mut self.vertices[vertex as usize]
    }
}

impl CallGraph {
    pub(super) fn reserve(&mut self, units: usize) {
        let more = units.saturating_sub(self.vertices.len());
        self.vertices.reserve(more);
        self.ids.reserve(more);
    }

    pub(super) fn find(&self, id: u64) -> Option<u32> {
        self.ids.get(&id).copied()
    }

    /// The vertex of the unit with this identity, which is added if it is new.
    pub(super) fn intern(&mut self, id: u64) -> u32 {
        *self.ids.entry(id).or_insert_with(|| {
            self.vertices.push(Vertex {
                id,
                ..Vertex::default()
            });
            self.vertices.len() as u32 - 1
        })
    }

    /// The vertices of the component that `vertex` is in.
    pub(super) fn component<'c>(&'c self, vertex: &'c u32) -> &'c [u32] {
        let cycle = self[*vertex].cycle;
        cycle.map_or(std::slice::from_ref(vertex), |leader| &self.cycles[&leader])
    }

    /// Replaces the edges that leave `caller`, and gives the callees that it gained and lost.
    /// [`reorder`](Self::reorder) must follow.
    pub(super) fn set_callees(&mut self, caller: u32, mut callees: Vertices) -> [Vertices; 2] {
        callees.sort_unstable();
        callees.dedup();
        let old = std::mem::take(&mut self[caller].callees);
        let only_in = |these: &[u32], those: &[u32]| {
            let is_new = |vertex: &&u32| those.binary_search(vertex).is_err();
            these.iter().filter(is_new).copied().collect::<Vertices>()
        };
        let (gained, lost) = (only_in(&callees, &old), only_in(&old, &callees));
        self[caller].callees = callees;
        (gained.iter()).for_each(|&callee| self[callee].callers.push(caller));
        for &callee in &lost {
            let callers = &mut self[callee].callers;
            let place = callers.iter().rposition(|&other| other == caller);
            callers.swap_remove(place.expect("edges are kept both ways"));
        }
        let own = &self[caller];
        let climbs = gained.iter().any(|&callee| self[callee].level >= own.level);
        let may_split = own.cycle.is_some() && lost.iter().any(|&old| self[old].cycle == own.cycle);
        if climbs || may_split {
            self.unordered.push(caller);
        }
        self.has_history |= !(lost.is_empty() && gained.is_empty());
        [gained, lost]
    }

    /// Brings levels and cycles in line with the edges. It gives the vertices whose cycle broke up.
    pub(super) fn reorder(&mut self) -> Vec<u32> {
        let mut roots = std::mem::take(&mut self.unordered);
        // A new cycle passes through a vertex with a new edge, and never below the lowest of those.
        let Some(floor) = roots.iter().map(|&root| self[root].level).min() else {
            return Vec::new();
        };
        let leaders = Vec::from_iter(roots.iter().filter_map(|&root| self[root].cycle));
        let old = Vec::from_iter(
            leaders
                .iter()
                .filter_map(|leader| self.cycles.remove(leader)),
        );
        roots.extend(old.iter().flatten());
        roots.iter().for_each(|&root| self[root].cycle = None);
        let raised = self.search(&roots, floor, usize::MAX);
        self.raise_callers(raised);
        let is_whole = |members: &Vec<u32>| {
            let leader = self[members[0]].cycle;
            leader.is_some() && members.iter().all(|&member| self[member].cycle == leader)
        };
        (old.into_iter()
            .filter(|members| !is_whole(members))
            .flatten())
        .collect()
    }

    /// Orders the whole graph afresh, from these vertices in turn.
    pub(super) fn order_afresh(&mut self, roots: impl Iterator<Item = u32>) {
        if std::mem::take(&mut self.has_history) {
            self.unordered = Vec::new();
            self.vertices.iter_mut().for_each(|vertex| vertex.level = 0);
            self.search(&Vec::from_iter(roots), 0, BLOCK);
        }
    }

    /// Notes that the units have moved, which changes the order that a fresh graph would have.
    pub(super) fn shuffle(&mut self) {
        self.has_history = true;
    }

    /// Tarjan's algorithm (1972), over what `roots` reach without going below `floor`. It settles
    /// the cycles and levels that it meets, and gives the vertices whose level rose.
    fn search(&mut self, roots: &[u32], floor: u32, block: usize) -> Vec<u32> {
        // The lowest level of this block, the highest so far, and how many vertices the block has.
        let (mut base, mut top, mut size) = (0, 0, 0);
        let (mut found, mut open, mut raised) =
            (Vec::with_capacity(roots.len()), Vec::new(), Vec::new());
        // Each frame has a vertex, its next edge, its low link and its place in `open`.
        let mut frames: Vec<(u32, usize, u32, usize)> = Vec::new();
        for &root in roots {
            let mut next = Some(root);
            loop {
                if let Some(vertex) = next.take() {
                    if self[vertex].number == 0 && self[vertex].level >= floor {
                        found.push(vertex);
                        self[vertex].number = found.len() as u32;
                        frames.push((vertex, 0, found.len() as u32, open.len()));
                        open.push(vertex);
                    } else if let Some((.., low, _)) =
                        frames.last_mut().filter(|_| self[vertex].number > 0)
                    {
                        *low = self[vertex].number.min(*low);
                    }
                }
                let Some((vertex, edge, low, start)) = frames.last_mut() else {
                    break;
                };
                next = self[*vertex].callees.get(*edge).copied();
                *edge += 1;
                if next.is_none() {
                    let (vertex, low, start) = (*vertex, *low, *start);
                    frames.pop();
                    if low == self[vertex].number {
                        top = top.max(self.close(&open[start..], base, &mut raised));
                        size += open.len() - start;
                        if size >= block {
                            (base, size) = (top + 1, 0);
                        }
                        open.truncate(start);
                    } else if let Some((.., outer, _)) = frames.last_mut() {
                        *outer = low.min(*outer);
                    }
                }
            }
        }
        found.into_iter().for_each(|vertex| self[vertex].number = 0);
        raised
    }

    /// Records a component, all of whose callees outside it are settled, and gives its level.
    fn close(&mut self, members: &[u32], base: u32, raised: &mut Vec<u32>) -> u32 {
        let (leader, mut least, mut is_cycle) = (members[0], base, false);
        for &callee in members.iter().flat_map(|&member| &self[member].callees) {
            match self[callee].number {
                0 | DONE => least = least.max(self[callee].level + 1),
                _ => is_cycle = true,
            }
        }
        // No level falls, so that a walk which is under way keeps its order.
        let level = (members.iter()).fold(least, |level, &member| level.max(self[member].level));

        for &member in members {
            let vertex = &mut self[member];
            raised.extend((std::mem::replace(&mut vertex.level, level) < level).then_some(member));
            vertex.number = DONE;
            if let Some(old) = std::mem::replace(&mut vertex.cycle, is_cycle.then_some(leader)) {
                self.cycles.remove(&old);
            }
        }
        if is_cycle {
            self.cycles.insert(leader, members.to_vec());
        }
        level
    }

    fn raise_callers(&mut self, raised: Vec<u32>) {
        let is_too_low = |graph: &Self, caller: u32, callee: u32| {
            let (caller, callee) = (&graph[caller], &graph[callee]);
            caller.level <= callee.level && (callee.cycle.is_none() || caller.cycle != callee.cycle)
        };
        let is_due = |&vertex: &u32| {
            self[vertex]
                .callers
                .iter()
                .any(|&by| is_too_low(self, by, vertex))
        };
        // Going by the levels that they had before reaches each vertex after its callees.
        let mut queue: BinaryHeap<_> = (raised.into_iter().filter(is_due))
            .map(|v| Reverse((0, v)))
            .collect();
        let mut before = FxHashMap::default();
        while let Some(Reverse((_, callee))) = queue.pop() {
            before.remove(&callee);
            for index in 0..self[callee].callers.len() {
                let (caller, level) = (self[callee].callers[index], self[callee].level + 1);
                if is_too_low(self, caller, callee) {
                    for member in self.component(&caller).to_vec() {
                        let old = std::mem::replace(&mut self[member].level, level);
                        before
                            .entry(member)
                            .or_insert_with(|| queue.push(Reverse((old, member))));
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use petgraph::graph::DiGraph;

    use super::*;

    #[test]
    fn cycles_and_levels_follow_random_changes() {
        for seed in 0..300 {
            let (mut rng, mut graph) = (fastrand::Rng::with_seed(seed), CallGraph::default());
            let size = rng.u32(1..14);
            (0..size).for_each(|id| _ = graph.intern(id.into()));
            for _ in 0..20 {
                for _ in 0..rng.u32(1..5) {
                    let callees = (0..rng.u32(..3)).map(|_| rng.u32(..size)).collect();
                    graph.set_callees(rng.u32(..size), callees);
                }
                graph.reorder();
                let is_tight = rng.u8(..4) == 0;
                is_tight.then(|| graph.order_afresh(0..size));
                check(&graph, is_tight);
            }
        }
    }

    fn check(graph: &CallGraph, is_tight: bool) {
        let mut plain = DiGraph::<(), ()>::new();
        graph.vertices.iter().for_each(|_| _ = plain.add_node(()));
        for (vertex, caller) in graph.vertices.iter().zip(0..) {
            plain.extend_with_edges(vertex.callees.iter().map(|&callee| (caller, callee)));
        }
        for members in petgraph::algo::kosaraju_scc(&plain) {
            let mut members = Vec::from_iter(members.iter().map(|member| member.index() as u32));
            members.sort_unstable();
            let callees = members
                .iter()
                .flat_map(|&member| graph[member].callees.to_vec());
            let (inner, outer): (Vec<_>, Vec<_>) =
                callees.partition(|callee| members.contains(callee));
            let least = outer
                .iter()
                .map(|&callee| graph[callee].level + 1)
                .max()
                .unwrap_or(0);
            for member in &members {
                let mut component = graph.component(member).to_vec();
                component.sort_unstable();
                assert_eq!(component, members);
                assert_eq!(graph[*member].cycle.is_some(), !inner.is_empty());
                assert_eq!(graph[*member].level, graph[members[0]].level);
                assert!(graph[*member].level == least || graph[*member].level > least && !is_tight);
            }
        }
    }
}

//! The lifetime analyzer: finds the last step that can use each heap, and frees it there.
//!
//! It reads the plan backwards, so the first use that it meets is the last one. A use inside
//! something that repeats counts at the end of the repetition, and a use of the parent's heap
//! inside a walk counts at the end of the walk.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::{Action, Free, Job, Schedule, Stage, Step};
use crate::Role;
use crate::bits::Bits;
use crate::graph::{Graph, KindId, Node, NodeId, Route};

impl<'g> Schedule<'g> {
    /// Fills in each step's frees. The results of `held`, and what they borrow, are never freed.
    pub(crate) fn place_frees(&mut self, graph: &'g Graph, held: &[NodeId]) {
        let (placed, explored, foreign_placed) = Default::default();
        let mut analyzer = Analyzer {
            graph,
            placed,
            explored,
            foreign_placed,
            held: Bits::default(),
            enclosing: Vec::new(),
            shared_jobs: FxHashSet::default(),
        };
        held.iter()
            .for_each(|&node| analyzer.used(&graph[node], &mut Vec::new()));
        analyzer.held = analyzer.placed.clone();
        analyzer.stages(&mut self.stages, false, &mut Vec::new());
    }
}

struct Analyzer<'g> {
    graph: &'g Graph,
    /// The heaps whose last use has been met.
    placed: Bits,
    /// The analyses that a later step may compute on demand, so that their own needs are placed.
    explored: Bits,
    foreign_placed: Bits,
    held: Bits,
    /// The kinds of unit that the enclosing walks go through.
    enclosing: Vec<KindId>,
    /// The addresses of the jobs that several stages share, once the last of those has been met.
    shared_jobs: FxHashSet<usize>,
}

impl<'g> Analyzer<'g> {
    /// Places frees in `stages`, and passes to `later` those that must wait for an outer step.
    fn stages(&mut self, stages: &mut [Stage<'g>], repeats: bool, later: &mut Vec<Free<'g>>) {
        for stage in stages.iter_mut().rev() {
            // A later stage with the same jobs has used all that these use, so nothing ends here.
            let address = Arc::as_ptr(&stage.jobs).addr();
            let is_flat = |job: &Job| job.steps().all(|step| step.bodies().is_empty());
            if Arc::strong_count(&stage.jobs) > 1
                && stage.jobs.iter().all(is_flat)
                && !self.shared_jobs.insert(address)
            {
                continue;
            }
            let mut after_stage = Vec::new();
            for job in Arc::make_mut(&mut stage.jobs).iter_mut().rev() {
                for step in [&mut job.step]
                    .into_iter()
                    .chain(job.analyses.iter_mut().rev())
                {
                    self.step(step, repeats || stage.may_repeat, &mut after_stage);
                }
            }
            stage.frees = self.keep_local(after_stage, repeats, later);
        }
    }

    fn step(&mut self, step: &mut Step<'g>, repeats: bool, later: &mut Vec<Free<'g>>) {
        let mut last = Vec::new();
        match &mut step.action {
            Action::Pass(pass) => {
                self.pass(pass.node, &mut last);
                // A pass that walks may visit a child any number of times.
                let walks = pass.node.def.role == Role::Transform;
                for body in pass.bodies.iter_mut().rev() {
                    self.stages(body, repeats || walks, &mut last);
                }
            }
            // The results of these units are other ones than the root's.
            Action::Walk(walk) if walk.route == Route::Nested => {
                let placed = std::mem::replace(&mut self.placed, self.held.clone());
                let explored = std::mem::take(&mut self.explored);
                let shared_jobs = std::mem::take(&mut self.shared_jobs);
                self.stages(&mut walk.body, repeats, &mut Vec::new());
                (self.placed, self.explored, self.shared_jobs) = (placed, explored, shared_jobs);
            }
            Action::Walk(walk) => {
                (walk.facts.scratch).retain(|node| !self.placed.contains(node.id.index()));
                (walk.facts.produced.iter()).for_each(|node| self.used(node, &mut last));
                self.enclosing.push(walk.kind);
                self.stages(&mut walk.body, repeats, &mut last);
                self.enclosing.pop();
            }
            Action::Segment(segment) => self.stages(&mut segment.body, repeats, &mut last),
            Action::Fixpoint { body, .. } => self.stages(body, true, &mut last),
            Action::Require(nodes) => nodes.iter().for_each(|node| self.used(node, &mut last)),
        }
        step.frees = self.keep_local(last, repeats, later);
    }

    /// The frees that can happen here. The others go to `later`.
    fn keep_local(
        &self,
        mut frees: Vec<Free<'g>>,
        repeats: bool,
        later: &mut Vec<Free<'g>>,
    ) -> Vec<Free<'g>> {
        let kind_of = |free: &Free| match *free {
            Free::Heap(node) => node.kind,
            Free::Foreign(kind) => kind,
        };
        let is_above = |kind| {
            self.enclosing
                .last()
                .is_some_and(|&own| !self.graph.within(own, kind))
        };
        later.extend(frees.extract_if(.., |free| repeats || is_above(kind_of(free))));
        frees.sort_by_key(|free| match *free {
            Free::Heap(node) => (None, &*node.def.text),
            // A child's cache may point into its parent's.
            Free::Foreign(kind) => (Some(self.graph.below(kind).count()), ""),
        });
        frees
    }

    /// Notes all that a run of `node` can use.
    fn pass(&mut self, node: &'g Node, last: &mut Vec<Free<'g>>) {
        let graph = self.graph;
        self.used(node, last);
        self.foreign(node, last);
        let mut asked = Vec::new();
        for read in &node.reads {
            self.used(&graph[read.node], last);
            asked.extend((!read.edge.is_eager()).then_some(&graph[read.node]));
        }
        while let Some(analysis) = asked.pop() {
            if analysis.is_analysis() && self.explored.insert(analysis.id.index()) {
                self.foreign(analysis, last);
                for read in &analysis.reads {
                    self.used(&graph[read.node], last);
                    asked.push(&graph[read.node]);
                }
            }
        }
    }

    /// Notes a use of the heap of `node`, and so of the heaps that it points into.
    fn used(&mut self, node: &'g Node, last: &mut Vec<Free<'g>>) {
        let (mut next, mut lenders) = (Some(node), Vec::new());
        while let Some(node) = next {
            // Siblings may read a fact at any time, so it is not the plan's to free.
            if node.has_heap() && !node.inputs.is_fact && self.placed.insert(node.id.index()) {
                last.push(Free::Heap(node));
                lenders.extend(node.lenders().map(|read| &self.graph[read.node]));
            }
            next = lenders.pop();
        }
    }

    /// Notes a use of the foreign caches that `node` can reach.
    fn foreign(&mut self, node: &Node, last: &mut Vec<Free<'g>>) {
        let kinds = self.graph.foreign_caches(node);
        let unplaced = kinds.filter(|kind| self.foreign_placed.insert(kind.0));
        last.extend(unplaced.map(Free::Foreign));
    }
}

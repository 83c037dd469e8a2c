//! Planning: from a pipeline and the graph to a tree of steps, before anything runs.
//!
//! [`layout`] nests passes under their units, with [`nesting`] to tell where those lie and [`fusion`]
//! to tell where a walk must end. [`walks`] plans each walk, and [`route`] adds lowerings.
//! [`schedule`] orders each stage's prerequisites. [`lifetimes`] places the frees, and
//! [`properties`] checks the order.

mod describe;
mod fusion;
mod layout;
mod lifetimes;
mod nesting;
mod order;
mod prerequisites;
mod properties;
mod repeats;
mod route;
mod schedule;
mod shuffle;
mod walks;

use std::sync::Arc;

pub use describe::{Plan, PlannedStep};
pub(crate) use route::Besides;

use crate::bits::{Bits, Mask};
use crate::graph::{Filter, Graph, Item, KindId, Node, NodeId, Route};
use crate::pass::AnyPass;
use crate::pipeline::Order;
use crate::{Cause, Error, ErrorKind, Result, Skipping};

/// What the manager's settings mean for a plan.
#[derive(Clone, Copy)]
pub(crate) struct Policy {
    pub(crate) skipping: Skipping,
    /// Whether a gate may skip requested transforms.
    pub(crate) gated: bool,
    /// Whether this is a query, which sets up no form.
    pub(crate) query: bool,
    /// Whether to leave out the units of the root's own kind that are nested in it.
    pub(crate) root_only: bool,
    /// The seed by which to reorder whatever no edge or property orders.
    pub(crate) shuffle: Option<u64>,
}

/// A whole plan.
pub(crate) struct Schedule<'g> {
    pub(crate) stages: Vec<Stage<'g>>,
    /// Pipeline text that gives this plan again.
    pub(crate) text: String,
    /// Each lowering that was added, after the pass that it was added for.
    pub(crate) implied: Vec<(NodeId, NodeId)>,
    /// The lowered units that lie beside others when it ends.
    pub(crate) beside: Besides,
}

/// One element of a pipeline on one unit, with all that it enables, in topological order.
#[derive(Clone)]
pub(crate) struct Stage<'g> {
    /// The kind of that unit when the stage starts.
    pub(crate) kind: KindId,
    /// Equal mentions of a pass share them.
    pub(crate) jobs: Arc<[Job<'g>]>,
    /// Whether its prerequisites may undo each other, so that jobs run again.
    pub(crate) may_repeat: bool,
    /// What such a stage frees once it is over.
    pub(crate) frees: Vec<Free<'g>>,
}

/// A requested step or a transform that sets up a form, after the analyses that it needs.
#[derive(Clone)]
pub(crate) struct Job<'g> {
    /// If not, it runs only where its form does not hold and is wanted.
    pub(crate) requested: bool,
    /// Each runs only if its result is not valid, and is wanted by a later step that runs.
    pub(crate) analyses: Vec<Step<'g>>,
    pub(crate) step: Step<'g>,
    /// The slots of those analyses, if all run on the job's own unit.
    pub(crate) results: Option<Bits>,
    /// Whether it may be skipped as idle, or needs anything.
    pub(crate) has_preliminaries: bool,
}

#[derive(Clone)]
pub(crate) struct Step<'g> {
    pub(crate) action: Action<'g>,
    pub(crate) cause: Cause,
    /// The analyses of its job that it needs.
    pub(crate) needs: Vec<usize>,
    /// The jobs of the stage whose forms it needs.
    pub(crate) forms: Vec<usize>,
    /// What is freed after it, whether or not it ran.
    pub(crate) frees: Vec<Free<'g>>,
}

#[derive(Clone)]
// With a plain tag, telling a pass from the rest takes one comparison.
#[repr(u8)]
pub(crate) enum Action<'g> {
    Pass(PassStep<'g>),
    Walk(Box<Walk<'g>>),
    Segment(Box<Segment<'g>>),
    Fixpoint {
        rounds: usize,
        body: Vec<Stage<'g>>,
    },
    /// Stands for a pass over the parent, which needs these of each child.
    Require(Vec<&'g Node>),
}

/// Runs `body` on each unit of `kind` that `route` leads to.
#[derive(Clone)]
pub(crate) struct Walk<'g> {
    pub(crate) route: Route,
    pub(crate) kind: KindId,
    pub(crate) filter: &'g Filter,
    pub(crate) order: Order,
    pub(crate) body: Vec<Stage<'g>>,
    /// If the walk is a prerequisite, what it makes valid in each child.
    pub(crate) ensures: Vec<&'g Node>,
    /// Whether it must stay on one thread.
    pub(crate) is_serial: bool,
    /// Whether the whole plan is a caller's query, so that it has nothing to free in other units.
    pub(crate) is_query: bool,
    /// If it only computes analyses of the units that it visits, those that it is there for.
    pub(crate) results: Option<Vec<&'g Node>>,
    pub(crate) facts: Facts<'g>,
    /// The passes that it can run, if any of them is [tracked](crate::graph::Inputs::is_tracked).
    pub(crate) reaches: Bits,
}

/// The analyses that the units of a walk read of each other.
#[derive(Clone, Default)]
pub(crate) struct Facts<'g> {
    /// Each group is computed in one trip through the call graph. Each fact has its cause.
    pub(crate) groups: Vec<(Order, Vec<(&'g Node, Cause)>)>,
    /// The ways in which units read each other: as callees, as callers, or both.
    pub(crate) edges: Vec<crate::Edge>,
    /// The results that only serve to compute them.
    pub(crate) scratch: Vec<&'g Node>,
    /// The results of transforms that they are computed from, which must outlast the visits.
    pub(crate) produced: Vec<&'g Node>,
    /// Whether a unit's own facts are computed before its visit, which reads them or takes it apart.
    pub(crate) are_due_first: bool,
}

/// A lowering that puts a unit beside its source, with the passes that then run on that unit.
#[derive(Clone)]
pub(crate) struct Segment<'g> {
    pub(crate) body: Vec<Stage<'g>>,
    /// The lowering, if it keeps its source, so that its product may be up to date already.
    pub(crate) lowering: Option<&'g Node>,
    /// The kind of the lowered unit at its end.
    pub(crate) kind: KindId,
    /// Whether running it again would make the same.
    pub(crate) is_pure: bool,
    /// A later plan knows it again by its text and its passes.
    pub(crate) text: Arc<str>,
    pub(crate) passes: Arc<[NodeId]>,
    /// If it is a prerequisite, what it makes valid.
    pub(crate) ensures: Vec<&'g Node>,
}

#[derive(Clone)]
pub(crate) struct PassStep<'g> {
    pub(crate) node: &'g Node,
    pub(crate) pass: &'g dyn AnyPass,
    /// As in the node, where it would take one more load to find.
    pub(crate) is_transform: bool,
    /// Whether the object came with the pipeline, and so lasts for this run only.
    pub(crate) transient: bool,
    pub(crate) bodies: Vec<Vec<Stage<'g>>>,
    /// What stays valid on its unit if it changes something.
    pub(crate) keeps: Mask,
    /// Whether it leaves a result, has its reads recorded or has its report confirmed.
    pub(crate) has_bookkeeping: bool,
    /// Whether an idle record may skip it.
    pub(crate) may_idle: bool,
    /// Whether the gate may skip it.
    pub(crate) may_gate: bool,
    /// Whether a `fixpoint` relies on what it says of changes.
    pub(crate) in_fixpoint: bool,
    /// Whether it is only there in case a nested pass asks; then a missing form is no error.
    pub(crate) optional: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Free<'g> {
    /// A pass's heap, in the step's unit or in all units below it.
    Heap(&'g Node),
    /// The foreign cache of such units.
    Foreign(KindId),
}

/// Plans `items` for an IR whose root is of kind `root`. No heap is freed until
/// [`Schedule::place_frees`].
pub(crate) fn plan<'g>(
    graph: &'g Graph,
    root: KindId,
    beside: Besides,
    items: &'g [Item],
    policy: Policy,
) -> Result<Schedule<'g>> {
    graph.check_reachable(Item::nodes(items))?;
    let mut planner = Planner {
        graph,
        policy,
        is_query: policy.query,
        has_shared_kind: graph.has_shared_kind(),
        chain: Vec::new(),
        base: 0,
        beside,
        lowered: Vec::new(),
        implied: Vec::new(),
        cause: Cause::Requested,
        in_fixpoint: false,
        footprints: Default::default(),
        repeats: Default::default(),
    };
    planner.set_root(root)?;
    let mut sequence = Sequence::default();
    planner.items(&items.iter().collect::<Vec<_>>(), &mut sequence)?;
    Ok(Schedule {
        text: sequence.text.join(","),
        stages: sequence.stages,
        implied: planner.implied,
        beside: planner.beside,
    })
}

struct Planner<'g> {
    graph: &'g Graph,
    policy: Policy,
    is_query: bool,
    has_shared_kind: bool,
    /// The kinds from the root to the unit that is being planned for. A depth is an index into it.
    chain: Vec<KindId>,
    /// The depth of the innermost unit that a lowering can replace: the root, or a lowered unit.
    base: usize,
    beside: Besides,
    /// The roots that have been lowered so far.
    lowered: Vec<KindId>,
    implied: Vec<(NodeId, NodeId)>,
    /// The cause of the steps that the current pipeline names.
    cause: Cause,
    in_fixpoint: bool,
    footprints: fusion::Footprints,
    repeats: repeats::Repeats<'g>,
}

/// The stages planned so far for one unit.
#[derive(Default)]
struct Sequence<'g> {
    stages: Vec<Stage<'g>>,
    text: Vec<String>,
    /// The slots that are sure to be valid after them. Planning does not look behind these, which
    /// keeps it linear and lets the heaps behind them go early.
    known_valid: Bits,
}

fn error(message: String) -> Error {
    Error::of(ErrorKind::Plan, message)
}

impl<'g> Facts<'g> {
    pub(crate) fn all(&self) -> impl Iterator<Item = &'g Node> {
        let facts = self.groups.iter().flat_map(|(_, facts)| facts);
        facts.map(|&(fact, _)| fact)
    }
}

impl<'g> Job<'g> {
    fn new(requested: bool, analyses: Vec<Step<'g>>, step: Step<'g>) -> Self {
        let results = analyses
            .iter()
            .try_fold(Bits::default(), |mut slots, step| {
                slots.insert(step.pass()?.node.slot);
                Some(slots)
            });
        let has_own = |pass: &PassStep<'_>| pass.may_idle || !pass.node.reads.is_empty();
        Self {
            requested,
            has_preliminaries: !analyses.is_empty() || step.pass().is_some_and(has_own),
            analyses,
            step,
            results,
        }
    }

    pub(crate) fn steps(&self) -> impl DoubleEndedIterator<Item = &Step<'g>> {
        self.analyses.iter().chain([&self.step])
    }
}

impl<'g> Step<'g> {
    pub(crate) fn pass(&self) -> Option<&PassStep<'g>> {
        match &self.action {
            Action::Pass(pass) => Some(pass),
            _ => None,
        }
    }

    /// The sequences nested in it.
    pub(crate) fn bodies(&self) -> &[Vec<Stage<'g>>] {
        match &self.action {
            Action::Pass(pass) => &pass.bodies,
            Action::Walk(walk) => std::slice::from_ref(&walk.body),
            Action::Segment(segment) => std::slice::from_ref(&segment.body),
            Action::Fixpoint { body, .. } => std::slice::from_ref(body),
            Action::Require(_) => &[],
        }
    }

    /// The passes whose results or forms it makes valid, if it is a prerequisite.
    pub(crate) fn ensures(&self) -> &[&'g Node] {
        match &self.action {
            Action::Pass(pass) => std::slice::from_ref(&pass.node),
            Action::Walk(walk) => &walk.ensures,
            Action::Segment(segment) => &segment.ensures,
            _ => &[],
        }
    }
}

/// Calls `visit` on each pass of `stages`, in order, and on a pass before those nested in it.
pub(crate) fn each_pass<'p, 'g>(stages: &'p [Stage<'g>], visit: &mut impl FnMut(&'p PassStep<'g>)) {
    for step in stages
        .iter()
        .flat_map(|stage| stage.jobs.iter())
        .flat_map(Job::steps)
    {
        step.pass().into_iter().for_each(&mut *visit);
        step.bodies().iter().for_each(|body| each_pass(body, visit));
    }
}

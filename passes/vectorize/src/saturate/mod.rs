//! Builds an e-graph of the ways to compute each run in vectors.
//!
//! The design follows Diospyros (VanHattum et al., ASPLOS 2021), with two changes that keep the
//! graph small: saturation starts from [`seeds`], and the [`rules`] run in phases.

mod integer_sums;
mod language;
mod rules;
mod seeds;
mod similarity;
mod sums;
mod truncations;

use std::time::Duration;

use egg::{Id, Language, Runner, SimpleScheduler, StopReason};
use passdag::{Analysis, Bump, Deps, Result, Scope};
use passdag_llvm::Function;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::machine::Machine;
use crate::runs::Runs;
use crate::scalar::{PAD, Run, S};
use crate::settings::{Settings, stage};
use language::{EGraph, Node, PackAnalysis, Split, pack};
pub use language::{Op, Style, mask_of, style};
use rules::Rewrite;
use seeds::{Lanes, Tiling};

/// How often the variants of the packs so far are added.
const ROUNDS: usize = 3;
/// A run with this many stores is not worth its size unless lanes share work.
const MANY_STORES: usize = 256;

/// The group of the families whose lanes are one function of shifted elements.
pub const REPEATS: usize = 0;

/// The packs, the group and the reduction of a [`Family`].
type Seeds = (Vec<Lanes>, usize, Option<usize>);

/// An e-class's number in a [`Graph`].
pub type C = u32;

/// A saturated e-graph, laid out for extraction.
#[derive(Clone, Copy, Debug)]
pub struct Graph<'h> {
    pub classes: &'h [Class<'h>],
    /// For each array, the ways to store it, and then for each of the run's vectors, the ways to make
    /// it. The first of each is scalar.
    pub layouts: &'h [&'h [Layout<'h>]],
    /// Sets of packs that may be worth computing, whoever uses their lanes.
    pub families: &'h [Family<'h>],
    pub nodes: usize,
    /// The styles that any node has.
    pub styles: Style,
    /// The parameter whose budget cut saturation short.
    pub stopped_by: Option<&'static str>,
    /// A second graph of the same run, if the seeds alone filled this one; see [`Split::Level`].
    pub level: Option<&'h Graph<'h>>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Class<'h> {
    /// Empty unless it is a pack.
    pub lanes: &'h [S],
    /// Its nodes other than the pack itself, the plainest first.
    pub nodes: &'h [ENode<'h>],
}

#[derive(Clone, Copy, Debug)]
pub struct ENode<'h> {
    pub op: Op,
    pub children: &'h [C],
    pub style: Style,
}

#[derive(Clone, Copy, Debug)]
pub struct Layout<'h> {
    pub stores: &'h [Store<'h>],
    pub anchors: &'h [C],
}

#[derive(Clone, Copy, Debug)]
pub struct Store<'h> {
    pub index: i32,
    pub lanes: &'h [S],
    /// The pack of its lanes, or of those that arithmetic makes if others are mere copies.
    pub pack: Option<C>,
}

#[derive(Clone, Copy, Debug)]
pub struct Family<'h> {
    pub packs: &'h [C],
    /// Families of one group tend to pay only together.
    pub group: usize,
    /// Its one pack has the lanes of the run's reduction with this number.
    pub reduction: Option<usize>,
}

stage!(analysis Saturate, "vec-saturate", "An e-graph of the ways to compute each run in vectors");

impl Analysis for Saturate {
    type Unit = Function;
    /// A run that is not worth a try has the reason instead.
    type Output<'h> = &'h [Result<Graph<'h>, &'static str>];

    fn declare(&self, deps: &mut Deps) {
        deps.needs_with::<Runs>(&self.0.early_text()).uses_foreign();
    }

    fn run<'h>(&self, function: &Function, cx: &Scope<'h, Self>) -> Result<Self::Output<'h>> {
        let is_on = cx
            .shared::<passdag_llvm::Settings>()
            .map_or(true, |flags| flags.vectorizers().1);
        let graphs = cx.get::<Runs>()?.iter().map(|run| {
            let machine = Machine::of(function, self.0.width);
            (!is_on)
                .then_some("`-fno-slp-vectorize` is given")
                .or_else(|| reason_to_skip(run, &machine))
                .map_or_else(|| Ok(saturate(run, machine, &self.0, cx.heap())), Err)
        });
        Ok(cx.heap().alloc_slice_fill_iter(graphs))
    }

    fn print(&self, graphs: &Self::Output<'_>, _: &Function) -> String {
        let line = |graph: &Result<Graph<'_>, &str>| match graph {
            Ok(graph) => format!("  an e-graph of {} nodes\n", graph.nodes),
            Err(why) => format!("  no e-graph: {why}\n"),
        };
        graphs.iter().map(line).collect()
    }
}

fn reason_to_skip(run: &Run<'_>, machine: &Machine) -> Option<&'static str> {
    let fills_a_vector = |array: &crate::scalar::Array<'_>| {
        array.stored.len() >= machine.lanes(array.element).min(4)
    };
    let stores: usize = run.arrays.iter().map(|array| array.stored.len()).sum();
    // One value that all lanes use takes only a broadcast.
    let is_shared = || {
        run.scalars
            .iter()
            .any(|scalar| (2..stores as u32).contains(&scalar.uses))
    };
    if machine.bits == 0 {
        Some("the target has no vector registers")
    } else if machine.is_inexact && !run.may_reorder {
        Some("the target's vectors flush subnormals, which only fast-math flags allow")
    } else if run.operations().count() < 2 && run.reductions.is_empty() {
        Some("it has only one operation")
    } else if stores >= MANY_STORES && run.operations().count() <= 2 * stores && !is_shared() {
        Some("it is long and shares nothing, which suits LLVM's vectorizers")
    } else if run.in_inner_loop
        && run.reductions.is_empty()
        && !run.arrays.iter().any(fills_a_vector)
    {
        Some("one trip of this loop fills no vector, so the loop is left to LLVM")
    } else {
        None
    }
}

fn saturate<'h>(run: &Run<'_>, machine: Machine, settings: &Settings, heap: &'h Bump) -> Graph<'h> {
    // A short search would not get to see the nodes of a large graph.
    let useful = run.scalars.len().saturating_mul(settings.effort.max(16));
    let settings = &Settings {
        nodes: settings.nodes.min(useful),
        ..*settings
    };
    let build = |split| {
        let mut saturator = Saturator::new(*run, machine, settings, split);
        let (tilings, families) = grow(&mut saturator);
        (
            saturator.is_swamped,
            saturator.lay_out(&tilings, &families, heap),
        )
    };
    let (is_swamped, graph) = build(Split::All);
    let level = is_swamped.then(|| &*heap.alloc(build(Split::Level).1));
    Graph { level, ..graph }
}

/// Seeds the e-graph and saturates it. Gives the tilings of each array, and the families.
fn grow(saturator: &mut Saturator<'_, '_>) -> (Vec<Vec<Tiling>>, Vec<Seeds>) {
    let PackAnalysis { run, machine, .. } = saturator.graph().analysis;
    let (run, settings) = (&run, saturator.settings);
    let mut tilings: Vec<Vec<Tiling>> = run
        .arrays
        .iter()
        .map(|array| vec![seeds::scalar_tiling(array)])
        .collect();
    for &(_, lanes) in run.vectors {
        saturator.seed(&computed_part(run, lanes));
        tilings.push(seeds::register_tilings(lanes));
    }
    let mut families: Vec<Seeds> = Vec::new();
    for (number, reduction) in run.reductions.iter().enumerate() {
        let (packs, lanes) = (vec![reduction.lanes.to_vec()], reduction.lanes.len());
        if lanes <= machine.lanes(run.element_of(reduction.lanes)) && saturator.has_room() {
            saturator.seed(&packs);
            families.push((packs, usize::MAX - lanes, Some(number)));
        }
    }
    for family in seeds::repeats(run, &machine) {
        saturator.seed(&family);
        families.push((family, REPEATS, None));
    }
    let lengths: Vec<Vec<usize>> = run.arrays.iter().map(seeds::row_lengths).collect();
    let mut known = FxHashSet::default();
    // The likeliest lengths come first, in case the budget has no room for all.
    for batch in 0..6 {
        for (number, array) in run
            .arrays
            .iter()
            .enumerate()
            .filter(|(_, array)| array.stored.len() > 1)
        {
            let Some(&length) = lengths[number].get(batch) else {
                continue;
            };
            for tiling in seeds::tilings(array, &machine, length) {
                if saturator.has_room() && known.insert((number, tiling.clone())) {
                    let stored = tiling
                        .stores
                        .iter()
                        .filter_map(|(_, lanes)| computed_part(run, lanes));
                    saturator.seed(stored.collect::<Vec<_>>().iter().chain(&tiling.anchors));
                    tilings[number].push(tiling);
                }
            }
        }
    }
    let levels = [1, 2].into_iter().flat_map(|narrowing| {
        seeds::levels(run, &machine, narrowing)
            .into_iter()
            .map(move |family| (family, narrowing))
    });
    let columns =
        run.arrays
            .iter()
            .zip(&lengths)
            .enumerate()
            .flat_map(|(number, (array, lengths))| {
                lengths.iter().flat_map(move |&length| {
                    let group =
                        move |family: &[Lanes]| 3 + (number * 100 + length) * 100 + family[0].len();
                    seeds::columns(array, &machine, length)
                        .into_iter()
                        .map(move |family| (family.clone(), group(&family)))
                })
            });
    let mut known = FxHashSet::default();
    let stages = seeds::integer_levels(run, &machine)
        .into_iter()
        .zip(usize::MAX / 2..);
    let stages = stages.flat_map(|(arrangement, group)| {
        arrangement.into_iter().map(move |family| (family, group))
    });
    for (family, group) in levels.chain(stages).chain(columns) {
        if saturator.has_room() && known.insert((family.clone(), group)) {
            saturator.seed(&family);
            families.push((family, group, None));
        }
    }
    for round in 0..ROUNDS {
        // A round may multiply the graph, and half a round is of little use.
        if saturator.graph().total_size() > settings.nodes / 8 && round > 0 {
            break;
        }
        saturator.apply(&rules::variants(), Some(1));
        saturator.apply(&rules::lane_wise(), None);
    }
    saturator.apply(&rules::signs(), Some(1));
    (tilings, families)
}

/// The lanes of a store that are worth computing as a pack. Padding would quiet a NaN that is only
/// copied, so copies never share a pack with arithmetic.
fn computed_part(run: &Run<'_>, lanes: &[S]) -> Option<Lanes> {
    let computed = rules::only(lanes, |lane| run.is_computed(lane));
    (lanes.len() > 1).then(|| {
        if computed.iter().all(|&lane| lane == PAD) {
            lanes.to_vec()
        } else {
            computed
        }
    })
}

struct Saturator<'r, 's> {
    /// Absent only while a runner has it.
    graph: Option<EGraph<'r>>,
    settings: &'s Settings,
    stopped_by: Option<&'static str>,
    /// The size after the last saturation.
    saturated: usize,
    /// Whether seeds have been added since then.
    has_new_seeds: bool,
    /// Whether the budget ran out before the seeds were saturated, so that some are not whole.
    is_swamped: bool,
}

impl<'r, 's> Saturator<'r, 's> {
    fn new(run: Run<'r>, machine: Machine, settings: &'s Settings, split: Split) -> Self {
        let facts = PackAnalysis {
            run,
            machine,
            most_nodes: settings.nodes,
            split,
            packs: Vec::new(),
            seen: [0; language::RULES],
            offers: Vec::new(),
        };
        let mut graph = EGraph::new(facts);
        for (scalar, number) in run.scalars.iter().zip(0..) {
            let operands = scalar.operands.iter().filter(|&&operand| operand != PAD);
            graph.add(Node {
                op: Op::Scalar(number),
                children: operands
                    .map(|&operand| Id::from(operand as usize))
                    .collect(),
            });
        }
        Self {
            graph: Some(graph),
            settings,
            stopped_by: None,
            saturated: 0,
            has_new_seeds: false,
            is_swamped: false,
        }
    }

    fn graph(&mut self) -> &mut EGraph<'r> {
        self.graph.as_mut().expect("no runner has it")
    }

    /// The seeds get two thirds of the budget.
    fn has_room(&mut self) -> bool {
        let has_room = self.graph().total_size() < self.settings.nodes / 3 * 2;
        self.stopped_by = self.stopped_by.or((!has_room).then_some("nodes"));
        has_room
    }

    fn seed<'l>(&mut self, packs: impl IntoIterator<Item = &'l Lanes>) {
        for lanes in packs {
            pack(self.graph(), lanes);
        }
        self.has_new_seeds = true;
        // A runner's every iteration visits the whole graph, so small seeds wait for company.
        let (waiting, scalars) = (
            self.graph().total_size() - self.saturated,
            self.graph().analysis.run.scalars.len(),
        );
        if waiting * scalars > self.settings.nodes {
            self.apply(&rules::lane_wise(), None);
        }
    }

    /// Runs the rules this many times, or else until they saturate.
    fn apply(&mut self, rules: &[Rewrite<'r>], times: Option<usize>) {
        if !self.settings.rewrite {
            return;
        }
        let graph = self.graph.take().expect("no runner has it");
        let idle = PackAnalysis {
            packs: Vec::new(),
            offers: Vec::new(),
            ..graph.analysis
        };
        // No clock may decide, or the code would differ from machine to machine.
        let runner = Runner::<Node, PackAnalysis<'r>>::new(idle)
            .with_egraph(graph)
            .with_scheduler(SimpleScheduler)
            .with_time_limit(Duration::MAX)
            .with_node_limit(self.settings.nodes)
            .with_iter_limit(times.unwrap_or(usize::MAX).min(self.settings.iterations))
            .run(rules);
        self.stopped_by = self.stopped_by.or(match runner.stop_reason {
            Some(StopReason::NodeLimit(_)) => Some("nodes"),
            Some(StopReason::IterationLimit(_)) if times.is_none() => Some("iterations"),
            _ => None,
        });
        self.saturated = runner.egraph.total_size();
        if times.is_none() && std::mem::take(&mut self.has_new_seeds) {
            self.is_swamped |= self.saturated >= self.settings.nodes;
        }
        self.graph = Some(runner.egraph);
    }

    fn lay_out<'h>(
        mut self,
        tilings: &[Vec<Tiling>],
        families: &[Seeds],
        heap: &'h Bump,
    ) -> Graph<'h> {
        let (stopped_by, graph) = (self.stopped_by, self.graph());
        graph.rebuild();
        let run = graph.analysis.run;
        let mut class_of = |lanes: &[S]| {
            let id = pack(graph, lanes);
            usize::from(graph.find(id)) as C
        };
        let layouts = heap.alloc_slice_fill_iter(tilings.iter().map(|tilings| {
            &*heap.alloc_slice_fill_iter(tilings.iter().enumerate().map(|(number, tiling)| {
                Layout {
                    stores: heap.alloc_slice_fill_iter(tiling.stores.iter().map(
                        |(index, lanes)| {
                            Store {
                                index: *index,
                                lanes: heap.alloc_slice_copy(lanes),
                                pack: computed_part(&run, lanes)
                                    .filter(|_| number > 0)
                                    .map(|part| class_of(&part)),
                            }
                        },
                    )),
                    anchors: heap
                        .alloc_slice_fill_iter(tiling.anchors.iter().map(|lanes| class_of(lanes))),
                }
            }))
        }));
        let families =
            heap.alloc_slice_fill_iter(families.iter().map(|(packs, group, reduction)| Family {
                packs: heap.alloc_slice_fill_iter(packs.iter().map(|lanes| class_of(lanes))),
                group: *group,
                reduction: *reduction,
            }));
        Graph {
            classes: classes(graph, heap),
            layouts,
            families,
            nodes: graph.total_size(),
            styles: graph
                .analysis
                .offers
                .iter()
                .fold(0, |all, (_, style)| all | style),
            stopped_by,
            level: None,
        }
    }
}

fn classes<'h>(graph: &EGraph<'_>, heap: &'h Bump) -> &'h [Class<'h>] {
    let canonical = |node: &Node| node.clone().map_children(|child| graph.find(child));
    let styles: FxHashMap<Node, Style> = graph
        .analysis
        .offers
        .iter()
        .rev()
        .map(|(node, style)| (canonical(node), *style))
        .collect();
    let count = graph
        .classes()
        .map(|class| usize::from(class.id) + 1)
        .max()
        .unwrap_or(0);
    let classes = heap.alloc_slice_fill_default::<Class<'h>>(count);
    for class in graph
        .classes()
        .filter(|class| !matches!(class.nodes[0].op, Op::Scalar(_)))
    {
        let nodes = class
            .nodes
            .iter()
            .filter(|node| node.op != Op::Pack)
            .map(|node| ENode {
                op: node.op,
                children: heap.alloc_slice_fill_iter(
                    node.children.iter().map(|&child| usize::from(child) as C),
                ),
                style: styles.get(node).copied().unwrap_or(style::PATTERN),
            });
        let mut nodes: Vec<ENode<'h>> = nodes.collect();
        nodes.sort_by_key(|way| way.style);
        let lanes = class.data.map_or(&[][..], |place| {
            heap.alloc_slice_copy(&graph.analysis.packs[place].1)
        });
        classes[usize::from(class.id)] = Class {
            lanes,
            nodes: heap.alloc_slice_copy(&nodes),
        };
    }
    classes
}

//! The nodes, arrows and steps that every format draws.

use std::sync::Arc;

use petgraph::graph::DiGraph;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Edge, PassGraph, PassInfo, Plan, PlannedStep, Role};

/// What all the formats show.
pub(in crate::driver) struct Drawing<'a> {
    /// The pipeline's text; a cycle has none.
    pub(super) pipeline: Option<&'a str>,
    pub(super) nodes: Vec<Node<'a>>,
    pub(super) arrows: Vec<Arrow>,
    /// Each before those nested in it. Users count them from 1.
    pub(super) steps: Vec<Step<'a>>,
}

pub(super) struct Node<'a> {
    pub(super) info: &'a PassInfo,
    pub(super) requested: bool,
    /// The indices of the steps that run it.
    pub(super) steps: Vec<usize>,
    /// The step after which its heap is freed.
    pub(super) freed_after: Option<usize>,
    /// An earlier step, after the last that computes it, whose change frees the heap already.
    pub(super) invalidated_by: Option<usize>,
}

#[derive(Clone, Copy)]
pub(super) struct Arrow {
    pub(super) from: usize,
    pub(super) to: usize,
    pub(super) kind: Edge,
    pub(super) in_cycle: bool,
}

pub(super) struct Step<'a> {
    pub(super) planned: &'a PlannedStep,
    pub(super) depth: usize,
    /// The nodes whose heaps are freed after it, and after all that is nested in it.
    pub(super) frees: Vec<usize>,
}

impl<'a> Drawing<'a> {
    /// Without a plan, the graph's cycles are marked.
    pub(in crate::driver) fn new(graph: &'a PassGraph, plan: Option<&'a Plan>) -> Self {
        let names = graph.nodes.iter().map(|info| info.name.as_str());
        let index: FxHashMap<&str, usize> = names.zip(0..).collect();
        let requested: FxHashSet<&String> = graph.requested.iter().collect();
        let nodes = graph.nodes.iter().map(|info| Node {
            info,
            requested: requested.contains(&info.name),
            steps: Vec::new(),
            freed_after: None,
            invalidated_by: None,
        });
        let arrows = graph.edges.iter().filter_map(|edge| {
            Some(Arrow {
                from: *index.get(&*edge.from)?,
                to: *index.get(&*edge.to)?,
                kind: edge.kind,
                in_cycle: false,
            })
        });
        let mut drawing = Self {
            pipeline: plan.map(|plan| &*plan.text),
            nodes: nodes.collect(),
            arrows: arrows.collect(),
            steps: Vec::new(),
        };
        match plan {
            Some(plan) => {
                drawing.add_steps(&plan.steps, 0, &index);
                drawing.add_foreign_frees();
            }
            None => drawing.mark_cycles(),
        }
        drawing
    }

    fn add_steps(
        &mut self,
        steps: &'a [PlannedStep],
        depth: usize,
        index: &FxHashMap<&str, usize>,
    ) {
        for planned in steps {
            let nodes = |names: &[Arc<str>]| {
                Vec::from_iter(names.iter().filter_map(|name| index.get(&**name).copied()))
            };
            let (at, frees) = (self.steps.len(), nodes(&planned.frees));
            if planned.is_repeat && at > 0 {
                frees
                    .iter()
                    .for_each(|&node| self.nodes[node].freed_after = Some(at - 1));
                self.steps[at - 1].frees.extend(frees);
                continue;
            }
            for node in nodes(&planned.invalidates) {
                self.nodes[node].invalidated_by = Some(at).filter(|_| !frees.contains(&node));
            }
            if let Some(&node) = planned.role.and(index.get(&*planned.name)) {
                self.nodes[node].steps.push(at);
                self.nodes[node].invalidated_by = None;
            }
            for &node in &frees {
                self.nodes[node].freed_after = Some(at);
            }
            self.steps.push(Step {
                planned,
                depth,
                frees,
            });
            self.add_steps(&planned.body, depth + 1, index);
        }
    }

    /// An analysis with no heap of ours is in a foreign cache, and goes with it.
    fn add_foreign_frees(&mut self) {
        for (at, step) in self.steps.iter_mut().enumerate() {
            for level in &step.planned.frees_foreign {
                for (index, node) in self.nodes.iter_mut().enumerate() {
                    let is_cached = node.info.role == Role::Analysis && node.freed_after.is_none();
                    if is_cached && node.info.level == *level {
                        node.freed_after = Some(at);
                        step.frees.push(index);
                    }
                }
            }
        }
    }

    fn mark_cycles(&mut self) {
        let orders = |arrow: &Arrow| arrow.kind != Edge::Preserves;
        let ordering = self.arrows.iter().filter(|arrow| orders(arrow));
        let graph = DiGraph::<(), (), usize>::from_edges(ordering.map(|a| (a.from, a.to)));
        let mut component = vec![0; self.nodes.len()];
        for (number, members) in petgraph::algo::kosaraju_scc(&graph).iter().enumerate() {
            members
                .iter()
                .for_each(|node| component[node.index()] = number);
        }
        for arrow in &mut self.arrows {
            // A pass may ask for its own result of another unit.
            let is_recursion =
                arrow.from == arrow.to && !matches!(arrow.kind, Edge::Needs | Edge::Borrows);
            arrow.in_cycle =
                orders(arrow) && !is_recursion && component[arrow.from] == component[arrow.to];
        }
    }

    pub(super) fn name(&self, node: usize) -> &str {
        &self.nodes[node].info.name
    }

    /// The lines under a node's name: when it runs, and when its heap goes.
    pub(super) fn notes(&self, node: &Node<'_>) -> Vec<String> {
        const SHOWN: usize = 4;
        let numbers = node.steps.iter().take(SHOWN).map(|at| (at + 1).to_string());
        let numbers = numbers.collect::<Vec<_>>().join(", ");
        let runs = match node.steps.len() {
            0 if self.pipeline.is_none() || node.info.role != Role::Analysis => None,
            0 => Some("on demand".into()),
            1 => Some(format!("step {numbers}")),
            2..=SHOWN => Some(format!("steps {numbers}")),
            count => Some(format!("steps {numbers} and {} more", count - SHOWN)),
        };
        let freed = node.freed_after.map(|at| {
            let step = self.steps[at].planned;
            let planned = match step.role {
                Some(_) => format!("after step {} ({})", at + 1, step.name),
                None => format!("at the end of step {}", at + 1),
            };
            match node.invalidated_by {
                Some(by) => format!(
                    "freed by a change from step {} on, or else {planned}",
                    by + 1
                ),
                // No step computes it, so the plan cannot tell which change will find it there.
                None if node.steps.is_empty() => format!("freed by a change, or else {planned}"),
                None => format!("freed {planned}"),
            }
        });
        runs.into_iter().chain(freed).collect()
    }

    /// Each step on a line, with its number and indented by its depth.
    pub(super) fn order(&self) -> Vec<String> {
        let width = self.steps.len().to_string().len();
        let line = |(step, number): (&Step<'_>, usize)| {
            let indent = "  ".repeat(step.depth);
            format!("{number:>width$}  {indent}{}", step.label())
        };
        self.steps.iter().zip(1..).map(line).collect()
    }
}

impl Step<'_> {
    pub(super) fn label(&self) -> String {
        let planned = self.planned;
        let label = match planned.role {
            Some(_) => planned.text.to_string(),
            None if &*planned.name == "fixpoint" => "until nothing changes".into(),
            None if planned.only.is_empty() => format!("for each {}", planned.level),
            None => format!("for the {} {}", planned.level, planned.only.join(", ")),
        };
        match planned.except.is_empty() {
            true => label,
            false => format!("{label} but {}", planned.except.join(", ")),
        }
    }
}

/// How an edge of this kind looks: its colour, and its style as Graphviz names it.
pub(super) fn pen(arrow: &Arrow) -> (&'static str, &'static str) {
    let (colour, style) = match arrow.kind {
        Edge::Needs => ("#2563eb", "solid"),
        Edge::MayNeed => ("#7c8ba1", "dashed"),
        Edge::Borrows => ("#9333ea", "bold"),
        Edge::After => ("#d97706", "dotted"),
        Edge::Preserves => ("#16a34a", "dotted"),
        Edge::Contains => ("#b9a88f", "solid"),
        Edge::Callees | Edge::Callers => ("#0d9488", "bold"),
    };
    (if arrow.in_cycle { "#dc2626" } else { colour }, style)
}

pub(super) fn fill(role: Role) -> &'static str {
    match role {
        Role::Analysis => "#dbeafe",
        Role::Transform => "#fef3c7",
        Role::Lowering => "#dcfce7",
        Role::Pipeline => "#ede9fe",
    }
}

/// XML has no way to write most control characters, and a terminal would obey them.
pub(super) fn visible(text: &str) -> String {
    let is_unfit = |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
    text.replace(is_unfit, "\u{fffd}")
}

/// `text` cut to `width` characters.
pub(super) fn shortened(text: &str, width: usize) -> String {
    match text.chars().count() > width {
        true => text.chars().take(width - 1).chain(['…']).collect(),
        false => text.into(),
    }
}

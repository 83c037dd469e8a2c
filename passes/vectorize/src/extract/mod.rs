//! Picks the cheapest code that it can find in each run's e-graph.
//!
//! Vector code lives on sharing: one broadcast or one shifted row serves many products. The usual
//! extraction, which sums over trees, cannot see that. So whole [plans](lower::Plan) are priced, and
//! improved one choice at a time until none helps or the budget is spent.

pub mod code;
mod cost;
mod lower;
mod schedule;
mod shuffle_kinds;
mod shuffles;
mod windows;

use passdag::{Analysis, Bump, Deps, Result, Scope};
use passdag_llvm::Function;

use crate::machine::{MOST_LANES, Machine, block_lanes};
use crate::runs::Runs;
use crate::saturate::{Graph, REPEATS, Saturate, Style, style};
use crate::scalar::Run;
use crate::settings::stage;
use code::{Action, Code, Program};
use lower::{Choice, Lowering, Plan};
use shuffle_kinds::{ShuffleKind, classify, is_broadcast_load};
use windows::Sharing;

/// Vector code must cost at most this many hundredths of the scalar code.
const WORTHWHILE: u64 = 90;
/// How many of the first plans are improved further.
const FINALISTS: usize = 8;

stage!(analysis Extract, "vec-extract", "The cheapest vector code found in each run's e-graph");

impl Analysis for Extract {
    type Unit = Function;
    /// A run that stays as it is has the reason instead.
    type Output<'h> = &'h [Result<Program<'h>, &'h str>];

    fn declare(&self, deps: &mut Deps) {
        deps.needs_with::<Runs>(&self.0.early_text())
            .needs_with::<Saturate>(&self.0.text())
            .uses_foreign();
    }

    fn run<'h>(&self, function: &Function, cx: &Scope<'h, Self>) -> Result<Self::Output<'h>> {
        let programs = cx
            .get::<Runs>()?
            .iter()
            .zip(*cx.get::<Saturate>()?)
            .map(|(run, graph)| {
                let graph = (*graph)?;
                let machine = Machine::of(function, self.0.width);
                let best_in = |graph| extract(run, graph, &machine, self.0.effort, cx.heap());
                let (first, second) = (best_in(&graph), graph.level.map(best_in));
                let program = second
                    .filter(|second| second.cost < first.cost)
                    .unwrap_or(first);
                let computes = |each: &code::Instruction| {
                    each.lanes > 1 && matches!(each.action, Action::Arithmetic(_) | Action::Flip(_))
                };
                match graph.stopped_by {
                    _ if program.cost * 100 <= program.scalar_cost * WORTHWHILE
                        && program.instructions.iter().any(computes) =>
                    {
                        Ok(program)
                    }
                    _ if !self.0.rewrite => Err("rewriting is off"),
                    Some(budget) => Err(&*cx.heap().alloc_str(&format!(
                        "the budget `{budget}=` ran out before a gain was found"
                    ))),
                    None if run.is_cut_by_aliasing => {
                        Err("its loads and stores may overlap; `restrict` would tell them apart")
                    }
                    None => Err("no vector form is cheaper than the scalar code"),
                }
            });
        Ok(cx.heap().alloc_slice_fill_iter(programs))
    }

    fn print(&self, programs: &Self::Output<'_>, _: &Function) -> String {
        let line = |program: &Result<Program<'_>, &str>| match program {
            Ok(program) => format!(
                "  cost {} in place of {}\n",
                program.cost, program.scalar_cost
            ),
            Err(why) => format!("  scalar: {why}\n"),
        };
        programs.iter().map(line).collect()
    }
}

fn extract<'h>(
    run: &Run<'_>,
    graph: &Graph<'_>,
    machine: &Machine,
    effort: usize,
    heap: &'h Bump,
) -> Program<'h> {
    let mut search = Search {
        lowering: Lowering::new(run, graph, machine),
        graph,
        has_integers: run
            .operations()
            .any(|each| each.element.is_some_and(|element| !element.is_float())),
        limit: usize::MAX,
    };
    let scalar = search.price(Plan {
        layouts: vec![0; graph.layouts.len()],
        ..Plan::default()
    });
    // A small run gets less, so that time grows with the code and not with the number of runs.
    let budget = effort
        .saturating_mul(1000)
        .min(effort.saturating_mul(run.scalars.len() * 2));
    let scalar_cost = scalar.cost;

    search.limit = budget / 3;
    let mut finalists = search.starts(scalar);
    finalists.sort_by_key(|priced| priced.cost);
    finalists.dedup_by_key(|priced| priced.cost);
    finalists.truncate(FINALISTS);
    for stage in [Search::improve_broadly, Search::improve_in_detail] {
        let share = budget.saturating_sub(search.lowering.effort) / 3;
        for (rank, priced) in finalists.iter_mut().enumerate() {
            search.limit = search.lowering.effort + share / (rank + 1);
            stage(&mut search, priced);
        }
        finalists.sort_by_key(|priced| priced.cost);
        finalists.dedup_by_key(|priced| priced.cost);
        let hopeless = finalists[0].cost * 5 / 4;
        finalists.retain(|priced| priced.cost <= hopeless);
    }

    let lowering = &mut search.lowering;
    let cost = lowering.follow(&finalists[0].plan);
    Program {
        instructions: heap.alloc_slice_copy(&lowering.code.instructions),
        order: heap.alloc_slice_copy(&schedule::order(&lowering.code.instructions, run)),
        fenced: heap.alloc_slice_copy(&fences(&lowering.code, machine)),
        sources: heap.alloc_slice_copy(&lowering.code.sources),
        constants: heap.alloc_slice_copy(&lowering.code.constants),
        escapes: heap.alloc_slice_copy(&lowering.escapes),
        cost,
        scalar_cost,
    }
}

/// A load broadcasts for nothing, but LLVM would move the broadcast after later shuffles, where it
/// costs one more. A block that is only blended in is better left to become an insertion.
fn fences(code: &Code, machine: &Machine) -> Vec<bool> {
    let mut fenced = vec![false; code.instructions.len()];
    for user in &code.instructions {
        let Action::Shuffle(mask) = &user.action else {
            continue;
        };
        let is_blend = classify(mask, user.lanes.into(), user.element) == ShuffleKind::Blend;
        for operand in user.inputs() {
            let source = &code.instructions[operand];
            if let Action::Shuffle(mask) = &source.action
                && is_broadcast_load(code, source, mask, machine)
                && source.element.is_float()
            {
                let read = code.lanes(source.operands[0]);
                let repeats = mask[read % MOST_LANES] != code::ANY && read < source.lanes.into();
                fenced[operand] |= repeats && (!is_blend || read < block_lanes(source.element));
            }
        }
    }
    fenced
}

#[derive(Clone)]
struct Priced {
    plan: Plan,
    cost: u64,
}

struct Search<'a> {
    lowering: Lowering<'a>,
    graph: &'a Graph<'a>,
    has_integers: bool,
    /// The effort at which the present stage ends.
    limit: usize,
}

impl Search<'_> {
    fn price(&mut self, plan: Plan) -> Priced {
        Priced {
            cost: self.lowering.follow(&plan),
            plan,
        }
    }

    /// Keeps the change if it is a gain, and says whether it was.
    fn attempt(&mut self, best: &mut Priced, change: impl FnOnce(&mut Plan)) -> bool {
        if self.lowering.effort >= self.limit {
            return false;
        }
        let mut plan = best.plan.clone();
        change(&mut plan);
        let tried = (plan != best.plan).then(|| self.price(plan));
        tried
            .filter(|tried| tried.cost < best.cost)
            .map(|tried| *best = tried)
            .is_some()
    }

    fn groups(&self) -> Vec<Vec<usize>> {
        let mut numbers: Vec<usize> = (0..self.graph.families.len()).collect();
        let group = |&number: &usize| self.graph.families[number].group;
        numbers.sort_by_key(group);
        numbers
            .chunk_by(|one, other| group(one) == group(other))
            .map(<[_]>::to_vec)
            .collect()
    }

    /// Each layout and each group of families, in the style that suits it.
    fn starts(&mut self, scalar: Priced) -> Vec<Priced> {
        let with_layout = |rank: usize| Plan {
            layouts: self
                .graph
                .layouts
                .iter()
                .map(|all| rank.min(all.len() - 1))
                .collect(),
            ..Plan::default()
        };
        let most = self
            .graph
            .layouts
            .iter()
            .map(|all| all.len())
            .max()
            .unwrap_or(0);
        let grouped = self.groups().into_iter().map(|group| {
            // Packs of repeats lie across the rows, so they take transpositions, and their terms
            // are already in the same order.
            let (sharing, style) = match self.graph.families[group[0]].group {
                REPEATS => (Sharing::Rows, style::AS_WRITTEN),
                _ => (Sharing::None, 0),
            };
            Plan {
                sharing,
                style,
                families: group.into_iter().collect(),
                ..with_layout(1)
            }
        });
        let mut plans: Vec<Plan> = (1..most).map(with_layout).chain(grouped).collect();
        if self.has_integers && self.graph.styles & style::DEEP != 0 {
            // How LLVM has shared partial sums is mostly an accident, which spoils every shallow plan.
            plans = plans
                .into_iter()
                .flat_map(|plan| {
                    [
                        Plan {
                            style: style::DEEP,
                            ..plan.clone()
                        },
                        plan,
                    ]
                })
                .collect();
        }
        let mut starts = vec![scalar];
        for plan in plans {
            if self.lowering.effort < self.limit || starts.len() == 1 {
                starts.push(self.price(plan));
            }
        }
        starts.sort_by_key(|priced| priced.cost);
        for priced in &mut starts {
            self.improve_style(priced);
        }
        starts
    }

    fn improve_style(&mut self, best: &mut Priced) -> bool {
        const STYLES: [Style; 8] = [
            style::IN_LINE,
            style::SIGNED,
            style::LOOSE,
            style::BLEND,
            style::COMPACT,
            style::DEEP,
            style::TALL,
            style::APART,
        ];
        const INTEGER_STYLES: [Style; 5] = [
            style::DEEP,
            style::PARITY,
            style::HALVES,
            style::ALL_PAIRED,
            style::UNPAIRED,
        ];
        let mut gained = false;
        let others = STYLES
            .into_iter()
            .filter(|&style| style != style::DEEP || !self.has_integers);
        let styles = INTEGER_STYLES
            .into_iter()
            .filter(|_| self.has_integers)
            .chain(others);
        // A style that no node has would only repeat the plan.
        for style in styles
            .filter(|style| style & self.graph.styles != 0)
            .collect::<Vec<_>>()
        {
            gained |= self.attempt(best, |plan| plan.style ^= style);
        }
        for sharing in Sharing::ALL {
            gained |= self.attempt(best, |plan| plan.sharing = sharing);
        }
        gained
    }

    fn improve_broadly(&mut self, best: &mut Priced) {
        let toggle = |plan: &mut Plan, family: usize| {
            if !plan.families.remove(&family) {
                plan.families.insert(family);
            }
        };
        let mut gained = true;
        while gained {
            gained = false;
            for group in self.groups() {
                gained |= self.attempt(best, |plan| plan.families.extend(group));
            }
            for family in (0..self.graph.families.len()).rev() {
                gained |= self.attempt(best, |plan| toggle(plan, family));
            }
            for (array, layouts) in self.graph.layouts.iter().enumerate() {
                for layout in 0..layouts.len() {
                    gained |= self.attempt(best, |plan| plan.layouts[array] = layout);
                }
            }
            gained |= self.improve_style(best);
        }
    }

    /// Tries the other nodes of each class that the code uses.
    fn improve_in_detail(&mut self, best: &mut Priced) {
        let mut gained = true;
        while gained && self.lowering.effort < self.limit {
            gained = false;
            self.lowering.follow(&best.plan);
            for (number, chosen) in self.lowering.choices.clone().into_iter().rev() {
                let class = &self.graph.classes[number as usize];
                let gathers = match chosen {
                    _ if class.lanes.is_empty() => Vec::new(),
                    Choice::ENode(_) => vec![best.plan.sharing],
                    Choice::Gather(_) => self.lowering.distinct_sharings(class.lanes),
                };
                let choices = (0..class.nodes.len())
                    .map(Choice::ENode)
                    .chain(gathers.into_iter().map(Choice::Gather));
                for choice in choices.filter(|&choice| choice != chosen) {
                    gained |= self.attempt(best, |plan| {
                        plan.exceptions.insert(number, choice);
                    });
                }
            }
            if !gained {
                let cost = best.cost;
                self.improve_broadly(best);
                gained = best.cost < cost;
            }
        }
    }
}

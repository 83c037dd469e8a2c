//! Finds the whole order from which each function's own is then searched.

use std::collections::BTreeSet;

use passdag::Result;

use super::inlining::{CallGraph, Checked};
use super::moves::{Addition, Moves};
use super::order::Order;
use crate::session::{Best, Session};
use crate::trim::adopt;

/// What the search knows of its inputs.
pub(super) struct Inputs {
    /// Whether the order is that of a link, whose modules have been optimized once already.
    pub is_link: bool,
    /// Whether all functions have the attribute `minsize`.
    pub is_marked: bool,
    /// How many modules share the order.
    pub modules: usize,
    pub graph: CallGraph,
}

impl Inputs {
    /// LLVM's own pipeline for this kind of input, at a level such as `Oz`.
    pub(super) fn pipeline(&self, level: &str) -> String {
        format!("{}<{level}>", if self.is_link { "lto" } else { "default" })
    }
}

/// Chooses among the known good orders.
pub(super) fn best_seed(
    session: &mut Session,
    start: &Best,
    inputs: &Inputs,
    moves: &Moves,
    per_function: bool,
) -> Result<Checked> {
    let mut seeds = moves.seeds(&inputs.pipeline("Oz"));
    if session.scores() {
        seeds.splice(
            0..0,
            ["O2", "O3"].map(|level| Order::named(&inputs.pipeline(level))),
        );
    }
    seeds.push(Order::named(&inputs.pipeline("Oz")));
    if !inputs.is_marked {
        let plain = if session.scores() {
            seeds.clone()
        } else {
            Vec::new()
        };
        for order in &mut seeds {
            order.head.insert(0, "function(mark<minsize>)".into());
        }
        seeds.splice(0..0, plain);
    }
    let jobs = Vec::from_iter(seeds.iter().map(Order::job));
    let measures = session.within(0.4, |session| session.measure_all(jobs))?;
    let (mut chosen, mut lowest) = (None, f64::INFINITY);
    for (order, measure) in seeds.into_iter().zip(measures) {
        let Some(measure) = measure else { continue };
        // What a heavy head has done, a function's own order cannot undo.
        let is_heavy = per_function && order.walk.len() <= 1;
        let handicap = match (is_heavy, inputs.is_link) {
            (false, _) => 1.0,
            (true, true) => 1.01,
            (true, false) => 1.02,
        };
        if let Some(cost) = session.judge(&order.job(), &measure, lowest / handicap)? {
            (chosen, lowest) = (Some((order, cost, measure)), cost * handicap);
        }
    }
    match chosen {
        Some(chosen) => Ok(chosen),
        None => Ok((
            Order::parse(&start.order)?,
            start.cost,
            start.measure.clone(),
        )),
    }
}

/// Tries each of the moves' additions alone, and then those that gain together.
pub(super) fn with_additions(
    session: &mut Session,
    best: Checked,
    moves: &Moves,
) -> Result<Checked> {
    let (order, cost, _) = &best;
    let mut additions = moves.additions();
    additions.retain(|addition| with(order, std::slice::from_ref(addition)) != *order);
    let jobs = additions
        .iter()
        .map(|addition| with(order, std::slice::from_ref(addition)).job());
    let jobs = Vec::from_iter(jobs);
    let measures = session.measure_all(jobs.clone())?;
    let mut gaining = Vec::new();
    for ((addition, job), measure) in additions.into_iter().zip(jobs).zip(measures) {
        if let Some(measure) = measure
            && let Some(own) = session.judge(&job, &measure, cost.next_down())?
        {
            gaining.push((own, addition, measure));
        }
    }
    gaining.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut gaining = gaining.into_iter();
    let Some((cost, first, measure)) = gaining.next() else {
        return Ok(best);
    };
    let order = with(order, &[first]);
    let others = gaining.map(|(_, addition, _)| addition).collect();
    Ok(
        match adopt(session, others, cost.next_down(), |all| {
            with(&order, all).job()
        })? {
            Some(adopted) => (
                with(&order, &adopted.changes),
                adopted.cost,
                adopted.measure,
            ),
            None => (order, cost, measure),
        },
    )
}

fn with(order: &Order, additions: &[Addition]) -> Order {
    let mut order = order.clone();
    for addition in additions {
        match addition {
            Addition::AfterHead(steps) if !order.head.ends_with(steps) => {
                order.head.extend(steps.clone())
            }
            Addition::BeforeTail(steps) if !order.tail.starts_with(steps) => {
                drop(order.tail.splice(..0, steps.clone()))
            }
            Addition::Options(options) => {
                let all = BTreeSet::from_iter(order.options.iter().chain(options).cloned());
                order.options = Vec::from_iter(all);
            }
            _ => {}
        }
    }
    order
}

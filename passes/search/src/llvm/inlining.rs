//! Decides inlining call by call.
//!
//! Theodoridis, Grosser and Su (ASPLOS 2022) flip one decision at a time, and keep the flips that
//! shrink the program. A flip changes only the callee and the functions that end up holding the
//! call. So one job here tries many flips that touch different functions, compiles just those
//! functions, and tells each flip's gain from their sizes. The winners count once the whole order
//! has borne them out.

use std::collections::{BTreeMap, BTreeSet};

use passdag::Result;
use passdag_llvm::Module;

use super::ir::Value;
use super::order::{Call, Order};
use super::passes::mark_calls::{call_sites, is_open};
use crate::job::Measure;
use crate::session::Session;
use crate::trim::adopt;

/// How many jobs are measured before their winners are compiled together.
const JOBS_PER_ROUND: usize = 12;
/// The most flips in one job, which bounds its time on a large program.
const FLIPS_PER_JOB: usize = 40;
/// A callee with fewer instructions is never worth keeping out of line.
const TINY: u64 = 8;
/// A callee with at most this many instructions may be worth a copy at any call.
const SMALL: u64 = 16;
/// One with at most this many may be, at a call with constant arguments.
const FOLDABLE: u64 = 80;

/// The calls within the inputs, before any pass has run.
#[derive(Default)]
pub(super) struct CallGraph(BTreeMap<String, Callee>);

#[derive(Default)]
struct Callee {
    instructions: u64,
    /// Whether it goes away once all calls to it are inlined.
    can_vanish: bool,
    sites: Vec<Site>,
}

struct Site {
    caller: String,
    number: u32,
    has_constants: bool,
    is_open: bool,
}

/// One decision to try.
#[derive(Clone)]
struct Flip {
    call: Call,
    inlines: bool,
    /// The functions whose code it can change.
    touched: BTreeSet<String>,
}

/// An order that has been compiled whole, and has passed the test.
pub(super) type Checked = (Order, f64, Measure);

impl CallGraph {
    pub(super) fn add(&mut self, module: &Module) {
        for function in module.functions().iter().map(Value::of) {
            let node = self.0.entry(function.name()).or_default();
            node.instructions = function.instructions().len() as u64;
            node.can_vanish =
                function.linkage() != Some(passdag_llvm::sys::LLVMLinkage::LLVMExternalLinkage);
            for site in call_sites(function) {
                let arguments = Vec::from_iter(site.call.operands());
                self.0
                    .entry(site.callee.name())
                    .or_default()
                    .sites
                    .push(Site {
                        caller: function.name(),
                        number: site.number,
                        has_constants: arguments[..arguments.len() - 1]
                            .iter()
                            .any(|it| it.is_constant()),
                        is_open: is_open(function, &site),
                    });
            }
        }
        // An order cannot name a function that has no name.
        self.0.remove("");
        self.0
            .values_mut()
            .for_each(|node| node.sites.retain(|site| !site.caller.is_empty()));
    }

    /// Whether an input defines this function.
    pub(super) fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// Improves the decisions of `best` until the budget is spent or all flips have been tried.
    /// Flips that touch only `settled` functions are left out.
    pub(super) fn tune(
        &self,
        session: &mut Session,
        mut best: Checked,
        settled: &BTreeSet<String>,
    ) -> Result<Checked> {
        let mut tried = BTreeSet::new();
        while !session.is_spent() {
            let (order, cost, measure) = &best;
            let mut flips = self.flips(&measure.functions);
            flips.retain(|flip| {
                !tried.contains(&(flip.call.clone(), flip.inlines))
                    && order.calls.get(&flip.call) != Some(&flip.inlines)
                    && !flip.touched.is_subset(settled)
            });
            let batches = batches(flips);
            if batches.is_empty() {
                break;
            }
            tried.extend(
                batches
                    .iter()
                    .flatten()
                    .map(|flip| (flip.call.clone(), flip.inlines)),
            );
            let (mut winners, mut taken) = (Vec::new(), BTreeSet::new());
            for flip in gaining(session, order, batches)? {
                // Two flips in one function may save the same bytes, so the lesser is tried again.
                if flip.touched.is_disjoint(&taken) {
                    taken.extend(flip.touched.clone());
                    winners.push(flip);
                } else {
                    tried.remove(&(flip.call, flip.inlines));
                }
            }
            if let Some(adopted) = adopt(session, winners, cost.next_down(), |flips| {
                with(order, flips).job()
            })? {
                best = (with(order, &adopted.changes), adopted.cost, adopted.measure);
            }
        }
        Ok(best)
    }

    /// The flips that may gain, the likeliest first. `present` has the instructions of each function
    /// that the order's head leaves.
    fn flips(&self, present: &BTreeMap<String, u64>) -> Vec<Flip> {
        let mut ranked = Vec::new();
        for (name, callee) in self
            .0
            .iter()
            .filter(|(_, it)| it.sites.iter().any(|site| site.is_open))
        {
            let mut add = |rank: u64, site: Option<&Site>, inlines: bool| {
                let mut touched = BTreeSet::from([name.clone()]);
                let sites = site.map_or(&callee.sites[..], std::slice::from_ref);
                touched.extend(self.holders(sites, present));
                let call = Call {
                    site: site.map(|site| (site.caller.clone(), site.number)),
                    callee: name.clone(),
                };
                ranked.extend((touched.len() > 1).then_some((
                    rank,
                    Flip {
                        call,
                        inlines,
                        touched,
                    },
                )));
            };
            let count = callee.sites.len() as u64;
            let Some(&size) = present.get(name) else {
                // The inliner has copied it into all its callers.
                if callee.instructions >= TINY {
                    add(if count > 1 { 0 } else { 30 }, None, false);
                }
                continue;
            };
            let copies = count - u64::from(callee.can_vanish);
            let folds = callee.sites.iter().all(|site| site.has_constants);
            if size <= SMALL || copies * size <= if folds { 4 * FOLDABLE } else { FOLDABLE } {
                add(copies * size / 4, None, true);
            }
            if size <= SMALL {
                add(20, None, false);
            }
            for site in callee.sites.iter().filter(|site| site.is_open && count > 1) {
                if size <= if site.has_constants { FOLDABLE } else { SMALL } {
                    add(100 + size, Some(site), true);
                }
            }
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        ranked.into_iter().map(|(_, flip)| flip).collect()
    }

    /// The functions that hold these calls in the end. Those of a caller that is gone are in its
    /// own callers.
    fn holders(&self, sites: &[Site], present: &BTreeMap<String, u64>) -> BTreeSet<String> {
        let (mut seen, mut pending) = (BTreeSet::new(), Vec::from_iter(sites));
        while let Some(Site { caller, .. }) = pending.pop() {
            if seen.insert(caller.clone()) && !present.contains_key(caller) {
                pending.extend(&self.0[caller].sites);
            }
        }
        seen.retain(|name| present.contains_key(name));
        seen
    }
}

/// Deals `flips` into the jobs of one round, so that no two in a job touch one function.
fn batches(flips: Vec<Flip>) -> Vec<Vec<Flip>> {
    let mut batches = vec![Vec::<Flip>::new(); JOBS_PER_ROUND];
    for flip in flips {
        let has_room = |batch: &&mut Vec<Flip>| {
            batch.len() < FLIPS_PER_JOB
                && batch
                    .iter()
                    .all(|other| other.touched.is_disjoint(&flip.touched))
        };
        if let Some(batch) = batches.iter_mut().find(has_room) {
            batch.push(flip);
        }
    }
    batches.retain(|batch| !batch.is_empty());
    batches
}

/// The flips that shrink the functions that they touch, the best first.
fn gaining(session: &mut Session, order: &Order, batches: Vec<Vec<Flip>>) -> Result<Vec<Flip>> {
    let touched =
        |flips: &[Flip]| BTreeSet::from_iter(flips.iter().flat_map(|flip| flip.touched.clone()));
    let mut jobs = vec![order.sizes_job(&touched(&batches.concat()))];
    jobs.extend(
        batches
            .iter()
            .map(|batch| with(order, batch).sizes_job(&touched(batch))),
    );
    let mut measures = session.measure_all(jobs)?.into_iter();
    let Some(before) = measures.next().flatten() else {
        return Ok(Vec::new());
    };
    let mut gains = Vec::new();
    for (batch, after) in batches.into_iter().zip(measures) {
        let Some(after) = after else { continue };
        for flip in batch {
            let size = |of: &Measure| -> u64 {
                flip.touched
                    .iter()
                    .filter_map(|name| of.functions.get(name))
                    .sum()
            };
            let gain = size(&before).saturating_sub(size(&after));
            gains.extend((gain > 0).then_some((gain, flip)));
        }
    }
    gains.sort_by_key(|(gain, _)| !gain);
    Ok(gains.into_iter().map(|(_, flip)| flip).collect())
}

fn with(order: &Order, flips: &[Flip]) -> Order {
    let mut order = order.clone();
    order
        .calls
        .extend(flips.iter().map(|flip| (flip.call.clone(), flip.inlines)));
    order
}

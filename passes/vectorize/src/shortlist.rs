//! Picks the functions of a module that the plugin tries, so that a build does not slow down much.
//!
//! Trying a function takes about three times as long as compiling it. As GCC's inliner does for growth,
//! the plugin gives a module an allowance that is a share of its size, with a floor for small modules.
//! The functions with the densest arithmetic come first.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use crate::classify::{arithmetic, conditional_term, integer_data, is_integer_operation};
use crate::ir::{Block, Body, Opcode};
use crate::prepare::inlinable_calls;
use crate::scalar::Kind;
use crate::settings::is_exempt;

/// LLVM's vectorizers do as well as we can on a block with fewer float operations.
const FEWEST_OPERATIONS: usize = 4;
/// With at most this many candidates, a module is taken to be a file of kernels, and has no allowance.
const FEW: usize = 4;
/// The least allowance, in instructions.
const FLOOR: usize = 1100;
/// What it costs to try any function, in instructions.
const OVERHEAD: usize = 15;
/// A loop counts this many times, since it is unrolled.
const TRIPS: usize = 4;
/// A division counts as this many operations.
const DIVISION: usize = 6;
/// A call counts as this many instructions, since vector code does not shorten it.
const CALL: usize = 20;

/// What the plugin does with a function.
#[derive(Clone, Copy, PartialEq)]
pub enum Treatment {
    /// It has too little arithmetic, or must be left alone.
    Ignore,
    /// Others have used up the allowance.
    OverAllowance,
    /// It is tried with a short search.
    Quick,
    Thorough,
}

thread_local! {
    /// The functions of the present module that the host has yet to finish with.
    static PENDING: RefCell<FxHashMap<Body, Treatment>> = RefCell::default();
}

/// `percent` is the share of the module's instructions that may be tried.
pub fn treatment(body: Body, percent: usize) -> Treatment {
    PENDING.with_borrow_mut(|pending| {
        if !pending.contains_key(&body) {
            *pending = plan(body, percent);
        }
        pending.remove(&body).unwrap_or(Treatment::Ignore)
    })
}

fn plan(member: Body, percent: usize) -> FxHashMap<Body, Treatment> {
    // The host never offers an `optnone` function, so it would stay pending for ever.
    let bodies = member
        .siblings()
        .filter(|body| !body.has_attribute("optnone"));
    let (mut plan, mut candidates, mut total) = (FxHashMap::default(), Vec::new(), 0);
    for body in bodies {
        plan.insert(body, Treatment::Ignore);
        total += body.instructions().count();
        if is_promising(body) && !is_exempt(body) {
            candidates.push((body, Weight::of(body)));
        }
    }
    let is_thorough = percent >= 100 || candidates.len() <= FEW;
    let mut allowance = (total * percent.min(100) / 100).max(FLOOR);
    candidates.sort_by_key(|(_, weight)| std::cmp::Reverse(1000 * weight.work / weight.size));
    for (body, weight) in candidates {
        let treatment = match allowance.checked_sub(weight.size) {
            _ if is_thorough => Treatment::Thorough,
            Some(rest) => {
                allowance = rest;
                Treatment::Quick
            }
            None => Treatment::OverAllowance,
        };
        plan.insert(body, treatment);
    }
    plan
}

/// Whether the function has enough work for the stages to find a gain.
pub fn is_promising(body: Body) -> bool {
    let is_promising = |block: Block| {
        let operations = block
            .instructions()
            .filter(|&each| arithmetic(each).is_some())
            .count();
        operations >= FEWEST_OPERATIONS
            || operations > 0 && block.phis().next().is_some()
            || !integer_data(block).is_empty()
    };
    body.blocks().any(is_promising)
        || conditional_term(body.blocks()).is_some()
        || !inlinable_calls(body).is_empty()
}

/// A function's arithmetic and its whole size, with the helpers that would be inlined.
struct Weight {
    work: usize,
    size: usize,
}

impl Weight {
    fn of(body: Body) -> Self {
        let helpers = inlinable_calls(body)
            .into_iter()
            .filter_map(Body::called_by);
        let (mut work, mut size) = (0, OVERHEAD);
        for block in helpers.chain([body]).flat_map(Body::blocks) {
            let is_loop = block.terminator().successors().any(|next| next == block);
            let (times, integers) = (if is_loop { TRIPS } else { 1 }, integer_data(block));
            for each in block.instructions() {
                let (operations, instructions) = match arithmetic(each) {
                    Some(Kind::Div) => (DIVISION, 1),
                    Some(_) => (1, 1),
                    None if integers.contains(&each) && is_integer_operation(each) => (1, 1),
                    None if each.is(Opcode::LLVMCall) && each.intrinsic().is_none() => (0, CALL),
                    None => (0, 1),
                };
                work += times * operations;
                size += times * instructions;
            }
        }
        Self { work, size }
    }
}

//! Keeps a function's vector code only if it beats what LLVM makes of the function by itself.
//!
//! Both versions go through the rest of `-O3` and through code generation, as copies. The target's
//! scheduling model then gives the time of each. A function that does not gain enough gets its old body
//! back, so that its code is that of `-O3`.

mod profile;
mod timing;

use passdag::{Context, Deps, Result, Transform};
use passdag_llvm::{Function, trial};

use crate::checkpoint::is_on_trial;
use crate::classify::is_fallback;
use crate::ir::{Body, Compiled, Opcode, Value};
use crate::remark::{TESTED, deferred_remarks, remark};
use crate::settings::stage;
use profile::{Overlap, profile};
use timing::Timing;

/// The least gain in the mean over the processors. A smaller one may be an error of the model.
const LEAST_GAIN: f64 = 1.08;
/// The same, for code that is also shorter by at least this factor, which bears the model out.
const LEAST_GAIN_IF_SHORTER: (f64, f64) = (1.05, 0.92);
/// What each doubling of the code's size adds to that.
const GAIN_PER_DOUBLING: f64 = 0.06;
/// The least gain on any one processor, in any one way of calling the function.
const WORST_GAIN: f64 = 0.99;
/// What the test for overlap may add to a call whose arrays do overlap.
const TEST_ALLOWANCE: f64 = 1.02;
/// The most pairs of arguments for which a call in place is timed.
const MOST_OVERLAPS: usize = 6;

stage!(transform Select, "vec-select", "Takes vector code back unless the target's scheduling model finds it faster than LLVM's");

impl Transform for Select {
    type Unit = Function;

    fn declare(&self, deps: &mut Deps) {
        // Without this pass, the markers of `vec-emit` would stay.
        deps.uses_foreign().required();
    }

    fn run(&self, function: &mut Function, cx: &mut Context) -> Result<bool> {
        if !is_on_trial(function, cx) {
            return Ok(false);
        }
        let remarks = deferred_remarks(Body::of(function));
        let (keeps, outcome) = match remarks.is_empty() {
            true => (!self.0.rewrite, String::new()),
            false if self.0.force => (true, String::new()),
            false => match self.compare(function, cx) {
                Ok(verdict) if verdict.pays() => (true, verdict.to_string()),
                Ok(verdict)
                    if verdict.pads_lanes
                        && remarks.iter().any(|each| each.mixes_copies)
                        && self.0.exact_copies =>
                {
                    (
                        true,
                        format!(
                            "{verdict}, whose arithmetic on a copied lane would change a signalling NaN"
                        ),
                    )
                }
                Ok(verdict) => (false, verdict.to_string()),
                Err(why) => (false, format!(", since {why}")),
            },
        };
        let body = Body::of(function);
        if let Some(first) = remarks.first()
            && keeps
            && body.blocks().any(|block| is_fallback(body, block))
        {
            remark(cx, function, first.marker, true, TESTED);
        }
        for each in &remarks {
            let verb = if keeps {
                "vectorized"
            } else {
                "left to LLVM after turning"
            };
            remark(
                cx,
                function,
                each.marker,
                keeps,
                &format!("{verb} {}{outcome}", each.summary),
            );
            each.marker.erase();
        }
        let mut changed = !remarks.is_empty();
        if !keeps && trial::first_checkpoint(function) != Some(function.hash()) {
            changed |= trial::roll_back(function);
            cx.changed_interface();
        }
        trial::clear_checkpoints(function);
        if changed {
            function.edited(false);
        }
        Ok(changed)
    }
}

/// How many times as fast our version is as LLVM's.
struct Verdict {
    /// In the geometric mean over the processors, when calls are independent.
    mean: f64,
    /// On any processor, also when each call works on the output of the one before.
    worst: f64,
    /// Our number of instructions over LLVM's.
    growth: f64,
    /// LLVM's version has arithmetic whose only purpose is to fill a lane.
    pads_lanes: bool,
}

impl Verdict {
    fn pays(&self) -> bool {
        // The logarithm is a whole number of quarters, so that no library's rounding can decide.
        let doublings = f64::from(((self.growth.powi(4) as u64).max(1)).ilog2()) / 4.0;
        let least = match LEAST_GAIN_IF_SHORTER {
            (gain, growth) if self.growth <= growth => gain,
            _ => LEAST_GAIN + GAIN_PER_DOUBLING * doublings,
        };
        self.mean >= least && self.worst >= WORST_GAIN
    }
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self {
            mean,
            worst,
            growth,
            ..
        } = self;
        write!(
            out,
            "; the function has an estimated {mean:.2} times the speed ({worst:.2} at worst) and {growth:.2} times the instructions of LLVM's"
        )
    }
}

impl Select {
    fn compare(&self, function: &Function, cx: &Context) -> Result<Verdict, &'static str> {
        let body = Body::of(function);
        if !body.instructions().all(can_be_compiled) {
            return Err("it calls an intrinsic that only later passes can lower");
        }
        let names = processors(body);
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        let compile = |of_checkpoint| {
            Compiled::new(function, of_checkpoint, &names)
                .ok_or("the module has no target to time it on")
        };
        let versions = [compile(true)?, compile(false)?];
        let profiles = |overlap: Overlap| match [0, 1]
            .map(|version| profile(versions[version].body(), overlap))
        {
            [Some(theirs), Some(ours)] => Ok([theirs, ours]),
            _ => Err("its loops run too long to be timed"),
        };

        let (apart, mut product, mut worst) = (profiles(None)?, 1.0, f64::INFINITY);
        let mut cases = vec![(None, None)];
        for overlap in overlaps(body).take(MOST_OVERLAPS).map(Some) {
            // A caller may pass the same array twice, or swap two arrays between calls.
            cases.extend([(overlap, None), (overlap, Some(profiles(overlap)?))]);
        }
        for (processor, name) in names.iter().enumerate() {
            let time = |counts: &[_; 2], overlap: Overlap| {
                [0, 1].map(|version| {
                    Timing::of(
                        versions[version].body(),
                        &versions[version].listings[processor],
                        &counts[version],
                        overlap,
                    )
                })
            };
            for (overlap, counts) in &cases {
                let [theirs, ours] = time(counts.as_ref().unwrap_or(&apart), *overlap);
                if overlap.is_none() {
                    product *= theirs.independent / ours.independent;
                    worst = worst.min(theirs.independent / ours.independent);
                }
                let is_tested = counts.as_ref().is_some_and(|counts| counts[1] != apart[1]);
                let allowance = if is_tested { TEST_ALLOWANCE } else { 1.0 };
                worst = worst.min(allowance * theirs.chained / ours.chained);
                if self.0.print {
                    cx.print(format!(
                        "cycles on {name} with {overlap:?}: LLVM's {theirs:.1?}, ours {ours:.1?}\n"
                    ));
                }
            }
        }
        Ok(Verdict {
            mean: if names.len() == 2 {
                product.sqrt()
            } else {
                product
            },
            worst,
            growth: versions[1].listings[0].len() as f64
                / versions[0].listings[0].len().max(1) as f64,
            pads_lanes: versions[0].body().instructions().any(pads_a_lane),
        })
    }
}

/// The one or two processors whose models judge the function. Code for a whole architecture will run
/// on recent processors, not on the oldest one, whose model LLVM gives that name.
fn processors(body: Body) -> Vec<String> {
    let is_specific = |name: &String| !name.starts_with("generic") && !name.starts_with("x86-64");
    let named = ["tune-cpu", "target-cpu"]
        .into_iter()
        .find_map(|name| body.string_attribute(name).filter(is_specific));
    let usual: &[&str] = match body.triple().split('-').next() {
        Some("x86_64") => &["icelake-server", "znver3"],
        Some("aarch64" | "arm64") => &["neoverse-n1", "neoverse-v2"],
        _ => &[""],
    };
    named.map_or_else(
        || usual.iter().map(|&name| name.to_owned()).collect(),
        |name| vec![name],
    )
}

/// The pairs of pointer arguments that a caller may make equal.
fn overlaps(body: Body) -> impl Iterator<Item = (usize, usize)> {
    let pointers = body
        .arguments()
        .enumerate()
        .filter(|&(number, each)| each.ty().is_pointer() && !body.is_noalias(number));
    let numbers: Vec<usize> = pointers.map(|(number, _)| number).collect();
    let pairs: Vec<_> = numbers
        .iter()
        .rev()
        .flat_map(|&one| {
            numbers
                .iter()
                .filter(move |&&other| other < one)
                .map(move |&other| (other, one))
        })
        .collect();
    pairs
        .into_iter()
        .filter(move |&(one, other)| !body.is_read_only(one) || !body.is_read_only(other))
}

/// Code generation stops at the intrinsics that module passes or the linker must lower first.
fn can_be_compiled(instruction: Value) -> bool {
    const LOWERED_LATER: [&str; 9] = [
        "coro",
        "type",
        "public",
        "icall",
        "instrprof",
        "alloc",
        "matrix",
        "allow",
        "hwasan",
    ];
    instruction
        .intrinsic()
        .is_none_or(|name| !LOWERED_LATER.contains(&name.as_str()))
}

/// Whether this is vector arithmetic with a constant lane that leaves the other operand as it is.
fn pads_a_lane(instruction: Value) -> bool {
    fn has_lane(vector: Value, neutral: f64, depth: usize) -> bool {
        let lanes = vector.ty().lanes().map_or(0, |(_, count)| count);
        match vector.opcode() {
            Some(Opcode::LLVMShuffleVector | Opcode::LLVMInsertElement) => {
                depth > 0
                    && vector
                        .operands()
                        .any(|operand| has_lane(operand, neutral, depth - 1))
            }
            _ if lanes == 0 => vector.as_real() == Some(neutral),
            _ => (0..lanes)
                .any(|lane| vector.constant_lane(lane).and_then(Value::as_real) == Some(neutral)),
        }
    }
    let neutral = match instruction.opcode() {
        Some(Opcode::LLVMFMul | Opcode::LLVMFDiv) => 1.0,
        Some(Opcode::LLVMFAdd | Opcode::LLVMFSub) => 0.0,
        _ => return false,
    };
    instruction.ty().lanes().is_some()
        && instruction
            .operands()
            .any(|operand| has_lane(operand, neutral, 8))
}

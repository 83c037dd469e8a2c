//! Prints one `NAME OURS PEER UNIT` line for each figure of `cargo xtask bench edit`.

mod lowering;
mod memory;
mod ours;
mod peer;
mod program;

use std::sync::atomic::Ordering;
use std::time::Instant;

use passdag::{Manager, Result};

use program::Engine;

const EDITS: usize = 100;
const ROUNDS: usize = 7;
const MIB: f64 = (1 << 20) as f64;

/// What one engine did with one program. The times are the best of the rounds.
struct Figures {
    cold: f64,
    /// The mean over the edits, of the edit and bringing all functions up to date.
    all: f64,
    /// The same, of asking for just the edited function.
    one: f64,
    runs: f64,
    /// The most that it holds, the program included.
    bytes: f64,
    /// Each function's result at the end.
    results: Vec<u32>,
}

fn main() -> Result<()> {
    for (workload, with_slices) in [("light", false), ("slices", true)] {
        program::WITH_SLICES.store(with_slices, Ordering::Relaxed);
        compare(workload)?;
    }
    let lower = |is_whole| memory::peak(|| lowering::compile(program::generate(100_000), is_whole));
    let (each, whole) = (lower(false), lower(true));
    if each.0? != whole.0? {
        return Err("the two ways of lowering give different code".into());
    }
    println!(
        "lowering-each-vs-whole/memory {} {} MiB",
        each.1 / MIB,
        whole.1 / MIB
    );
    Ok(())
}

fn compare(workload: &str) -> Result<()> {
    let [small, ours, salsa] = measure([
        || round::<Manager>(10_000, EDITS),
        || round::<Manager>(100_000, EDITS),
        || round::<peer::Salsa>(100_000, EDITS),
    ]);
    if ours.results != salsa.results {
        return Err("passdag and salsa disagree".into());
    }
    for (name, ours, peer, scale, unit) in [
        (
            "100000-vs-10000/runs-per-edit",
            ours.runs,
            small.runs,
            1.0,
            "runs",
        ),
        (
            "100000-vs-10000/edit-then-all",
            ours.all,
            small.all,
            1e6,
            "us",
        ),
        ("salsa/cold", ours.cold, salsa.cold, 1e3, "ms"),
        ("salsa/edit-then-all", ours.all, salsa.all, 1e6, "us"),
        ("salsa/edit-then-one", ours.one, salsa.one, 1e6, "us"),
        ("salsa/memory", ours.bytes, salsa.bytes, 1.0 / MIB, "MiB"),
    ] {
        println!("{workload}/{name} {} {} {unit}", ours * scale, peer * scale);
    }
    Ok(())
}

/// The best of each engine's rounds. They take turns, since a shared machine's speed drifts.
fn measure<const N: usize>(rounds: [fn() -> Figures; N]) -> [Figures; N] {
    let mut all = rounds.map(|round| {
        let (first, bytes) = memory::peak(round);
        Figures { bytes, ..first }
    });
    for _ in 0..ROUNDS {
        for (best, round) in all.iter_mut().zip(rounds) {
            let next = round();
            best.cold = best.cold.min(next.cold);
            best.all = best.all.min(next.all);
            best.one = best.one.min(next.one);
        }
    }
    all
}

fn round<E: Engine>(count: u32, edits: usize) -> Figures {
    let (bodies, mut rng) = (program::generate(count), fastrand::Rng::with_seed(2));

    let start = Instant::now();
    let mut engine = E::new(bodies);
    engine.check_all();
    // Each engine may leave some of its setting up to the first edit and the first query.
    let mut edit = |engine: &mut E| {
        let (function, body) = program::edit(count, &mut rng);
        engine.replace(function, body);
        function
    };
    let function = edit(&mut engine);
    engine.useless_calls(function);
    let cold = start.elapsed().as_secs_f64();
    engine.check_all();

    let (start, runs) = (Instant::now(), engine.runs());
    for _ in 0..edits {
        edit(&mut engine);
        engine.check_all();
    }
    let all = start.elapsed().as_secs_f64() / edits as f64;
    let (start, runs) = (Instant::now(), engine.runs() - runs);
    for _ in 0..edits {
        let function = edit(&mut engine);
        engine.useless_calls(function);
    }
    Figures {
        cold,
        all,
        one: start.elapsed().as_secs_f64() / edits as f64,
        runs: runs as f64 / edits as f64,
        bytes: 0.0,
        results: engine.results(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_engines_agree_after_edits() {
        let (ours, salsa) = (round::<Manager>(1500, 10), round::<peer::Salsa>(1500, 10));
        assert!(ours.results == salsa.results && ours.results.iter().any(|&calls| calls > 0));
    }
}

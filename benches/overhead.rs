//! What the manager costs when passes do no work: the workloads of `llvm_overhead.cpp`.
//!
//! Each runs 100 copies of one pass over 10,000 functions on one thread, planning included. It
//! prints one `NAME NANOSECONDS` line for each, from the best of the rounds: first with valid results
//! kept, as LLVM's manager keeps them, and then with each freed at its last use. As on a terminal,
//! another thread polls the manager for a progress line.

use std::borrow::Cow;
use std::hint::black_box;
use std::time::Duration;

use cpu_time::ThreadTime;
use passdag::*;

const FUNCTIONS: u64 = 10_000;
const PASSES: u64 = 100;
const LOOKUPS: usize = 16;
const ROUNDS: usize = 7;

fn main() -> Result<()> {
    let survivors: Vec<String> = (0..31).map(|n| format!("leaf{n}")).collect();
    let mut workloads = Vec::new();
    for retention in [Retention::Keep(usize::MAX), Retention::LastUse] {
        workloads.extend([
            workload::<NoOp>(retention, "", 0)?,
            workload::<LookUp>(retention, "leaf0", 0)?,
            workload::<RebuildChain>(retention, "", 8)?,
            workload::<AbandonOne>(retention, &survivors.join(","), 1)?,
        ]);
    }
    // They take turns, so that a slow moment of the machine cannot hit all rounds of one.
    let mut best = [f64::INFINITY; 8];
    for _ in 0..ROUNDS {
        for (round, best) in workloads.iter_mut().zip(&mut best) {
            *best = best.min(round()?);
        }
    }
    for (mode, &[noop, lookups, chain, abandon]) in ["kept", "freed"].iter().zip(best.as_chunks().0)
    {
        println!("{mode}/noop_pass_ns {noop}");
        println!(
            "{mode}/cached_lookup_ns {}",
            (lookups - noop) / LOOKUPS as f64
        );
        println!("{mode}/chain8_rebuild_ns {chain}");
        println!("{mode}/preserve31_abandon_ns {abandon}");
    }
    Ok(())
}

/// Does one round, and gives the time of one run of the pass.
type Round = Box<dyn FnMut() -> Result<f64>>;

/// Rounds of `P`, with the analyses in `warm` cached beforehand. Where results are freed, each
/// function computes those in the round itself, and asks for them again at its end.
fn workload<P: Registered>(retention: Retention, warm: &str, computes: u64) -> Result<Round> {
    let mut manager = Manager::new(Module((0..FUNCTIONS).map(Function).collect()));
    manager.set_retention(retention).run(warm)?;
    let activity = manager.activity();
    std::thread::spawn(move || {
        loop {
            std::thread::sleep(Duration::from_millis(100));
            black_box((activity.runs(), activity.current()));
        }
    });
    let mut pipeline: Pipeline = (0..PASSES).map(|_| Pipeline::of::<(P,)>()).collect();
    let mut runs = FUNCTIONS * PASSES * (1 + computes);
    if retention == Retention::LastUse {
        runs += FUNCTIONS * Element::parse(warm)?.len() as u64;
        let warm = Pipeline::parse(warm)?;
        pipeline = warm.clone().then(pipeline).then(warm);
    }
    let cached = manager.stats().live_heaps;
    Ok(Box::new(move || {
        let start = ThreadTime::now();
        let outcome = manager.run(&pipeline)?;
        let time = start.elapsed().as_nanos() as f64;
        assert_eq!((outcome.runs, manager.stats().live_heaps), (runs, cached));
        Ok(time / (FUNCTIONS * PASSES) as f64)
    }))
}

struct Module(Vec<Function>);
struct Function(u64);

impl Unit for Module {
    const KIND: &str = "module";
    fn children() -> Option<Children<Self>> {
        Some(Children::serial(|module: &mut Self| {
            module.0.iter_mut().collect()
        }))
    }
}

impl Unit for Function {
    const KIND: &str = "function";
    fn name(&self) -> Cow<'_, str> {
        format!("f{}", self.0).into()
    }
    fn id(&self) -> u64 {
        self.0
    }
}

macro_rules! analysis {
    ($pass:ident $name:literal $(needs $before:ident)?) => {
        struct $pass;
        register!(analysis $pass, $name, "Gives a number");
        impl Analysis for $pass {
            type Unit = Function;
            type Output<'h> = u64;
            $(fn declare(&self, deps: &mut Deps) {
                deps.needs::<$before>();
            })?
            fn run(&self, _: &Function, _cx: &Scope<Self>) -> Result<u64> {
                Ok(1 $(+ _cx.get::<$before>()?)?)
            }
        }
    };
}

macro_rules! leaves {
    ($($pass:ident $name:literal)*) => { $(analysis!($pass $name);)* };
}

leaves! {
    L0 "leaf0" L1 "leaf1" L2 "leaf2" L3 "leaf3" L4 "leaf4" L5 "leaf5" L6 "leaf6" L7 "leaf7"
    L8 "leaf8" L9 "leaf9" L10 "leaf10" L11 "leaf11" L12 "leaf12" L13 "leaf13" L14 "leaf14"
    L15 "leaf15" L16 "leaf16" L17 "leaf17" L18 "leaf18" L19 "leaf19" L20 "leaf20" L21 "leaf21"
    L22 "leaf22" L23 "leaf23" L24 "leaf24" L25 "leaf25" L26 "leaf26" L27 "leaf27" L28 "leaf28"
    L29 "leaf29" L30 "leaf30" L31 "leaf31" Link0 "link0"
}
analysis!(Link1 "link1" needs Link0);
analysis!(Link2 "link2" needs Link1);
analysis!(Link3 "link3" needs Link2);
analysis!(Link4 "link4" needs Link3);
analysis!(Link5 "link5" needs Link4);
analysis!(Link6 "link6" needs Link5);
analysis!(Link7 "link7" needs Link6);

struct NoOp;
register!(transform NoOp, "noop", "Does nothing, and does not say that it is pure");
impl Transform for NoOp {
    type Unit = Function;
    fn run(&self, _: &mut Function, _: &mut Context) -> Result<bool> {
        Ok(false)
    }
}

struct LookUp;
register!(transform LookUp, "look-up", "Reads a cached result many times");
impl Transform for LookUp {
    type Unit = Function;
    fn declare(&self, deps: &mut Deps) {
        deps.needs::<L0>();
    }
    fn run(&self, _: &mut Function, cx: &mut Context) -> Result<bool> {
        for _ in 0..LOOKUPS {
            // Hiding the context keeps the compiler from doing one lookup for all.
            black_box(*black_box(&*cx).get::<L0>()?);
        }
        Ok(false)
    }
}

struct RebuildChain;
register!(transform RebuildChain, "rebuild-chain", "Reads the chain's tip and preserves nothing");
impl Transform for RebuildChain {
    type Unit = Function;
    fn declare(&self, deps: &mut Deps) {
        deps.needs::<Link7>();
    }
    fn run(&self, _: &mut Function, cx: &mut Context) -> Result<bool> {
        black_box(*cx.get::<Link7>()?);
        Ok(true)
    }
}

struct AbandonOne;
register!(transform AbandonOne, "abandon-one", "Preserves all but the one result that it reads");
impl Transform for AbandonOne {
    type Unit = Function;
    fn declare(&self, deps: &mut Deps) {
        deps.needs::<L31>().preserves_all().abandons::<L31>();
    }
    fn run(&self, _: &mut Function, cx: &mut Context) -> Result<bool> {
        black_box(*cx.get::<L31>()?);
        Ok(true)
    }
}

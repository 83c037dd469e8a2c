//! Holds `wasm-tidy` to WABT, whose interpreter validates and runs each module before and after.

#[path = "../../../tests/e2e/sandbox.rs"]
mod sandbox;

use fastrand::Rng;
use sandbox::{Ran, Sandbox, assert_contains};

const SAMPLE: &str = include_str!("sample.wat");

#[test]
fn the_sample_shrinks_to_its_answer() {
    let sandbox = Sandbox::assembled(SAMPLE, &["--debug-names"]);
    sandbox.tidy("in.wasm -o out.wasm --verify-preserved").ok();
    let results = sandbox.interpret("out.wasm");
    assert_eq!(results, sandbox.interpret("in.wasm"));
    assert_contains(&results, "answer() => i32:42");
    assert_contains(&results, "traps() => error");

    let text = sandbox.run("wasm2wat", &["out.wasm"]).ok();
    assert_contains(&text, "(result i32)\n    i32.const 42)");
    // The host may write an exported global.
    assert_contains(&text, "global.get");
    for gone in ["$slow", "local.set", "global.set"] {
        assert!(!text.contains(gone), "{gone} in {text}");
    }
}

#[test]
fn random_modules_compute_the_same_on_one_thread_and_on_four() {
    for seed in 0..6 {
        // Without names, the functions are told apart by `Unit::id` alone.
        let sandbox = Sandbox::assembled(&random_module(&mut Rng::with_seed(seed)), &[]);
        let tidied = |flags: &str| {
            sandbox.tidy(&format!("in.wasm -o out.wasm {flags}")).ok();
            std::fs::read(sandbox.path("out.wasm")).unwrap()
        };
        let serial = tidied("-j 1");
        assert_eq!(sandbox.interpret("out.wasm"), sandbox.interpret("in.wasm"));
        for flags in ["-j 4", "-j 4 --no-skip", "-j 4 --verify-preserved"] {
            assert!(tidied(flags) == serial, "seed {seed}, {flags}");
        }
        assert!(serial.len() < tidied("-p gc").len(), "seed {seed}");
    }
}

/// The host's own build of the same source says what each export must return.
#[test]
fn a_module_that_rustc_built_runs_the_same_after_inlining() {
    let sandbox = Sandbox::with_real_module();
    sandbox.write("program.rs", include_str!("real/program.rs"));
    // The sandbox has no home, in which rustup could find its toolchain.
    let mut rustc = std::process::Command::new("rustc");
    rustc.args(["--edition", "2024", "program.rs"]);
    Ran::of(rustc.current_dir(sandbox.path(""))).ok();
    let sorted =
        |text: String| std::collections::BTreeSet::from_iter(text.lines().map(String::from));
    let wanted = sorted(Ran::of(&mut sandbox.command(sandbox.path("program"))).ok());
    assert_eq!(wanted.len(), 5);

    let tidied = |flags: &str| {
        sandbox
            .tidy(&format!("in.wasm -o out.wasm --stats=stats.json {flags}"))
            .ok();
        assert_eq!(sorted(sandbox.interpret("out.wasm")), wanted, "{flags}");
        let stats: serde_json::Value = sandbox.read("stats.json").parse().unwrap();
        (
            std::fs::read(sandbox.path("out.wasm")).unwrap(),
            stats["counters"].clone(),
        )
    };
    let passes = "-p bottom-up(merge-calls,inline,fold,dead-stores),gc";
    let (serial, counters) = tidied(&format!("{passes} -j 1"));
    assert!(tidied(&format!("{passes} -j 4")) == (serial, counters.clone()));
    assert!(counters[0]["name"] == "calls inlined" && counters[0]["value"].as_u64() > Some(200));
    // `fibonacci(20)` is called twice and is pure. `ping(9)` is too, but `pong` writes.
    let text = sandbox.run("wasm2wat", &["out.wasm"]).ok();
    let caller = text
        .split("(func $pure_recursion (")
        .nth(1)
        .unwrap()
        .split("(func ")
        .next();
    assert_eq!(
        caller.unwrap().matches("fibonacci").count(),
        1,
        "{caller:?}"
    );
    tidied("-p fixpoint(bottom-up(inline,merge-calls),gc)");
}

#[test]
fn purity_follows_calls_round_cycles() {
    let sandbox = Sandbox::with_real_module();
    let printed = sandbox.tidy("in.wasm -p print<purity> -o out.wasm").ok();
    let pure = ["9fibonacci", "7is_even", "6is_odd", "of pure_recursion"];
    let impure = ["4ping", "4pong", "impure_recursion", "sorting"];
    pure.iter()
        .for_each(|name| assert_contains(&printed, &format!("{name}: true")));
    impure
        .iter()
        .for_each(|name| assert_contains(&printed, &format!("{name}: false")));
}

#[test]
fn a_callee_is_inlined_at_the_size_that_the_same_walk_has_left_it() {
    let large = "(i32.add (i32.const 1))".repeat(50);
    let text = format!(
        "(module (func (export \"top\") (result i32) (call $middle))
           (func $middle (result i32) (call $leaf) {large})
           (func $leaf (result i32) (i32.const 0) {large}))"
    );
    let sandbox = Sandbox::assembled(&text, &[]);
    let calls_after = |passes: &str| {
        sandbox
            .tidy(&format!("in.wasm -o out.wasm -p {passes},gc"))
            .ok();
        assert_eq!(sandbox.interpret("out.wasm"), "top() => i32:100\n");
        sandbox
            .run("wasm2wat", &["out.wasm"])
            .ok()
            .matches("call ")
            .count()
    };
    assert_eq!(calls_after("function(inline,fold)"), 2);
    // `$leaf` folds to a constant in time. `$middle` stays large, since `fold` stops at a block.
    assert_eq!(calls_after("bottom-up(inline,fold)"), 1);
}

#[test]
fn an_incremental_run_repeats_only_the_work_that_an_edit_reaches() {
    let cache = Sandbox::new();
    let misses = |text: &str, flags: &str| -> Vec<String> {
        let sandbox = Sandbox::assembled(
            text,
            flags.split_whitespace().collect::<Vec<_>>().as_slice(),
        );
        let mut tidy = sandbox.command(env!("CARGO_BIN_EXE_wasm-tidy"));
        tidy.args("in.wasm -o out.wasm --incremental --events events".split(' '));
        assert_eq!(
            Ran::of(tidy.env("PASSDAG_CACHE_DIR", cache.path(""))).stderr,
            ""
        );
        sandbox.tidy("in.wasm -o plain.wasm").ok();
        let [ours, plain] = ["out.wasm", "plain.wasm"].map(|it| std::fs::read(sandbox.path(it)));
        assert!(ours.unwrap() == plain.unwrap());
        let events = sandbox.events("events").into_iter();
        let misses = events.filter(|event| event["event"] == "miss");
        let line = |miss: serde_json::Value| format!("{}: {}", miss["unit"], miss["cause"]);
        misses.map(|miss| line(miss).replace('"', "")).collect()
    };
    let names = "--debug-names";
    assert_eq!(misses(SAMPLE, names)[0], "setup: nothing is stored for it");
    assert_eq!(misses(SAMPLE, names), [""; 0]);
    let edited = misses(&SAMPLE.replace("const 6", "const 8"), names);
    assert!(
        !edited.is_empty()
            && edited
                .iter()
                .all(|it| it.starts_with("answer: the function differs"))
    );
    let edited = misses(&SAMPLE.replace("const 7", "const 9"), names);
    assert_contains(&edited.concat(), "the result of `constant-globals` differs");
    for seed in 0..3 {
        let text = random_module(&mut Rng::with_seed(seed));
        assert!(!misses(&text, "").is_empty() && misses(&text, "").is_empty());
    }
}

#[test]
fn a_pass_runs_what_it_needs_and_nothing_else() {
    let sandbox = Sandbox::assembled(SAMPLE, &["--debug-names"]);
    let runs = |passes: &str| -> Vec<String> {
        let line = format!("in.wasm -p {passes} --events events");
        sandbox.tidy(&line).ok();
        let events = sandbox.events("events").into_iter();
        let runs = events.filter(|event| event["event"] == "run");
        runs.map(|run| run["pass"].as_str().unwrap().to_owned())
            .collect()
    };
    assert_eq!(runs("dead-stores"), ["uses", "dead-stores"].repeat(4));
    let expected = [&["uses"; 4][..], &["constant-globals"], &["fold"; 4]];
    assert_eq!(runs("fold"), expected.concat());
}

#[test]
fn a_file_that_is_no_module_is_bad_input() {
    let sandbox = Sandbox::new();
    sandbox.write("text.wasm", SAMPLE);
    let message = sandbox.tidy("text.wasm -o out.wasm").fails(1);
    assert_contains(&message, "text.wasm");
    assert_contains(&message, "magic");
    assert!(!sandbox.path("out.wasm").exists());
}

impl Sandbox {
    fn with_real_module() -> Self {
        let sandbox = Self::new();
        sandbox.write("in.wasm", include_bytes!("real/program.wasm"));
        sandbox
    }

    /// A sandbox that holds `text` as `in.wasm`.
    fn assembled(text: &str, flags: &[&str]) -> Self {
        let sandbox = Self::new();
        sandbox.write("in.wat", text);
        let arguments = [&["in.wat", "-o", "in.wasm"], flags].concat();
        sandbox.run("wat2wasm", &arguments).ok();
        sandbox
    }

    fn tidy(&self, line: &str) -> Ran {
        let arguments: Vec<&str> = line.split(' ').collect();
        self.run(env!("CARGO_BIN_EXE_wasm-tidy"), &arguments)
    }

    /// What each exported function returns, or how it traps.
    fn interpret(&self, file: &str) -> String {
        self.run("wasm-interp", &[file, "--run-all-exports"]).ok()
    }
}

/// Globals 0 and 1 are written and 2 and 3 are not. Locals 0 and 1 are read, and 2 is not.
fn random_module(rng: &mut Rng) -> String {
    let mut text = String::from("(module");
    for _ in 0..4 {
        text += &format!("(global (mut i32) (i32.const {}))", rng.i32(-1..3));
    }
    for index in 0..60 {
        let body = random_value(rng, 4);
        text += &format!("\n(func (export \"f{index}\") (result i32) (local i32 i32 i32) {body})");
    }
    text + ")"
}

fn random_value(rng: &mut Rng, depth: u32) -> String {
    const OPERATORS: &str = "add sub mul div_s and or xor shl shr_s eq ne lt_s lt_u rotl";
    if depth == 0 {
        return match rng.u8(..6) {
            0 => format!("(local.get {})", rng.u8(..2)),
            1 => format!("(global.get {})", rng.u8(..4)),
            2 => format!("(i32.const {})", [i32::MIN, i32::MAX, 33][rng.usize(..3)]),
            _ => format!("(i32.const {})", rng.i32(-2..4)),
        };
    }
    let [a, b, c] = [(); 3].map(|()| random_value(rng, depth - 1));
    match rng.u8(..12) {
        0 => format!("(if (result i32) {a} (then {b}) (else {c}))"),
        1 => format!("(if (result i32) {a} (then (br_if 0 {b} {c})) (else {c}))"),
        2 => format!("(local.tee {} {a})", rng.u8(..3)),
        3 => format!("(block (result i32) (local.set {} {a}) {b})", rng.u8(..3)),
        4 => format!("(block (result i32) (global.set {} {a}) {b})", rng.u8(..2)),
        _ => {
            let operators: Vec<&str> = OPERATORS.split(' ').collect();
            format!("(i32.{} {a} {b})", rng.choice(operators).unwrap())
        }
    }
}

//! The search does not return a broken program, or a larger one than the user's own.

use std::collections::BTreeSet;

use super::{passdag, search, size, sources};
use crate::llvm::faults::with_plugin;
use crate::support::{PASSDAG, Sandbox, assert_contains, repository};

const UNTRUSTED: &str = "# passdag search order 1\ndefault<Oz>\nattributor\n";

#[test]
fn the_passes_that_are_trusted_as_llvms_own_are_in_its_pipelines() {
    let sandbox = Sandbox::new();
    sandbox.write("empty.ll", "");
    let mut printed = String::new();
    for pipeline in ["default<O3>", "default<Oz>", "lto<O2>"] {
        let words = [
            "empty.ll",
            "-disable-output",
            "-print-pipeline-passes",
            "-enable-merge-functions",
            "-passes",
            pipeline,
        ];
        printed += &sandbox.run("opt-22", &words).ok();
    }
    let mut generator = String::new();
    for target in ["-mtriple=x86_64", "-mtriple=amdgcn-amd-amdhsa"] {
        let words = [
            "empty.ll",
            target,
            "-O2",
            "-debug-pass=Arguments",
            "-o",
            "/dev/null",
        ];
        generator += &sandbox.run("llc-22", &words).stderr.replace(" -", ",");
    }
    // The code generator spells these two without a dash.
    let generator = generator
        .replace("flattencfg", "flatten-cfg")
        .replace("lowerswitch", "lower-switch");
    let list = std::fs::read_to_string(repository("passes/orders/data/trusted.txt")).unwrap();
    for (section, known) in [("[optimizer]", &printed), ("[code generator]", &generator)] {
        let known = BTreeSet::from_iter(known.split(|c: char| !c.is_alphanumeric() && c != '-'));
        let names = list
            .split(section)
            .nth(1)
            .unwrap()
            .split('#')
            .next()
            .unwrap();
        // The code generator runs `lcssa` under another name, and every loop adaptor runs it too.
        let unknown = names
            .split_whitespace()
            .filter(|name| !known.contains(name) && *name != "lcssa");
        assert_eq!(Vec::from_iter(unknown), [""; 0]);
    }
}

#[test]
fn an_untrusted_order_warns_and_seeds_a_search_only_with_try() {
    let sandbox = sources();
    sandbox.write("old", UNTRUSTED).write("mine", "attributor");
    for line in [
        "small.c -p @old -o a.o",
        "cc -p @old -- clang-22 -Oz -c small.c",
    ] {
        assert_contains(
            &passdag(&sandbox, line, &[]).stderr,
            "old: this order uses `attributor`",
        );
    }
    assert_eq!(passdag(&sandbox, "small.c -p @mine -o a.o", &[]).stderr, "");

    let line = "search small.c --cflags=-Oz --evals 0 --no-trim -q -o old";
    let tried = passdag(&sandbox, line, &["--try", "attributor"]).stderr;
    assert_contains(&tried, "--try: the search does not trust `attributor`");
    assert!(!tried.contains("afresh"));
    sandbox.write("old", UNTRUSTED);
    assert_contains(&passdag(&sandbox, line, &[]).stderr, "starts afresh");
    assert!(!sandbox.read("old").contains("attributor"));
}

#[test]
fn a_state_of_the_last_release_opens_but_its_untrusted_winner_is_dropped() {
    let sandbox = sources();
    let journal = std::fs::read(repository("tests/inputs/search/journal-1.jsonl")).unwrap();
    std::fs::create_dir(sandbox.path("state")).unwrap();
    sandbox.write("state/journal.jsonl", &journal);
    let ran = passdag(
        &sandbox,
        "search small.c --evals 0 --no-trim --state state -o order",
        &[],
    );
    assert_contains(&ran.stderr, "the best order of the state uses `attributor`");
    ran.ok();
    assert!(!sandbox.read("order").contains("attributor"));
    assert!(
        sandbox
            .read("state/journal.jsonl")
            .as_bytes()
            .starts_with(&journal)
    );
}

#[test]
fn a_gain_that_loses_behaviour_needs_a_test() {
    let sandbox = with_plugin();
    sandbox.write(
        "gcd.c",
        "int gcd(int a, int b) { return a * a / b + a % (b + 7); }",
    );
    let line = "gcd.c --cflags=-Oz --load-pass-plugin=faults.so --try miscompile --evals 40 --no-trim -o order";
    let refused = search(&sandbox, line, &[]);
    assert!(refused["distrusted"].as_u64() > Some(0) && refused["tested"] == false);
    assert!(!sandbox.read("order").contains("miscompile"));
    let accepted = search(&sandbox, line, &["--test", "true", "--seed=1"]);
    assert!(accepted["size"].as_u64() < refused["size"].as_u64() && accepted["tested"] == true);
}

#[test]
fn the_users_own_build_is_the_baseline() {
    let sandbox = Sandbox::new();
    let source = "unsigned checksum(const unsigned short *frame) {
        unsigned total = 0;
        for (int word = 0; word < 77; word++) total ^= frame[word];
        return total;
    }";
    sandbox.write("loop.c", source);
    let flags = "--cflags=--target=aarch64-linux-gnu -Os";
    let summary = search(&sandbox, "loop.c --evals 12 --no-trim -o order", &[flags]);
    passdag(&sandbox, "loop.c -p @order -o ours.o", &[flags]).ok();
    sandbox
        .run(
            "clang-22",
            &["--target=aarch64-linux-gnu", "-Os", "-c", "loop.c"],
        )
        .ok();
    assert_eq!(summary["start_size"], size(&sandbox, "loop.o"));
    assert!(size(&sandbox, "ours.o") <= size(&sandbox, "loop.o"));
}

#[test]
fn the_winners_for_random_programs_are_right() {
    use xtask::campaign::searches::{Plan, run};
    let plan = Plan {
        count: 2,
        seed: 2,
        evaluations: 12,
        trims: false,
        uses_gcc: false,
    };
    assert_eq!(run(PASSDAG.as_ref(), &plan).unwrap().wrong, [0_u64; 0]);
}

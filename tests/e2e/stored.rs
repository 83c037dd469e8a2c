//! What earlier releases stored still opens. `tests/stored/` has a folder of files for each.
//!
//! A file that the program reads is read and used. A file that only users' programs read is written
//! again, and all that the old one holds must be in the new one, under the same names.

use serde_json::Value;

use crate::support::{Ran, Sandbox, assert_contains, repository};

const RELEASES: &[&str] = &["d2d6378"];

/// A sandbox with the files of each release, and with the source that they were made from.
fn releases() -> impl Iterator<Item = Sandbox> {
    RELEASES.iter().map(|release| {
        let (sandbox, stored) = (Sandbox::new(), repository("tests/stored"));
        let files = [stored.join(release).join("."), stored.join("count.c")];
        Ran::of(sandbox.command("cp").arg("-R").args(files).arg(".")).ok();
        sandbox
    })
}

/// Runs `passdag` with the words of `line`. All tests share one plugin for GCC.
fn passdag(sandbox: &Sandbox, line: &str) -> Ran {
    let cache = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("the caché");
    let mut command = sandbox.command(crate::support::PASSDAG);
    command.env("PASSDAG_CACHE_DIR", cache);
    Ran::of(command.args(line.split_whitespace()))
}

fn json(sandbox: &Sandbox, name: &str) -> Value {
    sandbox.read(name).parse().unwrap()
}

/// Whether `new` has all that `old` has. Measurements and descriptions need only keep their types.
#[cfg(feature = "llvm")]
fn holds(new: &Value, old: &Value) -> bool {
    const VARYING: &[&str] = &["ts", "cpu_seconds", "bytes", "heap_bytes", "description"];
    match old {
        Value::Object(fields) => fields
            .iter()
            .all(|(key, old)| match VARYING.contains(&&**key) {
                true => std::mem::discriminant(old) == std::mem::discriminant(&new[key]),
                false => new.get(key).is_some_and(|new| holds(new, old)),
            }),
        Value::Array(items) => new
            .as_array()
            .is_some_and(|all| (items.iter()).all(|old| all.iter().any(|new| holds(new, old)))),
        _ => new == old,
    }
}

#[test]
#[cfg(feature = "llvm")]
fn events_timings_traces_and_graphs_keep_all_that_they_held() {
    for sandbox in releases() {
        let passes = "-p sroa,reg-pressure,licm";
        let tools = "--events new.jsonl --time-passes=new-timings.json --trace new-trace.json";
        passdag(&sandbox, &format!("count.ll {passes} -o /dev/null {tools}")).ok();
        passdag(&sandbox, &format!("graph {passes} -o new-graph.json")).ok();
        let events = sandbox.events("new.jsonl");
        for old in sandbox.events("events.jsonl") {
            assert!(events.iter().any(|new| holds(new, &old)), "{old}");
        }
        for name in ["timings.json", "trace.json", "graph.json"] {
            let new = json(&sandbox, &format!("new-{name}"));
            assert!(holds(&new, &json(&sandbox, name)), "{name}: {new}");
        }
    }
}

#[test]
#[cfg(feature = "llvm")]
fn reproducers_replay_with_their_flags() {
    for sandbox in releases() {
        std::fs::remove_file(sandbox.path("count.c")).unwrap();
        for (name, has_run_sroa) in [("text.repro", false), ("bitcode.repro", true)] {
            let line = format!("replay {name} --dump-before trigger-crash-function");
            let said = passdag(&sandbox, &line).fails(1);
            assert_contains(&said, "`trigger-crash-function` crashed on `count`");
            assert_eq!(said.contains("alloca"), !has_run_sroa, "{said}");
        }
    }
}

#[test]
fn a_stepper_still_integrates() {
    let main = r#"#include "rk4.c"
        static void slope(void *user, double t, const double *y, size_t n, double *dy, size_t m) { dy[0] = y[0]; }
        int main(void) {
            const method_callbacks callbacks = {.func_y = slope};
            method_stepper m;
            method_init(&m, &callbacks, 0, 1.0 / 64, (double[]){1}, 1);
            for (int i = 0; i < 100 && m.t < 1; i++) method_step(&m);
            printf("%.6f", m.state_y[0]);
        }"#;
    for sandbox in releases() {
        passdag(sandbox.write("main.c", main), "stepper.json -o rk4.c").ok();
        sandbox.run("gcc", &["main.c", "-lm"]).ok();
        assert_eq!(sandbox.run(sandbox.path("a.out"), &[]).ok(), "2.718282");
    }
}

/// Each compiler that can be searched, with the command that applies the order in `FILE`.
const COMPILERS: &[(&str, &str)] = &[
    ("gcc", "gcc --order FILE -- -Os -c count.c -o count.o"),
    #[cfg(feature = "llvm")]
    ("llvm", "count.c -p @FILE -o count.o"),
];

/// Asserts that `count.o` counts rightly, and gives its size.
fn checked_size(sandbox: &Sandbox) -> u64 {
    let main = r#"int count(const char *, int); int main(void) { return count("a b {c} d", 8); }"#;
    sandbox.write("main.c", main);
    sandbox.run("gcc", &["main.c", "count.o"]).ok();
    assert_eq!(sandbox.run(sandbox.path("a.out"), &[]).status, Some(8));
    let table = sandbox.run("size", &["count.o"]).ok();
    let figures = table.lines().last().unwrap().split_whitespace().take(2);
    figures.map(|figure| figure.parse::<u64>().unwrap()).sum()
}

#[test]
fn orders_give_the_sizes_that_they_gave() {
    for sandbox in releases() {
        passdag(&sandbox, &COMPILERS[0].1.replace("FILE", "shuffled.order")).ok();
        checked_size(&sandbox);
        for (compiler, line) in COMPILERS {
            passdag(
                &sandbox,
                &line.replace("FILE", &format!("{compiler}.order")),
            )
            .ok();
            let summary = json(&sandbox, &format!("{compiler}-search.json"));
            assert_eq!(checked_size(&sandbox), summary["size"], "{compiler}");
        }
    }
}

#[test]
fn a_search_resumes_from_its_state_and_keeps_its_best() {
    for sandbox in releases() {
        for (compiler, _) in COMPILERS {
            let journal = format!("{compiler}-state/journal.jsonl");
            let before = sandbox.read(&journal);
            let flags = format!("--compiler {compiler} --state {compiler}-state");
            let line = format!("search count.c {flags} --evals 0 --no-trim --json -o new.order");
            let resumed: Value = passdag(&sandbox, &line).ok().parse().unwrap();
            let summary = json(&sandbox, &format!("{compiler}-search.json"));
            assert!(resumed["size"].as_u64().unwrap() <= summary["size"].as_u64().unwrap());
            assert!(sandbox.read(&journal).starts_with(&before));
        }
    }
}

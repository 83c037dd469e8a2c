//! Stopping and resuming. These use gcc, which every build can search.

use super::{passdag, search, size, sources};
use crate::support::{Sandbox, assert_contains};

const LINE: &str = "small.c --compiler gcc --evals 12 --no-trim";

/// Runs a search that gets `signal` once its journal has eight lines.
fn stop_midway(sandbox: &Sandbox, signal: &str) -> Option<i32> {
    let mut command = sandbox.signallable_passdag();
    command.args(["search", "-q"]).args(LINE.split(' '));
    // With a budget this large it cannot end by itself, and it begins in the same way.
    command.args("--evals 1000000 -j1 --state state -o order".split(' '));
    let mut child = command.stdout(std::process::Stdio::null()).spawn().unwrap();
    let journal = || std::fs::read_to_string(sandbox.path("state/journal.jsonl"));
    while journal().map_or(0, |text| text.lines().count()) < 8 {
        assert_eq!(child.try_wait().unwrap(), None);
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    sandbox
        .run("sh", &["-c", &format!("kill -{signal} {}", child.id())])
        .ok();
    child.wait().unwrap().code()
}

#[test]
fn a_killed_search_resumes_and_loses_nothing() {
    let sandbox = sources();
    assert_eq!(stop_midway(&sandbox, "KILL"), None);
    let before = sandbox.read("state/journal.jsonl");
    sandbox.write("state/journal.jsonl", format!("{before}{{\"record\":\"res"));
    let resumed = search(&sandbox, &format!("{LINE} --state state -o resumed"), &[]);
    let straight = search(&sandbox, &format!("{LINE} --state other -o straight"), &[]);
    assert_eq!(sandbox.read("resumed"), sandbox.read("straight"));
    assert_eq!(resumed["size"], straight["size"]);
    assert!(sandbox.read("state/journal.jsonl").starts_with(&before));
    let records = sandbox.events("state/journal.jsonl");
    let keys = Vec::from_iter(records.iter().filter_map(|record| record["key"].as_u64()));
    assert_eq!(
        std::collections::BTreeSet::from_iter(&keys).len(),
        keys.len()
    );
}

#[test]
fn an_interrupted_search_writes_its_best() {
    let sandbox = sources();
    assert_eq!(stop_midway(&sandbox, "INT"), Some(130));
    passdag(
        &sandbox,
        "gcc --order order -- -Os -c small.c -o ours.o",
        &[],
    )
    .ok();
    sandbox.run("gcc", &["-Os", "-c", "small.c"]).ok();
    assert!(size(&sandbox, "ours.o") <= size(&sandbox, "small.o"));
}

#[test]
fn a_state_that_does_not_fit_is_refused_and_left_alone() {
    let sandbox = sources();
    let line = "search --compiler gcc --evals 0 --state state -o order";
    passdag(&sandbox, line, &["small.c"]).ok();
    let journal = sandbox.read("state/journal.jsonl");
    for (text, input, complaint) in [
        (journal.clone(), "varied.c", "belongs to other inputs"),
        (
            journal.replace("\"version\":1", "\"version\":99"),
            "small.c",
            "version 99",
        ),
        (
            journal.replace("result", "rubble"),
            "small.c",
            "line 2 is damaged",
        ),
        ("my notes".into(), "small.c", "not the state of a search"),
    ] {
        sandbox.write("state/journal.jsonl", &text);
        assert_contains(&passdag(&sandbox, line, &[input]).fails(1), complaint);
        assert_eq!(sandbox.read("state/journal.jsonl"), text);
    }
}

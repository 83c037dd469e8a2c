//! The program on LLVM IR and C.

mod beside_passes;
mod code;
mod compare;
pub(crate) mod faults;
mod graph;
mod input;
mod names;
mod oracles;
mod output;
mod pipelines;
mod reduce;
mod report;
mod settings;

use serde_json::Value;

use crate::support::{Sandbox, repository};

/// A sandbox that holds `varied.c`, and the same as `varied.bc` with no pass run.
pub(crate) fn varied() -> Sandbox {
    let sandbox = Sandbox::new();
    std::fs::copy(
        repository("tests/inputs/varied.c"),
        sandbox.path("varied.c"),
    )
    .unwrap();
    sandbox.passdag(&["varied.c", "-o", "varied.bc"]).ok();
    sandbox
}

/// The arguments in `text`, which single spaces separate.
fn words(text: &str) -> Vec<&str> {
    text.split(' ').collect()
}

/// What `passdag` prints with these arguments.
#[track_caller]
fn ours(sandbox: &Sandbox, arguments: &str) -> String {
    sandbox.passdag(&words(arguments)).ok()
}

/// What `opt -S` prints with these arguments.
#[track_caller]
fn opt(sandbox: &Sandbox, arguments: &str) -> String {
    sandbox
        .run("opt-22", &words(&format!("-S {arguments}")))
        .ok()
}

/// The runs and frees on `unit`, one a line.
fn story(events: &[Value], unit: &str) -> String {
    let told = |event: &&Value| {
        event["unit"] == unit && (event["event"] == "run" || event["event"] == "free")
    };
    let line = |event: &Value| {
        let [kind, pass] = ["event", "pass"].map(|key| event[key].as_str().unwrap());
        format!("{kind} {pass}\n")
    };
    events.iter().filter(told).map(line).collect()
}

//! `passdag cc`, and sources that plain `passdag` compiles inside clang.

mod commands;
mod passes;
mod sources;
mod tools;

use xtask::compare::cc::{CASES, check, inputs, projects};

use crate::support::{PASSDAG, Ran, Sandbox};

/// A sandbox with the samples, and with the small inputs of `tests/inputs/cc/faults`.
fn samples() -> Sandbox {
    let sandbox = Sandbox::new();
    for folder in [inputs(), inputs().join("faults")] {
        for file in folder.read_dir().unwrap().map(Result::unwrap) {
            if let Ok(bytes) = std::fs::read(file.path()) {
                sandbox.write(file.file_name().to_str().unwrap(), bytes);
            }
        }
    }
    sandbox
}

/// Runs a line in a shell that finds the program under test as `passdag`.
fn shell(sandbox: &Sandbox, line: &str) -> Ran {
    let ours = std::path::Path::new(PASSDAG).parent().unwrap().display();
    let path = format!("{ours}:{}", std::env::var("PATH").unwrap());
    let mut shell = sandbox.command("bash");
    shell.env("PATH", path).env("M4", projects::M4);
    Ran::of(shell.args(["-ec", line]))
}

/// The passes that ran, in order, by a file of events.
fn runs(sandbox: &Sandbox, file: &str) -> Vec<String> {
    let mut events = sandbox.events(file);
    events.retain(|event| event["event"] == "run");
    Vec::from_iter(
        events
            .iter()
            .map(|run| run["pass"].as_str().unwrap().into()),
    )
}

#[test]
fn a_sample_of_flags_gives_clangs_files() {
    let sandbox = Sandbox::new();
    for case in CASES.iter().step_by(9) {
        let checked = check(PASSDAG.as_ref(), case, &sandbox.path(""));
        checked.unwrap_or_else(|error| panic!("{}: {error}", case.name()));
    }
}

#[test]
fn a_sanitized_build_catches_an_overflow() {
    projects::sanitized(PASSDAG.as_ref(), &Sandbox::new().path("")).unwrap();
}

#[test]
fn firmware_runs_on_a_cortex_m4() {
    projects::cortex_m4(PASSDAG.as_ref(), &Sandbox::new().path("")).unwrap();
}

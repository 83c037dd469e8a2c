//! Runs the example compilers as a user would, and with them all that the driver does for any IR.

#[path = "../../tests/e2e/sandbox.rs"]
mod sandbox;

mod arguments;
mod bad_input;
mod comparing;
mod compilers;
mod controls;
mod diagnostics;
mod guilty;
mod output;
mod reducing;
mod reproducers;
mod serving;
mod watching;

use sandbox::{Ran, Sandbox, assert_contains};

const A: &str = env!("CARGO_BIN_EXE_compiler-a");
const B: &str = env!("CARGO_BIN_EXE_compiler-b");
/// What `series.b` prints.
const SERIES: &str = "12\n6765\n120\n";

impl Sandbox {
    /// A sandbox that holds the sample inputs.
    fn with_inputs() -> Self {
        let sandbox = Self::new();
        sandbox.write("gcd.ir", include_str!("../inputs/gcd.ir"));
        sandbox.write("series.b", include_str!("../inputs/series.b"));
        sandbox
    }

    /// Runs a line of bash, in which `$A` and `$B` are the compilers.
    #[track_caller]
    fn sh(&self, line: &str) -> Ran {
        let mut shell = self.command("bash");
        Ran::of(shell.args(["-c", line]).env("A", A).env("B", B))
    }

    /// What the C program in `file` prints.
    #[track_caller]
    fn output_of(&self, file: &str) -> String {
        self.sh(&format!("cc {file} -o program && ./program")).ok()
    }

    /// The events of one kind in `events.jsonl`, each as `pass unit`.
    fn all(&self, kind: &str) -> Vec<String> {
        let events = self.events("events.jsonl").into_iter();
        let events = events.filter(|event| event["event"] == kind);
        let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
        events
            .map(|event| text(&event["pass"]) + " " + &text(&event["unit"]))
            .collect()
    }

    fn files(&self) -> Vec<String> {
        let entries = self.path("").read_dir().unwrap();
        let names = entries.map(|entry| entry.unwrap().file_name().to_string_lossy().into_owned());
        let mut names: Vec<String> = names.collect();
        names.sort();
        names
    }
}

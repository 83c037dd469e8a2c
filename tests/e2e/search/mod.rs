//! `passdag search`. The oracles are `size`, and running what an order compiles.

mod gcc;
#[cfg(feature = "llvm")]
mod llvm;
#[cfg(feature = "llvm")]
mod programs;
#[cfg(feature = "llvm")]
mod safety;
mod signals;
mod state;

use serde_json::Value;

use crate::support::{Ran, Sandbox, assert_contains, repository};

const SMALL: &str = "int count(const char *text, int limit) {
    int words = 0;
    for (int i = 0; i < limit && text[i]; i++) words += text[i] == ' ' ? 2 : text[i] > 'z';
    return words;
}
";

/// A folder with `varied.c`, which is a whole program, and `small.c`.
fn sources() -> Sandbox {
    let sandbox = Sandbox::new();
    let varied = std::fs::read(repository("tests/inputs/varied.c")).unwrap();
    sandbox.write("varied.c", varied).write("small.c", SMALL);
    sandbox
}

/// Runs `passdag` with the words of `line`, and then `more`.
fn passdag(sandbox: &Sandbox, line: &str, more: &[&str]) -> Ran {
    sandbox.passdag(&[&Vec::from_iter(line.split_whitespace()), more].concat())
}

#[track_caller]
fn search(sandbox: &Sandbox, line: &str, more: &[&str]) -> Value {
    let summary = passdag(sandbox, &format!("search --json {line}"), more).ok();
    serde_json::from_str(&summary).unwrap()
}

fn size(sandbox: &Sandbox, object: &str) -> u64 {
    let table = sandbox.run("size", &[object]).ok();
    let figures = table.lines().last().unwrap().split_whitespace().take(2);
    figures.map(|figure| figure.parse::<u64>().unwrap()).sum()
}

/// What the program in `object` prints.
fn output_of(sandbox: &Sandbox, object: &str) -> String {
    sandbox.run("gcc", &[object, "-lm", "-o", "program"]).ok();
    sandbox.run(sandbox.path("program"), &[]).ok()
}

/// Runs the reproducers in `folder`, each for at most a second, and gives their logs and statuses.
fn reproduce(sandbox: &Sandbox, folder: &str) -> Vec<(String, Option<i32>)> {
    let run = |entry: std::io::Result<std::fs::DirEntry>| {
        let folder = entry.unwrap().path();
        let log = std::fs::read_to_string(folder.join("log")).unwrap();
        let limit = if log.starts_with("no answer") {
            "1"
        } else {
            "60"
        };
        let script = folder.join("reproduce.sh");
        (
            log,
            sandbox
                .run("timeout", &[limit, script.to_str().unwrap()])
                .status,
        )
    };
    sandbox.path(folder).read_dir().unwrap().map(run).collect()
}

#[test]
fn bad_requests_are_refused_before_any_search() {
    let sandbox = sources();
    sandbox.write("bad.c", "int f( {").write("ir.ll", "");
    for (line, status, complaint) in [
        ("missing.c -o order", 1, "cannot read `missing.c`"),
        ("bad.c -o order", 1, "bad.c:1:8"),
        ("- -o order", 2, "must be a file"),
        ("ir.ll -o order", 2, "is LLVM IR"),
        ("small.c -o small.c", 2, "would be overwritten"),
        (
            "small.c -o nowhere/order",
            1,
            "cannot write `nowhere/order`",
        ),
        ("small.c -o order --time 0", 2, "above 0"),
        ("small.c -o order --cflags=-flto", 2, "no code to measure"),
        (
            "small.c -o order --test false",
            1,
            "with the starting order, --test failed",
        ),
        ("small.c -o order --score true", 1, "printed no number"),
    ] {
        let ran = passdag(&sandbox, &format!("search --compiler gcc {line}"), &[]);
        assert_contains(&ran.fails(status), complaint);
        assert!(!sandbox.path("order").exists());
    }
    assert_eq!(sandbox.read("small.c"), SMALL);
}

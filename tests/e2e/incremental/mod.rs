//! `--incremental` on LLVM IR, with clang and the running program as oracles.

mod objects;
mod reuse;
mod store;

use std::process::Command;

use crate::support::{PASSDAG, Ran, Sandbox, repository};

/// A caller, a callee that is inlined into it, one that is not, and a function apart from them.
const SMALL: &str = "int printf(const char *, ...);
static int inlined(int x) { return x * 3; }
__attribute__((noinline)) int called(int x) { return x + 11u; }
int caller(int x) { return inlined(x) + called(x); }
int apart(int x) { return printf(\"apart %d\", x); }
int main(int count, char **words) { printf(\"%d\\n\", caller(count)); }
";

/// One lookup in the cache.
#[derive(Debug, PartialEq)]
struct Lookup {
    is_hit: bool,
    pass: String,
    unit: String,
    cause: String,
}

/// A sandbox that holds `small.c`, `features.c` and `features.cpp`.
fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    for name in ["features.c", "features.cpp"] {
        let source = repository(&format!("tests/inputs/incremental/{name}"));
        std::fs::copy(source, sandbox.path(name)).unwrap();
    }
    sandbox.write("small.c", SMALL);
    sandbox
}

/// `passdag` with these arguments, and with the sandbox's own cache.
fn passdag(sandbox: &Sandbox, arguments: &str) -> Command {
    let mut command = sandbox.command(PASSDAG);
    command.env("PASSDAG_CACHE_DIR", sandbox.path("cache"));
    command
        .env_remove("MAKEFLAGS")
        .env_remove("CARGO_MAKEFLAGS");
    command.args(arguments.split_whitespace());
    command
}

/// The command that makes `out.o` with `compiler`, which has its arguments.
fn compilation(sandbox: &Sandbox, flags: &str, compiler: &str) -> Command {
    let arguments =
        format!("cc --incremental --events run.jsonl {flags} -- {compiler} -c -o out.o");
    passdag(sandbox, &arguments)
}

/// Runs that command, and gives its lookups.
#[track_caller]
fn compile(sandbox: &Sandbox, compiler: &str) -> Vec<Lookup> {
    Ran::of(&mut compilation(sandbox, "", compiler)).ok();
    lookups(sandbox, "run.out.o.jsonl")
}

fn lookups(sandbox: &Sandbox, file: &str) -> Vec<Lookup> {
    let events = sandbox.read(file);
    let is_lookup = |line: &&str| line.contains(r#"t":"hit""#) || line.contains(r#"t":"miss""#);
    let lookups = events.lines().filter(is_lookup).map(|line| {
        let event: serde_json::Value = line.parse().unwrap();
        let text = |key: &str| event[key].as_str().unwrap().to_owned();
        Lookup {
            is_hit: event["event"] == "hit",
            pass: text("pass"),
            unit: text("unit"),
            cause: text("cause"),
        }
    });
    lookups.collect()
}

/// The passes that were not isolated, each with its reason.
fn together(lookups: &[Lookup]) -> Vec<String> {
    let reasons = lookups.iter().filter_map(|lookup| {
        let reason = lookup.cause.strip_prefix("compiled together, since ")?;
        Some(format!("{}: {reason}", lookup.pass))
    });
    reasons.collect()
}

/// Runs a command whose words spaces separate, and gives what it prints.
#[track_caller]
fn run(sandbox: &Sandbox, command: &str) -> String {
    let words = Vec::from_iter(command.split_whitespace());
    sandbox.run(words[0], &words[1..]).ok()
}

/// What the program that `link` makes prints.
#[track_caller]
fn printed(sandbox: &Sandbox, link: &str) -> String {
    run(sandbox, &format!("{link} -o program"));
    sandbox.run(sandbox.path("program"), &[]).ok()
}

fn object(sandbox: &Sandbox) -> Vec<u8> {
    std::fs::read(sandbox.path("out.o")).unwrap()
}

//! Everything that CI checks, the quickest checks first.

use std::process::Command;
use std::time::Instant;

use crate::shell::{self, cargo};
use crate::system::{self, Need};
use crate::{Result, page, programs, python};

type Stage = fn() -> Result;

/// The program that a stage builds replaces the one before, so the full one comes last.
const STAGES: &[(&str, Stage)] = &[
    ("format", format),
    ("lint", lint),
    ("without-llvm", without_llvm),
    ("rust", rust),
    ("python", python),
    ("page", page),
];

/// The `test` chore. Arguments choose among the stages.
pub fn run(arguments: &[String]) -> Result {
    let known: Vec<&str> = STAGES.iter().map(|(name, _)| *name).collect();
    if let Some(name) = arguments
        .iter()
        .find(|name| !known.contains(&name.as_str()))
    {
        return Err(format!("no stage `{name}`; there are {}", known.join(", ")).into());
    }
    system::install(Need::Test)?;
    let (mut summary, mut failures) = (String::new(), Vec::new());
    for (name, stage) in STAGES {
        if arguments.is_empty() || arguments.iter().any(|chosen| chosen == name) {
            let start = Instant::now();
            let outcome = stage();
            let verdict = if outcome.is_ok() { "ok" } else { "FAILED" };
            summary += &format!("{name:14} {verdict:6} {:4} s\n", start.elapsed().as_secs());
            failures.extend(outcome.err().map(|error| error.to_string()));
        }
    }
    eprint!("\n{summary}");
    match failures.is_empty() {
        true => Ok(()),
        false => Err(failures.join("\n").into()),
    }
}

fn format() -> Result {
    shell::run(&mut cargo("fmt --all --check"))
}

fn lint() -> Result {
    python::lint(&python::interpreter()?)?;
    page::lint()?;
    shell::run(&mut cargo(
        "clippy --workspace --all-targets -- -D warnings",
    ))?;
    shell::run(cargo("doc --workspace --no-deps").env("RUSTDOCFLAGS", "-D warnings"))
}

/// A workspace build merges features, which would hide a part that cannot do without one.
fn without_llvm() -> Result {
    for package in ["passdag", "passdag-cli"] {
        let alone = format!("--package {package} --no-default-features");
        if shell::output(&mut cargo(&format!("tree --edges no-dev {alone}")))?.contains("llvm-sys")
        {
            return Err(format!("{package} depends on LLVM without the feature for it").into());
        }
        shell::run(&mut cargo(&format!("clippy {alone} -- -D warnings")))?;
        shell::run(&mut cargo(&format!("build {alone}")))?;
    }
    let passdag = shell::target().join("debug/passdag");
    let stepper = shell::root().join("passes/leap/tests/methods/rk4.json");
    shell::output(Command::new(&passdag).arg(stepper).args(["--to", "c"]))?;
    match shell::output(Command::new(passdag).arg("input.ll")) {
        Err(error) if error.to_string().contains("built without LLVM") => Ok(()),
        other => Err(format!("the program without LLVM does not say so: {other:?}").into()),
    }
}

fn rust() -> Result {
    programs::prepare()?;
    shell::run(&mut cargo("test --workspace --no-fail-fast"))
}

fn python() -> Result {
    // Any other way to ask for the program would build it again, with other features.
    shell::run(&mut cargo("test --workspace --no-run --quiet"))?;
    python::test(
        &python::interpreter()?,
        &shell::target().join("debug/passdag"),
    )
}

fn page() -> Result {
    programs::prepare()?;
    shell::run(&mut cargo("test --workspace --no-run --quiet"))?;
    page::test(&shell::target().join("debug/passdag"))
}

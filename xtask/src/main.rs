//! `cargo xtask CHORE [ARGUMENTS]`.

use std::process::ExitCode;

use xtask::Result;

type Chore = fn(&[String]) -> Result;

/// Each chore's usage, summary and entry point.
#[rustfmt::skip]
const CHORES: &[(&str, &str, Chore)] = &[
    ("demo", "optimize a C program, link it and run it", xtask::demo::run),
    ("test [STAGE]...", "check formatting and lints, and run all tests", xtask::test::run),
    ("bench [NAME]... [--json]", "measure passdag beside its peers", xtask::bench::run),
    ("compare [CHECK]...", "compare with opt and gcc on every real program", xtask::compare::run),
    ("fuzz [NAME]... [SECONDS]", "fuzz the parsers, for ten minutes each", xtask::fuzz::run),
    ("install-check [--debug]", "install in each supported way, and use that", xtask::install_check::run),
    ("sequences [COUNT]", "check random sequences of the service against opt", xtask::serve::sequence::run),
    ("floats [COUNT [SEED]]", "check the vectorizer on random programs", xtask::floats::run),
    ("campaign passes|searches", "check what the search may draw, on csmith programs", xtask::campaign::run),
    ("edits [COUNT [SEED]]", "check --incremental after random edits", xtask::incremental::run),
    ("may-need [--check]", "observe which analyses LLVM's passes ask for", xtask::may_need::run),
    ("programs", "prepare the real C programs in target/programs", xtask::programs::run),
    ("setup", "install the system packages that tests and benchmarks need", xtask::system::run),
];

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let name = arguments.first().map_or("help", String::as_str);
    let found = CHORES
        .iter()
        .find(|(usage, ..)| usage.split(' ').next() == Some(name));
    let Some((_, _, chore)) = found else {
        eprintln!("usage: cargo xtask CHORE\n");
        for (usage, summary, _) in CHORES {
            eprintln!("  {usage:26} {summary}");
        }
        let asked_for_help = matches!(name, "help" | "--help" | "-h");
        return ExitCode::from(if asked_for_help { 0 } else { 2 });
    };
    match chore(&arguments[1..]) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

//! Checks the program against `opt` and gcc. The tests take a sample; the chore does it all.

pub mod alone;
pub mod cc;
pub mod linked;
mod pipelines;

use std::path::{Path, PathBuf};
use std::process::Command;

pub use pipelines::{PIPELINES, Pipeline};

use crate::programs::{self, SMALL, SQLITE3};
use crate::system::{self, Need};
use crate::{Result, shell};

/// The `compare` chore. Each argument is a part of the names of the checks to make.
/// `PASSDAG` may name a program to check in place of a new build.
pub fn run(arguments: &[String]) -> Result {
    system::install(Need::Test)?;
    let passdag = &match std::env::var_os("PASSDAG") {
        Some(named) => std::path::absolute(named)?,
        None => shell::debug_program()?,
    };
    let folder = &shell::scratch(&format!("compare/{}", std::process::id()))?;
    let (mut made, mut failed) = (0, 0);
    let mut check = |name: String, check: &dyn Fn() -> Result| {
        if arguments.is_empty() || arguments.iter().any(|part| is_chosen(&name, part)) {
            made += 1;
            match check() {
                Ok(()) => println!("ok      {name}"),
                Err(error) => {
                    failed += 1;
                    println!("FAILED  {name}\n{error}");
                }
            }
        }
    };

    check("alone".into(), &|| alone::check(passdag, 1, folder));
    for input in inputs()? {
        let file = input.file_name().unwrap_or_default().display();
        for pipeline in PIPELINES {
            check(format!("ir/{file}/{}", pipeline.name), &|| {
                same_ir(passdag, &input, pipeline)
            });
        }
    }
    for passes in ["sroa,licm,gvn", "default<O2>", "default<O3>", "default<Oz>"] {
        check(format!("linked/{passes}"), &|| {
            linked::check(passdag, passes, folder)
        });
    }
    for case in cc::CASES {
        check(case.name(), &|| cc::check(passdag, case, folder));
    }
    for (name, project) in cc::projects::ALL {
        check(format!("cc/{name}"), &|| project(passdag, folder));
    }
    std::fs::remove_dir_all(folder)?;
    match (made, failed) {
        (0, _) => {
            Err("no check has such a name; they start with alone, cc/, ir/ and linked/".into())
        }
        (_, 0) => Ok(()),
        _ => Err(format!("{failed} of {made} checks failed").into()),
    }
}

/// Whether `part` chooses the check `name`. Passes such as `sccp` do not count as `cc`.
fn is_chosen(name: &str, part: &str) -> bool {
    match part {
        "cc" => name.starts_with("cc/"),
        _ => name.contains(part),
    }
}

/// Every real program, and some of them also with debug information or built for size.
pub fn inputs() -> Result<Vec<PathBuf>> {
    programs::prepare()?;
    let mut inputs: Vec<_> = SMALL.iter().map(|program| program.bitcode()).collect();
    inputs.extend([
        SMALL[1].debug_bitcode()?,
        SMALL[4].debug_bitcode()?,
        SMALL[0].size_bitcode(),
        SQLITE3.bitcode(),
    ]);
    Ok(inputs)
}

/// Fails unless `passdag` prints the very text that `opt` prints.
pub fn same_ir(passdag: &Path, input: &Path, pipeline: &Pipeline) -> Result {
    let ours = shell::output(Command::new(passdag).arg(input).args(["-p", pipeline.ours]))?;
    let mut opt = Command::new("opt-22");
    let theirs = shell::output(opt.arg(input).args(["-S", "-p", pipeline.nested]))?;
    same_text(&ours, &theirs)
}

/// Fails with the first line that differs.
fn same_text(ours: &str, theirs: &str) -> Result {
    if ours == theirs {
        return Ok(());
    }
    let pairs = ours.lines().zip(theirs.lines());
    let agreed = pairs.take_while(|(ours, theirs)| ours == theirs).count();
    let [ours, theirs] = [ours, theirs].map(|text| text.lines().nth(agreed).unwrap_or("(the end)"));
    let line = agreed + 1;
    Err(format!("line {line} differs\n  ours:   {ours}\n  theirs: {theirs}").into())
}

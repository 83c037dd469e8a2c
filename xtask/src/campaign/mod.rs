//! Differential campaigns for the search: a program must print the same, whatever order compiles it.
//!
//! - `campaign passes [COUNT [SEED]]` tries the passes and options that no production pipeline uses,
//!   on 400 csmith programs and the whole programs, and says which have earned their place.
//! - `campaign searches [COUNT [SEED]]` runs 200 searches of csmith programs and runs each winner.
//!   With `--gcc`, they are searches of GCC's passes. `--no-trim` is passed on.
//!
//! `--program=PATH` takes that `passdag` in place of a new release build.

mod csmith;
mod passes;
pub mod searches;

use crate::system::{self, Need};
use crate::{Result, shell};

/// The `campaign` chore.
pub fn run(arguments: &[String]) -> Result {
    system::install(Need::Test)?;
    let (flags, words): (Vec<_>, Vec<_>) =
        arguments.iter().partition(|word| word.starts_with("--"));
    if let Some(flag) = flags.iter().find(|flag| {
        !["--gcc", "--no-trim"].contains(&flag.as_str()) && !flag.starts_with("--program=")
    }) {
        return Err(format!("unknown flag {flag}").into());
    }
    let number = |at: usize, usual: u64| words.get(at).map_or(Ok(usual), |word| word.parse());
    let program = || match flags
        .iter()
        .find_map(|flag| flag.strip_prefix("--program="))
    {
        Some(path) => Ok(std::path::absolute(path)?),
        None => shell::release_program(),
    };
    match words.first().map(|word| word.as_str()) {
        Some("passes") => passes::run(&program()?, number(1, 400)?, number(2, 1)?),
        Some("searches") => {
            let plan = searches::Plan {
                count: number(1, 200)?,
                seed: number(2, 1)?,
                evaluations: 200,
                trims: flags.iter().all(|flag| *flag != "--no-trim"),
                uses_gcc: flags.iter().any(|flag| *flag == "--gcc"),
            };
            let tally = searches::run(&program()?, &plan)?;
            println!("{tally}");
            match tally.wrong.is_empty() {
                true => Ok(()),
                false => {
                    Err(format!("the winners of the seeds {:?} are wrong", tally.wrong).into())
                }
            }
        }
        _ => Err("usage: cargo xtask campaign passes|searches [COUNT [SEED]]".into()),
    }
}

//! Compiles csmith programs and the real ones with GCC's order after many of the search's moves.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use super::csmith::Generator;
use crate::whole_programs::{self, command_of};
use crate::{Result, shell};

/// The numbers of moves, drops and repeats in the orders that each program is compiled with.
const EDITS: [u64; 3] = [10, 40, 120];

/// Fails if one of `count` csmith programs, or a whole program for this machine, computes wrongly.
pub(super) fn run(passdag: &Path, count: u64, mut seed: u64) -> Result {
    let folder = tempfile::tempdir()?;
    let [order, binary] = ["order", "a"].map(|name| folder.path().join(name));
    let (mut builds, mut crashes, mut wrong) = (0, 0, Vec::new());
    let mut check = |name: &str, seed: u64, words: &[OsString], is_right: &dyn Fn() -> bool| {
        for edits in EDITS {
            let mut draw = Command::new(passdag);
            draw.args(["shuffle", "--gcc", &format!("--edits={edits}")]);
            shell::output(draw.arg(format!("--seed={seed}")).arg("-o").arg(&order))?;
            let mut build = Command::new(passdag);
            build.args(["gcc", "--order"]).arg(&order).arg("--");
            builds += 1;
            if shell::output(build.args(words).arg("-o").arg(&binary)).is_err() {
                crashes += 1;
            } else if !is_right() {
                eprintln!("{name} is wrong with `shuffle --gcc --edits={edits} --seed={seed}`");
                wrong.push(name.to_owned());
            }
        }
        Result::Ok(())
    };
    let generator = Generator::for_host(folder.path());
    for _ in 0..count {
        let program = generator.generate(seed)?;
        let mut words = vec!["-Os".into(), program.source.clone().into()];
        words.extend(generator.flags.clone());
        let name = format!("csmith {}", program.seed);
        check(&name, seed, &words, &|| program.is_matched_by(&binary))?;
        seed = program.seed + 1;
    }
    for (program, seed) in whole_programs::ALL.iter().zip(seed..) {
        if program.is_firmware() {
            continue;
        }
        let mut words = program.command(folder.path())?;
        shell::output(command_of(&words).arg("-o").arg(&binary))?;
        let expected = program.run(&binary)?;
        words.retain(|word| word != "-fuse-ld=lld");
        words.extend(["-Os", "-lstdc++", "-lm"].map(OsString::from));
        let is_right = || (program.run(&binary)).is_ok_and(|printed| printed == expected);
        check(program.name(), seed, &words[1..], &is_right)?;
    }
    println!("{builds} builds, {crashes} crashes, {} wrong", wrong.len());
    match wrong.is_empty() {
        true => Ok(()),
        false => Err(format!("an order breaks {}", wrong.join(", ")).into()),
    }
}

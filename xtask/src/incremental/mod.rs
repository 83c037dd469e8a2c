//! The campaign of seeded edits: after each, the object from a used cache on two threads must equal
//! the one from an empty cache on one thread.

mod program;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use fastrand::Rng;

use crate::{Result, shell};
use program::Program;

/// A program gets this many edits, and then the next takes over the cache.
const EDITS_OF_ONE: usize = 50;
/// What a program prints is compared with clang's after one edit in this many.
const RUN_EVERY: usize = 10;

/// What happens to the cache between edits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Faults {
    /// Nothing.
    None,
    /// A compilation is killed, and entries are cut short, changed, swapped or removed.
    KillsAndDamage,
}

/// The `edits` chore.
pub fn run(arguments: &[String]) -> Result {
    let number = |at: usize, default| arguments.get(at).map_or(Ok(default), |word| word.parse());
    let (edits, seed) = (number(0, 1000)?, number(1, 1)? as u64);
    let passdag = match std::env::var_os("PASSDAG") {
        Some(named) => named.into(),
        None => shell::release_program()?,
    };
    for (faults, name) in [
        (Faults::None, "no faults"),
        (Faults::KillsAndDamage, "kills and damage"),
    ] {
        let folder = shell::scratch(&format!("edits-{seed}"))?;
        let hits = campaign(&passdag, &folder, seed, edits, faults)?;
        println!("{edits} edits with {name}: all objects equal, with {hits} hits");
    }
    Ok(())
}

/// Makes `edits` edits in `folder`, and gives the number of hits.
pub fn campaign(
    passdag: &Path,
    folder: &Path,
    seed: u64,
    edits: usize,
    faults: Faults,
) -> Result<usize> {
    let mut random = Rng::with_seed(seed ^ (faults as u64) << 32);
    let (mut program, mut hits) = (Program::new(&mut random), 0);
    let (used, empty) = (folder.join("used"), folder.join("empty"));
    for number in 0..edits {
        if number % EDITS_OF_ONE == EDITS_OF_ONE - 1 {
            program = Program::new(&mut random);
        }
        let edit = program.edit(&mut random);
        fs::write(folder.join("program.c"), program.to_string())?;
        let compile = |cache: &Path, flags: &str, object: &str| {
            let mut command = Command::new(passdag);
            command.current_dir(folder).env("PASSDAG_CACHE_DIR", cache);
            command.args(["cc", "--incremental"]).args(flags.split(' '));
            command.args(["--", "clang-22", "-w", "-c", "program.c", "-o", object]);
            command.args(program.flags());
            command
        };
        if faults == Faults::KillsAndDamage {
            let mut child = compile(&used, "-j2", "killed.o")
                .stderr(Stdio::null())
                .spawn()?;
            std::thread::sleep(Duration::from_millis(random.u64(20..150)));
            child.kill()?;
            child.wait()?;
            damage(&used, &mut random)?;
        }
        fs::remove_dir_all(empty.join("store-1")).ok();
        shell::output(&mut compile(&used, "-j2 --events run.jsonl", "used.o"))?;
        shell::output(&mut compile(&empty, "-j1", "empty.o"))?;
        let place = format!(
            "after edit {number} of seed {seed} ({edit}), in {}",
            folder.display()
        );
        if fs::read(folder.join("used.o"))? != fs::read(folder.join("empty.o"))? {
            return Err(format!("the objects differ {place}").into());
        }
        let events = fs::read_to_string(folder.join("run.used.o.jsonl"))?;
        if events.contains("compiled together") {
            return Err(format!("some work was not isolated {place}").into());
        }
        hits += events.matches(r#""event":"hit""#).count();
        if number % RUN_EVERY == 0
            && printed(folder, "used.o", &program)? != printed(folder, "program.c", &program)?
        {
            return Err(format!("the program prints other numbers than clang's {place}").into());
        }
    }
    Ok(hits)
}

/// What the program that clang makes of `input`, without optimizing it, prints.
fn printed(folder: &Path, input: &str, program: &Program) -> Result<String> {
    let mut link = Command::new("clang-22");
    link.current_dir(folder).args(program.flags());
    shell::output(link.args(["-w", "-O0", input, "-o", "program"]))?;
    shell::output(&mut Command::new(folder.join("program")))
}

/// Spoils about one entry in sixteen, in one of five ways.
fn damage(cache: &Path, random: &mut Rng) -> Result {
    let list = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
    let shards = list(cache.join("store-1"));
    let mut entries = Vec::from_iter(shards.flat_map(|it| list(it.path())).map(|it| it.path()));
    entries.sort();
    for _ in 0..entries.len().div_ceil(16) {
        let [entry, other] = [(); 2].map(|()| &entries[random.usize(..entries.len())]);
        let mut bytes = fs::read(entry).unwrap_or_default();
        let at = random.usize(..bytes.len().max(1));
        match random.u8(..5) {
            0 => bytes.truncate(at),
            1 => bytes
                .iter_mut()
                .skip(at)
                .take(1)
                .for_each(|byte| *byte ^= 1),
            2 => bytes.fill(0),
            3 => bytes = fs::read(other).unwrap_or_default(),
            _ => {
                fs::remove_file(entry).ok();
                continue;
            }
        }
        fs::write(entry, bytes)?;
    }
    Ok(())
}

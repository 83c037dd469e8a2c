//! `passdag search` and `-p smallest` beside `clang -Oz`, `gcc -Os` and a hill climber.
//!
//! `--part=whole|smallest|files`, `--time=SECONDS`, `--programs=A,B`, `--compiler=llvm|gcc`,
//! `--jobs=N` and `--no-climber` choose less than the whole, which takes an hour. `--program=PATH`
//! takes that `passdag` in place of a new release build.

mod climber;
mod whole;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::Row;
use crate::compare::linked::link_and_run;
use crate::programs::{self, Program};
use crate::whole_programs::size_after;
use crate::{Result, shell};

/// Whether this benchmark reads the argument `word`.
pub(super) fn is_option(word: &str) -> bool {
    let valued = [
        "--time=",
        "--programs=",
        "--compiler=",
        "--jobs=",
        "--part=",
        "--program=",
    ];
    word == "--no-climber" || valued.iter().any(|name| word.starts_with(name))
}

struct Bench {
    passdag: PathBuf,
    folder: PathBuf,
    time: Duration,
    jobs: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Compiler {
    Llvm,
    Gcc,
}

impl Compiler {
    fn name(self) -> &'static str {
        match self {
            Self::Llvm => "llvm",
            Self::Gcc => "gcc",
        }
    }
}

fn option(name: &str) -> Option<String> {
    std::env::args().find_map(|word| Some(word.strip_prefix(name)?.to_owned()))
}

pub(super) fn run() -> Result<Vec<Row>> {
    let part = option("--part=");
    let is_wanted = |name: &str| part.as_ref().is_none_or(|part| part == name);
    if !["whole", "smallest", "files"].into_iter().any(is_wanted) {
        return Err("--part is whole, smallest or files".into());
    }
    let passdag = option("--program=").map_or_else(shell::release_program, |path| {
        Ok(std::path::absolute(path)?)
    })?;
    let (time, jobs) = (
        option("--time="),
        option("--jobs=").map_or(Ok(2), |text| text.parse())?,
    );
    let bench = |name: &str, seconds: f64| -> Result<Bench> {
        Ok(Bench {
            passdag: passdag.clone(),
            folder: shell::scratch(&format!("bench-search/{name}"))?,
            time: Duration::try_from_secs_f64(
                time.as_ref().map_or(Ok(seconds), |text| text.parse())?,
            )?,
            jobs,
        })
    };
    let mut rows = Vec::new();
    if is_wanted("smallest") {
        rows.extend(whole::smallest(&bench("smallest", 0.0)?)?);
    }
    if is_wanted("whole") {
        rows.extend(whole::searched(
            &bench("whole", 240.0)?,
            option("--programs="),
        )?);
    }
    if is_wanted("files") {
        rows.extend(files(&bench("files", 60.0)?)?);
    }
    Ok(rows)
}

/// The ten smaller programs, each as one object.
fn files(bench: &Bench) -> Result<Vec<Row>> {
    let chosen = match option("--programs=") {
        Some(names) => names.split(',').map(find).collect::<Result<_>>()?,
        None => programs::SMALL.to_vec(),
    };
    let compilers = match option("--compiler=").as_deref() {
        None => &[Compiler::Llvm, Compiler::Gcc][..],
        Some("llvm") => &[Compiler::Llvm],
        Some("gcc") => &[Compiler::Gcc],
        Some(other) => return Err(format!("--compiler is llvm or gcc, not `{other}`").into()),
    };
    programs::prepare()?;

    let mut rows = Vec::new();
    for &compiler in compilers {
        let name = compiler.name();
        let (mut standard, mut climbed) = (Vec::new(), Vec::new());
        for program in &chosen {
            let ours = bench.search(compiler, program)? as f64;
            let row = |peer: &str, size: u64| {
                Row::cost(
                    format!("{name}/{}/{peer}", program.name),
                    ours,
                    size as f64,
                    "bytes",
                )
            };
            standard.push(row("default", bench.default_size(compiler, program)?));
            if option("--no-climber").is_none() {
                climbed.push(row("climber", climber::climb(bench, compiler, program)?));
            }
        }
        for (peer, each) in [("default", standard), ("climber", climbed)] {
            let mean = Row::geometric_mean(format!("{name}/mean/{peer}"), &each);
            let mean = (!each.is_empty()).then_some(mean);
            rows.extend(each.into_iter().chain(mean));
        }
    }
    for &compiler in compilers {
        if let Err(error) = bench.run_winners(compiler, &chosen) {
            // They took long to measure.
            rows.iter().for_each(|row| eprintln!("{row:?}"));
            return Err(error);
        }
    }
    Ok(rows)
}

fn find(name: &str) -> Result<Program> {
    let mut all = programs::SMALL.into_iter().chain([programs::SQLITE3]);
    let found = all.find(|program| program.name == name.trim());
    found.ok_or_else(|| format!("there is no program `{name}`").into())
}

impl Bench {
    /// The size that the search reports, once a compilation with its order has borne that out.
    fn search(&self, compiler: Compiler, program: &Program) -> Result<u64> {
        let name = compiler.name();
        let order = self.folder.join(format!("{}.{name}.order", program.name));
        let object = order.with_extension("o");
        let [mut search, mut replay] = [(); 2].map(|()| Command::new(&self.passdag));
        search
            .args(["search", "--json", "--compiler", name, "-o"])
            .arg(&order);
        search
            .arg(format!("--time={}", self.time.as_secs_f64()))
            .arg(format!("--jobs={}", self.jobs));
        if compiler == Compiler::Llvm {
            search.arg(program.size_bitcode());
            replay
                .arg(program.size_bitcode())
                .arg(format!("-p@{}", order.display()));
        } else {
            // The plugin is built once for a machine, and not on the search's time.
            shell::output(Command::new(&self.passdag).args(["gcc", "--print-order"]))?;
            search.arg("--cflags=-fPIE").arg(program.preprocessed());
            replay = self.gcc(&order, program);
        }
        let summary: serde_json::Value = shell::output(&mut search)?.parse()?;
        eprintln!("{name} {}: {summary}", program.name);
        let size = size_after(&mut replay, &object)?;
        if summary["size"] != size {
            return Err(format!("{} gives {size} bytes, not as reported", order.display()).into());
        }
        Ok(size)
    }

    /// Fails unless the libraries, with the winners' objects in them, compute what they should.
    fn run_winners(&self, compiler: Compiler, chosen: &[Program]) -> Result {
        let name = compiler.name();
        let (mut ours, mut plain) = (Vec::new(), Vec::new());
        for program in programs::SMALL.iter().chain([&programs::SQLITE3]) {
            ours.push(match chosen.iter().any(|each| each.name == program.name) {
                true => self.folder.join(format!("{}.{name}.o", program.name)),
                false => program.preprocessed(),
            });
            plain.push(program.preprocessed());
        }
        if link_and_run(&ours, &self.folder)? != link_and_run(&plain, &self.folder)? {
            return Err(format!("an order for {name} changes what the libraries compute").into());
        }
        Ok(())
    }

    fn gcc(&self, order: &Path, program: &Program) -> Command {
        let mut command = Command::new(&self.passdag);
        command.args(["gcc", "--order"]).arg(order);
        command
            .args(["--", "-Os", "-fPIE", "-c"])
            .arg(program.preprocessed());
        command
    }

    /// With `clang -Oz` on the C source, or with `gcc -Os`.
    fn default_size(&self, compiler: Compiler, program: &Program) -> Result<u64> {
        let (tool, level, source) = match compiler {
            Compiler::Llvm => ("clang-22", "-Oz", program.source()),
            Compiler::Gcc => ("gcc", "-Os", program.preprocessed()),
        };
        let mut command = Command::new(tool);
        command
            .args([level, "-fPIE", "-w", "-DNDEBUG", "-DHAVE_UNISTD_H", "-c"])
            .arg(source);
        size_after(&mut command, &self.folder.join("default.o"))
    }
}

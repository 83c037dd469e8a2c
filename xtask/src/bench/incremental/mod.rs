//! Building a large unit with `--incremental`, cold and after edits, beside clang alone.
//!
//! `CASE` picks one of the cases by its name, and `EDITS` sets the number of edits.

mod source;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Row, measure};
use crate::programs::{Library, SPIRV_CROSS, SQLITE};
use crate::{Result, shell};
use source::Source;

const EDITS: usize = 30;
/// After those, there is one edit that shifts lines for this many that did not.
const PER_SHIFT: usize = 6;

/// A library as one file, and a program that uses it.
struct Unit {
    library: Library,
    compiler: &'static str,
    file: &'static str,
    /// The library's files that make it up.
    parts: &'static [&'static str],
    user: &'static str,
    /// A function that the program calls.
    called: &'static str,
}

const C: Unit = Unit {
    library: SQLITE,
    compiler: "clang-22",
    file: "unit.c",
    parts: &["sqlite3.c"],
    user: "queries.c",
    called: "sqlite3_exec",
};

#[rustfmt::skip]
const CXX: Unit = Unit {
    library: SPIRV_CROSS,
    compiler: "clang++-22",
    file: "unit.cpp",
    parts: &["spirv_cfg.cpp", "spirv_cross.cpp", "spirv_cross_parsed_ir.cpp", "spirv_parser.cpp", "spirv_glsl.cpp"],
    user: "shaders.cpp",
    called: "emit_header",
};

const CASES: [(&str, &Unit, &str); 4] = [
    ("sqlite3", &C, "-O2"),
    ("sqlite3-g", &C, "-O2 -g"),
    ("spirv-cross", &CXX, "-O2"),
    ("spirv-cross-g", &CXX, "-O2 -g"),
];

pub(super) fn run() -> Result<Vec<Row>> {
    let passdag = match std::env::var_os("PASSDAG") {
        Some(named) => named.into(),
        None => shell::release_program()?,
    };
    let edits = std::env::var("EDITS").map_or(Ok(EDITS), |count| count.parse())?;
    let mut rows = Vec::new();
    for (name, unit, flags) in CASES {
        if std::env::var("CASE").is_ok_and(|chosen| chosen != name) {
            continue;
        }
        unit.library.fetch()?;
        let folder = shell::scratch("bench-incremental")?;
        let case = Case {
            unit,
            flags,
            passdag: &passdag,
            folder,
        };
        rows.extend(case.measure(edits.max(1))?.into_iter().map(|row| Row {
            name: format!("{name}/{}", row.name),
            ..row
        }));
    }
    Ok(rows)
}

struct Case<'a> {
    unit: &'a Unit,
    flags: &'a str,
    passdag: &'a Path,
    folder: PathBuf,
}

impl Case<'_> {
    fn measure(&self, edits: usize) -> Result<Vec<Row>> {
        let read = |part: &&str| fs::read_to_string(self.unit.library.sources().join(part));
        let text: String = self
            .unit
            .parts
            .iter()
            .map(read)
            .collect::<std::io::Result<_>>()?;
        let mut source = Source::write(self.folder.join(self.unit.file), &text)?;
        let (file, no_passes) = (self.unit.file, "-Xclang -disable-llvm-passes");
        let listing = format!("-gline-tables-only {no_passes} -S -emit-llvm {file} -o -");
        source.find_functions(&shell::output(&mut self.clang(&listing))?)?;

        let by_clang = || measure::once(&mut self.clang(&format!("-c {file} -o peer.o")));
        let before = by_clang()?;
        let front_end = format!("{no_passes} -Xclang -emit-llvm-only -c {file} -o none.o");
        let front_end = measure::once(&mut self.clang(&front_end))?.wall_seconds;
        let cold = measure::once(&mut self.ours())?;
        // The machine's speed drifts, so clang is timed on both sides, and its better time counts.
        let after = by_clang()?;
        let clang = if after.wall_seconds < before.wall_seconds {
            after
        } else {
            before
        };
        let time = |name: &str, seconds| Row::cost(name, seconds, clang.wall_seconds, "s");
        // Amdahl's law, with the time in which a core had nothing to do as the serial part.
        let cores = std::thread::available_parallelism()?.get().max(2) as f64;
        let serial = (cores * cold.wall_seconds - cold.cpu_seconds) / (cores - 1.0);
        let mut rows = vec![
            time("front end alone", front_end),
            time("cold", cold.wall_seconds),
            Row::cost("cold/memory", cold.peak_mib, clang.peak_mib, "MiB"),
            Row::cost("cold/CPU", cold.cpu_seconds, clang.cpu_seconds, "s"),
            Row::cost(
                "cold/serial share",
                100.0 * serial / cold.cpu_seconds,
                100.0,
                "%",
            ),
            time(
                "cold/predicted for 16 cores",
                serial + (cold.cpu_seconds - serial) / 16.0,
            ),
        ];
        rows.extend(self.compare_programs()?);
        rows.push(time(
            "no edit",
            measure::once(&mut self.ours())?.wall_seconds,
        ));
        for (name, count, shifts) in [
            ("edit", edits, false),
            ("edit that shifts lines", edits.div_ceil(PER_SHIFT), true),
        ] {
            let mut times = Vec::new();
            for _ in 0..count {
                let function = source.edit(shifts)?;
                let seconds = measure::once(&mut self.ours())?.wall_seconds;
                eprintln!("{seconds:6.2} s after an {name} in {function}");
                times.push(seconds);
            }
            times.sort_by(f64::total_cmp);
            let median = (times[(count - 1) / 2] + times[count / 2]) / 2.0;
            rows.push(time(&format!("{name}/median"), median));
            rows.push(time(&format!("{name}/worst"), times[count - 1]));
        }
        self.check_edited(&mut source).map(|()| rows)
    }

    fn clang(&self, arguments: &str) -> Command {
        self.with_arguments(Command::new(self.unit.compiler), arguments)
    }

    fn ours(&self) -> Command {
        let mut command = Command::new(self.passdag);
        command.env("PASSDAG_CACHE_DIR", self.folder.join("cache"));
        command.args(["cc", "--incremental", "--", self.unit.compiler]);
        self.with_arguments(command, &format!("-c {} -o ours.o", self.unit.file))
    }

    fn with_arguments(&self, mut command: Command, arguments: &str) -> Command {
        command
            .current_dir(&self.folder)
            .args(["-w", "-I"])
            .arg(self.unit.library.sources());
        command.args(self.flags.split(' ').chain(arguments.split(' ')));
        command
    }

    /// What `tool`, which has its arguments, prints of `program` on standard output.
    fn tool(&self, tool: &[&str], program: &str, runs_it: bool) -> Result<String> {
        let mut command = Command::new(tool[0]);
        command
            .current_dir(&self.folder)
            .args(&tool[1..])
            .arg(program);
        let shaders = self.unit.library.sources().join("../../../tests/shaders");
        let shaders = fs::read_dir(shaders).into_iter().flatten().flatten();
        let mut shaders = Vec::from_iter(shaders.map(|entry| entry.path()));
        shaders.retain(|path| runs_it && path.extension() == Some("spv".as_ref()));
        shaders.sort();
        shell::output(command.args(shaders))
    }

    /// Links both objects into programs, which must print the same, and compares those.
    fn compare_programs(&self) -> Result<Vec<Row>> {
        let user = shell::root()
            .join("tests/inputs/incremental")
            .join(self.unit.user);
        shell::output(self.clang("-g0 -c -o user.o").arg(user))?;
        let figures = |name: &str| -> Result<_> {
            let program = &format!("./{name}");
            shell::output(&mut self.clang(&format!("-fuse-ld=lld user.o {name}.o -lm -o {name}")))?;
            let counting = [
                "valgrind",
                "--tool=cachegrind",
                "--cache-sim=no",
                "--cachegrind-out-file=counts",
            ];
            // valgrind 3.19 gives up on clang's DWARF 5 in a program of several compile units.
            self.tool(
                &["llvm-strip-22", "--strip-debug", "-o", "stripped"],
                program,
                false,
            )?;
            let printed = self.tool(&counting, "./stripped", true)?;
            let counts = fs::read_to_string(self.folder.join("counts"))?;
            let count = counts
                .lines()
                .find_map(|line| line.strip_prefix("summary: "));
            let executed: f64 = count.ok_or("valgrind gave no count")?.trim().parse()?;
            let sections = self.tool(&["llvm-size-22", "-A"], program, false)?;
            let size = |is_debug: bool| -> f64 {
                let is_chosen =
                    |line: &&str| line.starts_with('.') && line.starts_with(".debug") == is_debug;
                let sizes = sections.lines().filter(is_chosen);
                sizes
                    .filter_map(|line| line.split_whitespace().nth(1)?.parse::<f64>().ok())
                    .sum()
            };
            Ok((
                printed,
                [executed / 1e6, size(false) / 1e3, size(true) / 1e3],
            ))
        };
        let (ours, peer) = (figures("ours")?, figures("peer")?);
        if ours.0 != peer.0 || ours.0.is_empty() {
            return Err("the two programs print different text".into());
        }
        fs::write(self.folder.join("printed"), peer.0)?;
        let names = [
            ("executed", "million instructions"),
            ("size", "kB"),
            ("debug sections", "kB"),
        ];
        let rows = names.into_iter().zip(ours.1.into_iter().zip(peer.1));
        let rows = rows.filter(|(_, (_, peer))| *peer > 0.0);
        let row =
            |((name, unit), (ours, peer))| Row::cost(format!("program/{name}"), ours, peer, unit);
        Ok(rows.map(row).collect())
    }

    /// The edits change nothing that the program prints. With `-g`, a debugger must follow them.
    fn check_edited(&self, source: &mut Source) -> Result {
        let has_debug_information = self.flags.contains("-g");
        let line = source.add_local(self.unit.called)?;
        if has_debug_information {
            shell::output(&mut self.ours())?;
        }
        shell::output(&mut self.clang("-fuse-ld=lld user.o ours.o -lm -o ours"))?;
        if self.tool(&["env"], "./ours", true)? != fs::read_to_string(self.folder.join("printed"))?
        {
            return Err("after the edits, the program prints other text".into());
        }
        if !has_debug_information {
            return Ok(());
        }
        let verify = |file| self.tool(&["llvm-dwarfdump-22", "--verify", "--quiet"], file, false);
        verify("ours.o")?;
        // Where the linker has discarded inline functions, clang's own program does not pass.
        if verify("peer").is_ok() {
            verify("ours")?;
        }
        let stop = format!("-ex=break {}:{line}", self.unit.file);
        let gdb = [
            "gdb",
            "-batch",
            "-nx",
            &stop,
            "-ex=run",
            "-ex=print edited",
            "--args",
        ];
        match self.tool(&gdb, "./ours", true)? {
            seen if seen.contains("$1 = 41") => Ok(()),
            seen => Err(format!("gdb did not print the new local:\n{seen}").into()),
        }
    }
}

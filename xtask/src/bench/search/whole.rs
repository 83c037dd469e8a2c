//! Whole programs, searched with no `--test` or built with `-p smallest`. Each is run afterwards.

use std::ffi::OsString;
use std::process::Command;

use super::Bench;
use crate::bench::Row;
use crate::whole_programs::{ALL, WholeProgram, command_of, size_after};
use crate::{Result, shell};

/// A program with clang's own two builds of it.
struct Built {
    program: WholeProgram,
    /// Its commands without and with `-flto`, and their sizes.
    builds: [(Vec<OsString>, u64); 2],
    expected: String,
}

/// The search's links, beside the better of `-Oz` and `-Oz -flto`.
pub(super) fn searched(bench: &Bench, names: Option<String>) -> Result<Vec<Row>> {
    let is_chosen = |program: &WholeProgram| {
        names
            .as_ref()
            .is_none_or(|names| names.split(',').any(|name| name == program.name()))
    };
    let mut rows = Vec::new();
    for program in ALL.into_iter().filter(is_chosen) {
        let built = Built::new(bench, program)?;
        let [(_, plain), (words, linked)] = &built.builds;
        let order = bench.folder.join(program.name()).with_extension("order");
        let mut search = Command::new(&bench.passdag);
        search.args(["search", "--json", "-o"]).arg(&order);
        search.args([
            format!("--time={}", bench.time.as_secs_f64()),
            format!("--jobs={}", bench.jobs),
        ]);
        let summary: serde_json::Value = shell::output(search.arg("--").args(words))?.parse()?;
        eprintln!("{}: -Oz gives {plain}; {summary}", program.name());
        let size = built.size_with(bench, &format!("@{}", order.display()), words)?;
        if summary["size"] != size || summary["start_size"] != *linked {
            return Err(format!(
                "{}: {size} from {linked} bytes, not as reported",
                program.name()
            )
            .into());
        }
        rows.push(Row::cost(
            format!("whole/{}", program.name()),
            size as f64,
            *plain.min(linked) as f64,
            "bytes",
        ));
    }
    let mut sorted = Vec::from_iter(rows.iter().map(|row| (row.ratio, row.ours, row.peer)));
    sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
    if let Some(&(_, ours, peer)) = sorted.first() {
        let middle = [(sorted.len() - 1) / 2, sorted.len() / 2];
        let middle = middle.map(|at| Row::cost("", sorted[at].1, sorted[at].2, "bytes"));
        rows.push(Row::geometric_mean("whole/mean", &rows));
        rows.push(Row::geometric_mean("whole/median", &middle));
        rows.push(Row::cost("whole/worst", ours, peer, "bytes"));
    }
    Ok(rows)
}

/// `-p smallest` beside `-Oz`, without and with `-flto`. The means are of the held-out programs.
pub(super) fn smallest(bench: &Bench) -> Result<Vec<Row>> {
    let (mut tuned, mut held_out) = (Vec::new(), [Vec::new(), Vec::new()]);
    for program in ALL {
        let built = Built::new(bench, program)?;
        for (((words, peer), way), held_out) in built
            .builds
            .iter()
            .zip(["objects", "lto"])
            .zip(&mut held_out)
        {
            let ours = built.size_with(bench, "smallest", words)?;
            let row = Row::cost(
                format!("smallest/{}/{way}", program.name()),
                ours as f64,
                *peer as f64,
                "bytes",
            );
            if program.is_held_out {
                held_out
            } else {
                &mut tuned
            }
            .push(row);
        }
    }
    let means = [("objects", &held_out[0]), ("lto", &held_out[1])];
    let means =
        means.map(|(way, rows)| Row::geometric_mean(format!("smallest/held-out/{way}"), rows));
    Ok(tuned
        .into_iter()
        .chain(held_out.into_iter().flatten())
        .chain(means)
        .collect())
}

impl Built {
    fn new(bench: &Bench, program: WholeProgram) -> Result<Self> {
        let (plain, binary) = (program.command(&bench.folder)?, bench.folder.join("clang"));
        let linked = [&plain[..], &["-flto".into()]].concat();
        let linked_size = size_after(&mut command_of(&linked), &binary)?;
        let plain_size = size_after(&mut command_of(&plain), &binary)?;
        Ok(Self {
            program,
            builds: [(plain, plain_size), (linked, linked_size)],
            expected: program.run(&binary)?,
        })
    }

    /// The program's size with `passes`, once it has been seen to work.
    fn size_with(&self, bench: &Bench, passes: &str, words: &[OsString]) -> Result<u64> {
        let binary = bench.folder.join(self.program.name());
        let mut build = Command::new(&bench.passdag);
        let size = size_after(build.args(["cc", "-p", passes, "--"]).args(words), &binary)?;
        match self.program.run(&binary)? == self.expected {
            true => Ok(size),
            false => Err(format!("-p {passes} changes what {} prints", self.program.name()).into()),
        }
    }
}

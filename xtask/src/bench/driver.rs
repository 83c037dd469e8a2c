//! The program beside `opt`: bitcode in, the same passes, bitcode out. The input is sqlite3.

use std::process::Command;

use super::{Row, measure};
use crate::compare::PIPELINES;
use crate::{Result, programs, shell};

/// The pipelines to measure, by their names, and how many rounds each gets.
const CASES: [(&str, usize); 2] = [("scalar", 7), ("O2", 2)];

pub(super) fn run() -> Result<Vec<Row>> {
    let passdag = shell::release_program()?;
    programs::prepare()?;
    let input = programs::SQLITE3.bitcode();
    let output = shell::scratch("bench-driver")?.join("out.bc");
    let mut rows = Vec::new();
    for (case, rounds) in CASES {
        let named = PIPELINES.iter().find(|pipeline| pipeline.name == case);
        let pipeline = named.expect("each case names a pipeline");
        let [mut ours, mut opt] = [Command::new(&passdag), Command::new("opt-22")];
        ours.arg(&input)
            .args(["-p", pipeline.ours, "-o"])
            .arg(&output);
        opt.arg(&input)
            .args(["-p", pipeline.nested, "-o"])
            .arg(&output);
        let [ours, opt] = measure::best_of(rounds, [&mut ours, &mut opt])?;
        rows.push(Row::cost(
            format!("{case}/time"),
            ours.cpu_seconds,
            opt.cpu_seconds,
            "s",
        ));
        rows.push(Row::cost(
            format!("{case}/peak-memory"),
            ours.peak_mib,
            opt.peak_mib,
            "MiB",
        ));
    }
    Ok(rows)
}

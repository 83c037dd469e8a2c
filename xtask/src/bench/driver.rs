//! The program beside `opt`: bitcode in, the same passes, bitcode out. The input is sqlite3, or a
//! small program under a long list of passes, where the manager's own work shows most.

use std::process::Command;

use super::{Row, measure};
use crate::compare::PIPELINES;
use crate::{Result, programs, shell};

/// The pipelines to measure, by their names, and how many rounds each gets.
const CASES: [(&str, usize); 2] = [("scalar", 7), ("O2", 2)];

/// Long lists, by name: the passes as we take them, as `opt` does, and how often they repeat. Each
/// list must fit in one argument, of at most 128 KiB.
const LONG_LISTS: [(&str, &str, &str, usize); 3] = [
    ("function", SCALAR, SCALAR, 2000),
    (
        "loop",
        "sroa,licm,loop-rotate,gvn",
        "sroa,loop-mssa(licm),loop(loop-rotate),gvn",
        1000,
    ),
    (
        "module",
        "inline,sroa,simplifycfg,globaldce",
        "cgscc(inline),function(sroa,simplifycfg),globaldce",
        1000,
    ),
];
const SCALAR: &str = "instcombine,simplifycfg,sroa,early-cse,dce";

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
    let sieve = output.with_file_name("sieve.bc");
    let source = shell::root().join("examples/inputs/sieve.c");
    measure::once(Command::new(&passdag).arg(source).arg("-o").arg(&sieve))?;
    for (name, passes, nested, repeats) in LONG_LISTS {
        let [mut ours, mut opt] = [Command::new(&passdag), Command::new("opt-22")];
        for (command, passes) in [(&mut ours, passes), (&mut opt, nested)] {
            let list = vec![passes; repeats].join(",");
            command.arg(&sieve).args(["-p", &list, "-o"]).arg(&output);
        }
        let [ours, opt] = measure::best_of(15, [&mut ours, &mut opt])?;
        let name = format!("long-{name}-list/time");
        rows.push(Row::cost(name, ours.cpu_seconds, opt.cpu_seconds, "s"));
    }
    Ok(rows)
}

//! The program beside `opt` on a small input under a long list of passes, such as a tuner makes.
//! The manager's own work shows most there.

use std::fs;
use std::process::Command;

use super::{Row, measure};
use crate::{Result, shell};

const ROUNDS: usize = 25;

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
    let passdag = match std::env::var_os("PASSDAG") {
        Some(named) => named.into(),
        None => shell::release_program()?,
    };
    let folder = shell::scratch("bench-lists")?;
    let [sieve, our_file, opts_file] =
        ["sieve.bc", "ours.bc", "opt.bc"].map(|name| folder.join(name));
    let source = shell::root().join("examples/inputs/sieve.c");
    measure::once(Command::new(&passdag).arg(source).arg("-o").arg(&sieve))?;
    // A copy loads its library from the cache, as an installed program does.
    let installed = folder.join("passdag");
    fs::copy(&passdag, &installed)?;

    let mut rows = Vec::new();
    for (name, passes, nested, repeats) in LONG_LISTS {
        let mut commands = [&*passdag, &installed, "opt-22".as_ref()].map(Command::new);
        let tasks = [
            (passes, &our_file),
            (passes, &our_file),
            (nested, &opts_file),
        ];
        for (command, (passes, output)) in commands.iter_mut().zip(tasks) {
            let list = vec![passes; repeats].join(",");
            command.arg(&sieve).args(["-p", &list, "-o"]).arg(output);
        }
        let [ours, copy, opt] = measure::best_of(ROUNDS, commands.each_mut())?;
        let [our_text, opts_text] = [&our_file, &opts_file].map(|file| {
            let bitcode = fs::File::open(file)?;
            shell::output(Command::new("llvm-dis-22").stdin(bitcode))
        });
        if our_text? != opts_text? {
            return Err(format!("the {name} list gives other IR than in opt").into());
        }
        for (name, usage) in [(name.into(), ours), (format!("{name}/installed"), copy)] {
            rows.push(Row::cost(
                name,
                1e3 * usage.cpu_seconds,
                1e3 * opt.cpu_seconds,
                "ms",
            ));
        }
    }
    Ok(rows)
}

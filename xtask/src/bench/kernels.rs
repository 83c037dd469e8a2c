//! The vectorizer beside the best of clang and gcc, on the kernels of `benches/kernels`; and what
//! the plugin adds to the time of `clang -O3`.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::{Row, measure};
use crate::{Result, programs, shell};

/// Our variants, by their names in the tables.
const VARIANTS: [(&str, &str); 2] = [
    ("vectorize", "vectorize"),
    ("no-rewrite", "vectorize<no-rewrite>"),
];

/// Each set's name, its folder, and the modes in which it is measured.
const SETS: [(&str, &str, &[&str]); 8] = [
    ("tuned", "", &["strict", "fast"]),
    ("loops", "loops", &["strict"]),
    ("integers", "integers", &["strict"]),
    ("losses", "losses", &["strict"]),
    ("held-out", "held-out", &["strict", "fast"]),
    ("held-out-loops", "held-out/loops", &["strict"]),
    ("held-out-integers", "held-out/integers", &["strict"]),
    ("held-out-losses", "held-out/losses", &["strict"]),
];

pub(super) fn run() -> Result<Vec<Row>> {
    let passdag = shell::release_program()?;
    let plugin = format!("-fpass-plugin={}", unpack_plugin(&passdag)?);
    let kernels = shell::root().join("benches/kernels");
    let mut rows = Vec::new();
    for (set, folder, modes) in SETS {
        for mode in modes {
            let report = measure_folder(
                &kernels.join("measure.py"),
                &kernels.join(folder),
                mode,
                &passdag,
                &plugin,
            )?;
            rows.extend(table(&report, &format!("{set}/{mode}"))?);
        }
    }
    rows.push(plugin_time(&plugin)?);
    Ok(rows)
}

/// The path of the plugin that the program carries.
pub(super) fn unpack_plugin(passdag: &Path) -> Result<String> {
    let mut unpack = Command::new(passdag);
    unpack
        .arg("plugin")
        .env("PASSDAG_CACHE_DIR", shell::target().join("cache"));
    Ok(shell::output(&mut unpack)?.trim_end().to_owned())
}

fn measure_folder(
    script: &Path,
    folder: &Path,
    mode: &str,
    passdag: &Path,
    plugin: &str,
) -> Result<Value> {
    let quoted = |word: &str| format!("'{}'", word.replace('\'', r"'\''"));
    let (program, flags) = (
        quoted(&passdag.to_string_lossy()),
        "-march=x86-64-v3 {flags}",
    );
    let mut command = Command::new("python3");
    command
        .arg(script)
        .arg(folder)
        .args(["--json", "--mode", mode]);
    for (name, pipeline) in VARIANTS {
        command.arg(format!(
            "--with={name}={program} {{in}} '--cflags={flags}' -p {pipeline} -o {{out}}"
        ));
    }
    command.arg(format!(
        "--with=plugin=clang-22 -O3 {flags} {} -c {{in}} -o {{out}}",
        quoted(plugin)
    ));
    Ok(serde_json::from_str(&shell::output(&mut command)?)?)
}

/// Each variant's time on each kernel beside the best peer's, and the longest compilation.
fn table(report: &Value, prefix: &str) -> Result<Vec<Row>> {
    let kernels = report["kernels"]
        .as_object()
        .ok_or("measure.py gave no kernels")?;
    let ours = [VARIANTS[0].0, VARIANTS[1].0, "plugin"];
    let figure = |result: &Value, key: &str| result[key].as_f64().unwrap_or(f64::NAN);
    let mut rows = Vec::new();
    for variant in ours {
        let row = |(kernel, results): (&String, &Value)| {
            let peers = results
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(name, _)| !ours.contains(&name.as_str()));
            let best = peers
                .map(|(_, result)| figure(result, "ns"))
                .fold(f64::INFINITY, f64::min);
            Row::cost(
                format!("{prefix}/{variant}/{kernel}"),
                figure(&results[variant], "ns"),
                best,
                "ns",
            )
        };
        let each: Vec<Row> = kernels.iter().map(row).collect();
        let mean = Row::geometric_mean(format!("{prefix}/{variant}/geomean"), &each);
        let beside_clang = kernels.values().map(|results| {
            let [own, clang] = [variant, "clang"].map(|name| figure(&results[name], "ns"));
            Row::cost(
                format!("{prefix}/{variant}/worst-beside-clang"),
                own,
                clang,
                "ns",
            )
        });
        let worst = beside_clang.min_by(|one, other| one.ratio.total_cmp(&other.ratio));
        rows.extend(each.into_iter().chain([mean]).chain(worst));
    }
    let longest = |variant: &str| {
        kernels
            .values()
            .map(|results| figure(&results[variant], "compile_s"))
            .fold(0.0, f64::max)
    };
    rows.push(Row::cost(
        format!("{prefix}/longest-compilation"),
        longest(ours[0]),
        longest("unrolled"),
        "s",
    ));
    Ok(rows)
}

fn plugin_time(plugin: &str) -> Result<Row> {
    programs::prepare()?;
    let object = shell::scratch("bench-kernels")?.join("sqlite3.o");
    let [mut with, mut without] = [Command::new("clang-22"), Command::new("clang-22")];
    for command in [with.arg(plugin), &mut without] {
        command
            .args(["-O3", "-w", "-c"])
            .arg(programs::SQLITE3.source())
            .arg("-o")
            .arg(&object);
    }
    let [with, without] = measure::best_of(2, [&mut with, &mut without])?;
    Ok(Row::cost(
        "plugin/sqlite3",
        with.cpu_seconds,
        without.cpu_seconds,
        "s",
    ))
}

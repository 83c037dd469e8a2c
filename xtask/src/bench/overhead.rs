//! The manager beside LLVM's, on passes that do no work.

use std::process::Command;

use super::Row;
use crate::{Result, shell};

const TURNS: usize = 3;

pub(super) fn run() -> Result<Vec<Row>> {
    let peer = shell::scratch("bench-overhead")?.join("llvm_overhead");
    let llvm_config = |flags: &[&str]| shell::output(Command::new("llvm-config-22").args(flags));
    shell::run(
        Command::new("clang++-22")
            .args(["-O2", "-DNDEBUG"])
            .args(llvm_config(&["--cxxflags"])?.split_whitespace())
            .arg(shell::root().join("benches/llvm_overhead.cpp"))
            .args(llvm_config(&["--ldflags", "--libs"])?.split_whitespace())
            .arg("-o")
            .arg(&peer),
    )?;
    // A shared machine's speed drifts, so the two take turns, and each keeps its best.
    let mut best: Vec<(String, f64, f64)> = Vec::new();
    for _ in 0..TURNS {
        let ours = shell::output(&mut shell::cargo(
            "bench --package passdag --bench overhead",
        ))?;
        let theirs = shell::output(Command::new(&peer).arg("7"))?;
        let theirs: serde_json::Value = serde_json::from_str(&theirs)?;
        let figures = ours.lines().filter_map(|line| line.split_once(' '));
        for (index, (key, figure)) in figures.enumerate() {
            let peer = theirs[key.split_once('/').map_or(key, |(_, workload)| workload)]
                .as_f64()
                .ok_or_else(|| format!("LLVM's program gave no `{key}`"))?;
            if index == best.len() {
                let name = key.trim_end_matches("_ns").replace('_', "-");
                best.push((name, f64::INFINITY, f64::INFINITY));
            }
            let (_, ours, theirs) = &mut best[index];
            (*ours, *theirs) = (ours.min(figure.parse()?), theirs.min(peer));
        }
    }
    let row = |(name, ours, peer)| Row::cost(name, ours, peer, "ns");
    let mut rows = Vec::new();
    for mode in ["kept", "freed"] {
        let own = best.iter().filter(|(name, ..)| name.starts_with(mode));
        let own = || Vec::from_iter(own.clone().cloned().map(row));
        let mut ranked = own();
        ranked.sort_by(|a, b| b.ratio.total_cmp(&a.ratio));
        rows.extend(own());
        rows.push(Row::geometric_mean(
            format!("{mode}/geometric-mean"),
            &ranked,
        ));
        rows.push(Row::geometric_mean(
            format!("{mode}/mean-without-best"),
            &ranked[1..],
        ));
    }
    Ok(rows)
}

//! The manager at a large size beside itself at a tenth of it, and on two threads beside one.

use super::Row;
use crate::{Result, shell};

pub(super) fn run() -> Result<Vec<Row>> {
    let program = "bench --package passdag --bench scale";
    rows(&shell::output(&mut shell::cargo(program))?)
}

/// Reads one `NAME OURS PEER UNIT` line for each cost.
pub(super) fn rows(figures: &str) -> Result<Vec<Row>> {
    let row = |line: &str| match line.split(' ').collect::<Vec<_>>()[..] {
        [name, ours, peer, unit] => Ok(Row::cost(name, ours.parse()?, peer.parse()?, unit)),
        _ => Err(format!("unexpected line from the benchmark: {line}").into()),
    };
    figures.lines().map(row).collect()
}

//! `--stats`: the manager's counts, and the counters of the passes.

use serde_json::{Value, json};

use super::destination::Destination;
use crate::{Manager, Result};

const VERSION: u32 = 1;

pub(super) fn show(manager: &Manager, destination: &Destination) -> Result<()> {
    let (stats, counters) = (manager.stats(), manager.counters());
    let own = [
        ("runs", stats.runs),
        ("changes", stats.changes),
        ("skips", stats.skips),
        ("reuses", stats.reuses),
    ];
    let as_json = || {
        let counters = (counters.iter())
            .map(|each| json!({"pass": *each.pass, "name": each.name, "value": each.value}));
        let (own, counters) = (Value::from_iter(own), Value::from_iter(counters));
        let all = json!({"version": VERSION, "manager": own, "counters": counters});
        format!("{all:#}\n")
    };
    let as_table = || {
        let own = own.iter().map(|&(name, value)| ("(manager)", name, value));
        let rows = own.chain(
            counters
                .iter()
                .map(|each| (&*each.pass, &*each.name, each.value)),
        );
        let width = rows.clone().map(|(pass, ..)| pass.len()).max().unwrap_or(0);
        let lines = rows.map(|(pass, name, value)| format!("{value:10}  {pass:width$}  {name}\n"));
        lines.collect()
    };
    destination.write(as_table, as_json)
}

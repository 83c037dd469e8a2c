//! cglm and Eigen, built by `clang -O3` with and without the vectorizer's plugin.

use std::process::Command;

use serde_json::Value;

use super::Row;
use super::kernels::unpack_plugin;
use crate::{Result, shell};

pub(super) fn run() -> Result<Vec<Row>> {
    let mut command = Command::new("python3");
    command
        .arg(shell::root().join("benches/libraries/measure.py"))
        .args([&unpack_plugin(&shell::release_program()?)?, "--json"]);
    let reports: Value = serde_json::from_str(&shell::output(&mut command)?)?;
    let mut rows = Vec::new();
    for (library, report) in entries(&reports) {
        let row = |name: &str, pair: &Value, unit: &str| {
            let [peer, ours] = [0, 1].map(|side| pair[side].as_f64().unwrap_or(f64::NAN));
            Row::cost(format!("{library}/{name}"), ours, peer, unit)
        };
        let mut apart = Vec::new();
        for (function, modes) in entries(&report["ns"]) {
            apart.push(row(function, &modes["apart"], "ns"));
            let each =
                entries(modes).map(|(mode, pair)| row(&format!("{function}/{mode}"), pair, "ns"));
            rows.extend(each);
        }
        if !apart.is_empty() {
            rows.push(Row::geometric_mean(
                format!("{library}/geomean-of-changed"),
                &apart,
            ));
        }
        rows.extend([
            row("compilation", &report["compile_s"], "s"),
            row("code", &report["code_bytes"], "bytes"),
        ]);
    }
    Ok(rows)
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

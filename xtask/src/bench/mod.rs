//! Benchmarks. Each is a module that measures passdag and a peer in the same run.
//!
//! A benchmark returns its [`Row`]s, and writes anything else to standard error.

mod cc;
mod driver;
mod edit;
mod incremental;
mod kernels;
mod leap;
mod libraries;
mod lists;
pub mod measure;
mod overhead;
mod reduce;
mod report;
mod scale;
mod search;
mod serve;

use serde_json::json;

use crate::Result;
use crate::system::{self, Need};

type Bench = fn() -> Result<Vec<Row>>;

/// Each benchmark's name and entry point.
#[rustfmt::skip]
const BENCHES: &[(&str, Bench)] = &[
    ("overhead", overhead::run),
    ("scale", scale::run),
    ("edit", edit::run),
    ("driver", driver::run),
    ("lists", lists::run),
    ("cc", cc::run),
    ("incremental", incremental::run),
    ("kernels", kernels::run),
    ("libraries", libraries::run),
    ("report", report::run),
    ("reduce", reduce::run),
    ("leap", leap::run),
    ("search", search::run),
    ("serve", serve::run),
];

/// One figure of ours beside the peer's.
#[derive(Debug)]
pub struct Row {
    /// What was measured. The benchmark's name is put in front of it.
    pub name: String,
    /// Our figure.
    pub ours: f64,
    /// The peer's figure.
    pub peer: f64,
    /// The unit of both.
    pub unit: String,
    /// Above 1 when we are ahead.
    pub ratio: f64,
}

impl Row {
    /// A figure of which less is better, such as a time or a size.
    pub fn cost(name: impl Into<String>, ours: f64, peer: f64, unit: &str) -> Self {
        Self {
            name: name.into(),
            ours,
            peer,
            unit: unit.to_owned(),
            ratio: peer / ours,
        }
    }

    /// A figure of which more is better, such as a rate.
    pub fn gain(name: impl Into<String>, ours: f64, peer: f64, unit: &str) -> Self {
        Self {
            ratio: ours / peer,
            ..Self::cost(name, ours, peer, unit)
        }
    }

    /// The geometric mean of `rows`, which share a unit.
    pub fn geometric_mean(name: impl Into<String>, rows: &[Row]) -> Self {
        let mean = |figure: fn(&Row) -> f64| {
            (rows.iter().map(|row| figure(row).ln()).sum::<f64>() / rows.len() as f64).exp()
        };
        let unit = rows.first().map_or("", |row| &row.unit);
        Self {
            ratio: mean(|row| row.ratio),
            ..Self::cost(name, mean(|row| row.ours), mean(|row| row.peer), unit)
        }
    }
}

/// The `bench` chore.
pub fn run(arguments: &[String]) -> Result {
    let arguments = arguments.iter().filter(|word| !search::is_option(word));
    let (flags, names): (Vec<_>, Vec<_>) = arguments.partition(|word| *word == "--json");
    let known: Vec<&str> = BENCHES.iter().map(|(name, _)| *name).collect();
    if let Some(name) = names.iter().find(|name| !known.contains(&name.as_str())) {
        return Err(format!("no benchmark `{name}`; there are {}", known.join(", ")).into());
    }
    system::install(Need::Test)?;
    let mut rows = Vec::new();
    let mut failures = Vec::new();
    for (name, bench) in BENCHES {
        if !names.is_empty() && !names.iter().any(|chosen| chosen == name) {
            continue;
        }
        eprintln!("Measuring {name}");
        // The whole suite takes long, so one failure must not cost the others' figures.
        match bench() {
            Ok(measured) => rows.extend(measured.into_iter().map(|row| Row {
                name: format!("{name}/{}", row.name),
                ..row
            })),
            Err(error) => failures.push(format!("{name}: {error}")),
        }
    }
    if flags.is_empty() {
        print_table(&rows);
    } else {
        print_json(&rows);
    }
    if failures.is_empty() {
        Ok(())
    } else {
        Err(failures.join("\n").into())
    }
}

fn print_table(rows: &[Row]) {
    let width = rows.iter().map(|row| row.name.len()).max().unwrap_or(0);
    println!(
        "{:width$} {:>12} {:>12} {:>8}  unit",
        "", "ours", "peer", "ratio"
    );
    for row in rows {
        println!(
            "{:width$} {:>12.3} {:>12.3} {:>8.3}  {}",
            row.name, row.ours, row.peer, row.ratio, row.unit
        );
    }
    println!("A ratio above 1 means that passdag is ahead.");
}

fn print_json(rows: &[Row]) {
    let list = rows.iter().map(|row| {
        json!({"name": row.name, "ours": row.ours, "peer": row.peer, "unit": row.unit, "ratio": row.ratio})
    });
    println!("{:#}", serde_json::Value::from_iter(list));
}

//! `--time-passes`: what each pass cost and did, summed over its runs.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::destination::Destination;
use super::growth::Growth;
use super::watcher::Watcher;
use crate::driver::inspector::Inspector;
use crate::{Error, Event, EventKind, Manager, Result, Role};

const VERSION: u32 = 1;

#[derive(Default)]
struct Row {
    cpu: Duration,
    runs: u64,
    changes: u64,
    skips: u64,
    bytes: u64,
    /// By how much it changed the size of the IR.
    growth: i64,
}

type Rows = FxHashMap<Arc<str>, (Role, Row)>;

pub(super) struct Timings {
    destination: Destination,
    inspector: Inspector,
    totals: Rc<RefCell<(Rows, Growth)>>,
}

pub(super) fn attach(
    manager: &mut Manager,
    destination: &Destination,
    inspector: Inspector,
) -> Timings {
    let totals = Rc::<RefCell<(Rows, Growth)>>::default();
    let kept = totals.clone();
    manager.set_timing(true).observe(move |event| {
        if matches!(
            event.kind,
            EventKind::Run | EventKind::Finish | EventKind::Fail | EventKind::Skip
        ) {
            let (rows, growth) = &mut *kept.borrow_mut();
            let growth = growth.add(event);
            match rows.get_mut(&*event.pass) {
                Some((_, row)) => row.add(event, growth),
                None => rows
                    .entry(event.pass.clone())
                    .or_insert((event.role, Row::default()))
                    .1
                    .add(event, growth),
            }
        }
    });
    Timings {
        destination: destination.clone(),
        inspector,
        totals,
    }
}

impl Row {
    fn add(&mut self, event: &Event, growth: i64) {
        self.growth += growth;
        self.runs += u64::from(event.kind == EventKind::Run);
        self.skips += u64::from(event.kind == EventKind::Skip);
        self.changes += u64::from(event.changed);
        self.bytes += event.bytes as u64;
        self.cpu += event.cpu;
    }
}

impl Watcher for Timings {
    fn finish(&mut self, _: Option<&Error>) -> Result<()> {
        let (rows, growth) = self.totals.take();
        let mut rows: Vec<_> = rows
            .iter()
            .map(|(pass, (role, row))| (&**pass, *role, row))
            .collect();
        rows.sort_by(|a, b| b.2.cpu.cmp(&a.2.cpu).then(a.0.cmp(b.0)));
        self.destination.write(
            || as_table(&rows, &growth, &self.inspector),
            || as_json(&rows, &growth, &self.inspector),
        )
    }
}

fn as_json(rows: &[(&str, Role, &Row)], growth: &Growth, inspector: &Inspector) -> String {
    let passes = rows.iter().map(|(pass, role, row)| {
        json!({
            "pass": pass,
            "kind": role.as_str(),
            "cpu_seconds": row.cpu.as_secs_f64(),
            "runs": row.runs,
            "changes": row.changes,
            "skips": row.skips,
            "heap_bytes": row.bytes,
            "growth": growth.is_measured().then_some(row.growth),
        })
    });
    let timings = json!({
        "version": VERSION,
        "passes": Value::from_iter(passes),
        "size_in": inspector.measure,
        "units": growth.as_json(),
    });
    format!("{timings:#}\n")
}

fn as_table(rows: &[(&str, Role, &Row)], growth: &Growth, inspector: &Inspector) -> String {
    let sum = |field: fn(&Row) -> u64| rows.iter().map(|(_, _, row)| field(row)).sum();
    let total = Row {
        cpu: rows.iter().map(|(_, _, row)| row.cpu).sum(),
        runs: sum(|row| row.runs),
        changes: sum(|row| row.changes),
        skips: sum(|row| row.skips),
        bytes: sum(|row| row.bytes),
        growth: rows.iter().map(|(_, _, row)| row.growth).sum(),
    };
    // An IR that has no size has no column for it.
    let column = |cell: &str| match growth.is_measured() {
        true => format!(" {cell:>9}"),
        false => String::new(),
    };
    let mut text = format!(
        "    CPU ms   share      runs   changes     skips    heap bytes{}  pass\n",
        column("growth")
    );
    for (pass, row) in rows
        .iter()
        .map(|&(pass, _, row)| (pass, row))
        .chain([("total", &total)])
    {
        let Row {
            cpu,
            runs,
            changes,
            skips,
            bytes,
            growth,
        } = row;
        let growth = column(&if *growth == 0 {
            "0".into()
        } else {
            format!("{growth:+}")
        });
        let share = 100.0 * cpu.div_duration_f64(total.cpu.max(Duration::from_nanos(1)));
        let cpu = 1e3 * cpu.as_secs_f64();
        text += &format!(
            "{cpu:10.3} {share:6.1}% {runs:9} {changes:9} {skips:9} {bytes:13}{growth}  {pass}\n"
        );
    }
    text + &growth.as_table(inspector)
}

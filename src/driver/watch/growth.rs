//! Charges each change in the size of the IR to the pass that made it, and to its unit.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use crate::driver::inspector::Inspector;
use crate::{Event, EventKind};

/// The table lists this many units, and the JSON all.
const MAX_UNITS: usize = 10;

#[derive(Default)]
pub(super) struct Growth {
    /// For each run that has not ended: its unit's size at the start, and the growth that the runs
    /// nested in it have been charged with.
    open: Vec<(Option<u64>, i64)>,
    units: FxHashMap<(Arc<str>, &'static str), Sizes>,
}

/// What is known of one unit.
struct Sizes {
    first: u64,
    last: u64,
    by_pass: FxHashMap<Arc<str>, i64>,
}

/// A unit whose size has changed.
struct Row<'a> {
    name: &'a str,
    level: &'static str,
    sizes: &'a Sizes,
    /// The pass that added most to it, and how much.
    grower: Option<(&'a str, i64)>,
}

impl Growth {
    /// Gives the growth of the run that `event` ends, less that of the runs nested in it.
    pub(super) fn add(&mut self, event: &Event) -> i64 {
        if event.kind == EventKind::Run {
            self.open.push((event.size, 0));
        }
        if !matches!(event.kind, EventKind::Finish | EventKind::Fail) {
            return 0;
        }
        let (before, nested) = self.open.pop().unwrap_or_default();
        let sizes = before.zip(event.size);
        let whole = sizes.map_or(nested, |(before, after)| after as i64 - before as i64);
        if let Some((_, outer)) = self.open.last_mut() {
            *outer += whole;
        }
        let own = whole - nested;
        if let Some((first, last)) = sizes {
            let by_pass = FxHashMap::default();
            let unit = self.units.entry((event.unit.clone(), event.level));
            let unit = unit.or_insert(Sizes {
                first,
                last,
                by_pass,
            });
            unit.last = last;
            if own != 0 {
                *unit.by_pass.entry(event.pass.clone()).or_default() += own;
            }
        }
        own
    }

    /// Whether any unit has a size.
    pub(super) fn is_measured(&self) -> bool {
        !self.units.is_empty()
    }

    /// The units that grew most come first.
    fn rows(&self) -> Vec<Row<'_>> {
        let units = self.units.iter();
        let mut rows = Vec::from_iter(units.map(|((name, level), sizes)| {
            let passes = sizes.by_pass.iter().map(|(pass, &by)| (&**pass, by));
            let grower = passes
                .filter(|&(_, by)| by > 0)
                .max_by_key(|&(pass, by)| (by, pass));
            Row {
                name,
                level,
                sizes,
                grower,
            }
        }));
        rows.sort_by_key(|row| {
            (
                row.sizes.first as i64 - row.sizes.last as i64,
                row.name,
                row.level,
            )
        });
        rows
    }

    pub(super) fn as_json(&self) -> Value {
        Value::from_iter(self.rows().iter().map(|row| {
            let by_pass = row.sizes.by_pass.iter();
            json!({
                "unit": row.name,
                "level": row.level,
                "size_before": row.sizes.first,
                "size_after": row.sizes.last,
                "growth": std::collections::BTreeMap::from_iter(by_pass.map(|(pass, by)| (&**pass, by))),
            })
        }))
    }

    pub(super) fn as_table(&self, inspector: &Inspector) -> String {
        let mut rows = self.rows();
        rows.retain(|row| row.sizes.first != row.sizes.last || row.grower.is_some());
        if rows.is_empty() {
            return String::new();
        }
        let mut text = format!(
            "\nSizes in {}, for the units that grew most:\n    before     after    growth  unit\n",
            inspector.measure
        );
        for Row {
            name,
            sizes,
            grower,
            ..
        } in rows.iter().take(MAX_UNITS)
        {
            let Sizes { first, last, .. } = **sizes;
            let (growth, title) = (last as i64 - first as i64, inspector.title(name));
            let grower =
                grower.map_or_else(String::new, |(pass, by)| format!("; {pass} added {by}"));
            text += &format!("{first:10} {last:9} {growth:+9}  {title}{grower}\n");
        }
        if let more @ 1.. = rows.len().saturating_sub(MAX_UNITS) {
            text += &format!("and {more} more, which --time-passes=json lists\n");
        }
        text
    }
}

//! One offline page that shows a whole run. It is made from the manager's events and instruments,
//! and knows nothing of flags or files: the driver's `--report` is in `driver::watch::report`.
//!
//! This side only records, as three compressed streams: the events, the distinct lines of IR, and
//! each unit's versions as edits. The page's script derives every view from them.

mod align;
mod camera;
mod journal;
mod lines;
mod packed;
mod page;
mod sources;
#[cfg(test)]
mod tests;
mod versions;

use std::cell::RefCell;
use std::rc::Rc;

use serde_json::{Value, json};

use crate::{Error, Manager, Result, UnitRef};
use camera::{Camera, Shared};
use journal::Journal;
use sources::SourceLine;
use versions::{Entry, Versions, Why};

/// What has been seen so far. It is never borrowed while the IR's own code runs, so that it can
/// still be written after a crash in that code.
#[derive(Default)]
struct Record {
    journal: Journal,
    versions: Versions,
}

/// A test of a unit by its name.
type Choice = dyn Fn(&str) -> bool;

/// What a report keeps of an IR, and what it knows of it beyond its units.
pub(crate) struct Lens {
    /// If it is given, only the text of the units that it accepts is kept.
    pub(crate) only: Option<Rc<Choice>>,
    /// How long looking at the IR may take before any of it is left out.
    pub(crate) grace: std::time::Duration,
    /// What a unit's size counts, in the plural.
    pub(crate) measure: &'static str,
    /// Given a unit and its text, the line of the source that each line comes from.
    pub(crate) origins: fn(UnitRef<'_>, &str) -> Vec<Option<SourceLine>>,
    /// The readable names of a symbol. The first is the one to show.
    pub(crate) names: fn(&str) -> Vec<String>,
    /// Gives the text of a source file.
    pub(crate) read: fn(&str) -> Option<String>,
}

impl Lens {
    fn keeps_text_of(&self, unit: &str) -> bool {
        self.only.as_ref().is_none_or(|is_chosen| is_chosen(unit))
    }

    fn title(&self, symbol: &str) -> Option<String> {
        (self.names)(symbol).into_iter().next()
    }
}

/// The report of a manager's runs, while they are being recorded.
pub(crate) struct Report {
    record: Rc<RefCell<Record>>,
    lens: Rc<Lens>,
    camera: Shared,
    /// The text of the pipeline, with its nesting written out.
    pub(crate) pipeline: String,
    /// The passes and their edges, as `graph --format json` writes them.
    pub(crate) graph: Value,
    /// The graph as SVG and as DOT, unless it is too large to draw.
    pub(crate) drawings: Option<[String; 2]>,
    /// Whole sentences on what else the page lacks.
    pub(crate) omissions: Vec<String>,
    /// For two pipelines: their texts, and the units that they leave different.
    comparison: Value,
}

/// A unit that two pipelines leave different.
pub(crate) struct Difference<'a> {
    pub(crate) name: &'a str,
    pub(crate) level: &'static str,
    /// Its final size on each side, unless it is gone or has none.
    pub(crate) sizes: [Option<u64>; 2],
    /// For each side, the pass that made the first version which the other side lacks, and the
    /// fingerprint of that version.
    pub(crate) parting: [Option<(&'a str, Option<u64>)>; 2],
}

/// A finished report.
pub(crate) struct Page {
    pub(crate) html: String,
    /// The names of the units that the runs came to.
    pub(crate) units: Vec<String>,
}

impl Report {
    /// Starts to record `manager`'s runs.
    pub(crate) fn attach(manager: &mut Manager, lens: Lens) -> Self {
        let (record, lens) = (Rc::default(), Rc::new(lens));
        Self {
            camera: listen(manager, &record, &lens),
            record,
            lens,
            pipeline: String::new(),
            graph: Value::Null,
            drawings: None,
            omissions: Vec::new(),
            comparison: Value::Null,
        }
    }

    /// Goes on with a second manager, whose pipeline is compared with that of the first.
    pub(crate) fn attach_other_side(&mut self, manager: &mut Manager) {
        self.record.borrow_mut().journal.start_other_side();
        self.camera = listen(manager, &self.record, &self.lens);
    }

    /// Names the last pass of the pipeline that is about to run.
    pub(crate) fn set_last_pass(&mut self, pass: &str) {
        self.camera.0.borrow_mut().last_pass = pass.into();
    }

    /// Records the IR as the last pass left it.
    pub(crate) fn add_result(&mut self, root: UnitRef<'_>) {
        self.camera.0.borrow_mut().look_at_result(root);
    }

    /// Whether any version so far points to the source.
    pub(crate) fn has_sources(&self) -> bool {
        self.record.borrow().versions.has_sources()
    }

    /// Records the assembly of the unit called `name`, and the source of each of its lines.
    pub(crate) fn add_assembly(&mut self, name: &str, text: &str, origins: &[Option<SourceLine>]) {
        let mut record = self.record.borrow_mut();
        if self.lens.keeps_text_of(name) && !record.versions.is_full() {
            let entry = Entry {
                unit: record.journal.unit(name, "assembly"),
                why: Why::Assembly,
                run: None,
                at: record.journal.events(),
                size: None,
            };
            record.versions.add(entry, text, origins, None);
        }
    }

    /// Adds the view that compares the two sides, whose pipelines have these texts.
    pub(crate) fn add_comparison(&mut self, pipelines: [&str; 2], differences: &[Difference<'_>]) {
        let record = self.record.borrow();
        let row = |unit: &Difference<'_>| {
            let parting = [0, 1].map(|side| {
                let (pass, fingerprint) = unit.parting[usize::from(side)]?;
                let index = record.journal.find_unit(unit.name, unit.level, side);
                let entry = index
                    .zip(fingerprint)
                    .and_then(|(unit, hash)| record.versions.find(unit, hash));
                Some(json!({"pass": pass, "entry": entry}))
            });
            json!({"name": unit.name, "level": unit.level, "sizes": unit.sizes, "parting": parting})
        };
        let units = Value::from_iter(differences.iter().map(row));
        self.comparison = json!({"pipelines": pipelines, "units": units});
    }

    /// The page for what has been recorded. `error` is what ended the run, if it failed.
    pub(crate) fn finish(&mut self, error: Option<&Error>) -> Result<Page> {
        let busy = |_| Error::new("cannot write the report, which was being recorded");
        let record = std::mem::take(&mut *self.record.try_borrow_mut().map_err(busy)?);
        Ok(Page {
            units: record.journal.unit_names().map(String::from).collect(),
            html: page::render(self, record, error),
        })
    }
}

fn listen(manager: &mut Manager, record: &Rc<RefCell<Record>>, lens: &Rc<Lens>) -> Shared {
    let camera = Camera::new(record.clone(), lens.clone());
    let (camera, record) = (Shared(Rc::new(RefCell::new(camera))), record.clone());
    manager.set_timing(true);
    manager.observe(move |event| record.borrow_mut().journal.add(event));
    manager.instrument(camera.clone());
    camera
}

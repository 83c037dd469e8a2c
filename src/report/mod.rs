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
#[cfg(test)]
mod tests;
mod versions;

use std::cell::RefCell;
use std::rc::Rc;

use crate::{Error, Manager, Result};
use camera::Camera;
use journal::Journal;
use versions::Versions;

/// What has been seen so far. It is never borrowed while the IR's own code runs, so that it can
/// still be written after a crash in that code.
#[derive(Default)]
struct Record {
    journal: Journal,
    versions: Versions,
}

/// The report of one manager's runs, while they are being recorded.
pub(crate) struct Report {
    record: Rc<RefCell<Record>>,
    only: Vec<String>,
    /// The text of the pipeline, with its nesting written out.
    pub(crate) pipeline: String,
    /// The graph of passes as SVG and as DOT, unless it is too large to draw.
    pub(crate) graph: Option<[String; 2]>,
}

/// A finished report.
pub(crate) struct Page {
    pub(crate) html: String,
    /// The names of the units that the runs came to.
    pub(crate) units: Vec<String>,
}

impl Report {
    /// Starts to record `manager`'s runs. If `only` names units, the IR of others is not kept.
    pub(crate) fn attach(manager: &mut Manager, only: &[String]) -> Self {
        let record = Rc::new(RefCell::new(Record::default()));
        let kept = record.clone();
        manager.set_timing(true);
        manager.observe(move |event| kept.borrow_mut().journal.add(event));
        manager.instrument(Camera::new(record.clone(), only));
        Self {
            record,
            only: only.to_vec(),
            pipeline: String::new(),
            graph: None,
        }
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

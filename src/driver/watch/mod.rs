//! The tools that watch a run, and write what they saw even if it fails.

mod destination;
mod events;
mod growth;
#[cfg(feature = "report")]
pub(super) mod report;
mod stats;
mod stream;
mod timings;
mod trace;
pub(super) mod watcher;

use std::path::PathBuf;

use self::destination::Destination;
use self::watcher::Watcher;
use super::inspector::Inspector;
use crate::{Error, Manager, Pipeline, Result, UnitRef};

#[derive(Clone, clap::Args)]
#[group(id = "watch")]
#[command(next_help_heading = "Watching")]
pub(super) struct Flags {
    /// Write every run, skip, invalidation and free, with its cause, as JSON Lines
    #[arg(long, value_name = "FILE")]
    events: Option<PathBuf>,
    /// Show each pass's CPU time, runs, changes, skips, heap bytes and growth, or write them to a file
    #[arg(long, value_name = "table|json|FILE", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "table", value_parser = Destination::parse)]
    time_passes: Option<Destination>,
    /// Show what the passes have counted, or write it to a file
    #[arg(id = "driver-stats", long = "stats", value_name = "table|json|FILE", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "table", value_parser = Destination::parse)]
    stats: Option<Destination>,
    /// Write a trace that Perfetto opens
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    #[cfg(feature = "report")]
    #[command(flatten)]
    report: report::Flags,
}

pub(super) struct Watchers(Vec<Box<dyn Watcher>>);

impl Flags {
    /// The files that they will write.
    pub(super) fn files(&self) -> impl Iterator<Item = &PathBuf> {
        let files = [
            self.events.as_ref(),
            self.time_passes.as_ref().and_then(Destination::file),
            self.stats.as_ref().and_then(Destination::file),
            self.trace.as_ref(),
            #[cfg(feature = "report")]
            self.report.file(),
        ];
        files.into_iter().flatten()
    }

    /// Whether a table of timings goes to standard error.
    pub(super) fn shows_table(&self) -> bool {
        matches!(self.time_passes, Some(Destination::Table))
    }

    pub(super) fn files_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let files = [
            self.events.as_mut(),
            self.time_passes.as_mut().and_then(Destination::file_mut),
            self.stats.as_mut().and_then(Destination::file_mut),
            self.trace.as_mut(),
            #[cfg(feature = "report")]
            self.report.file_mut(),
        ];
        files.into_iter().flatten()
    }

    /// Shows the totals of a manager whose run is over, if they were asked for.
    pub(super) fn show_stats(&self, manager: &Manager) -> Result<()> {
        (self.stats.iter()).try_for_each(|destination| stats::show(manager, destination))
    }

    pub(super) fn attach(&self, manager: &mut Manager, inspector: Inspector) -> Result<Watchers> {
        let mut watchers: Vec<Box<dyn Watcher>> = Vec::new();
        if let Some(path) = &self.events {
            watchers.push(Box::new(events::attach(manager, path)?));
        }
        match &self.time_passes {
            None | Some(Destination::No) => {}
            Some(destination) => {
                watchers.push(Box::new(timings::attach(manager, destination, inspector)))
            }
        }
        if let Some(path) = &self.trace {
            watchers.push(Box::new(trace::attach(manager, path, inspector)?));
        }
        #[cfg(feature = "report")]
        if let Some(report) = self.report.attach(manager, inspector) {
            watchers.push(Box::new(report));
        }
        Ok(Watchers(watchers))
    }
}

impl Watchers {
    pub(super) fn plan(&mut self, manager: &mut Manager, pipeline: &Pipeline) {
        for watcher in &mut self.0 {
            watcher.plan(manager, pipeline);
        }
    }

    pub(super) fn result(&mut self, root: UnitRef<'_>) {
        self.0.iter_mut().for_each(|watcher| watcher.result(root));
    }

    /// Each one writes, whatever happens to the others.
    pub(super) fn finish(self, error: Option<&Error>) -> Result<()> {
        let results: Vec<_> = self.0.into_iter().map(|mut w| w.finish(error)).collect();
        results.into_iter().collect()
    }
}

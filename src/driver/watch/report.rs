//! `--report`: writes the page that the `report` module makes of a run.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::watcher::Watcher;
use crate::driver::draw::Drawing;
use crate::driver::error::usage;
use crate::driver::input::read_file;
use crate::driver::inspector::{Assemble, Assembly, Inspector};
use crate::driver::output::write_output;
use crate::driver::signals::isolated;
use crate::report::{Lens, Report};
use crate::{Error, Manager, Pipeline, Result, UnitRef, suggestion};

/// Recording the IR is free for this long. A build without optimization is that much slower at it.
const GRACE: Duration = Duration::from_secs(if cfg!(debug_assertions) { 20 } else { 2 });
/// A graph with more passes and edges than this is not drawn as one picture.
const MAX_GRAPH: usize = 3000;
/// An IR without lines of the source gets its assembly only up to this size.
const MAX_ASSEMBLED: u64 = 50_000;
/// The largest source file that is read, in bytes.
const MAX_SOURCE: u64 = 64 << 20;

#[derive(Clone, clap::Args)]
#[group(id = "reporting")]
pub(in crate::driver) struct Flags {
    /// Write a page with the graph, a timeline, the heaps and each change to the IR
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// Keep the IR of this unit alone in the report, however long it takes. May be repeated
    #[arg(long, value_name = "UNIT", requires = "report")]
    report_only: Vec<String>,
}

impl Flags {
    pub(in crate::driver) fn file(&self) -> Option<&PathBuf> {
        self.report.as_ref()
    }

    pub(super) fn file_mut(&mut self) -> Option<&mut PathBuf> {
        self.report.as_mut()
    }

    pub(in crate::driver) fn attach(
        &self,
        manager: &mut Manager,
        inspector: Inspector,
    ) -> Option<ReportFile> {
        let path = self.report.clone()?;
        let only = self.report_only.clone();
        let is_chosen = move |unit: &str| only.iter().any(|only| inspector.is_called(unit, only));
        let lens = Lens {
            only: (!self.report_only.is_empty()).then(|| Rc::new(is_chosen) as _),
            grace: GRACE,
            measure: inspector.measure,
            origins: inspector.origins,
            names: inspector.names,
            read: read_source,
        };
        Some(ReportFile {
            path,
            only: self.report_only.clone(),
            inspector,
            started: Instant::now(),
            report: Report::attach(manager, lens),
        })
    }
}

/// The IR chooses the path, so it must not make the report wait for a pipe or a device.
fn read_source(path: &str) -> Option<String> {
    let path = Some(Path::new(path)).filter(|path| path.is_file())?;
    Some(String::from_utf8_lossy(&read_file(path, MAX_SOURCE).ok()?).into_owned())
}

pub(in crate::driver) struct ReportFile {
    path: PathBuf,
    only: Vec<String>,
    inspector: Inspector,
    started: Instant,
    pub(in crate::driver) report: Report,
}

impl ReportFile {
    /// The run did not ask for machine code, so a crash in making it must not end the run.
    fn add_assembly(&mut self, root: UnitRef<'_>, assemble: Assemble) -> Result<()> {
        let is_small = root.size().is_some_and(|size| size <= MAX_ASSEMBLED);
        if !is_small && !self.report.has_sources() && self.only.is_empty() {
            return Ok(());
        }
        let seconds = 60 + 10 * self.started.elapsed().as_secs() as u32;
        let bytes = isolated(seconds, || {
            serde_json::to_vec(&assemble(root)?).map_err(Error::new)
        })?;
        let units: Vec<Assembly> = serde_json::from_slice(&bytes).map_err(Error::new)?;
        for Assembly {
            unit,
            text,
            origins,
        } in units
        {
            let origins = origins
                .into_iter()
                .map(|origin| origin.map(|(path, line)| (path.into(), line)));
            self.report
                .add_assembly(&unit, &text, &Vec::from_iter(origins));
        }
        Ok(())
    }
}

impl Watcher for ReportFile {
    fn plan(&mut self, manager: &mut Manager, pipeline: &Pipeline) {
        let plan = manager.plan(pipeline).ok();
        if let Some(last) = plan.as_ref().and_then(|plan| plan.passes().pop()) {
            self.report.set_last_pass(&last.name);
        }
        // Of two pipelines that are compared, the page has the graph of the first.
        if !self.report.graph.is_null() {
            return;
        }
        self.report.pipeline = plan
            .as_ref()
            .map_or_else(String::new, |plan| plan.text.clone());
        let Ok(graph) = manager.graph(pipeline) else {
            return;
        };
        let steps = plan.as_ref().map_or(0, |plan| plan.passes().len());
        let drawing = Drawing::new(&graph, plan.as_ref());
        let whole: Value = drawing.json().parse().unwrap_or_default();
        self.report.graph = json!({"nodes": whole["nodes"], "edges": whole["edges"]});
        let is_small = graph.nodes.len() + graph.edges.len() + steps <= MAX_GRAPH;
        self.report.drawings = is_small.then(|| [drawing.svg(), drawing.dot()]);
    }

    fn result(&mut self, root: UnitRef<'_>) {
        self.report.add_result(root);
        if let Some(assemble) = self.inspector.assemble
            && let Err(error) = self.add_assembly(root, assemble)
        {
            let omission = format!("The assembly, which could not be made: {error}.");
            self.report.omissions.push(omission);
        }
    }

    fn finish(&mut self, error: Option<&Error>) -> Result<()> {
        let page = self.report.finish(error)?;
        write_output(&self.path, page.html)?;
        let is_known = |name: &str| {
            page.units
                .iter()
                .any(|unit| self.inspector.is_called(unit, name))
        };
        let Some(name) = self.only.iter().find(|name| !is_known(name)) else {
            return Ok(());
        };
        let readable = page
            .units
            .iter()
            .flat_map(|unit| (self.inspector.names)(unit));
        let names = Vec::from_iter(readable.chain(page.units.iter().cloned()));
        Err(usage(format!(
            "--report-only: there is no unit called `{name}`{}",
            suggestion(name, names.iter().map(String::as_str))
        )))
    }
}

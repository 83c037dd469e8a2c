//! `--report`: writes the page that the `report` module makes of a run.

use std::path::PathBuf;

use super::watcher::Watcher;
use crate::driver::draw::Drawing;
use crate::driver::error::usage;
use crate::driver::output::write_output;
use crate::report::Report;
use crate::{Error, Manager, Pipeline, Result, suggestion};

/// A graph with more passes and edges than this is not drawn.
const MAX_GRAPH: usize = 3000;

#[derive(Clone, clap::Args)]
#[group(id = "reporting")]
pub(super) struct Flags {
    /// Write a page with the graph, a timeline, the heaps and each change to the IR
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// Keep the IR of this unit alone in the report, however long it takes. May be repeated
    #[arg(long, value_name = "UNIT", requires = "report")]
    report_only: Vec<String>,
}

impl Flags {
    pub(super) fn file(&self) -> Option<&PathBuf> {
        self.report.as_ref()
    }

    pub(super) fn file_mut(&mut self) -> Option<&mut PathBuf> {
        self.report.as_mut()
    }

    pub(super) fn attach(&self, manager: &mut Manager) -> Option<Box<dyn Watcher>> {
        Some(Box::new(ReportFile {
            path: self.report.clone()?,
            only: self.report_only.clone(),
            report: Report::attach(manager, &self.report_only),
        }))
    }
}

struct ReportFile {
    path: PathBuf,
    only: Vec<String>,
    report: Report,
}

impl Watcher for ReportFile {
    fn plan(&mut self, manager: &mut Manager, pipeline: &Pipeline) {
        let plan = manager.plan(pipeline).ok();
        self.report.pipeline = plan
            .as_ref()
            .map_or_else(String::new, |plan| plan.text.clone());
        let steps = plan.as_ref().map_or(0, |plan| plan.passes().len());
        let graph = manager.graph(pipeline).ok();
        let graph =
            graph.filter(|graph| graph.nodes.len() + graph.edges.len() + steps <= MAX_GRAPH);
        self.report.graph = graph.map(|graph| {
            let drawing = Drawing::new(&graph, plan.as_ref());
            [drawing.svg(), drawing.dot()]
        });
    }

    fn finish(&mut self, error: Option<&Error>) -> Result<()> {
        let page = self.report.finish(error)?;
        write_output(&self.path, page.html)?;
        match self.only.iter().find(|name| !page.units.contains(name)) {
            None => Ok(()),
            Some(name) => Err(usage(format!(
                "--report-only: there is no unit called `{name}`{}",
                suggestion(name, page.units.iter().map(String::as_str))
            ))),
        }
    }
}

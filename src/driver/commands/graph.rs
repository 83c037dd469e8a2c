//! `graph`: what a pipeline would enable.

use std::path::PathBuf;
use std::process::ExitCode;

use crate::driver::Driver;
use crate::driver::draw::Drawing;
use crate::driver::error::usage;
use crate::driver::options::Options;
use crate::driver::output::write_output;
use crate::driver::request::{Choice, Request};
use crate::{PassGraph, Plan, Result};

/// Draw the passes that a pipeline enables, their edges, their order and when each heap is freed
#[derive(clap::Args)]
pub(super) struct Flags {
    #[command(flatten)]
    choice: Choice,
    /// How to draw it [default: by the output's extension, or else text]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    /// Where to write it
    #[arg(short, long, value_name = "OUT", default_value = "-")]
    output: PathBuf,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub(super) enum Format {
    #[default]
    Text,
    Dot,
    Svg,
    Json,
}

pub(super) fn main(driver: &Driver, options: &Options) -> Result<ExitCode> {
    let flags: Flags = options.parse()?;
    let (graph, plan) = survey(driver, &flags.choice, options)?;
    let by_extension = || clap::ValueEnum::from_str(flags.output.extension()?.to_str()?, true).ok();
    let format = flags.format.or_else(by_extension).unwrap_or_default();
    write_output(&flags.output, render(format, &graph, plan.as_ref().ok()))?;
    // A cycle is drawn, and is an error all the same.
    plan.map(|_| ExitCode::SUCCESS)
}

/// What the chosen pipeline enables, and its plan or why it has none.
pub(super) fn survey(
    driver: &Driver,
    choice: &Choice,
    options: &Options,
) -> Result<(PassGraph, Result<Plan>)> {
    let (request, mut planner) = Request::without_input(driver.families(), choice, None, options)?;
    if request.passes.is_empty() && request.form.is_none() {
        return Err(usage("name some passes with -p, or an output with --to"));
    }
    let pipeline = request.pipeline()?;
    Ok((planner.graph(&pipeline)?, planner.plan(&pipeline)))
}

fn render(format: Format, graph: &PassGraph, plan: Option<&Plan>) -> String {
    let drawing = Drawing::new(graph, plan);
    match format {
        Format::Text => drawing.text(),
        Format::Dot => drawing.dot(),
        Format::Svg => drawing.svg(),
        Format::Json => drawing.json(),
    }
}

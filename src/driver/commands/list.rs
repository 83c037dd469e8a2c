//! `list`: every pass in the program.

use std::process::ExitCode;

use serde_json::json;

use crate::driver::Driver;
use crate::driver::options::Options;
use crate::driver::output::write_output;
use crate::{PassInfo, Result};

/// Names that are longer than this push their own line out, and not the whole column.
const NAME_WIDTH: usize = 32;

/// List every pass, with its kind, level and description
#[derive(clap::Args)]
pub(super) struct Flags {
    /// Print a JSON list of objects
    #[arg(long)]
    json: bool,
}

pub(super) fn main(driver: &Driver, options: &Options) -> Result<ExitCode> {
    driver.start_families(options)?;
    let passes = crate::passes();
    let text = match options.parse::<Flags>()?.json {
        true => as_json(&passes),
        false => as_table(&passes),
    };
    write_output("-", text).map(|()| ExitCode::SUCCESS)
}

fn as_json(passes: &[PassInfo]) -> String {
    let rows = passes.iter().map(|pass| {
        json!({
            "name": pass.name,
            "kind": pass.role.as_str(),
            "level": pass.level,
            "description": pass.description,
        })
    });
    format!("{:#}\n", serde_json::Value::from_iter(rows))
}

fn as_table(passes: &[PassInfo]) -> String {
    let widest = |field: fn(&PassInfo) -> usize| passes.iter().map(field).max().unwrap_or(0);
    let names = widest(|pass| pass.name.len()).min(NAME_WIDTH);
    let levels = widest(|pass| pass.level.len());
    let lines = passes.iter().map(|pass| {
        let (name, kind, level) = (&pass.name, pass.role.as_str(), &pass.level);
        let line = format!(
            "{name:names$}  {kind:9}  {level:levels$}  {}",
            pass.description
        );
        format!("{}\n", line.trim_end())
    });
    lines.collect()
}

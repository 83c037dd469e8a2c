//! The value of a flag that shows figures: as a table or as JSON, on standard error or in a file.

use std::path::PathBuf;

use crate::Result;
use crate::driver::console::to_stderr;
use crate::driver::output::write_output;

/// How and where the figures are shown.
#[derive(Clone)]
pub(super) enum Destination {
    No,
    Table,
    Json,
    File(PathBuf),
}

impl Destination {
    pub(super) fn parse(text: &str) -> Result<Self, &'static str> {
        Ok(match text.trim().to_lowercase().as_str() {
            "0" | "false" | "no" | "off" => Self::No,
            "1" | "true" | "yes" | "on" | "table" => Self::Table,
            "json" => Self::Json,
            word if word.contains(['.', '/']) => Self::File(text.into()),
            _ => return Err("give `table`, `json`, or a file such as run.json or run.txt"),
        })
    }

    pub(super) fn file(&self) -> Option<&PathBuf> {
        match self {
            Self::File(path) => Some(path),
            _ => None,
        }
    }

    pub(super) fn file_mut(&mut self) -> Option<&mut PathBuf> {
        match self {
            Self::File(path) => Some(path),
            _ => None,
        }
    }

    /// Shows the figures in the form that it calls for.
    pub(super) fn write(
        &self,
        table: impl FnOnce() -> String,
        json: impl FnOnce() -> String,
    ) -> Result<()> {
        let is_json = |path: &PathBuf| {
            path.extension()
                .is_some_and(|end| end.eq_ignore_ascii_case("json"))
        };
        match self {
            Self::No => {}
            Self::Table => to_stderr(&table()),
            Self::Json => to_stderr(&json()),
            Self::File(path) if is_json(path) => write_output(path, json())?,
            Self::File(path) => write_output(path, table())?,
        }
        Ok(())
    }
}

//! What a family tells the debugging tools about its IR, beyond what its units do.

use std::sync::Arc;

use crate::{Result, UnitRef};

/// The path of a source file, and a line of it, counted from 1.
pub type SourceLine = (Arc<str>, u32);

/// The machine code of one unit, as text.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Assembly {
    pub(super) unit: String,
    pub(super) text: String,
    pub(super) origins: Vec<Option<(String, u32)>>,
}

impl Assembly {
    /// The assembly of the unit called `unit`, with no lines yet.
    pub fn new(unit: &str) -> Self {
        Self {
            unit: unit.into(),
            text: String::new(),
            origins: Vec::new(),
        }
    }

    /// Adds a line, and the line of the source that it comes from.
    pub fn push(&mut self, line: &str, origin: Option<&SourceLine>) {
        self.text.extend([line, "\n"]);
        self.origins
            .push(origin.map(|(path, line)| (path.to_string(), *line)));
    }
}

pub(super) type Assemble = fn(UnitRef<'_>) -> Result<Vec<Assembly>>;

/// The hooks that a [`Family`](super::Family) has set. Each has a default that adds nothing.
#[derive(Clone, Copy)]
pub(super) struct Inspector {
    /// What [`Unit::size`](crate::Unit::size) counts, in the plural.
    pub(super) measure: &'static str,
    pub(super) names: fn(&str) -> Vec<String>,
    pub(super) origins: fn(UnitRef<'_>, &str) -> Vec<Option<SourceLine>>,
    pub(super) assemble: Option<Assemble>,
}

impl Default for Inspector {
    fn default() -> Self {
        Self {
            measure: "instructions",
            names: |_| Vec::new(),
            origins: |_, _| Vec::new(),
            assemble: None,
        }
    }
}

impl Inspector {
    /// The name by which people know `unit`.
    pub(super) fn title(&self, unit: &str) -> String {
        let readable = (self.names)(unit).into_iter().next();
        readable.unwrap_or_else(|| unit.into())
    }

    /// Whether `typed` is one of the names of `unit`, however it is spaced.
    pub(super) fn is_called(&self, unit: &str, typed: &str) -> bool {
        let is_typed = |name: &String| name.replace(' ', "") == typed.replace(' ', "");
        unit == typed
            || typed.strip_prefix('@') == Some(unit)
            || (self.names)(unit).iter().any(is_typed)
    }

    /// A note that says what the name in an error stands for, or nothing if it is plain.
    pub(super) fn note_on(&self, unit: Option<&str>) -> String {
        let readable = unit.and_then(|unit| Some((unit, (self.names)(unit).into_iter().next()?)));
        readable.map_or_else(String::new, |(unit, title)| {
            format!("note: `{unit}` is `{title}`\n")
        })
    }
}

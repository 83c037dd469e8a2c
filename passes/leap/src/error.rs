//! Errors that name their place in the method.

use std::fmt::Display;

pub(crate) use passdag::{Error, Result};

pub(crate) fn in_phase(phase: &str, message: impl Display) -> Error {
    Error::new(format!("phase {phase:?}: {message}"))
}

pub(crate) fn in_statement(phase: &str, id: &str, message: impl Display) -> Error {
    Error::new(about(phase, id, message))
}

/// A message about one statement, after its place.
pub(crate) fn about(phase: &str, id: &str, message: impl Display) -> String {
    format!("phase {phase:?}, statement {id:?}: {message}")
}

/// Suggests the candidate that `name` most likely misspells, as the tail of a message.
pub(crate) fn did_you_mean<'a>(
    name: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> String {
    let close = |candidate: &&str| candidate.len().abs_diff(name.len()) <= 2 && name.len() <= 100;
    let scored = candidates
        .into_iter()
        .filter(close)
        .map(|c| (strsim::osa_distance(name, c), c));
    match scored.min() {
        Some((distance, best)) if distance <= 2 => format!("; did you mean {best:?}?"),
        _ => String::new(),
    }
}

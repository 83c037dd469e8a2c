//! Helpers for the driver's error messages.

use crate::{Error, ErrorKind};

/// An error in how the program was called.
pub(crate) fn usage(message: impl std::fmt::Display) -> Error {
    Error::of(ErrorKind::Usage, message)
}

/// `names` in backquotes, separated by commas.
pub(super) fn quoted<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    Vec::from_iter(names.into_iter().map(|name| format!("`{name}`"))).join(", ")
}

//! Lets a family have another program do the main command's work.

use std::path::Path;
use std::process::ExitCode;

use super::input::Input;
use super::options::Options;
use crate::{Element, Result};

pub(super) type Delegate = dyn Fn(&Compilation<'_>, &Options) -> Result<Option<ExitCode>>;

/// What the main command has been asked to do. The passes and the files have been checked.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Compilation<'a> {
    /// The input.
    pub input: &'a Input,
    /// The passes of `-p`.
    pub passes: &'a [Element],
    /// The extension of the output's form. It is empty for the IR's own text.
    pub form: &'a str,
    /// Where the output goes; `-` is standard output.
    pub output: &'a Path,
}

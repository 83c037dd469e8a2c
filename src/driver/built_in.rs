//! Subcommands that every driver has.

use std::process::ExitCode;

use clap::Command;

use super::Driver;
use super::options::Options;
use crate::Result;

/// A subcommand that every driver has, unless its program adds another of the same name.
///
/// A layer above the driver adds one with `inventory::submit!`, so that the driver need not name
/// that layer.
pub(crate) struct BuiltIn {
    pub(crate) name: &'static str,
    pub(crate) flags: fn(Command) -> Command,
    pub(crate) run: fn(&Driver, &Options) -> Result<ExitCode>,
    /// Whether it plans or runs passes, and so takes the families' flags.
    pub(crate) plans: bool,
}

inventory::collect!(BuiltIn);

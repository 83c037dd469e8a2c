//! The flags that a reproducer records, and which of them a replay takes only on trust.

use clap::{Arg, Args, Command};

use crate::driver::control;
use crate::driver::family::Family;
use crate::driver::settings::Settings;

/// The first of these stored arguments that calls for `--trust`.
pub(in crate::driver) fn first_risky<'a>(
    family: &Family,
    arguments: &'a [String],
) -> Option<&'a String> {
    let is_risky =
        |argument: &&String| long_name(argument).is_some_and(|long| family.is_risky(long));
    arguments.iter().find(is_risky)
}

/// `name` for `--name` and `--name=value`.
pub(in crate::driver) fn long_name(argument: &str) -> Option<&str> {
    argument.split('=').next()?.strip_prefix("--")
}

/// The flags that can bear on a fault, besides the passes and the form.
pub(in crate::driver) fn recorded_flags(family: &Family) -> Vec<Arg> {
    let general = control::Flags::augment_args(Settings::augment_args(Command::new("")));
    general
        .get_arguments()
        .chain(&family.flags)
        .cloned()
        .collect()
}

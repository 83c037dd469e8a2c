//! Puts the command line together from the commands' and the families' flags.

use std::ffi::OsString;
use std::process::ExitCode;

use clap::error::{ContextKind, ErrorKind};
use clap::{ArgMatches, Command};

use super::Driver;
use super::console::{complain, to_stderr};
use super::error::usage;
use super::options::{Options, variable_for, with_variable};
use super::spelling::respell;
use crate::Result;

impl Options {
    /// Parses `arguments` for `command` as a driver would: the first is the program's name, a long
    /// flag may have one dash, and `PASSDAG_*` variables stand in for flags that are not given.
    /// It is for code that runs in another program's process, and is handed its flags.
    pub fn from_arguments(
        command: Command,
        arguments: impl IntoIterator<Item: Into<OsString>>,
    ) -> Result<Self> {
        let command = command.mut_args(with_variable).args_override_self(true);
        let arguments = respell(&command, arguments.into_iter().map(Into::into).collect());
        let matches = command.try_get_matches_from(arguments);
        matches.map(Self::new).map_err(usage)
    }
}

/// The parsed arguments, or the exit status once help or a complaint is printed.
pub(super) fn parse(driver: &Driver, arguments: Vec<OsString>) -> Result<ArgMatches, ExitCode> {
    let command = command(driver);
    let arguments = respell(&command, arguments);
    command.try_get_matches_from(arguments).map_err(|error| {
        // The parser takes a second input for a subcommand.
        if let Some(word) = error.get(ContextKind::InvalidSubcommand)
            && error.kind() == ErrorKind::ArgumentConflict
        {
            return complain(&usage(format!(
                "unexpected argument `{word}`; there is one input, a command comes first, and passes are joined by commas, as in `-p a,b`"
            )));
        }
        error.print().ok();
        if let Some(variable) = variable_behind(&error) {
            to_stderr(&format!(
                "note: {variable} is set, and stands for that flag\n"
            ));
        }
        ExitCode::from(if error.use_stderr() { 2 } else { 0 })
    })
}

/// The variable that may have given the value which `error` refuses.
fn variable_behind(error: &clap::Error) -> Option<String> {
    error.get(ContextKind::InvalidValue)?;
    let flag = error.get(ContextKind::InvalidArg)?.to_string();
    let long = flag.strip_prefix("--")?.split([' ', '[', '=']).next()?;
    Some(variable_for(long)).filter(|variable| std::env::var_os(variable).is_some())
}

pub(super) fn command(driver: &Driver) -> Command {
    let subcommands = driver.subcommands.iter();
    let subcommands = subcommands.map(|(command, _)| command.clone().mut_args(with_variable));
    (driver.command.clone())
        .after_help(epilogue(driver))
        .mut_args(with_variable)
        .subcommands(subcommands)
        .args_override_self(true)
        .args_conflicts_with_subcommands(true)
        .subcommand_negates_reqs(true)
        .arg_required_else_help(true)
}

fn epilogue(driver: &Driver) -> String {
    let mut text = String::new();
    for family in driver.families() {
        let forms: Vec<&str> = family.forms.iter().map(|form| &*form.name).collect();
        text += &format!("{} reads .{}", family.name, family.kinds.join(" ."));
        if !forms.is_empty() {
            text += &format!(" and writes .{}", forms.join(" ."));
        }
        text += "\n";
    }
    text + "\nA flag --some-flag that is not given takes its value from PASSDAG_SOME_FLAG."
}

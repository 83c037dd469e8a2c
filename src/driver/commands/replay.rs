//! `replay`: runs again what a reproducer holds.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Arg;

use super::compile;
use crate::driver::console::to_stderr;
use crate::driver::family::Family;
use crate::driver::input::{MAX_INPUT, read_file};
use crate::driver::options::Options;
use crate::driver::reproducer::arguments::{first_risky, long_name, recorded_flags};
use crate::driver::reproducer::format::{self, Stored};
use crate::driver::{Driver, cli};
use crate::{Error, Result};

/// Room for the lines before the input.
const MAX_HEAD: u64 = 64 << 20;
const NOWHERE: &str = "/dev/null";

/// Run again what a reproducer holds
#[derive(clap::Args)]
pub(super) struct Flags {
    /// The file that a failed run left
    file: PathBuf,
    /// Use the file's flags even if they can run a program, load code or write a file
    #[arg(long)]
    trust: bool,
    /// More flags for the run, such as --dump-before PASS or -o OUT
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    flags: Vec<OsString>,
}

pub(super) fn main(driver: &Driver, options: &Options) -> Result<ExitCode> {
    let Flags { file, trust, flags } = options.parse()?;
    let name = file.to_string_lossy();
    let (_, stored) = open(
        driver,
        &read_file(&file, MAX_INPUT + MAX_HEAD)?,
        &name,
        trust,
    )?;
    let kind = &*stored.input.kind;

    let fixed = [
        driver.name(),
        "-",
        "--from",
        kind,
        "--no-reproducer",
        "-o",
        NOWHERE,
    ];
    let parse = |keeps_form: bool| {
        let recorded = stored.arguments.iter().map(String::as_str);
        let recorded = recorded.filter(|argument| keeps_form || !argument.starts_with("--to="));
        let arguments = fixed.into_iter().chain(recorded).map(OsString::from);
        cli::parse(driver, arguments.chain(flags.clone()).collect()).map(Options::new)
    };
    // An output that the user names has the form of its own extension.
    let is_discarded = |options: Options| {
        options
            .value::<PathBuf>("output")
            .is_some_and(|path| path == NOWHERE)
    };
    let options = match parse(true).and_then(|options| parse(is_discarded(options))) {
        Ok(options) => options,
        Err(status) => return Ok(status),
    };
    let status = compile::compile(driver, &options, Some(stored.input))?;
    if status == ExitCode::SUCCESS {
        to_stderr("note: the fault did not recur\n");
    }
    Ok(status)
}

/// What the reproducer called `name` holds, and its family. Its flags have been checked.
pub(super) fn open<'d>(
    driver: &'d Driver,
    bytes: &[u8],
    name: &str,
    trust: bool,
) -> Result<(&'d Family, Stored)> {
    let mut stored = format::parse(bytes, name)?;
    let misfit = |cause| Error::new(format!("{name}: {cause}; `{}` wrote it", stored.program));
    let found = driver.family_for(Some(&stored.input.kind), None);
    let (family, kind) = found.map_err(|error| misfit(error.to_string()))?;
    stored.input.kind = kind.into();

    // A file from someone else must not choose where this program writes.
    let known = recorded_flags(family);
    let is_known = |argument: &&String| {
        let long = long_name(argument);
        let mut longs = known
            .iter()
            .filter_map(Arg::get_long)
            .chain(["passes", "to"]);
        longs.any(|known| Some(known) == long)
    };
    if let Some(other) = stored.arguments.iter().find(|argument| !is_known(argument)) {
        return Err(misfit(format!(
            "`{other}` is no flag that this program replays"
        )));
    }

    if let Some(risky) = first_risky(family, &stored.arguments).filter(|_| !trust) {
        return Err(Error::new(format!(
            "{name}: it holds {risky:?}, which can run code or write files; read its `arguments:` line, and if you trust it, put --trust right after the file's name"
        )));
    }
    Ok((family, stored))
}

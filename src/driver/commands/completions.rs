//! `completions`: a script that teaches a shell the commands, the flags and the names of passes.

use std::process::ExitCode;

use clap::builder::PossibleValuesParser;
use clap::{Arg, Command};

use crate::Result;
use crate::driver::control::NAMING_PASSES;
use crate::driver::options::Options;
use crate::driver::output::write_output;
use crate::driver::{Driver, cli};

/// Print a script that makes a shell complete commands, flags and passes
#[derive(clap::Args)]
pub(super) struct Flags {
    /// The shell
    #[arg(ignore_case = true)]
    shell: clap_complete::Shell,
}

pub(super) fn main(driver: &Driver, options: &Options) -> Result<ExitCode> {
    let Flags { shell } = options.parse()?;
    let mut names: Vec<String> = crate::passes().into_iter().map(|pass| pass.name).collect();
    // The scripts do not quote what they offer.
    names.retain(|name| {
        name.chars()
            .all(|c| c.is_alphanumeric() || "-_.".contains(c))
    });
    names.dedup();
    let offer = |flag: Arg| match flag.get_id().as_str() {
        id if ["pass", "passes"].contains(&id) || NAMING_PASSES.contains(&id) => {
            flag.value_parser(PossibleValuesParser::new(names.clone()))
        }
        _ => flag,
    };
    let with_names = |command: Command| command.mut_args(offer);
    let mut command = with_names(cli::command(driver)).mut_subcommands(with_names);
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, driver.name(), &mut script);
    // For bash, the generator spells a `-` in the program's name in two ways, which then never meet.
    let [stray, usual] = ["__subcmd__", "__"].map(|dash| driver.name().replace('-', dash));
    let script = String::from_utf8_lossy(&script).replace(&stray, &usual);
    write_output("-", script).map(|()| ExitCode::SUCCESS)
}

//! The program's entry point: puts the commands together, and runs the one that is asked for.

use std::process::ExitCode;

use clap::{Args, Command};

use super::built_in::BuiltIn;
use super::commands::{self, compile};
use super::options::Options;
use super::remarks::Remarks;
use super::{Driver, Handler, cli, console, signals};
use crate::Result;

impl Driver {
    /// Does what the process's arguments say. Call it once, from `main`: it sets the process's
    /// handlers of panics and signals.
    pub fn main(self) -> ExitCode {
        signals::tidy_on_interrupt();
        console::show_spans();
        console::guard(|| self.with_built_ins().dispatch())
    }

    /// Adds the main command's flags, and puts the built-in subcommands before the program's own.
    fn with_built_ins(mut self) -> Self {
        let mut registered = Vec::from_iter(inventory::iter::<BuiltIn>);
        registered.sort_by_key(|built_in| built_in.name);
        let is_free = |built_in: &&BuiltIn| {
            let mut own = self.subcommands.iter();
            own.all(|(command, _)| command.get_name() != built_in.name)
        };
        let built_ins = commands::ALL.iter().chain(registered).filter(is_free);
        let built_ins = Vec::from_iter(built_ins.map(|built_in| {
            let command = (built_in.flags)(Command::new(built_in.name));
            let command = match built_in.plans {
                true => self.with_family_flags(command),
                false => command,
            };
            (command, Box::new(built_in.run) as Handler)
        }));
        self.subcommands.splice(..0, built_ins);

        let about = self.command.get_about().cloned().unwrap_or_default();
        let main = compile::Flags::augment_args(self.command.clone());
        self.command = self.with_family_flags(main).about(about);
        self
    }

    fn with_family_flags(&self, command: Command) -> Command {
        // A family keeps its flag when a later release of the driver adds one of the same name.
        let own = self.families.iter().flat_map(|family| &family.flags);
        let taken = Vec::from_iter(own.filter_map(clap::Arg::get_long));
        let command = Remarks::augment_args(command).mut_args(|flag| {
            let clashing = flag.get_long().filter(|long| taken.contains(long));
            match clashing.map(|long| format!("driver-{long}")) {
                Some(renamed) => flag.long(renamed),
                None => flag,
            }
        });
        self.families.iter().fold(command, |command, family| {
            let heading = format!("For {}", family.name);
            let flags = family.flags.iter().cloned();
            command.args(flags.map(|flag| flag.help_heading(heading.clone())))
        })
    }

    fn dispatch(&self) -> Result<ExitCode> {
        let mut matches = match cli::parse(self, std::env::args_os().collect()) {
            Ok(matches) => matches,
            Err(status) => return Ok(status),
        };
        let Some((name, matches)) = matches.remove_subcommand() else {
            return compile::main(self, &Options::new(matches));
        };
        let mut subcommands = self.subcommands.iter();
        let found = subcommands.find(|(command, _)| command.get_name() == name);
        let (_, run) = found.expect("the parser knows no other subcommand");
        run(self, &Options::new(matches))
    }
}

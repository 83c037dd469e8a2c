#![doc = include_str!("../../include-docs/driver.md")]

mod bisect;
mod cache;
mod cli;
mod compile;
mod completions;
mod console;
mod control;
mod draw;
mod extend;
mod family;
mod graph;
mod input;
mod list;
mod options;
mod output;
mod progress;
mod reproducer;
mod request;
mod signals;
mod spelling;
mod watch;
mod why;

use std::ffi::OsString;
use std::process::ExitCode;

pub use cache::cache_folder;
pub use clap;

pub use family::Family;
pub use input::Input;
pub use options::Options;
pub use output::write_output;
pub use request::read_pipeline;

use crate::{Error, ErrorKind, Result};

type Handler = Box<dyn Fn(&Driver, &Options) -> Result<ExitCode>>;

/// A whole compiler program: its command line, its output and its debugging tools.
pub struct Driver {
    command: clap::Command,
    families: Vec<Family>,
    subcommands: Vec<(clap::Command, Handler)>,
}

impl Driver {
    /// A program called `name`, which reads nothing until it has a [family](Self::family).
    pub fn new(name: &str) -> Self {
        Self {
            command: clap::Command::new(name.to_owned()),
            families: Vec::new(),
            subcommands: Vec::new(),
        }
    }

    /// Sets the first line of `--help`.
    #[must_use]
    pub fn about(mut self, about: &str) -> Self {
        self.command = self.command.about(about.to_owned());
        self
    }

    /// Sets what `--version` prints and reproducers record.
    #[must_use]
    pub fn version(mut self, version: &str) -> Self {
        self.command = self.command.version(version.to_owned());
        self
    }

    /// Adds a family. The first one reads standard input, unless `--from` says otherwise.
    #[must_use]
    pub fn family(mut self, family: Family) -> Self {
        self.families.push(family);
        self
    }

    /// Adds a subcommand. An error from `run` is printed, and gives the status 2 if its kind is
    /// [`Usage`](ErrorKind::Usage), or else 1.
    #[must_use]
    pub fn subcommand(
        mut self,
        command: clap::Command,
        run: impl Fn(&Options) -> Result<ExitCode> + 'static,
    ) -> Self {
        self.subcommands
            .push((command, Box::new(move |_, options| run(options))));
        self
    }

    /// Does what the process's arguments say. Call it once, from `main`: it sets the process's
    /// handlers of panics and signals.
    pub fn main(self) -> ExitCode {
        signals::tidy_on_interrupt();
        console::show_spans();
        console::guard(|| self.dispatch(std::env::args_os().collect()))
    }

    fn dispatch(&self, arguments: Vec<OsString>) -> Result<ExitCode> {
        let mut matches = match cli::parse(self, arguments) {
            Ok(matches) => matches,
            Err(status) => return Ok(status),
        };
        let Some((name, matches)) = matches.remove_subcommand() else {
            return compile::main(self, &Options::new(matches));
        };
        let options = Options::new(matches);
        let mut added = self.subcommands.iter();
        match added.find(|(command, _)| command.get_name() == name) {
            Some((_, run)) => run(self, &options),
            None => cli::run_built_in(self, &name, &options),
        }
    }

    pub(crate) fn name(&self) -> &str {
        self.command.get_name()
    }

    pub(crate) fn families(&self) -> &[Family] {
        &self.families
    }
}

/// An error in how the program was called.
pub(crate) fn usage(message: impl std::fmt::Display) -> Error {
    Error::of(ErrorKind::Usage, message)
}

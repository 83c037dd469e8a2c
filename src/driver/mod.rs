#![doc = include_str!("../../include-docs/driver.md")]

// The files form layers, and each imports only from those before it:
//
// 1. the process and its files: `options`, `input`, `output`, `render`, `console`, `progress`, `signals`;
// 2. what to run: `remarks`, a family's hooks in `delegate`, `inspector` and `cuts`, then `family`, `request`;
// 3. the tools: `bisection`, `settings`, `control`, `watch`, `reproducer`, `draw`;
// 4. `session`, which runs one pipeline with all the tools;
// 5. the program: `Driver` below, `cli`, `commands`, `dispatch` and `file_test`.

mod bisection;
pub(crate) mod built_in;
mod cache;
mod cli;
mod commands;
mod console;
mod control;
mod cuts;
mod delegate;
mod dispatch;
mod draw;
pub(crate) mod error;
mod extend;
mod family;
mod file_test;
mod incremental;
mod input;
mod inspector;
mod options;
mod output;
mod progress;
mod remarks;
pub(crate) mod render;
mod reproducer;
mod request;
mod session;
mod settings;
mod shrink;
mod signals;
mod spelling;
mod watch;

use std::path::Path;
use std::process::ExitCode;

pub use cache::cache_folder;
pub use clap;

#[cfg(fuzzing)]
pub use {
    cuts::cut_down_to, file_test::refreshed_by_echo, reproducer::format::rewritten_reproducer,
};

pub use console::guard;
pub use cuts::{Cuts, Reduced};
pub use delegate::Compilation;
pub use family::Family;
pub use file_test::file_tests;
pub use input::Input;
pub use inspector::{Assembly, SourceLine};
pub use options::Options;
pub use output::write_output;
pub use progress::Progress;
pub use remarks::Remarks;
pub use reproducer::Program;
pub use request::{read_passes, read_pipeline};
pub use session::{Session, Tools};

use crate::Result;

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
    /// [`Usage`](crate::ErrorKind::Usage), or else 1.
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

    /// This program, as its reproducers name it.
    pub fn program(&self) -> Program {
        // The program may not be on the path, so it goes by the name that it was called by.
        let called = std::env::args_os().next();
        Program::new(
            self.name(),
            self.command.get_version().unwrap_or(""),
            called.unwrap_or_else(|| self.name().into()),
        )
    }

    pub(crate) fn name(&self) -> &str {
        self.command.get_name()
    }

    pub(crate) fn families(&self) -> &[Family] {
        &self.families
    }

    /// Starts each family that this build has, so that all passes are known.
    pub(crate) fn start_families(&self, options: &Options) -> Result<()> {
        let mut fresh = self.families.iter().filter(|family| !family.has_started());
        fresh.try_for_each(|family| family.start(options))
    }

    /// The family and the kind that `from` names, or else the extension of `path`.
    pub(crate) fn family_for(
        &self,
        from: Option<&str>,
        path: Option<&Path>,
    ) -> Result<(&Family, &str)> {
        family::find(&self.families, from, path)
    }
}

//! Subcommands that read a family's inputs as the main command does.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use super::Driver;
use super::family::Family;
use super::input::Input;
use super::options::Options;
use crate::{Manager, Result};

impl Driver {
    /// As [`subcommand`](Self::subcommand), but `command` also takes the flags of `family`, if
    /// that has been added, and `run` can [`open`](Self::open) inputs.
    #[must_use]
    pub fn subcommand_for(
        mut self,
        family: &str,
        command: clap::Command,
        run: impl Fn(&Self, &Options) -> Result<ExitCode> + 'static,
    ) -> Self {
        let command = command
            .next_help_heading(format!("For {family}"))
            .args(self.flags_of(family));
        self.subcommands.push((command, Box::new(run)));
        self
    }

    /// Reads the file at `path` and runs its family's front end, so that it is ready for pipelines.
    pub fn open(&self, path: &Path, options: &Options) -> Result<Manager> {
        let (family, kind) = self.family_for(None, Some(path))?;
        family.open(Input::read(path, kind)?, options)
    }

    /// Arguments that give another command the values which the flags of `family` have here.
    pub fn arguments_of(&self, family: &str, options: &Options) -> Vec<OsString> {
        let mut arguments = Vec::new();
        for flag in self.flags_of(family) {
            let (id, long) = (flag.get_id().as_str(), flag.get_long().unwrap_or_default());
            if flag.get_action().takes_values() {
                let values = options.0.try_get_raw(id).ok().flatten();
                arguments.extend(
                    values
                        .into_iter()
                        .flatten()
                        .map(|value| OsString::from_iter([format!("--{long}=").as_ref(), value])),
                );
            } else if options.is_set(id) {
                arguments.push(format!("--{long}").into());
            }
        }
        arguments
    }

    fn flags_of(&self, name: &str) -> impl Iterator<Item = &clap::Arg> {
        let is_named = |family: &&Family| family.name == name;
        let family = self.families.iter().find(is_named);
        family.into_iter().flat_map(|family| &family.flags)
    }
}

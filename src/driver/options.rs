//! The one option handler: flags, over `PASSDAG_*` variables, over defaults.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::builder::BoolishValueParser;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, FromArgMatches};

use super::error::usage;
use crate::Result;

/// The values of a command's flags. Any pass, however deeply nested, reads them with
/// `cx.shared::<Options>()`.
///
/// A flag `--some-flag` that is not given takes its value from `PASSDAG_SOME_FLAG`.
#[derive(Clone, Debug, Default)]
pub struct Options(pub(super) Arc<ArgMatches>);

impl Options {
    pub(crate) fn new(matches: ArgMatches) -> Self {
        Self(Arc::new(matches))
    }

    /// The value of the flag whose id is `id`. `T` is the type that its parser gives.
    pub fn value<T: Clone + Send + Sync + 'static>(&self, id: &str) -> Option<&T> {
        self.values(id).last()
    }

    /// All values of the flag whose id is `id`.
    pub fn values<T: Clone + Send + Sync + 'static>(&self, id: &str) -> impl Iterator<Item = &T> {
        let defined = self.0.try_contains_id(id).is_ok();
        let values = defined.then(|| self.0.get_many(id));
        values.flatten().into_iter().flatten()
    }

    /// Whether the switch whose id is `id` is on.
    pub fn is_set(&self, id: &str) -> bool {
        self.value(id) == Some(&true)
    }

    /// The flags as a type that derives `clap::Args` or `clap::Parser`.
    pub fn parse<T: FromArgMatches>(&self) -> Result<T> {
        T::from_arg_matches(&self.0).map_err(usage)
    }

    /// The arguments that give the flags of `command` the values that were given here, each as one
    /// word. A flag that this command lacks is left out.
    pub fn arguments_for(&self, command: &clap::Command) -> Vec<String> {
        let flags = command.get_arguments();
        flags.flat_map(|flag| self.written(flag)).collect()
    }

    /// The name of a flag that is on the command line, other than the one whose id is `expected`.
    pub(super) fn first_typed_besides(&self, expected: &str) -> Option<String> {
        let is_typed = |id: &&str| self.0.value_source(id) == Some(ValueSource::CommandLine);
        // The values of a group of flags are the ids of its members.
        let is_group = |id: &&str| self.0.try_get_one::<clap::Id>(id).is_ok();
        let mut ids = self.0.ids().map(clap::Id::as_str);
        let id = ids.find(|id| *id != expected && is_typed(id) && !is_group(id))?;
        Some(id.replace('_', "-"))
    }

    /// The arguments that give `flag` the values that it has here, from any folder.
    pub(super) fn written(&self, flag: &Arg) -> Vec<String> {
        let id = flag.get_id().as_str();
        let is_defined = self.0.try_contains_id(id).is_ok();
        let source = is_defined.then(|| self.0.value_source(id)).flatten();
        let is_given = source.is_some_and(|source| source != ValueSource::DefaultValue);
        let Some(long) = flag.get_long().filter(|_| is_given) else {
            return Vec::new();
        };
        let switch = |times: usize| vec![format!("--{long}"); times];
        match flag.get_action() {
            ArgAction::SetTrue => return switch(self.is_set(id).into()),
            ArgAction::SetFalse => return switch((!self.is_set(id)).into()),
            ArgAction::Count => return switch(self.0.get_count(id).into()),
            _ => {}
        }
        let is_path = self.0.try_get_one::<PathBuf>(id).is_ok();
        let values = self.0.get_raw(id).into_iter().flatten().map(Path::new);
        let arguments = values.map(|value| {
            let whole = is_path.then(|| std::path::absolute(value).ok()).flatten();
            let whole = whole.filter(|whole| whole.exists());
            format!("--{long}={}", whole.as_deref().unwrap_or(value).display())
        });
        arguments.collect()
    }
}

/// The variable that stands for `--long`.
pub(super) fn variable_for(long: &str) -> String {
    format!("PASSDAG_{}", long.to_uppercase().replace('-', "_"))
}

/// Lets a variable stand in for `flag`.
pub(super) fn with_variable(flag: Arg) -> Arg {
    // A variable that named the output would make every later command overwrite one file.
    let Some(long) = flag.get_long().filter(|&long| long != "output") else {
        return flag;
    };
    let variable = variable_for(long);
    let is_blank = std::env::var_os(&variable).is_some_and(|value| value.is_empty());
    if is_blank || flag.get_env().is_some() {
        return flag;
    }
    let flag = match flag.get_action() {
        ArgAction::SetTrue => flag.value_parser(BoolishValueParser::new()),
        ArgAction::Set | ArgAction::Append => flag,
        _ => return flag,
    };
    flag.env(variable).hide_env(true)
}

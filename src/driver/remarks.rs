//! `--remarks`, which turns on the optimization remarks of passes.

use clap::{Arg, ArgAction, ArgMatches, Command};

use super::console;
use super::options::Options;
use crate::{Diagnostic, Manager, suggestion};

/// The flag's id. A family may have a flag of its own whose id is `remarks`.
const ID: &str = "driver-remarks";

/// The passes whose optimization remarks the user has asked for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Remarks {
    /// None.
    #[default]
    Off,
    /// `--remarks`: all that the manager itself runs.
    Native,
    /// `--remarks=all`: also those that run inside another manager, such as LLVM's.
    All,
    /// `--remarks=NAME,...`, with each name in lower case and with `-` for `_`.
    Of(Vec<String>),
}

impl Remarks {
    /// What `--remarks` says in `options`. A family that wraps another manager passes it on.
    pub fn asked(options: &Options) -> Self {
        options.value(ID).cloned().unwrap_or_default()
    }

    fn flag() -> Arg {
        Arg::new(ID)
            .long("remarks")
            .value_name("PASS,...")
            .action(ArgAction::Set)
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value("true")
            .value_parser(Self::parse)
            .help("Say which optimizations were applied, or why not; `all` includes a wrapped manager's passes")
    }

    fn parse(text: &str) -> Result<Self, &'static str> {
        let text = conventional(text.trim());
        let names = text.split([',', ' ']).filter(|name| !name.is_empty());
        let names: Vec<String> = names.map(String::from).collect();
        let is_plain = |name: &String| {
            name.chars()
                .all(|c| c.is_alphanumeric() || "-.".contains(c))
        };
        Ok(match &*text {
            "0" | "false" | "f" | "no" | "n" | "off" => Self::Off,
            "1" | "true" | "t" | "yes" | "y" | "on" => Self::Native,
            _ if names.iter().any(|name| name == "all") => Self::All,
            _ if !names.is_empty() && names.iter().all(is_plain) => Self::Of(names),
            _ => return Err("give the names of passes with commas between them, or `all`"),
        })
    }

    /// A wrapped manager may sign remarks with a name that no pipeline has, so this is no error.
    pub(super) fn warn_of_unknown_passes(&self) {
        let Self::Of(names) = self else { return };
        let known = Vec::from_iter(crate::passes().iter().map(|pass| conventional(&pass.name)));
        for name in names.iter().filter(|name| !known.contains(name)) {
            let hint = suggestion(name, known.iter().map(String::as_str));
            let text = format!("--remarks: no pass is called `{name}`{hint}");
            console::show(&Diagnostic::warning(text));
        }
    }

    pub(super) fn apply(&self, manager: &mut Manager) {
        match self.clone() {
            Self::Off => {}
            Self::Native | Self::All => _ = manager.set_remarks(|_| true),
            Self::Of(names) => {
                manager.set_remarks(move |pass| names.contains(&conventional(pass)));
            }
        }
    }
}

fn conventional(name: &str) -> String {
    name.to_lowercase().replace('_', "-")
}

impl clap::Args for Remarks {
    fn augment_args(command: Command) -> Command {
        let has_it = command.get_arguments().any(|flag| flag.get_id() == ID);
        match has_it {
            true => command,
            false => command.arg(Self::flag()),
        }
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Remarks {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(matches.get_one(ID).cloned().unwrap_or_default())
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|given| *self = given)
    }
}

//! Respells the arguments that the parser would misread, such as those of `opt`'s users.

use std::ffi::OsString;

use clap::{Arg, Command};

use super::control::ALL_BY_DEFAULT;

/// `arguments` as `command` spells them. The program's name and all after `--` stay as they are.
pub(super) fn respell(command: &Command, arguments: Vec<OsString>) -> Vec<OsString> {
    let mut rest = arguments.into_iter().peekable();
    let mut respelled = Vec::from_iter(rest.next());
    while let Some(argument) = rest.next_if(|argument| argument != "--") {
        let text = argument.to_str().unwrap_or("");
        let long = text.strip_prefix("--").or(text.strip_prefix('-'));
        let long = long.unwrap_or("");
        if let Some(dump @ ("print-before" | "print-after")) = long.strip_suffix("-all") {
            respelled.push(format!("--{dump}=all").into());
            continue;
        }
        let name = long.split_once('=').map_or(long, |(name, _)| name);
        let Some(flag) = find(command, name) else {
            respelled.push(argument);
            continue;
        };
        // With one dash, `-passes` would read as `-p asses`.
        let mut whole = OsString::from(format!("--{long}"));
        let value = match name {
            _ if name != long => None,
            // Its value may look like a flag of ours, as in `--cflags -mcpu=native`.
            _ if flag.is_allow_hyphen_values_set() => {
                respelled.extend([whole].into_iter().chain(rest.next()));
                continue;
            }
            "time-passes" | "stats" => rest.next_if(|next| next == "table" || next == "json"),
            _ if ALL_BY_DEFAULT.contains(&name) && rest.peek().is_some_and(is_file) => {
                Some("all".into())
            }
            _ => None,
        };
        if let Some(value) = value {
            whole.push("=");
            whole.push(value);
        }
        respelled.push(whole);
    }
    respelled.extend(rest);
    respelled
}

/// The flag of `command`, or of a subcommand, that has this long name.
fn find<'c>(command: &'c Command, name: &str) -> Option<&'c Arg> {
    let is_named = |flag: &&Arg| {
        let aliases = flag.get_all_aliases().unwrap_or_default();
        name.len() > 1 && (flag.get_long() == Some(name) || aliases.contains(&name))
    };
    let own = command.get_arguments().find(is_named);
    own.or_else(|| command.get_subcommands().find_map(|sub| find(sub, name)))
}

/// No pass has a dot or a slash in its name, so such a word is the input.
fn is_file(word: &OsString) -> bool {
    let word = word.to_string_lossy();
    word == "-" || word.contains(['.', '/']) && !word.contains('<')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_flags_are_respelled() {
        let command = Command::new("x").args([
            Arg::new("cpu").long("cpu").alias("mcpu"),
            Arg::new("cflags").long("cflags").allow_hyphen_values(true),
        ]);
        let words = |line: &str| line.split(' ').map(OsString::from).collect::<Vec<_>>();
        assert_eq!(
            respell(
                &command,
                words("x -mcpu=a -cflags -mcpu=b cpu -pcpu -- -cpu")
            ),
            words("x --mcpu=a --cflags -mcpu=b cpu -pcpu -- -cpu")
        );
    }
}

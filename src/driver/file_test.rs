//! File tests: inputs that end with the commands to run on them, and with what each one prints.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rayon::prelude::*;

use super::control::dump::unified_diff;
use super::input::Input;
use super::output::write_output;
use crate::Result;

const RUN: &str = "RUN:";
/// What follows the comment mark in a line of standard output, of standard error and of the status.
const STREAMS: [char; 3] = ['|', '!', '?'];

/// Tests `program`, which is built on the driver, with each file in `folder`. With the variable
/// `UPDATE_EXPECT=1`, it writes what the program prints into the files, and compares nothing.
///
/// [The manual](crate::manual::diagnostics#file-tests) describes the files.
///
/// # Panics
/// If a test fails, with the differences in all files that fail.
#[track_caller]
pub fn file_tests(program: impl AsRef<Path>, folder: impl AsRef<Path>) {
    let updates =
        std::env::var_os("UPDATE_EXPECT").is_some_and(|value| !value.is_empty() && value != "0");
    if let Err(error) = test_folder(program.as_ref(), folder.as_ref(), updates) {
        panic!("{error}");
    }
}

fn test_folder(program: &Path, folder: &Path, updates: bool) -> Result<()> {
    let mut files = Vec::new();
    find_files(folder, &mut files)
        .map_err(|error| format!("cannot read `{}`: {error}", folder.display()))?;
    if files.is_empty() {
        return Err(format!("`{}` holds no file to test", folder.display()).into());
    }
    files.sort();
    // The commands run in another folder. A bare name is left for the search path.
    let program = match program.components().count() {
        1 => program.to_owned(),
        _ => std::path::absolute(program)?,
    };
    let failure = |file: &PathBuf| {
        let error = test_file(&program, file, updates).err()?;
        Some(format!("{}: {error}\n", file.display()))
    };
    let failures: Vec<String> = files.par_iter().filter_map(failure).collect();
    let (failed, all) = (failures.len(), files.len());
    match failed {
        0 => Ok(()),
        _ => Err(format!(
            "{}\n{failed} of {all} file tests failed",
            failures.join("\n")
        )
        .into()),
    }
}

fn find_files(folder: &Path, files: &mut Vec<PathBuf>) -> std::io::Result<()> {
    for entry in folder.read_dir()? {
        match entry? {
            hidden if hidden.file_name().as_encoded_bytes().starts_with(b".") => {}
            inner if inner.file_type()?.is_dir() => find_files(&inner.path(), files)?,
            file => files.push(file.path()),
        }
    }
    Ok(())
}

fn test_file(program: &Path, path: &Path, updates: bool) -> Result<()> {
    let file = Input::read(path, "")?;
    let test = FileTest::parse(file.text()?)?;
    let actual = test.with_output(|flags| run(program, path, test.input, flags))?;
    let [expected, found] = [test.commands, &actual].map(without_trailing_spaces);
    if expected == found {
        return Ok(());
    }
    if updates {
        let ending = if test.input.contains("\r\n") {
            "\r\n"
        } else {
            "\n"
        };
        return write_output(path, test.input.to_owned() + &found.replace('\n', ending));
    }
    let diff = unified_diff(&expected, &found);
    Err(format!("the output differs; to accept it, test again with UPDATE_EXPECT=1\n{diff}").into())
}

fn without_trailing_spaces(text: &str) -> String {
    let lines = text.trim_end().lines();
    lines.flat_map(|line| [line.trim_end(), "\n"]).collect()
}

/// The text of each of the [`STREAMS`].
type Printed = [String; 3];

fn run(program: &Path, path: &Path, input: &str, flags: &str) -> Result<Printed> {
    let arguments =
        shlex::split(flags).ok_or_else(|| format!("`{RUN}{flags}` has an unclosed quote"))?;
    let (folder, name) = (tempfile::tempdir()?, path.file_name().unwrap_or_default());
    std::fs::write(folder.path().join(name), input)?;
    let mut command = Command::new(program);
    for (variable, _) in std::env::vars_os() {
        let text = variable.to_string_lossy();
        if text.starts_with("PASSDAG_") || ["RUST_LOG", "RUST_BACKTRACE"].contains(&&*text) {
            command.env_remove(variable);
        }
    }
    // A reproducer's name differs from run to run.
    command
        .env("PASSDAG_NO_REPRODUCER", "1")
        .arg(name)
        .args(arguments);
    let ran = command.current_dir(&folder).stdin(Stdio::null()).output();
    let ran = ran.map_err(|error| format!("cannot run `{}`: {error}", program.display()))?;
    let text = |bytes| {
        let not_text =
            |_| format!("`{RUN}{flags}` prints what is not text; choose a form with --to");
        String::from_utf8(bytes).map_err(not_text)
    };
    let status = match ran.status.code() {
        Some(0) => String::new(),
        Some(code) => code.to_string(),
        None => ran.status.to_string(),
    };
    Ok([text(ran.stdout)?, text(ran.stderr)?, status])
}

struct FileTest<'a> {
    input: &'a str,
    /// The comment mark, without the spaces round it.
    mark: &'a str,
    /// The rest of the file, from the first line with [`RUN`].
    commands: &'a str,
}

impl<'a> FileTest<'a> {
    fn parse(text: &'a str) -> Result<Self> {
        let mut offset = 0;
        for line in text.split_inclusive('\n') {
            let mark = line.split_once(RUN).map(|(before, _)| before.trim());
            if let Some(mark) =
                mark.filter(|mark| mark.chars().all(|c| c.is_ascii_punctuation() && c != '"'))
            {
                let (input, commands) = text.split_at(offset);
                return Ok(Self {
                    input,
                    mark,
                    commands,
                });
            }
            offset += line.len();
        }
        Err(format!("it has no line `{RUN} FLAGS` after its input").into())
    }

    /// The commands, each with what `run` gives for its flags in place of the lines that it had.
    fn with_output(&self, run: impl Fn(&str) -> Result<Printed>) -> Result<String> {
        let (mark, mut text) = (self.mark, String::new());
        for line in self.commands.lines() {
            let rest = match line.trim_start().strip_prefix(mark) {
                Some(rest) => rest.trim_start(),
                None if line.trim().is_empty() => "",
                None => {
                    return Err(format!(
                        "the input must come before the first `{RUN}`, but `{line}` is after it"
                    )
                    .into());
                }
            };
            if rest.starts_with(STREAMS) {
                continue;
            }
            text.extend([line, "\n"]);
            if let Some(flags) = rest.strip_prefix(RUN) {
                for (stream, printed) in STREAMS.iter().zip(run(flags)?) {
                    text.extend(
                        printed
                            .trim_end()
                            .lines()
                            .map(|line| format!("{mark} {stream} {line}\n")),
                    );
                }
            }
        }
        Ok(text)
    }
}

/// What the file test `text` becomes if each command prints its own flags.
#[cfg(fuzzing)]
#[doc(hidden)]
pub fn refreshed_by_echo(text: &str) -> Result<String> {
    let test = FileTest::parse(text)?;
    let commands = test.with_output(|flags| Ok([flags.into(), flags.into(), "1".into()]))?;
    Ok(test.input.to_owned() + &without_trailing_spaces(&commands))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Tests `cat` with a folder that holds `text`, and gives the outcome and the file's new text.
    fn with_cat(text: &str, updates: bool) -> (Result<()>, String) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.txt");
        std::fs::write(&path, text).unwrap();
        let outcome = test_folder(Path::new("cat"), folder.path(), updates);
        (outcome, std::fs::read_to_string(path).unwrap())
    }

    #[test]
    fn a_refreshed_file_passes_and_a_stale_one_fails() {
        let stale = "one\n\n// RUN:\n// | two\n// A comment.\n// RUN: gone\n";
        let error = with_cat(stale, false).0.unwrap_err().to_string();
        assert!(
            error.contains("-// | two\n+// | one\n") && error.contains("1 of 1"),
            "{error}"
        );
        let (outcome, fresh) = with_cat(stale, true);
        assert!(outcome.is_ok() && fresh.starts_with("one\n\n// RUN:\n// | one\n// A comment.\n"));
        assert!(
            fresh.contains("gone\n// | one\n// ! cat: ") && fresh.ends_with("// ? 1\n"),
            "{fresh}"
        );
        assert_eq!(with_cat(&fresh, false).0, Ok(()));
        let as_windows = format!("\u{feff}{}\r\n", fresh.replace('\n', " \r\n"));
        assert_eq!(with_cat(&as_windows, false).0, Ok(()));
    }

    #[test]
    fn a_test_that_would_check_nothing_fails() {
        for (text, cause) in [
            ("one\n", "no line `RUN: FLAGS`"),
            ("; RUN: -n\none\n", "must come before"),
            ("one\n; RUN: 'a\n", "unclosed quote"),
        ] {
            assert!(
                with_cat(text, true)
                    .0
                    .unwrap_err()
                    .message()
                    .contains(cause)
            );
        }
        let empty = tempfile::tempdir().unwrap();
        assert!(test_folder(Path::new("cat"), empty.path(), false).is_err());
    }
}

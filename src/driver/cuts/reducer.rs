//! Runs a reducer that is another program, and answers its questions.
//!
//! Such a program runs a script on each input that it tries. Ours only passes the input's path
//! through a named pipe and waits for the verdict, so that this process sees every trial.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use parking_lot::Mutex;

use crate::workers::{self, Limit};
use crate::{Error, Result};

/// It lies beside the pipe `questions`. Its own pipe is open before it asks, so no answer is lost.
const SCRIPT: &str = r#"#!/bin/sh
case $1 in /*) file=$1 ;; *) file=$PWD/$1 ;; esac
folder=${0%/*}
mkfifo "$folder/$$" || exit 1
exec 3<>"$folder/$$"
printf '%s %s\n' $$ "$file" > "$folder/questions"
read -r status <&3
exit "$status"
"#;

/// `command` gets the path of the script. `attempt` is called on up to `jobs` threads.
pub(super) fn run(
    folder: &Path,
    jobs: usize,
    attempt: &(dyn Fn(&[u8]) -> Result<bool> + Sync),
    command: impl FnOnce(&Path) -> Command,
) -> Result<()> {
    let (script, pipe) = (folder.join("still-fails"), folder.join("questions"));
    fs::write(&script, SCRIPT)?;
    fs::set_permissions(&script, fs::Permissions::from_mode(0o700))?;
    Command::new("mkfifo").arg(&pipe).status()?;
    let mut questions = open_pipe(&pipe)?;
    let reader = Mutex::new(BufReader::new(questions.try_clone()?).lines());
    let failure = Mutex::new(None::<Error>);
    let next_question = || reader.lock().next()?.ok();
    let answer_all = || -> Result<()> {
        // A line without a space tells the thread to end.
        while let Some((asker, path)) = next_question()
            .as_ref()
            .and_then(|line| line.split_once(' '))
        {
            let fails = fs::read(path).map_or(Ok(false), |input| attempt(&input))?;
            let pipe = folder.join(asker);
            let mut answer = open_pipe(&pipe)?;
            fs::remove_file(pipe)?;
            answer.write_all(if fails { b"0\n" } else { b"1\n" })?;
        }
        Ok(())
    };

    let mut command = command(&script);
    // If the program is stopped, its temporary files go with the folder.
    command.env("TMPDIR", folder);
    let finished = std::thread::scope(|scope| {
        for _ in 0..jobs {
            scope.spawn(|| answer_all().map_err(|error| *failure.lock() = Some(error)));
        }
        let is_over = || failure.lock().is_some();
        let finished = workers::run(&mut command, Limit::new(Duration::MAX).or_until(&is_over));
        questions.write_all(&vec![b'\n'; jobs]).and(finished)
    });
    let name = command.get_program().display();
    failure.into_inner().map_or(Ok(()), Err)?;
    let finished = finished.map_err(|error| format!("cannot run `{name}`: {error}"))?;
    match finished.status {
        Ok(status) if status.success() => Ok(()),
        _ => {
            let last_words = finished.stderr.trim_end().lines().last().unwrap_or("");
            Err(format!("`{name}` failed: {last_words}").into())
        }
    }
}

/// Opened for both ends, a pipe neither blocks nor reaches its end.
fn open_pipe(path: &Path) -> std::io::Result<File> {
    File::options().read(true).write(true).open(path)
}

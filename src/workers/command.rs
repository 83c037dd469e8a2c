//! Runs a command to its end, and keeps the last of what it prints.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::process::{Command, ExitStatus, Stdio};

use super::group::ProcessGroup;
use super::limit::{Limit, Stop};

/// How many bytes are kept of each of a process's outputs.
pub(super) const TAIL: usize = 8 << 10;

/// What became of a command.
#[derive(Debug)]
#[non_exhaustive]
pub struct Finished {
    /// Its status, or why it was killed.
    pub status: Result<ExitStatus, Stop>,
    /// The last 8 KiB of its standard output.
    pub stdout: String,
    /// The last 8 KiB of its standard error.
    pub stderr: String,
}

/// Runs `command` with no input, as a [`ProcessGroup`]. The error is that it cannot be started.
pub fn run(command: &mut Command, limit: Limit<'_>) -> io::Result<Finished> {
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    command.stdin(Stdio::null());
    command
        .stdout(stdout.try_clone()?)
        .stderr(stderr.try_clone()?);
    let status = ProcessGroup::spawn(command)?.wait(limit);
    Ok(Finished {
        status,
        stdout: tail(stdout)?,
        stderr: tail(stderr)?,
    })
}

fn tail(mut file: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(
        file.metadata()?.len().saturating_sub(TAIL as u64),
    ))?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

//! Runs work on what is in memory, in a copy of the process, so that its crash harms nothing.

use std::io::{self, Read, Seek, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::ExitStatusExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitStatus;

use crate::{Error, Result};

/// Gives the bytes that `work` makes. If it fails, crashes or takes more than `seconds`, the error
/// is the last line that it printed.
pub(in crate::driver) fn isolated(
    seconds: u32,
    work: impl FnOnce() -> Result<Vec<u8>>,
) -> Result<Vec<u8>> {
    let (mut result, mut printed) = (tempfile::tempfile()?, tempfile::tempfile()?);
    // SAFETY: The copy has only this thread. If `work` waits for a lock that another thread held,
    // the alarm ends it.
    let child = unsafe { libc::fork() };
    if child == 0 {
        // SAFETY: These calls take only numbers. The parent's handlers would write its files.
        unsafe {
            for signal in 1..32 {
                libc::signal(signal, libc::SIG_DFL);
            }
            libc::alarm(seconds);
            libc::dup2(printed.as_raw_fd(), libc::STDOUT_FILENO);
            libc::dup2(printed.as_raw_fd(), libc::STDERR_FILENO);
        }
        let done = catch_unwind(AssertUnwindSafe(|| Ok(result.write_all(&work()?)?)));
        let done: Result<()> = done.unwrap_or_else(|_| Err("a panic".into()));
        let failed = done.inspect_err(|error| drop(writeln!(printed, "{error}")));
        // SAFETY: The call takes only a number. The parent's destructors must not run here.
        unsafe { libc::_exit(failed.is_err().into()) }
    }
    let mut status = 0;
    // SAFETY: `status` is a live local.
    if child < 0 || unsafe { libc::waitpid(child, &mut status, 0) } < 0 {
        return Err(io::Error::last_os_error().into());
    }
    let (status, mut bytes) = (ExitStatus::from_raw(status), Vec::new());
    let file = if status.success() {
        &mut result
    } else {
        &mut printed
    };
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    match String::from_utf8_lossy(&bytes).trim_end().lines().last() {
        _ if status.success() => Ok(bytes),
        Some(line) => Err(Error::new(line)),
        None => Err(Error::new(status)),
    }
}

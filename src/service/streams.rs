//! The protocol's two streams, which are the process's standard input and output.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, RawFd};

use crate::workers::redirect;

/// Takes standard input and output for the protocol alone. From now on, whatever else reads gets
/// nothing, and whatever else prints goes to standard error.
pub(super) fn take_standard_streams() -> io::Result<(File, File)> {
    let input = io::stdin().as_fd().try_clone_to_owned()?;
    let output = io::stdout().as_fd().try_clone_to_owned()?;
    redirect(libc::STDIN_FILENO, &File::open("/dev/null")?)?;
    redirect(libc::STDOUT_FILENO, &io::stderr())?;
    Ok((input.into(), output.into()))
}

/// Whether the reader of `output` has gone.
pub(super) fn is_closed(output: RawFd) -> bool {
    let mut entry = libc::pollfd {
        fd: output,
        events: 0,
        revents: 0,
    };
    // SAFETY: The pointer is to one entry. With no events asked for, only errors are reported.
    unsafe { libc::poll(&mut entry, 1, 0) > 0 }
}

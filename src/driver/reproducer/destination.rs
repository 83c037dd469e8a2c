//! A file that a signal handler can write whole or not at all.

use std::ffi::{CStr, CString, c_int};
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::fd::FromRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::driver::output::replaceable;

/// The paths are made ready beforehand, since a handler must not allocate.
pub(super) struct Destination {
    path: CString,
    /// The file that is written and then renamed. A device or a pipe has none.
    temporary: Option<CString>,
}

impl Destination {
    pub(super) fn new(path: &Path) -> io::Result<Self> {
        let for_c = |path: &Path| CString::new(path.as_os_str().as_bytes());
        let target = replaceable(path);
        let name = format!(".tmp{:x}", RandomState::new().hash_one(0));
        let temporary = target.as_ref().map(|file| file.with_file_name(name));
        Ok(Self {
            path: for_c(target.as_deref().unwrap_or(path))?,
            temporary: temporary.as_deref().map(for_c).transpose()?,
        })
    }

    /// Has `fill` write the file. After a failure, such as a full disk, the path is as it was.
    pub(super) fn write(&self, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
        let Some(temporary) = &self.temporary else {
            return fill(&mut create(&self.path, libc::O_TRUNC)?);
        };
        let written = fill(&mut create(temporary, libc::O_EXCL)?).and_then(|()| {
            // SAFETY: Both paths are C strings.
            match unsafe { libc::rename(temporary.as_ptr(), self.path.as_ptr()) } {
                0 => Ok(()),
                _ => Err(io::Error::last_os_error()),
            }
        });
        if written.is_err() {
            // SAFETY: The path is a C string.
            unsafe { libc::unlink(temporary.as_ptr()) };
        }
        written
    }
}

/// Only the owner can read the file, since the temporary folder is open to all and the input may
/// not be.
fn create(path: &CStr, flags: c_int) -> io::Result<File> {
    let flags = flags | libc::O_WRONLY | libc::O_CREAT | libc::O_CLOEXEC;
    // SAFETY: The path is a C string, and nothing else owns a descriptor that was just opened.
    unsafe {
        match libc::open(path.as_ptr(), flags, 0o600) {
            -1 => Err(io::Error::last_os_error()),
            descriptor => Ok(File::from_raw_fd(descriptor)),
        }
    }
}

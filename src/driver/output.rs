//! Writes files so that nothing is lost: a file is replaced whole, or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::error::usage;
use super::signals::Temporary;
use crate::{Error, Result};

/// As many links as Linux follows.
const MAX_LINKS: usize = 40;

/// Writes `bytes` to `path`, or to standard output for `-`.
///
/// A regular file is written beside its place and then renamed, so it is never left half written;
/// it keeps its permissions, and a symbolic link keeps pointing to it. A device or a pipe is
/// written directly. A pipe whose reader has gone is no error.
pub fn write_output(path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> Result<()> {
    let (path, bytes) = (path.as_ref(), bytes.as_ref());
    let written = match replaceable(path) {
        Some(target) => replace(&target, bytes),
        None => open_stream(path).and_then(|mut out| out.write_all(bytes).and(out.flush())),
    };
    quiet_on_closed_pipe(written).map_err(|error| cannot_write(path, &error))
}

/// Fails as [`write_output`] would for want of a folder or of permission, but before the work.
pub(crate) fn check_writable(path: &Path) -> Result<()> {
    let checked = match replaceable(path) {
        Some(target) => beside(&target).map(drop),
        None if path.is_dir() && path != "-" => Err(io::ErrorKind::IsADirectory.into()),
        None => Ok(()),
    };
    checked.map_err(|error| cannot_write(path, &error))
}

/// Refuses files on the side that cannot be written, or would replace each other or a `main` one.
pub(super) fn check_side_files<'a>(
    main: impl IntoIterator<Item = &'a Path>,
    side: impl IntoIterator<Item: AsRef<Path>>,
) -> Result<()> {
    let identity = |path: &Path| {
        let target = std::path::absolute(replaceable(path)?).ok()?;
        Some(
            target
                .parent()?
                .canonicalize()
                .ok()?
                .join(target.file_name()?),
        )
    };
    let mut taken: Vec<PathBuf> = main.into_iter().filter_map(identity).collect();
    for path in side {
        let path = path.as_ref();
        check_writable(path)?;
        if let Some(identity) = identity(path) {
            if taken.contains(&identity) {
                let path = path.display();
                return Err(usage(format!(
                    "`{path}` is named twice, so one file would replace the other"
                )));
            }
            taken.push(identity);
        }
    }
    Ok(())
}

/// Opens `path` to write it as things happen.
pub(super) fn open_stream(path: &Path) -> io::Result<Box<dyn Write>> {
    // Opening these anew would truncate a file that the shell has redirected them to.
    Ok(match path.to_str() {
        Some("-" | "/dev/stdout") => Box::new(io::stdout()),
        Some("/dev/stderr") => Box::new(io::stderr()),
        _ => Box::new(File::create(path)?),
    })
}

pub(super) fn is_standard_output(path: &Path) -> bool {
    path == "-" || path == "/dev/stdout"
}

pub(super) fn quiet_on_closed_pipe(result: io::Result<()>) -> io::Result<()> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

pub(super) fn cannot_write(path: &Path, error: &io::Error) -> Error {
    Error::new(match path == "-" {
        true => format!("cannot write to standard output: {error}"),
        false => format!("cannot write `{}`: {error}", path.display()),
    })
}

/// The regular file, old or new, that `path` leads to.
pub(super) fn replaceable(path: &Path) -> Option<PathBuf> {
    if path == "-" || fs::metadata(path).is_ok_and(|found| !found.is_file()) {
        return None;
    }
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        // These name an open file, whose holder would never see a replacement.
        if path.starts_with("/proc") || path.starts_with("/dev/fd") {
            return None;
        }
        match fs::read_link(&path) {
            Ok(next) => path = path.parent()?.join(next),
            Err(_) => return Some(path),
        }
    }
    None
}

fn replace(target: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = beside(target)?;
    let _temporary = Temporary::new(file.path());
    if let Ok(old) = fs::metadata(target) {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.as_file_mut().write_all(bytes)?;
    file.persist(target).map(drop).map_err(|error| error.error)
}

/// A new file in the folder of `target`, with the permissions that any new file gets.
fn beside(target: &Path) -> io::Result<NamedTempFile> {
    let folder = target.parent().unwrap_or(Path::new(""));
    tempfile::Builder::new().make_in(folder, |path| File::create_new(path))
}

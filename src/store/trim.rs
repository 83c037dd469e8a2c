//! Keeps the store within its limit.
//!
//! Listing every entry would take longer than most compilations. So one file counts the bytes that
//! have been written, and the entries are listed only when that count passes the limit.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::entries::room;

/// How much a store holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// The number of files.
    pub entries: u64,
    /// The room that they take on disk.
    pub bytes: u64,
}

/// A file of the store. One that a killed process never renamed counts as an entry, and ages.
struct Listed {
    used: SystemTime,
    room: u64,
    path: PathBuf,
}

pub(super) fn usage(folder: &Path) -> io::Result<Usage> {
    list(folder).map(|all| total(&all))
}

pub(super) fn clear(folder: &Path) -> io::Result<Usage> {
    let counter = lock(folder)?;
    let all = list(folder)?;
    for entry in &all {
        remove(&entry.path)?;
    }
    set(&counter, 0).map(|()| total(&all))
}

/// Adds `written` to the count. Past `limit`, the oldest entries go until a fifth of it is free.
pub(super) fn count(folder: &Path, written: u64, limit: u64) -> io::Result<()> {
    let (counter, mut text) = (lock(folder)?, String::new());
    (&counter).take(32).read_to_string(&mut text).ok();
    let counted = text.trim().parse().ok();
    let counted = counted.and_then(|bytes: u64| bytes.checked_add(written));
    if let Some(bytes) = counted.filter(|&bytes| bytes <= limit) {
        return set(&counter, bytes);
    }
    let mut all = list(folder)?;
    let mut bytes = total(&all).bytes;
    all.sort_by_key(|entry| entry.used);
    for entry in all {
        if bytes <= limit - limit / 5 {
            break;
        }
        if remove(&entry.path).is_ok() {
            bytes -= entry.room;
        }
    }
    set(&counter, bytes)
}

/// The file of the count, which no other process uses until it is closed.
fn lock(folder: &Path) -> io::Result<File> {
    let mut options = File::options();
    options.read(true).write(true).create(true).mode(0o600);
    let file = options
        .custom_flags(libc::O_NONBLOCK)
        .open(folder.join("size"))?;
    file.lock().map(|()| file)
}

fn set(counter: &File, bytes: u64) -> io::Result<()> {
    counter.write_all_at(format!("{bytes:31}\n").as_bytes(), 0)
}

fn list(folder: &Path) -> io::Result<Vec<Listed>> {
    let mut all = Vec::new();
    for shard in fs::read_dir(folder)? {
        // The count is no folder, and another process may remove an entry at any time.
        let entries = fs::read_dir(shard?.path()).into_iter().flatten().flatten();
        all.extend(entries.filter_map(|entry| {
            let found = entry.metadata().ok()?;
            Some(Listed {
                used: found.modified().ok()?,
                room: room(found.len()),
                path: entry.path(),
            })
        }));
    }
    Ok(all)
}

fn total(all: &[Listed]) -> Usage {
    Usage {
        entries: all.len() as u64,
        bytes: all.iter().map(|entry| entry.room).sum(),
    }
}

fn remove(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) if error.kind() == io::ErrorKind::IsADirectory => fs::remove_dir_all(path),
        other => other,
    }
}

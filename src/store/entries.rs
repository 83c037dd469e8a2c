//! The file of one entry: a checksum, and then the bytes.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::Digest;

const CHECKSUM: usize = size_of::<Digest>();
/// A file takes whole blocks of this size on most file systems.
const BLOCK: u64 = 4096;

pub(super) fn user() -> u32 {
    // SAFETY: The call has no conditions.
    unsafe { libc::geteuid() }
}

/// The room on disk that a file of `length` bytes counts for.
pub(super) fn room(length: u64) -> u64 {
    length.next_multiple_of(BLOCK)
}

/// The bytes of the entry, if it is there and whole. It then counts as just used.
pub(super) fn read(folder: &Path, name: Digest) -> Option<Vec<u8>> {
    // Opening a pipe would otherwise wait for a writer.
    let flags = libc::O_NONBLOCK | libc::O_NOFOLLOW;
    let mut options = File::options();
    let opened = options
        .read(true)
        .custom_flags(flags)
        .open(path(folder, name));
    let mut file = opened.ok()?;
    let found = file.metadata().ok()?;
    if !found.is_file() || found.uid() != user() {
        return None;
    }
    let (mut stored, mut bytes) = ([0; CHECKSUM], Vec::new());
    file.read_exact(&mut stored).ok()?;
    let length = usize::try_from(found.len()).ok()?.checked_sub(CHECKSUM)?;
    bytes.try_reserve_exact(length).ok()?;
    (&file).take(length as u64).read_to_end(&mut bytes).ok()?;
    (stored == checksum(name, &bytes)).then(|| {
        file.set_modified(SystemTime::now()).ok();
        bytes
    })
}

/// Writes an entry, and gives the room that it takes.
pub(super) fn write(folder: &Path, name: Digest, bytes: &[u8]) -> io::Result<u64> {
    let path = path(folder, name);
    let shard = path.parent().unwrap_or(folder);
    let mut file = tempfile::NamedTempFile::new_in(shard).or_else(|_| {
        let mut builder = fs::DirBuilder::new();
        builder.recursive(true).mode(0o700).create(shard)?;
        tempfile::NamedTempFile::new_in(shard)
    })?;
    let whole = [&checksum(name, bytes), bytes].concat();
    file.write_all(&whole)?;
    file.persist(&path)?;
    Ok(room(whole.len() as u64))
}

fn path(folder: &Path, name: Digest) -> PathBuf {
    let hex = blake3::Hash::from(name.0).to_hex();
    folder.join(&hex[..2]).join(&hex[2..])
}

/// It covers the name, so that a file in the place of another is refused too.
fn checksum(name: Digest, bytes: &[u8]) -> [u8; CHECKSUM] {
    blake3::keyed_hash(&name.0, bytes).into()
}

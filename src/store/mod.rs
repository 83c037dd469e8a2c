//! The one content-addressed store on disk, which many processes share.
//!
//! An entry is a file that is named after its key and carries a checksum of the key and of its
//! bytes. It is written under another name and then renamed. So a kill, a full disk or damage can
//! only make an entry missing, and no reader needs a lock.

mod entries;
mod explain;
mod program;
mod trim;

use std::fs;
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

pub use program::program_digest;
pub use trim::Usage;

use crate::{Key, Result, Storage};

/// The folder of this version of the format, within the cache's.
const FOLDER: &str = "store-1";
/// A process adds to the shared count of bytes at least once in this part of the limit.
const COUNTED_EVERY: u64 = 64;

/// Results on disk. When they outgrow the limit, the least recently used go.
pub struct Store {
    folder: PathBuf,
    limit: u64,
    /// The bytes that this process has written and not yet added to the shared count.
    uncounted: AtomicU64,
}

impl Store {
    /// The store in the folder `cache`, which holds at most `limit` bytes. It is made if need be,
    /// and refused if another user could write to it.
    pub fn open(cache: &Path, limit: u64) -> Result<Self> {
        let folder = cache.join(FOLDER);
        let fault = |cause: &dyn std::fmt::Display| {
            format!("cannot use the store `{}`: {cause}", folder.display())
        };
        let mut builder = fs::DirBuilder::new();
        let made = builder.recursive(true).mode(0o700).create(&folder);
        let found = made.and_then(|()| fs::metadata(&folder));
        let found = found.map_err(|error| fault(&error))?;
        if found.uid() != entries::user() {
            return Err(fault(&"it belongs to another user").into());
        }
        if found.mode() & 0o022 != 0 {
            return Err(fault(&"other users can write to it; remove it").into());
        }
        Ok(Self {
            folder,
            limit,
            uncounted: AtomicU64::new(0),
        })
    }

    /// Where its files are.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// How much it holds.
    pub fn usage(&self) -> io::Result<Usage> {
        trim::usage(&self.folder)
    }

    /// Removes every entry, and says how much that was. Other processes may go on using the store.
    pub fn clear(&self) -> io::Result<Usage> {
        trim::clear(&self.folder)
    }

    fn count(&self) {
        let written = self.uncounted.swap(0, Ordering::Relaxed);
        if written > 0 {
            trim::count(&self.folder, written, self.limit).ok();
        }
    }
}

impl Storage for Store {
    fn get(&self, key: &Key) -> Option<Vec<u8>> {
        entries::read(&self.folder, key.digest())
    }

    fn put(&self, key: &Key, result: &[u8]) {
        let (name, inputs) = explain::record(key);
        for (name, bytes) in [(key.digest(), result), (name, &inputs)] {
            let written = entries::write(&self.folder, name, bytes).unwrap_or(0);
            let before = self.uncounted.fetch_add(written, Ordering::Relaxed);
            if before + written > self.limit / COUNTED_EVERY {
                self.count();
            }
        }
    }

    fn explain(&self, key: &Key) -> String {
        let earlier = entries::read(&self.folder, explain::record_name(key));
        explain::difference(earlier.as_deref(), key)
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        self.count();
    }
}

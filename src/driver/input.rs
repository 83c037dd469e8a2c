//! A file to compile.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::{Error, Result, SourceFile};

/// The largest input, in bytes.
pub(crate) const MAX_INPUT: u64 = 1 << 30;

/// What a [family](super::Family) reads.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Input {
    /// What messages call it.
    pub name: String,
    /// The regular file that holds the same bytes, if there is one.
    pub path: Option<PathBuf>,
    /// One of the family's extensions, as the family spells it.
    pub kind: String,
    /// Its contents.
    pub bytes: Vec<u8>,
}

impl Input {
    /// An input that is not in a file.
    pub fn new(name: &str, kind: &str, bytes: impl Into<Vec<u8>>) -> Self {
        Self {
            name: name.into(),
            path: None,
            kind: kind.into(),
            bytes: bytes.into(),
        }
    }

    /// Reads a file, or standard input for `-`.
    pub fn read(path: &Path, kind: &str) -> Result<Self> {
        Self::read_at_most(path, kind, MAX_INPUT)
    }

    /// As [`read`](Self::read), but it stops with an error past `limit` bytes, a whole number of MiB.
    pub fn read_at_most(path: &Path, kind: &str, limit: u64) -> Result<Self> {
        let bytes = read_file(path, limit)?;
        if path == "-" {
            return Ok(Self::new("<stdin>", kind, bytes));
        }
        Ok(Self {
            path: path.is_file().then(|| path.into()),
            ..Self::new(&path.to_string_lossy(), kind, bytes)
        })
    }

    /// Its contents as UTF-8 text, without a byte order mark.
    pub fn text(&self) -> Result<&str> {
        as_text(&self.bytes, &self.name)
    }

    /// Its name and its [text](Self::text), from which to make the spans of diagnostics.
    pub fn source(&self) -> Result<SourceFile> {
        Ok(SourceFile::new(&self.name, self.text()?))
    }
}

pub(super) fn as_text<'a>(bytes: &'a [u8], name: &str) -> Result<&'a str> {
    let text = str::from_utf8(bytes).map_err(|error| {
        let valid = &bytes[..error.valid_up_to()];
        let line = valid.split(|&byte| byte == b'\n').count();
        Error::new(format!("{name}:{line}: this is not UTF-8 text"))
    })?;
    Ok(text.trim_start_matches('\u{feff}'))
}

/// The contents of a file of at most `limit` bytes, or of standard input for `-`.
pub(super) fn read_file(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let too_long = || io::Error::other(format!("it is over the limit of {} MiB", limit >> 20));
    let read = || {
        let mut bytes = Vec::new();
        if path == "-" {
            io::stdin().lock().take(limit + 1).read_to_end(&mut bytes)?;
        } else {
            let file = File::open(path)?;
            let length = file.metadata()?.len();
            if length > limit {
                return Err(too_long());
            }
            bytes.try_reserve_exact(length as usize)?;
            file.take(limit + 1).read_to_end(&mut bytes)?;
        }
        match bytes.len() as u64 > limit {
            true => Err(too_long()),
            false => Ok(bytes),
        }
    };
    read().map_err(|error| Error::new(format!("cannot read `{}`: {error}", path.display())))
}

//! An input, and how it is to be read.

use std::borrow::Cow;
use std::path::PathBuf;

use passdag::{Context, Unit};

use crate::ir::Target;

/// An input that is yet to be read.
#[derive(Clone, Debug)]
pub struct Source {
    pub(super) name: String,
    pub(super) language: Language,
    pub(super) bytes: Vec<u8>,
    pub(super) path: Option<PathBuf>,
    /// Whether clang has made the bytes from a source.
    pub(super) is_compiled: bool,
}

/// What a [`Source`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Language {
    /// LLVM IR as text. Bitcode is recognized all the same.
    Text,
    /// LLVM IR as bitcode. Text is recognized all the same.
    Bitcode,
    /// C.
    C,
    /// C that clang or gcc has preprocessed.
    PreprocessedC,
    /// C++.
    Cxx,
    /// C++ that clang has preprocessed.
    PreprocessedCxx,
}

/// How the front end reads. [Share](passdag::Manager::share) it with the manager; the default is
/// used otherwise.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Settings {
    /// What to compile for.
    pub target: Target,
    /// The compiler of C and C++, in place of `clang-22`.
    pub clang: Option<PathBuf>,
    /// Arguments for it, which override the default `-O2`.
    pub cflags: Vec<String>,
    /// Whether to take `optnone` off the functions that have it.
    pub ignore_optnone: bool,
}

impl Source {
    /// An input that messages call `name`.
    pub fn new(name: &str, language: Language, bytes: Vec<u8>) -> Self {
        Self {
            name: name.to_owned(),
            language,
            bytes,
            path: None,
            is_compiled: false,
        }
    }

    /// Says that the file at `path` holds the same bytes, so that C finds the headers beside it.
    #[must_use]
    pub fn at(self, path: Option<PathBuf>) -> Self {
        Self { path, ..self }
    }
}

impl Unit for Source {
    const KIND: &str = "source";

    fn name(&self) -> Cow<'_, str> {
        self.name.as_str().into()
    }

    fn bytes(&self) -> usize {
        self.bytes.len()
    }
}

pub(super) fn settings(cx: &Context) -> Cow<'_, Settings> {
    cx.shared().map_or_else(|_| Cow::default(), Cow::Borrowed)
}

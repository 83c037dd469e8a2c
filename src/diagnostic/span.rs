//! Source files, and places in them.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

/// The name and the text of a source. Clones share the text.
#[derive(Clone)]
pub struct SourceFile(Arc<Contents>);

struct Contents {
    name: String,
    text: String,
    /// The offset at which each line starts. Most runs never ask for a line.
    line_starts: OnceLock<Vec<usize>>,
}

impl SourceFile {
    /// A source that messages call `name`.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self(Arc::new(Contents {
            name: name.into(),
            text: text.into(),
            line_starts: OnceLock::new(),
        }))
    }

    /// What messages call it.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Its whole text.
    pub fn text(&self) -> &str {
        &self.0.text
    }

    /// The place of these bytes. It is widened to whole characters, and cut at the end of the text.
    pub fn span(&self, bytes: Range<usize>) -> Span {
        let start = self.text().floor_char_boundary(bytes.start);
        let end = self.text().ceil_char_boundary(bytes.end).max(start);
        Span {
            file: self.clone(),
            place: Place::Bytes(start..end),
        }
    }

    fn line_and_column(&self, offset: usize) -> (usize, usize) {
        let starts = self.0.line_starts.get_or_init(|| {
            let later = self.text().match_indices('\n').map(|(at, _)| at + 1);
            [0].into_iter().chain(later).collect()
        });
        let line = starts.partition_point(|&start| start <= offset);
        let before = &self.text()[starts[line - 1]..offset];
        (line, before.chars().count() + 1)
    }
}

impl PartialEq for SourceFile {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || (self.name(), self.text()) == (other.name(), other.text())
    }
}

impl Eq for SourceFile {}

impl fmt::Debug for SourceFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SourceFile").field(&self.name()).finish()
    }
}

/// A place in a source. It prints as `file:line:column`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Span {
    file: SourceFile,
    place: Place,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Place {
    Bytes(Range<usize>),
    LineAndColumn(usize, usize),
}

impl Span {
    /// A place in a file whose text is not at hand. The column is 0 if it is unknown.
    pub fn at(file: impl Into<String>, line: usize, column: usize) -> Self {
        Self {
            file: SourceFile::new(file, ""),
            place: Place::LineAndColumn(line, column),
        }
    }

    /// Its file, whose text is empty for a span made by [`at`](Self::at).
    pub fn file(&self) -> &SourceFile {
        &self.file
    }

    /// Its offsets in the file's text, unless it was made by [`at`](Self::at).
    pub fn bytes(&self) -> Option<Range<usize>> {
        match &self.place {
            Place::Bytes(bytes) => Some(bytes.clone()),
            Place::LineAndColumn(..) => None,
        }
    }

    /// The line and the column of its first character. Both count from 1.
    pub fn start(&self) -> (usize, usize) {
        match self.place {
            Place::Bytes(ref bytes) => self.file.line_and_column(bytes.start),
            Place::LineAndColumn(line, column) => (line, column),
        }
    }

    /// The line and the column just after its last character, or else its start.
    pub fn end(&self) -> (usize, usize) {
        let end = |bytes: Range<usize>| self.file.line_and_column(bytes.end);
        self.bytes().map_or_else(|| self.start(), end)
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.start() {
            (line, 0) => write!(f, "{}:{line}", self.file.name()),
            (line, column) => write!(f, "{}:{line}:{column}", self.file.name()),
        }
    }
}

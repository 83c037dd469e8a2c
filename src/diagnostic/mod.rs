//! What a pass says about its input, as plain data: errors, warnings, remarks and counters.

mod span;

use std::fmt;
use std::sync::Arc;

pub use span::{SourceFile, Span};

/// An error, a warning or a remark, which a pass [reports](crate::Context::report).
///
/// It prints as its place and its text, and then a line for each note.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diagnostic {
    /// How much it matters.
    pub severity: Severity,
    /// What it says.
    pub text: String,
    /// A short name that stays the same when the wording changes.
    pub code: Option<String>,
    /// The place that it is about.
    pub span: Option<Span>,
    /// Further explanations.
    pub notes: Vec<Note>,
    /// Its sort, if it is an optimization remark.
    pub optimization: Option<Optimization>,
    /// The pass that sent it. If this is left empty, the manager fills it in.
    pub pass: Arc<str>,
    /// The unit that it is about. If this is left empty, the manager fills in the pass's.
    pub unit: Arc<str>,
}

/// A further explanation of a [`Diagnostic`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Note {
    /// What it says.
    pub text: String,
    /// The place that it is about.
    pub span: Option<Span>,
}

/// How much a diagnostic matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Severity {
    /// What a pass did, or why it did not.
    Remark,
    /// Probably not what the user wants.
    Warning,
    /// The input is wrong, so the run will fail.
    Error,
}

/// The sort of an optimization remark.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Optimization {
    /// The pass has made the change.
    Applied,
    /// The pass has considered a change, and has not made it.
    Missed,
    /// The pass has found something out that bears on a change.
    Analysis,
}

/// The total of what one pass has [counted](crate::Context::count) under one name.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counter {
    /// The pass.
    pub pass: Arc<str>,
    /// What is counted.
    pub name: String,
    /// The sum over all of the pass's runs.
    pub value: u64,
}

impl Diagnostic {
    /// A diagnostic that has only a severity and a text.
    pub fn new(severity: Severity, text: impl Into<String>) -> Self {
        Self {
            severity,
            text: text.into(),
            code: None,
            span: None,
            notes: Vec::new(),
            optimization: None,
            pass: Arc::default(),
            unit: Arc::default(),
        }
    }

    /// An error.
    pub fn error(text: impl Into<String>) -> Self {
        Self::new(Severity::Error, text)
    }

    /// A warning.
    pub fn warning(text: impl Into<String>) -> Self {
        Self::new(Severity::Warning, text)
    }

    /// A remark.
    pub fn remark(text: impl Into<String>) -> Self {
        Self::new(Severity::Remark, text)
    }

    /// Sets its place, which may be `None`.
    #[must_use]
    pub fn at(mut self, span: impl Into<Option<Span>>) -> Self {
        self.span = span.into();
        self
    }

    /// Sets its code.
    #[must_use]
    pub fn with_code(mut self, code: impl Into<String>) -> Self {
        self.code = Some(code.into());
        self
    }

    /// Adds a note.
    #[must_use]
    pub fn with_note(self, text: impl Into<String>) -> Self {
        self.with_note_at(None, text)
    }

    /// Adds a note about another place, which may be `None`.
    #[must_use]
    pub fn with_note_at(mut self, span: impl Into<Option<Span>>, text: impl Into<String>) -> Self {
        let (text, span) = (text.into(), span.into());
        self.notes.push(Note { text, span });
        self
    }
}

/// A text stands for a remark.
impl From<String> for Diagnostic {
    fn from(text: String) -> Self {
        Self::remark(text)
    }
}

/// A text stands for a remark.
impl From<&str> for Diagnostic {
    fn from(text: &str) -> Self {
        Self::remark(text)
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_at(f, self.span.as_ref(), &self.text)?;
        (self.notes.iter()).try_for_each(|note| write!(f, "\nnote: {note}"))
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_at(f, self.span.as_ref(), &self.text)
    }
}

fn write_at(f: &mut fmt::Formatter<'_>, span: Option<&Span>, text: &str) -> fmt::Result {
    span.iter().try_for_each(|span| write!(f, "{span}: "))?;
    f.write_str(text.trim_end())
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Remark => "remark",
            Self::Warning => "warning",
            Self::Error => "error",
        })
    }
}

impl Optimization {
    /// Its name in lower case.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Applied => "applied",
            Self::Missed => "missed",
            Self::Analysis => "analysis",
        }
    }
}

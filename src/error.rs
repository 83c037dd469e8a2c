//! The one error type, which carries its evidence: the pass, the unit and the offending text.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use crate::Diagnostic;

/// The result of anything in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a pipeline could not be read, planned or run.
#[derive(Clone, PartialEq, Eq)]
pub struct Error(Box<Inner>);

#[derive(Clone, PartialEq, Eq)]
struct Inner {
    kind: ErrorKind,
    message: String,
    /// The pass and its unit.
    place: Option<(String, String)>,
    /// The line of pipeline text, and a caret under it.
    excerpt: Option<String>,
    diagnostic: Option<Diagnostic>,
    source: Option<Source>,
}

/// The user's own error. It has no part in comparisons, since the message holds its text.
struct Source(AssertUnwindSafe<Arc<dyn std::error::Error + Send + Sync>>);

impl Clone for Source {
    fn clone(&self) -> Self {
        Self(AssertUnwindSafe(self.0.0.clone()))
    }
}

impl PartialEq for Source {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Source {}

/// The sort of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Pipeline text is malformed, or names an unknown pass or parameter.
    Pipeline,
    /// Passes depend on each other in a cycle.
    Cycle,
    /// The passes cannot run as arranged, for example for want of a property.
    Plan,
    /// A pass read a result for which it declares no edge.
    Undeclared,
    /// A query needs a form that no transform has set up.
    MissingForm,
    /// A `fixpoint`, or a set of prerequisites, keeps changing the IR.
    Unsettled,
    /// A pass claimed to change or break less than it did.
    FalseClaim,
    /// A pass panicked.
    Panic,
    /// A program was called wrongly.
    Usage,
    /// Anything else that a pass, reader or verifier reported.
    Failed,
    /// Passes have [reported](crate::Context::report) errors in the input to the sink.
    Reported,
}

impl Error {
    /// A failure with this message.
    pub fn new(message: impl fmt::Display) -> Self {
        Self::of(ErrorKind::Failed, message)
    }

    /// An error of a chosen kind.
    pub fn of(kind: ErrorKind, message: impl fmt::Display) -> Self {
        let message = message.to_string();
        Self(Box::new(Inner {
            kind,
            message,
            place: None,
            excerpt: None,
            diagnostic: None,
            source: None,
        }))
    }

    /// A failure whose message is that of `source`, which [`source`](std::error::Error::source)
    /// gives back.
    pub fn from_source(source: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        let source = source.into();
        let mut error = Self::new(&source);
        error.0.source = Some(Source(AssertUnwindSafe(source.into())));
        error
    }

    /// The error that ends a run in which passes have reported this many errors.
    pub(crate) fn reported(count: usize) -> Self {
        let plural = if count == 1 { "" } else { "s" };
        Self::of(
            ErrorKind::Reported,
            format!("stopped after {count} error{plural}"),
        )
    }

    /// The diagnostic that it was made from, if any.
    pub fn diagnostic(&self) -> Option<&Diagnostic> {
        self.0.diagnostic.as_ref()
    }

    /// Its sort.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The cause alone, without the place.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The innermost pass that was running.
    pub fn pass(&self) -> Option<&str> {
        self.0.place.as_ref().map(|(pass, _)| pass.as_str())
    }

    /// The unit that this pass ran on.
    pub fn unit(&self) -> Option<&str> {
        let unit = self.0.place.as_ref().map(|(_, unit)| unit.as_str());
        unit.filter(|unit| !unit.is_empty())
    }

    /// Names the pass and its unit, unless an inner pass is named already.
    #[must_use]
    pub fn in_pass(mut self, pass: &str, unit: &str) -> Self {
        self.0
            .place
            .get_or_insert_with(|| (pass.into(), unit.into()));
        self
    }

    pub(crate) fn with_excerpt(mut self, excerpt: impl FnOnce() -> String) -> Self {
        self.0.excerpt.get_or_insert_with(excerpt);
        self
    }

    pub(crate) fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    /// The error for a panic that [`catch_unwind`](std::panic::catch_unwind) has caught.
    pub fn from_panic(payload: Box<dyn std::any::Any + Send>) -> Self {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| payload.downcast_ref::<&str>().copied());
        Self::of(ErrorKind::Panic, text.unwrap_or("no message"))
    }

    /// Runs code of the library's user, and turns its panic into an error. It never unwinds.
    #[inline(always)]
    pub(crate) fn catching<T>(code: impl FnOnce() -> Result<T>) -> Result<T> {
        #[cold]
        fn convert(payload: Box<dyn std::any::Any + Send>) -> Error {
            // The payload's own destructor may panic too.
            catch_unwind(AssertUnwindSafe(|| Error::from_panic(payload))).unwrap_or_else(|second| {
                std::mem::forget(second);
                Error::of(ErrorKind::Panic, "no message")
            })
        }
        catch_unwind(AssertUnwindSafe(code)).unwrap_or_else(|payload| Err(convert(payload)))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // An error in the input is no fault of the pass that found it.
        let is_of_input = self.kind() == ErrorKind::Reported || self.diagnostic().is_some();
        if let Some(pass) = self.pass().filter(|_| !is_of_input) {
            let verb = if self.kind() == ErrorKind::Panic {
                "panicked"
            } else {
                "failed"
            };
            write!(f, "pass `{pass}` {verb}")?;
            if let Some(unit) = self.unit() {
                write!(f, " on `{unit}`")?;
            }
            f.write_str(": ")?;
        }
        f.write_str(self.message())?;
        self.0
            .excerpt
            .iter()
            .try_for_each(|excerpt| write!(f, "\n{excerpt}"))
    }
}

/// The same as `Display`, since this is what `unwrap` and a `main` that fails will print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&*self.0.source.as_ref()?.0.0)
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        let mut error = Self::new(&diagnostic);
        error.0.diagnostic = Some(diagnostic);
        error
    }
}

macro_rules! from_message {
    ($make:ident: $($source:ty),*) => {$(
        impl From<$source> for Error {
            fn from(source: $source) -> Self {
                Self::$make(source)
            }
        }
    )*};
}
from_message!(new: String, &str);
from_message!(from_source:
    Box<dyn std::error::Error + Send + Sync>,
    std::io::Error,
    fmt::Error,
    crate::property::TooManyProperties
);

/// "; did you mean `x`?" for the closest candidate, or nothing if none is close.
pub fn suggestion<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    // Edit distance is quadratic, and no pass has a name this long.
    if name.len() > 200 {
        return String::new();
    }
    let name = name.to_lowercase();
    let distance = |candidate: &'a str| (strsim::osa_distance(&name, candidate), candidate);
    match candidates.into_iter().map(distance).min() {
        Some((distance, nearest)) if distance <= name.len().div_ceil(2) => {
            format!("; did you mean `{nearest}`?")
        }
        _ => String::new(),
    }
}

/// The names in backticks, with commas between them.
pub(crate) fn quoted<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let names: Vec<String> = names.into_iter().map(|name| format!("`{name}`")).collect();
    names.join(", ")
}

//! The one error type, which carries its evidence: the pass, the unit and the offending text.

use std::fmt;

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
}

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
        }))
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
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(pass) = self.pass() {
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

impl std::error::Error for Error {}

macro_rules! from_message {
    ($($source:ty),*) => {$(
        impl From<$source> for Error {
            fn from(source: $source) -> Self {
                Self::new(source)
            }
        }
    )*};
}
from_message!(
    String,
    &str,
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

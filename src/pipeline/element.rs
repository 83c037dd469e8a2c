//! One element of pipeline text, which remembers its place so that errors can point at it.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use crate::{Error, ErrorKind, Result};

/// The characters shown on each side of the offending text.
const MARGIN: usize = 40;

/// `name`, `name<params>` or `name<params>(nested, ...)`. It displays as tidy text.
#[derive(Clone, Debug)]
pub struct Element {
    pub(super) name: String,
    pub(super) params: Option<String>,
    pub(super) nested: Option<Vec<Element>>,
    pub(super) source: Arc<str>,
    /// Where the name and the parameters are in `source`.
    pub(super) span: Range<usize>,
}

impl Element {
    /// The elements of pipeline text.
    pub fn parse(text: &str) -> Result<Vec<Self>> {
        super::parse::parse(text)
    }

    /// The name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The text between the first `<` and the last `>`, without stray spaces.
    pub fn params(&self) -> Option<&str> {
        self.params.as_deref()
    }

    /// The elements in its parentheses.
    pub fn nested(&self) -> Option<&[Self]> {
        self.nested.as_deref()
    }

    /// An error with a caret under the name.
    pub fn error(&self, message: impl fmt::Display) -> Error {
        self.locate(Error::new(message))
    }

    /// An error with a caret under `param`, or under all parameters if that is not among them.
    pub fn param_error(&self, param: &str, message: impl fmt::Display) -> Error {
        let start = self.name_span().end;
        let span = match self.source[start..self.span.end].find(param) {
            Some(offset) => start + offset..start + offset + param.len(),
            None => start..self.span.end,
        };
        error_at(&self.source, span, message)
    }

    /// `error`, with a caret under the name unless it has one.
    pub(crate) fn locate(&self, error: Error) -> Error {
        let error = match error.kind() {
            ErrorKind::Failed => error.with_kind(ErrorKind::Pipeline),
            _ => error,
        };
        error.with_excerpt(|| excerpt(&self.source, self.name_span()))
    }

    /// The same element as it is conventionally spelled, if that differs: `Loop_Rotate` is
    /// `loop-rotate`.
    pub fn respelled(&self) -> Option<Self> {
        let is_unusual = |byte: u8| byte.is_ascii_uppercase() || byte == b'_';
        self.name.bytes().any(is_unusual).then(|| Self {
            name: self.name.to_ascii_lowercase().replace('_', "-"),
            ..self.clone()
        })
    }

    fn name_span(&self) -> Range<usize> {
        self.span.start..self.span.start + self.name.len()
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        if let Some(params) = &self.params {
            write!(f, "<{params}>")?;
        }
        if let Some(nested) = &self.nested {
            let nested: Vec<String> = nested.iter().map(Self::to_string).collect();
            write!(f, "({})", nested.join(","))?;
        }
        Ok(())
    }
}

pub(super) fn error_at(source: &str, span: Range<usize>, message: impl fmt::Display) -> Error {
    Error::of(ErrorKind::Pipeline, message).with_excerpt(|| excerpt(source, span))
}

/// The line around `span`, cut to fit a terminal, and a line of carets.
fn excerpt(source: &str, span: Range<usize>) -> String {
    // Each kind of line end becomes LF, and every offset stays as it is.
    let source = source.replace("\r\n", " \n").replace('\r', "\n");
    let line_start = source[..span.start].rfind('\n').map_or(0, |at| at + 1);
    let before: Vec<char> = source[line_start..span.start].chars().collect();
    let cut = before.len().saturating_sub(MARGIN);
    let mut lead = match source.trim_end().contains('\n') {
        true => format!(
            "  line {}: ",
            source[..line_start].matches('\n').count() + 1
        ),
        false => "  ".into(),
    };
    lead += if cut > 0 { "..." } else { "" };
    lead.extend(
        before[cut..]
            .iter()
            .map(|&c| if c == '\t' { ' ' } else { c }),
    );

    let rest = source[span.start..].lines().next().unwrap_or("").trim_end();
    let width = source[span]
        .chars()
        .count()
        .min(rest.chars().count())
        .clamp(1, MARGIN);
    let mut rest = rest.chars();
    let shown: String = rest.by_ref().take(width + MARGIN).collect();
    let more = if rest.next().is_some() { "..." } else { "" };
    format!(
        "{lead}{shown}{more}\n{}{}",
        " ".repeat(lead.chars().count()),
        "^".repeat(width)
    )
}

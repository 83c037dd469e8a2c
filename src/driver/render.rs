//! Writes a diagnostic for a person, with the lines of source that it points at, or as JSON.

use std::ops::Range;

use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use serde_json::{Value, json};

use crate::{Diagnostic, Severity, Span};

/// The version of the JSON format.
const VERSION: u32 = 1;
/// The most bytes of source in one excerpt. A place in longer lines is only named, since the time
/// to show it would grow with the line for each of its diagnostics.
const MAX_EXCERPT: usize = 64 << 10;

/// `diagnostic` as lines of text. `colored` says whether they may have a terminal's colors.
pub(crate) fn as_text(diagnostic: &Diagnostic, colored: bool) -> String {
    // There can be thousands of remarks, so each takes one line.
    let shown = (diagnostic.span.as_ref()).filter(|_| diagnostic.severity != Severity::Remark);
    let Some(mut main) = shown.and_then(Excerpt::of) else {
        return in_brief(diagnostic);
    };
    main.mark(AnnotationKind::Primary, main.first, None);
    let (mut others, mut notes) = (Vec::new(), Vec::new());
    for note in &diagnostic.notes {
        match &note.span {
            Some(span) if main.widen(span) => {
                main.mark(AnnotationKind::Context, span, Some(&note.text));
            }
            Some(span) => others.push(note_elsewhere(span, &note.text)),
            None => notes.push(Level::NOTE.message(&note.text)),
        }
    }
    let level = match diagnostic.severity {
        Severity::Error => Level::ERROR,
        _ => Level::WARNING,
    };
    let mut title = level.primary_title(diagnostic.text.trim_end());
    if let Some(code) = &diagnostic.code {
        title = title.id(code);
    }
    others.insert(0, title.element(main.snippet()).elements(notes));
    let renderer = match colored {
        true => Renderer::styled(),
        false => Renderer::plain(),
    };
    renderer.render(&others) + "\n\n"
}

/// One line for the diagnostic, which ends with its pass, and one for each note.
fn in_brief(diagnostic: &Diagnostic) -> String {
    let code = (diagnostic.code.as_ref()).map_or(String::new(), |code| format!("[{code}]"));
    let place = (diagnostic.span.as_ref()).map_or(String::new(), |span| format!("{span}: "));
    let (severity, text) = (diagnostic.severity, diagnostic.text.trim_end());
    let mut lines = match &*diagnostic.pass {
        "" => format!("{severity}{code}: {place}{text}\n"),
        pass => format!("{severity}{code}: {place}{text} [{pass}]\n"),
    };
    lines.extend(
        diagnostic
            .notes
            .iter()
            .map(|note| format!("note: {note}\n")),
    );
    lines
}

fn note_elsewhere<'a>(span: &'a Span, text: &'a str) -> Group<'a> {
    let title = Level::NOTE.primary_title(text);
    match Excerpt::of(span) {
        Some(mut excerpt) => {
            excerpt.mark(AnnotationKind::Primary, span, None);
            title.element(excerpt.snippet())
        }
        None => title.element(Origin::path(span.to_string())),
    }
}

/// Whole lines of one file, and the places to mark in them.
struct Excerpt<'a> {
    /// The span that starts first.
    first: &'a Span,
    lines: Range<usize>,
    marks: Vec<(AnnotationKind, Range<usize>, Option<&'a str>)>,
}

impl<'a> Excerpt<'a> {
    /// The lines of `span`, unless their text is unknown or too long.
    fn of(span: &'a Span) -> Option<Self> {
        let (bytes, text) = (span.bytes()?, span.file().text());
        let start = text[..bytes.start].rfind('\n').map_or(0, |at| at + 1);
        let end = (text[bytes.end..].find('\n')).map_or(text.len(), |at| bytes.end + at + 1);
        (end - start <= MAX_EXCERPT).then_some(Self {
            first: span,
            lines: start..end,
            marks: Vec::new(),
        })
    }

    /// Takes in the lines of `span`, if they are near enough in the same file.
    fn widen(&mut self, span: &'a Span) -> bool {
        let Some(other) = Self::of(span).filter(|_| span.file() == self.first.file()) else {
            return false;
        };
        let lines = self.lines.start.min(other.lines.start)..self.lines.end.max(other.lines.end);
        if lines.len() > MAX_EXCERPT {
            return false;
        }
        if lines.start < self.lines.start {
            self.first = span;
        }
        self.lines = lines;
        true
    }

    fn mark(&mut self, kind: AnnotationKind, span: &Span, label: Option<&'a str>) {
        self.marks.extend(span.bytes().map(|at| (kind, at, label)));
    }

    fn snippet(self) -> Snippet<'a, Annotation<'a>> {
        let (file, start) = (self.first.file(), self.lines.start);
        let marks = (self.marks.into_iter())
            .map(|(kind, at, label)| kind.span(at.start - start..at.end - start).label(label));
        Snippet::source(&file.text()[self.lines])
            .path(file.name())
            .line_start(self.first.start().0)
            .annotations(marks)
    }
}

/// `diagnostic` as the object that `include-docs/formats.md` describes.
pub(crate) fn as_json(diagnostic: &Diagnostic) -> Value {
    let notes = (diagnostic.notes.iter())
        .map(|note| json!({"text": note.text, "span": note.span.as_ref().map(span_as_json)}));
    let unless_empty = |name: &str| Value::from(Some(name).filter(|name| !name.is_empty()));
    json!({
        "version": VERSION,
        "severity": diagnostic.severity.to_string(),
        "text": diagnostic.text.trim_end(),
        "code": diagnostic.code,
        "span": diagnostic.span.as_ref().map(span_as_json),
        "notes": Value::from_iter(notes),
        "optimization": diagnostic.optimization.map(|sort| sort.as_str()),
        "pass": unless_empty(&diagnostic.pass),
        "unit": unless_empty(&diagnostic.unit),
    })
}

pub(super) fn span_as_json(span: &Span) -> Value {
    let ((line, column), (end_line, end_column)) = (span.start(), span.end());
    json!({
        "file": span.file().name(),
        "line": line,
        "column": column,
        "end_line": end_line,
        "end_column": end_column,
        "bytes": span.bytes().map(|bytes| [bytes.start, bytes.end]),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::SourceFile;

    /// The renderer panics on a range that is outside its text, or inside a character.
    #[test]
    fn any_two_ranges_can_be_shown() {
        let long = "é".repeat(300) + "\tx\n";
        for text in [
            "",
            "\n",
            "a",
            "é\r\n\r\n\t😀 b\u{1b}[0m\n\n",
            "\r\u{200b}\u{301}",
            &long,
        ] {
            let (file, mut random) = (SourceFile::new("f", text), fastrand::Rng::with_seed(1));
            for _ in 0..300 {
                let mut offset = || random.usize(..text.len() + 3);
                let [main, other] = [(); 2].map(|()| file.span(offset()..offset()));
                let error = Diagnostic::error("wrong")
                    .at(main)
                    .with_note_at(other, "see");
                let shown = as_text(&error, false);
                assert!(
                    shown.contains("--> f:") && !shown.contains('\u{1b}'),
                    "{shown}"
                );
            }
        }
    }

    #[test]
    fn a_place_in_a_very_long_line_is_only_named() {
        let file = SourceFile::new("f", "x".repeat(MAX_EXCERPT + 1));
        let error = Diagnostic::error("wrong").at(file.span(7..8));
        assert_eq!(as_text(&error, false), "error: f:1:8: wrong\n");
    }
}

//! What one visit to a unit has done, as the cache holds it.

use super::pass_messages::PassMessage;
use crate::{Diagnostic, Message, Optimization, Severity, SourceFile, Span};

const SEVERITIES: [Severity; 3] = [Severity::Remark, Severity::Warning, Severity::Error];
const OPTIMIZATIONS: [Option<Optimization>; 4] = [
    None,
    Some(Optimization::Applied),
    Some(Optimization::Missed),
    Some(Optimization::Analysis),
];

pub(super) struct Visit {
    /// The saved unit afterwards.
    pub(super) unit: Vec<u8>,
    pub(super) messages: Vec<PassMessage>,
    /// The passes whose forms it has afterwards.
    pub(super) forms: Vec<String>,
    /// The passes that changed it, each with whether it preserved what it declares.
    pub(super) changers: Vec<(String, bool)>,
    pub(super) changed_interface: bool,
}

impl Visit {
    pub(super) fn encode(&self) -> Vec<u8> {
        let mut out = Writer(Vec::new());
        out.bytes(&self.unit).number(self.changed_interface.into());
        out.list(&self.forms, |out, form| out.bytes(form));
        out.list(&self.changers, |out, (pass, kept)| {
            out.bytes(pass).number((*kept).into())
        });
        out.list(&self.messages, |out, message| match message {
            PassMessage::Diagnostic(diagnostic) => out.number(0).diagnostic(diagnostic),
            PassMessage::Count(pass, name, amount) => out
                .number(1)
                .bytes(&**pass)
                .bytes(&**name)
                .number(*amount as usize),
            PassMessage::Output(Message::Emitted(bytes)) => out.number(2).bytes(bytes),
            PassMessage::Output(Message::Printed(text) | Message::Diagnostic { text, .. }) => {
                out.number(3).bytes(text)
            }
        });
        out.0
    }

    pub(super) fn decode(bytes: &[u8]) -> Option<Self> {
        let mut from = Reader(bytes);
        Some(Self {
            unit: from.bytes()?.into(),
            changed_interface: from.number()? != 0,
            forms: from.list(Reader::text)?,
            changers: from.list(|from| Some((from.text()?, from.number()? != 0)))?,
            messages: from.list(|from| {
                Some(match from.number()? {
                    0 => PassMessage::Diagnostic(from.diagnostic()?.into()),
                    1 => PassMessage::Count(
                        from.text()?.into(),
                        from.text()?.into(),
                        from.number()? as u64,
                    ),
                    2 => PassMessage::Output(Message::Emitted(from.bytes()?.into())),
                    _ => PassMessage::Output(Message::Printed(from.text()?)),
                })
            })?,
        })
    }
}

struct Writer(Vec<u8>);

impl Writer {
    fn number(&mut self, number: usize) -> &mut Self {
        self.0.extend(number.to_le_bytes());
        self
    }

    fn bytes(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.number(bytes.as_ref().len()).0.extend(bytes.as_ref());
        self
    }

    fn list<T>(
        &mut self,
        items: &[T],
        write: impl for<'w> Fn(&'w mut Self, &T) -> &'w mut Self,
    ) -> &mut Self {
        items.iter().fold(self.number(items.len()), write)
    }

    fn diagnostic(&mut self, it: &Diagnostic) -> &mut Self {
        let severity = SEVERITIES.iter().position(|known| *known == it.severity);
        let sort = OPTIMIZATIONS
            .iter()
            .position(|known| *known == it.optimization);
        self.number(severity.unwrap_or(0)).number(sort.unwrap_or(0));
        self.bytes(&it.text).bytes(&*it.pass).bytes(&*it.unit);
        self.list(it.code.as_slice(), |out, code| out.bytes(code));
        self.list(it.span.as_slice(), Self::span);
        self.list(&it.notes, |out, note| {
            out.bytes(&note.text).list(note.span.as_slice(), Self::span)
        })
    }

    /// Of the file's text, only the lines that the span touches are kept.
    fn span(&mut self, span: &Span) -> &mut Self {
        let (text, (line, column)) = (span.file().text(), span.start());
        self.bytes(span.file().name()).number(line).number(column);
        self.list(span.bytes().as_slice(), |out, bytes| {
            let first = text[..bytes.start].rfind('\n').map_or(0, |at| at + 1);
            let last = text[bytes.end..]
                .find('\n')
                .map_or(text.len(), |at| bytes.end + at);
            out.number(first)
                .bytes(&text[first..last])
                .number(bytes.start)
                .number(bytes.end)
        })
    }
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn number(&mut self) -> Option<usize> {
        let bytes = self.0.split_off(..size_of::<usize>())?;
        Some(usize::from_le_bytes(bytes.try_into().ok()?))
    }

    fn bytes(&mut self) -> Option<&'a [u8]> {
        let length = self.number()?;
        self.0.split_off(..length)
    }

    fn text(&mut self) -> Option<String> {
        String::from_utf8(self.bytes()?.into()).ok()
    }

    fn list<T>(&mut self, read: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..self.number()?).map(|_| read(self)).collect()
    }

    fn diagnostic(&mut self) -> Option<Diagnostic> {
        let (severity, sort) = (
            SEVERITIES.get(self.number()?)?,
            OPTIMIZATIONS.get(self.number()?)?,
        );
        let mut it = Diagnostic::new(*severity, self.text()?);
        (it.optimization, it.pass, it.unit) = (*sort, self.text()?.into(), self.text()?.into());
        (it.code, it.span) = (self.list(Self::text)?.pop(), self.list(Self::span)?.pop());
        let notes = self.list(|from| Some((from.text()?, from.list(Self::span)?.pop())))?;
        Some((notes.into_iter()).fold(it, |it, (text, span)| it.with_note_at(span, text)))
    }

    fn span(&mut self) -> Option<Span> {
        let (name, line, column) = (self.text()?, self.number()?, self.number()?);
        let mut in_text = self.list(|from| {
            // Blanks stand for the earlier lines, so that the span has its old offsets and line.
            let (first, breaks) = (from.number()?, line.checked_sub(1)?);
            let text =
                " ".repeat(first.checked_sub(breaks)?) + &"\n".repeat(breaks) + &from.text()?;
            Some(SourceFile::new(&name, text).span(from.number()?..from.number()?))
        })?;
        Some(
            in_text
                .pop()
                .unwrap_or_else(|| Span::at(name, line, column)),
        )
    }
}

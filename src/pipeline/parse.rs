//! The parser of pipeline text: `opt`'s syntax, and lenient about what separates passes.

use std::sync::Arc;

use super::element::{Element, error_at};
use crate::{Error, ErrorKind, Result};

const MAX_BYTES: usize = 16 << 20;
const MAX_DEPTH: usize = 64;

pub(super) fn parse(text: &str) -> Result<Vec<Element>> {
    if text.len() > MAX_BYTES {
        let message = format!(
            "the pipeline is longer than the limit of {} MiB",
            MAX_BYTES >> 20
        );
        return Err(Error::of(ErrorKind::Pipeline, message));
    }
    let source: Arc<str> = text.trim_start_matches('\u{feff}').into();
    let mut parser = Parser {
        source: &source,
        at: 0,
    };
    let elements = parser.list(0)?;
    match parser.peek() {
        None => Ok(elements),
        Some(_) => Err(parser.error(parser.at, "this `)` closes nothing")),
    }
}

struct Parser<'a> {
    source: &'a Arc<str>,
    at: usize,
}

impl<'a> Parser<'a> {
    /// Reads elements up to a `)` or the end.
    fn list(&mut self, depth: usize) -> Result<Vec<Element>> {
        let mut elements = Vec::new();
        loop {
            self.take_while(|c| c.is_whitespace() || c == ',' || c == ';');
            match self.peek() {
                None | Some(')') => return Ok(elements),
                Some('#') => drop(self.take_while(|c| c != '\n' && c != '\r')),
                Some(_) => elements.push(self.element(depth)?),
            }
        }
    }

    fn element(&mut self, depth: usize) -> Result<Element> {
        let start = self.at;
        let name = self.take_while(|c| {
            !c.is_whitespace() && !matches!(c, ',' | ';' | '(' | ')' | '<' | '>' | '#')
        });
        if name.is_empty() {
            return Err(self.error(start, "expected the name of a pass"));
        }
        // LLVM has names such as `print<memoryssa><no-ensure-optimized-uses>`.
        let mut groups = Vec::new();
        while self.eat('<') {
            groups.push(self.params()?);
        }
        let params = (!groups.is_empty()).then(|| groups.join("><"));
        let params = params.filter(|params| !params.is_empty());
        let span = start..self.at;
        let nested = if self.eat('(') {
            Some(self.nested(depth + 1)?)
        } else {
            None
        };
        Ok(Element {
            name: name.into(),
            params,
            nested,
            source: self.source.clone(),
            span,
        })
    }

    fn nested(&mut self, depth: usize) -> Result<Vec<Element>> {
        let open = self.at - 1;
        if depth > MAX_DEPTH {
            return Err(self.error(
                open,
                &format!("this nests deeper than the limit of {MAX_DEPTH}"),
            ));
        }
        let elements = self.list(depth)?;
        if self.eat(')') {
            Ok(elements)
        } else {
            Err(self.error(open, "this `(` is never closed"))
        }
    }

    /// Reads up to the matching `>`, and drops the spaces around separators.
    fn params(&mut self) -> Result<String> {
        let open = self.at - 1;
        let (mut text, mut depth) = (String::new(), 1);
        loop {
            text += self.take_while(|c| !"<>;=\"".contains(c)).trim();
            let Some(next) = self.peek() else {
                return Err(self.error(open, "this `<` is never closed"));
            };
            self.at += 1;
            match next {
                '>' if depth == 1 => return Ok(text),
                '>' => depth -= 1,
                '<' if depth == MAX_DEPTH => {
                    let message = format!("this nests deeper than the limit of {MAX_DEPTH}");
                    return Err(self.error(self.at - 1, &message));
                }
                '<' => depth += 1,
                _ => {}
            }
            text.push(next);
            if next == '"' {
                text += self.rest_of_quotes()?;
            }
        }
    }

    fn rest_of_quotes(&mut self) -> Result<&'a str> {
        let (start, mut escaped) = (self.at, false);
        self.take_while(|c| {
            let inside = escaped || c != '"';
            escaped = !escaped && c == '\\';
            inside
        });
        if self.peek().is_none() {
            return Err(self.error(start - 1, "this quote is never closed"));
        }
        self.at += 1;
        Ok(&self.source[start..self.at])
    }

    /// Takes `wanted` if it is the next thing other than white space.
    fn eat(&mut self, wanted: char) -> bool {
        let rest = self.source[self.at..].trim_start().strip_prefix(wanted);
        rest.inspect(|rest| self.at = self.source.len() - rest.len())
            .is_some()
    }

    fn peek(&self) -> Option<char> {
        self.source[self.at..].chars().next()
    }

    fn take_while(&mut self, mut wanted: impl FnMut(char) -> bool) -> &'a str {
        let rest = &self.source[self.at..];
        let length = rest.find(|c| !wanted(c)).unwrap_or(rest.len());
        self.at += length;
        &rest[..length]
    }

    /// An error at the punctuation mark that is at `at`.
    fn error(&self, at: usize, message: &str) -> Error {
        error_at(self.source, at..at + 1, message)
    }
}

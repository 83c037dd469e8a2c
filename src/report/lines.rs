//! Splits a unit's text into lines, and each line into its shape and the numbers in it.
//!
//! Many IRs number their values as they print them, so removing one instruction renames all later
//! ones. `%7 = add i32 %5, 1` has the shape `%_ = add i32 %_, 1` and the numbers 7 and 5. Shapes
//! outlast such renumbering, and there are few of them.
//!
//! A line that comes from a known line of the source carries that at the end of its shape.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::packed::Packed;
use super::sources::{SourceLine, Sources};

/// Each sigil starts a series of numbers. In a shape, byte 1, 2 or 3 stands for one of them. A
/// label such as `7:` belongs to the first series.
const SIGILS: &[u8; 3] = b"%!#";
/// In a shape, this byte comes before the number of a source file, a colon and a line of it.
const SOURCE_MARK: u8 = 4;
const MAX_DIGITS: usize = 9;

/// A number of one of the series.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Number {
    pub(super) series: u8,
    pub(super) value: u32,
}

#[derive(Default)]
pub(super) struct Lines {
    pub(super) shapes: Vec<u32>,
    numbers: Vec<Number>,
    /// Where each line's numbers end.
    ends: Vec<u32>,
    /// A hash of each line's shape and of those of the lines that define its operands.
    pub(super) keys: Vec<u64>,
}

impl Lines {
    pub(super) fn numbers(&self, line: usize) -> &[Number] {
        let start = line.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.numbers[start as usize..self.ends[line] as usize]
    }
}

/// The distinct shapes, numbered as they are first met.
#[derive(Default)]
pub(super) struct Shapes {
    indices: FxHashMap<Box<[u8]>, u32>,
    traits: Vec<Traits>,
    /// One on each line.
    pub(super) stream: Packed,
    pub(super) sources: Sources,
}

/// What holds for each line of one shape. `page/versions.js` has the same two tests.
#[derive(Clone, Copy)]
struct Traits {
    /// The line defines its first number.
    defines: bool,
    /// The line opens a function, in which the numbers of values start again.
    opens_scope: bool,
}

impl Shapes {
    /// `origins` has, for each line of `text` in turn, the line of the source that it comes from.
    pub(super) fn split(&mut self, text: &str, origins: &[Option<SourceLine>]) -> Lines {
        let (mut lines, mut shape) = (Lines::default(), Vec::new());
        let (mut definitions, mut scopes, mut scope) = (FxHashMap::default(), Vec::new(), 0);
        let scoped =
            |scope: u32, number: Number| (number, if number.series == 0 { scope } else { 0 });
        for (at, line) in text.lines().enumerate() {
            let first = lines.numbers.len();
            mask(line.as_bytes(), &mut shape, &mut lines.numbers);
            if let Some(Some(origin)) = origins.get(at) {
                shape.push(SOURCE_MARK);
                shape.extend(format!("{}:{}", self.sources.add(origin), origin.1).bytes());
            }
            let index = self.index(&shape);
            let traits = self.traits[index as usize];
            scope += u32::from(traits.opens_scope);
            if traits.defines {
                definitions.insert(scoped(scope, lines.numbers[first]), index);
            }
            scopes.push(scope);
            lines.shapes.push(index);
            lines.ends.push(lines.numbers.len() as u32);
        }
        let key = |line: usize| {
            let definition = |&number: &Number| definitions.get(&scoped(scopes[line], number));
            let operands = lines.numbers(line).iter().filter_map(definition);
            let mix =
                |key: u64, &shape: &u32| key.wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ u64::from(shape);
            operands.fold(u64::from(lines.shapes[line]) + 1, mix)
        };
        lines.keys = (0..lines.shapes.len()).map(key).collect();
        lines
    }

    /// The words that follow an `@` in any line, quoted or not.
    pub(super) fn symbols(&self) -> BTreeSet<&str> {
        let shapes = self.indices.keys().filter(|shape| shape.contains(&b'@'));
        let starts =
            shapes.flat_map(|shape| str::from_utf8(shape).unwrap_or("").split('@').skip(1));
        let ends_word = |letter: char| !letter.is_alphanumeric() && !"_.$".contains(letter);
        starts
            .filter_map(|start| start.trim_start_matches('"').split(ends_word).next())
            .collect()
    }

    fn index(&mut self, shape: &[u8]) -> u32 {
        self.indices.get(shape).copied().unwrap_or_else(|| {
            let index = self.traits.len() as u32;
            let definers: [&[u8]; 4] = [b"%\x01 =", b"\x01:", b"!\x02 =", b"attributes #\x03 ="];
            let start = shape.trim_ascii_start();
            self.traits.push(Traits {
                defines: definers.iter().any(|definer| start.starts_with(definer)),
                opens_scope: start.len() == shape.len() && shape.ends_with(b"{"),
            });
            self.indices.insert(shape.into(), index);
            self.stream.bytes(shape);
            self.stream.bytes(b"\n");
            index
        })
    }
}

/// Puts the shape of `line` in `shape`, and appends its numbers. Quoted text is left alone.
fn mask(mut line: &[u8], shape: &mut Vec<u8>, numbers: &mut Vec<Number>) {
    shape.clear();
    if let Some((value, [b':', rest @ ..])) = number(line) {
        numbers.push(Number { series: 0, value });
        // The padding before a comment depends on the label's length.
        line = rest.trim_ascii_start();
        shape.extend(if line.len() < rest.len() {
            &b"\x01:  "[..]
        } else {
            b"\x01:"
        });
    }
    let mut is_quoted = false;
    while let Some(at) = line
        .iter()
        .position(|byte| matches!(byte, 1..=SOURCE_MARK | b'!' | b'"' | b'#' | b'%'))
    {
        let byte = line[at];
        shape.extend_from_slice(&line[..at]);
        line = &line[at + 1..];
        match byte {
            1..=SOURCE_MARK => shape.extend("\u{fffd}".bytes()),
            _ => shape.push(byte),
        }
        is_quoted ^= byte == b'"';
        if let Some(series) = SIGILS.iter().position(|&sigil| sigil == byte && !is_quoted)
            && let Some((value, rest)) = number(line)
        {
            let series = series as u8;
            numbers.push(Number { series, value });
            shape.push(series + 1);
            line = rest;
        }
    }
    shape.extend_from_slice(line);
}

/// The number that `text` starts with, if it is a whole word and prints back the same.
fn number(text: &[u8]) -> Option<(u32, &[u8])> {
    let (digits, rest) =
        text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
    let is_plain = matches!(digits, [b'0'] | [b'1'..=b'9', ..]) && digits.len() <= MAX_DIGITS;
    let goes_on = rest
        .first()
        .is_some_and(|&next| next.is_ascii_alphabetic() || b"._".contains(&next));
    let value = || {
        digits
            .iter()
            .fold(0, |value, digit| value * 10 + u32::from(digit - b'0'))
    };
    (is_plain && !goes_on).then(|| (value(), rest))
}

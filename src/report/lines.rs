//! Splits a unit's text into lines, and each line into its shape and the numbers in it.
//!
//! Many IRs number their values as they print them, so removing one instruction renames all later
//! ones. `%7 = add i32 %5, 1` has the shape `%_ = add i32 %_, 1` and the numbers 7 and 5. Shapes
//! outlast such renumbering, and there are few of them.

use rustc_hash::FxHashMap;

use super::packed::Packed;

/// Each sigil starts a series of numbers. In a shape, byte 1, 2 or 3 stands for one of them. A
/// label such as `7:` belongs to the first series.
const SIGILS: &[u8; 3] = b"%!#";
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
    /// Whether a line of each shape defines its first number.
    defines: Vec<bool>,
    /// One on each line.
    pub(super) stream: Packed,
}

impl Shapes {
    pub(super) fn split(&mut self, text: &str) -> Lines {
        let (mut lines, mut shape) = (Lines::default(), Vec::new());
        let mut definitions = FxHashMap::default();
        for line in text.lines() {
            let first = lines.numbers.len();
            mask(line.as_bytes(), &mut shape, &mut lines.numbers);
            let index = self.index(&shape);
            if self.defines[index as usize] {
                definitions.insert(lines.numbers[first], index);
            }
            lines.shapes.push(index);
            lines.ends.push(lines.numbers.len() as u32);
        }
        let key = |line: usize| {
            let operands = lines
                .numbers(line)
                .iter()
                .filter_map(|number| definitions.get(number));
            let mix =
                |key: u64, &shape: &u32| key.wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ u64::from(shape);
            operands.fold(u64::from(lines.shapes[line]) + 1, mix)
        };
        lines.keys = (0..lines.shapes.len()).map(key).collect();
        lines
    }

    fn index(&mut self, shape: &[u8]) -> u32 {
        self.indices.get(shape).copied().unwrap_or_else(|| {
            let index = self.defines.len() as u32;
            let start = shape.trim_ascii_start();
            self.defines
                .push(start.starts_with(b"%\x01 =") || start.starts_with(b"\x01:"));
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
        .position(|byte| matches!(byte, 1..=3 | b'!' | b'"' | b'#' | b'%'))
    {
        let byte = line[at];
        shape.extend_from_slice(&line[..at]);
        line = &line[at + 1..];
        match byte {
            1..=3 => shape.extend("\u{fffd}".bytes()),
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

//! A part of a module as bytes, with what its preamble says. See `shim/isolate/piece.h`.

use std::ops::Range;
use std::sync::Arc;

use passdag::Digest;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Environment,
    Header,
    Body,
    Notes,
}

/// What a header says of its global.
#[derive(Clone, Copy)]
pub enum Trait {
    Function = 1,
    Alias = 2,
    Defined = 4,
    /// A constant whose initializer passes may read.
    Foldable = 8,
    Local = 16,
    Private = 32,
    NeverInlined = 64,
    AlwaysInlined = 128,
}

pub struct Piece {
    pub bytes: Vec<u8>,
    pub digest: Digest,
    pub kind: Kind,
    /// The instructions in a body.
    pub size: usize,
    traits: usize,
    name: Range<usize>,
    uses: Vec<(Range<usize>, usize)>,
}

impl Piece {
    pub fn new(bytes: Vec<u8>) -> Arc<Self> {
        let mut cursor = Cursor(&bytes, 0);
        let kind = [Kind::Environment, Kind::Header, Kind::Body, Kind::Notes][cursor.number()];
        let (traits, size, name) = (cursor.number(), cursor.number(), cursor.text());
        let uses = (0..cursor.number()).map(|_| (cursor.text(), cursor.number()));
        Arc::new(Self {
            uses: uses.collect(),
            digest: Digest::of(&bytes),
            bytes,
            kind,
            size,
            traits,
            name,
        })
    }

    /// The name of a header's global, or of a body's first.
    pub fn name(&self) -> &[u8] {
        &self.bytes[self.name.clone()]
    }

    pub fn is(&self, wanted: Trait) -> bool {
        self.traits & wanted as usize != 0
    }

    /// The globals that it defines or uses, each with the number of direct calls to it.
    pub fn uses(&self) -> impl Iterator<Item = (&[u8], usize)> {
        (self.uses.iter()).map(|(name, calls)| (&self.bytes[name.clone()], *calls))
    }
}

/// The items of a job's result, each of which follows its length.
pub fn items(result: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut cursor = Cursor(result, 0);
    std::iter::from_fn(move || (cursor.1 < result.len()).then(|| &result[cursor.text()]))
}

struct Cursor<'a>(&'a [u8], usize);

impl Cursor<'_> {
    fn number(&mut self) -> usize {
        let mut value = 0;
        for shift in (0..).step_by(7) {
            let byte = self.0[self.1];
            self.1 += 1;
            value |= usize::from(byte & 127) << shift;
            if byte < 128 {
                break;
            }
        }
        value
    }

    fn text(&mut self) -> Range<usize> {
        let length = self.number();
        self.1 += length;
        self.1 - length..self.1
    }
}

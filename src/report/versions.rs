//! The versions of all units in the order of their making, and notes on those that are missing.

use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::align;
use super::lines::{Lines, Shapes};
use super::packed::Packed;
use super::sources::SourceLine;

/// No version is added past these sizes: compressed, and as the page must hold them.
const MAX_PACKED: usize = 9 << 20;
const MAX_UNPACKED: usize = 96 << 20;

/// Why there is an entry. `page/versions.js` has the same list.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Why {
    /// The unit is new, or no run can be blamed.
    Found,
    /// The run changed it.
    Changed,
    /// The run changed it, and said that it had not.
    Unreported,
    /// A run over its parent changed it.
    Parent,
    /// The run left it so when it failed.
    Failed,
    /// Runs over its children changed it.
    Children,
    /// The run changed it, but there was no time or room for the text.
    Missed,
    /// Its text is not kept from here on.
    TooLarge,
    /// Its IR has no printer.
    NoText,
    /// Its size changed, and its text is not kept.
    Resized,
    /// A run over its parent deleted it.
    Removed,
    /// It is the assembly of the unit of the same name.
    Assembly,
}

#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub(super) unit: usize,
    pub(super) why: Why,
    pub(super) run: Option<u64>,
    /// How many events came before it.
    pub(super) at: u64,
    /// The unit's [size](crate::Unit::size).
    pub(super) size: Option<u64>,
}

#[derive(Default)]
pub(super) struct Versions {
    shapes: Shapes,
    stream: Packed,
    latest: FxHashMap<usize, Lines>,
    /// The latest entry in which a unit had a fingerprint.
    seen: FxHashMap<(usize, u64), u64>,
    entries: u64,
    at: u64,
    /// Some pass's word that it changed nothing went unchecked.
    pub(super) is_trusting: bool,
}

impl Versions {
    pub(super) fn add(
        &mut self,
        entry: Entry,
        text: &str,
        origins: &[Option<SourceLine>],
        fingerprint: Option<u64>,
    ) {
        let new = self.shapes.split(text, origins);
        let latest = self.latest.entry(entry.unit).or_default();
        let edits = align::edits(latest, &new);
        *latest = new;
        let twin = fingerprint.and_then(|hash| self.seen.insert((entry.unit, hash), self.entries));
        self.write(entry, twin, &edits);
    }

    /// Adds an entry that has no text.
    pub(super) fn note(&mut self, entry: Entry) {
        self.write(entry, None, &[]);
    }

    fn write(&mut self, entry: Entry, twin: Option<u64>, edits: &[u8]) {
        let optional = |number: Option<u64>| number.map_or(0, |number| number + 1);
        let since = entry.at - std::mem::replace(&mut self.at, entry.at);
        let (unit, why, length) = (entry.unit as u64, entry.why as u64, edits.len() as u64);
        self.stream.numbers(&[
            unit,
            why,
            optional(entry.run),
            since,
            optional(twin),
            optional(entry.size),
            length,
        ]);
        self.stream.bytes(edits);
        self.entries += 1;
    }

    pub(super) fn has_sources(&self) -> bool {
        !self.shapes.sources.is_empty()
    }

    /// How many entries there are.
    pub(super) fn len(&self) -> u64 {
        self.entries
    }

    pub(super) fn is_full(&self) -> bool {
        let (shapes, edits) = (self.shapes.stream.sizes(), self.stream.sizes());
        shapes.0 + edits.0 >= MAX_PACKED || shapes.1 + edits.1 >= MAX_UNPACKED
    }

    /// The number of the latest entry in which `unit` had this fingerprint.
    pub(super) fn find(&self, unit: usize, fingerprint: u64) -> Option<u64> {
        self.seen.get(&(unit, fingerprint)).copied()
    }

    /// `read` gives the text of a source file, and `title` the readable name of a symbol.
    pub(super) fn into_json(
        self,
        read: impl Fn(&str) -> Option<String>,
        title: impl Fn(&str) -> Option<String>,
    ) -> Value {
        let mut symbols = Packed::default();
        for symbol in self.shapes.symbols() {
            if let Some(title) = title(symbol) {
                symbols.bytes(format!("{symbol}\n{title}\n").as_bytes());
            }
        }
        json!({
            "symbols": symbols.into_base64(),
            "full": self.is_full(),
            "sources": self.shapes.sources.into_json(read),
            "trusting": self.is_trusting,
            "shapes": self.shapes.stream.into_base64(),
            "stream": self.stream.into_base64(),
        })
    }
}

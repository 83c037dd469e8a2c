//! The globals of a module as pieces, which any thread can read.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::piece::{Piece, Trait};
use crate::ir::isolate::{Facts, Obstacle, Original};

/// A job does not get the initializer of a constant that takes more bytes than this.
const MAX_CONSTANT: usize = 256 << 10;

/// One version of a global.
#[derive(Clone)]
pub struct Symbol {
    pub header: Arc<Piece>,
    /// For a constant or an alias, and for a function in the inliner's walk.
    pub body: Option<Arc<Piece>>,
}

pub struct Program {
    pub environment: Arc<Piece>,
    /// In the module's order.
    pub symbols: Vec<Symbol>,
    pub facts: Vec<Facts>,
    /// The places of the globals that every optimizing job must know of.
    pub shadowing: Vec<usize>,
    places: FxHashMap<Box<[u8]>, usize>,
}

impl Program {
    /// Reads all headers, and the bodies of those globals whose header is `wanted`.
    pub fn read(original: &mut Original<'_>, wanted: fn(&Piece) -> bool) -> Result<Self, Obstacle> {
        let (mut symbols, mut all_facts) = (Vec::new(), Vec::new());
        for (place, (header, facts)) in original.symbols()?.into_iter().enumerate() {
            let header = Piece::new(header);
            let body = wanted(&header).then(|| original.bodies(&[place]));
            let fits = |body: &Vec<u8>| !header.is(Trait::Foldable) || body.len() <= MAX_CONSTANT;
            let body = body.transpose()?.filter(fits).map(Piece::new);
            symbols.push(Symbol { header, body });
            all_facts.push(facts);
        }
        let names = symbols.iter().map(|symbol| symbol.header.name().into());
        let places = 0..symbols.len();
        Ok(Self {
            environment: Piece::new(original.environment()?),
            shadowing: places.filter(|&at| all_facts[at].shadows_library).collect(),
            places: names.zip(0..).collect(),
            symbols,
            facts: all_facts,
        })
    }

    pub fn place(&self, name: &[u8]) -> Option<usize> {
        self.places.get(name).copied()
    }

    pub fn header(&self, place: usize) -> &Arc<Piece> {
        &self.symbols[place].header
    }

    pub fn has_code(&self, place: usize) -> bool {
        is_code(self.header(place))
    }

    /// The places of the functions that have a body.
    pub fn functions(&self) -> impl Iterator<Item = usize> {
        (0..self.symbols.len()).filter(|&place| self.has_code(place))
    }

    /// The places of the globals that one of its own pieces uses, with the number of calls.
    pub fn used_by<'a>(&'a self, piece: &'a Piece) -> impl Iterator<Item = (usize, usize)> + 'a {
        (piece.uses()).filter_map(|(name, calls)| Some((self.place(name)?, calls)))
    }

    /// What `body` uses, and what the constants and aliases among that use in turn. Each comes once,
    /// with whether a job on `body` gets its body too.
    pub fn reached_from(&self, body: &Piece) -> Vec<(usize, bool)> {
        let mut seen = FxHashSet::default();
        let mut reached = Vec::new();
        let mut add = |reached: &mut Vec<_>, piece: &Piece, depth: usize| {
            for (place, _) in self.used_by(piece) {
                if seen.insert(place) {
                    reached.push((place, depth));
                }
            }
        };
        add(&mut reached, body, 0);
        let mut found = Vec::new();
        while let Some(&(place, depth)) = reached.get(found.len()) {
            let symbol = &self.symbols[place];
            let data = symbol.body.as_ref().filter(|_| symbol.is_read_at(depth));
            data.inspect(|data| add(&mut reached, data, depth + 1));
            found.push((place, data.is_some()));
        }
        found
    }
}

impl Symbol {
    /// Whether a job gets the initializer or the target of this global, which is `depth` constants
    /// away from a function's code.
    pub fn is_read_at(&self, depth: usize) -> bool {
        // That is enough for a table of records that point to strings.
        const MAX_DEPTH: usize = 2;
        self.header.is(Trait::Alias) || (self.header.is(Trait::Foldable) && depth <= MAX_DEPTH)
    }
}

pub fn is_code(header: &Piece) -> bool {
    header.is(Trait::Function) && header.is(Trait::Defined)
}

/// Whether passes on a function may look into this global, which is no function.
pub fn is_data(header: &Piece) -> bool {
    header.is(Trait::Foldable) || header.is(Trait::Alias)
}

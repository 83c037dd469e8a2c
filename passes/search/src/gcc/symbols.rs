//! Notices lost behaviour in what GCC has compiled, where only the object can tell.

use std::collections::{BTreeMap, BTreeSet};

use object::{Object, ObjectSymbol, SymbolKind};

/// An exported function of at least this many bytes may not shrink to an eighth.
const LARGE: u64 = 128;

/// What an object or a program needs from outside, and what it offers.
#[derive(Default)]
pub(super) struct Symbols {
    imports: BTreeSet<String>,
    /// Each exported function, with its size.
    exports: BTreeMap<String, u64>,
}

impl Symbols {
    pub(super) fn of(bytes: &[u8]) -> Self {
        let mut symbols = Self::default();
        let file = object::File::parse(bytes).ok();
        for symbol in file
            .iter()
            .flat_map(|file| file.symbols())
            .filter(|symbol| symbol.is_global())
        {
            let name = symbol.name().unwrap_or_default();
            // GCC itself adds, removes and exchanges calls to these.
            let prefixes = [
                "_GLOBAL_", "__", "mem", "str", "put", "fput", "fwrite", "printf", "fprintf",
            ];
            if symbol.is_undefined() && !prefixes.iter().any(|prefix| name.starts_with(prefix)) {
                symbols.imports.insert(name.into());
            } else if symbol.kind() == SymbolKind::Text
                && symbol.is_definition()
                && !symbol.is_weak()
            {
                symbols.exports.insert(name.into(), symbol.size());
            }
        }
        symbols
    }

    /// What `candidate` has lost, as a sentence. It is `saved` bytes smaller in all.
    pub(super) fn lost_in(&self, candidate: &Self, saved: u64) -> Option<String> {
        let import = self.imports.difference(&candidate.imports).next();
        let import = import.map(|name| format!("nothing uses `{name}` any more"));
        import.or_else(|| {
            self.exports.iter().find_map(|(name, &before)| {
                let after = candidate.exports.get(name).copied().unwrap_or(0);
                // Code that has only moved to another function saves nothing in all.
                let is_gone = before >= LARGE && after <= before / 8 && saved >= before / 2;
                is_gone.then(|| format!("`{name}` has shrunk from {before} bytes to {after}"))
            })
        })
    }
}

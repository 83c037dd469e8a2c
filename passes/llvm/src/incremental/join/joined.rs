//! The sections and symbols of the joined object, before they have their final numbers.

use std::borrow::Cow;

use object::elf;
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Joined<'a> {
    pub os_abi: u8,
    pub sections: Vec<Section<'a>>,
    pub groups: Vec<Group>,
    pub symbols: Vec<Symbol<'a>>,
    /// The symbols whose addresses are significant, if the objects say which.
    pub significant: Option<Vec<usize>>,
    /// The symbols that were global in their parts, by name.
    pub globals: FxHashMap<&'a [u8], usize>,
    /// The sections that others may be appended to, by name, type, flags and size of entries.
    pub shared: FxHashMap<(&'a [u8], u32, u64, u64), usize>,
    /// The groups of which a linker keeps one copy, by their signatures.
    pub comdats: FxHashMap<&'a [u8], usize>,
}

#[derive(Default)]
pub struct Section<'a> {
    pub name: &'a [u8],
    pub kind: u32,
    pub flags: u64,
    pub alignment: u64,
    pub entry_size: u64,
    pub size: u64,
    /// It stays empty in a section that takes no room in the file.
    pub bytes: Vec<u8>,
    /// The section that it is kept and ordered with.
    pub link: Option<usize>,
    pub group: Option<usize>,
    pub relocations: Vec<Relocation>,
    /// Its own symbol, once a relocation needs that.
    pub symbol: Option<usize>,
    /// In a section of debug strings: where each is.
    pub strings: FxHashMap<&'a [u8], u64>,
}

pub struct Group {
    pub flags: u32,
    pub signature: usize,
}

pub struct Relocation {
    pub offset: u64,
    pub symbol: Option<usize>,
    pub kind: u32,
    pub addend: i64,
}

#[derive(Clone, Default)]
pub struct Symbol<'a> {
    pub name: Cow<'a, [u8]>,
    pub binding: u8,
    pub kind: u8,
    pub other: u8,
    pub place: Place,
    pub value: u64,
    pub size: u64,
    /// Whether it is written only if something refers to it.
    pub is_private: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Place {
    #[default]
    Undefined,
    Section(usize),
    Group(usize),
    /// An index with a meaning of its own, such as `SHN_ABS`.
    Special(u16),
}

impl<'a> Joined<'a> {
    pub fn add_symbol(&mut self, symbol: Symbol<'a>) -> usize {
        self.symbols.push(symbol);
        self.symbols.len() - 1
    }

    /// Adds a definition of a global symbol, or a use of one.
    pub fn add_global(&mut self, name: &'a [u8], symbol: Symbol<'a>) -> Result<usize, String> {
        let Some(&number) = self.globals.get(name) else {
            self.globals.insert(name, self.symbols.len());
            return Ok(self.add_symbol(symbol));
        };
        let old = &mut self.symbols[number];
        match (old.place, symbol.place) {
            (Place::Undefined, Place::Undefined) => {
                // Only a part that declares the symbol knows more of it than its name.
                old.binding = old.binding.max(symbol.binding);
                (old.kind, old.other) = (old.kind.max(symbol.kind), old.other.max(symbol.other));
            }
            (Place::Undefined, _) => *old = symbol,
            (_, Place::Undefined) => {}
            _ => return Err(format!("two define `{}`", String::from_utf8_lossy(name))),
        }
        Ok(number)
    }

    pub fn section_symbol(&mut self, section: usize) -> usize {
        let known = self.sections[section].symbol;
        let number = known.unwrap_or_else(|| {
            self.add_symbol(Symbol {
                kind: elf::STT_SECTION,
                place: Place::Section(section),
                ..Symbol::default()
            })
        });
        *self.sections[section].symbol.insert(number)
    }

    pub fn localize(&mut self, name: &[u8], is_private: bool) -> Result<(), String> {
        let found = self.globals.get(name).map(|&at| &mut self.symbols[at]);
        match found {
            // Such a global holds data for LLVM, as `llvm.used` does.
            None => {}
            Some(symbol) if symbol.place == Place::Undefined => {
                return Err(format!("none defines `{}`", String::from_utf8_lossy(name)));
            }
            Some(symbol) => {
                (symbol.binding, symbol.other) = (elf::STB_LOCAL, elf::STV_DEFAULT);
                symbol.is_private = is_private;
                if is_private {
                    symbol.name = [b".L", name].concat().into();
                }
            }
        }
        Ok(())
    }

    /// Defines each `NAME$local`, by which a part reaches this object's `NAME` even if another
    /// library has one too.
    pub fn define_local_aliases(&mut self) {
        for (name, &alias) in &self.globals {
            let target = name.strip_suffix(b"$local");
            if let Some(&target) = target.and_then(|name| self.globals.get(name))
                && self.symbols[alias].place == Place::Undefined
            {
                self.symbols[alias] = Symbol {
                    name: [b".L", *name].concat().into(),
                    binding: elf::STB_LOCAL,
                    other: elf::STV_DEFAULT,
                    is_private: true,
                    ..self.symbols[target].clone()
                };
            }
        }
    }
}

//! Adds one part's object to the joined one.

use object::read::elf::{FileHeader, SectionHeader, SectionTable, Sym, SymbolTable};
use object::{LittleEndian as LE, SectionIndex, SymbolIndex, elf};
use rustc_hash::FxHashMap;

use super::joined::{Group, Joined, Place, Relocation, Section, Symbol};

type Header = elf::FileHeader64<LE>;
type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// `SHT_LLVM_ADDRSIG` of `llvm/BinaryFormat/ELF.h`.
pub const SHT_LLVM_ADDRSIG: u32 = 0x6fff_4c03;
/// `nop`.
const CODE_PADDING: u8 = 0x90;

/// Where a section of the part has gone.
#[derive(Clone, Default)]
enum Fate {
    /// It is a copy of an earlier part's, or describes the part itself.
    #[default]
    Dropped,
    Appended(usize, u64),
    /// Each of its strings has moved from the first offset to the second.
    Scattered(usize, Vec<(u64, u64)>),
    Group(usize),
}

impl Fate {
    /// The section and the offset that `offset` has now.
    fn locate(&self, offset: u64) -> Option<(usize, u64)> {
        match self {
            Self::Appended(section, start) => Some((*section, start.wrapping_add(offset))),
            Self::Scattered(section, moves) => {
                let after = moves.partition_point(|&(old, _)| old <= offset);
                let (old, new) = moves[after.checked_sub(1)?];
                Some((*section, new + (offset - old)))
            }
            _ => None,
        }
    }
}

struct Part<'a, 'j> {
    joined: &'j mut Joined<'a>,
    bytes: &'a [u8],
    sections: SectionTable<'a, Header>,
    symbols: SymbolTable<'a, Header>,
    fates: Vec<Fate>,
    /// The number of each symbol in the joined object, but for those of sections.
    numbers: Vec<Option<usize>>,
}

pub fn add<'a>(joined: &mut Joined<'a>, bytes: &'a [u8]) -> Result<()> {
    let header = Header::parse(bytes)?;
    joined.os_abi = joined.os_abi.max(header.e_ident.os_abi);
    let sections = header.sections(LE, bytes)?;
    let mut part = Part {
        joined,
        bytes,
        symbols: sections.symbols(LE, bytes, elf::SHT_SYMTAB)?,
        fates: vec![Fate::Dropped; sections.len()],
        numbers: Vec::new(),
        sections,
    };
    let groups = part.groups()?;
    part.contents(&groups)?;
    part.symbols()?;
    part.references()
}

impl<'a> Part<'a, '_> {
    /// For each section that is in a group: that group, or `None` if an earlier part has it.
    fn groups(&mut self) -> Result<FxHashMap<usize, Option<usize>>> {
        let mut groups = FxHashMap::default();
        for (index, section) in self.sections.enumerate() {
            let Some((flags, members)) = section.group(LE, self.bytes)? else {
                continue;
            };
            let signature = self
                .symbols
                .symbol(SymbolIndex(section.sh_info(LE) as usize))?;
            let (name, number) = (
                self.symbols.symbol_name(LE, signature)?,
                self.joined.groups.len(),
            );
            let is_comdat = flags & elf::GRP_COMDAT != 0 && !name.is_empty();
            let is_new = !is_comdat || *self.joined.comdats.entry(name).or_insert(number) == number;
            if is_new {
                self.fates[index.0] = Fate::Group(number);
                self.joined.groups.push(Group {
                    flags,
                    signature: 0,
                });
            }
            let members = members.iter().map(|member| member.get(LE) as usize);
            groups.extend(members.map(|member| (member, is_new.then_some(number))));
        }
        Ok(groups)
    }

    fn contents(&mut self, groups: &FxHashMap<usize, Option<usize>>) -> Result<()> {
        let mut namesakes: FxHashMap<&[u8], usize> = FxHashMap::default();
        for section in self.sections.iter() {
            let is_alone = section.sh_flags(LE) & u64::from(elf::SHF_GROUP) == 0;
            *namesakes
                .entry(self.sections.section_name(LE, section)?)
                .or_default() += usize::from(is_alone);
        }
        for (index, header) in self.sections.enumerate() {
            let (name, kind) = (self.sections.section_name(LE, header)?, header.sh_type(LE));
            let group = match (kind, groups.get(&index.0)) {
                (elf::SHT_REL | elf::SHT_CREL, _) => return Err("one has other relocations".into()),
                (elf::SHT_NULL | elf::SHT_SYMTAB | elf::SHT_SYMTAB_SHNDX | elf::SHT_STRTAB, _)
                | (elf::SHT_RELA | elf::SHT_GROUP | SHT_LLVM_ADDRSIG, _)
                | (_, Some(None)) => continue,
                (_, group) => group.copied().flatten(),
            };
            let (flags, entry_size) = (header.sh_flags(LE), header.sh_entsize(LE));
            let is_linked = flags & u64::from(elf::SHF_LINK_ORDER) != 0;
            if flags & u64::from(elf::SHF_COMPRESSED) != 0
                || (header.sh_link(LE) != 0 && !is_linked)
            {
                return Err(
                    format!("one has the section `{}`", String::from_utf8_lossy(name)).into(),
                );
            }
            // A linker looks at one note about the stack, which any part may make executable.
            let is_stack_note = name == b".note.GNU-stack";
            let key = (
                name,
                kind,
                if is_stack_note { 0 } else { flags },
                entry_size,
            );
            let is_shared = group.is_none() && !is_linked && namesakes[name] == 1;
            let next = self.joined.sections.len();
            let number = match is_shared {
                true => *self.joined.shared.entry(key).or_insert(next),
                false => next,
            };
            if number == next {
                self.joined.sections.push(Section {
                    name,
                    kind,
                    entry_size,
                    group,
                    ..Section::default()
                });
            } else if name == b".note.gnu.property" {
                // It follows from the module's flags, so all parts have the same.
                continue;
            }
            let section = &mut self.joined.sections[number];
            section.flags |= flags;
            let alignment = header.sh_addralign(LE).max(1);
            section.alignment = section.alignment.max(alignment);
            let bytes = header.data(LE, self.bytes)?;
            self.fates[index.0] = match name {
                b".debug_str" | b".debug_line_str" => {
                    Fate::Scattered(number, section.intern(bytes))
                }
                _ => Fate::Appended(
                    number,
                    section.append(bytes, header.sh_size(LE), alignment)?,
                ),
            };
        }
        Ok(())
    }

    fn symbols(&mut self) -> Result<()> {
        let is_first = self.joined.symbols.is_empty();
        for (index, read) in self.symbols.enumerate() {
            let name = self.symbols.symbol_name(LE, read)?;
            let mut symbol = Symbol {
                name: name.into(),
                binding: read.st_bind(),
                kind: read.st_type(),
                other: read.st_other(),
                value: read.st_value(LE),
                size: read.st_size(LE),
                ..Symbol::default()
            };
            match self
                .symbols
                .symbol_section(LE, read, index)?
                .map(|at| &self.fates[at.0])
            {
                None if read.is_undefined(LE) => {}
                None => symbol.place = Place::Special(read.st_shndx(LE)),
                Some(Fate::Group(group)) => symbol.place = Place::Group(*group),
                Some(fate) => match fate.locate(symbol.value) {
                    Some((section, value)) => {
                        (symbol.place, symbol.value) = (Place::Section(section), value)
                    }
                    None => (symbol.value, symbol.size) = (0, 0),
                },
            }
            let number = match symbol.kind {
                elf::STT_SECTION => None,
                elf::STT_FILE if !is_first => None,
                _ if !read.is_local() => Some(self.joined.add_global(name, symbol)?),
                _ if symbol.place == Place::Undefined => None,
                _ => Some(self.joined.add_symbol(symbol)),
            };
            self.numbers.push(number);
        }
        Ok(())
    }

    /// The symbol and the addend that stand for these in the joined object.
    fn target(&mut self, index: usize, addend: i64) -> Result<(usize, i64)> {
        if let Some(&Some(number)) = self.numbers.get(index) {
            return Ok((number, addend));
        }
        let symbol = self.symbols.symbol(SymbolIndex(index))?;
        let section = self
            .symbols
            .symbol_section(LE, symbol, SymbolIndex(index))?;
        let place = section.and_then(|at| self.fates[at.0].locate(addend as u64));
        let (section, offset) = place.ok_or("one refers to a section that another has too")?;
        Ok((self.joined.section_symbol(section), offset as i64))
    }

    /// Takes over all that refers to symbols or to other sections.
    fn references(&mut self) -> Result<()> {
        for (index, header) in self.sections.enumerate() {
            let info = header.sh_info(LE) as usize;
            if let Some((relocations, _)) = header.rela(LE, self.bytes)? {
                let Some((section, start)) = self.fates[info].locate(0) else {
                    continue;
                };
                for read in relocations {
                    let (symbol, addend) = (read.r_sym(LE, false), read.r_addend.get(LE));
                    let target = (symbol != 0).then(|| self.target(symbol as usize, addend));
                    let target = target.transpose()?;
                    self.joined.sections[section].relocations.push(Relocation {
                        offset: start + read.r_offset.get(LE),
                        kind: read.r_type(LE, false),
                        symbol: target.map(|(symbol, _)| symbol),
                        addend: target.map_or(addend, |(_, addend)| addend),
                    });
                }
            } else if header.sh_type(LE) == SHT_LLVM_ADDRSIG {
                let mut list = object::Bytes(header.data(LE, self.bytes)?);
                let mut significant = self.joined.significant.take().unwrap_or_default();
                while let Ok(symbol) = list.read_uleb128() {
                    significant.push(self.target(symbol as usize, 0)?.0);
                }
                self.joined.significant = Some(significant);
            } else if let Fate::Group(group) = self.fates[index.0] {
                self.joined.groups[group].signature = self.target(info, 0)?.0;
            } else if let (Fate::Appended(section, _), SectionIndex(link @ 1..)) =
                (&self.fates[index.0], header.link(LE))
            {
                let (linked, _) = self.fates[link]
                    .locate(0)
                    .ok_or("one links a lost section")?;
                self.joined.sections[*section].link = Some(linked);
            }
        }
        Ok(())
    }
}

impl<'a> Section<'a> {
    /// Adds a part's section at the end, and gives its offset.
    fn append(&mut self, bytes: &[u8], size: u64, alignment: u64) -> Result<u64> {
        let start = self.size.next_multiple_of(alignment);
        // An unwinder takes zeros for the end of the table.
        if start != self.size && self.name.ends_with(b"_frame") {
            return Err("the frames of one do not end on a boundary".into());
        }
        if self.kind != elf::SHT_NOBITS {
            let is_code = self.flags & u64::from(elf::SHF_EXECINSTR) != 0;
            (self.bytes).resize(start as usize, if is_code { CODE_PADDING } else { 0 });
            self.bytes.extend(bytes);
        }
        self.size = start + size;
        Ok(start)
    }

    /// Adds the strings that it does not have yet, and gives the old and the new offset of each.
    fn intern(&mut self, bytes: &'a [u8]) -> Vec<(u64, u64)> {
        let (mut moves, mut old) = (Vec::new(), 0);
        for string in bytes.split_inclusive(|&byte| byte == 0) {
            let new = *self.strings.entry(string).or_insert(self.size);
            if new == self.size {
                self.bytes.extend(string);
                self.size += string.len() as u64;
            }
            moves.push((old, new));
            old += string.len() as u64;
        }
        moves
    }
}

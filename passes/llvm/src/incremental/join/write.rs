//! Lays the joined object out as a file.
//!
//! The sections are numbered in this order: groups, contents, relocations, and then the tables.

use object::{LittleEndian as LE, U16, U32, U64, bytes_of, elf};

use super::joined::{Joined, Place};
use super::read::SHT_LLVM_ADDRSIG;

const HEADER: usize = size_of::<elf::FileHeader64<LE>>();

/// The file so far.
struct File {
    bytes: Vec<u8>,
    headers: Vec<elf::SectionHeader64<LE>>,
    /// The names of both sections and symbols.
    strings: Vec<u8>,
}

/// The fields of a section's header that do not follow from its name and its bytes.
#[derive(Clone, Copy, Default)]
struct Shape {
    kind: u32,
    flags: u64,
    link: u32,
    info: u32,
    alignment: u64,
    entry_size: u64,
}

pub fn write(joined: &Joined<'_>) -> Vec<u8> {
    let section_number = |section: usize| (1 + joined.groups.len() + section) as u32;
    let sections = || joined.sections.iter().enumerate();
    let relocated = || sections().filter(|(_, section)| !section.relocations.is_empty());
    let first_relocations = section_number(joined.sections.len());
    let symbol_table = first_relocations + relocated().count() as u32;
    let (order, locals) = symbol_order(joined);
    let mut numbers = vec![0; joined.symbols.len()];
    (order.iter().zip(1..)).for_each(|(&symbol, number)| numbers[symbol] = number);

    let mut file = File {
        bytes: vec![0; HEADER],
        headers: Vec::new(),
        strings: vec![0],
    };
    file.add(b"", &[], Shape::default());
    let table = |kind, entry_size: u64| Shape {
        kind,
        link: symbol_table,
        alignment: entry_size.clamp(1, 8),
        entry_size,
        ..Shape::default()
    };

    let mut groups = Vec::from_iter(joined.groups.iter().map(|group| vec![group.flags]));
    let contents = sections().map(|(at, section)| (section, section_number(at)));
    let relocations = relocated()
        .map(|(_, section)| section)
        .zip(first_relocations..);
    for (section, number) in contents.chain(relocations) {
        section.group.inspect(|&group| groups[group].push(number));
    }
    for (group, words) in joined.groups.iter().zip(groups) {
        let bytes = Vec::from_iter(words.into_iter().flat_map(u32::to_le_bytes));
        let info = numbers[group.signature];
        file.add(
            b".group",
            &bytes,
            Shape {
                info,
                ..table(elf::SHT_GROUP, 4)
            },
        );
    }
    for section in &joined.sections {
        let shape = Shape {
            kind: section.kind,
            flags: section.flags,
            link: section.link.map_or(0, section_number),
            info: 0,
            alignment: section.alignment,
            entry_size: section.entry_size,
        };
        (file.add(section.name, &section.bytes, shape).sh_size).set(LE, section.size);
    }
    for (at, section) in relocated() {
        let mut bytes = Vec::with_capacity(24 * section.relocations.len());
        for relocation in &section.relocations {
            let symbol = relocation.symbol.map_or(0, |symbol| numbers[symbol]);
            bytes.extend_from_slice(bytes_of(&elf::Rela64 {
                r_offset: U64::new(LE, relocation.offset),
                r_info: elf::Rela64::r_info(LE, false, symbol, relocation.kind),
                r_addend: object::I64::new(LE, relocation.addend),
            }));
        }
        let shape = Shape {
            flags: u64::from(elf::SHF_INFO_LINK) | section.flags & u64::from(elf::SHF_GROUP),
            info: section_number(at),
            ..table(elf::SHT_RELA, 24)
        };
        file.add(&[b".rela", section.name].concat(), &bytes, shape);
    }

    let (mut symbols, mut indexes) = (vec![0; 24], vec![0; 4]);
    for symbol in order.iter().map(|&symbol| &joined.symbols[symbol]) {
        let (short, long) = match symbol.place {
            Place::Undefined => (elf::SHN_UNDEF, 0),
            Place::Special(index) => (index, 0),
            Place::Section(section) => escaped(section_number(section)),
            Place::Group(group) => escaped(1 + group as u32),
        };
        indexes.extend(long.to_le_bytes());
        symbols.extend_from_slice(bytes_of(&elf::Sym64 {
            st_name: U32::new(LE, file.string(&symbol.name)),
            st_info: symbol.binding << 4 | symbol.kind,
            st_other: symbol.other,
            st_shndx: U16::new(LE, short),
            st_value: U64::new(LE, symbol.value),
            st_size: U64::new(LE, symbol.size),
        }));
    }
    let has_long_indexes = symbol_table >= elf::SHN_LORESERVE.into();
    let shape = Shape {
        link: symbol_table
            + 1
            + u32::from(has_long_indexes)
            + u32::from(joined.significant.is_some()),
        info: 1 + locals as u32,
        ..table(elf::SHT_SYMTAB, 24)
    };
    file.add(b".symtab", &symbols, shape);
    if has_long_indexes {
        file.add(b".symtab_shndx", &indexes, table(elf::SHT_SYMTAB_SHNDX, 4));
    }
    if let Some(significant) = &joined.significant {
        let list = Vec::from_iter(significant.iter().map(|&symbol| numbers[symbol]));
        let flags = elf::SHF_EXCLUDE.into();
        file.add(
            b".llvm_addrsig",
            &leb128(list),
            Shape {
                flags,
                ..table(SHT_LLVM_ADDRSIG, 0)
            },
        );
    }
    file.finish(joined.os_abi)
}

/// The symbols to write, and how many of the first are local.
fn symbol_order(joined: &Joined<'_>) -> (Vec<usize>, usize) {
    let mut is_kept = Vec::from_iter(joined.symbols.iter().map(|symbol| !symbol.is_private));
    let relocations = joined.sections.iter().flat_map(|it| &it.relocations);
    let signatures = joined.groups.iter().map(|group| group.signature);
    let used = relocations.filter_map(|it| it.symbol).chain(signatures);
    used.for_each(|symbol| is_kept[symbol] = true);
    let kept = (0..is_kept.len()).filter(|&symbol| is_kept[symbol]);
    let (mut order, globals): (Vec<_>, Vec<_>) =
        kept.partition(|&symbol| joined.symbols[symbol].binding == elf::STB_LOCAL);
    let locals = order.len();
    order.extend(globals);
    (order, locals)
}

/// A section's number as a field of 16 bits, and as the entry that it sends a reader to.
fn escaped(number: u32) -> (u16, u32) {
    match u16::try_from(number) {
        Ok(short) if short < elf::SHN_LORESERVE => (short, 0),
        _ => (elf::SHN_XINDEX, number),
    }
}

/// The distinct numbers other than 0, in ULEB128.
fn leb128(mut numbers: Vec<u32>) -> Vec<u8> {
    numbers.sort_unstable();
    numbers.dedup();
    let mut bytes = Vec::new();
    for mut rest in numbers {
        while rest > 0 {
            bytes.push(rest as u8 & 127 | if rest > 127 { 128 } else { 0 });
            rest >>= 7;
        }
    }
    bytes
}

impl File {
    fn string(&mut self, name: &[u8]) -> u32 {
        if name.is_empty() {
            return 0;
        }
        self.strings.extend(name.iter().chain(&[0]));
        (self.strings.len() - name.len() - 1) as u32
    }

    fn add(&mut self, name: &[u8], bytes: &[u8], shape: Shape) -> &mut elf::SectionHeader64<LE> {
        let alignment = shape.alignment.clamp(1, 64) as usize;
        let start = self.bytes.len().next_multiple_of(alignment);
        self.bytes.resize(start, 0);
        self.bytes.extend(bytes);
        let header = elf::SectionHeader64 {
            sh_name: U32::new(LE, self.string(name)),
            sh_type: U32::new(LE, shape.kind),
            sh_flags: U64::new(LE, shape.flags),
            sh_addr: U64::new(LE, 0),
            sh_offset: U64::new(
                LE,
                if self.headers.is_empty() {
                    0
                } else {
                    start as u64
                },
            ),
            sh_size: U64::new(LE, bytes.len() as u64),
            sh_link: U32::new(LE, shape.link),
            sh_info: U32::new(LE, shape.info),
            sh_addralign: U64::new(LE, shape.alignment),
            sh_entsize: U64::new(LE, shape.entry_size),
        };
        self.headers.push_mut(header)
    }

    /// Adds the table of strings and the headers.
    fn finish(mut self, os_abi: u8) -> Vec<u8> {
        let name = self.string(b".strtab");
        let shape = Shape {
            kind: elf::SHT_STRTAB,
            alignment: 1,
            ..Shape::default()
        };
        let strings = std::mem::take(&mut self.strings);
        self.add(b"", &strings, shape).sh_name.set(LE, name);
        // Numbers that do not fit the file's header stand in that of the first section.
        let count = self.headers.len() as u32;
        let ((short_count, long_count), names) = (escaped(count), escaped(count - 1));
        self.headers[0].sh_size.set(LE, long_count.into());
        self.headers[0].sh_link.set(LE, names.1);
        let start = self.bytes.len().next_multiple_of(8);
        self.bytes.resize(start, 0);
        self.bytes.extend(object::bytes_of_slice(&self.headers));
        let header = elf::FileHeader64 {
            e_ident: elf::Ident {
                magic: elf::ELFMAG,
                class: elf::ELFCLASS64,
                data: elf::ELFDATA2LSB,
                version: elf::EV_CURRENT,
                os_abi,
                abi_version: 0,
                padding: [0; 7],
            },
            e_type: U16::new(LE, elf::ET_REL),
            e_machine: U16::new(LE, elf::EM_X86_64),
            e_version: U32::new(LE, elf::EV_CURRENT.into()),
            e_entry: U64::new(LE, 0),
            e_phoff: U64::new(LE, 0),
            e_shoff: U64::new(LE, start as u64),
            e_flags: U32::new(LE, 0),
            e_ehsize: U16::new(LE, HEADER as u16),
            e_phentsize: U16::new(LE, 0),
            e_phnum: U16::new(LE, 0),
            e_shentsize: U16::new(LE, size_of::<elf::SectionHeader64<LE>>() as u16),
            e_shnum: U16::new(LE, if long_count == 0 { short_count } else { 0 }),
            e_shstrndx: U16::new(LE, names.0),
        };
        self.bytes[..HEADER].copy_from_slice(bytes_of(&header));
        self.bytes
    }
}

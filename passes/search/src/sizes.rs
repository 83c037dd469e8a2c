//! Tells how many of an object's bytes are owed to each function.

use std::collections::{BTreeMap, BTreeSet};

use object::{
    Endian, File, Object, ObjectSection, ObjectSymbol, Relocation, RelocationKind,
    RelocationTarget, SectionKind, SymbolKind,
};

/// A section's number, and an offset in it.
type Place = (usize, u64);

/// Each function's code, with its cold part, its unwind entry and its jump tables.
pub(crate) fn of_functions(bytes: &[u8]) -> Option<Vec<(String, u64)>> {
    let file = File::parse(bytes).ok()?;
    // Of several names for one function, the first is the one compiled.
    let mut functions = BTreeMap::<Place, _>::new();
    for symbol in file.symbols().filter(|it| it.kind() == SymbolKind::Text) {
        if let (Some(section), Ok(name)) = (symbol.section_index(), symbol.name()) {
            let name = name.strip_suffix(".cold").unwrap_or(name).to_owned();
            let place = (section.0, symbol.address());
            functions.entry(place).or_insert((name, symbol.size()));
        }
    }
    let tables = tables(&file);
    for section in file.sections() {
        let is_unwind = section.name() == Ok(".eh_frame");
        if !is_unwind && section.kind() != SectionKind::ReadOnlyData {
            continue;
        }
        for (offset, relocation) in section.relocations() {
            let Some((home, mut address)) = target(&file, &relocation) else {
                continue;
            };
            let mut size = u64::from(relocation.size() / 8);
            if is_unwind {
                // The entry's length is two words before the address of its function.
                let at = usize::try_from(offset).ok()?.checked_sub(8)?;
                let length = *section.data().ok()?.get(at..)?.first_chunk()?;
                size = file.endianness().read_u32_bytes(length).into();
            } else if relocation.kind() == RelocationKind::Relative {
                // An entry counts from the start of its table.
                let index = section.index().0;
                let start = tables.range((index, 0)..=(index, offset)).next_back();
                address = address.wrapping_sub(start.map_or(0, |start| offset - start.1));
            }
            let mut before = functions.range_mut((home, 0)..=(home, address));
            if let Some((_, (_, total))) = before.next_back() {
                *total += size;
            }
        }
    }
    Some(functions.into_values().collect())
}

/// What an object of `size` bytes adds to a program, once the linker has indexed its unwind entries.
pub(crate) fn when_linked(bytes: &[u8], size: u64) -> u64 {
    let Ok(file) = File::parse(bytes) else {
        return size;
    };
    (file.sections()).fold(size, |size, section| match section.name().unwrap_or("") {
        // Each entry has a relocation, and gets two words in `.eh_frame_hdr`.
        ".eh_frame" => size + 8 * section.relocations().count() as u64,
        // The linker merges the equal entries of ARM's index, and nearly all are equal.
        name if name.starts_with(".ARM.exidx") => size - section.size(),
        _ => size,
    })
}

/// The places whose address code takes. On x86-64 a displacement counts from its own end.
fn tables(file: &File<'_>) -> BTreeSet<Place> {
    let code = file.sections().filter(|it| it.kind() == SectionKind::Text);
    let targets = code.flat_map(|section| section.relocations());
    let targets = targets.filter_map(|(_, relocation)| target(file, &relocation));
    (targets.map(|(section, address)| (section, address.wrapping_add(4)))).collect()
}

fn target(file: &File<'_>, relocation: &Relocation) -> Option<Place> {
    let RelocationTarget::Symbol(index) = relocation.target() else {
        return None;
    };
    let symbol = file.symbol_by_index(index).ok()?;
    let address = symbol.address().wrapping_add_signed(relocation.addend());
    Some((symbol.section_index()?.0, address))
}

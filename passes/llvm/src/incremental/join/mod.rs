//! Joins the ELF objects of a module's parts into one, as `ld -r` would, and makes the module's
//! local symbols local again.
//!
//! It handles what LLVM writes for x86-64, and refuses anything else.

mod joined;
mod read;
mod write;

use joined::Joined;

/// A symbol that its part defines as a hidden global, so that other parts can use it.
pub struct Local<'a> {
    pub name: &'a [u8],
    /// Whether the program's table of symbols need not have it.
    pub is_private: bool,
}

/// One object with all that `objects` hold. The first names the source file.
pub fn join<'a>(
    objects: impl Iterator<Item = &'a [u8]>,
    locals: impl Iterator<Item = Local<'a>>,
) -> Result<Vec<u8>, String> {
    let mut joined = Joined::default();
    for object in objects {
        read::add(&mut joined, object).map_err(|fault| fault.to_string())?;
    }
    for local in locals {
        joined.localize(local.name, local.is_private)?;
    }
    joined.define_local_aliases();
    Ok(write::write(&joined))
}

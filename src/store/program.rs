//! Tells one build of the running program from any other.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::Digest;

/// A hash of the build of this program, and of each library and plugin that it has loaded.
///
/// A file counts by the build ID that the linker gave it, or else by its size and its time.
pub fn program_digest() -> Digest {
    let mut builds = loaded::builds();
    // The order of loading may depend on how the program was started.
    builds.sort();
    builds.dedup();
    Digest::of(format!("{builds:?}"))
}

fn by_file(path: &Path) -> Vec<u8> {
    let found = std::fs::metadata(path).ok();
    let facts = found.map(|file| (file.len(), file.mtime(), file.mtime_nsec()));
    format!("{facts:?}").into()
}

#[cfg(not(target_os = "linux"))]
mod loaded {
    pub fn builds() -> Vec<Vec<u8>> {
        vec![super::by_file(&std::env::current_exe().unwrap_or_default())]
    }
}

#[cfg(target_os = "linux")]
mod loaded {
    use std::ffi::{CStr, OsStr, c_int, c_void};
    use std::os::unix::ffi::OsStrExt;
    use std::slice::from_raw_parts;

    /// `NT_GNU_BUILD_ID` of `<elf.h>`.
    const BUILD_ID: u32 = 3;

    pub fn builds() -> Vec<Vec<u8>> {
        let mut builds: Vec<Vec<u8>> = Vec::new();
        // SAFETY: The callback takes the pointer for what it is, and keeps nothing.
        unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut builds).cast()) };
        builds
    }

    unsafe extern "C" fn add(info: *mut libc::dl_phdr_info, _: usize, all: *mut c_void) -> c_int {
        // SAFETY: The loader describes a loaded file, whose headers and notes are mapped.
        unsafe {
            let (info, builds) = (&*info, &mut *all.cast::<Vec<Vec<u8>>>());
            let name = CStr::from_ptr(info.dlpi_name).to_bytes();
            // The kernel's own code computes nothing for a compiler.
            if name.starts_with(b"linux-") {
                return 0;
            }
            let segments = from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()).iter();
            let mut notes = segments.filter(|segment| segment.p_type == libc::PT_NOTE);
            let id = notes.find_map(|segment| {
                let start = info.dlpi_addr.wrapping_add(segment.p_vaddr) as *const u8;
                build_id(from_raw_parts(start, segment.p_memsz as usize))
            });
            let path = if name.is_empty() {
                b"/proc/self/exe"
            } else {
                name
            };
            let by_file = || super::by_file(OsStr::from_bytes(path).as_ref());
            builds.push(id.map_or_else(by_file, <[u8]>::to_vec));
        }
        0
    }

    /// Each note has the sizes of its name and of its value, its type, and then those two.
    fn build_id(mut notes: &[u8]) -> Option<&[u8]> {
        loop {
            let word = |at: usize| Some(u32::from_ne_bytes(*notes.get(at..)?.first_chunk()?));
            let (name, value) = (word(0)? as usize, word(4)? as usize);
            let start = 12 + name.next_multiple_of(4);
            if word(8)? == BUILD_ID && notes.get(12..start)? == b"GNU\0" {
                return notes.get(start..start + value);
            }
            notes = notes.get(start + value.next_multiple_of(4)..)?;
        }
    }
}

//! The whole program as a shared library, which the file `passdag` carries inside it.
//!
//! The program loads it for every command but `cc`, and clang and lld load it as their plugin.

use std::ffi::{CStr, CString, c_void};
use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, Read, Write};
use std::os::fd::{FromRawFd, IntoRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use passdag::Result;
use passdag::driver::cache_folder;

/// A library's header and its build ID lie within this many bytes of its start.
const HEAD: usize = 4096;
/// The copy that another build of the program has unpacked is removed after this long.
const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 60 * 60);

static CARRIED: OnceLock<Library> = OnceLock::new();

/// The bytes of the program's shared library.
#[derive(Clone, Copy)]
pub struct Library(&'static [u8]);

impl Library {
    /// Makes `bytes` the library of this process.
    pub fn adopt(bytes: &'static [u8]) -> Self {
        *CARRIED.get_or_init(|| Self(bytes))
    }

    /// The library of this process. A program that only links the crate `passdag-cli` has none.
    pub fn carried() -> Result<Self> {
        let lacking = "this program cannot be loaded into clang; `cc` needs the program `passdag`, \
                       built with its `llvm` feature";
        Ok(*CARRIED.get().ok_or(lacking)?)
    }

    /// Loads the library into this process, and gives the address of `symbol`.
    pub fn load(self, symbol: &CStr) -> Result<*mut c_void> {
        let path = self.file_or_copy(libc::MFD_CLOEXEC)?;
        let path = CString::new(path.as_os_str().as_bytes()).map_err(passdag::Error::new)?;
        // SAFETY: The file holds the program's own code, and the strings end in a zero. LLVM's
        // symbols are global because pass plugins expect to find them in their host.
        unsafe {
            let handle = libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_GLOBAL);
            let address = match handle.is_null() {
                true => handle,
                false => libc::dlsym(handle, symbol.as_ptr()),
            };
            if address.is_null() {
                let cause = CStr::from_ptr(libc::dlerror()).to_string_lossy();
                return Err(format!("cannot load the program's library: {cause}").into());
            }
            Ok(address)
        }
    }

    /// A file from which a child process can load the library.
    pub(crate) fn file(self) -> Result<PathBuf> {
        self.file_or_copy(0)
    }

    fn file_or_copy(self, flags: libc::c_uint) -> Result<PathBuf> {
        // A cache that cannot be written costs only the time of a copy for each command.
        let unpacked = self.found().or_else(|| self.unpack().ok());
        unpacked.map_or_else(|| self.in_memory(flags), Ok)
    }

    /// The file that Cargo left beside a program that is not installed, or else the cache's copy.
    fn found(self) -> Option<PathBuf> {
        let program = std::env::current_exe().ok()?;
        let own = fs::metadata(&program).ok()?;
        let built = program.with_file_name("deps/libpassdag_cli.so");
        if self.is_in(&built, |file| file.uid() == own.uid()) {
            return Some(built);
        }
        // The copy bears the program's time, which any later write to it would change.
        // SAFETY: The call has no conditions.
        let user = unsafe { libc::geteuid() };
        let cached = cached_path(&own).ok()?;
        let is_intact = |file: &fs::Metadata| file.uid() == user && file.mtime() == own.mtime();
        self.is_in(&cached, is_intact).then_some(cached)
    }

    fn is_in(self, path: &Path, is_trusted: impl Fn(&fs::Metadata) -> bool) -> bool {
        let check = || {
            let (mut file, mut head) = (File::open(path)?, [0; HEAD]);
            let found = file.metadata()?;
            file.read_exact(&mut head)?;
            let is_equal = found.len() == self.0.len() as u64 && self.0.starts_with(&head);
            io::Result::Ok(is_equal && is_trusted(&found))
        };
        check().unwrap_or(false)
    }

    fn unpack(self) -> Result<PathBuf, Box<dyn std::error::Error>> {
        let own = fs::metadata(std::env::current_exe()?)?;
        let path = cached_path(&own)?;
        let folder = private_folder("programs")?;
        forbid_noexec(&folder)?;
        for entry in fs::read_dir(&folder)? {
            let entry = entry?;
            let unpacked = Duration::from_secs(entry.metadata()?.ctime().try_into()?);
            if (std::time::UNIX_EPOCH + unpacked + KEPT_FOR)
                .elapsed()
                .is_ok()
            {
                fs::remove_file(entry.path()).ok();
            }
        }
        let mut file = tempfile::NamedTempFile::new_in(&folder)?;
        file.write_all(self.0)?;
        file.as_file().set_modified(own.modified()?)?;
        file.as_file().sync_all()?;
        file.persist(&path)?;
        Ok(path)
    }

    fn in_memory(self, flags: libc::c_uint) -> Result<PathBuf> {
        let path = memory_file(self.0, flags)
            .map_err(|error| format!("cannot unpack the program's library: {error}"))?;
        let (start, length) = (self.0.as_ptr(), self.0.len());
        // SAFETY: The range is the whole pages within a constant, which the system reads from the
        // program's file again if they are needed. Until then they need not count as memory in use.
        unsafe {
            let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
            let skipped = start.align_offset(page).min(length);
            let whole = (length - skipped) / page * page;
            libc::madvise(
                start.add(skipped) as *mut c_void,
                whole,
                libc::MADV_DONTNEED,
            );
        }
        Ok(path)
    }
}

/// A file that holds `bytes`, and lasts as long as a process has it open.
pub(crate) fn memory_file(bytes: &[u8], flags: libc::c_uint) -> io::Result<PathBuf> {
    // SAFETY: The name ends in a zero, and nothing else owns a descriptor that was just made.
    let mut file = unsafe {
        match libc::memfd_create(c"passdag".as_ptr(), flags) {
            -1 => return Err(io::Error::last_os_error()),
            descriptor => File::from_raw_fd(descriptor),
        }
    };
    file.write_all(bytes)?;
    Ok(format!("/proc/self/fd/{}", file.into_raw_fd()).into())
}

/// A folder in the cache that only its owner can use.
pub(crate) fn private_folder(name: &str) -> Result<PathBuf> {
    let folder = cache_folder()?.join(name);
    let mut builder = fs::DirBuilder::new();
    let made = builder.recursive(true).mode(0o700).create(&folder);
    made.map_err(passdag::Error::new).map(|()| folder)
}

/// A name for one version of one file.
pub(crate) fn identity(file: &fs::Metadata) -> String {
    let facts = (
        file.dev(),
        file.ino(),
        file.len(),
        file.mtime(),
        file.mtime_nsec(),
    );
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(facts);
    format!("{hash:016x}")
}

fn cached_path(program: &fs::Metadata) -> Result<PathBuf> {
    Ok(cache_folder()?.join(format!("programs/{}.so", identity(program))))
}

/// Fails if no library can be loaded from `folder`, because of how it is mounted.
fn forbid_noexec(folder: &Path) -> io::Result<()> {
    let path = CString::new(folder.as_os_str().as_bytes())?;
    // SAFETY: All zeros is a valid value, and the path ends in a zero.
    let flags = unsafe {
        let mut found: libc::statvfs = std::mem::zeroed();
        libc::statvfs(path.as_ptr(), &mut found);
        found.f_flag
    };
    match flags & libc::ST_NOEXEC {
        0 => Ok(()),
        _ => Err(io::ErrorKind::PermissionDenied.into()),
    }
}

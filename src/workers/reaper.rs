//! Kills the process groups that are still alive when this process ends, however it ends.
//!
//! A process cannot act on its own `SIGKILL`, and Linux's `PR_SET_PDEATHSIG` reaches only a child,
//! not what that child has started. So one small process, the reaper, shares a table of the live
//! groups with this one, and waits on a pipe that closes when this one is gone.

use std::io::{self, PipeWriter};
use std::os::fd::{AsRawFd, RawFd};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

const MAX_GROUPS: usize = 4096;
/// The values of an entry that holds no group. Any other is a group's id.
const FREE: i32 = 0;
const RESERVED: i32 = -1;

type Table = [AtomicI32; MAX_GROUPS];

struct Reaper {
    table: &'static Table,
    /// Nothing is written to it. The reaper acts when it closes.
    #[cfg_attr(not(feature = "service"), expect(dead_code))]
    pipe: PipeWriter,
}

static REAPER: OnceLock<io::Result<Reaper>> = OnceLock::new();

/// A place in the table, which is freed when this is dropped.
pub(super) struct Entry(pub(super) &'static AtomicI32);

impl Entry {
    /// Starts the reaper if need be. The new process stores its own id in the entry, before it
    /// closes its copy of the pipe, so that the reaper cannot miss it.
    pub(super) fn reserve() -> io::Result<Self> {
        let reaper = REAPER.get_or_init(start).as_ref();
        let reaper = reaper.map_err(|error| io::Error::new(error.kind(), error.to_string()))?;
        let claim = |entry: &&AtomicI32| {
            entry
                .compare_exchange(FREE, RESERVED, SeqCst, SeqCst)
                .is_ok()
        };
        let full = || io::Error::other(format!("{MAX_GROUPS} processes are running already"));
        reaper.table.iter().find(claim).map(Self).ok_or_else(full)
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.0.store(FREE, SeqCst);
    }
}

/// The descriptor that a forked copy of this process must close, or else it keeps the reaper waiting.
#[cfg(feature = "service")]
pub(super) fn pipe() -> Option<RawFd> {
    Some(REAPER.get()?.as_ref().ok()?.pipe.as_raw_fd())
}

/// Kills all live groups now. A signal handler may call this.
pub(crate) fn kill_all() {
    if let Some(Ok(reaper)) = REAPER.get() {
        kill_groups(reaper.table);
    }
}

fn kill_groups(table: &Table) {
    for group in table
        .iter()
        .map(|entry| entry.load(SeqCst))
        .filter(|&id| id > 0)
    {
        // SAFETY: The call takes only numbers.
        unsafe { libc::killpg(group, libc::SIGKILL) };
    }
}

fn start() -> io::Result<Reaper> {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let kind = libc::MAP_SHARED | libc::MAP_ANONYMOUS;
    // SAFETY: This asks for new memory, and touches none that exists.
    let page = unsafe {
        libc::mmap(
            std::ptr::null_mut(),
            size_of::<Table>(),
            access,
            kind,
            -1,
            0,
        )
    };
    if page == libc::MAP_FAILED {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: The mapping is aligned, zeroed and never unmapped, and it holds only atomics.
    let table: &Table = unsafe { &*page.cast() };
    let (reader, pipe) = io::pipe()?;
    let mut status = 0;
    // SAFETY: The copies make only calls that are safe after a fork, and never return.
    unsafe {
        match libc::fork() {
            -1 => return Err(io::Error::last_os_error()),
            0 => {
                // In a session of its own, the reaper gets none of the signals meant for this
                // process's group. After a second fork, nobody has to wait for it.
                libc::setsid();
                match libc::fork() {
                    0 => reap(reader.as_raw_fd(), table),
                    second => libc::_exit(i32::from(second < 0)),
                }
            }
            first => libc::waitpid(first, &mut status, 0),
        };
    }
    match status {
        0 => Ok(Reaper { table, pipe }),
        _ => Err(io::Error::other("cannot start a process")),
    }
}

/// The reaper's whole life.
fn reap(pipe: RawFd, table: &Table) -> ! {
    let mut byte = 0_u8;
    // SAFETY: This process never returns to the owners of the descriptors, and `byte` is a live local.
    unsafe {
        // With another name, it survives a `pkill` of the program.
        #[cfg(target_os = "linux")]
        libc::prctl(libc::PR_SET_NAME, c"group-reaper".as_ptr());
        for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
            libc::signal(signal, libc::SIG_IGN);
        }
        // Whoever reads the program's output must see it end when the program does.
        for descriptor in (0..pipe + 1024).filter(|&other| other != pipe) {
            libc::close(descriptor);
        }
        while libc::read(pipe, (&raw mut byte).cast(), 1) < 0
            && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
        {}
        kill_groups(table);
        libc::_exit(0)
    }
}

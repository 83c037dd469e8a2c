//! Turns an abort, a segmentation fault or a stack overflow into a report and the status 1.

use std::ffi::c_int;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::SeqCst};

use super::handlers::{die_of, handle, remove_temporaries, write_error};
use crate::driver::progress;
use crate::with_running_pass;

const CAUSES: &[(c_int, &str)] = &[
    (
        libc::SIGSEGV,
        "segmentation fault or stack overflow (SIGSEGV)",
    ),
    (libc::SIGABRT, "aborted (SIGABRT)"),
    (libc::SIGBUS, "bus error (SIGBUS)"),
    (libc::SIGILL, "illegal instruction (SIGILL)"),
    (libc::SIGFPE, "arithmetic fault (SIGFPE)"),
    (libc::SIGTRAP, "trap (SIGTRAP)"),
];
/// The report runs on a stack of its own, as large as a main thread's. Untouched, it takes no memory.
const STACK: usize = 8 << 20;
/// A report that has not ended in this many seconds is taken to wait for a lock that the crash holds.
const REPORT_TIMEOUT: u32 = 60;

/// What is known of a crash.
#[derive(Clone, Copy)]
pub(in crate::driver) struct Crash<'a> {
    pub(in crate::driver) cause: &'static str,
    /// The innermost pass, and its unit.
    pub(in crate::driver) place: Option<(&'a str, &'a str)>,
}

struct Armed<'a> {
    thread: libc::pthread_t,
    report: &'a dyn Fn(Crash<'_>),
}

static ARMED: AtomicPtr<Armed<'static>> = AtomicPtr::new(null_mut());
/// The first crash, on the stack of a thread that never leaves its handler.
static FIRST: AtomicPtr<Crash<'static>> = AtomicPtr::new(null_mut());
static REPORTING: AtomicBool = AtomicBool::new(false);

/// Runs `work`. If any thread crashes meanwhile, this one calls `report` and the process exits.
///
/// `report` runs in a signal handler, with the heap and all locks in an unknown state. It should
/// do what matters most first, and allocate nothing until then. If it crashes, panics or hangs
/// afterwards, the process exits all the same.
pub(in crate::driver) fn on_crash<T>(report: &dyn Fn(Crash<'_>), work: impl FnOnce() -> T) -> T {
    struct Disarm(*mut Armed<'static>);
    impl Drop for Disarm {
        fn drop(&mut self) {
            ARMED.store(self.0, SeqCst);
        }
    }
    static INSTALL: Once = Once::new();
    INSTALL.call_once(install);
    // SAFETY: The call has no conditions.
    let thread = unsafe { libc::pthread_self() };
    let armed = Armed { thread, report };
    let _disarm = Disarm(ARMED.swap(std::ptr::from_ref(&armed).cast_mut().cast(), SeqCst));
    work()
}

fn install() {
    let (access, kind) = (
        libc::PROT_READ | libc::PROT_WRITE,
        libc::MAP_PRIVATE | libc::MAP_ANON,
    );
    // SAFETY: The mapping is new, and lasts as long as the process.
    unsafe {
        let ss_sp = libc::mmap(null_mut(), STACK, access, kind, -1, 0);
        if ss_sp != libc::MAP_FAILED {
            libc::sigaltstack(
                &libc::stack_t {
                    ss_sp,
                    ss_flags: 0,
                    ss_size: STACK,
                },
                null_mut(),
            );
        }
    }
    CAUSES
        .iter()
        .for_each(|&(signal, _)| handle(signal, crashed));
}

extern "C" fn crashed(signal: c_int) {
    // SAFETY: It is disarmed before it goes, and the work's threads have ended by then.
    let Some(armed) = (unsafe { ARMED.load(SeqCst).as_ref() }) else {
        return die_of(signal);
    };
    let cause = CAUSES.iter().find(|(known, _)| *known == signal);
    let cause = cause.map_or("a signal", |(_, cause)| cause);
    let stop = |place: Option<(&str, &str)>| {
        let crash = Crash { cause, place };
        let own = std::ptr::from_ref(&crash).cast_mut().cast();
        let first = FIRST.compare_exchange(null_mut(), own, SeqCst, SeqCst);
        // SAFETY: The armed thread is alive, and so is the first crash; see `FIRST`.
        unsafe {
            if libc::pthread_equal(libc::pthread_self(), armed.thread) != 0 {
                report(armed, *first.err().unwrap_or(own));
            }
            // Only the armed thread has the stack for a report, and may touch what it reads.
            if first.is_ok() {
                libc::pthread_kill(armed.thread, signal);
            }
            loop {
                libc::pause();
            }
        }
    };
    with_running_pass(stop)
}

fn report(armed: &Armed<'_>, crash: Crash<'_>) -> ! {
    extern "C" fn timed_out(_: c_int) {
        exit()
    }
    if !REPORTING.swap(true, SeqCst) {
        write_error(progress::abandon());
        handle(libc::SIGALRM, timed_out);
        // SAFETY: The call touches no memory.
        unsafe { libc::alarm(REPORT_TIMEOUT) };
        catch_unwind(AssertUnwindSafe(|| (armed.report)(crash))).ok();
    }
    exit()
}

fn exit() -> ! {
    remove_temporaries();
    // SAFETY: It runs no destructor, which is the point.
    unsafe { libc::_exit(1) }
}

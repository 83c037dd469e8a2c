//! Other processes, which may crash or hang, and the signals that stop a search.

use std::io;
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use passdag::workers::{self, Limit, Stop};

/// The exit status after Ctrl-C.
pub(crate) const INTERRUPTED_STATUS: u8 = 130;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);
static FINISHING: AtomicBool = AtomicBool::new(false);

/// From now on Ctrl-C and `kill` only ask the search to stop. A second one ends it at once.
pub(crate) fn catch_interrupts() {
    extern "C" fn note(signal: libc::c_int) {
        INTERRUPTED.store(true, Ordering::Relaxed);
        // SAFETY: `signal` may be called in a handler.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
    for signal in [libc::SIGINT, libc::SIGTERM] {
        // SAFETY: the handler does only what is safe in one.
        unsafe { libc::signal(signal, note as extern "C" fn(_) as libc::sighandler_t) };
    }
}

/// Whether work should stop.
pub(crate) fn is_interrupted() -> bool {
    was_interrupted() && !FINISHING.load(Ordering::Relaxed)
}

pub(crate) fn was_interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
}

/// Lets one last piece of work run after an interruption. A second signal still ends the process.
pub(crate) fn finish_despite_interruption() {
    FINISHING.store(was_interrupted(), Ordering::Relaxed);
}

/// A path that starts this program again.
pub(crate) fn own_program() -> io::Result<std::path::PathBuf> {
    // The second name still leads to the program after an upgrade has replaced its file.
    let path = std::env::current_exe()?;
    Ok(if path.exists() {
        path
    } else {
        "/proc/self/exe".into()
    })
}

/// How long later runs may take before they count as hung, if the first took `first`.
pub(crate) fn timeout_after(first: Duration) -> Duration {
    (first * 20).max(Duration::from_secs(10))
}

/// Runs `command`, and gives the end of its output, or else what went wrong.
pub(crate) fn run(command: &mut Command, limit: Limit<'_>) -> io::Result<Result<String, String>> {
    let ran = workers::run(command, limit)?;
    Ok(match ran.status {
        Ok(status) if status.success() => Ok(ran.stdout),
        status => Err(format!(
            "{}\n{}{}",
            cause(status, limit),
            ran.stderr,
            ran.stdout
        )),
    })
}

/// Why a process gave no result.
pub(crate) fn cause(status: Result<ExitStatus, Stop>, limit: Limit<'_>) -> String {
    match status {
        Ok(status) => status.to_string(),
        Err(Stop::TimedOut) => format!("no answer after {:.1} s", limit.timeout().as_secs_f64()),
        Err(_) => "interrupted".into(),
    }
}

/// `words` as a shell reads them back.
pub(crate) fn shell_words(words: impl IntoIterator<Item: AsRef<std::ffi::OsStr>>) -> String {
    let quote = |word: &str| shlex::try_quote(word).unwrap_or_default().into_owned();
    let words = words
        .into_iter()
        .map(|word| quote(&word.as_ref().to_string_lossy()));
    Vec::from_iter(words).join(" ")
}

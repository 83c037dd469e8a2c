//! Stays beside a clang that starts other programs, so that a signal leaves nothing behind.
//!
//! On its own, such a clang dies of the signal at once. Its compiler or linker then runs on, and
//! its temporary objects stay. clang keeps this process's group here, unlike one of passdag's
//! workers, since it may read from the terminal.

use std::ffi::c_int;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, ExitStatus};
use std::time::Duration;
use std::{fs, io};

/// After Ctrl-C, clang's programs have had the signal too and are removing their unfinished
/// outputs. A second signal would cut that short.
const TIME_TO_TIDY: Duration = Duration::from_millis(100);

/// The signals that are passed on, and the one that tells of clang's end.
const AWAITED: [c_int; 5] = [
    libc::SIGHUP,
    libc::SIGINT,
    libc::SIGQUIT,
    libc::SIGTERM,
    libc::SIGCHLD,
];

/// Runs `clang`, and ends as it has ended. The process must have no other thread.
pub(crate) fn run(clang: &mut Command) -> io::Result<ExitCode> {
    let (awaited, original) = block_signals();
    // Without a temporary folder, clang says itself what is wrong.
    let folder = tempfile::Builder::new().prefix("passdag-cc-").tempdir();
    if let Ok(folder) = &folder {
        clang.env("TMPDIR", folder.path());
    }
    // SAFETY: Both calls are safe between `fork` and `exec`. The first has clang end even if this
    // process is killed outright.
    unsafe {
        clang.pre_exec(move || {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGTERM);
            libc::sigprocmask(libc::SIG_SETMASK, &original, std::ptr::null_mut());
            Ok(())
        });
    }
    let mut child = clang.spawn()?;
    let mut was_interrupted = false;
    let status = loop {
        let mut signal = libc::SIGCHLD;
        // SAFETY: The pointers are to locals.
        unsafe { libc::sigwait(&awaited, &mut signal) };
        if signal != libc::SIGCHLD {
            send(child.id(), signal);
            was_interrupted = true;
        } else if let Some(status) = child.try_wait()? {
            break status;
        }
    };
    if was_interrupted && status.signal().is_some() {
        end_orphans();
        drop(folder);
    } else if let Ok(folder) = folder {
        // After a crash, it holds the files that clang's message names, and so stays.
        fs::remove_dir(folder.keep()).ok();
    }
    Ok(end_as(status, &original))
}

/// Makes this process the parent of clang's orphans, and has [`AWAITED`] wait for `sigwait`. Gives
/// those signals as a set, and the set that was blocked before.
fn block_signals() -> (libc::sigset_t, libc::sigset_t) {
    // SAFETY: All zeros is an empty set, and the pointers are to locals.
    unsafe {
        let (mut awaited, mut original) = std::mem::zeroed();
        for signal in AWAITED {
            libc::sigaddset(&mut awaited, signal);
        }
        libc::sigprocmask(libc::SIG_BLOCK, &awaited, &mut original);
        // If it were ignored, as a parent may have arranged, clang's status would be lost.
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1);
        (awaited, original)
    }
}

/// Ends the programs that clang had started, and then those that they had started.
fn end_orphans() {
    loop {
        let orphans = children();
        if orphans.is_empty() {
            return;
        }
        std::thread::sleep(TIME_TO_TIDY);
        orphans.iter().for_each(|&id| send(id, libc::SIGTERM));
        for id in orphans {
            // SAFETY: The call may be given no place for the status.
            unsafe { libc::waitpid(id.cast_signed(), std::ptr::null_mut(), 0) };
        }
    }
}

/// The ids of this process's children.
fn children() -> Vec<u32> {
    let parent = format!("\nPPid:\t{}\n", std::process::id());
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
    let ids = processes.filter_map(|process| {
        let id = process.file_name().to_str()?.parse().ok()?;
        let status = fs::read_to_string(process.path().join("status")).ok()?;
        status.contains(&parent).then_some(id)
    });
    ids.collect()
}

fn send(child: u32, signal: c_int) {
    // SAFETY: The child has not been waited for, so no other process has its id.
    unsafe { libc::kill(child.cast_signed(), signal) };
}

/// Dies of the signal that ended clang, or gives its exit status.
fn end_as(status: ExitStatus, original: &libc::sigset_t) -> ExitCode {
    if let Some(signal) = status.signal() {
        // SAFETY: The set is valid. Only clang's own core dump is of use, so this process leaves none.
        unsafe {
            libc::prctl(libc::PR_SET_DUMPABLE, 0);
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
            libc::sigprocmask(libc::SIG_SETMASK, original, std::ptr::null_mut());
        }
    }
    ExitCode::from(status.code().map_or(1, |code| code as u8))
}

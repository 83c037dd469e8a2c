//! A process, with all that it starts.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::time::{Duration, Instant};

use super::limit::{Limit, Stop};
use super::reaper::Entry;

/// A process and all that it starts. They are killed when this is dropped or this process ends.
///
/// They are not in the terminal's foreground, so they should not read from it. They dump no core,
/// since their crashes are expected and must not fill the disk.
pub struct ProcessGroup {
    leader: libc::pid_t,
    /// Until the group has been killed.
    entry: Option<Entry>,
    status: ExitStatus,
}

impl ProcessGroup {
    /// Starts `command`. None of its streams may be `Stdio::piped()`; use [`io::pipe`] for that.
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let entry = Entry::reserve()?;
        let place = entry.0;
        // A command keeps its hooks, so that of an earlier start must do nothing in a later one.
        let is_current = std::sync::Arc::new(());
        let hook_is_current = std::sync::Arc::downgrade(&is_current);
        let prepare = move || {
            if hook_is_current.strong_count() > 0 {
                lead_new_group(place);
            }
            Ok(())
        };
        // SAFETY: `prepare` neither allocates nor takes a lock.
        let child = unsafe { command.pre_exec(prepare) }.spawn()?;
        Ok(Self::led_by(child.id() as libc::pid_t, entry))
    }

    /// Runs `work` in a copy of this process, in which `private` is closed and all that is printed
    /// goes to `output`. This process must have no other thread.
    #[cfg(feature = "service")]
    pub(super) fn fork(
        private: &[std::os::fd::RawFd],
        output: &io::PipeWriter,
        work: impl FnOnce(),
    ) -> io::Result<Self> {
        let entry = Entry::reserve()?;
        // SAFETY: No other thread holds a lock, so the copy may run any code.
        let leader = checked(unsafe { libc::fork() })?;
        if leader != 0 {
            // Both sides make the group, so that it exists whichever of them goes first.
            // SAFETY: The call takes only numbers.
            unsafe { libc::setpgid(leader, leader) };
            entry.0.store(leader, SeqCst);
            return Ok(Self::led_by(leader, entry));
        }
        lead_new_group(entry.0);
        for descriptor in private.iter().copied().chain(super::reaper::pipe()) {
            // SAFETY: Their owners are never used or dropped in the copy, which never returns.
            unsafe { libc::close(descriptor) };
        }
        let is_done = redirect(libc::STDOUT_FILENO, output).is_ok()
            && redirect(libc::STDERR_FILENO, output).is_ok()
            && std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).is_ok();
        // SAFETY: The call takes only a number. The parent's destructors must not run here.
        unsafe { libc::_exit(i32::from(!is_done)) }
    }

    fn led_by(leader: libc::pid_t, entry: Entry) -> Self {
        Self {
            leader,
            entry: Some(entry),
            status: ExitStatus::default(),
        }
    }

    /// Waits for the first process to end, and then kills what it has left running.
    pub fn wait(&mut self, limit: Limit<'_>) -> Result<ExitStatus, Stop> {
        let start = Instant::now();
        while self.entry.is_some() && !self.has_exited() {
            // A short command is noticed soon after its end, and a long one costs few wake-ups.
            let pause = (start.elapsed() / 100).max(Duration::from_micros(300));
            std::thread::sleep(limit.next_pause(start)?.min(pause));
        }
        Ok(self.kill())
    }

    /// Kills the group, and says how its first process ended. One that was dying keeps its own status.
    pub fn kill(&mut self) -> ExitStatus {
        if let Some(entry) = self.entry.take() {
            // SAFETY: The leader has not been waited for, so the number is still the group's.
            unsafe { libc::killpg(self.leader, libc::SIGKILL) };
            drop(entry);
            let mut status = libc::SIGKILL;
            // SAFETY: `status` is a live local.
            while checked(unsafe { libc::waitpid(self.leader, &mut status, 0) })
                .is_err_and(|error| error.kind() == io::ErrorKind::Interrupted)
            {}
            self.status = ExitStatus::from_raw(status);
        }
        self.status
    }

    /// The process is not yet waited for, so that its number cannot go to another.
    fn has_exited(&self) -> bool {
        let how = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
        // SAFETY: All zeros is a valid `siginfo_t`, and the call fills in only that.
        unsafe {
            let mut info: libc::siginfo_t = std::mem::zeroed();
            libc::waitid(libc::P_PID, self.leader as libc::id_t, &mut info, how) != 0
                || info.si_pid() != 0
        }
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.kill();
    }
}

/// What a new process does first. It makes only calls that are safe after a fork.
fn lead_new_group(entry: &AtomicI32) {
    let no_core = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: These are plain system calls, on a live local.
    unsafe {
        libc::setpgid(0, 0);
        entry.store(libc::getpid(), SeqCst);
        libc::setrlimit(libc::RLIMIT_CORE, &no_core);
    }
}

/// Makes one of the three standard descriptors refer to `to`.
#[cfg(feature = "service")]
pub(crate) fn redirect(
    standard: std::os::fd::RawFd,
    to: &impl std::os::fd::AsRawFd,
) -> io::Result<()> {
    // SAFETY: The standard descriptors have no owner, and stay open.
    checked(unsafe { libc::dup2(to.as_raw_fd(), standard) }).map(drop)
}

fn checked(status: i32) -> io::Result<i32> {
    match status {
        ..0 => Err(io::Error::last_os_error()),
        _ => Ok(status),
    }
}

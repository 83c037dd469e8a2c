//! When to stop waiting for another process.

use std::time::{Duration, Instant};

/// How often a limit's `is_cancelled` is asked.
const POLL: Duration = Duration::from_millis(50);

/// A time limit, and perhaps a way to cancel the wait before then.
#[derive(Clone, Copy)]
pub struct Limit<'a> {
    timeout: Duration,
    is_cancelled: Option<&'a dyn Fn() -> bool>,
}

/// Why a process gave no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stop {
    /// The worker has ended, or has sent something that is no message.
    Exited,
    /// The time limit has passed.
    TimedOut,
    /// The answer is no longer wanted.
    Cancelled,
}

impl<'a> Limit<'a> {
    /// Each wait may take `timeout`. [`Duration::MAX`] is no limit.
    pub fn new(timeout: Duration) -> Self {
        let is_cancelled = None;
        Self {
            timeout,
            is_cancelled,
        }
    }

    /// Also stops the wait once `is_cancelled` says so. It is asked twenty times a second.
    #[must_use]
    pub fn or_until(self, is_cancelled: &'a dyn Fn() -> bool) -> Self {
        let is_cancelled = Some(is_cancelled);
        Self {
            is_cancelled,
            ..self
        }
    }

    /// The time that each wait may take.
    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    /// How long a wait that began at `start` may sleep before it asks again.
    pub(super) fn next_pause(&self, start: Instant) -> Result<Duration, Stop> {
        if self.is_cancelled.is_some_and(|is_cancelled| is_cancelled()) {
            return Err(Stop::Cancelled);
        }
        match self.timeout.saturating_sub(start.elapsed()) {
            Duration::ZERO => Err(Stop::TimedOut),
            left => Ok(left.min(POLL)),
        }
    }
}

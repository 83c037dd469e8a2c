//! The parent's end of a long-lived process that answers messages.

use std::io::{self, PipeReader, Read};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::channel::Channel;
use super::command::TAIL;
use super::group::ProcessGroup;
use super::limit::{Limit, Stop};

/// How long a message that is under way may stall.
const STALL: Duration = Duration::from_secs(30);

/// A process that answers messages, and whose crash or hang its parent survives.
///
/// After any [`Stop`] it is of no more use: [`end`](Self::end) it, and start another.
pub struct Worker {
    group: ProcessGroup,
    channel: Channel,
    /// Its standard output and error, until they close.
    pipe: Option<PipeReader>,
    output: Output,
    printed: Vec<u8>,
}

/// What becomes of the text that a worker prints. Its end is always kept, to explain a crash.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Output {
    Hidden,
    /// It is copied to standard error.
    Shown,
    /// All of it is kept.
    Kept,
}

impl Worker {
    /// Starts `command`, which should take its messages from [`Channel::from_stdin`].
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        let ((ours, theirs), (pipe, output)) = (UnixStream::pair()?, io::pipe()?);
        command.stdin(OwnedFd::from(theirs));
        command.stdout(output.try_clone()?).stderr(output);
        Self::new(ProcessGroup::spawn(&mut command)?, ours, pipe)
    }

    /// Runs `work` in a copy of this process, in which the descriptors in `private` are closed.
    /// This process must have no other thread.
    #[cfg(feature = "service")]
    pub(crate) fn fork(private: &[RawFd], work: impl FnOnce(Channel)) -> io::Result<Self> {
        let ((ours, theirs), (pipe, output)) = (UnixStream::pair()?, io::pipe()?);
        let private = [private, &[ours.as_raw_fd(), pipe.as_raw_fd()]].concat();
        let group = ProcessGroup::fork(&private, &output, || work(Channel::new(theirs)))?;
        Self::new(group, ours, pipe)
    }

    fn new(group: ProcessGroup, socket: UnixStream, pipe: PipeReader) -> io::Result<Self> {
        socket.set_read_timeout(Some(STALL))?;
        socket.set_write_timeout(Some(STALL))?;
        Ok(Self {
            group,
            channel: Channel::new(socket),
            pipe: Some(pipe),
            output: Output::Hidden,
            printed: Vec::new(),
        })
    }

    /// Sends `head` as JSON, and `bytes` as they are. What was printed before is forgotten.
    pub fn send(&mut self, head: &impl Serialize, bytes: &[u8]) -> Result<(), Stop> {
        self.printed.clear();
        self.channel.send(head, bytes).map_err(|_| Stop::Exited)
    }

    /// Waits for the worker's next message.
    pub fn receive<T: DeserializeOwned>(&mut self, limit: Limit<'_>) -> Result<(T, Vec<u8>), Stop> {
        let start = Instant::now();
        while self.channel.0.buffer().is_empty() {
            let pause = limit.next_pause(start);
            let socket = self.channel.0.get_ref().as_raw_fd();
            match readable([self.pipe_descriptor(), socket], pause.unwrap_or_default()) {
                [false, true] => break,
                // Text is read first, so that all of it is in before the message.
                [true, has_answered] => {
                    self.read_output();
                    if !has_answered {
                        pause?;
                    }
                }
                [false, false] => _ = pause?,
            }
        }
        self.channel.receive().map_err(|_| Stop::Exited)
    }

    /// Kills the worker if it is still alive. The result is how it ended, and the last 8 KiB of
    /// what it has printed since the latest message to it.
    pub fn end(mut self) -> (ExitStatus, String) {
        let status = self.group.kill();
        (status, String::from_utf8_lossy(&self.printed).into_owned())
    }

    #[cfg(feature = "service")]
    pub(crate) fn set_output(&mut self, output: Output) {
        self.output = output;
    }

    /// What it has printed since the latest message to it.
    #[cfg(feature = "service")]
    pub(crate) fn take_printed(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.printed)
    }

    /// `poll` passes over a negative descriptor.
    fn pipe_descriptor(&self) -> RawFd {
        self.pipe.as_ref().map_or(-1, AsRawFd::as_raw_fd)
    }

    fn read_output(&mut self) {
        let mut chunk = [0; 1 << 14];
        let Some(Ok(length @ 1..)) = self.pipe.as_mut().map(|pipe| pipe.read(&mut chunk)) else {
            self.pipe = None;
            return;
        };
        if self.output == Output::Shown {
            io::Write::write_all(&mut io::stderr(), &chunk[..length]).ok();
        }
        self.printed.extend(&chunk[..length]);
        if self.output != Output::Kept {
            self.printed
                .drain(..self.printed.len().saturating_sub(TAIL));
        }
    }
}

/// Waits until one of the descriptors can be read or `timeout` has passed, and says which can.
fn readable(descriptors: [RawFd; 2], timeout: Duration) -> [bool; 2] {
    let mut entries = descriptors.map(|fd| libc::pollfd {
        fd,
        events: libc::POLLIN,
        revents: 0,
    });
    let milliseconds = timeout.as_micros().div_ceil(1000) as i32;
    // SAFETY: The array has two entries. An interrupted call reports none as ready.
    unsafe { libc::poll(entries.as_mut_ptr(), 2, milliseconds) };
    entries.map(|entry| entry.revents != 0)
}

//! Messages between a worker and its parent. Each is a frame: two lengths, a JSON head, raw bytes.

use std::io::{self, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// A worker's end of the connection to the process that started it.
pub struct Channel(pub(super) BufReader<UnixStream>);

impl Channel {
    /// The channel of a process that [`Worker::spawn`](super::Worker::spawn) has started.
    pub fn from_stdin() -> io::Result<Self> {
        Ok(Self::new(io::stdin().as_fd().try_clone_to_owned()?.into()))
    }

    pub(super) fn new(socket: UnixStream) -> Self {
        Self(BufReader::new(socket))
    }

    /// Sends `head` as JSON, and `bytes` as they are.
    pub fn send(&mut self, head: &impl Serialize, bytes: &[u8]) -> io::Result<()> {
        let head = serde_json::to_vec(head)?;
        let lengths = [head.len(), bytes.len()].map(usize::to_ne_bytes);
        // With one write, the other side wakes only once.
        (self.0.get_mut()).write_all(&[lengths.as_flattened(), &head, bytes].concat())
    }

    /// Waits for the next message. It is an error if the other side has gone.
    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<(T, Vec<u8>)> {
        let input = &mut self.0;
        let mut lengths = [[0; size_of::<usize>()]; 2];
        input.read_exact(lengths.as_flattened_mut())?;
        let [head, bytes] = lengths.map(|length| -> io::Result<Vec<u8>> {
            // A worker that a pass has corrupted may send any length.
            let (mut part, length) = (Vec::new(), usize::from_ne_bytes(length));
            part.try_reserve_exact(length)?;
            match input.take(length as u64).read_to_end(&mut part)? == length {
                true => Ok(part),
                false => Err(io::ErrorKind::UnexpectedEof.into()),
            }
        });
        Ok((serde_json::from_slice(&head?)?, bytes?))
    }
}

//! A stream of numbers or text that is compressed as it grows. Browsers can inflate it themselves.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::DeflateEncoder;

const PIECE: usize = 64 << 10;

pub(super) struct Packed {
    pending: Vec<u8>,
    encoder: DeflateEncoder<Vec<u8>>,
}

impl Default for Packed {
    fn default() -> Self {
        Self {
            pending: Vec::new(),
            encoder: DeflateEncoder::new(Vec::new(), Compression::new(3)),
        }
    }
}

impl Packed {
    pub(super) fn numbers(&mut self, numbers: &[u64]) {
        numbers
            .iter()
            .for_each(|&number| push_number(&mut self.pending, number));
        self.bytes(&[]);
    }

    pub(super) fn bytes(&mut self, bytes: &[u8]) {
        self.pending.extend_from_slice(bytes);
        if self.pending.len() >= PIECE {
            self.drain();
        }
    }

    /// The size so far, compressed and not. It lags by a few hundred kilobytes at most.
    pub(super) fn sizes(&self) -> (usize, usize) {
        (
            self.encoder.get_ref().len(),
            self.encoder.total_in() as usize,
        )
    }

    pub(super) fn into_base64(mut self) -> String {
        self.drain();
        BASE64_STANDARD.encode(self.encoder.finish().expect("it writes to memory"))
    }

    fn drain(&mut self) {
        self.encoder
            .write_all(&self.pending)
            .expect("it writes to memory");
        self.pending.clear();
    }
}

/// Appends `number` in LEB128.
pub(super) fn push_number(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

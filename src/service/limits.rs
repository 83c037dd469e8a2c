//! The protocol's version, and the limits that `describe` reports.

/// It rises when a method, parameter or field is added. None is ever taken away.
pub(super) const PROTOCOL: u32 = 1;
pub(super) const MAX_MESSAGE: usize = 256 << 20;
pub(super) const MAX_HANDLES: usize = 4096;
/// The most runs in one handle's history.
pub(super) const MAX_RUNS: u32 = 1_000_000;
/// The most diagnostics in one reply.
pub(super) const MAX_DIAGNOSTICS: usize = 10_000;

//! One file that holds all that it takes to see a failure, a panic or a crash again.

pub(super) mod arguments;
mod destination;
pub(super) mod format;
mod record;

pub use record::Program;
pub(super) use record::{Flags, Recorder, Subject};

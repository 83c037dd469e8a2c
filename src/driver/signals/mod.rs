//! What happens when a signal ends the program.

mod crash;
mod handlers;
#[cfg(feature = "report")]
mod isolate;

pub(super) use crash::{Crash, on_crash};
pub(super) use handlers::{
    Temporary, defer_interrupts, is_interrupted, tidy_on_interrupt, write_error,
};
#[cfg(feature = "report")]
pub(super) use isolate::isolated;

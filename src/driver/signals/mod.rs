//! What happens when a signal ends the program.

mod crash;
mod handlers;

pub(super) use crash::{Crash, on_crash};
pub(super) use handlers::{Temporary, tidy_on_interrupt, write_error};

//! Runs work that may crash or hang in other processes, and leaves none of them behind.
//!
//! - [`run`] runs a command to its end, or to a [`Limit`].
//! - A [`Worker`] is a long-lived process that answers messages through a [`Channel`].
//! - Both are a [`ProcessGroup`], which is killed when it is dropped, and also when this process
//!   ends in any other way, even by `SIGKILL`.
//!
//! ```
//! use std::{process::Command, time::Duration};
//! use passdag::workers::{Limit, Stop, run};
//!
//! let limit = Limit::new(Duration::from_millis(10));
//! let slow = run(Command::new("sleep").arg("60"), limit).unwrap();
//! assert_eq!(slow.status, Err(Stop::TimedOut));
//! ```

mod channel;
mod command;
mod group;
mod limit;
mod reaper;
mod worker;

pub use channel::Channel;
pub use command::{Finished, run};
pub use group::ProcessGroup;
#[cfg(feature = "service")]
pub(crate) use group::redirect;
pub use limit::{Limit, Stop};
pub(crate) use reaper::kill_all;
#[cfg(feature = "service")]
pub(crate) use worker::Output;
pub use worker::Worker;

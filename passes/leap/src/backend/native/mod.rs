//! What the C and the Fortran back ends share: the layout of the stepper, and the code of a phase.
//!
//! The stepper `m` holds the persistent variables, a table `v` of vector buffers and a table `a` of
//! array buffers. A phase names its buffers by constants that index those tables.

mod capacity;
mod expr;
mod layout;
mod phase;
mod syntax;
mod texts;

pub(crate) use layout::{Analysed, check_prefix};
pub(super) use layout::{Layout, Parameter};
pub(super) use phase::{PhaseCode, write_phase};
pub(super) use syntax::Syntax;

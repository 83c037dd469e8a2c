//! What the worker needs in order to make managers.

use crate::driver::{Driver, Options};
use crate::service::flags::Flags;

/// What a worker inherits from the supervisor.
#[derive(Clone, Copy)]
pub(in crate::service) struct Setup<'d> {
    pub(in crate::service) driver: &'d Driver,
    pub(in crate::service) options: &'d Options,
    pub(in crate::service) flags: &'d Flags,
}

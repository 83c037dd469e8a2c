//! What the tools that watch a run have in common.

use crate::{Error, Manager, Pipeline, Result};

/// A tool that has attached itself to a manager.
pub(super) trait Watcher {
    /// The front end is done, and `pipeline` is about to run.
    fn plan(&mut self, _manager: &mut Manager, _pipeline: &Pipeline) {}

    /// The manager has finished, or has failed with `error`.
    fn finish(&mut self, error: Option<&Error>) -> Result<()>;
}

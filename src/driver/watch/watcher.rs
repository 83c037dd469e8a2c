//! What the tools that watch a run have in common.

use crate::{Error, Manager, Pipeline, Result, UnitRef};

/// A tool that has attached itself to a manager.
pub(in crate::driver) trait Watcher {
    /// The front end is done, and `pipeline` is about to run.
    fn plan(&mut self, _manager: &mut Manager, _pipeline: &Pipeline) {}

    /// The pipeline has run well, and has left `root`.
    fn result(&mut self, _root: UnitRef<'_>) {}

    /// The manager has finished, or has failed with `error`.
    fn finish(&mut self, error: Option<&Error>) -> Result<()>;
}

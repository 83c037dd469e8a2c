//! Hooks that see the IR around each pass, for dumps, verifiers and bisection.

use crate::{Cause, Result, Role, UnitRef};

/// Looks at the IR before and after each run of a pass. Calls nest as the runs do.
///
/// A manager with an instrument runs on one thread. An error stops the run, and is charged to the
/// pass.
pub trait Instrument {
    /// The pass is about to run, and its prerequisites are valid.
    fn before(&mut self, _site: &Site<'_>) -> Result<()> {
        Ok(())
    }

    /// The pass has run, and says whether it `changed` the unit. After a lowering, the site holds
    /// the new IR.
    fn after(&mut self, _site: &Site<'_>, _changed: bool) -> Result<()> {
        Ok(())
    }

    /// A transform is about to [run a pipeline](crate::Context::walk) on a child, which it may have
    /// changed. The site holds the child, and names the transform or the foreign pass in it that
    /// last changed something, so that a fault is not charged to the pipeline's first pass.
    fn before_body(&mut self, _site: &Site<'_>) -> Result<()> {
        Ok(())
    }

    /// The pass failed, so there will be no `after`.
    fn failed(&mut self, _site: &Site<'_>) {}

    /// Shows each unit that is nested, at any depth, in the one that a transform or a lowering
    /// runs on: just before that run, and again when it has `ended` well.
    fn nested(&mut self, _unit: UnitRef<'_>, _ended: bool) {}
}

/// One run of one pass on one unit.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Site<'a> {
    /// The pass's name.
    pub pass: &'a str,
    /// Pipeline text that runs this pass alone, with its parameters.
    pub text: &'a str,
    /// Its sort.
    pub role: Role,
    /// Why it runs.
    pub cause: &'a Cause,
    /// Whether it belongs to another manager, which reported it.
    pub foreign: bool,
    /// What it runs on.
    pub unit: UnitRef<'a>,
}

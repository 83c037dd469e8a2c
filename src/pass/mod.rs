//! The five kinds of pass.

mod definition;
mod deps;
mod params;
mod print;

use std::fmt::Debug;

pub(crate) use definition::{AnyPass, Change, Hook, result_key};
pub use definition::{Definition, Probe, Sendable, Unsendable};
pub use deps::{Deps, Edge, PassSet};
pub(crate) use deps::{Detection, Flags, Target};
pub use params::Params;
pub(crate) use params::{quote, split};
pub(crate) use print::printer;

use crate::{Bump, Context, Pipeline, Result, Scope, Shared, Unit};

/// What all kinds of pass have in common.
macro_rules! declaration_and_lifecycle {
    () => {
        /// States its edges and properties. It is called once, after the constructor.
        fn declare(&self, _deps: &mut Deps) {}

        /// Called once, in pipeline order, before the first run that enables the pass.
        fn init(&self, _cx: &Context) -> Result<()> {
            Ok(())
        }

        /// Called in pipeline order at the start of each `Manager::run` that enables the pass.
        fn pre_run(&self, _cx: &Context) -> Result<()> {
            Ok(())
        }

        /// Called in reverse order for each `pre_run` that succeeded, also after a failure.
        fn post_run(&self, _cx: &Context) -> Result<()> {
            Ok(())
        }

        /// Called in reverse order for each `init` that succeeded, when the manager ends.
        fn fini(&self, _cx: &Context) -> Result<()> {
            Ok(())
        }
    };
}

/// What the kinds that leave a result have in common.
macro_rules! result {
    () => {
        /// The result. `'h` is the life of its heap; it cannot point into the unit.
        type Output<'h>: Debug + Send + Sync;

        /// The result as `print<NAME>` shows it.
        fn print(&self, output: &Self::Output<'_>, _unit: &Self::Unit) -> String {
            format!("{output:?}")
        }

        /// The result as JSON text, for other programs.
        fn json(&self, _output: &Self::Output<'_>, _unit: &Self::Unit) -> Option<String> {
            None
        }

        /// The result as bytes, for the [keys](crate::Key) of nested passes that read it. The default
        /// is its `Debug` text, which must then tell any two results apart.
        fn save(&self, output: &Self::Output<'_>) -> Vec<u8> {
            format!("{output:?}").into()
        }

        /// The memory that the result owns outside its heap, which counts towards its size.
        fn owned_bytes(&self, _output: &Self::Output<'_>) -> usize {
            0
        }
    };
}

/// A pass that reads a unit and leaves a result in its own heap.
pub trait Analysis: Sized + Send + Sync + 'static {
    /// What it runs on.
    type Unit: Unit;
    result!();

    /// Computes the result.
    fn run<'h>(&self, unit: &Self::Unit, cx: &Scope<'h, Self>) -> Result<Self::Output<'h>>;

    /// Whether two results say the same, for [checking claims](crate::Manager::set_checking),
    /// and to end a [recursion](Self::start) that has no fingerprints.
    /// The default compares their `Debug` text, which does not suit a hash map.
    fn same(&self, kept: &Self::Output<'_>, fresh: &Self::Output<'_>) -> bool {
        format!("{kept:?}") == format!("{fresh:?}")
    }

    /// A number that differs whenever the result does, such as a hash of it.
    ///
    /// The manager keeps it after the result is freed. If the result is computed again and the
    /// number is the same, the passes that read it need not run again.
    fn fingerprint(&self, _output: &Self::Output<'_>) -> Option<u64> {
        None
    }

    /// For an analysis that [reads itself](Deps::needs_callees) in other units: what to assume of
    /// `unit` where calls form a cycle. It then runs on the cycle's units until no result changes.
    fn start<'h>(&self, _unit: &Self::Unit, _heap: &'h Bump) -> Option<Self::Output<'h>> {
        None
    }

    declaration_and_lifecycle!();
}

/// A pass that changes a unit.
///
/// Once it has run, the unit is in the transform's *form*, which other passes can need. The form
/// holds until a change that does not preserve it.
pub trait Transform: Send + Sync + 'static {
    /// What it runs on.
    type Unit: Unit;

    /// Changes the unit, and says whether it did.
    fn run(&self, unit: &mut Self::Unit, cx: &mut Context) -> Result<bool>;

    declaration_and_lifecycle!();
}

/// A transform that also leaves a result in a heap. Its form holds while the result lives.
pub trait Producer: Sized + Send + Sync + 'static {
    /// What it runs on.
    type Unit: Unit;
    result!();

    /// Changes the unit, and gives whether it did and the result.
    fn run<'h>(
        &self,
        unit: &mut Self::Unit,
        cx: &mut Scope<'h, Self>,
    ) -> Result<(bool, Self::Output<'h>)>;

    declaration_and_lifecycle!();
}

/// A pass that makes a unit of another IR, which the manager then owns.
///
/// A lowering of the root replaces the whole IR, and the earlier one is freed with its results. A
/// lowering of a nested unit makes one for each, and should free the earlier one's contents itself.
/// Either may [keep its source](Deps::keeps_source) instead.
///
/// A pass over the new IR enables the lowering that leads there: the one that it needs, or else
/// the first on the shortest way.
pub trait Lowering: Send + Sync + 'static {
    /// The unit that it reads.
    type From: Unit;
    /// The unit that it makes.
    type To: Unit;

    /// Builds the new IR. It may take the old one apart.
    fn run(&self, unit: &mut Self::From, cx: &mut Context) -> Result<Self::To>;

    declaration_and_lifecycle!();
}

/// A pipeline that is a pass. One that shares data with its passes is a driver.
pub trait Composite: Send + Sync + 'static {
    /// What it starts on. Its passes may run on nested units, or lower the IR.
    type Unit: Unit;

    /// Its steps.
    fn pipeline(&self) -> Result<Pipeline>;

    /// Makes the data that only its passes see. The data lasts for this run on this unit.
    fn share(&self, _unit: &Self::Unit, _data: &mut Shared, _cx: &Context) -> Result<()> {
        Ok(())
    }

    declaration_and_lifecycle!();
}

/// The sort of a pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Role {
    /// An [`Analysis`].
    Analysis,
    /// A [`Transform`] or a [`Producer`].
    Transform,
    /// A [`Lowering`].
    Lowering,
    /// A [`Composite`], or another pass that only runs passes.
    Pipeline,
}

impl Role {
    /// Its name in lower case.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Analysis => "analysis",
            Self::Transform => "transform",
            Self::Lowering => "lowering",
            Self::Pipeline => "pipeline",
        }
    }
}

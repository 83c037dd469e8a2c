//! A pass manager. Passes register themselves and declare what they need; asking for one runs its
//! prerequisites and nothing else. Each result lives in an arena that is freed after its last
//! direct dependent, state persists between runs, and every decision is an event with a cause.
//!
//! Start with [writing a pass](manual::writing_a_pass), then see [`Manager`].

mod activity;
mod bits;
mod cache;
mod diagnostic;
#[cfg(feature = "driver")]
pub mod driver;
mod error;
mod event;
mod exec;
mod graph;
mod heap;
mod instrument;
mod manager;
mod newtype;
mod pass;
mod pipeline;
mod plan;
pub mod property;
mod registry;
#[cfg(feature = "report")]
mod report;
#[cfg(feature = "service")]
pub mod service;
mod shared;
#[cfg(feature = "driver")]
pub mod store;
mod unit;
#[cfg(feature = "driver")]
pub mod workers;

pub use bumpalo::{self, Bump};

pub use activity::Activity;
pub use cache::{Cache, Digest, Key, Storage};
pub use diagnostic::{Counter, Diagnostic, Note, Optimization, Severity, SourceFile, Span};
pub use error::{Error, ErrorKind, Result, suggestion};
pub use event::{Cause, Event, EventKind, Message, Stats};
pub use exec::{Context, Edit, Foreign, Scope, with_running_pass};
pub use graph::{GraphEdge, PassGraph};
pub use instrument::{Instrument, Site};
pub use manager::{Answer, Manager, Outcome, PassTraits, Retention, Skipping, Status, UnitStatus};
pub use pass::{
    Analysis, Composite, Definition, Deps, Edge, Lowering, Params, PassSet, Producer, Role,
    Transform,
};
pub use pipeline::{Element, Passes, Pipeline, ToPipeline};
pub use plan::{Plan, PlannedStep};
pub use registry::{Borrows, Lookup, PassInfo, Provider, Registered, Yields, passes};
pub use shared::Shared;
pub use unit::{Children, Notice, Unit, UnitId, UnitRef};

/// What the macros expand to. It is not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use crate::pass::{Probe, Sendable, Unsendable};
    pub use crate::registry::{ProviderEntry, Registration};
    pub use inventory;
}

/// The manual.
pub mod manual {
    #[doc = include_str!("../include-docs/writing-a-pass.md")]
    pub mod writing_a_pass {}
    #[doc = include_str!("../include-docs/model.md")]
    pub mod model {}
    #[doc = include_str!("../include-docs/edits.md")]
    pub mod edits {}
    #[doc = include_str!("../include-docs/call-graphs.md")]
    pub mod call_graphs {}
    #[doc = include_str!("../include-docs/nesting.md")]
    pub mod nesting {}
    #[doc = include_str!("../include-docs/diagnostics.md")]
    pub mod diagnostics {}
    #[doc = include_str!("../include-docs/incremental.md")]
    pub mod incremental {}
    #[doc = include_str!("../include-docs/report.md")]
    pub mod report {}
    #[doc = include_str!("../include-docs/debugging.md")]
    pub mod debugging {}
    #[doc = include_str!("../include-docs/faults.md")]
    pub mod faults {}
    #[doc = include_str!("../include-docs/architecture.md")]
    pub mod architecture {}
    #[doc = include_str!("../include-docs/formats.md")]
    pub mod formats {}
    #[doc = include_str!("../include-docs/limits.md")]
    pub mod limits {}
    #[doc = include_str!("../include-docs/benchmarks.md")]
    pub mod benchmarks {}
}

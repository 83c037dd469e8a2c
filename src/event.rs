//! What the manager tells the outside: events with their causes, messages and counts.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::{Diagnostic, Role, Severity};

/// One decision of the manager. Events come in the order of a serial run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Event {
    /// What happened.
    pub kind: EventKind,
    /// The pass that ran or was skipped, or whose result was dropped. When a lowered IR is freed,
    /// this is the IR's [kind](crate::Unit::KIND).
    pub pass: Arc<str>,
    /// The sort of that pass.
    pub role: Role,
    /// The unit's name.
    pub unit: Arc<str>,
    /// The unit's [kind](crate::Unit::KIND).
    pub level: &'static str,
    /// Why it happened.
    pub cause: Cause,
    /// `Run` and `Invalidate`: the unit whose [edit](crate::Manager::edit) led to this, if one did.
    pub edit: Option<Arc<str>>,
    /// Whether the pass belongs to another manager, which reported it.
    pub foreign: bool,
    /// `Finish`: whether the pass changed the unit.
    pub changed: bool,
    /// `Finish` and `Free`: the size of the pass's heap.
    pub bytes: usize,
    /// `Run` and `Finish` of a transform, with timing: the unit's [size](crate::Unit::size) then.
    pub size: Option<u64>,
    /// With [timing](crate::Manager::set_timing): the wall time since the manager was made.
    pub time: Duration,
    /// `Finish`, with timing: the CPU time of the pass, less that of the passes nested in it.
    pub cpu: Duration,
    /// 0 for the caller's thread, and from 1 for the others.
    pub thread: usize,
    /// `Remark`: what it says.
    pub remark: Option<Arc<Diagnostic>>,
}

/// The sort of an [`Event`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum EventKind {
    /// A pass starts. Runs nest, and each ends with a `Finish` or a `Fail`.
    Run,
    /// The innermost running pass succeeded.
    Finish,
    /// The innermost running pass failed or panicked.
    Fail,
    /// A requested pass did not run.
    Skip,
    /// A result or a needed form is no longer valid. If it has a heap, a `Free` follows.
    Invalidate,
    /// A heap was freed.
    Free,
    /// A pass made an [optimization remark](crate::Manager::set_remarks).
    Remark,
    /// The result for a unit came from the [cache](crate::Cache), so no pass ran for it.
    Hit,
    /// The result for a unit was not in the cache, or cannot be kept there.
    Miss,
}

impl EventKind {
    /// Its name in lower case.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Run => "run",
            Self::Finish => "finish",
            Self::Fail => "fail",
            Self::Skip => "skip",
            Self::Invalidate => "invalidate",
            Self::Free => "free",
            Self::Remark => "remark",
            Self::Hit => "hit",
            Self::Miss => "miss",
        }
    }
}

/// Why an [`Event`] happened. Most causes name another pass.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cause {
    /// The pipeline or a query names the pass.
    Requested,
    /// It is a step of this composite or walking pass.
    Inside(Arc<str>),
    /// This pass needs it.
    NeededBy(Arc<str>),
    /// This pass asked for it while it ran.
    AskedBy(Arc<str>),
    /// It changed nothing last time, and nothing that it reads has changed since.
    Idle,
    /// The [gate](crate::Manager::set_gate) gave this reason.
    Gated(Arc<str>),
    /// This pass changed the unit, and does not preserve the result.
    ChangedBy(Arc<str>),
    /// This pass changed a child of the unit.
    ChildChangedBy(Arc<str>),
    /// This pass invalidated a result of the unit's parent, from which this one was computed.
    ParentChangedBy(Arc<str>),
    /// It points into this pass's heap, which is going.
    Borrows(Arc<str>),
    /// The unit is gone from its parent.
    Removed,
    /// The caller took the IR to change it.
    Edited,
    /// It was computed from the result of this pass for this unit, which has changed.
    InputChanged(Arc<str>, Arc<str>),
    /// The unit's callees or callers are not the same as before.
    CallsChanged,
    /// Something that it read has changed, and its readers wait to learn whether it has too.
    Suspect,
    /// A newer result of the same pass takes its place.
    Replaced,
    /// What it made last time is still there, and nothing that it read has changed since.
    UpToDate,
    /// This was the last step that could read it.
    LastUse(Arc<str>),
    /// This pass replaced the IR by another.
    LoweredBy(Arc<str>),
    /// Kept results were over their budget.
    Evicted,
    /// The run is over, and no caller holds the result.
    Released,
    /// The cache has the result for all that the work reads.
    Stored,
    /// The cache has not, and this says what differs from the last time.
    Differs(Arc<str>),
    /// The work cannot be done apart from the rest of the IR, for this reason.
    Together(Arc<str>),
}

impl Cause {
    /// The kind of event that a lookup in the cache with this cause is.
    pub(crate) fn lookup(&self) -> EventKind {
        match self {
            Self::Stored => EventKind::Hit,
            _ => EventKind::Miss,
        }
    }

    /// The pass that the cause names, if any.
    pub fn pass(&self) -> Option<&Arc<str>> {
        match self {
            Self::Inside(pass)
            | Self::NeededBy(pass)
            | Self::AskedBy(pass)
            | Self::ChangedBy(pass)
            | Self::ChildChangedBy(pass)
            | Self::ParentChangedBy(pass)
            | Self::Borrows(pass)
            | Self::InputChanged(pass, _)
            | Self::LastUse(pass)
            | Self::LoweredBy(pass) => Some(pass),
            _ => None,
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Requested => f.write_str("requested"),
            Self::Inside(pass) => write!(f, "part of {pass}"),
            Self::NeededBy(pass) => write!(f, "needed by {pass}"),
            Self::AskedBy(pass) => write!(f, "asked for by {pass}"),
            Self::Idle => f.write_str("idle"),
            Self::Gated(reason) => f.write_str(reason),
            Self::ChangedBy(pass) => write!(f, "changed by {pass}"),
            Self::ChildChangedBy(pass) => write!(f, "child changed by {pass}"),
            Self::ParentChangedBy(pass) => write!(f, "parent changed by {pass}"),
            Self::Borrows(pass) => write!(f, "borrows {pass}"),
            Self::Removed => f.write_str("unit removed"),
            Self::Edited => f.write_str("edited by the caller"),
            Self::InputChanged(pass, unit) => write!(f, "{pass} of {unit} changed"),
            Self::CallsChanged => f.write_str("calls changed"),
            Self::Suspect => f.write_str("an input changed"),
            Self::Replaced => f.write_str("replaced"),
            Self::UpToDate => f.write_str("up to date"),
            Self::LastUse(pass) => write!(f, "last used by {pass}"),
            Self::LoweredBy(pass) => write!(f, "lowered by {pass}"),
            Self::Evicted => f.write_str("evicted"),
            Self::Released => f.write_str("released"),
            Self::Stored => f.write_str("stored"),
            Self::Differs(difference) => f.write_str(difference),
            Self::Together(reason) => write!(f, "compiled together, since {reason}"),
        }
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {} on {} ({})",
            self.kind.as_str(),
            self.pass,
            self.unit,
            self.cause
        )?;
        match &self.edit {
            Some(unit) => write!(f, ", after the edit of {unit}"),
            None => Ok(()),
        }
    }
}

/// What a pass sends to the [sink](crate::Manager::set_sink), in the order of a serial run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Message {
    /// An error, a warning or a remark.
    #[non_exhaustive]
    Diagnostic {
        /// How much it matters.
        severity: Severity,
        /// The pass that sent it.
        pass: Arc<str>,
        /// The unit that the pass ran on; empty in a lifecycle hook.
        unit: Arc<str>,
        /// What it says.
        text: String,
        /// All of it, with its code, its span and its notes.
        diagnostic: Box<Diagnostic>,
    },
    /// Text for the user to read, such as a printed analysis.
    Printed(String),
    /// A piece of the compiler's product, such as generated source or an object file.
    Emitted(Vec<u8>),
}

impl Message {
    pub(crate) fn of(diagnostic: Box<Diagnostic>) -> Self {
        Self::Diagnostic {
            severity: diagnostic.severity,
            pass: diagnostic.pass.clone(),
            unit: diagnostic.unit.clone(),
            text: diagnostic.text.clone(),
            diagnostic,
        }
    }
}

/// A manager's totals. They do not depend on the number of threads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Runs of a pass on a unit, foreign ones aside.
    pub runs: u64,
    /// Those that changed their unit.
    pub changes: u64,
    /// Requested runs that were skipped.
    pub skips: u64,
    /// Times that a result was wanted and still valid.
    pub reuses: u64,
    /// The most rounds that one `fixpoint` has taken in the latest run.
    pub(crate) rounds: usize,
    /// Results dropped to stay within the budget.
    pub evictions: u64,
    /// Results alive now.
    pub live_heaps: usize,
    /// Their size.
    pub live_bytes: usize,
    /// The most that `live_bytes` has been.
    pub peak_bytes: usize,
}

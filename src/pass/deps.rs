//! What a pass declares: its edges, its properties and how it may be scheduled.

use crate::{Definition, Params, Pipeline, Registered, Result};

/// How one pass relates to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Edge {
    /// See [`Deps::needs`].
    Needs,
    /// See [`Deps::may_need`].
    MayNeed,
    /// The pass needs the other, and its result points into the other's heap, which therefore
    /// lives as long. It is declared in [`register!`](crate::register).
    Borrows,
    /// See [`Deps::after`].
    After,
    /// See [`Deps::preserves`].
    Preserves,
    /// The other is a step of this composite or walking pass.
    Contains,
    /// See [`Deps::needs_callees`].
    Callees,
    /// See [`Deps::needs_callers`].
    Callers,
}

impl Edge {
    /// Its name, as in `may-need`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Needs => "needs",
            Self::MayNeed => "may-need",
            Self::Borrows => "borrows",
            Self::After => "after",
            Self::Preserves => "preserves",
            Self::Contains => "contains",
            Self::Callees => "needs-callees",
            Self::Callers => "needs-callers",
        }
    }

    /// Whether the other pass's result is read for siblings of this one's unit.
    #[inline]
    pub(crate) fn is_sibling(self) -> bool {
        matches!(self, Self::Callees | Self::Callers)
    }

    /// Whether the other pass is valid when this one starts.
    #[inline]
    pub(crate) fn is_eager(self) -> bool {
        matches!(self, Self::Needs | Self::Borrows)
    }
}

/// A named set of results and forms, such as all that depend only on the CFG.
pub trait PassSet {
    /// Its name, which no pass has.
    const NAME: &'static str;
}

/// Collects what a pass declares.
#[derive(Default)]
pub struct Deps {
    pub(crate) edges: Vec<(Edge, Target)>,
    pub(crate) abandons: Vec<String>,
    pub(crate) sets: Vec<&'static str>,
    pub(crate) requires: Vec<String>,
    pub(crate) provides: Vec<String>,
    pub(crate) destroys: Vec<String>,
    /// Who may ask for what; or, with no asker, a foreign pass that this one runs.
    pub(crate) foreign_edges: Vec<(Option<String>, String)>,
    pub(crate) bodies: Vec<Pipeline>,
    pub(crate) flags: Flags,
}

/// The far end of an edge.
#[derive(Clone)]
pub(crate) struct Target {
    /// A name, with parameters if it has any.
    pub(crate) text: String,
    /// The constructor, if the pass was named by its type.
    pub(crate) define: Option<fn(&mut Params) -> Result<Definition>>,
}

impl Target {
    pub(crate) fn of<P: Registered>() -> Self {
        Self {
            text: P::NAME.into(),
            define: Some(P::define),
        }
    }

    fn with<P: Registered>(params: &str) -> Self {
        match params {
            "" => Self::of::<P>(),
            _ => Self {
                text: format!("{}<{params}>", P::NAME),
                define: Some(P::define),
            },
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Flags {
    pub(crate) preserves_all: bool,
    pub(crate) pure: bool,
    pub(crate) stateful: bool,
    pub(crate) required: bool,
    pub(crate) fleeting: bool,
    pub(crate) uses_foreign: bool,
    pub(crate) keeps_source: bool,
    pub(crate) root_only: bool,
    pub(crate) detection: Detection,
}

/// How the manager learns whether a transform changed its unit.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Detection {
    /// By what the transform returns.
    #[default]
    Report,
    /// By the unit's fingerprint before and after, wherever the answer matters.
    Fingerprint,
}

impl Detection {
    /// Whether every change is known without further work. Only then are claims sure to hold.
    #[inline]
    pub(crate) fn is_exact(self) -> bool {
        self == Self::Report
    }
}

impl Deps {
    /// `P` is enabled with this pass, and is valid when it starts. If `P` runs on nested units, it
    /// is valid for all of them.
    pub fn needs<P: Registered>(&mut self) -> &mut Self {
        self.edge(Edge::Needs, Target::of::<P>())
    }

    /// As [`needs`](Self::needs), for the instance `P<params>`.
    pub fn needs_with<P: Registered>(&mut self, params: &str) -> &mut Self {
        self.edge(Edge::Needs, Target::with::<P>(params))
    }

    /// The analysis `P` is computed only if this pass [asks](crate::Context::query) for it. That
    /// never runs a transform. An analysis of the parent is computed beforehand all the same.
    pub fn may_need<P: Registered>(&mut self) -> &mut Self {
        self.edge(Edge::MayNeed, Target::of::<P>())
    }

    /// As [`may_need`](Self::may_need), for the instance `P<params>`.
    pub fn may_need_with<P: Registered>(&mut self, params: &str) -> &mut Self {
        self.edge(Edge::MayNeed, Target::with::<P>(params))
    }

    /// This pass reads the analysis `P` of the siblings that its unit
    /// [refers to](crate::Children::referring), with [`Context::callee`](crate::Context::callee).
    /// `P` may be this analysis itself, which then needs a [start](crate::Analysis::start) value.
    pub fn needs_callees<P: Registered>(&mut self) -> &mut Self {
        self.edge(Edge::Callees, Target::of::<P>())
    }

    /// As [`needs_callees`](Self::needs_callees), for the siblings that refer to its unit. It reads
    /// them with [`Context::callers`](crate::Context::callers).
    pub fn needs_callers<P: Registered>(&mut self) -> &mut Self {
        self.edge(Edge::Callers, Target::of::<P>())
    }

    /// If both passes are enabled in one run, `P` goes first.
    pub fn after<P: Registered>(&mut self) -> &mut Self {
        self.edge(Edge::After, Target::of::<P>())
    }

    /// The result or form of `P` stays valid though this pass changed the unit.
    pub fn preserves<P: Registered>(&mut self) -> &mut Self {
        self.edge(Edge::Preserves, Target::of::<P>())
    }

    /// All members of `S` stay valid.
    pub fn preserves_set<S: PassSet>(&mut self) -> &mut Self {
        self.named(Edge::Preserves, S::NAME)
    }

    /// Everything stays valid, except what is [abandoned](Self::abandons).
    pub fn preserves_all(&mut self) -> &mut Self {
        self.flags.preserves_all = true;
        self
    }

    /// `P` does not stay valid, even if a wider claim covers it.
    pub fn abandons<P: Registered>(&mut self) -> &mut Self {
        self.abandons.push(P::NAME.into());
        self
    }

    /// This pass's result or form belongs to `S`.
    pub fn in_set<S: PassSet>(&mut self) -> &mut Self {
        self.sets.push(S::NAME);
        self
    }

    /// An edge to a pass that has no type, because it is known only at run time.
    pub fn named(&mut self, edge: Edge, pass: &str) -> &mut Self {
        self.edge(
            edge,
            Target {
                text: pass.into(),
                define: None,
            },
        )
    }

    /// The IR must have this property when the pass starts.
    pub fn requires(&mut self, property: &str) -> &mut Self {
        self.requires.push(property.into());
        self
    }

    /// The IR has this property from this pass until one that destroys it.
    pub fn provides(&mut self, property: &str) -> &mut Self {
        self.provides.push(property.into());
        self
    }

    /// The IR lacks this property after the pass.
    pub fn destroys(&mut self, property: &str) -> &mut Self {
        self.destroys.push(property.into());
        self
    }

    /// The transform's effect depends only on the IR. Where it last changed nothing, it is
    /// skipped until something that it can read changes.
    pub fn pure(&mut self) -> &mut Self {
        self.flags.pure = true;
        self
    }

    /// The pass keeps state across units, so it runs on one thread and is never idle.
    pub fn stateful(&mut self) -> &mut Self {
        self.flags.stateful = true;
        self
    }

    /// The output is wrong without this pass, so no [gate](crate::Manager::set_gate) may skip it.
    pub fn required(&mut self) -> &mut Self {
        self.flags.required = true;
        self
    }

    /// The lowering leaves its unit as it is. The manager keeps both, so that the caller can go on
    /// editing the source.
    pub fn keeps_source(&mut self) -> &mut Self {
        self.flags.keeps_source = true;
        self
    }

    /// The pass runs on the root alone, even if units of the root's kind are nested in it. A pass
    /// that writes the whole IR out wants this.
    pub fn root_only(&mut self) -> &mut Self {
        self.flags.root_only = true;
        self
    }

    /// The transform's form holds for one run only, so it runs again for each pass that needs it.
    pub fn fleeting(&mut self) -> &mut Self {
        self.flags.fleeting = true;
        self
    }

    /// The transform may be wrong about whether it changed the unit. Where a result, an idle
    /// record or a `fixpoint` depends on that, the unit's [fingerprint](crate::Unit::fingerprint)
    /// decides. Since this costs time, by default such a pass is idle only in a `fixpoint`.
    pub fn unreliable(&mut self) -> &mut Self {
        self.flags.detection = Detection::Fingerprint;
        self
    }

    /// The pass uses, and itself keeps valid, a cache of another manager that the units hold.
    /// Each unit is [told](crate::Notice::Unreachable) when no such pass can reach it again.
    pub fn uses_foreign(&mut self) -> &mut Self {
        self.flags.uses_foreign = true;
        self
    }

    /// Within another manager, `from` may ask for the analysis `to`. The edge is only drawn.
    pub fn foreign_edge(&mut self, from: &str, to: &str) -> &mut Self {
        self.foreign_edges.push((Some(from.into()), to.into()));
        self
    }

    /// This pass has another manager run the pass `name`. The edge is only drawn.
    pub fn foreign_step(&mut self, name: &str) -> &mut Self {
        self.foreign_edges.push((None, name.into()));
        self
    }

    /// The transform itself chooses when `body` runs on which child, with
    /// [`Context::walk`](crate::Context::walk). Bodies are numbered from 0, as declared.
    pub fn walks(&mut self, body: Pipeline) -> &mut Self {
        self.bodies.push(body);
        self
    }

    pub(crate) fn edge(&mut self, edge: Edge, target: Target) -> &mut Self {
        self.edges.push((edge, target));
        self
    }
}

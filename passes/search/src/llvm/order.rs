//! A candidate, and its text.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::job::{FunctionJob, Job};

/// One element of pipeline text.
pub(super) type Step = Arc<str>;

/// Drops LLVM's results. Passes can act differently on a cached result, so a saved module stands in
/// for the passes that led to it only where an order says this.
pub(super) const DROP: &str = "invalidate<all>";

/// In a module's list, the walk over the call graph.
pub(super) const INLINER: &str = "<inliner>";

const HEADER: &str = "# passdag search order 1\n";

#[derive(Clone, Default, PartialEq)]
pub(super) struct Order {
    /// Functions that are not to be inlined.
    pub kept: BTreeSet<String>,
    /// What runs on the module first.
    pub head: Vec<Step>,
    /// What runs on each function in the [`INLINER`].
    pub walk: Vec<Step>,
    /// What then runs on the functions that have no order of their own.
    pub body: Body,
    pub own: BTreeMap<String, Body>,
    /// What runs on the module last.
    pub tail: Vec<Step>,
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Body {
    pub steps: Vec<Step>,
    /// Whether the steps share LLVM's cache, with no [`DROP`] between them.
    pub joined: bool,
}

impl Order {
    pub(super) fn default_oz() -> Self {
        Self {
            head: vec!["default<Oz>".into()],
            ..Self::default()
        }
    }

    pub(super) fn body_of(&self, function: &str) -> &Body {
        self.own.get(function).unwrap_or(&self.body)
    }

    pub(super) fn job(&self) -> Job {
        let mut groups = BTreeMap::<&Body, Vec<&String>>::new();
        let own = Vec::from_iter(self.own.iter().filter(|(_, body)| **body != self.body));
        for (name, body) in &own {
            groups.entry(body).or_default().push(name);
        }
        let mut groups = Vec::from_iter(groups);
        groups.sort_by_key(|(_, names)| names[0]);
        let mut rest = self
            .body
            .text(&filter("except", own.iter().map(|(name, _)| *name)));
        rest.extend(
            groups
                .into_iter()
                .map(|(body, names)| body.text(&filter("only", names))),
        );
        rest.extend(self.tail.iter().map(|step| format!("{step}\n")));
        let prefix = self.prefix();
        match rest.is_empty() {
            true => Job::Whole { prefix, rest },
            false => Job::Whole {
                prefix,
                rest: barrier() + &rest,
            },
        }
    }

    /// Compiles `name` alone with `body`. `best` is the function's best so far, if it is measured.
    pub(super) fn function_job(&self, name: &str, body: &Body, best: Option<&Body>) -> Job {
        let old = best.map_or(&[][..], |best| &best.steps);
        let shared = body
            .steps
            .iter()
            .zip(old)
            .take_while(|(new, old)| new == old)
            .count();
        let is_insertion = best.is_some() && body.steps[shared..].ends_with(&old[shared..]);
        let steps = match body.joined {
            true => vec![body.steps.join(",")],
            false => body.steps.iter().map(Step::to_string).collect(),
        };
        Job::Function(FunctionJob {
            prefix: self.prefix(),
            name: name.into(),
            shared: if body.joined { 0 } else { shared },
            inserted: if is_insertion {
                steps.len().saturating_sub(old.len())
            } else {
                0
            },
            steps,
            rest: barrier() + &body.text(&filter("only", [name])),
        })
    }

    fn prefix(&self) -> String {
        let mut text = String::from(HEADER);
        if !self.kept.is_empty() {
            text += &format!("function{}(mark<noinline>)\n", filter("only", &self.kept));
        }
        for step in &self.head {
            text += &match &**step {
                INLINER if self.walk.is_empty() => "cgscc(inline,function-attrs)\n".into(),
                INLINER => format!(
                    "cgscc(devirt<4>(inline,function-attrs,function(\n  {}\n),function-attrs))\n",
                    self.walk.join("\n  ")
                ),
                step => format!("{step}\n"),
            };
        }
        text
    }
}

impl Body {
    pub(super) fn new(steps: Vec<Step>) -> Self {
        Self {
            steps,
            joined: false,
        }
    }

    fn text(&self, filter: &str) -> String {
        let between = match self.joined {
            true => "\n  ".into(),
            false => format!(",{DROP}\n  "),
        };
        match self.steps.is_empty() {
            true => String::new(),
            false => format!("function{filter}(\n  {}\n)\n", self.steps.join(&between)),
        }
    }
}

/// `globals-aa` outlives a plain [`DROP`].
fn barrier() -> String {
    format!("invalidate<globals-aa>,{DROP}\n")
}

/// `<key=f;key=g>`, or nothing.
fn filter(key: &str, names: impl IntoIterator<Item: AsRef<str>>) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_.$".contains(c);
    let param = |name: &str| match name.chars().all(is_plain) {
        true => format!("{key}={name}"),
        false => format!(
            "{key}=\"{}\"",
            name.replace('\\', "\\\\").replace('"', "\\\"")
        ),
    };
    match Vec::from_iter(names.into_iter().map(|name| param(name.as_ref()))).join(";") {
        params if params.is_empty() => params,
        params => format!("<{params}>"),
    }
}

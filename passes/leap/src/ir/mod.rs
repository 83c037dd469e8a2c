//! A method, and the two forms of its phases: a DAG of statements, and later a CFG.

mod action;
mod dag;
mod expr;
mod flow;
mod kind;
mod phase;
mod units;

use std::sync::Arc;

pub(crate) use action::{Action, Ending, Range};
pub(crate) use dag::{Dag, Effect, Statement};
pub(crate) use expr::{Argument, Builtin, Call, Callee, Comparison, Expr, Extreme, Logic, Op};
pub(crate) use flow::{BasicBlock, Flow, Instruction, Terminator, View};
pub(crate) use kind::{Interface, Kind, Kinds, Signature, Site};
pub(crate) use passdag_cfg::{Block, Var};
pub use phase::Phase;
pub(crate) use phase::{CfgPhase, DagPhase, Form, Header, Part};

/// A name or an id, which many places may share.
pub(crate) type Text = Arc<str>;

/// A time-stepping method: the root unit of the family.
#[derive(Clone, Debug)]
pub struct Method {
    pub(crate) initial_phase: Text,
    /// Sorted by name.
    pub(crate) phases: Vec<Phase>,
    /// What the generated code is called, if the user has chosen.
    pub(crate) name: Option<Text>,
    /// What compiled code exchanges with its caller, once kinds have been inferred.
    pub(crate) interface: Option<Interface>,
}

impl Method {
    /// The phases, for a pass that needs `leap-cfg`.
    pub(crate) fn cfgs(&self) -> impl Iterator<Item = &CfgPhase> {
        self.phases.iter().map(Phase::cfg)
    }
}

/// The variables that one phase mentions. Phases share a persistent one by its name.
#[derive(Clone, Debug, Default)]
pub(crate) struct Variables(Vec<Variable>);

#[derive(Clone, Debug)]
pub(crate) struct Variable {
    pub name: Text,
    pub scope: Scope,
    pub kind: Option<Kind>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    /// Keeps its value between steps.
    Persistent,
    /// Named by the method, and gone when the step ends.
    Step,
    /// A loop index, or made by a pass. Its name need not be unique.
    Hidden,
    /// An execute-once flag, or the number of a subroutine's caller. It is set on every path.
    Control,
}

impl Variables {
    pub fn add(&mut self, name: impl Into<Text>, scope: Scope, kind: Option<Kind>) -> Var {
        self.0.push(Variable {
            name: name.into(),
            scope,
            kind,
        });
        Var::new(self.0.len() - 1)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Var, &Variable)> {
        self.0
            .iter()
            .enumerate()
            .map(|(index, variable)| (Var::new(index), variable))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Variable> {
        self.0.iter_mut()
    }

    pub fn is_persistent(&self, var: Var) -> bool {
        self[var].scope == Scope::Persistent
    }
}

impl std::ops::Index<Var> for Variables {
    type Output = Variable;

    fn index(&self, var: Var) -> &Variable {
        &self.0[var.index()]
    }
}

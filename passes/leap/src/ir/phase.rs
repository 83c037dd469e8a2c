//! A phase, which is first a [`DagPhase`] and then, once it is lowered, a [`CfgPhase`].
//!
//! Each stage takes the one type that it works on. The unit is [`Phase`], which holds either, so
//! that one `phase(...)` group can take a phase through both.

use super::{Action, BasicBlock, Dag, Effect, Expr, Flow, Statement, Terminator, Text, Variables};

/// What one step of a method does: the child unit of the family.
#[derive(Clone, Debug)]
pub struct Phase {
    pub(crate) form: Form,
}

#[derive(Clone, Debug)]
pub(crate) enum Form {
    Dag(DagPhase),
    Cfg(CfgPhase),
}

/// A phase as leap writes it: statements that depend on each other.
#[derive(Clone, Debug, Default)]
pub(crate) struct DagPhase {
    pub header: Header,
    pub vars: Variables,
    pub dag: Dag,
}

/// A phase as a control-flow graph.
#[derive(Clone, Debug)]
pub(crate) struct CfgPhase {
    pub header: Header,
    pub vars: Variables,
    pub flow: Flow,
}

/// What no pass changes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Header {
    pub name: Text,
    pub next_phase: Text,
}

impl Phase {
    pub(crate) fn header(&self) -> &Header {
        match &self.form {
            Form::Dag(DagPhase { header, .. }) | Form::Cfg(CfgPhase { header, .. }) => header,
        }
    }

    pub(crate) fn vars(&self) -> &Variables {
        match &self.form {
            Form::Dag(DagPhase { vars, .. }) | Form::Cfg(CfgPhase { vars, .. }) => vars,
        }
    }

    pub(crate) fn vars_mut(&mut self) -> &mut Variables {
        match &mut self.form {
            Form::Dag(DagPhase { vars, .. }) | Form::Cfg(CfgPhase { vars, .. }) => vars,
        }
    }

    /// The DAG, unless the phase has been lowered.
    pub(crate) fn dag(&self) -> Option<&Dag> {
        match &self.form {
            Form::Dag(phase) => Some(&phase.dag),
            Form::Cfg(_) => None,
        }
    }

    /// Replaces the DAG by what `lowering` makes of it, and says whether there was one.
    pub(crate) fn lower(&mut self, lowering: impl FnOnce(DagPhase) -> CfgPhase) -> bool {
        let Form::Dag(phase) = &mut self.form else {
            return false;
        };
        self.form = Form::Cfg(lowering(std::mem::take(phase)));
        true
    }

    /// The CFG. Only passes that need `leap-cfg` ask for it.
    pub(crate) fn cfg(&self) -> &CfgPhase {
        match &self.form {
            Form::Cfg(phase) => phase,
            Form::Dag(_) => unreachable!("a pass over the CFG must need leap-cfg"),
        }
    }

    pub(crate) fn cfg_mut(&mut self) -> &mut CfgPhase {
        match &mut self.form {
            Form::Cfg(phase) => phase,
            Form::Dag(_) => unreachable!("a pass over the CFG must need leap-cfg"),
        }
    }
}

/// A piece of a phase, in either form, that holds expressions.
#[derive(Clone, Copy)]
pub(crate) enum Part<'p> {
    Action(&'p Action),
    Test(&'p Expr),
}

impl<'p> Part<'p> {
    /// Visits every expression, nested ones too.
    pub fn walk(self, mut visit: impl FnMut(&'p Expr)) {
        match self {
            Self::Action(action) => action.for_each_expr(|expr| expr.walk(&mut visit)),
            Self::Test(test) => test.walk(&mut visit),
        }
    }
}

impl Phase {
    /// Every part, with the id of its statement.
    pub(crate) fn parts(&self) -> Vec<(&Text, Part<'_>)> {
        let mut parts = Vec::new();
        match &self.form {
            Form::Dag(DagPhase { dag, .. }) => {
                for Statement {
                    id,
                    condition,
                    effect,
                    ..
                } in &dag.statements
                {
                    parts.extend(condition.iter().map(|test| (id, Part::Test(test))));
                    match effect {
                        Effect::Act(action) => parts.push((id, Part::Action(action))),
                        Effect::If { test, .. } => parts.push((id, Part::Test(test))),
                        Effect::End(_) | Effect::Nop => {}
                    }
                }
            }
            Form::Cfg(CfgPhase { flow, .. }) => {
                for BasicBlock {
                    instructions,
                    terminator,
                } in &flow.blocks
                {
                    parts.extend(
                        instructions
                            .iter()
                            .map(|each| (&each.origin, Part::Action(&each.action))),
                    );
                    if let Terminator::Branch { origin, test, .. } = terminator {
                        parts.push((origin, Part::Test(test)));
                    }
                }
            }
        }
        parts
    }

    /// Visits the outermost expressions of [`parts`](Self::parts), in the same order.
    pub(crate) fn for_each_expr_mut(&mut self, mut visit: impl FnMut(&mut Expr)) {
        match &mut self.form {
            Form::Dag(DagPhase { dag, .. }) => {
                for Statement {
                    condition, effect, ..
                } in &mut dag.statements
                {
                    condition.iter_mut().for_each(&mut visit);
                    match effect {
                        Effect::Act(action) => action.for_each_expr_mut(&mut visit),
                        Effect::If { test, .. } => visit(test),
                        Effect::End(_) | Effect::Nop => {}
                    }
                }
            }
            Form::Cfg(CfgPhase { flow, .. }) => {
                for BasicBlock {
                    instructions,
                    terminator,
                } in &mut flow.blocks
                {
                    instructions
                        .iter_mut()
                        .for_each(|each| each.action.for_each_expr_mut(&mut visit));
                    if let Terminator::Branch { test, .. } = terminator {
                        visit(test);
                    }
                }
            }
        }
    }
}

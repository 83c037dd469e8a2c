//! Checks a plan against the property state machine, before anything runs.

use super::{Action, Job, Schedule, Stage, Step, each_pass, error};
use crate::error::quoted;
use crate::graph::{Graph, Node, Route};
use crate::property::PropertySet;
use crate::{Result, Role};

impl Schedule<'_> {
    /// The properties that are sure to hold after the plan, if `start` holds before it.
    pub(crate) fn check_properties(
        &self,
        graph: &Graph,
        start: PropertySet,
    ) -> Result<PropertySet> {
        let mut checker = Checker {
            graph,
            state: start,
            destroyers: Vec::new(),
        };
        checker.stages(&self.stages)?;
        Ok(checker.state)
    }

    /// The properties that are sure to hold wherever the plan stops.
    pub(crate) fn surviving_properties(&self, mut start: PropertySet) -> PropertySet {
        each_pass(&self.stages, &mut |pass| {
            start = start - pass.node.rule.destroys
        });
        start
    }
}

struct Checker<'g> {
    graph: &'g Graph,
    state: PropertySet,
    /// The passes so far that destroy something, for the error message.
    destroyers: Vec<&'g Node>,
}

impl<'g> Checker<'g> {
    fn stages(&mut self, stages: &[Stage<'g>]) -> Result<()> {
        let mut steps = stages
            .iter()
            .flat_map(|stage| stage.jobs.iter())
            .flat_map(Job::steps);
        steps.try_for_each(|step| self.step(step))
    }

    fn step(&mut self, step: &Step<'g>) -> Result<()> {
        match &step.action {
            Action::Pass(pass) => {
                let node = pass.node;
                self.require(node)?;
                for body in &pass.bodies {
                    match node.def.role {
                        Role::Pipeline => self.stages(body)?,
                        _ => self.partly(|checker| checker.repeatedly(body))?,
                    }
                }
                self.state = node.rule.apply(self.state);
                self.destroyers
                    .extend((!node.rule.destroys.is_empty()).then_some(node));
                Ok(())
            }
            Action::Walk(walk) if walk.filter.is_empty() && walk.route != Route::Nested => {
                self.stages(&walk.body)
            }
            Action::Segment(segment) => self.stages(&segment.body),
            Action::Walk(walk) => self.partly(|checker| checker.stages(&walk.body)),
            Action::Fixpoint { body, .. } => self.repeatedly(body),
            Action::Require(_) => Ok(()),
        }
    }

    /// Passes set and clear fixed bits, so a second round ends as the first does.
    fn repeatedly(&mut self, body: &[Stage<'g>]) -> Result<()> {
        let before = self.state;
        self.stages(body)?;
        if self.state.contains(before) {
            Ok(())
        } else {
            self.stages(body)
        }
    }

    /// What runs on only some units destroys properties, but provides none.
    fn partly(&mut self, check: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let before = self.state;
        check(self)?;
        self.state = self.state & before;
        Ok(())
    }

    fn require(&self, node: &Node) -> Result<()> {
        let Err(missing) = node.rule.step(self.state) else {
            return Ok(());
        };
        let (name, names) = (node.name(), quoted(self.graph.properties.names(missing)));
        let destroyer = self
            .destroyers
            .iter()
            .rfind(|other| !(other.rule.destroys & missing).is_empty());
        let why = match destroyer {
            Some(destroyer) => format!("which `{}` destroys before it", destroyer.name()),
            None => "which no pass before it provides".into(),
        };
        Err(error(format!(
            "`{name}` requires the property {names}, {why}"
        )))
    }
}

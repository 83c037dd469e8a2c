//! A method and its phases as units of the manager.

use std::borrow::Cow;

use passdag::{Children, Unit};

use super::{Block, CfgPhase, DagPhase, Form, Method, Phase};
use crate::error::{self, Result};
use crate::format::read;

impl Method {
    /// Reads a method in the `stepper-dag/1` format.
    ///
    /// # Errors
    /// Malformed JSON, a bad expression, an unknown id or phase, a cycle and a `solve` are each
    /// reported with their place.
    pub fn read(json: &str) -> Result<Self> {
        read::method(json)
    }

    /// Reads a phase called `name` that could take the place of one of this method's. `json` is
    /// what the format has under that name.
    pub fn read_phase(&self, name: &str, json: &str) -> Result<Phase> {
        read::lone_phase(self, name, json)
    }
}

impl Unit for Method {
    const KIND: &str = "method";

    fn children() -> Option<Children<Self>> {
        Some(Children::parallel(|method: &mut Self| {
            method.phases.iter_mut().collect()
        }))
    }

    fn print(&self) -> Option<String> {
        Some(self.to_string())
    }

    fn verify(&self) -> Result<()> {
        self.phases.iter().try_for_each(Phase::verify)
    }
}

impl Unit for Phase {
    const KIND: &str = "phase";

    fn name(&self) -> Cow<'_, str> {
        Cow::Borrowed(&self.header().name)
    }

    fn print(&self) -> Option<String> {
        Some(self.to_string())
    }

    fn verify(&self) -> Result<()> {
        match &self.form {
            Form::Dag(DagPhase { dag, .. }) => {
                let mut statements = dag.statements.iter().enumerate();
                if let Some((_, early)) =
                    statements.find(|(index, each)| each.edges().any(|edge| edge >= *index))
                {
                    return Err(error::in_statement(
                        &self.header().name,
                        &early.id,
                        "it comes before one that it runs",
                    ));
                }
            }
            Form::Cfg(CfgPhase { flow, .. }) => {
                let is_broken = |&id: &Block| {
                    flow[id]
                        .terminator
                        .targets()
                        .iter()
                        .any(|to| to.index() >= flow.blocks.len())
                };
                if let Some(block) = flow.ids().find(is_broken) {
                    return Err(error::in_phase(
                        &self.header().name,
                        format!("{block:?} jumps to no block"),
                    ));
                }
            }
        }
        Ok(())
    }
}

//! What a tool may want to know of a pass before it runs it or asks for its result.

use super::Manager;
use crate::bits::Bits;
use crate::{PassInfo, Result, Role};

/// What a pass declares, from [`Manager::traits`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PassTraits {
    /// The [kind](crate::Unit::KIND) of unit that it runs on.
    pub level: &'static str,
    /// See [`Deps::fleeting`](crate::Deps::fleeting).
    pub is_fleeting: bool,
    /// Whether it leaves a result, and computing that result can use a
    /// [foreign cache](crate::Deps::uses_foreign).
    pub reads_foreign: bool,
    /// Whether it is another manager's analysis, whose result stays in that manager's cache.
    pub is_foreign_analysis: bool,
}

impl Manager {
    /// What the one pass that `pass` names declares.
    pub fn traits(&mut self, pass: &str) -> Result<PassTraits> {
        let id = self.single(pass)?;
        let (mut seen, mut stack, mut reaches_foreign) = (Bits::default(), vec![id], false);
        while let Some(id) = stack.pop() {
            if seen.insert(id.index()) {
                reaches_foreign |= self.graph[id].flags.uses_foreign;
                stack.extend(self.graph[id].reads.iter().map(|read| read.node));
            }
        }
        let node = &self.graph[id];
        let is_provided = crate::registry::find(node.name())?.is_none();
        // One over a part of a unit, such as a loop, comes inside a walk that is a transform.
        let is_listed = |each: &PassInfo| each.name == pass.trim() && each.role == Role::Analysis;
        let is_analysis = || node.is_analysis() || crate::passes().iter().any(is_listed);
        Ok(PassTraits {
            level: node.def.unit.name,
            is_fleeting: node.flags.fleeting,
            reads_foreign: reaches_foreign && node.has_heap(),
            is_foreign_analysis: node.flags.uses_foreign && is_provided && is_analysis(),
        })
    }
}

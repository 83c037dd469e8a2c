//! The steps of the first bad trial, so that it can be run again with some passes left out.
//!
//! Leaving a pass out shifts the numbers of all later steps. So a step is known here by its pass,
//! its unit and how often that pass has come to that unit.

use std::collections::HashMap;

use crate::{Cause, Site};

/// A pass and its unit.
pub(super) type Step = (String, String);

#[derive(Clone, Default)]
pub(super) struct Script {
    /// How often each pass ran on each unit.
    counts: HashMap<Step, usize>,
    /// The passes, in the order of their first steps.
    passes: Vec<String>,
    /// The passes that only hold other steps, and so say nothing about the fault.
    holders: Vec<String>,
    last: Step,
}

impl Script {
    /// Notes a step that is about to run.
    pub(super) fn add(&mut self, site: &Site<'_>) {
        self.last = (site.pass.into(), site.unit.name().into());
        *self.counts.entry(self.last.clone()).or_default() += 1;
        if !self.passes.contains(&self.last.0) {
            self.passes.push(site.pass.into());
        }
        if let Cause::Inside(holder) = site.cause
            && **holder != *site.pass
            && !self.holders.iter().any(|known| **known == **holder)
        {
            self.holders.push(holder.to_string());
        }
    }

    /// The passes that may be left out. That of the last step is one only if it ran on other units too.
    pub(super) fn earlier_passes(&self) -> Vec<String> {
        let has_other_steps = |pass: &String| {
            self.counts
                .keys()
                .any(|step| step.0 == *pass && *step != self.last)
        };
        let passes = self
            .passes
            .iter()
            .filter(|pass| has_other_steps(pass) && !self.holders.contains(pass));
        passes.cloned().collect()
    }

    /// The same steps, but of the earlier passes only those in `kept`.
    pub(super) fn keeping(&self, kept: &[String]) -> Self {
        let mut script = self.clone();
        let stays = |step: &Step| {
            *step == self.last || kept.contains(&step.0) || self.holders.contains(&step.0)
        };
        script.counts.retain(|step, _| stays(step));
        script
    }

    /// Takes the step at `site` from the script, and says whether it was there.
    pub(super) fn take(&mut self, site: &Site<'_>) -> bool {
        let left = self
            .counts
            .get_mut(&(site.pass.into(), site.unit.name().into()));
        left.filter(|left| **left > 0)
            .map(|left| *left -= 1)
            .is_some()
    }
}

//! The versions that each unit goes through, by their fingerprints.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use crate::driver::control::Controls;
use crate::{Instrument, Result, Role, Site, UnitRef};

/// A unit's name and its level.
pub(super) type Key = (String, &'static str);

/// A run of a pass, with its number as `--pass-limit` counts.
#[derive(Clone, Default)]
pub(super) struct Step {
    pub(super) pass: Rc<str>,
    pub(super) number: usize,
}

/// What one pipeline did to one unit.
#[derive(Clone, Default)]
pub(super) struct History {
    /// Each version's fingerprint, and the step that made it. A unit that is deleted has none.
    pub(super) versions: Vec<(Option<u64>, Step)>,
    /// Whether the input has the first version, which otherwise a step made.
    pub(super) is_given: bool,
    pub(super) first_size: Option<u64>,
    pub(super) size: Option<u64>,
    pub(super) is_parent: bool,
}

impl History {
    /// The fingerprint of the result, unless the unit is gone.
    pub(super) fn result(&self) -> Option<u64> {
        self.versions.last()?.0
    }
}

#[derive(Default)]
pub(super) struct Histories {
    pub(super) units: BTreeMap<Key, History>,
    /// The unit that was looked at last, which no pass over another can have changed since.
    latest: Option<Key>,
    /// The transform or lowering that ended last, and the one that last said it changed something.
    ended: Step,
    changed: Step,
    /// The units nested in that of the run which is about to start.
    listed: Vec<Key>,
    /// For each run that has not ended, its step and those units.
    open: Vec<(Step, Vec<Key>)>,
    /// Those of the run that ended last which have not been shown again since, and so are gone.
    missing: std::collections::BTreeSet<Key>,
}

impl Histories {
    /// Notes the IR as it is before the first pass, or after the last.
    pub(super) fn look_at_root(&mut self, root: UnitRef<'_>) {
        self.note_removals();
        self.look(root, None);
    }

    /// `step` is the run that has just ended on the unit or on its parent, if one has.
    fn look(&mut self, unit: UnitRef<'_>, step: Option<Step>) -> Key {
        let key = (unit.name().into_owned(), unit.kind());
        let is_fresh = self.latest.replace(key.clone()).as_ref() == Some(&key) && step.is_none();
        let Some(fingerprint) = (!is_fresh).then(|| unit.fingerprint()).flatten() else {
            return key;
        };
        let history = self.units.entry(key.clone()).or_insert_with(|| History {
            is_given: step.is_none(),
            first_size: unit.size(),
            is_parent: unit.has_children(),
            ..History::default()
        });
        if history.result() != Some(fingerprint) {
            let step = step.unwrap_or_else(|| self.changed.clone());
            history.versions.push((Some(fingerprint), step));
            history.size = unit.size();
        }
        key
    }

    fn note_removals(&mut self) {
        for key in std::mem::take(&mut self.missing) {
            if let Some(history) = self.units.get_mut(&key) {
                history.versions.push((None, self.ended.clone()));
                history.size = None;
            }
        }
    }
}

/// Fills in the histories.
pub(super) struct Historian {
    pub(super) histories: Rc<RefCell<Histories>>,
    pub(super) controls: Rc<Controls>,
}

fn may_change(site: &Site<'_>) -> bool {
    matches!(site.role, Role::Transform | Role::Lowering)
}

impl Instrument for Historian {
    fn before(&mut self, site: &Site<'_>) -> Result<()> {
        let mut all = self.histories.borrow_mut();
        all.note_removals();
        let (pass, number) = (site.pass.into(), self.controls.steps());
        let listed = std::mem::take(&mut all.listed);
        all.open.push((Step { pass, number }, listed));
        if may_change(site) {
            all.look(site.unit, None);
        }
        Ok(())
    }

    fn after(&mut self, site: &Site<'_>, changed: bool) -> Result<()> {
        let mut all = self.histories.borrow_mut();
        all.note_removals();
        let (step, nested) = all.open.pop().unwrap_or_default();
        if may_change(site) {
            if site.role == Role::Transform {
                all.missing.extend(nested);
            }
            if changed {
                all.changed = step.clone();
            }
            all.ended = step.clone();
            all.look(site.unit, Some(step));
        }
        Ok(())
    }

    fn nested(&mut self, unit: UnitRef<'_>, ended: bool) {
        let mut all = self.histories.borrow_mut();
        if ended {
            let step = all.ended.clone();
            let key = all.look(unit, Some(step));
            all.missing.remove(&key);
        } else {
            all.note_removals();
            let key = all.look(unit, None);
            all.listed.push(key);
        }
    }
}

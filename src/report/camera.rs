//! Decides when to print a unit, and which run to blame for what has changed in it.
//!
//! Printing a function after each change can cost many times what the passes do. So it has a
//! budget of time, and as that runs low, the units that are dearest to print are passed over first.
//! Their next diff then covers several changes, and says which.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;

use super::versions::{Entry, Why};
use super::{Lens, Record};
use crate::{Instrument, Result, Role, Site, UnitRef};

/// Looking at the IR may take the [grace](Lens::grace), and then this share of the time of all else.
const SHARE: f64 = 0.9;
/// After the grace, a unit is printed only if the rest of the budget would pay for it this often.
const RESERVE: u32 = 16;
/// The most text that is kept of one unit. Less is kept of a parent, since its children have theirs.
const MAX_TEXT: usize = 8 << 20;
const MAX_PARENT_TEXT: usize = 2 << 20;

pub(super) struct Camera {
    record: Rc<RefCell<Record>>,
    lens: Rc<Lens>,
    started: Instant,
    subjects: Vec<Subject>,
    /// The unit that was looked at last.
    latest: Option<usize>,
    /// The transform or lowering that ended last.
    ended: Option<u64>,
    /// The pipeline's last pass. What it leaves is the result, which is recorded whatever that costs.
    pub(super) last_pass: String,
    is_at_result: bool,
    /// The units nested in that of the run which is about to start.
    listed: Vec<usize>,
    /// The same for each run that has not ended.
    open: Vec<Vec<usize>>,
    /// Those of the run that ended last which have not been shown again since, and so are gone.
    missing: FxHashSet<usize>,
}

#[derive(Clone)]
pub(super) struct Shared(pub(super) Rc<RefCell<Camera>>);

/// What is known of one unit.
#[derive(Clone, Copy, Default)]
struct Subject {
    /// That of its latest version.
    fingerprint: Option<u64>,
    size: Option<u64>,
    /// The latest run that was blamed for one.
    blamed: Option<u64>,
    /// How long it took to record.
    cost: Duration,
    /// It may have changed since, unseen.
    is_behind: bool,
    /// It has no text, or too much.
    is_given_up: bool,
}

impl Instrument for Camera {
    fn before(&mut self, site: &Site<'_>) -> Result<()> {
        self.note_removals();
        self.is_at_result = false;
        self.open.push(std::mem::take(&mut self.listed));
        if site.text != site.pass {
            self.record.borrow_mut().journal.add_parameters(site.text);
        }
        if may_change(site) {
            self.look(site.unit, Why::Found, None);
        }
        Ok(())
    }

    fn after(&mut self, site: &Site<'_>, changed: bool) -> Result<()> {
        self.note_removals();
        self.is_at_result = site.pass == self.last_pass;
        let nested = self.open.pop().unwrap_or_default();
        if site.role == Role::Transform {
            self.missing.extend(nested);
        }
        if may_change(site) {
            self.ended = self.record.borrow().journal.running();
            let why = if changed {
                Why::Changed
            } else {
                Why::Unreported
            };
            self.look(site.unit, why, self.ended);
        }
        Ok(())
    }

    fn failed(&mut self, site: &Site<'_>) {
        self.note_removals();
        self.open.pop();
        if may_change(site) {
            let run = self.record.borrow().journal.running();
            // The IR may be too broken to print, and the pass's own error is the one to tell.
            catch_unwind(AssertUnwindSafe(|| self.look(site.unit, Why::Failed, run))).ok();
        }
    }

    fn nested(&mut self, unit: UnitRef<'_>, ended: bool) {
        if ended {
            let index = self.look(unit, Why::Parent, self.ended);
            self.missing.remove(&index);
        } else {
            self.note_removals();
            let index = self.look(unit, Why::Found, None);
            self.listed.push(index);
        }
    }
}

/// The manager owns its instruments, and the report needs the camera once more at the end.
impl Instrument for Shared {
    fn before(&mut self, site: &Site<'_>) -> Result<()> {
        self.0.borrow_mut().before(site)
    }

    fn after(&mut self, site: &Site<'_>, changed: bool) -> Result<()> {
        self.0.borrow_mut().after(site, changed)
    }

    fn failed(&mut self, site: &Site<'_>) {
        self.0.borrow_mut().failed(site);
    }

    fn nested(&mut self, unit: UnitRef<'_>, ended: bool) {
        self.0.borrow_mut().nested(unit, ended);
    }
}

fn may_change(site: &Site<'_>) -> bool {
    matches!(site.role, Role::Transform | Role::Lowering)
}

impl Camera {
    pub(super) fn new(record: Rc<RefCell<Record>>, lens: Rc<Lens>) -> Self {
        Self {
            record,
            lens,
            started: Instant::now(),
            subjects: Vec::new(),
            latest: None,
            ended: None,
            last_pass: String::new(),
            is_at_result: false,
            listed: Vec::new(),
            open: Vec::new(),
            missing: FxHashSet::default(),
        }
    }

    /// Records the IR as the last pass left it.
    pub(super) fn look_at_result(&mut self, root: UnitRef<'_>) {
        self.note_removals();
        (self.latest, self.is_at_result) = (None, true);
        self.look(root, Why::Found, None);
    }

    fn note_removals(&mut self) {
        if self.missing.is_empty() {
            return;
        }
        let mut gone = Vec::from_iter(std::mem::take(&mut self.missing));
        gone.sort_unstable();
        let mut record = self.record.borrow_mut();
        for unit in gone {
            let at = record.journal.events();
            let (why, run, size) = (Why::Removed, self.ended, Some(0));
            record.versions.note(Entry {
                unit,
                why,
                run,
                at,
                size,
            });
            self.subjects[unit] = Subject::default();
        }
    }

    /// Records a version of `unit`, if it differs from the last, and gives the unit's number.
    fn look(&mut self, unit: UnitRef<'_>, why: Why, run: Option<u64>) -> usize {
        let (start, name) = (Instant::now(), unit.name());
        let mut record = self.record.borrow_mut();
        let index = record.journal.unit(&name, unit.kind());
        if self.subjects.len() <= index {
            self.subjects.resize(index + 1, Subject::default());
        }
        // Since the last look at it, only a pass over some other unit can have changed it.
        let is_fresh = self.latest.replace(index) == Some(index) && why == Why::Found;
        if is_fresh || record.journal.is_full() {
            return index;
        }
        if unit.has_children() {
            record.journal.mark_parent(index);
        }
        let (at, entries) = (record.journal.events(), record.versions.len());
        drop(record);
        let size = unit.size();
        let entry = Entry {
            unit: index,
            why,
            run,
            at,
            size,
        };
        if !self.subjects[index].is_given_up && self.lens.keeps_text_of(&name) {
            self.subjects[index] = self.shoot(unit, entry, start);
        }
        let mut record = self.record.borrow_mut();
        let is_resized = std::mem::replace(&mut self.subjects[index].size, size) != size;
        if is_resized && record.versions.len() == entries {
            record.versions.note(Entry {
                why: Why::Resized,
                ..entry
            });
        }
        record.journal.overhead += start.elapsed();
        index
    }

    fn shoot(&self, unit: UnitRef<'_>, mut entry: Entry, start: Instant) -> Subject {
        let mut subject = self.subjects[entry.unit];
        let note = |why| {
            self.record
                .borrow_mut()
                .versions
                .note(Entry { why, ..entry })
        };
        if !self.can_afford(&subject, entry.why, start) {
            self.record.borrow_mut().versions.is_trusting |= entry.why == Why::Unreported;
            if entry.why == Why::Changed {
                note(Why::Missed);
            }
            subject.is_behind |= entry.why != Why::Unreported;
            return subject;
        }
        let fingerprint = unit.fingerprint();
        // A fingerprint need not see names, so a pass's word counts too, unless it only passes on
        // that of a pass inside it.
        let is_claimed = entry.why == Why::Changed && subject.blamed <= entry.run;
        let was_behind = std::mem::take(&mut subject.is_behind);
        if fingerprint.is_some() && fingerprint == subject.fingerprint && !is_claimed {
            return subject;
        }
        let is_parent = unit.has_children();
        let limit = if is_parent && self.lens.only.is_none() {
            MAX_PARENT_TEXT
        } else {
            MAX_TEXT
        };
        let text = unit.print();
        let Some(text) = text.as_ref().filter(|text| text.len() <= limit) else {
            note(if text.is_some() {
                Why::TooLarge
            } else {
                Why::NoText
            });
            subject.is_given_up = true;
            return subject;
        };
        if was_behind && matches!(entry.why, Why::Unreported | Why::Parent) {
            (entry.why, entry.run) = (Why::Found, None);
        }
        if is_parent && entry.why == Why::Found && subject.fingerprint.is_some() {
            entry.why = Why::Children;
        }
        let origins = (self.lens.origins)(unit, text);
        self.record
            .borrow_mut()
            .versions
            .add(entry, text, &origins, fingerprint);
        Subject {
            fingerprint,
            blamed: subject.blamed.max(entry.run),
            cost: start.elapsed(),
            ..subject
        }
    }

    fn can_afford(&self, subject: &Subject, why: Why, now: Instant) -> bool {
        let record = self.record.borrow();
        let spent = record.journal.overhead;
        let budget = self.lens.grace + (now - self.started).saturating_sub(spent).mul_f64(SHARE);
        // Most runs change nothing and say so. Doubting them is the first thing to go.
        let is_doubt = why == Why::Unreported && !subject.is_behind;
        let has_time =
            spent < self.lens.grace || (!is_doubt && spent + subject.cost * RESERVE < budget);
        let is_result = self.is_at_result && (subject.is_behind || why != Why::Unreported);
        let is_wanted = is_result || why == Why::Failed || self.lens.only.is_some();
        !record.versions.is_full() && (is_wanted || has_time)
    }
}

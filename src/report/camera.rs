//! Decides when to print a unit, and which run to blame for what has changed in it.
//!
//! Printing a function after each change can cost many times what the passes do. So it has a
//! budget of time, and as that runs low, the units that are dearest to print are passed over first.
//! Their next diff then covers several changes, and says which.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::Record;
use super::versions::{Entry, Why};
use crate::{Instrument, Result, Role, Site, UnitRef};

/// Looking at the IR may take this long, and then this share of the time of all else.
const GRACE: Duration = Duration::from_secs(2);
const SHARE: f64 = 0.9;
/// After the grace, a unit is printed only if the rest of the budget would pay for it this often.
const RESERVE: u32 = 16;
/// The most text that is kept of one unit. Less is kept of a parent, since its children have theirs.
const MAX_TEXT: usize = 8 << 20;
const MAX_PARENT_TEXT: usize = 2 << 20;

pub(super) struct Camera {
    record: Rc<RefCell<Record>>,
    only: Vec<String>,
    started: Instant,
    subjects: Vec<Subject>,
    /// The unit that was looked at last.
    latest: Option<usize>,
    /// The transform or lowering that ended last.
    ended: Option<u64>,
}

/// What is known of one unit.
#[derive(Clone, Copy, Default)]
struct Subject {
    /// That of its latest version.
    fingerprint: Option<u64>,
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
        if site.text != site.pass {
            self.record.borrow_mut().journal.add_parameters(site.text);
        }
        if may_change(site) {
            self.look(site.unit, Why::Found, None);
        }
        Ok(())
    }

    fn after(&mut self, site: &Site<'_>, changed: bool) -> Result<()> {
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
        if may_change(site) {
            let run = self.record.borrow().journal.running();
            // The IR may be too broken to print, and the pass's own error is the one to tell.
            catch_unwind(AssertUnwindSafe(|| self.look(site.unit, Why::Failed, run))).ok();
        }
    }

    fn nested(&mut self, unit: UnitRef<'_>, ended: bool) {
        match ended {
            true => self.look(unit, Why::Parent, self.ended),
            false => self.look(unit, Why::Found, None),
        }
    }
}

fn may_change(site: &Site<'_>) -> bool {
    matches!(site.role, Role::Transform | Role::Lowering)
}

impl Camera {
    pub(super) fn new(record: Rc<RefCell<Record>>, only: &[String]) -> Self {
        Self {
            record,
            only: only.to_vec(),
            started: Instant::now(),
            subjects: Vec::new(),
            latest: None,
            ended: None,
        }
    }

    /// Records a version of `unit`, if it differs from the last.
    fn look(&mut self, unit: UnitRef<'_>, why: Why, run: Option<u64>) {
        let (start, name) = (Instant::now(), unit.name());
        let mut record = self.record.borrow_mut();
        let index = record.journal.unit(&name, unit.kind());
        // Since the last look at it, only a pass over some other unit can have changed it.
        let is_fresh = self.latest.replace(index) == Some(index) && why == Why::Found;
        let is_chosen = self.only.is_empty() || self.only.iter().any(|only| *only == name);
        if is_fresh || !is_chosen || record.journal.is_full() {
            return;
        }
        let entry = Entry {
            unit: index,
            why,
            run,
            at: record.journal.events(),
        };
        drop(record);
        if self.subjects.len() <= index {
            self.subjects.resize(index + 1, Subject::default());
        }
        if !self.subjects[index].is_given_up {
            self.subjects[index] = self.shoot(unit, entry, start);
            self.record.borrow_mut().journal.overhead += start.elapsed();
        }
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
        let limit = if is_parent && self.only.is_empty() {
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
        self.record
            .borrow_mut()
            .versions
            .add(entry, text, fingerprint);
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
        let budget = GRACE + (now - self.started).saturating_sub(spent).mul_f64(SHARE);
        // Most runs change nothing and say so. Doubting them is the first thing to go.
        let is_doubt = why == Why::Unreported && !subject.is_behind;
        let has_time = spent < GRACE || (!is_doubt && spent + subject.cost * RESERVE < budget);
        let is_wanted = why == Why::Failed || !self.only.is_empty();
        !record.versions.is_full() && (is_wanted || has_time)
    }
}

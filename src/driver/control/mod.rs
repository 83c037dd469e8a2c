//! What can be asked of any pass by its name: to skip it, to dump the IR round it, to verify.

pub(super) mod dump;
mod filters;
mod names;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

pub(super) use self::names::find;
use self::names::{Names, Selection};
use super::console::to_stderr;
use super::error::usage;
use super::inspector::Inspector;
use crate::{Cause, Element, Error, Instrument, Manager, Pipeline, Result, Role, Site};

#[derive(Clone, clap::Args)]
#[group(id = "controls")]
#[command(next_help_heading = "Debugging")]
pub(super) struct Flags {
    /// Do not run these passes
    #[arg(long, value_name = "PASS,...")]
    disable: Vec<String>,
    /// Do not run a pass on these units. May be repeated
    #[arg(long, value_name = "PASS=UNIT,...")]
    skip: Vec<String>,
    /// Run only the first N optional steps, as bisect numbers them
    #[arg(long, value_name = "N")]
    pub(super) pass_limit: Option<usize>,
    /// Show the IR before each run of these passes, or of `all`
    #[arg(long, alias = "print-before", value_name = "PASS,...")]
    dump_before: Vec<String>,
    /// Show the IR after each run of these passes, or of `all`
    #[arg(long, alias = "print-after", value_name = "PASS,...")]
    dump_after: Vec<String>,
    /// Show a diff of each change that these passes make [default: all]
    #[arg(long, alias = "print-changed", value_name = "PASS,...", num_args = 0..=1, default_missing_value = "all")]
    dump_changed: Vec<String>,
    /// Dump only these units
    #[arg(long, value_name = "UNIT,...")]
    dump_unit: Vec<String>,
    /// Verify the IR after each run of these passes [default: all]
    #[arg(long, alias = "verify-each", value_name = "PASS,...", num_args = 0..=1, default_missing_value = "all")]
    verify_after: Vec<String>,
}

/// The ids of the flags whose values are names of passes.
pub(super) const NAMING_PASSES: &[&str] = &[
    "disable",
    "dump_before",
    "dump_after",
    "dump_changed",
    "verify_after",
];

/// The long names of the flags whose list of passes may be left out.
pub(super) const ALL_BY_DEFAULT: &[&str] = &[
    "dump-changed",
    "print-changed",
    "verify-after",
    "verify-each",
];

/// The checked flags, and what they have met in one manager.
pub(super) struct Controls {
    disable: Selection,
    /// Each pass with the units that it is to leave out.
    skip: Vec<(Selection, Selection)>,
    limit: Option<usize>,
    dumps: Rc<dump::Dumps>,
    verify_after: Selection,
    filtered: RefCell<filters::Unmet>,
    /// The passes that write the output, which `all` leaves out.
    writers: Vec<String>,
    inspector: Cell<Inspector>,
    /// Whether the front end is done.
    started: Cell<bool>,
    /// The optional steps so far, skipped ones too.
    steps: Cell<usize>,
    /// The pass and the unit of the last step within the limit.
    last_step: RefCell<Option<(String, String)>>,
    /// The passes that ran although the user had disabled them.
    ran_anyway: RefCell<Vec<String>>,
}

impl Flags {
    /// Refuses a name that is no pass. `writers` are the passes of `pipeline` that emit the output.
    pub(super) fn check(
        &self,
        pipeline: &Pipeline,
        writers: &[Element],
        planner: &mut Manager,
    ) -> Result<Rc<Controls>> {
        let mut names = Names::new(planner, pipeline);
        let mut skip = Vec::new();
        for (pass, units) in self
            .skip
            .iter()
            .map(|text| pairs(text))
            .collect::<Result<Vec<_>>>()?
            .concat()
        {
            skip.push((
                names.optional("--skip", &[pass])?,
                Selection::of_units("--skip", &[units]),
            ));
        }
        Ok(Rc::new(Controls {
            disable: names.optional("--disable", &self.disable)?,
            skip,
            limit: self.pass_limit,
            dumps: Rc::new(dump::Dumps {
                before: names.passes("--dump-before", &self.dump_before)?,
                after: names.passes("--dump-after", &self.dump_after)?,
                changed: names.passes("--dump-changed", &self.dump_changed)?,
                units: Selection::of_units("--dump-unit", &self.dump_unit),
            }),
            verify_after: names.passes("--verify-after", &self.verify_after)?,
            writers: writers.iter().map(|pass| pass.name().into()).collect(),
            filtered: RefCell::default(),
            inspector: Cell::default(),
            started: Cell::new(false),
            steps: Cell::new(0),
            last_step: RefCell::default(),
            ran_anyway: RefCell::default(),
        }))
    }
}

/// `a=f,g,b=h` as `a` with `f,g`, and `b` with `h`.
fn pairs(text: &str) -> Result<Vec<(String, String)>> {
    let malformed = || {
        usage(format!(
            "--skip takes PASS=UNIT, as in `--skip dce=main`, and not `{text}`"
        ))
    };
    let mut pairs: Vec<(String, String)> = Vec::new();
    for piece in text.split(',').filter(|piece| !piece.trim().is_empty()) {
        // Parameters have their own signs of equality.
        let params_end = piece.find('<').filter(|&at| !piece[..at].contains('='));
        let from = params_end.and_then(|_| piece.find('>')).unwrap_or(0);
        match piece[from..].find('=').map(|at| piece.split_at(from + at)) {
            Some((pass, unit)) if pass.trim().is_empty() || unit.trim() == "=" => {
                return Err(malformed());
            }
            Some((pass, unit)) => pairs.push((pass.into(), unit[1..].into())),
            None => pairs.last_mut().ok_or_else(malformed)?.1 += &format!(",{piece}"),
        }
    }
    Ok(pairs)
}

impl Controls {
    /// Sets a gate and instruments only where a flag calls for them, since they cost the threads.
    pub(super) fn attach(self: &Rc<Self>, manager: &mut Manager, inspector: Inspector) {
        self.inspector.set(inspector);
        let skips = !self.disable.is_empty() || !self.skip.is_empty();
        if skips || self.limit.is_some() {
            let controls = self.clone();
            manager.set_gate(move |site| controls.reason_to_skip(site).map(String::from));
        }
        if skips || !self.verify_after.is_empty() {
            manager.instrument(Checker(self.clone()));
        }
        // Later instruments see the result first, so IR that fails to verify is still dumped.
        if self.dumps.any() {
            let (controls, dumps) = (self.clone(), self.dumps.clone());
            let chooses = move |passes: &_, site: &Site<'_>| controls.chooses(passes, site);
            manager.instrument(dump::Dumper::new(dumps, inspector, Box::new(chooses)));
        }
    }

    /// The front end is done.
    pub(super) fn start(&self, manager: &mut Manager) -> Result<()> {
        self.started.set(true);
        self.note_units(manager)?;
        match manager.unit().filter(|_| !self.verify_after.is_empty()) {
            Some(unit) => unit.verify().map_err(|fault| {
                Error::new(format!(
                    "the IR is invalid before any pass has run: {fault}"
                ))
            }),
            None => Ok(()),
        }
    }

    /// Asks for a warning if a filter in `passes` names a unit that does not exist.
    pub(super) fn expect_units_of(&self, passes: &[Element]) {
        passes
            .iter()
            .for_each(|pass| self.filtered.borrow_mut().add(pass));
    }

    /// Notes which of the units that the pipeline names exist now.
    pub(super) fn note_units(&self, manager: &mut Manager) -> Result<()> {
        self.filtered.borrow_mut().meet(manager)
    }

    /// Whether the gate counts a run at `site` as a step.
    pub(super) fn is_step(&self, site: &Site<'_>) -> bool {
        // A pipeline is no step, so that a limit can fall inside it.
        self.started.get() && site.role != Role::Pipeline
    }

    /// How many optional steps the run has come to, if it has a limit.
    pub(super) fn steps(&self) -> usize {
        self.steps.get()
    }

    /// The pass and the unit of the last step within the limit.
    pub(super) fn last_step(&self) -> Option<(String, String)> {
        self.last_step.borrow().clone()
    }

    /// Warns of each name that a whole run has not met.
    pub(super) fn warn_of_unused(&self) {
        let dumps = &self.dumps;
        let plain = [
            &self.disable,
            &self.verify_after,
            &dumps.before,
            &dumps.after,
            &dumps.changed,
            &dumps.units,
        ];
        let paired = self
            .skip
            .iter()
            .map(|(pass, units)| if pass.is_unmet() { pass } else { units });
        plain
            .into_iter()
            .chain(paired)
            .for_each(Selection::warn_of_unmet);
        self.filtered.borrow().warn();
    }

    /// What the gate says. It counts the run as a step.
    pub(super) fn reason_to_skip(&self, site: &Site<'_>) -> Option<&'static str> {
        if let Some(reason) = self.reason_disabled(site) {
            return Some(reason);
        }
        let limit = self.limit.filter(|_| self.is_step(site))?;
        self.steps.set(self.steps.get() + 1);
        if self.steps.get() == limit {
            self.last_step
                .replace(Some((site.pass.into(), site.unit.name().into())));
        }
        (self.steps.get() > limit).then_some("past --pass-limit")
    }

    /// The reason to skip this run that `--disable` or `--skip` gives, if any.
    fn reason_disabled(&self, site: &Site<'_>) -> Option<&'static str> {
        let mut skips = self.skip.iter();
        if self.chooses(&self.disable, site) {
            Some("disabled")
        } else if skips.any(|(pass, units)| {
            self.chooses(pass, site) && units.has_unit(site, &self.inspector.get())
        }) {
            Some("skipped on this unit")
        } else {
            None
        }
    }

    /// `all` stands for the passes that can change the IR between the front end and the writers.
    fn chooses(&self, selection: &Selection, site: &Site<'_>) -> bool {
        let is_among_all = || {
            self.started.get()
                && matches!(site.role, Role::Transform | Role::Lowering)
                && !self.writers.iter().any(|writer| writer == site.pass)
        };
        selection.has_pass(site) || selection.is_all() && is_among_all()
    }
}

/// Verifies the IR, and tells of a pass that could not be skipped.
struct Checker(Rc<Controls>);

impl Instrument for Checker {
    fn before(&mut self, site: &Site<'_>) -> Result<()> {
        let (controls, pass) = (&self.0, site.pass);
        let mut skips = controls.skip.iter();
        let is_named = controls.disable.has_pass(site)
            || skips.any(|(pass, units)| {
                pass.has_pass(site) && units.has_unit(site, &controls.inspector.get())
            });
        let mut ran_anyway = controls.ran_anyway.borrow_mut();
        if is_named && !ran_anyway.iter().any(|earlier| earlier == pass) {
            ran_anyway.push(pass.into());
            let reason = match site.cause {
                Cause::NeededBy(other) | Cause::AskedBy(other) => format!("`{other}` needs it"),
                _ => "the output requires it".into(),
            };
            to_stderr(&format!(
                "warning: `{pass}` runs all the same, since {reason}\n"
            ));
        }
        Ok(())
    }

    fn before_body(&mut self, site: &Site<'_>) -> Result<()> {
        self.after(site, true)
    }

    fn after(&mut self, site: &Site<'_>, _: bool) -> Result<()> {
        if !self.0.chooses(&self.0.verify_after, site) {
            return Ok(());
        }
        site.unit
            .verify()
            .map_err(|fault| match self.0.started.get() {
                true => Error::new(format!("it left invalid IR: {fault}")),
                // The errors of a front end are shown without their pass.
                false => Error::new(format!("`{}` left invalid IR: {fault}", site.pass)),
            })
    }
}

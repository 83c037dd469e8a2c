//! One handle's manager, and the tasks that run passes on it.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::io::Write;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::setup::Setup;
use crate::driver::{Family, Input};
use crate::service::messages::{Saved, Source};
use crate::service::pass_stack::PassStack;
use crate::{Answer, Error, ErrorKind, Manager, Message, Pipeline, Result, Retention, Skipping};

/// The most pipelines whose plans, and passes whose names, one manager remembers.
const MAX_REMEMBERED: usize = 1024;

pub(super) struct Loaded<'d> {
    setup: Setup<'d>,
    stack: &'static PassStack,
    pub(super) source: Source,
    pub(super) manager: Manager,
    /// Whether the IR is no longer what the handle's history says, so that the manager must go.
    pub(super) has_diverged: bool,
    emitted: Rc<RefCell<Option<Vec<u8>>>>,
    /// By the kind of the root and the pipeline's text. Planning costs as much as a skipped run.
    plans: FxHashMap<(&'static str, String), Rc<Planned>>,
    /// The passes of the runs from the last change on. Only these can be idle in every unit.
    recent: BTreeSet<String>,
    /// Those that were idle in the checkpoint that it came from, while nothing has changed.
    inherited: Vec<String>,
}

struct Planned {
    text: String,
    passes: BTreeSet<String>,
}

impl<'d> Loaded<'d> {
    pub(super) fn open(
        setup: Setup<'d>,
        stack: &'static PassStack,
        source: Source,
        bytes: Vec<u8>,
    ) -> Result<Self> {
        let family = &setup.driver.families()[source.family];
        let mut input = Input::new(&source.name, &source.kind, bytes);
        input.path.clone_from(&source.path);
        let mut loaded = Self::new(setup, stack, source, family.read(input, setup.options)?)?;
        family.run_front_end(&mut loaded.manager)?;
        Ok(loaded)
    }

    pub(super) fn restore(
        setup: Setup<'d>,
        stack: &'static PassStack,
        source: Source,
        saved: Saved,
        bytes: &[u8],
    ) -> Result<Self> {
        let family = &setup.driver.families()[source.family];
        let (_, restore) = (family.checkpoints.as_ref()).expect("it made the checkpoint");
        let manager = restore(bytes, &saved.name, setup.options)?;
        let mut manager = family.configured(manager, setup.options)?;
        for property in &saved.properties {
            manager.assume(property)?;
        }
        Ok(Self {
            inherited: saved.idle,
            ..Self::new(setup, stack, source, manager)?
        })
    }

    fn new(
        setup: Setup<'d>,
        stack: &'static PassStack,
        source: Source,
        mut manager: Manager,
    ) -> Result<Self> {
        let emitted = Rc::new(RefCell::new(None::<Vec<u8>>));
        let product = emitted.clone();
        // The stack follows one thread, and a step is too short to gain from more.
        manager
            .set_threads(1)?
            .set_retention(Retention::Keep(setup.flags.cache_bytes))
            .set_skipping(match setup.flags.no_skip {
                true => Skipping::Never,
                false => Skipping::Always,
            })
            .set_sink(move |message| {
                let text = match message {
                    Message::Emitted(bytes) => {
                        return product.borrow_mut().get_or_insert_default().extend(bytes);
                    }
                    Message::Printed(text) => text,
                    Message::Diagnostic { diagnostic, .. } => {
                        super::reported::keep(&diagnostic);
                        format!("{}: {diagnostic}\n", diagnostic.severity)
                    }
                };
                std::io::stderr().write_all(text.as_bytes()).ok();
            })
            .set_tracker(|place| stack.note(place));
        Ok(Self {
            setup,
            stack,
            source,
            manager,
            has_diverged: false,
            emitted,
            plans: FxHashMap::default(),
            recent: BTreeSet::new(),
            inherited: Vec::new(),
        })
    }

    fn family(&self) -> &'d Family {
        &self.setup.driver.families()[self.source.family]
    }

    fn root(&self) -> crate::UnitRef<'_> {
        self.manager.unit().expect("it was made with an IR")
    }

    pub(super) fn level(&self) -> &'static str {
        self.root().kind()
    }

    pub(super) fn save(&mut self) -> Result<Option<(Saved, Vec<u8>)>> {
        let checkpoints = self.family().checkpoints.as_ref();
        let saved = checkpoints.and_then(|(save, _)| save(&self.manager));
        let Some((bytes, forget)) = saved.transpose()? else {
            return Ok(None);
        };
        let mut idle = self.recent.clone();
        idle.extend(self.inherited.iter().cloned());
        let saved = Saved {
            idle: idle.into_iter().filter(|pass| self.is_idle(pass)).collect(),
            name: self.root().name().into(),
            properties: self.manager.properties().map(Into::into).collect(),
            forget,
        };
        Ok(Some((saved, bytes)))
    }

    /// Whether `pass` is known to change nothing, in any unit.
    pub(super) fn is_idle(&mut self, pass: &str) -> bool {
        self.inherited.iter().any(|idle| idle == pass)
            || self.recent.contains(pass)
                && (self.manager.status(pass)).is_ok_and(|status| status.idle == status.units)
    }

    /// The run's group in the history, and the method's result.
    pub(super) fn run(&mut self, passes: &str) -> Result<(String, Value)> {
        let pipeline = Pipeline::parse(passes)?;
        let planned = self.planned(passes, &pipeline)?;
        self.has_diverged = true;
        let outcome = self.manager.run(pipeline)?;
        self.has_diverged = false;
        self.emitted.take();

        if outcome.changed || self.recent.len() > MAX_REMEMBERED {
            self.recent.clear();
            self.inherited.clear();
        }
        self.recent.extend(planned.passes.iter().cloned());
        let group = match &self.family().history {
            Some(group) => group(&planned.text, &outcome),
            None => planned.text.clone(),
        };
        let result = json!({
            "changed": outcome.changed,
            "units": if outcome.changed { self.changed_units()? } else { Vec::new() },
            "runs": outcome.runs,
            "skips": outcome.skips,
            "reuses": outcome.reuses,
        });
        Ok((group, result))
    }

    pub(super) fn edit(&mut self, unit: &str, text: String) -> Result<()> {
        let family = self.family();
        let Some(editor) = &family.editor else {
            return Err(usage(format!("the family `{}` has no edits", family.name)));
        };
        let units = self.manager.units()?;
        if units.iter().all(|each| *each.name != *unit) {
            let hint = crate::suggestion(unit, units.iter().map(|each| &*each.name));
            return Err(usage(format!("there is no unit called `{unit}`{hint}")));
        }
        let input = Input::new(&format!("<edit of {unit}>"), &self.source.kind, text);
        self.has_diverged = true;
        editor(&mut self.manager, unit, input)?;
        self.has_diverged = false;
        self.inherited.clear();
        Ok(())
    }

    fn planned(&mut self, passes: &str, pipeline: &Pipeline) -> Result<Rc<Planned>> {
        let key = (self.level(), passes.to_owned());
        if let Some(planned) = self.plans.get(&key) {
            return Ok(planned.clone());
        }
        let plan = self.manager.plan(pipeline)?;
        let steps = plan.passes().into_iter();
        let mut names: BTreeSet<_> = steps.map(|step| step.name.to_string()).collect();
        names.extend(
            crate::Element::parse(passes)?
                .iter()
                .map(ToString::to_string),
        );
        let planned = Rc::new(Planned {
            passes: names,
            text: plan.text,
        });
        if self.plans.len() == MAX_REMEMBERED {
            self.plans.clear();
        }
        self.plans.insert(key, planned.clone());
        Ok(planned)
    }

    /// The nested units that the last run changed or added, or else the root.
    fn changed_units(&mut self) -> Result<Vec<String>> {
        let units = self.manager.units()?;
        let nested = units.iter().skip(1).filter(|unit| unit.changed);
        let names: Vec<String> = nested.map(|unit| unit.name.to_string()).collect();
        Ok(match names.is_empty() {
            true => vec![self.root().name().into()],
            false => names,
        })
    }

    /// The value of an analysis, or `None` if it can only be [printed](Self::print).
    pub(super) fn query(&mut self, analysis: &str, unit: Option<&str>) -> Result<Option<Value>> {
        let mut profile = self.manager.traits(analysis)?;
        let mut analysis = analysis.to_owned();
        if let Some(unit) = unit {
            let units = self.manager.units()?;
            let mut named = units.iter().filter(|each| *each.name == *unit);
            let found = named.clone().find(|each| each.level == profile.level);
            let Some(level) = found.or(named.next()).map(|found| found.level) else {
                let hint = crate::suggestion(unit, units.iter().map(|each| &*each.name));
                return Err(usage(format!("there is no unit called `{unit}`{hint}")));
            };
            if level != profile.level {
                let (own, part) = (profile.level, format!("{level}-{}", analysis.trim()));
                profile = self.manager.traits(&part).map_err(|_| {
                    usage(format!(
                        "`{analysis}` is of a {own}, and `{unit}` is a {level}"
                    ))
                })?;
                analysis = part;
            }
        }
        if profile.is_foreign_analysis {
            return Ok(None);
        }
        let answers = match profile.reads_foreign {
            true => self.on_copy(|copy| copy.query_text(&analysis, unit))?,
            false => self.manager.query_text(&analysis, unit)?,
        };
        let value = |answer: &Answer| {
            let json = answer.json.as_deref();
            let parsed = json.and_then(|json| serde_json::from_str(json).ok());
            parsed.unwrap_or_else(|| Value::from(answer.text.as_str()))
        };
        let named = |answer: &Answer| (answer.unit.to_string(), value(answer));
        Ok(Some(match &answers[..] {
            [only] if unit.is_some() || profile.level == self.level() => value(only),
            all => Value::Object(all.iter().map(named).collect()),
        }))
    }

    pub(super) fn print(&mut self, analysis: &str, unit: Option<&str>) -> Result<()> {
        let level = self.manager.traits(analysis)?.level;
        let mut passes = format!("print<{}>", analysis.trim());
        if let Some(unit) = unit.filter(|_| level != self.level()) {
            passes = format!("{level}<only={}>({passes})", crate::Params::quote(unit));
        }
        self.on_copy(|copy| copy.run(&passes).map(drop))
    }

    /// Lends `work` a manager whose foreign cache no later run will see, since passes can act on
    /// what is in it.
    fn on_copy<T>(&mut self, work: impl FnOnce(&mut Manager) -> Result<T>) -> Result<T> {
        let Some((saved, bytes)) = self.save()? else {
            self.has_diverged = true;
            return work(&mut self.manager);
        };
        let source = self.source.clone();
        work(&mut Self::restore(self.setup, self.stack, source, saved, &bytes)?.manager)
    }

    pub(super) fn emit(&mut self, passes: &str) -> Result<Vec<u8>> {
        if !passes.is_empty() {
            self.has_diverged = true;
            // A back end may lower the IR, which the handle is to keep.
            self.has_diverged = self.manager.run(passes)?.changed;
        }
        let text = || self.root().print().map(String::into_bytes);
        let no_text = || usage(format!("a {} has no text; give a `form`", self.level()));
        self.emitted.take().or_else(text).ok_or_else(no_text)
    }
}

fn usage(message: String) -> Error {
    Error::of(ErrorKind::Usage, message)
}

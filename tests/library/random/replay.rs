//! Replays a log against a naive cache that never frees, over nested units and forms.
//!
//! The cache follows only the runs and the declared edges, and not the manager's own account of
//! what it dropped. So a heap that is freed too early shows up as a needless run.

use std::collections::BTreeSet;

use passdag::{Cause, Edge, ErrorKind, Event, EventKind, PlannedStep};

use super::world::{Case, EAGER, Entry, READS, Spec, Trace, claims};

type Key = (usize, String);

macro_rules! ensure {
    ($holds:expr, $($message:tt)*) => {
        if !$holds {
            return Err(format!($($message)*));
        }
    };
}

pub fn check(case: &Case, trace: &Trace) -> Result<(), String> {
    let functions = case
        .start
        .functions
        .iter()
        .map(|function| function.0.name.clone())
        .collect();
    let mut cache = Cache {
        specs: &case.specs,
        functions,
        ..Cache::default()
    };
    for (index, entry) in trace.log.iter().enumerate() {
        match entry {
            Entry::Note(note) => cache.note(note),
            Entry::Event(event) if event.kind == EventKind::Fail => break,
            Entry::Event(event) => {
                cache
                    .event(event, &trace.plan.steps, trace.result.is_ok())
                    .map_err(|fault| format!("{index}: {event}: {fault}"))?;
            }
        }
    }
    if let Err(error) = &trace.result {
        let allowed = matches!(error.kind(), ErrorKind::MissingForm | ErrorKind::Unsettled);
        ensure!(allowed || error.message() == "planted", "{error}");
    } else {
        ensure!(cache.heaps.is_empty(), "never freed: {:?}", cache.heaps);
        ensure!(
            cache.owed.is_empty(),
            "computed for a pass that never ran: {:?}",
            cache.owed
        );
    }
    ensure!(
        trace.stats.live_heaps == 0 && trace.stats.live_bytes == 0,
        "{:?}",
        trace.stats
    );
    Ok(())
}

#[derive(Default)]
struct Cache<'a> {
    specs: &'a [Spec],
    functions: BTreeSet<String>,
    valid: BTreeSet<Key>,
    /// Valid results that may have read a result of the module which is lost, and so may go.
    unsure: BTreeSet<Key>,
    /// The heaps that the manager holds, by its events.
    heaps: BTreeSet<Key>,
    /// The functions that the running module pass has touched.
    touched: Vec<String>,
    module_transform: usize,
    /// The passes that changed a function in the current walk.
    changers: Vec<usize>,
    /// Passes for whose sake an analysis of their own unit ran.
    owed: BTreeSet<Key>,
}

impl Cache<'_> {
    fn note(&mut self, note: &str) {
        match note.split_once(' ') {
            Some(("stale", _)) => {}
            Some(("touched", name)) => {
                self.change(self.module_transform, name);
                self.touched.push(name.into());
            }
            Some(("added", name)) => _ = self.functions.insert(name.into()),
            Some((_, removed)) => {
                self.functions.remove(removed);
                self.valid.retain(|(_, unit)| unit != removed);
            }
            None => std::mem::take(&mut self.changers)
                .into_iter()
                .for_each(|pass| self.change(pass, "m")),
        }
    }

    fn event(&mut self, event: &Event, plan: &[PlannedStep], succeeds: bool) -> Result<(), String> {
        let pass = self.index(&event.pass);
        let (spec, key) = (&self.specs[pass], (pass, event.unit.to_string()));
        match event.kind {
            EventKind::Run => self.run(event, key)?,
            EventKind::Finish => {
                if event.changed {
                    self.change(pass, &event.unit);
                    std::mem::take(&mut self.touched)
                        .iter()
                        .for_each(|unit| self.change(pass, unit));
                    self.changers.extend((!spec.on_module).then_some(pass));
                }
                self.heaps.extend(spec.is_analysis.then(|| key.clone()));
                self.unsure.remove(&key);
                self.valid.insert(key);
            }
            EventKind::Invalidate => {
                if self.unsure.remove(&key) {
                    self.valid.remove(&key);
                }
                // A transform that changes the unit sets its own form up anew.
                let is_own = matches!(&event.cause, Cause::ChangedBy(by) if *by == event.pass);
                ensure!(is_own || !self.valid.contains(&key), "it is still valid");
            }
            EventKind::Free => {
                ensure!(self.heaps.remove(&key), "it has no heap");
                match &event.cause {
                    Cause::LastUse(step) => ensure!(
                        is_planned(plan, step, &event.pass) || !spec.on_module,
                        "not in the plan"
                    ),
                    Cause::Released => ensure!(!succeeds, "it outlived its last use"),
                    _ => {}
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn run(&mut self, event: &Event, key: Key) -> Result<(), String> {
        let (spec, unit) = (&self.specs[key.0], &key.1);
        let stale = self.heaps.difference(&self.valid).next();
        ensure!(stale.is_none(), "{stale:?} is held, but is not valid");
        let is_repeat = !spec.is_analysis && event.cause == Cause::Requested;
        ensure!(
            is_repeat || !self.valid.contains(&key) || self.unsure.contains(&key),
            "it runs though it is valid"
        );
        for need in spec.targets(EAGER) {
            let units = match (spec.on_module, self.specs[need].on_module) {
                (_, true) => vec!["m".to_string()],
                (false, false) => vec![unit.clone()],
                // An analysis that is asked for gets its children's results as it reads them.
                (true, false) if spec.is_analysis && self.specs[need].is_analysis => vec![],
                (true, false) => self.functions.iter().cloned().collect(),
            };
            let missing = units
                .into_iter()
                .map(|unit| (need, unit))
                .find(|key| !self.valid.contains(key));
            ensure!(missing.is_none(), "it needs {missing:?}");
        }
        self.owed.remove(&key);
        if spec.on_module && !spec.is_analysis {
            self.module_transform = key.0;
        }
        if let Cause::NeededBy(by) | Cause::AskedBy(by) = &event.cause {
            let by = self.index(by);
            ensure!(
                self.specs[by].targets(READS).any(|read| read == key.0),
                "its cause has no edge to it"
            );
            let is_direct = spec.is_analysis && matches!(event.cause, Cause::NeededBy(_));
            if is_direct && !spec.on_module && !self.specs[by].on_module {
                self.owed.insert((by, unit.clone()));
            }
        }
        Ok(())
    }

    fn change(&mut self, changer: usize, unit: &str) {
        let specs = self.specs;
        let lost = |pass: usize| !keeps(specs, changer, pass, unit == "m");
        let from_module = |pass: usize| derives(specs, pass, EAGER, &lost);
        let may_be = |(pass, other): &&Key| {
            unit == "m" && other != "m" && derives(specs, *pass, READS, &lost)
        };
        self.unsure
            .extend(self.valid.iter().filter(may_be).cloned());
        self.valid.retain(|(pass, other)| match other == unit {
            true => !lost(*pass),
            false => unit != "m" || !from_module(*pass),
        });
    }

    fn index(&self, name: &str) -> usize {
        self.specs
            .iter()
            .position(|spec| spec.name == name)
            .unwrap()
    }
}

/// Whether `pass` survives a change to a module or a function, with what it borrows there.
fn keeps(specs: &[Spec], changer: usize, pass: usize, on_module: bool) -> bool {
    let mut lenders = specs[pass]
        .targets(&[Edge::Borrows])
        .filter(|&lender| specs[lender].on_module == on_module);
    claims(specs, changer, pass) && lenders.all(|lender| keeps(specs, changer, lender, on_module))
}

/// Whether the function analysis `pass` reads a result of the module that is `lost`, along `edges`.
fn derives(
    specs: &[Spec],
    pass: usize,
    edges: &'static [Edge],
    lost: &impl Fn(usize) -> bool,
) -> bool {
    let mut reads = specs[pass]
        .targets(edges)
        .filter(|&read| specs[read].is_analysis);
    specs[pass].is_analysis
        && reads.any(|read| {
            if specs[read].on_module {
                lost(read)
            } else {
                derives(specs, read, edges, lost)
            }
        })
}

fn is_planned(steps: &[PlannedStep], after: &str, heap: &str) -> bool {
    let frees =
        |step: &PlannedStep| *step.name == *after && step.frees.iter().any(|name| **name == *heap);
    steps
        .iter()
        .any(|step| frees(step) || is_planned(&step.body, after, heap))
}

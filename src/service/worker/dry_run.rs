//! Says what would happen if passes ran, without running them: the methods `plan` and `available`.

use std::cell::OnceCell;
use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::loaded::Loaded;
use crate::{Cause, ErrorKind, Result, Role, Status};

/// For how many inputs and states legality is remembered.
const MAX_STATES: usize = 16;

/// All that a pass's legality depends on: the input, the kind of the root and its properties.
type State = (u64, &'static str, Vec<String>);

#[derive(Default)]
pub(super) struct Legality {
    /// Every pass but the analyses.
    candidates: OnceCell<Vec<String>>,
    known: VecDeque<(State, FxHashMap<String, Result<()>>)>,
}

impl Legality {
    /// The result of `available`. A text in `among` that is malformed, or names no pass, is an error.
    pub(super) fn available(
        &mut self,
        loaded: &mut Loaded,
        among: Option<Vec<String>>,
    ) -> Result<Value> {
        let is_given = among.is_some();
        let among = among.as_ref().unwrap_or_else(|| {
            self.candidates.get_or_init(|| {
                let passes = crate::passes().into_iter();
                let runnable = passes.filter(|pass| pass.role != Role::Analysis);
                let mut names: Vec<String> = runnable.map(|pass| pass.name).collect();
                names.dedup();
                names
            })
        });
        let properties = loaded.manager.properties().map(Into::into).collect();
        let state = (loaded.source.number, loaded.level(), properties);
        let place = self.known.iter().position(|(known, _)| *known == state);
        let entry = place.and_then(|place| self.known.remove(place));
        let (state, mut table) = entry.unwrap_or((state, FxHashMap::default()));
        // A client that never repeats a text must not make the table grow without end.
        if table.len() > 4096 + among.len() {
            table.clear();
        }

        let mut legal = Vec::new();
        for pass in among {
            let entry = table.entry(pass.clone());
            match entry.or_insert_with(|| loaded.manager.plan(pass).map(drop)) {
                Ok(()) => legal.push(pass),
                Err(error) if is_given && error.kind() == ErrorKind::Pipeline => {
                    return Err(error.clone());
                }
                Err(_) => {}
            }
        }
        let idle = Vec::from_iter(legal.iter().filter(|pass| loaded.is_idle(pass)));
        self.known.push_front((state, table));
        self.known.truncate(MAX_STATES);
        Ok(json!({"passes": legal, "idle": idle}))
    }
}

pub(super) fn plan(loaded: &mut Loaded, passes: &str) -> Result<Value> {
    let manager = &mut loaded.manager;
    let plan = manager.plan(passes)?;
    let steps = plan.passes();
    let mut statuses = FxHashMap::default();
    for step in &steps {
        statuses.entry(&step.text).or_insert_with(|| {
            // A step that a provider made may have no text of its own to ask by.
            let mut status = manager.status(&*step.text).ok()?;
            if status.valid > 0 && manager.traits(&step.text).ok()?.is_fleeting {
                status.valid = 0;
            }
            Some(status)
        });
    }
    let everywhere = |at: usize, count: fn(Status) -> usize| {
        statuses[&steps[at].text].is_some_and(|status| count(status) == status.units)
    };
    let is_needed = |at: usize| matches!(steps[at].cause, Cause::NeededBy(_));
    let is_valid = |at: usize| {
        (is_needed(at) || steps[at].role == Some(Role::Analysis)) && everywhere(at, |s| s.valid)
    };
    let is_idle = |at: usize| !is_needed(at) && everywhere(at, |status| status.idle);

    // A prerequisite runs only for a pass that does, and that pass comes after it.
    let mut runs: Vec<bool> = (0..steps.len())
        .map(|at| !is_valid(at) && !is_idle(at))
        .collect();
    for at in (0..steps.len()).rev() {
        if let Cause::NeededBy(by) = &steps[at].cause {
            let wanting = (at + 1..steps.len()).find(|&later| steps[later].name == *by);
            runs[at] &= wanting.is_none_or(|wanting| runs[wanting]);
        }
    }
    // Once a transform has run, nothing that is known now can be counted on.
    let changes = |&at: &usize| runs[at] && steps[at].role != Some(Role::Analysis);
    if let Some(first) = (0..steps.len()).find(changes) {
        runs[first..].fill(true);
    }

    let names = |chosen: &dyn Fn(usize) -> bool| {
        let places = (0..steps.len()).filter(|&at| chosen(at));
        Value::from_iter(places.map(|at| &*steps[at].name))
    };
    let described = steps.iter().zip(&runs).map(|(step, would_run)| {
        let status = statuses[&step.text];
        json!({
            "pass": *step.name,
            "text": *step.text,
            "kind": step.role.map(Role::as_str),
            "level": step.level,
            "cause": step.cause.to_string(),
            "would_run": would_run,
            "units": status.map(|status| status.units),
            "valid": status.map_or(0, |status| status.valid),
            "idle": status.map_or(0, |status| status.idle),
        })
    });
    Ok(json!({
        "pipeline": plan.text,
        "would_run": names(&|at| runs[at]),
        "valid": names(&is_valid),
        "idle": names(&is_idle),
        "steps": Value::from_iter(described),
    }))
}

//! The methods of the protocol.

use std::time::{Duration, Instant};

use base64::Engine;
use serde_json::{Value, json};

use super::handle::{Handle, Origin, Resident, RunText};
use super::limits::{MAX_DIAGNOSTICS, MAX_HANDLES, MAX_MESSAGE, MAX_RUNS, PROTOCOL};
use super::messages::{Done, Source, Task};
use super::params::{self, Limit, read};
use super::replay::{RUNS_PER_MANAGER, retrying};
use super::rpc::{Fault, Kind, MAX_BATCH, Outcome};
use super::supervisor::Service;
use crate::driver::{Family, Input, write_output};
use crate::workers::Output;
use crate::{Element, suggestion};

type Method = fn(&mut Service<'_>, Value) -> Outcome<String>;

const METHODS: &[(&str, Method)] = &[
    ("describe", describe),
    ("open", open),
    ("run", run),
    ("query", query),
    ("plan", plan),
    ("available", available),
    ("fork", fork),
    ("undo", undo),
    ("close", close),
    ("history", history),
    ("emit", emit),
    ("stats", stats),
    ("edit", edit),
];

impl<'d> Service<'d> {
    /// The result of a method, as JSON text.
    pub(super) fn call(&mut self, name: &str, params: Value) -> Outcome<String> {
        let Some((_, method)) = METHODS.iter().find(|(known, _)| *known == name) else {
            let hint = suggestion(name, METHODS.iter().map(|(known, _)| *known));
            return Err(Kind::Method.fault(format!("there is no method `{name}`{hint}")));
        };
        self.totals.requests += 1;
        let result = method(self, params);
        if std::mem::take(&mut self.has_grown) {
            self.trim();
        }
        match result {
            Ok(result) => Ok(self.with_diagnostics(result)),
            Err(fault) => Err(Fault {
                diagnostics: std::mem::take(&mut self.diagnostics),
                ..fault
            }),
        }
    }

    /// Moves the request's diagnostics, if there are any, into a result that is a JSON object.
    fn with_diagnostics(&mut self, result: String) -> String {
        let diagnostics = std::mem::take(&mut self.diagnostics);
        match result.strip_suffix('}').filter(|_| !diagnostics.is_empty()) {
            Some(fields) => format!(r#"{fields},"diagnostics":{}}}"#, Value::from(diagnostics)),
            None => result,
        }
    }

    fn find(&mut self, id: u64) -> Outcome<&mut Handle> {
        let was_open = (1..=self.last_number).contains(&id);
        let missing = || match was_open {
            true => Kind::Handle.fault(format!("handle {id} is closed")),
            false => Kind::Handle.fault(format!("there is no handle {id}")),
        };
        let handle = self.handles.get_mut(&id).ok_or_else(missing)?;
        handle.last_used = self.totals.requests;
        Ok(handle)
    }

    /// Refuses a handle whose history is full.
    fn check_room(&mut self, id: u64) -> Outcome<()> {
        match self.find(id)?.depth() < MAX_RUNS {
            true => Ok(()),
            false => Err(Kind::Limit.fault(format!(
                "handle {id} has had the limit of {MAX_RUNS} runs; emit and open it"
            ))),
        }
    }

    /// The number of the next handle.
    fn next_number(&self) -> Outcome<u64> {
        match self.handles.len() < MAX_HANDLES {
            true => Ok(self.last_number + 1),
            false => Err(Kind::Limit.fault(format!(
                "the limit of {MAX_HANDLES} open handles is reached; close some"
            ))),
        }
    }

    fn add(&mut self, handle: Handle) -> String {
        self.last_number += 1;
        let last_used = self.totals.requests;
        self.handles.insert(
            self.last_number,
            Handle {
                last_used,
                ..handle
            },
        );
        self.has_grown = true;
        json!({"handle": self.last_number}).to_string()
    }

    fn limit(&self, given: Option<Limit>) -> Duration {
        given.map_or(self.flags.time_limit, |limit| limit.0)
    }

    fn family(&self, id: u64) -> &'d Family {
        &self.driver.families()[self.handles[&id].origin.source.family]
    }

    /// The result of a task whose bytes are the method's result.
    fn ask(&mut self, id: u64, task: &Task) -> Outcome<String> {
        self.find(id)?;
        let (_, result) = self.work(id, task, self.flags.time_limit, Output::Shown)?;
        Ok(text(&result))
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

fn describe(service: &mut Service<'_>, params: Value) -> Outcome<String> {
    read::<params::Nothing>(params)?;
    let passes = crate::passes().into_iter().map(|pass| {
        let (kind, description) = (pass.role.as_str(), pass.description);
        json!({"name": pass.name, "kind": kind, "level": pass.level, "description": description})
    });
    let families = service.driver.families().iter().map(|family| {
        let forms = Value::from_iter(family.forms.iter().map(|form| &*form.name));
        let edits = family.editor.is_some();
        json!({"name": family.name, "kinds": family.kinds, "forms": forms, "edits": edits})
    });
    let description = json!({
        "version": PROTOCOL,
        "methods": Value::from_iter(METHODS.iter().map(|(name, _)| *name)),
        "families": Value::from_iter(families),
        "passes": Value::from_iter(passes),
        "limits": {
            "message_bytes": MAX_MESSAGE,
            "batch": MAX_BATCH,
            "diagnostics": MAX_DIAGNOSTICS,
            "handles": MAX_HANDLES,
            "runs": MAX_RUNS,
            "runs_between_checkpoints": RUNS_PER_MANAGER,
            "cache_bytes": service.flags.cache_bytes,
            "time_limit": service.flags.time_limit.as_secs_f64(),
        },
    });
    Ok(description.to_string())
}

fn open(service: &mut Service<'_>, params: Value) -> Outcome<String> {
    let params: params::Open = read(params)?;
    let (id, driver) = (service.next_number()?, service.driver);
    let (family, kind) = driver.family_for(params.kind.as_deref(), params.path.as_deref())?;
    let input = match (params.path, params.text) {
        (Some(path), None) => params::read_file(&path, kind)?,
        (None, Some(text)) => Input::new("<text>", kind, text),
        _ => return Err(Kind::Params.fault("`open` takes either `path` or `text`")),
    };
    let mut families = driver.families().iter();
    let source = Source {
        number: id,
        family: (families.position(|each| std::ptr::eq(each, family))).expect("it is the driver's"),
        name: params.name.unwrap_or(input.name),
        path: input.path,
        kind: input.kind,
    };

    let limit = service.limit(params.time_limit);
    // Other kinds are slower to read again, or depend on files that may change.
    let is_snapshot = family.snapshot.as_deref() == Some(kind);
    let opened = retrying(|| {
        let task = Task::Open(source.clone());
        let opened = service.request(id, task, &input.bytes, limit, Output::Shown)?;
        match is_snapshot {
            true => Ok(opened),
            false => service.request(id, Task::Save, &[], limit, Output::Shown),
        }
    });
    let (saved, bytes) = match opened.inspect_err(|_| service.worker.drop_manager(id))? {
        (Done::Saved(saved), bytes) => (Some(saved), bytes),
        _ => (None, input.bytes),
    };
    let resident = Some(Resident::of(&bytes));
    let handle = Handle::new(Origin {
        source,
        saved,
        bytes,
    });
    service.current = id;
    Ok(service.add(Handle { resident, ..handle }))
}

fn run(service: &mut Service<'_>, params: Value) -> Outcome<String> {
    let params: params::Run = read(params)?;
    let (id, limit) = (params.handle, service.limit(params.time_limit));
    service.check_room(id)?;
    let passes = params.passes.text()?;
    service.renew_if_old(id);
    let start = Instant::now();
    let ran = service.work(id, &Task::Run(passes.clone()), limit, Output::Shown);
    let (done, result) = ran.map_err(|mut fault| {
        // The limit may strike while the pipeline is planned, or between two passes.
        if fault.place.is_none() && matches!(fault.kind, Kind::TimeLimit | Kind::Crash) {
            let passes: String = passes.trim().chars().take(200).collect();
            fault.message += &format!(", while it ran `{passes}`");
            fault.place = Some((passes, String::new()));
        }
        fault
    })?;
    let Done::Ran(group) = done else {
        return Err(Kind::Failed.fault("the worker gave no account of the run"));
    };
    let shared = service.texts.share(RunText {
        task: Task::Run(passes),
        group,
    });
    service.entry(id).push(shared, start.elapsed());
    Ok(text(&result))
}

fn edit(service: &mut Service<'_>, params: Value) -> Outcome<String> {
    let params: params::Edit = read(params)?;
    let (id, limit) = (params.handle, service.limit(params.time_limit));
    service.check_room(id)?;
    let (unit, text) = (params.unit, params.text);
    let task = Task::Edit { unit, text };
    service.renew_if_old(id);
    let start = Instant::now();
    service.work(id, &task, limit, Output::Shown)?;
    let group = String::new();
    let shared = service.texts.share(RunText { task, group });
    service.entry(id).push(shared, start.elapsed());
    Ok(json!({"handle": id, "runs": service.handles[&id].depth()}).to_string())
}

fn query(service: &mut Service<'_>, params: Value) -> Outcome<String> {
    let params: params::Query = read(params)?;
    let (id, key) = (params.handle, (params.analysis, params.unit));
    if let Some(answer) = service.find(id)?.answers.get(&key).map(str::to_owned) {
        service.totals.hits += 1;
        return Ok(answer);
    }
    let limit = service.limit(params.time_limit);
    let (analysis, unit) = key.clone();
    let answer = match service.work(id, &Task::Query { analysis, unit }, limit, Output::Shown)? {
        (Done::Foreign, _) => {
            let (analysis, unit) = key.clone();
            service.work(id, &Task::Print { analysis, unit }, limit, Output::Kept)?;
            json!({"value": text(&service.worker.take_printed())}).to_string()
        }
        (_, answer) => text(&answer),
    };
    // They are part of the answer, so the same query gives them again.
    let answer = service.with_diagnostics(answer);
    service.entry(id).answers.insert(key, &answer);
    Ok(answer)
}

fn plan(service: &mut Service<'_>, params: Value) -> Outcome<String> {
    let params: params::Plan = read(params)?;
    service.ask(params.handle, &Task::Plan(params.passes.text()?))
}

fn available(service: &mut Service<'_>, params: Value) -> Outcome<String> {
    let params: params::Available = read(params)?;
    service.ask(params.handle, &Task::Available(params.passes))
}

fn fork(service: &mut Service<'_>, params: Value) -> Outcome<String> {
    let id = read::<params::OnHandle>(params)?.handle;
    service.find(id)?;
    service.next_number()?;
    service.save_present(id);
    let mut copy = service.handles[&id].clone();
    copy.resident = None;
    // The copy has its own answers and spare checkpoints.
    service.has_grown = true;
    Ok(service.add(copy))
}

fn undo(service: &mut Service<'_>, params: Value) -> Outcome<String> {
    let id = read::<params::OnHandle>(params)?.handle;
    if service.find(id)?.depth() == 0 {
        return Err(Kind::Failed.fault(format!("handle {id} has no run to undo")));
    }
    // The earlier state is rebuilt only when it is wanted, so a row of undos costs one replay.
    service.unload(id);
    service.entry(id).pop();
    // The checkpoint that the manager was made from may now be a spare one.
    service.has_grown = true;
    Ok(json!({"handle": id, "runs": service.handles[&id].depth()}).to_string())
}

fn close(service: &mut Service<'_>, params: Value) -> Outcome<String> {
    let id = read::<params::OnHandle>(params)?.handle;
    service.find(id)?;
    service.unload(id);
    service.handles.remove(&id);
    Ok(Value::Null.to_string())
}

fn history(service: &mut Service<'_>, params: Value) -> Outcome<String> {
    let handle = service.find(read::<params::OnHandle>(params)?.handle)?;
    let mut steps: Vec<_> = handle.steps().collect();
    steps.reverse();
    let (mut parts, mut edits) = (Vec::new(), Vec::new());
    // The parts from this one on came after the latest edit.
    let mut since_edit = 0;
    for step in &steps {
        if let Task::Edit { unit, text } = &step.text.task {
            let before = parts[since_edit..].join(",");
            edits.push(json!({"unit": unit, "text": text, "after": before}));
            since_edit = parts.len();
        }
        let forget = step.after_restore.as_ref().map_or("", |forget| forget);
        parts.extend(
            [forget, &step.text.group]
                .into_iter()
                .filter(|part| !part.is_empty()),
        );
    }
    let runs = Value::from_iter(steps.iter().map(|step| &*step.text.group));
    let mut history = json!({"pipeline": parts.join(","), "runs": runs});
    if !edits.is_empty() {
        history["edits"] = edits.into();
    }
    Ok(history.to_string())
}

fn emit(service: &mut Service<'_>, params: Value) -> Outcome<String> {
    let params: params::Emit = read(params)?;
    let (id, path) = (params.handle, params.path.as_deref());
    service.find(id)?;
    path.map_or(Ok(()), params::refuse_stream)?;
    let form = service.family(id).form_for(params.form.as_deref(), path)?;

    // As with `-p`, a back end may be named to give it parameters.
    let own = params
        .passes
        .map_or(Ok(String::new()), params::Passes::text)?;
    let mut passes = Element::parse(&own)?;
    let mut writers = Element::parse(form.map_or("", |form| &form.passes))?;
    writers.retain(|writer| passes.iter().all(|pass| pass.name() != writer.name()));
    passes.extend(writers);
    let task = Task::Emit(Vec::from_iter(passes.iter().map(Element::to_string)).join(","));
    let emitted = service.work(id, &task, service.limit(params.time_limit), Output::Shown);
    if !own.is_empty() {
        // They are no part of the history, so nothing of them may last.
        service.unload(id);
    }
    let (_, bytes) = emitted?;

    let mut result = json!({"form": form.map(|form| &form.name), "bytes": bytes.len()});
    if let Some(path) = path {
        write_output(path, bytes)?;
        result["path"] = path.to_string_lossy().into();
    } else if form.is_some_and(|form| form.binary) {
        result["base64"] = base64::prelude::BASE64_STANDARD.encode(bytes).into();
    } else {
        result["text"] = text(&bytes).into();
    }
    Ok(result.to_string())
}

fn stats(service: &mut Service<'_>, params: Value) -> Outcome<String> {
    read::<params::Nothing>(params)?;
    let (totals, handles) = (&service.totals, service.handles.values());
    let stats = json!({
        "live_bytes": service.live_bytes(),
        "peak_bytes": totals.peak_bytes,
        "hits": totals.hits,
        "evictions": totals.evictions,
        "handles": handles.len(),
        "resident": handles.filter(|handle| handle.resident.is_some()).count(),
        "requests": totals.requests,
        "replays": totals.replays,
        "restarts": totals.restarts,
    });
    Ok(stats.to_string())
}

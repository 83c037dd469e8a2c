//! JSON-RPC 2.0, one message a line: requests, notifications, batches and errors.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, BufRead, Read};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::limits::MAX_MESSAGE;
use crate::{Error, ErrorKind};

/// The most requests in one batch, whose replies are all held until the last is done.
pub(super) const MAX_BATCH: usize = 10_000;

/// Why a request failed.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Fault {
    pub(super) kind: Kind,
    pub(super) message: String,
    /// The pass that was running, and its unit.
    pub(super) place: Option<(String, String)>,
    pub(super) diagnostics: Vec<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Kind {
    Parse = -32700,
    Request = -32600,
    Method = -32601,
    Params = -32602,
    Failed = -32000,
    Handle = -32001,
    Limit = -32002,
    Crash = -32003,
    TimeLimit = -32004,
}

pub(super) type Outcome<T> = Result<T, Fault>;

impl Kind {
    pub(super) fn fault(self, message: impl Display) -> Fault {
        Fault {
            kind: self,
            message: message.to_string(),
            place: None,
            diagnostics: Vec::new(),
        }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let kind = match error.kind() {
            ErrorKind::Pipeline | ErrorKind::Plan | ErrorKind::Cycle | ErrorKind::Usage
                if error.pass().is_none() =>
            {
                Kind::Params
            }
            ErrorKind::Panic => Kind::Crash,
            _ => Kind::Failed,
        };
        let unit = error.unit().unwrap_or("");
        Self {
            place: error.pass().map(|pass| (pass.into(), unit.into())),
            ..kind.fault(&error)
        }
    }
}

/// The next line, or `None` at the end of the input. One over the limit is read past, not kept.
pub(super) fn read_line(input: &mut impl BufRead) -> io::Result<Option<Outcome<Vec<u8>>>> {
    let mut line = Vec::new();
    let mut limited = input.take(MAX_MESSAGE as u64 + 1);
    if limited.read_until(b'\n', &mut line)? == 0 {
        return Ok(None);
    }
    if line.len() <= MAX_MESSAGE || line.ends_with(b"\n") {
        return Ok(Some(Ok(line)));
    }
    input.skip_until(b'\n')?;
    let limit = MAX_MESSAGE >> 20;
    let message = format!("the message is over the limit of {limit} MiB; open large IR by `path`");
    Ok(Some(Err(Kind::Limit.fault(message))))
}

/// The reply to a line, if it calls for one. `call` gives a method's result as JSON text.
pub(super) fn answer(
    line: Outcome<Vec<u8>>,
    call: &mut dyn FnMut(&str, Value) -> Outcome<String>,
) -> Option<String> {
    let refuse = |fault| Some(reply("null", Err(fault)));
    let line = match line {
        Ok(line) => line,
        Err(fault) => return refuse(fault),
    };
    let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
    if text.trim_ascii().is_empty() {
        return None;
    }
    let written = OnceCell::new();
    let id_of = |request: &Value, place: usize| {
        let id = request.get("id")?;
        // A number that is no 64-bit integer has been rounded, and must come back as it was sent.
        let exact = (id.is_f64()).then(|| written.get_or_init(|| written_ids(text)).get(place));
        Some((exact.flatten().copied().flatten()).map_or_else(|| id.to_string(), String::from))
    };
    match serde_json::from_slice(text.trim_ascii_end()) {
        Err(error) => refuse(Kind::Parse.fault(format!("the line is not JSON: {error}"))),
        Ok(Value::Array(batch)) if batch.len() > MAX_BATCH => {
            refuse(Kind::Limit.fault(format!("a batch holds at most {MAX_BATCH} requests")))
        }
        Ok(Value::Array(batch)) if !batch.is_empty() => {
            let replies = (batch.into_iter().enumerate())
                .filter_map(|(place, one)| answer_one(id_of(&one, place), one, call));
            let replies = replies.collect::<Vec<_>>().join(",");
            (!replies.is_empty()).then(|| format!("[{replies}]"))
        }
        Ok(request) => answer_one(id_of(&request, 0), request, call),
    }
}

/// The text of each request's `id`, in a line that is known to be JSON.
fn written_ids(line: &[u8]) -> Vec<Option<&str>> {
    let requests: Vec<&RawValue> = serde_json::from_slice(line)
        .or_else(|_| serde_json::from_slice(line).map(|only| vec![only]))
        .unwrap_or_default();
    let ids = requests.into_iter().map(|request| {
        let fields: BTreeMap<String, &RawValue> = serde_json::from_str(request.get()).ok()?;
        Some(fields.get("id").copied()?.get())
    });
    ids.collect()
}

/// `id` is the request's own, as JSON text.
fn answer_one(
    id: Option<String>,
    request: Value,
    call: &mut dyn FnMut(&str, Value) -> Outcome<String>,
) -> Option<String> {
    let refuse = |id: Option<String>, message| {
        let fault = Kind::Request.fault(message);
        Some(reply(id.as_deref().unwrap_or("null"), Err(fault)))
    };
    let Value::Object(mut request) = request else {
        return refuse(None, "a request is an object");
    };
    if let Some(Value::Bool(_) | Value::Array(_) | Value::Object(_)) = request.get("id") {
        return refuse(None, "`id` is a number, a string or null");
    }
    if request.get("jsonrpc").and_then(Value::as_str) != Some("2.0") {
        return refuse(id, "a request has `\"jsonrpc\": \"2.0\"`");
    }
    let Some(Value::String(method)) = request.remove("method") else {
        return refuse(id, "a request has a `method`, which is a string");
    };
    let params = match request.remove("params") {
        None | Some(Value::Null) => json!({}),
        Some(params @ (Value::Object(_) | Value::Array(_))) => params,
        Some(_) => return refuse(id, "`params` is an object or a list"),
    };
    let result = call(&method, params);
    id.map(|id| reply(&id, result))
}

fn reply(id: &str, result: Outcome<String>) -> String {
    let fault = match result {
        Ok(result) => return format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#),
        Err(fault) => fault,
    };
    let mut data = json!({"kind": fault.kind});
    if let Some((pass, unit)) = fault.place {
        data["pass"] = pass.into();
        data["unit"] = Some(unit).filter(|unit| !unit.is_empty()).into();
    }
    if !fault.diagnostics.is_empty() {
        data["diagnostics"] = fault.diagnostics.into();
    }
    let error = json!({"code": fault.kind as i32, "message": fault.message, "data": data});
    format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{error}}}"#)
}

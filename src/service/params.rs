//! The parameters of the methods, and the values of the flags.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::rpc::{Kind, Outcome};
use crate::driver::Input;

/// A longer limit is cut to this, which no clock overflows on.
const LONGEST_LIMIT: f64 = 1e9;

/// Declares a method's parameters, in the order that a list gives them in.
macro_rules! params {
    ($($name:ident { $($needed:ident: $of:ty),*; $($optional:ident: $maybe:ty),* })*) => {$(
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields, expecting = "the method's parameters")]
        pub(super) struct $name {
            $(pub(super) $needed: $of,)*
            $(#[serde(default)] pub(super) $optional: Option<$maybe>,)*
        }
    )*};
}

params! {
    Nothing { ; }
    OnHandle { handle: u64; }
    Open { ; path: PathBuf, text: String, kind: String, name: String, time_limit: Limit }
    Run { handle: u64, passes: Passes; time_limit: Limit }
    Edit { handle: u64, unit: String, text: String; time_limit: Limit }
    Query { handle: u64, analysis: String; unit: String, time_limit: Limit }
    Plan { handle: u64, passes: Passes; }
    Available { handle: u64; passes: Vec<String> }
    Emit { handle: u64; path: PathBuf, form: String, passes: Passes, time_limit: Limit }
}

pub(super) fn read<T: DeserializeOwned>(params: Value) -> Outcome<T> {
    serde_path_to_error::deserialize(params)
        .map_err(|error| Kind::Params.fault(format!("bad parameters: {error}")))
}

/// What one `-p` takes, or what several do.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a pipeline's text, or a list of them")]
pub(super) enum Passes {
    One(String),
    Several(Vec<String>),
}

impl Passes {
    /// The pipeline's text. Each `@FILE` is read now, so that a replay does not depend on it.
    pub(super) fn text(self) -> Outcome<String> {
        let lists = match self {
            Self::One(list) => vec![list],
            Self::Several(lists) => lists,
        };
        let read = |list: String| match list.trim().strip_prefix('@') {
            Some(file) => Ok(read_file(Path::new(file), "")?.text()?.to_owned()),
            None => Ok(list),
        };
        let texts: Outcome<Vec<String>> = lists.into_iter().map(read).collect();
        Ok(texts?.join("\n"))
    }
}

/// Reads a regular file. Waiting on a pipe or a terminal would stall every handle.
pub(super) fn read_file(path: &Path, kind: &str) -> Outcome<Input> {
    refuse_stream(path)?;
    Ok(Input::read(path, kind)?)
}

pub(super) fn refuse_stream(path: &Path) -> Outcome<()> {
    match path == "-" || (path != "/dev/null" && path.exists() && !path.is_file()) {
        true => Err(Kind::Params.fault(format!("`{}` is not a regular file", path.display()))),
        false => Ok(()),
    }
}

/// A time limit, given in seconds.
pub(super) struct Limit(pub(super) Duration);

impl<'de> Deserialize<'de> for Limit {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let limit = positive(f64::deserialize(from)?);
        limit.map(Self).map_err(D::Error::custom)
    }
}

pub(super) fn seconds(text: &str) -> Result<Duration, &'static str> {
    positive(text.trim().trim_end_matches('s').parse().unwrap_or(0.0))
}

fn positive(seconds: f64) -> Result<Duration, &'static str> {
    match seconds > 0.0 {
        true => Ok(Duration::from_secs_f64(seconds.min(LONGEST_LIMIT))),
        false => Err("expected a number of seconds above 0"),
    }
}

pub(super) fn bytes(text: &str) -> Result<usize, String> {
    let bytes = parse_size::Config::new()
        .with_binary()
        .parse_size(text.trim());
    let bytes = bytes.map_err(|error| format!("{error}; expected a size such as 65536 or 64M"))?;
    Ok(usize::try_from(bytes).unwrap_or(usize::MAX))
}

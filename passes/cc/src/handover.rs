//! What the launcher tells the plugin, through the environment that clang and lld inherit.

use std::ffi::{OsStr, OsString};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use passdag::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::library::memory_file;

/// It holds JSON, or the path of a file of JSON. Both ends are the same build of the program.
pub(crate) const VARIABLE: &str = "PASSDAG_CC_HANDOVER";
/// The handover of a compilation that only tests whether the plugin loads.
pub(crate) const TRIAL: &str = r#"{"purpose":"Trial"}"#;
/// Linux allows one variable twice as many bytes.
const MAX_IN_VARIABLE: usize = 64 << 10;
/// A file's name has room for this much of an object's, beside the user's own stem.
const MAX_LABEL: usize = 128;

/// Why clang was started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Purpose {
    /// It is one command of a build, under `passdag cc`.
    #[default]
    Build,
    /// It makes an object or assembly from the source that plain `passdag` was given.
    Code,
    /// It makes IR from that source.
    Ir,
    /// It only shows that the plugin loads.
    Trial,
}

/// What the plugin needs to know of the command that it runs in.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Handover {
    /// Why clang was started.
    pub purpose: Purpose,
    /// What the user typed to start passdag.
    pub program: String,
    /// The [flags](crate::flags()) of `cc`, each as one word.
    pub flags: Vec<String>,
    /// The names of the flags that the user gave and that only the plugin acts on.
    pub given: Vec<String>,
    /// The arguments that load the plugin, as clang would record them in an object.
    pub added: Vec<OsString>,
    /// Whether clang's output is standard output.
    pub writes_to_stdout: bool,
    /// The value of `-o`.
    pub(crate) output: Option<OsString>,
    /// The extension of an output that is named after its source. A link has none.
    pub(crate) extension: Option<String>,
}

impl Handover {
    /// What the launcher has sent. A plugin that was loaded by hand gets the default.
    pub fn receive() -> Result<Self> {
        let Some(value) = std::env::var_os(VARIABLE) else {
            return Ok(Self::default());
        };
        let bytes = match value.as_encoded_bytes() {
            json @ [b'{', ..] => Ok(json.to_vec()),
            _ => std::fs::read(&value),
        };
        let read = bytes.and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
        Ok(read.map_err(|error| format!("cannot read {VARIABLE}: {error}"))?)
    }

    pub(crate) fn send(&self, command: &mut Command) -> Result<()> {
        let json = serde_json::to_string(self).map_err(Error::new)?;
        match json.len() <= MAX_IN_VARIABLE {
            true => command.env(VARIABLE, json),
            false => command.env(
                VARIABLE,
                memory_file(json.as_bytes(), 0).map_err(Error::new)?,
            ),
        };
        Ok(())
    }

    /// Tells the user that their flags have no effect on `work`, if they gave any.
    pub fn note_no_effect(&self, work: &str) {
        let flags = match &self.given[..] {
            [] => return,
            [only] => format!("{only} has"),
            [others @ .., last] => format!("{} and {last} have", others.join(", ")),
        };
        let note = format!("passdag: note: {flags} no effect on {work}\n");
        std::io::stderr().write_all(note.as_bytes()).ok();
    }

    /// The file that the command makes from `source`, or else by linking.
    ///
    /// A command that compiles and links keeps no objects. They are named as clang names their
    /// other files, `PROGRAM-SOURCE`, in the folder of the source.
    pub fn product(&self, source: Option<&Path>) -> PathBuf {
        let is_file = |output: &&Path| *output != "-" && !output.starts_with("/dev");
        let output = self.output.as_deref().map(Path::new).filter(is_file);
        let program = output.unwrap_or(Path::new("a.out"));
        let stem = source.map(|source| source.file_stem().unwrap_or_default());
        let path = match (source.zip(stem), &self.extension, output) {
            (None, ..) => program.into(),
            (_, Some(_), Some(output)) => output.into(),
            (Some((_, stem)), Some(extension), None) => {
                joined([stem, extension.as_ref()], ".").into()
            }
            (Some((source, stem)), None, _) => {
                source.with_file_name(joined([program.file_name().unwrap_or_default(), stem], "-"))
            }
        };
        std::path::absolute(&path).unwrap_or(path)
    }

    /// The file that stands for `named` in the job that makes `product`, so that no two jobs of a
    /// build share one: `run.jsonl` becomes `run.util.o.jsonl`. A product in another folder than
    /// that file also gets a hash of its path. Streams keep their names.
    pub fn side_file(&self, named: &Path, product: &Path) -> PathBuf {
        let is_stream = named == "-"
            || named.starts_with("/dev")
            || named.starts_with("/proc")
            || std::fs::metadata(named).is_ok_and(|found| !found.is_file());
        if self.purpose != Purpose::Build || is_stream {
            return named.into();
        }
        let name = product.file_name().unwrap_or_default().to_string_lossy();
        let mut label = name[..name.floor_char_boundary(MAX_LABEL)].to_owned();
        let whole = std::path::absolute(named).unwrap_or_default();
        if whole.parent() != product.parent() || label != name {
            let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(product);
            label += &format!("-{:08x}", hash >> 32);
        }
        let stem = named.file_stem().unwrap_or_default();
        named.with_file_name(joined(
            [stem, label.as_ref()].into_iter().chain(named.extension()),
            ".",
        ))
    }
}

fn joined<'a>(parts: impl IntoIterator<Item = &'a OsStr>, separator: &str) -> OsString {
    Vec::from_iter(parts).join(OsStr::new(separator))
}

//! What is asked of a compiler, and what comes back. Workers and the journal both carry these.

use std::collections::BTreeMap;

use object::{Object, ObjectSection, SectionFlags, SectionKind};
use passdag::Result;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// One evaluation. Equal jobs have equal outcomes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Job {
    /// Compiles every input with the order `prefix` + `rest`. Others start with the same prefix.
    Whole { prefix: String, rest: String },
    /// Compiles every input exactly as the user will, and reuses nothing.
    Replay { order: String },
    /// Compiles one function alone.
    Function(FunctionJob),
    /// Runs `prefix`, and then compiles each of some functions alone with its own passes, to tell
    /// their sizes. One that the prefix has removed has none.
    Sizes {
        prefix: String,
        functions: Vec<(String, String)>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FunctionJob {
    /// The module's passes, which run first.
    pub prefix: String,
    pub name: String,
    pub steps: Vec<String>,
    /// How many of the first steps the function's best order has too.
    pub shared: usize,
    /// If not 0, the job differs from that order only by this many steps after the shared ones.
    pub inserted: usize,
    /// The pass that sets the code generator's options, or nothing.
    pub options: String,
    /// The steps as they follow the prefix in an order.
    pub rest: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Outcome {
    Measured(Measure),
    /// The inserted steps changed nothing, so the rest was not run.
    Idle,
    /// The compiler crashed, hung or reported an error.
    Failed(String),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Measure {
    /// One for each input that took part.
    pub objects: Vec<Compiled>,
    /// How many of them had to be generated, since their IR was new.
    pub generated: usize,
    /// How large each function is, in the compiler's own unit.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub functions: BTreeMap<String, u64>,
    /// What the baseline does and this candidate seems not to, as a sentence.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lost: Option<String>,
    /// The steps of a function's job that changed something.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub active: Vec<usize>,
}

/// An object file.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Compiled {
    /// The hash of the IR that it was generated from, or 0.
    pub ir: u64,
    /// The hash of its bytes.
    pub hash: u64,
    /// Text plus data.
    pub size: u64,
}

impl Job {
    pub(crate) fn order(&self) -> String {
        match self {
            Self::Whole { prefix, rest } | Self::Function(FunctionJob { prefix, rest, .. }) => {
                format!("{prefix}{rest}")
            }
            Self::Replay { order } | Self::Sizes { prefix: order, .. } => order.clone(),
        }
    }
}

impl Outcome {
    pub(crate) fn measure(self) -> Option<Measure> {
        match self {
            Self::Measured(measure) => Some(measure),
            Self::Idle | Self::Failed(_) => None,
        }
    }
}

impl Measure {
    pub(crate) fn size(&self) -> u64 {
        self.objects.iter().map(|object| object.size).sum()
    }

    /// Equal only for equal objects.
    pub(crate) fn identity(&self) -> u64 {
        fingerprint(&Vec::from_iter(self.objects.iter().map(|each| each.hash)))
    }
}

impl Compiled {
    /// Counts what `size` calls text and data: all that is loaded and takes room in the file.
    pub(crate) fn of(bytes: &[u8], ir: u64) -> Result<Self> {
        let file = object::File::parse(bytes)
            .map_err(|error| format!("cannot measure the compiler's output: {error}"))?;
        let loaded = file.sections().filter(|section| {
            let is_loaded = match section.flags() {
                SectionFlags::Elf { sh_flags } => sh_flags & u64::from(object::elf::SHF_ALLOC) != 0,
                _ => !matches!(
                    section.kind(),
                    SectionKind::Debug | SectionKind::Other | SectionKind::Linker
                ),
            };
            is_loaded && !section.kind().is_bss()
        });
        Ok(Self {
            ir,
            hash: xxh3_64(bytes),
            size: loaded.map(|section| section.size()).sum(),
        })
    }
}

/// A hash that every machine and release agrees on.
pub(crate) fn fingerprint(value: &impl Serialize) -> u64 {
    xxh3_64(&serde_json::to_vec(value).expect("plain data serializes"))
}

//! The heads of the messages between the supervisor and the worker.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::rpc::Outcome;

/// Something to do with one handle's manager. Each but `Drop` gets a [`Reply`].
#[derive(Serialize, Deserialize)]
pub(super) struct Request {
    pub(super) handle: u64,
    pub(super) task: Task,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum Task {
    /// Makes the manager from the input in the bytes.
    Open(Source),
    /// Makes the manager from the checkpoint in the bytes.
    Restore(Source, Saved),
    Save,
    Drop,
    Run(String),
    /// Replaces a unit by what the family reads from the text.
    Edit {
        unit: String,
        text: String,
    },
    Plan(String),
    Available(Option<Vec<String>>),
    Query {
        analysis: String,
        unit: Option<String>,
    },
    /// Has a copy of the IR print an analysis that belongs to another manager.
    Print {
        analysis: String,
        unit: Option<String>,
    },
    /// Runs these passes, and replies with what they emit. With none, it is the IR's own text.
    Emit(String),
}

/// An input, without its bytes.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Source {
    /// The number of the handle that opened it.
    pub(super) number: u64,
    /// Its place among the driver's families.
    pub(super) family: usize,
    pub(super) name: String,
    pub(super) path: Option<PathBuf>,
    pub(super) kind: String,
}

/// A checkpoint, without its bytes.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Saved {
    pub(super) name: String,
    pub(super) properties: Vec<String>,
    /// The passes that were known to be idle.
    pub(super) idle: Vec<String>,
    /// The pipeline that makes the original forget what a restored copy does not know.
    pub(super) forget: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Reply {
    pub(super) result: Outcome<Done>,
    /// What the task's passes reported, as the protocol gives it.
    pub(super) diagnostics: Vec<serde_json::Value>,
    /// The size of the manager's results, or `None` if the manager is gone.
    pub(super) result_bytes: Option<usize>,
    /// Other handles that the worker has turned away from, each with all the memory that it holds.
    pub(super) measured: Vec<(u64, usize)>,
    /// What the manager reused and evicted for this request.
    pub(super) reuses: u64,
    pub(super) evictions: u64,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Done {
    /// The message's bytes, if it has any, are the whole answer.
    Bytes,
    /// The run's group in the history. The bytes are the method's result.
    Ran(String),
    Saved(Saved),
    /// The analysis has no result but what [`Task::Print`] prints.
    Foreign,
}

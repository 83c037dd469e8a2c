//! The lines of the source that the IR points to, with a few lines round each.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::packed::Packed;

/// The path of a source file, and a line of it, counted from 1.
pub(crate) type SourceLine = (Arc<str>, u32);

/// How many lines are kept on each side of one that is pointed to.
const CONTEXT: u32 = 3;
/// A longer line is cut to this many characters.
const MAX_CHARS: usize = 400;

#[derive(Default)]
pub(super) struct Sources {
    indices: FxHashMap<Arc<str>, usize>,
    files: Vec<(Arc<str>, BTreeSet<u32>)>,
}

impl Sources {
    /// Notes that the IR points to this line, and gives the number of its file.
    pub(super) fn add(&mut self, (path, line): &SourceLine) -> usize {
        let index = *self.indices.entry(path.clone()).or_insert_with(|| {
            self.files.push((path.clone(), BTreeSet::new()));
            self.files.len() - 1
        });
        self.files[index].1.insert(*line);
        index
    }

    pub(super) fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// The paths, and a stream with `FILE:LINE:TEXT` on each line. `read` gives a file's text.
    pub(super) fn into_json(self, read: impl Fn(&str) -> Option<String>) -> Value {
        let mut stream = Packed::default();
        for (index, (path, used)) in self.files.iter().enumerate() {
            let is_near = |number: u32| {
                let near = number.saturating_sub(CONTEXT)..=number.saturating_add(CONTEXT);
                used.range(near).next().is_some()
            };
            let text = read(path).unwrap_or_default();
            let lines = text.trim_start_matches('\u{feff}').lines().zip(1..);
            for (line, number) in lines.filter(|&(_, number)| is_near(number)) {
                let line: String = line.chars().take(MAX_CHARS).collect();
                stream.bytes(format!("{index}:{number}:{line}\n").as_bytes());
            }
        }
        json!({
            "paths": Value::from_iter(self.files.iter().map(|(path, _)| &**path)),
            "stream": stream.into_base64(),
        })
    }
}

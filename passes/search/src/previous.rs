//! The lines that an order carries besides its passes, and the order that an earlier search left.

use std::path::Path;

use passdag::driver::Input;

/// Starts the line that identifies a repeatable search.
const SEARCH: &str = "# search: ";
/// How the lines start that are added to a winner, and are therefore no part of a candidate.
const NOTES: &[&str] = &["# flags:", SEARCH, INSTRUCTIONS, EDITS, "expect-functions<"];
/// Starts the line that gives each function's size, by which a later search tells what has changed.
pub(crate) const INSTRUCTIONS: &str = "# instructions: ";
/// Starts the line that gives the edits of which an order for GCC consists.
pub(crate) const EDITS: &str = "# edits: ";

/// The order in the file that a search is about to write.
pub(crate) struct Previous {
    /// Its text without the notes.
    pub order: String,
    text: String,
}

impl Previous {
    /// Gives `None` unless `path` holds an order whose first line is like that of `baseline`.
    pub(crate) fn read(path: &Path, baseline: &str) -> Option<Self> {
        let input = Input::read(Some(path).filter(|path| path.is_file())?, "").ok()?;
        let text = input
            .text()
            .ok()?
            .trim_start()
            .replace("\r\n", "\n")
            .replace('\r', "\n");
        let (header, _version) = baseline.lines().next()?.rsplit_once(' ')?;
        let passes = text
            .lines()
            .filter(|line| !NOTES.iter().any(|note| line.starts_with(note)));
        let order = passes.map(|line| format!("{line}\n")).collect();
        text.starts_with(header).then_some(Self { order, text })
    }

    /// The rest of the line that starts with `start`.
    pub(crate) fn note(&self, start: &str) -> Option<&str> {
        self.text.lines().find_map(|line| line.strip_prefix(start))
    }

    /// Whether the search with this identity wrote it.
    pub(crate) fn is_from(&self, search: u64) -> bool {
        self.note(SEARCH) == Some(&format!("{search:016x}"))
    }
}

/// `order` with `before` after its first line, and `after` at its end.
pub(crate) fn annotate(order: &str, search: Option<u64>, before: &str, after: &str) -> String {
    let (header, passes) = order.split_once('\n').unwrap_or((order, ""));
    let search = search.map_or(String::new(), |search| format!("{SEARCH}{search:016x}\n"));
    format!("{header}\n{search}{before}{passes}{after}")
}

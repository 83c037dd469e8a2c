//! The passes and analyses that LLVM lists, and what the tables in `data/` say of them.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use crate::ir;

/// LLVM's `helloworld` under the name that leaves room for ours.
pub const HELLO: (&str, &str) = ("llvm-helloworld", "helloworld");

/// They belong to code generation, and crash on IR that has no machine code.
pub const MACHINE_ONLY: [&str; 4] = [
    "bb-sections-profile-reader",
    "free-machine-function",
    "gc-function",
    "machine-function-info",
];

/// One line of LLVM's list.
#[derive(Debug)]
pub struct Entry {
    pub name: &'static str,
    /// `module`, `cgscc`, `function` or `loop`.
    pub level: &'static str,
    pub is_analysis: bool,
    /// Such as `memssa` and `max-iterations=N`.
    pub params: Vec<&'static str>,
}

/// Every IR pass and analysis, outermost level first. A name may be at several levels.
pub fn entries() -> &'static [Entry] {
    static LIST: LazyLock<String> = LazyLock::new(ir::list_passes);
    static ENTRIES: LazyLock<Vec<Entry>> = LazyLock::new(|| read_list(&LIST));
    &ENTRIES
}

/// The entries of this name.
pub fn named(name: &str) -> impl Iterator<Item = &'static Entry> {
    static BY_NAME: LazyLock<FxHashMap<&str, Vec<&Entry>>> = LazyLock::new(|| {
        let mut by_name = FxHashMap::<_, Vec<_>>::default();
        for entry in entries() {
            by_name.entry(entry.name).or_default().push(entry);
        }
        by_name
    });
    BY_NAME.get(name).into_iter().flatten().copied()
}

/// Whether LLVM lists a pass or an analysis of this name.
pub fn contains(name: &str) -> bool {
    named(name).next().is_some()
}

/// Whether LLVM lists an analysis of this name, and no pass.
pub fn is_analysis(name: &str) -> bool {
    contains(name) && named(name).all(|entry| entry.is_analysis)
}

fn read_list(list: &'static str) -> Vec<Entry> {
    let mut entries = Vec::new();
    let mut heading = "";
    for line in list.lines() {
        let Some(line) = line.strip_prefix("  ") else {
            heading = line;
            continue;
        };
        let level = match heading.split(' ').next() {
            Some("Module") => "module",
            Some("CGSCC") => "cgscc",
            Some("Function") => "function",
            Some("Loop" | "LoopNest") => "loop",
            _ => continue,
        };
        let (name, params) = match heading.ends_with("with params:") {
            true => split_params(line),
            false => (line, ""),
        };
        // Alias analyses are listed among the analyses too.
        if heading.contains("alias") || MACHINE_ONLY.contains(&name) {
            continue;
        }
        entries.push(Entry {
            name: if name == HELLO.1 { HELLO.0 } else { name },
            level,
            is_analysis: heading.contains("analyses"),
            params: params
                .split(';')
                .filter(|param| !param.is_empty())
                .collect(),
        });
    }
    entries
}

/// Splits `gvn<pre>` and `print<da><normalized-results>` before their parameters.
fn split_params(spelling: &str) -> (&str, &str) {
    let start = spelling.find("><").map(|at| at + 1).or(spelling.find('<'));
    let (name, params) = spelling.split_at(start.unwrap_or(spelling.len()));
    let params = params
        .strip_prefix('<')
        .and_then(|rest| rest.strip_suffix('>'));
    (name, params.unwrap_or(""))
}

/// The name in a pass's spelling: `gvn` of `gvn<pre>`, but all of `print<domtree>`.
pub fn name_in(spelling: &str) -> &str {
    let spelling = spelling.split('(').next().unwrap_or(spelling);
    let (name, _) = split_params(spelling);
    match name {
        "print" | "verify" | "require" | "invalidate" => spelling,
        _ if name == HELLO.1 => HELLO.0,
        _ => name,
    }
}

/// What the pass does, or nothing.
pub fn description(name: &str) -> String {
    static TABLE: LazyLock<Table> =
        LazyLock::new(|| table(include_str!("../data/descriptions.txt")));
    if let Some(description) = TABLE.get(name) {
        return (*description).to_owned();
    }
    match split_params(name) {
        ("print", subject) => format!("Prints LLVM's `{subject}` to standard error"),
        ("verify", subject) => format!("Checks LLVM's `{subject}`"),
        ("require", subject) => format!("Has LLVM compute `{subject}`"),
        ("invalidate", "all") => "Drops all of LLVM's results".to_owned(),
        ("invalidate", subject) => format!("Drops LLVM's `{subject}`"),
        _ => String::new(),
    }
}

/// The analyses that the pass or analysis has been seen to ask for.
pub fn may_need(name: &str) -> impl Iterator<Item = &str> {
    static TABLE: LazyLock<Table> = LazyLock::new(|| table(include_str!("../data/may-need.txt")));
    let observed = TABLE.get(name).copied().unwrap_or("");
    let required = name
        .strip_prefix("require<")
        .and_then(|rest| rest.strip_suffix('>'));
    observed.split_whitespace().chain(required)
}

/// The first word of each line, and the rest.
type Table = FxHashMap<&'static str, &'static str>;

fn table(text: &'static str) -> Table {
    let rows = text.lines().filter(|line| !line.starts_with('#'));
    rows.filter_map(|line| line.split_once(' ')).collect()
}

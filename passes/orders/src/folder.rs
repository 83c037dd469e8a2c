//! A folder of orders, one for each source file of a project.
//!
//! The folder mirrors the project's tree: the order of `src/util.c` is `src/util.c.order`.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use passdag::Result;

/// The extensions of the C and C++ files that have orders.
const SOURCES: &[&str] = &["c", "i", "cc", "cp", "cpp", "cxx", "c++", "C", "ii"];

/// The order in `folder` for `source`. It is the one that repeats most of the end of the source's
/// path, so the project and the folder may both move.
pub fn find(folder: &Path, source: &Path) -> Option<PathBuf> {
    let source = source.canonicalize().ok()?;
    let parts = source
        .components()
        .filter(|part| matches!(part, Component::Normal(_)));
    let parts = Vec::from_iter(parts);
    let order = |first| {
        folder
            .join(PathBuf::from_iter(&parts[first..]))
            .with_added_extension("order")
    };
    (0..parts.len()).map(order).find(|order| order.is_file())
}

/// The orders in `folder` for the sources among a compiler's arguments. A source that has none earns
/// a warning, and a folder that does not exist an error.
pub fn orders_for(folder: &Path, arguments: &[OsString]) -> Result<Vec<PathBuf>> {
    let name = folder.display();
    (folder.read_dir())
        .map_err(|error| format!("cannot read the folder of orders `{name}`: {error}"))?;
    let compiles = !["-E", "-M", "-MM", "-fsyntax-only"]
        .iter()
        .any(|flag| arguments.iter().any(|word| word == flag));
    let order = |source: &Path| {
        let order = find(folder, source);
        if order.is_none() && source.exists() {
            eprintln!(
                "warning: `{name}` has no order for `{}`, which is compiled as usual",
                source.display()
            );
        }
        order
    };
    Ok(sources(arguments)
        .filter(|_| compiles)
        .filter_map(order)
        .collect())
}

/// The C and C++ files among a compiler's arguments.
pub fn sources(arguments: &[OsString]) -> impl Iterator<Item = &Path> {
    let is_value = |at: usize| {
        at > 0
            && ["-o", "-include", "-MT", "-MQ"]
                .iter()
                .any(|flag| arguments[at - 1] == *flag)
    };
    let words = arguments
        .iter()
        .enumerate()
        .filter(move |(at, _)| !is_value(*at));
    words.map(|(_, word)| Path::new(word)).filter(|path| {
        let is_source = |extension| SOURCES.iter().any(|known| extension == *known);
        path.extension().is_some_and(is_source) && !path.to_string_lossy().starts_with('-')
    })
}

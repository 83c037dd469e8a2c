//! Which passes the search may use without being asked to.

use std::collections::BTreeSet;

use passdag::Element;

const TRUSTED: &str = include_str!("../data/trusted.txt");

/// The names of the passes and code generation options in `elements` that are not trusted, sorted.
pub fn untrusted(elements: &[Element]) -> Vec<String> {
    let lines = TRUSTED.lines().filter(|line| !line.starts_with(['#', '[']));
    let trusted = BTreeSet::from_iter(lines.flat_map(str::split_whitespace));
    let (mut names, mut pending) = (BTreeSet::new(), Vec::from_iter(elements));
    while let Some(element) = pending.pop() {
        let name = element.name().to_lowercase().replace('_', "-");
        if name == "codegen" {
            let options = element.params().unwrap_or("").split(';');
            let options = options.filter_map(|option| option.split('=').next());
            names.extend(options.map(|option| option.trim().to_owned()));
        }
        names.insert(name);
        pending.extend(element.nested().unwrap_or_default());
    }
    names.retain(|name| !name.is_empty() && !trusted.contains(name.as_str()));
    Vec::from_iter(names)
}

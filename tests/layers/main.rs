//! The rules of `include-docs/architecture.md`: crates, layers and modules import one way.

mod imports;

use std::collections::BTreeSet;
use std::path::Path;

use imports::{Crate, Segments, Uses};
use petgraph::graph::{DiGraph, NodeIndex};
use serde_json::Value;
use xtask::shell;

/// The layers of `src/` above the manager. Each may use the manager and those before it.
const LAYERS: [&str; 5] = ["workers", "store", "report", "driver", "service"];
/// Modules that define parts of one thing in terms of each other, by their crate and their parent.
const RECURSIVE: &[(&str, &str)] = &[
    // A pass is handed a context, through which it asks for the results of other passes.
    ("passdag", ""),
    ("passdag", "exec"),
    ("passdag", "graph"),
    ("passdag", "pass"),
    ("passdag", "pipeline"),
    ("passdag", "plan"),
    ("passdag", "unit"),
    // The IR prints itself in the text format, and its kinds and expressions contain each other.
    ("passdag-leap", ""),
    ("passdag-leap", "ir"),
    // Passes name each other's types in their edges.
    ("passdag-examples", ""),
];
/// The crates that link the families into the program.
const PROGRAM: [&str; 1] = ["passdag-cli"];

#[test]
fn the_layers_of_the_library_import_one_way() {
    let library = Crate::read(&shell::root().join("src/lib.rs"));
    let mut uses = library.uses();
    uses.retain(|(from, to)| layer(from) < layer(to));
    assert!(uses.is_empty(), "these use a layer above them: {uses:?}");
}

#[test]
fn the_layers_above_the_manager_use_only_its_public_api() {
    let mut check = shell::cargo("check --workspace --test outside --message-format=json");
    let printed = String::from_utf8(check.output().unwrap().stdout).unwrap();
    let messages = printed.lines().map(|line| line.parse::<Value>().unwrap());
    let errors = messages
        .map(|line| line["message"].clone())
        .filter(|message| {
            // Within its own crate, a layer may match all variants of a `#[non_exhaustive]` type.
            let is_allowed = ["E0004", "E0638"]
                .iter()
                .any(|code| message["code"]["code"] == *code);
            message["level"] == "error" && !is_allowed
        });
    let (planted, real): (Vec<_>, Vec<_>) = errors
        .map(|error| error["rendered"].as_str().unwrap().to_owned())
        .partition(|error| error.contains("drop(pipeline.0)"));
    assert!(real.is_empty(), "{}", real.concat());
    assert_eq!(planted.len(), 1);
}

#[test]
fn the_program_uses_the_families_and_they_use_the_library() {
    let packages = packages();
    let rank = |name: &str| match packages.iter().find(|package| package["name"] == name)? {
        _ if name == "passdag" => Some(0),
        _ if PROGRAM.contains(&name) => Some(2),
        package if package["publish"].is_null() => Some(1),
        _ => Some(3),
    };
    for package in &packages {
        let name = package["name"].as_str().unwrap();
        let dependencies = package["dependencies"].as_array().unwrap().iter();
        // Cargo itself refuses a cycle among the families.
        for dependency in dependencies.filter(|dependency| dependency["kind"] != "dev") {
            let used = dependency["name"].as_str().unwrap();
            assert!(rank(used) <= rank(name), "{name} depends on {used}");
        }
    }
}

/// This is stricter than the rule for all modules, since a file may not use its parent either.
#[test]
fn no_files_of_the_tools_import_each_other_in_a_circle() {
    let mut tools = Crate::read(&shell::root().join("src/lib.rs")).uses();
    tools.retain(|(from, _)| layer(from).is_some() && from[0] != "report");
    let search = Crate::read(&shell::root().join("passes/search/src/lib.rs")).uses();
    assert_eq!([cycles(&tools), cycles(&search)].concat(), [""; 0]);
}

#[test]
fn no_modules_import_each_other_in_a_circle() {
    let mut found = Vec::new();
    for package in packages() {
        for target in package["targets"].as_array().unwrap() {
            if !["test", "bench"]
                .iter()
                .any(|kind| target["kind"][0] == *kind)
            {
                let root = Path::new(target["src_path"].as_str().unwrap());
                let name = package["name"].as_str().unwrap();
                let mut uses = between_siblings(&Crate::read(root).uses());
                uses.retain(|(from, _)| {
                    !RECURSIVE.contains(&(name, &from[..from.len() - 1].join("::")))
                });
                found.extend(
                    cycles(&uses)
                        .into_iter()
                        .map(|cycle| format!("{name}: {cycle}\n")),
                );
            }
        }
    }
    assert!(found.is_empty(), "{}", found.concat());
}

#[test]
fn a_circle_is_found_through_reexports_and_macros() {
    let folder = tempfile::tempdir().unwrap();
    let cycles_with = |b: &str| {
        let files = [
            ("lib.rs", "mod a; mod b; pub use a::A; pub use b::B;"),
            ("a.rs", "use crate::B; pub struct A(B);"),
            ("b.rs", b),
        ];
        for (name, text) in files {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        cycles(&between_siblings(
            &Crate::read(&folder.path().join("lib.rs")).uses(),
        ))
    };
    assert!(cycles_with("pub struct B; mod tests { use crate::A; }").is_empty());
    assert_eq!(
        cycles_with("pub struct B(Box<super::A>);"),
        ["a -> b, b -> a"]
    );
    assert_eq!(cycles_with("fn f() { dbg!(crate::a::A::new()); }").len(), 1);
}

/// A module's place among the [`LAYERS`], or `None` in the manager.
fn layer(module: &Segments) -> Option<usize> {
    LAYERS
        .iter()
        .position(|layer| module.first().is_some_and(|top| top == layer))
}

/// `uses`, with each module counted as one with those inside it: `a::x -> b::y` becomes `a -> b`.
fn between_siblings(uses: &Uses) -> Uses {
    let lift = |(from, to): &(Segments, Segments)| {
        let fork = from.iter().zip(to).position(|(from, to)| from != to)?;
        Some((from[..=fork].to_vec(), to[..=fork].to_vec()))
    };
    uses.iter().filter_map(lift).collect()
}

/// The uses within each set of modules that all reach each other.
fn cycles(uses: &Uses) -> Vec<String> {
    let uses = Vec::from_iter(
        uses.iter()
            .map(|(from, to)| (from.join("::"), to.join("::"))),
    );
    let names = BTreeSet::from_iter(uses.iter().flat_map(|(from, to)| [from, to]));
    let index = |name: &String| names.iter().position(|known| *known == name).unwrap() as u32;
    let graph =
        DiGraph::<(), ()>::from_edges(uses.iter().map(|(from, to)| (index(from), index(to))));
    let describe = |members: Vec<NodeIndex>| {
        let is_member = |name| members.contains(&index(name).into());
        let within = uses
            .iter()
            .filter(|(from, to)| is_member(from) && is_member(to));
        Vec::from_iter(within.map(|(from, to)| format!("{from} -> {to}"))).join(", ")
    };
    let sets = petgraph::algo::tarjan_scc(&graph).into_iter();
    sets.filter(|set| set.len() > 1).map(describe).collect()
}

fn packages() -> Vec<Value> {
    let mut query = shell::cargo("metadata --no-deps --format-version 1");
    let metadata: Value = shell::output(&mut query).unwrap().parse().unwrap();
    metadata["packages"].as_array().unwrap().clone()
}

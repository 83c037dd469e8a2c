//! `compare` and the sizes of `--time-passes`, held to the functions that `opt` prints.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{opt, ours, varied};

/// The instructions of each function in a module's text, without the numbers of their metadata.
fn functions(text: &str) -> BTreeMap<String, Vec<String>> {
    let function = |text: &str| {
        let name = text.split(['@', '(']).nth(1).unwrap();
        let body = text.split("\n}\n").next().unwrap().lines();
        // A `switch` goes on over more lines.
        let is_start = |line: &&str| line.starts_with("  ") && !line[2..].starts_with([' ', ']']);
        let bare = |line: &str| line.split(['!', '#']).next().unwrap().to_owned();
        (name.into(), body.filter(is_start).map(bare).collect())
    };
    let definitions = text.split("\ndefine ").skip(1);
    definitions
        .map(|text| function(&text[text.find('@').unwrap()..]))
        .collect()
}

#[test]
fn the_functions_that_differ_have_opts_sizes_and_part_at_the_step_named() {
    let sandbox = varied();
    let sides = ["sroa,instcombine", "sroa,instcombine,simplifycfg,gvn"];
    let [a, b] = sides.map(|passes| functions(&opt(&sandbox, &format!("varied.bc -p {passes}"))));
    let table = ours(
        &sandbox,
        &format!("compare varied.bc -p {} --against {}", sides[0], sides[1]),
    );
    let rows = table.split("\n\n").nth(1).unwrap().lines().skip(1);
    let mut listed = Vec::new();
    for row in rows {
        let cells = Vec::from_iter(row.split_whitespace());
        let [size_a, size_b, _, "-", _, "(step", step, name] = cells[..] else {
            panic!("{row}");
        };
        assert_eq!(
            [size_a, size_b],
            [&a, &b].map(|side| side[name].len().to_string())
        );
        listed.push(name);
        if listed.len() <= 2 {
            let step: usize = step.trim_end_matches(')').parse().unwrap();
            let at = |limit| {
                let line = format!("varied.bc -p {} --pass-limit {limit}", sides[1]);
                functions(&ours(&sandbox, &line)).remove(name).unwrap()
            };
            assert!(at(step - 1) == a[name] && at(step) != a[name], "{row}");
        }
    }
    listed.sort_unstable();
    let differing = a.keys().filter(|&name| a[name] != b[name]);
    assert_eq!(listed, Vec::from_iter(differing));
}

#[test]
fn the_sizes_in_the_timings_are_those_of_the_output() {
    let sandbox = varied();
    let [before, after] = ["verify", "default<O2>"]
        .map(|passes| functions(&opt(&sandbox, &format!("varied.bc -p {passes}"))));
    ours(&sandbox, "varied.bc -p default<O2> --time-passes=t.json");
    let timings: Value = sandbox.read("t.json").parse().unwrap();
    let total = |all: &BTreeMap<_, Vec<_>>| all.values().map(Vec::len).sum::<usize>() as i64;
    let passes = timings["passes"].as_array().unwrap().iter();
    let growth: i64 = passes.map(|pass| pass["growth"].as_i64().unwrap()).sum();
    assert_eq!(growth, total(&after) - total(&before));

    let units = timings["units"].as_array().unwrap();
    for (name, body) in &after {
        let unit = units.iter().find(|unit| unit["unit"] == **name).unwrap();
        assert_eq!(unit["size_before"], before[name].len(), "{name}");
        assert_eq!(unit["size_after"], body.len(), "{name}");
    }
}

use serde_json::Value;

use super::{output_of, passdag, reproduce, search, size, sources};
use crate::support::{Sandbox, assert_contains};

/// [`sources`], with each as bitcode for `-Oz` too.
fn bitcode() -> Sandbox {
    let sandbox = sources();
    let line = "-Oz -Xclang -disable-llvm-passes -emit-llvm -c varied.c small.c";
    sandbox
        .run("clang-22", &Vec::from_iter(line.split(' ')))
        .ok();
    sandbox
}

/// The size of `out.o`, which `passes` make of `input`.
fn compile(sandbox: &Sandbox, input: &str, passes: &str) -> u64 {
    passdag(sandbox, &format!("{input} -o out.o -p"), &[passes]).ok();
    size(sandbox, "out.o")
}

#[test]
fn the_order_gives_the_reported_size_and_a_working_program() {
    let sandbox = bitcode();
    let line = "varied.bc --evals 150 -o order --state state --plot plot.svg";
    let summary = search(&sandbox, line, &[]);
    let start = compile(&sandbox, "varied.bc", "default<Oz>");
    let expected = output_of(&sandbox, "out.o");
    let best = compile(&sandbox, "varied.bc", "@order");
    assert_eq!(
        (&summary["size"], &summary["start_size"]),
        (&best.into(), &start.into())
    );
    assert!(best < start);
    assert_eq!(output_of(&sandbox, "out.o"), expected);
    assert_eq!(summary["evaluations"], 150);
    assert_contains(&sandbox.read("order"), "function<only=");
    assert_contains(&sandbox.read("plot.svg"), &format!("{start} to {best}"));

    // Many orders lead to one IR, whose code is generated once.
    let records = sandbox.events("state/journal.jsonl");
    let objects = records
        .iter()
        .map(|record| &record["outcome"]["measured"]["objects"][0]);
    let objects = Vec::from_iter(objects.filter(|object| object["ir"].as_u64() > Some(0)));
    let mut distinct = Vec::from_iter(objects.iter().map(|object| object["ir"].as_u64()));
    distinct.sort();
    distinct.dedup();
    assert!(distinct.len() < objects.len());
    let generated = records
        .iter()
        .map(|record| &record["outcome"]["measured"]["generated"]);
    assert_eq!(
        generated.filter_map(Value::as_u64).sum::<u64>(),
        distinct.len() as u64
    );
}

#[test]
fn a_seed_repeats_the_search_and_trimming_leaves_what_matters() {
    let sandbox = bitcode();
    let order = |flags: &str| {
        let summary = search(
            &sandbox,
            &format!("small.bc --evals 40 -o order {flags}"),
            &[],
        );
        (sandbox.read("order"), summary["size"].as_u64().unwrap())
    };
    let (long, untrimmed) = order("--seed 1 --no-trim -j1");
    assert_eq!(order("--seed 1 --no-trim -j3").0, long);
    let (short, trimmed) = order("--seed 1");
    assert!(
        trimmed <= untrimmed && short.len() * 3 < long.len(),
        "{short}"
    );
    assert_eq!(compile(&sandbox, "small.bc", "@order"), trimmed);
}

#[test]
fn c_inputs_share_an_order_even_where_names_meet() {
    let sandbox = sources();
    let odd =
        "int odd(int n) __asm__(\"odd; <é>\");\nint odd(int n) { return n > 3 ? n * 5 : 7; }\n";
    sandbox.write("a b.c", super::SMALL.replace("'z'", "'q' + limit") + odd);
    let summary = search(
        &sandbox,
        "small.c --evals 40 --no-trim -o order",
        &["a b.c"],
    );
    passdag(&sandbox, "-p @order -o other.o", &["a b.c"]).ok();
    let total = compile(&sandbox, "small.c", "@order") + size(&sandbox, "other.o");
    assert_eq!(summary["size"], total);
    // clang's front end ran at -O2, so only this tells the code generator to save bytes.
    assert_contains(&sandbox.read("order"), "mark<minsize>");
}

#[test]
fn the_winner_passes_the_test() {
    let sandbox = bitcode();
    let start = compile(&sandbox, "varied.bc", "default<Oz>");
    let free = search(&sandbox, "varied.bc --evals 60 --no-trim -o order", &[]);
    let floor = free["size"].as_u64().unwrap() + 1;
    let test = format!("size {{}} | awk 'NR == 2 {{ exit $1 + $2 < {floor} }}'");
    let held = search(
        &sandbox,
        "varied.bc --evals 60 --no-trim -o order --test",
        &[&test],
    );
    assert!(held["rejected"].as_u64() > Some(0));
    assert!((floor..=start).contains(&compile(&sandbox, "varied.bc", "@order")));
}

#[test]
fn a_score_replaces_the_size() {
    let sandbox = bitcode();
    sandbox.write(
        "larger.sh",
        "size \"$1\" | awk 'NR == 2 { print \"score:\", -$1 - $2 }'",
    );
    let line = "small.bc --evals 15 --no-trim -o order --score";
    let summary = search(&sandbox, line, &["sh larger.sh"]);
    let size = compile(&sandbox, "small.bc", "@order");
    assert_eq!(summary["score"], Value::from(-(size as f64)));
    assert!(Some(size) > summary["start_size"].as_u64());
}

#[test]
fn crashes_and_hangs_are_set_aside() {
    let sandbox = bitcode();
    let line =
        "small.bc --evals 16 --no-trim --timeout 4 -o order --try trigger-crash-function --try";
    let summary = search(
        &sandbox,
        line,
        &["fixpoint<max=2000000000>(reg2mem,mem2reg)"],
    );
    assert_eq!(summary["size"], compile(&sandbox, "small.bc", "@order"));
    let failures = reproduce(&sandbox, "order.failures");
    assert_eq!(summary["failures"], failures.len());
    let has = |text: &str, status: i32| {
        (failures.iter()).any(|failure| failure.0.contains(text) && failure.1 == Some(status))
    };
    assert!(
        has("SIGABRT", 1) && has("no answer after 4.0 s", 124),
        "{failures:?}"
    );

    let misspelled = passdag(&sandbox, "search small.bc -o order --try gvm", &[]);
    assert_contains(&misspelled.fails(1), "`gvn`");
}

#[test]
fn every_pass_that_the_search_may_draw_exists() {
    let data = include_str!("../../../passes/search/data/llvm-moves.txt");
    let (data, options) = data.split_once("[codegen]").unwrap();
    let options = options.lines().filter(|line| !line.starts_with(['#', '[']));
    let options = Vec::from_iter(options.flat_map(str::split_whitespace));
    let options = format!("codegen<{}>", options.join(";"));
    passdag(&sources(), "small.c -p", &[&options]).ok();
    let words = data
        .lines()
        .filter(|line| !line.starts_with(['#', '[']))
        .flat_map(str::split_whitespace);
    let steps = words.filter(|word| !word.starts_with(['$', '<']) && word.parse::<f64>().is_err());
    let steps = Vec::from_iter(steps.map(|step| step.trim_start_matches('!')));
    passdag(&sources(), "--print-pipeline -p", &[&steps.join(",")]).ok();
}

//! `compare`, and the sizes in `--time-passes`, on an IR other than LLVM's.

use expect_test::expect;
use serde_json::Value;

use crate::{Sandbox, assert_contains};

#[test]
fn it_lists_the_functions_that_differ_and_where_they_part() {
    let sandbox = Sandbox::with_inputs();
    let line = "$B compare series.b -p optimize --against optimize,bad-commute --to ir";
    expect![[r#"
        A: optimize
        B: optimize,bad-commute

         A   B  B-A  A parts at  B parts at            function
        15  15   +0  -           bad-commute (step 8)  fibonacci

        1 of 3 functions differs. A leaves 34 instructions in all, and B 34.
    "#]]
    .assert_eq(&sandbox.sh(line).ok());
    let line = "$A compare gcd.ir -p fold --against fold,dce";
    expect![[r#"
        A: fold
        B: fold,dce

        A  B  B-A  A parts at  B parts at    function
        6  5   -1  -           dce (step 4)  main

        1 of 2 functions differs. A leaves 12 instructions in all, and B 11.
    "#]]
    .assert_eq(&sandbox.sh(line).ok());
}

#[test]
fn equal_results_are_the_same_by_any_route() {
    let line = "$B compare series.b -p dce --against bad-commute,dce,bad-commute";
    assert_contains(
        &Sandbox::with_inputs().sh(line).ok(),
        "The two results are the same.",
    );
}

#[test]
fn a_side_that_fails_leaves_its_own_reproducer() {
    let sandbox = Sandbox::with_inputs();
    let line = "$B compare series.b -p dce --against 'bad-end<abort>' --reproducer r";
    assert_contains(&sandbox.sh(line).fails(1), "`bad-end` crashed");
    assert_contains(&sandbox.sh("$B replay r").fails(1), "`bad-end` crashed");
}

#[test]
fn the_growth_of_the_passes_adds_up_to_that_of_the_text() {
    let sandbox = Sandbox::with_inputs();
    let lines = |flags: &str| {
        let text = sandbox.sh(&format!("$A gcd.ir --to ir {flags}")).ok();
        text.lines().count() as i64
    };
    let growth = lines("-p fold,dce --time-passes=t.json") - lines("--pass-limit 0");
    let timings: Value = sandbox.read("t.json").parse().unwrap();
    let passes = timings["passes"].as_array().unwrap().iter();
    let sum: i64 = passes.map(|pass| pass["growth"].as_i64().unwrap()).sum();
    assert!(growth < 0);
    assert_eq!(sum, growth);
}

//! `reduce` on LLVM IR and C. `opt` and `lli` check each case that it leaves.

use serde_json::Value;

use super::faults::with_plugin;
use super::{ours, words};
use crate::support::{Ran, Sandbox, assert_contains};

const PLUGIN: &str = "--load-pass-plugin faults.so --llvm-option";

/// `instcombine` makes a minimum of the choice in `room`, once `simplifycfg` has made it a `select`.
const ROOM: &str = "
    unsigned twice(unsigned x) { return 2 * x; }
    unsigned room(unsigned size, unsigned used, unsigned wanted) {
        unsigned left = size - used;
        return left < wanted ? left : wanted;
    }";

fn reduce(sandbox: &Sandbox, arguments: &str) -> Value {
    let answer = ours(sandbox, &format!("reduce --json {arguments}"));
    answer.parse().unwrap()
}

/// Runs one of the commands of an answer.
fn paste(sandbox: &Sandbox, command: &Value) -> Ran {
    sandbox.run("sh", &["-c", command.as_str().unwrap()])
}

fn instructions(text: &str) -> usize {
    text.lines().filter(|line| line.starts_with("  ")).count()
}

#[test]
fn a_crash_inside_a_default_pipeline_becomes_one_pass_that_fails_in_opt_too() {
    let sandbox = with_plugin();
    sandbox.write("room.c", ROOM);
    let crashing = format!("room.c -p default<O2> {PLUGIN} -plant=abort-on-min");
    let crash = sandbox.passdag(&words(&format!("{crashing} -o a.o --reproducer r")));
    assert_contains(&crash.fails(1), "`abort-on-min` crashed on `room`");

    let distrust = sandbox.passdag(&words("reduce r -o small.ll")).fails(1);
    assert_contains(&distrust, "--trust");
    let answer = reduce(&sandbox, "r --trust -o small.ll");
    assert_eq!(answer["pipeline"], "abort-on-min");
    let small = sandbox.read("small.ll");
    assert!(instructions(&small) <= 3, "{small}");
    for command in ["command", "peer_command"] {
        let complaint = paste(&sandbox, &answer[command]).stderr;
        assert_contains(&complaint, "cannot take the minimum of a difference");
    }
}

#[test]
fn a_miscompile_stays_good_when_no_pass_runs() {
    let sandbox = with_plugin();
    // `sroa` makes the phi at which the planted pass strikes.
    let source = "define i32 @main(i32 %count) {
          %x = alloca i32
          store i32 0, ptr %x
          br i1 false, label %set, label %end
        set:
          store i32 3, ptr %x
          br label %end
        end:
          %y = load i32, ptr %x
          %z = select i1 false, i32 1, i32 %y
          ret i32 %z
        }";
    sandbox.write("a.ll", source);
    let flags = "-p dce,sroa,lcssa,swap-select,gvn --load-pass-plugin faults.so";
    let answer = reduce(&sandbox, &format!("a.ll {flags} -o small.ll -- lli-22"));
    assert_eq!(answer["pipeline"], "swap-select");
    assert_eq!(answer["prefix"], Value::from(["sroa"]));
    sandbox.run("lli-22", &["small.ll"]).ok();
    for command in ["command", "peer_command"] {
        assert_eq!(paste(&sandbox, &answer[command]).status, Some(1));
        sandbox.run("lli-22", &["result.ll"]).fails(1);
        std::fs::remove_file(sandbox.path("result.ll")).unwrap();
    }
}

#[test]
fn bisect_names_the_passes_that_made_the_pattern() {
    let sandbox = Sandbox::new();
    sandbox.write("room.c", ROOM);
    let passes = "dce,simplifycfg,instcombine,adce";
    let test = "! grep -q umin $0";
    let line = format!("bisect room.c -p {passes} -- sh -c");
    let answer = sandbox.passdag(&[&words(&line)[..], &[test]].concat()).ok();
    assert_contains(&answer, "first bad pass: instcombine\nunit: room\n");
    assert_contains(&answer, "depends on: simplifycfg\n");
}

//! `reduce` on a language that it knows nothing of, and so cuts as text.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::Value;

use crate::{B, SERIES, Sandbox, assert_contains};

/// `series.b` only prints a constant once `propagate` has worked it out.
const CRASHING: &str = "dce,optimize,dce,bad-constant,fold";
const CRASH: &str = "a constant has three digits";

fn reduce(sandbox: &Sandbox, arguments: &str) -> Value {
    let answer = sandbox.sh(&format!("$B reduce -o small.b --json {arguments}"));
    answer.ok().parse().unwrap()
}

fn text<'a>(answer: &'a Value, key: &str) -> &'a str {
    answer[key].as_str().unwrap()
}

#[test]
fn a_crash_keeps_only_the_passes_that_make_its_pattern() {
    let sandbox = Sandbox::with_inputs();
    let answer = reduce(&sandbox, &format!("series.b -p {CRASHING}"));
    assert_contains(text(&answer, "pipeline"), "optimize,bad-constant");
    assert_eq!(answer["pass"], "bad-constant");
    let small = sandbox.read("small.b");
    assert!(small.split_whitespace().count() <= 14, "{small}");
    let complaint = sandbox.sh(text(&answer, "command")).fails(1);
    assert_contains(&complaint, "`bad-constant`");
    assert_contains(&complaint, CRASH);
    sandbox.sh("$B small.b -p bad-constant").ok();
}

#[test]
fn a_reproducer_brings_its_passes_and_the_flags_that_matter() {
    let sandbox = Sandbox::with_inputs();
    let passes = "-p optimize,bad-jump,dce --verify-after --no-pool";
    sandbox
        .sh(&format!("$B series.b {passes} --reproducer r"))
        .fails(1);
    std::fs::remove_file(sandbox.path("series.b")).unwrap();
    let answer = reduce(&sandbox, "r");
    assert_eq!(answer["pipeline"], "bad-jump");
    assert_eq!(answer["flags"], Value::from(["--verify-after=all"]));
    let complaint = sandbox.sh(text(&answer, "command")).fails(1);
    assert_contains(&complaint, "pass `bad-jump` failed");
}

#[test]
fn a_wrong_result_comes_out_of_its_pipeline_and_stays_good_without_passes() {
    let sandbox = Sandbox::new();
    let source = "fn unused(a) {\n  return a * 2;\n}\nfn main() {\n  let a = 9;\n  let b = 1;\n  print a - 2;\n}\n";
    sandbox.write("a.b", source);
    // Both tests write the same file, so they must not run at once.
    sandbox.write("test.sh", "cc \"$1\" -o p && test \"$(./p)\" = 7");
    let answer = reduce(
        &sandbox,
        "a.b -p dce,bad-pipeline,optimize -j2 -- sh test.sh",
    );
    assert_eq!(answer["pipeline"], "bad-commute");
    let small = sandbox.read("small.b");
    assert!(!small.contains("unused") && !small.contains("let b"));
    sandbox.sh(text(&answer, "command")).fails(1);
    sandbox.sh("$B small.b --pass-limit 0 -o good.c").ok();
    assert_eq!(sandbox.output_of("good.c"), "7\n");
}

#[test]
fn a_test_that_hangs_beside_another_run_of_itself_is_stopped() {
    let sandbox = Sandbox::new();
    sandbox.write("a.b", "fn main() {\n  let a = 9;\n  print a - 2;\n}\n");
    // The first run that meets another one hangs, and says so if it is left to its end.
    let test = r#"exec 9> lock
        flock -n 9 || { mkdir met 2> /dev/null && sleep 60 && mkdir waited; }
        test -d met || sleep 0.3
        cc "$1" -o "$1.exe" && test "$("$1.exe")" = 7"#;
    sandbox.write("test.sh", test);
    let answer = reduce(&sandbox, "a.b -p bad-pipeline -j2 -- sh test.sh");
    assert_eq!(answer["pipeline"], "bad-commute");
    assert!(sandbox.path("met").exists() && !sandbox.path("waited").exists());
}

#[test]
fn the_fault_does_not_drift_to_another_message() {
    let sandbox = Sandbox::with_inputs();
    let passes = "'fold,bad-end<panic;on=main>,bad-end<error;on=main>'";
    let answer = reduce(&sandbox, &format!("series.b -p {passes}"));
    assert_contains(
        &sandbox.sh(text(&answer, "command")).fails(1),
        "a planted panic",
    );
}

#[test]
fn a_hang_is_a_fault_under_a_time_limit() {
    let sandbox = Sandbox::new();
    sandbox.write("a.b", "fn main() {}");
    let answer = reduce(&sandbox, "a.b -p 'fold,bad-end<hang>,dce' --timeout 1");
    assert_eq!(answer["pipeline"], "bad-end<hang>");
}

#[test]
fn ctrl_c_writes_the_best_so_far() {
    let sandbox = Sandbox::with_inputs();
    sandbox.write("expected", SERIES);
    let test = "sleep 0.2; cc \"$0\" -o \"$0.p\" && \"$0.p\" | cmp -s - expected";
    let mut command = sandbox.command("env");
    // A shell ignores the signal for its background jobs, which these tests may be.
    command.args(["--default-signal=INT", B, "reduce", "series.b", "--json"]);
    command.args(["-p", "dce,bad-commute", "-o", "small.b"]);
    command.args(["--", "sh", "-c", test]);
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().starts_with("cutting the input")));
    sandbox.sh(&format!("kill -INT {}", child.id())).ok();

    let ended = child.wait_with_output().unwrap();
    assert_eq!(ended.status.code(), Some(130));
    let answer: Value = serde_json::from_slice(&ended.stdout).unwrap();
    assert_eq!(answer["pipeline"], "bad-commute");
    assert_eq!(answer["complete"], false);
    sandbox.sh(text(&answer, "command")).fails(1);
    assert!(!sandbox.files().iter().any(|name| name.starts_with(".tmp")));
}

#[test]
fn it_says_when_there_is_nothing_to_reduce() {
    let sandbox = Sandbox::with_inputs();
    sandbox.write("broken.b", "fn main( {");
    for (arguments, status, complaint) in [
        ("series.b -o s.b", 1, "no pass fails on this input"),
        ("series.b -o s.b -- true", 1, "passes with every pass"),
        ("series.b -o s.b -- false", 1, "even when no pass runs"),
        (
            "series.b -o s.b -- ls /no-such-folder",
            1,
            "/no-such-folder",
        ),
        ("series.b -o s.b -- ./no", 1, "cannot run the test `./no`"),
        ("broken.b -o s.b", 1, "broken.b"),
        ("series.b -o s.c", 2, "end the name `s.c` in"),
        ("series.b -o series.b", 2, "is named twice"),
        ("series.b -o s.b -p flod", 1, "did you mean `fold`"),
    ] {
        let ran = sandbox.sh(&format!("$B reduce {arguments}"));
        assert_contains(&ran.fails(status), complaint);
    }
    assert_eq!(sandbox.files(), ["broken.b", "gcd.ir", "series.b"]);
}

#[test]
fn bisect_names_the_earlier_passes_that_a_fault_needs() {
    let sandbox = Sandbox::with_inputs();
    let bisect = |flags: &str| {
        let line = format!("$B bisect series.b -p {CRASHING} {flags} -- true");
        sandbox.sh(&line).ok()
    };
    let answer = bisect("");
    assert_contains(&answer, "first bad pass: bad-constant\nunit: main\n");
    assert_contains(&answer, "depends on: propagate\n");
    assert!(!bisect("--no-dependencies").contains("depends on"));
}

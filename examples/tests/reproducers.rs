//! However a pass ends the run, one file and one command bring it back.

use crate::{Sandbox, assert_contains};

/// The command that a complaint offers.
fn replay_command(complaint: &str) -> &str {
    let mut commands = complaint
        .lines()
        .filter_map(|line| line.split("run: ").nth(1));
    commands.next().unwrap_or_else(|| panic!("{complaint}"))
}

#[test]
fn each_kind_of_end_is_named_and_replays() {
    let ends = [
        ("error", "failed on `fibonacci`: a planted error"),
        ("panic", "panicked on `fibonacci`: a planted panic"),
        ("abort", "crashed on `fibonacci`: aborted"),
        ("segfault", "crashed on `fibonacci`: segmentation fault"),
        // A thread's overflow is a segmentation fault too.
        (
            "overflow",
            "crashed on `fibonacci`: segmentation fault or stack overflow",
        ),
    ];
    for ((end, words), threads) in ends.into_iter().flat_map(|end| [(end, 1), (end, 3)]) {
        let sandbox = Sandbox::with_inputs();
        sandbox
            .write("out.c", "as it was")
            .write("list", format!("fold\nbad-end<{end};on=fibonacci>"));
        let complaint = sandbox
            .sh(&format!("$B series.b -p @list -j{threads} -o out.c"))
            .fails(1);
        assert_contains(&complaint, &format!("error: pass `bad-end` {words}"));
        assert_eq!(sandbox.read("out.c"), "as it was");

        let command = replay_command(&complaint);
        assert_contains(
            &sandbox.read(command.split(" replay ").nth(1).unwrap()),
            "pass: bad-end\nunit: fibonacci\n",
        );
        let again = sandbox.sh(&format!("rm series.b list; {command}")).fails(1);
        assert_eq!(again.lines().next(), complaint.lines().next());
        assert_eq!(
            sandbox
                .files()
                .iter()
                .filter(|name| name.ends_with(".repro"))
                .count(),
            1
        );
    }
}

#[test]
fn it_holds_standard_input_and_the_variables() {
    let sandbox = Sandbox::with_inputs();
    let line = "cat series.b | PASSDAG_VERIFY_AFTER=all PASSDAG_SKIP=bad-jump=gcd $B - -p bad-jump --reproducer 'mön bug.txt'";
    let complaint = sandbox.sh(line).fails(1);
    let again = sandbox.sh(replay_command(&complaint)).fails(1);
    assert_contains(
        &again,
        "`bad-jump` failed on `fibonacci`: it left invalid IR",
    );
}

#[test]
fn a_replay_takes_more_flags() {
    let sandbox = Sandbox::with_inputs();
    sandbox
        .sh("$B series.b -p 'bad-end<abort;on=main>' --reproducer r")
        .fails(1);
    assert_contains(
        &sandbox.sh("$B replay r --dump-before bad-end").fails(1),
        "func main()",
    );
    let mended = sandbox
        .sh("$B replay r --disable bad-end -o out.c")
        .fails(0);
    assert_contains(&mended, "did not recur");
    assert_eq!(sandbox.output_of("out.c"), crate::SERIES);
    sandbox.sh("$B replay r --disable bad-end -o out.ir").ok();
    assert_contains(&sandbox.read("out.ir"), "func main()");
}

#[test]
fn the_watchers_write_after_a_crash() {
    let sandbox = Sandbox::with_inputs();
    let watching = "--events events.jsonl --trace trace.json --time-passes=times.txt";
    sandbox
        .sh(&format!(
            "$B series.b -p 'bad-end<segfault;on=main>' -j1 {watching}"
        ))
        .fails(1);
    assert_eq!(sandbox.all("run").last().unwrap(), "bad-end main");
    serde_json::from_str::<serde_json::Value>(&sandbox.read("trace.json")).unwrap();
    assert_contains(&sandbox.read("times.txt"), "bad-end");
}

#[test]
fn none_is_left_for_bad_input_or_on_request() {
    let sandbox = Sandbox::with_inputs();
    sandbox.write("bad.b", "fn");
    let before = sandbox.files();
    for line in [
        "$B bad.b",
        "$B series.b -p nope",
        "$B series.b -p 'bad-end<abort>' --no-reproducer",
    ] {
        assert!(!sandbox.sh(line).fails(1).contains("replay"));
    }
    assert_eq!(sandbox.files(), before);
}

#[test]
fn a_reproducer_that_cannot_be_written_hides_no_fault() {
    let sandbox = Sandbox::with_inputs();
    for end in ["error", "abort"] {
        let complaint = sandbox
            .sh(&format!("TMPDIR=gone $B series.b -p 'bad-end<{end}>'"))
            .fails(1);
        assert_contains(&complaint, "pass `bad-end`");
        assert_contains(&complaint, "cannot write");
    }
}

/// A limit on the size of files stands for the full disk.
#[test]
fn a_full_disk_leaves_no_part_of_a_reproducer() {
    let sandbox = Sandbox::with_inputs();
    sandbox.write("old", "as it was");
    let before = sandbox.files();
    for end in ["error", "abort"] {
        for place in ["", "--reproducer new", "--reproducer old"] {
            let line = format!("ulimit -f 0; $B series.b -p 'bad-end<{end}>' {place}");
            assert_contains(&sandbox.sh(&line).fails(1), "cannot write");
            assert_eq!(sandbox.files(), before, "{line}");
            assert_eq!(sandbox.read("old"), "as it was");
        }
    }
}

const VERSION_1: &str = r#"passdag reproducer 1
pass: bad-end
unit: main
fault: a planted error
program: compiler-b
arguments: ["--passes=bad-end<error>","--to=c"]
input: "one.b"
kind: b

fn main() { print 1; }
"#;

#[test]
fn version_1_opens_however_it_was_saved() {
    let sandbox = Sandbox::new();
    for text in [
        VERSION_1.into(),
        format!("\u{feff}\n{VERSION_1}").replace('\n', " \r\n"),
    ] {
        assert_contains(
            &sandbox.write("r", text).sh("$B replay r").fails(1),
            "a planted error",
        );
    }
}

#[test]
fn a_damaged_reproducer_is_refused() {
    let sandbox = Sandbox::new();
    for (text, complaint) in [
        ("fn main() {}".into(), "no reproducer"),
        (VERSION_1.replace("cer 1", "cer 9"), "version 9"),
        (VERSION_1[..70].into(), "ends before its input"),
        (VERSION_1.replace("kind: b\n", ""), "no line `kind:`"),
        (
            VERSION_1.replace("kind: b", "kind: ll"),
            "`compiler-b` wrote it",
        ),
        (VERSION_1.replace(']', ""), "`arguments:` is malformed"),
        (
            VERSION_1.replace("--to=c", "--events=planted"),
            "`--events=planted` is no flag",
        ),
    ] {
        assert_contains(
            &sandbox.write("r", text).sh("$B replay r").fails(1),
            complaint,
        );
    }
    assert_eq!(sandbox.files(), ["r"]);
}

//! The driver's tools in a build.

use super::{runs, samples, shell};
use crate::support::{Sandbox, assert_contains};

/// Two folders whose sources, and so objects, have the same name.
fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    shell(&sandbox, "mkdir one two logs").ok();
    let clear = "void clear(int *to, int n) { for (int i = 0; i < n; i++) to[i] = 0; }";
    let main = "void clear(int *, int); int main(int n) { int a[9]; clear(a, n); return a[0]; }";
    sandbox.write("one/a.c", main).write("two/a.c", clear);
    let makefile = "CFLAGS = -O2 -w\nprogram: one/a.o two/a.o\n\t$(CC) $(CFLAGS) $^ -o $@\n\
        %/a.o: %/a.c\n\tcd $* && $(CC) $(CFLAGS) -c a.c\n";
    sandbox.write("Makefile", makefile);
    sandbox
}

#[test]
fn each_object_of_a_parallel_build_gets_its_own_files() {
    let script = "to=$PWD/logs/run
        make -s -j2 CC=\"passdag cc --events $to.jsonl --report $to.html --time-passes=$to.json \
            -- clang-22\"
        ./program; ls logs | sed 's/-[0-9a-f]*//' | sort; grep -l '\"main\"' logs/*.jsonl | wc -l";
    let names = ["html", "json", "jsonl"].map(|kind| format!("run.a.o.{kind}\n").repeat(2));
    assert_eq!(shell(&project(), script).ok(), names.concat() + "1\n");
}

#[test]
fn the_jobs_of_one_command_get_their_own_files() {
    let sandbox = project();
    let line =
        "passdag cc --events logs/e.jsonl -- clang-22 -w -O1 -flto -fuse-ld=lld */a.c; ls logs";
    assert_eq!(shell(&sandbox, line).ok().lines().count(), 3);
}

#[test]
fn a_table_names_its_object_and_a_unit_may_be_in_another_file() {
    let script = "make -s CC='passdag cc --time-passes --skip loop-idiom=clear -- clang-22'
        ! nm -u program | grep memset";
    let messages = shell(&project(), script).fails(0);
    assert_contains(&messages, "one/a.o:\n    CPU ms");
    assert_contains(&messages, "two/a.o:\n    CPU ms");
    assert!(!messages.contains("warning:"), "{messages}");
}

#[test]
fn the_pipeline_prints_and_two_tools_cannot_share_a_file() {
    let sandbox = samples();
    let line = "passdag cc --print-pipeline -p sroa -- clang-22 -O1 -fsanitize=thread -c oob.c";
    let printed = shell(&sandbox, line).ok();
    assert!(printed.ends_with(",sroa,always-inline,tsan-module,function(tsan)\n"));
    assert!(sandbox.path("oob.o").exists());
    let line = "passdag cc --events x --trace x -- clang-22 -c oob.c";
    assert_contains(&shell(&sandbox, line).fails(1), "named twice");
}

#[test]
fn any_of_clangs_passes_can_be_disabled_and_dumped() {
    let sandbox = project();
    let build = |flags| format!("passdag cc {flags} -- clang-22 -O2 -S two/a.c -o -");
    let dumped = shell(&sandbox, &build("--dump-after loop-idiom"));
    assert_contains(
        &dumped.stderr,
        "*** after loop-idiom on function `clear` ***",
    );
    assert_contains(&dumped.ok(), "memset");
    let disabled = shell(
        &sandbox,
        &build("--disable loop-idiom,constmerge --events e.jsonl"),
    );
    assert!(!disabled.ok().contains("memset"));
    let ran = runs(&sandbox, "e.a.s.jsonl");
    assert!(ran.contains(&"cg-profile".into()) && !ran.contains(&"constmerge".into()));
}

#[test]
fn a_failure_leaves_no_object_and_a_crash_leaves_a_reproducer() {
    let sandbox = samples();
    let before = sandbox.path("").read_dir().unwrap().count();
    let build = |flags| format!("touch oob.o; passdag cc {flags} -- clang-22 -O1 -c oob.c");
    let unknown = shell(&sandbox, &build("-p gnv")).fails(1);
    assert!(unknown.starts_with("error: unknown pass `gnv`") && !unknown.contains("PLEASE"));
    let crash = "-p sroa,trigger-crash-function --reproducer crash.repro";
    let crashed = shell(&sandbox, &build(crash)).fails(1);
    assert_eq!(crashed.lines().count(), 2, "{crashed}");
    assert_eq!(sandbox.path("").read_dir().unwrap().count(), before + 1);
    let replayed = sandbox.passdag(&["replay", "crash.oob.o.repro"]).fails(1);
    assert_eq!(replayed.lines().next(), crashed.lines().next());
}

#[test]
fn the_text_of_clangs_own_pipeline_replays() {
    let sandbox = samples();
    for flags in [
        "-O0 --coverage",
        "-O2 -g -fsanitize=address",
        "-O3 -fprofile-generate",
    ] {
        let level = &flags[1..3];
        let script = format!(
            "passdag cc -p 'default<{level}>,trigger-crash-module' --reproducer r -- \
                clang++-22 -std=c++20 {flags} -c sample.cpp || passdag replay r.sample.o 2>&1"
        );
        assert_contains(
            &shell(&sandbox, &script).stdout,
            "`trigger-crash-module` crashed",
        );
    }
}

#[test]
fn bisect_finds_the_object_and_the_pass_with_a_build_command() {
    let sandbox = project();
    let bisect = |flags| {
        let build = format!("make -s CC='passdag cc -- clang-22' CFLAGS='-w -O2 {flags}'");
        let test = "! nm -u program | grep -q memset";
        shell(
            &sandbox,
            &format!("passdag bisect -- sh -c \"{build} && {test}\""),
        )
    };
    let found = bisect("").ok();
    assert_contains(&found, "first bad pass: loop-idiom\nunit: clear\n");
    assert_contains(&found, "two/a.o\n");
    // No file that was made with a limit passes for up to date.
    shell(
        &sandbox,
        "make -s CC=clang-22; nm -u program | grep -q memset",
    )
    .ok();
    assert_contains(&bisect("").fails(1), "compiled nothing");
    shell(&sandbox, "rm one/a.o").ok();
    assert_contains(&bisect("").fails(1), "one/a.o`, so clean the build first");
    assert_contains(
        &shell(&sandbox, "passdag bisect -p gvn -- make").fails(2),
        "no --passes",
    );

    shell(&sandbox, "rm */a.o").ok();
    let found = bisect("-flto -fuse-ld=lld").ok();
    assert_contains(&found, "first bad pass: loop-idiom\nunit: clear\n");
}

#[test]
fn a_plugins_fatal_error_is_blamed_on_its_pass_and_bisected() {
    let sandbox = crate::llvm::faults::with_plugin();
    let build = "passdag cc --load-pass-plugin faults.so -p sroa,abort -- clang-22 -O1 -c varied.c";
    assert_contains(
        &shell(&sandbox, build).fails(1),
        "pass `abort` crashed on `gcd`",
    );
    let found = shell(&sandbox, &format!("passdag bisect -- {build}")).ok();
    assert_contains(&found, "first bad pass: abort\nunit: gcd\n");
}

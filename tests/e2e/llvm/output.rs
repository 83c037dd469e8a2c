//! The four forms of output, and the places that they go to.

use std::process::Stdio;

use super::{ours, varied, words};
use crate::support::{PASSDAG, Ran, Sandbox, assert_contains};

#[test]
fn every_form_becomes_a_program_that_agrees_with_gcc() {
    let sandbox = varied();
    let build_and_run = |compiler: &str, file: &str| {
        sandbox.run(compiler, &[file, "-lm", "-o", "program"]).ok();
        sandbox.run(sandbox.path("program"), &[]).ok()
    };
    let wanted = build_and_run("gcc", "varied.c");
    let forms = [
        ("o", "cc"),
        ("s", "clang-22"),
        ("ll", "clang-22"),
        ("bc", "clang-22"),
    ];
    for (form, compiler) in forms {
        ours(&sandbox, &format!("varied.c -p default<O3> -o out.{form}"));
        assert_eq!(build_and_run(compiler, &format!("out.{form}")), wanted);
    }
}

#[test]
fn bitcode_is_opts_and_assembly_is_llcs() {
    let sandbox = varied();
    let bytes = |name| std::fs::read(sandbox.path(name)).unwrap();
    ours(&sandbox, "varied.bc -p default<O2> -o ours.bc");
    sandbox
        .run("opt-22", &words("varied.bc -p default<O2> -o opt.bc"))
        .ok();
    assert!(bytes("ours.bc") == bytes("opt.bc"));
    ours(&sandbox, "opt.bc -o ours.s");
    sandbox
        .run("llc-22", &words("opt.bc -relocation-model=pic -o llc.s"))
        .ok();
    assert!(bytes("ours.s") == bytes("llc.s"));
}

#[test]
fn a_closed_pipe_is_quiet() {
    let sandbox = varied();
    for passes in ["sroa", "helloworld", "print<domtree>"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = sandbox.command(PASSDAG);
        command.args(["varied.bc", "-p", passes]);
        // As in `2>&1 | head`, where LLVM's printers meet the closed pipe too.
        command.stdout(writer.try_clone().unwrap()).stderr(writer);
        assert_eq!(command.status().unwrap().code(), Some(0), "{passes}");
    }
    let (_, writer) = std::io::pipe().unwrap();
    let mut command = sandbox.command(PASSDAG);
    let ran = Ran::of(command.arg("varied.bc").stdout(Stdio::from(writer)));
    assert_eq!((ran.status, &*ran.stderr), (Some(0), ""));
}

#[test]
fn a_full_disk_is_an_error() {
    let error = varied()
        .passdag(&words("varied.bc --to o -o /dev/full"))
        .fails(1);
    assert_contains(&error, "No space left");
}

/// The input comes from a "clang" that takes its time, and `script` provides the terminal.
#[test]
fn a_long_run_shows_progress_on_a_terminal() {
    let sandbox = varied();
    sandbox.write("slow", "#!/bin/sh\nsleep 2\nexec clang-22 \"$@\"\n");
    sandbox.run("chmod", &["+x", "slow"]).ok();
    let mut script = sandbox.command("script");
    script.env("TERM", "xterm").env("PROGRAM", PASSDAG);
    script.args([
        "-qec",
        "\"$PROGRAM\" varied.c --clang ./slow -o out.ll",
        "/dev/null",
    ]);
    assert_contains(&Ran::of(&mut script).ok(), "clang on varied.c");
}

#[test]
fn the_demo_leaves_a_working_program_and_a_report() {
    xtask::demo::show(PASSDAG.as_ref()).unwrap();
    let folder = xtask::shell::target().join("demo");
    let printed = Sandbox::new().run(folder.join("sieve"), &[]).ok();
    assert_eq!(printed, "78498 primes below 1000000\n");
    assert!(folder.join("report.html").exists());
}

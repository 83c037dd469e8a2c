//! Searches of commands: a link, a project, and a second search after an edit.

use std::process::Command;

use serde_json::json;
use xtask::whole_programs::{self, size_after};

use super::{passdag, search, size, sources};
use crate::support::{PASSDAG, Sandbox, assert_contains};

const LINK: &str = "-- clang-22 -Oz -flto -fuse-ld=lld varied.c small.c -lm -o fw.elf";

#[test]
fn a_link_is_searched_by_its_size_and_tested_as_a_program() {
    let sandbox = sources();
    let words = Vec::from_iter(LINK.split(' '));
    sandbox.run("clang-22", &words[2..]).ok();
    let (start, expected) = (
        size(&sandbox, "fw.elf"),
        sandbox.run(sandbox.path("fw.elf"), &[]).ok(),
    );
    sandbox
        .write("expected", &expected)
        .write("fw.elf", "the user's");

    let summary = search(
        &sandbox,
        "--evals 30 --no-trim -o fw.order --test",
        &[&["{} | cmp - expected"], &words[..]].concat(),
    );
    assert_eq!(sandbox.read("fw.elf"), "the user's");
    let built = passdag(&sandbox, &format!("cc -p @fw.order {LINK}"), &[]);
    assert_eq!(built.stderr, "");
    assert_eq!(
        (&summary["start_size"], &summary["size"]),
        (&start.into(), &size(&sandbox, "fw.elf").into())
    );
    assert!(size(&sandbox, "fw.elf") < start && summary["tested"] == true);
    assert_eq!(sandbox.run(sandbox.path("fw.elf"), &[]).ok(), expected);
}

#[test]
fn an_old_order_warns_of_what_has_changed_and_is_searched_on_from() {
    let sandbox = sources();
    let other = super::SMALL
        .replace("count", "other")
        .replace("'z'", "limit * 3");
    sandbox.write("a.c", format!("{}{other}", super::SMALL));
    let compile = |flags: &str| {
        passdag(
            &sandbox,
            &format!("cc -p @order -- clang-22 {flags} -c a.c"),
            &[],
        )
        .stderr
    };
    let first = search(&sandbox, "--evals 30 -o order -- clang-22 -Oz -c a.c", &[]);
    assert!(first["size"].as_u64() < first["start_size"].as_u64());
    assert_eq!(compile("-Oz -Wall -I."), "");
    assert_contains(&compile("-Os"), "was searched with -Oz and without -Os");
    let again = search(
        &sandbox,
        "--evals 2 --no-trim -o order -- clang-22 -Oz -c a.c",
        &[],
    );
    assert!(again["size"].as_u64() <= first["size"].as_u64());

    sandbox.write(
        "a.c",
        sandbox
            .read("a.c")
            .replace("count(", "counted(")
            .replace("other(", "others("),
    );
    assert_contains(&compile("-Oz"), "which a.c no longer defines");
}

#[test]
fn a_project_gets_an_order_for_each_file_and_each_compiler() {
    let sandbox = sources();
    let files = [("one", "clang-22 -Oz", "cc"), ("two", "gcc -Os", "gcc")];
    let entries = files.map(|(folder, compiler, _)| {
        std::fs::create_dir(sandbox.path(folder)).unwrap();
        sandbox.write(
            &format!("{folder}/a.c"),
            super::SMALL.replace("'z'", "LAST"),
        );
        let command = format!("{compiler} -DLAST=100 -MD -c a.c -o a.o");
        json!({"directory": sandbox.path(folder), "file": "a.c", "command": command})
    });
    sandbox.write("compile_commands.json", json!(entries).to_string());
    let summary = search(
        &sandbox,
        "--project compile_commands.json --evals 40 --no-trim -o orders",
        &[],
    );
    assert!(summary["size"].as_u64() < summary["start_size"].as_u64());
    assert_eq!(sandbox.path("one").read_dir().unwrap().count(), 1);
    for (at, (folder, compiler, command)) in files.into_iter().enumerate() {
        let compiler = compiler.trim_start_matches("gcc");
        let line = format!("{command} --orders orders -- {compiler} -DLAST=100 -c -o a.o");
        assert_eq!(
            passdag(&sandbox, &line, &[&format!("{folder}/a.c")]).stderr,
            ""
        );
        assert_eq!(summary["files"][at]["size"], size(&sandbox, "a.o"));
        assert_contains(
            &passdag(&sandbox, &line, &["small.c"]).stderr,
            "no order for `small.c`",
        );
    }
}

#[test]
fn commands_that_no_order_can_shrink_are_refused() {
    let sandbox = sources();
    sandbox.write("db.json", "{}");
    for (line, status, complaint) in [
        (
            "-- clang-22 -Oz -flto -c small.c",
            2,
            "no order would apply",
        ),
        ("-- clang-22 -E small.c", 2, "writes no code"),
        ("-- clang-22 -c small.c varied.c", 2, "use --project"),
        ("-- clang-22 -c missing.c", 1, "missing.c"),
        ("--cflags=-Oz -- clang-22 -c small.c", 2, "is for inputs"),
        ("--compiler gcc -- clang-22 -c small.c", 2, "does not suit"),
        ("--project db.json", 1, "no compilation database"),
    ] {
        assert_contains(
            &passdag(&sandbox, &format!("search -o order {line}"), &[]).fails(status),
            complaint,
        );
    }
}

#[test]
fn calls_are_decided_one_by_one_but_never_against_the_source() {
    let sandbox = Sandbox::new();
    let source = "void out(int);
        #define BODY (int n) { for (int i = 0; i < n; i++) out(i * n), out(i + n); }
        void open BODY  __attribute__((weak)) void weak BODY  __attribute__((noinline)) void kept BODY
        __attribute__((target(\"avx2\"))) void wide BODY
        void user(int n) { open(n); open(n + 1); weak(n); kept(n); wide(n); }";
    sandbox.write("a.c", source);
    let passes =
        "function(mark-calls<inline=open:2;inline=weak;inline=kept;inline=wide>),cgscc(inline)";
    let text = passdag(&sandbox, "a.c --cflags=-Oz -p", &[passes]).ok();
    for callee in ["open", "weak", "kept", "wide"] {
        assert_eq!(
            text.matches(&format!("call void @{callee}(")).count(),
            1,
            "{callee}"
        );
    }
}

#[test]
fn codegen_options_are_clangs_own_and_yield_to_the_users() {
    let sandbox = sources();
    let object = |line: &str| {
        passdag(&sandbox, &format!("cc {line} -Oz -c varied.c -o a.o"), &[]).ok();
        std::fs::read(sandbox.path("a.o")).unwrap()
    };
    let (ours, plain) = (
        "-p default<Oz>,codegen<disable-lsr=true> -- clang-22",
        object("-- clang-22"),
    );
    assert!(object(ours) == object("-- clang-22 -mllvm -disable-lsr") && object(ours) != plain);
    assert!(object(&format!("{ours} -mllvm -disable-lsr=false")) == plain);
    for (option, complaint) in [
        ("stats=true", "none of the options"),
        ("disable-lsr=7", "no value"),
    ] {
        let ran = passdag(&sandbox, "small.c -p", &[&format!("codegen<{option}>")]);
        assert_contains(&ran.fails(1), complaint);
    }
}

#[test]
fn outlining_yields_to_the_flags_that_it_would_undo() {
    let sandbox = Sandbox::new();
    let stores = "g[0] = 1, g[1] = 2, g[2] = 3, g[3] = 77;";
    let function = |n| format!("long f{n}(volatile long *g) {{ {stores} return g[{n}]; }}\n");
    sandbox.write("a.c", String::from_iter((0..8).map(function)));
    let outlines = |flag: &str| {
        let line = "cc -p default<Oz>,codegen<enable-machine-outliner=always> -- clang-22";
        let flags = ["--target=x86_64-linux-gnu", "-Oz", "-S", "-o-", "a.c", flag];
        passdag(&sandbox, line, &flags).ok().contains("OUTLINED")
    };
    assert!(outlines("-w") && !outlines("-mno-outline"));
    assert!(!outlines("-fcf-protection") && !outlines("-mfunction-return=thunk-extern"));
}

#[test]
fn smallest_shrinks_firmware_that_still_works() {
    let (sandbox, littlefs) = (Sandbox::new(), whole_programs::ALL[0]);
    let (words, image) = (
        littlefs.command(&sandbox.path("")).unwrap(),
        sandbox.path("image"),
    );
    let size = |passes: &[&str]| {
        let mut build = Command::new(PASSDAG);
        size_after(build.arg("cc").args(passes).arg("--").args(&words), &image).unwrap()
    };
    assert!(size(&[]) > size(&["-p", "smallest"]));
    assert_eq!(littlefs.run(&image).unwrap(), "200\n");
}

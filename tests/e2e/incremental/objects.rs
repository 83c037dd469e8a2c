//! The object is an ordinary one, and does what clang's does.

use super::{compilation, compile, lookups, passdag, printed, project, run, together};
use crate::support::{Ran, Sandbox, assert_contains};

/// Compiles `source` in parts, and holds what it prints to clang's program without optimization.
#[track_caller]
fn check(sandbox: &Sandbox, compiler: &str, source: &str, flags: &str) {
    let lookups = compile(sandbox, &format!("{compiler} {flags} {source}"));
    assert_eq!(together(&lookups), [""; 0], "{flags}");
    let events = sandbox.read("run.out.o.jsonl");
    let parts = events.matches(r#""run","pass":"generate-code""#).count();
    assert!(parts >= 2, "{flags}: {parts} parts");
    let theirs = printed(sandbox, &format!("{compiler} {source}"));
    assert_eq!(
        printed(sandbox, &format!("{compiler} {flags} out.o")),
        theirs,
        "{flags}"
    );
}

#[test]
fn c_with_aliases_assembly_labels_and_thread_locals_runs_as_clangs_does() {
    let sandbox = project();
    for flags in [
        "-O0 -fno-pic -no-pie",
        "-O3 -fPIC -ffunction-sections -fdata-sections -fcf-protection -Wl,--gc-sections",
        "-O2",
    ] {
        check(&sandbox, "clang-22", "features.c", flags);
    }
    let symbols = run(&sandbox, "llvm-nm-22 out.o");
    for local in [" t bump\n", " d counter\n", " d mark\n"] {
        assert_contains(&symbols, local);
    }
    run(&sandbox, "clang-22 -O2 -c features.c -o theirs.o");
    let exported = |object| run(&sandbox, &format!("llvm-nm-22 -gj --defined-only {object}"));
    assert_eq!(exported("out.o"), exported("theirs.o"));
}

#[test]
fn cxx_with_comdats_exceptions_and_constructors_runs_as_clangs_does() {
    let sandbox = project();
    for flags in [
        "-O2 -fuse-ld=lld -Wl,--icf=safe",
        "-O1 -g -fsanitize=address,undefined",
    ] {
        check(&sandbox, "clang++-22", "features.cpp", flags);
    }
}

#[test]
fn a_library_that_is_not_interposed_links_and_keeps_its_own_functions() {
    let sandbox = project();
    compile(
        &sandbox,
        "clang-22 -O1 -fno-inline -fPIC -fno-semantic-interposition -Dmain=run features.c",
    );
    run(&sandbox, "clang-22 -shared out.o -o libours.so");
    let user =
        "int run(int); unsigned fill1(unsigned x) { return 0; } int main() { return run(1); }";
    sandbox.write("user.c", user);
    let ours = printed(&sandbox, "clang-22 user.c ./libours.so");
    assert_eq!(ours, printed(&sandbox, "clang-22 features.c"));
}

#[test]
fn a_sanitizer_still_finds_an_overflow_of_a_static_array() {
    let sandbox = project();
    let source = "static int cells[4]; int *volatile p = cells; int main(int n, char **w) { return p[n + 3]; }";
    sandbox.write("bad.c", source);
    assert_eq!(
        together(&compile(&sandbox, "clang-22 -O2 -fsanitize=address bad.c")),
        [""; 0]
    );
    run(&sandbox, "clang-22 -fsanitize=address out.o -o bad");
    assert_contains(
        &sandbox.run(sandbox.path("bad"), &[]).fails(1),
        "global-buffer-overflow",
    );
}

#[test]
fn gdb_stops_at_a_line_that_has_moved_and_prints_variables() {
    let sandbox = project();
    compile(&sandbox, "clang-22 -O2 -g features.c");
    let source = sandbox
        .read("features.c")
        .replace("  int sum =", "\n\n  int sum =");
    sandbox.write("features.c", &source);
    let lookups = compile(&sandbox, "clang-22 -O2 -g features.c");
    // Only the functions with assembly change, since that records its place in the file.
    let is_redone = |name: &str| {
        let mut all = lookups.iter();
        all.any(|it| !it.is_hit && it.pass == "isolated-cgscc" && it.unit == name)
    };
    assert!(!is_redone("bump") && !is_redone("interpret") && !is_redone("fill12"));
    run(&sandbox, "clang-22 -fuse-ld=lld out.o -o program");
    run(&sandbox, "llvm-dwarfdump-22 --verify program");
    let line = 1 + source
        .lines()
        .position(|line| line.contains("sum + calls"))
        .unwrap();
    let script =
        format!("break features.c:{line}\nrun\nprint sum\nprint calls\nprint depth\nbacktrace");
    sandbox.write("script", script);
    let seen = run(&sandbox, "gdb -batch -nx -x script program");
    for part in [
        &format!("features.c:{line}"),
        "$1 = 11",
        "$2 = 0",
        "$3 = 3",
        "bump_twice",
    ] {
        assert_contains(&seen, part);
    }
}

#[test]
fn gdb_shows_the_members_of_a_class_that_another_part_describes() {
    let sandbox = project();
    compile(&sandbox, "clang++-22 -O2 -g features.cpp");
    run(&sandbox, "clang++-22 -fuse-ld=lld out.o -o program");
    run(&sandbox, "llvm-dwarfdump-22 --verify program");
    sandbox.write("script", "break measure\nrun\nprint square.side");
    assert_contains(&run(&sandbox, "gdb -batch -nx -x script program"), "$1 = 2");
}

#[test]
fn what_cannot_be_isolated_is_compiled_together_and_the_events_say_why() {
    let sandbox = project();
    let source = "__asm__(\".text\\nseven: mov $7, %eax\\nret\"); int seven(void), printf(const char *, ...);
                  int main(void) { printf(\"%d\", seven()); }";
    sandbox.write("outside.c", source);
    let reasons = together(&compile(&sandbox, "clang-22 -O2 outside.c"));
    assert_eq!(
        reasons,
        ["isolated-code: the module has assembly outside functions"]
    );
    assert_eq!(printed(&sandbox, "clang-22 out.o"), "7");

    // A pass that is turned off must stay off, so nothing comes from the cache.
    Ran::of(&mut compilation(
        &sandbox,
        "--disable gvn",
        "clang-22 -O2 small.c",
    ))
    .ok();
    let lookups = lookups(&sandbox, "run.out.o.jsonl");
    assert_eq!(together(&lookups).len(), lookups.len());
    assert_contains(&together(&lookups)[0], "a tool must see each pass run");
    assert_eq!(printed(&sandbox, "clang-22 out.o"), "15\n");
}

#[test]
fn clang_reports_faults_of_code_generation_in_its_own_words_every_time() {
    let sandbox = project();
    sandbox.write("bad.c", "void f(void) {\n  __asm__(\"nonsense\");\n}");
    let theirs = sandbox.run("clang-22", &["-O2", "-c", "bad.c"]).fails(1);
    for _ in 0..2 {
        let ours = Ran::of(&mut compilation(&sandbox, "", "clang-22 -O2 bad.c"));
        assert_eq!(ours.fails(1), theirs);
    }
}

#[test]
fn bitcode_and_the_optimization_of_a_link_are_incremental_too() {
    let sandbox = project();
    run(
        &sandbox,
        "clang-22 -O2 -Xclang -disable-llvm-passes -emit-llvm -c small.c",
    );
    run(&sandbox, "clang-22 -O2 -flto -c small.c -o lto.o");
    let of_bitcode = "small.bc -p default<O2> --incremental --events run.jsonl -o out.o";
    let of_link =
        "cc --incremental --events run.jsonl -- clang-22 -O2 -flto -fuse-ld=lld lto.o -o linked";
    for (arguments, events) in [(of_bitcode, "run.jsonl"), (of_link, "run.linked.jsonl")] {
        for is_hit in [false, true] {
            Ran::of(&mut passdag(&sandbox, arguments)).ok();
            let lookups = lookups(&sandbox, events);
            assert_eq!(together(&lookups), [""; 0]);
            assert!(!lookups.is_empty() && lookups.iter().all(|it| it.is_hit == is_hit));
        }
    }
    assert_eq!(printed(&sandbox, "clang-22 out.o"), "15\n");
    assert_eq!(sandbox.run(sandbox.path("linked"), &[]).ok(), "15\n");
}

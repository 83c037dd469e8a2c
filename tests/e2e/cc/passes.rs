//! `-p` in a build: what it replaces, and what still runs.

use super::{runs, samples, shell};
use crate::support::assert_contains;

#[test]
fn it_replaces_all_of_clangs_optimizations() {
    let sandbox = samples();
    sandbox.write(
        "a.c",
        "static int kept(void) { return 1; } int f(void) { return kept(); }",
    );
    let line = "passdag cc -p inline --events e.jsonl -- clang-22 -O2 -c a.c; nm a.o";
    assert!(!shell(&sandbox, line).ok().contains("kept"));
    let ran = runs(&sandbox, "e.a.o.jsonl");
    assert!(!ran.iter().any(|pass| pass == "sroa" || pass == "globaldce"));

    // clang's `globaldce` comes after its last extension point, and would remove the table.
    sandbox.write(
        "a.c",
        "static const int t[] = {1, 2}; int f(void) { const int *p = t; return p[1]; }",
    );
    let line = "passdag cc -p sroa,instcombine -- clang-22 -O2 -c a.c; nm a.o";
    assert_contains(&shell(&sandbox, line).ok(), " r t\n");
}

#[test]
fn instrumentation_runs_once_with_any_passes() {
    let sandbox = samples();
    let flags = [
        ("-fsanitize=address", "__asan_report_load4"),
        ("-fsanitize=thread", "__tsan_read4"),
        (
            "-fsanitize=local-bounds",
            "__ubsan_handle_local_out_of_bounds",
        ),
        ("-fprofile-instr-generate", "__profc_main"),
        ("-fprofile-generate", "__profc_main"),
        ("-fcs-profile-generate", "__profc_main"),
        ("--coverage", "llvm_gcda_emit_arcs"),
        ("-finstrument-functions", "__cyg_profile_func_enter"),
    ];
    for (flag, symbol) in flags {
        for passes in ["", "inline,sroa", "sroa,default<O1>,default<O1>"] {
            let line = format!(
                "passdag cc -p '{passes}' --events e.jsonl -- clang-22 -O2 {flag} \
                 -fno-sanitize-trap=all -S sample.c -o -"
            );
            assert!(shell(&sandbox, &line).ok().contains(symbol), "{line}");
            let ran = runs(&sandbox, "e.sample.s.jsonl");
            for pass in ["asan", "tsan-module", "instrprof", "insert-gcov-profiling"] {
                assert!(ran.iter().filter(|run| *run == pass).count() <= 1, "{line}");
            }
        }
    }
}

#[test]
fn a_profile_from_clang_fits() {
    let script = "clang-22 -O2 -fprofile-generate sample.c -lm; LLVM_PROFILE_FILE=raw ./a.out
        llvm-profdata-22 merge raw -o profile
        passdag cc -p gvn -- clang-22 -O2 -Werror -fprofile-use=profile -S -emit-llvm sample.c -o -";
    assert_contains(
        &shell(&samples(), script).ok(),
        "function_entry_count\", i64 187",
    );
}

#[test]
fn coroutines_and_exceptions_work() {
    let script = "passdag cc -p inline,sroa,gvn -- clang++-22 -std=c++20 -O2 sample.cpp; ./a.out";
    shell(&samples(), script).ok();
}

#[test]
fn with_lto_it_replaces_the_links_passes_and_cfi_still_holds() {
    let sandbox = samples();
    let flags = "-std=c++20 -O2 -flto -fvisibility=hidden -fsanitize=cfi";
    for passes in [
        "globalopt,mergefunc",
        "lto<O2>,mergefunc",
        "module(lto<O2>),mergefunc",
    ] {
        let script = format!(
            "CXX=(passdag cc -p '{passes}' --events e.jsonl -- clang++-22 {flags})
            \"${{CXX[@]}}\" -c sample.cpp; clang++-22 {flags} -c sample.cpp -o - | cmp - sample.o
            \"${{CXX[@]}}\" -fuse-ld=lld sample.o -o program; ./program"
        );
        shell(&sandbox, &script).ok();
        let ran = runs(&sandbox, "e.program.jsonl");
        for pass in ["mergefunc", "wholeprogramdevirt", "lowertypetests"] {
            assert!(ran.iter().any(|run| run == pass), "{passes}: no {pass}");
        }
        assert_eq!(
            ran.iter().any(|run| run == "ipsccp"),
            passes.contains("lto")
        );
    }
}

#[test]
fn a_job_that_stays_clangs_earns_one_note() {
    let sandbox = samples();
    shell(&sandbox, "clang-22 -O1 -flto=thin -c sample.c hf.c").ok();
    let jobs = [
        ("-flto=thin -fuse-ld=lld sample.o hf.o -lm", "ThinLTO"),
        ("-fuse-ld=lld sample.o hf.o -lm", "-flto=thin"),
        ("-flto=thin -c oob.c", "ThinLTO"),
        ("-flto sample.c -lm", "GNU ld"),
        (
            "-flto -fuse-ld=lld -Wl,--lto-newpm-passes=sroa sample.c -lm",
            "standard",
        ),
        ("-flto -ffat-lto-objects -c oob.c", "fat LTO"),
        (
            "-Xclang -disable-llvm-passes -c oob.c",
            "-disable-llvm-passes",
        ),
    ];
    for (arguments, reason) in jobs {
        let ran = shell(
            &sandbox,
            &format!("passdag cc -p gvn -- clang-22 -O1 {arguments}"),
        );
        assert_eq!(ran.stderr.lines().count(), 1, "{}", ran.stderr);
        assert_contains(&ran.stderr, "note: -p has no effect");
        assert_contains(&ran.fails(0), reason);
    }
    // A script of `configure` takes any message for a failure.
    for arguments in ["-E oob.c", "--version", "sample.c -lm"] {
        let ran = shell(
            &sandbox,
            &format!("passdag cc -p gvn -- clang-22 -O1 {arguments}"),
        );
        assert_eq!(ran.fails(0), "");
    }
}

#[test]
fn without_optimization_it_warns_of_optnone() {
    let sandbox = samples();
    let line = |flag| format!("passdag cc -p sroa {flag} -- clang-22 -S -emit-llvm oob.c -o -");
    let warned = shell(&sandbox, &line(""));
    assert_contains(&warned.stderr, "--ignore-optnone");
    assert_contains(&warned.ok(), "alloca");
    assert!(
        !shell(&sandbox, &line("--ignore-optnone"))
            .ok()
            .contains("alloca")
    );
}

#[test]
fn a_users_own_plugin_runs_under_the_manager() {
    let sandbox = samples();
    let kernel = "void f(float *restrict c, const float *restrict a, const float *restrict b) {
        for (int i = 0; i < 7; i++) c[i] = a[i] * b[6 - i] + a[0]; }";
    sandbox.write("k.c", kernel);
    let script = "flags=\"-O3 -march=x86-64-v3 -fpass-plugin=$(passdag plugin) -Rpass=passdag -c k.c\"
        passdag cc --events e.jsonl -- clang-22 $flags; clang-22 $flags -o - 2> /dev/null | cmp - k.o";
    assert_contains(&shell(&sandbox, script).fails(0), "remark");
    assert!(
        runs(&sandbox, "e.k.o.jsonl")
            .iter()
            .any(|run| run == "vec-try")
    );
}

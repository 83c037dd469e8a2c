//! What the vectorizer must never change, and what it must leave alone.

use super::{AVX2, PRICED, QUICK, SCALE, body, compile, plugin_remarks, with_copy, with_kernel};
use crate::support::{Sandbox, assert_contains, repository};

fn with_input(name: &str) -> Sandbox {
    with_copy(&format!("tests/inputs/vectorize/{name}"), "k.c")
}

/// Links the files with clang, runs them, and gives their output.
fn link_and_run(sandbox: &Sandbox, files: &[&str]) -> String {
    let arguments = [files, &["-o", "program", "-lstdc++"]].concat();
    sandbox.run("clang-22", &arguments).ok();
    sandbox.run(sandbox.path("program"), &[]).ok()
}

#[test]
fn no_access_passes_a_call_that_releases_or_acquires() {
    let sandbox = with_input("release.c");
    let consume = "int consume(float *restrict o) { int round = peek(&flag);\n\
                   for (int i = 0; i < 8; i++) o[i] = data[i] * 2 + data[7 - i]; return round; }";
    sandbox.write("k.c", sandbox.read("k.c") + consume);
    for pipeline in [QUICK, "default<O2>,move-memory"] {
        let (_, module) = compile(&sandbox, AVX2, pipeline);
        let (before, after) = body(&module, "produce").split_once("@publish").unwrap();
        assert!(
            before.contains("store ") && !after.contains("store "),
            "{module}"
        );
        let (before, after) = body(&module, "consume").split_once("@peek").unwrap();
        assert!(
            !before.contains("load ") && after.contains("load "),
            "{module}"
        );
    }
}

#[test]
fn constants_are_not_fused_on_a_target_without_fused_instructions() {
    let sandbox = with_input("fold.c");
    let expected = link_and_run(&sandbox, &["-O0", "k.c"]);
    for pipeline in [QUICK, PRICED, "vectorize<no-rewrite>"] {
        sandbox.passdag(&["k.c", "-p", pipeline, "-o", "k.o"]).ok();
        assert_eq!(link_and_run(&sandbox, &["k.o"]), expected, "{pipeline}");
    }
}

#[test]
fn a_signalling_nan_passes_a_copy_an_absolute_value_and_a_choice() {
    let sandbox = with_input("snan_k.c");
    sandbox.write(
        "main.c",
        r#"#include <stdio.h>
        typedef void Kernel(const float *, const float *, float *);
        Kernel k, k2, k3;
        int main(void) {
            union { float f[8]; unsigned u[8]; } a = {.u = {[3] = 0x7f800001}}, b = {0}, out;
            for (int i = 0; i < 3; i++) {
                (Kernel *[]){k, k2, k3}[i](a.f, b.f, out.f);
                printf("%x ", out.u[3]);
            }
        }"#,
    );
    for flags in [AVX2, "--cflags=-march=x86-64"] {
        for pipeline in [QUICK, PRICED] {
            sandbox
                .passdag(&["k.c", flags, "-p", pipeline, "-o", "k.o"])
                .ok();
            let printed = link_and_run(&sandbox, &["main.c", "k.o"]);
            assert_eq!(printed, "7f800001 ".repeat(3), "{flags} {pipeline}");
        }
    }
}

#[test]
fn coroutines_are_lowered() {
    let sandbox = with_copy("tests/inputs/vectorize/coro.cpp", "k.cpp");
    sandbox
        .passdag(&["k.cpp", "--cflags=-std=c++20", "-p", PRICED, "-o", "k.o"])
        .ok();
    assert_eq!(link_and_run(&sandbox, &["k.o"]), "0\n1\n4\n9\n");
}

#[test]
fn code_that_is_left_alone_is_that_of_o3() {
    let sandbox = Sandbox::new();
    let read = |path: &str| std::fs::read_to_string(repository(path)).unwrap();
    // The first is unrolled, and then taken back.
    let sources = [
        read("benches/kernels/losses/add_32x32.c"),
        read("tests/inputs/vectorize/nounroll.c"),
        read("tests/inputs/vectorize/release.c").replace("i < 8", "i < round"),
    ];
    sandbox.write("k.c", sources.concat());
    sandbox.passdag(&["k.c", AVX2, "-o", "k.bc"]).ok();
    sandbox
        .passdag(&["k.bc", "-p", PRICED, "-o", "ours.ll"])
        .ok();
    sandbox
        .run("opt-22", &["-O3", "k.bc", "-S", "-o", "theirs.ll"])
        .ok();
    let code = |name: &str| sandbox.run("llc-22", &[name, "-o", "-"]).ok();
    assert_eq!(code("ours.ll"), code("theirs.ll"));
}

#[test]
fn a_loop_with_a_pragma_stays_a_scalar_loop() {
    let sandbox = with_input("nounroll.c");
    let (remarks, module) = compile(&sandbox, AVX2, QUICK);
    assert_contains(&remarks, "a pragma or a flag says how");
    assert_eq!(module.matches(" fmul ").count(), 1, "{module}");
    assert!(!module.contains("x float>"), "{module}");
    assert_eq!(plugin_remarks(&sandbox, &[], "force"), "");
}

#[test]
fn attributes_keep_a_function_from_the_vectorizer() {
    let sandbox = with_kernel();
    let module = sandbox.passdag(&["k.c", AVX2]).ok();
    for (attribute, is_vectorized) in [
        ("norecurse", true),
        ("noimplicitfloat", false),
        ("optsize", false),
        ("minsize", false),
    ] {
        let marked = module.replacen("#0 = { ", &format!("#0 = {{ {attribute} "), 1);
        let ran = sandbox
            .write("k.ll", marked)
            .passdag(&["k.ll", "-p", QUICK, "--remarks"]);
        assert_eq!(
            ran.stderr.contains(": vectorized"),
            is_vectorized,
            "{attribute}"
        );
        assert!(attribute != "noimplicitfloat" || !ran.ok().contains("x float>"));
    }
}

#[test]
fn clangs_flags_turn_loops_or_everything_off() {
    let sandbox = with_copy("benches/kernels/loops/stereo_mix.c", "loop.c");
    let straight = SCALE.replace(
        "for (int i = 0; i < 16; i++)",
        "_Pragma(\"unroll\") for (int i = 0; i < 16; i++)",
    );
    sandbox.write("k.c", format!("void straight{straight}#include \"loop.c\""));
    for (flag, expected) in [
        ("-fvectorize", [true, true]),
        ("-fno-vectorize", [true, false]),
        ("-fno-slp-vectorize", [false, false]),
    ] {
        let (own, _) = compile(&sandbox, &format!("{AVX2} {flag}"), QUICK);
        let found =
            ["straight", "kernel"].map(|name| own.contains(&format!("`{name}`: vectorized")));
        assert_eq!(found, expected, "{flag}: {own}");
        let hosted = plugin_remarks(&sandbox, &[flag], "force;effort=10");
        let found = ["k.c:", "loop.c:"].map(|file| {
            hosted
                .lines()
                .any(|line| line.contains(file) && line.contains("remark: vectorized"))
        });
        assert_eq!(found, expected, "{flag}: {hosted}");
    }
    let (_, module) = compile(
        &sandbox,
        &format!("{AVX2} -fno-vectorize -fno-slp-vectorize"),
        QUICK,
    );
    assert!(!module.contains("x float>"), "{module}");
}

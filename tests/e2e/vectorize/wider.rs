//! Loops of unknown length, integers, sums into one scalar, values in registers, and AArch64.

use super::{AVX2, QUICK, body, check_kernels, compile, with_copy};
use crate::support::{Sandbox, assert_contains};

const AARCH64: &str = "--target=aarch64-linux-gnu";

#[test]
fn loops_over_records_are_exact() {
    check_kernels("loops", "complex_mul|transform_xyz$", "strict", QUICK);
}

#[test]
fn integer_kernels_are_exact() {
    check_kernels("integers", "fir|idct|matmul", "strict", QUICK);
}

#[test]
fn a_loop_keeps_its_invariants_outside_and_has_a_remainder() {
    let sandbox = with_copy("benches/kernels/loops/stereo_mix.c", "k.c");
    let (_, module) = compile(&sandbox, AVX2, QUICK);
    let blocks: Vec<&str> = body(&module, "kernel").split("\n\n").collect();
    let vector_loop = blocks
        .iter()
        .find(|block| block.contains("store <8 x float>"))
        .unwrap();
    assert_contains(vector_loop, "!llvm.loop");
    assert!(
        !vector_loop.contains("insertelement") && !vector_loop.contains("load float"),
        "{module}"
    );
    let is_remainder = |block: &&str| block.contains("!llvm.loop") && !block.contains("<8 x");
    assert!(blocks.iter().any(is_remainder), "{module}");
}

#[test]
fn pairs_of_words_are_multiplied_and_added_at_once() {
    let sandbox = with_copy("benches/kernels/integers/idct_4x4.c", "k.c");
    let (_, module) = compile(&sandbox, AVX2, "vectorize<effort=100>");
    let kernel = body(&module, "kernel");
    assert_contains(kernel, "pmadd.wd");
    assert_contains(kernel, "packssdw");
}

#[test]
fn a_ragged_loop_of_integers_is_unrolled() {
    let sandbox = with_copy("tests/inputs/vectorize/poly_mul_7x5.c", "k.c");
    let (remarks, module) = compile(&sandbox, AVX2, QUICK);
    assert_contains(&remarks, "`kernel`: vectorized");
    assert!(!module.contains("!llvm.loop"), "{module}");
}

#[test]
fn a_sum_of_floats_is_regrouped_only_where_the_flags_allow() {
    for (element, flags, is_regrouped) in [
        ("unsigned", "", true),
        ("float", "", false),
        ("float", "-ffast-math", true),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("k.c", format!(
            "{element} dot({element} *a, {element} *b) {{ {element} s = 0; for (int i = 0; i < 24; i++) s += a[i] * b[i]; return s; }}"
        ));
        let ran = sandbox.passdag(&[
            "k.c",
            &format!("{AVX2} {flags}"),
            "-p",
            "vectorize<force;print>",
            "-o",
            "k.ll",
        ]);
        let printed = ran.stdout + &ran.stderr;
        assert_eq!(
            printed.contains(":2 = (add "),
            is_regrouped,
            "{element} {flags}: {printed}"
        );
    }
}

#[test]
fn lanes_of_vector_registers_and_fields_of_structs_are_packs() {
    let sandbox = with_copy("tests/inputs/vectorize/cross.c", "k.c");
    sandbox.write(
        "main.c",
        r#"#include "k.c"
        int printf(const char *, ...);
        int main(void) {
            float r[4] = {1.5, -2, 0.3}, f[4] = {7, 0.1, -4}, t[3];
            torque_mem(t, r, f);
            f4 x = torque_f4((f4){r[0], r[1], r[2], 9}, (f4){f[0], f[1], f[2], 1 / 0.f});
            d4 y = torque_d4((d4){r[0], r[1], r[2], 9}, (d4){f[0], f[1], f[2], 1 / 0.f});
            p3 z = torque_value((p3){r[0], r[1], r[2]}, (p3){f[0], f[1], f[2]});
            for (int i = 0; i < 4; i++) printf("%a %a %a\n", t[i % 3], x[i], y[i]);
            printf("%a %a %a\n", z.x, z.y, z.z);
        }"#,
    );
    let ran = sandbox.passdag(&["main.c", AVX2, "-p", QUICK, "--remarks", "-o", "k.o"]);
    for name in ["torque_f4", "torque_d4", "torque_value"] {
        assert_contains(&ran.stderr, &format!("`{name}`: vectorized"));
    }
    let output = |input: &str| {
        sandbox
            .run(
                "clang-22",
                &["-mavx2", "-ffp-contract=off", input, "-o", "k"],
            )
            .ok();
        sandbox.run(sandbox.path("k"), &[]).ok()
    };
    assert_eq!(output("k.o"), output("main.c"));
}

/// The random programs are what runs code for AArch64.
#[test]
fn code_for_aarch64_takes_fewer_cycles_than_clangs_in_llvm_mca() {
    for name in ["conv_3x3_2x2", "fft_8"] {
        let sandbox = with_copy(&format!("benches/kernels/{name}.c"), "k.c");
        let flags = format!("--cflags={AARCH64}");
        sandbox
            .passdag(&["k.c", &flags, "-p", "vectorize<effort=30>", "-o", "ours.s"])
            .ok();
        sandbox.run("clang-22", &[AARCH64, "-O3", "-S", "k.c"]).ok();
        let [ours, clangs] = ["ours.s", "k.s"].map(|file| {
            let report = sandbox
                .run(
                    "llvm-mca-22",
                    &["-mtriple=aarch64", "-mcpu=neoverse-n1", file],
                )
                .ok();
            let cycles = report
                .lines()
                .find_map(|line| line.strip_prefix("Total Cycles:"));
            cycles.unwrap().trim().parse::<u32>().unwrap()
        });
        assert!(ours < clangs, "{name}: {ours} cycles, and clang's {clangs}");
    }
}

//! Vector code stays only where it beats that of LLVM's own vectorizers.

use super::{AVX2, PRICED, SCALE, compile, plugin_remarks, with_copy};
use crate::support::{Sandbox, assert_contains};

fn with_bench(name: &str) -> Sandbox {
    with_copy(&format!("benches/kernels/{name}.c"), "k.c")
}

#[test]
fn a_remark_compares_with_llvms_vector_code() {
    let (remarks, _) = compile(&with_bench("conv_3x3_2x2"), AVX2, PRICED);
    assert_contains(&remarks, "`kernel`: vectorized");
    assert_contains(&remarks, "times the instructions of LLVM's");
}

#[test]
fn a_deep_kernel_whose_packs_outgrow_the_budget_is_still_vectorized() {
    let (remarks, _) = compile(
        &with_bench("held-out/qr_5x5"),
        &format!("{AVX2} -fno-math-errno"),
        "vectorize<effort=100>",
    );
    assert_contains(&remarks, "`kernel`: vectorized");
}

#[test]
fn a_graph_that_fills_only_after_its_first_seeds_is_kept() {
    let (remarks, _) = compile(
        &with_bench("losses/fdct_8x8"),
        AVX2,
        "vectorize<effort=100>",
    );
    assert_contains(&remarks, "`kernel`: vectorized");
}

#[test]
fn an_update_in_place_has_no_stores_that_overlap() {
    for (name, length) in [("scale_3x4_in_place", 12), ("step_7_in_place", 7)] {
        let (_, module) = compile(&with_bench(&format!("losses/{name}")), AVX2, PRICED);
        let lanes = |store: &str| match store.strip_prefix('<') {
            Some(vector) => vector.split(' ').next().unwrap().parse().unwrap(),
            None => 1,
        };
        let stored: usize = module.split("  store ").skip(1).map(lanes).sum();
        assert_eq!(stored, length, "{module}");
    }
}

#[test]
fn a_short_kernel_gets_a_test_for_overlap_if_that_pays() {
    let (remarks, module) = compile(&with_bench("losses/divide_12_overlap"), AVX2, PRICED);
    assert_contains(&remarks, "added a test that the arrays are apart");
    assert_contains(&module, "fdiv <4 x double>");
}

#[test]
fn taking_a_function_back_keeps_its_debug_information_valid() {
    let sandbox = with_bench("losses/step_7_in_place");
    let (remarks, module) = compile(&sandbox, &format!("{AVX2} -g"), PRICED);
    assert_contains(&remarks, "left to LLVM after turning");
    assert_contains(&module, "#dbg_value");
    let verify = ["-passes=verify", "-disable-output", "k.ll"];
    let verified = sandbox.write("k.ll", module).run("opt-22", &verify);
    assert_eq!((verified.status, &*verified.stderr), (Some(0), ""));
}

#[test]
fn the_plugin_tries_only_the_densest_share_of_a_large_file() {
    let sandbox = Sandbox::new();
    let sparse: String = (0..20)
        .map(|number| format!("void f{number}{SCALE}"))
        .collect();
    let dense = SCALE.replace("+ 1", "/ (a[i] + 1) / (a[i] + 2)");
    sandbox.write("k.c", format!("{sparse}void dense{dense}"));
    let flags = ["-Rpass-missed=passdag", "-fno-caret-diagnostics"];
    let remarks = plugin_remarks(&sandbox, &flags, "effort=1");
    let is_skipped = |line: &&str| line.contains("not tried: denser functions");
    let (skipped, tried): (Vec<&str>, Vec<&str>) = remarks.lines().partition(is_skipped);
    assert!((1..20).contains(&skipped.len()), "{remarks}");
    assert!(
        tried.iter().any(|line| line.starts_with("k.c:83:")),
        "{remarks}"
    );
    assert!(!plugin_remarks(&sandbox, &flags, "effort=1;share=100").contains("not tried"));
}

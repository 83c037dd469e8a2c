//! `vectorize`, `move-memory` and the plugin.

mod guarantees;
mod pricing;
mod wider;

use std::path::Path;

use xtask::floats;

use crate::support::{PASSDAG, Ran, Sandbox, assert_contains, repository};

const AVX2: &str = "--cflags=-march=x86-64-v3 -ffp-contract=off";
/// An unoptimized build searches slowly, and small kernels need little. The vector code always stays.
const QUICK: &str = "vectorize<force;effort=10>";
/// The same search, after which LLVM's code may win.
const PRICED: &str = "vectorize<effort=10>";

const SCALE: &str = "(const float *restrict a, float *restrict out) {
    for (int i = 0; i < 16; i++)
        out[i] = a[i] * a[15 - i] + 1;
}\n";

fn with_kernel() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("k.c", format!("void kernel{SCALE}"));
    sandbox
}

/// A sandbox that holds a file of the repository as `name`.
fn with_copy(path: &str, name: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(name, std::fs::read(repository(path)).unwrap());
    sandbox
}

/// Compiles `k.c`, and gives the remarks and the module.
fn compile(sandbox: &Sandbox, flags: &str, pipeline: &str) -> (String, String) {
    let ran = sandbox.passdag(&["k.c", flags, "-p", pipeline, "--remarks"]);
    (ran.stderr.clone(), ran.ok())
}

/// Checks some kernels of a folder of `benches/kernels` against `clang -O0`, between guard pages.
fn check_kernels(folder: &str, only: &str, mode: &str, pipeline: &str) {
    let ours = format!(
        "--with=ours='{PASSDAG}' {{in}} '--cflags=-march=x86-64-v3 {{flags}}' -p '{pipeline}' -o {{out}}"
    );
    let sandbox = Sandbox::new();
    let mut measure = sandbox.command("python3");
    measure
        .arg(repository("benches/kernels/measure.py"))
        .arg(repository("benches/kernels").join(folder))
        .args([&ours, "--only", only, "--mode", mode, "--passes=0"]);
    Ran::of(&mut measure).ok();
}

/// Runs clang at `-O3` with the plugin, and gives the plugin's remarks.
fn plugin_remarks(sandbox: &Sandbox, flags: &[&str], parameters: &str) -> String {
    let mut unpack = sandbox.command(PASSDAG);
    let path = Ran::of(unpack.arg("plugin").env("PASSDAG_CACHE_DIR", "cache")).ok();
    let mut clang = sandbox.command("clang-22");
    clang
        .args(["-O3", "-mavx2", "-c", "k.c", "-Rpass=passdag"])
        .arg(format!("-fpass-plugin={}", path.trim_end()))
        .args(flags)
        .env("PASSDAG_VECTORIZE", parameters);
    let ran = Ran::of(&mut clang);
    assert_eq!(ran.status, Some(0), "{}", ran.stderr);
    ran.stderr
}

fn body<'a>(module: &'a str, name: &str) -> &'a str {
    let is_it = |text: &&str| text.lines().next().unwrap().contains(&format!("@{name}("));
    let function = module.split("\ndefine ").skip(1).find(is_it).unwrap();
    &function[function.find("{\n").unwrap()..function.find("\n}").unwrap()]
}

#[test]
fn random_programs_give_the_bits_of_their_scalar_code() {
    let mut vectorized = 0;
    for (start, (flags, pipeline, oracle)) in (0..).step_by(10).zip(floats::SETUPS) {
        let pipeline = floats::with_parameters(pipeline, "effort=3;nodes=1500");
        let sandbox = Sandbox::new();
        let checked = floats::check(
            Path::new(PASSDAG),
            &sandbox.path(""),
            start..start + 10,
            (flags, &pipeline, oracle),
        );
        vectorized += checked.unwrap_or_else(|error| panic!("{error}"));
    }
    assert!(vectorized >= 20, "only {vectorized} were vectorized");
}

#[test]
fn kernels_are_exact_and_stay_inside_their_arrays() {
    check_kernels("", "conv_3x3_3x3|fft|matmul_3x3|qr_3x3", "strict", QUICK);
}

#[test]
fn each_stage_is_a_pass_whose_result_is_freed_at_its_last_use() {
    let sandbox = with_kernel();
    sandbox
        .passdag(&[
            "k.c",
            AVX2,
            "-p",
            QUICK,
            "--events",
            "events",
            "--verify-preserved",
        ])
        .ok();
    let line = |event: &serde_json::Value| {
        let [kind, pass, cause] =
            ["event", "pass", "cause"].map(|key| event[key].as_str().unwrap());
        let is_ours = pass.starts_with("vec-") || ["vectorize", "move-memory"].contains(&pass);
        (is_ours && ["run", "free"].contains(&kind)).then(|| format!("{kind} {pass}: {cause}\n"))
    };
    let story: String = sandbox.events("events").iter().filter_map(line).collect();
    expect_test::expect![[r#"
        run vec-simplify: needed by vectorize
        run vec-shield: part of vec-simplify
        run vectorize: requested
        run vec-try: part of vectorize
        run vec-checkpoint: part of vec-try
        run vec-inline: needed by vec-promote
        run vec-promote: needed by vec-unroll
        run vec-unroll: needed by vec-clean-up
        run vec-clean-up: needed by vec-block
        run vec-block: needed by vec-version
        run vec-version: needed by vec-forward
        run vec-forward: needed by move-memory
        run move-memory: needed by vec-runs
        run vec-runs: needed by vec-saturate
        run vec-saturate: needed by vec-extract
        run vec-extract: needed by vec-emit
        free vec-saturate: last used by vec-extract
        run vec-emit: part of vec-try
        free vec-runs: changed by vec-emit
        free vec-extract: changed by vec-emit
        run vec-select: part of vec-try
        run vec-finish: part of vectorize
        run vec-unshield: part of vectorize
    "#]]
    .assert_eq(&story);
}

#[test]
fn main_and_no_opt_functions_are_left_alone() {
    let sandbox = Sandbox::new();
    let main = "float x[16], y[16];\nint main(void) { for (int i = 0; i < 16; i++) y[i] = x[i] * 3; kernel(x, y); no_opt_kernel(x, y); }";
    sandbox.write(
        "k.c",
        format!("void kernel{SCALE}static void no_opt_kernel{SCALE}{main}"),
    );
    let flags = "--cflags=-march=x86-64-v3 -fno-strict-aliasing";
    let before = sandbox.passdag(&["k.c", flags]).ok();
    let without_numbers = |text: &str| text.replace(|c: char| c.is_ascii_digit(), "");
    for pass in [QUICK, "move-memory"] {
        let after = sandbox.passdag(&["k.c", flags, "-p", pass]).ok();
        assert_ne!(body(&after, "kernel"), body(&before, "kernel"));
        for name in ["main", "no_opt_kernel"] {
            assert_eq!(
                without_numbers(body(&after, name)),
                without_numbers(body(&before, name))
            );
        }
        assert!(
            !after.contains("optnone") && !after.contains("passdag"),
            "{after}"
        );
    }
}

#[test]
fn the_width_follows_the_target_or_the_parameter() {
    let sandbox = with_kernel();
    for (flags, pipeline, widest) in [
        ("-march=x86-64", QUICK, 128),
        ("-march=x86-64-v3", QUICK, 256),
        ("-march=x86-64-v3", "vectorize<force;width=128>", 128),
        ("-march=x86-64-v4", QUICK, 256),
        ("-march=x86-64-v4", "vectorize<force;width=512>", 512),
        ("--target=aarch64-linux-gnu", QUICK, 128),
    ] {
        let ran = sandbox.passdag(&[
            "k.c",
            &format!("--cflags={flags}"),
            "-p",
            pipeline,
            "--remarks",
            "-o",
            "k.s",
        ]);
        assert_contains(&ran.stderr, &format!("up to {widest} bits"));
        let register = ["xmm", "ymm", "zmm"][widest / 256];
        assert_contains(
            &sandbox.read("k.s"),
            if flags.contains("aarch64") {
                ".4s"
            } else {
                register
            },
        );
    }
    let refused = sandbox
        .passdag(&["k.c", "-p", "vectorize<width=100>"])
        .stderr;
    assert_contains(&refused, "`width` is 128, 256 or 512 bits, not 100");
}

#[test]
fn parameters_print_the_e_graph_and_bound_it() {
    let sandbox = with_kernel();
    let say = |pipeline| {
        let ran = sandbox.passdag(&["k.c", AVX2, "-p", pipeline, "--remarks", "-o", "k.ll"]);
        ran.stdout + &ran.stderr
    };
    let printed = say("vectorize<print>");
    for part in [
        "e-graph input in `kernel`",
        "(* m0[0] m0[15])",
        "e-graph result",
        ":8 = (mul v",
    ] {
        assert_contains(&printed, part);
    }
    assert_contains(
        &say("vectorize<no-rewrite>"),
        "k.c:3: in `kernel`: not vectorized: rewriting is off",
    );
    assert_contains(&say("vectorize<nodes=10>"), "the budget `nodes=` ran out");
    assert_contains(
        &say("vectorize<iterations=0>"),
        "the budget `iterations=` ran out",
    );
}

#[test]
fn products_fuse_only_where_their_flags_allow() {
    for (contract, fuses) in [("off", false), ("on", true), ("fast", true)] {
        let flags = format!("--cflags=-march=x86-64-v3 -ffp-contract={contract}");
        let sandbox = with_kernel();
        sandbox
            .passdag(&["k.c", &flags, "-p", QUICK, "-o", "k.s"])
            .ok();
        assert_eq!(sandbox.read("k.s").contains("vfmadd"), fuses);
    }
}

#[test]
fn the_gaps_of_a_strided_array_are_not_touched() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "k.c",
        "void f(float *a) { for (int i = 0; i < 16; i += 2) a[i] = 1 / (a[i] * a[i] + 1); }",
    );
    let module = sandbox.passdag(&["k.c", AVX2, "-p", QUICK]).ok();
    assert_contains(&module, "fdiv <");
    assert!(
        !module.contains("load <") && !module.contains("store <"),
        "{module}"
    );
}

#[test]
fn arrays_that_may_overlap_are_tested_at_run_time() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "k.c",
        format!("void kernel{}", SCALE.replace("restrict", "")),
    );
    let ran = sandbox.passdag(&["k.c", AVX2, "-p", QUICK, "--remarks"]);
    assert_contains(&ran.stderr, "added a test that the arrays are apart");
    let module = ran.ok();
    assert!(
        module.contains("fmul <8 x float>") && module.contains("fmul float"),
        "{module}"
    );
}

#[test]
fn vectors_that_flush_subnormals_are_not_used() {
    let arm = "--cflags=--target=armv7a-linux-gnueabihf -mfpu=neon";
    let ran = with_kernel().passdag(&["k.c", arm, "-p", QUICK, "--remarks"]);
    assert_contains(&ran.stderr, "flush subnormals");
}

#[test]
fn a_loop_of_unknown_length_gets_the_loop_vectorizer() {
    let sandbox = Sandbox::new();
    sandbox.write("k.c", "void f(float *restrict a, int n) {\n for (int i = 0; i < n; i++)\n a[i] = a[i] * a[i] + 2;\n}");
    let ran = sandbox.passdag(&["k.c", AVX2, "-p", "vectorize", "--remarks"]);
    assert_contains(
        &ran.stderr,
        "k.c:3: in `f`: loop left to LLVM: its trip count",
    );
    assert_contains(&ran.ok(), "fmul <8 x float>");
}

#[test]
fn vector_code_keeps_its_debug_locations() {
    let module = with_kernel()
        .passdag(&["k.c", AVX2, "--cflags=-g", "-p", QUICK])
        .ok();
    let vectors: Vec<_> = body(&module, "kernel")
        .lines()
        .filter(|line| line.contains("<8 x float>"))
        .collect();
    assert!(
        vectors.len() > 4 && vectors.iter().all(|line| line.contains("!dbg")),
        "{module}"
    );
}

#[test]
fn a_copied_signalling_nan_keeps_its_bits() {
    let sandbox = Sandbox::new();
    sandbox.write("k.c", r#"
        __attribute__((noinline)) void f(const float *restrict a, float *restrict out) {
            for (int i = 0; i < 8; i++) out[i] = i == 2 ? a[i] : i == 5 ? -a[i] : a[i] * a[i] + a[i + 8];
        }
        int main(void) {
            union { float f[16]; unsigned u[16]; } a = {.u = {[2] = 0x7f800001, [5] = 0x7f800002}}, out;
            f(a.f, out.f);
            return out.u[2] != 0x7f800001 || out.u[5] != 0xff800002;
        }"#);
    let ran = sandbox.passdag(&["k.c", AVX2, "-p", QUICK, "--remarks", "-o", "k.o"]);
    assert_contains(&ran.stderr, "`f`: vectorized");
    sandbox.run("clang-22", &["k.o", "-o", "k"]).ok();
    sandbox.run(sandbox.path("k"), &[]).ok();
}

#[test]
fn the_plugin_of_a_lone_program_loads_into_clang_and_opt() {
    let sandbox = with_kernel();
    std::fs::hard_link(PASSDAG, sandbox.path("passdag"))
        .or_else(|_| std::fs::copy(PASSDAG, sandbox.path("passdag")).map(drop))
        .unwrap();
    let unpack = || {
        Ran::of(
            sandbox
                .command("sh")
                .args(["-c", "./passdag plugin"])
                .env("PASSDAG_CACHE_DIR", "a cache"),
        )
        .ok()
    };
    let path = unpack().trim_end().to_owned();
    std::fs::write(&path, "damaged").unwrap();
    assert_eq!(unpack().trim_end(), path);

    let mut clang = sandbox.command("clang-22");
    clang.args([
        "-O3",
        "-mavx2",
        "-c",
        "k.c",
        "-Rpass=passdag",
        &format!("-fpass-plugin={path}"),
    ]);
    let remarks = Ran::of(clang.env("PASSDAG_VECTORIZE", "force")).stderr;
    assert!(
        remarks.starts_with("k.c:3:") && remarks.contains("up to 256 bits"),
        "{remarks}"
    );
    assert_contains(
        &Ran::of(clang.env("PASSDAG_VECTORIZE", "force;width=128")).stderr,
        "up to 128 bits",
    );
    assert_contains(
        &Ran::of(clang.env("PASSDAG_VECTORIZE", "wdth=128")).fails(1),
        "no parameter `wdth`",
    );

    assert_contains(
        &Ran::of(clang.env("PASSDAG_VECTORIZE", "share=half")).fails(1),
        "`share=half` in PASSDAG_VECTORIZE is not a percentage",
    );

    sandbox.passdag(&["k.c", AVX2, "-o", "k.ll"]).ok();
    let passes = "-passes=move-memory,vectorize<force;width=128>";
    let ran = sandbox.run(
        "opt-22",
        &[
            "-load-pass-plugin",
            &path,
            passes,
            "-pass-remarks=passdag",
            "-S",
            "k.ll",
        ],
    );
    assert_contains(&ran.stderr, "up to 128 bits");
    assert_contains(&ran.ok(), "fmul <4 x float>");
}

/// Runs `move-memory` on a function of these lines, and gives their new order.
fn moved(lines: &[&str]) -> Vec<usize> {
    let tagged: String = lines
        .iter()
        .enumerate()
        .map(|(at, line)| format!("{line}, !at{at} !0\n"))
        .collect();
    let sandbox = Sandbox::new();
    sandbox.write("f.ll", format!(
        "define void @f(ptr noalias %a, ptr noalias %b, ptr %p, ptr %q) {{\n{tagged}ret void\n}}\n!0 = !{{}}\n\
         declare void @unknown() memory(none)\n\
         declare void @copy(ptr writeonly captures(none), ptr readonly captures(none)) memory(argmem: readwrite) nosync willreturn nounwind\n\
         declare void @publish(ptr captures(none)) memory(argmem: readwrite) willreturn nounwind"
    ));
    let module = sandbox
        .passdag(&["f.ll", "-p", "move-memory", "--verify-preserved"])
        .ok();
    module
        .split("!at")
        .skip(1)
        .filter_map(|rest| rest.split(' ').next()?.parse().ok())
        .collect()
}

#[test]
fn accesses_move_as_far_as_aliasing_allows() {
    const LOAD_A: &str = "%x = load float, ptr %a";
    const STORE_A: &str = "store float 1.0, ptr %a";
    const STORE_B: &str = "store float 1.0, ptr %b";
    const MEMSET_B: &str = "call void @llvm.memset.p0.i64(ptr %b, i8 0, i64 40, i1 false)";
    const COPY_A_TO_B: &str = "call void @copy(ptr %b, ptr %a)";
    let cases: &[(&[&str], &[usize])] = &[
        (&[STORE_B, LOAD_A], &[1, 0]),
        (&[STORE_A, LOAD_A], &[0, 1]),
        (
            &[
                STORE_A,
                "%g = getelementptr i8, ptr %a, i64 4",
                "%x = load float, ptr %g",
            ],
            &[1, 2, 0],
        ),
        (
            &[
                "%g = getelementptr i8, ptr %a, i64 2",
                STORE_A,
                "%x = load float, ptr %g",
            ],
            &[0, 1, 2],
        ),
        (
            &["store float 1.0, ptr %p", "%x = load float, ptr %q"],
            &[0, 1],
        ),
        // The second store passes the `memset`, but the first may overlap both.
        (
            &[
                "%g = getelementptr i8, ptr %q, i64 4",
                "store float 1.0, ptr %p",
                "store float 1.0, ptr %q",
                "call void @llvm.memset.p0.i64(ptr %g, i8 0, i64 40, i1 false)",
            ],
            &[0, 1, 3, 2],
        ),
        (&[STORE_A, MEMSET_B], &[1, 0]),
        (&[MEMSET_B, LOAD_A], &[1, 0]),
        (&[STORE_B, MEMSET_B], &[0, 1]),
        (&[COPY_A_TO_B, LOAD_A], &[1, 0]),
        (&[STORE_A, COPY_A_TO_B], &[0, 1]),
        (&[STORE_B, "call void @publish(ptr %p)", LOAD_A], &[0, 1, 2]),
        (&[STORE_B, "call void @unknown()", LOAD_A], &[0, 1, 2]),
        (
            &[STORE_B, "store volatile float 1.0, ptr %p", LOAD_A],
            &[0, 1, 2],
        ),
        (
            &[
                STORE_B,
                "%y = load atomic i32, ptr %p acquire, align 4",
                LOAD_A,
            ],
            &[0, 1, 2],
        ),
        (&[STORE_B, "%x = load volatile float, ptr %a"], &[0, 1]),
    ];
    for (lines, order) in cases {
        assert_eq!(moved(lines), *order, "{lines:#?}");
    }
}

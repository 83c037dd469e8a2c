//! What `opt` offers beside its passes: profiles, summaries, remarks and timings.

use super::{opt, ours, varied, words};
use crate::support::{Sandbox, assert_contains};

const O2: &str = "varied.bc -p default<O2>";

fn bytes(sandbox: &Sandbox, name: &str) -> Vec<u8> {
    std::fs::read(sandbox.path(name)).unwrap()
}

/// Builds and runs the program that `flags` instrument, and turns its counts into `merged`.
fn train(sandbox: &Sandbox, flags: &str, inputs: &str, merged: &str) {
    ours(sandbox, &format!("{O2} {flags} -o a.o"));
    sandbox
        .run("clang-22", &words("a.o -fprofile-generate -lm -o a"))
        .ok();
    sandbox.run(sandbox.path("a"), &[]).ok();
    sandbox
        .run(
            "llvm-profdata-22",
            &words(&format!("merge {inputs} -o {merged}")),
        )
        .ok();
}

#[test]
fn profiles_are_made_and_used_as_in_opt() {
    let sandbox = varied();
    let generate = "--pgo-kind=pgo-instr-gen-pipeline --profile-file=a.profraw";
    let apply = "--pgo-kind=pgo-instr-use-pipeline --profile-file=a.profdata";
    let generate_late =
        format!("{apply} --cspgo-kind=cspgo-instr-gen-pipeline --cs-profilegen-file=b.profraw");
    let apply_late = "--pgo-kind=pgo-instr-use-pipeline --profile-file=b.profdata --cspgo-kind=cspgo-instr-use-pipeline";
    train(&sandbox, generate, "a.profraw", "a.profdata");
    train(
        &sandbox,
        &generate_late,
        "a.profdata b.profraw",
        "b.profdata",
    );
    sandbox.write("samples", "main:100:1\n 1: 100\n");
    let sample = "--pgo-kind=pgo-sample-use-pipeline --profile-file=samples";
    let plain = ours(&sandbox, O2);
    for flags in [
        generate,
        apply,
        &generate_late,
        apply_late,
        sample,
        "--pseudo-probe-for-profiling",
    ] {
        let run = format!("{O2} {flags}");
        let text = ours(&sandbox, &run);
        assert!(text == opt(&sandbox, &run) && text != plain, "{flags}");
    }
    let as_options = apply.replace("--", "--llvm-option -");
    assert_contains(
        &ours(&sandbox, &format!("{O2} {as_options}")),
        "branch_weights",
    );
}

#[test]
fn summaries_are_those_of_opt() {
    let sandbox = varied();
    let source = "struct Base { virtual int f(); }; int Base::f() { return 1; } int call(Base *b) { return b->f(); }";
    sandbox.write("virtual.cpp", source);
    let clang = "virtual.cpp -O2 -c -flto -fwhole-program-vtables -fvisibility=hidden -Xclang -disable-llvm-passes -S -o virtual.ll";
    sandbox.run("clang++-22", &words(clang)).ok();
    for (input, flags) in [
        ("varied.bc", "--module-summary"),
        ("varied.bc", "--module-summary -S"),
        ("varied.bc", "--module-summary --module-hash"),
        ("virtual.ll", "--thinlto-bc"),
        ("virtual.ll", "--thinlto-bc --thinlto-split-lto-unit"),
        (
            "varied.bc",
            "--thinlto-bc --thin-link-bitcode-file=NAME.link",
        ),
    ] {
        let run = |name| {
            format!("{input} -p thinlto-pre-link<O2> {flags} -o NAME.bc").replace("NAME", name)
        };
        ours(&sandbox, &run("ours").replace(" -S", " --to ll"));
        sandbox.run("opt-22", &words(&run("opt"))).ok();
        assert!(
            bytes(&sandbox, "ours.bc") == bytes(&sandbox, "opt.bc"),
            "{input} {flags}"
        );
    }
    assert!(bytes(&sandbox, "ours.link") == bytes(&sandbox, "opt.link"));
    sandbox
        .run(
            "clang-22",
            &words("ours.bc -flto=thin -fuse-ld=lld -lm -o a"),
        )
        .ok();
    sandbox.run(sandbox.path("a"), &[]).ok();
}

#[test]
fn a_remarks_file_is_that_of_opt_and_goes_on_through_code_generation() {
    let sandbox = varied();
    for flags in [
        "--pass-remarks-format=bitstream",
        "--pass-remarks-filter=inline|licm",
        "--pass-remarks-with-hotness",
    ] {
        ours(
            &sandbox,
            &format!("{O2} {flags} --pass-remarks-output=ours"),
        );
        opt(&sandbox, &format!("{O2} {flags} --pass-remarks-output=opt"));
        let remarks = bytes(&sandbox, "ours");
        assert!(
            remarks.len() > 200 && remarks == bytes(&sandbox, "opt"),
            "{flags}"
        );
    }
    ours(
        &sandbox,
        &format!("{O2} --llvm-option -pass-remarks-output=ours -o a.o"),
    );
    assert_contains(&sandbox.read("ours"), "asm-printer");
}

#[test]
fn a_remark_names_the_pass_that_made_it() {
    let sandbox = varied();
    let run = format!(
        "{O2} --pass-remarks=^(inline|licm)$ --pass-remarks-missed=licm --pass-remarks-analysis=prologepilog -o a.o"
    );
    let remarks = sandbox.passdag(&words(&run)).stderr;
    for (part, pass) in [
        ("threshold=", "[inline]"),
        ("cost=always", "[always-inline]"),
        ("loop-invariant address", "[licm]"),
        ("stack bytes", "[prologepilog]"),
    ] {
        let lines: Vec<_> = remarks.lines().filter(|line| line.contains(part)).collect();
        assert!(
            !lines.is_empty() && lines.iter().all(|line| line.ends_with(pass)),
            "{remarks}"
        );
    }
}

#[test]
fn llvms_own_timers_report() {
    let ran = varied().passdag(&words(
        "varied.bc -p sroa,licm --llvm-option -time-passes -o a.o",
    ));
    for timed in [
        "SROAPass",
        "LICMPass",
        "DominatorTreeAnalysis",
        "X86 Assembly Printer",
    ] {
        assert_eq!(
            ran.stderr.matches(timed).count(),
            1,
            "{timed}: {}",
            ran.stderr
        );
    }
}

#[test]
fn a_flag_that_cannot_act_is_refused_or_earns_a_warning() {
    let sandbox = varied();
    for (flags, status, message) in [
        (
            "--pgo-kind=pgo-instr-use-pipeline",
            1,
            "needs --profile-file",
        ),
        (
            "-p default<O2> --pgo-kind=pgo-instr-use-pipeline --profile-file=absent",
            1,
            "absent",
        ),
        ("--profile-file=a", 1, "needs --pgo-kind"),
        ("--llvm-option -pgo-kind=fast", 2, "pgo-instr-gen-pipeline"),
        ("--module-hash", 2, "needs --module-summary"),
        ("--pass-remarks=(", 2, "not a regular expression"),
        (
            "--pass-remarks-output=r --pass-remarks-filter=(",
            1,
            "cannot record remarks",
        ),
        ("--pass-remarks-output=varied.bc", 2, "named twice"),
        (
            "-p sroa --pgo-kind=pgo-instr-gen-pipeline",
            0,
            "had no effect",
        ),
        ("--thinlto-bc -o a.o", 0, "gets no summary"),
    ] {
        let ran = sandbox.passdag(&words(&format!("varied.bc {flags}")));
        assert_contains(&ran.fails(status), message);
    }
}

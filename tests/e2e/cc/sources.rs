//! A source given to plain `passdag` gives clang's object.

use super::{samples, shell};
use crate::support::assert_contains;

/// Each input, the flags of passdag, and the same for clang.
const FAULTS: &[(&str, &str, &str)] = &[
    ("weak.c", "--cflags=\"$M4\"", "$M4"),
    (
        "hf.c",
        "--target arm-none-eabi --cflags='-mcpu=cortex-m4 -mfloat-abi=hard'",
        "--target=arm-none-eabi -mcpu=cortex-m4 -mfloat-abi=hard",
    ),
    (
        "hf.c",
        "--target arm-none-eabi --cpu cortex-m4 --cflags=-mfloat-abi=hard",
        "--target=arm-none-eabi -mcpu=cortex-m4 -mfloat-abi=hard",
    ),
    (
        "firmware.c",
        "--cflags=\"$M4 -ffunction-sections -fdata-sections -fno-pic\"",
        "$M4 -ffunction-sections -fdata-sections -fno-pic",
    ),
    (
        "oob.c",
        "--function-sections --data-sections --relocation-model static --cflags=-fsanitize=address",
        "-ffunction-sections -fdata-sections -fno-pic -fsanitize=address",
    ),
    ("topasm.c", "--cflags=\"$M4\"", "$M4"),
    ("big.c", "--cflags=-mcmodel=medium", "-mcmodel=medium"),
    ("oob.c", "--cflags=-fsanitize=address", "-fsanitize=address"),
    (
        "oob.c",
        "--cflags=-fprofile-instr-generate",
        "-fprofile-instr-generate",
    ),
    ("avx.c", "--features +avx2", "-mavx2"),
    ("sample.c", "--cpu haswell", "-march=haswell"),
    (
        "sample.c",
        "--llvm-option -inline-threshold=0",
        "-mllvm -inline-threshold=0",
    ),
];

#[test]
fn each_known_fault_gives_clangs_object() {
    let sandbox = samples();
    for (input, ours, theirs) in FAULTS {
        let script = format!(
            "passdag {input} -p 'default<O2>' {ours} -o a.o
            clang-22 -O2 {theirs} -c {input} -o - | cmp - a.o"
        );
        assert_eq!(shell(&sandbox, &script).fails(0), "", "{script}");
    }
}

#[test]
fn a_large_program_links_and_runs() {
    let script = "passdag big.c -p sroa --cflags=-mcmodel=medium -o a.o; clang-22 a.o; ./a.out";
    assert_eq!(shell(&samples(), script).ok(), "1 2 1\n");
}

#[test]
fn ir_is_instrumented_and_otherwise_left_alone_without_passes() {
    let text = shell(&samples(), "passdag sample.c --cflags=-fsanitize=thread").ok();
    for part in ["@__tsan_read4(", "alloca", "call i32 @twice("] {
        assert_contains(&text, part);
    }
}

#[test]
fn ir_keeps_what_clang_derives_from_the_target() {
    let line = "passdag topasm.c --target arm-none-eabi --cpu cortex-m4";
    assert_contains(&shell(&samples(), line).ok(), "triple = \"thumbv7em-");
}

#[test]
fn bitcode_keeps_assembly_that_needs_a_feature() {
    let script = "passdag topasm.c --cflags=\"$M4\" -o a.bc; passdag a.bc -o a.o; llvm-nm-22 a.o";
    assert_contains(&shell(&samples(), script).ok(), "T fpu_status");
}

#[test]
fn ir_from_an_old_llvm_gives_the_object_of_llc() {
    let script = "passdag old.ll -o a.o
        llc-22 -relocation-model=pic -filetype=obj old.ll -o - | cmp - a.o";
    shell(&samples(), script).ok();
}

#[test]
fn cxx_is_read_under_each_of_its_names() {
    let script = "for name in a.cpp a.cc a.cxx a.C; do echo 'int f(int &x) { return x; }' > $name
        passdag $name | grep -q _Z1fRi; done
        passdag - --from cpp -p sroa --to s < a.cc | grep -q _Z1fRi";
    shell(&samples(), script).ok();
}

#[test]
fn an_old_output_survives_a_failure_and_a_link_to_it_stays() {
    let sandbox = samples();
    let script = "echo old > a.o; chmod 640 a.o; ln -s a.o link.o; echo 'int f(' > broken.c
        for out in a.o link.o; do
            if passdag broken.c -o $out 2> /dev/null; then exit 1; fi; cat $out
        done
        passdag hf.c -o link.o; passdag hf.c -o a.o; readlink link.o; stat -c %a a.o; nm -j a.o";
    assert_eq!(shell(&sandbox, script).ok(), "old\nold\na.o\n640\nadd\n");
}

#[test]
fn a_flag_that_cannot_be_honoured_earns_a_warning() {
    let sandbox = samples();
    let warning = |line| shell(&sandbox, line).fails(0);
    let overridden = warning("passdag hf.c --cpu haswell --cflags=-march=znver2 -o a.o");
    assert_contains(&overridden, "`--cpu haswell` has no effect");
    let overridden = warning("passdag hf.c --relocation-model static --cflags=-fPIC -o a.o");
    assert_contains(&overridden, "`-fPIC` in --cflags overrides");
    // Only this process knows the options of `llc`.
    let line = "passdag oob.c --llvm-option -enable-tail-merge=0 --llvm-option -code-model=large \
        --cflags=-fsanitize=address -o a.o";
    assert_contains(
        &warning(line),
        "only clang's front end gets `-fsanitize=address`",
    );
}

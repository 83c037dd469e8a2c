//! Code generation follows the module. The oracles are `clang` and `llc`.

use super::{ours, words};
use crate::support::{Sandbox, assert_contains};

const C: &str = "
extern int shared;
extern void hook(void) __attribute__((weak));
static int large[100000];
int counter = 1;
float scale(float a, float b) { if (hook) hook(); large[shared] = counter; return a * b + large[3]; }
int never_called(void) { return counter++; }
__attribute__((constructor)) static void start(void) { counter = shared; }
#if defined __arm__ && defined __ARM_FP
__asm__(\".text\\nby_hand: vadd.f32 s0, s0, s1\");
#endif
";

const CXX: &str = "void may_throw();
int guarded() { try { may_throw(); } catch (int code) { return code; } return 0; }";

const M4: &str = "--target=thumbv7em-none-eabi -mcpu=cortex-m4 -mfloat-abi=hard";

#[track_caller]
fn assert_same_files(sandbox: &Sandbox, ours: &str, theirs: &str, case: &str) {
    let [ours, theirs] = [ours, theirs].map(|name| std::fs::read(sandbox.path(name)).unwrap());
    assert!(ours == theirs, "the objects differ for {case}");
}

/// Compiles `source` to IR with `cflags`. Then clang, which is told the flags again, and
/// passdag, which is told only `flags`, must generate the same object from it.
#[track_caller]
fn check(sandbox: &Sandbox, source: &str, cflags: &str, flags: &str) {
    // A table of the symbols whose addresses matter is clang's own addition.
    let clang = |rest: &str| {
        let arguments = format!("-O2 -w -Qunused-arguments -c -fno-addrsig {cflags} {rest}");
        sandbox.run("clang-22", &words(&arguments)).ok();
    };
    clang(&format!("{source} -S -emit-llvm -o a.ll"));
    clang("a.ll -Xclang -disable-llvm-passes -o clang.o");
    let ran = sandbox.passdag(&words(format!("a.ll -o ours.o {flags}").trim_end()));
    assert_eq!((ran.status, &*ran.stderr), (Some(0), ""), "{cflags}");
    assert_same_files(sandbox, "ours.o", "clang.o", cflags);
}

#[test]
fn the_module_alone_gives_clangs_object() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", C).write("a.cpp", CXX);
    for cflags in [
        "--target=x86_64-linux-gnu",
        "--target=x86_64-linux-gnu -fPIC -mcmodel=medium",
        "--target=x86_64-linux-gnu -mcmodel=medium -mlarge-data-threshold=1000000",
        "--target=x86_64-linux-gnu -mcmodel=large",
        "--target=x86_64-linux-gnu -fno-pic -mcmodel=kernel",
        "--target=i386-linux-gnu -fPIC",
        "--target=i386-none-elf",
        "--target=aarch64-linux-gnu",
        "--target=aarch64-none-elf -mcmodel=tiny",
        "--target=aarch64-none-elf -fPIC",
        "--target=thumbv6m-none-eabi -mcpu=cortex-m0",
        M4,
        "--target=thumbv7em-none-eabi -mcpu=cortex-m4 -mfloat-abi=softfp",
        "--target=arm-linux-gnueabihf",
        "--target=riscv64-linux-gnu",
        "--target=riscv32-none-elf -march=rv32imafc -mabi=ilp32f -mcmodel=medany",
        "--target=riscv32-none-elf -march=rv32emc -mabi=ilp32e",
        "--target=wasm32-wasip1",
        "--target=wasm32-unknown-emscripten -fPIC",
    ] {
        check(&sandbox, "a.c", cflags, "");
    }
    for cflags in [
        "--target=x86_64-linux-gnu -fsjlj-exceptions",
        "--target=wasm32-wasip1 -fwasm-exceptions",
        M4,
    ] {
        check(&sandbox, "a.cpp", cflags, "");
    }
}

#[test]
fn flags_choose_what_the_module_cannot_say() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", C);
    for (cflags, flags) in [
        (
            "--target=x86_64-linux-gnu -fno-pic",
            "--relocation-model static",
        ),
        (
            "--target=x86_64-linux-gnu -fno-pic",
            "--llvm-option -relocation-model=static",
        ),
        ("--target=i386-linux-gnu -fdata-sections", "--data-sections"),
        (
            &format!("{M4} -ffunction-sections -fdata-sections"),
            "--function-sections --data-sections",
        ),
        (
            &format!("{M4} -fropi -frwpi"),
            "--relocation-model ropi-rwpi",
        ),
    ] {
        check(&sandbox, "a.c", cflags, flags);
    }
    let ran = sandbox.passdag(&words("a.ll --function-sections"));
    assert_contains(&ran.stderr, "have no effect on IR");
    sandbox.write("empty.ll", "");
    let run = "empty.ll --target aarch64 --relocation-model ropi -o a.o";
    assert_contains(&sandbox.passdag(&words(run)).fails(1), "32-bit Arm");
}

#[test]
fn a_module_that_says_nothing_is_static_only_on_bare_metal() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "a.ll",
        "@g = external global i32\ndefine ptr @f() {\n ret ptr @g\n}",
    );
    for (triple, model) in [
        ("x86_64-linux-gnu", "pic"),
        ("riscv64-linux-gnu", "pic"),
        ("thumbv7m-none-eabi", "static"),
        ("riscv32-unknown-elf", "static"),
        ("wasm32-unknown-unknown", "static"),
    ] {
        ours(&sandbox, &format!("a.ll --target {triple} -o ours.o"));
        let llc =
            format!("a.ll -mtriple={triple} -relocation-model={model} -filetype=obj -o llc.o");
        sandbox.run("llc-22", &words(&llc)).ok();
        assert_same_files(&sandbox, "ours.o", "llc.o", triple);
    }
}

/// LLVM 18 raised the alignment of `i128` on x86, which moves the second member here.
#[test]
fn an_older_data_layout_is_taken_as_llc_takes_it() {
    let sandbox = Sandbox::new();
    let module = |layout: &str, member: &str| {
        let body =
            format!("%q = getelementptr {{i8, {member}}}, ptr %p, i32 0, i32 1\n ret ptr %q");
        let head =
            format!("target datalayout = \"{layout}\"\ntarget triple = \"x86_64-pc-linux-gnu\"");
        sandbox.write(
            "a.ll",
            format!("{head}\ndefine ptr @f(ptr %p) {{\n {body}\n}}"),
        );
    };
    let llvm_17 = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-f80:128-n8:16:32:64-S128";
    let llvm_3 =
        "e-p:64:64:64-i1:8:8-i8:8:8-i32:32:32-i64:64:64-f64:64:64-a0:0:64-f80:128:128-n8:16:32:64";
    for (layout, member) in [(llvm_17, "i64"), (llvm_17, "i128"), (llvm_3, "i64")] {
        module(layout, member);
        let llc = "a.ll -relocation-model=pic -filetype=obj -o llc.o";
        sandbox.run("llc-22", &words(llc)).ok();
        for passes in ["no-op-module", "instcombine"] {
            ours(&sandbox, &format!("a.ll -p {passes} -o ours.o"));
            assert_same_files(&sandbox, "ours.o", "llc.o", layout);
        }
    }
    for (layout, reason) in [("E", "is not that of"), ("e-i64:32", "passes have relied")] {
        module(layout, "i64");
        let error = sandbox
            .passdag(&words("a.ll -p instcombine -o a.o"))
            .fails(1);
        assert_contains(&error, reason);
    }
}

#[test]
fn bitcode_from_rustc_becomes_a_program() {
    let sandbox = Sandbox::new();
    let library = "#![no_std]
        #[unsafe(no_mangle)]
        pub extern \"C\" fn squares(n: u32) -> u32 { (1..=n).fold(0, |sum, i| sum.wrapping_add(i.wrapping_mul(i))) }";
    sandbox.write("lib.rs", library);
    sandbox.write(
        "main.c",
        "unsigned squares(unsigned); int main(void) { return squares(5) != 55; }",
    );
    let rustc =
        "lib.rs --crate-type lib --emit llvm-bc -O -g -C no-prepopulate-passes -C panic=abort";
    sandbox.run("rustc", &words(rustc)).ok();
    ours(&sandbox, "lib.bc -p default<O2> -o lib.o");
    sandbox.run("cc", &words("main.c lib.o -o main")).ok();
    sandbox.run(sandbox.path("main"), &[]).ok();
}

#[test]
fn ir_from_a_newer_llvm_is_named_as_such() {
    let sandbox = Sandbox::new();
    sandbox.write("a.ll", "");
    ours(&sandbox, "a.ll -o a.bc");
    // Bitcode starts with its writer's name in six-bit letters, in which `2` is 54 and `9` is 61.
    let mut bitcode = std::fs::read(sandbox.path("a.bc")).unwrap();
    let head = u128::from_le_bytes(bitcode[12..28].try_into().unwrap());
    let (m_2_2, m_9_2) = (38 | 54 << 6 | 54 << 12, 38 | 61 << 6 | 54 << 12);
    let shift = (0..110)
        .find(|shift| head >> shift & 0x3ffff == m_2_2)
        .unwrap();
    bitcode[12..28].copy_from_slice(&(head ^ (m_2_2 ^ m_9_2) << shift).to_le_bytes());
    sandbox.write("a.bc", bitcode);
    assert_contains(
        &sandbox.passdag(&["a.bc"]).fails(1),
        "from a newer LLVM (92.",
    );

    sandbox.write(
        "a.ll",
        "declare void @f() novel\n!0 = !{!\"clang version 92.1.0\"}",
    );
    assert_contains(
        &sandbox.passdag(&["a.ll"]).fails(1),
        "from a newer LLVM (92)",
    );
}

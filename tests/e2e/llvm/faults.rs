//! A pass plugin with planted faults, and the tools that must find them.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::{opt, ours, varied, words};
use crate::support::{Sandbox, assert_contains, repository};

/// [`varied`], with the plugin as `faults.so`. Its passes strike the function `gcd`.
pub(crate) fn with_plugin() -> Sandbox {
    static PLUGIN: LazyLock<PathBuf> = LazyLock::new(|| {
        let (sandbox, source) = (Sandbox::new(), repository("tests/inputs/faults.cpp"));
        let plugin = Path::new(env!("CARGO_TARGET_TMPDIR")).join("faults.so");
        let age = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
        if age(&plugin) < age(&source) {
            let flags = sandbox.run("llvm-config-22", &["--cxxflags"]).ok();
            let mut arguments: Vec<&str> = flags.split_whitespace().collect();
            arguments.extend(words("-DNDEBUG -shared -fPIC -o"));
            arguments.extend([plugin.to_str().unwrap(), source.to_str().unwrap()]);
            sandbox.run("clang++-22", &arguments).ok();
        }
        plugin
    });
    let sandbox = varied();
    std::os::unix::fs::symlink(&*PLUGIN, sandbox.path("faults.so")).unwrap();
    sandbox
}

const INPUT: &str = "varied.bc --load-pass-plugin faults.so";

#[test]
fn a_plugin_loads_as_in_opt() {
    let sandbox = with_plugin();
    let theirs = "varied.bc --load-pass-plugin ./faults.so";
    let named = ours(&sandbox, &format!("{INPUT} -p sroa,mark-cold"));
    assert!(named == opt(&sandbox, &format!("{theirs} -p sroa,mark-cold")));
    assert_contains(&named, "cold");

    let joined = ours(
        &sandbox,
        &format!("{INPUT} -p default<O2> --llvm-option -plant=miscompile"),
    );
    assert!(
        joined
            == opt(
                &sandbox,
                &format!("{theirs} -p default<O2> -plant=miscompile")
            )
    );
    assert_contains(&joined, "77");
}

#[test]
fn a_failed_pass_is_named_and_leaves_the_old_output() {
    let sandbox = with_plugin();
    sandbox.write("out.ll", "old");
    for passes in ["sroa,complain,gvn", "cgscc(inline,function(complain))"] {
        let error = sandbox
            .passdag(&words(&format!("{INPUT} -p {passes} -o out.ll")))
            .fails(1);
        assert_contains(&error, "pass `complain` failed on `gcd`: planted complaint");
        assert_eq!(sandbox.read("out.ll"), "old");
    }
}

#[test]
fn false_claims_are_found() {
    let sandbox = with_plugin();
    for (pass, claim) in [
        ("false-unchanged", "unchanged"),
        ("false-preserves", "preserves domtree"),
    ] {
        for passes in [
            format!("sroa,{pass}"),
            format!("default<O2> --llvm-option -plant={pass}"),
        ] {
            let arguments = format!("{INPUT} --verify-preserved -p {passes}");
            let error = sandbox.passdag(&words(&arguments)).fails(1);
            assert_contains(
                &error,
                &format!("`{pass}` failed on `gcd`: it claims \"{claim}\""),
            );
        }
    }
    ours(
        &sandbox,
        &format!("{INPUT} --verify-preserved -p sroa,mark-cold,licm,gvn"),
    );
}

#[test]
fn infer_alignment_is_caught_changing_what_it_calls_unchanged() {
    let sandbox = Sandbox::new();
    let text = "define i32 @f(ptr align 16 %p) {\n %v = load i32, ptr %p, align 4\n ret i32 %v\n}";
    sandbox.write("a.ll", text);
    assert_contains(&ours(&sandbox, "a.ll -p infer-alignment"), "%p, align 16");
    let error = sandbox
        .passdag(&words("a.ll -p infer-alignment --verify-preserved"))
        .fails(1);
    assert_contains(
        &error,
        "`infer-alignment` failed on `f`: it claims \"unchanged\"",
    );
}

#[test]
fn verifying_after_each_pass_finds_the_one_that_broke_the_ir() {
    let sandbox = with_plugin();
    let run = format!("{INPUT} -p sroa,break-ir,no-op-function");
    assert_contains(
        &sandbox.passdag(&words(&run)).fails(1),
        "--verify-after all",
    );
    let error = sandbox
        .passdag(&words(&format!("{run} --verify-after all")))
        .fails(1);
    assert_contains(error.lines().next().unwrap(), "`break-ir`");
    assert_contains(error.lines().next().unwrap(), "`gcd`");
}

/// `even` and `odd` form one component, and only `main` calls `leaf`.
#[test]
fn verifying_after_each_pass_names_the_call_graph_pass_that_broke_the_ir() {
    let sandbox = with_plugin();
    let calls = [("even", "odd"), ("odd", "even"), ("main", "leaf")];
    let define = |(name, callee)| {
        format!("define void @{name}() {{\n call void @{callee}()\n ret void\n}}\n")
    };
    sandbox.write(
        "a.ll",
        calls.map(define).concat() + "define void @leaf() {\n ret void\n}",
    );
    for (pass, victim) in [
        ("break-member", "even"),
        ("break-member", "odd"),
        ("break-caller", "main"),
    ] {
        let passes = format!("cgscc(no-op-cgscc,{pass},function-attrs,function(no-op-function))");
        let run = format!(
            "a.ll --load-pass-plugin faults.so --llvm-option -victim={victim} --verify-after all -p {passes}"
        );
        let error = sandbox.passdag(&words(&run)).fails(1);
        let headline = error.lines().next().unwrap();
        assert_contains(headline, &format!("pass `{pass}` failed"));
        assert_contains(headline, &format!("`{victim}`"));
    }
}

#[test]
fn bisection_finds_a_miscompile_inside_a_default_pipeline() {
    let sandbox = with_plugin();
    let source = "__attribute__((noinline)) int gcd(int a, int b) { return b ? gcd(b, a % b) : a; }
                  int main(int count, char **words) { return gcd(84, 36 * count) != 12; }";
    sandbox.write("gcd.c", source);
    let bisect = "bisect gcd.c -p default<O2> --load-pass-plugin faults.so \
                  --llvm-option -plant=miscompile -- lli-22";
    assert_contains(
        &ours(&sandbox, bisect),
        "first bad pass: miscompile\nunit: gcd\n",
    );
}

/// Each test fails as soon as one pass has done its ordinary work.
#[test]
fn bisection_sees_into_llvms_adaptors() {
    let sandbox = Sandbox::new();
    let source = "static void clear(int *to, int n) { for (int i = 0; i < n; i++) to[i] = 0; }
                  void outer(int *to, int n) { clear(to, n); }";
    sandbox.write("a.c", source);
    for (test, guilty) in [
        ("! grep -q llvm.memset $0", "loop-idiom\nunit: clear\n"),
        ("grep -q 'call.*@clear' $0", "inline\nunit: outer\n"),
    ] {
        let arguments = [&words("bisect a.c -p default<O2> -- sh -c")[..], &[test]].concat();
        assert_contains(&sandbox.passdag(&arguments).ok(), guilty);
    }
}

#[test]
fn a_crash_leaves_a_reproducer_that_names_the_pass_and_the_function() {
    let sandbox = with_plugin();
    sandbox.write("out.ll", "old");
    for (passes, pass, function) in [
        ("sroa,abort", "abort", "gcd"),
        (
            "default<O2> --llvm-option -plant=segfault",
            "segfault",
            "gcd",
        ),
        (
            "loop(indvars,loop-segfault,loop-rotate) --llvm-option -victim=fill",
            "loop-segfault",
            "fill",
        ),
        ("trigger-crash-function", "trigger-crash-function", "scan"),
    ] {
        std::fs::copy(sandbox.path("varied.c"), sandbox.path("gone.c")).unwrap();
        let run =
            format!("gone.c --load-pass-plugin faults.so --reproducer r -o out.ll -p {passes}");
        let named = format!("pass `{pass}` crashed on `{function}`");
        let complaint = sandbox.passdag(&words(&run)).fails(1);
        assert_contains(&complaint, &named);
        assert_contains(&complaint, " replay r --trust\n");
        assert_eq!(sandbox.read("out.ll"), "old");

        let reproducer = std::fs::read(sandbox.path("r")).unwrap();
        let head = format!("pass: {pass}\nunit: {function}\n");
        assert_contains(&String::from_utf8_lossy(&reproducer[..200]), &head);
        std::fs::remove_file(sandbox.path("gone.c")).unwrap();
        assert_contains(
            &sandbox.passdag(&words("replay r --trust")).fails(1),
            &named,
        );
    }
}

#[test]
fn a_replay_takes_flags_that_run_code_only_on_trust() {
    let sandbox = Sandbox::new();
    let replay = |flag: &str, line: &str| {
        let head = format!("program: passdag\narguments: [{flag:?}]\ninput: \"x.c\"\nkind: c");
        sandbox.write("r", format!("passdag reproducer 1\n{head}\n\nint x;\n"));
        sandbox.passdag(&words(line))
    };
    let writes = "--cflags=-MD -MF written";
    for flag in [
        writes,
        "--clang=false",
        "--llvm-option=-stats",
        "--load-pass-plugin=x.so",
    ] {
        assert_contains(&replay(flag, "replay r").fails(1), "--trust");
    }
    assert!(!sandbox.path("written").exists());
    replay(writes, "replay r --trust -o out.ll").ok();
    assert!(sandbox.path("written").exists());
    replay("--codegen-level=1", "replay r").ok();
}

#[test]
fn a_stack_overflow_in_llvms_reader_is_a_message() {
    let sandbox = Sandbox::new();
    sandbox.write("deep.ll", format!("%t = type {}", "{".repeat(1_000_000)));
    assert_contains(&sandbox.passdag(&["deep.ll"]).fails(1), "`parse-ir`");
}

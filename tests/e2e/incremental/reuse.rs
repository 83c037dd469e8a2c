//! What an edit makes run again, and that the output never shows it.

use xtask::incremental::{Faults, campaign};

use super::{Lookup, SMALL, compilation, compile, printed, project};
use crate::support::{PASSDAG, Ran, Sandbox, assert_contains};

/// The misses of the inliner's walk, each with its cause.
fn redone(lookups: &[Lookup]) -> Vec<String> {
    let misses = (lookups.iter()).filter(|it| !it.is_hit && it.pass == "isolated-cgscc");
    misses
        .map(|it| format!("{}: {}", it.unit, it.cause))
        .collect()
}

#[test]
fn a_miss_says_whether_the_function_a_callee_or_a_flag_differs() {
    let sandbox = project();
    let edited = |source: &str, flags: &str| {
        sandbox.write("small.c", source);
        compile(&sandbox, &format!("clang-22 -O2 {flags} small.c"))
    };
    assert!(
        edited(SMALL, "")
            .iter()
            .all(|it| it.cause == "nothing is stored for it")
    );
    assert_contains(
        &sandbox.read("run.out.o.jsonl"),
        r#""pass":"gvn","unit":"caller""#,
    );
    assert!(
        edited(&format!("\n{SMALL}"), "-DUNUSED")
            .iter()
            .all(|it| it.is_hit)
    );
    assert!(!sandbox.read("run.out.o.jsonl").contains(r#""pass":"gvn""#));

    let source = SMALL.replace("+ 11", "+ 12");
    assert_eq!(
        redone(&edited(&source, "")),
        ["called: the function differs"]
    );
    let source = source.replace("* 3", "* 5");
    let expected = [
        "inlined: the function differs",
        "caller: the body of `inlined` differs",
        "main: the body of `caller` differs",
    ];
    assert_eq!(redone(&edited(&source, "")), expected);
    assert_eq!(printed(&sandbox, "clang-22 out.o"), "18\n");

    // The new string takes the name `.str`, which shifts those of the later ones.
    let source = source.replace(
        "int caller",
        "const char *fresh(void) { return \"new\"; } int caller",
    );
    assert_eq!(
        redone(&edited(&source, "")),
        ["fresh: nothing is stored for it"]
    );
    let lookups = edited(&source, "-mllvm -enable-pre=false");
    assert!(
        lookups
            .iter()
            .all(|it| it.cause.contains("a flag of the compiler differs"))
    );
}

#[test]
fn remarks_and_warnings_are_repeated_on_a_hit_with_the_lines_of_now() {
    let sandbox = project();
    let unrollable = "void g(void); void f(int n) {\n#pragma clang loop vectorize(enable)\nfor (int i = 0; i < n; i++) g(); }";
    let said = |source: &str, flags: &str| {
        sandbox.write("a.c", source);
        let command = format!("clang-22 -O2 {flags} a.c");
        let ours = Ran::of(&mut compilation(&sandbox, "", &command)).stderr;
        let words = Vec::from_iter(command.split(' ').skip(1).chain(["-c"]));
        assert_eq!(ours, sandbox.run("clang-22", &words).stderr);
        (
            ours,
            sandbox.read("run.out.o.jsonl").contains(r#""pass":"gvn""#),
        )
    };
    for has_run in [true, false] {
        let (remarks, ran) = said(SMALL, "-Rpass=inline");
        assert_contains(&remarks, "'inlined' inlined into 'caller'");
        assert_eq!(ran, has_run);
    }
    assert_contains(
        &said(unrollable, "-g").0,
        "a.c:3:1: warning: loop not vectorized",
    );
    let (warning, ran) = said(&format!("\n{unrollable}"), "-g");
    assert_contains(&warning, "a.c:4:1: warning: loop not vectorized");
    assert!(!ran);
}

#[test]
fn after_seeded_edits_the_object_is_that_of_an_empty_cache_on_one_thread() {
    for faults in [Faults::None, Faults::KillsAndDamage] {
        let folder = Sandbox::new();
        let hits = campaign(PASSDAG.as_ref(), &folder.path(""), 7, 5, faults).unwrap();
        assert!(hits > 0);
    }
}

#[test]
fn under_make_a_second_thread_works_only_with_a_token_and_gives_it_back() {
    let sandbox = project();
    let threads = |tokens: &str| {
        let script = format!(
            "rm -rf cache/store-1 pipe; mkfifo pipe; exec 3<>pipe; printf '{tokens}' >&3
             MAKEFLAGS='-j2 --jobserver-auth=3,3' PASSDAG_CACHE_DIR=cache \"$0\" cc --incremental -j2 \\
                 --trace t.json -- clang-22 -O1 -c features.cpp -o out.o && echo end >&3 && head -1 <&3"
        );
        let mut shell = sandbox.command("sh");
        let left = Ran::of(
            shell
                .env_remove("CARGO_MAKEFLAGS")
                .args(["-ec", &script, PASSDAG]),
        );
        assert_eq!(left.ok(), format!("{tokens}end\n"));
        let trace = sandbox.read("t.out.o.json");
        (2..=3)
            .filter(|thread| trace.contains(&format!(r#""tid":{thread},"#)))
            .count()
    };
    assert_eq!([threads(""), threads("+")], [1, 2]);
}

//! The flags that name a pass, and the variables behind all flags.

use expect_test::expect;

use crate::{SERIES, Sandbox, assert_contains};

#[test]
fn a_nested_pass_can_be_disabled() {
    let sandbox = Sandbox::with_inputs();
    sandbox
        .sh("$B series.b --disable 'Propagate, dce' -o out.c --events events.jsonl")
        .ok();
    let ran = sandbox.all("run").join(",");
    for gone in ["propagate", "constants", "dce", "reads"] {
        assert!(!ran.contains(gone), "{ran}");
    }
    assert_contains(&ran, "fold main");
    assert_eq!(sandbox.output_of("out.c"), SERIES);
}

#[test]
fn a_pass_can_be_skipped_on_units() {
    let sandbox = Sandbox::with_inputs();
    let ran = sandbox
        .sh("PASSDAG_SKIP='fold=gcd, main,dce=gcd' $B series.b -p fold,dce --events events.jsonl");
    assert_eq!(ran.fails(0), "");
    assert_eq!(sandbox.all("skip"), ["fold gcd", "dce gcd", "fold main"]);
    assert_contains(&sandbox.sh("$B series.b --skip fold").fails(2), "PASS=UNIT");
    assert_contains(
        &sandbox.sh("$B series.b --skip fold=").fails(2),
        "PASS=UNIT",
    );
}

#[test]
fn parameters_choose_one_instance() {
    let sandbox = Sandbox::with_inputs();
    let both = "$B series.b -p 'bad-end<on=gcd>,bad-end<on=main>'";
    assert_contains(
        &sandbox
            .sh(&format!("{both} --disable 'bad-end<on=gcd>'"))
            .fails(1),
        "on `main`",
    );
    sandbox.sh(&format!("{both} --disable bad-end")).ok();
    sandbox
        .sh(&format!(
            "{both} --skip 'bad-end<on=gcd>=gcd' --skip bad-end=main"
        ))
        .ok();
    assert_contains(
        &sandbox
            .sh(&format!("{both} --disable 'bad-end<onn=gcd>'"))
            .fails(2),
        "did you mean `on`",
    );
}

#[test]
fn a_flag_wins_over_its_variable() {
    let sandbox = Sandbox::with_inputs();
    let skipped = |line: &str| {
        sandbox
            .sh(&format!("{line} gcd.ir -p fold,dce --events events.jsonl"))
            .ok();
        sandbox.all("skip")
    };
    assert_eq!(
        skipped("PASSDAG_DISABLE=fold $A"),
        ["fold gcd", "fold main"]
    );
    assert_eq!(
        skipped("PASSDAG_DISABLE=fold $A --disable dce"),
        ["dce gcd", "dce main"]
    );
    assert!(skipped("PASSDAG_DISABLE= $A").is_empty());
    assert_contains(
        &sandbox.sh("PASSDAG_DISABLE=fodl $A gcd.ir").fails(2),
        "`fold`",
    );
}

#[test]
fn every_flag_checks_its_pass_before_the_input_is_read() {
    let sandbox = Sandbox::new();
    let flags = [
        "disable fodl",
        "skip fodl=main",
        "dump-before fodl",
        "dump-after dce,fodl",
        "dump-changed fodl",
        "verify-after fodl",
    ];
    for flag in flags {
        for line in [
            format!("$A none.ir --{flag}"),
            format!("$A bisect none.ir --{flag} -- true"),
        ] {
            let complaint = sandbox.sh(&line).fails(2);
            assert_contains(&complaint, "unknown pass `fodl`; did you mean `fold`?");
            assert_contains(&complaint, "^^^^");
        }
    }
}

#[test]
fn a_flag_that_has_no_effect_says_so() {
    let sandbox = Sandbox::with_inputs();
    let warnings = |flags: &str| sandbox.sh(&format!("$B series.b {flags}")).fails(0);
    assert_contains(&warnings("-p fold --dump-after dce"), "`dce` was no step");
    assert_contains(&warnings("--skip fold=mian"), "`mian` is no unit");
    let filtered = |filter: &str| {
        sandbox
            .sh(&format!("$A gcd.ir -p 'function<{filter}>(fold)'"))
            .fails(0)
    };
    assert_contains(
        &filtered("only=main;only=mian"),
        "`function<...>` names `mian`, but no function",
    );
    assert_eq!(filtered("except=main"), "");
    assert_contains(&warnings("--disable emit-c"), "the output requires it");
    assert_contains(
        &warnings("-p bad-company --disable bad-commute"),
        "`bad-company` needs it",
    );
    assert_contains(
        &sandbox.sh("$B series.b --disable reads").fails(2),
        "cannot be skipped",
    );
}

#[test]
fn dumps_show_the_ir_round_a_pass() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "two.ir",
        "func f()\ne:\n return 0\nfunc main()\ne:\n x = add 1, 2\n return x",
    );
    let dumps = |flags: &str| {
        sandbox
            .sh(&format!("$A two.ir -p fold,dce {flags}"))
            .fails(0)
    };
    expect![[r#"
        *** before fold on function `main` ***
        func main()
        e:
          x = add 1, 2
          return x
        *** after fold on function `main` ***
        func main()
        e:
          x = 3
          return x
    "#]]
    .assert_eq(&dumps(
        "--dump-before fold --dump-after fold --dump-unit main",
    ));
    expect![[r#"
        --- before fold on function `main`
        +++ after fold on function `main`
        @@ -1,4 +1,4 @@
         func main()
         e:
        -  x = add 1, 2
        +  x = 3
           return x
    "#]]
    .assert_eq(&dumps("--dump-changed fold,dce"));
    assert_eq!(
        dumps("--to ir --dump-changed"),
        dumps("--dump-changed fold")
    );
    assert_eq!(dumps("--dump-after all").matches("*** after").count(), 5);
}

#[test]
fn a_diff_shows_a_change_that_the_pass_denies() {
    let diff =
        Sandbox::with_inputs().sh("$B series.b -p bad-unchanged --dump-changed bad-unchanged");
    assert_contains(&diff.fails(0), "+  t1 = 60");
}

#[test]
fn verifying_names_the_pass_that_broke_the_ir() {
    let sandbox = Sandbox::with_inputs();
    for flag in [
        "--verify-after",
        "--verify-after bad-jump",
        "--verify-after all",
    ] {
        let complaint = sandbox
            .sh(&format!("$B series.b -p fold,bad-jump,dce {flag}"))
            .fails(1);
        assert_contains(
            &complaint,
            "pass `bad-jump` failed on `gcd`: it left invalid IR",
        );
    }
    sandbox
        .sh("$B series.b -p fold,bad-jump --verify-after fold")
        .ok();
}

#[test]
fn a_flag_whose_list_is_optional_does_not_swallow_the_input() {
    let sandbox = Sandbox::with_inputs();
    let complaint = sandbox.sh("$B -p bad-jump --verify-each series.b").fails(1);
    assert_contains(&complaint, "it left invalid IR");
    let diff = sandbox.sh("$A -p fold --dump-changed - < gcd.ir").fails(0);
    assert_contains(&diff, "+  y = 42");
}

#[test]
fn a_bad_value_in_a_variable_names_the_variable() {
    let complaint = Sandbox::new().sh("PASSDAG_THREADS=x $A gcd.ir").fails(2);
    assert_contains(&complaint, "PASSDAG_THREADS is set");
}

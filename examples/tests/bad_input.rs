//! Mistakes get their place and their cause, and files as people save them are no mistakes.

use expect_test::expect;

use crate::{Sandbox, assert_contains};

#[test]
fn an_unknown_pass_or_parameter_gets_a_caret_before_any_work() {
    let sandbox = Sandbox::new();
    let complaint = |passes: &str| {
        sandbox
            .sh(&format!("$B none.b -p '{passes}' --events e"))
            .fails(1)
    };
    expect![[r#"
        error: unknown pass `fodl`; did you mean `fold`?
          dce, fodl
               ^^^^
        error: `bad-end` has no parameter `pnaic`; did you mean `panic`?
          bad-end<pnaic>
                  ^^^^^
    "#]]
    .assert_eq(&(complaint("dce, fodl") + &complaint("bad-end<pnaic>")));
    assert!(sandbox.files().is_empty());
    assert_contains(&sandbox.sh("$B lsit").fails(2), "did you mean `list`?");
}

#[test]
fn a_broken_input_gets_its_line() {
    let sandbox = Sandbox::new();
    let deep = format!("fn main() {{ print {}", "(".repeat(100_000));
    for (name, text, complaint) in [
        (
            "x.b",
            "fn main() {\n print 1\n}".as_bytes(),
            "expected `;`, and not `}`\n --> x.b:3:1",
        ),
        (
            "x.b",
            b"fn main() {\n mian(); }",
            "`mian` is no function; did you mean `main`?\n --> x.b:2:2",
        ),
        (
            "x.b",
            b"fn main() { if 1 { let x = 1; } print x; }",
            "`x` is no variable here",
        ),
        ("x.b", b"\n\xff", "x.b:2: this is not UTF-8"),
        ("x.b", b"", "no `fn main()`"),
        ("x.b", deep.as_bytes(), "limit of 200"),
        (
            "x.ir",
            b"func main()\ne:\n x = add 1",
            "x.ir:3: `add 1` is no value",
        ),
        (
            "x.ir",
            b"func main()\ne:\n jump f",
            "`f`, which labels no block",
        ),
    ] {
        let compiler = if name == "x.b" { "$B" } else { "$A" };
        assert_contains(
            &sandbox
                .write(name, text)
                .sh(&format!("{compiler} {name}"))
                .fails(1),
            complaint,
        );
    }
    assert_contains(&sandbox.sh("$A none.ir").fails(1), "cannot read `none.ir`");
    assert_contains(
        &sandbox.sh("mkdir d.ir; $A d.ir").fails(1),
        "cannot read `d.ir`",
    );
    assert_contains(
        &sandbox.sh("truncate -s 2G big.ir; $A big.ir").fails(1),
        "limit of 1024 MiB",
    );
}

#[test]
fn a_bom_and_crlf_change_nothing() {
    let sandbox = Sandbox::with_inputs();
    let as_windows = |text: &str| format!("\u{feff}{}", text.replace('\n', " \r\n\r\n"));
    sandbox.write("list", as_windows("# tidy\nFold,\ndce\n"));
    for (compiler, name) in [("$A", "gcd.ir"), ("$B", "series.b")] {
        let shouted = name.to_uppercase();
        sandbox.write(&shouted, as_windows(&sandbox.read(name)));
        let clean = sandbox.sh(&format!("{compiler} {name} -p fold,dce")).ok();
        assert_eq!(
            sandbox.sh(&format!("{compiler} {shouted} -p @list")).ok(),
            clean
        );
    }
}

#[test]
fn a_fixpoint_that_never_settles_names_the_restless_pass() {
    let complaint = Sandbox::with_inputs()
        .sh("$B series.b -p 'fixpoint(fold,bad-commute)'")
        .fails(1);
    assert_contains(
        &complaint,
        "in 100 rounds; still changing it: `bad-commute`\n",
    );
}

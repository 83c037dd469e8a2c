//! `--report` on LLVM IR, as Chromium shows it.

use serde_json::json;

use super::faults::with_plugin;
use super::{opt, ours, varied, words};
use crate::report::{Page, assert_agrees_with_events};
use crate::support::{Sandbox, assert_contains};

/// Without what depends on whether a function is printed alone: the numbers of metadata and
/// attributes. The page also drops the padding after a label.
fn plain(text: &str) -> Vec<String> {
    let is_shared = |word: &str| word.starts_with(['!', '#']);
    let line = |line: &str| {
        Vec::from_iter(line.split_whitespace().filter(|word| !is_shared(word))).join(" ")
    };
    text.lines().map(line).collect()
}

#[test]
fn each_version_is_what_opt_makes_at_that_point() {
    let sandbox = varied();
    let passes = [
        "function(sroa)",
        "ipsccp",
        "function(simplifycfg)",
        "globalopt",
        "function(gvn)",
    ];
    ours(
        &sandbox,
        &format!("varied.bc -p {} --report r.html", passes.join(",")),
    );
    let mut page = Page::open(&sandbox, "r.html");
    let versions = page.run("return versions.entries.filter((each) => each.offset && each.run >= 0).map((each) => [titleOf(each), versions.print(each)])");
    for (at, pass) in passes.iter().enumerate() {
        let theirs = opt(
            &sandbox,
            &format!("varied.bc -p {}", passes[..=at].join(",")),
        );
        let theirs = plain(&theirs).join("\n");
        let made = versions.as_array().unwrap().iter();
        let made: Vec<_> = made
            .filter(|each| pass.contains(each[0].as_str().unwrap()))
            .collect();
        assert!(!made.is_empty(), "{pass}");
        for version in made {
            assert_contains(&theirs, &plain(version[1].as_str().unwrap()).join("\n"));
        }
    }
}

#[test]
fn totals_and_causes_are_those_of_the_event_log() {
    let sandbox = varied();
    let arguments = "varied.bc -p default<O2>,reg-pressure,fixpoint(adce,dse)";
    let watched = ours(
        &sandbox,
        &format!("{arguments} --report r.html --events log"),
    );
    assert_eq!(watched, ours(&sandbox, arguments));
    let (mut page, events) = (Page::open(&sandbox, "r.html"), sandbox.events("log"));
    assert_agrees_with_events(&mut page, &events);

    let mut logged = std::collections::BTreeMap::<&str, usize>::new();
    let domtree: Vec<_> = events
        .iter()
        .filter(|event| event["pass"] == "domtree")
        .collect();
    for (at, event) in domtree
        .iter()
        .enumerate()
        .filter(|(_, event)| event["event"] == "run")
    {
        if let Some(free) = domtree[..at]
            .iter()
            .rfind(|each| each["unit"] == event["unit"])
        {
            *logged.entry(free["cause"].as_str().unwrap()).or_default() += 1;
        }
    }
    assert!(logged.contains_key("changed by simplifycfg"));
    let shown = page.run(
        r##"click("#tabs button", "Recomputed");
        click("#tables button", "By result");
        await type("search", "domtree");
        return Object.fromEntries(table().filter((row) => row[0] === "domtree").map((row) => [row[1], +row[3]]))"##,
    );
    assert_eq!(shown, json!(logged));
}

const SMALL: &str = "
define i32 @first(i32 %0) {
  %2 = xor i32 %0, 9
  %3 = mul i32 %0, 8
  %4 = add i32 %3, %0
  ret i32 %4
}
define i32 @second(i32 %0) {
  %2 = udiv i32 %0, 4
  ret i32 %2
}
";

#[test]
fn it_can_keep_the_text_of_one_unit_alone() {
    let sandbox = Sandbox::new();
    sandbox.write("small.ll", SMALL);
    ours(
        &sandbox,
        "small.ll -p instcombine --report r.html --report-only second",
    );
    let mut page = Page::open(&sandbox, "r.html");
    assert_eq!(
        page.run(r##"return texts("#omitted")"##),
        json!(["Left out: The text of all units but second."])
    );
    let misspelt = words("small.ll -p dce --report r.html --report-only secnod");
    assert_contains(&sandbox.passdag(&misspelt).fails(2), "`second`");
}

#[test]
fn it_is_written_when_a_pass_fails_or_crashes() {
    let sandbox = with_plugin();
    let command =
        |rest| format!("varied.bc --load-pass-plugin faults.so --report r.html -p sroa,{rest}");
    sandbox.passdag(&words(&command("false-unchanged"))).ok();
    let mut page = Page::open(&sandbox, "r.html");
    let note =
        page.run(r##"await type("search", "false-unchanged"); return texts("#about .note")"##);
    assert_eq!(
        note,
        json!(["The pass reported no change, yet the IR differs."])
    );

    for (pass, flags) in [
        ("complain", ""),
        ("break-ir", " --verify-after break-ir"),
        ("abort", ""),
        ("segfault", ""),
    ] {
        sandbox.passdag(&words(&(command(pass) + flags))).fails(1);
        page.go("r.html");
        let seen = page.run(r##"return [texts("#error")[0], texts("#about h2")[0], all("#diff .line").length > 0]"##);
        assert_contains(seen[0].as_str().unwrap(), pass);
        assert_eq!(seen[1], format!("{pass} on function gcd"));
        assert_eq!(seen[2], true);
    }
}

#[test]
fn a_hostile_name_stays_text() {
    const NAME: &str = r#"</script><b>"x"#;
    let sandbox = Sandbox::new();
    let source = SMALL
        .replace("@first", r#"@"</script><b>\22x""#)
        .replace("@second", r#"@"<!--<script>&lt;""#);
    sandbox.write("<b>.ll", source);
    let pipeline = r#"function<only="</script><b>\"x">(dce)"#;
    ours(
        &sandbox,
        &format!("<b>.ll -p {pipeline},instcombine --report r.html"),
    );
    let mut page = Page::open(&sandbox, "r.html");
    let seen = page.run(
        r##"const seen = [texts("#units .row span:first-child").slice(2), texts("#about h2 a")];
        for (const tab of texts("#tabs button")) click("#tabs button", tab);
        update({ tab: "graph", graph: "whole" });
        return [...seen, texts("#graph text").some((text) => text.endsWith(seen[1][0])), all("script").length, all("main b, h1 b").length]"##,
    );
    assert_eq!(
        seen,
        json!([[NAME, "<!--<script>&lt;"], [NAME], true, 2, 0])
    );

    let dot = ours(&sandbox, &format!("graph -p {pipeline} --format dot"));
    assert_contains(&dot, r#""1  for the function </script><b>\"x\l""#);
    ours(&sandbox, &format!("graph -p {pipeline} -o graph.svg"));
    page.go("graph.svg");
    let seen = page.run_bare(r#"return [document.querySelector("g > text").textContent, document.querySelector("b, parsererror")]"#);
    assert_eq!(seen, json!([format!("1  for the function {NAME}"), null]));
}

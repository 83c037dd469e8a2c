//! The methods on LLVM IR, beside `opt` and `llvm-size`.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};
use xtask::Result;
use xtask::serve::sequence::{self, same_as_opt};

use super::{refusal, serve, stat};
use crate::llvm::varied;
use crate::support::{PASSDAG, Sandbox, assert_contains};

const TWO: &str = "
define i32 @f(i32 %x) {
  %dead = mul i32 %x, %x
  ret i32 %x
}
define i32 @g(ptr align 16 %p) {
  %v = load i32, ptr %p, align 1
  ret i32 %v
}";

#[test]
fn random_sequences_on_the_real_programs_match_opt() -> Result {
    (0..10).try_for_each(|seed| sequence::check(Path::new(PASSDAG), seed, 40))
}

#[test]
fn only_what_changed_is_run_or_counted_again() -> Result {
    let sandbox = Sandbox::new();
    let client = &mut serve(&sandbox, &[]);
    client.call("open", json!({"text": TWO, "kind": "ll"}))?;
    let counts = |client: &mut super::Client| -> Result<Value> {
        let plan = client.call("plan", json!([1, "instruction-count"]))?;
        Ok(json!([plan["would_run"], plan["steps"][0]["valid"]]))
    };
    assert_eq!(client.query(1, "instruction-count")?, 4);
    assert_eq!(counts(client)?, json!([[], 2]));

    let ran = client.run(1, "dce")?;
    assert_eq!(
        ran,
        json!({"changed": true, "units": ["f"], "runs": 2, "skips": 0, "reuses": 0})
    );
    assert_eq!(
        counts(client)?,
        json!([["function-instruction-count", "instruction-count"], 1])
    );
    assert_eq!(client.query(1, "instruction-count")?, 3);
    assert_eq!(client.run(1, "dce")?["skips"], 1);
    assert_eq!(client.run(1, "dce")?["skips"], 2);
    assert_eq!(
        client.call("plan", json!([1, "dce,sroa"]))?["would_run"],
        json!(["sroa"])
    );

    let among = json!(["dce", "sroa", "leap-adce"]);
    let expected = json!({"passes": ["dce", "sroa"], "idle": ["dce"]});
    assert_eq!(client.call("available", json!([1, among]))?, expected);
    let copy = client.fork(1)?;
    assert_eq!(client.call("available", json!([copy, among]))?, expected);

    // It raises the load's alignment, and tells LLVM that it changed nothing.
    assert_eq!(client.run(1, "infer-alignment")?["units"], json!(["g"]));
    assert_eq!(client.on("available", 1)?["idle"], json!([]));
    assert_eq!(client.run(1, "function-attrs")?["changed"], true);
    assert_eq!(client.run(1, "globaldce")?["units"], json!([]));
    Ok(())
}

/// `opt` runs every pass, so a skip must not leave out what the run would add to LLVM's cache, nor
/// a form that would change the function again.
#[test]
fn a_pass_is_skipped_only_if_running_it_would_do_nothing_at_all() -> Result {
    let sandbox = varied();
    let client = &mut serve(&sandbox, &[]);
    let handle = client.open(Path::new("varied.bc"))?;
    client.run(handle, "sroa,simplifycfg,adce")?;
    for forget in [
        "invalidate<all>",
        "invalidate<domtree>",
        "function<eager-inv>(verify)",
    ] {
        client.run(handle, "adce")?;
        assert_eq!(client.run(handle, "adce")?["runs"], 0);
        client.run(handle, forget)?;
        assert_eq!(client.run(handle, "adce")?["skips"], 0, "{forget}");
    }
    // It does nothing itself, but its forms do.
    assert_eq!(client.run(handle, "loop-versioning-licm")?["changed"], true);
    assert_ne!(client.run(handle, "loop-versioning-licm")?["runs"], 0);
    Ok(())
}

#[test]
fn a_module_pass_names_only_the_functions_that_it_changed() -> Result {
    let sandbox = Sandbox::new();
    let client = &mut serve(&sandbox, &[]);
    client.call("open", json!({"text": TWO}))?;
    assert_eq!(client.run(1, "ipsccp,cgscc(dce)")?["units"], json!(["f"]));
    Ok(())
}

/// LLVM's passes say that they preserve everything when they change only names or declarations.
#[test]
fn a_run_has_changed_the_module_exactly_if_its_text_differs() -> Result {
    let sandbox = Sandbox::new();
    let client = &mut serve(&sandbox, &[]);
    let text = "declare void @unused()
        @unread = external global i32
        define internal i32 @f(i32 %x) {
          %1 = add i32 %x, 1
          ret i32 %1
        }
        define ptr @g() {
          call void @llvm.donothing()
          ret ptr @f
        }";
    for pass in [
        "instnamer",
        "strip",
        "strip-nondebug",
        "globaldce",
        "strip-dead-prototypes",
        "metarenamer",
        "inferattrs",
    ] {
        let opened = client.call("open", json!({"text": text}))?;
        let handle = opened["handle"].as_u64().unwrap();
        for round in 0..2 {
            let before = client.text(handle)?;
            let changed = client.run(handle, pass)?["changed"].clone();
            let differs = client.text(handle)? != before;
            assert!(
                changed == differs && (differs || round > 0),
                "{pass} {round}"
            );
        }
    }
    Ok(())
}

#[test]
fn the_analyses_agree_with_the_text_and_with_llvm_size() -> Result {
    let sandbox = varied();
    let client = &mut serve(&sandbox, &[]);
    let handle = client.open(Path::new("varied.c"))?;
    for passes in ["verify", "sroa,instcombine", "default<O2>"] {
        client.run(handle, passes)?;
        let mut counts = BTreeMap::new();
        for line in client.text(handle)?.lines() {
            let Some(line) = line
                .strip_prefix("  ")
                .filter(|rest| !rest.starts_with([' ', ']']))
            else {
                continue;
            };
            let operation = line.split_once(" = ").map_or(line, |(_, rest)| rest);
            let opcode = operation.trim_start_matches("tail ").split(' ').next();
            *counts
                .entry(opcode.unwrap().trim_end_matches(',').to_owned())
                .or_insert(0) += 1;
        }
        assert_eq!(client.query(handle, "opcode-counts")?, json!(counts));
        assert_eq!(
            client.query(handle, "instruction-count")?,
            counts.values().sum::<u64>()
        );

        client.call("emit", json!([handle, "é b.o"]))?;
        let sizes = sandbox.run("llvm-size-22", &["é b.o"]).ok();
        let sizes = sizes.lines().nth(1).unwrap().split_whitespace().take(2);
        let size: u64 = sizes.map(|size| size.parse::<u64>().unwrap()).sum();
        assert_eq!(client.query(handle, "object-size")?, size);
    }
    Ok(())
}

#[test]
fn a_query_may_name_a_unit_or_one_of_llvms_analyses() -> Result {
    let sandbox = Sandbox::new();
    let client = &mut serve(&sandbox, &[]);
    client.call("open", json!({"text": TWO}))?;
    let mut on = |analysis: &str, unit: &str| client.call("query", json!([1, analysis, unit]));
    assert_eq!(on("instruction-count", "g")?["value"], 2);
    assert_eq!(
        on("opcode-counts", "g")?["value"],
        json!({"load": 1, "ret": 1})
    );
    let tree = on("domtree", "g")?["value"].to_string();
    assert!(
        tree.contains("function: g") && !tree.contains("function: f"),
        "{tree}"
    );
    assert_eq!(client.query(1, "reg-pressure")?["f"]["peak"], 1);
    for (params, part) in [
        (
            json!([1, "object-size", "g"]),
            "is of a module, and `g` is a function",
        ),
        (json!([1, "instruction-count", "gg"]), "did you mean `g`"),
        (json!([1, "sroa"]), "leaves no result"),
    ] {
        assert_contains(&refusal(client, "query", params, -32602), part);
    }
    assert_eq!(client.history(1)?, "");
    Ok(())
}

#[test]
fn the_history_forgets_only_where_the_cache_was_lost() -> Result {
    let sandbox = varied();
    sandbox.write("list", "sroa # first\nlicm\n");
    let client = &mut serve(&sandbox, &[]);
    let handle = client.open(Path::new("varied.bc"))?;
    client.run(handle, "@list")?;
    client.run(handle, "globaldce,helloworld,dce,print<rpo>")?;
    let copy = client.fork(handle)?;
    refusal(client, "run", json!([handle, "no-such-pass"]), -32602);
    client.run(handle, "adce")?;
    client.run(copy, "adce")?;
    let start = "function(sroa,loop-mssa(licm)),module(globaldce,function(dce))";
    assert_eq!(client.history(handle)?, format!("{start},function(adce)"));
    assert_eq!(
        client.history(copy)?,
        format!("{start},invalidate<all>,function(adce)")
    );
    assert_contains(&sandbox.read("stderr"), "Hello, World! from main");
    same_as_opt(client, copy, &sandbox.path("varied.bc"))
}

#[test]
fn opt_takes_the_history_of_nesting_that_the_user_wrote() -> Result {
    let sandbox = varied();
    let client = &mut serve(&sandbox, &[]);
    let handle = client.open(Path::new("varied.bc"))?;
    for passes in [
        "cgscc(inline,function(sroa,instcombine))",
        "loop(licm)",
        "loop(indvars,loop(licm))",
        "cgscc(Function_Attrs,function(Loop_Rotate,LICM,domtree),instcombine,lnicm)",
        "function<eager-inv>(instcombine,loop(indvars,licm))",
    ] {
        client.run(handle, passes)?;
    }
    same_as_opt(client, handle, &sandbox.path("varied.bc"))
}

/// The inliner is stingier with a cold callee if the profile summary is cached, and
/// `invalidate<all>` drops neither that nor `globals-aa`.
#[test]
fn a_copy_acts_as_opt_does_on_the_results_that_outlive_invalidation() -> Result {
    let sandbox = Sandbox::new();
    let calls = "call void @leaf()\n".repeat(4);
    let text = format!(
        "@g = internal global i32 0
        declare void @leaf()
        declare void @quiet() nocallback nosync
        define void @rare() cold {{ {calls} ret void }}
        define void @other() noinline {{ store i32 2, ptr @h\n ret void }}
        @h = internal global i32 0
        define i32 @f() {{
          call void @rare()
          store i32 1, ptr @g
          call void @other()
          %v = load i32, ptr @g
          ret i32 %v
        }}"
    );
    sandbox.write("in.ll", text);
    let client = &mut serve(&sandbox, &[]);
    for (first, then) in [("profile-summary", "inline"), ("globals-aa", "gvn")] {
        let handle = client.open(Path::new("in.ll"))?;
        let plain = client.fork(handle)?;
        client.run(handle, first)?;
        let copy = client.fork(handle)?;
        for each in [plain, handle, copy] {
            client.run(each, then)?;
            same_as_opt(client, each, &sandbox.path("in.ll"))?;
        }
        assert_ne!(client.text(plain)?, client.text(handle)?, "{first}");
    }
    Ok(())
}

/// LLVM's readers reset them, and both `--features` and `inferattrs` add to them.
#[test]
fn a_checkpoint_keeps_the_attributes_of_intrinsics() -> Result {
    let sandbox = varied();
    let client = &mut serve(&sandbox, &["--cflags=-g", "--features=-sse4a"]);
    let handle = client.open(Path::new("varied.c"))?;
    let mut texts = Vec::new();
    for passes in ["inferattrs", "default<O2>", "reg2mem"] {
        texts.push(client.text(handle)?);
        client.run(handle, passes)?;
        let copy = client.fork(handle)?;
        assert!(client.text(copy)? == client.text(handle)?, "{passes}");
    }
    while let Some(text) = texts.pop() {
        client.on("undo", handle)?;
        assert!(client.text(handle)? == text, "{}", texts.len());
    }
    Ok(())
}

#[test]
fn cached_results_stay_within_their_budget() -> Result {
    let sandbox = varied();
    for budget in [0, 2000, 1_500_000] {
        let client = &mut serve(&sandbox, &[&format!("--cache-bytes={budget}")]);
        let mut handle = client.open(Path::new("varied.bc"))?;
        for pass in ["sroa", "instcombine", "simplifycfg", "gvn", "inline", "dce"] {
            client.run(handle, pass)?;
            client.query(handle, "liveness")?;
            assert!(stat(client, "live_bytes") <= budget);
            handle = client.fork(handle)?;
        }
        assert!(stat(client, "peak_bytes") <= budget && stat(client, "evictions") > 0);
        for each in 1..=handle {
            same_as_opt(client, each, &sandbox.path("varied.bc"))?;
            client.on("close", each)?;
        }
        assert_eq!(stat(client, "live_bytes"), 0);
    }
    Ok(())
}

/// After an undo, the checkpoint that the manager came from no longer holds the handle's IR.
#[test]
fn an_undo_or_a_fork_stays_within_the_budget() -> Result {
    let sandbox = varied();
    let client = &mut serve(&sandbox, &["--cache-bytes=0"]);
    let handle = client.open(Path::new("varied.bc"))?;
    client.run(handle, "sroa")?;
    let copy = client.fork(handle)?;
    for pass in ["gvn", "inline"] {
        client.run(copy, pass)?;
        client.fork(copy)?;
        assert_eq!(stat(client, "live_bytes"), 0);
    }
    for _ in 0..3 {
        client.on("undo", copy)?;
        assert_eq!(stat(client, "live_bytes"), 0);
    }
    Ok(())
}

/// The kernel's figure for the service's processes is the oracle.
#[test]
fn live_bytes_follows_the_memory_that_the_worker_holds() -> Result {
    let sandbox = Sandbox::new();
    sandbox.write(
        "a.ll",
        format!("target triple = \"x86_64-linux-gnu\"\n{TWO}"),
    );
    let client = &mut serve(&sandbox, &[]);
    let mut grow = |handles: usize| -> Result<(f64, f64)> {
        for _ in 0..handles {
            let handle = client.open(Path::new("a.ll"))?;
            client.run(handle, "instcombine,gvn")?;
        }
        let kib = client.total("status", "RssAnon:")?;
        Ok((stat(client, "live_bytes") as f64, kib * 1024.0))
    };
    let (before, after) = (grow(5)?, grow(60)?);
    let ratio = (after.0 - before.0) / (after.1 - before.1);
    assert!((0.85..1.3).contains(&ratio), "{before:?} {after:?}");
    Ok(())
}

#[test]
fn a_long_history_is_cut_so_that_a_replay_stays_short() -> Result {
    let sandbox = Sandbox::new();
    sandbox.write("two.ll", TWO);
    let client = &mut serve(&sandbox, &[]);
    let handle = client.open(Path::new("two.ll"))?;
    for _ in 0..1100 {
        client.run(handle, "dce")?;
    }
    assert_eq!(
        client.history(handle)?.matches("invalidate<all>").count(),
        1
    );
    client.on("undo", handle)?;
    same_as_opt(client, handle, &sandbox.path("two.ll"))?;
    assert_eq!(stat(client, "replays"), 1099 - 1024);
    Ok(())
}

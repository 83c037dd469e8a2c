//! What `-p` takes, and what the manager makes of it.

use expect_test::expect;
use serde_json::Value;

use super::{opt, ours, story, varied, words};
use crate::support::{Sandbox, assert_contains};

#[test]
fn lists_accumulate_and_need_no_nesting() {
    let sandbox = varied();
    let wanted = opt(
        &sandbox,
        "varied.bc -p function(mem2reg,loop-mssa(licm)),globaldce",
    );
    sandbox.write("list.txt", "\u{feff}mem2reg,\r\n\r\nlicm, globaldce\r\n");
    for arguments in [
        &["-p", "mem2reg,licm,globaldce"][..],
        &["-p", "mem2reg", "-p", "licm", "-p", "globaldce"],
        &["-p", " mem2reg, licm ,globaldce"],
        &["-passes=mem2reg,licm,globaldce"],
        &["-p", "@list.txt"],
    ] {
        let text = sandbox.passdag(&[&["varied.bc"], arguments].concat()).ok();
        assert!(text == wanted, "{arguments:?}");
    }
}

#[test]
fn plain_instcombine_does_not_abort() {
    let sandbox = Sandbox::new();
    let input = xtask::programs::prepare().unwrap().join("zlib-inflate.bc");
    let arguments = [
        input.to_str().unwrap(),
        "-p",
        "sroa,instcombine",
        "-o",
        "out.bc",
    ];
    assert_contains(
        &sandbox.run("opt-22", &arguments).stderr,
        "did not reach a fixpoint",
    );
    sandbox.passdag(&arguments).ok();
}

#[test]
fn prerequisites_hold_inside_a_walk_over_the_call_graph() {
    let sandbox = varied();
    let walk = "cgscc(inline,function(expand-ir-insts,codegenprepare))";
    let needs = "require<libcall-lowering-info>,require<profile-summary>";
    let wanted = opt(&sandbox, &format!("varied.bc -p {needs},{walk}"));
    assert!(ours(&sandbox, &format!("varied.bc -p {walk}")) == wanted);
}

#[test]
fn select_optimize_runs_alone_where_it_has_work() {
    let sandbox = Sandbox::new();
    let text = "target triple = \"aarch64\"\n\
                define i32 @f(i1 %c, i32 %a, i32 %b) \"target-cpu\"=\"neoverse-v2\" {\n\
                %r = select i1 %c, i32 %a, i32 %b\n ret i32 %r\n}";
    sandbox.write("a.ll", text);
    assert_eq!(
        ours(&sandbox, "a.ll -p select-optimize"),
        opt(
            &sandbox,
            "a.ll -p require<profile-summary>,function(select-optimize)"
        )
    );
}

#[test]
fn the_printed_pipeline_is_the_same_plan() {
    let sandbox = varied();
    let print = |passes: &str| {
        let printed = sandbox.passdag(&["-p", passes, "--print-pipeline"]).ok();
        printed.trim_end().to_owned()
    };
    for pipeline in xtask::compare::PIPELINES {
        let printed = print(pipeline.ours);
        assert_eq!(print(&printed), printed);
        let run = |passes| sandbox.passdag(&["varied.bc", "-p", passes]).ok();
        assert!(run(&printed) == run(pipeline.ours), "{printed}");
    }
}

#[test]
fn the_front_end_runs_once() {
    let sandbox = varied();
    ours(
        &sandbox,
        "varied.c -p globaldce -p globaldce -o out.bc --events e.jsonl",
    );
    let told = story(&sandbox.events("e.jsonl"), "varied.c");
    for pass in ["clang", "parse-ir", "verify-input", "write-bitcode"] {
        assert_eq!(told.matches(&format!("run {pass}\n")).count(), 1, "{told}");
    }
}

#[test]
fn llvms_analyses_last_until_their_function_is_done() {
    let sandbox = varied();
    ours(
        &sandbox,
        "varied.bc -p mem2reg,early-cse,globaldce --events e.jsonl",
    );
    let events = sandbox.events("e.jsonl");
    let told = story(&events, "scan");
    assert_eq!(told.matches("run domtree\n").count(), 1, "{told}");
    assert!(
        told.find("run early-cse") < told.find("free domtree"),
        "{told}"
    );

    // With no module pass to come, one function's results are gone before the next one's turn.
    ours(&sandbox, "varied.bc -p mem2reg,early-cse --events e.jsonl");
    let events = sandbox.events("e.jsonl");
    let last_of_first = events.iter().rposition(|event| event["unit"] == "scan");
    let next = events
        .iter()
        .position(|event| event["unit"] == "irreducible");
    assert!(last_of_first < next);
    assert_contains(&story(&events, "scan"), "free domtree");
}

#[test]
fn printing_the_register_pressure_runs_only_its_chain() {
    let sandbox = varied();
    let printed = ours(
        &sandbox,
        "varied.bc -p print<reg-pressure> -o out.ll --events e.jsonl",
    );
    assert_contains(&printed, "reg-pressure of twice: peak 2");
    expect![[r#"
        run rpo
        run liveness
        free rpo
        run reg-pressure
        free liveness
        run print<reg-pressure>
        free reg-pressure
    "#]]
    .assert_eq(&story(&sandbox.events("e.jsonl"), "scan"));
}

#[test]
fn helloworld_greets_each_function() {
    let printed = ours(&varied(), "varied.bc -p helloworld -o out.ll");
    assert_eq!(printed.matches("Hello, World! from ").count(), 14);
}

#[test]
fn a_mistake_is_refused_before_the_input_is_read() {
    let sandbox = Sandbox::new();
    let refusal = |passes| sandbox.passdag(&["absent.c", "-p", passes]).fails(1);
    expect![[r#"
        error: unknown pass `lcim`; did you mean `licm`?
          sroa,lcim
               ^^^^
        error: `early-cse` has no parameter `memsa`; did you mean `memssa`?
          early-cse<memsa>
                    ^^^^^
        error: unknown pass `O2`; did you mean `default<O2>`?
          O2
          ^^
        error: a file of passes takes a `-p` of its own
          gvn,@list
              ^^^^^
    "#]]
    .assert_eq(
        &["sroa,lcim", "early-cse<memsa>", "O2", "gvn,@list"]
            .map(refusal)
            .concat(),
    );
}

#[test]
fn a_fixpoint_that_never_settles_names_its_passes() {
    let arguments = words("varied.bc -p fixpoint(reg2mem,dce,mem2reg)");
    let error = varied().passdag(&arguments).fails(1);
    for part in ["100 rounds", "`mem2reg`", "`reg2mem`"] {
        assert_contains(&error, part);
    }
}

#[test]
fn the_list_has_kinds_levels_and_descriptions() {
    let listed: Vec<Value> = serde_json::from_str(&ours(&Sandbox::new(), "list --json")).unwrap();
    for (name, kind, level) in [
        ("licm", "transform", "loop"),
        ("inline", "transform", "cgscc"),
        ("domtree", "analysis", "function"),
        ("reg-pressure", "analysis", "function"),
        ("default", "pipeline", "module"),
    ] {
        let pass = listed.iter().find(|pass| pass["name"] == name).unwrap();
        assert!(pass["kind"] == kind && pass["level"] == level, "{pass}");
        assert!(pass["description"].as_str().unwrap().len() > 10, "{pass}");
    }
}

#[test]
fn why_follows_prerequisites_and_observed_requests() {
    let chains = ours(&Sandbox::new(), "why domtree -p licm");
    for chain in [
        "licm -may-need-> memoryssa -may-need-> domtree\n",
        "licm -needs-> loop-simplify -may-need-> loops -may-need-> domtree\n",
    ] {
        assert_contains(&chains, chain);
    }
}

#[test]
fn a_bare_call_graph_pass_can_be_disabled_without_a_warning() {
    let sandbox = varied();
    let ran = sandbox.passdag(&words(
        "varied.bc -p attributor-cgscc --disable attributor-cgscc",
    ));
    assert_eq!(ran.stderr, "");
    assert!(ran.ok() == ours(&sandbox, "varied.bc"));
}

#[test]
fn a_failure_under_shuffle_tells_the_order() {
    let sandbox = varied();
    let mut orders = std::collections::BTreeSet::new();
    for seed in 0..3 {
        for end in ["trigger-crash-function", "trigger-verifier-error"] {
            let passes = format!("function(sroa,gvn,dse,adce),function({end})");
            let run = format!("varied.bc -p {passes} --shuffle {seed} --verify-after all");
            let planned = ours(&sandbox, &format!("{run} --print-pipeline"));
            let note = format!("note: --shuffle {seed} gave the order {}", planned.trim());
            assert_contains(&sandbox.passdag(&words(&run)).fails(1), &note);
            orders.insert(planned);
        }
    }
    assert!(orders.len() > 2);
}

//! How LLVM's passes are planned, run and reported.

use expect_test::expect;
use passdag::{Edge, Manager, Retention, Skipping};
use passdag_llvm::Module;

use super::{SUM, events, module, text_of};

#[test]
fn analyses_persist_and_are_freed_after_the_last_pass() {
    let log = events(
        &mut Manager::new(module(SUM)),
        "mem2reg,lcssa,mem2reg",
        "sum",
    );
    expect![[r#"
        run mem2reg (requested)
        run domtree (asked for by mem2reg)
        run assumptions (asked for by mem2reg)
        run target-ir (asked for by assumptions)
        run lcssa (requested)
        run loops (asked for by lcssa)
        run mem2reg (requested)
        free domtree (last used by mem2reg)
        free target-ir (last used by mem2reg)
        free assumptions (last used by mem2reg)
        free loops (last used by mem2reg)
    "#]]
    .assert_eq(&log);
}

#[test]
fn kept_analyses_last_from_run_to_run() {
    let mut manager = Manager::new(module(SUM));
    manager.set_retention(Retention::Keep(1 << 20));
    assert!(events(&mut manager, "mem2reg", "sum").contains("run domtree"));
    assert_eq!(
        events(&mut manager, "require<domtree>", "sum"),
        "run require<domtree> (requested)\n"
    );
}

#[test]
fn each_loop_pass_gets_its_forms_anew() {
    let log = events(
        &mut Manager::new(module(SUM)),
        "licm,loop(indvars,loop-deletion)",
        "sum",
    );
    let runs: Vec<&str> = log
        .lines()
        .filter(|line| line.starts_with("run") && !line.contains("asked"))
        .collect();
    expect![[r#"
        run loop-simplify (needed by licm)
        run lcssa (needed by licm)
        run licm (requested)
        run loop-simplify (needed by loop)
        run lcssa (needed by loop)
        run loop (requested)
        run indvars (part of loop)
        run loop-deletion (part of loop)"#]]
    .assert_eq(&runs.join("\n"));
}

#[test]
fn the_manager_calls_the_function_passes_of_a_default_pipeline() {
    let mut manager = Manager::new(module(SUM));
    let own = std::rc::Rc::new(std::cell::Cell::new(0));
    let count = own.clone();
    manager.observe(move |event| {
        let is_own_gvn =
            event.kind == passdag::EventKind::Run && !event.foreign && &*event.pass == "gvn";
        count.set(count.get() + u32::from(is_own_gvn));
    });
    manager.run("default<O2>").unwrap();
    assert_eq!(
        own.get(),
        2,
        "`gvn` lies inside the walk over the call graph"
    );
}

#[test]
fn a_plan_prints_as_text_that_gives_the_same_plan() {
    let mut planner = Manager::planner::<Module>();
    let plan = planner.plan("mem2reg, licm, instcombine, globaldce, inline, default<O3>, function<eager-inv>(dce), llvm-helloworld, codegenprepare").unwrap();
    expect!["function(mem2reg,loop-mssa(licm),instcombine<no-verify-fixpoint>),globaldce,cgscc(inline),default<O3>,function<eager-inv>(dce),function(llvm-helloworld),function(codegenprepare)"].assert_eq(&plan.text);
    assert_eq!(planner.plan(&plan.text).unwrap(), plan);
}

#[test]
fn prerequisites_and_observed_requests_are_edges() {
    let graph = Manager::planner::<Module>()
        .graph("licm,codegenprepare,unify-loop-exits,expand-ir-insts,cgscc(inline,argpromotion)")
        .unwrap();
    let edges = [
        ("licm", Edge::Needs, "loop-simplify"),
        ("licm", Edge::Needs, "lcssa"),
        ("codegenprepare", Edge::Needs, "profile-summary"),
        ("unify-loop-exits", Edge::Needs, "lower-switch"),
        ("expand-ir-insts", Edge::Needs, "libcall-lowering-info"),
        ("cgscc", Edge::Contains, "inline"),
        ("licm", Edge::MayNeed, "memoryssa"),
        ("memoryssa", Edge::MayNeed, "domtree"),
    ];
    for (from, kind, to) in edges {
        let found = graph
            .edges
            .iter()
            .any(|edge| (&*edge.from, edge.kind, &*edge.to) == (from, kind, to));
        assert!(found, "no edge from {from} to {to}");
    }
}

/// The second `adce` deletes a call from a caller that has not changed since the first.
#[test]
fn a_fixpoint_sees_the_attributes_of_callees() {
    let text = "define void @empty() {\n ret void\n}\n\
                define void @f() {\n call void @empty()\n ret void\n}";
    let mut manager = Manager::new(module(text));
    manager.run("fixpoint(adce,function-attrs)").unwrap();
    assert!(!text_of(&manager).contains("call void"));
}

#[test]
fn a_fixpoint_skips_what_has_settled() {
    let log = events(&mut Manager::new(module(SUM)), "fixpoint(licm,dce)", "sum");
    assert!(log.contains("skip dce (idle)"), "{log}");
}

/// In every round, `lcssa` adds a phi and `instcombine` removes it.
#[test]
fn a_fixpoint_settles_though_a_loop_form_is_undone() {
    Manager::new(module(SUM))
        .run("fixpoint(licm,instcombine)")
        .unwrap();
    let error = Manager::new(module(SUM))
        .run("fixpoint<max=5>(lcssa,instcombine)")
        .unwrap_err();
    assert!(
        error.to_string().contains("`instcombine`, `lcssa`"),
        "{error}"
    );
}

#[test]
fn mistakes_get_a_caret_and_the_nearest_name() {
    let mistakes = [
        "sroa,gvm",
        "gvn<prr>",
        "dce<deep>",
        "default",
        "simplifycfg<bonus-inst-threshold=x>",
        "loop(lcim)",
        "loop(gvn)",
        "cgscc(inlin)",
        "cgscc(inline<only-mandatry>)",
        "require<domtre>",
        "print<tbaa>",
        "function(globaldce)",
        "loop",
    ];
    let mut planner = Manager::planner::<Module>();
    let errors = mistakes.map(|text| format!("{}\n", planner.plan(text).unwrap_err()));
    expect![[r#"
        unknown pass `gvm`; did you mean `gvn`?
          sroa,gvm
               ^^^
        `gvn` has no parameter `prr`; did you mean `pre`?
          gvn<prr>
              ^^^
        `dce` has no parameter `deep`; it takes none
          dce<deep>
              ^^^^
        `default` needs a parameter: O0, O1, O2, O3, Os, Oz
          default
          ^^^^^^^
        invalid argument to SimplifyCFG pass bonus-threshold parameter: 'x'
          simplifycfg<bonus-inst-threshold=x>
                      ^^^^^^^^^^^^^^^^^^^^^^
        unknown pass `lcim`; did you mean `licm`?
          loop(lcim)
               ^^^^
        `gvn` runs on a function, so it cannot run inside `loop(...)`
          loop(gvn)
               ^^^
        unknown pass `inlin`; did you mean `inline`?
          cgscc(inlin)
                ^^^^^
        `inline` has no parameter `only-mandatry`; did you mean `only-mandatory`?
          cgscc(inline<only-mandatry>)
                       ^^^^^^^^^^^^^
        LLVM has no analysis `domtre`; did you mean `domtree`?
          require<domtre>
                  ^^^^^^
        LLVM has no way to print `tbaa`
          print<tbaa>
                ^^^^
        `globaldce` runs on a module, so it cannot run inside `function(...)`
        `loop` needs passes in parentheses: `loop(...)`
          loop
          ^^^^
    "#]]
    .assert_eq(&errors.concat());
}

#[test]
fn other_spellings_and_other_targets_passes_are_known() {
    let mut planner = Manager::planner::<Module>();
    let plan = planner
        .plan("default<o2>,Early_CSE<MemSSA>,print<callgraph>,amdgpu-promote-alloca")
        .unwrap();
    expect![
        "default<O2>,function(early-cse<memssa>),print-callgraph,function(amdgpu-promote-alloca)"
    ]
    .assert_eq(&plan.text);
}

#[test]
fn names_are_read_in_one_way_at_every_depth() {
    let mut planner = Manager::planner::<Module>();
    for (typed, usual) in [
        (
            "loop(LICM,Loop_Rotate<No_Header_Duplication>)",
            "loop(licm,loop-rotate<no-header-duplication>)",
        ),
        (
            "LOOP_MSSA(loop(IndVars),Require<IV_Users>)",
            "loop-mssa(loop(indvars),require<iv-users>)",
        ),
        ("loop(ddg)", "loop(require<ddg>)"),
        ("cgscc(function_attrs)", "cgscc(function-attrs)"),
        (
            "cgscc(FUNCTION(SROA,Loop_MSSA(LICM)),GVN)",
            "cgscc(function(sroa,loop-mssa(licm)),gvn)",
        ),
        (
            "CGSCC(Devirt<2>(Inline<ONLY_MANDATORY>,FUNCTION<Eager_Inv>(gvn)))",
            "cgscc(devirt<2>(inline<only-mandatory>,function<eager-inv>(gvn)))",
        ),
        (
            "Require<DomTree>,invalidate<ALL>,print<Loops>",
            "require<domtree>,invalidate<all>,print<loops>",
        ),
    ] {
        assert_eq!(planner.plan(typed).unwrap(), planner.plan(usual).unwrap());
    }
    for (typed, message) in [
        ("loop(GVN)", "`gvn` runs on a function"),
        (
            "cgscc(fixpoint(inline))",
            "`fixpoint(...)` can hold only passes on a function",
        ),
        ("loop(LICM<fast>)", "`licm` has no parameter `fast`"),
        (
            "cgscc(Function_Attrs<fast>)",
            "`function-attrs` has no parameter `fast`",
        ),
        (
            "loop(fixpoint(licm))",
            "`fixpoint(...)` cannot run inside `loop(...)`",
        ),
    ] {
        let error = planner.plan(typed).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn a_loop_group_may_nest_and_its_passes_go_by_their_own_names() {
    let pipeline = "loop(indvars,loop(licm),require<iv-users>)";
    let log = events(&mut Manager::new(module(SUM)), pipeline, "sum");
    assert!(
        log.contains("run licm") && log.contains("run require "),
        "{log}"
    );
    assert!(!log.contains("llvm::"), "{log}");
}

#[test]
fn what_llvm_drops_inside_an_adaptor_names_the_pass_that_made_the_change() {
    let blamed = |pipeline: &str, unit: &str| {
        let log = events(&mut Manager::new(module(SUM)), pipeline, unit);
        let drops = log.lines().filter(|line| line.starts_with("invalidate"));
        // The two forms are the manager's own records, which its step drops.
        let drops =
            drops.filter(|line| !line.contains("loop-simplify (") && !line.contains("lcssa ("));
        let mut causes: Vec<_> = drops.map(|line| line.split_once('(').unwrap().1).collect();
        causes.dedup();
        causes.join(" ")
    };
    let inlining = "require<domtree>,cgscc(inline,no-op-cgscc,function(no-op-function))";
    assert_eq!(blamed(inlining, "caller"), "changed by inline)");
    let eager = "cgscc(no-op-cgscc,function<eager-inv>(require<domtree>))";
    assert_eq!(blamed(eager, "sum"), "changed by eager-inv)");
    let looping = "require<postdomtree>,loop(licm,no-op-loop)";
    assert_eq!(blamed(looping, "sum"), "changed by licm)");
    let walking = "require<callgraph>,function(licm,no-op-function)";
    assert_eq!(blamed(walking, "test.ll"), "changed by licm)");
}

#[test]
fn naming_values_and_removing_declarations_are_changes() {
    let text = "declare void @llvm.trap()\ndefine i32 @f(i32) {\n ret i32 %0\n}";
    for skipping in [Skipping::Never, Skipping::Always] {
        let mut manager = Manager::new(module(text));
        manager.set_skipping(skipping);
        for pass in ["instnamer", "strip", "globaldce"] {
            let before = text_of(&manager);
            assert!(manager.run(pass).unwrap().changed, "{pass}");
            assert_ne!(text_of(&manager), before);
        }
        assert!(!manager.run("globaldce").unwrap().changed);
        manager.run("instnamer").unwrap();
        assert!(!manager.run("instnamer").unwrap().changed);
    }
}

#[test]
fn results_have_sizes_that_grow_with_the_function_and_are_given_back() {
    let sizes = |blocks: usize| {
        let block = |at| {
            format!(
                "b{at}:\n store i8 0, ptr %p\n br i1 %c, label %b{at}, label %b{}\n",
                at + 1
            )
        };
        let body: String = (0..blocks).map(block).collect();
        let text = format!(
            "define void @f(ptr %p, i1 %c) {{\n br label %b0\n{body}b{blocks}:\n ret void\n}}"
        );
        let mut manager = Manager::new(module(&text));
        let (sender, events) = std::sync::mpsc::channel();
        manager.observe(move |event| sender.send(event.clone()).unwrap());
        manager
            .run("require<callgraph>,function(require<memoryssa>,require<block-freq>,simplifycfg)")
            .unwrap();
        let events: Vec<_> = events.try_iter().collect();
        let total = |kind| {
            events
                .iter()
                .filter(|event| event.kind == kind)
                .map(|event| event.bytes)
                .sum::<usize>()
        };
        assert_eq!(
            total(passdag::EventKind::Finish),
            total(passdag::EventKind::Free)
        );
        let size = |name: &str| {
            events
                .iter()
                .find(|event| &*event.pass == name && event.bytes > 0)
                .unwrap()
                .bytes
        };
        assert!(size("callgraph") > 0 && size("target-lib-info") > 0);
        [
            "domtree",
            "postdomtree",
            "loops",
            "memoryssa",
            "branch-prob",
            "block-freq",
        ]
        .map(size)
    };
    for (small, large) in sizes(200).into_iter().zip(sizes(2000)) {
        assert!((5..20).contains(&(large / small)), "{small} {large}");
    }
}

#[test]
fn the_modules_results_are_freed_after_the_last_of_llvms_passes() {
    let log = events(
        &mut Manager::new(module(SUM)),
        "require<profile-summary>,dce,globaldce,instruction-count",
        "test.ll",
    );
    let at = |line| log.find(line).unwrap_or_else(|| panic!("{log}"));
    assert!(at("run globaldce") < at("free profile-summary (last used by globaldce)"));
    assert!(at("free profile-summary") < at("run instruction-count"));
}

#[test]
fn every_description_is_of_a_pass() {
    let passes = passdag::passes();
    let rows = include_str!("../../data/descriptions.txt").lines().skip(1);
    for (name, _) in rows.filter_map(|row| row.split_once(' ')) {
        let is_adaptor = ["cgscc", "loop", "loop-mssa"].contains(&name);
        assert!(
            is_adaptor || passes.iter().any(|pass| pass.name == name),
            "{name}"
        );
    }
}

/// The planner shares one stage among equal mentions, and only the last of them may free results.
#[test]
fn a_repeated_pass_runs_each_time_and_frees_after_the_last() {
    let passes = ["licm,gvn"; 4].join(",");
    let story = events(&mut Manager::new(module(SUM)), &passes, "sum");
    let lines = Vec::from_iter(story.lines());
    for run in ["run lcssa (needed by licm)", "run gvn (requested)"] {
        assert_eq!(lines.iter().filter(|line| **line == run).count(), 4);
    }
    let last_run = lines
        .iter()
        .rposition(|line| *line == "run gvn (requested)");
    let first_free = lines.iter().position(|line| line.contains("last used by"));
    assert!(first_free > last_run, "{story}");
}

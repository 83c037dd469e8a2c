//! Facts of siblings, and walks along a call graph.

use std::borrow::Cow;

use expect_test::expect;
use passdag::*;

use crate::toy::{Rig, transform};

struct Module(Vec<Function>);

#[derive(Default)]
struct Function {
    name: String,
    calls: Vec<String>,
    writes: bool,
}

impl Unit for Module {
    const KIND: &str = "module";
    fn children() -> Option<Children<Self>> {
        let functions = Children::slice(|module: &mut Self| &mut module.0);
        Some(functions.referring(|f: &Function| f.calls.iter().map(UnitId::from).collect()))
    }
}

impl Unit for Function {
    const KIND: &str = "function";
    fn name(&self) -> Cow<'_, str> {
        self.name.as_str().into()
    }
    fn print(&self) -> Option<String> {
        Some(self.calls.join(","))
    }
}

/// Reads `f:g,h g! h`, in which `f` calls `g` and `h`, and `g` writes.
fn module(text: &str) -> Module {
    let function = |text: &str| {
        let (name, calls) = text.split_once(':').unwrap_or((text, ""));
        Function {
            name: name.trim_end_matches('!').into(),
            writes: name.ends_with('!'),
            calls: calls.split_terminator(',').map(Into::into).collect(),
        }
    };
    Module(text.split(' ').map(function).collect())
}

/// Whether a function writes, or calls one that does. It looks at no callee after the first such.
struct Writes(Flaw);

#[derive(PartialEq)]
enum Flaw {
    None,
    NoStart,
    Flips,
    Strays,
}

impl Analysis for Writes {
    type Unit = Function;
    type Output<'h> = bool;
    fn declare(&self, deps: &mut Deps) {
        deps.named(Edge::Callees, "writes");
    }
    fn run(&self, function: &Function, cx: &Scope<Self>) -> Result<bool> {
        if self.0 == Flaw::Strays {
            writes(cx, "g")?;
        }
        let mut found = function.writes;
        for callee in &function.calls {
            found = found || writes(cx, callee)?;
        }
        Ok(found != (self.0 == Flaw::Flips))
    }
    fn start(&self, _: &Function, _: &Bump) -> Option<bool> {
        (self.0 != Flaw::NoStart).then_some(false)
    }
    fn fingerprint(&self, writes: &bool) -> Option<u64> {
        Some(u64::from(*writes))
    }
}

fn writes(cx: &Context, callee: &str) -> Result<bool> {
    Ok(cx.callee_named::<Writes, bool>("writes", callee)? != Some(&false))
}

fn rig(text: &str, flaw: Flaw) -> Rig {
    let passes = [
        Definition::analysis("writes", Writes(flaw)),
        transform("visit", "", |_: &mut Function, _| Ok(false)),
        transform("hush", "", |f: &mut Function, _| {
            Ok(std::mem::take(&mut f.writes))
        }),
        transform("prune", "callees writes", |f: &mut Function, cx| {
            let before = f.calls.len();
            f.calls.retain(|callee| writes(cx, callee).unwrap());
            Ok(f.calls.len() < before)
        }),
        // `*h` is a call through a pointer, and `-h` stands for removing the call of `h`.
        transform("resolve", "", |f: &mut Function, _| {
            let before = f.calls.clone();
            f.calls
                .retain(|call| !before.contains(&format!("-{call}")) && !call.starts_with('-'));
            f.calls
                .iter_mut()
                .for_each(|call| *call = call.replace('*', ""));
            Ok(f.calls != before)
        }),
    ];
    Rig::new(module(text), passes)
}

/// The units that `pass` ran on, in order.
fn visits(events: &str, pass: &str) -> String {
    let start = format!("run {pass} on ");
    let units = events
        .lines()
        .filter_map(|line| line.strip_prefix(&start)?.split(' ').next());
    units.collect::<Vec<_>>().join(" ")
}

#[test]
fn walks_go_by_levels() {
    let mut rig = rig("main:a,leaf a:b b:a,leaf leaf other", Flaw::None);
    assert_eq!(
        visits(&rig.run("bottom-up(visit)"), "visit"),
        "leaf other a b main"
    );
    assert_eq!(
        visits(&rig.run("top-down(visit)"), "visit"),
        "main a b leaf other"
    );
}

#[test]
fn a_callee_that_turns_pure_helps_its_callers_in_the_same_walk() {
    let calls = |pipeline| {
        let mut rig = rig("main:f f:g g!", Flaw::None);
        rig.manager.run(pipeline).unwrap();
        let functions = &rig.manager.root::<Module>().unwrap().0;
        functions.iter().map(|f| f.calls.len()).sum::<usize>()
    };
    assert_eq!(
        [
            "bottom-up(prune,hush)",
            "function(hush,prune)",
            "hush,prune"
        ]
        .map(calls),
        [0, 2, 0]
    );
}

#[test]
fn the_walk_follows_added_and_removed_edges() {
    let order = |text| {
        visits(
            &rig(text, Flaw::None).run("bottom-up(resolve,visit)"),
            "visit",
        )
    };
    assert_eq!(
        order("main:f f:*late late:mid mid:x x:leaf leaf"),
        "leaf f x mid late f main"
    );
    assert_eq!(order("main:g f:g,-g g:f"), "f g f g main");
}

#[test]
fn an_edit_reaches_only_the_readers_of_what_changed() {
    let mut rig = rig("main:f,g,h f:leaf g! h:leaf leaf", Flaw::None);
    rig.run("writes");
    rig.manager
        .edit("h", |h: &mut Function| h.writes = true)
        .unwrap();
    // `main` stopped at `g`, and so never read `h`.
    assert_eq!(visits(&rig.run("writes"), "writes"), "h");
    rig.manager
        .edit("leaf", |leaf: &mut Function| leaf.writes = true)
        .unwrap();
    expect![[r#"
        invalidate writes on leaf (edited by the caller), after the edit of leaf
        run writes on leaf (requested), after the edit of leaf
        free writes on leaf (replaced)
        invalidate writes on f (writes of leaf changed), after the edit of leaf
        run writes on f (requested), after the edit of leaf
        free writes on f (replaced)
        invalidate writes on main (writes of f changed), after the edit of leaf
        run writes on main (requested), after the edit of leaf
        free writes on main (replaced)
    "#]]
    .assert_eq(&rig.run("writes"));
}

#[test]
fn a_query_computes_only_what_its_unit_reaches() {
    let mut rig = rig("main:f,g f:leaf g leaf", Flaw::None);
    rig.manager.query_text("writes", Some("f")).unwrap();
    assert_eq!(visits(&rig.log.take(), "writes"), "leaf f");
}

#[test]
fn a_long_chain_and_a_long_cycle_need_no_deep_stack() {
    let chain = Vec::from_iter((0..5_000).map(|n| format!("f{n}:f{}", n + 1))).join(" ");
    for last in ["f5000!", "f5000!:f0"] {
        let mut manager = Manager::new(module(&format!("{chain} {last}")));
        manager
            .add(Definition::analysis("writes", Writes(Flaw::None)))
            .unwrap();
        assert_eq!(
            manager.query_text("writes", Some("f0")).unwrap()[0].text,
            "true"
        );
        assert!(manager.stats().runs < 11_000);
    }
}

#[test]
fn mistakes_are_explained() {
    let error = |flaw, pipeline| {
        rig("f:f g", flaw)
            .manager
            .run(pipeline)
            .unwrap_err()
            .to_string()
    };
    let errors = [
        error(Flaw::NoStart, "writes"),
        error(Flaw::Flips, "writes"),
        error(Flaw::Strays, "writes"),
        error(Flaw::None, "function(bottom-up(visit))"),
        error(Flaw::None, "visit(hush)"),
    ];
    expect![[r#"
        pass `writes` failed on `f`: it reads itself round a cycle of calls, so it must give a value to begin with in `Analysis::start`
        `writes` did not settle in 1000 rounds on the cycle of calls through `f`; its result must move one way only from its start value
        pass `writes` failed on `g`: it asks about a sibling that `Children::referring` does not list for its unit
        `bottom-up` orders the walk itself, so write it in place of `function(...)`
        `visit` takes no passes in parentheses
          visit(hush)
          ^^^^^"#]].assert_eq(&errors.join("\n"));
}

#[test]
fn a_fact_is_not_read_stale_after_a_change_to_a_child() {
    let mut rig = rig("f:g g", Flaw::None);
    let poke = transform("poke", "needs writes", |module: &mut Module, cx| {
        module.0[1].writes = true;
        cx.touched(&module.0[1]);
        cx.query_named::<Writes, bool>("writes", &module.0[0])
            .copied()
    });
    rig.manager.add(poke).unwrap();
    assert!(
        rig.manager
            .run("poke")
            .unwrap_err()
            .message()
            .contains("after changing a child")
    );
}

struct Flag(bool);

impl Unit for Flag {
    const KIND: &str = "flag";
}

/// Makes a flag that says whether a callee writes, and empties the function.
struct Select;

impl Lowering for Select {
    type From = Function;
    type To = Flag;
    fn declare(&self, deps: &mut Deps) {
        deps.named(Edge::Callees, "writes");
    }
    fn run(&self, function: &mut Function, cx: &mut Context) -> Result<Flag> {
        let callees = std::mem::take(function).calls;
        Ok(Flag(
            callees.iter().any(|callee| writes(cx, callee).unwrap()),
        ))
    }
}

#[test]
fn facts_are_taken_before_a_lowering_empties_their_unit() {
    for pipeline in ["select", "bottom-up(select)", "top-down(select)"] {
        let mut rig = rig("main:f f:g g! other:leaf leaf", Flaw::None);
        rig.manager
            .add(Definition::lowering("select", Select))
            .unwrap();
        rig.manager.run(pipeline).unwrap();
        let flags = rig
            .manager
            .lowered::<Flag>()
            .into_iter()
            .map(|(_, flag)| flag.0);
        assert_eq!(
            Vec::from_iter(flags),
            [true, true, false, false, false],
            "{pipeline}"
        );
    }
}

struct Number;

impl Producer for Number {
    type Unit = Function;
    type Output<'h> = ();
    fn run(&self, _: &mut Function, _: &mut Scope<Self>) -> Result<(bool, ())> {
        Ok((false, ()))
    }
}

#[test]
fn a_fact_may_need_a_producer() {
    let passes = [
        Definition::producer("number", Number),
        crate::toy::analysis::<Function>("summary", "needs number"),
        transform("use", "callees summary", |_: &mut Function, _| Ok(true)),
    ];
    let mut rig = Rig::new(module("f:g g"), passes);
    assert_eq!(visits(&rig.run("bottom-up(use)"), "use"), "g f");
}

/// Each node calls the one before. A removed one is `false`.
struct Arena(Vec<bool>);
struct Node(Vec<bool>, usize);

impl Unit for Arena {
    const KIND: &str = "arena";
    fn children() -> Option<Children<Self>> {
        let nodes = Children::by_handle(
            |arena: &Self| (0..arena.0.len()).filter(|&index| arena.0[index]).collect(),
            |arena, &index| arena.0[index].then(|| Node(std::mem::take(&mut arena.0), index)),
            |arena, node| arena.0 = node.0,
        );
        Some(nodes.referring(|node: &Node| {
            Vec::from_iter((node.1 as u64).checked_sub(1).map(UnitId::from))
        }))
    }
}

impl Unit for Node {
    const KIND: &str = "node";
    fn id(&self) -> u64 {
        self.1 as u64
    }
    fn print(&self) -> Option<String> {
        Some(self.0[self.1].to_string())
    }
}

#[test]
fn nothing_runs_on_a_handle_that_a_pass_has_removed() {
    for pipeline in [
        "remove,look",
        "bottom-up(remove,look)",
        "bottom-up(look,remove-quietly)",
    ] {
        let passes = [
            crate::toy::analysis::<Node>("alive", ""),
            transform("look", "callees alive", |node: &mut Node, _| {
                match node.0[node.1] {
                    true => Ok(false),
                    false => Err("it is gone".into()),
                }
            }),
            transform("remove-quietly", "", |node: &mut Node, _| {
                Ok(node.1 == 1 && std::mem::take(&mut node.0[1]))
            }),
            transform("remove", "", |node: &mut Node, cx| {
                let removes = node.1 == 1 && std::mem::take(&mut node.0[1]);
                removes.then(|| cx.removed_unit());
                Ok(removes)
            }),
        ];
        let mut rig = Rig::new(Arena(vec![true; 3]), passes);
        rig.manager.run(pipeline).unwrap();
        assert_eq!(rig.manager.units().unwrap().len(), 3, "{pipeline}");
    }
}

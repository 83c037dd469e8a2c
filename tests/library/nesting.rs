//! Several kinds of children, kinds that nest in themselves, and units that are lowered one by one.

use std::borrow::Cow;

use expect_test::expect;
use passdag::*;

use crate::toy::{self, Function, Rig, analysis, bump, function, look, rest, transform};

/// `op` holds regions, which hold ops.
struct Op(&'static str, Vec<Region>);
struct Region(&'static str, Vec<Op>);

macro_rules! nests {
    ($unit:ident $kind:literal) => {
        impl Unit for $unit {
            const KIND: &str = $kind;
            fn name(&self) -> Cow<'_, str> {
                self.0.into()
            }
            fn children() -> Option<Children<Self>> {
                Some(Children::slice(|unit: &mut Self| &mut unit.1))
            }
            fn print(&self) -> Option<String> {
                Some(self.0.into())
            }
        }
    };
}
nests!(Op "op");
nests!(Region "region");

fn ops() -> Rig {
    let inner = Op("inner", vec![Region("r2", vec![Op("leaf", vec![])])]);
    let passes = [
        analysis::<Op>("look", ""),
        transform("on-op", "", |_: &mut Op, _| Ok(true)),
        transform("on-region", "needs look", |_: &mut Region, _| Ok(false)),
        transform("write", "root-only", |_: &mut Op, _| Ok(false)),
    ];
    Rig::new(Op("top", vec![Region("r1", vec![inner])]), passes)
}

#[test]
fn a_pass_runs_at_every_depth_innermost_first() {
    expect![[r#"
        run on-op on leaf (requested)
        run look on leaf (needed by on-region)
        free look on leaf (last used by region)
        run on-op on inner (requested)
        run look on inner (needed by on-region)
        run on-region on r2 (requested)
        free look on inner (last used by region)
        run on-op on top (requested)
        run look on top (needed by on-region)
        run on-region on r1 (requested)
        free look on top (last used by region)
        run write on top (requested)
    "#]]
    .assert_eq(&ops().run("on-op,on-region,write"));
}

#[test]
fn a_nested_unit_of_the_roots_kind_can_be_chosen() {
    expect![[r#"
        run on-op on inner (requested)
    "#]]
    .assert_eq(&ops().run("op<only=inner>(on-op)"));
}

#[test]
fn nesting_has_a_limit() {
    let nest = |depth| {
        (0..depth).fold(Op("op", vec![]), |op, _| {
            Op("op", vec![Region("r", vec![op])])
        })
    };
    let run = |depth| {
        let mut manager = Manager::new(nest(depth));
        manager
            .add(transform("on-op", "", |_: &mut Op, _| Ok(true)))
            .unwrap();
        manager.run("on-op").map(|outcome| outcome.runs)
    };
    assert_eq!(run(128), Ok(129));
    assert!(
        run(129)
            .unwrap_err()
            .message()
            .contains("deeper than the limit of 256")
    );
}

struct Program(Vec<Function>, Vec<Global>);
struct Global;

impl Unit for Global {
    const KIND: &str = "global";
    fn print(&self) -> Option<String> {
        Some(String::new())
    }
}

impl Unit for Program {
    const KIND: &str = "program";
    fn children() -> Option<Children<Self>> {
        let functions = Children::slice(|program: &mut Self| &mut program.0);
        Some(functions.and(Children::slice(|program: &mut Self| &mut program.1)))
    }
}

#[test]
fn each_kind_of_children_has_its_own_walks() {
    let passes = [
        bump("a", ""),
        transform("g", "", |_: &mut Global, _| Ok(false)),
        analysis::<Global>("constant", ""),
        rest("fold", "needs constant"),
    ];
    let mut rig = Rig::new(Program(vec![function("f", 1)], vec![Global]), passes);
    let mut plan = |text| {
        rig.manager
            .plan(text)
            .map_or_else(|error| error.to_string(), |plan| plan.text)
    };
    let texts = [
        "a,a,g,a",
        "fixpoint(a,g)",
        "run(g,a)",
        "global(a)",
        "fold",
        "bottom-up(a)",
    ];
    expect![[r#"
        function(a,a),global(g),function(a)
        fixpoint(function(a),global(g))
        run(g,a)
        `a` runs on a function, so it cannot run inside `global(...)`
        pass `fold` failed: its edge to `constant` is not allowed: its units lie in another branch; read them through an analysis of a unit above both
        `bottom-up` follows a call graph, but `a` runs on a function, which has none; an IR states it with `Children::referring`
          bottom-up(a)
          ^^^^^^^^^"#]].assert_eq(&texts.map(&mut plan).join("\n"));
}

struct Machine(i64);
struct Code(i64);

impl Unit for Machine {
    const KIND: &str = "machine";
    fn print(&self) -> Option<String> {
        Some(self.0.to_string())
    }
}

impl Unit for Code {
    const KIND: &str = "code";
}

struct Lower<From, To>(fn(&mut From) -> To, &'static str);

impl<From: Unit, To: Unit> Lowering for Lower<From, To> {
    type From = From;
    type To = To;
    fn declare(&self, deps: &mut Deps) {
        toy::declare(self.1)(deps);
    }
    fn run(&self, unit: &mut From, _: &mut Context) -> Result<To> {
        Ok(self.0(unit))
    }
}

fn back_end(select: Definition) -> Rig {
    let link = transform("link", "needs encode", |_: &mut toy::Module, cx| {
        let code = cx.lowered::<Code>()?.into_iter();
        let code = Vec::from_iter(code.map(|(name, code)| format!("{name} = {}", code.0)));
        cx.shared::<toy::Log>()?.push(code.join(", "));
        Ok(false)
    });
    let passes = [
        select,
        Definition::lowering(
            "encode",
            Lower(|machine: &mut Machine| Code(machine.0), "pure"),
        ),
        analysis::<Machine>("live", ""),
        analysis::<toy::Module>("symbols", ""),
        look("uses", ""),
        bump("bump", ""),
        link,
        transform(
            "allocate",
            "needs live, needs symbols, pure",
            |machine: &mut Machine, _| {
                machine.0 += 100;
                Ok(true)
            },
        ),
    ];
    Rig::new(toy::module(), passes)
}

/// It leaves a function without a name, as `std::mem::take` would.
fn consuming() -> Definition {
    let select = |source: &mut Function| Machine(std::mem::replace(source, function("", 0)).value);
    Definition::lowering("select", Lower(select, "needs uses"))
}

#[test]
fn each_function_is_lowered_to_the_end_before_the_next_starts() {
    expect![[r#"
        run symbols on m (needed by allocate)
        run uses on f (needed by select)
        run select on f (needed by allocate)
        free uses on f (lowered by select)
        free function on f (lowered by select)
        run live on f (needed by allocate)
        run allocate on f (requested)
        invalidate live on f (changed by allocate)
        free live on f (changed by allocate)
        run encode on f (requested)
        free machine on f (lowered by encode)
        run uses on g (needed by select)
        run select on g (needed by allocate)
        free uses on g (lowered by select)
        free function on g (lowered by select)
        run live on g (needed by allocate)
        run allocate on g (requested)
        invalidate live on g (changed by allocate)
        free live on g (changed by allocate)
        run encode on g (requested)
        free machine on g (lowered by encode)
        free symbols on m (last used by function)
        run link on m (requested)
        f = 103, g = 100
    "#]]
    .assert_eq(&back_end(consuming()).run("allocate,encode,link"));
}

#[test]
fn a_later_run_goes_on_with_the_lowered_units() {
    let mut rig = back_end(consuming());
    rig.run("select");
    let runs = ["live", "bump", "link", "allocate"].map(|text| rig.run(text));
    expect![[r#"
        run live on f (requested)
        free live on f (last used by live)
        run live on g (requested)
        free live on g (last used by live)

        Plan: `bump` runs on a function, which `select` has taken apart; run it earlier, or have that lowering declare `keeps_source`

        run encode on f (needed by link)
        free machine on f (lowered by encode)
        run encode on g (needed by link)
        free machine on g (lowered by encode)
        run link on m (requested)
        f = 3, g = 0

        Plan: `uses` runs on a function, which `select` has taken apart; run it earlier, or have that lowering declare `keeps_source`
    "#]].assert_eq(&runs.join("\n"));
}

#[test]
fn a_kept_source_is_lowered_again_only_where_it_was_edited() {
    let select = Lower(
        |source: &mut Function| Machine(source.value),
        "keeps-source, pure",
    );
    let mut rig = back_end(Definition::parallel_lowering("select", select));
    rig.run("select,allocate,encode,link");
    rig.manager
        .edit("g", |g: &mut Function| g.value = 7)
        .unwrap();
    // `symbols` has no fingerprint, so its readers go with it.
    assert_eq!(
        rig.run("select,allocate,encode")
            .matches("run select")
            .count(),
        2
    );
    rig.run("select,encode");
    rig.manager
        .edit("g", |g: &mut Function| g.value = 8)
        .unwrap();
    expect![[r#"
        skip select on f (up to date)
        run select on g (requested), after the edit of g
        run encode on g (requested), after the edit of g
        free machine on g (lowered by encode)
        run link on m (requested), after the edit of g
        f = 3, g = 8
    "#]]
    .assert_eq(&rig.run("select,encode,link"));
}

#[test]
fn the_root_can_be_kept_beside_its_lowering() {
    let select = Lower(
        |module: &mut toy::Module| Machine(module.0[0].value),
        "keeps-source",
    );
    let mut rig = back_end(Definition::lowering("select", select));
    for value in [1, 2] {
        rig.manager
            .edit("f", |f: &mut Function| f.value = value)
            .unwrap();
        rig.manager.run("bump,allocate,encode").unwrap();
        assert_eq!(rig.manager.lowered::<Code>()[0].1.0, value + 101);
        assert_eq!(rig.manager.query_text("uses", Some("f")).unwrap().len(), 1);
    }
}

#[test]
fn a_lowering_that_changes_a_kept_source_is_caught() {
    let select = Lower(
        |source: &mut Function| Machine(std::mem::take(&mut source.value)),
        "keeps-source",
    );
    let mut rig = back_end(Definition::lowering("select", select));
    let error = rig.manager.set_checking(true).run("select").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::FalseClaim);
}

#[test]
fn an_edit_names_what_it_cannot_find_and_survives_a_panic() {
    let mut rig = Rig::new(toy::module(), [look("uses", "")]);
    rig.manager.set_retention(Retention::Keep(usize::MAX));
    rig.run("uses");
    let missing = rig.manager.edit("h", |_: &mut Function| ()).unwrap_err();
    assert_eq!(missing.message(), "there is no function called `h`");
    let panicked = rig.manager.edit("f", |f: &mut Function| {
        f.name = "renamed".into();
        panic!("half done")
    });
    assert_eq!(panicked.unwrap_err().kind(), ErrorKind::Panic);
    expect![[r#"
        invalidate uses on f (edited by the caller), after the edit of f
        free uses on f (edited by the caller)
        run uses on renamed (requested), after the edit of f
    "#]]
    .assert_eq(&rig.run("uses"));
}

#[test]
fn a_lowered_unit_may_nest_in_itself() {
    let select = |_: &mut Function| Op("top", vec![Region("r", vec![Op("leaf", vec![])])]);
    let passes = [
        Definition::lowering("select", Lower(select, "")),
        Definition::lowering("encode", Lower(|_: &mut Op| Code(0), "")),
        transform("on-op", "", |_: &mut Op, _| Ok(true)),
    ];
    let mut rig = Rig::new(toy::Module(vec![function("f", 0)]), passes);
    expect![[r#"
        run select on f (needed by on-op)
        free function on f (lowered by select)
        run on-op on leaf (requested)
        run on-op on top (requested)
        run encode on top (requested)
        free op on top (lowered by encode)
    "#]]
    .assert_eq(&rig.run("on-op,encode"));
}

#[test]
fn a_touched_child_is_told_from_another_kind_with_its_identity() {
    let change = transform(
        "change",
        "may-need uses, may-need constant",
        |program: &mut Program, cx| {
            type Uses = toy::Look<Function>;
            cx.query_named::<Uses, String>("uses", &program.0[0])?;
            program.0[0].value = 2;
            cx.touched(&program.0[0]);
            cx.query_named::<toy::Look<Global>, String>("constant", &program.1[0])?;
            assert_eq!(cx.query_named::<Uses, String>("uses", &program.0[0])?, "2");
            Ok(true)
        },
    );
    let passes = [change, look("uses", ""), analysis::<Global>("constant", "")];
    let mut rig = Rig::new(Program(vec![function("global", 1)], vec![Global]), passes);
    rig.manager.run("change").unwrap();
}

/// A package holds procedures and variables. Both hold functions, and a procedure holds packages too.
struct Package(Vec<Procedure>, Vec<Variable>);
struct Procedure(Vec<Function>, Vec<Package>);
struct Variable(Vec<Function>);

macro_rules! holds {
    ($unit:ident $kind:literal $first:tt $($second:tt)?) => {
        impl Unit for $unit {
            const KIND: &str = $kind;
            fn children() -> Option<Children<Self>> {
                let first = Children::slice(|unit: &mut Self| &mut unit.$first);
                Some(first$(.and(Children::slice(|unit: &mut Self| &mut unit.$second)))?)
            }
            fn print(&self) -> Option<String> {
                Some($kind.into())
            }
        }
    };
}
holds!(Package "package" 0 1);
holds!(Procedure "procedure" 0 1);
holds!(Variable "variable" 0);

#[test]
fn a_need_of_a_unit_that_is_not_above_is_refused() {
    let inner = Package(vec![], vec![Variable(vec![function("init", 0)])]);
    let package = Package(
        vec![Procedure(vec![function("body", 0)], vec![inner])],
        vec![],
    );
    let passes = [
        analysis::<Procedure>("frame", ""),
        look("slots", "borrows frame"),
        bump("any", ""),
    ];
    let mut rig = Rig::new(package, passes);
    expect![[r#"
        Plan: `slots` needs `frame` of the procedure around its function, but there is none in `package/package/variable/function`; write `procedure(slots)` to leave such units out

        run frame on procedure (needed by slots)
        run slots on body (requested)
        free slots on body (last used by slots)
        free frame on procedure (last used by function)

        run any on init (requested)
        run any on body (requested)
    "#]].assert_eq(
        &["slots", "procedure(slots)", "any"]
            .map(|text| rig.run(text))
            .join("\n"),
    );
}

#[test]
fn a_linker_never_gets_a_part_of_the_program() {
    let fails = |source: &mut Function| Machine(100 / source.value);
    let mut rig = back_end(Definition::lowering("select", Lower(fails, "")));
    let mut error = |text| rig.manager.run(text).unwrap_err().to_string();
    let mut errors = ["function<only=f>(select),link", "select,encode", "link"]
        .map(&mut error)
        .to_vec();
    errors.push(
        rig.manager
            .edit("f", |_: &mut Function| ())
            .unwrap_err()
            .to_string(),
    );
    expect![[r#"
        `select` takes its units apart, so it must run on all of them; leave out `only` and `except`, or have it declare `keeps_source`
        pass `select` panicked on `g`: attempt to divide by zero
        `g` has no code: it was edited or added since the others were lowered, or a lowering failed; only one that declares `keeps_source` can run again
        a lowering has taken `f` apart; to edit it, have that lowering declare `keeps_source`"#]].assert_eq(&errors.join("\n"));
}

#[test]
fn units_that_were_taken_apart_are_known_by_their_identity() {
    let remove = |select| {
        let mut rig = back_end(select);
        let first = |module: &mut toy::Module, _: &mut Context| Ok(module.0.drain(..1).count() > 0);
        rig.manager.add(transform("remove", "", first)).unwrap();
        rig.manager
            .run("select,remove,link")
            .map(|_| rig.log.take().lines().last().unwrap().to_owned())
    };
    let named = Lower(|source: &mut Function| Machine(source.value), "");
    assert_eq!(
        remove(Definition::lowering("select", named)).unwrap(),
        "g = 0"
    );
    assert!(
        remove(consuming())
            .unwrap_err()
            .message()
            .contains("leave each unit its name")
    );
}

#[test]
fn a_later_link_takes_the_code_as_an_earlier_run_left_it() {
    let select = Lower(
        |source: &mut Function| Machine(source.value),
        "keeps-source",
    );
    let mut rig = back_end(Definition::lowering("select", select));
    rig.run("select,allocate,encode");
    assert_eq!(
        rig.run("link"),
        "run link on m (requested)\nf = 103, g = 100\n"
    );
}

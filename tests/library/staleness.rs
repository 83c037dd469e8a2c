//! No pass reads a result that an earlier one has broken, and the right pass gets the blame.

use expect_test::expect;
use passdag::*;

use crate::toy::*;

/// `profile` breaks the module's `purity`, and `dce` logs the `purity` that it reads.
fn rig() -> Rig {
    let dce = |name, declarations| {
        transform(name, declarations, |_: &mut Function, cx| {
            let purity = cx.get_named::<Look<Module>, String>("purity")?;
            let values: String = purity.chars().filter(char::is_ascii_digit).collect();
            cx.print(values);
            Ok(false)
        })
    };
    let passes = [
        analysis::<Module>("purity", ""),
        shrink("profile", ""),
        shrink("gentle", "preserves purity"),
        dce("dce", "needs purity"),
        dce("dce-needing", "needs profile, needs purity"),
        transform("walker", "walks profile;dce", |module: &mut Module, cx| {
            module
                .0
                .iter_mut()
                .try_for_each(|f| cx.walk(0, f).map(drop))?;
            Ok(false)
        }),
    ];
    Rig::new(module(), passes)
}

/// The plan, and the values of `f` and `g` in each `purity` that was read.
fn reads(pipeline: &str) -> String {
    let (mut rig, seen) = (rig(), Log::default());
    let sink = seen.clone();
    rig.manager.set_checking(true).set_sink(move |message| {
        let Message::Printed(text) = message else {
            unreachable!()
        };
        sink.push(text);
    });
    let plan = rig.manager.plan(pipeline).unwrap().text;
    match rig.manager.run(pipeline) {
        Ok(_) => format!("{plan}: {}\n", seen.take().trim().replace('\n', " ")),
        Err(error) => format!("{plan}: {:?}: {error}\n", error.kind()),
    }
}

#[test]
fn a_walk_is_split_where_a_later_pass_needs_what_an_earlier_one_may_drop() {
    let pipelines = [
        "profile,dce",
        "dce,profile",
        "function(profile),function(dce)",
        "dce-needing",
        "fixpoint(dce,profile)",
        "run(dce,profile,dce-needing)",
    ];
    expect![[r#"
        function(profile),function(dce): 20 20
        function(dce,profile): 30 30
        function(profile),function(dce): 20 20
        function(dce-needing): 20 20
        fixpoint(function(dce,profile)): 30 30 20 20 10 10 00 00
        run(dce,profile,dce-needing): 30 30 20 20
    "#]]
    .assert_eq(&pipelines.map(reads).concat());
}

#[test]
fn a_walk_is_not_split_where_the_result_is_preserved() {
    let plan = rig().manager.plan("gentle,dce").unwrap();
    assert_eq!(plan.text, "function(gentle,dce)");
}

#[test]
fn written_nesting_is_kept_and_checking_finds_the_stale_read() {
    let pipelines = [
        "function(profile,dce)",
        "function(fixpoint(dce,profile))",
        "walker",
        "function<only=g>(profile,dce)",
    ];
    expect![[r#"
        function(profile,dce): FalseClaim: pass `dce` failed: it read a stale `purity` of `m`, which `profile` had broken earlier in the same walk; put them in separate groups
        function(fixpoint(dce,profile)): FalseClaim: pass `dce` failed: it read a stale `purity` of `m`, which `profile` had broken earlier in the same walk; put them in separate groups
        walker: FalseClaim: pass `dce` failed: it read a stale `purity` of `m`, which `profile` had broken earlier in the same walk; put them in separate groups
        function<only=g>(profile,dce): 30
    "#]].assert_eq(&pipelines.map(reads).concat());
}

#[test]
fn a_query_after_touched_sees_the_change() {
    let inline = transform("inline", "may-need a", |module: &mut Module, cx| {
        for value in [7, 8] {
            let f = &mut module.0[0];
            cx.query_named::<Look<Function>, String>("a", f)?;
            f.value = value;
            cx.touched(f);
            let fresh = cx.query_named::<Look<Function>, String>("a", f)?;
            assert_eq!(*fresh, value.to_string());
        }
        Ok(true)
    });
    let mut rig = Rig::new(module(), [look("a", ""), inline]);
    assert_eq!(rig.manager.run("inline").unwrap().runs, 4);
}

fn claiming(name: &'static str) -> Rig {
    let claims = transform("claims", "", move |function: &mut Function, cx| {
        function.value += 1;
        cx.preserved(name);
        Ok(true)
    });
    let mut rig = Rig::new(module(), [analysis::<Module>("summary", ""), claims]);
    let log = rig.log.clone();
    rig.manager.set_retention(Retention::Keep(usize::MAX));
    rig.manager.set_sink(move |message| match message {
        Message::Diagnostic {
            severity,
            pass,
            unit,
            text,
            ..
        } => {
            log.push(format!("{severity} of {pass} on {unit}: {text}"));
        }
        other => panic!("{other:?}"),
    });
    rig.run("summary");
    rig
}

#[test]
fn a_claim_made_while_running_holds_for_the_parent() {
    expect![[r#"
        run claims on f (requested)
        run claims on g (requested)
    "#]]
    .assert_eq(&claiming("summary").run("claims,summary"));
}

#[test]
fn a_claim_for_an_unknown_name_warns_once_and_fails_a_check() {
    expect![[r#"
        run claims on f (requested)
        warning of claims on f: it claims "preserves sumary", but no pass or set has that name; did you mean `summary`?
        run claims on g (requested)
        invalidate summary on m (child changed by claims)
        free summary on m (child changed by claims)
    "#]].assert_eq(&claiming("sumary").run("claims"));
    let error = (claiming("sumary").manager.set_checking(true).run("claims")).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::FalseClaim);
}

#[test]
fn what_a_walked_body_breaks_is_dropped_and_charged_to_it() {
    let walker = transform(
        "walker",
        "walks change, preserves summary",
        |m: &mut Module, cx| cx.walk(0, &mut m.0[0]).map(|_| false),
    );
    let passes = [
        analysis::<Module>("summary", ""),
        bump("change", ""),
        walker,
    ];
    let mut rig = Rig::new(module(), passes);
    rig.manager.set_retention(Retention::Keep(usize::MAX));
    expect![[r#"
        run summary on m (requested)
        run walker on m (requested)
        run change on f (part of walker)
        invalidate summary on m (child changed by change)
        free summary on m (child changed by change)
    "#]]
    .assert_eq(&rig.run("summary,walker"));
}

/// Finds a function with a negative value invalid.
struct Verifier;

impl Instrument for Verifier {
    fn after(&mut self, site: &Site<'_>, _: bool) -> Result<()> {
        match site.unit.downcast::<Function>() {
            Some(function) if function.value < 0 => Err("invalid IR".into()),
            _ => Ok(()),
        }
    }
    fn before_body(&mut self, site: &Site<'_>) -> Result<()> {
        self.after(site, true)
    }
}

#[test]
fn the_pass_that_changed_a_child_before_its_walk_gets_the_blame() {
    let events = |is_foreign: bool| {
        let walker = transform("walker", "walks first", move |module: &mut Module, cx| {
            module.0[0].value = -1;
            if is_foreign {
                cx.enter_foreign(Foreign::new("inline", Role::Transform), module)?;
                cx.leave_foreign(true, module)?;
            }
            cx.walk(0, &mut module.0[0])
        });
        let mut rig = Rig::new(
            Module(vec![function("f", 0)]),
            [look("a", ""), rest("first", ""), walker],
        );
        rig.manager
            .instrument(Verifier)
            .set_retention(Retention::Keep(usize::MAX));
        rig.run("a");
        rig.run("walker")
    };
    expect![[r#"
        run walker on m (requested)
        invalidate a on f (changed by walker)
        free a on f (changed by walker)
        fail walker on m (requested)
        Failed: pass `walker` failed on `f`: invalid IR
        run walker on m (requested)
        run inline on m (part of walker)
        invalidate a on f (changed by inline)
        free a on f (changed by inline)
        fail walker on m (requested)
        Failed: pass `inline` failed on `f`: invalid IR
    "#]]
    .assert_eq(&[false, true].map(events).concat());
}

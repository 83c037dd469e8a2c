//! Safe code cannot make the manager read a result as another type, or after it is freed.

use std::panic::{AssertUnwindSafe, catch_unwind};

use expect_test::expect;
use passdag::*;

use crate::toy::*;

struct Pointer;
register!(producer Pointer, "pointer", "Leaves a reference");
impl Producer for Pointer {
    type Unit = Function;
    type Output<'h> = &'static u64;
    fn run(&self, _: &mut Function, _: &mut Scope<Self>) -> Result<(bool, &'static u64)> {
        Ok((false, &7))
    }
}

/// As an analysis its result lasts for ever, and as a producer it points into its heap.
struct Both;
impl Analysis for Both {
    type Unit = Function;
    type Output<'h> = &'static str;
    fn run(&self, _: &Function, _: &Scope<Self>) -> Result<&'static str> {
        Ok("")
    }
}
impl Producer for Both {
    type Unit = Function;
    type Output<'h> = &'h str;
    fn run<'h>(&self, _: &mut Function, cx: &mut Scope<'h, Self>) -> Result<(bool, &'h str)> {
        Ok((false, cx.heap().alloc_str("in the heap")))
    }
}

#[test]
fn one_name_cannot_have_two_result_types_or_roles() {
    let mut rig = Rig::flat([]);
    rig.manager.retain::<Pointer>().unwrap();
    let others = [Definition::producer("pointer", Both), look("pointer", "")];
    expect![[r#"
        Plan: the name `pointer` has two result types; give one of the passes another name
        Plan: the name `pointer` has two roles; give one of the passes another name
    "#]]
    .assert_eq(&others.map(|other| rig.run(Pipeline::from(other))).concat());
    assert!(rig.manager.cached::<Pointer>().is_empty());
}

#[test]
fn a_producers_result_cannot_be_read_as_that_of_an_analysis() {
    let keeps = transform("keeps", "needs both", |_: &mut Function, cx| {
        cx.get_named::<Both, &'static str>("both").map(|_| false)
    });
    let mut rig = Rig::flat([Definition::producer("both", Both), keeps]);
    let error = rig.manager.run("keeps").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Undeclared);
}

#[test]
fn an_observer_that_panics_leaves_no_result_half_freed() {
    let passes = [
        look("lender", ""),
        look("borrower", "borrows lender"),
        bump("change", ""),
    ];
    let mut rig = Rig::flat(passes);
    let mut armed = true;
    rig.manager
        .set_retention(Retention::Keep(usize::MAX))
        .observe(move |event| {
            assert!(event.kind != EventKind::Invalidate || !std::mem::take(&mut armed));
        });
    let run = AssertUnwindSafe(|| rig.manager.run("borrower,change"));
    assert!(catch_unwind(run).is_err());
    rig.manager.run("change,borrower").unwrap();
    assert_eq!(rig.manager.stats().live_heaps, 2);
}

scoped_tls::scoped_thread_local!(static OUTER: Context);

#[test]
fn a_nested_pass_cannot_use_the_context_of_the_one_that_asked_for_it() {
    struct Pries;
    impl Analysis for Pries {
        type Unit = Function;
        type Output<'h> = ();
        fn run(&self, _: &Function, _: &Scope<Self>) -> Result<()> {
            let new = function("new", 0);
            OUTER.with(|outer| outer.query_named::<Self, ()>("pries", &new).copied())
        }
    }
    let asks = transform("asks", "may-need pries", |module: &mut Module, cx| {
        let ask = || {
            cx.query_named::<Pries, ()>("pries", &module.0[0])
                .map(|()| false)
        };
        OUTER.set(cx, ask)
    });
    let mut rig = Rig::new(module(), [Definition::analysis("pries", Pries), asks]);
    expect!["pass `pries` panicked on `f`: a nested pass used this context"]
        .assert_eq(&rig.manager.run("asks").unwrap_err().to_string());
}

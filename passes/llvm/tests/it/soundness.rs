//! Safe code that tries to corrupt memory gets an error or a panic.
#![forbid(unsafe_code)]

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use passdag::{Context, ErrorKind, Instrument, Manager, Result, Site, Transform, register};
use passdag_llvm::{Format, Function, Language, Module, Source, Target, set_options};

use super::{SUM, module, text_of};

const DEAD: &str = "define internal i32 @a_rather_long_dead_function() {\n ret i32 1\n}";
const LIVE: &str = "define i32 @g() {\n ret i32 2\n}";
/// The phi lacks a value for one predecessor, on which `simplifycfg` crashes.
const INVALID: &str = "define i32 @f(i1 %c) {\n br i1 %c, label %a, label %b\na:\n br label %b\nb:\n %p = phi i32 [1, %a]\n ret i32 %p\n}";

fn first(module: &mut Module) -> &mut Function {
    module.functions_mut().next().unwrap()
}

#[track_caller]
fn assert_refused(function: &Function) {
    let uses: [fn(&Function); 6] = [
        |function| _ = function.name(),
        |function| _ = function.raw(),
        |function| _ = function.to_string(),
        |function| _ = function.hash(),
        |function| _ = function.extract(),
        |function| _ = function.flow_graph(),
    ];
    for use_it in uses {
        let panic = catch_unwind(AssertUnwindSafe(|| use_it(function))).unwrap_err();
        assert!(panic.downcast_ref::<&str>().unwrap().contains("mem::swap"));
    }
}

#[test]
fn a_function_swapped_into_another_module_panics() {
    let (mut a, mut b) = (module(DEAD), module(LIVE));
    std::mem::swap(first(&mut a), first(&mut b));
    assert_refused(&b.functions()[0]);
    let mut manager = Manager::new(a);
    manager.run("globaldce").unwrap();
    assert_eq!(manager.root::<Module>().unwrap().functions().len(), 0);
    assert_refused(&b.functions()[0]);
    b.edited();
    assert_eq!(b.functions()[0].name(), "g");
}

/// The allocator gives a new list the address of the one that was just dropped.
#[test]
fn a_swapped_function_stays_refused_at_its_old_address() {
    let (mut a, mut b) = (module(LIVE), module(LIVE));
    std::mem::swap(first(&mut a), first(&mut b));
    for _ in 0..8 {
        a.edited();
        std::mem::swap(first(&mut a), first(&mut b));
        assert_refused(&a.functions()[0]);
        std::mem::swap(first(&mut a), first(&mut b));
    }
}

thread_local! {
    static OTHER: RefCell<Option<Module>> = const { RefCell::new(None) };
}

struct Steal;
register!(transform Steal, "steal", "Swaps the function with one of another module");
impl Transform for Steal {
    type Unit = Function;
    fn run(&self, function: &mut Function, _: &mut Context) -> Result<bool> {
        OTHER.with_borrow_mut(|other| std::mem::swap(function, first(other.as_mut().unwrap())));
        Ok(true)
    }
}

#[test]
fn a_pass_cannot_keep_the_function_that_a_walk_lends_it() {
    for walk in ["function(steal,gvn)", "cgscc(inline,function(steal,gvn))"] {
        OTHER.set(Some(module(LIVE)));
        let mut manager = Manager::new(module(SUM));
        let ran = catch_unwind(AssertUnwindSafe(|| manager.run(walk).map(drop)));
        assert!(!matches!(ran, Ok(Ok(()))));
        drop(manager);
        assert_refused(&OTHER.take().unwrap().functions()[0]);
    }
}

struct Replace;
register!(transform Replace, "replace", "Puts another module in this one's place");
impl Transform for Replace {
    type Unit = Module;
    fn run(&self, old: &mut Module, _: &mut Context) -> Result<bool> {
        *old = module(&format!(
            "target triple = \"x86_64-unknown-linux-gnu\"\n{LIVE}"
        ));
        Ok(true)
    }
}

#[test]
fn a_pass_may_replace_the_whole_module() {
    let mut manager = Manager::new(module(SUM));
    manager.run("licm,rpo,replace,licm,reg-pressure").unwrap();
    assert!(text_of(&manager).contains("@g()"));
}

/// Panics when it is shown the module after `inline` has deleted a function.
struct PanicsLate;
impl Instrument for PanicsLate {
    fn after(&mut self, site: &Site<'_>, _: bool) -> Result<()> {
        assert!(!site.foreign || site.pass != "inline" || site.unit.name() != "caller");
        Ok(())
    }
}

#[test]
fn a_panic_in_an_instrument_leaves_no_deleted_function_listed() {
    let mut manager = Manager::new(module(
        &SUM.replace("define i32 @sum", "define internal i32 @sum"),
    ));
    manager.instrument(PanicsLate);
    assert_eq!(manager.run("inline").unwrap_err().kind(), ErrorKind::Panic);
    let functions = manager.root::<Module>().unwrap().functions();
    assert_eq!(format!("{functions:?}"), "[@caller]");
}

#[test]
fn invalid_ir_reaches_no_pass() {
    let error = Module::restore(INVALID.as_bytes(), "m", &Target::default()).unwrap_err();
    assert!(
        error.to_string().starts_with("m:6:2: invalid IR"),
        "{error}"
    );
    let checkpoint = format!("{INVALID}\0\0");
    let error = Module::resume(checkpoint.as_bytes(), "m", &Target::default()).unwrap_err();
    assert!(error.to_string().contains("invalid IR"), "{error}");

    let mut manager = Manager::new(Source::new("m", Language::Text, INVALID.into()));
    let error = manager.run("parse-ir,simplifycfg").unwrap_err();
    assert!(error.to_string().contains("invalid IR"), "{error}");

    let mut manager = Manager::new(module(SUM));
    let error = manager
        .run("function(trigger-verifier-error,gvn)")
        .unwrap_err();
    assert!(error.to_string().contains("left invalid IR"), "{error}");
    assert!(
        manager
            .root::<Module>()
            .unwrap()
            .to_bytes(Format::Object)
            .is_err()
    );
}

#[test]
fn a_checkpoint_cannot_give_attributes_that_do_not_fit() {
    let resume = |attributes: &str| {
        let checkpoint = format!("declare void @llvm.trap()\n{LIVE}\0{attributes}\0");
        Module::resume(checkpoint.as_bytes(), "m", &Target::default())
    };
    assert!(resume("declare ptr @for.llvm.trap(ptr nonnull)").is_err());
    let module = resume("declare ptr @x()\ndeclare ptr @for.g() cold").unwrap();
    assert!(!module.to_string().contains(" cold }"));
}

#[test]
fn an_extracted_function_is_valid_though_it_calls_an_ifunc() {
    let text = "@pick = ifunc void (), ptr @resolver\n\
                define void @f() {\n call void @pick()\n ret void\n}\n\
                define ptr @resolver() {\n ret ptr @f\n}";
    let bitcode = module(text).functions()[0].extract();
    let copy = Module::restore(&bitcode, "m", &Target::default()).unwrap();
    assert!(copy.to_string().contains("declare void @pick()"));
}

#[test]
fn options_cannot_change_under_a_module_of_any_thread() {
    let _module = module(LIVE);
    let set = || {
        set_options(&["-inline-threshold=1"])
            .unwrap_err()
            .to_string()
    };
    for error in [set(), std::thread::spawn(set).join().unwrap()] {
        assert!(error.contains("while a module exists"), "{error}");
    }
}

#[test]
fn passes_that_would_surely_crash_are_refused() {
    for (pass, reason) in [
        ("machine-cse", "machine code"),
        (
            "function(machine-function(no-op-machine-function))",
            "machine code",
        ),
        ("free-machine-function", "machine code"),
        ("cgscc(function(require<gc-function>))", "machine code"),
        ("ctx-prof-flatten-prethinlink", "-use-ctx-profile"),
        ("print<ir2vec>", "-ir2vec-vocab-path"),
    ] {
        let error = Manager::new(module(SUM)).run(pass).unwrap_err();
        assert!(error.to_string().contains(reason), "{error}");
    }
}

#[test]
fn a_writer_may_panic() {
    struct Panics;
    impl std::io::Write for Panics {
        fn write(&mut self, _: &[u8]) -> std::io::Result<usize> {
            panic!("on purpose")
        }
        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    let module = module(LIVE);
    assert!(catch_unwind(AssertUnwindSafe(|| module.write(Format::Text, &mut Panics))).is_err());
}

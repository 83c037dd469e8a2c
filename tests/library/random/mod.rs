//! Random DAGs, edges, changes and failures, against two naive models.
//!
//! `PASSDAG_TEST_SEEDS` sets how many cases each test tries.

mod predict;
mod replay;
mod world;

use passdag::{EventKind, Retention, Skipping};
use world::{Case, Entry, Shape};

fn cases(shape: Shape) -> impl Iterator<Item = Case> {
    let seeds = std::env::var("PASSDAG_TEST_SEEDS").map_or(400, |text| text.parse().unwrap());
    (0..seeds).map(move |seed| Case::generate(seed, shape))
}

#[test]
fn flat_pipelines_give_exactly_the_predicted_events() {
    let mut frees = 0;
    for case in cases(Shape::Flat) {
        let trace = case.run(|_| {});
        assert_eq!(trace.lines(), predict::events(&case), "{case}");
        frees += trace.count(EventKind::Free);
    }
    assert!(frees > 0);
}

#[test]
fn nothing_stale_is_read_and_nothing_needless_runs() {
    let (mut failures, mut skips) = (0, 0);
    for case in cases(Shape::Nested) {
        let trace = case.run(|_| {});
        if let Err(fault) = replay::check(&case, &trace) {
            panic!("{fault}\n{case}\n{}", trace.lines().join("\n"));
        }
        failures += trace.count(EventKind::Fail);
        skips += trace.count(EventKind::Skip);
    }
    assert!(failures > 0 && skips > 0);
}

#[test]
fn a_parents_result_is_fresh_or_else_the_check_says_so() {
    let (mut inferred, mut caught) = (0, 0);
    for case in cases(Shape::Nested) {
        let is_stale = case.run(|_| {}).lines().contains(&world::STALE.into());
        assert!(!is_stale || case.has_written_nesting(), "{case}");
        if is_stale {
            let checked = case.run(|manager| _ = manager.set_checking(true));
            assert!(checked.result.is_err(), "{case}");
            caught += usize::from(finds_a_stale_read(&checked));
        }
        inferred += usize::from(!case.has_written_nesting());
    }
    assert!(inferred > 0 && (caught > 0 || inferred < 50));
}

fn finds_a_stale_read(trace: &world::Trace) -> bool {
    (trace.result.as_ref()).is_err_and(|error| error.message().starts_with("it read a stale"))
}

#[test]
fn one_thread_and_four_agree() {
    let mut on_other_threads = 0;
    for case in cases(Shape::Nested) {
        let serial = case.run(|_| {});
        let parallel = case.run(|manager| _ = manager.set_threads(4).unwrap());
        assert_eq!(serial.result, parallel.result, "{case}");
        // After a failure, other threads may have changed units that come later.
        let until_failure = |trace: &world::Trace| {
            let lines = trace.lines().into_iter();
            lines
                .take_while(|line| !line.starts_with("fail"))
                .collect::<Vec<_>>()
        };
        assert_eq!(until_failure(&serial), until_failure(&parallel), "{case}");
        if serial.result.is_ok() {
            assert_eq!(
                (serial.module, serial.stats),
                (parallel.module, parallel.stats),
                "{case}"
            );
        }
        let is_elsewhere =
            |entry: &&Entry| matches!(entry, Entry::Event(event) if event.thread > 0);
        on_other_threads += parallel.log.iter().filter(is_elsewhere).count();
    }
    assert!(on_other_threads > 0);
}

#[test]
fn skipping_keeping_and_checking_never_change_the_code() {
    for case in cases(Shape::Nested) {
        let plain = case.run(|_| {});
        let variants = [
            case.run(|manager| _ = manager.set_skipping(Skipping::Never)),
            case.run(|manager| _ = manager.set_retention(Retention::Keep(usize::MAX))),
            case.run(|manager| _ = manager.set_checking(true).set_pooling(false)),
        ];
        for (index, variant) in variants.iter().enumerate() {
            if case.has_written_nesting() && finds_a_stale_read(variant) {
                continue;
            }
            let expected = (&plain.module, &plain.result);
            assert_eq!(
                (&variant.module, &variant.result),
                expected,
                "variant {index} of {case}"
            );
        }
        // Freeing at the last use costs no recomputation.
        let runs = |trace: &world::Trace| {
            let runs = trace.events().filter(|event| event.kind == EventKind::Run);
            runs.map(ToString::to_string).collect::<Vec<_>>()
        };
        assert_eq!(runs(&plain), runs(&variants[1]), "{case}");
    }
}

#[test]
fn a_run_that_nobody_watches_does_the_same() {
    for case in cases(Shape::Nested).chain(cases(Shape::Flat)) {
        for retention in [Retention::LastUse, Retention::Keep(40)] {
            let [watched, unwatched] = [true, false].map(|watched| {
                let mut manager = case.manager();
                manager.set_retention(retention).set_sink(drop);
                if watched {
                    manager.observe(|_| {});
                }
                let outcomes = [(); 2].map(|()| manager.run(case.pipeline()));
                let states = case.specs.iter().map(|spec| manager.status(&spec.name));
                let states = (states.collect::<Vec<_>>(), manager.units());
                let module = manager.root::<world::Module>().cloned();
                (outcomes, states, module, manager.stats())
            });
            assert_eq!(watched, unwatched, "{case}");
        }
    }
}

#[test]
fn a_printed_pipeline_gives_the_same_plan() {
    for case in cases(Shape::Nested) {
        let mut manager = case.manager();
        let plan = manager.plan(case.pipeline()).unwrap();
        assert_eq!(manager.plan(&plan.text).unwrap(), plan, "{case}");
    }
}

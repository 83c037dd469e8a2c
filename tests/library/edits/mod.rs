//! Random edits, queries and pipelines on one long-lived manager. Each result must equal the
//! oracle's, and each pipeline must do what it does in a fresh manager, on one thread and on four.
//!
//! `PASSDAG_TEST_SEEDS` sets how many cases are tried.

mod oracle;
pub mod world;

use std::cell::RefCell;
use std::rc::Rc;

use fastrand::Rng;
use passdag::{Cause, EventKind, Manager, Message, Retention, Skipping};
use world::*;

#[test]
fn after_any_edits_results_are_those_of_a_fresh_manager() {
    let seeds = std::env::var("PASSDAG_TEST_SEEDS").map_or(100, |text| text.parse().unwrap());
    let first = std::env::var("PASSDAG_TEST_FIRST_SEED").map_or(0, |text| text.parse().unwrap());
    let mut all = String::new();
    // These found faults that none of the first cases does.
    let rare = [224, 356, 598, 1180].into_iter().filter(|_| seeds >= 50);
    for seed in (first..first + seeds).chain(rare) {
        let [serial, parallel] = [1, 4].map(|threads| session(seed, threads));
        assert_eq!(serial, parallel, "seed {seed}");
        all += &serial.concat();
    }
    for sign in [
        "up to date",
        "an input changed",
        "calls changed",
        "(idle)",
        "after the edit of",
    ] {
        assert!(seeds < 50 || all.contains(sign), "no case led to `{sign}`");
    }
}

struct Session {
    rng: Rng,
    specs: Specs,
    manager: Manager,
    /// The steps so far, and their events.
    log: Rc<RefCell<Vec<String>>>,
    messages: Rc<RefCell<Vec<Message>>>,
}

/// Prints the case if a check fails.
impl Drop for Session {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let specs = NAMES.iter().zip(self.specs.iter());
            specs.for_each(|(name, spec)| eprintln!("{name}: {spec:?}"));
            eprintln!("{}", self.log.borrow().join("\n"));
        }
    }
}

fn session(seed: u64, threads: usize) -> Vec<String> {
    let mut rng = Rng::with_seed(seed);
    let specs = random_specs(&mut rng);
    SPECS.set(specs.clone());
    let module = Module {
        body: body(&mut rng, "m", 0),
        globals: vec![Global(body(&mut rng, "g", 0))],
        functions: (0..rng.usize(..8)).map(|n| function(&mut rng, n)).collect(),
    };
    let (mut manager, messages) = manager(module);
    manager.set_threads(threads).unwrap().set_pooling(false);
    let retention = [
        Retention::LastUse,
        Retention::Keep(usize::MAX),
        Retention::Keep(100),
    ];
    manager.set_retention(retention[rng.usize(..4) % 3]);
    let log = Rc::new(RefCell::new(vec![format!(
        "seed {seed} on {threads} threads"
    )]));
    let events = log.clone();
    manager.observe(move |event| {
        if event.kind != EventKind::Finish && event.cause != Cause::Released {
            events.borrow_mut().push(format!("  {event}"));
        }
    });
    let mut session = Session {
        rng,
        specs,
        manager,
        log,
        messages,
    };
    // A lone `m-link` would take the units as `m-allocate` has left them in an earlier run.
    let ends = [
        [
            "m-allocate,m-encode",
            "m-select,m-allocate,m-link",
            "m-allocate,m15!,m-encode",
        ],
        ["m-link", "m-encode", "m-select,m15!,m-link"],
    ];
    let ends = ends[session.rng.usize(..2)];
    let pipelines = [(); 2].map(|()| pipeline(&mut session.rng, &ends));
    let favourites = [(); 3].map(|()| session.rng.usize(..ANALYSES));
    for _ in 0..24 {
        let choice = session.rng.usize(..6);
        match session.rng.u8(..10) {
            0..4 => session.edit(),
            4..6 => session.run(&pipelines[choice % 2]),
            _ => session.query(favourites[choice % 3]),
        }
    }
    session.manager.finish().unwrap();
    assert_eq!(session.manager.stats().live_heaps, 0);
    session.log.take().split_off(1)
}

fn manager(module: Module) -> (Manager, Rc<RefCell<Vec<Message>>>) {
    let (mut manager, messages) = (Manager::new(module), Rc::<RefCell<Vec<_>>>::default());
    let sink = messages.clone();
    manager.set_sink(move |message| sink.borrow_mut().push(message));
    (manager, messages)
}

fn body(rng: &mut Rng, name: &str, depth: usize) -> Body {
    let inner = |n| Loop(body(&mut rng.fork(), &format!("{name}.{n}"), depth - 1));
    Body {
        loops: (0..depth.min(name.len() % 3 + hash(name) as usize % 2))
            .map(inner)
            .collect(),
        name: name.into(),
        fields: [rng.u64(..11), rng.u64(..11)],
        fuel: 3,
        calls: Vec::new(),
    }
}

fn calls(rng: &mut Rng) -> Vec<String> {
    (0..rng.usize(..3))
        .map(|_| format!("f{}", rng.usize(..8)))
        .collect()
}

fn function(rng: &mut Rng, number: usize) -> Function {
    let depth = rng.usize(..5).saturating_sub(2);
    let body = body(rng, &format!("f{number}"), depth);
    Function(Body {
        calls: calls(rng),
        ..body
    })
}

fn pipeline(rng: &mut Rng, ends: &[&str]) -> String {
    let in_functions = |rng: &mut Rng| {
        let passes =
            (0..ALLOCATE).filter(|&pass| matches!(LEVELS[pass], Level::Function | Level::Loop));
        let passes = Vec::from_iter(passes.chain([12, 13, 12, 13]));
        Vec::from_iter((0..rng.usize(1..4)).map(|_| NAMES[passes[rng.usize(..passes.len())]]))
            .join(",")
    };
    let step = |rng: &mut Rng| match rng.u8(..10) {
        0 | 1 => format!("bottom-up({})", in_functions(rng)),
        2 => format!("top-down({})", in_functions(rng)),
        3 => format!("routine({})", in_functions(rng)),
        4 => format!("fixpoint({})", in_functions(rng)),
        5 => format!("routine<only=f1>({})", in_functions(rng)),
        _ => NAMES[rng.usize(..ALLOCATE).max(rng.usize(..ALLOCATE))].into(),
    };
    let mut steps = Vec::from_iter((0..rng.usize(1..4)).map(|_| step(rng)));
    steps.extend(ends.get(rng.usize(..6)).map(|&end| end.into()));
    steps.join(",")
}

impl Session {
    fn note(&self, step: String) {
        self.log.borrow_mut().push(step);
    }

    fn module(&self) -> &Module {
        self.manager.root().unwrap()
    }

    fn edit(&mut self) {
        let (mut rng, module) = (self.rng.fork(), self.module().clone());
        let (field, value, number) = (rng.usize(..2), rng.u64(..11), rng.usize(..8));
        let (name, choice) = (format!("f{number}"), rng.u8(..12));
        let place = module
            .functions
            .iter()
            .position(|function| function.0.name == name);
        let loops = oracle::units(&module, Level::Loop);
        self.note(format!("edit {choice} of {name}, in {module:?}"));
        let manager = &mut self.manager;
        let edited = match (choice, place) {
            (0, _) => manager.edit_children("m", |module: &mut Module, _| {
                module.body.fields[field] = value
            }),
            (1, _) => manager.edit("g", |global: &mut Global| global.0.fields[field] = value),
            (2, _) if !loops.is_empty() => {
                let name = &loops[rng.usize(..loops.len())].0.name;
                manager.edit(name, |inner: &mut Loop| inner.0.fields[field] = value)
            }
            (_, None) => manager.edit_children("m", |module: &mut Module, _| {
                let place = rng
                    .usize(..2 * module.functions.len() + 1)
                    .min(module.functions.len());
                module.functions.insert(place, function(&mut rng, number));
            }),
            (3, Some(place)) => manager.edit_children("m", |module: &mut Module, _| {
                drop(module.functions.remove(place))
            }),
            (4, Some(place)) => manager.edit_children("m", |module: &mut Module, edit| {
                module.functions[place] = function(&mut rng, number);
                edit.touched(&module.functions[place]);
            }),
            (5, Some(place)) => manager.edit_children("m", |module: &mut Module, _| {
                module.functions.swap(0, place)
            }),
            (6..9, _) => manager.edit(&name, |function: &mut Function| {
                function.0.calls = calls(&mut rng)
            }),
            _ => manager.edit(&name, |function: &mut Function| {
                function.0.fields[field] = value
            }),
        };
        edited.unwrap();
    }

    fn run(&mut self, pipeline: &str) {
        self.note(format!("run {pipeline}"));
        let (mut fresh, messages) = manager(self.module().clone());
        fresh.set_skipping(Skipping::Never).set_threads(1).unwrap();
        let plan = fresh.plan(pipeline).unwrap();
        assert_eq!(fresh.plan(&plan.text).unwrap(), plan);
        fresh.run(pipeline).unwrap();
        self.manager.run(pipeline).unwrap();
        assert_eq!(Some(self.module()), fresh.root());
        if !pipeline.ends_with("m-link") {
            assert_eq!(self.messages.take(), messages.take());
        }
        // A prerequisite that still holds is not run again, so only what `m-link` saw is compared.
        assert_eq!(self.messages.take().last(), messages.take().last());
        if pipeline.contains(",m-") {
            assert_eq!(self.manager.lowered::<Code>(), fresh.lowered());
        }
    }

    fn query(&mut self, analysis: usize) {
        let module = self.module().clone();
        let expected = oracle::results(&self.specs, &module);
        let check = |analysis: usize, unit: &str, value: u64| {
            assert_eq!(
                value,
                expected[&(analysis, unit.into())],
                "{} of {unit} in {module:?}",
                NAMES[analysis]
            );
        };
        for other in 0..ANALYSES {
            let cached = with_analysis!(other, P => self.manager.cached::<P>());
            cached
                .into_iter()
                .for_each(|(unit, &value)| check(other, unit, value));
        }
        let (units, choice) = (oracle::units(&module, LEVELS[analysis]), self.rng.u8(..8));
        self.note(format!("query {choice} of {}", NAMES[analysis]));
        match (choice, units.get(self.rng.usize(..8))) {
            (0..4, Some((Body { name, .. }, _))) => {
                self.note(format!("for {name}"));
                let value =
                    with_analysis!(analysis, P => *self.manager.query_on::<P>(name).unwrap());
                check(analysis, name, value);
            }
            (4, _) => {
                with_analysis!(analysis, P => self.manager.release::<P>());
                let answers = self.manager.query_text(NAMES[analysis], None).unwrap();
                assert_eq!(answers.len(), units.len());
                (answers.iter()).for_each(|it| check(analysis, &it.unit, it.text.parse().unwrap()));
            }
            _ => {
                let results =
                    with_analysis!(analysis, P => self.manager.query_each::<P>().unwrap());
                assert_eq!(results.len(), units.len());
                results
                    .into_iter()
                    .for_each(|(unit, &value)| check(analysis, unit, value));
            }
        }
    }
}

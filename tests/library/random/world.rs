//! A random set of honest passes over a two-level IR, and a pipeline of them.
//!
//! Each unit holds a "truth" for each analysis, which rises when a transform that does not
//! preserve the analysis changes the unit. A result is the truth when it was computed, so a
//! pass can tell whether what it reads equals a fresh result. A function cannot see the rest of the
//! module, so a module's result also lists the truths of its functions.

use std::borrow::Cow;
use std::cell::RefCell;
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::Arc;

use passdag::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    /// One unit, and no transform is a prerequisite.
    Flat,
    Nested,
}

#[derive(Debug, Default)]
pub struct Spec {
    pub name: String,
    pub is_analysis: bool,
    pub on_module: bool,
    pub edges: Vec<(Edge, usize)>,
    pub preserves_all: bool,
    pub pure: bool,
    /// One run in this many fails, if it is not 0.
    pub fails: u64,
}

pub enum Step {
    Pass(usize),
    Fixpoint(Vec<Step>),
    /// Text that only the replaying model need not understand.
    Other(String),
}

pub struct Case {
    seed: u64,
    pub specs: Arc<Vec<Spec>>,
    pub steps: Vec<Step>,
    pub start: Module,
}

#[derive(Clone, Debug, PartialEq, Hash)]
pub struct Body {
    pub name: String,
    value: u64,
    /// How many more changes it can take, so that everything settles.
    fuel: u32,
    truths: Vec<u64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Module {
    pub body: Body,
    pub functions: Vec<Function>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Function(pub Body);

pub enum Entry {
    Event(Event),
    /// What a pass or a unit said, in order with the events.
    Note(String),
}

pub struct Trace {
    pub log: Vec<Entry>,
    pub result: Result<()>,
    pub module: Module,
    pub stats: Stats,
    pub plan: Plan,
}

impl Spec {
    pub fn targets(&self, kinds: &'static [Edge]) -> impl Iterator<Item = usize> {
        self.edges
            .iter()
            .filter(|(edge, _)| kinds.contains(edge))
            .map(|&(_, target)| target)
    }
}

/// The note of a pass that has read a result of the module which its function contradicts.
pub const STALE: &str = "stale read";
pub const EAGER: &[Edge] = &[Edge::Needs, Edge::Borrows];
pub const READS: &[Edge] = &[Edge::Needs, Edge::Borrows, Edge::MayNeed];

/// Whether the pass `changer` says that it preserves `pass`.
pub fn claims(specs: &[Spec], changer: usize, pass: usize) -> bool {
    specs[changer].preserves_all
        || specs[changer]
            .targets(&[Edge::Preserves])
            .any(|kept| kept == pass)
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Body {
    /// Whether `pass` asks for `analysis`, which it may need.
    pub fn asks(&self, specs: &[Spec], pass: usize, analysis: usize) -> bool {
        let state = if specs[pass].is_analysis {
            self.truths[pass]
        } else {
            self.value
        };
        !hash((pass, analysis, state)).is_multiple_of(3)
    }

    /// Runs the transform `pass`, which has `seen` this of the module.
    pub fn transform(&mut self, specs: &[Spec], pass: usize, seen: u64) -> bool {
        let changes = self.fuel > 0 && hash((pass, self.value, seen)).is_multiple_of(2);
        if changes {
            self.fuel -= 1;
            self.change(specs, pass);
        }
        changes
    }

    fn change(&mut self, specs: &[Spec], pass: usize) {
        self.value = hash((self.value, pass));
        for (analysis, truth) in self.truths.iter_mut().enumerate() {
            *truth += u64::from(!claims(specs, pass, analysis));
        }
    }
}

impl Case {
    pub fn generate(seed: u64, shape: Shape) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let nested = shape == Shape::Nested;
        let count = rng.usize(3..14);
        // Names in another order than the edges, so that neither hides a mistake in the other.
        let mut letters: Vec<char> = ('a'..='z').collect();
        rng.shuffle(&mut letters);
        let mut specs: Vec<Spec> = Vec::new();
        for (index, letter) in letters.into_iter().enumerate().take(count) {
            let is_analysis = index + 1 < count && rng.u8(..10) < 6;
            let mut spec = Spec {
                name: format!("{letter}{}", if is_analysis { "?" } else { "!" }),
                is_analysis,
                on_module: !nested || rng.u8(..10) < 3,
                preserves_all: !is_analysis && rng.u8(..8) == 0,
                pure: !is_analysis && rng.bool(),
                fails: if nested && rng.u8(..25) == 0 { 4 } else { 0 },
                edges: Vec::new(),
            };
            for (target, other) in specs.iter().enumerate() {
                let may_borrow =
                    is_analysis && other.is_analysis && other.on_module >= spec.on_module;
                spec.edges.extend(match rng.u8(..16) {
                    0..=2 if other.is_analysis => Some((Edge::Needs, target)),
                    0..=2 if nested => Some((Edge::Needs, target)),
                    3 if other.is_analysis => Some((Edge::MayNeed, target)),
                    4 if may_borrow => Some((Edge::Borrows, target)),
                    5 if other.on_module == spec.on_module && !nested => {
                        Some((Edge::After, target))
                    }
                    _ => None,
                });
            }
            let kept = (0..count).filter(|_| !is_analysis && rng.u8(..10) < 4);
            spec.edges
                .extend(kept.map(|target| (Edge::Preserves, target)));
            specs.push(spec);
        }

        let steps = (0..rng.usize(1..9))
            .map(|_| step(&mut rng, &specs, nested, 0))
            .collect();
        let mut body = |name: String| Body {
            name,
            value: rng.u64(..),
            fuel: 7,
            truths: vec![0; count],
        };
        let functions = (0..if nested { 3 } else { 0 })
            .map(|n| Function(body(format!("f{n}"))))
            .collect();
        let start = Module {
            functions,
            body: body("m".into()),
        };
        Self {
            seed,
            specs: Arc::new(specs),
            steps,
            start,
        }
    }

    /// Whether the pipeline has a group, whose walk the planner may not split.
    pub fn has_written_nesting(&self) -> bool {
        self.pipeline().contains("function")
    }

    pub fn pipeline(&self) -> String {
        self.text(&self.steps)
    }

    fn text(&self, steps: &[Step]) -> String {
        let texts = steps.iter().map(|step| match step {
            Step::Pass(pass) => self.specs[*pass].name.clone(),
            Step::Fixpoint(body) => format!("fixpoint({})", self.text(body)),
            Step::Other(text) => text.clone(),
        });
        texts.collect::<Vec<_>>().join(",")
    }

    pub fn manager(&self) -> Manager {
        let mut manager = Manager::new(self.start.clone());
        for (index, spec) in self.specs.iter().enumerate() {
            let (name, specs) = (&spec.name, self.specs.clone());
            let definition = match (spec.is_analysis, spec.on_module) {
                (true, true) => {
                    Definition::analysis(name, Pass::<Module>(specs, index, PhantomData))
                }
                (true, false) => {
                    Definition::analysis(name, Pass::<Function>(specs, index, PhantomData))
                }
                (false, true) => {
                    Definition::transform(name, Pass::<Module>(specs, index, PhantomData))
                }
                (false, false) => {
                    Definition::transform(name, Pass::<Function>(specs, index, PhantomData))
                }
            };
            manager.add(definition).unwrap();
        }
        manager.set_threads(1).unwrap();
        manager
    }

    pub fn run(&self, configure: impl FnOnce(&mut Manager)) -> Trace {
        let log = Rc::new(RefCell::new(Vec::new()));
        let (events, notes) = (log.clone(), log.clone());
        let mut manager = self.manager();
        manager.observe(move |event| events.borrow_mut().push(Entry::Event(event.clone())));
        manager.set_sink(move |message| {
            let Message::Printed(text) = message else {
                unreachable!()
            };
            notes.borrow_mut().push(Entry::Note(text));
        });
        configure(&mut manager);
        let plan = manager
            .plan(self.pipeline())
            .unwrap_or_else(|error| panic!("{error}\n{self}"));
        let result = manager.run(self.pipeline()).map(drop);
        let module = manager.root::<Module>().unwrap().clone();
        Trace {
            log: log.take(),
            result,
            module,
            stats: manager.stats(),
            plan,
        }
    }
}

fn step(rng: &mut fastrand::Rng, specs: &[Spec], nested: bool, depth: usize) -> Step {
    let on_functions = specs
        .iter()
        .filter(|spec| !spec.on_module && rng.u8(..3) == 0);
    let on_functions = on_functions
        .map(|spec| &*spec.name)
        .collect::<Vec<_>>()
        .join(",");
    match rng.u8(..12) {
        0 | 1 if depth < 2 => Step::Fixpoint(
            (0..rng.usize(1..4))
                .map(|_| step(rng, specs, nested, depth + 1))
                .collect(),
        ),
        2 if nested => Step::Other(format!("function({on_functions})")),
        3 if nested => Step::Other(format!("function<only=f1>({on_functions})")),
        4 if nested && !on_functions.is_empty() => Step::Other(format!("run({on_functions})")),
        5 if nested => {
            let on_module = specs.iter().filter(|spec| spec.on_module && rng.bool());
            Step::Other(format!(
                "run({})",
                on_module
                    .map(|spec| &*spec.name)
                    .collect::<Vec<_>>()
                    .join(",")
            ))
        }
        _ => Step::Pass(rng.usize(..specs.len()).max(rng.usize(..specs.len()))),
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "seed {}: {}", self.seed, self.pipeline())?;
        for spec in self.specs.iter() {
            let Spec {
                name,
                on_module,
                preserves_all,
                pure,
                ..
            } = spec;
            write!(
                f,
                "  {name} module={on_module} preserves-all={preserves_all} pure={pure}"
            )?;
            for (edge, target) in &spec.edges {
                write!(f, ", {} {}", edge.as_str(), self.specs[*target].name)?;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}

impl Trace {
    pub fn events(&self) -> impl Iterator<Item = &Event> {
        self.log.iter().filter_map(|entry| match entry {
            Entry::Event(event) => Some(event),
            Entry::Note(_) => None,
        })
    }

    pub fn count(&self, kind: EventKind) -> usize {
        self.events().filter(|event| event.kind == kind).count()
    }

    /// The log as text. Results that go at one moment are sorted, since their order is no promise.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for entry in &self.log {
            lines.extend(match entry {
                Entry::Note(text) => Some(text.clone()),
                Entry::Event(event) => match event.kind {
                    EventKind::Finish | EventKind::Invalidate => None,
                    kind => Some(format!("{} {} {}", kind.as_str(), event.pass, event.unit)),
                },
            });
        }
        sort_frees(&mut lines);
        lines
    }
}

pub fn sort_frees(lines: &mut [String]) {
    let both_free = |a: &String, b: &String| a.starts_with("free") && b.starts_with("free");
    lines.chunk_by_mut(both_free).for_each(<[_]>::sort);
}

impl Unit for Module {
    const KIND: &str = "module";
    fn name(&self) -> Cow<'_, str> {
        self.body.name.as_str().into()
    }
    fn children() -> Option<Children<Self>> {
        Some(Children::parallel(|module: &mut Self| {
            module.functions.iter_mut().collect()
        }))
    }
    fn print(&self) -> Option<String> {
        Some(format!("{self:?}"))
    }
    fn notify(&mut self, notice: Notice, cx: &Context) -> Result<()> {
        if notice == Notice::WalkEnds {
            cx.print("walk-ends");
        }
        Ok(())
    }
}

impl Unit for Function {
    const KIND: &str = "function";
    fn name(&self) -> Cow<'_, str> {
        self.0.name.as_str().into()
    }
    fn fingerprint(&self) -> Option<u64> {
        Some(hash(&self.0))
    }
}

trait Level: Unit {
    fn body(&self) -> &Body;
    fn truth(&self, analysis: usize) -> u64;
    fn functions(&self) -> &[Function] {
        &[]
    }
    /// Reads the result of `analysis`, and gives what that tells of the module.
    fn read(&self, specs: &[Spec], edge: Edge, analysis: usize, cx: &Context) -> Result<Value>;
    fn transform(
        &mut self,
        specs: &[Spec],
        pass: usize,
        seen: u64,
        cx: &mut Context,
    ) -> Result<bool>;
}

#[derive(Clone, Debug, Default)]
struct Value {
    truth: u64,
    /// For a function, the sum of the module's results that went into it.
    seen: u64,
    /// Each analysis of the module that went into it, with a function's truth for that analysis.
    parts: Vec<(usize, String, u64)>,
}

fn fresh<U: Level>(unit: &U, analysis: usize, value: &Value) -> Result<Value> {
    if value.truth == unit.truth(analysis) {
        Ok(value.clone())
    } else {
        Err("a stale result was read".into())
    }
}

fn read_own<U: Level>(
    unit: &U,
    name: &str,
    edge: Edge,
    analysis: usize,
    cx: &Context,
) -> Result<Value> {
    let value = match edge {
        Edge::MayNeed => cx.query_named::<Pass<U>, Value>(name, unit)?,
        _ => cx.get_named::<Pass<U>, Value>(name)?,
    };
    fresh(unit, analysis, value)
}

impl Level for Function {
    fn body(&self) -> &Body {
        &self.0
    }
    fn truth(&self, analysis: usize) -> u64 {
        self.0.truths[analysis]
    }
    fn read(&self, specs: &[Spec], edge: Edge, analysis: usize, cx: &Context) -> Result<Value> {
        let Spec {
            name, on_module, ..
        } = &specs[analysis];
        let mut value = match on_module {
            true => cx.get_named::<Pass<Module>, Value>(name)?.clone(),
            false => read_own(self, name, edge, analysis, cx)?,
        };
        if *on_module {
            value.seen = value.truth;
            value
                .parts
                .retain(|(_, function, _)| *function == self.0.name);
        }
        if value
            .parts
            .iter()
            .any(|&(of, _, truth)| truth != self.truth(of))
        {
            cx.print(STALE);
        }
        Ok(value)
    }
    fn transform(
        &mut self,
        specs: &[Spec],
        pass: usize,
        seen: u64,
        _: &mut Context,
    ) -> Result<bool> {
        Ok(self.0.transform(specs, pass, seen))
    }
}

impl Level for Module {
    fn functions(&self) -> &[Function] {
        &self.functions
    }
    fn body(&self) -> &Body {
        &self.body
    }
    fn truth(&self, analysis: usize) -> u64 {
        self.body.truths[analysis]
            + self
                .functions
                .iter()
                .map(|f| f.truth(analysis))
                .sum::<u64>()
    }
    fn read(&self, specs: &[Spec], edge: Edge, analysis: usize, cx: &Context) -> Result<Value> {
        let Spec {
            name, on_module, ..
        } = &specs[analysis];
        if *on_module {
            return read_own(self, name, edge, analysis, cx).map(|_| Value::default());
        }
        for function in &self.functions {
            fresh(
                function,
                analysis,
                cx.query_named::<Pass<Function>, Value>(name, function)?,
            )?;
        }
        Ok(Value::default())
    }
    /// It changes, removes or adds some functions, and says which.
    fn transform(
        &mut self,
        specs: &[Spec],
        pass: usize,
        seen: u64,
        cx: &mut Context,
    ) -> Result<bool> {
        let seen = self
            .functions
            .iter()
            .fold(seen, |seen, function| hash((seen, function.0.value)));
        if !self.body.transform(specs, pass, seen) {
            return Ok(false);
        }
        if self.functions.is_empty() {
            return Ok(true);
        }
        cx.touched_no_other();
        let (choice, place) = (
            self.body.value % 8,
            (self.body.value / 8) as usize % self.functions.len(),
        );
        if choice == 0 && self.functions.len() > 2 {
            let Function(gone) = self.functions.remove(place);
            self.body
                .truths
                .iter_mut()
                .zip(gone.truths)
                .for_each(|(sum, part)| *sum += part);
            cx.print(format!("removed {}", gone.name));
        } else if choice == 1 {
            let (name, truths) = (format!("g{}", self.body.fuel), vec![0; specs.len()]);
            cx.print(format!("added {name}"));
            self.functions.insert(
                place,
                Function(Body {
                    name,
                    truths,
                    ..self.body.clone()
                }),
            );
        } else if choice < 6 {
            self.functions[place].0.change(specs, pass);
            cx.touched(&self.functions[place]);
            let function = &self.functions[place];
            cx.print(format!("touched {}", function.0.name));
            // As an inliner does, it looks at the function again.
            for read in specs[pass].targets(READS).filter(|_| choice == 2) {
                let spec = &specs[read];
                if spec.is_analysis && !spec.on_module && spec.edges.is_empty() {
                    read_own(function, &spec.name, Edge::MayNeed, read, cx)?;
                }
            }
        }
        Ok(true)
    }
}

struct Pass<U>(Arc<Vec<Spec>>, usize, PhantomData<fn(U)>);

impl<U: Level> Pass<U> {
    fn edges(&self, deps: &mut Deps) {
        let (specs, spec) = (&self.0, &self.0[self.1]);
        for &(edge, target) in &spec.edges {
            deps.named(edge, &specs[target].name);
        }
        if spec.preserves_all {
            deps.preserves_all();
        }
        if spec.pure {
            deps.pure();
        }
    }

    fn read_all(&self, unit: &U, cx: &Context) -> Result<Value> {
        let (specs, spec, mut seen) = (&self.0, &self.0[self.1], Value::default());
        if spec.fails > 0 && hash((self.1, unit.body().value)).is_multiple_of(spec.fails) {
            return Err("planted".into());
        }
        for &(edge, target) in spec.edges.iter().filter(|(edge, _)| READS.contains(edge)) {
            if specs[target].is_analysis
                && (edge != Edge::MayNeed || unit.body().asks(specs, self.1, target))
            {
                let value = unit.read(specs, edge, target, cx)?;
                seen.seen += value.seen;
                seen.parts.extend(value.parts);
            }
        }
        Ok(seen)
    }
}

impl<U: Level> Analysis for Pass<U> {
    type Unit = U;
    type Output<'h> = Value;
    fn declare(&self, deps: &mut Deps) {
        self.edges(deps);
    }
    fn run(&self, unit: &U, cx: &Scope<Self>) -> Result<Value> {
        let mut value = self.read_all(unit, cx)?;
        value.truth = unit.truth(self.1);
        let part = |function: &Function| (self.1, function.0.name.clone(), function.truth(self.1));
        value.parts.extend(unit.functions().iter().map(part));
        Ok(value)
    }
    fn same(&self, kept: &Value, fresh: &Value) -> bool {
        kept.truth == fresh.truth
    }
}

impl<U: Level> Transform for Pass<U> {
    type Unit = U;
    fn declare(&self, deps: &mut Deps) {
        self.edges(deps);
    }
    fn run(&self, unit: &mut U, cx: &mut Context) -> Result<bool> {
        let seen = self.read_all(unit, cx)?;
        unit.transform(&self.0, self.1, seen.seen, cx)
    }
}

//! A small IR, and passes that a test makes on the spot.

use std::borrow::Cow;
use std::marker::PhantomData;
use std::sync::Arc;

use parking_lot::Mutex;
use passdag::*;

#[derive(Clone, Debug, PartialEq)]
pub struct Module(pub Vec<Function>);

#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    pub name: String,
    pub value: i64,
}

impl Unit for Module {
    const KIND: &str = "module";
    fn name(&self) -> Cow<'_, str> {
        "m".into()
    }
    fn children() -> Option<Children<Self>> {
        Some(Children::serial(|module: &mut Self| {
            module.0.iter_mut().collect()
        }))
    }
    fn print(&self) -> Option<String> {
        Some(format!("{self:?}"))
    }
}

impl Unit for Function {
    const KIND: &str = "function";
    fn name(&self) -> Cow<'_, str> {
        self.name.as_str().into()
    }
    fn print(&self) -> Option<String> {
        Some(self.value.to_string())
    }
}

pub fn function(name: &str, value: i64) -> Function {
    let name = name.into();
    Function { name, value }
}

/// A module of `f` = 3 and `g` = 0.
pub fn module() -> Module {
    Module(vec![function("f", 3), function("g", 0)])
}

pub type Declare = Box<dyn Fn(&mut Deps) + Send + Sync>;
type Body<U> = Box<dyn Fn(&mut U, &mut Context) -> Result<bool> + Send + Sync>;

/// An analysis whose result is the unit's text.
pub struct Look<U>(Declare, PhantomData<fn(U)>);
struct Change<U>(Declare, Body<U>);

impl<U: Unit> Analysis for Look<U> {
    type Unit = U;
    type Output<'h> = String;
    fn declare(&self, deps: &mut Deps) {
        self.0(deps);
    }
    fn run(&self, unit: &U, _: &Scope<Self>) -> Result<String> {
        Ok(unit.print().unwrap())
    }
}

impl<U: Unit> Transform for Change<U> {
    type Unit = U;
    fn declare(&self, deps: &mut Deps) {
        self.0(deps);
    }
    fn run(&self, unit: &mut U, cx: &mut Context) -> Result<bool> {
        self.1(unit, cx)
    }
}

/// Reads declarations such as `needs a, preserves b, pure`.
pub fn declare(text: &str) -> Declare {
    let text = text.to_owned();
    Box::new(move |deps| {
        for item in text.split_terminator(", ") {
            let (word, name) = item.split_once(' ').unwrap_or((item, ""));
            match word {
                "needs" => deps.named(Edge::Needs, name),
                "may-need" => deps.named(Edge::MayNeed, name),
                "borrows" => deps.named(Edge::Borrows, name),
                "callees" => deps.named(Edge::Callees, name),
                "keeps-source" => deps.keeps_source(),
                "root-only" => deps.root_only(),
                "after" => deps.named(Edge::After, name),
                "preserves" => deps.named(Edge::Preserves, name),
                "requires" => deps.requires(name),
                "provides" => deps.provides(name),
                "destroys" => deps.destroys(name),
                "walks" => deps.walks(Pipeline::parse(name).unwrap()),
                "uses-foreign" => deps.uses_foreign(),
                "pure" => deps.pure(),
                "stateful" => deps.stateful(),
                "required" => deps.required(),
                "unreliable" => deps.unreliable(),
                _ => panic!("unknown declaration {item}"),
            };
        }
    })
}

pub fn analysis<U: Unit>(name: &str, declarations: &str) -> Definition {
    Definition::analysis(name, Look::<U>(declare(declarations), PhantomData))
}

pub fn transform<U: Unit>(
    name: &str,
    declarations: &str,
    run: impl Fn(&mut U, &mut Context) -> Result<bool> + Send + Sync + 'static,
) -> Definition {
    Definition::transform(name, Change(declare(declarations), Box::new(run)))
}

/// An analysis of functions.
pub fn look(name: &str, declarations: &str) -> Definition {
    analysis::<Function>(name, declarations)
}

/// A transform that always changes its function.
pub fn bump(name: &str, declarations: &str) -> Definition {
    transform(name, declarations, |function: &mut Function, _| {
        function.value += 1;
        Ok(true)
    })
}

/// A transform that counts its function down to 0, one step in each run.
pub fn shrink(name: &str, declarations: &str) -> Definition {
    transform(name, declarations, |function: &mut Function, _| {
        let changes = function.value > 0;
        function.value -= i64::from(changes);
        Ok(changes)
    })
}

/// A transform that never changes its function.
pub fn rest(name: &str, declarations: &str) -> Definition {
    transform(name, declarations, |_: &mut Function, _| Ok(false))
}

#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    pub fn push(&self, line: impl ToString) {
        self.0.lock().push(line.to_string());
    }

    /// The lines since the last call.
    pub fn take(&self) -> String {
        let lines = std::mem::take(&mut *self.0.lock());
        lines.into_iter().map(|line| line + "\n").collect()
    }
}

/// A manager whose events are logged.
pub struct Rig {
    pub manager: Manager,
    pub log: Log,
}

impl Rig {
    pub fn new(root: impl Unit, passes: impl IntoIterator<Item = Definition>) -> Self {
        let (mut manager, log) = (Manager::new(root), Log::default());
        for pass in passes {
            manager.add(pass).unwrap();
        }
        let events = log.clone();
        manager.share(log.clone()).observe(move |event| {
            if event.kind != EventKind::Finish {
                events.push(event);
            }
        });
        Self { manager, log }
    }

    /// A rig for the lone function `f` = 3.
    pub fn flat(passes: impl IntoIterator<Item = Definition>) -> Self {
        Self::new(function("f", 3), passes)
    }

    /// The events of a run, and its error if it fails.
    pub fn run(&mut self, pipeline: impl ToPipeline) -> String {
        if let Err(error) = self.manager.run(pipeline) {
            self.log.push(format!("{:?}: {error}", error.kind()));
        }
        self.log.take()
    }
}

//! An IR with calls, globals and loops in loops, and passes whose edges are drawn at random.
//!
//! Each analysis is a formula over a few bits, so that results often come out as they were.
//! `oracle` evaluates the same formulas straight from the IR.

use std::borrow::Cow;
use std::cell::RefCell;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use passdag::*;

#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub struct Body {
    pub name: String,
    /// An analysis reads one of them, and a transform changes one.
    pub fields: [u64; 2],
    /// How many more changes it can take, so that everything settles.
    pub fuel: u32,
    pub calls: Vec<String>,
    pub loops: Vec<Loop>,
}

#[derive(Clone, Debug, PartialEq, Hash)]
pub struct Module {
    pub body: Body,
    pub globals: Vec<Global>,
    pub functions: Vec<Function>,
}

#[derive(Clone, Debug, PartialEq, Hash)]
pub struct Function(pub Body);
#[derive(Clone, Debug, PartialEq, Hash)]
pub struct Loop(pub Body);
#[derive(Clone, Debug, PartialEq, Hash)]
pub struct Global(pub Body);
#[derive(Debug, PartialEq)]
pub struct Machine(pub Body);
#[derive(Clone, Debug, PartialEq)]
pub struct Code(pub u64);

macro_rules! unit {
    ($unit:ident $kind:literal $body:tt $($children:tt)*) => {
        impl Unit for $unit {
            const KIND: &str = $kind;
            fn name(&self) -> Cow<'_, str> {
                self.$body.name.as_str().into()
            }
            fn print(&self) -> Option<String> {
                Some(format!("{self:?}"))
            }
            fn children() -> Option<Children<Self>> {
                $($children)*
            }
        }
    };
}
unit!(Module "program" body Some(
    Children::serial(|module: &mut Self| module.globals.iter_mut().collect())
        .and(Children::slice(|module: &mut Self| &mut module.functions))
        .referring(|function: &Function| function.0.calls.iter().map(UnitId::from).collect())
));
unit!(Function "routine" 0 Some(Children::slice(|function: &mut Self| &mut function.0.loops)));
unit!(Loop "cycle" 0 Some(Children::parallel(|outer: &mut Self| outer.0.loops.iter_mut().collect())));
unit!(Global "global" 0 None);
unit!(Machine "machine" 0 None);

impl Unit for Code {
    const KIND: &str = "code";
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Level {
    Module,
    Function,
    Loop,
    Global,
    Machine,
}

#[derive(Debug)]
pub struct Spec {
    pub level: Level,
    pub edges: Vec<(Edge, usize)>,
    pub field: usize,
    pub has_fingerprint: bool,
    pub changes_calls: bool,
    pub preserves: Vec<usize>,
}

pub type Specs = Arc<Vec<Spec>>;

thread_local! {
    /// What the constructors of the passes give them.
    pub static SPECS: RefCell<Specs> = RefCell::default();
}

pub const ANALYSES: usize = 12;
pub const ALL_BITS: u64 = 7;

pub fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// The results that a formula can read, from the manager or from the oracle.
pub trait Reader {
    fn own(&self, edge: Edge, analysis: usize) -> Result<u64>;
    fn above(&self, analysis: usize) -> Result<u64>;
    fn children(&self, edge: Edge, analysis: usize) -> Result<Vec<u64>>;
    fn callee(&self, analysis: usize, name: &str) -> Result<Option<u64>>;
    fn callers(&self, analysis: usize) -> Result<Vec<u64>>;
}

/// The result of the pass `index`. It only gains bits as its own results for siblings do.
pub fn formula(specs: &[Spec], index: usize, body: &Body, reader: &dyn Reader) -> Result<u64> {
    let spec = &specs[index];
    let own = body.fields[spec.field];
    // What it reads depends on the unit, and on what it has read so far.
    let mut seen = own % 4;
    let skips =
        |seen: u64, what: &dyn std::fmt::Debug| hash((seen, own, format!("{what:?}"))) % 4 == 0;
    let mut recursion = None;
    for &(edge, target) in &spec.edges {
        let level = specs[target].level;
        let values = match edge {
            Edge::Callees | Edge::Callers if target == index => {
                recursion = Some(edge);
                continue;
            }
            _ if skips(seen, &target) => continue,
            Edge::Callees => {
                let names = body.calls.iter().filter(|name| !skips(seen, name));
                let values = names.map(|name| Ok(reader.callee(target, name)?.unwrap_or(9)));
                values.collect::<Result<_>>()?
            }
            Edge::Callers => reader.callers(target)?,
            _ if level < spec.level => vec![reader.above(target)?],
            _ if level > spec.level || target == index => reader.children(edge, target)?,
            _ => vec![reader.own(edge, target)?],
        };
        seen = hash((seen, values)) % 3;
    }
    let mut bits = (1 << (hash((index, seen)) % 5)) & ALL_BITS;
    match recursion {
        Some(Edge::Callees) => {
            for name in &body.calls {
                if bits != ALL_BITS {
                    bits |= reader.callee(index, name)?.unwrap_or(4);
                }
            }
        }
        Some(_) => bits |= reader.callers(index)?.iter().fold(0, |all, one| all | one),
        None => {}
    }
    Ok(bits)
}

/// A unit of any level, as its passes see it.
pub trait HasBody: Unit {
    fn body(&self) -> &Body;
    fn body_mut(&mut self) -> &mut Body;
    fn functions(&self) -> &[Function] {
        &[]
    }
}

macro_rules! has_body {
    ($($unit:ident)*) => {$(
        impl HasBody for $unit {
            fn body(&self) -> &Body {
                &self.0
            }
            fn body_mut(&mut self) -> &mut Body {
                &mut self.0
            }
        }
    )*};
}
has_body!(Function Loop Global Machine);

impl HasBody for Module {
    fn body(&self) -> &Body {
        &self.body
    }
    fn body_mut(&mut self) -> &mut Body {
        &mut self.body
    }
    fn functions(&self) -> &[Function] {
        &self.functions
    }
}

/// Evaluates `$body` with `$pass` as the type of the analysis number `$index`.
macro_rules! with_analysis {
    ($index:expr, $pass:ident => $body:expr) => {
        with_analysis!(@ $index, $pass => $body; 0 1 2 3 4 5 6 7 8 9 10 11)
    };
    (@ $index:expr, $pass:ident => $body:expr; $($number:literal)*) => {
        match $index {
            $($number => {
                type $pass = $crate::edits::world::Pass<$number>;
                $body
            })*
            _ => unreachable!(),
        }
    };
}
pub(crate) use with_analysis;

struct Asker<'a, U>(&'a U, &'a Context);

fn cast<T: 'static>(unit: &dyn std::any::Any) -> Option<&T> {
    unit.downcast_ref()
}

impl<U: HasBody> Reader for Asker<'_, U> {
    fn own(&self, edge: Edge, analysis: usize) -> Result<u64> {
        with_analysis!(analysis, P => match edge {
            Edge::MayNeed => self.1.query::<P>(cast(self.0).unwrap()).copied(),
            _ => self.1.get::<P>().copied(),
        })
    }
    fn above(&self, analysis: usize) -> Result<u64> {
        with_analysis!(analysis, P => self.1.get::<P>().copied())
    }
    fn children(&self, _: Edge, analysis: usize) -> Result<Vec<u64>> {
        let functions = self
            .0
            .functions()
            .iter()
            .map(|function| function as &dyn std::any::Any);
        let children = functions.chain(self.0.body().loops.iter().map(|inner| inner as _));
        with_analysis!(analysis, P => {
            children.map(|child| self.1.query::<P>(cast(child).unwrap()).copied()).collect()
        })
    }
    fn callee(&self, analysis: usize, name: &str) -> Result<Option<u64>> {
        with_analysis!(analysis, P => Ok(self.1.callee::<P>(name)?.copied()))
    }
    fn callers(&self, analysis: usize) -> Result<Vec<u64>> {
        with_analysis!(analysis, P => Ok(self.1.callers::<P>()?.into_iter().copied().collect()))
    }
}

pub struct Pass<const INDEX: usize>(Specs);

impl<const INDEX: usize> Pass<INDEX> {
    fn new(_: &mut Params) -> Result<Self> {
        let specs = SPECS.with_borrow(Arc::clone);
        let is_drawn = !specs.is_empty();
        is_drawn
            .then_some(Self(specs))
            .ok_or_else(|| Error::new("no case has been drawn"))
    }

    fn edges(&self, deps: &mut Deps) {
        let spec = &self.0[INDEX];
        for &(edge, target) in &spec.edges {
            deps.named(edge, NAMES[target]);
        }
        for &target in &spec.preserves {
            deps.named(Edge::Preserves, NAMES[target]);
        }
        deps.pure();
    }

    fn transform<U: HasBody>(&self, unit: &mut U, cx: &mut Context) -> Result<bool> {
        let spec = &self.0[INDEX];
        let seen = hash((
            formula(&self.0, INDEX, unit.body(), &Asker(unit, cx))?,
            unit.body().fields,
        ));
        let body = unit.body_mut();
        if body.fuel == 0 || seen % 3 > 0 {
            return Ok(false);
        }
        body.fuel -= 1;
        body.fields[spec.field] = seen % 11;
        if spec.changes_calls {
            body.calls.truncate((seen / 3 % 3) as usize);
            body.calls
                .extend((seen / 9 % 2 == 0).then(|| format!("f{}", seen / 18 % 8)));
        }
        cx.touched_no_other();
        Ok(true)
    }
}

macro_rules! passes {
    ($($role:ident $index:literal $name:literal $unit:ident,)*) => {
        pub const NAMES: &[&str] = &[$($name),*, "m-select"];
        pub const LEVELS: &[Level] = &[$(Level::$unit),*, Level::Function];
        $(
            register!($role Pass<$index>, $name, "", new: Pass::new);
            passes!(@ $role $index $unit);
        )*
    };
    (@ analysis $index:literal $unit:ident) => {
        impl Analysis for Pass<$index> {
            type Unit = $unit;
            type Output<'h> = u64;
            fn declare(&self, deps: &mut Deps) {
                self.edges(deps);
            }
            fn run(&self, unit: &$unit, cx: &Scope<Self>) -> Result<u64> {
                formula(&self.0, $index, unit.body(), &Asker(unit, cx))
            }
            fn fingerprint(&self, bits: &u64) -> Option<u64> {
                self.0[$index].has_fingerprint.then_some(*bits)
            }
            fn start(&self, _: &$unit, _: &Bump) -> Option<u64> {
                Some(0)
            }
        }
    };
    (@ transform $index:literal $unit:ident) => {
        impl Transform for Pass<$index> {
            type Unit = $unit;
            fn declare(&self, deps: &mut Deps) {
                self.edges(deps);
            }
            fn run(&self, unit: &mut $unit, cx: &mut Context) -> Result<bool> {
                self.transform(unit, cx)
            }
        }
    };
}
passes! {
    analysis 0 "f0?" Function,
    analysis 1 "m1?" Module,
    analysis 2 "l2?" Loop,
    analysis 3 "f3?" Function,
    analysis 4 "f4?" Function,
    analysis 5 "m5?" Module,
    analysis 6 "f6?" Function,
    analysis 7 "l7?" Loop,
    analysis 8 "f8?" Function,
    analysis 9 "f9?" Function,
    analysis 10 "m10?" Module,
    analysis 11 "g11?" Global,
    transform 12 "f12!" Function,
    transform 13 "f13!" Function,
    transform 14 "l14!" Loop,
    transform 15 "m15!" Module,
    transform 16 "g16!" Global,
    transform 17 "m-allocate" Machine,
}
pub const ALLOCATE: usize = 17;

register!(lowering Pass<18>, "m-select", "", new: Pass::new);

impl Lowering for Pass<18> {
    type From = Function;
    type To = Machine;
    fn declare(&self, deps: &mut Deps) {
        self.edges(deps);
        deps.keeps_source();
    }
    fn run(&self, function: &mut Function, cx: &mut Context) -> Result<Machine> {
        let seen = formula(&self.0, 18, &function.0, &Asker(function, cx))?;
        Ok(Machine(Body {
            name: function.0.name.clone(),
            fields: [hash((seen, &function.0)), seen],
            fuel: 9,
            ..Body::default()
        }))
    }
}

struct Encode;
register!(lowering Encode, "m-encode", "");

impl Lowering for Encode {
    type From = Machine;
    type To = Code;
    fn declare(&self, deps: &mut Deps) {
        deps.pure();
    }
    fn run(&self, machine: &mut Machine, cx: &mut Context) -> Result<Code> {
        cx.emit(format!("{machine:?}"));
        Ok(Code(hash(&machine.0)))
    }
}

struct Link;
register!(transform Link, "m-link", "");

impl Transform for Link {
    type Unit = Module;
    fn declare(&self, deps: &mut Deps) {
        deps.needs::<Encode>();
    }
    fn run(&self, _: &mut Module, cx: &mut Context) -> Result<bool> {
        cx.print(format!("{:?}", cx.lowered::<Code>()?));
        Ok(false)
    }
}

pub fn random_specs(rng: &mut fastrand::Rng) -> Specs {
    let mut specs: Vec<Spec> = Vec::new();
    // Reading callers as well as callees takes another route, so it is not in every case.
    let ways = [
        Edge::Callees,
        [Edge::Callees, Edge::Callers][rng.usize(..2)],
    ];
    let ways = if rng.u8(..6) == 0 {
        [Edge::Callers; 2]
    } else {
        ways
    };
    for (index, &level) in LEVELS.iter().enumerate() {
        let mut edges = Vec::new();
        let earlier = LEVELS.iter().enumerate().take(ANALYSES.min(index + 1));
        for (target, &other) in earlier {
            let lazy = [Edge::Needs, Edge::MayNeed][rng.usize(..2)];
            let edge = match (level, other) {
                (Level::Function, Level::Function) if target == index || rng.bool() => {
                    ways[rng.usize(..2)]
                }
                (Level::Loop, Level::Loop) if target == index => Edge::MayNeed,
                (Level::Module, Level::Module) | (Level::Global, _) if target == index => continue,
                (Level::Module, Level::Function) => Edge::Needs,
                (Level::Module, Level::Loop | Level::Global) | (Level::Machine, Level::Loop) => {
                    continue;
                }
                (Level::Global, Level::Function | Level::Loop) => continue,
                (_, Level::Global) if level != Level::Global => continue,
                _ => lazy,
            };
            if rng.u8(..if target == index { 2 } else { 4 }) == 0 {
                edges.push((edge, target));
            }
        }
        let (field, changes_calls) = (rng.usize(..2), level == Level::Function && rng.bool());
        let claims = (ANALYSES..ALLOCATE).contains(&index) && rng.bool();
        let preserved = (0..ANALYSES)
            .filter(|&other| claims && !can_see(&specs, other, level, field, changes_calls));
        specs.push(Spec {
            preserves: preserved.collect(),
            level,
            edges,
            field,
            has_fingerprint: rng.u8(..4) > 0,
            changes_calls,
        });
    }
    Arc::new(specs)
}

/// Whether `analysis` can depend on this field of units at `level`, or on `calls`.
fn can_see(specs: &[Spec], analysis: usize, level: Level, field: usize, calls: bool) -> bool {
    let spec = &specs[analysis];
    let through = |&(edge, target): &(Edge, usize)| {
        calls && matches!(edge, Edge::Callees | Edge::Callers)
            || target != analysis && can_see(specs, target, level, field, calls)
    };
    spec.level == level && spec.field == field || spec.edges.iter().any(through)
}

//! One of LLVM's pass objects as a pass of ours.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use passdag::{
    Analysis, Context, Definition, Deps, Error, ErrorKind, Pipeline, Result, Scope, Transform,
};

use super::edges;
use crate::catalog;
use crate::ir::{self, EventKind, Function, IrUnit, Module, NodeKind, Observer, Outcome, Recipe};
use crate::relay::{Relay, State, forward_warnings};

/// The pass at `index` of the recipe. A walk over the call graph runs `bodies` in its [`walks`].
pub fn transform(recipe: &Arc<Recipe>, index: usize, bodies: Vec<Pipeline>) -> Definition {
    let object = Object::new(recipe, index);
    let (name, description) = (object.name.clone(), catalog::description(&object.name));
    let definition = match object.kind() {
        NodeKind::FunctionPass | NodeKind::Loops => {
            Definition::transform(&name, OnFunction(object))
        }
        _ => Definition::transform(&name, OnModule { object, bodies }),
    };
    definition.described(&description)
}

/// The walks over functions inside the node at `index`.
pub fn walks(recipe: &Recipe, index: usize) -> impl Iterator<Item = usize> {
    recipe
        .children(Some(index))
        .filter(|&at| recipe.nodes()[at].kind == NodeKind::Functions)
}

/// LLVM's analysis `name`, which the recipe requires.
pub fn analysis(name: &str, recipe: Arc<Recipe>) -> Definition {
    let on_function = recipe.nodes()[0].kind == NodeKind::Functions;
    let required = Required {
        name: name.into(),
        recipe,
    };
    let definition = match on_function {
        true => Definition::analysis(name, OfFunction(required)),
        false => Definition::analysis(name, OfModule(required)),
    };
    definition.described(&catalog::description(name))
}

/// The last step of a `function<eager-inv>(...)`.
pub fn eager_invalidation() -> Definition {
    Definition::transform(EagerInvalidation::NAME, EagerInvalidation)
        .described("Drops LLVM's results for a function when the walk leaves it")
}

/// What passes over modules and over functions have in common.
struct Object {
    recipe: Arc<Recipe>,
    index: usize,
    /// An adaptor round a single pass goes by that pass's name.
    name: Arc<str>,
    only_child: Option<usize>,
}

impl Object {
    fn new(recipe: &Arc<Recipe>, index: usize) -> Self {
        let only_child = match recipe.children(Some(index)).collect::<Vec<_>>()[..] {
            [only] if recipe.nodes()[only].kind == NodeKind::Nested => Some(only),
            _ => None,
        };
        let name = catalog::name_in(&recipe.nodes()[only_child.unwrap_or(index)].spelling).into();
        Self {
            recipe: recipe.clone(),
            index,
            name,
            only_child,
        }
    }

    fn kind(&self) -> NodeKind {
        self.recipe.nodes()[self.index].kind
    }

    /// Whether this is an adaptor round one loop pass. The manager then reports that pass, and asks
    /// its gate about it, once for each function and not for each loop.
    fn is_single_loop_pass(&self) -> bool {
        self.kind() == NodeKind::Loops && self.only_child.is_some()
    }

    fn declare(&self, deps: &mut Deps) {
        let nodes = self.recipe.nodes();
        deps.uses_foreign().unreliable();
        edges::declare(&self.name, deps);
        if self.kind() == NodeKind::Loops {
            edges::declare_loop_forms(deps);
        }
        // An adaptor is required, but one round a single pass can be skipped if that pass can.
        if nodes[self.only_child.unwrap_or(self.index)].required {
            deps.required();
        }
        if self.recipe.is_unwatched.load(Relaxed) {
            return;
        }

        edges::declare_observed(&self.name, deps);
        let mut is_pure = match self.kind() {
            NodeKind::Loops | NodeKind::CallGraph => true,
            _ => edges::is_pure(&self.name),
        };
        for child in self.recipe.children(Some(self.index)) {
            let name = catalog::name_in(&nodes[child].spelling);
            is_pure &= edges::is_pure(name);
            if nodes[child].kind == NodeKind::Nested && self.only_child.is_none() {
                deps.foreign_step(name);
                edges::declare_observed(name, deps);
            }
        }
        if is_pure {
            deps.pure();
        }
    }

    fn conclude(
        &self,
        outcome: Result<Outcome, ir::Error>,
        state: State,
        unit: IrUnit<'_>,
        cx: &Context,
    ) -> Result<bool> {
        unit.set_last_user(&self.name);
        // It is LLVM's way to test a verifier.
        if &*self.name == "trigger-verifier-error" {
            unit.distrust();
        }
        forward_warnings(unit, cx);
        state.error.map_or(Ok(()), Err)?;
        let changed = outcome? == Outcome::Changed;
        if changed {
            unit.set_last_changer(state.last_changer.as_ref().unwrap_or(&self.name));
        }
        if cx.is_checking() {
            match unit {
                IrUnit::Module(module) => {
                    module.functions().iter().try_for_each(check_preserved)?
                }
                IrUnit::Function(function) => check_preserved(function)?,
            }
        }
        Ok(changed)
    }
}

/// Fails if the pass that has just run left LLVM a wrong result for `function`.
fn check_preserved(function: &Function) -> Result<()> {
    function.stale_analysis().map_or(Ok(()), |name| {
        let unit = function.name();
        let claim =
            format!("it claims \"preserves {name}\", but a fresh `{name}` of `{unit}` differs");
        Err(Error::of(ErrorKind::FalseClaim, claim))
    })
}

struct OnFunction(Object);

impl Transform for OnFunction {
    type Unit = Function;

    fn declare(&self, deps: &mut Deps) {
        self.0.declare(deps);
    }

    fn run(&self, function: &mut Function, cx: &mut Context) -> Result<bool> {
        let (object, mut state) = (&self.0, State::default());
        let attributes = function.attributes();
        // This pass never reports a change, since no analysis depends on the names that it gives.
        let unnamed = (&*object.name == "instnamer").then(|| function.hash_with_naming());
        let relay = &mut Relay::new(cx, object.name.clone(), &mut state)
            .replacing_namesake(object.is_single_loop_pass());
        let outcome = object.recipe.run_on_function(object.index, function, relay);
        let changed = object.conclude(outcome, state, IrUnit::Function(function), cx)?
            || unnamed.is_some_and(|before| function.hash_with_naming() != before);
        if function.attributes() == attributes {
            return Ok(changed);
        }
        // Callers read them. `sccp` adds some and reports no change, which only a check is told.
        cx.changed_interface();
        Ok(changed || !cx.is_checking())
    }
}

pub struct OnModule {
    object: Object,
    bodies: Vec<Pipeline>,
}

impl OnModule {
    /// The pass that [`transform`] makes of a module pass or a walk over the call graph.
    pub fn new(recipe: &Arc<Recipe>, index: usize, bodies: Vec<Pipeline>) -> Self {
        let object = Object::new(recipe, index);
        Self { object, bodies }
    }
}

impl Transform for OnModule {
    type Unit = Module;

    fn declare(&self, deps: &mut Deps) {
        self.object.declare(deps);
        for body in &self.bodies {
            deps.walks(body.clone());
        }
    }

    fn run(&self, module: &mut Module, cx: &mut Context) -> Result<bool> {
        let object = &self.object;
        let mut walker = Walker {
            object,
            cx,
            state: State::default(),
        };
        let outcome = object
            .recipe
            .run_on_module(object.index, module, &mut walker);
        object.conclude(outcome, walker.state, IrUnit::Module(module), cx)
    }
}

/// Relays a module pass's events, and runs the function pipelines of a walk over the call graph.
struct Walker<'a> {
    object: &'a Object,
    cx: &'a mut Context,
    state: State,
}

impl Observer for Walker<'_> {
    fn wants_events(&self) -> bool {
        self.cx.is_watched()
    }

    fn event(&mut self, kind: EventKind, name: &str, unit: IrUnit<'_>, bytes: usize) -> bool {
        Relay::new(self.cx, self.object.name.clone(), &mut self.state)
            .event(kind, name, unit, bytes)
    }

    fn walk(&mut self, node: usize, function: &mut Function) {
        let body = walks(&self.object.recipe, self.object.index)
            .take_while(|&walk| walk < node)
            .count();
        if self.state.error.is_some() {
            return;
        }
        // What LLVM drops next, it drops because of the body.
        match self.cx.walk(body, function) {
            Err(error) => self.state.error = Some(error),
            Ok(true) => self.state.last_changer = Some(IrUnit::Function(function).last_changer()),
            Ok(false) => {}
        }
        let is_eager = self.object.recipe.nodes()[node].eagerly_invalidates;
        self.state.eager_invalidation = is_eager.then(|| EagerInvalidation::NAME.into());
    }
}

struct EagerInvalidation;

impl EagerInvalidation {
    const NAME: &str = "eager-inv";
}

impl Transform for EagerInvalidation {
    type Unit = Function;

    fn declare(&self, deps: &mut Deps) {
        deps.uses_foreign().required();
    }

    fn run(&self, function: &mut Function, cx: &mut Context) -> Result<bool> {
        function.end_visit(
            true,
            &mut Relay::new(cx, Self::NAME.into(), &mut State::default()),
        );
        Ok(false)
    }
}

/// An analysis whose result stays in LLVM's cache.
struct Required {
    name: Arc<str>,
    recipe: Arc<Recipe>,
}

impl Required {
    fn run(&self, unit: IrUnit<'_>, cx: &Context) -> Result<()> {
        let mut state = State::default();
        unit.set_last_user(&self.name);
        self.recipe.require(
            unit,
            &mut Relay::new(cx, self.name.clone(), &mut state).replacing_namesake(true),
        )?;
        state.error.map_or(Ok(()), Err)
    }
}

macro_rules! analysis_of {
    ($name:ident, $unit:ident) => {
        struct $name(Required);

        impl Analysis for $name {
            type Unit = $unit;
            type Output<'h> = ();

            fn declare(&self, deps: &mut Deps) {
                edges::declare_observed(&self.0.name, deps.uses_foreign());
            }

            fn run(&self, unit: &$unit, cx: &Scope<'_, Self>) -> Result<()> {
                self.0.run(IrUnit::$unit(unit), cx)
            }
        }
    };
}
analysis_of!(OfModule, Module);
analysis_of!(OfFunction, Function);

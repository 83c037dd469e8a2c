//! The analyses as passes, with the manager's default settings.

use std::borrow::Cow;

use passdag::*;

use crate::program::{self, Body, Engine, Uses};

struct Module(Vec<Function>);

struct Function {
    index: u32,
    body: Body,
}

impl Unit for Module {
    const KIND: &str = "module";
    fn children() -> Option<Children<Self>> {
        let callees = |f: &Function| program::callees(&f.body).map(id).collect();
        Some(Children::slice(|module: &mut Self| &mut module.0).referring(callees))
    }
}

impl Unit for Function {
    const KIND: &str = "function";
    fn name(&self) -> Cow<'_, str> {
        self.index.to_string().into()
    }
    fn id(&self) -> u64 {
        self.index.into()
    }
}

fn id(function: u32) -> UnitId {
    u64::from(function).into()
}

struct FindUses;
register!(analysis FindUses, "uses", "Where each value is used");

impl Analysis for FindUses {
    type Unit = Function;
    type Output<'h> = &'h [Uses];
    fn run<'h>(&self, function: &Function, cx: &Scope<'h, Self>) -> Result<&'h [Uses]> {
        let uses = cx.heap().alloc_slice_fill_default(function.body.len());
        program::find_uses(&function.body, uses);
        Ok(uses)
    }
}

struct Slices;
register!(analysis Slices, "slices", "What each value comes from");

impl Analysis for Slices {
    type Unit = Function;
    type Output<'h> = &'h [u64];
    fn run<'h>(&self, function: &Function, cx: &Scope<'h, Self>) -> Result<&'h [u64]> {
        let slices = cx.heap().alloc_slice_fill_default(function.body.len());
        program::find_slices(&function.body, slices);
        Ok(slices)
    }
}

struct Effects;
register!(analysis Effects, "effects", "What a call of the function can do");

impl Analysis for Effects {
    type Unit = Function;
    type Output<'h> = u8;
    fn declare(&self, deps: &mut Deps) {
        deps.needs_callees::<Effects>();
    }
    fn run(&self, function: &Function, cx: &Scope<Self>) -> Result<u8> {
        Ok(program::effects(&function.body, |callee| {
            effects_of(cx, callee)
        }))
    }
    fn start(&self, _: &Function, _: &Bump) -> Option<u8> {
        Some(0)
    }
    fn fingerprint(&self, bits: &u8) -> Option<u64> {
        Some((*bits).into())
    }
}

fn effects_of(cx: &Context, callee: u32) -> u8 {
    let fact = cx.callee::<Effects>(id(callee));
    *fact.ok().flatten().expect("each callee is in the module")
}

struct UselessCalls;
register!(analysis UselessCalls, "useless-calls", "How many calls could go");

impl Analysis for UselessCalls {
    type Unit = Function;
    type Output<'h> = u32;
    fn declare(&self, deps: &mut Deps) {
        deps.needs::<FindUses>().needs_callees::<Effects>();
        if program::with_slices() {
            deps.needs::<Slices>();
        }
    }
    fn run(&self, function: &Function, cx: &Scope<Self>) -> Result<u32> {
        let effects = |callee| effects_of(cx, callee);
        let slices = program::with_slices()
            .then(|| cx.get::<Slices>().copied())
            .transpose()?;
        Ok(program::useless_calls(
            &function.body,
            cx.get::<FindUses>()?,
            slices,
            effects,
        ))
    }
}

impl Engine for Manager {
    fn new(bodies: Vec<Body>) -> Self {
        let functions = bodies.into_iter().zip(0..);
        let functions = functions.map(|(body, index)| Function { index, body });
        let mut manager = Manager::new(Module(functions.collect()));
        manager.retain::<UselessCalls>().expect("it can be set up");
        manager
    }

    fn replace(&mut self, function: u32, body: Body) {
        let edited = self.edit(&function.to_string(), |f: &mut Function| f.body = body);
        edited.expect("the function exists");
    }

    fn check_all(&mut self) {
        self.run("useless-calls").expect("no pass fails");
    }

    fn useless_calls(&mut self, function: u32) -> u32 {
        *self
            .query_on::<UselessCalls>(&function.to_string())
            .expect("no pass fails")
    }

    fn results(&mut self) -> Vec<u32> {
        let results = self.query_each::<UselessCalls>().expect("no pass fails");
        results.into_iter().map(|(_, calls)| *calls).collect()
    }

    fn runs(&self) -> u64 {
        self.stats().runs
    }
}

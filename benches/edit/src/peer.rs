//! The same analyses as tracked functions of salsa.

use std::sync::atomic::{AtomicU64, Ordering};

use salsa::{Database, DatabaseImpl, Durability, Setter};

use crate::program::{self, Body, Engine, Uses};

static RUNS: AtomicU64 = AtomicU64::new(0);

#[salsa::input]
struct Function {
    #[returns(ref)]
    body: Body,
}

/// It never changes, so salsa keeps no edges to it.
#[salsa::input(singleton)]
struct Module {
    #[returns(ref)]
    functions: Vec<Function>,
}

#[salsa::tracked(returns(ref))]
fn uses(db: &dyn Database, function: Function) -> Vec<Uses> {
    RUNS.fetch_add(1, Ordering::Relaxed);
    let body = function.body(db);
    let mut uses = vec![Uses::default(); body.len()];
    program::find_uses(body, &mut uses);
    uses
}

#[salsa::tracked(returns(ref))]
fn slices(db: &dyn Database, function: Function) -> Vec<u64> {
    RUNS.fetch_add(1, Ordering::Relaxed);
    let body = function.body(db);
    let mut slices = vec![0; body.len()];
    program::find_slices(body, &mut slices);
    slices
}

#[salsa::tracked(returns(copy), cycle_initial = no_effects)]
fn effects(db: &dyn Database, function: Function) -> u8 {
    RUNS.fetch_add(1, Ordering::Relaxed);
    let all = Module::get(db).functions(db);
    program::effects(function.body(db), |callee| {
        effects(db, all[callee as usize])
    })
}

fn no_effects(_: &dyn Database, _: salsa::Id, _: Option<&u8>, _: Function) -> u8 {
    0
}

#[salsa::tracked(returns(copy))]
fn useless_calls(db: &dyn Database, function: Function) -> u32 {
    RUNS.fetch_add(1, Ordering::Relaxed);
    let all = Module::get(db).functions(db);
    let effects = |callee: u32| effects(db, all[callee as usize]);
    let slices = program::with_slices().then(|| &slices(db, function)[..]);
    program::useless_calls(function.body(db), uses(db, function), slices, effects)
}

pub struct Salsa(DatabaseImpl, Vec<Function>);

impl Engine for Salsa {
    fn new(bodies: Vec<Body>) -> Self {
        let db = DatabaseImpl::new();
        let functions = Vec::from_iter(bodies.into_iter().map(|body| Function::new(&db, body)));
        let _ = Module::builder(functions.clone())
            .durability(Durability::NEVER_CHANGE)
            .new(&db);
        Self(db, functions)
    }

    fn replace(&mut self, function: u32, body: Body) {
        self.1[function as usize].set_body(&mut self.0).to(body);
    }

    fn check_all(&mut self) {
        (self.1.iter()).for_each(|&function| _ = useless_calls(&self.0, function));
    }

    fn useless_calls(&mut self, function: u32) -> u32 {
        useless_calls(&self.0, self.1[function as usize])
    }

    fn results(&mut self) -> Vec<u32> {
        (self
            .1
            .iter()
            .map(|&function| useless_calls(&self.0, function)))
        .collect()
    }

    fn runs(&self) -> u64 {
        RUNS.load(Ordering::Relaxed)
    }
}

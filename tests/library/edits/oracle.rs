//! Computes every result of every unit straight from the IR, with no manager.

use std::collections::HashMap;

use passdag::{Edge, Result, UnitId};

use super::world::{ANALYSES, Body, Level, Module, Reader, Spec, formula};

/// The results, by analysis and by the name of the unit.
pub type Results = HashMap<(usize, String), u64>;

pub fn results(specs: &[Spec], module: &Module) -> Results {
    let mut results = Results::new();
    for index in 0..ANALYSES {
        let units = units(module, specs[index].level);
        results.extend(
            units
                .iter()
                .map(|(body, _)| ((index, body.name.clone()), 0)),
        );
        let mut changes = true;
        while std::mem::take(&mut changes) {
            for &(body, function) in &units {
                let known = Known {
                    specs,
                    module,
                    body,
                    function,
                    results: &results,
                };
                let value = formula(specs, index, body, &known).unwrap();
                changes |= results.insert((index, body.name.clone()), value) != Some(value);
            }
        }
    }
    results
}

/// The units at `level`, each with the name of the function that it is in.
pub fn units(module: &Module, level: Level) -> Vec<(&Body, &str)> {
    fn loops<'m>(body: &'m Body, function: &'m str, found: &mut Vec<(&'m Body, &'m str)>) {
        for inner in &body.loops {
            loops(&inner.0, function, found);
            found.push((&inner.0, function));
        }
    }
    let (mut found, functions) = (
        Vec::new(),
        module.functions.iter().map(|function| &function.0),
    );
    match level {
        Level::Module => found.push((&module.body, "")),
        Level::Global => found.extend(module.globals.iter().map(|global| (&global.0, ""))),
        Level::Loop => functions.for_each(|body| loops(body, &body.name, &mut found)),
        _ => found.extend(functions.map(|body| (body, body.name.as_str()))),
    }
    found
}

struct Known<'a> {
    specs: &'a [Spec],
    module: &'a Module,
    body: &'a Body,
    function: &'a str,
    results: &'a Results,
}

impl Known<'_> {
    fn of(&self, analysis: usize, unit: &str) -> u64 {
        self.results[&(analysis, unit.to_owned())]
    }
}

impl Reader for Known<'_> {
    fn own(&self, _: Edge, analysis: usize) -> Result<u64> {
        Ok(self.of(analysis, &self.body.name))
    }
    fn above(&self, analysis: usize) -> Result<u64> {
        let is_module = self.specs[analysis].level == Level::Module;
        Ok(self.of(analysis, if is_module { "m" } else { self.function }))
    }
    fn children(&self, _: Edge, analysis: usize) -> Result<Vec<u64>> {
        let children: Vec<&Body> = match self.specs[analysis].level {
            Level::Function => self
                .module
                .functions
                .iter()
                .map(|function| &function.0)
                .collect(),
            _ => self.body.loops.iter().map(|inner| &inner.0).collect(),
        };
        Ok(children
            .iter()
            .map(|child| self.of(analysis, &child.name))
            .collect())
    }
    fn callee(&self, analysis: usize, name: &str) -> Result<Option<u64>> {
        Ok(self.results.get(&(analysis, name.to_owned())).copied())
    }
    fn callers(&self, analysis: usize) -> Result<Vec<u64>> {
        let functions = self.module.functions.iter();
        let mut callers =
            Vec::from_iter(functions.filter(|function| function.0.calls.contains(&self.body.name)));
        callers.sort_by_key(|caller| UnitId::from(&caller.0.name));
        let callers = callers.into_iter();
        Ok(callers
            .map(|caller| self.of(analysis, &caller.0.name))
            .collect())
    }
}

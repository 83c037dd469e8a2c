//! One slot for each variable, parameter and result whose kind is sought.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::error::{self, Error, Result};
use crate::ir::{Action, Call, Kind, Kinds, Method, Part, Scope, Text, Var, Variable};

/// A vector whose length is not known yet.
pub(super) const VECTOR: Kind = Kind::Vector(0);

pub(super) struct Table<'m> {
    pub method: &'m Method,
    pub places: Vec<Place<'m>>,
    pub slots: Vec<Slot>,
    /// For each phase, the slot of each variable.
    pub vars: Vec<Vec<usize>>,
    pub persistent: BTreeMap<&'m Text, usize>,
    pub functions: BTreeMap<&'m Text, Function<'m>>,
}

/// A part of the method, and where it came from.
#[derive(Clone, Copy)]
pub(super) struct Place<'m> {
    pub phase: usize,
    pub id: &'m Text,
    pub part: Part<'m>,
}

#[derive(Clone, Default)]
pub(super) struct Slot {
    pub kind: Option<Kind>,
    /// Whether assignments can no longer widen the kind.
    pub is_fixed: bool,
    /// The first kind that a use has asked for.
    pub wanted: Option<Kind>,
    /// The name of a vector's length, if the user has set it.
    pub length_name: Option<Text>,
    /// The length of an array that a function returns, which only the user can tell.
    pub array_length: Option<usize>,
}

pub(super) struct Function<'m> {
    /// Those without a keyword first, then `t`, then the rest by keyword.
    pub parameters: Vec<(Option<&'m Text>, usize)>,
    pub results: Vec<usize>,
}

impl<'m> Table<'m> {
    pub fn new(method: &'m Method) -> Result<Self> {
        let (places, slots, vars) = Default::default();
        let mut table = Self {
            method,
            places,
            slots,
            vars,
            persistent: BTreeMap::new(),
            functions: BTreeMap::new(),
        };
        for (index, phase) in method.phases.iter().enumerate() {
            let slots = phase
                .vars()
                .iter()
                .map(|(_, variable)| table.slot_for(variable))
                .collect();
            table.vars.push(slots);
            table
                .places
                .extend(phase.parts().into_iter().map(|(id, part)| Place {
                    phase: index,
                    id,
                    part,
                }));
        }
        table.add_functions()?;
        Ok(table)
    }

    fn slot_for(&mut self, variable: &'m Variable) -> usize {
        if variable.scope == Scope::Persistent {
            let slot = *self
                .persistent
                .entry(&variable.name)
                .or_insert(self.slots.len());
            if slot < self.slots.len() {
                return slot;
            }
        }
        self.add_slot(match &*variable.name {
            // Only a loop index is hidden and has no kind yet.
            _ if matches!(variable.scope, Scope::Hidden | Scope::Control) => {
                Some(variable.kind.map_or(
                    Kind::Int,
                    |kind| if kind.is_vector() { VECTOR } else { kind },
                ))
            }
            "<t>" | "<dt>" => Some(Kind::Real),
            name => name.starts_with("<cond>").then_some(Kind::Bool),
        })
    }

    fn add_slot(&mut self, kind: Option<Kind>) -> usize {
        self.slots.push(Slot {
            kind,
            is_fixed: kind.is_some(),
            wanted: kind,
            ..Slot::default()
        });
        self.slots.len() - 1
    }

    /// Takes each function's parameters from the call that names the most of them.
    fn add_functions(&mut self) -> Result<()> {
        let keywords = |call: &Call| call.args.iter().filter(|arg| arg.keyword.is_some()).count();
        let mut calls = Vec::new();
        for &place in &self.places {
            place.part.walk(|expr| {
                let result_count = match place.part {
                    Part::Action(Action::Call { targets, value }) if std::ptr::eq(value, expr) => {
                        targets.len()
                    }
                    _ => 1,
                };
                calls.extend(
                    expr.function_call()
                        .map(|(name, call)| (place, name, call, result_count)),
                );
            });
        }
        let mut models: FxHashMap<&Text, (&Call, usize)> = FxHashMap::default();
        for &(_, name, call, result_count) in &calls {
            let model = models.entry(name).or_insert((call, result_count));
            model.0 = if keywords(call) > keywords(model.0) {
                call
            } else {
                model.0
            };
            model.1 = if model.1 == 0 { result_count } else { model.1 };
        }
        for (place, name, call, result_count) in calls {
            let (model, results) = models[name];
            if !self.functions.contains_key(name) {
                let mut keywords: Vec<_> =
                    model.args.iter().map(|arg| arg.keyword.as_ref()).collect();
                keywords.sort_by_key(|keyword| keyword.map(|keyword| (&**keyword != "t", keyword)));
                let parameters = keywords
                    .into_iter()
                    .map(|keyword| (keyword, self.add_slot(None)))
                    .collect();
                let results = (0..results).map(|_| self.add_slot(None)).collect();
                self.functions.insert(
                    name,
                    Function {
                        parameters,
                        results,
                    },
                );
            }
            if result_count != 0 && result_count != results {
                let message =
                    format!("`{name}` gives {result_count} results here, and {results} elsewhere");
                return Err(self.error(place, message));
            }
            if call.args.len() != model.args.len()
                || self.functions[name].positions(call).count() != call.args.len()
            {
                let message = format!(
                    "`{name}` is called with other arguments elsewhere; compiled code needs one signature"
                );
                return Err(self.error(place, message));
            }
        }
        Ok(())
    }

    pub fn error(&self, place: Place<'_>, message: String) -> Error {
        error::in_statement(
            &self.method.phases[place.phase].header().name,
            place.id,
            message,
        )
    }

    /// The kinds found so far, as one phase sees them.
    pub fn kinds(&self, phase: usize) -> impl Kinds {
        struct View<'t, 'm>(&'t Table<'m>, usize);

        impl Kinds for View<'_, '_> {
            fn of_var(&self, var: Var) -> Option<Kind> {
                self.0.slots[self.0.vars[self.1][var.index()]].kind
            }

            fn of_result(&self, function: &Text, _: &Call) -> Option<Kind> {
                self.0.slots[*self.0.functions[function].results.first()?].kind
            }
        }
        View(self, phase)
    }

    /// The slot of the parameter that each argument of `call` is passed to.
    pub fn parameter_slots(&self, name: &Text, call: &Call) -> Vec<usize> {
        let function = &self.functions[name];
        function
            .positions(call)
            .map(|position| function.parameters[position].1)
            .collect()
    }
}

impl Function<'_> {
    /// The position in the signature of each argument. Those without a keyword fill, in order, the
    /// parameters that the call does not name.
    pub fn positions(&self, call: &Call) -> impl Iterator<Item = usize> {
        let is_named = |keyword: &Text| {
            call.args
                .iter()
                .any(|arg| arg.keyword.as_ref() == Some(keyword))
        };
        let mut unnamed = (0..self.parameters.len())
            .filter(move |&p| !self.parameters[p].0.is_some_and(is_named));
        call.args.iter().map_while(move |arg| match &arg.keyword {
            Some(keyword) => self
                .parameters
                .iter()
                .position(|(other, _)| *other == Some(keyword)),
            None => unnamed.next(),
        })
    }
}

/// How the parameters of `leap-kinds` spell a name: `<state>y` is `state.y`.
pub(super) fn key_of(name: &str) -> String {
    name.replace('<', "").replace('>', ".")
}

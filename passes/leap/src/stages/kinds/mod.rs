//! Infers the kind of each variable and the signature of each function from their uses.
//!
//! `shapes` tells booleans, numbers, vectors and arrays apart, `check` reports clashes, and
//! `lengths` finds the vectors that must be equally long. The results are written into the method.

mod check;
mod lengths;
mod overrides;
mod shapes;
mod table;

use std::collections::BTreeMap;

use crate::error::Result;
use crate::ir::{Expr, Interface, Kind, Method, Signature};
use table::Table;

/// Overrides that an earlier run was given still hold, unless `overrides` replaces them.
pub(crate) fn infer_kinds(
    method: &mut Method,
    overrides: &BTreeMap<String, String>,
) -> Result<bool> {
    let mut all_overrides = method
        .interface
        .as_ref()
        .map(|old| old.overrides.clone())
        .unwrap_or_default();
    all_overrides.extend(overrides.clone());

    let mut table = Table::new(method)?;
    overrides::apply(&all_overrides, &mut table)?;
    shapes::infer(&mut table);
    check::check(&table)?;
    let lengths::Lengths {
        names,
        kinds,
        sites,
    } = lengths::infer(&table);

    let kind_of = |slot: &usize| kinds[*slot];
    let signatures = table.functions.iter().map(|(&name, function)| {
        let parameters = function
            .parameters
            .iter()
            .map(|(keyword, slot)| (keyword.cloned(), kind_of(slot)));
        let results = function.results.iter().map(kind_of).collect();
        (
            name.clone(),
            Signature {
                parameters: parameters.collect(),
                results,
            },
        )
    });
    let interface = Interface {
        overrides: all_overrides,
        lengths: names,
        persistent: table
            .persistent
            .iter()
            .map(|(&name, slot)| (name.clone(), kind_of(slot)))
            .collect(),
        functions: signatures.collect(),
    };
    let var_kinds: Vec<Vec<Kind>> = table
        .vars
        .iter()
        .map(|slots| slots.iter().map(kind_of).collect())
        .collect();

    let mut changed = replace(&mut method.interface, interface);
    let mut sites = sites.into_iter();
    for (phase, kinds) in method.phases.iter_mut().zip(var_kinds) {
        for (variable, kind) in phase.vars_mut().iter_mut().zip(kinds) {
            changed |= replace(&mut variable.kind, kind);
        }
        phase.for_each_expr_mut(|expr| changed |= annotate(expr, &mut sites));
    }
    Ok(changed)
}

/// Gives each call of a function its site. They come innermost first, as `lengths` met them.
fn annotate(expr: &mut Expr, sites: &mut impl Iterator<Item = crate::ir::Site>) -> bool {
    let mut changed = false;
    expr.for_each_operand_mut(|operand| changed |= annotate(operand, sites));
    if let (true, Expr::Call(call)) = (expr.function_call().is_some(), expr) {
        changed |= replace(&mut call.site, sites.next().expect("each call has a site"));
    }
    changed
}

fn replace<T: PartialEq>(place: &mut Option<T>, value: T) -> bool {
    let changed = place.as_ref() != Some(&value);
    *place = Some(value);
    changed
}

//! The kinds that the user sets, as in `leap-kinds<state.n=int;func.f=vector:slow+real>`.

use std::collections::BTreeMap;

use super::table::{Slot, Table, VECTOR, key_of};
use crate::error::{Error, Result, did_you_mean};
use crate::ir::Kind;

pub(super) fn apply(overrides: &BTreeMap<String, String>, table: &mut Table<'_>) -> Result<()> {
    if overrides.is_empty() {
        return Ok(());
    }
    let mut vars: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    for (phase, slots) in table.method.phases.iter().zip(&table.vars) {
        for ((_, variable), &slot) in phase.vars().iter().zip(slots) {
            if !table.slots[slot].is_fixed {
                vars.entry(key_of(&variable.name)).or_default().push(slot);
            }
        }
    }
    let functions: BTreeMap<_, _> = table
        .functions
        .iter()
        .map(|(name, f)| (key_of(name), &f.results))
        .collect();

    for (key, value) in overrides {
        let fault = |message: String| Error::new(format!("the kind {key}={value}: {message}"));
        let kinds = value.split('+').map(parse).collect::<Option<Vec<_>>>();
        let kinds = kinds.ok_or_else(|| {
            fault("expected bool, int, real, vector, vector:NAME, array or array:LENGTH".into())
        })?;
        let (slots, count) = match (functions.get(key), vars.get(key)) {
            (Some(&results), _) => (results, results.len()),
            (None, Some(slots)) => (slots, 1),
            (None, None) => {
                let hint =
                    did_you_mean(key, vars.keys().chain(functions.keys()).map(String::as_str));
                return Err(fault(format!(
                    "the method has no such variable or function{hint}"
                )));
            }
        };
        if kinds.len() != count {
            return Err(fault(format!("expected {count} kinds, joined by `+`")));
        }
        if key.starts_with("state.") && kinds[0].kind == Some(Kind::Array) {
            return Err(fault("a state component cannot be an array".into()));
        }
        for (&slot, kind) in slots.iter().zip(kinds.iter().cycle()) {
            table.slots[slot] = kind.clone();
        }
    }
    Ok(())
}

fn parse(text: &str) -> Option<Slot> {
    let mut slot = Slot {
        is_fixed: true,
        ..Slot::default()
    };
    let (name, detail) = text
        .split_once(':')
        .map_or((text, None), |(name, detail)| (name, Some(detail.trim())));
    slot.kind = Some(match (name.trim(), detail) {
        ("bool", None) => Kind::Bool,
        ("int", None) => Kind::Int,
        ("real", None) => Kind::Real,
        ("vector", _) => {
            slot.length_name = detail.map(Into::into);
            VECTOR
        }
        ("array", _) => {
            slot.array_length = detail
                .map(str::parse::<u32>)
                .transpose()
                .ok()?
                .map(|length| length as usize);
            Kind::Array
        }
        _ => return None,
    });
    slot.wanted = slot.kind;
    Some(slot)
}

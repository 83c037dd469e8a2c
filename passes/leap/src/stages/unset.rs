//! Finds the variables that a phase reads and never sets. They are usually misspelled.
//!
//! That is no error, since the read may never happen, as in `false and x`.

use crate::error::{self, did_you_mean};
use crate::ir::{Part, Phase, Scope, Var};

/// Each warning looks through all names for the nearest.
const MAX_WARNINGS: usize = 10;

pub(crate) fn unset_reads(phase: &Phase) -> Vec<String> {
    let (parts, vars) = (phase.parts(), phase.vars());
    let mut is_set: Vec<bool> = vars.iter().map(|(_, v)| v.scope != Scope::Step).collect();
    for (_, part) in &parts {
        if let Part::Action(action) = part {
            for target in action.targets() {
                is_set[target.index()] = true;
            }
        }
    }

    let (mut reads, mut is_settled) = (Vec::new(), is_set.clone());
    for (id, part) in parts {
        let mut read = |var: Var| {
            if !std::mem::replace(&mut is_settled[var.index()], true) {
                reads.push((id, &vars[var].name));
            }
        };
        match part {
            Part::Action(action) => action.for_each_expr(|expr| expr.for_each_var(&mut read)),
            Part::Test(test) => test.for_each_var(&mut read),
        }
    }

    let warnings = reads.into_iter().take(MAX_WARNINGS).map(|(id, name)| {
        let set = vars.iter().filter(|(var, _)| is_set[var.index()]);
        let hint = did_you_mean(name, set.map(|(_, variable)| &*variable.name));
        let message =
            format!("`{name}` is read, but no statement that runs in this phase sets it{hint}");
        error::in_statement(&phase.header().name, id, message).to_string()
    });
    warnings.collect()
}

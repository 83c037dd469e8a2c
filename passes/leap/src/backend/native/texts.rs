//! The texts of a method that are too long to be written where they are used.
//!
//! C99 allows a string literal 4,095 characters, and Fortran 2008 allows a statement 255
//! continuation lines. A back end defines each such text once, as a named constant.

use std::collections::{BTreeMap, BTreeSet};

use super::Syntax;
use crate::ir::{Action, Ending, Method, Terminator};

/// The length of the longest literal that is written in place, with its quotes and escapes.
const MAX_LITERAL: usize = 2_000;

/// Each long text, with the name of its constant.
pub(super) fn long_texts<'m>(
    syntax: &Syntax,
    prefix: &str,
    method: &'m Method,
) -> BTreeMap<&'m str, String> {
    let mut texts: BTreeSet<&str> = method.cfgs().map(|phase| &*phase.header.name).collect();
    for block in method.cfgs().flat_map(|phase| &phase.flow.blocks) {
        for instruction in &block.instructions {
            if let Action::Yield {
                component, time_id, ..
            } = &instruction.action
            {
                texts.extend([&**component, &**time_id]);
            }
        }
        if let Terminator::End(Ending::Raise { error, message }) = &block.terminator {
            texts.insert(error);
            texts.extend(message.as_deref());
        }
    }
    texts.retain(|text| (syntax.string)(text).len() > MAX_LITERAL);
    let names = (1..).map(|number| format!("{prefix}_text_{number}"));
    texts.into_iter().zip(names).collect()
}

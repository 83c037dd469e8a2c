//! The diagnostics of the task in progress, which go back with its reply.

use std::cell::RefCell;

use serde_json::Value;

use crate::Diagnostic;
use crate::driver::render::as_json;
use crate::service::limits::MAX_DIAGNOSTICS;

thread_local! {
    // A task may make a manager and lose it again, so the list cannot be the manager's.
    static REPORTED: RefCell<Vec<Value>> = const { RefCell::new(Vec::new()) };
}

/// Keeps `diagnostic`. The last place in a full list says that there are more.
pub(super) fn keep(diagnostic: &Diagnostic) {
    REPORTED.with_borrow_mut(|all| match all.len() {
        MAX_DIAGNOSTICS => {
            let text =
                format!("a reply holds at most {MAX_DIAGNOSTICS} diagnostics; more are left out");
            all[MAX_DIAGNOSTICS - 1] = as_json(&Diagnostic::warning(text));
        }
        _ => all.push(as_json(diagnostic)),
    });
}

/// All that were kept since the last call.
pub(super) fn take() -> Vec<Value> {
    REPORTED.take()
}

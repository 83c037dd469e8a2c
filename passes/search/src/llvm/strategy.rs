//! The search over LLVM's passes, as the rest of the crate sees it.

use passdag::Result;

use super::climb::Climb;
use super::order::{Order, filter};
use crate::previous::{INSTRUCTIONS, Previous};
use crate::session::{Best, Session};
use crate::strategy::Strategy;

impl Strategy for Climb {
    fn search(
        &mut self,
        session: &mut Session,
        start: &Best,
        previous: Option<&Previous>,
    ) -> Result<()> {
        self.search(session, start, previous)
    }

    fn objection(&self, order: &str) -> Option<String> {
        let names = self.moves.forbidden(order);
        let (quoted, flag) = (names.join("`, `"), names.join(","));
        let objection = format!(
            "uses `{quoted}`, which is not trusted, so the search starts afresh; --try {flag} would keep it"
        );
        (!names.is_empty()).then_some(objection)
    }

    fn trim(&mut self, session: &mut Session) -> Result<()> {
        super::trim::trim(self, session)
    }

    fn notes(&self, order: &str) -> (String, String) {
        let order = Order::parse(order).unwrap_or_default();
        // Passes make some functions, and each of several modules lacks those of the others.
        let is_expected = |name: &&String| self.inputs.modules == 1 && self.inputs.graph.has(name);
        let expected = match filter("name", order.names().into_iter().filter(is_expected)) {
            names if names.is_empty() => names,
            names => format!("expect-functions{names}\n"),
        };
        (
            expected,
            format!(
                "{INSTRUCTIONS}{}\n",
                serde_json::json!(self.measure.functions)
            ),
        )
    }
}

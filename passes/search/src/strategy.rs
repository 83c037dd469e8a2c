//! What the search needs of a compiler.

use passdag::Result;

use crate::build::Build;
use crate::pool::Evaluator;
use crate::previous::Previous;
use crate::session::{Best, Model, Session};

/// How one compiler's orders are searched.
pub(crate) trait Strategy {
    /// Tries candidates until the budget is spent. `previous` is the order of an earlier search.
    fn search(
        &mut self,
        session: &mut Session,
        start: &Best,
        previous: Option<&Previous>,
    ) -> Result<()>;

    /// Why an earlier search's order may not be used, if it may not.
    fn objection(&self, _order: &str) -> Option<String> {
        None
    }

    /// The lines that go before the passes of the winning `order`, and those that go after them.
    fn notes(&self, _order: &str) -> (String, String) {
        Default::default()
    }

    /// Removes from the winner what does not matter.
    fn trim(&mut self, session: &mut Session) -> Result<()>;
}

/// A compiler that is ready to be searched.
pub(crate) struct Setup {
    pub strategy: Box<dyn Strategy>,
    pub evaluators: Vec<Box<dyn Evaluator>>,
    /// The order that gives the user's own build.
    pub baseline: String,
    /// What users call that order.
    pub baseline_name: String,
    pub model: Model,
    /// The compiler's flags, which the order records.
    pub flags: passdag_orders::Flags,
    /// Stands for the compiler, its flags and all that the inputs include.
    pub salt: u64,
    /// The commands that compile with an order, one for each object or program.
    pub builds: Vec<Build>,
}

//! What the search needs of a compiler.

use passdag::Result;

use crate::pool::Evaluator;
use crate::session::{Best, Session};

/// How one compiler's orders are searched.
pub(crate) trait Strategy {
    /// Tries candidates until the budget is spent.
    fn search(&mut self, session: &mut Session, start: &Best) -> Result<()>;

    /// Removes from the winner what does not matter.
    fn trim(&mut self, session: &mut Session) -> Result<()>;
}

/// A compiler that is ready to be searched.
pub(crate) struct Setup {
    pub strategy: Box<dyn Strategy>,
    pub evaluators: Vec<Box<dyn Evaluator>>,
    /// The order to beat, and what users call it.
    pub start: (String, &'static str),
    /// Stands for the compiler, its flags and all that the inputs include.
    pub salt: u64,
    /// For each input, the arguments before and after the order's file that compile it.
    pub commands: Vec<(&'static str, String)>,
}

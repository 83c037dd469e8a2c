//! What the search needs to know of GCC's passes. `passdag-shuffle` provides it.

use std::ffi::OsStr;
use std::process::Command;

use passdag::Result;

/// Makes the orders of the gcc with this name or path.
pub type OpenGcc = fn(&OsStr) -> Result<Box<dyn GccOrders>>;

/// A function's symbol or `None` for all functions, a list's position, and the groups that run in
/// that list for it.
pub type GccSection<'a> = (Option<&'a str>, usize, Vec<usize>);

/// The legal orders of one gcc's passes.
///
/// GCC runs several lists of passes, of which the first comes before inlining. Within a list,
/// passes move in groups, which are known by their positions in GCC's own order.
pub trait GccOrders: Send + Sync {
    /// For each list, the label of each group's first pass, such as `dce@2`.
    fn lists(&self) -> Vec<Vec<String>>;

    /// Whether `list` may consist of these groups.
    fn is_legal(&self, list: usize, groups: &[usize]) -> bool;

    /// The text of GCC's own order with these sections changed. An illegal one is left out.
    fn write(&self, sections: &[GccSection<'_>]) -> String;

    /// The compiler, set to apply the order with this text.
    fn command(&self, order: &str) -> Result<Command>;
}

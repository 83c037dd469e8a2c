//! The work after one edit, beside salsa and beside a tenth of the size, and the memory of lowering.

use super::Row;
use crate::{Result, shell};

pub(super) fn run() -> Result<Vec<Row>> {
    let program = "run --release --package passdag-bench-edit";
    super::scale::rows(&shell::output(&mut shell::cargo(program))?)
}

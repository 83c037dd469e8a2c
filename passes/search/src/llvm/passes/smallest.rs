//! `smallest` is the one order that has given the smallest code over many programs, for those who
//! will not search.

use passdag::{Composite, Pipeline, Result, register};
use passdag_llvm::Module;

const ORDER: &str = include_str!("../../../data/smallest.order");

struct Smallest;
register!(composite Smallest, "smallest", "Optimizes for size, more than default<Oz> does");

impl Composite for Smallest {
    type Unit = Module;

    fn pipeline(&self) -> Result<Pipeline> {
        Pipeline::parse(ORDER)
    }
}

//! A small optimizer on the IR of `pliron`, in which operations nest as they do in MLIR.

mod dce;
mod dialect;
mod fold;
mod hoist;
mod interpret;
mod prune;
mod read;
mod units;

use std::process::ExitCode;

use passdag::driver::{Driver, Family};

fn main() -> ExitCode {
    let family = Family::new("pliron", &["plir"], |input, _| read::module(&input))
        .default_passes("module(func(fold,loop(hoist),dce),prune)")
        .writes("plir", "")
        .writes("out", "interpret");
    Driver::new("pliron-opt")
        .about("Optimizes modules, functions and loops that are operations of pliron")
        .family(family)
        .main()
}

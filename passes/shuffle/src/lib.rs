//! Legal random pass orders for GCC and for passdag compilers.

mod command;
pub mod gcc;
mod list;
mod text;

use clap::CommandFactory;
use passdag::driver::Driver;

pub use list::{Fault, Files, PassList};

/// Adds `shuffle` and `gcc` to `driver`, and `passdag-search`'s `search` with this crate's orders for
/// GCC. Add LLVM's family first, since `search` takes its flags.
pub fn commands(driver: Driver) -> Driver {
    passdag_search::command(driver, gcc::searched::open)
        .subcommand(command::Flags::command(), command::main)
        .subcommand(gcc::command::Flags::command(), gcc::command::main)
}

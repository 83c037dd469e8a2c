//! A small optimizer for WebAssembly, on the IR of `walrus`, which knows nothing of passdag.

mod constant_globals;
mod dead_stores;
mod emit_wasm;
mod fold;
mod gc;
mod inline;
mod merge_calls;
mod purity;
mod small_body;
mod types;
mod units;
mod uses;

use std::process::ExitCode;

use passdag::driver::{Driver, Family};

fn main() -> ExitCode {
    let family = Family::new("wasm", &["wasm"], |input, _| {
        units::Module::read(&input.bytes).map_err(|error| format!("{}: {error}", input.name).into())
    })
    .default_passes("fixpoint(fold,dead-stores,gc)")
    .writes_binary("wasm", "emit-wasm");
    Driver::new("wasm-tidy")
        .about(
            "Inlines calls and folds constants in a WebAssembly module, and removes what is dead",
        )
        .family(family)
        .main()
}

//! The layers above the manager, compiled as a crate of their own, so that rustc itself says
//! whether they keep to the manager's public API. `main.rs` has it checked; it is never run.

#![allow(warnings)]

pub use passdag::*;

#[path = "../../src/driver/mod.rs"]
pub mod driver;
#[path = "../../src/report/mod.rs"]
mod report;
#[path = "../../src/service/mod.rs"]
pub mod service;
#[path = "../../src/store/mod.rs"]
pub mod store;
#[path = "../../src/workers/mod.rs"]
pub mod workers;

/// A planted use of a private field, which shows that the check can fail.
fn planted(pipeline: Pipeline) {
    drop(pipeline.0);
}

//! A safe layer over LLVM and the shim. It knows nothing of the manager, and holds nearly all of
//! the crate's `unsafe`.
//!
//! Four rules, each checked at run time, keep safe code from corrupting memory through it.
//!
//! - A [`Module`] holds valid IR when it is made, since LLVM's passes crash on anything else.
//! - A [`Function`] works only in the place where its module put it; see `function.rs`.
//! - A module that a host lent stops working when the host takes it back; see `host.rs`.
//! - LLVM's options change only while no module exists; see `locks.rs`.

mod blank;
mod codegen_options;
mod diagnostics;
mod error;
mod extract;
mod ffi;
mod function;
mod graph;
pub mod host;
mod invalidation;
pub mod isolate;
mod locks;
mod module;
mod observer;
mod options;
mod profile;
pub mod query;
mod recipe;
mod replace;
mod session;
mod source;
mod summary;
pub mod takeover;
mod target;
pub mod trial;
mod tuning;

pub use blank::with_blank_module;
pub use error::Error;
pub use ffi::{EventKind, NodeKind, Outcome};
pub use function::Function;
pub use graph::FlowGraph;
pub use module::{Format, Module};
pub use observer::{IrUnit, Observer};
pub use options::{given_options, is_option_given, list_passes, load_plugin, set_options};
pub use profile::{Pgo, Profile};
pub use recipe::{Node, Recipe};
pub use source::demangle;
pub use summary::SummaryForm;
pub use target::{Relocation, Target};

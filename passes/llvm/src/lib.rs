//! LLVM 22's modules, analyses and passes under the passdag manager.
//!
//! Linking this crate makes every pass and pipeline of `opt` known to a
//! [`Manager`](passdag::Manager) whose unit is a [`Module`]. The IR is byte for byte that of `opt`.
//!
//! ```
//! use passdag::Manager;
//! use passdag_llvm::{Module, Target};
//!
//! let text = "define i32 @f(i32 %x) {\n %y = add i32 %x, 0\n ret i32 %y\n}";
//! let mut manager = Manager::new(Module::read(text.as_bytes(), "f.ll", &Target::default())?);
//! manager.run("instcombine,globaldce")?;
//! assert!(manager.root::<Module>().unwrap().to_string().contains("ret i32 %x"));
//! # Ok::<(), passdag::Error>(())
//! ```
//!
//! A pass of your own runs on a [`Module`] or a [`Function`], and reaches LLVM's C API through
//! `raw()` and [`sys`]. When it reports a change, LLVM's results for that unit are dropped.

mod catalog;
mod edit;
mod front_end;
mod incremental;
mod ir;
mod native;
mod output;
mod provider;
mod relay;
pub mod takeover;
mod units;
mod writers;

pub use edit::edit_function;
pub use front_end::{FRONT_END, Language, Settings, Source};
pub use ir::demangle;
pub use ir::{
    Error, FlowGraph, Format, Function, Module, Pgo, Profile, Relocation, Target, host,
    load_plugin, query, set_options, trial,
};
/// LLVM's C API, in the version that this crate links.
pub use llvm_sys as sys;
pub use native::{
    FunctionInstructionCount, FunctionOpcodeCounts, InstructionCount, ObjectSize, OpcodeCounts,
};
pub use native::{HelloWorld, Liveness, Pressure, RegPressure, Rpo};
pub use output::{Output, Summary};
/// The types in the results of [`Rpo`] and [`Liveness`]; [`FlowGraph`] maps them to LLVM's.
pub use passdag_cfg as cfg;
pub use provider::group_for_opt;

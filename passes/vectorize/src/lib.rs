//! A vectorizer for small kernels and loops over records, by equality saturation, as passes on LLVM IR.
//!
//! Linking this crate makes `vectorize` and `move-memory` known to a
//! [`Manager`](passdag::Manager) whose unit is a [`passdag_llvm::Module`].
//!
//! ```
//! use passdag::Manager;
//! use passdag_llvm::{Module, Target};
//! use passdag_vectorize as _;
//!
//! let text = r#"target triple = "x86_64-unknown-linux-gnu"
//! define void @square(ptr %p) {
//!   %q = getelementptr double, ptr %p, i64 1
//!   %a = load double, ptr %p
//!   %aa = fmul double %a, %a
//!   store double %aa, ptr %p
//!   %b = load double, ptr %q
//!   %bb = fmul double %b, %b
//!   store double %bb, ptr %q
//!   ret void
//! }"#;
//! let mut manager = Manager::new(Module::read(text.as_bytes(), "square.ll", &Target::default())?);
//! manager.run("vectorize")?;
//! assert!(manager.root::<Module>().unwrap().to_string().contains("fmul <2 x double>"));
//! # Ok::<(), passdag::Error>(())
//! ```

#![deny(unsafe_code)]

mod checkpoint;
mod classify;
mod conflicts;
mod edges;
mod element;
mod emit;
mod extract;
mod host;
#[allow(unsafe_code)]
mod ir;
mod machine;
mod move_memory;
mod pipeline;
mod prepare;
mod remark;
mod runs;
mod saturate;
mod scalar;
mod select;
mod settings;
mod shield;
mod shortlist;

pub use host::Plugin;
pub use move_memory::MoveMemory;
pub use pipeline::Vectorize;
pub use remark::Remarks;

//! Handles to LLVM's functions, blocks, values and types. All of the crate's `unsafe` is here.
//!
//! The handles are private to the crate and last for one run of a pass. A pass uses no handle after
//! erasing what it points to, and calls each method only on the kind of value that the method names.
//! Results that outlive a pass hold positions in the function, never handles.

/// Calls LLVM.
macro_rules! llvm {
    ($call:expr) => {{
        // SAFETY: the handles are alive and of the right kind, as the module's comment explains.
        unsafe { $call }
    }};
}

mod body;
mod builder;
mod trial;
mod types;
mod value;

/// LLVM's numbers for the predicates of `icmp`. Each signed one is 4 above the unsigned one.
pub mod predicate {
    pub const EQUAL: u8 = 32;
    pub const UNSIGNED_ABOVE: u8 = 34;
    pub const UNSIGNED_AT_LEAST: u8 = 35;
    pub const SIGNED_ABOVE: u8 = 38;
    pub const SIGNED_BELOW: u8 = 40;
}

pub use body::{Body, Origin};
pub use builder::Builder;
pub use passdag_llvm::sys::LLVMOpcode as Opcode;
pub use trial::{Compiled, push_checkpoint};
pub use types::Type;
pub use value::{Block, Value};

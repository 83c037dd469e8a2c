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
mod types;
mod value;

pub use body::{Body, Origin};
pub use builder::Builder;
pub use passdag_llvm::sys::LLVMOpcode as Opcode;
pub use types::Type;
pub use value::{Block, Value};

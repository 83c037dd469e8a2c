//! Checkpoints of a function, and the machine code of its versions.

use passdag_llvm::Function;
use passdag_llvm::trial::{self, MachineInstruction, OptimizedCopy};

use super::body::Body;

/// Saves the function's body, if it can be copied. Only the stages of `vec-try` call this. They
/// change no other function, and the last of them clears the checkpoints.
pub fn push_checkpoint(function: &Function) {
    if !Body::of(function).has_address_taken_block() {
        llvm!(trial::push_checkpoint(function));
    }
}

/// A version of a function, compiled as the rest of `-O3` would compile it.
pub struct Compiled<'f> {
    copy: OptimizedCopy<'f>,
    /// The machine code, as each processor would run it.
    pub listings: Vec<Vec<MachineInstruction>>,
}

impl<'f> Compiled<'f> {
    /// Compiles the function as it is, or as it was at its last checkpoint.
    pub fn new(function: &'f Function, of_checkpoint: bool, processors: &[&str]) -> Option<Self> {
        (!Body::of(function).has_address_taken_block()).then_some(())?;
        let mut copy = llvm!(OptimizedCopy::new(function, of_checkpoint))?;
        let listings = copy.machine_code(processors);
        Some(Self { copy, listings })
    }

    /// The IR that the machine code was selected from. The handle lasts as long as `self`.
    pub fn body(&self) -> Body {
        Body::without_analyses(self.copy.raw())
    }
}

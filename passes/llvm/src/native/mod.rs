//! Passes of our own on LLVM's functions, with their results in the manager's heaps.

mod flow;
mod helloworld;
mod instruction_count;
mod object_size;
mod opcode_counts;
mod reg_pressure;

pub use flow::{Liveness, Rpo};
pub use helloworld::HelloWorld;
pub use instruction_count::{FunctionInstructionCount, InstructionCount};
pub use object_size::ObjectSize;
pub use opcode_counts::{FunctionOpcodeCounts, OpcodeCounts};
pub use reg_pressure::{Pressure, RegPressure};

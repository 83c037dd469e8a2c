//! Says what an instruction or a block is to the vectorizer.

use crate::ir::{Block, Body, Opcode, Value};
use crate::scalar::{INTRINSICS, Kind};

/// The metadata on the terminator of a block that runs only when a test finds that arrays overlap.
pub const FALLBACK: &str = "passdag.overlapping";

/// The operation, if this is one that gets vectorized.
pub fn arithmetic(instruction: Value) -> Option<Kind> {
    instruction.ty().float()?;
    Some(match instruction.opcode()? {
        Opcode::LLVMFAdd => Kind::Add,
        Opcode::LLVMFSub => Kind::Sub,
        Opcode::LLVMFMul => Kind::Mul,
        Opcode::LLVMFDiv => Kind::Div,
        Opcode::LLVMFNeg => Kind::Neg,
        _ => match instruction.intrinsic()?.as_str() {
            "fmuladd" => Kind::MulAdd,
            name => INTRINSICS.iter().find(|(_, known)| *known == name)?.0,
        },
    })
}

/// Whether no access may move across this instruction, whatever it touches.
pub fn is_barrier(instruction: Value) -> bool {
    let effects = instruction.effects();
    let is_pad = matches!(
        instruction.opcode(),
        Some(Opcode::LLVMLandingPad | Opcode::LLVMCatchPad | Opcode::LLVMCleanupPad)
    );
    effects.ordered || !effects.returns || is_pad || instruction.is_must_tail()
}

/// Whether the instruction has no effect and cannot trap.
pub fn is_address_arithmetic(instruction: Value) -> bool {
    use Opcode::*;
    matches!(
        instruction.opcode(),
        Some(
            LLVMGetElementPtr
                | LLVMAdd
                | LLVMSub
                | LLVMMul
                | LLVMShl
                | LLVMLShr
                | LLVMAShr
                | LLVMAnd
                | LLVMOr
                | LLVMXor
                | LLVMSExt
                | LLVMZExt
                | LLVMTrunc
                | LLVMBitCast
        )
    )
}

/// The instructions of a block, without the phis and the terminator.
pub fn movable_part(block: Block) -> Vec<Value> {
    let mut all: Vec<_> = block.instructions().skip(block.phis().count()).collect();
    all.pop();
    all
}

/// Whether the block only runs on arrays that overlap.
pub fn is_fallback(body: Body, block: Block) -> bool {
    block
        .terminator()
        .metadata(body.metadata_kind(FALLBACK))
        .is_some()
}

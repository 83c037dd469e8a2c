//! Says what an instruction or a block is to the vectorizer.

use std::ffi::CStr;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Block, Body, Opcode, Value};
use crate::scalar::{INTRINSICS, Kind};

/// The metadata on the terminator of a block that runs only when a test finds that arrays overlap.
pub const FALLBACK: &str = "passdag.overlapping";

/// The property of a loop that `vec-block` has unrolled for us.
pub const BLOCKED: &CStr = c"passdag.blocked";

/// Whether the block has enough arithmetic to be worth the stages' time.
pub fn has_work(block: Block) -> bool {
    block.instructions().any(|each| arithmetic(each).is_some()) || !integer_data(block).is_empty()
}

/// The integer loads, operations and stores of a block that may be vectorized.
///
/// Nearly every block has integer arithmetic. It counts only where it leads from loads to several
/// stores or to a long sum, or would once its loop is unrolled, and never where it makes an address.
pub fn integer_data(block: Block) -> FxHashSet<Value> {
    let is_access = |each: Value, opcode| {
        each.is(opcode)
            && each
                .plain_access()
                .is_some_and(|(_, ty)| ty.element().is_some_and(|of| !of.is_float()))
    };
    let mut data = FxHashSet::default();
    // For each value, the number of loads and of operations that it is made from.
    let mut sizes: FxHashMap<Value, (usize, usize)> = FxHashMap::default();
    let (mut stores, mut stored_operations, mut longest_sum, mut accumulates) = (0, 0, 0, false);
    for each in block.instructions() {
        if is_access(each, Opcode::LLVMLoad) {
            sizes.insert(each, (1, 0));
        } else if is_access(each, Opcode::LLVMStore) {
            data.insert(each);
            if let Some(&(_, operations @ 1..)) = sizes.get(&each.operand(0)) {
                (stores, stored_operations) = (stores + 1, stored_operations + operations);
            }
        } else if !sizes.is_empty() && (is_integer_operation(each) || each.is(Opcode::LLVMICmp)) {
            let is_cast = matches!(
                each.opcode(),
                Some(Opcode::LLVMZExt | Opcode::LLVMSExt | Opcode::LLVMTrunc)
            );
            let inputs = each.operands().filter_map(|operand| sizes.get(&operand));
            let (loads, operations) = inputs.fold((0, usize::from(!is_cast)), |sum, size| {
                (sum.0 + size.0, sum.1 + size.1)
            });
            if loads > 0 {
                sizes.insert(each, (loads.min(1 << 20), operations.min(1 << 20)));
                if each.is(Opcode::LLVMAdd) {
                    longest_sum = longest_sum.max(loads);
                    accumulates |= operations > 1
                        && each.operands().any(|operand| operand.is(Opcode::LLVMPHI));
                }
            }
        }
    }
    let is_loop = block.terminator().successors().any(|next| next == block);
    let is_enough = stores >= 4 && stored_operations >= 2 * stores
        || longest_sum >= 8
        || is_loop && (stored_operations >= 2 || accumulates);
    if !is_enough {
        return FxHashSet::default();
    }
    data.extend(sizes.into_keys());
    let mut addresses: Vec<Value> = block
        .instructions()
        .filter_map(|each| Some(each.plain_access()?.0))
        .collect();
    let mut seen = FxHashSet::default();
    while let Some(value) = addresses.pop() {
        if value
            .opcode()
            .is_some_and(|opcode| opcode != Opcode::LLVMPHI)
            && value.block() == block
            && seen.insert(value)
        {
            data.remove(&value);
            addresses.extend(value.operands());
        }
    }
    data
}

/// The first of several integer terms that are read and summed under conditions, as at the ragged edge
/// of a convolution. Each has a block to itself until its loop is unrolled.
pub fn conditional_term(blocks: impl Iterator<Item = Block>) -> Option<Value> {
    fn is_loaded(value: Value, block: Block, depth: usize) -> bool {
        value.opcode().is_some()
            && value.block() == block
            && (value.is(Opcode::LLVMLoad)
                || depth > 0
                    && is_integer_operation(value)
                    && value
                        .operands()
                        .any(|operand| is_loaded(operand, block, depth - 1)))
    }
    let is_term = |&each: &Value| {
        (each.is(Opcode::LLVMAdd) || each.is(Opcode::LLVMSub))
            && each
                .users()
                .all(|user| user.is(Opcode::LLVMPHI) && user.block() != each.block())
            && each.operands().all(|operand| !operand.is_constant())
            && is_loaded(each, each.block(), 3)
    };
    let mut terms = blocks.flat_map(Block::instructions).filter(is_term);
    terms.next().filter(|_| terms.next().is_some())
}

/// Whether this is an operation on integers of 8, 16 or 32 bits that gets vectorized.
pub fn is_integer_operation(instruction: Value) -> bool {
    use Opcode::*;
    let is_integer = |value: Value| value.ty().element().is_some_and(|of| !of.is_float());
    let constant = || instruction.operand(1).as_signed();
    let bits = instruction.ty().integer_bits().unwrap_or(0) as i64;
    is_integer(instruction)
        && match instruction.opcode() {
            Some(LLVMAdd | LLVMSub | LLVMMul | LLVMAnd | LLVMOr | LLVMXor) => true,
            Some(LLVMShl | LLVMLShr | LLVMAShr) => {
                constant().is_none_or(|count| (1..bits).contains(&count))
            }
            Some(LLVMUDiv | LLVMSDiv) => constant().is_some_and(|divisor| divisor > 1),
            Some(LLVMZExt | LLVMSExt | LLVMTrunc) => is_integer(instruction.operand(0)),
            Some(LLVMSelect) => {
                instruction.operand(0).is(LLVMICmp) && is_integer(instruction.operand(0).operand(0))
            }
            Some(LLVMCall) => matches!(
                instruction.intrinsic().as_deref(),
                Some(
                    "smin"
                        | "smax"
                        | "umin"
                        | "umax"
                        | "abs"
                        | "fshl"
                        | "sadd"
                        | "uadd"
                        | "ssub"
                        | "usub"
                )
            ),
            _ => false,
        }
}

/// What the source's pragmas, and LLVM's passes, have said about a loop.
#[derive(Clone, Copy, Default)]
pub struct LoopHints {
    /// It is to be unrolled in a given way, or not at all.
    pub unrolling: bool,
    /// It is to be vectorized in a given way, or not at all.
    pub vectorizing: bool,
}

/// The loops that have hints, by their headers.
pub fn loop_hints(body: Body) -> FxHashMap<Block, LoopHints> {
    let (mut all, kind) = (
        FxHashMap::<Block, LoopHints>::default(),
        body.metadata_kind("llvm.loop"),
    );
    for latch in body.blocks() {
        let Some(properties) = latch.terminator().metadata(kind) else {
            continue;
        };
        let names: Vec<String> = properties
            .node_operands()
            .into_iter()
            .filter_map(Value::node_text)
            .collect();
        let has = |start: &str| names.iter().any(|name| name.starts_with(start));
        let unrolling = has("llvm.loop.unroll");
        let vectorizing = !has(&BLOCKED.to_string_lossy())
            && ["vectorize", "interleave", "isvectorized", "distribute"]
                .iter()
                .any(|name| has(&format!("llvm.loop.{name}")));
        for header in body.loops_around(latch) {
            if (unrolling || vectorizing)
                && latch.terminator().successors().any(|next| next == header)
            {
                let hints = all.entry(header).or_default();
                hints.unrolling |= unrolling;
                hints.vectorizing |= vectorizing;
            }
        }
    }
    all
}

/// The operation, if this is one on floats that gets vectorized.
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
    // A callee that touches only its arguments' memory may still release or acquire all other memory.
    let may_synchronize = instruction.is(Opcode::LLVMCall)
        && (effects.reads || effects.writes)
        && !instruction.call_has_attribute("nosync")
        && !matches!(
            instruction.intrinsic().as_deref(),
            Some("memcpy" | "memmove" | "memset")
        );
    effects.ordered || !effects.returns || is_pad || may_synchronize || instruction.is_must_tail()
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

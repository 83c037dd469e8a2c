//! What the C API lacks for passes that work on instructions: aliasing, addresses, loops, the
//! target's costs and a few edits.
//!
//! The raw functions are as unsafe as the C API. Their handles must be alive, and `analyses` is
//! [`Function::raw_analyses`] of the function that the handles belong to, with no edit unreported.

use std::ffi::{c_char, c_void};

use llvm_sys::prelude::{LLVMBasicBlockRef, LLVMTypeRef, LLVMValueRef};

use super::ffi::{self, Text};
use super::function::Function;

/// What an instruction does besides giving a value.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Effects {
    /// It may read memory.
    pub reads: bool,
    /// It may write memory.
    pub writes: bool,
    /// It is atomic or volatile.
    pub ordered: bool,
    /// Control surely goes on to the next instruction.
    pub returns: bool,
}

/// The target's vector registers and instructions.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct VectorUnit {
    /// The preferred width of a register, or 0.
    pub bits: u32,
    /// How many there are.
    pub registers: u32,
    /// `llvm.fmuladd` becomes one instruction.
    pub has_fma: bool,
    /// One instruction subtracts in even lanes and adds in odd ones.
    pub has_add_sub: bool,
    /// One instruction loads a scalar into all lanes.
    pub has_broadcast_load: bool,
    /// Its results may differ from scalar ones, as where it flushes subnormals.
    pub is_inexact: bool,
}

unsafe extern "C" {
    /// The effects of an instruction.
    pub fn passdag_effects(instruction: LLVMValueRef) -> Effects;
    /// Bit 0 says that `instruction` may read what the load or store `access` touches, and bit 1
    /// that it may write it. With `anywhere`, the answer holds at every offset from the pointers.
    pub fn passdag_mod_ref(
        analyses: *mut c_void,
        instruction: LLVMValueRef,
        access: LLVMValueRef,
        anywhere: bool,
    ) -> u32;
    /// Splits a pointer into a byte offset and a token that is equal for equal bases.
    pub fn passdag_split_pointer(
        analyses: *mut c_void,
        function: LLVMValueRef,
        pointer: LLVMValueRef,
        offset: &mut i64,
    ) -> *const c_void;
    /// The header of the loop that is `level` loops out from the block's own, or null.
    pub fn passdag_loop_header(
        analyses: *mut c_void,
        block: LLVMBasicBlockRef,
        level: u32,
    ) -> LLVMBasicBlockRef;
    /// An existing value or a constant that equals the instruction, or null.
    pub fn passdag_simplify(analyses: *mut c_void, instruction: LLVMValueRef) -> LLVMValueRef;
    /// The reciprocal throughput of an addition (0), a division (1) or a square root (2).
    pub fn passdag_float_cost(
        analyses: *mut c_void,
        function: LLVMValueRef,
        which: u32,
        of: LLVMTypeRef,
    ) -> u32;
    /// Moves `first` and all after it to a new block, which the old one branches to.
    pub fn passdag_split_block(first: LLVMValueRef) -> LLVMBasicBlockRef;
    /// Deletes the blocks that the entry cannot reach.
    pub fn passdag_remove_unreachable_blocks(function: LLVMValueRef);
    /// Deletes an instruction, keeping what debug information it can. Its uses become poison.
    pub fn passdag_erase(instruction: LLVMValueRef);
    /// Promises that, from `start` on, accesses of different groups never overlap.
    pub fn passdag_separate(
        start: LLVMValueRef,
        accesses: *const LLVMValueRef,
        groups: *const u32,
        count: usize,
    );

    fn passdag_remark(at: LLVMValueRef, pass: *const c_char, done: bool, message: Text<'_>);
    fn passdag_vector_unit(session: *mut ffi::Session, function: LLVMValueRef) -> VectorUnit;
}

/// Sends an optimization remark to LLVM's listeners, such as clang's `-Rpass`.
///
/// # Safety
///
/// `at` is an instruction in a function.
pub unsafe fn remark(at: LLVMValueRef, pass: &'static std::ffi::CStr, done: bool, message: &str) {
    // SAFETY: the caller vouches for `at`, and the pass's name lives for ever.
    unsafe { passdag_remark(at, pass.as_ptr(), done, Text::new(message)) }
}

/// The vector unit that a function is compiled for.
pub fn vector_unit(function: &Function) -> VectorUnit {
    // SAFETY: the session and the function are alive.
    unsafe { passdag_vector_unit(function.session().raw(), function.raw()) }
}

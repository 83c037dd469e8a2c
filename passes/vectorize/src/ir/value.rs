//! Values, instructions and the blocks that hold them.

use std::ffi::CStr;
use std::iter::successors;
use std::ptr::null_mut;

use passdag_llvm::query::{self, Effects};
use passdag_llvm::sys::prelude::*;
use passdag_llvm::sys::{LLVMOpcode as Opcode, LLVMTailCallKind, LLVMTypeKind, core::*};

use super::types::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value(pub(super) LLVMValueRef);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Block(pub(super) LLVMBasicBlockRef);

pub(super) fn value(raw: LLVMValueRef) -> Option<Value> {
    (!raw.is_null()).then_some(Value(raw))
}

pub(super) fn block(raw: LLVMBasicBlockRef) -> Option<Block> {
    (!raw.is_null()).then_some(Block(raw))
}

impl Block {
    pub fn instructions(self) -> impl Iterator<Item = Value> {
        let first = value(llvm!(LLVMGetFirstInstruction(self.0)));
        successors(first, |last| last.next())
    }

    pub fn phis(self) -> impl Iterator<Item = Value> {
        self.instructions()
            .take_while(|first| first.is(Opcode::LLVMPHI))
    }

    pub fn terminator(self) -> Value {
        Value(llvm!(LLVMGetBasicBlockTerminator(self.0)))
    }

    /// The branches to this block, once for each edge, and whatever else names it.
    pub fn users(self) -> impl Iterator<Item = Value> {
        Value(llvm!(LLVMBasicBlockAsValue(self.0))).users()
    }

    /// Deletes a block that nothing outside it refers to.
    pub fn delete(self) {
        llvm!(LLVMDeleteBasicBlock(self.0));
    }
}

/// The constants of a type.
impl Type {
    pub fn poison(self) -> Value {
        Value(llvm!(LLVMGetPoison(self.0)))
    }

    pub fn int(self, bits: u64) -> Value {
        Value(llvm!(LLVMConstInt(self.0, bits, 0)))
    }

    pub fn real(self, number: f64) -> Value {
        Value(llvm!(LLVMConstReal(self.0, number)))
    }
}

impl Value {
    pub fn constant_vector(lanes: impl IntoIterator<Item = Self>) -> Self {
        let mut lanes: Vec<_> = lanes.into_iter().map(|lane| lane.0).collect();
        Self(llvm!(LLVMConstVector(
            lanes.as_mut_ptr(),
            lanes.len() as u32
        )))
    }

    pub fn opcode(self) -> Option<Opcode> {
        value(llvm!(LLVMIsAInstruction(self.0))).map(|_| llvm!(LLVMGetInstructionOpcode(self.0)))
    }

    pub fn is(self, opcode: Opcode) -> bool {
        self.opcode() == Some(opcode)
    }

    pub fn ty(self) -> Type {
        Type(llvm!(LLVMTypeOf(self.0)))
    }

    pub fn name(self) -> String {
        let mut length = 0;
        let start = llvm!(LLVMGetValueName2(self.0, &mut length));
        String::from_utf8_lossy(llvm!(std::slice::from_raw_parts(start.cast(), length)))
            .into_owned()
    }

    pub fn block(self) -> Block {
        Block(llvm!(LLVMGetInstructionParent(self.0)))
    }

    pub fn next(self) -> Option<Self> {
        value(llvm!(LLVMGetNextInstruction(self.0)))
    }

    pub fn operand(self, index: usize) -> Self {
        assert!(index < self.operand_count());
        Self(llvm!(LLVMGetOperand(self.0, index as u32)))
    }

    pub fn operands(self) -> impl Iterator<Item = Self> {
        (0..self.operand_count()).map(move |index| self.operand(index))
    }

    fn operand_count(self) -> usize {
        llvm!(LLVMGetNumOperands(self.0)) as usize
    }

    pub fn set_operand(self, index: usize, to: Self) {
        assert!(self.operand(index).ty() == to.ty());
        llvm!(LLVMSetOperand(self.0, index as u32, to.0));
    }

    pub fn users(self) -> impl Iterator<Item = Self> {
        let present = |edge: LLVMUseRef| (!edge.is_null()).then_some(edge);
        let first = present(llvm!(LLVMGetFirstUse(self.0)));
        successors(first, move |&last| present(llvm!(LLVMGetNextUse(last))))
            .map(|edge| Self(llvm!(LLVMGetUser(edge))))
    }

    pub fn as_int(self) -> Option<u64> {
        value(llvm!(LLVMIsAConstantInt(self.0)))?;
        let is_integer = llvm!(LLVMGetTypeKind(self.ty().0)) == LLVMTypeKind::LLVMIntegerTypeKind;
        (is_integer && llvm!(LLVMGetIntTypeWidth(self.ty().0)) <= 64)
            .then(|| llvm!(LLVMConstIntGetZExtValue(self.0)))
    }

    /// A constant float or double, other than a NaN, whose bits a conversion may not keep.
    pub fn as_real(self) -> Option<f64> {
        value(llvm!(LLVMIsAConstantFP(self.0)))?;
        Some(llvm!(LLVMConstRealGetDouble(self.0, &mut 0))).filter(|number| !number.is_nan())
    }

    /// The name of the intrinsic that this calls, up to its second dot, as in `sqrt`.
    pub fn intrinsic(self) -> Option<String> {
        value(llvm!(LLVMIsAIntrinsicInst(self.0)))?;
        let name = Self(llvm!(LLVMGetCalledValue(self.0))).name();
        name.split('.').nth(1).map(str::to_owned)
    }

    /// Whether this call declares an alias scope.
    pub fn declares_scope(self) -> bool {
        Self(llvm!(LLVMGetCalledValue(self.0))).name() == "llvm.experimental.noalias.scope.decl"
    }

    pub fn is_must_tail(self) -> bool {
        self.is(Opcode::LLVMCall)
            && llvm!(LLVMGetTailCallKind(self.0)) == LLVMTailCallKind::LLVMTailCallKindMustTail
    }

    pub fn effects(self) -> Effects {
        llvm!(query::passdag_effects(self.0))
    }

    pub fn fast_math(self) -> u32 {
        match llvm!(LLVMCanValueUseFastMathFlags(self.0)) {
            0 => 0,
            _ => llvm!(LLVMGetFastMathFlags(self.0)),
        }
    }

    /// The pointer and the type of a load or store that is neither volatile nor atomic.
    pub fn plain_access(self) -> Option<(Self, Type)> {
        let access = match self.opcode()? {
            Opcode::LLVMLoad => (self.operand(0), self.ty()),
            Opcode::LLVMStore => (self.operand(1), self.operand(0).ty()),
            _ => return None,
        };
        (!self.effects().ordered).then_some(access)
    }

    pub fn alignment(self) -> u32 {
        llvm!(LLVMGetAlignment(self.0))
    }

    pub fn metadata(self, kind: u32) -> Option<Self> {
        value(llvm!(LLVMGetMetadata(self.0, kind)))
    }

    /// Attaches empty metadata of this kind.
    pub fn mark(self, kind: u32) {
        let context = llvm!(LLVMGetTypeContext(self.ty().0));
        let empty = llvm!(LLVMMDNodeInContext2(context, null_mut(), 0));
        llvm!(LLVMSetMetadata(
            self.0,
            kind,
            LLVMMetadataAsValue(context, empty)
        ));
    }

    pub fn drop_metadata(self, kind: u32) {
        llvm!(LLVMSetMetadata(self.0, kind, null_mut()));
    }

    /// The file and line of an instruction, if there is debug information.
    pub fn source_line(self) -> Option<(String, u32)> {
        let (line, mut length) = (llvm!(LLVMGetDebugLocLine(self.0)), 0);
        let start = llvm!(LLVMGetDebugLocFilename(self.0, &mut length));
        (line != 0 && !start.is_null()).then(|| {
            let name = llvm!(std::slice::from_raw_parts(start.cast(), length as usize));
            (String::from_utf8_lossy(name).into_owned(), line)
        })
    }

    pub fn remark(self, pass: &'static CStr, done: bool, message: &str) {
        llvm!(query::remark(self.0, pass, done, message));
    }

    pub fn incoming(self, from: Block) -> Option<Self> {
        (0..llvm!(LLVMCountIncoming(self.0)))
            .find(|&index| llvm!(LLVMGetIncomingBlock(self.0, index)) == from.0)
            .map(|index| Self(llvm!(LLVMGetIncomingValue(self.0, index))))
    }

    pub fn add_incoming(self, mut value: Self, mut from: Block) {
        llvm!(LLVMAddIncoming(self.0, &mut value.0, &mut from.0, 1));
    }

    pub fn successors(self) -> impl Iterator<Item = Block> {
        (0..llvm!(LLVMGetNumSuccessors(self.0)))
            .map(move |index| Block(llvm!(LLVMGetSuccessor(self.0, index))))
    }

    pub fn set_successor(self, index: usize, to: Block) {
        llvm!(LLVMSetSuccessor(self.0, index as u32, to.0));
    }

    pub fn predicate(self) -> u8 {
        llvm!(LLVMGetFCmpPredicate(self.0)) as u8
    }

    pub fn condition(self) -> Self {
        Self(llvm!(LLVMGetCondition(self.0)))
    }

    pub fn replace_with(self, other: Self) {
        assert!(self.ty() == other.ty());
        llvm!(LLVMReplaceAllUsesWith(self.0, other.0));
    }

    pub fn erase(self) {
        if llvm!(LLVMGetTypeKind(self.ty().0)) == LLVMTypeKind::LLVMVoidTypeKind {
            llvm!(LLVMInstructionEraseFromParent(self.0));
        } else {
            llvm!(query::passdag_erase(self.0));
        }
    }

    /// Moves this instruction, and all after it, to a new block that the old one branches to.
    pub fn split_block(self) -> Block {
        Block(llvm!(query::passdag_split_block(self.0)))
    }

    /// Promises that, from this instruction on, accesses of different groups never overlap.
    pub fn separate(self, accesses: &[(Self, u32)]) {
        let (raw, groups): (Vec<_>, Vec<_>) = accesses
            .iter()
            .map(|(access, group)| (access.0, *group))
            .unzip();
        llvm!(query::passdag_separate(
            self.0,
            raw.as_ptr(),
            groups.as_ptr(),
            raw.len()
        ));
    }
}

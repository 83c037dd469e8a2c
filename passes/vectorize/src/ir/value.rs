//! Values, instructions and the blocks that hold them.

use std::ffi::{CStr, c_void};
use std::iter::successors;
use std::ptr::null_mut;

use passdag_llvm::query::{self, Effects};
use passdag_llvm::sys::prelude::*;
use passdag_llvm::sys::{
    LLVMAttributeFunctionIndex, LLVMOpcode as Opcode, LLVMTailCallKind, LLVMTypeKind, core::*,
};
use passdag_llvm::trial;

use super::types::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value(pub(super) LLVMValueRef);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Block(pub(super) LLVMBasicBlockRef);

pub(super) fn value(raw: LLVMValueRef) -> Option<Value> {
    (!raw.is_null()).then_some(Value(raw))
}

pub(super) fn attribute_kind(name: &str) -> u32 {
    llvm!(LLVMGetEnumAttributeKindForName(
        name.as_ptr().cast(),
        name.len()
    ))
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

    /// The address by which machine code names this block.
    pub fn token(self) -> LLVMBasicBlockRef {
        self.0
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

    pub fn signed(self, number: i64) -> Value {
        Value(llvm!(LLVMConstInt(self.0, number as u64, 1)))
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

    /// A constant integer, read as signed.
    pub fn as_signed(self) -> Option<i64> {
        self.as_int()
            .map(|_| llvm!(LLVMConstIntGetSExtValue(self.0)))
    }

    pub fn is_constant(self) -> bool {
        llvm!(LLVMIsConstant(self.0)) != 0
    }

    pub fn is_null(self) -> bool {
        llvm!(LLVMIsNull(self.0)) != 0
    }

    /// The value for which a `switch` goes to the successor with this number, which is not 0.
    pub fn case_value(self, successor: usize) -> Self {
        Self(llvm!(LLVMGetSwitchCaseValue(self.0, successor as u32)))
    }

    pub fn is_poison(self) -> bool {
        llvm!(LLVMIsPoison(self.0)) != 0
    }

    pub fn is_global(self) -> bool {
        !llvm!(LLVMIsAGlobalValue(self.0)).is_null()
    }

    /// A lane of a constant vector.
    pub fn constant_lane(self, lane: usize) -> Option<Self> {
        self.is_constant()
            .then(|| value(llvm!(LLVMGetAggregateElement(self.0, lane as u32))))?
    }

    /// Whether this `or` promises that its operands share no bit, so that it is an addition.
    pub fn is_disjoint(self) -> bool {
        self.is(Opcode::LLVMOr) && llvm!(LLVMGetIsDisjoint(self.0)) != 0
    }

    pub fn has_one_use(self) -> bool {
        self.users().take(2).count() == 1
    }

    /// Whether this call, or its callee, has an attribute such as `nosync`.
    pub fn call_has_attribute(self, name: &str) -> bool {
        let (function, kind) = (LLVMAttributeFunctionIndex, attribute_kind(name));
        let callee = value(llvm!(LLVMIsAFunction(LLVMGetCalledValue(self.0))));
        !llvm!(LLVMGetCallSiteEnumAttribute(self.0, function, kind)).is_null()
            || callee.is_some_and(|callee| {
                !llvm!(LLVMGetEnumAttributeAtIndex(callee.0, function, kind)).is_null()
            })
    }

    pub fn set_fast_math(self, flags: u32) {
        if self.opcode().is_some() && llvm!(LLVMCanValueUseFastMathFlags(self.0)) != 0 {
            llvm!(LLVMSetFastMathFlags(self.0, flags));
        }
    }

    /// The predicate of an `icmp`, as LLVM numbers them.
    pub fn integer_predicate(self) -> u8 {
        assert!(self.is(Opcode::LLVMICmp));
        llvm!(LLVMGetICmpPredicate(self.0)) as u8
    }

    /// The operands of a node of metadata. Anything else has none.
    pub fn node_operands(self) -> Vec<Self> {
        if llvm!(LLVMIsAMDNode(self.0)).is_null() {
            return Vec::new();
        }
        let mut operands = vec![null_mut(); llvm!(LLVMGetMDNodeNumOperands(self.0)) as usize];
        llvm!(LLVMGetMDNodeOperands(self.0, operands.as_mut_ptr()));
        operands.into_iter().filter_map(value).collect()
    }

    /// The string that a node of metadata starts with.
    pub fn node_text(self) -> Option<String> {
        let mut length = 0;
        let start = llvm!(LLVMGetMDString(
            self.node_operands().first()?.0,
            &mut length
        ));
        let bytes = (!start.is_null())
            .then(|| llvm!(std::slice::from_raw_parts(start.cast(), length as usize)))?;
        Some(String::from_utf8_lossy(bytes).into_owned())
    }

    /// Says whether the call was inlined.
    pub fn inline(self) -> bool {
        self.is(Opcode::LLVMCall) && llvm!(trial::passdag_inline_call(self.0))
    }

    /// The address by which machine code names this value as the base of an access.
    pub fn token(self) -> *const c_void {
        self.0.cast_const().cast()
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

    /// Attaches metadata of this kind, which holds a string.
    pub fn mark(self, kind: u32, text: &str) {
        let context = llvm!(LLVMGetTypeContext(self.ty().0));
        let mut text = llvm!(LLVMMDStringInContext2(
            context,
            text.as_ptr().cast(),
            text.len()
        ));
        let node = llvm!(LLVMMDNodeInContext2(context, &mut text, 1));
        llvm!(LLVMSetMetadata(
            self.0,
            kind,
            LLVMMetadataAsValue(context, node)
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

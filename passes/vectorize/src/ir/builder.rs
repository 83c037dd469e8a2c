//! Builds and moves instructions.

use passdag_llvm::sys::prelude::*;
use passdag_llvm::sys::{LLVMOpcode as Opcode, core::*, debuginfo};

use super::body::Body;
use super::predicate;
use super::types::Type;
use super::value::{Block, Value};

/// Adds instructions at one place.
pub struct Builder {
    raw: LLVMBuilderRef,
    body: Body,
}

const UNNAMED: *const std::ffi::c_char = c"".as_ptr();

impl Builder {
    pub fn new(body: Body) -> Self {
        let raw = llvm!(LLVMCreateBuilderInContext(body.context()));
        Self { raw, body }
    }

    pub fn before(&self, next: Value) -> &Self {
        llvm!(LLVMPositionBuilderBefore(self.raw, next.0));
        self
    }

    pub fn at_end(&self, of: Block) -> &Self {
        llvm!(LLVMPositionBuilderAtEnd(self.raw, of.0));
        self
    }

    /// Gives what follows the debug location of `like`.
    pub fn locate(&self, like: Value) -> &Self {
        let location = llvm!(debuginfo::LLVMInstructionGetDebugLoc(like.0));
        llvm!(LLVMSetCurrentDebugLocation2(self.raw, location));
        self
    }

    pub fn copy(&self, of: Value) -> Value {
        let copy = llvm!(LLVMInstructionClone(of.0));
        llvm!(LLVMInsertIntoBuilder(self.locate(of).raw, copy));
        Value(copy)
    }

    /// Moves an instruction to the builder's place.
    pub fn move_here(&self, instruction: Value) {
        let name = instruction.name();
        llvm!(LLVMInstructionRemoveFromParent(instruction.0));
        llvm!(LLVMInsertIntoBuilder(
            self.locate(instruction).raw,
            instruction.0
        ));
        llvm!(LLVMSetValueName2(
            instruction.0,
            name.as_ptr().cast(),
            name.len()
        ));
    }

    pub fn jump(&self, to: Block) {
        llvm!(LLVMBuildBr(self.raw, to.0));
    }

    pub fn branch(&self, condition: Value, then: Block, otherwise: Block) {
        llvm!(LLVMBuildCondBr(self.raw, condition.0, then.0, otherwise.0));
    }

    pub fn phi(&self, of: Type) -> Value {
        Value(llvm!(LLVMBuildPhi(self.raw, of.0, UNNAMED)))
    }

    pub fn binary(&self, opcode: Opcode, left: Value, right: Value) -> Value {
        Value(llvm!(LLVMBuildBinOp(
            self.raw, opcode, left.0, right.0, UNNAMED
        )))
    }

    /// An `icmp` with this [predicate](Value::integer_predicate).
    pub fn compare(&self, predicate: u8, left: Value, right: Value) -> Value {
        use passdag_llvm::sys::LLVMIntPredicate::*;
        #[rustfmt::skip]
        let predicates = [
            LLVMIntEQ, LLVMIntNE, LLVMIntUGT, LLVMIntUGE, LLVMIntULT, LLVMIntULE, LLVMIntSGT,
            LLVMIntSGE, LLVMIntSLT, LLVMIntSLE,
        ];
        let predicate = predicates[usize::from(predicate - predicate::EQUAL)];
        Value(llvm!(LLVMBuildICmp(
            self.raw, predicate, left.0, right.0, UNNAMED
        )))
    }

    pub fn choose(&self, condition: Value, then: Value, otherwise: Value) -> Value {
        Value(llvm!(LLVMBuildSelect(
            self.raw,
            condition.0,
            then.0,
            otherwise.0,
            UNNAMED
        )))
    }

    /// Extends or truncates integers.
    pub fn resize(&self, operand: Value, to: Type, signed: bool) -> Value {
        Value(llvm!(LLVMBuildIntCast2(
            self.raw,
            operand.0,
            to.0,
            signed.into(),
            UNNAMED
        )))
    }

    /// An instruction without effect, which can carry metadata and a debug location.
    pub fn marker(&self) -> Value {
        Value(llvm!(LLVMBuildFreeze(
            self.raw,
            self.body.integer(1).poison().0,
            UNNAMED
        )))
    }

    pub fn address(&self, pointer: Value, integer: Type) -> Value {
        Value(llvm!(LLVMBuildPtrToInt(
            self.raw, pointer.0, integer.0, UNNAMED
        )))
    }

    /// `then` where the two floats meet the [predicate](Value::predicate), and else `otherwise`.
    pub fn select(&self, predicate: u8, [left, right, then, otherwise]: [Value; 4]) -> Value {
        use passdag_llvm::sys::LLVMRealPredicate::*;
        #[rustfmt::skip]
        let predicates = [
            LLVMRealPredicateFalse, LLVMRealOEQ, LLVMRealOGT, LLVMRealOGE, LLVMRealOLT, LLVMRealOLE,
            LLVMRealONE, LLVMRealORD, LLVMRealUNO, LLVMRealUEQ, LLVMRealUGT, LLVMRealUGE,
            LLVMRealULT, LLVMRealULE, LLVMRealUNE, LLVMRealPredicateTrue,
        ];
        let predicate = predicates[usize::from(predicate)];
        let test = llvm!(LLVMBuildFCmp(self.raw, predicate, left.0, right.0, UNNAMED));
        Value(llvm!(LLVMBuildSelect(
            self.raw,
            test,
            then.0,
            otherwise.0,
            UNNAMED
        )))
    }

    pub fn negate(&self, operand: Value) -> Value {
        Value(llvm!(LLVMBuildFNeg(self.raw, operand.0, UNNAMED)))
    }

    pub fn cast(&self, operand: Value, to: Type) -> Value {
        Value(llvm!(LLVMBuildBitCast(self.raw, operand.0, to.0, UNNAMED)))
    }

    /// Calls an intrinsic that is overloaded on its first operand's type, or on none.
    pub fn intrinsic(&self, name: &str, operands: &[Value]) -> Value {
        let id = llvm!(LLVMLookupIntrinsicID(name.as_ptr().cast(), name.len()));
        assert!(id != 0, "`{name}` is not an intrinsic");
        let callee = llvm!(LLVMGetIntrinsicDeclaration(
            self.body.module(),
            id,
            &mut operands[0].ty().0,
            LLVMIntrinsicIsOverloaded(id) as usize
        ));
        let mut operands: Vec<_> = operands.iter().map(|operand| operand.0).collect();
        let (signature, count) = (llvm!(LLVMGlobalGetValueType(callee)), operands.len() as u32);
        Value(llvm!(LLVMBuildCall2(
            self.raw,
            signature,
            callee,
            operands.as_mut_ptr(),
            count,
            UNNAMED
        )))
    }

    pub fn offset(&self, pointer: Value, bytes: i64) -> Value {
        if bytes == 0 {
            return pointer;
        }
        let (byte, mut index) = (
            self.body.integer(8),
            self.body.integer(64).int(bytes as u64),
        );
        Value(llvm!(LLVMBuildGEP2(
            self.raw,
            byte.0,
            pointer.0,
            &mut index.0,
            1,
            UNNAMED
        )))
    }

    pub fn load(&self, of: Type, pointer: Value, alignment: u32) -> Value {
        let load = llvm!(LLVMBuildLoad2(self.raw, of.0, pointer.0, UNNAMED));
        llvm!(LLVMSetAlignment(load, alignment));
        Value(load)
    }

    pub fn store(&self, stored: Value, pointer: Value, alignment: u32) -> Value {
        let store = llvm!(LLVMBuildStore(self.raw, stored.0, pointer.0));
        llvm!(LLVMSetAlignment(store, alignment));
        Value(store)
    }

    /// A vector whose first lane is `scalar`.
    pub fn insert(&self, scalar: Value, lanes: usize) -> Value {
        let (empty, first) = (
            scalar.ty().times(lanes).poison(),
            self.body.integer(64).int(0),
        );
        Value(llvm!(LLVMBuildInsertElement(
            self.raw, empty.0, scalar.0, first.0, UNNAMED
        )))
    }

    pub fn extract(&self, vector: Value, lane: usize) -> Value {
        let lane = self.body.integer(64).int(lane as u64);
        Value(llvm!(LLVMBuildExtractElement(
            self.raw, vector.0, lane.0, UNNAMED
        )))
    }

    pub fn shuffle(
        &self,
        left: Value,
        right: Value,
        mask: impl Iterator<Item = Option<usize>>,
    ) -> Value {
        let index = self.body.integer(32);
        let mask = Value::constant_vector(
            mask.map(|lane| lane.map_or(index.poison(), |lane| index.int(lane as u64))),
        );
        Value(llvm!(LLVMBuildShuffleVector(
            self.raw, left.0, right.0, mask.0, UNNAMED
        )))
    }
}

impl Drop for Builder {
    fn drop(&mut self) {
        llvm!(LLVMDisposeBuilder(self.raw));
    }
}

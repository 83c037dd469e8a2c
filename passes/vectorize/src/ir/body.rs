//! A function: its blocks, its attributes, and the questions that LLVM's analyses answer about it.

use std::ffi::{CStr, c_void};
use std::iter::successors;

use passdag_llvm::sys::prelude::*;
use passdag_llvm::sys::{
    LLVMAttributeFunctionIndex, LLVMLinkage, LLVMOpcode, LLVMTypeKind, core::*, target,
};
use passdag_llvm::{Function, host, query, trial};

use super::types::Type;
use super::value::{Block, Value, attribute_kind, block, value};
use crate::element::Element;

/// A function, with the means to ask LLVM's analyses about it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Body {
    raw: LLVMValueRef,
    analyses: *mut c_void,
}

/// Equal for pointers that are a constant distance apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Origin(*const c_void);

impl Body {
    pub fn of(function: &Function) -> Self {
        Self {
            raw: function.raw(),
            analyses: function.raw_analyses(),
        }
    }

    /// The function that a host is offering to its guest, if `raw` is that one. Anyone can make up a
    /// pointer, so no other is trusted. LLVM's analyses cannot be asked about it.
    pub fn offered(raw: LLVMValueRef) -> Option<Self> {
        host::is_offered(raw).then(|| Self::without_analyses(raw))
    }

    /// A function about which LLVM's analyses cannot be asked.
    pub(super) fn without_analyses(raw: LLVMValueRef) -> Self {
        let analyses = std::ptr::null_mut();
        Self { raw, analyses }
    }

    /// The function that a direct call names, if it has a body.
    pub fn called_by(call: Value) -> Option<Self> {
        let callee = call
            .is(LLVMOpcode::LLVMCall)
            .then(|| llvm!(LLVMIsAFunction(LLVMGetCalledValue(call.0))))?;
        (!callee.is_null() && llvm!(LLVMIsDeclaration(callee)) == 0)
            .then(|| Self::without_analyses(callee))
    }

    /// The functions of its module that have a body, itself among them.
    pub fn siblings(self) -> impl Iterator<Item = Self> {
        let present = |raw: LLVMValueRef| (!raw.is_null()).then_some(raw);
        let first = present(llvm!(LLVMGetFirstFunction(self.module())));
        std::iter::successors(first, move |&raw| present(llvm!(LLVMGetNextFunction(raw))))
            .filter(|&raw| llvm!(LLVMIsDeclaration(raw)) == 0)
            .map(Self::without_analyses)
    }

    pub fn arguments(self) -> impl Iterator<Item = Value> {
        (0..llvm!(LLVMCountParams(self.raw)))
            .map(move |number| Value(llvm!(LLVMGetParam(self.raw, number))))
    }

    /// Whether the argument with this number is `restrict`.
    pub fn is_noalias(self, number: usize) -> bool {
        let kind = attribute_kind("noalias");
        !llvm!(LLVMGetEnumAttributeAtIndex(
            self.raw,
            number as u32 + 1,
            kind
        ))
        .is_null()
    }

    /// Whether the function writes nothing through the argument with this number.
    pub fn is_read_only(self, number: usize) -> bool {
        let has = |name| {
            !llvm!(LLVMGetEnumAttributeAtIndex(
                self.raw,
                number as u32 + 1,
                attribute_kind(name)
            ))
            .is_null()
        };
        has("readonly") || has("readnone")
    }

    pub fn result_type(self) -> Type {
        Type(llvm!(LLVMGetReturnType(LLVMGlobalGetValueType(self.raw))))
    }

    pub fn string_attribute(self, name: &str) -> Option<String> {
        let (function, mut length) = (LLVMAttributeFunctionIndex, 0);
        let attribute = llvm!(LLVMGetStringAttributeAtIndex(
            self.raw,
            function,
            name.as_ptr().cast(),
            name.len() as u32
        ));
        let start = (!attribute.is_null())
            .then(|| llvm!(LLVMGetStringAttributeValue(attribute, &mut length)))?;
        let bytes = (length > 0)
            .then(|| llvm!(std::slice::from_raw_parts(start.cast(), length as usize)))?;
        Some(String::from_utf8_lossy(bytes).into_owned())
    }

    pub fn triple(self) -> String {
        llvm!(CStr::from_ptr(LLVMGetTarget(self.module())))
            .to_string_lossy()
            .into_owned()
    }

    pub fn is_little_endian(self) -> bool {
        let order = llvm!(target::LLVMByteOrder(target::LLVMGetModuleDataLayout(
            self.module()
        )));
        order == target::LLVMByteOrdering::LLVMLittleEndian
    }

    /// Whether a constant holds the address of one of its blocks, as for a computed `goto`.
    pub fn has_address_taken_block(self) -> bool {
        self.blocks()
            .any(|block| llvm!(trial::passdag_is_address_taken(block.0)))
    }

    /// How far a `getelementptr` moves its pointer, given its indices.
    pub fn pointer_step(self, step: Value, indices: &[i64]) -> Option<i64> {
        let layout = llvm!(target::LLVMGetModuleDataLayout(self.module()));
        let (mut ty, mut bytes) = (Type(llvm!(LLVMGetGEPSourceElementType(step.0))), 0_i64);
        for (level, &index) in indices.iter().enumerate() {
            if level > 0 && ty.kind() == LLVMTypeKind::LLVMStructTypeKind {
                bytes = bytes.wrapping_add(llvm!(target::LLVMOffsetOfElement(
                    layout,
                    ty.0,
                    index as u32
                )) as i64);
                ty = Type(llvm!(LLVMStructGetTypeAtIndex(ty.0, index as u32)));
                continue;
            }
            if level > 0 {
                ty = Type(llvm!(LLVMGetElementType(ty.0)));
            }
            if ty.kind() == LLVMTypeKind::LLVMScalableVectorTypeKind {
                return None;
            }
            bytes = bytes.wrapping_add(
                index.wrapping_mul(llvm!(target::LLVMABISizeOfType(layout, ty.0)) as i64),
            );
        }
        Some(bytes)
    }

    /// The most trips of a loop: 0 if only its start knows them, and `None` if nothing does.
    pub fn most_trips(self, header: Block) -> Option<usize> {
        llvm!(trial::passdag_most_trips(self.analyses(), header.0))
            .try_into()
            .ok()
    }

    /// Whether the trips of an innermost loop can run side by side, and the header of the copy that
    /// runs instead if that takes tests at run time. It may edit the function in either case.
    pub fn version_loop(self, header: Block, most_tests: u32) -> (bool, Option<Block>) {
        let mut fallback = std::ptr::null_mut();
        let can = llvm!(trial::passdag_version_loop(
            self.analyses(),
            header.0,
            most_tests,
            &mut fallback
        ));
        (can, block(fallback))
    }

    /// Unrolls a loop by `count` and gives it `property`, with a second loop for the trips that remain.
    pub fn unroll_loop(self, header: Block, count: usize, property: &CStr) -> bool {
        llvm!(trial::passdag_unroll_loop(
            self.analyses(),
            header.0,
            count as u32,
            property.as_ptr()
        ))
    }

    fn analyses(self) -> *mut c_void {
        assert!(!self.analyses.is_null());
        self.analyses
    }

    pub fn name(self) -> String {
        Value(self.raw).name()
    }

    pub(super) fn module(self) -> LLVMModuleRef {
        llvm!(LLVMGetGlobalParent(self.raw))
    }

    pub(super) fn context(self) -> LLVMContextRef {
        llvm!(LLVMGetModuleContext(self.module()))
    }

    pub fn blocks(self) -> impl Iterator<Item = Block> {
        let first = block(llvm!(LLVMGetFirstBasicBlock(self.raw)));
        successors(first, |last| block(llvm!(LLVMGetNextBasicBlock(last.0))))
    }

    pub fn instructions(self) -> impl Iterator<Item = Value> {
        self.blocks().flat_map(Block::instructions)
    }

    pub fn block_before(self, next: Block) -> Block {
        Block(llvm!(LLVMInsertBasicBlockInContext(
            self.context(),
            next.0,
            c"".as_ptr()
        )))
    }

    pub fn remove_unreachable_blocks(self) {
        llvm!(query::passdag_remove_unreachable_blocks(self.raw));
    }

    /// The headers of the loops that hold `inner`, from the inside out.
    pub fn loops_around(self, inner: Block) -> impl Iterator<Item = Block> {
        (0..).map_while(move |level| {
            block(llvm!(query::passdag_loop_header(
                self.analyses(),
                inner.0,
                level
            )))
        })
    }

    pub fn split_pointer(self, pointer: Value) -> (Origin, i64) {
        let mut offset = 0;
        let origin = llvm!(query::passdag_split_pointer(
            self.analyses(),
            self.raw,
            pointer.0,
            &mut offset
        ));
        (Origin(origin), offset)
    }

    /// Whether `other` may read, and whether it may write, what the load or store `access` touches;
    /// or, with `anywhere`, anything at any offset from it.
    pub fn mod_ref(self, other: Value, access: Value, anywhere: bool) -> (bool, bool) {
        let bits = llvm!(query::passdag_mod_ref(
            self.analyses(),
            other.0,
            access.0,
            anywhere
        ));
        (bits & 1 != 0, bits & 2 != 0)
    }

    pub fn simplify(self, instruction: Value) -> Option<Value> {
        value(llvm!(query::passdag_simplify(
            self.analyses(),
            instruction.0
        )))
    }

    /// The target's costs of an addition, a division and a square root.
    pub fn float_costs(self, of: Type) -> [u32; 3] {
        [0, 1, 2].map(|which| {
            llvm!(query::passdag_float_cost(
                self.analyses(),
                self.raw,
                which,
                of.0
            ))
        })
    }

    /// The bytes that a load or store of this type touches, if that is a constant.
    pub fn size_of(self, of: Type) -> Option<i64> {
        let layout = llvm!(target::LLVMGetModuleDataLayout(self.module()));
        of.has_fixed_size()
            .then(|| llvm!(target::LLVMStoreSizeOfType(layout, of.0)) as i64)
    }

    pub fn element(self, element: Element) -> Type {
        Type(match element {
            Element::I8 | Element::I16 | Element::I32 => self.integer(element.bits()).0,
            Element::Single => llvm!(LLVMFloatTypeInContext(self.context())),
            Element::Double => llvm!(LLVMDoubleTypeInContext(self.context())),
        })
    }

    pub fn integer(self, bits: usize) -> Type {
        Type(llvm!(LLVMIntTypeInContext(self.context(), bits as u32)))
    }

    /// The kinds of metadata that alias analysis reads: types, scopes, and scopes ruled out.
    pub fn alias_kinds(self) -> [u32; 3] {
        ["tbaa", "alias.scope", "noalias"].map(|name| self.metadata_kind(name))
    }

    pub fn metadata_kind(self, name: &str) -> u32 {
        llvm!(LLVMGetMDKindIDInContext(
            self.context(),
            name.as_ptr().cast(),
            name.len() as u32
        ))
    }

    pub fn is_local(self) -> bool {
        matches!(
            llvm!(LLVMGetLinkage(self.raw)),
            LLVMLinkage::LLVMInternalLinkage | LLVMLinkage::LLVMPrivateLinkage
        )
    }

    pub fn set_local(self, local: bool) {
        let linkage = if local {
            LLVMLinkage::LLVMInternalLinkage
        } else {
            LLVMLinkage::LLVMExternalLinkage
        };
        llvm!(LLVMSetLinkage(self.raw, linkage));
    }

    pub fn has_attribute(self, name: &str) -> bool {
        let (function, kind) = (LLVMAttributeFunctionIndex, attribute_kind(name));
        !llvm!(LLVMGetEnumAttributeAtIndex(self.raw, function, kind)).is_null()
    }

    pub fn set_attribute(self, name: &str, present: bool) {
        let (function, kind) = (LLVMAttributeFunctionIndex, attribute_kind(name));
        if present {
            let attribute = llvm!(LLVMCreateEnumAttribute(self.context(), kind, 0));
            llvm!(LLVMAddAttributeAtIndex(self.raw, function, attribute));
        } else {
            llvm!(LLVMRemoveEnumAttributeAtIndex(self.raw, function, kind));
        }
    }

    /// Removes a string attribute of the function, and says whether it was there.
    pub fn remove_string_attribute(self, name: &str) -> bool {
        let (function, text, length) = (
            LLVMAttributeFunctionIndex,
            name.as_ptr().cast(),
            name.len() as u32,
        );
        let found = !llvm!(LLVMGetStringAttributeAtIndex(
            self.raw, function, text, length
        ))
        .is_null();
        llvm!(LLVMRemoveStringAttributeAtIndex(
            self.raw, function, text, length
        ));
        found
    }

    /// Keeps x86's back end from splitting 512-bit vectors, as it does where clang saw none.
    pub fn allow_wide_vectors(self) {
        self.remove_string_attribute("min-legal-vector-width");
    }

    pub fn add_string_attribute(self, name: &str) {
        let (text, length) = (name.as_ptr().cast(), name.len() as u32);
        let attribute = llvm!(LLVMCreateStringAttribute(
            self.context(),
            text,
            length,
            text,
            0
        ));
        llvm!(LLVMAddAttributeAtIndex(
            self.raw,
            LLVMAttributeFunctionIndex,
            attribute
        ));
    }
}

//! A function: its blocks, its attributes, and the questions that LLVM's analyses answer about it.

use std::ffi::c_void;
use std::iter::successors;

use passdag_llvm::sys::prelude::*;
use passdag_llvm::sys::{LLVMAttributeFunctionIndex, LLVMLinkage, core::*, target};
use passdag_llvm::{Function, host, query};

use super::types::Type;
use super::value::{Block, Value, block, value};
use crate::element::Float;

/// A function, with the means to ask LLVM's analyses about it.
#[derive(Clone, Copy)]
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
        let analyses = std::ptr::null_mut();
        host::is_offered(raw).then_some(Self { raw, analyses })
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

    pub fn float(self, float: Float) -> Type {
        Type(match float {
            Float::Single => llvm!(LLVMFloatTypeInContext(self.context())),
            Float::Double => llvm!(LLVMDoubleTypeInContext(self.context())),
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

fn attribute_kind(name: &str) -> u32 {
    llvm!(LLVMGetEnumAttributeKindForName(
        name.as_ptr().cast(),
        name.len()
    ))
}

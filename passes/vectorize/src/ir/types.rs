//! Types.

use passdag_llvm::sys::prelude::*;
use passdag_llvm::sys::{LLVMTypeKind, core::*};

use crate::element::Float;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type(pub(super) LLVMTypeRef);

impl Type {
    pub fn float(self) -> Option<Float> {
        match llvm!(LLVMGetTypeKind(self.0)) {
            LLVMTypeKind::LLVMFloatTypeKind => Some(Float::Single),
            LLVMTypeKind::LLVMDoubleTypeKind => Some(Float::Double),
            _ => None,
        }
    }

    /// Whether it is a pointer of the default address space, whose addresses can be compared.
    pub fn is_flat_pointer(self) -> bool {
        llvm!(LLVMGetPointerAddressSpace(self.0)) == 0
    }

    /// Aggregates count as unfixed, since they may hold scalable vectors.
    pub fn has_fixed_size(self) -> bool {
        use LLVMTypeKind::*;
        !matches!(
            llvm!(LLVMGetTypeKind(self.0)),
            LLVMScalableVectorTypeKind
                | LLVMStructTypeKind
                | LLVMArrayTypeKind
                | LLVMTargetExtTypeKind
        )
    }

    /// A vector of this type, or the type itself for one lane.
    pub fn times(self, lanes: usize) -> Self {
        match lanes {
            1 => self,
            _ => Self(llvm!(LLVMVectorType(self.0, lanes as u32))),
        }
    }
}

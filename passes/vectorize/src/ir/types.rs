//! Types.

use passdag_llvm::sys::prelude::*;
use passdag_llvm::sys::{LLVMTypeKind, core::*};

use crate::element::Element;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type(pub(super) LLVMTypeRef);

impl Type {
    pub fn float(self) -> Option<Element> {
        match self.kind() {
            LLVMTypeKind::LLVMFloatTypeKind => Some(Element::Single),
            LLVMTypeKind::LLVMDoubleTypeKind => Some(Element::Double),
            _ => None,
        }
    }

    /// The type as that of a lane, if it gets vectorized.
    pub fn element(self) -> Option<Element> {
        let is_as_wide = |element: &Element| self.integer_bits() == Some(element.bits());
        self.float()
            .or_else(|| Element::INTEGERS.into_iter().find(is_as_wide))
    }

    pub fn integer_bits(self) -> Option<usize> {
        (self.kind() == LLVMTypeKind::LLVMIntegerTypeKind)
            .then(|| llvm!(LLVMGetIntTypeWidth(self.0)) as usize)
    }

    pub fn is_pointer(self) -> bool {
        self.kind() == LLVMTypeKind::LLVMPointerTypeKind
    }

    pub fn is_void(self) -> bool {
        self.kind() == LLVMTypeKind::LLVMVoidTypeKind
    }

    /// The type and the number of the lanes of a vector of fixed size.
    pub fn lanes(self) -> Option<(Self, usize)> {
        (self.kind() == LLVMTypeKind::LLVMVectorTypeKind).then(|| {
            (
                Self(llvm!(LLVMGetElementType(self.0))),
                llvm!(LLVMGetVectorSize(self.0)) as usize,
            )
        })
    }

    pub(super) fn kind(self) -> LLVMTypeKind {
        llvm!(LLVMGetTypeKind(self.0))
    }

    /// Whether it is a pointer of the default address space, whose addresses can be compared.
    pub fn is_flat_pointer(self) -> bool {
        llvm!(LLVMGetPointerAddressSpace(self.0)) == 0
    }

    /// Aggregates count as unfixed, since they may hold scalable vectors.
    pub fn has_fixed_size(self) -> bool {
        use LLVMTypeKind::*;
        !matches!(
            self.kind(),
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

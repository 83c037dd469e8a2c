//! The few questions that the search asks of LLVM's IR, and the one edit that it makes.

use std::marker::PhantomData;

use passdag_llvm::Function;
use passdag_llvm::sys::prelude::{LLVMAttributeRef, LLVMUseRef, LLVMValueRef};
use passdag_llvm::sys::{LLVMAttributeFunctionIndex, LLVMLinkage, LLVMOpcode, LLVMValueKind, core};

/// A value of a module that is borrowed for `'m`. It is therefore alive, which is all that the
/// calls in this file need besides the kind of value, and each checks that itself.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Value<'m>(LLVMValueRef, PhantomData<&'m Function>);

impl<'m> Value<'m> {
    pub(super) fn of(function: &'m Function) -> Self {
        Self(function.raw(), PhantomData)
    }

    fn wrap(raw: LLVMValueRef) -> Option<Self> {
        (!raw.is_null()).then_some(Self(raw, PhantomData))
    }

    pub(super) fn kind(self) -> LLVMValueKind {
        // SAFETY: The value is alive.
        unsafe { core::LLVMGetValueKind(self.0) }
    }

    pub(super) fn is_function(self) -> bool {
        self.kind() == LLVMValueKind::LLVMFunctionValueKind
    }

    pub(super) fn is_constant(self) -> bool {
        // SAFETY: The value is alive.
        unsafe { core::LLVMIsConstant(self.0) != 0 }
    }

    pub(super) fn name(self) -> String {
        let mut length = 0;
        // SAFETY: The value is alive, and its name has that many bytes.
        unsafe { text(core::LLVMGetValueName2(self.0, &mut length), length) }
    }

    /// What an instruction or a constant expression does.
    pub(super) fn opcode(self) -> Option<LLVMOpcode> {
        // SAFETY: The value is alive, and of the kind that each call takes.
        unsafe {
            match self.kind() {
                LLVMValueKind::LLVMInstructionValueKind => {
                    Some(core::LLVMGetInstructionOpcode(self.0))
                }
                LLVMValueKind::LLVMConstantExprValueKind => Some(core::LLVMGetConstOpcode(self.0)),
                _ => None,
            }
        }
    }

    /// The operands of an instruction or a constant expression. A call's last is its callee.
    pub(super) fn operands(self) -> impl Iterator<Item = Self> {
        // SAFETY: What has an opcode is a user, and has this many operands.
        unsafe {
            let count = self
                .opcode()
                .map_or(0, |_| core::LLVMGetNumOperands(self.0) as u32);
            (0..count).filter_map(move |at| Self::wrap(core::LLVMGetOperand(self.0, at)))
        }
    }

    pub(super) fn users(self) -> impl Iterator<Item = Self> {
        let present = |raw: LLVMUseRef| (!raw.is_null()).then_some(raw);
        // SAFETY: The value is alive, and so are its uses.
        unsafe {
            let first = present(core::LLVMGetFirstUse(self.0));
            let uses =
                std::iter::successors(first, move |&each| present(core::LLVMGetNextUse(each)));
            uses.filter_map(|each| Self::wrap(core::LLVMGetUser(each)))
        }
    }

    /// A function's instructions, in order.
    pub(super) fn instructions(self) -> Vec<Self> {
        assert!(self.is_function());
        let mut all = Vec::new();
        // SAFETY: The function is alive, and so is all that it holds.
        unsafe {
            let mut block = core::LLVMGetFirstBasicBlock(self.0);
            while !block.is_null() {
                let first = Self::wrap(core::LLVMGetFirstInstruction(block));
                let next = |each: &Self| Self::wrap(core::LLVMGetNextInstruction(each.0));
                all.extend(std::iter::successors(first, next));
                block = core::LLVMGetNextBasicBlock(block);
            }
        }
        all
    }

    /// A function's parameters.
    pub(super) fn parameters(self) -> Vec<Self> {
        assert!(self.is_function());
        // SAFETY: The function is alive, and has this many.
        unsafe {
            let places = 0..core::LLVMCountParams(self.0);
            places
                .filter_map(|at| Self::wrap(core::LLVMGetParam(self.0, at)))
                .collect()
        }
    }

    /// What a call or an invoke calls.
    pub(super) fn callee(self) -> Option<Self> {
        let is_call = matches!(
            self.opcode()?,
            LLVMOpcode::LLVMCall | LLVMOpcode::LLVMInvoke
        );
        is_call.then(|| self.operands().last())?
    }

    pub(super) fn is_defined_function(self) -> bool {
        // SAFETY: The value is a live function.
        self.is_function() && unsafe { core::LLVMIsDeclaration(self.0) == 0 }
    }

    /// The linkage of a function or a global variable.
    pub(super) fn linkage(self) -> Option<LLVMLinkage> {
        // SAFETY: The value is alive, and is asked only if it is a global.
        unsafe {
            Self::wrap(core::LLVMIsAGlobalValue(self.0)).map(|_| core::LLVMGetLinkage(self.0))
        }
    }

    /// Whether it is a global that no other module can name.
    pub(super) fn is_local(self) -> bool {
        use LLVMLinkage::{LLVMInternalLinkage, LLVMPrivateLinkage};
        matches!(
            self.linkage(),
            Some(LLVMInternalLinkage | LLVMPrivateLinkage)
        )
    }

    /// Whether the module of a function has the module flag of this name.
    pub(super) fn module_has_flag(self, name: &str) -> bool {
        assert!(self.is_function());
        // SAFETY: The function is alive, and the name is that many bytes long.
        unsafe {
            let module = core::LLVMGetGlobalParent(self.0);
            !core::LLVMGetModuleFlag(module, name.as_ptr().cast(), name.len()).is_null()
        }
    }

    pub(super) fn is_volatile(self) -> bool {
        let accesses = matches!(
            self.opcode(),
            Some(LLVMOpcode::LLVMLoad | LLVMOpcode::LLVMStore)
        );
        // SAFETY: The value is a live load or store.
        accesses && unsafe { core::LLVMGetVolatile(self.0) != 0 }
    }

    /// Whether a function, or a call itself, has the attribute of this name.
    pub(super) fn has(self, attribute: &str) -> bool {
        !self.attribute(attribute).is_null()
    }

    /// Whether a function or a call says that it writes no memory.
    pub(super) fn only_reads(self) -> bool {
        // `memory(...)` has two bits for each kind of location, and the higher one means "writes".
        const WRITES: u64 = 0xaaaa_aaaa;
        let memory = self.attribute("memory");
        // SAFETY: The attribute is one with a number.
        !memory.is_null() && unsafe { core::LLVMGetEnumAttributeValue(memory) } & WRITES == 0
    }

    fn attribute(self, name: &str) -> LLVMAttributeRef {
        let (place, kind) = (LLVMAttributeFunctionIndex, attribute_kind(name));
        // SAFETY: The value is alive, and of the kind that each call takes.
        unsafe {
            match self.callee() {
                Some(_) => core::LLVMGetCallSiteEnumAttribute(self.0, place, kind),
                None if self.is_function() => {
                    core::LLVMGetEnumAttributeAtIndex(self.0, place, kind)
                }
                None => std::ptr::null_mut(),
            }
        }
    }

    /// A function's attributes of the form `"key"="value"`, sorted by key.
    pub(super) fn string_attributes(self) -> Vec<(String, String)> {
        assert!(self.is_function());
        // SAFETY: The function is alive, the list has room for all its attributes, and each text
        // has the length that comes with it.
        unsafe {
            let count = core::LLVMGetAttributeCountAtIndex(self.0, LLVMAttributeFunctionIndex);
            let mut all = vec![std::ptr::null_mut(); count as usize];
            core::LLVMGetAttributesAtIndex(self.0, LLVMAttributeFunctionIndex, all.as_mut_ptr());
            all.retain(|&attribute| core::LLVMIsStringAttribute(attribute) != 0);
            let pair = |attribute| {
                let mut length = 0;
                let key = text(
                    core::LLVMGetStringAttributeKind(attribute, &mut length),
                    length as usize,
                );
                (
                    key,
                    text(
                        core::LLVMGetStringAttributeValue(attribute, &mut length),
                        length as usize,
                    ),
                )
            };
            all.into_iter().map(pair).collect()
        }
    }

    /// Gives a function or a call an attribute that takes no value. The caller must be a pass that
    /// may change the function.
    pub(super) fn add(self, attribute: &str) {
        assert!(self.is_function() || self.callee().is_some());
        // SAFETY: The value is a live function or call.
        unsafe {
            let context = core::LLVMGetValueContext(self.0);
            let attribute = core::LLVMCreateEnumAttribute(context, attribute_kind(attribute), 0);
            match self.is_function() {
                true => {
                    core::LLVMAddAttributeAtIndex(self.0, LLVMAttributeFunctionIndex, attribute)
                }
                false => {
                    core::LLVMAddCallSiteAttribute(self.0, LLVMAttributeFunctionIndex, attribute)
                }
            }
        }
    }
}

fn attribute_kind(name: &str) -> u32 {
    // SAFETY: The name is that many bytes long.
    unsafe { core::LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()) }
}

/// # Safety
/// `start` must point to `length` bytes, unless that is 0.
unsafe fn text(start: *const std::ffi::c_char, length: usize) -> String {
    match length {
        0 => String::new(),
        // SAFETY: The caller says so.
        _ => String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(start.cast(), length) })
            .into(),
    }
}

//! A function's blocks and values under dense numbers, for the analyses of `passdag-cfg`.

use llvm_sys::prelude::{LLVMBasicBlockRef, LLVMValueRef};
use llvm_sys::{LLVMTypeKind, core};
use passdag_cfg::{Access, Block, Cfg, UseDef, Var};
use rustc_hash::FxHashMap;

use super::function::Function;

/// Blocks are numbered in layout order. The variables are the arguments, and then the
/// instructions that give a value, in order. The results of [`Rpo`](crate::Rpo) and
/// [`Liveness`](crate::Liveness) use these numbers, which an edit may change.
pub struct FlowGraph<'f> {
    function: &'f Function,
    blocks: Vec<LLVMBasicBlockRef>,
    block_numbers: FxHashMap<LLVMBasicBlockRef, Block>,
    /// Built on first use, since orders and dominators need only the blocks.
    vars: std::cell::OnceCell<FxHashMap<LLVMValueRef, Var>>,
}

impl Function {
    /// The function as a [`Cfg`] with [`UseDef`].
    pub fn flow_graph(&self) -> FlowGraph<'_> {
        // SAFETY: the function is alive, and so is each block that LLVM gives for it.
        let blocks: Vec<_> = unsafe {
            chain(
                self,
                core::LLVMGetFirstBasicBlock(self.raw()),
                core::LLVMGetNextBasicBlock,
            )
            .collect()
        };
        FlowGraph {
            function: self,
            block_numbers: (blocks.iter().enumerate())
                .map(|(at, &block)| (block, Block::new(at)))
                .collect(),
            blocks,
            vars: std::cell::OnceCell::new(),
        }
    }
}

impl FlowGraph<'_> {
    /// The block that has this number.
    pub fn raw_block(&self, block: Block) -> LLVMBasicBlockRef {
        // This panics if the module has gone back to a host, which may have deleted the block.
        self.function.raw();
        self.blocks[block.index()]
    }

    /// The number of an argument or of an instruction that gives a value. Nothing else has one.
    pub fn var(&self, value: LLVMValueRef) -> Option<Var> {
        self.vars().get(&value).copied()
    }

    /// The value of each variable, in the order of their numbers.
    pub fn values(&self) -> impl Iterator<Item = LLVMValueRef> {
        let instructions = (0..self.blocks.len()).flat_map(|at| self.instructions(Block::new(at)));
        // SAFETY: the instruction belongs to the borrowed function.
        let results = instructions.filter(|&instruction| unsafe {
            core::LLVMGetTypeKind(core::LLVMTypeOf(instruction)) != LLVMTypeKind::LLVMVoidTypeKind
        });
        self.arguments().chain(results)
    }

    fn vars(&self) -> &FxHashMap<LLVMValueRef, Var> {
        self.vars.get_or_init(|| {
            let values = self.values().enumerate();
            values.map(|(at, value)| (value, Var::new(at))).collect()
        })
    }

    fn arguments(&self) -> impl Iterator<Item = LLVMValueRef> {
        // SAFETY: the function is borrowed for as long as `self` lives.
        unsafe {
            chain(
                self.function,
                core::LLVMGetFirstParam(self.function.raw()),
                core::LLVMGetNextParam,
            )
        }
    }

    /// The instructions of a block, in order.
    pub fn instructions(&self, block: Block) -> impl Iterator<Item = LLVMValueRef> {
        // SAFETY: the block belongs to the borrowed function.
        unsafe {
            chain(
                self.function,
                core::LLVMGetFirstInstruction(self.raw_block(block)),
                core::LLVMGetNextInstruction,
            )
        }
    }
}

impl Cfg for FlowGraph<'_> {
    fn block_count(&self) -> usize {
        self.blocks.len()
    }

    fn successors(&self, block: Block) -> impl Iterator<Item = Block> {
        // SAFETY: the block belongs to the borrowed function, and valid IR ends it in a terminator
        // with that many successors.
        unsafe {
            let terminator = core::LLVMGetBasicBlockTerminator(self.raw_block(block));
            let count = if terminator.is_null() {
                0
            } else {
                core::LLVMGetNumSuccessors(terminator)
            };
            (0..count).map(move |at| {
                self.function.raw();
                self.block_numbers[&core::LLVMGetSuccessor(terminator, at)]
            })
        }
    }
}

impl UseDef for FlowGraph<'_> {
    fn var_count(&self) -> usize {
        self.vars().len()
    }

    fn accesses(&self, block: Block, mut visit: impl FnMut(Access)) {
        let vars = self.vars();
        if block == self.entry() {
            self.arguments()
                .for_each(|argument| visit(Access::Def(vars[&argument])));
        }
        for instruction in self.instructions(block) {
            // SAFETY: the instruction belongs to the borrowed function. The indices are in range,
            // and a phi has one block for each operand.
            unsafe {
                let is_phi = !core::LLVMIsAPHINode(instruction).is_null();
                for at in 0..core::LLVMGetNumOperands(instruction) as u32 {
                    match vars.get(&core::LLVMGetOperand(instruction, at)) {
                        Some(&var) if is_phi => {
                            let from =
                                self.block_numbers[&core::LLVMGetIncomingBlock(instruction, at)];
                            visit(Access::PhiUse { var, from });
                        }
                        Some(&var) => visit(Access::Use(var)),
                        None => {}
                    }
                }
            }
            if let Some(&var) = vars.get(&instruction) {
                visit(Access::Def(var));
            }
        }
    }
}

/// One of the linked lists in `function`, which ends in null. The iterator panics once the
/// function's module has gone back to a host.
///
/// # Safety
///
/// `next` must be safe to call on each item for as long as `function` is usable.
unsafe fn chain<T>(
    function: &Function,
    first: *mut T,
    next: unsafe extern "C" fn(*mut T) -> *mut T,
) -> impl Iterator<Item = *mut T> {
    let present = |item: *mut T| (!item.is_null()).then_some(item);
    std::iter::successors(present(first), move |&item| {
        function.raw();
        // SAFETY: the function is usable, and the caller vouches for the rest.
        present(unsafe { next(item) })
    })
}

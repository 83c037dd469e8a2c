//! How many instructions there are. Debug records are not instructions.
//!
//! The module's count adds up those of its functions, so only changed functions are walked again.

use passdag::{Analysis, Deps, Result, Scope, register};

use crate::ir::{Function, Module};

/// `instruction-count`.
pub struct InstructionCount;
register!(analysis InstructionCount, "instruction-count", "The number of instructions in the module");

impl Analysis for InstructionCount {
    type Unit = Module;
    type Output<'h> = u64;

    fn declare(&self, deps: &mut Deps) {
        deps.needs::<FunctionInstructionCount>();
    }

    fn run(&self, module: &Module, cx: &Scope<'_, Self>) -> Result<u64> {
        let count = |function| cx.query::<FunctionInstructionCount>(function).copied();
        module.functions().iter().map(count).sum()
    }

    fn json(&self, count: &u64, _: &Module) -> Option<String> {
        Some(count.to_string())
    }
}

/// `function-instruction-count`.
pub struct FunctionInstructionCount;
register!(
    analysis FunctionInstructionCount,
    "function-instruction-count",
    "The number of instructions in a function"
);

impl Analysis for FunctionInstructionCount {
    type Unit = Function;
    type Output<'h> = u64;

    fn run(&self, function: &Function, _: &Scope<'_, Self>) -> Result<u64> {
        Ok(function.instruction_count())
    }

    fn json(&self, count: &u64, _: &Function) -> Option<String> {
        Some(count.to_string())
    }
}

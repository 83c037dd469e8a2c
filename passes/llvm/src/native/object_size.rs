//! The bytes of text and data in the object that `write-object` would emit, as `llvm-size` counts
//! them. Symbols, relocations, debug information and zeroed data do not count.

use passdag::{Analysis, Result, Scope, register};

use crate::ir::IrUnit;
use crate::ir::Module;
use crate::relay::forward_warnings;

/// `object-size`.
pub struct ObjectSize;
register!(analysis ObjectSize, "object-size", "The bytes of text and data in the module's object file");

impl Analysis for ObjectSize {
    type Unit = Module;
    type Output<'h> = u64;

    fn run(&self, module: &Module, cx: &Scope<'_, Self>) -> Result<u64> {
        // Code generation may crash on invalid IR.
        module
            .verify()
            .map_err(|fault| format!("an earlier pass left invalid IR: {fault}"))?;
        let size = module.object_size();
        forward_warnings(IrUnit::Module(module), cx);
        Ok(size?)
    }

    fn json(&self, size: &u64, _: &Module) -> Option<String> {
        Some(size.to_string())
    }
}

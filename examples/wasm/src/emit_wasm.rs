//! Writes the binary form.

use passdag::{Context, Deps, Result, Transform, register};

use crate::units::Module;

/// `emit-wasm`.
pub struct EmitWasm;
register!(transform EmitWasm, "emit-wasm", "Writes the module in the binary form");

impl Transform for EmitWasm {
    type Unit = Module;

    fn declare(&self, deps: &mut Deps) {
        deps.required();
    }

    fn run(&self, module: &mut Module, cx: &mut Context) -> Result<bool> {
        // walrus uses up the custom sections as it writes them.
        let changes = module.wasm.customs.iter().next().is_some();
        cx.touched_no_other();
        let bytes = module.wasm.emit_wasm();
        // walrus validates only what it reads.
        Module::read(&bytes)?;
        cx.emit(bytes);
        Ok(changes)
    }
}

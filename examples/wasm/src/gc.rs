//! The collector of `walrus` as a pass: it removes what no export can reach.

use passdag::{Context, Deps, Result, Transform, register};

use crate::units::Module;

/// `gc`.
pub struct Gc;
register!(transform Gc, "gc", "Removes the functions, globals and other items that nothing uses");

impl Transform for Gc {
    type Unit = Module;

    fn declare(&self, deps: &mut Deps) {
        deps.pure();
    }

    fn run(&self, module: &mut Module, cx: &mut Context) -> Result<bool> {
        let before = items(&module.wasm);
        walrus::passes::gc::run(&mut module.wasm);
        // The functions that stay are as they were, so they keep their results.
        cx.touched_no_other();
        Ok(items(&module.wasm) != before)
    }
}

/// The collector does not say whether it did anything, but it only removes.
fn items(module: &walrus::Module) -> usize {
    module.funcs.iter().count()
        + module.globals.iter().count()
        + module.tables.iter().count()
        + module.memories.iter().count()
        + module.tags.iter().count()
        + module.data.iter().count()
        + module.elements.iter().count()
        + module.types.iter().count()
}

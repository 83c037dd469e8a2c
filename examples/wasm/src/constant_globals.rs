//! The globals that keep their first value: no function writes them, and the host cannot.

use std::collections::HashSet;

use passdag::{Analysis, Deps, Result, Scope, register};
use walrus::ir::Value;
use walrus::{ConstExpr, ExportItem, GlobalId, GlobalKind};

use crate::units::{Module, spell};
use crate::uses::Uses;

/// `constant-globals`. Its result is sorted by global.
pub struct ConstantGlobals;
register!(analysis ConstantGlobals, "constant-globals", "Finds the globals that never change");

impl Analysis for ConstantGlobals {
    type Unit = Module;
    type Output<'h> = &'h [(GlobalId, Value)];

    fn declare(&self, deps: &mut Deps) {
        deps.needs::<Uses>();
    }

    // The `Debug` text of a float would not tell one NaN from another.
    fn save(&self, constants: &Self::Output<'_>) -> Vec<u8> {
        let line = |&(id, value): &(GlobalId, _)| format!("{} {}\n", id.index(), spell(value));
        String::from_iter(constants.iter().map(line)).into()
    }

    fn run<'h>(&self, module: &Module, cx: &Scope<'h, Self>) -> Result<Self::Output<'h>> {
        let mut written: HashSet<GlobalId> = HashSet::new();
        for function in module.functions() {
            written.extend(cx.query::<Uses>(function)?.globals_written);
        }
        for export in module.wasm.exports.iter() {
            if let ExportItem::Global(global) = export.item {
                written.insert(global);
            }
        }
        let globals = module.wasm.globals.iter();
        let constants: Vec<_> = globals
            .filter(|global| !global.mutable || !written.contains(&global.id()))
            .filter_map(|global| match global.kind {
                GlobalKind::Local(ConstExpr::Value(value)) => Some((global.id(), value)),
                _ => None,
            })
            .collect();
        Ok(cx.heap().alloc_slice_copy(&constants))
    }
}

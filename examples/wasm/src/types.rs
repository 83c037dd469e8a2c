//! The types that a pass over one function cannot see, since `walrus` keeps them in the module.

use std::collections::{HashMap, HashSet};

use passdag::{Analysis, Result, Scope, register};
use walrus::ir::Instr;
use walrus::{FunctionId, LocalId, ValType};

use crate::units::{Function, Module};

/// `types`.
pub struct Types;
register!(analysis Types, "types", "Lists the type of each local and each function");

/// The result of [`Types`].
#[derive(Debug)]
pub struct Table<'h> {
    locals: &'h [ValType],
    /// Sorted by function, each with its parameters and its results.
    functions: &'h [(FunctionId, [&'h [ValType]; 2])],
    spare: &'h [LocalId],
}

impl Analysis for Types {
    type Unit = Module;
    type Output<'h> = Table<'h>;

    fn run<'h>(&self, module: &Module, cx: &Scope<'h, Self>) -> Result<Table<'h>> {
        let (heap, wasm) = (cx.heap(), &module.wasm);
        let locals = Vec::from_iter(wasm.locals.iter().map(|local| local.ty()));
        let functions = Vec::from_iter(wasm.funcs.iter().map(|function| {
            let (params, results) = wasm.types.params_results(function.ty());
            (
                function.id(),
                [params, results].map(|types| &*heap.alloc_slice_copy(types)),
            )
        }));
        Ok(Table {
            locals: heap.alloc_slice_copy(&locals),
            functions: heap.alloc_slice_copy(&functions),
            spare: heap.alloc_slice_copy(&module.spare_locals),
        })
    }
}

impl Table<'_> {
    /// The type of `local`.
    pub fn of(&self, local: LocalId) -> ValType {
        self.locals[local.index()]
    }

    /// The types of the parameters of `function`, and of its results.
    pub fn signature(&self, function: FunctionId) -> [&[ValType]; 2] {
        let found = self
            .functions
            .binary_search_by_key(&function, |&(id, _)| id);
        self.functions[found.expect("no pass adds a function")].1
    }

    /// The module's spare locals that `function` does not use yet.
    pub fn unused_in(&self, function: &Function) -> Unused {
        let used: HashSet<LocalId> = function.instructions().filter_map(local_of).collect();
        let mut unused = Unused::default();
        for &local in self.spare.iter().filter(|local| !used.contains(local)) {
            unused.0.entry(self.of(local)).or_default().push(local);
        }
        unused
    }
}

/// Locals that a pass may start to use, by type.
#[derive(Clone, Default)]
pub struct Unused(HashMap<ValType, Vec<LocalId>>);

impl Unused {
    /// One of type `ty`, unless none is left.
    pub fn take(&mut self, ty: ValType) -> Option<LocalId> {
        self.0.get_mut(&ty)?.pop()
    }
}

/// The local that `instruction` reads or writes.
pub fn local_of(instruction: &Instr) -> Option<LocalId> {
    match instruction {
        Instr::LocalGet(get) => Some(get.local),
        Instr::LocalSet(set) => Some(set.local),
        Instr::LocalTee(tee) => Some(tee.local),
        _ => None,
    }
}

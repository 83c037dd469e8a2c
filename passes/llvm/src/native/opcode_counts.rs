//! How often each opcode occurs, sorted by its name in LLVM's text. Absent ones are left out.
//!
//! The module's counts add up those of its functions, so only changed functions are walked again.

use std::collections::BTreeMap;

use passdag::{Analysis, Bump, Deps, Result, Scope, register};

use crate::ir::{Function, Module};

type Counts<'h> = &'h [(&'h str, u64)];

/// `opcode-counts`.
pub struct OpcodeCounts;
register!(analysis OpcodeCounts, "opcode-counts", "How often each opcode occurs in the module");

impl Analysis for OpcodeCounts {
    type Unit = Module;
    type Output<'h> = &'h [(&'h str, u64)];

    fn declare(&self, deps: &mut Deps) {
        deps.needs::<FunctionOpcodeCounts>();
    }

    fn run<'h>(&self, module: &Module, cx: &Scope<'h, Self>) -> Result<Counts<'h>> {
        let mut totals = BTreeMap::new();
        for function in module.functions() {
            for &(opcode, count) in *cx.query::<FunctionOpcodeCounts>(function)? {
                *totals.entry(opcode).or_insert(0) += count;
            }
        }
        Ok(store(totals, cx.heap()))
    }

    fn print(&self, counts: &Counts<'_>, _: &Module) -> String {
        as_text(counts)
    }

    fn json(&self, counts: &Counts<'_>, _: &Module) -> Option<String> {
        Some(as_json(counts))
    }
}

/// `function-opcode-counts`.
pub struct FunctionOpcodeCounts;
register!(
    analysis FunctionOpcodeCounts,
    "function-opcode-counts",
    "How often each opcode occurs in a function"
);

impl Analysis for FunctionOpcodeCounts {
    type Unit = Function;
    type Output<'h> = &'h [(&'h str, u64)];

    fn run<'h>(&self, function: &Function, cx: &Scope<'h, Self>) -> Result<Counts<'h>> {
        Ok(store(function.opcode_counts().collect(), cx.heap()))
    }

    fn print(&self, counts: &Counts<'_>, _: &Function) -> String {
        as_text(counts)
    }

    fn json(&self, counts: &Counts<'_>, _: &Function) -> Option<String> {
        Some(as_json(counts))
    }
}

fn store(counts: BTreeMap<impl AsRef<str>, u64>, heap: &Bump) -> Counts<'_> {
    let entries = counts.iter();
    heap.alloc_slice_fill_iter(entries.map(|(name, &n)| (&*heap.alloc_str(name.as_ref()), n)))
}

fn as_text(counts: Counts<'_>) -> String {
    let entries = counts.iter().map(|(name, count)| format!("{name} {count}"));
    entries.collect::<Vec<_>>().join(", ")
}

fn as_json(counts: Counts<'_>) -> String {
    let entries = counts.iter().map(|(name, n)| format!("\"{name}\":{n}"));
    format!("{{{}}}", entries.collect::<Vec<_>>().join(","))
}

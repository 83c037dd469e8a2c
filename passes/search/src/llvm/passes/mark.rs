//! `mark<minsize>` and `mark<noinline>` give a function the attribute of that name.
//!
//! LLVM's passes and its code generator look at `minsize`, not at the pipeline, to tell whether
//! size matters. A function whose own attributes say otherwise is left alone.

use passdag::{Context, Deps, Params, Result, Transform, register};
use passdag_llvm::Function;

use crate::llvm::ir::Value;

struct Mark {
    minsize: bool,
    noinline: bool,
}
register!(transform Mark, "mark", "Gives functions the attribute `minsize` or `noinline`", new: Mark::new);

impl Mark {
    fn new(params: &mut Params) -> Result<Self> {
        Ok(Self {
            minsize: params.flag("minsize")?,
            noinline: params.flag("noinline")?,
        })
    }
}

impl Transform for Mark {
    type Unit = Function;

    fn declare(&self, deps: &mut Deps) {
        deps.pure();
    }

    fn run(&self, function: &mut Function, cx: &mut Context) -> Result<bool> {
        let (mut wanted, function) = (Vec::new(), Value::of(function));
        if self.minsize && !is_for_size(function) {
            wanted.extend(["minsize", "optsize"]);
        }
        if self.noinline && !function.has("alwaysinline") && !function.has("noinline") {
            wanted.push("noinline");
        }
        for name in &wanted {
            function.add(name);
            cx.changed_interface();
        }
        Ok(!wanted.is_empty())
    }
}

/// Whether `mark<minsize>` would leave it alone.
pub(in crate::llvm) fn is_for_size(function: Value<'_>) -> bool {
    ["minsize", "optnone", "optdebug"]
        .iter()
        .any(|name| function.has(name))
}

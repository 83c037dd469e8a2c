//! `mark<minsize>` and `mark<noinline>` give a function the attribute of that name.
//!
//! LLVM's passes and its code generator look at `minsize`, not at the pipeline, to tell whether
//! size matters. A function whose own attributes say otherwise is left alone.

use passdag::{Context, Deps, Params, Result, Transform, register};
use passdag_llvm::Function;
use passdag_llvm::sys::{LLVMAttributeFunctionIndex, core};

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
        let mut wanted = Vec::new();
        if self.minsize && !is_for_size(function) {
            wanted.extend(["minsize", "optsize"]);
        }
        if self.noinline && !has(function, "alwaysinline") && !has(function, "noinline") {
            wanted.push("noinline");
        }
        for name in &wanted {
            // SAFETY: the function is alive, and these attributes take no value.
            unsafe {
                let context = core::LLVMGetValueContext(function.raw());
                let attribute = core::LLVMCreateEnumAttribute(context, kind(name), 0);
                core::LLVMAddAttributeAtIndex(
                    function.raw(),
                    LLVMAttributeFunctionIndex,
                    attribute,
                );
            }
            cx.changed_interface();
        }
        Ok(!wanted.is_empty())
    }
}

/// Whether `mark<minsize>` would leave it alone.
pub(super) fn is_for_size(function: &Function) -> bool {
    ["minsize", "optnone", "optdebug"]
        .iter()
        .any(|name| has(function, name))
}

fn has(function: &Function, name: &str) -> bool {
    // SAFETY: the function is alive.
    let found = unsafe {
        core::LLVMGetEnumAttributeAtIndex(function.raw(), LLVMAttributeFunctionIndex, kind(name))
    };
    !found.is_null()
}

fn kind(name: &str) -> u32 {
    // SAFETY: the name is that many bytes long.
    unsafe { core::LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()) }
}

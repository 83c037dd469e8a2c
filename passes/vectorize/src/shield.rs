//! Hides `main` and `no_opt_*` from LLVM's passes, and gives them their attributes back afterwards.
//!
//! A string attribute on the function records each attribute that was changed.

use passdag::{Context, Deps, Result, Transform, register};
use passdag_llvm::Module;

use crate::ir::Body;
use crate::settings::is_exempt_name;

/// The attributes that a hidden function must have or lack. `optnone` rules the last four out.
const SHIELD: [(&str, bool); 7] = [
    (LOCAL, false),
    ("optnone", true),
    ("noinline", true),
    ("alwaysinline", false),
    ("optsize", false),
    ("minsize", false),
    ("optdebug", false),
];

/// Stands for local linkage, which would let LLVM change the signature and fold arguments in.
const LOCAL: &str = "local";

fn has(body: Body, name: &str) -> bool {
    match name {
        LOCAL => body.is_local(),
        _ => body.has_attribute(name),
    }
}

fn set(body: Body, name: &str, present: bool) {
    match name {
        LOCAL => body.set_local(present),
        _ => body.set_attribute(name, present),
    }
}

struct Shield;
register!(transform Shield, "vec-shield", "Hides `main` and `no_opt_*` from LLVM's passes");

impl Transform for Shield {
    type Unit = Module;

    fn declare(&self, deps: &mut Deps) {
        deps.required();
    }

    fn run(&self, module: &mut Module, _: &mut Context) -> Result<bool> {
        Ok(each_attribute(module, |body, name, wanted| {
            let differs = has(body, name) != wanted;
            if differs {
                set(body, name, wanted);
                body.add_string_attribute(&format!("passdag-shield-{name}"));
            }
            differs
        }))
    }
}

struct Unshield;
register!(transform Unshield, "vec-unshield", "Gives `main` and `no_opt_*` their own attributes back");

impl Transform for Unshield {
    type Unit = Module;

    fn declare(&self, deps: &mut Deps) {
        deps.required();
    }

    fn run(&self, module: &mut Module, _: &mut Context) -> Result<bool> {
        Ok(each_attribute(module, |body, name, wanted| {
            let differed = body.remove_string_attribute(&format!("passdag-shield-{name}"));
            if differed {
                set(body, name, !wanted);
            }
            differed
        }))
    }
}

fn each_attribute(module: &Module, change: impl Fn(Body, &str, bool) -> bool) -> bool {
    let mut changed = false;
    for function in module
        .functions()
        .iter()
        .filter(|function| is_exempt_name(&function.name()))
    {
        for (name, wanted) in SHIELD {
            changed |= change(Body::of(function), name, wanted);
        }
    }
    changed
}

//! `expect-functions<name=f;name=g>` warns if the module no longer defines these functions.
//!
//! An order starts with it, since what the order says about a function that has been renamed or
//! removed would otherwise be lost in silence.

use std::collections::BTreeSet;

use passdag::{Context, Params, Result, Transform, register};
use passdag_llvm::Module;

/// The most names that the warning lists.
const MAX_LISTED: usize = 5;

struct ExpectFunctions(BTreeSet<String>);
register!(transform ExpectFunctions, "expect-functions", "Warns if functions that an order names no longer exist", new: ExpectFunctions::new);

impl ExpectFunctions {
    fn new(params: &mut Params) -> Result<Self> {
        Ok(Self(params.values("name")?.into_iter().collect()))
    }
}

impl Transform for ExpectFunctions {
    type Unit = Module;

    fn run(&self, module: &mut Module, cx: &mut Context) -> Result<bool> {
        let present = module
            .functions()
            .iter()
            .map(|function| function.name().into_owned());
        let missing = Vec::from_iter(&self.0 - &present.collect());
        if !missing.is_empty() {
            let listed = missing[..missing.len().min(MAX_LISTED)].join("`, `");
            let others = match missing.len().saturating_sub(MAX_LISTED) {
                0 => String::new(),
                count => format!(" and {count} more"),
            };
            cx.warn(format!(
                "the order names `{listed}`{others}, which {} no longer defines; search again",
                module.name()
            ));
        }
        Ok(false)
    }
}

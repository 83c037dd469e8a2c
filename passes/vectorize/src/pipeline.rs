//! `vectorize` itself: the passes of `-O3`, with the vectorizer's stages among them.

use passdag::{Composite, Context, Deps, Pipeline, Result, Shared, register};
use passdag_llvm::{Function, Module};

use crate::checkpoint::Trial;
use crate::settings::stage;

stage!(composite Vectorize, "vectorize", "Vectorizes small kernels and loops by equality saturation, and optimizes the rest as -O3 does");

impl Composite for Vectorize {
    type Unit = Module;

    fn declare(&self, deps: &mut Deps) {
        deps.needs::<Simplify>();
    }

    fn pipeline(&self) -> Result<Pipeline> {
        let attempt = with_params("vec-try", &self.0.text());
        Pipeline::parse(&format!(
            "function(default-part<prepare>,{attempt},vec-finish),vec-unshield,default-part<finish>"
        ))
    }
}

pub fn with_params(name: &str, params: &str) -> String {
    match params {
        "" => name.to_owned(),
        _ => format!("{name}<{params}>"),
    }
}

/// The first half of `-O3`.
pub struct Simplify;
register!(composite Simplify, "vec-simplify", "Inlines, promotes to registers and simplifies, as the first half of -O3 does");

impl Composite for Simplify {
    type Unit = Module;

    fn pipeline(&self) -> Result<Pipeline> {
        Pipeline::parse("vec-shield,default-part<simplify>")
    }
}

stage!(composite Try, "vec-try", "Vectorizes a function, and takes that back unless it beats LLVM's own vectorizers");

impl Composite for Try {
    type Unit = Function;

    fn pipeline(&self) -> Result<Pipeline> {
        let [emit, select] =
            ["vec-emit", "vec-select"].map(|name| with_params(name, &self.0.text()));
        Pipeline::parse(&format!("vec-checkpoint,{emit},{select}"))
    }

    fn share(&self, _: &Function, data: &mut Shared, _: &Context) -> Result<()> {
        data.insert(Trial);
        Ok(())
    }
}

/// The second half of `-O3`.
pub struct Finish;
register!(composite Finish, "vec-finish", "Runs LLVM's vectorizers and late passes, as the second half of -O3 does");

impl Composite for Finish {
    type Unit = Function;

    fn pipeline(&self) -> Result<Pipeline> {
        Pipeline::parse("default-part<vectorize>")
    }
}

//! `vectorize` itself: the passes of `-O3`, with the vectorizer's stages among them.

use passdag::{Composite, Deps, Pipeline, Result, register};
use passdag_llvm::{Function, Module};

use crate::settings::stage;

stage!(composite Vectorize, "vectorize", "Vectorizes small float kernels by equality saturation, and optimizes the rest as -O3 does");

impl Composite for Vectorize {
    type Unit = Module;

    fn declare(&self, deps: &mut Deps) {
        deps.needs::<Simplify>();
    }

    fn pipeline(&self) -> Result<Pipeline> {
        let emit = with_params("vec-emit", &self.0.text());
        Pipeline::parse(&format!(
            "function({emit},vec-finish),vec-unshield,globaldce,constmerge"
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
        Pipeline::parse(
            "vec-shield,thinlto-pre-link<O3>,elim-avail-extern,rpo-function-attrs,recompute-globalsaa",
        )
    }
}

/// The second half of `-O3`, for which LLVM has no name.
pub struct Finish;
register!(composite Finish, "vec-finish", "Runs LLVM's vectorizers and late passes, as the second half of -O3 does");

impl Composite for Finish {
    type Unit = Function;

    fn pipeline(&self) -> Result<Pipeline> {
        Pipeline::parse(
            "float2int,lower-constant-intrinsics,loop(loop-rotate,loop-deletion),loop-distribute,\
             inject-tli-mappings,loop-vectorize,infer-alignment,loop-load-elim,instcombine,\
             simplifycfg<forward-switch-cond;switch-range-to-icmp;switch-to-lookup;no-keep-loops;hoist-common-insts;sink-common-insts>,\
             slp-vectorizer,vector-combine,instcombine,loop-unroll<O3>,sroa<preserve-cfg>,infer-alignment,\
             instcombine,loop-mssa(licm),alignment-from-assumptions,loop-sink,instsimplify,div-rem-pairs,\
             tailcallelim,simplifycfg<switch-range-to-icmp;speculate-unpredictables>",
        )
    }
}

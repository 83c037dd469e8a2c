//! The order of blocks and the liveness of values, from `passdag-cfg`.

use crate::ir::Function;

// LLVM has dominators and loops of its own, under the usual names.
passdag_cfg::register_analyses! {
    for Function { view: Function::flow_graph }
    rpo: pub Rpo = "rpo";
    liveness: pub Liveness = "liveness";
}

//! The passes over the CFG.

use passdag::{Analysis, Composite, Context, Deps, Pipeline, Result, Scope, Transform, register};
use passdag_cfg::{CfgShape, register_analyses};

use super::dag::{Cfg, Kinds};
use super::{Reached, as_json};
use crate::error::{about, in_statement};
use crate::ir::{CfgPhase, Phase, View};
use crate::stages::{adce, buffers, control_tree, flatten, forward_copies, simplify};

register_analyses! {
    for Phase { view: View, declare: |deps| _ = deps.needs::<Cfg>() }
    rpo: Rpo = "leap-rpo";
    post_dominators: PostDomTree = "leap-postdomtree";
    dominators: DomTree = "leap-domtree";
    loops: Loops = "leap-loops";
    liveness: Liveness = "leap-liveness";
}

struct Adce;
register!(transform Adce, "leap-adce", "Removes the instructions, flags and branches that do not matter");

impl Transform for Adce {
    type Unit = Phase;

    fn declare(&self, deps: &mut Deps) {
        deps.needs::<Rpo>().needs::<PostDomTree>().pure();
        // It leaves every instruction that stays as it is.
        deps.preserves_set::<Reached>().preserves::<Flatten>();
    }

    fn run(&self, phase: &mut Phase, cx: &mut Context) -> Result<bool> {
        let size = |phase: &Phase| phase.parts().len();
        let before = size(phase);
        let changed = adce::adce(phase.cfg_mut(), cx.get::<Rpo>()?, cx.get::<PostDomTree>()?);
        cx.count("instructions and tests removed", before - size(phase));
        Ok(changed)
    }
}

struct Simplify;
register!(transform Simplify, "leap-simplify", "Merges chains of blocks, coalesces jumps and drops unreachable blocks");

impl Transform for Simplify {
    type Unit = Phase;

    fn declare(&self, deps: &mut Deps) {
        deps.needs::<Rpo>().pure();
        // It only moves instructions.
        deps.preserves_set::<Reached>().preserves::<Flatten>();
    }

    fn run(&self, phase: &mut Phase, cx: &mut Context) -> Result<bool> {
        Ok(simplify::simplify(
            &mut phase.cfg_mut().flow,
            cx.get::<Rpo>()?,
        ))
    }
}

struct ForwardCopies;
register!(transform ForwardCopies, "leap-forward-copies", "Reads the source of a copy in place of its target");

impl Transform for ForwardCopies {
    type Unit = Phase;

    fn declare(&self, deps: &mut Deps) {
        deps.needs::<Rpo>().pure();
        // It touches no edge. It may make a call's target its argument, and so undoes flattening.
        deps.preserves_set::<Reached>().preserves_set::<CfgShape>();
    }

    fn run(&self, phase: &mut Phase, cx: &mut Context) -> Result<bool> {
        Ok(forward_copies::forward_copies(
            phase.cfg_mut(),
            cx.get::<Rpo>()?,
        ))
    }
}

pub(super) struct Optimize;
register!(composite Optimize, "leap-optimize", "Runs the optimizations of the CFG to a fixpoint");

impl Composite for Optimize {
    type Unit = Phase;

    fn declare(&self, deps: &mut Deps) {
        deps.needs::<Cfg>().in_set::<Reached>();
    }

    fn pipeline(&self) -> Result<Pipeline> {
        Ok(Pipeline::of::<(Simplify, ForwardCopies, Adce)>().fixpoint())
    }
}

struct Flatten;
register!(transform Flatten, "leap-flatten", "Breaks expressions into what C and Fortran write as one statement or loop");

impl Transform for Flatten {
    type Unit = Phase;

    fn declare(&self, deps: &mut Deps) {
        deps.needs::<Kinds>()
            .needs::<Optimize>()
            .required()
            .preserves_set::<Reached>();
    }

    fn run(&self, phase: &mut Phase, _: &mut Context) -> Result<bool> {
        flatten::flatten(phase.cfg_mut()).map_err(|id| {
            let advice = "an integer constant does not fit in 64 bits; write one of its operands as a double, as in `2.0`";
            in_statement(&phase.header().name, &id, advice)
        })
    }
}

pub(super) struct Buffers;
register!(analysis Buffers, "leap-buffers", "The buffer of each vector and array, and the copies that can be swaps");

impl Analysis for Buffers {
    type Unit = Phase;
    type Output<'h> = buffers::Buffers<'h>;
    as_json!();

    fn declare(&self, deps: &mut Deps) {
        deps.needs::<Flatten>().needs::<Rpo>().needs::<Liveness>();
    }

    fn run<'h>(&self, phase: &Phase, cx: &Scope<'h, Self>) -> Result<Self::Output<'h>> {
        let phase = phase.cfg();
        let buffers = buffers::buffers(phase, cx.get::<Rpo>()?, cx.get::<Liveness>()?, cx.heap());
        cx.count("copies made swaps", buffers.swaps.len());
        if cx.wants_remarks() {
            remark_on_copies(phase, &buffers, cx);
        }
        Ok(buffers)
    }
}

/// Says of each copy of a vector or an array whether the compiled code avoids it.
fn remark_on_copies(phase: &CfgPhase, buffers: &buffers::Buffers<'_>, cx: &Context) {
    let flow = &phase.flow;
    for block in flow.ids() {
        for (position, instruction) in flow[block].instructions.iter().enumerate() {
            let copy = instruction.action.as_copy();
            let Some((target, source)) = copy.filter(|(_, from)| phase.vars.kind(*from).is_bulk())
            else {
                continue;
            };
            let name = &phase.vars[source].name;
            let say = |text| about(&phase.header.name, &instruction.origin, text);
            let [to, from] = [target, source].map(|var| buffers.slots[var.index()]);
            match to.is_some() && to == from
                || buffers.swaps.binary_search(&(block, position)).is_ok()
            {
                true => cx.applied(|| {
                    say(format!(
                        "the buffer of `{name}` is taken over, and not copied"
                    ))
                }),
                false => cx.missed(|| {
                    say(format!(
                        "`{name}` is copied, since its value is still needed"
                    ))
                }),
            }
        }
    }
}

pub(crate) struct ControlTree;
register!(analysis ControlTree, "leap-control-tree", "The CFG as sequences, `if`s and unstructured intervals");

impl Analysis for ControlTree {
    type Unit = Phase;
    type Output<'h> = control_tree::Node<'h>;
    as_json!();

    fn declare(&self, deps: &mut Deps) {
        deps.needs::<Rpo>().in_set::<CfgShape>();
    }

    fn run<'h>(&self, _: &Phase, cx: &Scope<'h, Self>) -> Result<Self::Output<'h>> {
        Ok(control_tree::control_tree(cx.get::<Rpo>()?, cx.heap()))
    }
}

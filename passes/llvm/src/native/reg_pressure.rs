//! The most SSA values that are live at once, in each block and in the whole function.
//!
//! Each value counts once, whatever its type. One that nothing reads does not count.

use passdag::bumpalo::collections::Vec;
use passdag::{Analysis, Deps, Result, Scope, register};
use passdag_cfg::{Access, Block, Cfg, UseDef, Var};

use super::flow::Liveness;
use crate::ir::Function;

/// `reg-pressure`.
pub struct RegPressure;
register!(analysis RegPressure, "reg-pressure", "The most values that are live at once, in each block");

/// The result of [`RegPressure`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pressure<'h> {
    /// The most in any block.
    pub peak: u32,
    /// The most in each block, in layout order.
    pub blocks: &'h [u32],
}

impl Analysis for RegPressure {
    type Unit = Function;
    type Output<'h> = Pressure<'h>;

    fn declare(&self, deps: &mut Deps) {
        deps.needs::<Liveness>();
    }

    fn run<'h>(&self, function: &Function, cx: &Scope<'h, Self>) -> Result<Pressure<'h>> {
        let (graph, liveness, scratch) =
            (function.flow_graph(), cx.get::<Liveness>()?, cx.scratch());
        let mut live = LiveSet {
            marks: scratch.alloc_slice_fill_copy(graph.var_count(), 0),
            mark: 0,
            count: 0,
        };
        let mut accesses = Vec::new_in(scratch);
        let blocks = cx
            .heap()
            .alloc_slice_fill_with(graph.block_count(), |index| {
                let block = Block::new(index);
                accesses.clear();
                graph.accesses(block, |access| accesses.push(access));
                live.peak(liveness.live_out(block), &accesses)
            });
        Ok(Pressure {
            peak: blocks.iter().copied().max().unwrap_or(0),
            blocks,
        })
    }

    fn print(&self, pressure: &Pressure<'_>, _: &Function) -> String {
        format!("peak {}, by block {:?}", pressure.peak, pressure.blocks)
    }

    fn json(&self, pressure: &Pressure<'_>, _: &Function) -> Option<String> {
        Some(format!(
            r#"{{"peak":{},"blocks":{:?}}}"#,
            pressure.peak, pressure.blocks
        ))
    }
}

/// A set of variables that empties in constant time, by moving on to a new mark.
struct LiveSet<'s> {
    marks: &'s mut [u32],
    mark: u32,
    count: u32,
}

impl LiveSet<'_> {
    /// The largest size of the set on the way back from the end of a block to its start.
    fn peak(&mut self, live_out: &[Var], accesses: &[Access]) -> u32 {
        (self.mark, self.count) = (self.mark + 1, 0);
        live_out.iter().for_each(|&var| self.set(var, true));
        let mut peak = self.count;
        for &access in accesses.iter().rev() {
            match access {
                Access::Use(var) => self.set(var, true),
                Access::Def(var) => self.set(var, false),
                _ => {}
            }
            peak = peak.max(self.count);
        }
        peak
    }

    fn set(&mut self, var: Var, is_live: bool) {
        let mark = &mut self.marks[var.index()];
        self.count = self.count + u32::from(is_live) - u32::from(*mark == self.mark);
        *mark = if is_live { self.mark } else { 0 };
    }
}

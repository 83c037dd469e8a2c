//! Reads the source of a copy in place of its target.
//!
//! `k = <p>last; y = y + dt*k` becomes `y = y + dt*<p>last`, which spares compiled code the copy of
//! a vector. The copy must be the only write of a variable that does not persist, and nothing may
//! write the source before the last read.
//!
//! Places are compared by their positions in reverse post-order. Those rise along every path only
//! if the graph has no cycle, so a graph with one is left alone.

use passdag_cfg::{Access, Rpo};

use crate::ir::{CfgPhase, Terminator, Var};

pub(crate) fn forward_copies(phase: &mut CfgPhase, rpo: &Rpo<'_>) -> bool {
    let goes_back = |&block| {
        rpo.succs(block)
            .iter()
            .any(|&to| rpo.position(to) <= rpo.position(block))
    };
    if rpo.order().iter().any(goes_back) {
        return false;
    }
    let CfgPhase { flow, vars, .. } = phase;
    let mut writes = vec![Vec::new(); vars.len()];
    let mut last_reads = vec![0; vars.len()];
    let mut start = 0;
    for &block in rpo.order() {
        flow[block].accesses(|offset, access| match access {
            Access::Def(var) => writes[var.index()].push(start + offset),
            Access::Use(var) => {
                // A loop, or a write of one entry, may read after it has begun to write.
                let instruction = flow[block].instructions.get(offset);
                let is_late = instruction.is_some_and(|each| each.action.writes_in_part());
                last_reads[var.index()] = start + offset + usize::from(is_late);
            }
            _ => {}
        });
        start += flow[block].instructions.len() + 1;
    }

    let mut sources: Vec<Option<Var>> = vec![None; vars.len()];
    let mut positions = 0..;
    for &block in rpo.order() {
        let forward =
            |var: &mut Var, sources: &[Option<Var>]| *var = sources[var.index()].unwrap_or(*var);
        flow[block].instructions.retain_mut(|instruction| {
            let here = positions.next().unwrap_or(usize::MAX);
            instruction
                .action
                .for_each_expr_mut(|expr| expr.for_each_var_mut(&mut |var| forward(var, &sources)));
            let Some((target, source)) = instruction.action.as_copy() else {
                return true;
            };
            let source_writes = &writes[source.index()];
            let next_write =
                source_writes.get(source_writes.partition_point(|&write| write < here));
            let can_forward = !vars.is_persistent(target)
                && writes[target.index()].len() == 1
                && vars[target].kind == vars[source].kind
                && next_write.is_none_or(|&write| write >= last_reads[target.index()]);
            if can_forward {
                sources[target.index()] = Some(source);
            }
            !can_forward
        });
        if let Terminator::Branch { test, .. } = &mut flow[block].terminator {
            test.for_each_var_mut(&mut |var| forward(var, &sources));
        }
        positions.next();
    }
    sources.iter().any(Option::is_some)
}

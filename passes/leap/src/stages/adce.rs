//! Aggressive dead-code elimination, after Cytron et al., "Efficiently Computing Static Single
//! Assignment Form and the Control Dependence Graph" (1991), section 7.1.
//!
//! Everything is dead until shown to matter. Yields, calls without targets, writes of persistent
//! variables and the ends of the step matter. So does a write that reaches a read that matters, and
//! a branch that decides whether something that matters executes. Flags that nothing checks go, and
//! so do branches around nothing. Every loop in a phase ends, so removing one is sound.
//!
//! Following each variable back through each block could take quadratic time. So the steps come out
//! of a budget in proportion to the phase. Once it is spent, a read keeps every write of its variable.

use passdag_cfg::{Access, DomTree, Rpo};
use rustc_hash::FxHashSet;

use crate::ir::{Block, CfgPhase, Flow, Terminator, Var};

/// The budget, in steps for each block and each variable.
const STEPS_EACH: usize = 16;
const SPARE_STEPS: usize = 10_000;

pub(crate) fn adce(phase: &mut CfgPhase, rpo: &Rpo<'_>, post_dominators: &DomTree<'_>) -> bool {
    let live = Marker::new(phase, rpo, post_dominators).finish();
    let flow = &mut phase.flow;
    let mut changed = false;
    for &block in rpo.order() {
        let live = &live[block.index()];
        let mut marks = live.iter();
        flow[block]
            .instructions
            .retain(|_| marks.next() == Some(&true));
        changed |= flow[block].instructions.len() + 1 < live.len();
        // A branch without a post-dominator chooses between ends of the step, and so is live.
        if let (Some(false), Some(_), Some(join)) = (
            marks.next(),
            flow[block].terminator.test(),
            post_dominators.parent(block),
        ) {
            flow[block].terminator = Terminator::Jump(join);
            changed = true;
        }
    }
    changed
}

enum Need {
    /// The instruction at a position, or the terminator after the last.
    Instruction(Block, usize),
    /// The value that a variable has just before a position.
    Value(Var, Block, usize),
}

struct Marker<'a> {
    flow: &'a Flow,
    rpo: &'a Rpo<'a>,
    /// The places that write each variable, sorted. Persistent ones need no tracing.
    writes: Vec<Vec<(Block, usize)>>,
    /// The branches on which each block is control dependent, until they are needed.
    controllers: Vec<Vec<Block>>,
    live: Vec<Vec<bool>>,
    live_in: FxHashSet<(Var, Block)>,
    /// How large `live_in` may get.
    budget: usize,
    needs: Vec<Need>,
}

impl<'a> Marker<'a> {
    fn new(phase: &'a CfgPhase, rpo: &'a Rpo<'a>, post_dominators: &DomTree<'_>) -> Self {
        let flow = &phase.flow;
        let mut writes = vec![Vec::new(); phase.vars.len()];
        let mut controllers = vec![Vec::new(); flow.blocks.len()];
        let mut needs = Vec::new();
        for block in flow.ids().filter(|&block| rpo.is_reachable(block)) {
            let instructions = &flow[block].instructions;
            for (position, action) in instructions.iter().map(|each| &each.action).enumerate() {
                if action.is_observable()
                    || action
                        .targets()
                        .iter()
                        .any(|&var| phase.vars.is_persistent(var))
                {
                    needs.push(Need::Instruction(block, position));
                }
                for &var in action
                    .targets()
                    .iter()
                    .filter(|&&var| !phase.vars.is_persistent(var))
                {
                    writes[var.index()].push((block, position));
                }
            }
            if let Terminator::End(_) = flow[block].terminator {
                needs.push(Need::Instruction(block, instructions.len()));
            }
            for &target in rpo.succs(block) {
                let chain = std::iter::successors(Some(target), |&b| post_dominators.parent(b));
                let controlled = chain.take_while(|&b| Some(b) != post_dominators.parent(block));
                controlled.for_each(|b| controllers[b.index()].push(block));
            }
        }
        let live = flow
            .blocks
            .iter()
            .map(|block| vec![false; block.instructions.len() + 1])
            .collect();
        Self {
            flow,
            rpo,
            writes,
            controllers,
            live,
            live_in: FxHashSet::default(),
            budget: SPARE_STEPS + STEPS_EACH * (flow.blocks.len() + phase.vars.len()),
            needs,
        }
    }

    /// For each block, whether each of its instructions, and then its terminator, matters.
    fn finish(mut self) -> Vec<Vec<bool>> {
        while let Some(need) = self.needs.pop() {
            match need {
                Need::Instruction(block, position) => self.mark(block, position),
                Need::Value(var, block, position) => self.trace(var, block, position),
            }
        }
        self.live
    }

    fn mark(&mut self, block: Block, position: usize) {
        if std::mem::replace(&mut self.live[block.index()][position], true) {
            return;
        }
        let controllers = std::mem::take(&mut self.controllers[block.index()]).into_iter();
        self.needs
            .extend(controllers.map(|b| Need::Instruction(b, self.flow[b].instructions.len())));

        let mut read = |var| self.needs.push(Need::Value(var, block, position));
        match (
            self.flow[block].instructions.get(position),
            self.flow[block].terminator.test(),
        ) {
            (Some(instruction), _) => instruction.action.accesses(&mut |access| {
                if let Access::Use(var) = access {
                    read(var);
                }
            }),
            (None, Some(test)) => test.for_each_var(&mut read),
            (None, None) => {}
        }
    }

    fn trace(&mut self, var: Var, block: Block, position: usize) {
        let writes = &self.writes[var.index()];
        match (
            &writes[..],
            writes[..writes.partition_point(|&write| write < (block, position))].last(),
        ) {
            ([], _) => {}
            // Reading what is unset is undefined, so a variable's only write reaches every read.
            (&[(writer, at)], _) => self.needs.push(Need::Instruction(writer, at)),
            (_, Some(&(writer, at))) if writer == block => {
                self.needs.push(Need::Instruction(block, at))
            }
            _ if self.live_in.len() >= self.budget => {
                let all = std::mem::take(&mut self.writes[var.index()]).into_iter();
                self.needs
                    .extend(all.map(|(writer, at)| Need::Instruction(writer, at)));
            }
            _ if self.live_in.insert((var, block)) => {
                let preds = self.rpo.preds(block).iter();
                self.needs
                    .extend(preds.map(|&pred| Need::Value(var, pred, usize::MAX)));
            }
            _ => {}
        }
    }
}

//! The control-flow graph of a phase.

use std::ops::{Index, IndexMut};

use passdag_cfg::{Access, Cfg, UseDef};

use super::{Action, Block, Ending, Expr, Phase, Scope, Text};

/// The first block is the entry.
#[derive(Clone, Debug, Default)]
pub(crate) struct Flow {
    pub blocks: Vec<BasicBlock>,
}

#[derive(Clone, Debug)]
pub(crate) struct BasicBlock {
    pub instructions: Vec<Instruction>,
    pub terminator: Terminator,
}

#[derive(Clone, Debug)]
pub(crate) struct Instruction {
    /// The id of the statement that this came from.
    pub origin: Text,
    pub action: Action,
}

#[derive(Clone, Debug)]
pub(crate) enum Terminator {
    Jump(Block),
    /// Goes to the first target if the test holds.
    Branch {
        origin: Text,
        test: Expr,
        targets: [Block; 2],
    },
    End(Ending),
}

impl Default for BasicBlock {
    fn default() -> Self {
        Self {
            instructions: Vec::new(),
            terminator: Terminator::End(Ending::Complete),
        }
    }
}

impl Terminator {
    pub fn targets(&self) -> &[Block] {
        match self {
            Self::Jump(target) => std::slice::from_ref(target),
            Self::Branch { targets, .. } => targets,
            Self::End(_) => &[],
        }
    }

    pub fn targets_mut(&mut self) -> &mut [Block] {
        match self {
            Self::Jump(target) => std::slice::from_mut(target),
            Self::Branch { targets, .. } => targets,
            Self::End(_) => &mut [],
        }
    }

    pub fn test(&self) -> Option<&Expr> {
        match self {
            Self::Branch { test, .. } => Some(test),
            _ => None,
        }
    }
}

impl BasicBlock {
    /// Reports each read and write with the position of its instruction. The terminator's
    /// position follows the last instruction's.
    pub fn accesses(&self, mut visit: impl FnMut(usize, Access)) {
        for (position, instruction) in self.instructions.iter().enumerate() {
            instruction
                .action
                .accesses(&mut |access| visit(position, access));
        }
        if let Some(test) = self.terminator.test() {
            test.for_each_var(&mut |var| visit(self.instructions.len(), Access::Use(var)));
        }
    }
}

impl Flow {
    /// Adds an empty block that completes the step.
    pub fn add_block(&mut self) -> Block {
        self.blocks.push(BasicBlock::default());
        Block::new(self.blocks.len() - 1)
    }

    /// Ends `block` with `terminator`. Returns a new block that ends as `block` did.
    pub fn split(&mut self, block: Block, terminator: Terminator) -> Block {
        let after = self.add_block();
        self[after].terminator = std::mem::replace(&mut self[block].terminator, terminator);
        after
    }

    /// Ends `block` with a branch to two empty sides. Returns them and their join, which ends as
    /// `block` did.
    pub fn branch(&mut self, block: Block, origin: Text, test: Expr) -> [Block; 3] {
        let targets = [self.add_block(), self.add_block()];
        let join = self.split(
            block,
            Terminator::Branch {
                origin,
                test,
                targets,
            },
        );
        for side in targets {
            self[side].terminator = Terminator::Jump(join);
        }
        [targets[0], targets[1], join]
    }

    pub fn ids(&self) -> impl Iterator<Item = Block> + use<> {
        (0..self.blocks.len()).map(Block::new)
    }

    pub fn actions(&self) -> impl Iterator<Item = &Action> {
        self.blocks
            .iter()
            .flat_map(|block| &block.instructions)
            .map(|each| &each.action)
    }
}

impl Index<Block> for Flow {
    type Output = BasicBlock;

    fn index(&self, block: Block) -> &BasicBlock {
        &self.blocks[block.index()]
    }
}

impl IndexMut<Block> for Flow {
    fn index_mut(&mut self, block: Block) -> &mut BasicBlock {
        &mut self.blocks[block.index()]
    }
}

/// A phase as the analyses of `passdag-cfg` see it. Liveness leaves out the flags: no pass asks
/// about them, and each may be live in nearly every block.
pub(crate) struct View<'p>(pub &'p Phase);

impl Cfg for View<'_> {
    fn block_count(&self) -> usize {
        self.0.cfg().flow.blocks.len()
    }

    fn successors(&self, block: Block) -> impl Iterator<Item = Block> {
        self.0.cfg().flow[block]
            .terminator
            .targets()
            .iter()
            .copied()
    }
}

impl UseDef for View<'_> {
    fn var_count(&self) -> usize {
        self.0.cfg().vars.len()
    }

    fn accesses(&self, block: Block, mut visit: impl FnMut(Access)) {
        let (block, vars) = (&self.0.cfg().flow[block], &self.0.cfg().vars);
        block.accesses(|_, access| match access {
            Access::Use(var) | Access::Def(var) if vars[var].scope == Scope::Control => {}
            _ => visit(access),
        });
        if let Terminator::End(_) = block.terminator {
            // However the step ends, the caller and the next step see these.
            let persistent = vars
                .iter()
                .map(|(var, _)| var)
                .filter(|&var| vars.is_persistent(var));
            persistent.map(Access::Use).for_each(visit);
        }
    }
}

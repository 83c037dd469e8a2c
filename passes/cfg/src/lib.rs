//! Analyses over any control-flow graph.
//!
//! Implement [`Cfg`] for an IR, or for a view of it, and get [`rpo`], [`dominators`],
//! [`post_dominators`] and [`loops`]. Add [`UseDef`] and get [`liveness`] too.
//! [`register_analyses!`] makes them passes, under names of your choice. [`LoopUnit`] lets passes
//! run on each loop.
//!
//! Each result lives in the heap that it is given and points nowhere else, so a prerequisite can
//! be freed as soon as the result is built. Nothing recurses. Blocks that the entry does not reach
//! are in no order, tree or loop, and nothing is live in them.
//!
//! ```
//! use bumpalo::Bump;
//! use passdag_cfg::{Block, Cfg, dominators, loops, rpo};
//!
//! struct Jumps(Vec<Vec<usize>>);
//!
//! impl Cfg for Jumps {
//!     fn block_count(&self) -> usize {
//!         self.0.len()
//!     }
//!     fn successors(&self, block: Block) -> impl Iterator<Item = Block> {
//!         self.0[block.index()].iter().copied().map(Block::new)
//!     }
//! }
//!
//! let heap = Bump::new();
//! let order = rpo(&Jumps(vec![vec![1], vec![2, 3], vec![1], vec![]]), &heap);
//! let tree = dominators(&order, &heap);
//! assert_eq!(tree.parent(Block::new(3)), Some(Block::new(1)));
//! assert_eq!(loops(&order, &tree, &heap).depth(Block::new(2)), 1);
//! ```

mod dominators;
mod graph;
mod lengauer_tarjan;
mod liveness;
mod loops;
mod register;
mod rpo;
mod table;
mod units;
mod walk;

pub use dominators::{DomTree, dominators, post_dominators};
pub use graph::{Access, Block, Cfg, UseDef, Var};
pub use liveness::{Liveness, liveness};
pub use loops::{Loop, LoopId, Loops, loops};
pub use register::CfgShape;
pub use rpo::{Rpo, rpo};
pub use units::LoopUnit;

/// What the macro expands to. It is not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use {passdag, serde_json};
}

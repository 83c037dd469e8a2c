//! Keeps the cache of another manager, such as LLVM's analyses, in step with ours.
//!
//! The units hold that cache, and [`Unit::notify`](crate::Unit::notify) is the whole interface to
//! it. No other part of execution knows which passes use it.

use super::context::Effects;
use super::running::Frame;
use super::{Context, Cursor, Interpreter};
use crate::graph::{KindId, Node};
use crate::pass::Change;
use crate::{Notice, Result};

impl<'a> Interpreter<'a> {
    /// Tells the unit of the start or end of a walk or a visit.
    pub(super) fn notify(&mut self, notice: Notice, at: &mut Cursor<'_>) -> Result<()> {
        Frame::with(|frame| self.notify_for(frame, notice, None, at))
    }

    /// Brings the foreign cache up to date after the transform `node` has run.
    #[inline(always)]
    pub(super) fn update_foreign_cache(
        &mut self,
        frame: &Frame,
        node: &'a Node,
        change: Change,
        at: &mut Cursor<'_>,
    ) -> Result<()> {
        if !node.flags.uses_foreign {
            if matches!(change, Change::AsDeclared | Change::Unknown) {
                return self.notify_for(frame, Notice::Changed, Some(node), at);
            }
        } else if change == Change::Invisible || change == Change::Unchanged && !node.flags.pure {
            // The foreign cache may have lost results, here or below. A pass that was idle would
            // compute them again, and later passes can act on their presence.
            at.state.idle.clear();
            at.state.interface_revision += 1;
        }
        Ok(())
    }

    /// Has the units of this kind, here or below, free their foreign caches.
    pub(super) fn free_foreign_cache(&mut self, kind: KindId, at: &mut Cursor<'_>) -> Result<()> {
        match at.state.kind == kind {
            true => self.notify(Notice::Unreachable, at),
            false => at.each_child(self.env.graph, |child| self.free_foreign_cache(kind, child)),
        }
    }

    #[inline(always)]
    fn notify_for(
        &mut self,
        frame: &Frame,
        notice: Notice,
        node: Option<&'a Node>,
        at: &mut Cursor<'_>,
    ) -> Result<()> {
        let code = |cx: &mut Context| at.unit.get_mut().notify_unit(notice, cx.without_results());
        // SAFETY: `notify_unit` catches panics.
        let (result, effects) =
            unsafe { self.with_context(frame, node, &[], at.state, at.above, code) };

        Effects::finish(effects, result)
    }
}

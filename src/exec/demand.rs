//! Computes analyses on demand, outside the plan's order. It never runs a transform.

use super::outdate::Why;
use super::record::Stamp;
use super::running::Frame;
use super::state::Ancestor;
use super::{Cursor, Interpreter, LazyCause, UnitState};
use crate::bits::Bits;
use crate::graph::Node;
use crate::unit::AnyUnit;
use crate::{Cause, Error, ErrorKind, Result, Role};

impl<'a> Interpreter<'a> {
    /// Makes the analysis `node` valid in this unit.
    pub(super) fn supply(
        &mut self,
        node: &'a Node,
        cause: LazyCause<'_>,
        unit: &dyn AnyUnit,
        state: &mut UnitState,
        above: Option<&Ancestor<'_>>,
    ) -> Result<()> {
        if !state.results.valid.contains(node.slot) {
            if node.reads.iter().any(|read| !read.edge.is_sibling()) {
                self.supply_needs(node, unit, state, above)?;
            }
            self.read_needs(node, state);
            Frame::with(|frame| self.analyze::<true>(frame, node, cause, unit, state, above))?;
        }
        Ok(())
    }

    /// Computes again each `wanted` result whose inputs have changed while its readers were kept.
    /// If it differs from the one that they read, they are dropped after all.
    #[inline]
    pub(super) fn verify_suspects(
        &mut self,
        wanted: impl Fn(&Node) -> bool,
        at: &mut Cursor<'_>,
    ) -> Result<()> {
        match at
            .state
            .record
            .as_ref()
            .and_then(|record| record.in_doubt().next())
        {
            Some(_) => self.verify(&wanted, at.unit.get(), at.state, at.above),
            None => Ok(()),
        }
    }

    pub(super) fn verify(
        &mut self,
        wanted: &dyn Fn(&Node) -> bool,
        unit: &dyn AnyUnit,
        state: &mut UnitState,
        above: Option<&Ancestor<'_>>,
    ) -> Result<()> {
        let graph = self.env.graph;
        while let Some(record) = &mut state.record {
            record.catch_up(state.revision);
            let suspects = record.in_doubt().filter_map(|(id, stamp)| match stamp {
                Stamp::Suspect(old) if wanted(&graph[id]) => Some((&graph[id], old)),
                _ => None,
            });
            let Some((node, old)) = suspects.min_by_key(|(node, _)| (node.inputs.rank, node.id))
            else {
                break;
            };
            // If it fails, that is for a pass that really wants it to find out.
            let cause = LazyCause::Is(&Cause::Suspect);
            let is_same = old.is_some()
                && self.supply(node, cause, unit, state, above).is_ok()
                && state
                    .results
                    .heap(node.slot)
                    .and_then(|heap| heap.fingerprint())
                    == old;
            if matches!(state.stamp(node.id), Some(Stamp::Suspect(_))) {
                state.record().set_stamp(node.id, None);
            }
            if !is_same {
                let (name, edit) = (state.name.clone(), state.edit(self.env.epoch));
                let why = Why {
                    cause: LazyCause::Input(node.name(), &name),
                    edit: edit.as_ref(),
                };
                let readers = graph.readers(node).map(|(_, reader)| reader);
                let readers = readers.filter(|reader| graph.within(node.kind, reader.kind));
                let relations = above.and_then(|parent| parent.relations);
                (self.invalidator()).outdate(state, relations, readers.collect(), why);
            }
        }
        Ok(())
    }

    /// Makes valid the analyses that `target` needs of this unit, and checks its forms. Those
    /// that it needs of children are computed when it asks, since only it can reach them.
    #[inline(never)]
    pub(super) fn supply_needs(
        &mut self,
        target: &'a Node,
        unit: &dyn AnyUnit,
        state: &mut UnitState,
        above: Option<&Ancestor<'_>>,
    ) -> Result<()> {
        let graph = self.env.graph;
        let mut seen = Bits::default();
        // Each entry is a pass, the pass that needs it, and whether its own needs are done.
        let mut stack = vec![(target, target, false)];
        while let Some((node, by, ready)) = stack.pop() {
            let own = node.kind == state.kind;
            if ready {
                self.read_needs(node, state);
                let cause = LazyCause::By(Cause::NeededBy, by.name());
                Frame::with(|frame| self.analyze::<true>(frame, node, cause, unit, state, above))?;
                continue;
            }
            let is_target = node.id == target.id;
            if !is_target && state.holds(graph, node) || !seen.insert(node.id.index()) {
                continue;
            }
            if own {
                self.check_forms(node, state, above)?;
                stack.extend((!is_target).then_some((node, by, true)));
            }
            let start = stack.len();
            for read in &node.reads {
                let below = graph.is_below(state.kind, read.kind);
                // A child cannot compute its parent's results, so they are wanted up front.
                let wanted = below || read.kind == state.kind && (read.edge.is_eager() || !own);
                let need = &graph[read.node];
                stack.extend((wanted && need.is_analysis()).then_some((need, node, false)));
            }
            stack[start..].sort_by_key(|(need, ..)| std::cmp::Reverse(&need.def.text));
        }
        Ok(())
    }

    /// Whether anything that the optional analysis `node` needs is not valid. Nested units then lose
    /// what they made of its earlier result.
    #[inline(never)]
    pub(super) fn goes_without(&mut self, node: &'a Node, at: &mut Cursor<'_>) -> bool {
        let lacks = (self.first_missing(node, |_| true, at.state, at.above)).is_some();
        if lacks {
            let name = at.state.name.clone();
            (self.invalidator()).give_up(at.state, node, LazyCause::Input(node.name(), &name));
        }
        lacks
    }

    /// The first pass that `node` needs, among those that `count`, which is not valid.
    fn first_missing(
        &self,
        node: &Node,
        counts: impl Fn(&Node) -> bool,
        state: &UnitState,
        above: Option<&Ancestor<'_>>,
    ) -> Option<&'a Node> {
        let graph = self.env.graph;
        let is_missing = |need: &Node| match graph.within(state.kind, need.kind) {
            // The plan has seen to a lowering that led here, or that leads on from here.
            _ if need.def.role == Role::Lowering => false,
            true => !state.holds(graph, need),
            false => {
                let unit = above.and_then(|parent| parent.find(graph, need.kind));
                unit.is_some_and(|unit| !unit.results.valid.contains(need.slot))
            }
        };
        let needs = node.reads.iter().filter(|read| read.edge.is_eager());
        needs
            .map(|read| &graph[read.node])
            .find(|need| counts(need) && is_missing(need))
    }

    /// Checks the needs that cannot be computed from here: forms, and results of the units above.
    fn check_forms(
        &self,
        node: &Node,
        state: &UnitState,
        above: Option<&Ancestor<'_>>,
    ) -> Result<()> {
        let is_given =
            |need: &Node| !need.is_analysis() || !self.env.graph.within(state.kind, need.kind);
        let Some(mut form) = self.first_missing(node, is_given, state, above) else {
            return Ok(());
        };
        // A result of the parent is missing only for want of a form of its own.
        while let Some(deeper) = self.first_missing(form, |_| form.is_analysis(), state, above) {
            form = deeper;
        }
        let (name, form, unit) = (node.name(), form.name(), &state.name);
        let message = format!(
            "`{name}` needs the form `{form}`, which does not hold for `{unit}`; \
             asking for a result never runs a transform, so run `{form}` first"
        );
        Err(Error::of(ErrorKind::MissingForm, message))
    }
}

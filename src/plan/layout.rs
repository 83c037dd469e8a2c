//! Nests a pipeline's passes under their units.
//!
//! Neighbouring passes over nested units share one walk, so `a,b,m` becomes `function(a,b),m`.
//! A group that the user wrote is a walk of its own, and is never split.

use super::fusion::Footprint;
use super::schedule::Goal;
use super::shuffle::shuffled;
use super::{Action, Planner, Sequence, Stage, Walk, each_pass, error};
use crate::Result;
use crate::graph::{Call, Filter, Item, Node, NodeId};

impl<'g> Planner<'g> {
    /// Appends `items` to `sequence`.
    pub(super) fn items(&mut self, items: &[&'g Item], sequence: &mut Sequence<'g>) -> Result<()> {
        let shuffled = (self.policy.shuffle).map(|seed| shuffled(self.graph, items, seed));
        let mut items = shuffled.as_deref().unwrap_or(items);
        let depth = sequence.depth;
        while let Some(&item) = items.first() {
            let neighbours = self.sharing_a_walk(items, depth);
            if neighbours > 0 {
                self.group(Filter::ALL, items[..neighbours].to_vec(), sequence)?;
            } else if !self.item(item, sequence)? {
                continue;
            }
            items = &items[neighbours.max(1)..];
        }
        Ok(())
    }

    /// How many of the first `items` go through the children of the unit at `depth` in one walk.
    fn sharing_a_walk(&self, items: &[&Item], depth: usize) -> usize {
        let mut earlier: Option<Footprint> = None;
        let joins = |item: &&&Item| {
            if self.item_depth(item, depth) <= Some(depth) {
                return false;
            }
            let next = self.footprint(&Item::nodes(std::slice::from_ref(item)), depth);
            let fits = |earlier: &Footprint| !earlier.breaks(&next) && !next.needs_setup_walk();
            let joins = earlier.as_ref().is_none_or(fits);
            earlier.get_or_insert_default().add(&next);
            joins
        };
        items.iter().take_while(joins).count()
    }

    /// Appends one item; or, and then the answer is false, a lowering that must come first.
    fn item(&mut self, item: &'g Item, sequence: &mut Sequence<'g>) -> Result<bool> {
        let depth = sequence.depth;
        match item {
            Item::Written { text, body } => {
                let printed = sequence.text.len();
                self.items(&body.iter().collect::<Vec<_>>(), sequence)?;
                sequence.text.truncate(printed);
                sequence.text.push(text.to_string());
            }
            Item::Passes(calls) if calls.len() > 1 || self.item_depth(item, depth).is_some() => {
                self.together_or_repeated(calls, sequence)?;
            }
            Item::Each {
                level,
                filter,
                body,
            } if **level == *self.level(depth) && self.fits(body) => {
                if !filter.is_empty() {
                    return Err(error(format!(
                        "`only` and `except` cannot choose a {level} from inside one"
                    )));
                }
                self.items(&body.iter().collect::<Vec<_>>(), sequence)?;
            }
            _ if self.item_depth(item, depth).is_none() => {
                self.lower_towards(item, sequence)?;
                return Ok(false);
            }
            Item::Each {
                level,
                filter,
                body,
            } => {
                if self
                    .chain
                    .get(depth + 1)
                    .is_none_or(|_| **level != *self.level(depth + 1))
                {
                    return Err(error(format!(
                        "`{level}(...)` cannot run inside a {}",
                        self.level(depth)
                    )));
                }
                self.group(filter, body.iter().collect(), sequence)?;
            }
            Item::Fixpoint { rounds, body } => {
                let text = self.schedule(vec![Goal::Fixpoint(*rounds, body)], sequence)?;
                sequence.text.extend(text);
            }
            Item::Passes(_) => unreachable!("a run either fits or needs a lowering"),
        }
        Ok(true)
    }

    /// Whether `body` starts on the IR as it is now.
    fn fits(&self, body: &[Item]) -> bool {
        Item::nodes(body)
            .first()
            .is_none_or(|&first| self.depth_of(first).is_some())
    }

    /// The depth of the unit that `item` is a step of, or `None` if the IR has no such unit yet.
    fn item_depth(&self, item: &Item, current: usize) -> Option<usize> {
        let shallowest = |depths: &mut dyn Iterator<Item = Option<usize>>| {
            depths
                .reduce(|a, b| Some(a?.min(b?)))
                .unwrap_or(Some(current))
        };
        let depth = match item {
            Item::Passes(calls) => {
                shallowest(&mut calls.iter().map(|call| self.depth_of(call.node)))
            }
            Item::Fixpoint { body, .. } | Item::Written { body, .. } => {
                shallowest(&mut body.iter().map(|item| self.item_depth(item, current)))
            }
            Item::Each { level, body, .. } => {
                let depth = (0..self.chain.len()).find(|&depth| self.level(depth) == &**level);
                depth
                    .filter(|_| self.fits(body))
                    .map(|depth| depth.saturating_sub(1))
            }
        };
        // Where its passes conflict, it stays with the parent, and holds several walks.
        let nodes = || Item::nodes(std::slice::from_ref(item));
        let stays = depth > Some(current)
            && match item {
                Item::Passes(calls) => calls.len() > 1 && self.conflict(&nodes(), current),
                Item::Fixpoint { .. } => {
                    let round = self.footprint(&nodes(), current);
                    round.breaks(&round)
                }
                Item::Each { .. } | Item::Written { .. } => false,
            };
        if stays { Some(current) } else { depth }
    }

    /// Appends one stage with `calls` enabled. Those for a later IR follow its lowering.
    pub(super) fn together(
        &mut self,
        mut calls: Vec<&'g Call>,
        sequence: &mut Sequence<'g>,
    ) -> Result<()> {
        let (depth, printed) = (sequence.depth, sequence.text.len());
        let text: Vec<&str> = calls
            .iter()
            .map(|call| &*self.graph[call.node].def.text)
            .collect();
        let text = if let [only] = text[..] {
            only.into()
        } else {
            format!("run({})", text.join(","))
        };
        while let Some(first) = calls.first() {
            let first = first.node;
            // A lowering ends its IR, so it waits for the other passes over that IR.
            let lowers = |call: &Call| self.lowers_to(call.node).is_some();
            let fits = |call: &Call| self.depth_of(call.node).is_some();
            let mut now: Vec<_> = calls
                .extract_if(.., |call| fits(call) && !lowers(call))
                .collect();
            if now.is_empty() {
                now.extend(
                    calls
                        .iter()
                        .position(|call| fits(call))
                        .map(|at| calls.remove(at)),
                );
            }
            if now.is_empty() {
                self.lower_for(first, sequence)?;
                continue;
            }
            if let Some(outer) = now
                .iter()
                .find(|call| self.depth_of(call.node) < Some(depth))
            {
                return Err(self.misplaced(outer.node, depth));
            }
            let (own, nested): (Vec<_>, Vec<_>) = now
                .into_iter()
                .partition(|call| self.depth_of(call.node) == Some(depth));
            let mut goals: Vec<Goal> = own.into_iter().map(Goal::Call).collect();
            if self.conflict(&Vec::from_iter(nested.iter().map(|call| call.node)), depth) {
                goals.extend(nested.into_iter().map(|call| Goal::Together(vec![call])));
            } else if !nested.is_empty() {
                goals.push(Goal::Together(nested));
            }
            self.schedule(goals, sequence)?;
        }
        sequence.text.truncate(printed);
        sequence.text.push(text);
        Ok(())
    }

    pub(super) fn misplaced(&self, node: NodeId, depth: usize) -> crate::Error {
        let def = &self.graph[node].def;
        let (name, own, outer) = (&def.name, def.unit.name, self.level(depth));
        error(format!(
            "`{name}` runs on a {own}, so it cannot run inside `{outer}(...)`"
        ))
    }

    fn group(
        &mut self,
        filter: &'g Filter,
        body: Vec<&'g Item>,
        sequence: &mut Sequence<'g>,
    ) -> Result<()> {
        let text = self.schedule(vec![Goal::Walk(filter, body)], sequence)?;
        sequence.text.extend(text);
        Ok(())
    }

    /// Plans what a goal holds, and gives its action and its text.
    pub(super) fn nested_action(
        &mut self,
        goal: &Goal<'g>,
        depth: usize,
    ) -> Result<(Action<'g>, String)> {
        let mut inner = Sequence::at(depth + 1);
        let (mut filter, mut ensures): (_, Vec<&Node>) = (Filter::ALL, Vec::new());
        match goal {
            Goal::Fixpoint(rounds, body) => return self.fixpoint(*rounds, body, depth),
            Goal::Walk(chosen, body) => {
                filter = chosen;
                self.items(body, &mut inner)?;
            }
            Goal::Together(calls) => self.together(calls.clone(), &mut inner)?,
            Goal::OnChildren(needs) => {
                ensures = needs.iter().map(|need| &self.graph[need.node]).collect();
                // The forms that analyses need are set up by an earlier walk.
                let query = self.policy.query;
                self.policy.query |= ensures[0].is_analysis();
                self.schedule(vec![Goal::Require(needs.clone())], &mut inner)?;
                self.policy.query = query;
            }
            Goal::Call(_) | Goal::Node(_) | Goal::Require(_) => {
                unreachable!("it holds no pipeline")
            }
        }
        let text = format!(
            "{}{filter}({})",
            self.level(depth + 1),
            inner.text.join(",")
        );
        let stateful = self.keeps_state(&inner.stages);
        let walk = Walk {
            kind: self.chain[depth + 1],
            filter,
            body: inner.stages,
            ensures,
            stateful,
        };
        Ok((Action::Walk(Box::new(walk)), text))
    }

    fn fixpoint(
        &mut self,
        rounds: usize,
        body: &'g [Item],
        depth: usize,
    ) -> Result<(Action<'g>, String)> {
        let outer = std::mem::replace(&mut self.in_fixpoint, true);
        let inner = self.body(body, depth)?;
        self.in_fixpoint = outer;
        let params = match rounds {
            crate::pipeline::FIXPOINT_ROUNDS => String::new(),
            _ => format!("<max={rounds}>"),
        };
        let text = format!("fixpoint{params}({})", inner.text.join(","));
        Ok((
            Action::Fixpoint {
                rounds,
                body: inner.stages,
            },
            text,
        ))
    }

    pub(super) fn body(&mut self, body: &'g [Item], depth: usize) -> Result<Sequence<'g>> {
        let mut inner = Sequence::at(depth);
        self.items(&body.iter().collect::<Vec<_>>(), &mut inner)?;
        Ok(inner)
    }

    fn keeps_state(&self, stages: &[Stage<'g>]) -> bool {
        let (mut stateful, mut asked) = (false, Vec::new());
        each_pass(stages, &mut |pass| {
            stateful |= pass.node.flags.stateful;
            asked.extend(
                pass.node
                    .reads
                    .iter()
                    .filter(|read| !read.edge.is_eager())
                    .map(|read| read.node),
            );
        });
        stateful
            || self
                .graph
                .reachable(asked)
                .iter()
                .any(|&id| self.graph[id].flags.stateful)
    }
}

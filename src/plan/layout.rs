//! Nests a pipeline's passes under their units.
//!
//! Neighbouring passes over nested units share one walk, so `a,b,m` becomes `function(a,b),m`.
//! A group that the user wrote is a walk of its own, and is never split.

use rustc_hash::FxHashMap;

use super::fusion::Footprint;
use super::schedule::{Goal, Group};
use super::shuffle::shuffled;
use super::{Action, Planner, Sequence, error};
use crate::graph::{Call, Filter, Item, NodeId, Route};
use crate::pipeline::Order;
use crate::{Result, Role};

impl<'g> Planner<'g> {
    /// Appends `items` to `sequence`.
    pub(super) fn items(&mut self, items: &[&'g Item], sequence: &mut Sequence<'g>) -> Result<()> {
        let shuffled = (self.policy.shuffle).map(|seed| shuffled(self.graph, items, seed));
        let mut items = shuffled.as_deref().unwrap_or(items);
        while !items.is_empty() {
            let recursive = self.also_on_nested_roots(items);
            let taken = match recursive {
                0 => self.next_items(items, sequence)?,
                _ => self.at_every_depth(&items[..recursive], sequence)?,
            };
            items = &items[taken..];
        }
        Ok(())
    }

    /// Appends the first of `items` with those that share its walk, and says how many that were.
    /// It is none if a lowering had to come first.
    fn next_items(&mut self, items: &[&'g Item], sequence: &mut Sequence<'g>) -> Result<usize> {
        let starts_lowering = usize::from(self.named_lowering(items[0]).is_some());
        let routes = match starts_lowering {
            0 if self.item_depth(items[0]) > Some(self.depth()) => self.routes(items[0]),
            0 => return self.item(items[0], sequence).map(usize::from),
            _ => vec![Route::Lowered],
        };
        let taken = starts_lowering + self.sharing_a_walk(&items[starts_lowering..], &routes);
        for route in routes {
            self.group(Group::of(route, items[..taken].to_vec()), sequence)?;
        }
        Ok(taken)
    }

    /// How many of the first `items` go along `routes` in one walk.
    fn sharing_a_walk(&self, items: &[&Item], routes: &[Route]) -> usize {
        let (depth, mut earlier) = (self.depth(), None::<Footprint>);
        let footprint = |item: &Item| {
            let goes_along = self.item_depth(item) > Some(depth) && self.takes(item, routes);
            goes_along.then(|| self.footprint(&Item::nodes(std::slice::from_ref(item)), depth))
        };
        // A long list names a few passes many times.
        let mut known = FxHashMap::default();
        let joins = |item: &&&Item| {
            let next = match item.lone_pass() {
                Some(node) => &*known.entry(node).or_insert_with(|| footprint(item)),
                None => &footprint(item),
            };
            let Some(next) = next else {
                return false;
            };
            let fits = |earlier: &Footprint| !earlier.breaks(next) && !next.needs_setup_walk();
            let joins = earlier.as_ref().is_none_or(fits);
            earlier.get_or_insert_default().add(next);
            joins
        };
        items.iter().take_while(joins).count()
    }

    /// If the root holds units of its own kind, how many of the first `items` run on those too.
    fn also_on_nested_roots(&self, items: &[&Item]) -> usize {
        let graph = self.graph;
        if self.depth() > self.base || self.policy.root_only || !graph[self.kind()].is_recursive() {
            return 0;
        }
        let goes_down = |item: &&&Item| {
            let nodes = Item::nodes(std::slice::from_ref(item));
            let stays = |&id: &NodeId| {
                let node = &graph[id];
                node.flags.root_only || node.def.role == Role::Lowering && node.kind == self.kind()
            };
            let chooses = matches!(item, Item::Each { level, filter, .. }
                if **level == *self.level(self.base) && !filter.is_empty());
            let fits = nodes.iter().all(|&node| self.depth_of(node).is_some());
            fits && !chooses && !graph.reachable(nodes).iter().any(stays)
        };
        items.iter().take_while(goes_down).count()
    }

    /// Appends `items` for the nested units of the root's kind, innermost first, and for the root.
    fn at_every_depth(&mut self, items: &[&'g Item], sequence: &mut Sequence<'g>) -> Result<usize> {
        self.policy.root_only = true;
        let nested = Group::of(Route::Nested, items.to_vec());
        self.schedule(vec![Goal::Walk(nested)], sequence)?;
        self.items(items, sequence)?;
        self.policy.root_only = false;
        Ok(items.len())
    }

    /// Appends one item; or, and then the answer is false, a lowering that must come first.
    fn item(&mut self, item: &'g Item, sequence: &mut Sequence<'g>) -> Result<bool> {
        let own_level = self.level(self.depth());
        match item {
            Item::Written { text, body } => {
                let printed = sequence.text.len();
                self.items(&body.iter().collect::<Vec<_>>(), sequence)?;
                sequence.text.truncate(printed);
                sequence.text.push(text.to_string());
            }
            Item::Passes(calls) if calls.len() > 1 || self.item_depth(item).is_some() => {
                self.together_or_repeated(calls, sequence)?;
            }
            _ if self.item_depth(item).is_none() => {
                self.lower_towards(item, sequence)?;
                return Ok(false);
            }
            Item::Each {
                level,
                filter,
                order,
                body,
            } => {
                let (items, order) = (body.iter().collect::<Vec<_>>(), *order);
                let chooses = !filter.is_empty() || order != Order::Listed;
                let mut children = self.graph.forward(self.kind());
                let route = match children.find(|&kind| self.kind_named(level) == Some(kind)) {
                    Some(kind) => Route::Child(kind),
                    None if **level != *own_level => {
                        let message = format!("`{level}(...)` cannot run inside a {own_level}");
                        return Err(error(message));
                    }
                    None if !chooses => return self.items(&items, sequence).map(|()| true),
                    None if self.depth() == self.base && self.graph[self.kind()].is_recursive() => {
                        Route::Nested
                    }
                    None if order == Order::Listed => {
                        return Err(error(format!(
                            "`only` and `except` cannot choose a {level} from inside one"
                        )));
                    }
                    None => {
                        return Err(error(format!(
                            "`{}` orders the walk itself, so write it in place of `{level}(...)`",
                            order.name()
                        )));
                    }
                };
                let group = Group::of(route, items);
                self.group(
                    Group {
                        filter,
                        order,
                        ..group
                    },
                    sequence,
                )?;
            }
            Item::Fixpoint { rounds, body } => {
                let text = self.schedule(vec![Goal::Fixpoint(*rounds, body)], sequence)?;
                sequence.text.extend(text);
            }
            Item::Passes(_) => unreachable!("a run either fits or needs a lowering"),
        }
        Ok(true)
    }

    /// Appends one stage with `calls` enabled. Those for a later IR follow its lowering.
    pub(super) fn together(
        &mut self,
        mut calls: Vec<&'g Call>,
        sequence: &mut Sequence<'g>,
    ) -> Result<()> {
        let (graph, printed) = (self.graph, sequence.text.len());
        let text = Vec::from_iter(calls.iter().map(|call| &*graph[call.node].def.text));
        let text = match text[..] {
            [only] => only.into(),
            _ => format!("run({})", text.join(",")),
        };
        while let Some(&first) = calls.first() {
            // A lowering waits for the other passes over its IR, and those over the next for it.
            let turn = |call: &Call| {
                let node = &graph[call.node];
                let lowers = self.lowers_to(node.id).is_some() || node.def.role == Role::Lowering;
                Some(match self.depth_of(node.id)? > self.depth() {
                    true if self.leads_to(Route::Lowered, node.id) => Turn::Lowered,
                    false if lowers => Turn::Lowering,
                    _ => Turn::Source,
                })
            };
            let Some(next) = calls.iter().filter_map(|call| turn(call)).min() else {
                self.lower_for(first.node, sequence)?;
                continue;
            };
            let now = calls.extract_if(.., |call| turn(call) == Some(next));
            let now = now.take(if next == Turn::Lowering {
                1
            } else {
                usize::MAX
            });
            let goals = self.goals(now.collect())?;
            self.schedule(goals, sequence)?;
        }
        sequence.text.truncate(printed);
        sequence.text.push(text);
        Ok(())
    }

    /// A goal for each of `calls` on this unit, and one for each walk that the others take.
    fn goals(&self, calls: Vec<&'g Call>) -> Result<Vec<Goal<'g>>> {
        let (depth, mut goals, mut nested) = (self.depth(), Vec::new(), Vec::new());
        for call in calls {
            match self.depth_of(call.node) {
                its if its > Some(depth) => nested.push(call),
                _ if self.graph[call.node].kind == self.kind() => goals.push(Goal::Call(call)),
                _ => return Err(self.misplaced(call.node)),
            }
        }
        let nodes = Vec::from_iter(nested.iter().map(|call| call.node));
        for route in self.routes_to(&nodes) {
            let taking = nested.iter().filter(|call| self.leads_to(route, call.node));
            match self.conflict(&nodes, depth) {
                true => goals.extend(taking.map(|&call| Goal::Together(route, vec![call]))),
                false => goals.push(Goal::Together(route, taking.copied().collect())),
            }
        }
        Ok(goals)
    }

    fn group(&mut self, group: Group<'g>, sequence: &mut Sequence<'g>) -> Result<()> {
        let text = self.schedule(vec![Goal::Walk(group)], sequence)?;
        sequence.text.extend(text);
        Ok(())
    }

    pub(super) fn fixpoint(
        &mut self,
        rounds: usize,
        body: &'g [Item],
    ) -> Result<(Action<'g>, String)> {
        let outer = std::mem::replace(&mut self.in_fixpoint, true);
        let inner = self.body(body)?;
        self.in_fixpoint = outer;
        let params = match rounds {
            crate::pipeline::FIXPOINT_ROUNDS => String::new(),
            _ => format!("<max={rounds}>"),
        };
        let (text, body) = (inner.text.join(","), inner.stages);
        Ok((
            Action::Fixpoint { rounds, body },
            format!("fixpoint{params}({text})"),
        ))
    }

    pub(super) fn body(&mut self, body: &'g [Item]) -> Result<Sequence<'g>> {
        let mut inner = Sequence::default();
        self.items(&body.iter().collect::<Vec<_>>(), &mut inner)?;
        Ok(inner)
    }
}

/// When a pass of a `run(...)` has its turn.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    Source,
    Lowering,
    /// It runs on a lowered unit beside this one.
    Lowered,
}

impl<'g> Group<'g> {
    fn of(route: Route, items: Vec<&'g Item>) -> Self {
        Self {
            route,
            filter: Filter::ALL,
            order: Order::Listed,
            items,
        }
    }
}

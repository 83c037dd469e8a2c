//! Asking a manager for results, and for what it knows of its units.

use std::sync::Arc;

use super::Manager;
use crate::exec::{Cursor, UnitMut};
use crate::graph::{Filter, Graph, Item, Node, NodeId};
use crate::heap::Heap;
use crate::pass::result_key;
use crate::pipeline::Order;
use crate::plan::Policy;
use crate::{Error, ErrorKind, Pipeline, Result, ToPipeline, Unit, Yields};

/// The result of an analysis for one unit, as text.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Answer {
    /// The unit's name.
    pub unit: Arc<str>,
    /// See [`Analysis::print`](crate::Analysis::print).
    pub text: String,
    /// See [`Analysis::json`](crate::Analysis::json).
    pub json: Option<String>,
}

/// What is known of one pass, over the units of its kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// How many such units there are.
    pub units: usize,
    /// In how many its result or form is valid.
    pub valid: usize,
    /// In how many it is known to be idle.
    pub idle: usize,
}

/// What is known of one unit.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct UnitStatus {
    /// Its name.
    pub name: Arc<str>,
    /// Its [kind](Unit::KIND).
    pub level: &'static str,
    /// It rises when a pass changes this unit or one in it.
    pub revision: u64,
    /// Whether the latest run or query changed or added it.
    pub changed: bool,
}

impl Manager {
    /// The result of `P` for the root unit, computed unless it is valid.
    ///
    /// A query runs only analyses; a missing form is an error. The result is held until it is
    /// [released](Self::release) or invalidated.
    pub fn query<P: Yields>(&mut self) -> Result<&P::Value<'_>> {
        if self.root::<P::On>().is_none() {
            let message = format!(
                "`{}` runs on a {}, which is not the root",
                P::NAME,
                P::On::KIND
            );
            return Err(Error::of(ErrorKind::Plan, message));
        }
        let id = self.retained::<P>()?;
        self.compute(id, Wanted::Root)?;
        let heap = self
            .state
            .result(None, &self.graph[id])
            .expect("it was just computed");
        // SAFETY: The pass is `P`, whose result is covariant, and only `&mut self` frees.
        Ok(unsafe { heap.value() })
    }

    /// As [`query`](Self::query), for the unit called `unit`.
    pub fn query_on<P: Yields>(&mut self, unit: &str) -> Result<&P::Value<'_>> {
        let id = self.retained::<P>()?;
        self.compute(id, Wanted::Named(unit))?;
        let (node, lists) = (&self.graph[id], &mut self.state.children.lists);
        let list = lists.iter_mut().find(|list| list.kind == node.kind);
        let found = match list.and_then(|list| list.states.named(unit).first().copied()) {
            Some(position) => {
                let list = self
                    .state
                    .children
                    .list(node.kind)
                    .expect("it was just found");
                list.states[position as usize].result(list.relations.as_deref(), node)
            }
            None => self
                .results(node)
                .into_iter()
                .find(|(name, _)| *name == unit)
                .map(|(_, heap)| heap),
        };
        // SAFETY: As in `query`.
        found
            .map(|heap| unsafe { heap.value() })
            .ok_or_else(|| no_unit(P::On::KIND, unit))
    }

    /// As [`query`](Self::query), for every unit of `P`'s kind, with their names.
    pub fn query_each<P: Yields>(&mut self) -> Result<Vec<(&str, &P::Value<'_>)>> {
        let id = self.retained::<P>()?;
        self.compute(id, Wanted::All)?;
        let results = self.results(&self.graph[id]).into_iter();
        // SAFETY: As in `query`.
        Ok(results
            .map(|(name, heap)| (name, unsafe { heap.value() }))
            .collect())
    }

    /// The results of `P` that are valid now, with their units' names. Nothing runs. After an edit
    /// there are none, if a result that they were computed from may have changed.
    pub fn cached<P: Yields>(&self) -> Vec<(&str, &P::Value<'_>)> {
        let key = Some(result_key::<P>(P::IS_PRODUCER));
        let mut nodes = self
            .graph
            .named(P::NAME)
            .filter(|node| node.def.result == key);
        let node = nodes.find(|node| *node.def.text == *P::NAME);
        let node = node.filter(|node| self.state.is_sure(&self.graph, node));
        let results = node.into_iter().flat_map(|node| self.results(node));
        // SAFETY: The key fixes the type, which is covariant, and only `&mut self` frees.
        results
            .map(|(name, heap)| (name, unsafe { heap.value() }))
            .collect()
    }

    fn results(&self, node: &Node) -> Vec<(&str, &Heap)> {
        let own = self.state.result(None, node);
        let mut results = Vec::from_iter(own.map(|heap| (&*self.state.name, heap)));
        (self.state).results_below(&self.graph, node, &mut |state, heap| {
            results.push((&state.name, heap))
        });
        results
    }

    /// From now on, keeps the results of `P` past their last use, as a query does. This is how a
    /// caller reads what a [`Producer`](crate::Producer) leaves.
    pub fn retain<P: Yields>(&mut self) -> Result<()> {
        self.retained::<P>().map(drop)
    }

    /// Lets go of the results of `P`.
    pub fn release<P: Yields>(&mut self) {
        self.held.retain(|&id| **self.graph[id].name() != *P::NAME);
        self.trim();
    }

    /// The result of the analysis that `analysis` names, for each unit of its kind or for `unit`
    /// alone. It is computed as by [`query`](Self::query), but not held.
    pub fn query_text(&mut self, analysis: &str, unit: Option<&str>) -> Result<Vec<Answer>> {
        let id = self.single(analysis)?;
        self.held.push(id);
        let computed = self.compute(id, unit.map_or(Wanted::All, Wanted::Named));
        let mut answers = Vec::new();
        if let (Ok(()), Some(root)) = (&computed, &mut self.root) {
            let mut at = Cursor {
                unit: UnitMut::Root(root),
                state: &mut self.state,
                above: None,
            };
            render(&self.graph, &self.graph[id], unit, &mut at, &mut answers);
        }
        self.held.pop();
        self.trim();
        computed?;
        match unit {
            Some(unit) if answers.is_empty() => Err(no_unit(self.graph[id].def.unit.name, unit)),
            _ => Ok(answers),
        }
    }

    /// What is known of the one pass that `pass` names.
    pub fn status(&mut self, pass: impl ToPipeline) -> Result<Status> {
        let id = self.single(pass)?;
        self.sync()?;
        let mut status = Status::default();
        self.state.count(&self.graph[id], 0, &mut status);
        Ok(status)
    }

    /// All units, each before those nested in it.
    pub fn units(&mut self) -> Result<Vec<UnitStatus>> {
        self.sync()?;
        let mut units = Vec::new();
        self.state.each(&mut |state| {
            units.push(UnitStatus {
                name: state.name.clone(),
                level: self.graph[state.kind].unit.name,
                revision: state.revision,
                changed: state.changed_at > 0 && state.changed_at == self.engine.epoch,
            });
        });
        Ok(units)
    }

    pub(super) fn sync(&mut self) -> Result<()> {
        let Some(root) = &mut self.root else {
            return Ok(());
        };
        self.engine.work(&self.graph, |interpreter| {
            interpreter
                .invalidator()
                .sync_deep(&mut self.state, &mut **root, 0)
        })
    }

    fn trim(&mut self) {
        let budget = self.engine.settings.retention.budget();
        self.engine.work(&self.graph, |interpreter| {
            interpreter
                .invalidator()
                .trim(&mut self.state, &self.held, budget, true)
        });
    }

    pub(super) fn single(&mut self, pass: impl ToPipeline) -> Result<NodeId> {
        match Item::nodes(&self.resolve(pass)?)[..] {
            [only] => Ok(only),
            _ => Err(Error::of(
                ErrorKind::Pipeline,
                "expected the name of one pass",
            )),
        }
    }

    fn retained<P: Yields>(&mut self) -> Result<NodeId> {
        let id = self.single(Pipeline::of::<(P,)>())?;
        if self.graph[id].def.result != Some(result_key::<P>(P::IS_PRODUCER)) {
            let message = format!("another pass is already named `{}`", P::NAME);
            return Err(Error::of(ErrorKind::Plan, message));
        }
        if !self.held.contains(&id) {
            self.held.push(id);
        }
        Ok(id)
    }

    fn compute(&mut self, id: NodeId, wanted: Wanted<'_>) -> Result<()> {
        let node = &self.graph[id];
        if !node.has_heap() {
            return Err(Error::of(
                ErrorKind::Plan,
                format!("`{}` leaves no result", node.name()),
            ));
        }
        if !node.is_analysis()
            && self.graph.within(self.state.kind, node.kind)
            && self.state.holds(&self.graph, node)
        {
            return Ok(());
        }
        let mut item = Item::run(id);
        let is_listed = node.kind != self.state.kind && self.graph[node.kind].made_by.is_empty();
        if let (Wanted::Named(unit), true) = (wanted, is_listed) {
            item = Item::Each {
                level: node.def.unit.name.into(),
                filter: Filter::only(vec![unit.into()]),
                order: Order::Listed,
                body: vec![item],
            };
        }
        let root_only = matches!(wanted, Wanted::Root);
        (self.execute(
            &[item],
            Policy {
                root_only,
                ..self.policy(true)
            },
        ))
        .map(drop)
    }
}

/// The units for which a result is wanted.
#[derive(Clone, Copy)]
enum Wanted<'n> {
    Root,
    Named(&'n str),
    All,
}

fn no_unit(kind: &str, name: &str) -> Error {
    Error::new(format!("there is no {kind} called `{name}`"))
}

fn render(
    graph: &Graph,
    node: &Node,
    only: Option<&str>,
    at: &mut Cursor<'_>,
    answers: &mut Vec<Answer>,
) {
    let is_chosen = only.is_none_or(|only| only == &*at.state.name);
    if let Some(heap) = at.result(node).filter(|_| is_chosen) {
        let (renderer, unit) = (node.def.pass.renderer(), at.unit.get());
        // SAFETY: The heap is in this pass's slot.
        let (text, json) = unsafe { (renderer.text(heap, unit), renderer.json(heap, unit)) };
        let unit = at.state.name.clone();
        answers.push(Answer { unit, text, json });
    }
    if at.state.kind != node.kind || graph[node.kind].is_recursive() {
        at.for_children(graph, |child| render(graph, node, only, child, answers));
        at.for_lowered(|lowered| render(graph, node, only, lowered, answers));
    }
}

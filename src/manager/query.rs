//! Asking a manager for results, and for what it knows of its units.

use std::sync::Arc;

use super::Manager;
use crate::exec::UnitState;
use crate::graph::{Filter, Graph, Item, Node, NodeId};
use crate::pass::result_key;
use crate::unit::AnyUnit;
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
        self.hold::<P>(None)?;
        Ok(self.cached::<P>().pop().expect("it was just computed").1)
    }

    /// As [`query`](Self::query), for the unit called `unit`.
    pub fn query_on<P: Yields>(&mut self, unit: &str) -> Result<&P::Value<'_>> {
        self.hold::<P>(Some(unit))?;
        let found = self
            .cached::<P>()
            .into_iter()
            .find(|(name, _)| *name == unit);
        found
            .map(|(_, value)| value)
            .ok_or_else(|| no_unit(P::On::KIND, unit))
    }

    /// As [`query`](Self::query), for every unit of `P`'s kind, with their names.
    pub fn query_each<P: Yields>(&mut self) -> Result<Vec<(&str, &P::Value<'_>)>> {
        self.hold::<P>(None)?;
        Ok(self.cached::<P>())
    }

    /// The results of `P` that are valid now, with their units' names. Nothing runs.
    pub fn cached<P: Yields>(&self) -> Vec<(&str, &P::Value<'_>)> {
        let key = Some(result_key::<P>(P::IS_PRODUCER));
        let mut nodes = self
            .graph
            .named(P::NAME)
            .filter(|node| node.def.result == key);
        let mut results = Vec::new();
        if let Some(node) = nodes.find(|node| *node.def.text == *P::NAME) {
            self.state.each(&mut |state| {
                let heap = state
                    .results
                    .heap(node.slot)
                    .filter(|_| state.kind == node.kind);
                // SAFETY: The key fixes the type, which is covariant, and only `&mut self` frees.
                results.extend(heap.map(|heap| (&*state.name, unsafe { heap.value() })));
            });
        }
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
        let computed = self.compute(id, unit);
        let mut answers = Vec::new();
        if let (Ok(()), Some(root)) = (&computed, &mut self.root) {
            render(
                &self.graph,
                &self.graph[id],
                unit,
                &self.state,
                &mut **root,
                &mut answers,
            );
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
        self.state.count(&self.graph[id], None, &mut status);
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

    fn sync(&mut self) -> Result<()> {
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
                .trim(&mut self.state, &self.held, budget)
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
        if !self.held.contains(&id) {
            self.held.push(id);
        }
        Ok(id)
    }

    fn hold<P: Yields>(&mut self, unit: Option<&str>) -> Result<()> {
        let id = self.retained::<P>()?;
        self.compute(id, unit)
    }

    fn compute(&mut self, id: NodeId, unit: Option<&str>) -> Result<()> {
        let node = &self.graph[id];
        if !node.has_heap() {
            return Err(Error::of(
                ErrorKind::Plan,
                format!("`{}` leaves no result", node.name()),
            ));
        }
        if !node.is_analysis()
            && self.graph.within(self.state.kind, node.kind)
            && self.state.holds(node)
        {
            return Ok(());
        }
        let mut item = Item::run(id);
        if let Some(unit) = unit.filter(|_| node.kind != self.state.kind) {
            item = Item::Each {
                level: node.def.unit.name.into(),
                filter: Filter::only(vec![unit.into()]),
                body: vec![item],
            };
        }
        self.execute(&[item], true).map(drop)
    }
}

fn no_unit(kind: &str, name: &str) -> Error {
    Error::new(format!("there is no {kind} called `{name}`"))
}

fn render(
    graph: &Graph,
    node: &Node,
    only: Option<&str>,
    state: &UnitState,
    unit: &mut dyn AnyUnit,
    answers: &mut Vec<Answer>,
) {
    if state.kind == node.kind {
        let chosen = only.is_none_or(|only| only == &*state.name);
        if let Some(heap) = state.results.heap(node.slot).filter(|_| chosen) {
            let renderer = node.def.pass.renderer();
            // SAFETY: The heap is in this pass's slot.
            let (text, json) = unsafe { (renderer.text(heap, unit), renderer.json(heap, unit)) };
            answers.push(Answer {
                unit: state.name.clone(),
                text,
                json,
            });
        }
    } else if let Some((_, lister)) = &graph[state.kind].children {
        for (child, unit) in state.children.states.iter().zip(lister.list(unit)) {
            render(graph, node, only, child, unit, answers);
        }
    }
}

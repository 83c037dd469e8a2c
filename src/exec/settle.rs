//! Brings the facts of some siblings up to date, level by level through their call graph.
//!
//! Only facts that are missing or out of date are computed. One that comes out as it was disturbs
//! nothing; one that differs puts its readers on the agenda, at a later level.

use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;

use super::facts::Relations;
use super::siblings::{Mark, Siblings};
use super::turns::{Turns, turn};
use super::walk::Family;
use super::{Cursor, Interpreter, LazyCause, UnitState};
use crate::graph::Node;
use crate::pipeline::Order;
use crate::plan::Walk;
use crate::{Cause, Edge, EventKind, Result};

/// Less work than this is not worth waking other threads for.
const WORTH_THREADS: Duration = Duration::from_micros(500);

/// The units whose facts of one group may be out of date.
pub(super) struct Agenda<'a> {
    order: Order,
    facts: &'a [(&'a Node, Cause)],
    queue: Turns,
    /// How far the log of the siblings has been read for each fact, until it is read for all.
    marks: Vec<Mark>,
    /// The positions of the only units whose facts are wanted, unless all are.
    cone: Option<FxHashSet<u32>>,
}

/// Where a walk along the call graph has got to.
#[derive(Clone, Copy)]
pub(super) struct Bound {
    pub(super) turn: u32,
    /// Whether the facts of that very level are wanted also for units that are in no cycle.
    pub(super) inclusive: bool,
}

impl<'a> Interpreter<'a> {
    /// An agenda for each group of the walk's facts. `chosen` are the only units that it visits.
    pub(super) fn agendas(
        &self,
        walk: &'a Walk<'a>,
        list: &mut Siblings,
        chosen: Option<&[u32]>,
    ) -> Vec<Agenda<'a>> {
        let relations = list.relations.as_deref_mut().expect("the calls are listed");
        let mut mark = |fact: &Node| relations.table_mut(fact.id).mark;
        let agenda = |(order, facts): &'a (Order, Vec<(&'a Node, Cause)>)| Agenda {
            order: *order,
            facts,
            queue: Turns::default(),
            marks: facts.iter().map(|(fact, _)| mark(fact)).collect(),
            cone: None,
        };
        let mut agendas = Vec::from_iter(walk.facts.groups.iter().map(agenda));
        let mut marks = agendas.iter().flat_map(|agenda| &agenda.marks);
        if let Some(chosen) = chosen.filter(|_| !marks.all(|&mark| list.states.remembers(mark))) {
            let cone = cone(list, chosen, walk);
            for agenda in &mut agendas {
                agenda.add(list, cone.iter().copied());
                (agenda.marks, agenda.cone) = (vec![list.states.mark()], Some(cone.clone()));
            }
        }
        agendas
    }

    /// Settles the facts on `agenda`, up to `bound` or else all.
    pub(super) fn settle(
        &mut self,
        walk: &'a Walk<'a>,
        agenda: &mut Agenda<'a>,
        bound: Option<Bound>,
        family: &mut Family<'_, '_>,
    ) -> Result<()> {
        let mut put_off = Vec::new();
        while let Some((turn, positions)) = agenda.next_level(family.list(), bound) {
            let list = &*family.list();
            let calls = &list.relations().calls;
            let leader = |position: u32| calls[list.states[position as usize].vertex].cycle;
            let (mut alone, mut cycles): (Vec<u32>, Vec<u32>) = (Vec::new(), Vec::new());
            let mut met = FxHashSet::default();
            for position in positions {
                match leader(position) {
                    Some(leader) => cycles.extend(met.insert(leader).then_some(leader)),
                    None => alone.push(position),
                }
            }
            if bound.is_some_and(|bound| bound.turn == turn && !bound.inclusive) {
                put_off.extend(alone.drain(..).map(|position| (turn, position)));
            }
            for (index, (fact, cause)) in agenda.facts.iter().enumerate() {
                let scratch = match index + 1 == agenda.facts.len() {
                    true => &walk.facts.scratch[..],
                    false => &[],
                };
                self.compute_facts(walk, (fact, cause), scratch, &alone, family)?;
                for &leader in &cycles {
                    let members = family.list().members(leader);
                    match fact.recursion() {
                        Some(edge) => self.solve((fact, cause), edge, &members, family)?,
                        None => self.compute_facts(walk, (fact, cause), &[], &members, family)?,
                    }
                    for state in family.list().states.pick(&members) {
                        self.free_scratch(scratch, fact, state);
                    }
                }
            }
        }
        (put_off.into_iter()).for_each(|(turn, position)| agenda.queue.push(turn, position));
        if bound.is_none() && agenda.cone.is_none() {
            let (revision, list) = (family.parent.revision, family.list());
            let (mark, relations) = (list.states.mark(), list.relations_mut());
            for (fact, _) in agenda.facts {
                let table = relations.table_mut(fact.id);
                (table.mark, table.settled_at) = (mark, Some(revision));
            }
        }
        Ok(())
    }

    /// Computes and publishes `fact` for those of the units at `positions` where it is due.
    fn compute_facts(
        &mut self,
        walk: &'a Walk<'a>,
        (fact, cause): (&'a Node, &'a Cause),
        scratch: &'a [&'a Node],
        positions: &[u32],
        family: &mut Family<'_, '_>,
    ) -> Result<()> {
        let list = &*family.list();
        let is_due =
            |&position: &u32| is_due(list.relations(), &list.states[position as usize], fact);
        let due = Vec::from_iter(positions.iter().copied().filter(is_due));
        let compute = |this: &mut Self, at: &mut Cursor<'_>| {
            this.events.move_to(at.state);
            // The fact itself may be in doubt from before any pass read it of siblings.
            let is_source =
                |node: &Node| node.id == fact.id || fact.inputs.sources.contains(node.id.index());
            this.verify_suspects(is_source, at)?;
            this.supply(
                fact,
                LazyCause::Is(cause),
                at.unit.get(),
                at.state,
                at.above,
            )?;
            this.free_scratch(scratch, fact, at.state);
            Ok(())
        };
        // Many facts take next to no time, so the first of a level shows whether threads would pay.
        if let Some((first, rest)) = due.split_first() {
            let start = Instant::now();
            self.each_of(family, Some(&[*first]), false, &compute)?;
            let threads = !walk.is_serial && start.elapsed() * rest.len() as u32 >= WORTH_THREADS;
            self.each_of(family, Some(rest), threads, &compute)?;
        }
        let list = family.list();
        for position in due {
            let vertex = list.states[position as usize].vertex;
            if self.publish(list, fact, position) {
                self.invalidator().fact_changed(list, fact, vertex);
            }
        }
        Ok(())
    }

    fn free_scratch(&mut self, scratch: &[&Node], fact: &Node, state: &mut UnitState) {
        let cause = LazyCause::By(Cause::LastUse, fact.name());
        for node in if self.env.keeping { &[] } else { scratch } {
            (self.invalidator()).discard(state, node, EventKind::Free, cause);
        }
    }
}

/// Whether the unit's fact is missing from the table, or may differ from the one there.
pub(super) fn is_due(relations: &Relations, state: &UnitState, fact: &Node) -> bool {
    let is_published = state.results.valid.contains(fact.slot)
        && state.results.heap(fact.slot).is_none()
        && relations.fact(fact.id, state.vertex).is_some();
    (!is_published || state.doubts(fact)) && !state.is_gone()
}

/// The positions of `chosen`, and of all whose facts those can depend on.
fn cone(list: &Siblings, chosen: &[u32], walk: &Walk<'_>) -> FxHashSet<u32> {
    let reads = |edge| walk.facts.edges.contains(&edge);
    let (down, up) = (reads(Edge::Callees), reads(Edge::Callers));
    let calls = &list.relations().calls;
    let (mut cone, mut stack) = (FxHashSet::default(), chosen.to_vec());
    while let Some(position) = stack.pop() {
        if cone.insert(position) {
            let vertex = &calls[list.states[position as usize].vertex];
            let callees = vertex.callees.iter().filter(|_| down);
            let next = callees.chain(vertex.callers.iter().filter(|_| up));
            stack.extend(next.filter_map(|&other| calls[other].position));
        }
    }
    cone
}

impl Agenda<'_> {
    pub(super) fn order(&self) -> Order {
        self.order
    }

    fn add(&mut self, list: &Siblings, positions: impl Iterator<Item = u32>) {
        let relations = list.relations();
        for position in positions {
            let state = &list.states[position as usize];
            let is_wanted = self
                .cone
                .as_ref()
                .is_none_or(|cone| cone.contains(&position));
            if is_wanted
                && self
                    .facts
                    .iter()
                    .any(|(fact, _)| is_due(relations, state, fact))
            {
                self.queue
                    .push(turn(self.order, list.level(position)), position);
            }
        }
    }

    /// The next level within `bound` that has units with a fact due, and their positions in order.
    fn next_level(&mut self, list: &Siblings, bound: Option<Bound>) -> Option<(u32, Vec<u32>)> {
        for index in 0..self.marks.len() {
            self.add(list, list.states.since(self.marks[index]).into_iter());
        }
        self.marks.truncate(1);
        self.marks[0] = list.states.mark();
        self.queue.pop(bound.map(|bound| bound.turn), |at| {
            turn(self.order, list.level(at))
        })
    }
}

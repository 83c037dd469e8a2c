//! What a running pass can read of other units at once: siblings, children and lowered units.

use std::ptr::NonNull;

use super::calls::NO_VERTEX;
use super::context::key;
use super::record::Reading;
use super::{Context, UnitState};
use crate::graph::{Place, Read};
use crate::heap::Heap;
use crate::{Edge, Error, ErrorKind, Result, Unit, UnitId, UnitRef, Yields};

impl Context {
    /// The result of `P` for the sibling `id`, which this pass's unit
    /// [refers to](crate::Children::referring). The pass must declare
    /// [`needs_callees`](crate::Deps::needs_callees).
    ///
    /// It is `None` if no sibling has that identity. It is also `None` if the call is new and a
    /// `bottom-up` walk has not reached the callee yet; the walk then comes back to this unit.
    pub fn callee<P: Yields>(&self, id: impl Into<UnitId>) -> Result<Option<&P::Value<'_>>> {
        let heap = self.callee_heap(
            self.along(Edge::Callees, key::<P>(), None, P::NAME)?,
            id.into(),
        )?;
        // SAFETY: The key fixes the type, which is covariant.
        Ok(heap.map(|heap| unsafe { heap.value() }))
    }

    /// The results of `P` for the siblings that refer to this pass's unit, in the order of their
    /// identities, so that moving units changes nothing. The pass
    /// must declare [`needs_callers`](crate::Deps::needs_callers).
    pub fn callers<P: Yields>(&self) -> Result<Vec<&P::Value<'_>>> {
        let heaps = self.caller_heaps(self.along(Edge::Callers, key::<P>(), None, P::NAME)?)?;
        // SAFETY: As in `callee`.
        Ok(heaps
            .into_iter()
            .map(|heap| unsafe { heap.value() })
            .collect())
    }

    /// The results of `P`, which this pass needs, for each child of its unit or each unit lowered
    /// from one. They come in order, with the units' names.
    pub fn get_each<P: Yields>(&self) -> Result<Vec<(&str, &P::Value<'_>)>> {
        let read = self
            .read(key::<P>(), None)
            .filter(|read| read.edge.is_eager());
        let read = read
            .filter(|read| read.place == Place::Below)
            .ok_or_else(|| {
                let message = format!(
                    "it reads `{}` of its children, but does not need it of them",
                    P::NAME
                );
                Error::of(ErrorKind::Undeclared, message)
            })?;
        let mut found = Vec::new();
        let is_whole = self.with(|interpreter, state| {
            let graph = interpreter.env.graph;
            state.results_below(graph, &graph[read.node], &mut |state, heap| {
                found.push((NonNull::from(&*state.name), NonNull::from(heap)));
            });
            state.holds(graph, &graph[read.node])
        });
        if !is_whole || self.has_touched() {
            let message = format!(
                "`{}` is not valid for each child here, so ask with `query`",
                P::NAME
            );
            return Err(Error::of(ErrorKind::Undeclared, message));
        }
        // SAFETY: The key fixes the type, which is covariant. No result is dropped, and no unit is
        // renamed, while the context is borrowed.
        let borrow = |(name, heap): (NonNull<str>, NonNull<Heap>)| unsafe {
            (name.as_ref(), heap.as_ref().value())
        };
        Ok(found.into_iter().map(borrow).collect())
    }

    /// The units of type `U` that were lowered from this pass's unit, or from those in it. They come
    /// in order, with their sources' names. The pass must need the lowering that makes them.
    pub fn lowered<U: Unit>(&self) -> Result<Vec<(&str, &U)>> {
        let (mut found, level) = (Vec::new(), U::KIND);
        self.with(|interpreter, state| {
            let graph = interpreter.env.graph;
            let mut made = self
                .reads
                .iter()
                .filter_map(|read| graph[read.node].def.lowers_to);
            let Some(made) = made.find(|made| made.id == std::any::TypeId::of::<U>()) else {
                let message =
                    format!("it reads each {level}, but needs no lowering that makes one");
                return Err(Error::of(ErrorKind::Undeclared, message));
            };
            let source = graph[graph.known_kind(made)]
                .made_by
                .first()
                .map(|&first| graph[first].kind);
            let mut missing = None;
            state.each(&mut |state| {
                let lowered = state.children.lowered.as_ref();
                match lowered.and_then(|lowered| UnitRef(&*lowered.unit).downcast::<U>()) {
                    Some(unit) => found.push((NonNull::from(&*state.name), NonNull::from(unit))),
                    None if Some(state.kind) == source => _ = missing.get_or_insert(&state.name),
                    None => {}
                }
            });
            missing.map_or(Ok(()), |name| Err(super::lowered::not_lowered(name, level)))
        })?;
        // SAFETY: Lowered units are boxed, and change only while no context of their source's, or of
        // a unit above it, is borrowed.
        let borrow =
            |(name, unit): (NonNull<str>, NonNull<U>)| unsafe { (name.as_ref(), unit.as_ref()) };
        Ok(found.into_iter().map(borrow).collect())
    }

    /// As [`callee`](Self::callee), for an analysis of type `A` that was defined at run time.
    pub fn callee_named<A, T: 'static>(
        &self,
        name: &str,
        id: impl Into<UnitId>,
    ) -> Result<Option<&T>>
    where
        A: for<'h> crate::Analysis<Output<'h> = T>,
    {
        let key = crate::pass::result_key::<A>(false);
        let heap =
            self.callee_heap(self.along(Edge::Callees, key, Some(name), name)?, id.into())?;
        // SAFETY: The key fixes the type, which has no lifetime to vary.
        Ok(heap.map(|heap| unsafe { heap.value() }))
    }

    /// As [`callers`](Self::callers), for an analysis of type `A` that was defined at run time.
    pub fn callers_named<A, T: 'static>(&self, name: &str) -> Result<Vec<&T>>
    where
        A: for<'h> crate::Analysis<Output<'h> = T>,
    {
        let key = crate::pass::result_key::<A>(false);
        let heaps = self.caller_heaps(self.along(Edge::Callers, key, Some(name), name)?)?;
        // SAFETY: As in `callee_named`.
        Ok(heaps
            .into_iter()
            .map(|heap| unsafe { heap.value() })
            .collect())
    }

    fn along(
        &self,
        edge: Edge,
        key: std::any::TypeId,
        text: Option<&str>,
        name: &str,
    ) -> Result<&Read> {
        let mut reads = self
            .reads
            .iter()
            .filter(|read| read.edge == edge && read.result == Some(key));
        reads.find(|read| self.is_named(read, text)).ok_or_else(|| {
            let message = format!(
                "it reads `{name}` of a sibling, but declares no `{}` edge to it",
                edge.as_str()
            );
            Error::of(ErrorKind::Undeclared, message)
        })
    }

    fn callee_heap(&self, read: &Read, id: UnitId) -> Result<Option<&Heap>> {
        let (relations, own, revision) = self.place_in_calls()?;
        let calls = &relations.calls;
        let (callees, is_it) = (&calls[own].callees, |&callee: &u32| {
            calls[callee].id == id.0
        });
        let place = match callees.spilled() {
            true => calls
                .find(id.0)
                .and_then(|vertex| callees.binary_search(&vertex).ok()),
            false => callees.iter().position(is_it),
        };
        match place {
            Some(_) => self.note(read, place),
            // A unit that has changed since its callees were listed may call others by now.
            None if calls[own].revision != Some(revision) => {
                self.with(|_, state| state.record().stray())
            }
            None if self.node.is_some_and(|node| node.is_analysis()) => return Err(unlisted()),
            None => self.effects().read_unlisted.set(true),
        }
        let vertex = place
            .map(|place| callees[place])
            .or_else(|| calls.find(id.0));
        let vertex = vertex.filter(|&vertex| relations.is_ready(own, vertex));
        Ok(vertex.and_then(|vertex| relations.fact(read.node, vertex)))
    }

    fn caller_heaps(&self, read: &Read) -> Result<Vec<&Heap>> {
        let (relations, own, _) = self.place_in_calls()?;
        self.note(read, None);
        let mut callers = relations.calls[own].callers.clone();
        callers.sort_unstable_by_key(|&caller| relations.calls[caller].id);
        let facts = callers
            .into_iter()
            .map(|caller| relations.fact(read.node, caller));
        facts.collect::<Option<_>>().ok_or_else(unsettled)
    }

    /// The relations of this pass's unit and its siblings, with its vertex and revision.
    fn place_in_calls(&self) -> Result<(&super::facts::Relations, u32, u64)> {
        let &UnitState {
            vertex, revision, ..
        } = self.state();
        let relations = self.above.and_then(|parent| parent.relations);
        let relations = relations
            .filter(|_| vertex != NO_VERTEX)
            .ok_or_else(unsettled)?;
        Ok((relations, vertex, revision))
    }

    /// Records that this pass has read along `read`. See [`Reading::callee`].
    pub(super) fn note(&self, read: &Read, callee: Option<usize>) {
        if let Some(reader) = self.node {
            let reading = Reading {
                reader,
                source: read.node,
                callee,
            };
            self.with(|_, state| state.record().note(reading));
        }
    }
}

pub(super) fn unlisted() -> Error {
    let message = "it asks about a sibling that `Children::referring` does not list for its unit";
    Error::of(ErrorKind::Undeclared, message)
}

pub(super) fn unsettled() -> Error {
    let message = "it reads results of its unit's siblings, which only a walk through them computes; \
                   have the pass that asks for it declare `needs`, or use `bottom-up(...)`";
    Error::of(ErrorKind::Undeclared, message)
}

//! What a running pass can reach: the results that it declared, heaps, shared data and the sink.
//!
//! A context has no lifetime parameter, to keep the signatures of passes plain, so it holds
//! pointers. That is sound because only [`Interpreter::with_context`] makes one, lends it to one call of a
//! pass, and touches neither the interpreter nor the unit's state until the call is over. Safe code
//! could still smuggle a context into a nested pass, with a scoped thread-local, so using one that
//! is in use panics, and swapping two aborts.

use std::any::TypeId;
use std::cell::{Cell, OnceCell, RefCell};
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::Arc;

use bumpalo::Bump;
use rustc_hash::FxHashSet;

use super::calls::NO_VERTEX;
use super::changes::{Changes, Preserved, Touched};
use super::state::Ancestor;
use super::{Cursor, Interpreter, LazyCause, UnitState};
use crate::graph::{KindId, Node, Place, Read};
use crate::heap::Heap;
use crate::pass::{Change, result_key};
use crate::plan::Stage;
use crate::unit::AnyUnit;
use crate::{Analysis, Borrows, Cause, Error, ErrorKind, Event, EventKind, Result, Unit, Yields};

/// A running pass's way to the manager.
pub struct Context {
    interpreter: NonNull<Interpreter<'static>>,
    state: NonNull<UnitState>,
    pub(super) node: Option<&'static Node>,
    pub(super) reads: &'static [Read],
    bodies: &'static [Vec<Stage<'static>>],
    pub(super) above: Option<&'static Ancestor<'static>>,
    /// Where the pass's unit is, which tells it from a child of the same type and identity.
    unit: usize,
    /// Most passes have none, so they are allocated when first wanted.
    effects: OnceCell<Box<Effects>>,
    /// How many scratch heaps it has taken.
    scratch: Cell<u32>,
    /// Whether [`with`](Self::with) has lent out the interpreter.
    is_lent: Cell<bool>,
}

/// What a transform has done and said, beyond returning whether it changed its unit.
#[derive(Default)]
pub(super) struct Effects {
    pub(super) touched: Touched,
    /// The touched children whose results have not been dropped since.
    outdated: RefCell<FxHashSet<(TypeId, u64)>>,
    pub(super) preserved: Vec<String>,
    pub(super) interface: bool,
    /// The children that it has walked bodies on, and what those changed.
    pub(super) walked: FxHashSet<u64>,
    pub(super) by_bodies: Changes,
    /// The `Run` event of the last foreign pass in it that changed something.
    pub(super) foreign_changer: RefCell<Option<Event>>,
    /// Whether it read a fact of a sibling that its unit did not refer to when it started.
    pub(super) read_unlisted: Cell<bool>,
    /// How many errors it has reported.
    pub(super) errors: Cell<usize>,
    /// A producer's result.
    pub(super) result: Option<Box<Heap>>,
}

impl Effects {
    /// The `result` of code that has had these effects, unless it has reported errors.
    pub(super) fn fail_if_reported<T>(effects: Option<&Self>, result: Result<T>) -> Result<T> {
        match effects.map_or(0, |effects| effects.errors.get()) {
            0 => result,
            errors => result.and(Err(Error::reported(errors))),
        }
    }

    /// As [`fail_if_reported`](Self::fail_if_reported), where nothing else of the effects counts.
    #[inline(always)]
    pub(super) fn finish<T>(effects: Option<Box<Self>>, result: Result<T>) -> Result<T> {
        match effects {
            None => result,
            Some(effects) => Self::fail_if_reported(Some(&effects), result),
        }
    }

    /// The pass that events name for the changes that `node` has made so far.
    pub(super) fn blamed(&self, node: &Node) -> Arc<str> {
        let foreign = self.foreign_changer.borrow();
        (foreign.as_ref().map_or(node.name(), |event| &event.pass)).clone()
    }
}

impl Context {
    /// The result of `P`, which this pass needs, for its own unit or one above it.
    #[inline]
    pub fn get<P: Yields>(&self) -> Result<&P::Value<'_>> {
        let heap = match self.own_heap(key::<P>()) {
            Some(heap) => heap,
            None => self.other_heap(key::<P>(), P::NAME)?,
        };
        // SAFETY: The key fixes the type, which is covariant, and no result is dropped while the
        // context is borrowed.
        Ok(unsafe { heap.value() })
    }

    /// The result of the analysis `P` for `unit`, which is this pass's own or a child of it. It is
    /// computed now unless it is valid. The pass must need or may-need `P`.
    #[inline]
    pub fn query<P: Yields>(&self, unit: &P::On) -> Result<&P::Value<'_>> {
        let heap = self.demanded(self.read(key::<P>(), None), P::NAME, unit)?;
        // SAFETY: As in `get`.
        Ok(unsafe { heap.value() })
    }

    /// As [`get`](Self::get), for an analysis of type `A` that was defined at run time.
    pub fn get_named<A, T: 'static>(&self, name: &str) -> Result<&T>
    where
        A: for<'h> Analysis<Output<'h> = T>,
    {
        let heap = self.needed(self.read(result_key::<A>(false), Some(name)), name)?;
        // SAFETY: As in `get`; this type has no lifetime to vary.
        Ok(unsafe { heap.value() })
    }

    /// As [`query`](Self::query), for an analysis of type `A` that was defined at run time.
    pub fn query_named<A, T: 'static>(&self, name: &str, unit: &A::Unit) -> Result<&T>
    where
        A: for<'h> Analysis<Output<'h> = T>,
    {
        let heap = self.demanded(self.read(result_key::<A>(false), Some(name)), name, unit)?;
        // SAFETY: As in `get_named`.
        Ok(unsafe { heap.value() })
    }

    /// A new heap that ends with this run of the pass.
    pub fn scratch(&self) -> &Bump {
        // SAFETY: The arena lasts until `Interpreter::with_context` ends this context.
        let arena = self.with(|interpreter, _| unsafe { interpreter.store.scratch() });
        self.scratch.update(|count| count.saturating_add(1));
        arena
    }

    /// The value of type `T` that the nearest enclosing [driver](crate::Composite::share), or else
    /// the [manager](crate::Manager::share), shares with its passes.
    pub fn shared<T: 'static>(&self) -> Result<&T> {
        let found = self.with(|interpreter, _| {
            let mut scopes = interpreter
                .scopes
                .iter()
                .rev()
                .map(|data| &**data)
                .chain([interpreter.env.shared]);
            scopes.find_map(|data| data.get::<T>()).map(NonNull::from)
        });
        let missing = || {
            Error::new(format!(
                "no enclosing driver shares a `{}`",
                std::any::type_name::<T>()
            ))
        };
        // SAFETY: An enclosing driver keeps its data until all its passes have ended.
        Ok(unsafe { found.ok_or_else(missing)?.as_ref() })
    }

    /// Says that this transform changed `child`. Children that are never named keep their
    /// results. A transform that names none, and does not say so, is taken to have changed all.
    ///
    /// Call it after each change: the next [`query`](Self::query) of that child then sees it.
    pub fn touched<C: Unit>(&mut self, child: &C) {
        let (effects, id) = (self.effects_mut(), child.id());
        effects.touched.get_or_insert_default().insert(id);
        effects.outdated.get_mut().insert((TypeId::of::<C>(), id));
    }

    /// Says that this transform changed no child, other than those [named](Self::touched).
    pub fn touched_no_other(&mut self) {
        self.effects_mut().touched.get_or_insert_default();
    }

    /// Says that this time the transform also preserved the pass or set called `name`, in its
    /// own unit and in those above and below. An unknown name earns a warning, or fails the pass if
    /// [claims are checked](crate::Manager::set_checking).
    pub fn preserved(&mut self, name: &str) {
        self.effects_mut().preserved.push(name.into());
    }

    /// Says that this transform changed what the unit's siblings can see, such as its signature.
    /// Their idle records no longer count.
    pub fn changed_interface(&mut self) {
        self.effects_mut().interface = true;
    }

    /// Says that this transform has removed its own unit, which is a
    /// [handle](crate::Children::by_handle). No further pass runs on it.
    pub fn removed_unit(&mut self) {
        self.with(|_, state| state.is_removed = true);
    }

    /// Runs the [declared](crate::Deps::walks) body number `body` on `child`, and says whether it
    /// changed it. The child's results are dropped first, since this pass may have changed it.
    pub fn walk<C: Unit>(&mut self, body: usize, child: &mut C) -> Result<bool> {
        let (node, stages) = self
            .node
            .zip(self.bodies.get(body))
            .ok_or("it declares no such body to walk")?;
        let kind = self
            .child_kind(TypeId::of::<C>())
            .filter(|&kind| stages.first().is_none_or(|stage| stage.kind == kind))
            .ok_or(
                "it can walk a body only on those of its unit's children that the body is for",
            )?;
        let effects = self.effects();
        let (above, blamed) = (self.above, effects.blamed(node));
        effects
            .outdated
            .borrow_mut()
            .remove(&(TypeId::of::<C>(), child.id()));
        let (result, changes) = self.with(|interpreter, state| {
            let (parent, children) = state.split(kind, above);
            let state = children.entry(kind, child);
            let cause = LazyCause::By(Cause::ChangedBy, &blamed);
            (interpreter.invalidator()).discard_all(state, EventKind::Invalidate, cause);
            if state.vertex != NO_VERTEX {
                // Its callees may be other ones by now.
                state.revision += 1;
            }
            interpreter.tracking(|interpreter| {
                let foreign = effects.foreign_changer.borrow();
                (interpreter.events).show_before_body(foreign.as_ref(), child)?;
                interpreter.run_body(stages, &mut Cursor::child(child, state, &parent))
            })
        });
        self.effects_mut().walked.insert(child.id());
        self.effects_mut().by_bodies.merge(&changes);
        result.map(|()| !changes.is_empty())
    }

    /// # Safety
    /// The context must end before any of the references does, and until then the interpreter and the
    /// state must be reached only through it.
    #[inline]
    pub(super) unsafe fn new<'a>(
        interpreter: &mut Interpreter<'a>,
        node: Option<&'a Node>,
        bodies: &'a [Vec<Stage<'a>>],
        state: &mut UnitState,
        above: Option<&Ancestor<'_>>,
    ) -> Self {
        // SAFETY: Only lifetimes change, and no reference with the false one leaves the context.
        let (node, bodies, above) = unsafe {
            use std::mem::transmute;
            (
                transmute::<Option<&Node>, Option<&'static Node>>(node),
                transmute::<&[Vec<Stage<'a>>], &'static [Vec<Stage<'static>>]>(bodies),
                transmute::<Option<&Ancestor<'_>>, Option<&'static Ancestor<'static>>>(above),
            )
        };
        let (interpreter, state) = (NonNull::from(interpreter).cast(), NonNull::from(state));
        Self {
            interpreter,
            state,
            node,
            reads: node.map_or(&[], |node| &node.reads),
            bodies,
            above,
            unit: 0,
            effects: OnceCell::new(),
            scratch: Cell::new(0),
            is_lent: Cell::new(false),
        }
    }

    /// This context for a hook, which has no unit.
    pub(super) fn without_results(&mut self) -> &Self {
        self.reads = &[];
        self
    }

    /// Ends the context that was made for `state`, and gives its effects and its count of scratch heaps.
    #[inline(always)]
    pub(super) fn finish(self, state: *mut UnitState) -> (Option<Box<Effects>>, u32) {
        if self.state.as_ptr() != state {
            // The pass has swapped contexts, so the other one is about to dangle.
            std::process::abort();
        }
        (self.effects.into_inner(), self.scratch.get())
    }

    /// An empty heap for a producer's result.
    pub(crate) fn take_heap(&mut self) -> Box<Heap> {
        self.with(|interpreter, _| interpreter.store.take())
    }

    /// Hands over a producer's result, which is valid once its change has been applied.
    pub(crate) fn leave_result(&mut self, heap: Box<Heap>) {
        self.effects_mut().result = Some(heap);
    }

    /// The name of the running pass. With [`Notice::Changed`](crate::Notice::Changed), that of the
    /// pass that made the change.
    pub fn pass_name(&self) -> Option<&Arc<str>> {
        self.node.map(Node::name)
    }

    /// Lends the interpreter and the state to `work`, which must not use this context.
    #[inline]
    pub(super) fn with<T>(
        &self,
        work: impl FnOnce(&mut Interpreter<'static>, &mut UnitState) -> T,
    ) -> T {
        struct Lent<'a>(&'a Cell<bool>);
        impl Drop for Lent<'_> {
            fn drop(&mut self) {
                self.0.set(false);
            }
        }
        assert!(
            !self.is_lent.replace(true),
            "a nested pass used this context"
        );
        let _lent = Lent(&self.is_lent);
        // SAFETY: See the module's comment.
        unsafe { work(&mut *self.interpreter.as_ptr(), &mut *self.state.as_ptr()) }
    }

    /// The result of the first pass that this one needs, as `print<NAME>` shows it.
    pub(crate) fn first_result_as_text(&self, unit: &dyn AnyUnit) -> String {
        let read = &self.reads[0];
        let heap = self
            .heap(read)
            .expect("a pass's needs are valid when it starts");
        let graph = self.with(|interpreter, _| interpreter.env.graph);
        // SAFETY: The heap is in that pass's slot.
        unsafe { graph[read.node].def.pass.renderer().text(heap, unit) }
    }

    #[inline]
    pub(super) fn read(&self, key: TypeId, name: Option<&str>) -> Option<&'static Read> {
        let mut matching = self.reads.iter().filter(|read| read.result == Some(key));
        matching.find(|read| !read.edge.is_sibling() && self.is_named(read, name))
    }

    /// Whether the pass at the end of `read` has this text, if one is given.
    #[inline]
    pub(super) fn is_named(&self, read: &Read, text: Option<&str>) -> bool {
        text.is_none_or(|text| {
            self.with(|interpreter, _| *interpreter.env.graph[read.node].def.text == *text)
        })
    }

    /// The state of the pass's unit. It must not be kept while the interpreter is lent.
    pub(super) fn state(&self) -> &UnitState {
        assert!(!self.is_lent.get(), "a nested pass used this context");
        // SAFETY: Only this thread reaches the state, and only through this context.
        unsafe { self.state.as_ref() }
    }

    /// Whether this transform has changed a child whose results have not been dropped since.
    pub(super) fn has_touched(&self) -> bool {
        (self.effects.get()).is_some_and(|effects| !effects.outdated.borrow().is_empty())
    }

    /// Notes where the unit of this pass is.
    #[inline]
    pub(super) fn of_unit(&mut self, unit: &dyn AnyUnit) -> &mut Self {
        self.unit = std::ptr::from_ref(unit).addr();
        self
    }

    /// The heap of a needed result of this very unit.
    #[inline(always)]
    fn own_heap(&self, key: TypeId) -> Option<&Heap> {
        let read = self.reads.iter().find(|read| read.own_result == key)?;
        // SAFETY: Only this thread reaches the state, and no result that this pass needs is
        // dropped while the context is borrowed.
        unsafe { self.state.as_ref() }.results.heap(read.slot)
    }

    #[inline(never)]
    fn other_heap(&self, key: TypeId, name: &str) -> Result<&Heap> {
        self.needed(self.read(key, None), name)
    }

    /// The heap at the end of `read`, in this unit or one above.
    #[inline]
    fn heap(&self, read: &Read) -> Option<&Heap> {
        let above = self.above;
        if read.place == Place::Above {
            self.note(read, None);
        }
        let heap = self.with(|interpreter, state| {
            let node = &interpreter.env.graph[read.node];
            match read.place {
                Place::Own => state.result(above.and_then(|parent| parent.relations), node),
                Place::Above => above?.result(interpreter.env.graph, node),
                Place::Below | Place::Elsewhere => None,
            }
            .map(NonNull::from)
        });
        // SAFETY: Heaps are boxed, and none is dropped while the context is borrowed.
        heap.map(|heap| unsafe { heap.as_ref() })
    }

    #[inline]
    fn needed(&self, read: Option<&Read>, name: &str) -> Result<&Heap> {
        // Whether a result that is only may-needed happens to be there must not matter.
        let sure = read.filter(|read| read.edge.is_eager() || read.place != Place::Own);
        sure.and_then(|read| self.heap(read))
            .ok_or_else(|| self.unavailable(read, name))
    }

    #[cold]
    fn unavailable(&self, read: Option<&Read>, name: &str) -> Error {
        let Some(read) = read else {
            return Error::of(
                ErrorKind::Undeclared,
                format!("it reads `{name}`, but declares no edge to it"),
            );
        };
        if read.place == Place::Above {
            let message = format!("it asks for `{name}`, which needs a form that does not hold");
            return Error::of(ErrorKind::MissingForm, message);
        }
        let message =
            format!("`{name}` is not sure to be valid here, so ask with `query`, and not `get`");
        Error::of(ErrorKind::Undeclared, message)
    }

    fn demanded<U: Unit>(&self, read: Option<&Read>, name: &str, unit: &U) -> Result<&Heap> {
        let (Some(read), Some(asker)) = (read, self.node) else {
            return Err(self.unavailable(None, name));
        };
        let (id, above) = (unit.id(), self.above);
        let is_own = read.place == Place::Own
            && (std::ptr::from_ref(unit).addr() == self.unit
                || self.child_kind(TypeId::of::<U>()).is_none());
        let is_child = !is_own && self.child_kind(TypeId::of::<U>()).is_some();
        if is_own && read.node == asker.id {
            return Err(Error::of(ErrorKind::Cycle, "it asks for its own result"));
        }
        let has_changed = |effects: &Effects| {
            !effects.by_bodies.is_empty()
                || effects.touched.as_ref().is_some_and(|ids| !ids.is_empty())
        };
        let reads_siblings = || {
            let graph = self.with(|interpreter, _| interpreter.env.graph);
            (graph[read.node].inputs.facts.iter()).any(|&fact| graph[fact].kind == read.kind)
        };
        if is_child && self.effects.get().is_some_and(|it| has_changed(it)) && reads_siblings() {
            return Err(Error::new(format!(
                "it asks for `{name}` after changing a child, but that result depends on other children, \
                 and only a walk brings it up to date; ask first, or run on each child in `bottom-up(...)`"
            )));
        }
        if let Some(effects) = self.effects.get()
            && is_child
            && effects
                .outdated
                .borrow_mut()
                .remove(&(TypeId::of::<U>(), id))
        {
            // `touched` took `&mut self`, so no result of this child is still borrowed.
            let change = Preserved::new(asker, Change::AsDeclared, &effects.preserved);
            self.with(|interpreter, state| {
                let child = state
                    .children
                    .list_mut(read.kind)
                    .states
                    .entry(read.kind, unit);
                (interpreter.invalidator()).child_touched(child, change, &effects.blamed(asker));
            });
        }
        let heap = self.with(|interpreter, state| {
            let graph = interpreter.env.graph;
            let (node, cause) = (
                &graph[read.node],
                LazyCause::By(Cause::AskedBy, asker.name()),
            );
            let mut supply = |state: &mut UnitState, above: Option<&Ancestor<'_>>| {
                if node.is_analysis() {
                    let is_source = |other: &Node| {
                        other.id == node.id || node.inputs.sources.contains(other.id.index())
                    };
                    if is_child && node.inputs.is_tracked {
                        interpreter.verify(&is_source, unit, state, above)?;
                    }
                    interpreter.supply(node, cause, unit, state, above)?;
                    interpreter.count_reading(node.slot, state);
                }
                Ok::<_, Error>(
                    state
                        .result(above.and_then(|up| up.relations), node)
                        .map(NonNull::from),
                )
            };
            if is_child {
                let mut facts = node.inputs.facts.iter().map(|&fact| &graph[fact]);
                if node.kind != state.kind && state.doubts(node)
                    || !facts.all(|fact| state.has_settled(fact))
                {
                    return Err(super::relatives::unsettled());
                }
                let (parent, children) = state.split(read.kind, above);
                supply(children.entry(read.kind, unit), Some(&parent))
            } else if is_own && (id == state.id || above.is_none()) {
                supply(state, above)
            } else {
                Ok(None)
            }
        })?;
        let error =
            || format!("it can ask for `{name}` only of its own unit and that unit's children");
        // SAFETY: As in `heap`.
        Ok(unsafe { heap.ok_or_else(error)?.as_ref() })
    }

    /// The kind of the unit's children, if they are of this type.
    fn child_kind(&self, child: TypeId) -> Option<KindId> {
        self.with(|interpreter, state| {
            let graph = interpreter.env.graph;
            let mut kinds = graph[state.kind].children.iter().map(|child| child.kind);
            kinds.find(|&kind| graph[kind].unit.id == child)
        })
    }

    pub(super) fn effects(&self) -> &Effects {
        self.effects.get_or_init(Box::default)
    }

    fn effects_mut(&mut self) -> &mut Effects {
        self.effects();
        self.effects.get_mut().expect("they were just made")
    }
}

#[inline]
pub(super) fn key<P: Yields>() -> TypeId {
    result_key::<P>(P::IS_PRODUCER)
}

/// The [`Context`] of a pass `P` that leaves a result, with the heap for that result.
pub struct Scope<'h, P> {
    cx: &'h mut Context,
    heap: &'h Bump,
    pass: PhantomData<fn(P) -> P>,
}

impl<'h, P> Scope<'h, P> {
    #[inline]
    pub(crate) fn new(cx: &'h mut Context, heap: &'h Bump) -> Self {
        Self {
            cx,
            heap,
            pass: PhantomData,
        }
    }

    /// The heap that the result lives in. Values in it are not dropped, other than the result.
    #[inline]
    pub fn heap(&self) -> &'h Bump {
        self.heap
    }

    /// The result of `L`, for as long as this pass's own. It needs `borrows: [L]` in
    /// [`register!`](crate::register).
    pub fn borrow<L: Yields>(&self) -> Result<&'h L::Value<'h>>
    where
        P: Borrows<L>,
    {
        let lends =
            |read: &&Read| read.result == Some(key::<L>()) && read.edge == crate::Edge::Borrows;
        let heap = self.cx.needed(self.cx.reads.iter().find(lends), L::NAME)?;
        // SAFETY: The type is as in `get`. Along this edge, the lender's heap is freed only after
        // the borrower's.
        Ok(unsafe { heap.value() })
    }
}

impl<P> Deref for Scope<'_, P> {
    type Target = Context;
    #[inline]
    fn deref(&self) -> &Context {
        self.cx
    }
}

impl<P> DerefMut for Scope<'_, P> {
    fn deref_mut(&mut self) -> &mut Context {
        self.cx
    }
}

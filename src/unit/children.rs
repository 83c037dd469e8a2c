//! The ways from a unit to the units nested in it.

use std::any::TypeId;
use std::marker::PhantomData;

use super::{AnyUnit, Children, Unit, UnitId, UnitType, cast, cast_mut};

impl<U: Unit> Children<U> {
    /// Children that passes go through one after the other.
    pub fn serial<C: Unit>(list: fn(&mut U) -> Vec<&mut C>) -> Self {
        Self::new::<C>(Access::Serial, move |parent| {
            Box::new(Serial(list(cast_mut(parent))))
        })
    }

    /// Children that may run on several threads at once.
    pub fn parallel<C: Unit + Send>(list: fn(&mut U) -> Vec<&mut C>) -> Self {
        Self::new::<C>(Access::Parallel, move |parent| {
            Box::new(Parallel(list(cast_mut(parent))))
        })
    }

    /// As [`parallel`](Self::parallel), for children that lie side by side. The manager then
    /// reaches one of them without listing all, which keeps the work after an edit small.
    pub fn slice<C: Unit + Send>(list: fn(&mut U) -> &mut [C]) -> Self {
        Self::new::<C>(Access::Parallel, move |parent| {
            Box::new(list(cast_mut(parent)))
        })
    }

    /// Children that are handles into something that the parent owns, such as the operations of one
    /// context or the loops of one function.
    ///
    /// One child exists at a time. `open` makes it, and may move that context into it; `close` puts
    /// the context back. If a pass has removed the child since `handles` listed it, `open` gives
    /// `None`.
    pub fn by_handle<C: Unit, H: 'static>(
        handles: fn(&U) -> Vec<H>,
        open: fn(&mut U, &H) -> Option<C>,
        close: fn(&mut U, C),
    ) -> Self {
        Self::new::<C>(Access::ByHandle, move |parent| {
            let parent = cast_mut(parent);
            Box::new(Handles {
                handles: handles(parent),
                parent,
                open,
                close,
            })
        })
    }

    /// These children, and then those of another type.
    #[must_use]
    pub fn and(mut self, others: Self) -> Self {
        self.links.extend(others.links);
        self
    }

    /// States which siblings a child of type `C` refers to: its *callees*. That makes the call graph
    /// of `bottom-up(...)` and [`needs_callees`](crate::Deps::needs_callees). An identity that no
    /// sibling has stands for something outside.
    ///
    /// # Panics
    /// If none of these children is of type `C`.
    #[must_use]
    pub fn referring<C: Unit>(mut self, callees: fn(&C) -> Vec<UnitId>) -> Self {
        let mut links = self.links.iter_mut();
        let link = links.find(|link| link.child.id == TypeId::of::<C>());
        let link = link.unwrap_or_else(|| panic!("no child of a {} is a {}", U::KIND, C::KIND));
        link.callees = Some(Box::new(move |unit| callees(cast(unit))));
        self
    }

    fn new<C: Unit>(
        access: Access,
        list: impl Fn(&mut dyn AnyUnit) -> Box<dyn UnitList + '_> + Send + Sync + 'static,
    ) -> Self {
        let link = Link {
            child: UnitType::of::<C>(),
            access,
            list: Box::new(list),
            callees: None,
        };
        Self {
            links: vec![link],
            parent: PhantomData,
        }
    }
}

/// The way to a unit's children of one type, without the parent's type.
#[expect(clippy::type_complexity, reason = "each is its constructor's closure")]
pub(crate) struct Link {
    pub(crate) child: UnitType,
    pub(crate) access: Access,
    pub(crate) list: Box<dyn Fn(&mut dyn AnyUnit) -> Box<dyn UnitList + '_> + Send + Sync>,
    pub(crate) callees: Option<Box<dyn Fn(&dyn AnyUnit) -> Vec<UnitId> + Send + Sync>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Serial,
    Parallel,
    ByHandle,
}

/// A unit's children of one type, by position.
pub(crate) trait UnitList {
    fn len(&self) -> usize;

    /// Lends `work` the child at `position`, unless there is none.
    fn lend(&mut self, position: usize, work: &mut dyn FnMut(&mut dyn AnyUnit));

    /// The children at these rising positions, if access is [parallel](Access::Parallel).
    fn pick(&mut self, _positions: &[u32]) -> Vec<&mut (dyn AnyUnit + Send)> {
        unreachable!("only parallel children go to other threads")
    }
}

impl dyn UnitList + '_ {
    /// What `work` makes of the child at `position`, unless there is none.
    pub(crate) fn with<T>(
        &mut self,
        position: usize,
        work: impl FnOnce(&mut dyn AnyUnit) -> T,
    ) -> Option<T> {
        let (mut work, mut result) = (Some(work), None);
        self.lend(position, &mut |unit| {
            result = work.take().map(|work| work(unit));
        });
        result
    }
}

/// The values at these rising positions.
pub(crate) fn pick<'v, T>(
    values: &'v mut [T],
    positions: &[u32],
) -> impl Iterator<Item = &'v mut T> {
    let (mut rest, mut next) = (values.iter_mut(), 0);
    positions.iter().map_while(move |&position| {
        let gap = position - std::mem::replace(&mut next, position + 1);
        rest.nth(gap as usize)
    })
}

struct Serial<'u, C>(Vec<&'u mut C>);

impl<C: Unit> UnitList for Serial<'_, C> {
    fn len(&self) -> usize {
        self.0.len()
    }
    fn lend(&mut self, position: usize, work: &mut dyn FnMut(&mut dyn AnyUnit)) {
        if let Some(child) = self.0.get_mut(position) {
            work(*child);
        }
    }
}

struct Parallel<'u, C>(Vec<&'u mut C>);

impl<C: Unit + Send> UnitList for Parallel<'_, C> {
    fn len(&self) -> usize {
        self.0.len()
    }
    fn lend(&mut self, position: usize, work: &mut dyn FnMut(&mut dyn AnyUnit)) {
        if let Some(child) = self.0.get_mut(position) {
            work(*child);
        }
    }
    fn pick(&mut self, positions: &[u32]) -> Vec<&mut (dyn AnyUnit + Send)> {
        (pick(&mut self.0, positions).map(|child| &mut **child as _)).collect()
    }
}

impl<C: Unit + Send> UnitList for &mut [C] {
    fn len(&self) -> usize {
        <[C]>::len(self)
    }
    fn lend(&mut self, position: usize, work: &mut dyn FnMut(&mut dyn AnyUnit)) {
        if let Some(child) = self.get_mut(position) {
            work(child);
        }
    }
    fn pick(&mut self, positions: &[u32]) -> Vec<&mut (dyn AnyUnit + Send)> {
        pick(self, positions).map(|child| child as _).collect()
    }
}

struct Handles<'u, U, C, H> {
    parent: &'u mut U,
    handles: Vec<H>,
    open: fn(&mut U, &H) -> Option<C>,
    close: fn(&mut U, C),
}

impl<U, C: Unit, H> UnitList for Handles<'_, U, C, H> {
    fn len(&self) -> usize {
        self.handles.len()
    }
    fn lend(&mut self, position: usize, work: &mut dyn FnMut(&mut dyn AnyUnit)) {
        let handle = self.handles.get(position);
        let Some(mut child) = handle.and_then(|handle| (self.open)(self.parent, handle)) else {
            return;
        };
        // The child may hold the whole IR, which a listener that panics must not take with it.
        let worked = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| work(&mut child)));
        (self.close)(self.parent, child);
        worked.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    }
}

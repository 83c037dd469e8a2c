//! Units: the pieces of IR that passes run on, and how they nest.

use std::any::{Any, TypeId};
use std::borrow::Cow;
use std::hash::{DefaultHasher, Hash, Hasher};

use crate::{Context, Result};

/// The piece of IR that a pass runs on: a module, a function, a phase. Only `KIND` is required.
///
/// A type from another crate needs a wrapper; see [`newtype!`](crate::newtype).
pub trait Unit: Sized + 'static {
    /// What pipelines call this kind of unit, as in `function(...)`.
    const KIND: &'static str;

    /// The properties that hold when a unit of this type is given to a manager, or made by a lowering.
    const PROPERTIES: &'static [&'static str] = &[];

    /// Its name in events and errors.
    fn name(&self) -> Cow<'_, str> {
        Self::KIND.into()
    }

    /// Its identity, which no sibling shares. By default it follows the name, so a renamed unit
    /// counts as a new one.
    fn id(&self) -> u64 {
        hash(&self.name())
    }

    /// How to reach the units nested in this one. They are all of one type, which is not that of
    /// any unit above them.
    fn children() -> Option<Children<Self>> {
        None
    }

    /// Its text, children included, for dumps, diffs and checks of claims.
    fn print(&self) -> Option<String> {
        None
    }

    /// Checks that it is well formed, for a driver that verifies between passes.
    fn verify(&self) -> Result<()> {
        Ok(())
    }

    /// A hash of all that a pass could change, children included. It confirms what
    /// [unreliable](crate::Deps::unreliable) passes say.
    fn fingerprint(&self) -> Option<u64> {
        self.print().map(|text| hash(&text))
    }

    /// The memory that it holds, for the event that frees it once it is lowered.
    fn bytes(&self) -> usize {
        size_of::<Self>()
    }

    /// How much code it holds, children included, such as its number of instructions. With
    /// [timing](crate::Manager::set_timing), it is asked round each transform, so it should be quick.
    fn size(&self) -> Option<u64> {
        None
    }

    /// Keeps a foreign cache of analyses, such as LLVM's, in step with the manager.
    fn notify(&mut self, _notice: Notice, _cx: &Context) -> Result<()> {
        Ok(())
    }
}

/// What [`Unit::notify`] is told.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Notice {
    /// A group of passes is about to go through this unit's children.
    WalkStarts,
    /// The group is done with this unit, which is one of those children.
    Visited,
    /// The group has gone through this unit's children.
    WalkEnds,
    /// A pass that does not [use the foreign cache](crate::Deps::uses_foreign) changed this unit.
    Changed,
    /// No later step can reach this unit's foreign cache, so it should be freed.
    Unreachable,
}

fn hash(text: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    hasher.finish()
}

/// The way from a unit of type `U` to the units nested in it.
pub struct Children<U> {
    link: Link,
    parent: std::marker::PhantomData<fn(U)>,
}

impl<U: Unit> Children<U> {
    /// Children that passes go through one after the other.
    pub fn serial<C: Unit>(list: fn(&mut U) -> Vec<&mut C>) -> Self {
        Self::new::<C>(Lister::Serial(Box::new(move |parent| {
            list(cast_mut(parent))
                .into_iter()
                .map(|child| child as _)
                .collect()
        })))
    }

    /// Children that may run on several threads at once.
    pub fn parallel<C: Unit + Send>(list: fn(&mut U) -> Vec<&mut C>) -> Self {
        Self::new::<C>(Lister::Parallel(Box::new(move |parent| {
            list(cast_mut(parent))
                .into_iter()
                .map(|child| child as _)
                .collect()
        })))
    }

    fn new<C: Unit>(list: Lister) -> Self {
        Self {
            link: Link {
                child: UnitType::of::<C>(),
                list,
            },
            parent: std::marker::PhantomData,
        }
    }
}

/// A unit of any type, as instruments and drivers see it.
#[derive(Clone, Copy)]
pub struct UnitRef<'a>(pub(crate) &'a dyn AnyUnit);

impl<'a> UnitRef<'a> {
    /// Hides the type of `unit`.
    pub fn new<U: Unit>(unit: &'a U) -> Self {
        Self(unit)
    }

    /// The unit, if its type is `U`.
    pub fn downcast<U: Unit>(self) -> Option<&'a U> {
        (self.0 as &dyn Any).downcast_ref()
    }

    /// See [`Unit::KIND`].
    pub fn kind(self) -> &'static str {
        self.0.unit_type().name
    }

    /// See [`Unit::name`].
    pub fn name(self) -> Cow<'a, str> {
        self.0.unit_name()
    }

    /// See [`Unit::print`].
    pub fn print(self) -> Option<String> {
        self.0.unit_text()
    }

    /// See [`Unit::verify`].
    pub fn verify(self) -> Result<()> {
        self.0.verify_unit()
    }

    /// Whether units of its kind have [children](Unit::children).
    pub fn has_children(self) -> bool {
        (self.0.unit_type().link)().is_some()
    }

    /// See [`Unit::fingerprint`].
    pub fn fingerprint(self) -> Option<u64> {
        self.0.unit_fingerprint()
    }

    /// See [`Unit::size`].
    pub fn size(self) -> Option<u64> {
        self.0.unit_size()
    }
}

/// [`Unit`], usable as a trait object.
pub(crate) trait AnyUnit: Any {
    fn unit_type(&self) -> UnitType;
    fn unit_name(&self) -> Cow<'_, str>;
    fn unit_id(&self) -> u64;
    fn unit_text(&self) -> Option<String>;
    fn verify_unit(&self) -> Result<()>;
    fn unit_fingerprint(&self) -> Option<u64>;
    fn unit_bytes(&self) -> usize;
    fn unit_size(&self) -> Option<u64>;
    fn notify_unit(&mut self, notice: Notice, cx: &Context) -> Result<()>;
}

impl<U: Unit> AnyUnit for U {
    fn unit_type(&self) -> UnitType {
        UnitType::of::<U>()
    }
    fn unit_name(&self) -> Cow<'_, str> {
        self.name()
    }
    fn unit_id(&self) -> u64 {
        self.id()
    }
    fn unit_text(&self) -> Option<String> {
        self.print()
    }
    fn verify_unit(&self) -> Result<()> {
        self.verify()
    }
    fn unit_fingerprint(&self) -> Option<u64> {
        self.fingerprint()
    }
    fn unit_size(&self) -> Option<u64> {
        self.size()
    }
    fn unit_bytes(&self) -> usize {
        self.bytes()
    }
    fn notify_unit(&mut self, notice: Notice, cx: &Context) -> Result<()> {
        self.notify(notice, cx)
    }
}

const PLANNED: &str = "the plan gives each pass its own kind of unit";

#[inline]
pub(crate) fn cast<U: Unit>(unit: &dyn AnyUnit) -> &U {
    (unit as &dyn Any).downcast_ref().expect(PLANNED)
}

#[inline]
pub(crate) fn cast_mut<U: Unit>(unit: &mut dyn AnyUnit) -> &mut U {
    (unit as &mut dyn Any).downcast_mut().expect(PLANNED)
}

/// As [`cast`], without the virtual call that checks the type.
///
/// # Safety
/// The unit must be a `U`.
#[inline]
pub(crate) unsafe fn cast_unchecked<U: Unit>(unit: &dyn AnyUnit) -> &U {
    debug_assert!(unit.unit_type().id == TypeId::of::<U>());
    // SAFETY: The caller vouches for the type.
    unsafe { &*std::ptr::from_ref(unit).cast() }
}

/// # Safety
/// As for [`cast_unchecked`].
#[inline]
pub(crate) unsafe fn cast_mut_unchecked<U: Unit>(unit: &mut dyn AnyUnit) -> &mut U {
    debug_assert!(unit.unit_type().id == TypeId::of::<U>());
    // SAFETY: The caller vouches for the type.
    unsafe { &mut *std::ptr::from_mut(unit).cast() }
}

/// What is known of a type of unit without a value of it.
#[derive(Clone, Copy)]
pub(crate) struct UnitType {
    pub(crate) id: TypeId,
    pub(crate) name: &'static str,
    pub(crate) properties: &'static [&'static str],
    pub(crate) link: fn() -> Option<Link>,
}

impl UnitType {
    pub(crate) fn of<U: Unit>() -> Self {
        Self {
            id: TypeId::of::<U>(),
            name: U::KIND,
            properties: U::PROPERTIES,
            link: || U::children().map(|children| children.link),
        }
    }
}

/// [`Children`] without the parent's type.
pub(crate) struct Link {
    pub(crate) child: UnitType,
    pub(crate) list: Lister,
}

type ListFn<Child> = dyn Fn(&mut dyn AnyUnit) -> Vec<&mut Child> + Send + Sync;

pub(crate) enum Lister {
    Serial(Box<ListFn<dyn AnyUnit>>),
    Parallel(Box<ListFn<dyn AnyUnit + Send>>),
}

impl Lister {
    pub(crate) fn list<'u>(&self, parent: &'u mut dyn AnyUnit) -> Vec<&'u mut dyn AnyUnit> {
        match self {
            Self::Serial(list) => list(parent),
            Self::Parallel(list) => list(parent).into_iter().map(|child| child as _).collect(),
        }
    }
}

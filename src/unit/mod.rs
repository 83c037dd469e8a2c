//! Units: the pieces of IR that passes run on, and how they nest.

mod children;

use std::any::{Any, TypeId};
use std::borrow::Cow;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::marker::PhantomData;

pub(crate) use children::{Access, Link, UnitList, pick};

use crate::{Context, Error, Result};

/// The way from a unit of type `U` to the units nested in it.
pub struct Children<U> {
    links: Vec<Link>,
    parent: PhantomData<fn(U)>,
}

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

    /// How to reach the units nested in this one. They may be of several types, this one among them.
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

    /// All that a pass can read or change through this unit, children included, as bytes. With it and
    /// [`restore`](Self::restore), a manager that has a [`Cache`](crate::Cache) stores what a walk of
    /// [pure](crate::Deps::pure) passes does to the unit.
    fn save(&self) -> Option<Vec<u8>> {
        None
    }

    /// Makes it the unit that `saved` came from. That unit was once as this one is now.
    fn restore(&mut self, _saved: &[u8]) -> Result<()> {
        Err("it can be saved, but not restored".into())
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

/// The [identity](Unit::id) of a unit among its siblings.
///
/// It is made from a name if the unit's type leaves `id` as it is, and otherwise from that number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct UnitId(pub(crate) u64);

impl From<u64> for UnitId {
    fn from(id: u64) -> Self {
        Self(id)
    }
}

impl From<&str> for UnitId {
    fn from(name: &str) -> Self {
        Self(hash(name))
    }
}

impl From<&String> for UnitId {
    fn from(name: &String) -> Self {
        Self(hash(name))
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
        !(self.0.unit_type().links)().is_empty()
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
    fn save_unit(&self) -> Option<Vec<u8>>;
    fn restore_unit(&mut self, saved: &[u8]) -> Result<()>;
    /// A panic becomes an error.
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
    fn save_unit(&self) -> Option<Vec<u8>> {
        self.save()
    }
    fn restore_unit(&mut self, saved: &[u8]) -> Result<()> {
        self.restore(saved)
    }
    fn unit_bytes(&self) -> usize {
        self.bytes()
    }
    fn notify_unit(&mut self, notice: Notice, cx: &Context) -> Result<()> {
        Error::catching(|| self.notify(notice, cx))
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
    pub(crate) links: fn() -> Vec<Link>,
}

impl UnitType {
    pub(crate) fn of<U: Unit>() -> Self {
        Self {
            id: TypeId::of::<U>(),
            name: U::KIND,
            properties: U::PROPERTIES,
            links: || U::children().map_or_else(Vec::new, |children| children.links),
        }
    }
}

//! Registration: how a pass, or a provider of passes, makes itself known to the whole program.

use std::sync::LazyLock;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    Definition, Element, Error, ErrorKind, Params, Pipeline, Result, Role, Shared, Unit, UnitRef,
};

/// Registers a pass, so that pipelines can name it and other passes can declare edges to it.
///
/// ```text
/// register!(KIND Type, "name", "Description" [, new: CONSTRUCTOR] [, borrows: [Other, ...]]);
/// ```
///
/// `KIND` is `analysis`, `transform`, `producer`, `lowering` or `composite`, after the trait that
/// `Type` implements. `CONSTRUCTOR` is a `fn(&mut Params) -> Result<Type>`; a type without fields
/// needs none. `borrows` lists the passes into whose heaps an analysis's result points.
#[macro_export]
macro_rules! register {
    ($kind:ident $pass:ty, $name:expr, $description:expr
     $(, new: $new:expr)? $(, borrows: [$($lender:ty),* $(,)?])? $(,)?) => {
        impl $crate::Registered for $pass {
            const NAME: &'static str = $name;
            fn define(_params: &mut $crate::Params) -> $crate::Result<$crate::Definition> {
                let pass: Self = $crate::register!(@new _params $($new)?);
                let definition = $crate::register!(@define $kind $name, pass).described($description);
                Ok(definition $($(.borrowing::<$lender>())*)?)
            }
        }
        $($(impl $crate::Borrows<$lender> for $pass {})*)?
        $crate::register!(@kind $kind $pass, $name, $description);
    };
    (@define lowering $name:expr, $pass:ident) => {{
        #[allow(unused_imports, reason = "only one of them applies")]
        use $crate::__private::{Sendable as _, Unsendable as _};
        (&$crate::__private::Probe::<Self>(::std::marker::PhantomData)).define($name, $pass)
    }};
    (@define $kind:ident $name:expr, $pass:ident) => { $crate::Definition::$kind($name, $pass) };
    (@new $params:ident) => { Self {} };
    (@new $params:ident $new:expr) => {{
        let new: fn(&mut $crate::Params) -> $crate::Result<Self> = $new;
        new($params)?
    }};
    (@kind analysis $pass:ty, $($rest:tt)*) => {
        $crate::register!(@yields Analysis $pass);
        $crate::register!(@submit Analysis Analysis::Unit $pass, $($rest)*);
    };
    (@kind producer $pass:ty, $($rest:tt)*) => {
        $crate::register!(@yields Producer $pass);
        $crate::register!(@submit Transform Producer::Unit $pass, $($rest)*);
    };
    (@kind transform $($rest:tt)*) => {
        $crate::register!(@submit Transform Transform::Unit $($rest)*);
    };
    (@kind lowering $($rest:tt)*) => {
        $crate::register!(@submit Lowering Lowering::From $($rest)*);
    };
    (@kind composite $($rest:tt)*) => {
        $crate::register!(@submit Pipeline Composite::Unit $($rest)*);
    };
    (@is_producer Analysis) => { false };
    (@is_producer Producer) => { true };
    (@yields $trait:ident $pass:ty) => {
        // SAFETY: The types are the pass's own, and `shorten` compiles as the identity.
        unsafe impl $crate::Yields for $pass {
            const IS_PRODUCER: bool = $crate::register!(@is_producer $trait);
            type On = <$pass as $crate::$trait>::Unit;
            type Value<'h> = <$pass as $crate::$trait>::Output<'h>;
            fn shorten<'a, 'h: 'a>(value: &'a Self::Value<'h>) -> &'a Self::Value<'a> {
                value
            }
        }
    };
    (@submit $role:ident $trait:ident::$unit:ident $pass:ty, $name:expr, $description:expr) => {
        $crate::__private::inventory::submit! {
            $crate::__private::Registration {
                name: $name,
                description: $description,
                role: $crate::Role::$role,
                level: <<$pass as $crate::$trait>::$unit as $crate::Unit>::KIND,
                define: <$pass as $crate::Registered>::define,
            }
        }
    };
}

/// Registers a [`Provider`], given as a constant expression, under a name for its family.
#[macro_export]
macro_rules! register_provider {
    ($provider:expr, $name:expr $(,)?) => {
        $crate::__private::inventory::submit! {
            $crate::__private::ProviderEntry { name: $name, provider: &$provider }
        }
    };
}

/// A pass that [`register!`] has named.
pub trait Registered: 'static {
    /// Its name in pipelines.
    const NAME: &'static str;

    #[doc(hidden)]
    fn define(params: &mut Params) -> Result<Definition>;
}

/// A registered pass that leaves a result. [`register!`] implements this.
///
/// # Safety
/// `Value` must be the pass's `Output`, and covariant in its lifetime.
pub unsafe trait Yields: Registered {
    /// Whether `Value` is the pass's output as a producer, and not as an analysis.
    #[doc(hidden)]
    const IS_PRODUCER: bool = false;
    /// The pass's unit.
    type On: Unit;
    /// The pass's result.
    type Value<'h>;

    /// Proves covariance, without which a reader could store a short-lived pointer in the result.
    #[doc(hidden)]
    fn shorten<'a, 'h: 'a>(value: &'a Self::Value<'h>) -> &'a Self::Value<'a>;
}

/// An analysis whose result may point into the heap of `P`. [`register!`] implements this.
#[diagnostic::on_unimplemented(note = "add `borrows: [{P}]` to the `register!` of `{Self}`")]
pub trait Borrows<P> {}

/// A source of passes that are known only at run time.
pub trait Provider: Sync {
    /// What it provides, for lists and suggestions.
    fn passes(&self) -> Vec<PassInfo>;

    /// The steps that `element` stands for, or `None` if it is not this provider's.
    ///
    /// It is asked each time that a pipeline is planned, about each element that is neither
    /// built in nor registered. Its objects last for that run, with `init` and `fini` around it.
    fn resolve(&self, element: &Element, lookup: &Lookup<'_>) -> Result<Option<Pipeline>>;
}

/// Where a [`Provider`] is asked about an element.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Lookup<'a> {
    /// The kind of unit of the enclosing group, or of the pass that declares the edge.
    pub level: &'a str,
    /// The manager's IR, unless it only plans.
    pub root: Option<UnitRef<'a>>,
    /// What the manager shares with its passes.
    pub shared: &'a Shared,
}

/// What is known of a pass without running it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PassInfo {
    /// Its name in pipelines.
    pub name: String,
    /// Its sort.
    pub role: Role,
    /// The kind of unit that it runs on.
    pub level: String,
    /// What it does; may be empty.
    pub description: String,
}

impl PassInfo {
    /// Describes a pass.
    pub fn new(name: &str, role: Role, level: &str, description: &str) -> Self {
        Self {
            name: name.into(),
            role,
            level: level.into(),
            description: description.into(),
        }
    }
}

/// Every pass in the program, provided ones included, sorted by name.
pub fn passes() -> Vec<PassInfo> {
    let registered = registrations().map(|r| PassInfo::new(r.name, r.role, r.level, r.description));
    let mut all: Vec<_> = registered
        .chain(providers().flat_map(Provider::passes))
        .collect();
    all.sort_by(|a, b| (&a.name, &a.level).cmp(&(&b.name, &b.level)));
    all
}

#[doc(hidden)]
pub struct Registration {
    pub name: &'static str,
    pub description: &'static str,
    pub role: Role,
    pub level: &'static str,
    pub define: fn(&mut Params) -> Result<Definition>,
}
inventory::collect!(Registration);

#[doc(hidden)]
pub struct ProviderEntry {
    pub name: &'static str,
    pub provider: &'static dyn Provider,
}
inventory::collect!(ProviderEntry);

pub(crate) fn registrations() -> impl Iterator<Item = &'static Registration> {
    inventory::iter::<Registration>.into_iter()
}

/// The providers in order of name, since link order must decide nothing.
pub(crate) fn providers() -> impl Iterator<Item = &'static dyn Provider> {
    static ENTRIES: LazyLock<Vec<&ProviderEntry>> = LazyLock::new(|| {
        let mut entries = Vec::from_iter(inventory::iter::<ProviderEntry>);
        entries.sort_by_key(|entry| entry.name);
        entries
    });
    ENTRIES.iter().map(|entry| entry.provider)
}

/// Whether a registered or provided pass, or a set that a registered pass is in, has this name.
pub(crate) fn knows(name: &str) -> bool {
    static NAMES: LazyLock<FxHashSet<String>> = LazyLock::new(|| {
        let sets = |entry: &Registration| {
            let element = Element::parse(entry.name).ok()?.pop()?;
            Some(Params::read(&element, entry.define).ok()?.deps().ok()?.sets)
        };
        let sets = registrations().filter_map(sets).flatten().map(String::from);
        sets.chain(passes().into_iter().map(|pass| pass.name))
            .collect()
    });
    NAMES.contains(name)
}

/// The pass registered as `name`.
pub(crate) fn find(name: &str) -> Result<Option<&'static Registration>> {
    static BY_NAME: LazyLock<FxHashMap<&str, Vec<&Registration>>> = LazyLock::new(|| {
        let mut by_name = FxHashMap::<_, Vec<_>>::default();
        registrations().for_each(|entry| by_name.entry(entry.name).or_default().push(entry));
        by_name
    });
    match BY_NAME.get(name).map(Vec::as_slice) {
        None => Ok(None),
        Some([only]) => Ok(Some(only)),
        Some(several) => {
            let message = format!("{} passes are registered as `{name}`", several.len());
            Err(Error::of(ErrorKind::Plan, message))
        }
    }
}

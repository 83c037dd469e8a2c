//! Pipelines as users give them: parsed from text, or built in code.

mod element;
mod parse;

use std::borrow::Cow;
use std::sync::Arc;

pub use element::Element;

use crate::pass::Target;
use crate::{Definition, Registered, Result, Unit};

/// The most rounds of a `fixpoint` that has no `max=N`.
pub(crate) const FIXPOINT_ROUNDS: usize = 100;

/// A series of runs, each of which enables one pass and so what it needs.
///
/// | text | meaning |
/// |---|---|
/// | `a,b<key=value;flag>` | `a`, then `b` with parameters |
/// | `function(a,b)` | both on one function, then on the next; any [kind](Unit::KIND) of unit works |
/// | `function<only=f;only=g>(a)` | on the named units only |
/// | `function<except=f;except=g>(a)` | on all units but the named ones |
/// | `fixpoint(a,b)`, `fixpoint<max=N>(a,b)` | repeat until nothing changes, for at most 100 or N rounds |
/// | `run(a,b)` | one run with both enabled, ordered by their edges and then by name |
/// | `print<a>` | print the result of `a` |
///
/// Spaces, line ends and semicolons also separate passes, and `#` starts a comment. Text may be
/// 16 MiB long and nest 64 deep.
#[derive(Clone, Default)]
pub struct Pipeline(pub(crate) Vec<Part>);

#[derive(Clone)]
pub(crate) enum Part {
    Text(Element),
    Type(Target),
    Defined(Arc<Definition>),
    Together(Pipeline),
    Each {
        level: &'static str,
        only: Vec<String>,
        body: Pipeline,
    },
    Ordered(Order, Pipeline),
    Fixpoint(Pipeline),
    Written {
        text: Arc<str>,
        body: Pipeline,
    },
}

/// The order in which a walk visits units.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    Listed,
    /// Callees before their callers.
    BottomUp,
    TopDown,
}

impl Order {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Listed => "",
            Self::BottomUp => "bottom-up",
            Self::TopDown => "top-down",
        }
    }
}

impl Pipeline {
    /// Reads pipeline text. Names are looked up later, when a manager plans it.
    pub fn parse(text: &str) -> Result<Self> {
        Ok(Element::parse(text)?.into_iter().collect())
    }

    /// A tuple of pass types, such as `(Parse, Lower)` or `(Fold,)`.
    pub fn of<P: Passes>() -> Self {
        P::pipeline()
    }

    /// This pipeline, and then `next`.
    #[must_use]
    pub fn then(mut self, next: impl Into<Self>) -> Self {
        self.0.extend(next.into().0);
        self
    }

    /// This pipeline, repeated until it changes nothing.
    #[must_use]
    pub fn fixpoint(self) -> Self {
        Self(vec![Part::Fixpoint(self)])
    }

    /// One run with all these passes enabled.
    #[must_use]
    pub fn together(self) -> Self {
        Self(vec![Part::Together(self)])
    }

    /// Runs this pipeline on callees before their callers, as `bottom-up(...)` does.
    #[must_use]
    pub fn bottom_up(self) -> Self {
        Self(vec![Part::Ordered(Order::BottomUp, self)])
    }

    /// Runs this pipeline on callers before their callees, as `top-down(...)` does.
    #[must_use]
    pub fn top_down(self) -> Self {
        Self(vec![Part::Ordered(Order::TopDown, self)])
    }

    /// This pipeline as a group of its own, on each unit of type `U` in turn.
    #[must_use]
    pub fn on_each<U: Unit>(self) -> Self {
        Self(vec![Part::Each {
            level: U::KIND,
            only: Vec::new(),
            body: self,
        }])
    }

    /// This pipeline on the units of type `U` that have these names.
    #[must_use]
    pub fn on_only<U: Unit>(self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        let only: Vec<String> = names.into_iter().map(Into::into).collect();
        if only.is_empty() {
            return Self::default();
        }
        Self(vec![Part::Each {
            level: U::KIND,
            only,
            body: self,
        }])
    }

    /// This pipeline, which a [plan](crate::Plan::text) prints as `text`. A provider's expansion
    /// uses it to print as the element that it came from.
    #[must_use]
    pub fn written(self, text: &str) -> Self {
        Self(vec![Part::Written {
            text: text.into(),
            body: self,
        }])
    }
}

impl From<Definition> for Pipeline {
    fn from(definition: Definition) -> Self {
        Self(vec![Part::Defined(definition.into())])
    }
}

impl From<Element> for Pipeline {
    fn from(element: Element) -> Self {
        Self(vec![Part::Text(element)])
    }
}

impl<P: Into<Pipeline>> FromIterator<P> for Pipeline {
    fn from_iter<I: IntoIterator<Item = P>>(parts: I) -> Self {
        let parts = parts.into_iter();
        let room = Vec::with_capacity(parts.size_hint().0);
        parts.fold(Self(room), Self::then)
    }
}

/// A [`Pipeline`], or text that parses as one.
pub trait ToPipeline {
    /// The pipeline.
    fn to_pipeline(&self) -> Result<Cow<'_, Pipeline>>;
}

impl ToPipeline for Pipeline {
    fn to_pipeline(&self) -> Result<Cow<'_, Pipeline>> {
        Ok(Cow::Borrowed(self))
    }
}

impl ToPipeline for str {
    fn to_pipeline(&self) -> Result<Cow<'_, Pipeline>> {
        Pipeline::parse(self).map(Cow::Owned)
    }
}

impl ToPipeline for String {
    fn to_pipeline(&self) -> Result<Cow<'_, Pipeline>> {
        self.as_str().to_pipeline()
    }
}

impl<T: ToPipeline + ?Sized> ToPipeline for &T {
    fn to_pipeline(&self) -> Result<Cow<'_, Pipeline>> {
        (**self).to_pipeline()
    }
}

/// A tuple of up to 16 registered passes.
pub trait Passes {
    #[doc(hidden)]
    fn pipeline() -> Pipeline;
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: Registered, $($rest: Registered),*> Passes for ($first, $($rest,)*) {
            fn pipeline() -> Pipeline {
                let targets = [Target::of::<$first>(), $(Target::of::<$rest>()),*];
                Pipeline(targets.into_iter().map(Part::Type).collect())
            }
        }
        tuples!($($rest)*);
    };
}
tuples!(A B C D E F G H I J K L M N O P);

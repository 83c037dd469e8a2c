//! A pass object with its name, and with its type hidden.

use std::any::TypeId;
use std::sync::Arc;

use crate::heap::Heap;
use crate::pass::Target;
use crate::unit::{AnyUnit, UnitType, cast, cast_mut, cast_mut_unchecked, cast_unchecked};
use crate::{
    Analysis, Composite, Context, Deps, Edge, Error, Lowering, Producer, Registered, Result, Role,
    Scope, Shared, Transform,
};

/// A pass object under a name. [`register!`](crate::register) makes these; so can a program whose
/// passes are known only at run time, for [`Manager::add`](crate::Manager::add) or as the answer of
/// a [`Provider`](crate::Provider).
#[derive(Clone)]
pub struct Definition {
    pub(crate) name: Arc<str>,
    pub(crate) text: Arc<str>,
    pub(crate) variant: u64,
    pub(crate) description: Arc<str>,
    pub(crate) role: Role,
    pub(crate) unit: UnitType,
    pub(crate) lowers_to: Option<UnitType>,
    /// Whether what it lowers to is `Send`.
    pub(crate) is_sendable: bool,
    /// The [`result_key`], if the pass leaves a result.
    pub(crate) result: Option<TypeId>,
    pub(crate) borrows: Vec<Target>,
    pub(crate) pass: Arc<dyn AnyPass>,
}

/// Identifies a type of pass in one role, and so the type of its result. The role counts because one
/// type can be an analysis and a producer, with results that differ only in their lifetimes.
#[inline]
pub(crate) fn result_key<P: 'static>(is_producer: bool) -> TypeId {
    match is_producer {
        true => TypeId::of::<AsProducer<P>>(),
        false => TypeId::of::<AsAnalysis<P>>(),
    }
}

impl Definition {
    /// An analysis.
    pub fn analysis<P: Analysis>(name: &str, pass: P) -> Self {
        let result = Some(result_key::<P>(false));
        Self {
            result,
            ..Self::new::<P::Unit>(name, Role::Analysis, AsAnalysis(pass))
        }
    }

    /// A transform.
    pub fn transform<P: Transform>(name: &str, pass: P) -> Self {
        Self::new::<P::Unit>(name, Role::Transform, AsTransform(pass))
    }

    /// A transform that leaves a result.
    pub fn producer<P: Producer>(name: &str, pass: P) -> Self {
        let result = Some(result_key::<P>(true));
        Self {
            result,
            ..Self::new::<P::Unit>(name, Role::Transform, AsProducer(pass))
        }
    }

    /// A lowering.
    pub fn lowering<P: Lowering>(name: &str, pass: P) -> Self {
        let lowers_to = Some(UnitType::of::<P::To>());
        Self {
            lowers_to,
            ..Self::new::<P::From>(name, Role::Lowering, AsLowering(pass))
        }
    }

    /// A lowering of nested units that may run on several threads at once.
    /// [`register!`](crate::register) chooses this wherever it can.
    pub fn parallel_lowering<P: Lowering<To: Send>>(name: &str, pass: P) -> Self {
        Self {
            is_sendable: true,
            ..Self::lowering(name, pass)
        }
    }

    /// A pipeline as a pass.
    pub fn composite<P: Composite>(name: &str, pass: P) -> Self {
        Self::new::<P::Unit>(name, Role::Pipeline, AsComposite(pass))
    }

    /// Sets what `list` and `graph` say of it.
    #[must_use]
    pub fn described(mut self, description: &str) -> Self {
        self.description = description.into();
        self
    }

    /// Sets the pipeline text that stands for it, which is its name by default. Definitions with
    /// the same text and kind of unit are one pass: they share edges, a form and idle records. They
    /// must therefore agree in their role and in the type of their result.
    #[must_use]
    pub fn written(mut self, text: &str) -> Self {
        self.text = text.into();
        self
    }

    /// Tells it apart from others of the same text, for settings that the text omits.
    #[must_use]
    pub fn variant(mut self, variant: u64) -> Self {
        self.variant = variant;
        self
    }

    #[doc(hidden)]
    #[must_use]
    pub fn borrowing<P: Registered>(mut self) -> Self {
        self.borrows.push(Target::of::<P>());
        self
    }

    /// All that the pass declares.
    pub(crate) fn deps(&self) -> Result<Deps> {
        let mut deps = Deps::default();
        for lender in &self.borrows {
            deps.edge(Edge::Borrows, lender.clone());
        }
        self.pass.declare(&mut deps)?;
        Ok(deps)
    }

    fn new<U: crate::Unit>(name: &str, role: Role, pass: impl AnyPass + 'static) -> Self {
        let name: Arc<str> = name.into();
        Self {
            text: name.clone(),
            name,
            variant: 0,
            description: Arc::default(),
            role,
            unit: UnitType::of::<U>(),
            lowers_to: None,
            is_sendable: false,
            result: None,
            borrows: Vec::new(),
            pass: Arc::new(pass),
        }
    }
}

/// Lets [`register!`](crate::register) learn whether a lowering makes a unit that is `Send`. Method
/// lookup prefers [`Sendable`], and falls back on [`Unsendable`], whose receiver is a reference more.
#[doc(hidden)]
pub struct Probe<P>(pub std::marker::PhantomData<P>);

#[doc(hidden)]
pub trait Sendable<P> {
    fn define(&self, name: &str, pass: P) -> Definition;
}

impl<P: Lowering<To: Send>> Sendable<P> for Probe<P> {
    fn define(&self, name: &str, pass: P) -> Definition {
        Definition::parallel_lowering(name, pass)
    }
}

#[doc(hidden)]
pub trait Unsendable<P> {
    fn define(&self, name: &str, pass: P) -> Definition;
}

impl<P: Lowering> Unsendable<P> for &Probe<P> {
    fn define(&self, name: &str, pass: P) -> Definition {
        Definition::lowering(name, pass)
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Hook {
    Init,
    PreRun,
    PostRun,
    Fini,
}

/// What a transform did to its unit.
// A whole word, since a byte is written alone and then moved with its `Result` in words, and that
// stall costs as much as the rest of an empty run.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(usize)]
pub(crate) enum Change {
    Unchanged,
    /// It reported a change that the unit's fingerprint does not show. Results stay valid, but the
    /// pass is not known to be idle.
    Invisible,
    /// Only the pipelines that it ran on its unit's children changed something.
    ByBody,
    /// What it preserves stays valid.
    AsDeclared,
    /// It failed, or did not know of its own change, so nothing stays valid.
    Unknown,
}

impl Change {
    #[inline]
    pub(crate) fn reported(changed: bool) -> Self {
        match changed {
            true => Self::AsDeclared,
            false => Self::Unchanged,
        }
    }

    /// Whether the unit differs now.
    #[inline]
    pub(crate) fn is_visible(self) -> bool {
        !matches!(self, Self::Unchanged | Self::Invisible)
    }
}

const WRONG_ROLE: &str = "the plan runs each pass in its own role";

/// Any kind of pass, as a trait object. Each kind has only its own way to run.
///
/// `analyze` and `transform` catch the pass's panics themselves. That costs nothing there, whereas
/// catching them around the virtual call would force the result through memory.
pub(crate) trait AnyPass: Send + Sync {
    fn declare(&self, deps: &mut Deps) -> Result<()>;
    fn hook(&self, hook: Hook, cx: &Context) -> Result<()>;

    /// # Safety
    /// The unit must be of the pass's type. The heap must be empty, and must be recycled before
    /// those that the pass borrows.
    unsafe fn analyze(&self, _: &dyn AnyUnit, _: &mut Context, _: &mut Heap) -> Result<()> {
        unreachable!("{WRONG_ROLE}")
    }
    /// Fills the heap with the analysis's start value, and says whether it has one.
    ///
    /// # Safety
    /// The heap must be empty.
    unsafe fn start(&self, _: &dyn AnyUnit, _: &mut Heap) -> bool {
        unreachable!("{WRONG_ROLE}")
    }
    /// A producer leaves its result with the context.
    ///
    /// # Safety
    /// The unit must be of the pass's type.
    unsafe fn transform(&self, _: &mut dyn AnyUnit, _: &mut Context) -> Result<Change> {
        unreachable!("{WRONG_ROLE}")
    }
    fn lower(&self, _: &mut dyn AnyUnit, _: &mut Context) -> Result<Box<dyn AnyUnit>> {
        unreachable!("{WRONG_ROLE}")
    }
    fn share(&self, _: &dyn AnyUnit, _: &mut Shared, _: &Context) -> Result<()> {
        unreachable!("{WRONG_ROLE}")
    }
    fn renderer(&self) -> &dyn Renderer {
        unreachable!("{WRONG_ROLE}")
    }
}

/// Reads a pass's result without knowing its type.
///
/// Every method is unsafe for one reason: each heap must hold a result of this very pass.
pub(crate) trait Renderer {
    unsafe fn text(&self, heap: &Heap, unit: &dyn AnyUnit) -> String;
    unsafe fn json(&self, heap: &Heap, unit: &dyn AnyUnit) -> Option<String>;
    unsafe fn save(&self, heap: &Heap) -> Vec<u8>;
    unsafe fn same(&self, _kept: &Heap, _fresh: &Heap) -> bool {
        unreachable!("only an analysis can be run again to compare")
    }
}

macro_rules! forward_hooks {
    () => {
        fn hook(&self, hook: Hook, cx: &Context) -> Result<()> {
            match hook {
                Hook::Init => self.0.init(cx),
                Hook::PreRun => self.0.pre_run(cx),
                Hook::PostRun => self.0.post_run(cx),
                Hook::Fini => self.0.fini(cx),
            }
        }
    };
    (and declare) => {
        forward_hooks!();
        fn declare(&self, deps: &mut Deps) -> Result<()> {
            self.0.declare(deps);
            Ok(())
        }
    };
}

// The methods that get a result are generic in its lifetime, so they can neither keep it nor put
// anything shorter-lived into it, whatever its variance.
macro_rules! forward_rendering {
    () => {
        unsafe fn text(&self, heap: &Heap, unit: &dyn AnyUnit) -> String {
            // SAFETY: The caller passes this pass's heap, which outlives the call.
            self.0.print(unsafe { heap.value() }, cast(unit))
        }
        unsafe fn json(&self, heap: &Heap, unit: &dyn AnyUnit) -> Option<String> {
            // SAFETY: As above.
            self.0.json(unsafe { heap.value() }, cast(unit))
        }
        unsafe fn save(&self, heap: &Heap) -> Vec<u8> {
            // SAFETY: As above.
            self.0.save(unsafe { heap.value() })
        }
    };
}

struct AsAnalysis<P>(P);

impl<P: Analysis> AsAnalysis<P> {
    /// # Safety
    /// As for [`Heap::fill`].
    #[inline(always)]
    unsafe fn fill(&self, heap: &mut Heap, output: P::Output<'_>) {
        let (owned_bytes, fingerprint) = (self.0.owned_bytes(&output), self.0.fingerprint(&output));
        heap.set_fingerprint(fingerprint);
        // SAFETY: Guaranteed by the caller.
        unsafe { heap.fill(output, owned_bytes) };
    }
}

impl<P: Analysis> AnyPass for AsAnalysis<P> {
    forward_hooks!(and declare);

    unsafe fn analyze(&self, unit: &dyn AnyUnit, cx: &mut Context, heap: &mut Heap) -> Result<()> {
        // SAFETY: The caller vouches for the type.
        let unit = unsafe { cast_unchecked(unit) };
        Error::catching(|| {
            // SAFETY: `run` is generic in the lifetime, so only its result can keep the arena.
            let output = self.0.run(unit, &Scope::new(cx, unsafe { heap.arena() }))?;
            // SAFETY: Its type lets it point only into this heap and those that it borrows, which the
            // caller keeps alive.
            unsafe { self.fill(heap, output) };
            Ok(())
        })
    }

    unsafe fn start(&self, unit: &dyn AnyUnit, heap: &mut Heap) -> bool {
        // SAFETY: `start` is generic in the lifetime, so only its result can keep the arena.
        let output = self.0.start(cast(unit), unsafe { heap.arena() });
        // SAFETY: Its type lets it point only into this heap.
        (output.map(|output| unsafe { self.fill(heap, output) })).is_some()
    }

    fn renderer(&self) -> &dyn Renderer {
        self
    }
}

impl<P: Analysis> Renderer for AsAnalysis<P> {
    forward_rendering!();

    unsafe fn same(&self, kept: &Heap, fresh: &Heap) -> bool {
        // SAFETY: The caller passes two heaps of this pass, which outlive the call.
        unsafe { self.0.same(kept.value(), fresh.value()) }
    }
}

struct AsTransform<P>(P);

impl<P: Transform> AnyPass for AsTransform<P> {
    forward_hooks!(and declare);

    unsafe fn transform(&self, unit: &mut dyn AnyUnit, cx: &mut Context) -> Result<Change> {
        // SAFETY: The caller vouches for the type.
        let unit = unsafe { cast_mut_unchecked(unit) };
        Error::catching(|| self.0.run(unit, cx).map(Change::reported))
    }
}

struct AsProducer<P>(P);

impl<P: Producer> AnyPass for AsProducer<P> {
    forward_hooks!(and declare);

    unsafe fn transform(&self, unit: &mut dyn AnyUnit, cx: &mut Context) -> Result<Change> {
        Error::catching(|| {
            let mut heap = cx.take_heap();
            // SAFETY: `run` is generic in the lifetime, so only its result can keep the arena.
            let mut scope = Scope::new(cx, unsafe { heap.arena() });
            let (changed, output) = self.0.run(cast_mut(unit), &mut scope)?;
            let owned_bytes = self.0.owned_bytes(&output);
            heap.set_fingerprint(None);
            // SAFETY: Its type lets it point only into this heap, since a producer cannot borrow.
            unsafe { heap.fill(output, owned_bytes) };
            cx.leave_result(heap);
            Ok(Change::reported(changed))
        })
    }

    fn renderer(&self) -> &dyn Renderer {
        self
    }
}

impl<P: Producer> Renderer for AsProducer<P> {
    forward_rendering!();
}

struct AsLowering<P>(P);

impl<P: Lowering> AnyPass for AsLowering<P> {
    forward_hooks!(and declare);

    fn lower(&self, unit: &mut dyn AnyUnit, cx: &mut Context) -> Result<Box<dyn AnyUnit>> {
        Ok(Box::new(self.0.run(cast_mut(unit), cx)?))
    }
}

struct AsComposite<P>(P);

impl<P: Composite> AnyPass for AsComposite<P> {
    forward_hooks!();

    fn declare(&self, deps: &mut Deps) -> Result<()> {
        self.0.declare(deps);
        deps.bodies = vec![self.0.pipeline()?];
        Ok(())
    }

    fn share(&self, unit: &dyn AnyUnit, data: &mut Shared, cx: &Context) -> Result<()> {
        self.0.share(cast(unit), data, cx)
    }
}

//! The operations of `pliron` as units: modules in modules, functions, and loops in loops.
//!
//! An operation is only a handle into one context that owns everything. So a unit holds that context
//! while passes run on it, and gives it back to its parent afterwards. Nothing is copied or mirrored.

use std::borrow::Cow;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::marker::PhantomData;

use passdag::{Children, Error, Result, Span, Unit};
use pliron::builtin::op_interfaces::SymbolOpInterface;
use pliron::builtin::ops::{FuncOp, ModuleOp};
use pliron::context::{Context, Ptr};
use pliron::location::Location;
use pliron::op::{Op, op_cast};
use pliron::operation::{Operation, verify_operation};
use pliron::printable::Printable;

use crate::dialect::{RepeatOp, inside};

/// A module, which holds functions and other modules.
pub type Module = Nest<ModuleOp>;
/// A function, which holds loops.
pub type Func = Nest<FuncOp>;
/// A loop, which holds other loops.
pub type Loop = Nest<RepeatOp>;

/// An operation of type `O`, with the whole IR.
pub struct Nest<O> {
    pub op: Ptr<Operation>,
    /// It is `None` only while a child has it.
    ir: Option<Box<Ir>>,
    kind: PhantomData<O>,
}

/// All that the operations of one input share.
pub struct Ir {
    pub ctx: Context,
    /// What messages call the input.
    pub file: String,
}

/// A type of operation that is a kind of unit.
pub trait Kind: Op + Sized + 'static {
    const NAME: &str;

    fn children() -> Children<Nest<Self>>;
}

impl Kind for ModuleOp {
    const NAME: &str = "module";

    fn children() -> Children<Module> {
        nested::<Self, FuncOp>().and(nested::<Self, Self>())
    }
}

impl Kind for FuncOp {
    const NAME: &str = "func";

    fn children() -> Children<Func> {
        nested::<Self, RepeatOp>()
    }
}

impl Kind for RepeatOp {
    const NAME: &str = "loop";

    fn children() -> Children<Loop> {
        nested::<Self, Self>()
    }
}

/// The operations of type `C` that are directly in one of type `P`.
fn nested<P: Kind, C: Kind>() -> Children<Nest<P>> {
    Children::by_handle(
        |parent: &Nest<P>| {
            let mut all = inside(parent.op, parent.ctx());
            all.retain(|&op| Operation::is_op::<C>(op, parent.ctx()));
            all
        },
        |parent, &op| {
            // A pass may have erased it since it was listed.
            op.try_deref(parent.ctx()).ok()?;
            Some(Nest::<C>::new(op, parent.ir.take()?))
        },
        |parent, child| parent.ir = child.ir,
    )
}

impl<O: Kind> Unit for Nest<O> {
    const KIND: &str = O::NAME;

    fn name(&self) -> Cow<'_, str> {
        let op = Operation::get_op_dyn(self.op, self.ctx());
        match (op_cast::<dyn SymbolOpInterface>(&*op), self.span(self.op)) {
            (Some(symbol), _) => symbol.get_symbol_name(self.ctx()).to_string().into(),
            (None, Some(span)) => format!("line-{}", span.start().0).into(),
            (None, None) => O::NAME.into(),
        }
    }

    fn id(&self) -> u64 {
        BuildHasherDefault::<DefaultHasher>::new().hash_one(self.op)
    }

    fn children() -> Option<Children<Self>> {
        Some(O::children())
    }

    fn print(&self) -> Option<String> {
        Some(format!("{}\n", self.op.deref(self.ctx()).disp(self.ctx())))
    }

    fn verify(&self) -> Result<()> {
        verify_operation(self.op, self.ctx()).map_err(|error| Error::new(error.err))
    }
}

impl<O> Nest<O> {
    pub fn new(op: Ptr<Operation>, ir: Box<Ir>) -> Self {
        let (ir, kind) = (Some(ir), PhantomData);
        Self { op, ir, kind }
    }

    pub fn ctx(&self) -> &Context {
        &self.ir.as_ref().expect("no child is open").ctx
    }

    pub fn ctx_mut(&mut self) -> &mut Context {
        &mut self.ir.as_mut().expect("no child is open").ctx
    }

    /// Where `op` is in the input, unless a pass has made it.
    pub fn span(&self, op: Ptr<Operation>) -> Option<Span> {
        self.ir.as_ref()?.span(op.deref(self.ctx()).loc())
    }
}

impl Ir {
    /// `location` as the place of a diagnostic.
    pub fn span(&self, location: &Location) -> Option<Span> {
        let Location::SrcPos { pos, .. } = location else {
            return None;
        };
        let (line, column) = (
            usize::try_from(pos.line).ok()?,
            usize::try_from(pos.column).ok()?,
        );
        Some(Span::at(&self.file, line, column))
    }
}

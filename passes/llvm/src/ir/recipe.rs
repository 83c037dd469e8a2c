//! LLVM's pass objects, which can be called one at a time.

use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::error::Error;
use super::ffi::{self, NodeKind, Outcome, Text};
use super::function::Function;
use super::locks::GLOBALS;
use super::module::Module;
use super::observer::{IrUnit, Observer, observe};
use super::session::{Objects, Session};

/// A pipeline's text, and the tree of passes that LLVM builds for it.
///
/// The objects themselves hold a module's target machine and may point into the module. So each
/// module builds its own on first use, and keeps them while the recipe lives.
#[derive(Debug)]
pub struct Recipe {
    text: String,
    nodes: Vec<Node>,
    /// Whether no tool will look at these passes, and each runs once. They then declare only what
    /// decides the output, which halves the time to plan them.
    pub is_unwatched: AtomicBool,
}

/// One pass or walk of a [`Recipe`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    pub kind: NodeKind,
    /// How many nodes it lies inside.
    pub depth: u32,
    /// As LLVM prints it, with parameters.
    pub spelling: String,
    /// Whether it runs even on `optnone` functions.
    pub required: bool,
    /// For a walk over functions, whether each one's results are dropped after its visit.
    pub eagerly_invalidates: bool,
}

impl Recipe {
    /// Has LLVM build `text`, in `opt`'s syntax, for the target of `module`.
    pub fn expand(module: &Module, text: &str) -> Result<Arc<Self>, Error> {
        let objects = Objects::build(&module.session, text)?;
        let recipe = Arc::new(Self {
            text: text.to_owned(),
            nodes: objects.nodes(),
            is_unwatched: AtomicBool::new(false),
        });
        module.session.keep(&recipe, objects);
        Ok(recipe)
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The tree, in preorder.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The nodes directly inside `parent`, or else those at the top.
    pub fn children(&self, parent: Option<usize>) -> impl Iterator<Item = usize> {
        let (first, depth) = parent.map_or((0, 0), |at| (at + 1, self.nodes[at].depth + 1));
        (first..self.nodes.len())
            .take_while(move |&at| self.nodes[at].depth >= depth)
            .filter(move |&at| self.nodes[at].depth == depth)
    }

    /// Calls a module pass, or a walk over the call graph.
    pub fn run_on_module(
        self: &Arc<Self>,
        node: usize,
        module: &mut Module,
        observer: &mut dyn Observer,
    ) -> Result<Outcome, Error> {
        let call = AssertUnwindSafe(|| self.call(node, IrUnit::Module(module), observer));
        let outcome = catch_unwind(call);
        // The pass may have deleted functions, also if an observer panicked on the way.
        module.list_functions();
        outcome.unwrap_or_else(|panic| resume_unwind(panic))
    }

    /// Calls a function pass, or a walk over loops.
    pub fn run_on_function(
        self: &Arc<Self>,
        node: usize,
        function: &mut Function,
        observer: &mut dyn Observer,
    ) -> Result<Outcome, Error> {
        self.call(node, IrUnit::Function(function), observer)
    }

    /// Calls a `require<...>`, which changes nothing, on a function or else on the module.
    pub fn require(
        self: &Arc<Self>,
        unit: IrUnit<'_>,
        observer: &mut dyn Observer,
    ) -> Result<(), Error> {
        let node = self.nodes.len() - 1;
        assert!(self.nodes[node].spelling.starts_with("require<"));
        self.call(node, unit, observer).map(drop)
    }

    fn call(
        self: &Arc<Self>,
        node: usize,
        unit: IrUnit<'_>,
        observer: &mut dyn Observer,
    ) -> Result<Outcome, Error> {
        let (session, function) = (unit.session(), unit.function());
        match self.nodes[node].kind {
            NodeKind::ModulePass | NodeKind::CallGraph => assert!(function.is_none()),
            NodeKind::FunctionPass | NodeKind::Loops => assert!(function.is_some()),
            NodeKind::Functions | NodeKind::Nested => unreachable!("such a node has no object"),
        }
        session.require_valid()?;
        let (raw, objects) = (session.raw(), self.objects(session)?);
        let (outcome, message) = observe(unit, observer, |observer| {
            // SAFETY: the objects are this session's, and live as long as `self`. The node is a
            // pass over this kind of unit, and the function is alive.
            ffi::collect(|error| unsafe {
                match function {
                    Some(function) => ffi::passdag_run_on_function(
                        raw,
                        objects,
                        node,
                        function.raw(),
                        observer,
                        error,
                    ),
                    None => ffi::passdag_run_on_module(raw, objects, node, observer, error),
                }
            })
        });
        match outcome {
            Outcome::Failed => Err(Error::new(message)),
            _ => Ok(outcome),
        }
    }

    fn objects(self: &Arc<Self>, session: &Session) -> Result<*mut ffi::Pipeline, Error> {
        if let Some(kept) = session.kept(self) {
            return Ok(kept);
        }
        let objects = Objects::build(session, &self.text)?;
        // A thread's copy of a host's pipeline also has the last passes, which stay the host's.
        if !objects.nodes().starts_with(&self.nodes) {
            return Err(Error::new(format!(
                "`{}` was planned for another target, which builds it of other passes",
                self.text
            )));
        }
        let raw = objects.raw();
        session.keep(self, objects);
        Ok(raw)
    }
}

impl Objects {
    fn build(session: &Session, text: &str) -> Result<Self, Error> {
        let _globals = GLOBALS.read();
        let (objects, message) = ffi::collect(|error| {
            // SAFETY: the session is open, and the callers keep the objects in it or drop them.
            unsafe { Self::adopt(ffi::passdag_expand(session.raw(), Text::new(text), error)) }
        });
        objects.ok_or_else(|| Error::new(message))
    }

    fn nodes(&self) -> Vec<Node> {
        let mut nodes = Vec::new();
        let mut view = MaybeUninit::uninit();
        // SAFETY: the objects are alive, and the view is room for the answer.
        while unsafe { ffi::passdag_node(self.raw(), nodes.len(), view.as_mut_ptr()) } {
            // SAFETY: the call has just filled it in.
            let view = unsafe { view.assume_init_ref() };
            nodes.push(Node {
                kind: view.kind,
                depth: view.depth,
                spelling: view.spelling.string().into_owned(),
                required: view.required,
                eagerly_invalidates: view.eagerly_invalidates,
            });
        }
        nodes
    }
}

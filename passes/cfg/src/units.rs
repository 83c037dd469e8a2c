//! The natural loops of a function as units, so that passes can run on each, innermost first.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use bumpalo::Bump;
use passdag::{Children, Result, Unit};

use crate::{Block, Cfg, dominators, loops, rpo};

/// One natural loop of a function of type `F`, as a unit of the kind `loop`.
///
/// It holds the whole function while passes run on it, and is known by its header. A pass may change
/// the loop's blocks and what leads into and out of them, but must not renumber other loops' headers.
///
/// ```
/// use passdag::*;
/// use passdag_cfg::{Block, Cfg, LoopUnit};
///
/// #[derive(Default)]
/// struct Function { jumps: Vec<Vec<usize>>, sizes: Vec<usize> }
///
/// impl Cfg for Function {
///     fn block_count(&self) -> usize { self.jumps.len() }
///     fn successors(&self, block: Block) -> impl Iterator<Item = Block> {
///         self.jumps[block.index()].iter().copied().map(Block::new)
///     }
/// }
/// impl Unit for Function {
///     const KIND: &str = "function";
///     fn children() -> Option<Children<Self>> { Some(LoopUnit::outermost()) }
/// }
///
/// struct Measure;
/// register!(transform Measure, "measure", "Notes the size of each loop");
/// impl Transform for Measure {
///     type Unit = LoopUnit<Function>;
///     fn run(&self, unit: &mut LoopUnit<Function>, _: &mut Context) -> Result<bool> {
///         let size = unit.blocks().len();
///         unit.contents_mut().sizes.push(size);
///         Ok(true)
///     }
/// }
///
/// // The loop of blocks 1 to 3 holds one of block 2 alone.
/// let jumps = vec![vec![1], vec![2], vec![2, 3], vec![1, 4], vec![]];
/// let mut manager = Manager::new(Function { jumps, sizes: vec![] });
/// manager.run("loop(measure)")?;
/// assert_eq!(manager.root::<Function>().unwrap().sizes, [1, 3]);
/// # Ok::<(), Error>(())
/// ```
pub struct LoopUnit<F> {
    function: F,
    handle: Handle,
}

/// A loop's header, with the loops of its function if those are known. All loops of one walk share
/// that, so they are found again only after a pass may have changed the edges.
#[derive(Clone)]
struct Handle {
    header: Block,
    forest: Rc<RefCell<Option<Rc<Forest>>>>,
}

#[derive(Default)]
struct Forest {
    shapes: HashMap<Block, Shape>,
    /// The headers of the loops right inside the one with this header, or else of the outermost.
    inner: HashMap<Option<Block>, Vec<Block>>,
}

#[derive(Clone, Default)]
struct Shape {
    depth: usize,
    latches: Rc<[Block]>,
    blocks: Rc<[Block]>,
}

impl<F: Unit + Cfg + Default> LoopUnit<F> {
    /// The outermost loops of a function, for its [`Unit::children`].
    pub fn outermost() -> Children<F> {
        Children::by_handle(
            |function| {
                let (header, forest) = Default::default();
                Handle { header, forest }.list(function, None)
            },
            Self::open,
            |function, unit| *function = unit.function,
        )
    }

    /// The function that the loop is in.
    pub fn function(&self) -> &F {
        &self.function
    }

    /// The function, to change its blocks or edges. Its loops are then found anew.
    pub fn function_mut(&mut self) -> &mut F {
        self.handle.forest.take();
        &mut self.function
    }

    /// The function, for a change that leaves its blocks and edges as they are.
    pub fn contents_mut(&mut self) -> &mut F {
        &mut self.function
    }

    /// The only block that is entered from outside.
    pub fn header(&self) -> Block {
        self.handle.header
    }

    /// Its blocks, those of inner loops too, the header first. There are none once a pass has made it
    /// stop being a loop; that pass should call `cx.removed_unit`.
    pub fn blocks(&self) -> Rc<[Block]> {
        self.shape().blocks
    }

    /// The sources of its back edges.
    pub fn latches(&self) -> Rc<[Block]> {
        self.shape().latches
    }

    /// 1 for an outermost loop.
    pub fn depth(&self) -> usize {
        self.shape().depth
    }

    fn shape(&self) -> Shape {
        let forest = self.handle.forest(&self.function);
        forest
            .shapes
            .get(&self.header())
            .cloned()
            .unwrap_or_default()
    }

    fn open(function: &mut F, handle: &Handle) -> Option<Self> {
        let is_loop = handle.forest(function).shapes.contains_key(&handle.header);
        is_loop.then(|| Self {
            function: std::mem::take(function),
            handle: handle.clone(),
        })
    }
}

impl<F: Unit + Cfg + Default> Unit for LoopUnit<F> {
    const KIND: &'static str = "loop";

    fn name(&self) -> Cow<'_, str> {
        format!("{}.{:?}", self.function.name(), self.header()).into()
    }

    fn id(&self) -> u64 {
        self.header().index() as u64
    }

    fn children() -> Option<Children<Self>> {
        Some(Children::by_handle(
            |outer: &Self| outer.handle.list(&outer.function, Some(outer.header())),
            |outer, handle| Self::open(&mut outer.function, handle),
            |outer, inner| outer.function = inner.function,
        ))
    }

    fn print(&self) -> Option<String> {
        self.function.print()
    }

    fn verify(&self) -> Result<()> {
        self.function.verify()
    }

    fn fingerprint(&self) -> Option<u64> {
        self.function.fingerprint()
    }
}

impl Handle {
    fn forest(&self, function: &impl Cfg) -> Rc<Forest> {
        let mut known = self.forest.borrow_mut();
        Rc::clone(known.get_or_insert_with(|| Rc::new(Forest::of(function))))
    }

    /// The loops right inside the one with the header `outer`, or else the outermost.
    fn list(&self, function: &impl Cfg, outer: Option<Block>) -> Vec<Self> {
        let forest = self.forest(function);
        let headers = forest.inner.get(&outer).into_iter().flatten();
        headers
            .map(|&header| Self {
                header,
                ..self.clone()
            })
            .collect()
    }
}

impl Forest {
    fn of(function: &impl Cfg) -> Self {
        let (heap, mut forest) = (Bump::new(), Self::default());
        let order = rpo(function, &heap);
        let found = loops(&order, &dominators(&order, &heap), &heap);
        for each in found.all() {
            let outer = each.parent.map(|outer| found.get(outer).header);
            forest.inner.entry(outer).or_default().push(each.header);
            let shape = Shape {
                depth: each.depth,
                latches: each.latches.into(),
                blocks: each.blocks.into(),
            };
            forest.shapes.insert(each.header, shape);
        }
        forest
    }
}

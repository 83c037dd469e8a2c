//! Loops as units.

use std::cell::RefCell;
use std::rc::Rc;

use passdag::*;
use passdag_cfg::{Block, Cfg, LoopUnit};

#[derive(Default)]
struct Jumps(Vec<Vec<usize>>);

impl Cfg for Jumps {
    fn block_count(&self) -> usize {
        self.0.len()
    }
    fn successors(&self, block: Block) -> impl Iterator<Item = Block> {
        self.0[block.index()].iter().copied().map(Block::new)
    }
}

impl Unit for Jumps {
    const KIND: &str = "f";
    fn children() -> Option<Children<Self>> {
        Some(LoopUnit::outermost())
    }
}

struct Size;
register!(analysis Size, "loop-size", "");

impl Analysis for Size {
    type Unit = LoopUnit<Jumps>;
    type Output<'h> = (usize, usize);
    fn run(&self, unit: &Self::Unit, _: &Scope<Self>) -> Result<(usize, usize)> {
        Ok((unit.depth(), unit.blocks().len()))
    }
}

struct Straighten;
register!(transform Straighten, "straighten", "Removes the back edge of a loop of one block");

impl Transform for Straighten {
    type Unit = LoopUnit<Jumps>;
    fn declare(&self, deps: &mut Deps) {
        deps.needs::<Size>();
    }
    fn run(&self, unit: &mut Self::Unit, cx: &mut Context) -> Result<bool> {
        let (header, is_small) = (unit.header().index(), cx.get::<Size>()?.1 == 1);
        if is_small {
            unit.function_mut().0[header].retain(|&next| next != header);
        }
        Ok(is_small)
    }
}

#[test]
fn loops_go_innermost_first_and_may_be_removed() {
    let jumps = [&[1][..], &[2], &[2, 3], &[3, 4], &[1, 5], &[5, 6], &[]];
    let mut manager = Manager::new(Jumps(jumps.map(<[_]>::to_vec).into()));
    let sizes = [
        ("f.b1", &(1, 4)),
        ("f.b2", &(2, 1)),
        ("f.b3", &(2, 1)),
        ("f.b5", &(1, 1)),
    ];
    assert_eq!(manager.query_each::<Size>().unwrap(), sizes);

    let visited = Rc::new(RefCell::new(Vec::new()));
    let log = visited.clone();
    manager.observe(move |event| {
        if event.kind == EventKind::Run {
            log.borrow_mut()
                .push(format!("{} {}", event.pass, event.unit));
        }
    });
    manager.run("straighten").unwrap();
    let outer = ["loop-size f.b1", "straighten f.b1", "straighten f.b5"];
    assert_eq!(
        visited.take(),
        [&["straighten f.b2", "straighten f.b3"][..], &outer].concat()
    );
    assert_eq!(manager.query_each::<Size>().unwrap(), [("f.b1", &(1, 4))]);
}

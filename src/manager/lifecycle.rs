//! Calls the lifecycle hooks: `init` and `pre_run` in pipeline order, the other two in reverse.

use rustc_hash::FxHashSet;

use crate::Result;
use crate::bits::Bits;
use crate::exec::Interpreter;
use crate::graph::{Graph, Node, NodeId};
use crate::pass::{AnyPass, Hook};
use crate::plan::{Stage, each_pass};

/// The passes whose `init` has succeeded, and whose `fini` is owed.
#[derive(Default)]
pub(super) struct Lifecycle {
    order: Vec<NodeId>,
    members: Bits,
}

#[derive(Clone, Copy)]
struct Object<'g> {
    node: &'g Node,
    pass: &'g dyn AnyPass,
    /// Whether it came with the pipeline, and so ends with this run.
    transient: bool,
}

impl Lifecycle {
    /// Calls `work` between the hooks of the passes in `stages`. The first error wins.
    pub(super) fn around<'g>(
        &mut self,
        interpreter: &mut Interpreter<'g>,
        graph: &'g Graph,
        stages: &[Stage<'g>],
        work: impl FnOnce(&mut Interpreter<'g>) -> Result<()>,
    ) -> Result<()> {
        let objects = objects(graph, stages);
        let (mut to_finish, mut started) = (Vec::new(), Vec::new());
        let start_and_work = || {
            for &object in &objects {
                if object.transient {
                    interpreter.hook(Hook::Init, object.node, object.pass)?;
                    to_finish.push(object);
                } else if !self.members.contains(object.node.id.index()) {
                    interpreter.hook(Hook::Init, object.node, object.pass)?;
                    self.members.insert(object.node.id.index());
                    self.order.push(object.node.id);
                }
            }
            for &object in &objects {
                interpreter.hook(Hook::PreRun, object.node, object.pass)?;
                started.push(object);
            }
            work(interpreter)
        };
        let mut result = start_and_work();
        for (hook, objects) in [(Hook::PostRun, started), (Hook::Fini, to_finish)] {
            for object in objects.into_iter().rev() {
                result = result.and(interpreter.hook(hook, object.node, object.pass));
            }
        }
        result
    }

    pub(super) fn finish<'g>(
        &mut self,
        interpreter: &mut Interpreter<'g>,
        graph: &'g Graph,
    ) -> Result<()> {
        let nodes = std::mem::take(self)
            .order
            .into_iter()
            .rev()
            .map(|id| &graph[id]);
        let mut result = Ok(());
        for node in nodes {
            result = result.and(interpreter.hook(Hook::Fini, node, &*node.def.pass));
        }
        result
    }
}

/// Each object that `stages` can call, once, in order. What a pass may ask for comes before it.
fn objects<'g>(graph: &'g Graph, stages: &[Stage<'g>]) -> Vec<Object<'g>> {
    let mut objects = Vec::new();
    let (mut explored, mut listed) = (Bits::default(), FxHashSet::default());
    let mut list = |object: Object<'g>| {
        let address = std::ptr::from_ref(object.pass).addr();
        objects.extend(listed.insert((object.node.id, address)).then_some(object));
    };
    each_pass(stages, &mut |step| {
        let asked = step.node.reads.iter().filter(|read| !read.edge.is_eager());
        let mut stack: Vec<(&Node, bool)> =
            asked.rev().map(|read| (&graph[read.node], false)).collect();
        while let Some((node, ready)) = stack.pop() {
            if ready {
                list(Object {
                    node,
                    pass: &*node.def.pass,
                    transient: false,
                });
            } else if node.is_analysis() && explored.insert(node.id.index()) {
                stack.push((node, true));
                stack.extend(
                    node.reads
                        .iter()
                        .rev()
                        .map(|read| (&graph[read.node], false)),
                );
            }
        }
        list(Object {
            node: step.node,
            pass: step.pass,
            transient: step.transient,
        });
    });
    objects
}

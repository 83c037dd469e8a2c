//! Puts a sequence of a pipeline in a random order that its edges and properties allow.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::Role;
use crate::graph::{Call, Graph, Item, NodeId};
use crate::property::{Generator, PropertySet, Rule};

/// `items` in another order. It needs no property that the given one does not, and leaves at least
/// the same ones, so each sequence can be shuffled without a look at those around it.
pub(super) fn shuffled<'g>(graph: &Graph, items: &[&'g Item], seed: u64) -> Vec<&'g Item> {
    // An edge takes one of the bits that no property has.
    let all = PropertySet::from_bits(u128::MAX);
    let taken = graph.properties.names(all).count();
    let steps: Vec<Step<'_, 'g>> = items.iter().map(|item| Step::new(graph, item)).collect();
    let stretches = steps.chunk_by(|a, b| a.may_pass(b, graph));
    let stretches = stretches.flat_map(|all| all.chunks((PropertySet::CAPACITY - taken).max(1)));
    let mut order = Vec::new();
    for stretch in stretches {
        let drawn = (stretch.len() > 1).then(|| draw(stretch, taken, seed ^ order.len() as u64));
        match drawn.flatten() {
            Some(drawn) => order.extend(drawn.into_iter().map(|at| stretch[at].item)),
            None => order.extend(stretch.iter().map(|step| step.item)),
        }
    }
    order
}

/// `None` if the given order is illegal, which the check of the plan will report.
fn draw(steps: &[Step<'_, '_>], first_bit: usize, seed: u64) -> Option<Vec<usize>> {
    let mut rules: Vec<Rule> = steps.iter().map(|step| step.rule).collect::<Option<_>>()?;
    let whole = in_turn(rules.iter().copied().map(Some))?;
    for (later, step) in steps.iter().enumerate() {
        for (earlier, other) in steps[..later].iter().enumerate() {
            if step.has_edge_to(other) || other.has_edge_to(step) {
                let done = PropertySet::from_bits(1 << (first_bit + earlier));
                rules[earlier].provides |= done;
                rules[later].requires |= done;
            }
        }
    }
    let generator = Generator::new(whole.requires, whole.apply(whole.requires), rules);
    // Without the names, sequences of one length would all get the same permutation.
    let names = Vec::from_iter(steps.iter().map(|step| step.named.first()));
    generator.draw(FxBuildHasher.hash_one((seed, names))).ok()
}

struct Step<'a, 'g> {
    item: &'g Item,
    first: Option<NodeId>,
    /// The passes that it names, and all that it can run.
    named: Vec<&'a str>,
    reached: FxHashSet<&'a str>,
    /// The passes that any of those needs, and those that any goes after.
    needs: FxHashSet<&'a str>,
    after: FxHashSet<&'a str>,
    rule: Option<Rule>,
    stays: bool,
}

impl<'a, 'g> Step<'a, 'g> {
    fn new(graph: &'a Graph, item: &'g Item) -> Self {
        let nodes = Item::nodes(std::slice::from_ref(item));
        let all = graph.reachable(nodes.clone());
        let name = |node: &NodeId| &**graph[*node].name();
        let reads = all.iter().flat_map(|&node| &graph[node].reads);
        let after = all.iter().flat_map(|&node| &graph[node].after);
        // Writers and printers are `required`, and show the IR as it is at their place.
        let is_required = |call: &Call| graph[call.node].flags.required;
        let lowers = |&node: &NodeId| graph[node].def.lowers_to.is_some();
        Self {
            item,
            first: nodes.first().copied(),
            named: nodes.iter().map(name).collect(),
            reached: all.iter().map(name).collect(),
            needs: reads.map(|read| name(&read.node)).collect(),
            after: after.map(String::as_str).collect(),
            rule: rule_of(graph, item),
            stays: all.iter().any(lowers)
                || matches!(item, Item::Passes(calls) if calls.iter().any(is_required)),
        }
    }

    /// Whether both can move, and work on the same IR.
    fn may_pass(&self, other: &Self, graph: &Graph) -> bool {
        let nests = |outer: NodeId, inner: NodeId| {
            let (outer, inner) = (graph[outer].kind, &graph[inner]);
            graph.within(outer, inner.kind) && graph[inner.kind].made_by.is_empty()
        };
        let firsts = self.first.zip(other.first);
        !self.stays && !other.stays && firsts.is_some_and(|(a, b)| nests(a, b) || nests(b, a))
    }

    fn has_edge_to(&self, other: &Self) -> bool {
        other.named.iter().any(|name| self.needs.contains(name))
            || !self.after.is_disjoint(&other.reached)
    }
}

fn in_turn(rules: impl IntoIterator<Item = Option<Rule>>) -> Option<Rule> {
    (rules.into_iter()).try_fold(Rule::default(), |rule, next| rule.then(next?).ok())
}

fn rule_of(graph: &Graph, item: &Item) -> Option<Rule> {
    let of_all = |body: &[Item]| in_turn(body.iter().map(|item| rule_of(graph, item)));
    // What runs on only some units provides nothing.
    let partly = |rule: Rule| {
        Rule::default()
            .requiring(rule.requires)
            .destroying(rule.destroys)
    };
    let of_call = |call: &Call| {
        let node = &graph[call.node];
        let bodies = call.own.as_ref().map_or(&node.bodies, |own| &own.bodies);
        let bodies = bodies.iter().map(|body| match node.def.role {
            Role::Pipeline => of_all(body),
            _ => of_all(body).map(partly),
        });
        let before = [Some(prerequisites(graph, call.node))];
        in_turn(before.into_iter().chain(bodies).chain([Some(node.rule)]))
    };
    match item {
        Item::Passes(calls) => in_turn(calls.iter().map(of_call)),
        Item::Each { filter, body, .. } if !filter.is_empty() => of_all(body).map(partly),
        Item::Each { body, .. } | Item::Fixpoint { body, .. } | Item::Written { body, .. } => {
            of_all(body)
        }
    }
}

/// One rule for all that `node` needs, each after what it needs itself.
fn prerequisites(graph: &Graph, node: NodeId) -> Rule {
    let (mut whole, mut seen) = (Rule::default(), FxHashSet::default());
    let mut stack = vec![(node, false)];
    while let Some((next, expanded)) = stack.pop() {
        if expanded && next != node {
            whole = whole.then(graph[next].rule).unwrap_or(whole);
        } else if seen.insert(next) {
            stack.push((next, true));
            let needs = graph[next].reads.iter().filter(|read| read.edge.is_eager());
            stack.extend(needs.map(|read| (read.node, false)));
        }
    }
    whole
}

//! Adds passes to the graph, and follows their edges to add what they need.

use super::{Item, KindId, Node, NodeId, Read, Resolver};
use crate::pass::Target;
use crate::property::{PropertySet, Rule};
use crate::{Definition, Deps, Edge, Error, ErrorKind, Pipeline, Result, Role, registry};

impl Resolver<'_> {
    /// The node of `def`, which is added if it is new.
    pub(super) fn intern(&mut self, def: Definition) -> Result<NodeId> {
        let kind = self.graph.kind_of(def.unit);
        let identity = (kind, def.text.clone(), def.variant);
        if let Some(&known) = self.graph.by_identity.get(&identity) {
            return same_signature(&self.graph[known].def, &def).map(|()| known);
        }
        let mut deps = def.deps()?;
        if let Some(lowered) = def.lowers_to {
            self.graph.kind_of(lowered);
            deps.provides
                .extend(lowered.properties.iter().map(|&name| name.into()));
        }
        let rule = Rule {
            requires: self.properties(&deps.requires)?,
            provides: self.properties(&deps.provides)?,
            destroys: self.properties(&deps.destroys)?,
        };
        let names = |wanted: Edge| {
            let edges = deps.edges.iter().filter(|(edge, _)| *edge == wanted);
            edges.map(|(_, target)| target.text.clone()).collect()
        };
        let graph = &mut *self.graph;
        let id = NodeId::new(graph.dag.node_count());
        for name in deps
            .sets
            .iter()
            .map(|&set| set.into())
            .chain([def.name.clone()])
        {
            graph.by_name.entry(name).or_default().push(id);
        }
        graph.dag.add_node(Node {
            id,
            def,
            kind,
            slot: graph.kinds[kind.0].nodes.len(),
            flags: deps.flags,
            rule,
            reads: Vec::new(),
            own_needs: Vec::new(),
            needs_form_elsewhere: false,
            borrowers: Vec::new(),
            is_read: false,
            bodies: Vec::new(),
            after: names(Edge::After),
            preserves: names(Edge::Preserves),
            abandons: std::mem::take(&mut deps.abandons),
            foreign_edges: std::mem::take(&mut deps.foreign_edges),
        });
        graph.kinds[kind.0].nodes.push(id);
        graph.by_identity.insert(identity, id);
        self.unlinked.push((id, deps));
        Ok(id)
    }

    fn properties(&mut self, names: &[String]) -> Result<PropertySet> {
        let table = &mut self.graph.properties;
        names.iter().try_fold(
            PropertySet::EMPTY,
            |set, name| Ok(set | table.intern(name)?),
        )
    }

    /// Follows the edges of every new pass. A pass with a bad edge is marked, and fails the
    /// pipelines that reach it.
    pub(super) fn link_all(&mut self) {
        if self.unlinked.is_empty() {
            return;
        }
        let mut lowerings_added = false;
        while let Some((id, deps)) = self.unlinked.pop() {
            if let Err(error) = self.link(id, &deps) {
                let error = error.in_pass(self.graph[id].name(), "");
                self.graph.broken.insert(id, error);
            }
            if !lowerings_added && !self.graph.within(self.root_kind, self.graph[id].kind) {
                lowerings_added = true;
                self.add_lowerings();
            }
        }
        self.graph.mark_cycles();
    }

    fn link(&mut self, id: NodeId, deps: &Deps) -> Result<()> {
        let level = self.graph[id].def.unit.name;
        for (edge, target) in &deps.edges {
            match edge {
                Edge::Needs | Edge::MayNeed | Edge::Borrows => {
                    let target = self.target(target, level)?;
                    self.add_read(id, *edge, target)?;
                }
                Edge::Preserves if self.with_preserved && target.define.is_some() => {
                    // A pass that cannot be built without parameters is merely not checked.
                    self.target(target, level).ok();
                }
                _ => {}
            }
        }
        let bodies = self.bodies(id, &deps.bodies)?;
        for step in bodies.iter().flat_map(|body| Item::nodes(body)) {
            self.graph.dag.update_edge(id, step, Edge::Contains);
        }
        self.graph.dag[id].bodies = bodies;
        Ok(())
    }

    /// The pipeline of a composite, or those that a transform walks over its unit's children.
    pub(super) fn bodies(&mut self, id: NodeId, bodies: &[Pipeline]) -> Result<Vec<Vec<Item>>> {
        let node = &self.graph[id];
        let kind = match (node.def.role, &self.graph[node.kind].children) {
            _ if bodies.is_empty() => return Ok(Vec::new()),
            (Role::Pipeline, _) => node.kind,
            (Role::Transform, Some((child, _))) => *child,
            _ => {
                return Err(plan_error(
                    "only a transform whose unit has children can walk them",
                ));
            }
        };
        let level = self.graph[kind].unit.name;
        bodies
            .iter()
            .map(|body| self.pipeline(body, level))
            .collect()
    }

    fn add_read(&mut self, from: NodeId, edge: Edge, to: NodeId) -> Result<()> {
        let graph = &mut *self.graph;
        let (own_kind, target) = (graph[from].kind, &graph[to]);
        let Node { kind, slot, .. } = *target;
        let (name, is_analysis, result) = (target.name(), target.is_analysis(), target.def.result);
        let depth_below = graph.chain(own_kind).position(|other| other == kind);
        let fault = match edge {
            Edge::MayNeed if !is_analysis => "`may-need` never runs a transform",
            Edge::Borrows if result.is_none() => "it leaves no result to borrow",
            Edge::Borrows if !graph[from].is_analysis() => "only an analysis can borrow",
            Edge::Borrows if !graph.within(kind, own_kind) => {
                "a result can borrow only from its own unit and those above it"
            }
            _ if is_analysis && depth_below > Some(1) => {
                "a pass can read the results of its unit's children, but none deeper"
            }
            _ => "",
        };
        if !fault.is_empty() {
            return Err(plan_error(&format!(
                "its edge to `{name}` is not allowed: {fault}"
            )));
        }

        if depth_below.is_none() && graph.within(kind, own_kind) {
            graph.kinds[kind.0].read_from_below.push(to);
        }
        if edge == Edge::Borrows {
            graph.dag[to].borrowers.push(from);
            graph.kinds[own_kind.0].borrowers.push(from);
        }
        let same_ir = depth_below.is_some() || graph.within(kind, own_kind);
        let is_state = graph[to].def.role != Role::Lowering && same_ir;
        graph.dag.add_edge(from, to, edge);
        graph.dag[to].is_read = true;
        let node = &mut graph.dag[from];
        let own_result = result.filter(|_| edge.is_eager() && kind == own_kind);
        node.reads.push(Read {
            result,
            own_result: own_result.unwrap_or(std::any::TypeId::of::<()>()),
            slot,
            kind,
            node: to,
            edge,
        });
        match edge.is_eager() && is_state {
            true if kind == own_kind => node.own_needs.push(slot),
            true if !is_analysis => node.needs_form_elsewhere = true,
            _ => {}
        }
        Ok(())
    }

    /// Adds the lowerings that lead on from the root, so that planning can choose among them.
    fn add_lowerings(&mut self) {
        let registered = registry::registrations().filter(|entry| entry.role == Role::Lowering);
        let added = self
            .graph
            .added
            .values()
            .filter(|def| def.role == Role::Lowering);
        let mut rest: Vec<(String, &str)> = registered.map(|r| (r.name.into(), r.level)).collect();
        rest.extend(added.map(|def| (def.name.to_string(), def.unit.name)));
        rest.sort();

        let mut roots: Vec<KindId> = vec![self.root_kind];
        while let Some(root) = roots.pop() {
            let level = self.graph[root].unit.name;
            for (text, _) in rest.extract_if(.., |(_, from)| *from == level) {
                // One that cannot be built without parameters has to be named by the user.
                if let Ok(node) = self.target(&Target { text, define: None }, level) {
                    roots.extend(
                        self.graph[node]
                            .def
                            .lowers_to
                            .map(|to| self.graph.known_kind(to)),
                    );
                }
            }
        }
    }
}

/// Definitions that count as one pass share its slot, so they must make the same type of thing.
fn same_signature(known: &Definition, new: &Definition) -> Result<()> {
    let lowered = |def: &Definition| def.lowers_to.map(|unit| unit.id);
    let difference = if known.role != new.role {
        "roles"
    } else if known.result != new.result || lowered(known) != lowered(new) {
        "result types"
    } else {
        return Ok(());
    };
    Err(plan_error(&format!(
        "the name `{}` has two {difference}; give one of the passes another name",
        new.text
    )))
}

fn plan_error(message: &str) -> Error {
    Error::of(ErrorKind::Plan, message)
}

//! Adds passes to the graph, and follows their edges to add what they need.

use super::{Item, KindId, Node, NodeId, Place, Read, Resolver};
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
            inputs: Default::default(),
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
        if graph[id].def.role == Role::Lowering {
            let earlier = |other: &NodeId| graph[*other].def.text <= graph[id].def.text;
            let place = graph.lowerings.partition_point(earlier);
            graph.lowerings.insert(place, id);
            graph.relate_kinds();
        }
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
        while let Some((id, deps)) = self.unlinked.pop() {
            self.reach(self.graph[id].kind);
            if let Err(error) = self.link(id, &deps) {
                let error = error.in_pass(self.graph[id].name(), "");
                self.graph.broken.insert(id, error);
            }
        }
        self.graph.mark_cycles();
    }

    fn link(&mut self, id: NodeId, deps: &Deps) -> Result<()> {
        let level = self.graph[id].def.unit.name;
        for (edge, target) in &deps.edges {
            match edge {
                Edge::Needs | Edge::MayNeed | Edge::Borrows | Edge::Callees | Edge::Callers => {
                    let target = self.target(target, level)?;
                    self.reach(self.graph[target].kind);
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
        let kind = match (node.def.role, self.graph[node.kind].children.first()) {
            _ if bodies.is_empty() => return Ok(Vec::new()),
            (Role::Pipeline, _) => node.kind,
            (Role::Transform, Some(child)) => child.kind,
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
        let place = match () {
            () if kind == own_kind => Place::Own,
            () if graph.is_below(own_kind, kind) => Place::Below,
            () if graph.is_below(kind, own_kind) => Place::Above,
            () => Place::Elsewhere,
        };
        let is_near = |near| near == kind || graph.is_lowered_from(near, kind);
        let is_cousin = graph
            .relatives(own_kind)
            .any(|up| graph.forward(up).any(|k| k == kind));
        let fault = match edge {
            Edge::MayNeed if !is_analysis => "`may-need` never runs a transform",
            Edge::Borrows if result.is_none() => "it leaves no result to borrow",
            Edge::Borrows if !graph[from].is_analysis() => "only an analysis can borrow",
            Edge::Borrows if !graph.within(kind, own_kind) => {
                "a result can borrow only from its own unit and those above it"
            }
            Edge::Callees | Edge::Callers if !is_analysis || place != Place::Own => {
                "of its siblings, a pass can read only an analysis over its own kind of unit"
            }
            Edge::Callees | Edge::Callers if graph.with_call_graph(kind) != Some(kind) => {
                "these units have no call graph; state it with `Children::referring`"
            }
            Edge::Callees | Edge::Callers
                if from == to && target.recursion().is_some_and(|other| other != edge) =>
            {
                "a result cannot depend on itself in both callees and callers; split it in two"
            }
            _ if place == Place::Below
                && is_analysis
                && !graph.forward(own_kind).chain([own_kind]).any(is_near) =>
            {
                "a pass can read the results of its unit's children, but none deeper"
            }
            _ if place == Place::Elsewhere && is_cousin => {
                "its units lie in another branch; read them through an analysis of a unit above both"
            }
            _ => "",
        };
        if !fault.is_empty() {
            return Err(plan_error(&format!(
                "its edge to `{name}` is not allowed: {fault}"
            )));
        }

        if place == Place::Above && !graph[kind].read_from_below.contains(&to) {
            graph.kinds[kind.0].read_from_below.push(to);
        }
        if edge == Edge::Borrows {
            if graph[to].borrowers.is_empty() {
                graph.kinds[kind.0].lenders.push(to);
            }
            graph.dag[to].borrowers.push(from);
            graph.kinds[own_kind.0].borrowers.push(from);
        }
        let is_state = graph[to].def.role != Role::Lowering && place != Place::Elsewhere;
        // Reading its own result for a sibling or a nested unit is no cycle among passes.
        let is_nested = edge == Edge::MayNeed && graph[kind].is_recursive();
        if from != to || !(edge.is_sibling() || is_nested) {
            graph.dag.add_edge(from, to, edge);
        }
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
            place,
        });
        match edge.is_eager() && is_state {
            true if kind == own_kind => node.own_needs.push(slot),
            true if !is_analysis => node.needs_form_elsewhere = true,
            _ => {}
        }
        Ok(())
    }

    /// If the root's IR has no unit of this kind, adds the lowerings that lead on from that IR, so
    /// that planning can choose among them.
    pub(super) fn reach(&mut self, kind: KindId) {
        let is_given =
            self.graph.within(self.root_kind, kind) && self.graph[kind].made_by.is_empty();
        if is_given || std::mem::replace(&mut self.has_lowerings, true) {
            return;
        }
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
            let kinds = self.graph.below(root).chain([root]);
            let levels: Vec<&str> = kinds.map(|kind| self.graph[kind].unit.name).collect();
            for (text, level) in rest.extract_if(.., |(_, from)| levels.contains(from)) {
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

//! A walk whose visits are looked up in the cache, and are run only on a miss.
//!
//! A visit's key is the saved unit, the forms that it has, the walk's passes, and the results of
//! the units above that those passes can read. A hit and a miss leave the manager in the same
//! state, so the cache cannot show in what later passes do.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::sync::Arc;

use super::changes::Preserved;
use super::pass_messages::RemarkFilter;
use super::stored_visit::Visit;
use super::{Cursor, Interpreter, LazyCause, UnitState};
use crate::graph::{Node, Place};
use crate::pass::Change;
use crate::plan::{Action, Stage, Walk, each_pass};
use crate::unit::Access;
use crate::{Cache, Cause, Digest, Error, EventKind, Result, Role, Shared};

/// What the visits of a walk share. It is the innermost scope while the walk lasts.
struct StoredWalk {
    cache: Cache,
    /// What events call the walk, as in `function(fold,dce)`.
    name: Arc<str>,
    /// The address of the walk, which tells it from those nested in it.
    walk: usize,
    /// How often the parent has changed, so that a miss is compared with the same round of a fixpoint.
    round: u64,
}

impl<'a> Interpreter<'a> {
    /// Does `work`, which is `walk` over the children of this unit, with the cache if it can.
    #[inline]
    pub(super) fn with_cache(
        &mut self,
        walk: &'a Walk<'a>,
        at: &mut Cursor<'_>,
        work: impl FnOnce(&mut Self, &mut Cursor<'_>) -> Result<()>,
    ) -> Result<()> {
        let depth = self.scopes.len();
        if let Some(cache) = self.env.shared.get::<Cache>() {
            self.prepare_cache(cache, walk, at);
        }
        let result = work(self, at);
        self.scopes.truncate(depth);
        result
    }

    #[cold]
    fn prepare_cache(&mut self, cache: &Cache, walk: &'a Walk<'a>, at: &mut Cursor<'_>) {
        let (graph, mut passes) = (self.env.graph, Vec::new());
        each_pass(&walk.body, &mut |pass| passes.push(pass));
        let transforms = passes.iter().filter(|pass| !pass.node.is_analysis());
        let names = Vec::from_iter(transforms.map(|pass| &**pass.node.name()));
        let is_inside = self
            .scopes
            .iter()
            .any(|it| it.get::<StoredWalk>().is_some());
        // Such a walk is there for results in memory, or its passes keep a cache of their own.
        let is_foreign = passes.iter().any(|pass| pass.node.flags.uses_foreign);
        if names.is_empty() || !walk.ensures.is_empty() || is_inside || is_foreign {
            return;
        }
        let level = graph[walk.kind].unit.name;
        let name: Arc<str> = format!("{level}({})", names.join(",")).into();
        match self.cache_for(cache.clone(), walk, at) {
            Ok(cache) => {
                let (mut scope, walk) = (Shared::default(), std::ptr::from_ref(walk).addr());
                let round = at.state.revision;
                scope.insert(StoredWalk {
                    cache,
                    name,
                    walk,
                    round,
                });
                self.scopes.push(Arc::new(scope));
            }
            Err(reason) => self.report_lookup(&name, at.state, Cause::Together(reason.into())),
        }
    }

    /// `cache` with all that the visits of `walk` have in common, or why they cannot be stored.
    fn cache_for(
        &self,
        mut cache: Cache,
        walk: &Walk<'_>,
        at: &mut Cursor<'_>,
    ) -> Result<Cache, String> {
        let graph = self.env.graph;
        self.obstacle_to_caching().map_or(Ok(()), Err)?;
        let access = graph[at.state.kind].child(walk.kind).link.access;
        if access == Access::ByHandle || graph[walk.kind].is_recursive() {
            return Err("its units reach into each other".into());
        }
        if self.scopes.iter().any(|scope| !scope.is_empty()) {
            return Err("a pass around it shares data with it".into());
        }
        let (mut text, mut pending) = (String::new(), Vec::new());
        describe(&walk.body, &mut text, &mut pending)?;
        let (parent, _) = at.state.split(walk.kind, at.above);
        let remarks = self.env.shared.get::<RemarkFilter>();
        let (mut seen, mut remarking) = (BTreeSet::new(), String::new());
        while let Some(node) = pending.pop() {
            let name = node.name();
            if !seen.insert(node.id) {
                continue;
            }
            if parent.find(graph, node.kind).is_some() {
                // SAFETY: The heap is in that pass's slot.
                let saved = parent
                    .result(graph, node)
                    .map(|it| unsafe { node.def.pass.renderer().save(it) });
                let input = format!("the result of `{}`", node.def.text);
                cache = cache.with(input, Digest::of(saved.unwrap_or_default()));
                continue;
            }
            let is_pure =
                node.flags.pure || matches!(node.def.role, Role::Analysis | Role::Pipeline);
            if !is_pure || node.flags.stateful || (node.has_heap() && !node.is_analysis()) {
                return Err(format!(
                    "`{name}` is not pure, or leaves a result as it transforms"
                ));
            }
            if (node.reads.iter())
                .any(|read| read.edge.is_sibling() || read.place == Place::Elsewhere)
            {
                return Err(format!("`{name}` reads the results of other units"));
            }
            if remarks.is_some_and(|filter| filter.0(name)) {
                remarking += name;
            }
            pending.extend(node.reads.iter().map(|read| &graph[read.node]));
        }
        let cache = cache.with("the pipeline", Digest::of(text));
        Ok(cache.with("the choice of remarks", Digest::of(remarking)))
    }

    /// Runs the walk's body on one unit, unless the cache has what that would do.
    #[inline]
    pub(super) fn run_visit(&mut self, walk: &'a Walk<'a>, at: &mut Cursor<'_>) -> Result<()> {
        let Some(scope) = self.scopes.last().cloned() else {
            return self.run_body(&walk.body, at);
        };
        match scope.get::<StoredWalk>() {
            Some(stored) if stored.walk == std::ptr::from_ref(walk).addr() => {
                self.look_up(stored, &walk.body, at)
            }
            _ => self.run_body(&walk.body, at),
        }
    }

    #[cold]
    fn look_up(
        &mut self,
        stored: &StoredWalk,
        body: &'a [Stage<'a>],
        at: &mut Cursor<'_>,
    ) -> Result<()> {
        let (level, storage) = (
            self.env.graph[at.state.kind].unit.name,
            stored.cache.storage(),
        );
        let Some(before) = at.unit.get().save_unit() else {
            let reason = format!("the {level} cannot be saved");
            self.report_lookup(&stored.name, at.state, Cause::Together(reason.into()));
            return self.run_body(body, at);
        };
        let mut key = stored.cache.key(format!(
            "{} {} {}",
            stored.name, stored.round, at.state.name
        ));
        key.add(format!("the {level}"), Digest::of(&before));
        key.add("its name", Digest::of(&*at.state.name));
        let forms = Vec::from_iter(self.forms(at.state).map(identity));
        key.add("the set of its forms", Digest::of(forms.concat()));

        if let Some(visit) = storage.get(&key).and_then(|bytes| Visit::decode(&bytes)) {
            self.report_lookup(&stored.name, at.state, Cause::Stored);
            if visit.unit != before {
                let name = at.state.name.clone();
                let failed = |error: Error| error.in_pass(&stored.name, &name);
                at.unit
                    .get_mut()
                    .restore_unit(&visit.unit)
                    .map_err(failed)?;
            }
            self.events.replay(&visit.messages, at.state);
            self.skip(body, at)?;
            return self.settle_visit(&visit, &before, body, at);
        }
        if self.events.config.observed {
            let cause = Cause::Differs(storage.explain(&key).into());
            self.report_lookup(&stored.name, at.state, cause);
        }
        // A pass that was skipped as idle would not say what it has to say.
        at.state.idle.clear();
        let (outer, counted) = (std::mem::take(&mut self.changes), self.counts.changes);
        let recording = self.events.start_recording();
        let result = self.run_body(body, at);
        let messages = self.events.stop_recording(recording);
        let changes = std::mem::replace(&mut self.changes, outer);
        let Some(unit) = result.is_ok().then(|| at.unit.get().save_unit()).flatten() else {
            self.changes.merge(&changes);
            return result;
        };
        let changers = changes.list(self.env.graph).into_iter();
        let visit = Visit {
            unit,
            messages,
            forms: self.forms(at.state).map(identity).collect(),
            changers: changers
                .map(|it| (identity(it.changer), it.is_as_declared()))
                .collect(),
            changed_interface: changes.interface,
        };
        storage.put(&key, &visit.encode());
        // The visit counts as one change, as it does on a hit.
        self.counts.changes = counted;
        self.settle_visit(&visit, &before, body, at)
    }

    /// Leaves the unit with no results, and with the forms and the changes of `visit`.
    fn settle_visit(
        &mut self,
        visit: &Visit,
        before: &[u8],
        body: &'a [Stage<'a>],
        at: &mut Cursor<'_>,
    ) -> Result<()> {
        let (graph, epoch) = (self.env.graph, self.env.epoch);
        let mut changer = None;
        each_pass(body, &mut |pass| {
            let name = identity(pass.node);
            for (_, is_as_declared) in visit.changers.iter().filter(|(it, _)| *it == name) {
                let change = if *is_as_declared {
                    Change::AsDeclared
                } else {
                    Change::Unknown
                };
                self.changes.add(Preserved::new(pass.node, change, &[]));
                changer = Some(pass.node.name());
            }
        });
        self.counts.changes += u64::from(changer.is_some());
        self.changes.interface |= visit.changed_interface;
        at.state.idle.clear();
        if changer.is_some() || visit.unit != before {
            let released = LazyCause::Is(&Cause::Released);
            let cause = changer.map_or(released, |name| LazyCause::By(Cause::ChangedBy, name));
            at.state.revise(epoch);
            at.state.interface_revision += 1;
            self.invalidator()
                .discard_all(at.state, EventKind::Invalidate, cause);
            self.invalidator()
                .sync_deep(at.state, at.unit.get_mut(), epoch)?;
        }
        for &id in &graph[at.state.kind].nodes {
            if !graph[id].has_heap() && visit.forms.contains(&identity(&graph[id])) {
                at.state.results.valid.insert(graph[id].slot);
            }
        }
        Ok(())
    }

    /// The transforms whose forms the unit has, and that some pass needs.
    fn forms(&self, state: &UnitState) -> impl Iterator<Item = &'a Node> + use<'a> {
        let valid = state.results.valid.iter();
        let nodes = Vec::from_iter(valid.map(|slot| self.env.graph.in_slot(state.kind, slot)));
        nodes
            .into_iter()
            .filter(|node| node.is_read && !node.has_heap())
    }
}

impl Interpreter<'_> {
    fn report_lookup(&mut self, walk: &Arc<str>, state: &UnitState, cause: Cause) {
        let event = (self.events).event(cause.lookup(), walk.clone(), Role::Pipeline, state, cause);
        self.events.send(event);
    }
}

/// What tells a pass from the others, in any process.
fn identity(node: &Node) -> String {
    format!("{}#{};", node.def.text, node.def.variant)
}

/// Writes out all that decides what `stages` do, and collects their passes.
fn describe<'g>(
    stages: &[Stage<'g>],
    text: &mut String,
    nodes: &mut Vec<&'g Node>,
) -> Result<(), String> {
    for job in stages.iter().flat_map(|stage| stage.jobs.iter()) {
        for step in job.steps() {
            let head = match &step.action {
                Action::Pass(pass) if pass.transient => {
                    return Err(format!(
                        "the settings of `{}` are not known",
                        pass.node.name()
                    ));
                }
                Action::Pass(pass) => identity(nodes.push_mut(pass.node)),
                Action::Walk(walk) => format!(
                    "{:?} {:?} {:?}",
                    walk.order, walk.filter.only, walk.filter.except
                ),
                Action::Fixpoint { rounds, .. } => format!("fixpoint {rounds}"),
                Action::Require(_) => String::new(),
                Action::Segment(_) => return Err("it lowers its units".into()),
            };
            write!(text, "{} {head}(", job.requested).ok();
            for body in step.bodies() {
                describe(body, text, nodes)?;
            }
            text.push(')');
        }
    }
    Ok(())
}

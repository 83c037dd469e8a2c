//! Looks up the names in a pipeline: built-in forms first, then registered passes, then providers.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Call, Filter, Graph, Item, KindId, NodeId, Object};
use crate::error::suggestion;
use crate::pass::{Target, printer, split};
use crate::pipeline::{FIXPOINT_ROUNDS, Order, Part};
use crate::{
    Definition, Deps, Element, Error, ErrorKind, Lookup, Params, Pipeline, Result, Role, Shared,
    UnitRef, registry,
};

/// How deep a pipeline may nest once providers have expanded it.
const MAX_DEPTH: usize = 256;

/// Turns pipelines into [`Item`]s, and adds the passes that they name to the graph.
pub(crate) struct Resolver<'a> {
    pub(super) graph: &'a mut Graph,
    pub(super) root_kind: KindId,
    root: Option<UnitRef<'a>>,
    shared: &'a Shared,
    /// Also add the passes that `preserves` edges name, so that those claims can be checked.
    pub(super) with_preserved: bool,
    /// New passes whose edges are yet to be followed. A list, since chains can be very deep.
    pub(super) unlinked: Vec<(NodeId, Deps)>,
    /// The definitions met so far, by address, since a long list names a few passes many times.
    /// Holding each one keeps another from taking its address.
    calls: FxHashMap<*const Definition, (Arc<Definition>, Call)>,
    /// Whether the lowerings that lead on from the root have been added.
    pub(super) has_lowerings: bool,
    depth: usize,
}

impl<'a> Resolver<'a> {
    pub(crate) fn new(
        graph: &'a mut Graph,
        root_kind: KindId,
        root: Option<UnitRef<'a>>,
        shared: &'a Shared,
        with_preserved: bool,
    ) -> Self {
        Self {
            graph,
            root_kind,
            root,
            shared,
            with_preserved,
            unlinked: Vec::new(),
            calls: FxHashMap::default(),
            has_lowerings: false,
            depth: 0,
        }
    }

    pub(crate) fn resolve(mut self, pipeline: &Pipeline) -> Result<Vec<Item>> {
        let items = self.pipeline(pipeline, self.graph[self.root_kind].unit.name);
        // Also after an error, since the passes before it stay in the graph.
        self.link_all();
        items
    }

    pub(super) fn pipeline(&mut self, pipeline: &Pipeline, level: &str) -> Result<Vec<Item>> {
        if self.depth == MAX_DEPTH {
            let message = format!("the pipeline expands deeper than the limit of {MAX_DEPTH}");
            return Err(Error::of(ErrorKind::Pipeline, message));
        }
        self.depth += 1;
        let mut items = Vec::with_capacity(pipeline.0.len());
        let mut parts = pipeline.0.iter();
        let resolved = parts.try_for_each(|part| self.part(part, level).map(|it| items.push(it)));
        self.depth -= 1;
        resolved.map(|()| items)
    }

    fn part(&mut self, part: &Part, level: &str) -> Result<Item> {
        Ok(match part {
            Part::Text(element) => self.element(element, level)?,
            Part::Type(target) => Item::run(self.target(target, level)?),
            Part::Defined(definition) => Item::Passes(vec![self.defined(definition)?]),
            Part::Together(body) => together(self.pipeline(body, level)?)?,
            Part::Each { level, only, body } => Item::Each {
                level: (*level).into(),
                filter: Filter::only(only.clone()),
                order: Order::Listed,
                body: self.pipeline(body, level)?,
            },
            Part::Ordered(order, body) => self.ordered(*order, Filter::default(), body, level)?,
            Part::Fixpoint(body) => Item::Fixpoint {
                rounds: FIXPOINT_ROUNDS,
                body: self.pipeline(body, level)?,
            },
            Part::Written { text, body } => Item::Written {
                text: text.clone(),
                body: self.pipeline(body, level)?,
            },
        })
    }

    fn element(&mut self, element: &Element, level: &str) -> Result<Item> {
        let found = self.known_element(element, level).and_then(|found| {
            match (found, element.respelled()) {
                (None, Some(respelled)) => self.known_element(&respelled, level),
                (found, _) => Ok(found),
            }
        });
        found
            .map_err(|error| element.locate(error))?
            .ok_or_else(|| self.unknown(element))
    }

    fn known_element(&mut self, element: &Element, level: &str) -> Result<Option<Item>> {
        if let Some(item) = self.built_in(element, level)? {
            return Ok(Some(item));
        }
        if let Some(node) = self.native(element)? {
            return Ok(Some(Item::run(node)));
        }
        let lookup = Lookup {
            level,
            root: self.root,
            shared: self.shared,
        };
        for provider in registry::providers() {
            if let Some(expansion) = provider.resolve(element, &lookup)? {
                let mut body = self.pipeline(&expansion, level)?;
                return Ok(Some(match body.len() {
                    1 => body.remove(0),
                    _ => Item::Written {
                        text: element.to_string().into(),
                        body,
                    },
                }));
            }
        }
        Ok(None)
    }

    fn built_in(&mut self, element: &Element, level: &str) -> Result<Option<Item>> {
        let Some(nested) = element.nested() else {
            return self.print(element);
        };
        let nested = || nested.iter().cloned().collect::<Pipeline>();
        let filters_only = || {
            split(element.params().unwrap_or(""))
                .iter()
                .all(|(key, _)| key == "only" || key == "except")
        };
        Ok(Some(match element.name() {
            "fixpoint" => {
                let rounds = Params::read(element, |params| {
                    params.value::<std::num::NonZero<usize>>("max")
                })?;
                let rounds = rounds.map_or(FIXPOINT_ROUNDS, Into::into);
                Item::Fixpoint {
                    rounds,
                    body: self.pipeline(&nested(), level)?,
                }
            }
            "run" => {
                Params::read(element, |_| Ok(()))?;
                together(self.pipeline(&nested(), level)?)?
            }
            name @ ("bottom-up" | "top-down") => {
                let order = if name == "top-down" {
                    Order::TopDown
                } else {
                    Order::BottomUp
                };
                self.ordered(
                    order,
                    Params::read(element, Filter::read)?,
                    &nested(),
                    level,
                )?
            }
            // Other parameters, such as LLVM's `eager-inv`, are for a provider to understand.
            name if filters_only() && self.levels().any(|level| level == name) => {
                let filter = Params::read(element, Filter::read)?;
                Item::Each {
                    level: name.into(),
                    filter,
                    order: Order::Listed,
                    body: self.pipeline(&nested(), name)?,
                }
            }
            _ => return Ok(None),
        }))
    }

    /// A walk along the call graph of the units that the first pass of `body` runs on, or in.
    fn ordered(
        &mut self,
        order: Order,
        filter: Filter,
        body: &Pipeline,
        level: &str,
    ) -> Result<Item> {
        let (body, name) = (self.pipeline(body, level)?, order.name());
        let Some(&first) = Item::nodes(&body).first() else {
            let text = format!("{name}()").into();
            return Ok(Item::Written { text, body });
        };
        self.reach(self.graph[first].kind);
        let first = &self.graph[first];
        let Some(kind) = self.graph.with_call_graph(first.kind) else {
            let (pass, level) = (first.name(), first.def.unit.name);
            let message = format!(
                "`{name}` follows a call graph, but `{pass}` runs on a {level}, which has none; \
                 an IR states it with `Children::referring`"
            );
            return Err(Error::of(ErrorKind::Pipeline, message));
        };
        Ok(Item::Each {
            level: self.graph[kind].unit.name.into(),
            filter,
            order,
            body,
        })
    }

    fn print(&mut self, element: &Element) -> Result<Option<Item>> {
        let Some(subject) = printed(element) else {
            return Ok(None);
        };
        let subject = subject.respelled().unwrap_or(subject);
        let Some(subject) = self.native(&subject)? else {
            return Ok(None);
        };
        let subject = &self.graph[subject];
        if !subject.has_heap() {
            let name = subject.name();
            return Err(element.param_error(name, format!("`{name}` leaves no result to print")));
        }
        Ok(Some(Item::run(self.intern(printer(&subject.def))?)))
    }

    /// The registered or added pass that `element` names.
    fn native(&mut self, element: &Element) -> Result<Option<NodeId>> {
        let name = element.name();
        let added = self.graph.added.get(name).cloned();
        let registered = registry::find(name)?;
        if added.is_none() && registered.is_none() {
            return Ok(None);
        }
        let define = |params: &mut Params| match registered {
            Some(registered) => (registered.define)(params),
            None => Ok(added.expect("it is one or the other")),
        };
        self.construct(element, define).map(Some)
    }

    fn construct(
        &mut self,
        element: &Element,
        define: impl FnOnce(&mut Params) -> Result<Definition>,
    ) -> Result<NodeId> {
        let text = element.to_string();
        if let Some(&node) = self.graph.by_text.get(text.as_str()) {
            return Ok(node);
        }
        let define = |params: &mut Params| {
            let definition = define(params)?;
            params.refuse_unread_pipeline().map(|()| definition)
        };
        let node = self.intern(Params::read(element, define)?.written(&text))?;
        self.graph.by_text.insert(text.into(), node);
        Ok(node)
    }

    /// The one pass at the far end of an edge.
    pub(super) fn target(&mut self, target: &Target, level: &str) -> Result<NodeId> {
        if let Some(&node) = self.graph.by_text.get(target.text.as_str()) {
            return Ok(node);
        }
        let not_one = || {
            Error::of(
                ErrorKind::Plan,
                format!("`{}` is not a single pass", target.text),
            )
        };
        let [element] = &Element::parse(&target.text)?[..] else {
            return Err(not_one());
        };
        if let Some(define) = target.define {
            // This refuses a name that two types share.
            registry::find(element.name())?;
            return self.construct(element, define);
        }
        match &calls(vec![self.element(element, level)?]).ok_or_else(not_one)?[..] {
            [call] => Ok(call.node),
            _ => Err(not_one()),
        }
    }

    /// A pass that comes with its own object.
    fn defined(&mut self, definition: &Arc<Definition>) -> Result<Call> {
        if let Some((_, call)) = self.calls.get(&Arc::as_ptr(definition)) {
            return Ok(call.clone());
        }
        let call = self.call_of(definition)?;
        let entry = (definition.clone(), call.clone());
        self.calls.insert(Arc::as_ptr(definition), entry);
        Ok(call)
    }

    fn call_of(&mut self, definition: &Definition) -> Result<Call> {
        let node = self.intern(definition.clone())?;
        if definition.role == Role::Analysis {
            return Ok(Call { node, own: None });
        }
        let bodies = self.bodies(node, &definition.deps()?.bodies)?;
        Ok(Call {
            node,
            own: Some(Arc::new(Object {
                pass: definition.pass.clone(),
                bodies,
            })),
        })
    }

    /// The kinds of unit that a pipeline may name.
    fn levels(&self) -> impl Iterator<Item = &'static str> {
        let met = self.graph.kinds.iter().map(|kind| kind.unit.name);
        met.chain(registry::registrations().map(|registered| registered.level))
    }

    fn unknown(&self, element: &Element) -> Error {
        let passes = registry::passes();
        let names = passes.iter().map(|pass| pass.name.as_str());
        let names = names.chain(self.graph.added.keys().map(|name| &**name));
        let mut groups: Vec<&str> = self
            .levels()
            .chain(["fixpoint", "run", "bottom-up", "top-down"])
            .collect();
        let name = element.name();
        if let Some(subject) = printed(element) {
            let (subject, hint) = (subject.name(), suggestion(subject.name(), names));
            return element.param_error(subject, format!("no analysis `{subject}` to print{hint}"));
        }
        if groups.contains(&name) {
            return match (element.nested(), Params::read(element, Filter::read)) {
                (Some(_), Err(error)) => error,
                _ => element.error(format!(
                    "`{name}` needs passes in parentheses: `{name}(...)`"
                )),
            };
        }
        groups.retain(|_| element.nested().is_some());
        element.error(format!(
            "unknown pass `{name}`{}",
            suggestion(name, names.chain(groups))
        ))
    }
}

/// The `NAME` of `print<NAME>`.
fn printed(element: &Element) -> Option<Element> {
    let params = element.params().filter(|_| element.name() == "print")?;
    let [subject] = Element::parse(params).ok()?.try_into().ok()?;
    Some(subject)
}

fn together(items: Vec<Item>) -> Result<Item> {
    let error = || {
        Error::of(
            ErrorKind::Pipeline,
            "a run holds single passes only, and no groups",
        )
    };
    calls(items).map(Item::Passes).ok_or_else(error)
}

/// The passes of `items`, if there is nothing else to them.
fn calls(items: Vec<Item>) -> Option<Vec<Call>> {
    let lists = items.into_iter().map(|item| match item {
        Item::Passes(calls) => Some(calls),
        Item::Written { body, .. } if body.len() == 1 => calls(body),
        _ => None,
    });
    Some(lists.collect::<Option<Vec<_>>>()?.concat())
}

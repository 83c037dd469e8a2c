//! A pipeline as a tree whose leaves are passes, and the smaller trees that can be made of it.

use crate::{Cause, Element, Manager, PlannedStep, Role};

/// Gives the text of a step as a pipeline takes it.
pub(super) type Spell = fn(&str) -> String;

#[derive(Clone, Default, PartialEq)]
pub(super) struct Tree(Vec<Node>);

/// A pass, or with a body, a group such as `function(...)`.
#[derive(Clone, PartialEq)]
struct Node {
    name: String,
    params: Option<String>,
    body: Option<Tree>,
}

impl Node {
    fn named(name: &str, body: Option<Tree>) -> Self {
        let (name, params) = (name.into(), None);
        Self { name, params, body }
    }
}

impl Tree {
    pub(super) fn new(elements: &[Element]) -> Self {
        let node = |element: &Element| Node {
            name: element.name().into(),
            params: element
                .params()
                .filter(|params| !params.is_empty())
                .map(String::from),
            body: element.nested().map(Self::new),
        };
        Self(elements.iter().map(node).collect())
    }

    /// The number of passes.
    pub(super) fn len(&self) -> usize {
        self.names().len()
    }

    /// The name of each pass, in order.
    pub(super) fn names(&self) -> Vec<&str> {
        let names = self.0.iter().map(|node| {
            node.body
                .as_ref()
                .map_or_else(|| vec![&*node.name], Self::names)
        });
        names.flatten().collect()
    }

    /// The tree with only the passes whose places `keeps` accepts, and without empty groups.
    pub(super) fn only(&self, keeps: impl Fn(usize) -> bool) -> Self {
        let mut places = 0..;
        self.map_passes(&mut |pass| places.next().is_some_and(&keeps).then(|| pass.clone()))
    }

    fn map_passes(&self, map: &mut dyn FnMut(&Node) -> Option<Node>) -> Self {
        let node = |node: &Node| match &node.body {
            None => map(node),
            Some(body) => Some(body.map_passes(map))
                .filter(|body| !body.0.is_empty())
                .map(|body| Node {
                    name: node.name.clone(),
                    params: node.params.clone(),
                    body: Some(body),
                }),
        };
        Self(self.0.iter().filter_map(node).collect())
    }

    /// Each tree that lacks one group round its body, or the parameters of one node.
    pub(super) fn simplifications(&self) -> Vec<Self> {
        let mut trees = Vec::new();
        for (at, node) in self.0.iter().enumerate() {
            let mut replace = |nodes: &[Node]| {
                trees.push(Self([&self.0[..at], nodes, &self.0[at + 1..]].concat()))
            };
            if let Some(body) = &node.body {
                replace(&body.0);
                for body in body.simplifications() {
                    replace(&[Node {
                        body: Some(body),
                        ..node.clone()
                    }]);
                }
            }
            if node.params.is_some() {
                replace(&[Node {
                    params: None,
                    ..node.clone()
                }]);
            }
        }
        trees
    }

    /// The steps of the plan, in which a name such as `default<O2>` has become its passes. A
    /// composite pass stays whole, unless it is the one to `open`.
    pub(super) fn expanded(
        &self,
        planner: &mut Manager,
        open: Option<&str>,
        spell: Spell,
    ) -> Option<Self> {
        let tree = Self::of_steps(&planner.plan(&*self.to_string()).ok()?.steps, open, spell);
        let mut is_known = |pass: &Node| {
            planner
                .graph(&*Self(vec![pass.clone()]).to_string())
                .is_ok()
        };
        // A step that has no name in a pipeline's text is left out. If it matters, the fault goes too.
        let mut spelled = |pass: &Node| {
            let mut guesses = guessed_names(&pass.name).into_iter().map(|name| Node {
                name,
                ..pass.clone()
            });
            is_known(pass)
                .then(|| pass.clone())
                .or_else(|| guesses.find(&mut is_known))
        };
        Some(tree.map_passes(&mut spelled))
    }

    fn of_steps(steps: &[PlannedStep], open: Option<&str>, spell: Spell) -> Self {
        let mut nodes = Vec::new();
        for step in steps
            .iter()
            .filter(|step| !matches!(step.cause, Cause::NeededBy(_)))
        {
            match step.role {
                None => nodes.push(Node::named(
                    &step.name,
                    Some(Self::of_steps(&step.body, open, spell)),
                )),
                Some(Role::Pipeline) if open == Some(&step.name) => {
                    nodes.extend(Self::of_steps(&step.body, open, spell).0)
                }
                Some(_) => {
                    let text = spell(&step.text);
                    nodes.extend(Self::new(&Element::parse(&text).unwrap_or_default()).0);
                }
            }
        }
        Self(nodes)
    }
}

/// The names that a pipeline is likely to have for a class such as `my::DeadStorePass`.
fn guessed_names(class: &str) -> Vec<String> {
    let (mut name, mut follows_lower) = (String::new(), false);
    for letter in class.rsplit("::").next().unwrap_or(class).chars() {
        name.extend((follows_lower && letter.is_uppercase()).then_some('-'));
        name.push(letter.to_ascii_lowercase());
        follows_lower = letter.is_lowercase();
    }
    let short = name.trim_end_matches("-pass");
    vec![short.into(), short.replace('-', ""), name]
}

impl std::fmt::Display for Tree {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        for (at, Node { name, params, body }) in self.0.iter().enumerate() {
            write!(out, "{}{name}", if at > 0 { "," } else { "" })?;
            params
                .iter()
                .try_for_each(|params| write!(out, "<{params}>"))?;
            body.iter().try_for_each(|body| write!(out, "({body})"))?;
        }
        Ok(())
    }
}

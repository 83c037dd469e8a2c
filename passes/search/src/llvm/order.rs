//! A candidate, and its text.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use passdag::{Element, Params, Result};

use super::passes::mark_calls::read_decisions;
use crate::job::{FunctionJob, Job};

/// One element of pipeline text.
pub(super) type Step = Arc<str>;

/// Drops LLVM's results. Passes can act differently on a cached result, so a saved module stands in
/// for the passes that led to it only where an order says this.
pub(super) const DROP: &str = "invalidate<all>";

/// In a module's list, the walk over the call graph.
pub(super) const INLINER: &str = "<inliner>";

/// The version of the format. Version 1 had neither `mark-calls` nor `codegen`.
const VERSION: u32 = 2;

/// `globals-aa` outlives a plain [`DROP`], so this comes first between the head and the functions.
const BARRIER: &str = "invalidate<globals-aa>";

/// One call, or all calls to a function.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Call {
    /// The caller, and the number of the call among those that it makes to the callee.
    pub site: Option<(String, u32)>,
    pub callee: String,
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct Order {
    /// The calls that are inlined or kept, whatever the inliner thinks.
    pub calls: BTreeMap<Call, bool>,
    /// What runs on the module first.
    pub head: Vec<Step>,
    /// What runs on each function in the [`INLINER`].
    pub walk: Vec<Step>,
    /// What then runs on the functions that have no order of their own.
    pub body: Body,
    pub own: BTreeMap<String, Body>,
    /// What runs on the module last.
    pub tail: Vec<Step>,
    /// The options of the code generator, each as `name=value`.
    pub options: Vec<Step>,
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Body {
    pub steps: Vec<Step>,
    /// Whether the steps share LLVM's cache, with no [`DROP`] between them.
    pub joined: bool,
}

impl Order {
    /// One of LLVM's own pipelines, and nothing else.
    pub(super) fn named(pipeline: &str) -> Self {
        Self {
            head: vec![pipeline.into()],
            ..Self::default()
        }
    }

    /// Reads the text of an order of any version. What it does not recognize stays a plain step.
    pub(super) fn parse(text: &str) -> Result<Self> {
        let (mut order, mut is_in_head) = (Self::default(), true);
        for element in Element::parse(text)? {
            let (text, nested) = (element.to_string(), element.nested().unwrap_or_default());
            let only = || -> Result<Vec<String>> {
                Params::read(&element, |params| {
                    params.values::<String>("except").and(params.values("only"))
                })
            };
            match (element.name(), nested) {
                ("codegen", _) => {
                    order.options = element
                        .params()
                        .unwrap_or("")
                        .split(';')
                        .map(Step::from)
                        .collect()
                }
                ("function", [mark]) if is_in_head && mark.name() == "mark-calls" => {
                    let caller = only()?.pop();
                    for ((callee, number), inlines) in Params::read(mark, read_decisions)? {
                        let site = caller.clone().zip(number);
                        order.calls.insert(Call { site, callee }, inlines);
                    }
                }
                _ if text == BARRIER => is_in_head = false,
                _ if is_in_head => order.head.push(text.into()),
                _ if text == DROP => {}
                ("function", steps) if order.tail.is_empty() => {
                    let kept = steps
                        .iter()
                        .map(Element::to_string)
                        .filter(|step| step != DROP);
                    let mut body = Body::new(kept.map(Step::from).collect());
                    body.joined = body.steps.len() == steps.len() && steps.len() > 1;
                    match only()? {
                        names if names.is_empty() => {
                            // The functions that it leaves out have no passes, unless a later line says so.
                            let others =
                                Params::read(&element, |params| params.values::<String>("except"))?;
                            order
                                .own
                                .extend(others.into_iter().map(|name| (name, Body::default())));
                            order.body = body;
                        }
                        names => order
                            .own
                            .extend(names.into_iter().map(|name| (name, body.clone()))),
                    }
                }
                _ => order.tail.push(text.into()),
            }
        }
        Ok(order)
    }

    /// The functions that it names.
    pub(super) fn names(&self) -> BTreeSet<&String> {
        let callers = self
            .calls
            .keys()
            .filter_map(|call| Some(&call.site.as_ref()?.0));
        let callees = self.calls.keys().map(|call| &call.callee);
        callers.chain(callees).chain(self.own.keys()).collect()
    }

    pub(super) fn body_of(&self, function: &str) -> &Body {
        self.own.get(function).unwrap_or(&self.body)
    }

    pub(super) fn job(&self) -> Job {
        let mut groups = BTreeMap::<&Body, Vec<&String>>::new();
        let own = Vec::from_iter(self.own.iter().filter(|(_, body)| **body != self.body));
        for (name, body) in &own {
            groups.entry(body).or_default().push(name);
        }
        let mut groups = Vec::from_iter(groups);
        groups.sort_by_key(|(_, names)| names[0]);
        let mut rest = self
            .body
            .text(&filter("except", own.iter().map(|(name, _)| *name)));
        rest.extend(
            groups
                .into_iter()
                .map(|(body, names)| body.text(&filter("only", names))),
        );
        rest.extend(self.tail.iter().map(|step| format!("{step}\n")));
        rest += &self.codegen();
        let prefix = self.prefix();
        match rest.is_empty() {
            true => Job::Whole { prefix, rest },
            false => Job::Whole {
                prefix,
                rest: barrier() + &rest,
            },
        }
    }

    /// Compiles `name` alone with `body`. `best` is the function's best so far, if it is measured.
    pub(super) fn function_job(&self, name: &str, body: &Body, best: Option<&Body>) -> Job {
        let old = best.map_or(&[][..], |best| &best.steps);
        let shared = body
            .steps
            .iter()
            .zip(old)
            .take_while(|(new, old)| new == old)
            .count();
        let is_insertion = best.is_some() && body.steps[shared..].ends_with(&old[shared..]);
        let steps = match body.joined {
            true => vec![body.steps.join(",")],
            false => body.steps.iter().map(Step::to_string).collect(),
        };
        Job::Function(FunctionJob {
            prefix: self.prefix(),
            name: name.into(),
            shared: if body.joined { 0 } else { shared },
            inserted: if is_insertion {
                steps.len().saturating_sub(old.len())
            } else {
                0
            },
            steps,
            options: self.codegen(),
            rest: barrier() + &body.text(&filter("only", [name])) + &self.codegen(),
        })
    }

    /// Measures each of these functions alone, after the head.
    pub(super) fn sizes_job<'a>(&self, names: impl IntoIterator<Item = &'a String>) -> Job {
        let passes = |name: &String| {
            let joined = Body {
                joined: true,
                ..self.body_of(name).clone()
            };
            (name.clone(), joined.text("") + &self.codegen())
        };
        Job::Sizes {
            prefix: self.prefix(),
            functions: names.into_iter().map(passes).collect(),
        }
    }

    fn codegen(&self) -> String {
        match self.options.is_empty() {
            true => String::new(),
            false => format!("codegen<{}>\n", self.options.join(";")),
        }
    }

    fn prefix(&self) -> String {
        let mut text = format!("{}{VERSION}\n", passdag_orders::HEADER);
        let mut marks = BTreeMap::<_, Vec<String>>::new();
        for (Call { site, callee }, &inlines) in &self.calls {
            let (caller, number) = site
                .as_ref()
                .map(|(caller, number)| (caller, number))
                .unzip();
            let call = number.map_or(callee.clone(), |number| format!("{callee}:{number}"));
            let key = if inlines { "inline" } else { "keep" };
            marks
                .entry(caller)
                .or_default()
                .push(format!("{key}={}", Params::quote(&call)));
        }
        // The first mark of a call stands, so those for all callers go last.
        for (caller, calls) in marks.into_iter().rev() {
            text += &format!(
                "function{}(mark-calls<{}>)\n",
                filter("only", caller),
                calls.join(";")
            );
        }
        for step in &self.head {
            text += &match &**step {
                INLINER if self.walk.is_empty() => "cgscc(inline,function-attrs)\n".into(),
                INLINER => format!(
                    "cgscc(devirt<4>(inline,function-attrs,function(\n  {}\n),function-attrs))\n",
                    self.walk.join("\n  ")
                ),
                step => format!("{step}\n"),
            };
        }
        text
    }
}

impl Body {
    pub(super) fn new(steps: Vec<Step>) -> Self {
        Self {
            steps,
            joined: false,
        }
    }

    fn text(&self, filter: &str) -> String {
        let between = match self.joined {
            true => "\n  ".into(),
            false => format!(",{DROP}\n  "),
        };
        match self.steps.is_empty() {
            true => String::new(),
            false => format!("function{filter}(\n  {}\n)\n", self.steps.join(&between)),
        }
    }
}

fn barrier() -> String {
    format!("{BARRIER},{DROP}\n")
}

/// `<key=f;key=g>`, or nothing.
pub(super) fn filter(key: &str, names: impl IntoIterator<Item: AsRef<str>>) -> String {
    let params = names
        .into_iter()
        .map(|name| format!("{key}={}", Params::quote(name.as_ref())));
    match Vec::from_iter(params).join(";") {
        params if params.is_empty() => params,
        params => format!("<{params}>"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_order_reads_back() {
        let steps = |text: &str| Vec::from_iter(text.split(' ').map(Step::from));
        let call = |site, callee: &str| Call {
            site,
            callee: callee.into(),
        };
        let order = Order {
            calls: [
                (call(None, "a;b"), true),
                (call(Some(("f".into(), 2)), "g"), false),
            ]
            .into(),
            head: steps("function(sroa) globalopt"),
            walk: Vec::new(),
            body: Body::new(steps("gvn dse")),
            own: [
                (
                    "f".into(),
                    Body {
                        joined: true,
                        ..Body::new(steps("sink loop(indvars)"))
                    },
                ),
                ("idle".into(), Body::default()),
            ]
            .into(),
            tail: steps("globaldce"),
            options: steps("disable-lsr=true tail-merge-size=1"),
        };
        assert!(Order::parse(&order.job().order()).unwrap() == order);
    }
}

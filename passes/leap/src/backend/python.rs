//! Writes a Python class that can stand in for the one that dagrt generates.
//!
//! Vectors are never changed in place, so assignment shares them. An array whose entries are
//! assigned is copied wherever it could otherwise come to have two owners.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use super::lines::{Lines, WIDTH, pieces, unwrapped};
use super::names::{Namer, is_identifier, untagged};
use super::runtime::Runtime;
use super::walk::{Writer, walk};
use crate::error::{Error, Result};
use crate::format::print::{list, target};
use crate::format::spell::{Level, Spelling};
use crate::ir::{Action, Block, Call, Callee, CfgPhase, Ending, Expr, Method, Part, Text, Var};
use crate::stages::control_tree::Node;

const RUNTIME: Runtime = Runtime(include_str!("runtime/python.txt"));
const KEYWORDS: &str = "False None True and as assert async await break class continue def del elif else \
    except finally for from global if import in is lambda nonlocal not or pass raise return try while with yield";
const GLOBALS: &str =
    "np namedtuple min max range abs int print isinstance super Exception RuntimeError ValueError";
const NAME_LIMIT: usize = 80;
/// The indentation of the statements of a phase that no `if` or loop encloses.
const BODY_INDENT: usize = 8;

pub(crate) fn check_class_name(name: &str) -> Result<()> {
    let is_free = is_identifier(name)
        && !KEYWORDS
            .split(' ')
            .chain(GLOBALS.split(' '))
            .any(|word| word == name);
    if is_free {
        Ok(())
    } else {
        Err(Error::new(format!(
            "{name:?} cannot be the name of the Python class"
        )))
    }
}

/// `trees` holds the control tree of each phase.
pub(crate) fn python(method: &Method, trees: &[Node<'_>], class_name: &str) -> String {
    let class = Class::new(method);
    let mut body = Lines::new(4, unwrapped);
    body.open(&format!("class {class_name}:"));
    body.put(RUNTIME.piece("class"));
    class.constructor(&mut body, method);
    class.set_up(&mut body, method);
    for ((phase, tree), name) in method.cfgs().zip(trees).zip(&class.phases) {
        let mut writer = PhaseWriter::new(&class, phase, &mut body);
        writer.open(&format!("\ndef {name}(self):"));
        walk(&mut writer, &phase.flow, tree);
        writer.close();
    }
    let helpers = class.helpers.borrow();
    let mut pieces = vec![RUNTIME.piece("head")];
    pieces.extend(RUNTIME.closure(&helpers));
    pieces.join("\n\n\n") + "\n\n\n" + &body.text
}

struct Class<'m> {
    /// The attribute of each persistent variable.
    attributes: BTreeMap<&'m Text, String>,
    functions: BTreeMap<&'m Text, String>,
    phases: Vec<String>,
    /// The persistent variables whose entries some phase assigns.
    changed_in_place: BTreeSet<&'m Text>,
    helpers: RefCell<BTreeSet<&'static str>>,
}

impl<'m> Class<'m> {
    fn new(method: &'m Method) -> Self {
        let mut namer = Namer::new(["phase_transition_table"]);
        let (mut attributes, mut functions, mut changed_in_place) =
            (BTreeMap::new(), BTreeMap::new(), BTreeSet::new());
        for (phase, unit) in method.cfgs().zip(&method.phases) {
            for (_, variable) in phase
                .vars
                .iter()
                .filter(|(var, _)| phase.vars.is_persistent(*var))
            {
                attributes
                    .entry(&variable.name)
                    .or_insert_with(|| match &*variable.name {
                        "<t>" => "self.t".into(),
                        "<dt>" => "self.dt".into(),
                        name => format!("self.{}", namer.name("global_", name, NAME_LIMIT)),
                    });
            }
            let arrays = changed_arrays(phase).filter(|&var| phase.vars.is_persistent(var));
            changed_in_place.extend(arrays.map(|var| &phase.vars[var].name));
            for (_, part) in unit.parts() {
                Part::walk(part, |expr| {
                    if let Some((name, _)) = expr.function_call() {
                        functions.entry(name).or_insert_with(|| {
                            format!("self.{}", namer.name("func_", untagged(name), NAME_LIMIT))
                        });
                    }
                });
            }
        }
        let phases = method
            .cfgs()
            .map(|phase| namer.name("phase_", &phase.header.name, NAME_LIMIT))
            .collect();
        Self {
            attributes,
            functions,
            phases,
            changed_in_place,
            helpers: RefCell::default(),
        }
    }

    fn constructor(&self, out: &mut Lines, method: &Method) {
        out.open("\ndef __init__(self, function_map):");
        for (name, attribute) in &self.functions {
            out.put(&format!("{attribute} = function_map[{}]", string(name)));
        }
        out.open("self.phase_transition_table = {");
        for (phase, name) in method.cfgs().zip(&self.phases) {
            out.put(&format!(
                "{}: ({}, self.{name}),",
                string(&phase.header.name),
                string(&phase.header.next_phase)
            ));
        }
        out.close("}");
        out.dedent();
    }

    fn set_up(&self, out: &mut Lines, method: &Method) {
        out.open("\ndef set_up(self, t_start, dt_start, context):");
        out.put("self.t = t_start\nself.dt = dt_start");
        for (name, attribute) in &self.attributes {
            if let Some(component) = name.strip_prefix("<state>") {
                let value = format!("context.get({})", string(component));
                out.put(&format!(
                    "{attribute} = {}",
                    self.copied_if(self.changed_in_place.contains(name), value)
                ));
            }
        }
        out.put(&format!(
            "self.next_phase = {}",
            string(&method.initial_phase)
        ));
        out.dedent();
    }

    fn copied_if(&self, needed: bool, value: String) -> String {
        if !needed {
            return value;
        }
        self.helpers.borrow_mut().insert("copy");
        format!("_copy({value})")
    }
}

fn changed_arrays(phase: &CfgPhase) -> impl Iterator<Item = Var> {
    phase.flow.actions().filter_map(|action| match action {
        Action::Assign {
            target,
            index: Some(_),
            ..
        } => Some(*target),
        _ => None,
    })
}

struct PhaseWriter<'w> {
    class: &'w Class<'w>,
    out: &'w mut Lines,
    names: Vec<String>,
    changed_in_place: Vec<bool>,
    /// How long the text was when the innermost suite began.
    suite_start: usize,
}

impl<'w> PhaseWriter<'w> {
    fn new(class: &'w Class<'w>, phase: &CfgPhase, out: &'w mut Lines) -> Self {
        let mut namer = Namer::new(
            KEYWORDS
                .split(' ')
                .chain(["self", "label", "min", "max", "range"]),
        );
        let (mut names, mut changed_in_place) = (Vec::new(), Vec::new());
        for (var, variable) in phase.vars.iter() {
            let attribute = phase
                .vars
                .is_persistent(var)
                .then(|| class.attributes[&variable.name].clone());
            changed_in_place
                .push(attribute.is_some() && class.changed_in_place.contains(&variable.name));
            names.push(attribute.unwrap_or_else(|| namer.name("", &variable.name, NAME_LIMIT)));
        }
        changed_arrays(phase).for_each(|var| changed_in_place[var.index()] = true);
        Self {
            class,
            out,
            names,
            changed_in_place,
            suite_start: 0,
        }
    }

    /// Whether `expr` may give, without a copy, an object that someone will change: its new
    /// owner if `owner_changes`, or else a variable that has it now.
    fn would_share(&self, expr: &Expr, owner_changes: bool) -> bool {
        match expr {
            Expr::Var(var) => owner_changes || self.changed_in_place[var.index()],
            Expr::Choice(parts) => parts[1..]
                .iter()
                .any(|arm| self.would_share(arm, owner_changes)),
            _ => owner_changes && expr.function_call().is_some(),
        }
    }

    fn owned(&self, expr: &Expr, owner_changes: bool) -> String {
        self.class
            .copied_if(self.would_share(expr, owner_changes), self.text(expr))
    }

    /// `value` between `before` and `after`, in parentheses over several lines if it is long.
    fn wrapped(&self, before: &str, value: &str, after: &str, is_call: bool) -> String {
        let room = WIDTH.saturating_sub(self.out.indent).max(WIDTH / 2);
        if before.len() + value.len() + after.len() <= room {
            return [before, value, after].concat();
        }
        // A call has the parentheses already.
        let call = value
            .strip_suffix(')')
            .and_then(|rest| rest.split_once('('));
        let (callee, inner) = call.filter(|_| is_call).unwrap_or(("", value));
        let lines = pieces(inner, room - 4, 0, true).join("\n    ");
        format!("{before}{callee}(\n    {lines}\n){after}")
    }

    fn statement(&mut self, before: &str, value: &str, is_call: bool) {
        self.out.put(&self.wrapped(before, value, "", is_call));
    }

    fn open(&mut self, head: &str) {
        self.out.open(head);
        self.suite_start = self.out.text.len();
    }

    fn close(&mut self) {
        if self.suite_start == self.out.text.len() {
            self.out.put("pass");
        }
        self.out.dedent();
    }
}

impl Writer for PhaseWriter<'_> {
    fn action(&mut self, _: (Block, usize), action: &Action) {
        match action {
            Action::Assign {
                target: var,
                index,
                value,
                loops,
            } => {
                for range in loops {
                    let (from, to) = (self.text(&range.from), self.text(&range.to));
                    self.open(&format!(
                        "for {} in range({from}, {to}):",
                        self.names[range.var.index()]
                    ));
                }
                let text = self.owned(value, index.is_none() && self.changed_in_place[var.index()]);
                let before = target(self, *var, index.as_ref()) + " = ";
                self.statement(&before, &text, matches!(value, Expr::Call(_)));
                loops.iter().for_each(|_| self.close());
            }
            Action::Call { targets, value } if targets.is_empty() => {
                self.statement("", &self.text(value), true)
            }
            Action::Call { targets, value } => {
                let names = list(targets.iter().map(|var| self.names[var.index()].clone()));
                self.statement(&(names + " = "), &self.text(value), true);
                for var in targets
                    .iter()
                    .filter(|var| self.would_share(value, self.changed_in_place[var.index()]))
                    .collect::<Vec<_>>()
                {
                    self.out.put(&format!(
                        "{} = {}",
                        self.names[var.index()],
                        self.owned(&Expr::Var(*var), true)
                    ));
                }
            }
            Action::Yield {
                component,
                value,
                time,
                time_id,
            } => {
                let fields = [
                    self.text(time),
                    string(time_id),
                    string(component),
                    self.owned(value, false),
                ];
                self.statement(
                    "yield ",
                    &format!("self.StateComputed({})", list(fields)),
                    true,
                );
            }
        }
    }

    fn ending(&mut self, ending: &Ending) {
        self.out.put(&match ending {
            Ending::Complete if self.out.indent == BODY_INDENT => return,
            Ending::Complete => "return".into(),
            Ending::Switch(phase) => format!("raise self.TransitionEvent({})", string(phase)),
            Ending::Fail => "raise self.FailStepException()".into(),
            Ending::Raise { error, message } => {
                format!(
                    "raise self.StepError({}, {})",
                    string(error),
                    message.as_deref().map_or("None".into(), string)
                )
            }
        });
    }

    fn begin_if(&mut self, test: &Expr) {
        self.open(&self.wrapped("if ", &self.text(test), ":", false));
    }

    fn begin_else(&mut self) {
        self.close();
        self.open("else:");
    }

    fn end_if(&mut self) {
        self.close();
    }

    // Python has no `goto`. A jump forwards falls through the tests, and one back goes round.
    fn begin_interval(&mut self, entry: Block) {
        self.jump(entry, None);
        self.open("while True:");
    }

    fn begin_member(&mut self, label: Block, _: bool) {
        self.open(&format!("if label == {}:", label.index()));
    }

    fn jump(&mut self, target: Block, _: Option<Block>) {
        self.out.put(&format!("label = {}", target.index()));
    }

    fn end_member(&mut self) {
        self.close();
    }

    fn end_interval(&mut self) {
        self.close();
    }
}

impl Spelling for PhaseWriter<'_> {
    const BOOLEANS: [&'static str; 2] = ["False", "True"];

    fn var(&self, out: &mut String, var: Var) {
        out.push_str(&self.names[var.index()]);
    }

    fn call(&self, out: &mut String, call: &Call) {
        match &call.callee {
            Callee::Builtin(builtin) => {
                self.class.helpers.borrow_mut().insert(builtin.text());
                out.extend(["_", builtin.text(), "("]);
            }
            Callee::Function(name) => out.extend([&self.class.functions[name], "("]),
        }
        for (index, arg) in call.args.iter().enumerate() {
            out.push_str(if index > 0 { ", " } else { "" });
            let (before, after) = match arg.keyword.as_deref() {
                None => (String::new(), ""),
                Some(key) if is_identifier(key) && !KEYWORDS.split(' ').any(|word| word == key) => {
                    (format!("{key}="), "")
                }
                Some(key) => (format!("**{{{}: ", string(key)), "}"),
            };
            out.push_str(&before);
            // A function may keep or return what it is given.
            if matches!(call.callee, Callee::Function(_)) && self.would_share(&arg.value, false) {
                out.push_str(&self.owned(&arg.value, false));
            } else {
                self.expr(out, &arg.value, Level::Choice);
            }
            out.push_str(after);
        }
        out.push(')');
    }
}

fn string(text: &str) -> String {
    let mut out = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => out.extend(['\\', c]),
            '\n' => out.push_str("\\n"),
            ' '..='~' => out.push(c),
            _ => _ = write!(out, "\\U{:08x}", u32::from(c)),
        }
    }
    out + "\""
}

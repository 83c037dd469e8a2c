//! Checks each use of a name, and numbers the variables so that one in an inner scope stays apart
//! from an outer namesake: `let x = 1; if x { let x = 2; }` has `x_0` and `x_1`.
//!
//! It reports every wrong name, and not only the first.

use std::collections::HashMap;

use passdag::{
    Context, Deps, Diagnostic, Result, SourceFile, Span, Transform, register, suggestion,
};
use passdag_examples::{hooks, logged_hooks};

use crate::syntax::{Definition, Expression, Name, Statement, Syntax};

pub struct Resolve;
register!(transform Resolve, "resolve", "Checks the names, and gives each variable its own");

impl Transform for Resolve {
    type Unit = Syntax;
    logged_hooks!();

    fn declare(&self, deps: &mut Deps) {
        deps.required();
    }

    fn run(&self, syntax: &mut Syntax, cx: &mut Context) -> Result<bool> {
        hooks::log(cx, "run")?;
        let mut names = Names {
            file: &syntax.file,
            cx,
            functions: HashMap::new(),
            scope: Vec::new(),
            count: 0,
        };
        for Definition { name, params, .. } in &syntax.functions {
            if let Some((_, first)) = names.functions.get(&name.text) {
                let error = names.error("B1", name, "is defined twice");
                cx.report(error.with_note_at(first.clone(), "it is first defined here"));
            } else {
                let span = syntax.file.span(name.bytes.clone());
                names
                    .functions
                    .insert(name.text.clone(), (params.len(), span));
            }
        }
        if !matches!(names.functions.get("main"), Some((0, _))) {
            let text = format!("{} has no `fn main()`", syntax.file.name());
            cx.report(Diagnostic::error(text).with_code("B2"));
        }
        for function in &mut syntax.functions {
            (names.scope, names.count) = (Vec::new(), 0);
            (function.params.iter_mut()).for_each(|param| names.declare(param));
            names.block(&mut function.body);
            cx.count("variables", names.count);
        }
        Ok(true)
    }
}

struct Names<'a> {
    file: &'a SourceFile,
    cx: &'a Context,
    /// Each function's number of parameters, and the place of its name.
    functions: HashMap<String, (usize, Span)>,
    /// The old and the new name of each visible variable, the innermost last.
    scope: Vec<(String, String)>,
    count: usize,
}

impl Names<'_> {
    fn block(&mut self, block: &mut [Statement]) {
        let outer = self.scope.len();
        for statement in block {
            match statement {
                Statement::Let(name, value) => {
                    self.expression(value);
                    self.declare(name);
                }
                Statement::Assign(name, value) => {
                    self.variable(name);
                    self.expression(value);
                }
                Statement::Evaluate(value) | Statement::Print(value) | Statement::Return(value) => {
                    self.expression(value);
                }
                Statement::If(condition, yes, no) => {
                    self.expression(condition);
                    self.block(yes);
                    self.block(no);
                }
                Statement::While(condition, body) => {
                    self.expression(condition);
                    self.block(body);
                }
            }
        }
        self.scope.truncate(outer);
    }

    fn expression(&self, expression: &mut Expression) {
        match expression {
            Expression::Int(_) => {}
            Expression::Var(name) => self.variable(name),
            Expression::Chain(first, rest) => {
                self.expression(first);
                rest.iter_mut().for_each(|(_, next)| self.expression(next));
            }
            Expression::Call(name, arguments) => {
                self.callee(name, arguments.len());
                arguments.iter_mut().for_each(|each| self.expression(each));
            }
        }
    }

    fn callee(&self, name: &Name, arguments: usize) {
        self.cx.report(match self.functions.get(&name.text) {
            Some(&(arity, _)) if arity == arguments => return,
            Some((arity, defined)) => (self.error("B3", name, &format!("takes {arity} arguments")))
                .with_note_at(defined.clone(), "it is defined here"),
            None => {
                let hint = suggestion(&name.text, self.functions.keys().map(String::as_str));
                self.error("B4", name, &format!("is no function{hint}"))
            }
        });
    }

    fn declare(&mut self, name: &mut Name) {
        let new = format!("{}_{}", name.text, self.count);
        self.scope
            .push((std::mem::replace(&mut name.text, new.clone()), new));
        self.count += 1;
    }

    fn variable(&self, name: &mut Name) {
        match self.scope.iter().rfind(|(old, _)| *old == name.text) {
            Some((_, new)) => name.text.clone_from(new),
            None => self.cx.report(
                (self.error("B5", name, "is no variable here"))
                    .with_note("a variable lasts from its `let` to the end of that block"),
            ),
        }
    }

    fn error(&self, code: &str, name: &Name, cause: &str) -> Diagnostic {
        let error = Diagnostic::error(format!("`{}` {cause}", name.text));
        error.with_code(code).at(self.file.span(name.bytes.clone()))
    }
}

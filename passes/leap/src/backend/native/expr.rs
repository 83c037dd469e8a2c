//! Writes flattened expressions, with every conversion spelled out.

use std::collections::BTreeSet;

use super::Layout;
use crate::backend::names::Namer;
use crate::format::spell::Level;
use crate::ir::{Argument, Builtin, CfgPhase, Comparison, Expr, Extreme, Kind, Logic, Op, Var};

const NAME_LIMIT: usize = 48;

/// The text of an expression.
pub(super) struct Code {
    pub text: String,
    level: Level,
    pub kind: Kind,
}

impl Code {
    fn atom(text: String, kind: Kind) -> Self {
        Self {
            text,
            level: Level::Atom,
            kind,
        }
    }

    fn at_least(self, level: Level) -> String {
        if self.level < level {
            ["(", &self.text, ")"].concat()
        } else {
            self.text
        }
    }
}

pub(super) struct Expressions<'a> {
    pub layout: &'a Layout<'a>,
    pub phase: &'a CfgPhase,
    pub namer: Namer,
    /// The identifier of each local variable that the code mentions.
    pub locals: Vec<Option<String>>,
    pub read: BTreeSet<Var>,
    /// The variables that hold, during a loop, the numbers that do not change in it.
    pub factors: Vec<String>,
    /// The values that the first of `factors` need for the loop that is being written.
    pub pending: Vec<String>,
}

impl Expressions<'_> {
    /// A variable as a whole.
    pub fn place(&mut self, var: Var) -> String {
        let (layout, name) = (self.layout, &self.phase.vars[var].name);
        if self.phase.vars.is_persistent(var) {
            let field = layout
                .fields
                .get(name)
                .map_or(name.trim_matches(['<', '>']), String::as_str);
            return layout.fill(layout.syntax.field, &[field]);
        }
        // The number of a temporary tells the reader nothing.
        let temporary = name
            .strip_prefix("<tmp>")
            .and_then(|rest| rest.rsplit_once('_'));
        let bare = temporary.map_or(&**name, |(stem, _)| stem);
        let local = self.locals[var.index()]
            .get_or_insert_with(|| self.namer.name("", &bare.to_ascii_lowercase(), NAME_LIMIT));
        match self.phase.vars.kind(var) {
            Kind::Vector(_) => layout.fill(layout.syntax.vector_buffer, &[local]),
            Kind::Array => layout.fill(layout.syntax.array_buffer, &[local]),
            _ => local.clone(),
        }
    }

    /// An identifier that nothing else in the phase has.
    pub fn fresh(&mut self, name: &str) -> String {
        self.namer.name("", name, NAME_LIMIT)
    }

    /// The number of entries of a vector or an array.
    pub fn length(&mut self, var: Var) -> String {
        match self.phase.vars.kind(var) {
            Kind::Vector(length) => self
                .layout
                .fill(self.layout.syntax.field, &[&self.layout.lengths[length]]),
            _ => self
                .layout
                .fill(self.layout.syntax.array_length, &[&self.place(var)]),
        }
    }

    /// `expr` converted to `kind`. For a vector or an array, that is its entry `i`.
    pub fn text(&mut self, expr: &Expr, kind: Kind) -> String {
        self.converted(expr, kind).text
    }

    /// The entry `i` of `expr`, tight enough to be multiplied.
    pub fn factor(&mut self, expr: &Expr) -> String {
        self.converted(expr, Kind::Real).at_least(Level::Power)
    }

    pub fn bound(&mut self, expr: &Expr) -> String {
        self.converted(expr, Kind::Int).at_least(Level::Sum)
    }

    pub fn entry(&mut self, array: Var, index: &Expr) -> String {
        self.layout.fill(
            self.layout.syntax.array_entry,
            &[&self.place(array), &self.text(index, Kind::Int)],
        )
    }

    fn converted(&mut self, expr: &Expr, kind: Kind) -> Code {
        match (expr, kind) {
            (Expr::Int(value), Kind::Real | Kind::Vector(_) | Kind::Array) => {
                self.code(&Expr::Real(*value as f64))
            }
            (Expr::Real(value), Kind::Int) => self.code(&Expr::Int((*value as i64).max(-i64::MAX))),
            (Expr::Call(_), Kind::Real)
                if let Some((
                    Builtin::Len,
                    [
                        Argument {
                            value: Expr::Var(var),
                            ..
                        },
                    ],
                )) = expr.builtin_call() =>
            {
                let length = Code::atom(self.length(*var), Kind::Int);
                self.convert(length, kind)
            }
            _ => {
                let code = self.code(expr);
                self.convert(code, kind)
            }
        }
    }

    fn convert(&self, code: Code, kind: Kind) -> Code {
        let template = match (code.kind, kind) {
            (Kind::Int, Kind::Real | Kind::Vector(_) | Kind::Array) => self.layout.syntax.to_real,
            (Kind::Real, Kind::Int) => self.layout.syntax.to_int,
            _ => return code,
        };
        Code::atom(
            self.layout.fill(template, &[&code.text]),
            kind.min(Kind::Real),
        )
    }

    fn code(&mut self, expr: &Expr) -> Code {
        let (layout, syntax) = (self.layout, self.layout.syntax);
        // Fortran allows no sign right after an operator.
        let number = |text: String, kind| Code {
            level: if text.starts_with('-') {
                Level::Sum
            } else {
                Level::Atom
            },
            text,
            kind,
        };
        match expr {
            Expr::Bool(value) => {
                Code::atom(syntax.booleans[usize::from(*value)].into(), Kind::Bool)
            }
            Expr::Int(value) => number((syntax.int)(*value), Kind::Int),
            Expr::Real(value) => number((syntax.real)(*value), Kind::Real),
            Expr::Var(var) => {
                self.read.insert(*var);
                let (place, kind) = (self.place(*var), self.phase.vars.kind(*var));
                Code::atom(
                    match kind {
                        Kind::Vector(_) => layout.fill(syntax.vector_entry, &[&place]),
                        Kind::Array => layout.fill(syntax.array_entry, &[&place, "i"]),
                        _ => place,
                    },
                    kind,
                )
            }
            Expr::Index(array, index) => Code::atom(self.entry(*array, index), Kind::Real),
            Expr::Chain(first, rest) => self.chain(first, rest),
            Expr::Power(pair) => {
                let kinds = pair.each_ref().map(|part| self.phase.vars.kind_of(part));
                let keeps_integer = syntax.has_power_operator && kinds[1] == Kind::Int;
                let least = if syntax.has_power_operator {
                    Level::Atom
                } else {
                    Level::Choice
                };
                let base = self.converted(&pair[0], Kind::Real).at_least(least);
                let exponent =
                    self.converted(&pair[1], if keeps_integer { Kind::Int } else { Kind::Real });
                let text = layout.fill(syntax.power, &[&base, &exponent.at_least(least)]);
                Code {
                    text,
                    level: Level::Power,
                    kind: Kind::Real.max(kinds[0]).max(kinds[1]),
                }
            }
            Expr::Compare(comparison, pair) => self.compare(*comparison, pair),
            Expr::Not(operand) => {
                let text = [syntax.not, &self.code(operand).at_least(Level::Atom)].concat();
                Code {
                    text,
                    level: Level::Not,
                    kind: Kind::Bool,
                }
            }
            Expr::Logic(logic, operands) => {
                let operands: Vec<_> = operands
                    .iter()
                    .map(|operand| self.code(operand).at_least(Level::Not))
                    .collect();
                let text = operands.join(if *logic == Logic::And {
                    syntax.and
                } else {
                    syntax.or
                });
                Code {
                    text,
                    level: Level::Or,
                    kind: Kind::Bool,
                }
            }
            Expr::Choice(parts) => {
                let kind = self.phase.vars.kind_of(expr);
                let parts = [
                    self.text(&parts[0], Kind::Bool),
                    self.text(&parts[1], kind),
                    self.text(&parts[2], kind),
                ];
                let template = match kind {
                    Kind::Int => syntax.int_choice,
                    _ => syntax.choice,
                };
                Code::atom(
                    layout.fill(template, &parts.each_ref().map(String::as_str)),
                    kind,
                )
            }
            Expr::Extreme(extreme, operands) => {
                let kind = self.phase.vars.kind_of(expr);
                let helper = layout.helper(match (extreme, kind) {
                    (Extreme::Min, Kind::Int) => "min_int",
                    (Extreme::Max, Kind::Int) => "max_int",
                    (Extreme::Min, _) => "min",
                    (Extreme::Max, _) => "max",
                });
                let operands = operands.iter().map(|operand| self.text(operand, kind));
                Code::atom(
                    operands
                        .reduce(|a, b| format!("{helper}({a}, {b})"))
                        .unwrap_or_default(),
                    kind,
                )
            }
            Expr::Call(_) => self.builtin(expr),
        }
    }

    /// What is left of the built-ins after flattening: `len` of a variable, and those of numbers.
    fn builtin(&mut self, call: &Expr) -> Code {
        let (builtin, args) = call
            .builtin_call()
            .expect("a call of a function is a statement");
        let (layout, first) = (self.layout, &args[0].value);
        match (builtin, first) {
            (Builtin::Len, Expr::Var(var)) => Code::atom(
                layout.fill(layout.syntax.to_int, &[&self.length(*var)]),
                Kind::Int,
            ),
            (Builtin::IsNan, _) => Code::atom(
                format!(
                    "{}({})",
                    layout.helper("isnan"),
                    self.text(first, Kind::Real)
                ),
                Kind::Bool,
            ),
            (Builtin::DotProduct, _) => {
                let text = format!("{}*{}", self.factor(first), self.factor(&args[1].value));
                Code {
                    text,
                    level: Level::Product,
                    kind: Kind::Real,
                }
            }
            _ => Code::atom(
                layout.fill(layout.syntax.abs, &[&self.text(first, Kind::Real)]),
                Kind::Real,
            ),
        }
    }

    fn chain(&mut self, first: &Expr, rest: &[(Op, Expr)]) -> Code {
        let vars = &self.phase.vars;
        let mut left = self.converted(
            first,
            vars.kind_of(first)
                .apply(rest[0].0, vars.kind_of(&rest[0].1))
                .min(Kind::Real),
        );
        let mut left_is_plain = self.is_plain(first);
        for (op, operand) in rest {
            let subtracted = subtracted(*op, operand);
            let (op, operand) = subtracted
                .as_ref()
                .map_or((op, operand), |term| (&Op::Sub, term));
            let kind = left.kind.apply(*op, vars.kind_of(operand));
            left = self.convert(left, kind);
            if kind.is_bulk() && !left.kind.is_bulk() && !left_is_plain {
                left = self.hoist(left);
            }
            left_is_plain = false;
            let mut right = self.converted(operand, kind);
            if kind.is_bulk() && !right.kind.is_bulk() && !self.is_plain(operand) {
                right = self.hoist(right);
            }
            left = self.operation(left, *op, right, kind);
        }
        left
    }

    fn operation(&self, left: Code, op: Op, right: Code, kind: Kind) -> Code {
        let helper = match (op, kind) {
            (Op::FloorDiv, Kind::Int) => "floor_div_int",
            (Op::FloorDiv, _) => "floor_div",
            (Op::Mod, Kind::Int) => "modulo_int",
            (Op::Mod, _) => "modulo",
            _ => {
                let (level, tighter) = if op.is_additive() {
                    (Level::Sum, Level::Product)
                } else {
                    (Level::Product, Level::Power)
                };
                let space = if op == Op::Mul { "" } else { " " };
                let mut text = left.at_least(level);
                text.extend([space, op.text(), space, &right.at_least(tighter)]);
                return Code { text, level, kind };
            }
        };
        Code::atom(
            format!(
                "{}({}, {})",
                self.layout.helper(helper),
                left.text,
                right.text
            ),
            kind,
        )
    }

    fn compare(&mut self, comparison: Comparison, pair: &[Expr; 2]) -> Code {
        let syntax = self.layout.syntax;
        let kind = self
            .phase
            .vars
            .kind_of(&pair[0])
            .max(self.phase.vars.kind_of(&pair[1]));
        let [left, right] = pair
            .each_ref()
            .map(|side| self.converted(side, kind).at_least(Level::Sum));
        let is_negated = comparison == Comparison::Ne;
        let (operator, level) = match (comparison, kind) {
            (_, Kind::Bool) => (syntax.equivalence[usize::from(is_negated)], Level::Choice),
            (Comparison::Eq | Comparison::Ne, Kind::Real) if syntax.equality_warns => {
                let text = format!(
                    "{}{}({left}, {right})",
                    if is_negated { syntax.not } else { "" },
                    self.layout.helper("equal")
                );
                return Code {
                    text,
                    level: Level::Compare,
                    kind: Kind::Bool,
                };
            }
            (Comparison::Ne, _) => (syntax.not_equal, Level::Compare),
            _ => (comparison.text(), Level::Compare),
        };
        Code {
            text: format!("{left} {operator} {right}"),
            level,
            kind: Kind::Bool,
        }
    }

    /// Whether a compiler can see that no store into a vector changes this number.
    fn is_plain(&self, expr: &Expr) -> bool {
        expr.number().is_some()
            || matches!(expr, Expr::Var(var) if !self.phase.vars.is_persistent(*var))
    }

    /// Has a number computed once, before the loop over the entries.
    fn hoist(&mut self, code: Code) -> Code {
        if self.pending.len() == self.factors.len() {
            let name = self.fresh(&format!("c{}", self.factors.len() + 1));
            self.factors.push(name);
        }
        self.pending.push(code.text);
        Code::atom(self.factors[self.pending.len() - 1].clone(), Kind::Real)
    }
}

/// For `+ -2*x`, the term `2*x`. Subtracting that rounds alike, and needs no parentheses.
fn subtracted(op: Op, term: &Expr) -> Option<Expr> {
    let scales = |rest: &[(Op, Expr)]| rest.iter().all(|(op, _)| matches!(op, Op::Mul | Op::Div));
    match (op, term) {
        (Op::Add, Expr::Real(value)) if *value < 0.0 => Some(Expr::Real(-value)),
        (Op::Add, Expr::Int(value)) if *value < 0 => Some(Expr::Int(-value)),
        (Op::Add, Expr::Chain(first, rest)) if scales(rest) => {
            Some(Expr::Chain(Box::new(subtracted(op, first)?), rest.clone()))
        }
        _ => None,
    }
}

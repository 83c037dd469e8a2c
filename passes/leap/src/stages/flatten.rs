//! Breaks expressions into instructions that C and Fortran can each write as one statement or loop.
//!
//! `y = y + dt*f(t, y + k)` becomes `arg = y + k; result = f(t, arg); y = y + dt*result`. Afterwards:
//!
//! - A call of a function, of `print` or of a built-in that makes arrays is an `Action::Call`. It
//!   gets vectors and arrays as variables, and its targets are distinct from them and each other.
//! - A norm or a dot product of vectors is the whole value of an assignment.
//! - What is left is arithmetic, on numbers or entry by entry. It may be evaluated eagerly, since
//!   whatever `and`, `or` or a choice must be able to skip has moved behind a branch.

use super::fold::fold;
use crate::ir::{
    Action, Block, Builtin, Call, Callee, CfgPhase, Comparison, Expr, Flow, Instruction, Kind,
    Logic, Op, Range, Scope, Terminator, Text, Var, Variables,
};

/// In nodes. Fortran allows a statement 255 continuation lines.
const MAX_CHAIN_SIZE: usize = 100;
/// The nodes that the operands of one operation or statement may have together.
const MAX_TOTAL_SIZE: usize = 2 * MAX_CHAIN_SIZE;

/// Says whether the phase changed. The error is the id of a statement with a constant that overflows.
pub(crate) fn flatten(phase: &mut CfgPhase) -> Result<bool, Text> {
    let CfgPhase { flow, vars, .. } = phase;
    let (blocks, count) = (flow.ids(), flow.blocks.len());
    let mut flattener = Flattener {
        flow,
        vars,
        current: Block::default(),
        origin: "".into(),
        emitted: 0,
        overflow: None,
    };
    let mut changed = false;
    for block in blocks {
        let instructions = std::mem::take(&mut flattener.flow[block].instructions);
        flattener.current = block;
        for Instruction { origin, action } in &instructions {
            flattener.origin = origin.clone();
            flattener.action(action);
        }
        if let Terminator::Branch {
            origin,
            test,
            targets,
        } = flattener.flow[flattener.current].terminator.clone()
        {
            flattener.origin = origin.clone();
            let flat = flattener.value(&test, None);
            changed |= flat != test;
            flattener.flow[flattener.current].terminator = Terminator::Branch {
                origin,
                test: flat,
                targets,
            };
        }
        let now = flattener.flow[block].instructions.iter();
        changed = changed
            || !now
                .map(|new| &new.action)
                .eq(instructions.iter().map(|old| &old.action));
    }
    flattener
        .overflow
        .map_or(Ok(changed || flow.blocks.len() > count), Err)
}

struct Flattener<'p> {
    flow: &'p mut Flow,
    vars: &'p mut Variables,
    current: Block,
    origin: Text,
    emitted: usize,
    /// The first statement with a constant that overflows.
    overflow: Option<Text>,
}

impl Flattener<'_> {
    fn action(&mut self, action: &Action) {
        match action {
            Action::Assign {
                target,
                index,
                value,
                loops,
            } => self.looped(*target, index.as_ref(), value, loops),
            Action::Call { targets, value } => match value {
                Expr::Call(call) if is_statement(value) => {
                    let results = self.call(call, targets);
                    for (&target, result) in targets.iter().zip(results) {
                        self.store(target, Expr::Var(result));
                    }
                }
                // The built-in has no effect, but the calls in its arguments are still made.
                _ => _ = self.value(value, None),
            },
            Action::Yield {
                component,
                value,
                time,
                time_id,
            } => {
                let mut time = self.value(time, None);
                let mut value = self.argument(value, self.vars.kind_of(value));
                self.fit_all([&mut time, &mut value]);
                self.emit(Action::Yield {
                    component: component.clone(),
                    value,
                    time,
                    time_id: time_id.clone(),
                });
            }
        }
    }

    fn looped(&mut self, target: Var, index: Option<&Expr>, value: &Expr, loops: &[Range]) {
        let [range, inner @ ..] = loops else {
            return self.assign(target, index, value);
        };
        let (mut from, mut to) = (self.value(&range.from, None), self.value(&range.to, None));
        self.fit_all([&mut from, &mut to]);
        let to = if to.reads(target) {
            self.spill("end", to)
        } else {
            to
        };
        if from
            .number()
            .zip(to.number())
            .is_some_and(|(from, to)| from.trunc() >= to.trunc())
        {
            return;
        }
        let (start, emitted, var) = (self.current, self.emitted, range.var);
        let first = self.flow[start].instructions.len();
        self.looped(target, index, value, inner);
        if self.emitted == emitted {
            return;
        }
        // The back ends write a loop around a single store of a number themselves.
        if (self.current, self.emitted) == (start, emitted + 1)
            && let Action::Assign { value, loops, .. } =
                &mut self.flow[start].instructions[first].action
            && value.builtin_call().is_none()
            && !self.vars.kind_of(value).is_bulk()
            && (index.is_some() || !self.vars.kind(target).is_bulk())
        {
            return loops.insert(0, Range { var, from, to });
        }

        let after = self.flow.split(self.current, Terminator::Jump(start));
        self.store(var, Expr::binary(Expr::Var(var), Op::Add, Expr::Int(1)));
        let head = self.flow.add_block();
        self.flow[self.current].terminator = Terminator::Jump(head);
        let body = self.flow.split(start, Terminator::Jump(head));
        self.flow[body].instructions = self.flow[start].instructions.split_off(first);
        let test = Expr::compare(Expr::Var(var), Comparison::Lt, to);
        self.flow[head].terminator = Terminator::Branch {
            origin: self.origin.clone(),
            test,
            targets: [body, after],
        };
        self.current = start;
        self.store(var, from);
        self.current = after;
    }

    fn assign(&mut self, target: Var, index: Option<&Expr>, value: &Expr) {
        let Some(index) = index else {
            let value = self.value(value, Some(target));
            return self.store(target, value);
        };
        let (mut value, mut index) = (self.value(value, None), self.value(index, None));
        self.fit_all([&mut value, &mut index]);
        self.emit(Action::Assign {
            target,
            index: Some(index),
            value,
            loops: Vec::new(),
        });
    }

    /// Emits what must come first, and returns the rest of `expr`. If the whole of it needs a
    /// variable, `hint` may serve as that.
    fn value(&mut self, expr: &Expr, hint: Option<Var>) -> Expr {
        match expr {
            Expr::Call(call) if is_statement(expr) => {
                Expr::Var(self.call(call, hint.as_slice())[0])
            }
            Expr::Call(call) if let Some((builtin, _)) = expr.builtin_call() => {
                self.builtin(builtin, call, hint)
            }
            Expr::Choice(parts)
                if !self.is_eager(&parts[1])
                    || !self.is_eager(&parts[2])
                    || self.vars.kind_of(expr).is_bulk() =>
            {
                let result = self.result("choice", expr, hint);
                let test = self.value(&parts[0], None);
                let [then, otherwise, join] =
                    self.flow.branch(self.current, self.origin.clone(), test);
                for (side, arm) in [then, otherwise].into_iter().zip(&parts[1..]) {
                    self.current = side;
                    self.assign(result, None, arm);
                }
                self.current = join;
                Expr::Var(result)
            }
            Expr::Logic(logic, operands)
                if !operands[1..].iter().all(|operand| self.is_eager(operand)) =>
            {
                let result = self.result("holds", expr, hint);
                self.assign(result, None, &operands[0]);
                for operand in &operands[1..] {
                    let [holds, fails, join] =
                        self.flow
                            .branch(self.current, self.origin.clone(), Expr::Var(result));
                    self.current = if *logic == Logic::And { holds } else { fails };
                    self.assign(result, None, operand);
                    self.current = join;
                }
                Expr::Var(result)
            }
            Expr::Chain(first, rest) => self.chain(first, rest),
            Expr::Logic(logic, operands) => self.list(operands, |all| Expr::Logic(*logic, all)),
            Expr::Extreme(extreme, operands) => {
                self.list(operands, |all| Expr::Extreme(*extreme, all))
            }
            _ => {
                let (mut flat, mut total) = (expr.clone(), 0);
                flat.for_each_operand_mut(|operand| {
                    *operand = self.value(operand, None);
                    self.fit(operand, &mut total);
                });
                self.fold(flat)
            }
        }
    }

    fn fold(&mut self, expr: Expr) -> Expr {
        fold(expr, self.vars).unwrap_or_else(|unfolded| {
            self.overflow.get_or_insert_with(|| self.origin.clone());
            unfolded
        })
    }

    /// Flattens an operation that takes any number of operands, and applies from the left.
    fn list(&mut self, operands: &[Expr], operation: impl Fn(Vec<Expr>) -> Expr) -> Expr {
        let (mut done, mut total) = (Vec::new(), 0);
        for operand in operands {
            let mut operand = self.value(operand, None);
            if total > MAX_CHAIN_SIZE && done.len() > 1 {
                (done, total) = (vec![self.spill("partial", operation(done))], 1);
            }
            self.fit(&mut operand, &mut total);
            done.push(operand);
        }
        operation(done)
    }

    fn fit_all<'e>(&mut self, operands: impl IntoIterator<Item = &'e mut Expr>) {
        let mut total = 0;
        for operand in operands {
            self.fit(operand, &mut total);
        }
    }

    /// Moves `operand` to a variable if it is too large to join the `total` nodes before it.
    fn fit(&mut self, operand: &mut Expr, total: &mut usize) {
        let size = operand.size();
        if size > 1 && *total + size > MAX_TOTAL_SIZE {
            *operand = self.spill("partial", operand.clone());
        }
        *total += operand.size();
    }

    fn chain(&mut self, first: &Expr, rest: &[(Op, Expr)]) -> Expr {
        let mut chain = self.value(first, None);
        let mut size = chain.size();
        for (op, operand) in rest {
            let mut operand = self.value(operand, None);
            if size > MAX_CHAIN_SIZE {
                (chain, size) = (self.spill("partial", chain), 1);
            }
            if operand.size() > MAX_CHAIN_SIZE {
                operand = self.spill("partial", operand);
            }
            size += operand.size();
            match &mut chain {
                Expr::Chain(_, done) if done[0].0.is_additive() == op.is_additive() => {
                    done.push((*op, operand))
                }
                _ => chain = self.fold(Expr::binary(chain, *op, operand)),
            }
        }
        chain
    }

    /// Flattens `len`, `isnan`, a norm or a dot product.
    fn builtin(&mut self, builtin: Builtin, call: &Call, hint: Option<Var>) -> Expr {
        let mut flat = call.clone();
        let widest = call
            .args
            .iter()
            .map(|arg| self.vars.kind_of(&arg.value))
            .max()
            .unwrap_or(Kind::Real);
        for arg in &mut flat.args {
            arg.value = if builtin == Builtin::Len {
                self.argument(&arg.value, widest)
            } else {
                self.value(&arg.value, None)
            };
        }
        self.fit_all(flat.args.iter_mut().map(|arg| &mut arg.value));
        let flat = Expr::Call(Box::new(flat));
        match builtin {
            Builtin::Len if !widest.is_bulk() => Expr::Int(1),
            _ if builtin.is_reduction() && widest.is_bulk() => {
                let hint = hint.filter(|&var| self.vars.kind(var) == Kind::Real);
                let result = hint.unwrap_or_else(|| self.temporary(builtin.text(), Kind::Real));
                self.store(result, flat);
                Expr::Var(result)
            }
            _ => flat,
        }
    }

    /// Emits a call, and returns the variables that get its results: `hints`, where they can.
    fn call(&mut self, call: &Call, hints: &[Var]) -> Vec<Var> {
        let mut flat = call.clone();
        for (position, arg) in flat.args.iter_mut().enumerate() {
            let kind = call.site.as_ref().map_or_else(
                || self.vars.kind_of(&arg.value),
                |site| site.arguments[position].1,
            );
            arg.value = self.argument(&arg.value, kind);
        }
        self.fit_all(flat.args.iter_mut().map(|arg| &mut arg.value));
        let kinds = match (&call.callee, &call.site) {
            (Callee::Builtin(builtin), _) => vec![Kind::Array; builtin.result_count()],
            (_, site) => site
                .iter()
                .flat_map(|site| &site.results)
                .map(|(kind, _)| *kind)
                .collect(),
        };
        let value = Expr::Call(Box::new(flat));
        let mut targets = Vec::new();
        for (position, kind) in kinds.into_iter().enumerate() {
            let is_free = |var: &Var| {
                self.vars.kind(*var) == kind
                    && !value.reads(*var)
                    && hints.iter().filter(|&hint| hint == var).count() == 1
            };
            targets.push(
                hints
                    .get(position)
                    .copied()
                    .filter(is_free)
                    .unwrap_or_else(|| self.temporary("result", kind)),
            );
        }
        self.emit(Action::Call {
            targets: targets.clone(),
            value,
        });
        targets
    }

    /// Flattens `expr`, to a variable if `kind` lives in a buffer.
    fn argument(&mut self, expr: &Expr, kind: Kind) -> Expr {
        match self.value(expr, None) {
            value if !kind.is_bulk() || matches!(value, Expr::Var(_)) => value,
            value => {
                let var = self.temporary("arg", kind);
                self.store(var, value);
                Expr::Var(var)
            }
        }
    }

    /// Whether evaluating `expr` in vain is harmless and cheap.
    fn is_eager(&self, expr: &Expr) -> bool {
        !expr.any(|part| match part {
            Expr::Index(..) => true,
            Expr::Var(var) => self.vars.kind(*var).is_bulk(),
            _ => is_statement(part),
        })
    }

    fn result(&mut self, name: &str, expr: &Expr, hint: Option<Var>) -> Var {
        let kind = self.vars.kind_of(expr);
        let hint = hint.filter(|&var| self.vars.kind(var) == kind && !expr.reads(var));
        hint.unwrap_or_else(|| self.temporary(name, kind))
    }

    fn spill(&mut self, name: &str, value: Expr) -> Expr {
        let var = self.result(name, &value, None);
        self.store(var, value);
        Expr::Var(var)
    }

    fn temporary(&mut self, name: &str, kind: Kind) -> Var {
        self.vars.add(
            format!("<tmp>{name}_{}", self.vars.len()),
            Scope::Hidden,
            Some(kind),
        )
    }

    fn store(&mut self, target: Var, value: Expr) {
        if value != Expr::Var(target) {
            self.emit(Action::assign(target, value));
        }
    }

    fn emit(&mut self, action: Action) {
        self.emitted += 1;
        self.flow[self.current].instructions.push(Instruction {
            origin: self.origin.clone(),
            action,
        });
    }
}

/// Whether `expr` is a call that compiled code makes as a statement of its own.
fn is_statement(expr: &Expr) -> bool {
    let is_procedure = |(builtin, _): (Builtin, _)| {
        builtin == Builtin::Print || builtin.array_arguments().is_some()
    };
    expr.function_call().is_some() || expr.builtin_call().is_some_and(is_procedure)
}

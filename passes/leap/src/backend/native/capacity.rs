//! Foresees how long the arrays get, so that their room can be set aside before the first step.
//!
//! The figure is only a hint: an array that outgrows its room gets more when it does.

use rustc_hash::FxHashMap;

use crate::ir::{Action, Builtin, CfgPhase, Expr, Method, Op, Text, Var};

/// Beyond this, giving every buffer the room of the longest array would waste too much.
const MAX_CAPACITY: f64 = 1_048_576.0;

pub(super) fn array_capacity(method: &Method) -> usize {
    let mut persistent = FxHashMap::default();
    let mut capacity: f64 = 1.0;
    // The second round sees what later phases and later blocks have set.
    for phase in method.cfgs().chain(method.cfgs()) {
        let values = phase
            .vars
            .iter()
            .map(|(_, variable)| persistent.get(&variable.name).copied())
            .collect();
        let mut known = Known {
            phase,
            values,
            persistent: &mut persistent,
        };
        for action in phase
            .flow
            .actions()
            .chain(phase.flow.actions())
            .filter(|action| !action.writes_in_part())
        {
            match action {
                Action::Assign { target, value, .. } => known.set(*target, known.value(value)),
                Action::Call { targets, value } => {
                    for (position, &target) in targets.iter().enumerate() {
                        let length = known.result_length(value, position);
                        capacity = capacity.max(
                            length
                                .filter(|&length| length <= MAX_CAPACITY)
                                .unwrap_or(0.0),
                        );
                        known.set(target, length);
                    }
                }
                Action::Yield { .. } => {}
            }
        }
    }
    capacity as usize
}

struct Known<'a> {
    phase: &'a CfgPhase,
    /// The greatest value of each number, and length of each array, that has been seen.
    values: Vec<Option<f64>>,
    persistent: &'a mut FxHashMap<Text, f64>,
}

impl Known<'_> {
    fn set(&mut self, var: Var, value: Option<f64>) {
        let Some(value) = value else { return };
        let value = self.values[var.index()].map_or(value, |old| old.max(value));
        self.values[var.index()] = Some(value);
        if self.phase.vars.is_persistent(var) {
            self.persistent
                .insert(self.phase.vars[var].name.clone(), value);
        }
    }

    fn value(&self, expr: &Expr) -> Option<f64> {
        match expr {
            Expr::Var(var) => self.values[var.index()],
            Expr::Chain(first, rest) if !self.phase.vars.kind_of(expr).is_bulk() => rest
                .iter()
                .try_fold(self.value(first)?, |left, (op, right)| {
                    let right = self.value(right)?;
                    Some(match op {
                        Op::Add => left + right,
                        Op::Sub => left - right,
                        Op::Mul => left * right,
                        Op::Div | Op::FloorDiv => left / right,
                        Op::Mod => right,
                    })
                }),
            Expr::Power(pair) => Some(self.value(&pair[0])?.powf(self.value(&pair[1])?)),
            Expr::Call(_) if let Some((Builtin::Len, args)) = expr.builtin_call() => {
                self.value(&args[0].value)
            }
            _ => expr.number(),
        }
    }

    fn result_length(&self, call: &Expr, position: usize) -> Option<f64> {
        if let Some((_, call)) = call.function_call() {
            let length = call.site.as_ref()?.results[position].1;
            return (length > 0).then_some(length as f64);
        }
        let (builtin, args) = call.builtin_call()?;
        let arg = |index: usize| self.value(&args[index].value);
        match builtin {
            Builtin::Matmul => Some(arg(0)? / arg(2)? * arg(3)?),
            Builtin::LinearSolve => arg(1),
            _ => arg(0),
        }
    }
}

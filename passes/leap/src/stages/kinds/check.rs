//! Reports the first use whose kind does not suit it.

use super::table::{Table, VECTOR, key_of};
use crate::error::Result;
use crate::format::spell::Spelling;
use crate::ir::{Action, Builtin, Comparison, Expr, Kind, Kinds, Part, Text, Var, Variables};

pub(super) fn check(table: &Table<'_>) -> Result<()> {
    table.places.iter().try_for_each(|&place| {
        let checker = Checker {
            table,
            phase: place.phase,
            vars: table.method.phases[place.phase].vars(),
        };
        checker
            .part(place.part)
            .map_err(|message| table.error(place, message))
    })
}

type Checked<T = ()> = std::result::Result<T, String>;

struct Checker<'t> {
    table: &'t Table<'t>,
    phase: usize,
    vars: &'t Variables,
}

impl Checker<'_> {
    fn part(&self, part: Part<'_>) -> Checked {
        match part {
            Part::Test(test) => self.fits(test, Kind::Bool, &|| "a test needs".into()),
            Part::Action(Action::Assign {
                target,
                index,
                value,
                loops,
            }) => {
                let mut bounds = loops.iter().flat_map(|range| [&range.from, &range.to]);
                bounds.try_for_each(|bound| self.number(bound, "a bound"))?;
                let Some(index) = index else {
                    return self.fits(value, self.var(*target), &|| {
                        format!("`{}` holds", self.vars[*target].name)
                    });
                };
                self.entry(*target, index)?;
                self.number(value, "an entry of an array")
            }
            Part::Action(Action::Call { targets, value }) => {
                self.operands(value)?;
                targets
                    .iter()
                    .enumerate()
                    .try_for_each(|(position, &target)| {
                        let result = value
                            .function_call()
                            .map(|(name, _)| self.table.functions[name].results[position]);
                        let (found, held) = (
                            result.map_or(Kind::Array, |slot| self.slot(slot)),
                            self.var(target),
                        );
                        let name = &self.vars[target].name;
                        ensure(converts(found, held), || {
                            format!("kinds clash: the result is {found}, but `{name}` holds {held}")
                        })
                    })
            }
            Part::Action(Action::Yield { value, time, .. }) => {
                self.number(time, "a time")?;
                self.operands(value)
            }
        }
    }

    /// Checks that the operands of `expr`, and all inside them, suit it.
    fn operands(&self, expr: &Expr) -> Checked {
        let each = |check: &dyn Fn(&Expr) -> Checked| {
            let mut outcome = Ok(());
            expr.for_each_operand(|operand| {
                outcome = std::mem::replace(&mut outcome, Ok(())).and_then(|()| check(operand))
            });
            outcome
        };
        match expr {
            Expr::Bool(_) | Expr::Int(_) | Expr::Real(_) | Expr::Var(_) => Ok(()),
            Expr::Index(var, index) => self.entry(*var, index),
            Expr::Chain(..) | Expr::Power(_) => {
                let whole = self.kind(expr);
                each(&|operand| match self.kind(operand) {
                    Kind::Bool => self.number(operand, "arithmetic"),
                    Kind::Int | Kind::Real => self.operands(operand),
                    _ => self.fits(operand, whole, &|| "another operand is".into()),
                })
            }
            Expr::Compare(Comparison::Eq | Comparison::Ne, pair)
                if self.kind(&pair[0]) == Kind::Bool =>
            {
                each(&|operand| self.fits(operand, Kind::Bool, &|| "it is compared with".into()))
            }
            Expr::Compare(..) => each(&|operand| self.number(operand, "a comparison")),
            Expr::Extreme(extreme, _) => each(&|operand| self.number(operand, extreme.text())),
            Expr::Not(_) | Expr::Logic(..) => each(&|operand| self.part(Part::Test(operand))),
            Expr::Choice(parts) => {
                self.part(Part::Test(&parts[0]))?;
                parts[1..].iter().try_for_each(|arm| {
                    self.fits(arm, self.kind(expr), &|| "the other side is".into())
                })
            }
            Expr::Call(call) => match (expr.builtin_call(), expr.function_call()) {
                (Some((builtin, args)), _) => {
                    args.iter().enumerate().try_for_each(|(position, arg)| {
                        let user = || format!("`<builtin>{}` needs", builtin.text());
                        let widest = self
                            .kind(&args[0].value)
                            .max(self.kind(&args[args.len() - 1].value));
                        self.fits(&arg.value, parameter_kind(builtin, position, widest), &user)
                    })
                }
                (_, Some((name, _))) => {
                    self.results_are_sized(name)?;
                    call.args
                        .iter()
                        .zip(self.table.parameter_slots(name, call))
                        .try_for_each(|(arg, slot)| {
                            self.fits(&arg.value, self.slot(slot), &|| {
                                format!("elsewhere `{name}` is passed")
                            })
                        })
                }
                (None, None) => unreachable!("a call has a callee"),
            },
        }
    }

    fn results_are_sized(&self, function: &Text) -> Checked {
        let mut results = self.table.functions[function]
            .results
            .iter()
            .map(|&slot| &self.table.slots[slot]);
        ensure(
            results.all(|slot| slot.kind != Some(Kind::Array) || slot.array_length.is_some()),
            || {
                format!(
                    "`{function}` returns an array; give its length, as in `leap-kinds<{}=array:3>`",
                    key_of(function)
                )
            },
        )
    }

    fn entry(&self, array: Var, index: &Expr) -> Checked {
        self.fits(&Expr::Var(array), Kind::Array, &|| "indexing needs".into())?;
        self.number(index, "an index")
    }

    fn number(&self, expr: &Expr, user: &str) -> Checked {
        self.fits(expr, Kind::Real, &|| format!("{user} needs"))
    }

    fn fits(&self, expr: &Expr, wanted: Kind, user: &dyn Fn() -> String) -> Checked {
        self.operands(expr)?;
        let found = self.kind(expr);
        ensure(
            converts(found, wanted) || (wanted.is_vector() && expr.is_zero()),
            || {
                let text = self.vars.text(expr);
                let text = if text.len() > 80 {
                    format!("{}...", &text[..80])
                } else {
                    text
                };
                let hint = match expr {
                    Expr::Var(var) if text.starts_with("<state>") && !wanted.is_bulk() => {
                        let kind = if wanted == Kind::Bool { "bool" } else { "real" };
                        format!(
                            "; if it is not one, say so with `leap-kinds<{}={kind}>`",
                            key_of(&self.vars[*var].name)
                        )
                    }
                    _ => String::new(),
                };
                format!(
                    "kinds clash: `{text}` is {found}, but {} {wanted}{hint}",
                    user()
                )
            },
        )
    }

    fn kind(&self, expr: &Expr) -> Kind {
        self.table
            .kinds(self.phase)
            .of(expr)
            .expect("every slot has a kind")
    }

    fn var(&self, var: Var) -> Kind {
        self.kind(&Expr::Var(var))
    }

    fn slot(&self, slot: usize) -> Kind {
        self.table.slots[slot].kind.expect("every slot has a kind")
    }
}

/// `widest` is the widest kind among the arguments.
fn parameter_kind(builtin: Builtin, position: usize, widest: Kind) -> Kind {
    match (builtin.array_arguments(), widest) {
        (Some(arrays), _) if position < arrays => Kind::Array,
        (Some(_), _) => Kind::Real,
        _ if builtin == Builtin::IsNan => Kind::Real,
        (_, Kind::Bool) if builtin.is_reduction() => VECTOR,
        _ => widest,
    }
}

fn converts(found: Kind, wanted: Kind) -> bool {
    found == wanted || (found, wanted) == (Kind::Int, Kind::Real)
}

fn ensure(holds: bool, message: impl FnOnce() -> String) -> Checked {
    if holds { Ok(()) } else { Err(message()) }
}

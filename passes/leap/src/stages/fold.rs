//! Evaluates an operation whose operands are literals.
//!
//! This is not for speed. A Fortran compiler rejects a constant that overflows or divides by zero,
//! C multiplies small literals in 32 bits, and both warn of a comparison that cannot fail.

use crate::ir::{Comparison, Expr, Kind, Op, Variables};

/// The error is an operation on integers whose value C or Fortran cannot write.
pub(super) fn fold(expr: Expr, vars: &Variables) -> Result<Expr, Expr> {
    let numbers = |pair: &[Expr; 2]| pair[0].number().zip(pair[1].number());
    let folded = match &expr {
        Expr::Chain(left, rest) if let [(op, right)] = &rest[..] => match (&**left, op, right) {
            (Expr::Int(a), Op::Add | Op::Sub | Op::Mul, Expr::Int(b)) => {
                return integer(*a, *op, *b).map(Expr::Int).ok_or(expr);
            }
            _ => arithmetic(left, *op, right),
        },
        Expr::Power(pair) => numbers(pair).map(|(base, exponent)| Expr::Real(base.powf(exponent))),
        Expr::Compare(comparison, pair) => match &**pair {
            [Expr::Int(a), Expr::Int(b)] => Some(compare(a, *comparison, b)),
            [a, b] if a == b && vars.kind_of(a) != Kind::Real => Some(compare(0, *comparison, 0)),
            _ => numbers(pair).map(|(a, b)| compare(a, *comparison, b)),
        },
        Expr::Not(operand) if let Expr::Bool(holds) = **operand => Some(Expr::Bool(!holds)),
        Expr::Choice(parts) if let Expr::Bool(holds) = parts[0] => {
            let arm = &parts[2 - usize::from(holds)];
            let same_kind = vars.kind_of(arm) == vars.kind_of(&expr);
            if same_kind {
                Some(arm.clone())
            } else {
                arm.number().map(Expr::Real)
            }
        }
        _ => None,
    };
    Ok(folded.unwrap_or(expr))
}

/// Neither language has a literal for the least integer.
fn integer(a: i64, op: Op, b: i64) -> Option<i64> {
    let value = match op {
        Op::Add => a.checked_add(b),
        Op::Sub => a.checked_sub(b),
        _ => a.checked_mul(b),
    };
    value.filter(|&value| value != i64::MIN)
}

fn arithmetic(left: &Expr, op: Op, right: &Expr) -> Option<Expr> {
    Some(match op {
        Op::Add => Expr::Real(left.number()? + right.number()?),
        Op::Sub => Expr::Real(left.number()? - right.number()?),
        Op::Mul => Expr::Real(left.number()? * right.number()?),
        Op::Div => Expr::Real(left.number()? / right.number()?),
        // These become calls, which no compiler objects to.
        Op::FloorDiv | Op::Mod => return None,
    })
}

fn compare<T: PartialOrd>(a: T, comparison: Comparison, b: T) -> Expr {
    Expr::Bool(match comparison {
        Comparison::Eq => a == b,
        Comparison::Ne => a != b,
        Comparison::Le => a <= b,
        Comparison::Lt => a < b,
        Comparison::Ge => a >= b,
        Comparison::Gt => a > b,
    })
}

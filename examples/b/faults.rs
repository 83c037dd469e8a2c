//! Passes with planted faults, to try the debugging tools on. None runs unless `-p` names it.

use std::hint::black_box;

use passdag::{Composite, Context, Deps, Params, Pipeline, Result, Transform, register};
use passdag_examples::dce::Dce;
use passdag_examples::fold::Fold;
use passdag_examples::ir::{Exit, Function, Inst, Op, Operand, Value};
use passdag_examples::reads::Reads;
use passdag_examples::{hooks, logged_hooks};

struct BadUnchanged;
register!(transform BadUnchanged, "bad-unchanged", "Folds, and says that it changed nothing; see --verify-preserved");

impl Transform for BadUnchanged {
    type Unit = Function;

    fn run(&self, function: &mut Function, cx: &mut Context) -> Result<bool> {
        Fold.run(function, cx).map(|_| false)
    }
}

struct BadPreserves;
register!(transform BadPreserves, "bad-preserves", "Turns x * 2 into x + x, and claims to preserve `reads`; see --verify-preserved");

impl Transform for BadPreserves {
    type Unit = Function;

    fn declare(&self, deps: &mut Deps) {
        deps.preserves::<Reads>();
    }

    fn run(&self, function: &mut Function, _: &mut Context) -> Result<bool> {
        let mut changed = false;
        for value in function.values_mut() {
            if let Value::Binary(Op::Mul, a @ Operand::Var(_), Operand::Int(2)) = value {
                (*value, changed) = (Value::Binary(Op::Add, a.clone(), a.clone()), true);
            }
        }
        Ok(changed)
    }
}

struct BadJump;
register!(transform BadJump, "bad-jump", "Leaves jumps that lead to no block; see --verify-after");

impl Transform for BadJump {
    type Unit = Function;

    fn run(&self, function: &mut Function, _: &mut Context) -> Result<bool> {
        let mut exits = function.blocks.iter_mut().map(|block| &mut block.exit);
        let jump = exits.find(|exit| matches!(exit, Exit::Jump(_)));
        Ok(jump
            .map(|exit| *exit = Exit::Jump("nowhere".into()))
            .is_some())
    }
}

struct BadCommute;
register!(transform BadCommute, "bad-commute", "Swaps the operands of each subtraction; see bisect");

impl Transform for BadCommute {
    type Unit = Function;

    fn run(&self, function: &mut Function, _: &mut Context) -> Result<bool> {
        let mut changed = false;
        for value in function.values_mut() {
            if let Value::Binary(Op::Sub, a, b) = value {
                std::mem::swap(a, b);
                changed = true;
            }
        }
        Ok(changed)
    }
}

struct BadPipeline;
register!(composite BadPipeline, "bad-pipeline", "Hides `bad-commute` between sound passes; see bisect");

impl Composite for BadPipeline {
    type Unit = Function;

    fn pipeline(&self) -> Result<Pipeline> {
        Ok(Pipeline::of::<(Fold, BadCommute, Dce)>())
    }
}

struct BadCompany;
register!(transform BadCompany, "bad-company", "Folds soundly, but needs `bad-commute`; see bisect");

impl Transform for BadCompany {
    type Unit = Function;

    fn declare(&self, deps: &mut Deps) {
        deps.needs::<BadCommute>();
    }

    fn run(&self, function: &mut Function, cx: &mut Context) -> Result<bool> {
        Fold.run(function, cx)
    }
}

struct BadConstant;
register!(transform BadConstant, "bad-constant", "Panics at a `print` of a constant above 99; see reduce");

impl Transform for BadConstant {
    type Unit = Function;

    fn run(&self, function: &mut Function, _: &mut Context) -> Result<bool> {
        let mut body = function.blocks.iter().flat_map(|block| &block.body);
        let is_too_long = |inst: &Inst| matches!(inst, Inst::Print(Operand::Int(100..)));
        assert!(!body.any(is_too_long), "a constant has three digits");
        Ok(false)
    }
}

type End = fn() -> Result<bool>;

struct BadEnd {
    end: End,
    /// The function at which it ends; by default, the first.
    on: Option<String>,
}
register!(transform BadEnd, "bad-end", "Stops at `on=FUNCTION`, by `error`, `panic`, `abort`, `segfault`, `overflow` or `hang`; see replay", new: BadEnd::new);

impl BadEnd {
    fn new(params: &mut Params) -> Result<Self> {
        let ends: [(_, End); _] = [
            ("error", || Err("a planted error".into())),
            ("panic", || panic!("a planted panic")),
            ("abort", || std::process::abort()),
            ("segfault", segfault),
            ("overflow", || Ok(recurse(0) > 0)),
            ("hang", || {
                loop {
                    std::thread::park()
                }
            }),
        ];
        let mut end = ends[0].1;
        for (name, other) in ends {
            end = if params.flag(name)? { other } else { end };
        }
        Ok(Self {
            end,
            on: params.value("on")?,
        })
    }
}

impl Transform for BadEnd {
    type Unit = Function;
    logged_hooks!();

    fn run(&self, function: &mut Function, cx: &mut Context) -> Result<bool> {
        hooks::log(cx, "run")?;
        match self.on.as_ref().is_none_or(|name| *name == function.name) {
            true => (self.end)(),
            false => Ok(false),
        }
    }
}

fn segfault() -> Result<bool> {
    // SAFETY: It is not safe. Nothing is mapped at this address, and the fault is the purpose.
    Ok(unsafe { std::ptr::without_provenance::<u8>(1).read_volatile() } > 0)
}

fn recurse(depth: u64) -> u64 {
    match black_box(true) {
        true => black_box(recurse(depth + 1)) ^ depth,
        false => depth,
    }
}

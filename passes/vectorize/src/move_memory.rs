//! Lifts loads and sinks stores within each block, as far as alias analysis allows.
//!
//! `load a; store x; load b; store y` becomes `load a; load b; store x; store y` if `x` is not `b`.
//! A load takes its address arithmetic along. Nothing passes a volatile or atomic access, or a call
//! that may synchronize with another thread or not return. Other calls are judged by what they may do to the access's own memory.

use passdag::{Context, Deps, Params, Result, Transform, register};
use passdag_llvm::Function;
use rustc_hash::FxHashMap;

use crate::classify::{has_work, is_address_arithmetic, is_barrier, is_fallback, movable_part};
use crate::conflicts::{Aliases, Moving, obstacles};
use crate::edges::{Prepared, asks_about_memory};
use crate::ir::{Block, Body, Builder, Opcode, Value};
use crate::prepare::Forward;
use crate::settings::{Settings, is_exempt, is_frozen};

/// `move-memory`. Lifts loads and sinks stores within each block.
pub struct MoveMemory {
    /// With `prepare`, the earlier stages of `vectorize` run first, and only its blocks are touched.
    prepare: Option<Settings>,
}
register!(transform MoveMemory, "move-memory", "Lifts loads and sinks stores within each block, as far as alias analysis allows", new: MoveMemory::new);

impl MoveMemory {
    fn new(params: &mut Params) -> Result<Self> {
        let prepare = params
            .flag("prepare")?
            .then(|| Settings::read(params))
            .transpose()?;
        Ok(Self { prepare })
    }
}

impl Transform for MoveMemory {
    type Unit = Function;

    fn declare(&self, deps: &mut Deps) {
        asks_about_memory(deps);
        // Forwarding removes the accesses that would stop the others.
        if let Some(settings) = self.prepare {
            deps.needs_with::<Forward>(&settings.early_text());
        }
        // Only the order of instructions changes, so the earlier forms still hold.
        deps.preserves_set::<Prepared>().pure();
    }

    fn run(&self, function: &mut Function, _: &mut Context) -> Result<bool> {
        if is_frozen(function) || self.prepare.is_some() && is_exempt(Body::of(function)) {
            return Ok(false);
        }
        let body = Body::of(function);
        let (mut aliases, builder) = (Aliases::new(body), Builder::new(body));
        let mut changed = false;
        for block in body.blocks() {
            let before = movable_part(block);
            if self.prepare.is_some() && (is_fallback(body, block) || !has_work(block)) {
                continue;
            }
            let lifted = lift_loads(&mut aliases, &before);
            // Whether a local has escaped yet depends on the order, so LLVM must see the new one.
            changed |= arrange(&builder, block, &before, &lifted);
            changed |= arrange(
                &builder,
                block,
                &lifted,
                &sink_stores(&mut aliases, &lifted),
            );
        }
        if changed {
            function.edited(true);
        }
        Ok(changed)
    }
}

/// Each instruction gets a slot: `n` is just after the instruction at `n - 1`, which stays.
fn lift_loads(aliases: &mut Aliases, order: &[Value]) -> Vec<Value> {
    let obstacles = obstacles(aliases, order, Moving::Loads);
    let positions: FxHashMap<Value, usize> = order.iter().copied().zip(0..).collect();
    let operands = |at: usize| {
        order[at]
            .operands()
            .filter_map(|operand| positions.get(&operand).copied())
    };
    let is_load = |at: usize| order[at].is(Opcode::LLVMLoad) && is_movable_access(order[at]);
    let mut earliest: Vec<usize> = (1..=order.len()).collect();
    for at in 0..order.len() {
        if is_load(at) || is_address_arithmetic(order[at]) {
            let inputs = operands(at).map(|operand| earliest[operand]);
            earliest[at] = inputs
                .chain(obstacles[at].map(|at| at + 1))
                .max()
                .unwrap_or(0);
        }
    }
    let mut lifted: Vec<bool> = (0..order.len()).map(is_load).collect();
    for at in (0..order.len()).rev() {
        if lifted[at] && earliest[at] <= at {
            operands(at).for_each(|operand| lifted[operand] = true);
        }
    }
    sorted(order, |at| if lifted[at] { earliest[at] } else { at + 1 })
}

fn is_movable_access(access: Value) -> bool {
    access
        .plain_access()
        .is_some_and(|(_, ty)| ty.has_fixed_size())
}

fn sink_stores(aliases: &mut Aliases, order: &[Value]) -> Vec<Value> {
    let backwards: Vec<Value> = order.iter().rev().copied().collect();
    let obstacles = obstacles(aliases, &backwards, Moving::Stores);
    let mut slots: Vec<usize> = (1..=order.len()).collect();
    // The nearest obstacle may itself sink past a farther one. So a store stops at the greatest slot of
    // anything up to its nearest obstacle that could be one.
    let mut greatest: Vec<usize> = Vec::with_capacity(order.len());
    for (at, &instruction) in backwards.iter().enumerate() {
        if instruction.is(Opcode::LLVMStore) && is_movable_access(instruction) {
            slots[at] = obstacles[at].map_or(0, |obstacle| greatest[obstacle]);
        }
        let effects = instruction.effects();
        let may_obstruct = effects.reads || effects.writes || is_barrier(instruction);
        let own = if may_obstruct { slots[at] } else { 0 };
        greatest.push(own.max(greatest.last().copied().unwrap_or(0)));
    }
    let mut sunk = sorted(&backwards, |at| slots[at]);
    sunk.reverse();
    sunk
}

fn sorted(order: &[Value], slot: impl Fn(usize) -> usize) -> Vec<Value> {
    let mut positions: Vec<usize> = (0..order.len()).collect();
    positions.sort_by_key(|&at| slot(at));
    positions.into_iter().map(|at| order[at]).collect()
}

/// Puts the instructions in the order `wanted`. Of two that swap, it moves the access or its
/// address, so that debug records stay among the rest.
fn arrange(builder: &Builder, block: Block, current: &[Value], wanted: &[Value]) -> bool {
    if current == wanted {
        return false;
    }
    let mut next = block.terminator();
    for &instruction in wanted.iter().rev() {
        if is_movable_access(instruction) || is_address_arithmetic(instruction) {
            builder.before(next).move_here(instruction);
        }
        next = instruction;
    }
    true
}

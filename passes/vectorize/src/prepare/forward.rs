//! Keeps array elements in registers within a block.
//!
//! A load of what was just stored becomes the stored value, and a store that is overwritten unread
//! goes. A short `memset` or `memcpy` of elements that the block also uses as floats is first turned
//! into loads and stores. LLVM's own passes do the like, but give up on blocks as long as an unrolled kernel.

use passdag::{Context, Deps, Result, Transform};
use passdag_llvm::Function;
use rustc_hash::FxHashSet;

use super::version::Version;
use crate::classify::{arithmetic, has_work, movable_part};
use crate::conflicts::{Aliases, Moving, obstacles};
use crate::edges::{Prepared, asks_about_memory};
use crate::element::Element;
use crate::ir::{Block, Body, Builder, Opcode, Origin, Value};
use crate::settings::{is_exempt, stage};

/// The longest `memset` or `memcpy` that is expanded, in bytes.
const LONGEST: u64 = 4096;

stage!(transform Forward, "vec-forward", "Forwards stores to loads and drops overwritten stores, in blocks with arithmetic");

impl Transform for Forward {
    type Unit = Function;

    fn declare(&self, deps: &mut Deps) {
        asks_about_memory(deps);
        deps.needs_with::<Version>(&self.0.early_text());
        // The pass only removes accesses, so the earlier forms still hold.
        deps.in_set::<Prepared>().preserves_set::<Prepared>();
    }

    fn run(&self, function: &mut Function, _: &mut Context) -> Result<bool> {
        if is_exempt(Body::of(function)) {
            return Ok(false);
        }
        let body = Body::of(function);
        let mut changed = false;
        for block in body.blocks() {
            if has_work(block) {
                changed |= expand_copies(body, block);
                changed |= remove_repeats(body, block, Moving::Loads);
                changed |= remove_repeats(body, block, Moving::Stores);
            }
        }
        if changed {
            function.edited(true);
        }
        Ok(changed)
    }
}

/// Removes each access whose obstacle is a store to the very same place.
fn remove_repeats(body: Body, block: Block, moving: Moving) -> bool {
    let (mut aliases, mut order) = (Aliases::new(body), movable_part(block));
    if moving == Moving::Stores {
        order.reverse();
    }
    let obstacles = obstacles(&mut aliases, &order, moving);
    let repeats: Vec<(Value, Value)> = (order.iter().zip(obstacles))
        .filter_map(|(&access, obstacle)| {
            let store = Some(order[obstacle?]).filter(|store| store.is(Opcode::LLVMStore))?;
            aliases
                .place(access)?
                .is_same(&aliases.place(store)?)
                .then_some((access, store))
        })
        .collect();
    for &(access, store) in &repeats {
        if moving == Moving::Loads {
            access.replace_with(store.operand(0));
        }
        access.erase();
    }
    if moving == Moving::Loads && !repeats.is_empty() {
        // Forwarded constants fold: an identity matrix brings multiplications by 1.
        for instruction in movable_part(block)
            .into_iter()
            .filter(|&each| arithmetic(each).is_some())
        {
            if let Some(simpler) = body
                .simplify(instruction)
                .filter(|&simpler| simpler != instruction)
            {
                instruction.replace_with(simpler);
                instruction.erase();
            }
        }
    }
    !repeats.is_empty()
}

fn expand_copies(body: Body, block: Block) -> bool {
    let is_copy = |call: &Value| {
        matches!(
            call.intrinsic().as_deref(),
            Some("memset" | "memcpy" | "memmove")
        )
    };
    let copies: Vec<Value> = block.instructions().filter(is_copy).collect();
    if copies.is_empty() {
        return false;
    }
    let floats: FxHashSet<(Origin, i64, Element)> = (block.instructions())
        .filter_map(|access| {
            let (pointer, ty) = access.plain_access()?;
            let (origin, offset) = body.split_pointer(pointer);
            Some((origin, offset, ty.float()?))
        })
        .collect();
    let expanded = copies
        .into_iter()
        .filter_map(|call| expand(body, call, &floats));
    expanded.count() > 0
}

fn expand(body: Body, call: Value, floats: &FxHashSet<(Origin, i64, Element)>) -> Option<()> {
    let (to, from) = (call.operand(0), call.operand(1));
    let length = call
        .operand(2)
        .as_int()
        .filter(|length| (1..=LONGEST).contains(length))? as i64;
    let is_fill = call.intrinsic()? == "memset";
    let is_plain = !call.effects().ordered && call.operand(3).as_int() == Some(0);
    if !is_plain || (is_fill && from.as_int() != Some(0)) {
        return None;
    }
    let offsets = |element: Element| (0..length).step_by(element.bytes());
    let used = |pointer: Value, element: Element| {
        let (origin, start) = body.split_pointer(pointer);
        offsets(element).map(move |offset| floats.contains(&(origin, start + offset, element)))
    };
    // Zeros are zeros in any type, but a copy as floats would lose a pointer's provenance.
    let element = [Element::Single, Element::Double]
        .into_iter()
        .find(|&element| {
            length % element.bytes() as i64 == 0
                && match is_fill {
                    true => used(to, element).any(|used| used),
                    false => used(to, element)
                        .zip(used(from, element))
                        .all(|(to, from)| to || from),
                }
        })?;
    let (builder, ty) = (Builder::new(body), body.element(element));
    builder.before(call).locate(call);
    let read = |offset| match is_fill {
        true => ty.real(0.0),
        false => builder.load(ty, builder.offset(from, offset), 1),
    };
    let values: Vec<Value> = offsets(element).map(read).collect();
    for (offset, value) in offsets(element).zip(values) {
        builder.store(value, builder.offset(to, offset), 1);
    }
    call.erase();
    Some(())
}

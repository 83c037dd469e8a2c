//! Gives a kernel whose arrays may overlap a second copy, for when a test at run time finds them apart.
//!
//! Without `restrict`, each store may change what the next load reads, so nothing can move. In the
//! copy, alias scopes say what the test has shown. The original stays for arrays that do overlap.

use passdag::{Context, Deps, Result, Transform};
use passdag_llvm::{Function, query};
use rustc_hash::{FxHashMap, FxHashSet};

use super::block::BlockLoops;
use crate::checkpoint::is_on_trial;
use crate::classify::{
    FALLBACK, arithmetic, has_work, integer_data, is_address_arithmetic, is_barrier, is_fallback,
    is_integer_operation, movable_part,
};
use crate::conflicts::{Aliases, Place};
use crate::edges::{Prepared, asks_about_memory};
use crate::ir::{Block, Body, Builder, Opcode, Value, predicate};
use crate::remark::{TESTED, remark};
use crate::scalar::Kind;
use crate::settings::{is_exempt, stage};

/// A test of two arrays must be outweighed by this many simple operations.
const OPERATIONS_PER_TEST: usize = 8;
/// A division or a square root counts as this many.
const SLOW_OPERATION: usize = 6;
const MOST_ARRAYS: usize = 8;

stage!(transform Version, "vec-version", "Copies a kernel for when a test at run time finds its arrays apart");

impl Transform for Version {
    type Unit = Function;

    fn declare(&self, deps: &mut Deps) {
        asks_about_memory(deps);
        deps.needs_with::<BlockLoops>(&self.0.early_text());
        // The copy has no loops and no locals, so the earlier forms still hold.
        deps.in_set::<Prepared>().preserves_set::<Prepared>();
    }

    fn run(&self, function: &mut Function, cx: &mut Context) -> Result<bool> {
        if is_exempt(Body::of(function)) || query::vector_unit(function).bits < 128 {
            return Ok(false);
        }
        let body = Body::of(function);
        let mut aliases = Aliases::new(body);
        let mut kernels = Vec::new();
        // A loop is tested once for all its trips, by `vec-block` or by LLVM's loop vectorizer.
        for block in body
            .blocks()
            .filter(|&block| body.loops_around(block).next().is_none() && !is_fallback(body, block))
        {
            let instructions = movable_part(block);
            if has_work(block) {
                let integers = integer_data(block);
                kernels.extend(
                    instructions
                        .split(|&each| ends_kernel(each))
                        .filter_map(|part| Kernel::find(&mut aliases, part, &integers)),
                );
            }
        }
        for kernel in &kernels {
            // On trial, the test may yet be taken back, so `vec-select` reports it.
            if !is_on_trial(function, cx) {
                remark(cx, function, kernel.first_operation, true, TESTED);
            }
            kernel.copy(body);
        }
        if !kernels.is_empty() {
            function.edited(false);
        }
        Ok(!kernels.is_empty())
    }
}

fn ends_kernel(instruction: Value) -> bool {
    let effects = instruction.effects();
    let is_plain = instruction
        .plain_access()
        .is_some_and(|(_, ty)| ty.has_fixed_size());
    let is_call = instruction.is(Opcode::LLVMCall)
        && (instruction.intrinsic().is_none() || instruction.ty().element().is_none());
    is_barrier(instruction)
        || is_call
        || instruction.is(Opcode::LLVMAlloca)
        || !is_plain && (effects.reads || effects.writes)
}

/// The accesses with one origin, and the bytes that they span.
struct Span {
    places: Vec<Place>,
    start: i64,
    end: i64,
    stores: usize,
}

struct Kernel {
    instructions: Vec<Value>,
    first_operation: Value,
    spans: Vec<Span>,
    tests: Vec<(usize, usize)>,
}

impl Kernel {
    fn find(
        aliases: &mut Aliases,
        instructions: &[Value],
        integers: &FxHashSet<Value>,
    ) -> Option<Self> {
        let operations = || {
            instructions.iter().copied().filter(|&each| {
                arithmetic(each).is_some() || integers.contains(&each) && is_integer_operation(each)
            })
        };
        let weight = |each| {
            if matches!(arithmetic(each), Some(Kind::Div | Kind::Sqrt)) {
                SLOW_OPERATION
            } else {
                1
            }
        };
        let first_operation = operations().next()?;
        let mut spans: Vec<Span> = Vec::new();
        let (mut first_store, mut last_access) = ([usize::MAX; MOST_ARRAYS], [0; MOST_ARRAYS]);
        for (at, place) in instructions
            .iter()
            .filter_map(|&each| aliases.place(each))
            .enumerate()
        {
            let number = spans
                .iter()
                .position(|span| span.places[0].origin == place.origin)
                .unwrap_or(spans.len());
            *last_access.get_mut(number)? = at;
            if number == spans.len() {
                spans.push(Span {
                    places: Vec::new(),
                    start: i64::MAX,
                    end: i64::MIN,
                    stores: 0,
                });
            }
            let span = &mut spans[number];
            (span.start, span.end) = (
                span.start.min(place.offset),
                span.end.max(place.offset + place.size),
            );
            span.places.push(place);
            if place.access.is(Opcode::LLVMStore) {
                span.stores += usize::from(place.ty.element().is_some());
                first_store[number] = first_store[number].min(at);
            }
        }
        let is_written = |span: usize| first_store[span] != usize::MAX;
        let classes = |span: usize| {
            spans[span]
                .places
                .iter()
                .map(|place| place.class)
                .collect::<std::collections::BTreeSet<_>>()
        };
        let pairs = (0..spans.len()).flat_map(|one| (0..one).map(move |other| (one, other)));
        let may_overlap = |&(one, other): &(usize, usize)| {
            let others = classes(other);
            classes(one).iter().any(|&class| {
                others
                    .iter()
                    .any(|&other| aliases.may_overlap(class, other))
            })
        };
        let tests: Vec<_> = pairs
            .filter(|&(one, other)| is_written(one) || is_written(other))
            .filter(may_overlap)
            .collect();
        let is_in_the_way = |&(one, other): &(usize, usize)| {
            first_store[one] < last_access[other] || first_store[other] < last_access[one]
        };
        let is_testable = |span: usize| {
            let pointer = pointer_of(&spans[span]);
            pointer.ty().is_flat_pointer() && is_known_before(pointer, instructions, 6)
        };
        let pays = tests.iter().any(is_in_the_way)
            && spans
                .iter()
                .any(|span| span.stores >= 2 && span.end - span.start >= 8)
            && operations().map(weight).sum::<usize>() >= OPERATIONS_PER_TEST * tests.len()
            && tests
                .iter()
                .all(|&(one, other)| is_testable(one) && is_testable(other));
        pays.then(|| Self {
            instructions: instructions.to_vec(),
            first_operation,
            spans,
            tests,
        })
    }

    fn copy(&self, body: Body) {
        let (first, last) = (
            self.instructions[0],
            self.instructions[self.instructions.len() - 1],
        );
        let head = first.block();
        let original = first.split_block();
        let tail = last.next().expect("a terminator follows").split_block();
        original.terminator().mark(body.metadata_kind(FALLBACK), "");

        let (builder, apart) = (Builder::new(body), body.block_before(original));
        head.terminator().erase();
        let condition = self.test(body, builder.at_end(head), original);
        builder.branch(condition, apart, original);

        builder.at_end(apart);
        let mut copies: FxHashMap<Value, Value> = FxHashMap::default();
        for &instruction in &self.instructions {
            let copy = builder.copy(instruction);
            for (at, operand) in instruction.operands().enumerate() {
                copy.set_operand(at, copies.get(&operand).copied().unwrap_or(operand));
            }
            copies.insert(instruction, copy);
        }
        builder.jump(tail);
        // Arrays that are only read may still overlap each other, so they form one group.
        let groups = self.spans.iter().zip(1..).flat_map(|(span, group)| {
            let is_written = span
                .places
                .iter()
                .any(|place| place.access.is(Opcode::LLVMStore));
            span.places
                .iter()
                .map(move |place| (place.access, if is_written { group } else { 0 }))
        });
        copies[&first].separate(
            &groups
                .map(|(access, group)| (copies[&access], group))
                .collect::<Vec<_>>(),
        );

        builder.before(tail.instructions().next().expect("it has a terminator"));
        for &instruction in &self.instructions {
            let outside: Vec<Value> = instruction
                .users()
                .filter(|user| user.block() != original)
                .collect();
            if !outside.is_empty() {
                let phi = builder.phi(instruction.ty());
                phi.add_incoming(instruction, original);
                phi.add_incoming(copies[&instruction], apart);
                for user in outside {
                    let uses = user
                        .operands()
                        .enumerate()
                        .filter(|&(_, operand)| operand == instruction);
                    uses.for_each(|(at, _)| user.set_operand(at, phi));
                }
            }
        }
    }

    /// Two spans are apart unless the distance from one's start to the other's end is less than
    /// their lengths together. As the distance is unsigned, one comparison covers both sides.
    fn test(&self, body: Body, builder: &Builder, original: Block) -> Value {
        let word = body.integer(64);
        let address = |span: &Span, offset: i64| {
            let pointer = recompute(builder, pointer_of(span), original);
            let address = builder.locate(self.first_operation).address(pointer, word);
            builder.binary(
                Opcode::LLVMAdd,
                address,
                word.int((offset - span.places[0].offset) as u64),
            )
        };
        let apart = self.tests.iter().map(|&(one, other)| {
            let (one, other) = (&self.spans[one], &self.spans[other]);
            let distance = builder.binary(
                Opcode::LLVMSub,
                address(one, one.end - 1),
                address(other, other.start),
            );
            builder.compare(
                predicate::UNSIGNED_AT_LEAST,
                distance,
                word.int((one.end - one.start + other.end - other.start - 1) as u64),
            )
        });
        apart
            .reduce(|all, next| builder.binary(Opcode::LLVMAnd, all, next))
            .expect("there is a test")
    }
}

fn pointer_of(span: &Span) -> Value {
    span.places[0]
        .access
        .plain_access()
        .expect("it is an access")
        .0
}

fn is_known_before(value: Value, kernel: &[Value], depth: usize) -> bool {
    !kernel.contains(&value)
        || depth > 0
            && is_address_arithmetic(value)
            && value
                .operands()
                .all(|operand| is_known_before(operand, kernel, depth - 1))
}

/// The value, computed anew if it is an instruction of `block`.
fn recompute(builder: &Builder, value: Value, block: Block) -> Value {
    if value.opcode().is_none() || value.block() != block {
        return value;
    }
    let operands: Vec<Value> = value
        .operands()
        .map(|operand| recompute(builder, operand, block))
        .collect();
    let copy = builder.copy(value);
    operands
        .into_iter()
        .enumerate()
        .for_each(|(at, operand)| copy.set_operand(at, operand));
    copy
}

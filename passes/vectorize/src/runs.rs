//! Finds the runs of float arithmetic in each block, and copies each into a graph of scalars.
//!
//! A run is a stretch of a block that can be rebuilt, in any order, at its end. Its members are
//! float operations, float loads and stores, and pure instructions that depend on those. Whatever
//! else lies between them stays where it is, so it must not use a member or touch their memory.
//! No load of a run reads what a store of it wrote, and no two of its stores overlap.

use std::collections::{BTreeMap, BTreeSet};

use passdag::{Analysis, Bump, Deps, Result, Scope};
use passdag_llvm::Function;
use passdag_llvm::sys::{
    LLVMFastMathAllowContract, LLVMFastMathAllowReassoc, LLVMFastMathNoSignedZeros,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::classify::{arithmetic, is_barrier, is_fallback};
use crate::conflicts::{Aliases, Place};
use crate::edges::asks_about_memory;
use crate::element::Float;
use crate::ir::{Body, Opcode, Origin, Value};
use crate::move_memory::MoveMemory;
use crate::scalar::{Array, Kind, PAD, Run, S, Scalar, constants};
use crate::settings::{is_exempt, stage};

/// Later stages recurse along chains of operations, so a run ends where one gets this long.
const TALLEST: u32 = 200;
/// A run also ends at this many scalars, or classes of accesses.
const MOST_SCALARS: usize = 20_000;
const MOST_CLASSES: usize = 64;

stage!(analysis Runs, "vec-runs", "The runs of float arithmetic in each block, as graphs of scalars");

impl Analysis for Runs {
    type Unit = Function;
    type Output<'h> = &'h [Run<'h>];

    fn declare(&self, deps: &mut Deps) {
        asks_about_memory(deps);
        let params = format!("prepare;{}", self.0.early_text());
        deps.needs_with::<MoveMemory>(params.trim_end_matches(';'));
    }

    fn run<'h>(&self, function: &Function, cx: &Scope<'h, Self>) -> Result<&'h [Run<'h>]> {
        if is_exempt(function) {
            return Ok(&[]);
        }
        let body = Body::of(function);
        let outer: FxHashSet<_> = body
            .blocks()
            .flat_map(|block| body.loops_around(block).skip(1))
            .collect();
        let (mut runs, mut position) = (Vec::new(), 0);
        let mut aliases = Aliases::new(body);
        for block in body.blocks() {
            if is_fallback(body, block)
                || !block
                    .instructions()
                    .any(|instruction| arithmetic(instruction).is_some())
            {
                position += block.instructions().count() as u32;
                continue;
            }
            let in_inner_loop = body
                .loops_around(block)
                .next()
                .is_some_and(|header| !outer.contains(&header));
            let (mut open, terminator) = (RunBuilder::new(body), block.terminator());
            for instruction in block.instructions() {
                if instruction == terminator || !open.admit(&mut aliases, instruction, position) {
                    let full = std::mem::replace(&mut open, RunBuilder::new(body));
                    runs.extend(full.close(&mut aliases, position, in_inner_loop, cx.heap()));
                    if instruction != terminator {
                        open.admit(&mut aliases, instruction, position);
                    }
                }
                position += 1;
            }
        }
        if !runs.is_empty() {
            let fingerprint = function.hash();
            runs.iter_mut()
                .for_each(|run| run.fingerprint = fingerprint);
        }
        Ok(cx.heap().alloc_slice_copy(&runs))
    }

    fn print(&self, runs: &&[Run<'_>], _: &Function) -> String {
        runs.iter().map(Run::to_string).collect()
    }
}

/// The elements of one type that lie whole steps from one origin.
struct ArrayBuilder {
    key: (Origin, Float, i64),
    first: Place,
    first_at: u32,
    alignment: u32,
    loaded: BTreeSet<i32>,
    stored: BTreeMap<i32, (S, u32)>,
    /// One access of each class, and whether the class is stored to.
    classes: Vec<(Place, bool)>,
}

/// A run that is still growing.
struct RunBuilder {
    body: Body,
    scalars: Vec<Scalar>,
    known: FxHashMap<(Kind, Option<Float>, [S; 3], u32), S>,
    values: FxHashMap<Value, S>,
    members: Vec<(Value, u32)>,
    is_member: FxHashSet<Value>,
    arrays: Vec<ArrayBuilder>,
    /// The fast-math flags that all its sums and products have.
    flags: u32,
    is_cut_by_aliasing: bool,
}

impl RunBuilder {
    fn new(body: Body) -> Self {
        let scalars: Vec<Scalar> = constants().collect();
        let key = |scalar: &Scalar| (scalar.kind, scalar.float, scalar.operands, 0);
        Self {
            body,
            known: scalars.iter().map(key).zip(0..).collect(),
            scalars,
            values: FxHashMap::default(),
            members: Vec::new(),
            is_member: FxHashSet::default(),
            arrays: Vec::new(),
            flags: u32::MAX,
            is_cut_by_aliasing: false,
        }
    }

    /// Takes the instruction in or passes over it. If neither can be done, the run ends before it.
    fn admit(&mut self, aliases: &mut Aliases, instruction: Value, at: u32) -> bool {
        if instruction.is(Opcode::LLVMPHI) {
            return true;
        }
        if self.scalars.len() > MOST_SCALARS
            || self
                .scalars
                .last()
                .is_some_and(|last| last.height > TALLEST)
        {
            return false;
        }
        if let Some(kind) = arithmetic(instruction) {
            let mut operands = [PAD; 3];
            for (index, operand) in operands.iter_mut().enumerate().take(kind.arity()) {
                *operand = self.operand(instruction, index, at);
            }
            if matches!(kind, Kind::Add | Kind::Sub | Kind::Mul | Kind::MulAdd) {
                self.flags &= instruction.fast_math();
            }
            self.add_member(instruction, kind, operands, at);
            return true;
        }
        if self.admit_select(instruction, at).is_some() {
            return true;
        }
        let place = aliases.place(instruction);
        if let Some((place, float)) = place.and_then(|place| Some((place, place.ty.float()?))) {
            return self.admit_access(aliases, place, float, at);
        }
        let effects = instruction.effects();
        let inputs = instruction.operands().enumerate();
        let inputs: Vec<_> = inputs
            .filter(|(_, operand)| self.is_member.contains(operand))
            .collect();
        if is_barrier(instruction) {
            return false;
        }
        if effects.reads || effects.writes {
            let disturbs = |&(place, stored): &(Place, bool)| {
                let (reads, writes) = self.body.mod_ref(instruction, place.access, true);
                writes || (reads && stored)
            };
            return inputs.is_empty()
                && !self
                    .arrays
                    .iter()
                    .flat_map(|array| &array.classes)
                    .any(disturbs);
        }
        if inputs.is_empty() {
            return true;
        }
        if instruction.is(Opcode::LLVMAlloca) || inputs.iter().any(|&(index, _)| index >= 3) {
            return false;
        }
        let mut operands = [PAD; 3];
        inputs
            .iter()
            .for_each(|(index, operand)| operands[*index] = self.values[operand]);
        self.add_member(instruction, Kind::Other(at), operands, at);
        true
    }

    /// A clamp or the like: a choice among three floats by a comparison of two of them.
    fn admit_select(&mut self, select: Value, at: u32) -> Option<()> {
        (select.is(Opcode::LLVMSelect) && select.ty().float().is_some()).then_some(())?;
        let test = select.operand(0);
        (test.is(Opcode::LLVMFCmp) && test.operand(0).ty() == select.ty()).then_some(())?;
        let Kind::Other(test_at) = self.scalars[*self.values.get(&test)? as usize].kind else {
            return None;
        };
        let arms = [1, 2].map(|arm| {
            test.operands()
                .position(|operand| operand == select.operand(arm))
                .unwrap_or(2) as u8
        });
        (arms != [2, 2]).then_some(())?;
        let third = arms
            .iter()
            .position(|&arm| arm == 2)
            .map_or(PAD, |arm| self.operand(select, arm + 1, at));
        let operands = [
            self.operand(test, 0, test_at),
            self.operand(test, 1, test_at),
            third,
        ];
        self.add_member(
            select,
            Kind::Select {
                predicate: test.predicate(),
                arms,
            },
            operands,
            at,
        );
        Some(())
    }

    fn admit_access(&mut self, aliases: &mut Aliases, place: Place, float: Float, at: u32) -> bool {
        let access = place.access;
        let is_store = access.is(Opcode::LLVMStore);
        let key = (place.origin, float, place.offset.rem_euclid(place.size));
        let Ok(index) = i32::try_from(place.offset.div_euclid(place.size)) else {
            return false;
        };
        let overlaps_a_store = |array: &ArrayBuilder| match array.key == key {
            true => array.stored.contains_key(&index),
            false => (array.classes.iter())
                .any(|(other, stored)| *stored && aliases.may_overlap(other.class, place.class)),
        };
        self.is_cut_by_aliasing = self.arrays.iter().any(overlaps_a_store);
        if self
            .is_member
            .contains(&access.operand(usize::from(is_store)))
            || index.unsigned_abs() > 1 << 29
            || self
                .arrays
                .iter()
                .map(|array| array.classes.len())
                .sum::<usize>()
                >= MOST_CLASSES
            || self.is_cut_by_aliasing
        {
            return false;
        }
        let number = self
            .arrays
            .iter()
            .position(|array| array.key == key)
            .unwrap_or_else(|| {
                self.arrays.push(ArrayBuilder {
                    key,
                    first: place,
                    first_at: at,
                    alignment: float.bytes() as u32,
                    loaded: BTreeSet::new(),
                    stored: BTreeMap::new(),
                    classes: Vec::new(),
                });
                self.arrays.len() - 1
            });
        if is_store {
            let stored = self.operand(access, 0, at);
            self.arrays[number].stored.insert(index, (stored, at));
            self.members.push((access, at));
            self.is_member.insert(access);
        } else {
            self.arrays[number].loaded.insert(index);
            self.add_member(
                access,
                Kind::Load {
                    array: number as u8,
                    index,
                },
                [PAD; 3],
                at,
            );
        }
        let array = &mut self.arrays[number];
        array.alignment = array.alignment.min(access.alignment());
        match array
            .classes
            .iter_mut()
            .find(|(other, _)| other.class == place.class)
        {
            Some((_, stored)) => *stored |= is_store,
            None => array.classes.push((place, is_store)),
        }
        true
    }

    fn operand(&mut self, user: Value, index: usize, at: u32) -> S {
        let value = user.operand(index);
        if let Some(&known) = self.values.get(&value) {
            return known;
        }
        let outside = Kind::LiveIn {
            user: at,
            operand: index as u8,
        };
        let kind = value
            .as_real()
            .map_or(outside, |number| Kind::Constant(number.to_bits()));
        self.add(value, kind, [PAD; 3], at)
    }

    fn add_member(&mut self, instruction: Value, kind: Kind, operands: [S; 3], at: u32) {
        self.add(instruction, kind, operands, at);
        self.members.push((instruction, at));
        self.is_member.insert(instruction);
    }

    /// Equal operations become one scalar.
    fn add(&mut self, value: Value, kind: Kind, operands: [S; 3], at: u32) -> S {
        let (float, mut sorted) = (value.ty().float(), operands);
        if matches!(kind, Kind::Add | Kind::Mul | Kind::MulAdd) {
            sorted[..2].sort_unstable();
        }
        let flags = if kind.arity() > 0 {
            value.fast_math()
        } else {
            0
        };
        let scalar = *self
            .known
            .entry((kind, float, sorted, flags))
            .or_insert_with(|| {
                let below = operands.iter().filter(|&&operand| operand != PAD);
                let height = below
                    .map(|&operand| self.scalars[operand as usize].height + 1)
                    .max();
                self.scalars.push(Scalar {
                    kind,
                    float,
                    operands,
                    at,
                    height: height.unwrap_or(0),
                    uses: 0,
                    escapes: false,
                });
                self.scalars.len() as S - 1
            });
        self.values.insert(value, scalar);
        scalar
    }

    fn close<'h>(
        mut self,
        aliases: &mut Aliases,
        end: u32,
        in_inner_loop: bool,
        heap: &'h Bump,
    ) -> Option<Run<'h>> {
        self.scalars.iter().find(|scalar| scalar.kind.arity() > 0)?;
        let escapes = |(member, _): &&(Value, u32)| {
            member.users().any(|user| !self.is_member.contains(&user))
        };
        let escapes: Vec<(u32, S)> = self
            .members
            .iter()
            .filter(escapes)
            .map(|(member, at)| (*at, self.values[member]))
            .collect();
        let stored = self.arrays.iter().flat_map(|array| array.stored.values());
        for &(_, scalar) in &escapes {
            self.scalars[scalar as usize].escapes = true;
        }
        for scalar in stored
            .map(|&(scalar, _)| scalar)
            .chain(escapes.iter().map(|&(_, scalar)| scalar))
        {
            self.scalars[scalar as usize].uses += 1;
        }
        for user in (0..self.scalars.len()).rev() {
            let Scalar {
                operands,
                uses,
                kind,
                ..
            } = self.scalars[user];
            for operand in operands
                .into_iter()
                .filter(|&operand| operand != PAD && uses > 0)
            {
                self.scalars[operand as usize].uses += 1;
                self.scalars[operand as usize].escapes |= matches!(kind, Kind::Other(_));
            }
        }
        let arrays =
            self.arrays.iter().map(|array| {
                let mut overlaps = 0;
                for (number, other) in self
                    .arrays
                    .iter()
                    .enumerate()
                    .filter(|(_, other)| other.key != array.key)
                {
                    let mut stores = array.classes.iter().filter(|(_, stored)| *stored);
                    let any = stores.any(|(one, _)| {
                        other
                            .classes
                            .iter()
                            .any(|(two, _)| aliases.may_overlap(one.class, two.class))
                    });
                    overlaps |= u64::from(any) << number;
                }
                Array {
                    float: array.key.1,
                    access: array.first_at,
                    access_index: array.first.offset.div_euclid(array.first.size) as i32,
                    alignment: array.alignment,
                    loaded: heap.alloc_slice_fill_iter(array.loaded.iter().copied()),
                    stored: heap.alloc_slice_fill_iter(array.stored.iter().map(
                        |(&index, &(scalar, at))| crate::scalar::Stored { index, scalar, at },
                    )),
                    overlaps,
                }
            });
        let allows = |flags| self.flags & flags == flags;
        Some(Run {
            arrays: heap.alloc_slice_fill_iter(arrays),
            scalars: heap.alloc_slice_copy(&self.scalars),
            members: heap.alloc_slice_fill_iter(self.members.iter().map(|&(_, at)| at)),
            escapes: heap.alloc_slice_copy(&escapes),
            end,
            fingerprint: 0,
            in_inner_loop,
            is_cut_by_aliasing: self.is_cut_by_aliasing,
            may_reorder: allows(LLVMFastMathAllowReassoc | LLVMFastMathNoSignedZeros),
            may_fuse: allows(LLVMFastMathAllowContract),
        })
    }
}

//! Grows one run, an instruction at a time.

use std::collections::{BTreeMap, BTreeSet};

use passdag::Bump;
use passdag_llvm::sys::{
    LLVMFastMathAllowContract, LLVMFastMathAllowReassoc, LLVMFastMathNoSignedZeros,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::{ScalarGraph, Use};
use super::integers::Integers;
use super::ranges::element_of;
use super::reductions;
use crate::classify::{arithmetic, is_barrier, is_integer_operation};
use crate::conflicts::{Aliases, Place};
use crate::element::Element;
use crate::ir::{Block, Body, Opcode, Origin, Value};
use crate::machine::MOST_LANES;
use crate::scalar::{Array, Kind, PAD, Run, S, Stored};

/// Later stages recurse along chains of operations, so a run ends where one gets this long.
const TALLEST: u32 = 200;
/// A run also ends at this many scalars, or classes of accesses.
const MOST_SCALARS: usize = 20_000;
const MOST_CLASSES: usize = 64;

/// The elements of one type that lie whole steps from one origin.
struct ArrayBuilder {
    key: (Origin, Element, i64),
    first: Place,
    first_at: u32,
    alignment: u32,
    loaded: BTreeSet<i32>,
    stored: BTreeMap<i32, (S, u32)>,
    /// One access of each class, and whether the class is stored to.
    classes: Vec<(Place, bool)>,
}

/// A run that is still growing.
pub struct RunBuilder<'a, 'h> {
    graph: ScalarGraph<'h>,
    integers: Integers,
    /// The integer instructions of the block that may become members.
    integer_data: &'a FxHashSet<Value>,
    members: Vec<(Value, u32)>,
    /// The lanes of each vector that members have put together.
    vectors: FxHashMap<Value, Vec<S>>,
    arrays: Vec<ArrayBuilder>,
    /// The fast-math flags that all its sums and products of floats have.
    flags: u32,
    /// The height of its latest operation.
    height: u32,
    is_cut_by_aliasing: bool,
}

impl<'a, 'h> RunBuilder<'a, 'h> {
    pub fn new(
        body: Body,
        integer_data: &'a FxHashSet<Value>,
        inner_loop: Option<Block>,
        heap: &'h Bump,
    ) -> Self {
        Self {
            graph: ScalarGraph::new(body, inner_loop, heap),
            integers: Integers::default(),
            integer_data,
            members: Vec::new(),
            vectors: FxHashMap::default(),
            arrays: Vec::new(),
            flags: u32::MAX,
            height: 0,
            is_cut_by_aliasing: false,
        }
    }

    /// Takes the instruction in or passes over it. If neither can be done, the run ends before it.
    pub fn admit(&mut self, aliases: &mut Aliases, instruction: Value, at: u32) -> bool {
        if instruction.is(Opcode::LLVMPHI) {
            return true;
        }
        if self.graph.scalars.len().max(self.members.len() / 2) > MOST_SCALARS
            || self.height > TALLEST
        {
            return false;
        }
        if let Some(kind) = arithmetic(instruction) {
            self.join(instruction, at);
            let mut operands = [PAD; 3];
            for (index, operand) in operands.iter_mut().enumerate().take(kind.arity()) {
                *operand = self.operand(instruction, index);
            }
            if matches!(kind, Kind::Add | Kind::Sub | Kind::Mul | Kind::MulAdd) {
                self.flags &= instruction.fast_math();
            }
            self.add(instruction, kind, operands, at);
            return true;
        }
        let is_data = self.integer_data.contains(&instruction);
        if is_data
            && is_integer_operation(instruction)
            && (!instruction.is(Opcode::LLVMSelect) || self.is_member(instruction.operand(0)))
        {
            self.join(instruction, at);
            self.height = self.integers.ranges.add(instruction).height;
            return true;
        }
        if self
            .admit_select(instruction, at)
            .or_else(|| self.admit_lane(instruction, at))
            .is_some()
        {
            return true;
        }
        if let Some(place) = aliases.place(instruction)
            && let Some(element) = place
                .ty
                .element()
                .filter(|element| is_data || element.is_float())
        {
            return self.admit_access(aliases, place, element, at);
        }
        self.admit_other(instruction, at)
    }

    fn admit_other(&mut self, instruction: Value, at: u32) -> bool {
        let effects = instruction.effects();
        let inputs = instruction.operands().enumerate();
        let inputs: Vec<_> = inputs
            .filter(|&(_, operand)| self.is_member(operand))
            .collect();
        if is_barrier(instruction) {
            return false;
        }
        if effects.reads || effects.writes {
            let disturbs = |&(place, stored): &(Place, bool)| {
                let (reads, writes) = self.graph.body.mod_ref(instruction, place.access, true);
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
        let has_no_scalar =
            |(index, input): &(usize, Value)| *index >= 3 || self.vectors.contains_key(input);
        if instruction.is(Opcode::LLVMAlloca) || inputs.iter().any(has_no_scalar) {
            return false;
        }
        self.join(instruction, at);
        let mut operands = [PAD; 3];
        for (index, _) in inputs {
            operands[index] = self.operand(instruction, index);
        }
        self.add(instruction, Kind::Other(at), operands, at);
        true
    }

    /// A clamp or the like: a choice among three floats by a comparison of two of them.
    fn admit_select(&mut self, select: Value, at: u32) -> Option<()> {
        (select.is(Opcode::LLVMSelect) && select.ty().float().is_some()).then_some(())?;
        let test = select.operand(0);
        (test.is(Opcode::LLVMFCmp) && test.operand(0).ty() == select.ty() && self.is_member(test))
            .then_some(())?;
        let arms = [1, 2].map(|arm| {
            test.operands()
                .position(|operand| operand == select.operand(arm))
                .unwrap_or(2) as u8
        });
        (arms != [2, 2]).then_some(())?;
        self.join(select, at);
        let third = arms
            .iter()
            .position(|&arm| arm == 2)
            .map_or(PAD, |arm| self.operand(select, arm + 1));
        let operands = [self.operand(test, 0), self.operand(test, 1), third];
        self.add(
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

    /// An instruction that reads or sets one lane of a vector of floats in a register.
    fn admit_lane(&mut self, instruction: Value, at: u32) -> Option<()> {
        let is_insertion = instruction.is(Opcode::LLVMInsertElement);
        (is_insertion || instruction.is(Opcode::LLVMExtractElement)).then_some(())?;
        let vector = instruction.operand(0);
        let (ty, count) = vector.ty().lanes()?;
        let (element, lane) = (
            ty.float()?,
            instruction
                .operand(1 + usize::from(is_insertion))
                .as_int()? as usize,
        );
        let known = self.vectors.get(&vector).cloned();
        let is_usual =
            lane < count && count.is_power_of_two() && (2..=MOST_LANES / 2).contains(&count);
        (is_usual && (is_insertion && known.is_some() || !self.is_member(vector))).then_some(())?;
        let constant = |lane: usize| match vector.constant_lane(lane)? {
            poison if poison.is_poison() => Some(PAD),
            number => self.graph.constant(number),
        };
        let constants: Option<Vec<S>> = (0..count).map(constant).collect();
        (!vector.is_constant() || is_insertion && constants.is_some()).then_some(())?;

        self.join(instruction, at);
        let kind = |lane: usize| Kind::Lane {
            lane: lane as u8,
            lanes: count as u8,
        };
        if !is_insertion {
            let source = self.operand(instruction, 0);
            self.add(instruction, kind(lane), [source, PAD, PAD], at);
            return Some(());
        }
        let mut lanes = known.or(constants).unwrap_or_else(|| {
            let source = self.operand(instruction, 0);
            (0..count)
                .map(|lane| self.graph.synthesize(kind(lane), element, &[source], at))
                .collect()
        });
        lanes[lane] = self.operand(instruction, 1);
        self.vectors.insert(instruction, lanes);
        Some(())
    }

    fn admit_access(
        &mut self,
        aliases: &mut Aliases,
        place: Place,
        element: Element,
        at: u32,
    ) -> bool {
        let access = place.access;
        let is_store = access.is(Opcode::LLVMStore);
        let key = (place.origin, element, place.offset.rem_euclid(place.size));
        let Ok(index) = i32::try_from(place.offset.div_euclid(place.size)) else {
            return false;
        };
        let overlaps_a_store = |array: &ArrayBuilder| match array.key == key {
            true => array.stored.contains_key(&index),
            false => (array.classes.iter())
                .any(|(other, stored)| *stored && aliases.may_overlap(other.class, place.class)),
        };
        self.is_cut_by_aliasing = self.arrays.iter().any(overlaps_a_store);
        let classes: usize = self.arrays.iter().map(|array| array.classes.len()).sum();
        if self.is_member(access.operand(usize::from(is_store)))
            || index.unsigned_abs() > 1 << 29
            || classes >= MOST_CLASSES
            || self.is_cut_by_aliasing
        {
            return false;
        }
        self.join(access, at);
        let number = self
            .arrays
            .iter()
            .position(|array| array.key == key)
            .unwrap_or_else(|| {
                self.arrays.push(ArrayBuilder {
                    key,
                    first: place,
                    first_at: at,
                    alignment: element.bytes() as u32,
                    loaded: BTreeSet::new(),
                    stored: BTreeMap::new(),
                    classes: Vec::new(),
                });
                self.arrays.len() - 1
            });
        if is_store {
            let stored = self.operand(access, 0);
            self.arrays[number].stored.insert(index, (stored, at));
        } else {
            self.arrays[number].loaded.insert(index);
            self.add(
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

    fn is_member(&self, value: Value) -> bool {
        self.graph.positions.contains_key(&value)
    }

    fn join(&mut self, instruction: Value, at: u32) {
        self.members.push((instruction, at));
        self.graph.positions.insert(instruction, at);
    }

    fn operand(&mut self, user: Value, index: usize) -> S {
        match user.operand(index) {
            value if self.is_member(value) => self.scalar_of(value),
            _ => self.graph.leaf(Use::of(user, index)),
        }
    }

    /// An integer operation gets a scalar only once something needs all its bits.
    fn scalar_of(&mut self, member: Value) -> S {
        match self.integers.ranges.is_member(member) {
            true => self
                .integers
                .member(&mut self.graph, member, element_of(member)),
            false => self.graph.values[&member],
        }
    }

    fn add(&mut self, instruction: Value, kind: Kind, operands: [S; 3], at: u32) {
        let scalar = self.graph.add(instruction, kind, operands, at);
        self.height = self.graph.at(scalar).height;
    }

    pub fn close(mut self, aliases: &mut Aliases, end: u32) -> Option<Run<'h>> {
        let (heap, mut escapes, mut vectors) = (self.graph.heap, Vec::new(), Vec::new());
        for (member, at) in self.members.clone() {
            if member.users().any(|user| !self.is_member(user)) {
                match self.vectors.get(&member) {
                    Some(lanes) => vectors.push((at, &*heap.alloc_slice_copy(lanes))),
                    None => escapes.push((at, self.scalar_of(member))),
                }
            }
        }
        let in_vectors = vectors.iter().flat_map(|&(_, lanes)| lanes).copied();
        let kept: Vec<S> = escapes
            .iter()
            .map(|&(_, scalar)| scalar)
            .chain(in_vectors)
            .collect();
        for &scalar in &kept {
            self.graph.scalars[scalar as usize].escapes = true;
        }
        let stored = self.arrays.iter().flat_map(|array| array.stored.values());
        self.graph
            .count_uses(stored.map(|&(scalar, _)| scalar).chain(kept));
        self.graph
            .scalars
            .iter()
            .find(|scalar| scalar.kind.is_operation() && scalar.uses > 0)?;

        let allows = |flags| self.flags & flags == flags;
        let may_reorder = allows(LLVMFastMathAllowReassoc | LLVMFastMathNoSignedZeros);
        let reductions = reductions::find(&mut self.graph, may_reorder);
        Some(Run {
            arrays: heap.alloc_slice_fill_iter(
                self.arrays
                    .iter()
                    .map(|array| self.finish_array(aliases, array)),
            ),
            scalars: heap.alloc_slice_copy(&self.graph.scalars),
            members: heap.alloc_slice_fill_iter(self.members.iter().map(|&(_, at)| at)),
            escapes: heap.alloc_slice_copy(&escapes),
            vectors: heap.alloc_slice_copy(&vectors),
            sums: heap.alloc_slice_copy(&self.graph.sums),
            reductions: heap.alloc_slice_copy(&reductions),
            end,
            fingerprint: 0,
            in_inner_loop: self.graph.inner_loop.is_some(),
            is_cut_by_aliasing: self.is_cut_by_aliasing,
            may_reorder,
            may_fuse: allows(LLVMFastMathAllowContract),
        })
    }

    fn finish_array(&self, aliases: &mut Aliases, array: &ArrayBuilder) -> Array<'h> {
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
        let stored =
            array
                .stored
                .iter()
                .map(|(&index, &(scalar, at))| Stored { index, scalar, at });
        Array {
            element: array.key.1,
            access: array.first_at,
            access_index: array.first.offset.div_euclid(array.first.size) as i32,
            alignment: array.alignment,
            loaded: self
                .graph
                .heap
                .alloc_slice_fill_iter(array.loaded.iter().copied()),
            stored: self.graph.heap.alloc_slice_fill_iter(stored),
            overlaps,
        }
    }
}

//! Builds the instructions of one extracted program.
//!
//! Vector operations get no flags. Those could make a padded lane poison, and would invite later passes
//! to undo the order that was chosen.

use super::integers::IntegerEmitter;
use crate::extract::code::{ABSENT, ANY, Action, Instruction, Mask, Program, SECOND};
use crate::ir::{Body, Builder, Opcode, Type, Value};
use crate::machine::Machine;
use crate::saturate::Op;
use crate::scalar::{Kind, Run, S};

/// Builds the program at the run's end, and gives it the uses of the run's members.
pub fn emit(
    body: Body,
    machine: &Machine,
    originals: &[Value],
    run: &Run<'_>,
    program: &Program<'_>,
) {
    Emitter {
        body,
        machine,
        builder: Builder::new(body),
        originals,
        run,
        program,
        values: Vec::new(),
    }
    .emit();
}

struct Emitter<'a> {
    body: Body,
    machine: &'a Machine,
    builder: Builder,
    originals: &'a [Value],
    run: &'a Run<'a>,
    program: &'a Program<'a>,
    values: Vec<Option<Value>>,
}

impl Emitter<'_> {
    fn emit(&mut self) {
        let instructions = self.program.instructions;
        self.builder.before(self.originals[self.run.end as usize]);
        self.values.resize(instructions.len(), None);
        let loads: Vec<usize> = (0..instructions.len())
            .filter(|&at| matches!(instructions[at].action, Action::Load { .. }))
            .collect();
        for &number in self.program.order {
            let instruction = &instructions[number];
            // In the run, every load came before the stores that could change what it reads.
            if matches!(instruction.action, Action::Store { .. }) {
                for &load in &loads {
                    if self.may_change(instruction, &instructions[load]) {
                        self.define(load);
                    }
                }
            }
            self.define(number);
        }
        let members = self
            .run
            .escapes
            .iter()
            .map(|escape| escape.0)
            .chain(self.run.vectors.iter().map(|vector| vector.0));
        for (member, &value) in members.zip(self.program.escapes) {
            self.originals[member as usize].replace_with(self.value(value));
        }
    }

    fn may_change(&self, store: &Instruction, load: &Instruction) -> bool {
        let (
            Action::Store { array, index },
            Action::Load {
                array: read,
                index: start,
            },
        ) = (store.action, load.action)
        else {
            return false;
        };
        let overlap =
            index < start + i32::from(load.lanes) && start < index + i32::from(store.lanes);
        array == read && overlap || self.run.arrays[usize::from(array)].overlaps >> read & 1 == 1
    }

    fn value(&self, number: u32) -> Value {
        self.values[number as usize].expect("operands come first")
    }

    fn define(&mut self, number: usize) {
        if self.values[number].is_none() {
            self.builder
                .locate(self.originals[self.program.sources[number] as usize]);
            let mut value = self.build(&self.program.instructions[number]);
            if self.program.fenced[number] {
                value = self.builder.intrinsic("llvm.arithmetic.fence", &[value]);
            }
            self.values[number] = Some(value);
        }
    }

    fn build(&self, instruction: &Instruction) -> Value {
        let (builder, lanes) = (&self.builder, usize::from(instruction.lanes));
        let element = self.body.element(instruction.element);
        let operand = |at: usize| self.value(instruction.operands[at]);
        match instruction.action {
            Action::Scalar(scalar) => self.scalar(scalar, instruction, element),
            Action::Constants(number) => {
                let constants = &self.program.constants[number as usize][..lanes];
                Value::constant_vector(
                    constants
                        .iter()
                        .map(|&lane| self.scalar(lane, instruction, element)),
                )
            }
            Action::Load { array, index } => {
                let (pointer, alignment) = self.address(array, index);
                builder.load(element.times(lanes), pointer, alignment)
            }
            Action::Store { array, index } => {
                let (pointer, alignment) = self.address(array, index);
                builder.store(operand(0), pointer, alignment)
            }
            Action::Shuffle(mask) => self.shuffle(instruction, &mask),
            Action::Flip(mask) if !instruction.element.is_float() => {
                self.integers(instruction).negate(operand(0), mask)
            }
            Action::Arithmetic(op) if !instruction.element.is_float() => {
                let operands: Vec<Value> = instruction
                    .inputs()
                    .map(|operand| self.value(operand as u32))
                    .collect();
                self.integers(instruction).build(op, &operands)
            }
            Action::Flip(mask) if mask.count_ones() as usize == lanes => builder.negate(operand(0)),
            Action::Flip(mask) => {
                let bits = instruction.element.bytes() * 8;
                let integer = self.body.integer(bits);
                let signs = Value::constant_vector(
                    (0..lanes).map(|lane| integer.int(u64::from(mask >> lane & 1) << (bits - 1))),
                );
                let flipped =
                    builder.binary(Opcode::LLVMXor, builder.cast(operand(0), signs.ty()), signs);
                builder.cast(flipped, element.times(lanes))
            }
            Action::Arithmetic(op) => {
                let binary = |opcode| builder.binary(opcode, operand(0), operand(1));
                match op {
                    Op::Add => binary(Opcode::LLVMFAdd),
                    Op::Sub => binary(Opcode::LLVMFSub),
                    Op::Mul => binary(Opcode::LLVMFMul),
                    Op::Div => binary(Opcode::LLVMFDiv),
                    Op::AddSub => {
                        let mask = (0..lanes).map(|lane| Some(lane + lane % 2 * lanes));
                        builder.shuffle(binary(Opcode::LLVMFSub), binary(Opcode::LLVMFAdd), mask)
                    }
                    Op::Each(kind) => self.each(kind, instruction),
                    Op::MulAdd => builder.intrinsic("llvm.fmuladd", &[0, 1, 2].map(operand)),
                    _ => unreachable!("`{op}` is not arithmetic"),
                }
            }
        }
    }

    fn integers(&self, instruction: &Instruction) -> IntegerEmitter<'_> {
        IntegerEmitter {
            body: self.body,
            builder: &self.builder,
            machine: self.machine,
            element: instruction.element,
            lanes: instruction.lanes.into(),
        }
    }

    fn scalar(&self, scalar: S, instruction: &Instruction, element: Type) -> Value {
        match self.run[scalar].kind {
            Kind::Constant(bits) if !instruction.element.is_float() => element.signed(bits as i64),
            Kind::Constant(bits) => element.real(f64::from_bits(bits)),
            kind @ Kind::Select { .. } => self.each(kind, instruction),
            Kind::LiveIn { user, operand } => self.originals[user as usize].operand(operand.into()),
            _ => {
                let copy = self
                    .builder
                    .copy(self.originals[self.run[scalar].at as usize]);
                for (at, &operand) in instruction
                    .operands
                    .iter()
                    .enumerate()
                    .filter(|(_, operand)| **operand != ABSENT)
                {
                    copy.set_operand(at, self.value(operand));
                }
                copy
            }
        }
    }

    fn each(&self, kind: Kind, instruction: &Instruction) -> Value {
        let operands: Vec<Value> = instruction
            .inputs()
            .map(|operand| self.value(operand as u32))
            .collect();
        match kind {
            Kind::Select { predicate, arms } => self.builder.select(
                predicate,
                [0, 1, arms[0], arms[1]].map(|at| operands[usize::from(at)]),
            ),
            _ => self.builder.intrinsic(
                &format!("llvm.{}", kind.intrinsic().expect("it is a call")),
                &operands,
            ),
        }
    }

    fn address(&self, array: u8, index: i32) -> (Value, u32) {
        let array = &self.run.arrays[usize::from(array)];
        let (pointer, _) = self.originals[array.access as usize]
            .plain_access()
            .expect("it is an access");
        let bytes =
            (i64::from(index) - i64::from(array.access_index)) * array.element.bytes() as i64;
        (self.builder.offset(pointer, bytes), array.alignment)
    }

    fn shuffle(&self, instruction: &Instruction, mask: &Mask) -> Value {
        let lanes = usize::from(instruction.lanes);
        if lanes == 1 {
            return self
                .builder
                .extract(self.value(instruction.operands[0]), mask[0].into());
        }
        // LLVM wants two vectors of one width.
        let width_of = |operand: usize| usize::from(self.program.instructions[operand].lanes);
        let width = instruction.inputs().map(width_of).fold(lanes, usize::max);
        let widen = |operand: usize| match (self.value(operand as u32), width_of(operand)) {
            (scalar, 1) => self.builder.insert(scalar, width),
            (vector, narrow) if narrow < width => self.builder.shuffle(
                vector,
                vector.ty().poison(),
                (0..width).map(|lane| (lane < narrow).then_some(lane)),
            ),
            (vector, _) => vector,
        };
        let operands: Vec<Value> = instruction.inputs().map(widen).collect();
        let from = |&lane: &u8| {
            (lane != ANY).then(|| usize::from(lane % SECOND) + usize::from(lane / SECOND) * width)
        };
        let second = operands
            .get(1)
            .copied()
            .unwrap_or(operands[0].ty().poison());
        self.builder
            .shuffle(operands[0], second, mask[..lanes].iter().map(from))
    }
}

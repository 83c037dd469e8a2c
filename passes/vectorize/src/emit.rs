//! Replaces each run by the code that was extracted for it.
//!
//! Vector operations get no fast-math flags. Those could make a padded lane poison, and would
//! invite later passes to undo the order that was chosen.

use passdag::{Context, Deps, Result, Transform};
use passdag_llvm::Function;
use rustc_hash::FxHashSet;

use crate::extract::Extract;
use crate::extract::code::{ABSENT, ANY, Action, Instruction, Mask, Program, SECOND};
use crate::ir::{Body, Builder, Opcode, Type, Value};
use crate::remark::remark;
use crate::restore_order::restore_order;
use crate::runs::Runs;
use crate::saturate::Op;
use crate::scalar::{Kind, Run, S};
use crate::settings::stage;

stage!(transform Emit, "vec-emit", "Replaces runs of float arithmetic by the vector code extracted for them");

impl Transform for Emit {
    type Unit = Function;

    fn declare(&self, deps: &mut Deps) {
        deps.needs_with::<Runs>(&self.0.early_text())
            .needs_with::<Extract>(&self.0.text());
    }

    fn run(&self, function: &mut Function, cx: &mut Context) -> Result<bool> {
        // A pass that wrongly claims to preserve the runs would have us edit the wrong instructions.
        let first = cx.get::<Runs>()?.first();
        if first.is_some_and(|run| run.fingerprint != function.hash()) {
            return Err("the function has changed since `vec-runs`, though no pass said so".into());
        }
        let body = Body::of(function);
        let originals: Vec<Value> = body.instructions().collect();
        let (mut replaced, mut scalar_runs, mut remarked) =
            (Vec::new(), Vec::new(), FxHashSet::default());
        for (run, program) in cx.get::<Runs>()?.iter().zip(*cx.get::<Extract>()?) {
            if self.0.print {
                let result = program.map_or_else(
                    |why| format!("  nothing: {why}\n"),
                    |program| program.text(run),
                );
                cx.print(format!(
                    "e-graph input in `{}`:\n{run}e-graph result:\n{result}",
                    function.name()
                ));
            }
            let mut operations = run.operations().map(|scalar| originals[scalar.at as usize]);
            let first = operations.next().expect("a run has an operation");
            let first = [first]
                .into_iter()
                .chain(operations)
                .find(|each| each.source_line().is_some())
                .unwrap_or(first);
            match program {
                Ok(program) => {
                    remark(cx, function, first, true, &summary(run, program));
                    Emitter {
                        body,
                        builder: Builder::new(body),
                        originals: &originals,
                        run,
                        program,
                        values: Vec::new(),
                    }
                    .emit();
                    replaced.extend(run.members);
                }
                Err(why) => {
                    // An unrolled loop may leave many runs on one line.
                    if remarked.insert((first.source_line(), *why)) {
                        remark(
                            cx,
                            function,
                            first,
                            false,
                            &format!("not vectorized: {why}"),
                        );
                    }
                    scalar_runs.push(run);
                }
            }
        }
        // A run's end may be a load of the next, so that moves only once the run is in place.
        let mut reordered = false;
        for run in scalar_runs {
            reordered |= restore_order(&Builder::new(body), run, &originals);
        }
        // A run ends at the first instruction of the next, so none is erased before all are built.
        replaced
            .iter()
            .rev()
            .for_each(|&member: &u32| originals[member as usize].erase());
        if self.0.width > 256 && !replaced.is_empty() {
            body.allow_wide_vectors();
            cx.changed_interface();
        }
        Ok(reordered || !replaced.is_empty())
    }
}

fn summary(run: &Run<'_>, program: &Program<'_>) -> String {
    let vectors = program
        .instructions
        .iter()
        .filter(|each| matches!(each.action, Action::Arithmetic(_) | Action::Flip(_)));
    let bits = vectors
        .clone()
        .map(|each| usize::from(each.lanes) * each.float.bytes() * 8)
        .max()
        .unwrap_or(0);
    format!(
        "vectorized {} operations into {} of up to {bits} bits, at an estimated {}% of the cost",
        run.operations().count(),
        vectors.count(),
        program.cost * 100 / program.scalar_cost.max(1),
    )
}

struct Emitter<'a> {
    body: Body,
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
        for (&(member, _), &value) in self.run.escapes.iter().zip(self.program.escapes) {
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
        let element = self.body.float(instruction.float);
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
            Action::Flip(mask) if mask.count_ones() as usize == lanes => builder.negate(operand(0)),
            Action::Flip(mask) => {
                let bits = instruction.float.bytes() * 8;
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

    fn scalar(&self, scalar: S, instruction: &Instruction, element: Type) -> Value {
        match self.run[scalar].kind {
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
        let bytes = (i64::from(index) - i64::from(array.access_index)) * array.float.bytes() as i64;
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

//! Straight-line vector code, in which equal instructions are one.

use rustc_hash::FxHashMap;

use crate::element::Element;
use crate::machine::MOST_LANES;
use crate::saturate::Op;
use crate::scalar::{PAD, Run, S};

/// An instruction's number.
pub type V = u32;
/// An operand that is not there.
pub const ABSENT: V = V::MAX;

/// For each lane, the lane that it comes from; those of a second operand start at [`SECOND`].
pub type Mask = [u8; MOST_LANES];
pub const SECOND: u8 = MOST_LANES as u8;
/// A lane that does not matter.
pub const ANY: u8 = u8::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    /// A leaf of the run, or a copy of one of its instructions.
    Scalar(S),
    /// The constants with this number in [`Code::constants`].
    Constants(u32),
    Load {
        array: u8,
        index: i32,
    },
    Store {
        array: u8,
        index: i32,
    },
    /// With one lane on either side, it also broadcasts, inserts and extracts.
    Shuffle(Mask),
    /// Negates the lanes of the mask.
    Flip(u32),
    Arithmetic(Op),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Instruction {
    pub action: Action,
    pub operands: [V; 3],
    pub lanes: u8,
    pub element: Element,
}

impl Instruction {
    pub fn inputs(&self) -> impl Iterator<Item = usize> {
        self.operands
            .into_iter()
            .filter(|&operand| operand != ABSENT)
            .map(|operand| operand as usize)
    }
}

#[derive(Default)]
pub struct Code {
    pub instructions: Vec<Instruction>,
    /// For each instruction, the position of one in the run that it stands for.
    pub sources: Vec<u32>,
    pub constants: Vec<[S; MOST_LANES]>,
    /// The source of what is added next.
    pub source: u32,
    numbers: FxHashMap<Instruction, V>,
    constant_numbers: FxHashMap<[S; MOST_LANES], u32>,
}

impl Code {
    pub fn add(&mut self, action: Action, inputs: &[V], lanes: usize, element: Element) -> V {
        let mut operands = [ABSENT; 3];
        operands[..inputs.len()].copy_from_slice(inputs);
        let instruction = Instruction {
            action,
            operands,
            lanes: lanes as u8,
            element,
        };
        *self.numbers.entry(instruction).or_insert_with(|| {
            self.instructions.push(instruction);
            self.sources.push(self.source);
            self.instructions.len() as V - 1
        })
    }

    /// Spare lanes repeat another, so that more constants are equal.
    pub fn constant(&mut self, lanes: &[S], element: Element) -> V {
        let mut all = [lanes
            .iter()
            .copied()
            .find(|&lane| lane != PAD)
            .unwrap_or(PAD); MOST_LANES];
        all.iter_mut()
            .zip(lanes)
            .filter(|(_, lane)| **lane != PAD)
            .for_each(|(slot, &lane)| *slot = lane);
        let number = *self.constant_numbers.entry(all).or_insert_with(|| {
            self.constants.push(all);
            self.constants.len() as u32 - 1
        });
        self.add(Action::Constants(number), &[], lanes.len(), element)
    }

    pub fn at(&self, value: V) -> &Instruction {
        &self.instructions[value as usize]
    }

    pub fn lanes(&self, value: V) -> usize {
        self.at(value).lanes.into()
    }

    /// Forgets all but the first `count` instructions.
    pub fn truncate(&mut self, count: usize) {
        if count == 0 {
            self.numbers.clear();
            self.instructions.clear();
        }
        for instruction in self.instructions.drain(count..) {
            self.numbers.remove(&instruction);
        }
        self.sources.truncate(count);
    }
}

/// The code that extraction chose for a run.
#[derive(Clone, Copy, Debug)]
pub struct Program<'h> {
    pub instructions: &'h [Instruction],
    /// The instructions' numbers, in the order in which to build them.
    pub order: &'h [usize],
    /// The values that LLVM must not look through.
    pub fenced: &'h [bool],
    pub sources: &'h [u32],
    pub constants: &'h [[S; MOST_LANES]],
    /// The value of each of the run's escapes, and then of each of its vectors.
    pub escapes: &'h [V],
    /// Estimates in hundredths of a cycle.
    pub cost: u64,
    pub scalar_cost: u64,
}

impl Program<'_> {
    pub fn text(&self, run: &Run<'_>) -> String {
        let line = |(number, instruction): (usize, &Instruction)| {
            let lanes = usize::from(instruction.lanes);
            let list =
                |word: &dyn Fn(usize) -> String| (0..lanes).map(word).collect::<Vec<_>>().join(" ");
            let head = match instruction.action {
                Action::Scalar(scalar) if run[scalar].height == 0 => run.name(scalar),
                Action::Scalar(scalar) => run[scalar].kind.to_string(),
                Action::Constants(at) => format!(
                    "pack {}",
                    list(&|lane| run.name(self.constants[at as usize][lane]))
                ),
                Action::Load { array, index } => format!("load m{array}[{index}]"),
                Action::Store { array, index } => format!("store m{array}[{index}]"),
                Action::Shuffle(mask) => format!(
                    "shuffle [{}]",
                    list(&|lane| match mask[lane] {
                        ANY => "_".to_owned(),
                        from @ SECOND.. => format!("{}'", from - SECOND),
                        from => from.to_string(),
                    })
                ),
                Action::Flip(mask) => format!("flip {mask:#b}"),
                Action::Arithmetic(op) => op.to_string(),
            };
            let operands: String = instruction
                .inputs()
                .map(|operand| format!(" v{operand}"))
                .collect();
            format!("  v{number}:{lanes} = ({head}{operands})\n")
        };
        self.instructions.iter().enumerate().map(line).collect()
    }
}

//! The values that each integer of a run can have, and the narrowest type that can compute it.
//!
//! C widens bytes and words to `int`, while a vector holds more lanes of a narrower type. The ranges
//! take no flag such as `nsw` on trust: an operation that may wrap round can have any value.

use rustc_hash::FxHashMap;

use crate::element::Element;
use crate::ir::{Opcode, Value, predicate};
use crate::scalar::{IntegerOp, Saturation};

/// The least and the greatest value, read as signed at the value's own width.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range(pub i64, pub i64);

impl Range {
    fn of(element: Element, saturation: Saturation) -> Self {
        let (least, greatest) = saturation.bounds(element).expect("it saturates");
        Self(least, greatest)
    }

    fn union(self, other: Self) -> Self {
        Self(self.0.min(other.0), self.1.max(other.1))
    }

    pub fn fits(self, element: Element, saturation: Saturation) -> bool {
        self.union(Self::of(element, saturation)) == Self::of(element, saturation)
    }

    /// The narrowest type from which a sign or zero extension gives each value back.
    pub fn narrowest(self) -> Element {
        let holds = |&element: &Element| {
            self.fits(element, Saturation::Signed) || self.fits(element, Saturation::Unsigned)
        };
        Element::INTEGERS
            .into_iter()
            .find(holds)
            .unwrap_or(Element::I32)
    }

    /// The range of the same bits, read as unsigned.
    fn unsigned(self, own: Element) -> Self {
        if self.0 >= 0 {
            self
        } else {
            Self::of(own, Saturation::Unsigned)
        }
    }

    /// The narrowest type in which an operation that reads these values as signed, or as unsigned,
    /// can run. Where none is negative, the two readings agree.
    pub fn exact_in(self, own: Element, signed: bool) -> Element {
        if signed || self.0 >= 0 {
            self.narrowest().min(own)
        } else {
            own
        }
    }
}

/// What an instruction does, apart from its flags.
#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    Add,
    Sub,
    Mul,
    Cast { signed: bool },
    Other(IntegerOp),
}

/// The operation of an instruction for which `is_integer_operation` holds.
pub fn operation(instruction: Value) -> Operation {
    use {IntegerOp::*, Opcode::*};
    Operation::Other(match instruction.opcode().expect("it is an instruction") {
        LLVMAdd => return Operation::Add,
        LLVMOr if instruction.is_disjoint() => return Operation::Add,
        LLVMSub => return Operation::Sub,
        LLVMMul => return Operation::Mul,
        opcode @ (LLVMSExt | LLVMZExt | LLVMTrunc) => {
            return Operation::Cast {
                signed: opcode != LLVMZExt,
            };
        }
        LLVMAnd => And,
        LLVMOr => Or,
        LLVMXor => Xor,
        LLVMShl => ShiftLeft,
        opcode @ (LLVMAShr | LLVMLShr) => ShiftRight {
            signed: opcode == LLVMAShr,
        },
        opcode @ (LLVMSDiv | LLVMUDiv) => Divide {
            signed: opcode == LLVMSDiv,
        },
        LLVMSelect => Choose,
        _ => {
            let name = instruction.intrinsic().expect("it is a call");
            let signed = name.starts_with('s');
            match &name[1..] {
                "min" => Min { signed },
                "max" => Max { signed },
                "add" => SaturatingAdd { signed },
                "sub" => SaturatingSub { signed },
                _ if name == "abs" => Abs,
                _ => FunnelShiftLeft,
            }
        }
    })
}

/// A clamp to the range of a narrower type.
#[derive(Clone, Copy)]
pub struct Clamp {
    /// The `min` or `max` whose first operand is the value that is clamped.
    pub innermost: Value,
    pub from: Element,
    pub to: Element,
    pub saturation: Saturation,
}

#[derive(Clone, Copy)]
pub struct Facts {
    pub range: Range,
    /// The narrowest type in which the value's low bits can be computed without truncating an operand.
    pub width: Element,
    pub clamp: Option<Clamp>,
    /// How deep later stages will recurse below the value.
    pub height: u32,
}

/// The facts about each integer operation that is a member of the run.
#[derive(Default)]
pub struct Ranges(FxHashMap<Value, Facts>);

pub fn element_of(value: Value) -> Element {
    value.ty().element().expect("it is an integer")
}

impl Ranges {
    pub fn is_member(&self, value: Value) -> bool {
        self.0.contains_key(&value)
    }

    pub fn of(&self, value: Value) -> Facts {
        if let Some(&known) = self.0.get(&value) {
            return known;
        }
        let own = element_of(value);
        let source = || value.operand(0).ty().element();
        let (range, width) = match value.opcode() {
            _ if let Some(number) = value.as_signed() => (Range(number, number), Element::I8),
            // LLVM hoists the extension of an invariant out of its loop.
            Some(Opcode::LLVMSExt) if let Some(from) = source() => {
                (Range::of(from, Saturation::Signed), from)
            }
            Some(Opcode::LLVMZExt) if let Some(from) = source() => {
                (Range::of(from, Saturation::Unsigned), from)
            }
            _ => (Range::of(own, Saturation::Signed), own),
        };
        Facts {
            range,
            width,
            clamp: None,
            height: 0,
        }
    }

    pub fn add(&mut self, instruction: Value) -> Facts {
        let (own, operation) = (element_of(instruction), operation(instruction));
        let range = self
            .range(instruction, operation)
            .filter(|range| range.fits(own, Saturation::Signed));
        let clamp = self.clamp(instruction);
        let is_sum = matches!(operation, Operation::Add | Operation::Sub);
        let tested = (operation == Operation::Other(IntegerOp::Choose))
            .then(|| instruction.operand(0).operands());
        let heights = instruction
            .operands()
            .chain(tested.into_iter().flatten())
            .filter_map(|operand| {
                Some(self.0.get(&operand)?.height + u32::from(!is_sum || !operand.has_one_use()))
            });
        let facts = Facts {
            range: range.unwrap_or(Range::of(own, Saturation::Signed)),
            width: clamp.map_or_else(|| self.plain_width(instruction), |clamp| clamp.to),
            clamp,
            height: heights.max().unwrap_or(0),
        };
        self.0.insert(instruction, facts);
        facts
    }

    /// The narrowest type in which the operation itself can run.
    pub fn plain_width(&self, instruction: Value) -> Element {
        use IntegerOp::*;
        let own = element_of(instruction);
        let operand = |at: usize| self.of(instruction.operand(at));
        let both = || operand(0).width.max(operand(1).width);
        let constant = || instruction.operand(1).as_signed();
        // No target multiplies or shifts bytes well.
        let width = match operation(instruction) {
            Operation::Cast { .. } => operand(0).width,
            Operation::Add | Operation::Sub | Operation::Other(And | Or | Xor) => both(),
            Operation::Mul => both().max(Element::I16),
            Operation::Other(ShiftLeft) if constant().is_some() => both().max(Element::I16),
            Operation::Other(Choose) => operand(1).width.max(operand(2).width),
            Operation::Other(ShiftRight { signed })
                if constant().is_some_and(|count| count < 16) =>
            {
                both()
                    .max(Element::I16)
                    .max(operand(0).range.exact_in(own, signed))
            }
            Operation::Other(Divide { signed })
                if constant().is_some_and(|divisor| divisor < 1 << 15) =>
            {
                both()
                    .max(Element::I16)
                    .max(operand(0).range.exact_in(own, signed))
            }
            Operation::Other(Min { signed } | Max { signed }) => {
                both().max(self.both_range(instruction).exact_in(own, signed))
            }
            Operation::Other(Abs) => operand(0).width.max(operand(0).range.exact_in(own, true)),
            Operation::Other(_) => own,
        };
        width.min(own)
    }

    /// The range of the first two operands together.
    pub fn both_range(&self, instruction: Value) -> Range {
        self.of(instruction.operand(0))
            .range
            .union(self.of(instruction.operand(1)).range)
    }

    /// The narrowest type in which an `icmp` can run, and its predicate there.
    pub fn comparison(&self, test: Value) -> (Element, u8) {
        let (own, original) = (element_of(test.operand(0)), test.integer_predicate());
        let (range, signed) = (self.both_range(test), original >= predicate::SIGNED_ABOVE);
        let widths = test.operands().map(|operand| self.of(operand).width);
        let width = widths.fold(
            range.exact_in(own, signed || original < predicate::UNSIGNED_ABOVE),
            Element::max,
        );
        (
            width,
            if signed && !range.fits(width, Saturation::Signed) {
                original - 4
            } else {
                original
            },
        )
    }

    /// The range of the result, unless the operation wraps round.
    fn range(&self, instruction: Value, operation: Operation) -> Option<Range> {
        use IntegerOp::*;
        let own = element_of(instruction);
        let operand = |at: usize| self.of(instruction.operand(at)).range;
        let constant = || instruction.operand(1).as_signed();
        if operation == Operation::Other(Choose) {
            return Some(operand(1).union(operand(2)));
        }
        let a = operand(0);
        let read = |signed: bool| {
            if signed {
                a
            } else {
                a.unsigned(element_of(instruction.operand(0)))
            }
        };
        Some(match operation {
            Operation::Cast { signed } => read(signed),
            Operation::Add => Range(a.0 + operand(1).0, a.1 + operand(1).1),
            Operation::Sub => Range(a.0 - operand(1).1, a.1 - operand(1).0),
            Operation::Mul => {
                let b = operand(1);
                let corners = [a.0 * b.0, a.0 * b.1, a.1 * b.0, a.1 * b.1];
                Range(corners.into_iter().min()?, corners.into_iter().max()?)
            }
            Operation::Other(ShiftLeft) => Range(a.0 << constant()?, a.1 << constant()?),
            Operation::Other(ShiftRight { signed }) => {
                Range(read(signed).0 >> constant()?, read(signed).1 >> constant()?)
            }
            Operation::Other(Divide { signed }) => {
                Range(read(signed).0 / constant()?, read(signed).1 / constant()?)
            }
            Operation::Other(And) => Range(
                0,
                [a, operand(1)]
                    .iter()
                    .filter(|side| side.0 >= 0)
                    .map(|side| side.1)
                    .min()?,
            ),
            Operation::Other(Or | Xor) => {
                let Range(least, greatest) = a.union(operand(1));
                let power = (greatest.max(-1 - least) as u64 + 1).next_power_of_two() as i64;
                Range(if least < 0 { -power } else { 0 }, power - 1)
            }
            Operation::Other(op @ (Min { signed } | Max { signed })) => {
                let (a, b) = (
                    read(signed),
                    if signed {
                        operand(1)
                    } else {
                        operand(1).unsigned(own)
                    },
                );
                let pick = if matches!(op, Min { .. }) {
                    i64::min
                } else {
                    i64::max
                };
                Range(pick(a.0, b.0), pick(a.1, b.1))
            }
            Operation::Other(Abs) => Range(0, a.1.max(-a.0)),
            Operation::Other(_) => return None,
        })
    }

    /// Recognizes one or two of `min` and `max` whose constants are the bounds of a narrower type.
    fn clamp(&self, outermost: Value) -> Option<Clamp> {
        let (mut least, mut greatest, mut innermost, mut next) = (None, None, None, outermost);
        while next == outermost || self.is_member(next) {
            let (bound, signed) = match operation(next) {
                Operation::Other(IntegerOp::Min { signed }) if greatest.is_none() => {
                    (&mut greatest, signed)
                }
                Operation::Other(IntegerOp::Max { signed }) if least.is_none() => {
                    (&mut least, signed)
                }
                _ => break,
            };
            let constant = next
                .operand(1)
                .as_signed()
                .filter(|_| signed || self.both_range(next).0 >= 0);
            if constant.is_none() {
                break;
            }
            (*bound, innermost, next) = (constant, Some(next), next.operand(0));
        }
        let (innermost, input) = (innermost?, self.of(next));
        let from = Element::INTEGERS
            .into_iter()
            .find(|&from| from >= input.width && input.range.fits(from, Saturation::Signed))?;
        let targets = [Element::I8, Element::I16]
            .into_iter()
            .filter(|&to| to < from);
        let mut clamps = targets.flat_map(|to| {
            [Saturation::Signed, Saturation::Unsigned].map(|saturation| Clamp {
                innermost,
                from,
                to,
                saturation,
            })
        });
        clamps.find(|clamp| {
            let bounds = Range::of(clamp.to, clamp.saturation);
            least.map_or(input.range.0 >= bounds.0, |least| least == bounds.0)
                && greatest.map_or(input.range.1 <= bounds.1, |greatest| greatest == bounds.1)
        })
    }
}

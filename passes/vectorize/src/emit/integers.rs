//! Builds operations on integers.
//!
//! Three of them call x86's intrinsics where there are such, since LLVM's later passes take the
//! portable forms apart before its back end can match them.

use crate::element::Element;
use crate::ir::{Body, Builder, Opcode, Type, Value, predicate};
use crate::machine::{Machine, block_lanes};
use crate::saturate::Op;
use crate::scalar::{IntegerOp, Kind, Saturation};

/// Builds one operation, whose result has these lanes.
pub struct IntegerEmitter<'a> {
    pub body: Body,
    pub builder: &'a Builder,
    pub machine: &'a Machine,
    pub element: Element,
    pub lanes: usize,
}

impl IntegerEmitter<'_> {
    pub fn build(&self, op: Op, operands: &[Value]) -> Value {
        let binary = |opcode| self.builder.binary(opcode, operands[0], operands[1]);
        match op {
            Op::Add => binary(Opcode::LLVMAdd),
            Op::Sub => binary(Opcode::LLVMSub),
            Op::Mul => binary(Opcode::LLVMMul),
            Op::MulAddPairs if self.element == Element::I32 => {
                self.x86("sse2", "pmadd.wd", "", operands)
            }
            Op::MulAddPairs => self.x86("ssse3", "pmadd.ub.sw", ".128", operands),
            Op::Narrow(saturation) => self.narrow(saturation, operands),
            Op::Interleave => {
                let [even, odd] = [0, 1].map(|side| self.builder.cast(operands[side], self.ty()));
                let mask = (0..self.lanes).map(|lane| Some(lane / 2 * 2 + lane % 2 * self.lanes));
                self.builder.shuffle(even, odd, mask)
            }
            Op::Each(Kind::Extend { signed, .. }) => {
                self.builder.resize(operands[0], self.ty(), signed)
            }
            Op::Each(Kind::Truncate(saturation)) => self.truncate(saturation, operands[0]),
            Op::Each(Kind::Integer(op)) => self.lane_wise(op, operands),
            _ => unreachable!("`{op}` is not an operation on integers"),
        }
    }

    /// Negates the lanes of the mask.
    pub fn negate(&self, operand: Value, mask: u32) -> Value {
        let signs = self.constant(
            self.element,
            |lane| if mask >> lane & 1 == 1 { -1 } else { 1 },
        );
        if mask.count_ones() as usize == self.lanes
            || !self.machine.has_intrinsic(self.lanes, self.element, false)
        {
            return self.builder.binary(Opcode::LLVMMul, operand, signs);
        }
        self.x86(
            "ssse3",
            ["psign.b", "psign.w", "psign.d"][self.element as usize],
            ".128",
            &[operand, signs],
        )
    }

    fn lane_wise(&self, op: IntegerOp, operands: &[Value]) -> Value {
        use Opcode::*;
        let builder = self.builder;
        let binary = |opcode| builder.binary(opcode, operands[0], operands[1]);
        let call = |signed: bool, name: &str| {
            builder.intrinsic(
                &format!("llvm.{}{name}", if signed { 's' } else { 'u' }),
                operands,
            )
        };
        match op {
            IntegerOp::And => binary(LLVMAnd),
            IntegerOp::Or => binary(LLVMOr),
            IntegerOp::Xor => binary(LLVMXor),
            IntegerOp::ShiftLeft => binary(LLVMShl),
            IntegerOp::ShiftRight { signed } => binary(if signed { LLVMAShr } else { LLVMLShr }),
            IntegerOp::Divide { signed } => binary(if signed { LLVMSDiv } else { LLVMUDiv }),
            IntegerOp::Min { signed } => call(signed, "min"),
            IntegerOp::Max { signed } => call(signed, "max"),
            IntegerOp::SaturatingAdd { signed } => call(signed, "add.sat"),
            IntegerOp::SaturatingSub { signed } => call(signed, "sub.sat"),
            IntegerOp::Abs => {
                builder.intrinsic("llvm.abs", &[operands[0], self.body.integer(1).int(0)])
            }
            IntegerOp::FunnelShiftLeft => builder.intrinsic("llvm.fshl", operands),
            IntegerOp::Compare(predicate) => builder.resize(
                builder.compare(predicate, operands[0], operands[1]),
                self.ty(),
                true,
            ),
            IntegerOp::Choose => {
                let holds = builder.compare(
                    predicate::SIGNED_BELOW,
                    operands[0],
                    self.constant(self.element, |_| 0),
                );
                builder.choose(holds, operands[1], operands[2])
            }
        }
    }

    fn narrow(&self, saturation: Saturation, operands: &[Value]) -> Value {
        let (set, name) = match (saturation, self.element) {
            (Saturation::Signed, Element::I8) => ("sse2", "packsswb"),
            (Saturation::Signed, _) => ("sse2", "packssdw"),
            (_, Element::I8) => ("sse2", "packuswb"),
            _ => ("sse41", "packusdw"),
        };
        if self
            .machine
            .has_intrinsic(self.lanes, self.element, set == "sse2")
        {
            let low_half = |operand: Value| match saturation {
                Saturation::None => {
                    let wide = Self {
                        lanes: self.lanes / 2,
                        ..*self
                    };
                    let mask =
                        wide.constant(self.element.doubled(), |_| (1 << self.element.bits()) - 1);
                    self.builder.binary(Opcode::LLVMAnd, operand, mask)
                }
                _ => operand,
            };
            return self.x86(
                set,
                name,
                if set == "sse2" { ".128" } else { "" },
                &[0, 1].map(|side| low_half(operands[side])),
            );
        }
        let (block, half) = (block_lanes(self.element) / 2, self.lanes / 2);
        let mask = (0..self.lanes)
            .map(|lane| Some(lane / block % 2 * half + lane / block / 2 * block + lane % block));
        self.truncate(
            saturation,
            self.builder.shuffle(operands[0], operands[1], mask),
        )
    }

    fn truncate(&self, saturation: Saturation, mut wide: Value) -> Value {
        if let Some((least, greatest)) = saturation.bounds(self.element) {
            for (name, bound) in [("llvm.smax", least), ("llvm.smin", greatest)] {
                wide = self.builder.intrinsic(
                    name,
                    &[wide, self.constant(self.element.doubled(), |_| bound)],
                );
            }
        }
        self.builder.resize(wide, self.ty(), false)
    }

    /// Calls the intrinsic of AVX2, or for 128 bits that of the older set, whose name has a suffix.
    fn x86(&self, set: &str, name: &str, suffix: &str, operands: &[Value]) -> Value {
        let name = match self.lanes * self.element.bits() {
            128 => format!("llvm.x86.{set}.{name}{suffix}"),
            _ => format!("llvm.x86.avx2.{name}"),
        };
        self.builder.intrinsic(&name, operands)
    }

    fn ty(&self) -> Type {
        self.body.element(self.element).times(self.lanes)
    }

    fn constant(&self, element: Element, number: impl Fn(usize) -> i64) -> Value {
        let lane = |lane: usize| self.body.element(element).signed(number(lane));
        match self.lanes {
            1 => lane(0),
            _ => Value::constant_vector((0..self.lanes).map(lane)),
        }
    }
}

//! One back end, run on the whole module stage by stage, and on one function after the other.

use passdag::*;

use crate::program::{Body, Instruction};

struct Source(Vec<Function>);
struct Function(u64, Body);
struct MachineModule(Vec<Machine>);
struct Machine(u64, Vec<[u32; 4]>);
struct Image(Vec<Code>);
struct Code(Vec<u8>);

macro_rules! unit {
    ($unit:ident $kind:literal $($item:item)?) => {
        impl Unit for $unit {
            const KIND: &str = $kind;
            $($item)?
        }
    };
}
unit!(Source "source" fn children() -> Option<Children<Self>> {
    Some(Children::slice(|all: &mut Self| &mut all.0))
});
unit!(MachineModule "machine-module" fn children() -> Option<Children<Self>> {
    Some(Children::slice(|all: &mut Self| &mut all.0))
});
unit!(Function "source-function" fn id(&self) -> u64 { self.0 });
unit!(Machine "machine" fn id(&self) -> u64 { self.0 });
unit!(Image "image");
unit!(Code "code");

/// Each instruction becomes three, with virtual registers. The source's body is freed.
fn select(function: &mut Function) -> Machine {
    let expand = |(instruction, at): (Instruction, u32)| match instruction {
        Instruction::Compute(a, b) => [[1, at, a, 0], [2, at, b, 0], [3, at, at, 0]],
        Instruction::Call(callee) => [[4, at, 0, 0], [5, at, 0, callee], [6, at, 0, 0]],
        Instruction::Effect(bit) => [[7, at, 0, bit.into()], [8, at, 0, 0], [9, at, 0, 0]],
    };
    let body = std::mem::take(&mut function.1).into_iter().zip(0..);
    Machine(function.0, body.flat_map(expand).collect())
}

fn encode(machine: &mut Machine) -> Code {
    let bytes =
        |[code, to, from, other]: [u32; 4]| [code, to << 4 | from, other].map(|field| field as u8);
    Code(
        std::mem::take(&mut machine.1)
            .into_iter()
            .flat_map(bytes)
            .collect(),
    )
}

struct Lower<From, To>(fn(&mut From) -> To);

impl<From: Unit, To: Unit> Lowering for Lower<From, To> {
    type From = From;
    type To = To;
    fn run(&self, unit: &mut From, _: &mut Context) -> Result<To> {
        Ok(self.0(unit))
    }
}

struct Allocate;

impl Transform for Allocate {
    type Unit = Machine;
    fn run(&self, machine: &mut Machine, _: &mut Context) -> Result<bool> {
        for [_, to, from, _] in &mut machine.1 {
            (*to, *from) = (*to % 16, *from % 16);
        }
        Ok(true)
    }
}

/// Compiles `bodies`, and gives a checksum of the code.
pub fn compile(bodies: Vec<Body>, is_whole: bool) -> Result<u64> {
    let functions = bodies
        .into_iter()
        .zip(0..)
        .map(|(body, id)| Function(id, body));
    let mut manager = Manager::new(Source(functions.collect()));
    let lowerings = match is_whole {
        true => [
            Definition::lowering(
                "select",
                Lower(|all: &mut Source| MachineModule(all.0.iter_mut().map(select).collect())),
            ),
            Definition::lowering(
                "encode",
                Lower(|all: &mut MachineModule| Image(all.0.iter_mut().map(encode).collect())),
            ),
        ],
        false => [
            Definition::parallel_lowering("select", Lower(select)),
            Definition::parallel_lowering("encode", Lower(encode)),
        ],
    };
    lowerings
        .into_iter()
        .try_for_each(|lowering| manager.add(lowering))?;
    manager.add(Definition::transform("allocate", Allocate))?;
    manager.run("select,allocate,encode")?;
    let whole = manager
        .root::<Image>()
        .into_iter()
        .flat_map(|image| &image.0);
    let code = whole.chain(manager.lowered::<Code>().into_iter().map(|(_, code)| code));
    let bytes = code.flat_map(|code| &code.0);
    Ok(bytes.fold(0, |sum: u64, &byte| {
        sum.wrapping_mul(31).wrapping_add(byte.into())
    }))
}

//! The modules and functions of `walrus` as units.

mod saved;

use std::borrow::Cow;

use passdag::{Children, Error, Result, Unit, UnitId};
use walrus::ir::{Instr, InstrSeq, InstrSeqId, InstrSeqType, Visitor, dfs_in_order};
use walrus::{FunctionId, FunctionKind, LocalFunction, LocalId, ValType};

pub use saved::spell;

/// A whole WebAssembly module.
pub struct Module {
    pub wasm: walrus::Module,
    /// Locals that any function may start to use. `walrus` keeps all locals in the module, so a
    /// pass over one function cannot add one. A function has its own copy of each that it uses.
    pub spare_locals: Vec<LocalId>,
}

/// How many spare locals there are of each type of number.
const SPARE_LOCALS: usize = 64;

passdag::newtype! {
    /// A function that has a body.
    pub struct Function(pub walrus::Function);
}

impl Unit for Module {
    const KIND: &str = "module";

    fn children() -> Option<Children<Self>> {
        let functions = Children::parallel(|module: &mut Self| {
            let defined = module.wasm.funcs.iter_mut().filter(|f| has_body(f));
            defined.map(Function::from_mut).collect()
        });
        Some(functions.referring(|function: &Function| function.callees().map(id_of).collect()))
    }

    fn print(&self) -> Option<String> {
        let globals = self.wasm.globals.iter();
        let globals = globals.map(|g| Some(format!("global {}: {:?}\n", g.id().index(), g.kind)));
        globals.chain(self.functions().map(Unit::print)).collect()
    }
}

impl Unit for Function {
    const KIND: &str = "function";

    fn name(&self) -> Cow<'_, str> {
        match &self.0.name {
            Some(name) => name.into(),
            None => self.id().to_string().into(),
        }
    }

    // Names are optional in WebAssembly, and two functions may have the same one.
    fn id(&self) -> u64 {
        self.0.id().index() as u64
    }

    fn print(&self) -> Option<String> {
        let mut text = format!("function {}\n", self.name());
        for sequence in self.sequences() {
            text += &format!("  sequence {}:\n", sequence.index());
            for (instruction, _) in self.body().block(sequence).iter() {
                text += &format!("    {instruction:?}\n");
            }
        }
        Some(text)
    }

    // These two are all that `--incremental` needs.
    fn save(&self) -> Option<Vec<u8>> {
        Some(saved::save(self))
    }

    fn restore(&mut self, saved: &[u8]) -> Result<()> {
        saved::restore(self, saved)
    }
}

impl Module {
    /// Reads and validates the binary form.
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let module = walrus::Module::from_buffer(bytes);
        let mut wasm = module.map_err(|e| Error::new(format!("{e:#}")))?;
        let types = [ValType::I32, ValType::I64, ValType::F32, ValType::F64].repeat(SPARE_LOCALS);
        let spare_locals = types.into_iter().map(|ty| wasm.locals.add(ty)).collect();
        Ok(Self { wasm, spare_locals })
    }

    /// The functions that have a body.
    pub fn functions(&self) -> impl Iterator<Item = &Function> {
        let defined = self.wasm.funcs.iter().filter(|f| has_body(f));
        defined.map(Function::from_ref)
    }
}

impl Function {
    /// Every instruction, at any depth.
    pub fn instructions(&self) -> impl Iterator<Item = &Instr> {
        let sequences = self.sequences().into_iter();
        let located = sequences.flat_map(|id| self.body().block(id).iter());
        located.map(|(instruction, _)| instruction)
    }

    /// The function of each direct call.
    pub fn callees(&self) -> impl Iterator<Item = FunctionId> {
        self.instructions()
            .filter_map(|instruction| match instruction {
                Instr::Call(call) => Some(call.func),
                _ => None,
            })
    }

    /// Rebuilds each sequence, one instruction at a time, and says whether any changed.
    ///
    /// `rule` sees the instructions so far. It may give how many of the last ones to take away,
    /// and what to put there. No branch leads into a sequence, so neighbours always run together.
    pub fn rewrite(&mut self, rule: impl Fn(&[Instr]) -> Option<(usize, Option<Instr>)>) -> bool {
        let mut changed = false;
        for id in self.sequences() {
            let sequence = self.sequence_mut(id);
            let (mut done, mut places) = (Vec::new(), Vec::new());
            for (instruction, place) in sequence.drain(..) {
                done.push(instruction);
                places.push(place);
                while let Some((count, replacement)) = rule(&done) {
                    done.truncate(done.len() - count);
                    done.extend(replacement);
                    places.truncate(done.len());
                    changed = true;
                }
            }
            sequence.extend(done.into_iter().zip(places));
        }
        changed
    }

    /// One of its sequences, to change.
    pub fn sequence_mut(&mut self, id: InstrSeqId) -> &mut InstrSeq {
        self.0.kind.unwrap_local_mut().block_mut(id)
    }

    /// A new, empty sequence, to which no instruction leads yet.
    pub fn add_sequence(&mut self, ty: InstrSeqType) -> InstrSeqId {
        let builder = self.0.kind.unwrap_local_mut().builder_mut();
        builder.dangling_instr_seq(ty).id()
    }

    /// Its parameters and its code.
    pub fn body(&self) -> &LocalFunction {
        self.0.kind.unwrap_local()
    }

    /// The body, and each block, loop and arm in it.
    pub fn sequences(&self) -> Vec<InstrSeqId> {
        struct Collect(Vec<InstrSeqId>);
        impl<'a> Visitor<'a> for Collect {
            fn start_instr_seq(&mut self, sequence: &'a InstrSeq) {
                self.0.push(sequence.id());
            }
        }
        let mut found = Collect(Vec::new());
        dfs_in_order(&mut found, self.body(), self.body().entry_block());
        found.0
    }
}

/// The identity of the unit for `function`.
pub fn id_of(function: FunctionId) -> UnitId {
    (function.index() as u64).into()
}

fn has_body(function: &walrus::Function) -> bool {
    matches!(function.kind, FunctionKind::Local(_))
}

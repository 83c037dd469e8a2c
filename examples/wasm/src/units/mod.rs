//! The modules and functions of `walrus` as units.

mod saved;

use std::borrow::Cow;

use passdag::{Children, Error, Result, Unit};
use walrus::ir::{Instr, InstrSeq, InstrSeqId, Visitor, dfs_in_order};
use walrus::{FunctionKind, LocalFunction};

pub use saved::spell;

/// A whole WebAssembly module.
pub struct Module(pub walrus::Module);

passdag::newtype! {
    /// A function that has a body.
    pub struct Function(pub walrus::Function);
}

impl Unit for Module {
    const KIND: &str = "module";

    fn children() -> Option<Children<Self>> {
        Some(Children::parallel(|module: &mut Self| {
            let defined = module.0.funcs.iter_mut().filter(|f| has_body(f));
            defined.map(Function::from_mut).collect()
        }))
    }

    fn print(&self) -> Option<String> {
        let globals = self.0.globals.iter();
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
        Ok(Self(module.map_err(|e| Error::new(format!("{e:#}")))?))
    }

    /// The functions that have a body.
    pub fn functions(&self) -> impl Iterator<Item = &Function> {
        let defined = self.0.funcs.iter().filter(|f| has_body(f));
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

    /// Rebuilds each sequence, one instruction at a time, and says whether any changed.
    ///
    /// `rule` sees the instructions so far. It may give how many of the last ones to take away,
    /// and what to put there. No branch leads into a sequence, so neighbours always run together.
    pub fn rewrite(&mut self, rule: impl Fn(&[Instr]) -> Option<(usize, Option<Instr>)>) -> bool {
        let mut changed = false;
        for id in self.sequences() {
            let sequence = self.0.kind.unwrap_local_mut().block_mut(id);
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

    fn body(&self) -> &LocalFunction {
        self.0.kind.unwrap_local()
    }

    /// The body, and each block, loop and arm in it.
    fn sequences(&self) -> Vec<InstrSeqId> {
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

fn has_body(function: &walrus::Function) -> bool {
    matches!(function.kind, FunctionKind::Local(_))
}

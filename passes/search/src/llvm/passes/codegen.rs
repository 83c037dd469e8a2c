//! `codegen<name=value;...>` sets options of LLVM's code generator for this module.
//!
//! The options choose among correct code sequences, such as how blocks are laid out, and change no
//! ABI. One that the user has set with `-mllvm` or `--llvm-option` keeps that value.

use passdag::{Context, Params, Result, Transform, register};
use passdag_llvm::Module;

struct Codegen(String);
register!(transform Codegen, "codegen", "Sets options of the code generator, as in codegen<disable-lsr=true>", new: Codegen::new);

impl Codegen {
    fn new(params: &mut Params) -> Result<Self> {
        let settings = params
            .pairs()
            .into_iter()
            .map(|(name, value)| format!("{name}={value}"));
        Ok(Self(Vec::from_iter(settings).join(";")))
    }
}

impl Transform for Codegen {
    type Unit = Module;

    fn run(&self, module: &mut Module, _: &mut Context) -> Result<bool> {
        module.set_codegen_options(&self.0)?;
        Ok(true)
    }
}

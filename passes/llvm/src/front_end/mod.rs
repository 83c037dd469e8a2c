//! The way from a file to a verified module: `clang <- parse-ir <- verify-input <- check-optnone`.

mod clang;
mod flags;
mod source;

use passdag::{Context, Deps, Lowering, Result, Transform, register};

use self::source::settings;
pub use self::source::{Language, Settings, Source};
use crate::ir::{IrUnit, Module};
use crate::output::Output;
use crate::relay::forward_warnings;

/// The pipeline that turns a [`Source`] into a [`Module`]. Give it a run of its own, since what
/// `default<O2>` expands to depends on the module's target.
pub const FRONT_END: &str = "check-optnone";

struct ParseIr;
register!(lowering ParseIr, "parse-ir", "Reads LLVM IR, as text or bitcode");

impl Lowering for ParseIr {
    type From = Source;
    type To = Module;

    fn declare(&self, deps: &mut Deps) {
        deps.needs::<clang::Clang>();
    }

    fn run(&self, source: &mut Source, cx: &mut Context) -> Result<Module> {
        // With so little of its signature left, it would pass for an empty module in text.
        if source.language == Language::Bitcode && source.bytes.len() < 4 {
            return Err(format!("{}: the bitcode is empty or truncated", source.name).into());
        }
        let mut target = settings(cx).target.clone();
        // clang was given the triple, and has added what its other flags imply, such as the ABI.
        target.triple.take_if(|_| source.is_compiled);
        let mut module = Module::read(&source.bytes, &source.name, &target)?;
        if let Ok(output) = cx.shared::<Output>() {
            output.prepare(&mut module)?;
        }
        forward_warnings(IrUnit::Module(&module), cx);
        Ok(module)
    }
}

struct VerifyInput;
register!(transform VerifyInput, "verify-input", "Checks that the IR just read is well formed");

impl Transform for VerifyInput {
    type Unit = Module;

    fn declare(&self, deps: &mut Deps) {
        deps.needs::<ParseIr>().required();
    }

    fn run(&self, module: &mut Module, _: &mut Context) -> Result<bool> {
        // Reading has verified it, since no pass may see invalid IR.
        if module.ever_changed() {
            module.verify()?;
        }
        Ok(false)
    }
}

struct CheckOptnone;
register!(transform CheckOptnone, "check-optnone", "Warns of functions that LLVM's passes will skip, or takes their `optnone` off");

impl Transform for CheckOptnone {
    type Unit = Module;

    fn declare(&self, deps: &mut Deps) {
        deps.needs::<VerifyInput>().required();
    }

    fn run(&self, module: &mut Module, cx: &mut Context) -> Result<bool> {
        if settings(cx).ignore_optnone {
            return Ok(module.remove_optnone());
        }
        if let Some(warning) = module.optnone_warning() {
            cx.warn(warning);
        }
        Ok(false)
    }
}

impl Module {
    /// Takes `optnone` off all functions, and says whether any had it.
    pub fn remove_optnone(&mut self) -> bool {
        let marked = self.functions_mut().filter(|each| each.is_optnone());
        marked.map(|function| function.remove_optnone()).count() > 0
    }

    /// A warning that names the functions which passes will skip, if there are any.
    pub fn optnone_warning(&self) -> Option<String> {
        let mut marked = self.functions().iter().filter(|each| each.is_optnone());
        let first = marked.next()?.name();
        let subject = match marked.count() {
            0 => format!("`{first}` is"),
            count => format!("`{first}` and {count} more are"),
        };
        Some(format!(
            "{subject} marked `optnone`, as by `clang -O0`, so most passes skip the code; \
             --ignore-optnone overrides that"
        ))
    }
}

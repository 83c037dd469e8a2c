//! The way from a file to a verified module: `clang <- parse-ir <- verify-input <- check-optnone`.

mod clang;

use std::borrow::Cow;
use std::path::PathBuf;

use passdag::{Context, Deps, Lowering, Result, Transform, Unit, register};

use crate::ir::IrUnit;
use crate::relay::forward_warnings;
use crate::{Module, Target};

/// The pipeline that turns a [`Source`] into a [`Module`]. Give it a run of its own, since what
/// `default<O2>` expands to depends on the module's target.
pub const FRONT_END: &str = "check-optnone";

/// An input that is yet to be read.
#[derive(Clone, Debug)]
pub struct Source {
    name: String,
    language: Language,
    bytes: Vec<u8>,
    path: Option<PathBuf>,
}

/// What a [`Source`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Language {
    /// LLVM IR as text. Bitcode is recognized all the same.
    Text,
    /// LLVM IR as bitcode. Text is recognized all the same.
    Bitcode,
    /// C.
    C,
    /// C that clang or gcc has preprocessed.
    PreprocessedC,
}

/// How the front end reads. [Share](passdag::Manager::share) it with the manager; the default is
/// used otherwise.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Settings {
    /// What to compile for.
    pub target: Target,
    /// The compiler of C, in place of `clang-22`.
    pub clang: Option<PathBuf>,
    /// Arguments for it, which override the default `-O2`.
    pub cflags: Vec<String>,
    /// Whether to take `optnone` off the functions that have it.
    pub ignore_optnone: bool,
}

impl Source {
    /// An input that messages call `name`.
    pub fn new(name: &str, language: Language, bytes: Vec<u8>) -> Self {
        Self {
            name: name.to_owned(),
            language,
            bytes,
            path: None,
        }
    }

    /// Says that the file at `path` holds the same bytes, so that C finds the headers beside it.
    #[must_use]
    pub fn at(self, path: Option<PathBuf>) -> Self {
        Self { path, ..self }
    }
}

impl Unit for Source {
    const KIND: &str = "source";

    fn name(&self) -> Cow<'_, str> {
        self.name.as_str().into()
    }

    fn bytes(&self) -> usize {
        self.bytes.len()
    }
}

fn settings(cx: &Context) -> Cow<'_, Settings> {
    cx.shared().map_or_else(|_| Cow::default(), Cow::Borrowed)
}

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
        let module = Module::read(&source.bytes, &source.name, &settings(cx).target)?;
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
        let mut marked: Vec<_> = module
            .functions_mut()
            .filter(|function| function.is_optnone())
            .collect();
        if settings(cx).ignore_optnone {
            marked
                .iter_mut()
                .for_each(|function| function.remove_optnone());
            return Ok(!marked.is_empty());
        }
        if let Some((first, others)) = marked.split_first() {
            let subject = match others.len() {
                0 => format!("`{}` is", first.name()),
                count => format!("`{}` and {count} more are", first.name()),
            };
            cx.warn(format!(
                "{subject} marked `optnone`, as by `clang -O0`, so most passes skip the code; \
                 --ignore-optnone overrides that"
            ));
        }
        Ok(false)
    }
}

//! The search over GCC's passes. Each candidate is one run of the compiler, with the plugin.

mod climb;
mod edits;
mod orders;
mod symbols;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, OnceLock};

use passdag::Result;
use passdag::driver::{Driver, Options};
use passdag::workers::Limit;
use xxhash_rust::xxh3::xxh3_64;

use crate::build::{Build, without_outputs};
use crate::flags::{Flags, usage};
use crate::job::{Compiled, Job, Measure, Outcome, fingerprint};
use crate::judge::ObjectStore;
use crate::pool::Evaluator;
use crate::process::{self, shell_words};
use crate::session::Model;
use crate::sizes;
use crate::strategy::Setup;
use symbols::Symbols;

pub use orders::{GccOrders, GccSection, OpenGcc};

#[derive(Clone)]
struct Gcc {
    compiler: Arc<dyn GccOrders>,
    /// For each input, all arguments but the output.
    compilations: Vec<Vec<OsString>>,
    store: ObjectStore,
    /// For each compilation, the size and the symbols of the first result, which is the baseline's.
    baselines: Arc<[OnceLock<(u64, Symbols)>]>,
}

pub(crate) fn set_up(
    driver: &Driver,
    options: &Options,
    flags: &Flags,
    store: ObjectStore,
    open: OpenGcc,
) -> Result<Setup> {
    let llvm = driver.arguments_of("llvm", options).into_iter();
    let mut llvm = llvm.chain(flags.extra_passes.first().map(|_| "--try".into()));
    if let Some(flag) = llvm.find(|flag| !flag.to_string_lossy().starts_with("--cflags=")) {
        let flag = flag.display();
        return Err(usage(format!(
            "{flag} is for LLVM; give gcc its flags with --cflags"
        )));
    }
    let (cc, mut arguments) = match flags.command.split_first() {
        Some((program, arguments)) => (Path::new(program), without_outputs(arguments)?),
        None => (&*flags.cc, vec![OsString::from("-Os")]),
    };
    for text in options.values::<String>("cflags") {
        let unclosed = || usage(format!("--cflags has an unclosed quote: {text}"));
        arguments.extend(
            shlex::split(text)
                .ok_or_else(unclosed)?
                .into_iter()
                .map(Into::into),
        );
    }
    if arguments
        .iter()
        .any(|word| word.to_string_lossy().starts_with("-flto"))
    {
        return Err(usage(
            "with -flto an object holds no code to measure; leave it out",
        ));
    }
    let compilation =
        |input: &PathBuf| Ok([&arguments[..], &["-c".into(), source(input)?.into()]].concat());
    let mut compilations: Vec<_> = flags
        .inputs
        .iter()
        .map(compilation)
        .collect::<Result<_>>()?;
    compilations.extend(flags.inputs.is_empty().then(|| arguments.clone()));
    let compiler: Arc<dyn GccOrders> = open(cc.as_os_str())?.into();

    // The preprocessor's output stands for the headers.
    let mut hashes = Vec::new();
    for words in compilations.iter().chain([&vec!["--version".into()]]) {
        hashes.push(xxh3_64(
            &Command::new(cc).arg("-E").args(words).output()?.stdout,
        ));
    }
    let mut own: Vec<OsString> = vec!["--cc".into(), cc.into(), "--".into()];
    own.drain(..if cc == "gcc" { 2 } else { 0 });
    let builds = match flags.command.get(1..) {
        Some(command) => vec![Build::of_command("gcc --order ", &own, command)?],
        None => Vec::from_iter(
            compilations
                .iter()
                .map(|words| Build::new("gcc --order ", [&own[..], words].concat())),
        ),
    };
    let gcc = Gcc {
        compiler: compiler.clone(),
        baselines: compilations.iter().map(|_| OnceLock::new()).collect(),
        compilations,
        store,
    };
    let recorded = passdag_orders::Flags::new(&arguments);
    Ok(Setup {
        baseline: compiler.write(&[]),
        baseline_name: format!("gcc -{}", recorded.level().unwrap_or("O0")),
        model: Model::None,
        flags: recorded,
        strategy: Box::new(climb::Climb::new(flags, edits::Editor::new(compiler))),
        salt: fingerprint(&(hashes, shell_words(&arguments))),
        builds,
        evaluators: Vec::from_iter((0..flags.jobs()).map(|_| Box::new(gcc.clone()) as _)),
    })
}

/// `input` as gcc takes it for a source file.
fn source(input: &Path) -> Result<PathBuf> {
    if input
        .extension()
        .is_some_and(|kind| kind == "ll" || kind == "bc")
    {
        let input = input.display();
        return Err(usage(format!(
            "gcc cannot read `{input}`, which is LLVM IR"
        )));
    }
    Ok(match input.to_string_lossy().starts_with(['-', '@']) {
        true => Path::new(".").join(input),
        false => input.into(),
    })
}

impl Evaluator for Gcc {
    fn evaluate(&mut self, job: &Job, limit: Limit<'_>) -> Result<Outcome> {
        let order = job.order();
        let mut measure = Measure::default();
        for (arguments, baseline) in self.compilations.iter().zip(&*self.baselines) {
            // A compiler that is killed leaves its temporary files here too.
            let folder = tempfile::tempdir()?;
            let object = folder.path().join("out.o");
            let mut command = match self.compiler.command(&order) {
                Ok(command) => command,
                Err(error) => return Ok(Outcome::Failed(error.to_string())),
            };
            command
                .args(arguments)
                .arg("-o")
                .arg(&object)
                .env("TMPDIR", folder.path());
            if let Err(why) = process::run(&mut command, limit)? {
                return Ok(Outcome::Failed(why));
            }
            let bytes = std::fs::read(&object)
                .map_err(|_| format!("gcc {} writes no object", shell_words(arguments)))?;
            let compiled = Compiled::of(&bytes, 0)?;
            self.store.put(&compiled, &bytes)?;
            measure.objects.push(compiled);
            let (size, symbols) = baseline.get_or_init(|| (compiled.size, Symbols::of(&bytes)));
            let lost = symbols.lost_in(&Symbols::of(&bytes), size.saturating_sub(compiled.size));
            measure.lost = measure.lost.or(lost);
            for (name, size) in sizes::of_functions(&bytes).unwrap_or_default() {
                *measure.functions.entry(name).or_default() += size;
            }
        }
        Ok(Outcome::Measured(measure))
    }
}

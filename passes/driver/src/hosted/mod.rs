//! The side of `passdag cc` that runs inside clang or lld: one job's passes, with the driver's tools.

pub(crate) mod source;

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Once;

use passdag::driver::{Input, Options, Program, Progress, Session, Tools, clap, write_output};
use passdag::{Element, Manager, Result};
use passdag_cc::{Flags, Handover, Purpose};
use passdag_llvm::takeover::{Choice, Declined, Job, Stage, Successor};
use passdag_llvm::{Module, Settings};

pub(crate) struct Plugin;

impl Successor for Plugin {
    fn run(job: &Job, module: Module) -> bool {
        passdag::driver::guard(|| run(job, module)) == ExitCode::SUCCESS
    }

    fn decline(work: Declined) {
        // A ThinLTO link asks once for each of its modules.
        static NOTED: Once = Once::new();
        let work = match work {
            Declined::FatObject => "the last passes of a fat LTO object's machine code",
            Declined::CustomPipeline => "a link whose passes are not lld's standard ones",
            _ => "the modules of this link that were compiled with -flto=thin",
        };
        if let Ok(handover) = Handover::receive() {
            NOTED.call_once(|| handover.note_no_effect(work));
        }
    }
}

fn run(job: &Job, module: Module) -> Result<ExitCode> {
    let handover = Handover::receive()?;
    if handover.purpose == Purpose::Trial {
        return Ok(ExitCode::SUCCESS);
    }
    forget_plugin(job, &handover);
    if handover.purpose != Purpose::Build || !handover.given.is_empty() {
        return run_with_tools(job, module, &handover);
    }
    // With no flag of ours, a crash is clang's own, and clang reports it as it always does.
    let passes = job.passes(&module, Choice::OwnUnwatched)?;
    let mut manager = Manager::new(module);
    manager.run(passes.pipeline)?;
    manager.finish().map(|()| ExitCode::SUCCESS)
}

fn run_with_tools(job: &Job, mut module: Module, handover: &Handover) -> Result<ExitCode> {
    let product = product(job, handover);
    let command = passdag_cc::flags(clap::Command::new("cc"));
    let is_given = |name| handover.given.iter().any(|given| given == name);
    // Copying the module for a reproducer would be a large part of a rebuild's time.
    let is_hurried = is_given("--incremental") && !is_given("--reproducer");
    let words = ["cc"]
        .into_iter()
        .chain(is_hurried.then_some("--no-reproducer"))
        .chain(handover.flags.iter().map(|flag| &**flag));
    let options = Options::from_arguments(command, words)?;
    let (mut flags, mut tools): (Flags, Tools) = (options.parse()?, options.parse()?);
    for file in tools.files_mut() {
        *file = handover.side_file(file, &product);
    }
    tools.check_files([&*product])?;
    tools.join_bisection(&product, job.stage() == Stage::Link)?;
    match handover.purpose {
        Purpose::Build => tools.join_build(&product),
        Purpose::Ir => job.tolerate_assembly_errors(),
        _ => {}
    }
    job.catch_fatal_errors();

    let source = PathBuf::from(OsString::from_vec(job.source()));
    let folder = options
        .value::<PathBuf>("orders")
        .filter(|_| job.stage() == Stage::Compile);
    let order = folder.and_then(|folder| passdag_orders::find(folder, &source));
    flags
        .passes
        .extend(order.map(|order| format!("@{}", order.display())));
    let asked = passdag::driver::read_passes(&flags.passes)?;
    let choice = match handover.purpose {
        Purpose::Ir => Choice::InsteadForIr(&asked),
        Purpose::Code => Choice::Instead(&asked),
        // Under `-flto`, the user's passes are the link's.
        _ if flags.passes.is_empty() || job.stage() == Stage::PreLink => Choice::Own,
        _ => Choice::Instead(&asked),
    };
    let optimizes = |pass: &Element| !pass.to_string().eq_ignore_ascii_case("default<O0>");
    let has_passes = asked.iter().any(optimizes) && !matches!(choice, Choice::Own);
    if flags.ignore_optnone {
        module.remove_optnone();
    } else if let Some(warning) = module.optnone_warning().filter(|_| has_passes) {
        // At other levels, only the functions that the source marks are skipped, as it asks.
        if job.level() == "O0" || handover.purpose != Purpose::Build {
            eprintln!("warning: {warning}");
        }
    }
    if let Some(level) = flags.codegen_level {
        job.set_codegen_level(level);
    }

    let settings = vectorizer_flags(job, &module);
    if tools.is_incremental() {
        job.set_incremental();
    }
    let mut passes = job.passes(&module, choice)?;
    if !flags.load_pass_plugin.is_empty() && matches!(choice, Choice::Own) {
        // A plugin's passes may have no names, but they join this pipeline again in a replay.
        passes.text = format!("default<{}>", job.level());
    }
    let name = module.name();
    let mut manager = Manager::new(module);
    manager.share(options.clone());
    manager.share(settings);

    if flags.print_pipeline {
        let line = format!("{}\n", passes.text);
        match handover.writes_to_stdout {
            true => eprint!("{line}"),
            false => write_output("-", line)?,
        }
    }
    let snapshot = match options.is_set("no_reproducer") {
        true => Vec::new(),
        false => job.snapshot(),
    };
    let family = crate::llvm::family();
    let program = Program::new("passdag", env!("CARGO_PKG_VERSION"), &handover.program);
    // SAFETY: The session runs on this thread alone.
    let abandon = || unsafe { Job::abandon() };
    let input = Input::new(&name, "bc", snapshot);
    let mut session = Session::new(&tools, passes.pipeline, &mut manager)?
        .with_reproducer(&program, &family, &passes.text, &input, &options)?
        .after_crash(&abandon);
    drop(input);
    if handover.purpose != Purpose::Build && !handover.writes_to_stdout {
        session = session.printing_to_output();
    }
    // The jobs of a parallel build would overwrite each other's line.
    let progress = (handover.purpose != Purpose::Build).then(|| Progress::of(&mut manager));
    let ran = session.run(&mut manager);
    drop(progress);
    match ran {
        Ok(None) => Ok(ExitCode::SUCCESS),
        Ok(Some(_)) => Err("clang writes the output, so `-p` can hold no pass that writes".into()),
        Err(error) => Ok(session.complain(&error)),
    }
}

/// The file that the job's work ends up in.
fn product(job: &Job, handover: &Handover) -> PathBuf {
    let source = PathBuf::from(OsString::from_vec(job.source()));
    let mut product = handover.product((job.stage() != Stage::Link).then_some(&source));
    let device = job.device();
    if !device.is_empty() {
        product.as_mut_os_string().push(format!("-{device}"));
    }
    product
}

/// Keeps the arguments that load the plugin out of an object that records its command line.
fn forget_plugin(job: &Job, handover: &Handover) {
    for pair in handover.added.chunks_exact(2) {
        let (carrier, flag) = (pair[0].as_encoded_bytes(), pair[1].as_encoded_bytes());
        // The driver's line escapes spaces. CodeView holds the line of `clang -cc1`, in quotes.
        let escaped = |special: &[u8]| {
            let escape = |byte| special.contains(byte).then_some(b'\\');
            Vec::from_iter(
                flag.iter()
                    .flat_map(|byte| escape(byte).into_iter().chain([*byte])),
            )
        };
        job.forget_words(&[b" ", carrier, b" ", &escaped(b" \\")].concat());
        job.forget_words(&[b" \"", &*escaped(b"\"\\$"), b"\""].concat());
    }
}

/// Settings with the flags by which the user has turned clang's vectorizers off, for `vectorize` to obey.
fn vectorizer_flags(job: &Job, module: &Module) -> Settings {
    let mut settings = Settings::default();
    // At the other levels they are off without any flag.
    if ["O2", "O3", "Os"].contains(&&*job.level())
        && let Some(function) = module.functions().first()
    {
        let (loops, slp) = passdag_llvm::trial::host_vectorizers(function);
        let flags = [(loops, "-fno-vectorize"), (slp, "-fno-slp-vectorize")];
        let given = flags.into_iter().filter(|&(is_on, _)| !is_on);
        settings.cflags.extend(given.map(|(_, flag)| flag.into()));
    }
    settings
}

//! The main command: reads an input, runs passes on it and writes the result.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use crate::driver::console::Printing;
use crate::driver::delegate::Compilation;
use crate::driver::error::usage;
use crate::driver::input::Input;
use crate::driver::options::Options;
use crate::driver::output::{check_writable, is_standard_output, write_output};
use crate::driver::reproducer::Subject;
use crate::driver::request::{Choice, Request};
use crate::driver::session::{Session, Tools};
use crate::driver::{Driver, cli};
use crate::{Manager, Result, suggestion};

#[derive(clap::Args)]
pub(in crate::driver) struct Flags {
    /// The file to compile; - is standard input
    #[arg(required_unless_present = "print_pipeline")]
    input: Option<PathBuf>,
    /// Where to write the result; its extension picks the form [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    #[command(flatten)]
    choice: Choice,
    /// Print the pipeline with its nesting written out, and stop
    #[arg(long)]
    print_pipeline: bool,
    #[command(flatten)]
    tools: Tools,
}

pub(in crate::driver) fn main(driver: &Driver, options: &Options) -> Result<ExitCode> {
    compile(driver, options, None)
}

/// Does what `options` say, to `given` or else to the input that they name.
pub(super) fn compile(
    driver: &Driver,
    options: &Options,
    given: Option<Input>,
) -> Result<ExitCode> {
    let mut flags: Flags = options.parse()?;
    flags.tools.settings.diagnostics.choose();
    if let Some(product) = &flags.output {
        flags.tools.join_bisection(product, false)?;
    }
    let output = flags.output.as_deref();
    let Some(path) = &flags.input else {
        let (request, planner) =
            Request::without_input(driver.families(), &flags.choice, output, options)?;
        return print_pipeline(&request, &flags, planner);
    };
    refuse_misspelled_command(driver, path)?;
    let (family, kind) = driver.family_for(flags.choice.from.as_deref(), Some(path))?;
    let mut planner = family.planner(options)?;
    let request = Request::new(family, &flags.choice, output)?;
    request.check(&mut planner)?;
    // A replay repeats the fault in this process.
    let delegate = family.delegate.as_ref().filter(|_| given.is_none());
    let read = || given.map_or_else(|| Input::read(path, kind), Ok);
    if flags.print_pipeline {
        // What a pipeline expands to can depend on the input.
        return print_pipeline(&request, &flags, family.open(read()?, options)?);
    }

    let session = Session::for_request(&flags.tools, &request, &mut planner)?;
    let output = output.unwrap_or(Path::new("-"));
    let session = session.printing(check_output(&request, output)?);
    let main_files = [path.as_path(), output].into_iter();
    (flags.tools).check_files(main_files.chain(flags.choice.lists()))?;
    let input = read()?;
    let compilation = Compilation {
        input: &input,
        passes: &request.passes,
        form: request.form.map_or("", |form| &form.name),
        output,
    };
    if let Some(delegate) = delegate
        && let Some(status) = delegate(&compilation, options)?
    {
        return Ok(status);
    }
    let session = session.recording(&Subject {
        program: &driver.program(),
        request: &request,
        input: &input,
        options,
    })?;
    let (manager, emitted) = match session.open_and_run(|| family.read(input, options)) {
        Ok(done) => done,
        Err(error) => return Ok(session.complain(&error)),
    };
    if output != "/dev/null" {
        write_output(output, request.product(&manager, emitted)?)?;
    }
    Ok(ExitCode::SUCCESS)
}

/// A first word that is no command is taken for the input.
fn refuse_misspelled_command(driver: &Driver, input: &Path) -> Result<()> {
    let is_word = |text: &&str| text.chars().all(char::is_alphabetic) && !input.exists();
    let Some(word) = input.to_str().filter(is_word) else {
        return Ok(());
    };
    let command = cli::command(driver);
    if command.find_subcommand(word).is_some() {
        return Err(usage(format!(
            "the command `{word}` must come before its flags"
        )));
    }
    match suggestion(word, command.get_subcommands().map(|each| each.get_name())) {
        hint if hint.is_empty() => Ok(()),
        hint => Err(usage(format!(
            "`{word}` is neither a file nor a command{hint}"
        ))),
    }
}

fn print_pipeline(request: &Request<'_>, flags: &Flags, mut manager: Manager) -> Result<ExitCode> {
    manager.set_shuffle(flags.tools.settings.shuffle);
    let text = manager.plan(request.asked())?.text;
    write_output("-", text + "\n").map(|()| ExitCode::SUCCESS)
}

/// Refuses an output that cannot be written, and says where printed text then goes.
fn check_output(request: &Request<'_>, output: &Path) -> Result<Printing> {
    if !is_standard_output(output) {
        return check_writable(output).map(|()| Printing::ToOutput);
    }
    match request.form {
        Some(form) if form.binary && std::io::stdout().is_terminal() => Err(usage(format!(
            "`.{}` is not text; name a file with -o, or redirect the output",
            form.name
        ))),
        _ => Ok(Printing::ToError),
    }
}

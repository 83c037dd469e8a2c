//! `passdag cc`: starts clang with passdag as its pass manager.
//!
//! The process becomes clang, with a few more arguments that load the program as a plugin. So
//! signals, diagnostics and the exit status are clang's own. This crate does not link LLVM, since
//! loading it takes a third as long as compiling a small file.

mod arguments;
mod compiler;
mod flags;
mod handover;
mod launch;
mod library;
mod orders;
mod oversee;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::ExitCode;

use clap::Command;
use passdag::Result;
use passdag::driver::{Options, read_passes};

pub use compiler::Compiler;
pub use flags::{Flags, flags, remarks_pattern};
pub use handover::{Handover, Purpose};
pub use launch::Launch;
pub use library::Library;

/// The subcommand `cc`.
pub fn command() -> Command {
    let compiler = clap::Arg::new("compiler")
        .value_name("COMPILER")
        .help("clang-22 or clang++-22, and its arguments")
        .value_parser(clap::value_parser!(OsString))
        .num_args(1..)
        .last(true)
        .required(true);
    flags(Command::new("cc").arg(compiler))
        .about("Run a command of clang with its passes under this manager")
        .override_usage("passdag cc [OPTIONS] -- <COMPILER> [ARGUMENT]...")
        .after_help(
            "Each object gets files of its own: for util.o, `--events run.jsonl` writes \
             run.util.o.jsonl.",
        )
        .args_override_self(true)
}

/// Runs the subcommand `cc`. If clang does all the work in one process, this one becomes it.
pub fn run(options: &Options) -> Result<ExitCode> {
    let words: Vec<OsString> = options.values("compiler").cloned().collect();
    let (compiler, arguments) = Compiler::find(&words)?;
    let mut launch = Launch::new(compiler, arguments.to_vec(), options);
    let Flags { passes, .. } = options.parse()?;
    let folder = options.value::<std::path::PathBuf>("orders");
    orders::check(&passes, folder.map(|folder| &**folder), arguments)?;
    if !passes.is_empty() {
        launch.set_passes(&read_passes(&passes)?);
    }
    let starts_programs = arguments::Summary::of(arguments).starts_programs();
    let mut command = launch.command()?;
    let ended = match starts_programs {
        true => oversee::run(&mut command),
        false => Err(command.exec()),
    };
    ended.map_err(|error| {
        format!("cannot run `{}`: {error}", command.get_program().display()).into()
    })
}

/// What the launcher makes of a response file's text. The files that it names are not read.
#[cfg(fuzzing)]
#[doc(hidden)]
pub fn describe_response_file(bytes: &[u8]) -> (Vec<OsString>, String) {
    let words = arguments::split(bytes);
    let mut own = words.clone();
    own.retain(|word| !word.as_encoded_bytes().starts_with(b"@"));
    (words, format!("{:?}", arguments::Summary::of(&own)))
}

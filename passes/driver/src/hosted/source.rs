//! Has clang compile a source file that plain `passdag` was given, in the way of `passdag cc`.
//!
//! Only clang knows all that its flags ask of passes and of code generation.

use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus, Stdio};

use passdag::driver::{Compilation, Input, Options, write_output};
use passdag::{Element, Result};
use passdag_cc::{Compiler, Launch, Purpose};

/// Does the compilation in clang, or gives `None` if it is to be done in this process.
pub(crate) fn delegate(job: &Compilation<'_>, options: &Options) -> Result<Option<ExitCode>> {
    let source = crate::llvm::source(job.input.clone());
    let settings = crate::llvm::settings(options)?;
    let Some(arguments) = source.clang_arguments(&settings) else {
        return Ok(None);
    };
    let (purpose, action): (_, &[_]) = match job.form {
        "o" => (Purpose::Code, &["-c"]),
        "s" => (Purpose::Code, &["-S"]),
        // Without such flags, IR is made as `opt` would make it from the front end's.
        _ if settings.concerns_only_the_front_end() => return Ok(None),
        "ll" => (Purpose::Ir, &["-S", "-emit-llvm"]),
        "bc" => (
            Purpose::Ir,
            &["-c", "-emit-llvm", "-Xclang", "-emit-llvm-uselists"],
        ),
        _ => return Ok(None),
    };
    // Another clang can still serve as a front end.
    let clang = [settings.clang_program().into()];
    let Ok((compiler, _)) = Compiler::find(&clang) else {
        return Ok(None);
    };
    if crate::llvm::has_flag_for_ir(options, purpose == Purpose::Code)
        || !takes_llvm_options(&clang[0], options)
    {
        return Ok(None);
    }
    for conflict in settings.conflicts() {
        eprintln!("warning: {conflict}");
    }

    let is_stdout = job.output == "-" || job.output == "/dev/stdout";
    let output = if is_stdout {
        Path::new("-")
    } else {
        job.output
    };
    let mut words: Vec<OsString> = action.iter().map(Into::into).collect();
    words.extend(["-o".into(), output.into()]);
    words.extend(arguments);
    let mut launch = Launch::new(compiler, words, options);
    launch.set_purpose(purpose);
    let is_no_writer = |pass: &&Element| !pass.name().to_lowercase().starts_with("write-");
    launch.set_passes(&Vec::from_iter(
        job.passes.iter().filter(is_no_writer).cloned(),
    ));

    let old = OldOutput::keep(output).filter(|_| !is_stdout);
    let status = run(launch.command()?, job.input);
    let status = status.map_err(|error| format!("cannot run `{}`: {error}", clang[0].display()))?;
    if let Some(old) = old {
        old.settle(output, status.success())?;
    }
    Ok(Some(ExitCode::from(u8::from(!status.success()))))
}

/// Whether clang knows each `--llvm-option`. Those of `llc`, such as `-code-model`, are not its.
fn takes_llvm_options(clang: &OsString, options: &Options) -> bool {
    let mut given = options.values::<String>("llvm_option").peekable();
    if given.peek().is_none() {
        return true;
    }
    let mut trial = Command::new(clang);
    trial.args(["-fsyntax-only", "-x", "c", "/dev/null"]);
    for plugin in options.values::<PathBuf>("load_pass_plugin") {
        let plugin = std::path::absolute(plugin).unwrap_or_default();
        trial.arg(OsString::from_iter([
            "-fpass-plugin=".as_ref(),
            plugin.as_os_str(),
        ]));
    }
    for option in given {
        trial.args([
            "-mllvm",
            &format!("-{}", option.trim().trim_start_matches('-')),
        ]);
    }
    trial.output().is_ok_and(|tried| tried.status.success())
}

fn run(mut clang: Command, input: &Input) -> io::Result<ExitStatus> {
    // SAFETY: The call is safe between `fork` and `exec`. With it, clang tidies up and ends when
    // any signal has ended this process.
    unsafe {
        clang.pre_exec(|| {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGTERM);
            Ok(())
        });
    }
    if input.path.is_some() {
        return clang.status();
    }
    let mut child = clang.stdin(Stdio::piped()).spawn()?;
    if let Some(mut stdin) = child.stdin.take() {
        // If clang gives up before it has read everything, its status says why.
        stdin.write_all(&input.bytes).ok();
    }
    child.wait()
}

/// An output from an earlier run. clang replaces a link to it, and deletes it after a failure.
///
/// clang must be given the real name all the same, since objects refer to files beside them.
struct OldOutput {
    link: Option<PathBuf>,
    file: Option<(Vec<u8>, fs::Metadata)>,
}

impl OldOutput {
    fn keep(path: &Path) -> Option<Self> {
        let found = fs::metadata(path).ok();
        if found.as_ref().is_some_and(|found| !found.is_file()) {
            return None;
        }
        Some(Self {
            link: fs::read_link(path).ok(),
            file: found.and_then(|found| Some((fs::read(path).ok()?, found))),
        })
    }

    /// Leaves at `path` what [`write_output`] would have left.
    fn settle(self, path: &Path, succeeded: bool) -> Result<()> {
        let failure = |error| format!("cannot write `{}`: {error}", path.display());
        if let Some(target) = self.link.filter(|_| !path.is_symlink()) {
            let new = fs::read(path).ok().filter(|_| succeeded);
            fs::remove_file(path).ok();
            std::os::unix::fs::symlink(target, path).map_err(failure)?;
            return new.map_or(Ok(()), |bytes| write_output(path, bytes));
        }
        let Some((bytes, old)) = self.file else {
            return Ok(());
        };
        if !succeeded {
            write_output(path, bytes)?;
            // Otherwise `make` would take the old output for the result of the new source.
            let dated = fs::File::open(path).and_then(|file| file.set_modified(old.modified()?));
            dated.map_err(failure)?;
        }
        Ok(fs::set_permissions(path, old.permissions()).map_err(failure)?)
    }
}

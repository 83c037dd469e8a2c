//! `passdag search`: sets a search up, runs it, and writes what it has found.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use clap::CommandFactory;
use passdag::Result;
use passdag::driver::{Driver, Input, Options, write_output};
use xxhash_rust::xxh3::xxh3_64;

use crate::failures::Failures;
use crate::flags::{Compiler, Flags, usage};
use crate::gcc::{self, OpenGcc};
use crate::journal::{Journal, Subject};
use crate::judge::Judge;
#[cfg(feature = "llvm")]
use crate::llvm;
use crate::pool::Pool;
use crate::session::Session;
use crate::summary::Summary;
use crate::{job, process};

/// The exit status after Ctrl-C.
const INTERRUPTED: u8 = 130;

/// Adds `search` to `driver`. Add LLVM's family first, since `search` takes its flags.
///
/// `passdag_shuffle::commands` calls this, with its own orders for GCC.
pub fn command(driver: Driver, open_gcc: OpenGcc) -> Driver {
    let run = move |driver: &Driver, options: &Options| main(driver, options, open_gcc);
    driver.subcommand_for("llvm", Flags::command(), run)
}

fn main(driver: &Driver, options: &Options, open_gcc: OpenGcc) -> Result<ExitCode> {
    let (began, flags) = (Instant::now(), options.parse::<Flags>()?);
    #[cfg(feature = "llvm")]
    if let Some(scratch) = std::env::var_os(llvm::WORKER) {
        let store = Judge::new(&flags, Path::new(&scratch)).store();
        return llvm::serve(driver, options, &flags.inputs, &store).map(|()| ExitCode::SUCCESS);
    }
    let subject = subject(&flags)?;
    for path in std::iter::once(&flags.output).chain(&flags.plot) {
        check_output(path, &flags)?;
    }
    let scratch = tempfile::tempdir()?;
    let judge = Judge::new(&flags, scratch.path());
    let mut setup = match flags.compiler {
        Compiler::Gcc => gcc::set_up(driver, options, &flags, judge.store(), open_gcc)?,
        #[cfg(feature = "llvm")]
        Compiler::Llvm => llvm::set_up(driver, options, &flags, scratch.path())?,
        #[cfg(not(feature = "llvm"))]
        Compiler::Llvm => Err("this passdag was built without LLVM; give --compiler gcc")?,
    };
    let journal = Journal::open(flags.state.as_deref(), &subject, began)?;
    setup.evaluators[0].recall(&journal);
    let failures = Failures::new(&flags, &setup.commands)?;

    process::catch_interrupts();
    let pool = Pool::new(journal, std::mem::take(&mut setup.evaluators))?;
    let salt = job::fingerprint(&(setup.salt, env!("CARGO_PKG_VERSION")));
    let mut session = Session::new(pool, judge, failures, &flags, salt);
    let start = match session.start(&setup.start.0, &flags) {
        Err(_) if process::is_interrupted() => return Ok(ExitCode::from(INTERRUPTED)),
        start => start?,
    };
    let mut searched = setup.strategy.search(&mut session, &start);
    let evaluations = session.evaluations;
    session.start_trimming();
    if searched.is_ok() && !flags.no_trim {
        searched = setup.strategy.trim(&mut session);
    }
    let best = searched.and_then(|()| session.finish(&start));
    // What has been found is kept even if the search then failed.
    let found = best.as_ref().ok().or(session.best.as_ref());
    let written = write_output(&flags.output, &found.unwrap_or(&start).order);
    let best = best.and_then(|best| written.map(|()| best))?;

    if let Some(path) = &flags.plot {
        let unit = if session.scores() {
            "score"
        } else {
            "size in bytes"
        };
        write_output(path, session.progress.plot(unit))?;
    }
    let summary = Summary {
        session: &session,
        start,
        best,
        evaluations,
    };
    let text = if flags.json {
        summary.json()
    } else {
        summary.text(&setup, &flags.output)
    };
    write_output(
        if flags.output == Path::new("-") {
            "/dev/stderr"
        } else {
            "-"
        },
        text,
    )?;
    Ok(ExitCode::from(if process::is_interrupted() {
        INTERRUPTED
    } else {
        0
    }))
}

fn subject(flags: &Flags) -> Result<Subject> {
    let hash = |path: &PathBuf| {
        if path == Path::new("-")
            || path
                .metadata()
                .is_ok_and(|is| !is.is_file() && !is.is_dir())
        {
            let path = path.display();
            return Err(usage(format!(
                "`{path}` must be a file, since it is read many times"
            )));
        }
        Ok(xxh3_64(&Input::read(path, "")?.bytes))
    };
    Ok(Subject {
        compiler: flags.compiler.name().into(),
        inputs: flags.inputs.iter().map(hash).collect::<Result<_>>()?,
    })
}

/// Refuses now what would lose an input, or the result of a long search.
fn check_output(path: &Path, flags: &Flags) -> Result<()> {
    let is_same = |input: &PathBuf| input.canonicalize().ok() == path.canonicalize().ok();
    if flags.inputs.iter().any(is_same) {
        return Err(usage(format!(
            "`{}` is an input, and would be overwritten",
            path.display()
        )));
    }
    let probe = match path.metadata() {
        _ if path == Path::new("-") => Ok(()),
        Ok(found) if found.is_dir() => Err(std::io::ErrorKind::IsADirectory),
        Ok(found) if !found.is_file() => Ok(()),
        _ => tempfile::tempfile_in(std::path::absolute(path)?.with_file_name(""))
            .map(drop)
            .map_err(|error| error.kind()),
    };
    Ok(probe.map_err(|cause| format!("cannot write `{}`: {cause}", path.display()))?)
}

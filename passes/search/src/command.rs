//! `passdag search`: sets a search up, runs it, and writes what it has found.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use clap::CommandFactory;
use passdag::Result;
use passdag::driver::{Driver, Input, Options, write_output};
use xxhash_rust::xxh3::xxh3_64;

use crate::build::without_outputs;
use crate::failures::Failures;
use crate::flags::{Compiler, Flags, usage};
use crate::gcc::{self, OpenGcc};
use crate::journal::{Journal, Subject};
use crate::judge::Judge;
#[cfg(feature = "llvm")]
use crate::llvm;
use crate::pool::Pool;
use crate::previous::{self, Previous};
use crate::process::{self, INTERRUPTED_STATUS};
use crate::session::{Best, Session};
use crate::strategy::Setup;
use crate::summary::Summary;
use crate::{job, project};

/// Rises when a result gains a field that a verdict depends on, so that a state's older results are
/// measured again.
const RESULTS_VERSION: u32 = 2;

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
    if std::env::var_os(llvm::WORKER).is_some() {
        return llvm::serve(driver, options).map(|()| ExitCode::SUCCESS);
    }
    let for_inputs = driver
        .arguments_of("llvm", options)
        .into_iter()
        .chain(cflags(options))
        .next();
    if let Some(flag) = for_inputs.filter(|_| flags.inputs.is_empty()) {
        let flag = flag.display();
        return Err(usage(format!(
            "{flag} is for inputs; a command has all its flags in itself"
        )));
    }
    if let Some(database) = &flags.project {
        return project::search(database, &flags);
    }
    let compiler = flags.compiler()?;
    let subject = subject(&flags, compiler)?;
    for path in std::iter::once(&flags.output).chain(&flags.plot) {
        check_output(path, &flags)?;
    }
    let scratch = tempfile::tempdir()?;
    let judge = Judge::new(&flags, scratch.path());
    process::catch_interrupts();
    let setup = match compiler {
        Compiler::Gcc => gcc::set_up(driver, options, &flags, judge.store(), open_gcc),
        #[cfg(feature = "llvm")]
        Compiler::Llvm => llvm::set_up(driver, options, &flags, judge.store(), scratch.path()),
        #[cfg(not(feature = "llvm"))]
        Compiler::Llvm => Err("this passdag was built without LLVM; give --compiler gcc".into()),
    };
    let searched = setup.and_then(|mut setup| {
        let journal = Journal::open(flags.state.as_deref(), &subject, began)?;
        setup.evaluators[0].recall(&journal);
        let failures = Failures::new(&flags, &setup.builds)?;
        let pool = Pool::new(journal, std::mem::take(&mut setup.evaluators))?;
        let salt = job::fingerprint(&(setup.salt, env!("CARGO_PKG_VERSION"), RESULTS_VERSION));
        let mut session = Session::new(pool, judge, failures, &flags, salt, setup.model);
        let baseline = session.start(&setup.baseline, &flags)?;
        Ok((setup, session, baseline))
    });
    match searched {
        // No order has been measured yet, so there is none to write.
        Err(_) if process::was_interrupted() => {}
        Err(error) => return Err(error),
        Ok((setup, session, baseline)) => search(&flags, setup, session, baseline)?,
    }
    Ok(ExitCode::from(if process::was_interrupted() {
        INTERRUPTED_STATUS
    } else {
        0
    }))
}

/// `--cflags`, in a build that has no LLVM family to own that flag.
fn cflags(options: &Options) -> Option<OsString> {
    options.value::<String>("cflags").map(|_| "--cflags".into())
}

/// Searches from a measured baseline, and writes the order, the plot and the summary.
fn search(
    flags: &Flags,
    mut setup: Setup,
    mut session: Session,
    baseline: (Best, Best),
) -> Result<()> {
    let (modelled, start) = baseline;
    let resumed = session.resumed_best();
    // The same repeatable search must give the same order, so it does not build on its own result.
    let identity = job::fingerprint(&(setup.salt, flags.seed, flags.evals));
    let identity = Some(identity).filter(|_| flags.time_limit().is_none());
    let previous = Previous::read(&flags.output, &setup.baseline);
    let previous = previous.filter(|previous| identity.is_none_or(|own| !previous.is_from(own)));
    let mut admit = |order: &str, source: &str| match setup.strategy.objection(order) {
        Some(objection) => {
            eprintln!("warning: {source} {objection}");
            Ok(false)
        }
        None => session.consider(order),
    };
    if let Some(order) = &resumed {
        admit(order, "the best order of the state")?;
    }
    let previous = match previous {
        // A resumed search must take the course that its state has recorded.
        Some(previous) if admit(&previous.order, &format!("`{}`", flags.output.display()))? => {
            Some(previous).filter(|_| resumed.is_none())
        }
        _ => None,
    };
    let resumed_size = session.size_so_far();

    let mut searched = setup
        .strategy
        .search(&mut session, &modelled, previous.as_ref());
    let evaluations = session.evaluations;
    session.start_trimming();
    if searched.is_ok() && !flags.no_trim {
        searched = setup.strategy.trim(&mut session);
    }
    // What has been found is kept even if the search then failed.
    let finished = session.finish(&start);
    let found = finished
        .as_ref()
        .ok()
        .or(session.confirmed.as_ref())
        .unwrap_or(&start);
    let text = if found.order == start.order {
        start.order.clone()
    } else {
        let (before, after) = setup.strategy.notes(&found.order);
        let identity = identity.filter(|_| previous.is_none());
        previous::annotate(
            &found.order,
            identity,
            &(setup.flags.line() + &before),
            &after,
        )
    };
    let written = write_output(&flags.output, text);
    let best = searched
        .and(finished)
        .and_then(|best| written.map(|()| best))?;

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
        resumed_size,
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
    )
}

fn subject(flags: &Flags, compiler: Compiler) -> Result<Subject> {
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
        compiler: compiler.name().into(),
        inputs: inputs(flags).iter().map(hash).collect::<Result<_>>()?,
    })
}

/// The files that are compiled or linked.
fn inputs(flags: &Flags) -> Vec<PathBuf> {
    let arguments = without_outputs(flags.command.get(1..).unwrap_or_default());
    let files = arguments.into_iter().flatten().map(PathBuf::from);
    files
        .filter(|path| path.is_file())
        .chain(flags.inputs.clone())
        .collect()
}

/// Refuses now what would lose an input, or the result of a long search.
fn check_output(path: &Path, flags: &Flags) -> Result<()> {
    let is_same = |input: &PathBuf| input.canonicalize().ok() == path.canonicalize().ok();
    if inputs(flags).iter().any(is_same) {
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

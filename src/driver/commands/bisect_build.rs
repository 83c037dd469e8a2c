//! `bisect` without an input: finds the first bad step among all the jobs of a build.
//!
//! The jobs' steps are numbered one job after another, with links last, so a trial still runs a
//! prefix of them. A job whose limit changes has its file dated back, and the build makes it again.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, UNIX_EPOCH};

use clap::Args;

use super::bisect;
use crate::driver::Driver;
use crate::driver::bisection::{LIMITS, Limits, RECORDS, Record, VARIABLE, take_records};
use crate::driver::console::to_stderr;
use crate::driver::error::{quoted, usage};
use crate::driver::options::{Options, variable_for};
use crate::driver::output::write_output;
use crate::driver::signals::Temporary;
use crate::workers::{Limit, ProcessGroup};
use crate::{Error, Result};

/// The most files that a message lists.
const MAX_NAMED: usize = 5;

/// The flags of `bisect`, whose input may be left out.
pub(super) fn flags(command: clap::Command) -> clap::Command {
    let help = "The file to compile; - is standard input. Without one, TEST is a command that \
                builds with this program and then tests";
    // `mut_arg` would move the input behind the test.
    bisect::Flags::augment_args(command).mut_args(|flag| match flag.get_id() == "input" {
        true => flag.required(false).help(help),
        false => flag,
    })
}

pub(super) fn main(driver: &Driver, options: &Options) -> Result<ExitCode> {
    if options.value::<PathBuf>("input").is_some() {
        return bisect::main(driver, options);
    }
    // A variable that stands for a flag reaches the build's jobs without help.
    if let Some(flag) = options.first_typed_besides("test") {
        return Err(usage(format!(
            "without an input, `bisect` takes no --{flag}; give it to the commands in the build"
        )));
    }
    run(driver, &Vec::from_iter(options.values("test").cloned())).map(|()| ExitCode::SUCCESS)
}

/// Bisects with `command`, which builds and then tests.
fn run(driver: &Driver, command: &[OsString]) -> Result<()> {
    let folder = tempfile::tempdir().map_err(|e| format!("cannot make a temporary folder: {e}"))?;
    let [limits, records] = [LIMITS, RECORDS].map(|name| folder.path().join(name));
    let _temporaries = [folder.path(), &limits, &records].map(Temporary::new);
    File::create(&records).map_err(Error::new)?;
    let mut build = Build {
        command,
        folder: folder.path(),
        limits: Limits::default(),
        products: BTreeSet::new(),
    };
    let answer = build.search(driver);
    // What was made with a limit must not pass for up to date.
    build.products.iter().for_each(|product| date_back(product));
    write_output("-", answer?)
}

struct Build<'a> {
    command: &'a [OsString],
    folder: &'a Path,
    /// Those of the last trial.
    limits: Limits,
    /// The files of all jobs so far.
    products: BTreeSet<String>,
}

struct Trial {
    is_good: bool,
    records: Vec<Record>,
}

impl Build<'_> {
    fn search(&mut self, driver: &Driver) -> Result<String> {
        let unlimited = Limits {
            otherwise: usize::MAX,
            ..Limits::default()
        };
        let Trial { is_good, records } = self.trial(unlimited, "all steps")?;
        if records.is_empty() {
            return Err(
                "the command compiled nothing with this program; clean the build first, \
                        and see that it uses this program"
                    .into(),
            );
        }
        if is_good {
            return Err(
                "the test passes with every pass run, so there is no bad one to find".into(),
            );
        }
        if !self.trial(first_steps(&records, 0), "no step")?.is_good {
            let products = quoted(records.iter().take(MAX_NAMED).map(|job| &*job.product));
            let more = if records.len() > MAX_NAMED {
                " and more"
            } else {
                ""
            };
            return Err(format!(
                "the command fails even with every optional pass skipped, so the fault is in the \
                 sources, the test, a required pass or a file that was not built again; \
                 it built {products}{more}, so clean the build first if there are others"
            )
            .into());
        }
        let total: usize = records.iter().map(|job| job.steps).sum();
        let (mut good, mut bad) = (0, total);
        while bad - good > 1 {
            let middle = good + (bad - good) / 2;
            let title = format!("{middle} of {total} steps");
            match self.trial(first_steps(&records, middle), &title)?.is_good {
                true => good = middle,
                false => bad = middle,
            }
        }

        let unsteady = "the same passes gave a good result and a bad one; the test or a pass is not deterministic";
        let (before, limits) = (first_steps(&records, good), first_steps(&records, bad));
        let grows = |job: &&Record| before.of(&job.product) != limits.of(&job.product);
        let job = records.iter().find(grows).ok_or(unsteady)?;
        let step = limits.of(&job.product);
        date_back(&job.product);
        let last = self.trial(limits, &format!("{bad} of {total} steps"))?;
        let again = last.records.iter().find(|each| each.product == job.product);
        let found = again.and_then(|job| job.last_step.as_ref());
        let (pass, unit) = found.filter(|_| !last.is_good).ok_or(unsteady)?;
        // A job does not say which family it compiled.
        let mut names =
            (driver.families().iter()).flat_map(|family| (family.inspector.names)(unit));
        let unit = names.next().unwrap_or_else(|| unit.clone());
        to_stderr(&format!(
            "note: for that file, --pass-limit {step} gives the first bad result\n"
        ));
        Ok(format!(
            "first bad pass: {pass}\nunit: {unit}\nfile: {}\nstep: {step} of {}\n",
            job.product, job.steps
        ))
    }

    fn trial(&mut self, limits: Limits, title: &str) -> Result<Trial> {
        let is_changed = |product: &&String| self.limits.of(product) != limits.of(product);
        let changed = Vec::from_iter(self.products.iter().filter(is_changed).cloned());
        changed.iter().for_each(|product| date_back(product));
        limits.write(self.folder).map_err(Error::new)?;
        self.limits = limits;

        let is_good = self.build_and_test()?;
        let records = take_records(self.folder).map_err(Error::new)?;
        let made = BTreeSet::from_iter(records.iter().map(|job| job.product.clone()));
        // A build that fails may stop before it comes to some of its jobs.
        let is_complete = is_good || made.is_empty();
        let missed = changed.iter().find(|product| !made.contains(*product));
        if let Some(product) = missed.filter(|_| is_complete) {
            return Err(format!(
                "the command did not make `{product}` again; have it build everything, as `make -B` does"
            )
            .into());
        }
        self.products.extend(made);
        to_stderr(&format!(
            "{title}: {}\n",
            if is_good { "good" } else { "bad" }
        ));
        Ok(Trial { is_good, records })
    }

    fn build_and_test(&self) -> Result<bool> {
        let (program, arguments) = self.command.split_first().expect("it is required");
        let mut command = Command::new(program);
        command.args(arguments).env(VARIABLE, self.folder);
        // To a job that cannot take part, this is a flag to warn of. Any other replaces the value.
        command.env(variable_for("pass-limit"), usize::MAX.to_string());
        // Standard output is for the answer alone.
        command.stdin(Stdio::null()).stdout(std::io::stderr());
        let mut group = ProcessGroup::spawn(&mut command)
            .map_err(|error| format!("cannot run `{}`: {error}", program.display()))?;
        let status = group.wait(Limit::new(Duration::MAX));
        Ok(status.is_ok_and(|status| status.success()))
    }
}

/// The limits with which `jobs` run their first `count` steps in all.
fn first_steps(jobs: &[Record], mut count: usize) -> Limits {
    let mut limits = Limits::default();
    for job in jobs {
        let share = count.min(job.steps);
        limits.by_product.insert(job.product.clone(), share);
        count -= share;
    }
    limits
}

/// Makes a file older than its sources. To `make`, the time zero means that a file is missing.
fn date_back(product: &str) {
    let long_ago = UNIX_EPOCH + Duration::from_secs(1);
    let dated = File::open(product).and_then(|file| file.set_modified(long_ago));
    // A job that failed, or that was one of several in a command, has left no such file.
    dated.ok();
}

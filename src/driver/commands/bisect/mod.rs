//! `bisect`: finds the first step after which a test fails, and the earlier passes that it needs.
//!
//! The steps are the runs that a gate may skip, numbered in order. A trial with the limit N runs
//! the first N and skips the rest, so what it runs is always a prefix of the whole run, completed
//! by the prerequisites and required passes.

mod script;

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::rc::Rc;
use std::time::Duration;

use self::script::{Script, Step};
use crate::driver::Driver;
use crate::driver::console::{self, Printing, to_stderr};
use crate::driver::control::{self, Controls};
use crate::driver::input::Input;
use crate::driver::options::Options;
use crate::driver::output::{check_side_files, write_output};
use crate::driver::reproducer::{self, Recorder, Subject};
use crate::driver::request::{Choice, Request};
use crate::driver::settings::Settings;
use crate::driver::shrink::minimize;
use crate::driver::signals::Temporary;
use crate::workers::{Limit, ProcessGroup};
use crate::{Cause, Error, Instrument, Manager, Pipeline, Result, Role, Site};

/// Find the first pass, and its unit, after which a test fails
#[derive(clap::Args)]
pub(super) struct Flags {
    /// The file to compile; - is standard input
    input: PathBuf,
    /// The test. It gets the path of the result as its last argument, and status 0 is good
    #[arg(last = true, required = true)]
    test: Vec<OsString>,
    /// Stop at the first bad pass, and do not look for the earlier ones that the fault depends on
    #[arg(long)]
    no_dependencies: bool,
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    controls: control::Flags,
    #[command(flatten)]
    reproducer: reproducer::Flags,
}

pub(super) fn main(driver: &Driver, options: &Options) -> Result<ExitCode> {
    let flags: Flags = options.parse()?;
    let (family, kind) = driver.family_for(flags.choice.from.as_deref(), Some(&flags.input))?;
    let mut planner = family.planner(options)?;
    let request = Request::new(family, &flags.choice, None)?;
    planner.plan(request.pipeline()?)?;
    flags
        .controls
        .check(&request.pipeline()?, &request.writers()?, &mut planner)?;
    check_side_files(
        flags.choice.lists().chain([&*flags.input]),
        flags.reproducer.file(),
    )?;
    let input = Input::read(&flags.input, kind)?;

    let folder = tempfile::tempdir().map_err(|e| format!("cannot make a temporary folder: {e}"))?;
    // The IR's own text need not be of the input's kind.
    let own_text = family.forms.iter().find(|form| form.passes.is_empty());
    let extension = request.form.or(own_text).map_or(kind, |form| &form.name);
    let result = folder.path().join(format!("result.{extension}"));
    let _temporaries = [folder.path(), &result].map(Temporary::new);
    let mut search = Search {
        recorder: flags.reproducer.prepare(&Subject {
            program: &driver.program(),
            request: &request,
            input: &input,
            options,
        })?,
        flags,
        options,
        request,
        planner,
        input,
        result: &result,
        hasher: RandomState::new(),
        verdicts: HashMap::new(),
        replayed: None,
    };
    search.run().map(|()| ExitCode::SUCCESS)
}

struct Search<'a> {
    flags: Flags,
    options: &'a Options,
    request: Request<'a>,
    planner: Manager,
    input: Input,
    recorder: Recorder<'a>,
    /// Where the test finds its file.
    result: &'a Path,
    hasher: RandomState,
    /// By the hash of a result, whether it is good. Most steps change nothing.
    verdicts: HashMap<u64, bool>,
    /// If it is set, trials run only its steps.
    replayed: Option<Script>,
}

struct Trial {
    is_good: bool,
    /// Why there was no result to test.
    failure: Option<Error>,
    steps: usize,
    last_step: Option<Step>,
    /// The transforms that ran as prerequisites of that step.
    prerequisites: Vec<Step>,
    script: Script,
}

impl Search<'_> {
    fn run(&mut self) -> Result<()> {
        let limit = self.flags.controls.pass_limit.unwrap_or(usize::MAX);
        let whole = self.trial(limit, None, "all steps")?;
        if whole.is_good {
            return Err(
                "the test passes with every pass run, so there is no bad one to find".into(),
            );
        }
        let none = self.trial(0, None, "no step")?;
        if !none.is_good {
            return Err(none.failure.unwrap_or_else(|| {
                Error::new("the test fails even with every optional pass skipped, so the fault is in the input, the test or a required pass")
            }));
        }
        let total = whole.steps.min(limit);
        let (mut good, mut bad, mut guilty) = (0, total, None);
        while bad - good > 1 {
            let middle = good + (bad - good) / 2;
            match self.trial(middle, None, &format!("{middle} of {total} steps"))? {
                trial if trial.is_good => good = middle,
                trial => (bad, guilty) = (middle, Some(trial)),
            }
        }
        let guilty = match guilty {
            Some(trial) => trial,
            None => self.trial(bad, None, &format!("{bad} of {total} steps"))?,
        };
        let unsteady = "the same passes gave a good result and a bad one; the test or a pass is not deterministic";
        let step = guilty
            .last_step
            .as_ref()
            .filter(|_| !guilty.is_good)
            .ok_or(unsteady)?;
        let prerequisite = self.guilty_prerequisite(bad, &guilty.prerequisites)?;
        let (pass, unit) = prerequisite.unwrap_or(step);
        to_stderr(&format!(
            "note: --pass-limit {bad} gives the first bad result, and --pass-limit {good} the last good one\n"
        ));
        let needed = prerequisite.map_or(String::new(), |_| format!("needed by: {}\n", step.0));
        let unit = self.request.family.inspector.title(unit);
        // This is written now, since a pass may crash in one of the trials that follow.
        write_output(
            "-",
            format!("first bad pass: {pass}\nunit: {unit}\n{needed}step: {bad} of {total}\n"),
        )?;
        if self.flags.no_dependencies {
            return Ok(());
        }
        match self.dependencies(&guilty.script)?.join(", ") {
            none if none.is_empty() => to_stderr("note: the fault depends on no earlier pass\n"),
            passes => write_output("-", format!("depends on: {passes}\n"))?,
        }
        Ok(())
    }

    /// The fewest passes whose steps in `script` must run for its last step to give a bad result.
    fn dependencies(&mut self, script: &Script) -> Result<Vec<String>> {
        let mut tried = HashSet::new();
        minimize(script.earlier_passes(), 1, |candidates| {
            let kept = &candidates[0];
            // Only a list that gave a good result can come again.
            if !tried.insert(kept.clone()) {
                return Ok(None);
            }
            self.replayed = Some(script.keeping(kept));
            let title = match kept.len() {
                0 => "that step after no other pass".into(),
                1..=4 => format!("that step after only {}", kept.join(", ")),
                count => format!("that step after only {count} other passes"),
            };
            Ok((!self.trial(usize::MAX, None, &title)?.is_good).then_some(0))
        })
    }

    /// A prerequisite cannot be skipped, but a run can stop right after it.
    fn guilty_prerequisite<'p>(
        &mut self,
        step: usize,
        all: &'p [Step],
    ) -> Result<Option<&'p Step>> {
        let mut is_good = |count: usize| {
            let title = format!("step {step}, stopped after {count} of its prerequisites");
            self.trial(step, Some(count), &title)
                .map(|trial| trial.is_good)
        };
        // Stopping also leaves out the required passes that follow, which the test may mind.
        if all.is_empty() || !is_good(0)? {
            return Ok(None);
        }
        for (index, prerequisite) in all.iter().enumerate() {
            if !is_good(index + 1)? {
                return Ok(Some(prerequisite));
            }
        }
        Ok(None)
    }

    /// Compiles with a limit, perhaps only up to some prerequisites of the last step, and tests.
    fn trial(&mut self, limit: usize, stop_after: Option<usize>, title: &str) -> Result<Trial> {
        self.flags.controls.pass_limit = Some(limit);
        let controls = self.flags.controls.check(
            &self.request.pipeline()?,
            &self.request.writers()?,
            &mut self.planner,
        )?;
        let prerequisites = Prerequisites {
            controls: controls.clone(),
            limit,
            stop_after,
            seen: Rc::default(),
        };
        let seen = prerequisites.seen.clone();
        let compiled = self
            .recorder
            .guard(|| self.compile(prerequisites), |_| ())?;
        let is_good = match &compiled {
            Ok(result) => self.test(result)?,
            Err(_) => false,
        };
        to_stderr(&match &compiled {
            Ok(_) => format!("{title}: {}\n", if is_good { "good" } else { "bad" }),
            Err(error) => format!("{title}: bad, since {error}\n"),
        });
        let Seen { steps, script, .. } = seen.take();
        Ok(Trial {
            is_good,
            failure: compiled.err(),
            steps: controls.steps(),
            last_step: controls.last_step(),
            prerequisites: steps,
            script,
        })
    }

    /// The outer error is one of the input, and the inner one a bad outcome of the passes.
    fn compile(&self, prerequisites: Prerequisites) -> Result<Result<Vec<u8>>> {
        let (request, controls) = (&self.request, prerequisites.controls.clone());
        let seen = prerequisites.seen.clone();
        let mut manager = request.family.read(self.input.clone(), self.options)?;
        self.flags.settings.apply(&mut manager)?;
        controls.attach(&mut manager, request.family.inspector);
        let (gate, noted, mut replayed) = (controls.clone(), seen.clone(), self.replayed.clone());
        manager.set_gate(move |site| {
            let reason = gate.reason_to_skip(site);
            if reason.is_some() || !gate.is_step(site) {
                return reason.map(String::from);
            }
            noted.borrow_mut().script.add(site);
            let is_left_out = replayed.as_mut().is_some_and(|script| !script.take(site));
            is_left_out.then(|| "left out by bisect".into())
        });
        let is_first = self.verdicts.is_empty();
        let printing = if is_first {
            Printing::ToError
        } else {
            Printing::Nowhere
        };
        let sent = console::attach(&mut manager, printing);
        request.family.run_front_end(&mut manager)?;
        self.recorder.front_end_is_done();
        controls.start(&mut manager)?;
        manager.instrument(prerequisites);
        let mut ran = manager.run(request.pipeline()?);
        if seen.borrow().has_stopped {
            ran = manager.run(Pipeline::from_iter(request.writers()?));
        }
        match ran.and(manager.finish()) {
            Ok(()) => request.product(&manager, sent.take().emitted).map(Ok),
            Err(error) => Ok(Err(error)),
        }
    }

    fn test(&mut self, result: &[u8]) -> Result<bool> {
        let key = self.hasher.hash_one(result);
        if let Some(&is_good) = self.verdicts.get(&key) {
            return Ok(is_good);
        }
        write_output(self.result, result)?;
        let (program, arguments) = self.flags.test.split_first().expect("it is required");
        let mut command = Command::new(program);
        command.args(arguments).arg(self.result);
        // Standard output is for the answer alone.
        command.stdin(Stdio::null()).stdout(std::io::stderr());
        let mut group = ProcessGroup::spawn(&mut command)
            .map_err(|error| format!("cannot run the test `{}`: {error}", program.display()))?;
        let status = group
            .wait(Limit::new(Duration::MAX))
            .unwrap_or_else(|_| group.kill());
        self.verdicts.insert(key, status.success());
        Ok(status.success())
    }
}

/// Lists the transforms that run for the last step's sake, and can stop the run among them.
struct Prerequisites {
    controls: Rc<Controls>,
    limit: usize,
    stop_after: Option<usize>,
    seen: Rc<RefCell<Seen>>,
}

#[derive(Default)]
struct Seen {
    steps: Vec<Step>,
    /// Whether the step's own pass has started.
    is_complete: bool,
    has_stopped: bool,
    script: Script,
}

impl Instrument for Prerequisites {
    fn before(&mut self, site: &Site<'_>) -> Result<()> {
        let mut seen = self.seen.borrow_mut();
        let is_in_last_step = self.limit > 0 && self.controls.steps() == self.limit;
        if !is_in_last_step || seen.is_complete || site.role != Role::Transform {
            return Ok(());
        }
        if self.stop_after == Some(seen.steps.len()) {
            (seen.is_complete, seen.has_stopped) = (true, true);
            return Err("the trial stops here".into());
        }
        match site.cause {
            Cause::NeededBy(_) => seen.steps.push((site.pass.into(), site.unit.name().into())),
            _ => seen.is_complete = true,
        }
        Ok(())
    }
}

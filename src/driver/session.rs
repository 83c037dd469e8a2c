//! Runs one pipeline on one manager with all the driver's tools.
//!
//! This layer reads no input, writes no output and never decides the exit status, so it also works
//! inside another program, such as a compiler that has loaded a plugin.

use std::borrow::BorrowMut;
use std::cell::{OnceCell, RefCell};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::rc::Rc;

use super::bisection::Membership;
use super::console::{self, Printing};
use super::control::{self, Controls};
use super::family::Family;
use super::incremental;
use super::input::Input;
use super::inspector::Inspector;
use super::options::Options;
use super::output::check_side_files;
use super::progress::Progress;
use super::reproducer::{self, Program, Recorder, Subject};
use super::request::Request;
use super::settings::Settings;
use super::signals::write_error;
use super::watch::{self, Watchers};
use crate::{Element, Error, Manager, Pipeline, Result};

/// The flags of the driver's tools, such as `-j`, `--disable`, `--dump-after`, `--events` and
/// `--reproducer`. Flatten them into a command's flags, and give them to a [`Session`].
#[derive(Clone, clap::Args)]
pub struct Tools {
    #[command(flatten)]
    pub(super) settings: Settings,
    #[command(flatten)]
    pub(super) controls: control::Flags,
    #[command(flatten)]
    pub(super) reproducer: reproducer::Flags,
    #[command(flatten)]
    pub(super) watch: watch::Flags,
    #[arg(skip)]
    bisection: Option<Membership>,
    /// The file that the session makes, if it is one job of a build.
    #[arg(skip)]
    product: Option<PathBuf>,
}

impl Tools {
    /// Whether `--incremental` is given. The session then shares a [`Cache`](crate::Cache).
    pub fn is_incremental(&self) -> bool {
        self.settings.incremental
    }

    /// The paths of the files that the tools will write. A build that runs many sessions changes
    /// them here, so that each session has files of its own.
    pub fn files_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        self.watch.files_mut().chain(self.reproducer.file_mut())
    }

    /// Says that the session is the job of a build that makes `product`. A table of timings then
    /// names that file. A pass or a unit that a flag names may belong to another job, so one that
    /// this job never comes to earns no warning.
    pub fn join_build(&mut self, product: &Path) {
        self.product = Some(product.into());
    }

    /// If `bisect` has started the build that this process is part of, takes the limit that it has
    /// set for the job that makes `product`. A link's steps are numbered after all others.
    pub fn join_bisection(&mut self, product: &Path, is_link: bool) -> Result<()> {
        if let Some((membership, limit)) = Membership::find(product, is_link)? {
            (self.bisection, self.controls.pass_limit) = (Some(membership), Some(limit));
        }
        Ok(())
    }

    /// Refuses files of the tools that cannot be written, or that would replace each other or one
    /// of `others`.
    pub fn check_files<'a>(&self, others: impl IntoIterator<Item = &'a Path>) -> Result<()> {
        check_side_files(others, self.watch.files().chain(self.reproducer.file()))
    }
}

/// One run of a pipeline with the driver's tools.
///
/// ```
/// # use passdag::{Manager, Pipeline, Result, Unit};
/// use passdag::driver::clap::{Args, Command};
/// use passdag::driver::{Options, Session, Tools};
/// # struct Program;
/// # impl Unit for Program { const KIND: &str = "program"; }
/// # fn main() -> Result<()> {
/// let command = Tools::augment_args(Command::new("host"));
/// let tools: Tools = Options::from_arguments(command, ["host", "--time-passes"])?.parse()?;
/// let mut manager = Manager::new(Program);
/// Session::new(&tools, Pipeline::parse("")?, &mut manager)?.run(&mut manager)?;
/// # Ok(())
/// # }
/// ```
pub struct Session<'a> {
    tools: &'a Tools,
    pipeline: Pipeline,
    controls: Rc<Controls>,
    /// The family whose front end runs before the pipeline.
    front_end: Option<&'a Family>,
    inspector: Inspector,
    recorder: Option<Recorder<'a>>,
    printing: Printing,
    shows_progress: bool,
    after_crash: Option<&'a dyn Fn()>,
    /// What a failure adds under `--shuffle`. A crash could not work it out any more.
    order_note: OnceCell<String>,
}

impl<'a> Session<'a> {
    /// Refuses a pass that a flag names and that does not exist. `planner` may be the manager that
    /// will run the pipeline. What the passes print goes to standard error.
    pub fn new(tools: &'a Tools, pipeline: Pipeline, planner: &mut Manager) -> Result<Self> {
        Self::with_writers(tools, pipeline, &[], planner)
    }

    /// A session of the main command: it runs the family's front end first, and shows progress.
    pub(super) fn for_request(
        tools: &'a Tools,
        request: &Request<'a>,
        planner: &mut Manager,
    ) -> Result<Self> {
        Ok(Self {
            front_end: Some(request.family),
            shows_progress: true,
            ..Self::with_writers(tools, request.pipeline()?, &request.writers()?, planner)?
        })
    }

    fn with_writers(
        tools: &'a Tools,
        pipeline: Pipeline,
        writers: &[Element],
        planner: &mut Manager,
    ) -> Result<Self> {
        tools.settings.diagnostics.choose();
        tools.settings.remarks.warn_of_unknown_passes();
        Ok(Self {
            controls: tools.controls.check(&pipeline, writers, planner)?,
            tools,
            pipeline,
            front_end: None,
            inspector: Inspector::default(),
            recorder: None,
            printing: Printing::ToError,
            shows_progress: false,
            after_crash: None,
            order_note: OnceCell::new(),
        })
    }

    /// Has a fault leave a reproducer, with which `program` runs `passes` on `input` as `family`
    /// reads it. The flags of the tools and of the family are recorded from `options`.
    ///
    /// The session then handles the signals of a crash: it names the pass, lets the tools write
    /// their files, and ends the process with the status 1.
    pub fn with_reproducer(
        self,
        program: &Program,
        family: &'a Family,
        passes: &str,
        input: &Input,
        options: &'a Options,
    ) -> Result<Self> {
        let request = &Request {
            family,
            passes: Element::parse(passes)?,
            form: None,
        };
        self.recording(&Subject {
            program,
            request,
            input,
            options,
        })
    }

    pub(super) fn recording(mut self, subject: &Subject<'a, '_>) -> Result<Self> {
        self.inspector = subject.request.family.inspector;
        self.controls.expect_units_of(&subject.request.passes);
        self.recorder = Some(self.tools.reproducer.prepare(subject)?);
        Ok(self)
    }

    /// Calls `last` after a crash has been reported and the tools have written their files. It runs
    /// in a signal handler, and may end the process in the way that a host prefers.
    #[must_use]
    pub fn after_crash(mut self, last: &'a dyn Fn()) -> Self {
        self.after_crash = Some(last);
        self
    }

    /// Sends what the passes print to standard output.
    #[must_use]
    pub fn printing_to_output(self) -> Self {
        self.printing(Printing::ToOutput)
    }

    pub(super) fn printing(self, printing: Printing) -> Self {
        Self { printing, ..self }
    }

    /// Attaches the tools to `manager`, runs the pipeline and [finishes](Manager::finish) the
    /// manager. The tools write their files even if the run fails. The result is what the passes
    /// have [emitted](crate::Context::emit), if anything.
    pub fn run(&self, manager: &mut Manager) -> Result<Option<Vec<u8>>> {
        self.open_and_run(|| Ok(manager))
            .map(|(_, emitted)| emitted)
    }

    /// As [`run`](Self::run), for a manager that `open` makes, so that a reader's crash is
    /// recorded too.
    pub(super) fn open_and_run<M: BorrowMut<Manager>>(
        &self,
        open: impl FnOnce() -> Result<M>,
    ) -> Result<(M, Option<Vec<u8>>)> {
        // A crash never returns here, so both ways out must be able to reach the watchers.
        let watchers = RefCell::new(None::<Watchers>);
        let finish_watching = |error: Option<&Error>| {
            if let Some(bisection) = &self.tools.bisection {
                bisection.report(self.controls.steps(), self.controls.last_step());
            }
            if let Some(product) = &self.tools.product
                && self.tools.watch.shows_table()
            {
                console::to_stderr(&format!("{}:\n", product.display()));
            }
            match watchers.try_borrow_mut() {
                Ok(mut watchers) => watchers.take().map_or(Ok(()), |all| all.finish(error)),
                Err(_) => Ok(()),
            }
        };
        let work = || {
            let mut manager = open()?;
            let collected = self.run_watched(manager.borrow_mut(), &watchers)?;
            Ok((manager, collected))
        };
        let ran = match &self.recorder {
            Some(recorder) => recorder.guard(work, |crash| {
                write_error(self.order_note.get().map_or("", |note| note));
                finish_watching(Some(crash)).ok();
                self.after_crash.inspect(|last| last());
            }),
            None => work(),
        };
        let watched = finish_watching(ran.as_ref().err());
        if let (Err(_), Err(also)) = (&ran, &watched) {
            console::complain(also);
        }
        let (manager, collected) = ran?;
        watched.and(collected.error.map_or(Ok(()), Err))?;
        if self.tools.product.is_none() {
            self.controls.warn_of_unused();
        }
        Ok((manager, collected.emitted))
    }

    fn run_watched(
        &self,
        manager: &mut Manager,
        watchers: &RefCell<Option<Watchers>>,
    ) -> Result<console::Collected> {
        self.tools.settings.apply(manager)?;
        self.controls.attach(manager, self.inspector);
        watchers.replace(Some(self.tools.watch.attach(manager, self.inspector)?));
        let tools = || <Tools as clap::Args>::augment_args(clap::Command::new("tools"));
        let store = (self.tools.settings.incremental)
            .then(|| incremental::attach(manager, &tools()))
            .transpose()?;
        let collected = console::attach(manager, self.printing);
        let _progress = self
            .shows_progress
            .then(|| Progress::with_names(manager, self.inspector));
        let mut run = || {
            if let Some(family) = self.front_end {
                family.run_front_end(manager)?;
            }
            if let Some(recorder) = &self.recorder {
                recorder.front_end_is_done();
            }
            self.controls.start(manager)?;
            if let Some(note) = self.tools.settings.order_note(manager, &self.pipeline) {
                self.order_note.set(note).ok();
            }
            if let Some(watchers) = &mut *watchers.borrow_mut() {
                watchers.plan(manager, &self.pipeline);
            }
            manager.run(&self.pipeline)?;
            self.controls.note_units(manager)?;
            if let Some((watchers, root)) = watchers.borrow_mut().as_mut().zip(manager.unit()) {
                watchers.result(root);
            }
            Ok(())
        };
        let ran = run().and(manager.finish());
        let shown = self.tools.watch.show_stats(manager);
        ran.and(shown)?;
        // In a build, a file with nothing to store is no mistake.
        if let Some(store) = store.filter(|_| self.front_end.is_some()) {
            store.warn_if_unused();
        }
        Ok(collected.take())
    }

    /// Prints the error of a run, writes a reproducer if the error is a pass's fault, and gives the
    /// exit status that the error calls for.
    pub fn complain(&self, error: &Error) -> ExitCode {
        let status = match &self.recorder {
            Some(recorder) => recorder.complain(error),
            None => console::complain(error),
        };
        console::to_stderr(self.order_note.get().map_or("", |note| note));
        status
    }
}

//! Tries one case. Each trial is a run of this program, so it may crash, and it is the very command
//! that the user will paste.

use std::ffi::OsString;
use std::hash::{BuildHasher, RandomState};
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;

use super::fault::Fault;
use super::tree::Tree;
use crate::driver::console::to_stderr;
use crate::driver::reproducer::format;
use crate::driver::signals::is_interrupted;
use crate::workers::{self, Limit, ProcessGroup, Stop};
use crate::{Error, Result};

/// How much of the end of a run's standard error is read, in bytes.
const MAX_ERRORS: u64 = 1 << 20;

/// An input, with the passes and the flags to run on it.
#[derive(Clone)]
pub(super) struct Case {
    pub(super) bytes: Arc<[u8]>,
    pub(super) kind: String,
    /// The user's own file, while the input is still that. It may include others.
    pub(super) path: Option<PathBuf>,
    pub(super) passes: Tree,
    pub(super) flags: Vec<String>,
}

impl Case {
    pub(super) fn with_passes(&self, passes: Tree) -> Self {
        Self {
            passes,
            ..self.clone()
        }
    }

    pub(super) fn with_input(&self, bytes: &[u8], kind: &str) -> Self {
        let (bytes, kind, path) = (bytes.into(), kind.into(), None);
        Self {
            bytes,
            kind,
            path,
            ..self.clone()
        }
    }

    /// The same case with only the first `steps` optional steps.
    pub(super) fn limited(&self, steps: usize) -> Self {
        let mut case = self.clone();
        case.flags.push(format!("--pass-limit={steps}"));
        case
    }
}

pub(super) enum Verdict {
    Good,
    Bad(Fault),
    /// The program refused the input, the passes or a flag, with this message.
    Refused(String),
}

/// How long something may take.
pub(super) struct Patience {
    /// The user's limit, which then is the only one.
    given: Option<Duration>,
    /// The longest that it has taken, as long as the first runs last.
    slowest: Mutex<Duration>,
    is_learnt: AtomicBool,
}

impl Patience {
    pub(super) fn new(given: Option<Duration>) -> Self {
        let (slowest, is_learnt) = Default::default();
        Self {
            given,
            slowest,
            is_learnt,
        }
    }

    /// Cuts often leave an endless loop, so the limit stays near what the first runs took.
    fn limit(&self) -> Limit<'static> {
        let learnt = || *self.slowest.lock() * 5 + Duration::from_secs(1);
        let timeout = self
            .given
            .or_else(|| self.is_learnt.load(Relaxed).then(learnt));
        Limit::new(timeout.unwrap_or(Duration::MAX)).or_until(&is_interrupted)
    }

    fn note(&self, start: Instant) {
        if !self.is_learnt.load(Relaxed) {
            let mut slowest = self.slowest.lock();
            *slowest = start.elapsed().max(*slowest);
        }
    }
}

pub(super) struct Runner {
    pub(super) program: PathBuf,
    /// The variables that would give a trial flags of their own.
    pub(super) variables: Vec<String>,
    pub(super) folder: PathBuf,
    /// The form that trials write, if it is not the family's default.
    pub(super) form: Option<String>,
    pub(super) compiling: Patience,
    pub(super) test: Option<Test>,
    pub(super) trials: AtomicUsize,
}

impl Runner {
    /// From here on, a run that takes much longer than those so far is stopped.
    pub(super) fn set_limits(&self) {
        self.compiling.is_learnt.store(true, Relaxed);
        self.test
            .iter()
            .for_each(|test| test.patience.is_learnt.store(true, Relaxed));
    }

    /// Runs `case`, and then the test. A verdict of the test that equals `expected` is checked with
    /// no other test running, since the search will build on it.
    pub(super) fn judge(
        &self,
        case: &Case,
        expected: impl Fn(&Verdict) -> bool,
    ) -> Result<Verdict> {
        match (
            self.compile(case, self.form.as_deref(), self.test.is_some())?,
            &self.test,
        ) {
            (Ok(result), Some(test)) => test.judge(&self.folder, &result, expected),
            (Ok(_), None) => Ok(Verdict::Good),
            (Err(verdict), _) => Ok(verdict),
        }
    }

    /// What `case` gives in the form `kind`, unless it fails.
    pub(super) fn output(&self, case: &Case, kind: Option<&str>) -> Result<Option<Vec<u8>>> {
        Ok(self.compile(case, kind, true)?.ok())
    }

    fn compile(
        &self,
        case: &Case,
        form: Option<&str>,
        keeps_result: bool,
    ) -> Result<Result<Vec<u8>, Verdict>> {
        self.trials.fetch_add(1, Relaxed);
        let folder = tempfile::tempdir_in(&self.folder)?;
        let [copy, result, reproducer] =
            ["input", "result", "reproducer"].map(|name| folder.path().join(name));
        if case.path.is_none() {
            std::fs::write(&copy, &case.bytes)?;
        }
        let mut errors = tempfile::tempfile_in(&self.folder)?;
        let mut command = Command::new(&self.program);
        command.arg(case.path.as_ref().unwrap_or(&copy));
        command.args([
            format!("--from={}", case.kind),
            format!("--passes={}", case.passes),
        ]);
        command
            .args(&case.flags)
            .args(form.map(|form| format!("--to={form}")));
        command.arg("--reproducer").arg(&reproducer);
        command.arg("-o").arg(if keeps_result {
            &result
        } else {
            Path::new("/dev/null")
        });
        for variable in &self.variables {
            command.env_remove(variable);
        }
        command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(errors.try_clone()?);

        let start = Instant::now();
        let status = ProcessGroup::spawn(&mut command)?.wait(self.compiling.limit());
        self.compiling.note(start);
        match status {
            Ok(status) if status.success() && keeps_result => {
                return Ok(Ok(std::fs::read(result)?));
            }
            Ok(status) if status.success() => return Ok(Ok(Vec::new())),
            Ok(_) => {}
            Err(Stop::TimedOut) => return Ok(Err(Verdict::Bad(Fault::Hang))),
            Err(_) => return Err(interrupted()),
        }
        let mut bytes = Vec::new();
        errors.seek(std::io::SeekFrom::Start(
            errors.metadata()?.len().saturating_sub(MAX_ERRORS),
        ))?;
        errors.read_to_end(&mut bytes)?;
        let errors = String::from_utf8_lossy(&bytes);
        let stored = std::fs::read(reproducer)
            .ok()
            .and_then(|bytes| format::parse(&bytes, "").ok());
        Ok(Err(match stored {
            Some(stored) => Verdict::Bad(Fault::of_pass(
                stored.fault.each_ref().map(|part| &**part),
                &errors,
            )),
            None if errors.trim().is_empty() => Verdict::Refused("the run was killed".into()),
            None => Verdict::Refused(errors.trim().trim_start_matches("error: ").into()),
        }))
    }
}

fn interrupted() -> Error {
    Error::new("interrupted")
}

/// The user's test of a result.
pub(super) struct Test {
    words: Vec<OsString>,
    /// The name of the file that it gets.
    pub(super) file: String,
    patience: Patience,
    /// Tests share this, unless one must run alone.
    turn: RwLock<()>,
    is_serial: AtomicBool,
    /// By the hash of a result: why it is bad, if it is, and whether a test that ran alone said so.
    verdicts: Mutex<FxHashMap<u64, (Option<Fault>, bool)>>,
    hasher: RandomState,
    /// The end of what the latest run printed.
    pub(super) printed: Mutex<String>,
}

impl Test {
    pub(super) fn new(
        words: Vec<OsString>,
        file: String,
        timeout: Option<Duration>,
        jobs: usize,
    ) -> Self {
        let (patience, (turn, verdicts, hasher, printed)) =
            (Patience::new(timeout), Default::default());
        let is_serial = AtomicBool::new(jobs == 1);
        Self {
            words,
            file,
            patience,
            turn,
            is_serial,
            verdicts,
            hasher,
            printed,
        }
    }

    /// Has tests take turns, if a good and a bad result get wrong verdicts when tested at once.
    pub(super) fn check_sharing(&self, folder: &Path, good: &[u8], bad: &[u8]) -> Result<()> {
        // Runs that disturb each other can also hang, and both results have been timed alone.
        self.patience.is_learnt.store(true, Relaxed);
        for _ in 0..2 {
            let is_wrong = |(result, is_good): &(&[u8], bool)| {
                Ok(self.run(folder, result)?.is_none() != *is_good)
            };
            if crate::driver::shrink::first_holding(&[(good, true), (bad, false)], is_wrong)?
                .is_some()
            {
                self.take_turns();
            }
        }
        Ok(())
    }

    fn take_turns(&self) {
        if !self.is_serial.swap(true, Relaxed) {
            to_stderr(
                "note: two runs of the test disturb each other, so they now take turns; a test that keeps its files beside the one it is given can use all cores\n",
            );
        }
    }

    /// As [`Runner::judge`], for a result that is at hand.
    pub(super) fn judge(
        &self,
        folder: &Path,
        result: &[u8],
        expected: impl Fn(&Verdict) -> bool,
    ) -> Result<Verdict> {
        let verdict = |fault: &Option<Fault>| fault.clone().map_or(Verdict::Good, Verdict::Bad);
        let key = self.hasher.hash_one(result);
        let known = self.verdicts.lock().get(&key).cloned();
        let (mut fault, mut is_sure) = match known {
            Some(known) => known,
            None if self.is_serial.load(Relaxed) => (self.run_alone(folder, result)?, true),
            None => {
                let _shared = self.turn.read();
                (self.run(folder, result)?, false)
            }
        };
        if !is_sure && expected(&verdict(&fault)) {
            let alone = self.run_alone(folder, result)?;
            if alone.is_some() != fault.is_some() {
                self.take_turns();
            }
            (fault, is_sure) = (alone, true);
        }
        self.verdicts.lock().insert(key, (fault.clone(), is_sure));
        Ok(verdict(&fault))
    }

    fn run_alone(&self, folder: &Path, result: &[u8]) -> Result<Option<Fault>> {
        let _alone = self.turn.write();
        self.run(folder, result)
    }

    fn run(&self, folder: &Path, result: &[u8]) -> Result<Option<Fault>> {
        let folder = tempfile::tempdir_in(folder)?;
        let file = folder.path().join(&self.file);
        std::fs::write(&file, result)?;
        let (mut command, start) = (Command::new(&self.words[0]), Instant::now());
        let finished = workers::run(
            command.args(&self.words[1..]).arg(file),
            self.patience.limit(),
        )
        .map_err(|error| format!("cannot run the test `{}`: {error}", self.words[0].display()))?;
        self.patience.note(start);
        *self.printed.lock() = finished.stdout + &finished.stderr;
        match finished.status {
            Ok(status) => Ok((!status.success()).then_some(Fault::Test(Some(status)))),
            Err(Stop::TimedOut) => Ok(Some(Fault::Test(None))),
            Err(_) => Err(interrupted()),
        }
    }
}

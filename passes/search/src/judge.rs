//! The user's `--test` and `--score` commands, and the objects that they are given.

use std::collections::VecDeque;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use passdag::Result;
use passdag::workers::Limit;

use crate::flags::Flags;
use crate::job::{Compiled, Measure, fingerprint};
use crate::process::{self, is_interrupted, timeout_after};

/// How many candidates' objects stay on disk. One that is gone is compiled again.
const KEPT: usize = 256;

/// A command with none of these gets the objects as its last arguments.
const MENTIONS: &[&str] = &["{}", "$1", "${1", "$@", "$*", "PASSDAG_OBJECT"];

pub(crate) struct Judge {
    test: Option<String>,
    score: Option<String>,
    store: ObjectStore,
    stored: VecDeque<Vec<PathBuf>>,
    timeout: Option<Duration>,
}

/// Where compilers leave their objects, if a command will want them.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(crate) struct ObjectStore(pub Option<PathBuf>);

impl ObjectStore {
    pub(crate) fn put(&self, compiled: &Compiled, bytes: &[u8]) -> Result<()> {
        if let Some(path) = self.path(compiled) {
            passdag::driver::write_output(&path, bytes)?;
            // It may be a linked program, which a command then runs.
            std::fs::set_permissions(path, PermissionsExt::from_mode(0o700))?;
        }
        Ok(())
    }

    fn path(&self, compiled: &Compiled) -> Option<PathBuf> {
        Some(self.0.as_deref()?.join(format!("{:016x}.o", compiled.hash)))
    }

    fn paths(&self, measure: &Measure) -> Vec<PathBuf> {
        Vec::from_iter(measure.objects.iter().filter_map(|each| self.path(each)))
    }
}

impl Judge {
    pub(crate) fn new(flags: &Flags, scratch: &Path) -> Self {
        let has_commands = flags.test.is_some() || flags.score.is_some();
        Self {
            test: flags.test.clone(),
            score: flags.score.clone(),
            store: ObjectStore(has_commands.then(|| scratch.into())),
            stored: VecDeque::new(),
            timeout: flags.timeout,
        }
    }

    pub(crate) fn store(&self) -> ObjectStore {
        self.store.clone()
    }

    pub(crate) fn has_commands(&self) -> bool {
        self.store.0.is_some()
    }

    pub(crate) fn tests(&self) -> bool {
        self.test.is_some()
    }

    pub(crate) fn scores(&self) -> bool {
        self.score.is_some()
    }

    /// What the verdict on these objects is filed under.
    pub(crate) fn key(&self, measure: &Measure) -> u64 {
        fingerprint(&(&self.test, &self.score, measure.identity()))
    }

    pub(crate) fn has_objects(&self, measure: &Measure) -> bool {
        self.store.paths(measure).iter().all(|path| path.exists())
    }

    /// Notes a candidate's objects, and removes those of an old one.
    pub(crate) fn rotate(&mut self, measure: &Measure) {
        self.stored.push_back(self.store.paths(measure));
        if self.stored.len() > KEPT {
            for path in self.stored.pop_front().into_iter().flatten() {
                if !self.stored.iter().flatten().any(|kept| *kept == path) {
                    std::fs::remove_file(path).ok();
                }
            }
        }
    }

    /// The candidate's cost, or why it is rejected. The first one sets the time allowed.
    pub(crate) fn evaluate(&mut self, measure: &Measure) -> Result<Result<f64, String>> {
        let (start, objects) = (Instant::now(), self.store.paths(measure));
        let mut cost = measure.size() as f64;
        if let Some(test) = &self.test
            && let Err(why) = self.run(test, &objects)?
        {
            return Ok(Err(format!("--test failed: {why}")));
        }
        if let Some(score) = &self.score {
            let output = match self.run(score, &objects)? {
                Ok(output) => output,
                Err(why) => return Ok(Err(format!("--score failed: {why}"))),
            };
            let line = output.trim().lines().last().unwrap_or_default();
            let mut numbers = line.split_whitespace().filter_map(|word| word.parse().ok());
            match numbers.find(|number: &f64| number.is_finite()) {
                Some(number) => cost = number,
                None => return Ok(Err(format!("--score printed no number: `{line}`"))),
            }
        }
        self.timeout.get_or_insert(timeout_after(start.elapsed()));
        Ok(Ok(cost))
    }

    fn run(&self, text: &str, objects: &[PathBuf]) -> Result<Result<String, String>> {
        let words = process::shell_words(objects);
        let script = match MENTIONS.iter().any(|mention| text.contains(mention)) {
            true => text.replace("{}", &words),
            false => format!("{} {words}", text.trim_end()),
        };
        let mut command = Command::new("sh");
        command.args(["-c", &script, "sh"]).args(objects);
        command.env("PASSDAG_OBJECT", &objects[0]);
        let limit = Limit::new(self.timeout.unwrap_or(Duration::MAX)).or_until(&is_interrupted);
        let ran = process::run(&mut command, limit);
        Ok(ran.map_err(|error| format!("cannot run `{text}`: {error}"))?)
    }
}

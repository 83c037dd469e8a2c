//! The part of `reduce` that a family may do itself: making the input smaller.

mod reducer;
mod text;

use std::path::Path;
use std::process::Command;

use parking_lot::Mutex;

use crate::Result;

/// Says whether an input still fails. An error means that the search is over, as after Ctrl-C.
pub(super) type Fails<'a> = dyn Fn(&[u8]) -> Result<bool> + Sync + 'a;

/// An input that fails, while a family's [hook](super::Family::cuts) makes it smaller.
///
/// Each method that tries an input returns an error once the user has pressed Ctrl-C. Pass that
/// on, and `reduce` writes the best input so far.
pub struct Cuts<'a> {
    pub(super) kind: &'a str,
    pub(super) unit: Option<&'a str>,
    pub(super) jobs: usize,
    /// A temporary folder.
    pub(super) folder: &'a Path,
    pub(super) fails: &'a Fails<'a>,
    pub(super) best: &'a Mutex<Vec<u8>>,
}

/// What `reduce` has found, for a family that can say [how another program shows it](super::Family::peer_command).
#[non_exhaustive]
pub struct Reduced<'a> {
    /// The file with the reduced input.
    pub input: &'a Path,
    /// The reduced pipeline, as a [plan's text](crate::Plan::text).
    pub plan: &'a str,
    /// The flags that the fault needs, each as `--name` or `--name=value`.
    pub flags: &'a [String],
    /// The form that is written, if the user has chosen one.
    pub form: Option<&'a str>,
    /// The file that the user's test reads, if there is a test.
    pub result: Option<&'a Path>,
}

impl Cuts<'_> {
    /// The kind of the input, as the family spells it. Each attempt must be of this kind too.
    pub fn kind(&self) -> &str {
        self.kind
    }

    /// The unit on which a pass fails, unless the fault is one that a test finds.
    pub fn unit(&self) -> Option<&str> {
        self.unit
    }

    /// How many inputs may be tried at once.
    pub fn jobs(&self) -> usize {
        self.jobs
    }

    /// The smallest input so far that fails.
    pub fn best(&self) -> Vec<u8> {
        self.best.lock().clone()
    }

    /// Says whether `input` fails in the same way. If it does and is no longer than the best, it
    /// becomes the best. An input that is not valid does not count as failing.
    pub fn attempt(&self, input: &[u8]) -> Result<bool> {
        let fails = (self.fails)(input)?;
        let mut best = self.best.lock();
        if fails && input.len() <= best.len() {
            *best = input.to_vec();
        }
        Ok(fails)
    }

    /// Cuts the input as text, whatever its language: it drops lines, items in brackets, and words.
    /// This is what `reduce` does for a family that has no hook.
    pub fn cut_text(&self) -> Result<()> {
        let first_failing = |texts: &[String]| {
            super::shrink::first_holding(texts, |text| self.attempt(text.as_bytes()))
        };
        match String::from_utf8(self.best()) {
            Ok(best) => text::cut(&best, self.jobs, &first_failing),
            Err(_) => Err("the input is not text".into()),
        }
    }

    /// Has another program, such as `llvm-reduce` or `cvise`, cut the input.
    ///
    /// `command` gets two paths. The first is a file with the best input, which the program
    /// replaces with its result. The second is a script that takes a file's path, and whose status
    /// is 0 if that file still fails.
    pub fn run_reducer(&self, command: impl FnOnce(&Path, &Path) -> Command) -> Result<()> {
        let folder = tempfile::tempdir_in(self.folder)?;
        let file = folder.path().join(format!("reduced.{}", self.kind));
        std::fs::write(&file, self.best())?;
        let attempt = |input: &[u8]| self.attempt(input);
        reducer::run(folder.path(), self.jobs, &attempt, |script| {
            command(&file, script)
        })?;
        // The program knows better than a count of bytes which of two inputs is simpler.
        let result = std::fs::read(file)?;
        if (self.fails)(&result)? {
            *self.best.lock() = result;
        }
        Ok(())
    }
}

/// What cutting leaves of `text`, if the fault is that it holds `letter`.
#[cfg(fuzzing)]
#[doc(hidden)]
pub fn cut_down_to(text: &str, letter: char) -> String {
    let best = Mutex::new(text.to_owned());
    let first_failing = |texts: &[String]| {
        let found = texts.iter().position(|text| text.contains(letter));
        Ok(found.inspect(|&at| best.lock().clone_from(&texts[at])))
    };
    text::cut(text, 2, &first_failing).expect("no trial is interrupted");
    best.into_inner()
}

//! Prints what a reduction has found.

use std::ffi::OsString;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::json;

use super::search::{Search, summary};
use super::tree::Tree;
use crate::driver::console::to_stderr;
use crate::driver::cuts::Reduced;
use crate::driver::family::Family;
use crate::driver::output::write_output;
use crate::{Error, Result};

const VERSION: u32 = 1;

pub(super) struct Answer<'a> {
    pub(super) search: &'a Search,
    pub(super) family: &'a Family,
    /// The file with the reduced input.
    pub(super) output: &'a Path,
    /// The reduced pipeline, with its nesting written out.
    pub(super) plan: Option<String>,
    pub(super) test: &'a [OsString],
}

impl Answer<'_> {
    /// Standard output gets only the commands, or the JSON.
    pub(super) fn print(&self, as_json: bool, is_complete: bool) -> Result<()> {
        let Search {
            case, goal, prefix, ..
        } = self.search;
        let (pipeline, form) = (case.passes.to_string(), goal.runner.form.as_deref());
        let result = goal.runner.test.as_ref().map(|test| &*test.file);
        let program = std::env::args_os().next().unwrap_or_default();
        let (program, file) = (program.to_string_lossy(), self.output.to_string_lossy());
        let mut words = vec![&*program, &*file, "-p", &pipeline];
        words.extend(case.flags.iter().map(String::as_str));
        words.extend(
            form.filter(|_| result.is_none())
                .into_iter()
                .flat_map(|form| ["--to", form]),
        );
        words.extend(["-o", result.unwrap_or("/dev/null")]);
        let test = Vec::from_iter(self.test.iter().map(|word| word.to_string_lossy()));
        let then_test = match result {
            Some(result) => format!(
                " && {}",
                line(test.iter().map(|word| &**word).chain([result]))?
            ),
            None => String::new(),
        };
        let command = line(words)? + &then_test;
        let reduced = self.plan.as_deref().map(|plan| Reduced {
            input: self.output,
            plan,
            flags: &case.flags,
            form,
            result: result.map(Path::new),
        });
        let peer = reduced
            .and_then(|reduced| (self.family.peer_command)(&reduced))
            .map(|peer| peer + &then_test);

        let trials = goal.runner.trials.load(Relaxed);
        to_stderr(&format!(
            "wrote {file}: {}, after {trials} trials\n",
            summary(case)
        ));
        let described = |text: fn(&Tree) -> String| {
            Vec::from_iter(prefix.iter().map(|(passes, steps)| match steps {
                Some(steps) => format!("the first {steps} steps of {}", text(passes)),
                None => text(passes),
            }))
        };
        if !prefix.is_empty() {
            to_stderr(&format!(
                "note: the input has been through {}\n",
                described(|passes| passes.names().join(", ")).join(", and then ")
            ));
        }
        if result.is_some() && !prefix.is_empty() {
            to_stderr(
                "note: a wrong result may be the fault of one of those; --keep-prefix keeps them in the pipeline\n",
            );
        }
        if !as_json {
            return write_output(
                "-",
                String::from_iter(
                    [Some(command), peer]
                        .into_iter()
                        .flatten()
                        .map(|line| line + "\n"),
                ),
            );
        }
        let answer = json!({
            "version": VERSION,
            "pipeline": pipeline,
            "input": file,
            "flags": case.flags,
            "command": command,
            "peer_command": peer,
            "pass": goal.fault.pass(),
            "message": goal.fault.to_string(),
            "prefix": described(Tree::to_string),
            "trials": trials,
            "complete": is_complete,
        });
        write_output("-", format!("{answer:#}\n"))
    }
}

/// The words as a line for a shell.
fn line<'w>(words: impl IntoIterator<Item = &'w str>) -> Result<String> {
    shlex::try_join(words).map_err(Error::new)
}

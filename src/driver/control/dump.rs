//! Shows the IR round a pass on standard error, whole or as a diff.

use std::rc::Rc;

use imara_diff::{Algorithm, Diff, Hunk, InternedInput};

use super::names::Selection;
use crate::driver::console::to_stderr;
use crate::driver::inspector::Inspector;
use crate::{Instrument, Result, Role, Site};

/// How many unchanged lines a diff shows on each side of a change.
const CONTEXT: u32 = 3;

/// Says whether a selection of passes covers a run.
type Chooses = dyn Fn(&Selection, &Site<'_>) -> bool;

pub(super) struct Dumps {
    pub(super) before: Selection,
    pub(super) after: Selection,
    pub(super) changed: Selection,
    pub(super) units: Selection,
}

impl Dumps {
    pub(super) fn any(&self) -> bool {
        !(self.before.is_empty() && self.after.is_empty() && self.changed.is_empty())
    }
}

pub(super) struct Dumper {
    dumps: Rc<Dumps>,
    inspector: Inspector,
    chooses: Box<Chooses>,
    /// For each running pass whose diff is wanted, the title and the text of its unit.
    open: Vec<Option<(String, String)>>,
}

impl Dumper {
    pub(super) fn new(dumps: Rc<Dumps>, inspector: Inspector, chooses: Box<Chooses>) -> Self {
        Self {
            dumps,
            inspector,
            chooses,
            open: Vec::new(),
        }
    }

    fn wants(&self, selection: &Selection, site: &Site<'_>) -> bool {
        let units = &self.dumps.units;
        (self.chooses)(selection, site)
            && (units.is_empty() || units.has_unit(site, &self.inspector))
    }

    fn title(&self, site: &Site<'_>) -> String {
        let unit = self.inspector.title(&site.unit.name());
        format!("{} on {} `{unit}`", site.pass, site.unit.kind())
    }

    fn dump(&self, when: &str, site: &Site<'_>) {
        to_stderr(&format!(
            "*** {when} {} ***\n{}",
            self.title(site),
            text(site)
        ));
    }
}

impl Instrument for Dumper {
    fn before(&mut self, site: &Site<'_>) -> Result<()> {
        let dumps = &self.dumps;
        if self.wants(&dumps.before, site) {
            self.dump("before", site);
        }
        let is_wanted = self.wants(&dumps.changed, site);
        self.open
            .push(is_wanted.then(|| (self.title(site), text(site))));
        Ok(())
    }

    /// The texts are compared whatever the pass says, since it may be wrong.
    fn after(&mut self, site: &Site<'_>, _: bool) -> Result<()> {
        // A foreign pass that deletes its part of a unit may end on the unit above.
        if let Some((old_title, old)) = self.open.pop().flatten()
            && (!site.foreign || site.role == Role::Lowering || old_title == self.title(site))
        {
            show_diff([&old_title, &self.title(site)], &old, site);
        }
        if self.wants(&self.dumps.after, site) {
            self.dump("after", site);
        }
        Ok(())
    }

    fn failed(&mut self, _: &Site<'_>) {
        self.open.pop();
    }
}

fn show_diff([old_title, new_title]: [&str; 2], old: &str, site: &Site<'_>) {
    let new = text(site);
    if old != new {
        let diff = unified_diff(old, &new);
        to_stderr(&format!(
            "--- before {old_title}\n+++ after {new_title}\n{diff}"
        ));
    }
}

/// The hunks of a unified diff. `imara_diff`'s own printer misnumbers a first hunk that starts on
/// the fifth to seventh line.
pub(in crate::driver) fn unified_diff(old: &str, new: &str) -> String {
    let input = InternedInput::new(old, new);
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_lines(&input);
    let changes = Vec::from_iter(diff.hunks());
    let are_near = |a: &Hunk, b: &Hunk| b.before.start - a.before.end <= 2 * CONTEXT;
    let range = |start: u32, end: u32| match end - start {
        0 => format!("{start},0"),
        1 => format!("{end}"),
        length => format!("{},{length}", start + 1),
    };
    let lines = |sign: char, side: &[_], start: u32, end: u32| {
        let tokens = side[start as usize..end as usize].iter();
        String::from_iter(tokens.map(|&line| format!("{sign}{}", input.interner[line])))
    };
    let mut text = String::new();
    for hunk in changes.chunk_by(are_near) {
        let (first, last) = (&hunk[0], &hunk[hunk.len() - 1]);
        let above = first.before.start.min(CONTEXT);
        let below = (input.before.len() as u32 - last.before.end).min(CONTEXT);
        let mut next = first.before.start - above;
        text += &format!(
            "@@ -{} +{} @@\n",
            range(next, last.before.end + below),
            range(first.after.start - above, last.after.end + below)
        );
        for Hunk { before, after } in hunk {
            text += &lines(' ', &input.before, next, before.start);
            text += &lines('-', &input.before, before.start, before.end);
            text += &lines('+', &input.after, after.start, after.end);
            next = before.end;
        }
        text += &lines(' ', &input.before, next, next + below);
    }
    text
}

/// The unit's text, which ends its last line.
fn text(site: &Site<'_>) -> String {
    let text = site.unit.print();
    let mut text = text.unwrap_or_else(|| format!("(a {} has no text)", site.unit.kind()));
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    text
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_diff_is_that_of_the_diff_program() {
        let folder = tempfile::tempdir().unwrap();
        let mut rng = fastrand::Rng::with_seed(1);
        for length in 0..40 {
            let old = Vec::from_iter((0..length).map(|line| format!("{line}\n")));
            let edit = |line: &String| match rng.u8(..20) {
                0 => String::new(),
                1 => format!("new {line}{line}"),
                _ => line.clone(),
            };
            let (new, old) = (String::from_iter(old.iter().map(edit)), old.concat());
            std::fs::write(folder.path().join("old"), &old).unwrap();
            std::fs::write(folder.path().join("new"), &new).unwrap();
            let mut diff = std::process::Command::new("diff");
            diff.args(["-u", "old", "new"]).current_dir(&folder);
            let expected = String::from_utf8(diff.output().unwrap().stdout).unwrap();
            let expected = String::from_iter(expected.split_inclusive('\n').skip(2));
            assert_eq!(super::unified_diff(&old, &new), expected);
        }
    }
}

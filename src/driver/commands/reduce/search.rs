//! The stages of a reduction. Each replaces the case by a smaller one that fails in the same way,
//! so the search can stop at any time.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::fault::Fault;
use super::tree::{Spell, Tree};
use super::trial::{Case, Runner, Verdict};
use crate::driver::console::to_stderr;
use crate::driver::cuts::Cuts;
use crate::driver::progress::Progress;
use crate::driver::reproducer::arguments::long_name;
use crate::driver::shrink::{first_holding, minimize};
use crate::{Manager, Result};

/// Without a terminal, a line of progress is printed at most this often.
const LOG_EVERY: Duration = Duration::from_secs(5);
/// No run is taken to have more steps than this.
const MAX_STEPS: usize = 1 << 24;

/// Says whether a case fails as the user's did.
pub(super) struct Goal {
    pub(super) runner: Runner,
    pub(super) fault: Fault,
    /// Whether a pipeline may be empty. If not, "no pass" means that no optional step runs.
    pub(super) allows_no_passes: bool,
}

impl Goal {
    pub(super) fn fails(&self, case: &Case) -> Result<bool> {
        let is_same = |verdict: &Verdict| matches!(verdict, Verdict::Bad(fault) if fault.is_like(&self.fault));
        Ok(is_same(&self.runner.judge(case, is_same)?))
    }

    /// As [`fails`](Self::fails), for a case with a new input, which a test must also accept when no pass runs.
    fn fails_by_passes(&self, case: &Case) -> Result<bool> {
        let Runner {
            test, form, folder, ..
        } = &self.runner;
        let Some(test) = test else {
            return self.fails(case);
        };
        let Some(plain) = self.runner.output(&self.untouched(case), form.as_deref())? else {
            return Ok(false);
        };
        // Most cuts fail at the first or the second check, so only the third needs to be sure.
        let is_good = |must_be_sure: bool| -> Result<bool> {
            let is_good = |verdict: &Verdict| matches!(verdict, Verdict::Good);
            let verdict = test.judge(folder, &plain, |verdict| must_be_sure && is_good(verdict))?;
            Ok(is_good(&verdict))
        };
        Ok(is_good(false)? && self.fails(case)? && is_good(true)?)
    }

    pub(super) fn untouched(&self, case: &Case) -> Case {
        match self.allows_no_passes {
            true => case.with_passes(Tree::default()),
            false => case.limited(0),
        }
    }
}

pub(super) struct Search {
    pub(super) goal: Arc<Goal>,
    pub(super) jobs: usize,
    pub(super) spell: Spell,
    /// The smallest case so far.
    pub(super) case: Case,
    /// The pipelines that have been run into its input, and how many of their steps, if not all.
    pub(super) prefix: Vec<(Tree, Option<usize>)>,
    /// What the line of progress says.
    pub(super) status: Arc<Mutex<String>>,
}

impl Search {
    /// Takes the first of `cases` that fails, and gives its index.
    fn take_first(&mut self, stage: &str, cases: &[Case]) -> Result<Option<usize>> {
        let (goal, old) = (&self.goal, self.case.bytes.clone());
        let fails = |case: &Case| match Arc::ptr_eq(&case.bytes, &old) {
            true => goal.fails(case),
            false => goal.fails_by_passes(case),
        };
        for (batch, cases) in cases.chunks(self.jobs).enumerate() {
            *self.status.lock() = format!("{stage}: {}", summary(&self.case));
            if let Some(found) = first_holding(cases, fails)? {
                self.case = cases[found].clone();
                return Ok(Some(batch * self.jobs + found));
            }
        }
        Ok(None)
    }

    fn take_passes(&mut self, trees: impl IntoIterator<Item = Tree>) -> Result<Option<usize>> {
        let cases = Vec::from_iter(trees.into_iter().map(|tree| self.case.with_passes(tree)));
        self.take_first("dropping passes", &cases)
    }

    /// Replaces the input by what the front end makes of it, in the form `kind`.
    pub(super) fn convert(&mut self, kind: &str) -> Result<bool> {
        // The passes may steer the front end even if they are skipped, as `default<Oz>` does clang.
        for plain in [self.case.with_passes(Tree::default()), self.case.limited(0)] {
            let converted = self.goal.runner.output(&plain, Some(kind))?;
            let case = converted.map(|bytes| self.case.with_input(&bytes, kind));
            if (self.take_first("reading the input", case.as_slice())?).is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Says whether the input fails away from its own folder too.
    pub(super) fn detach(&mut self) -> Result<bool> {
        let copy = self.case.with_input(&self.case.bytes, &self.case.kind);
        Ok(self.case.path.is_none() || self.take_first("reading the input", &[copy])?.is_some())
    }

    /// Drops passes, also from inside named pipelines and composite passes.
    pub(super) fn drop_passes(&mut self, planner: &mut Manager) -> Result<()> {
        self.drop_leaves()?;
        let mut closed = Vec::new();
        let mut open = None::<String>;
        loop {
            let before = self.case.passes.clone();
            let expanded = before.expanded(planner, open.as_deref(), self.spell);
            if self
                .take_passes(expanded.filter(|tree| tree.names() != before.names()))?
                .is_some()
            {
                self.drop_leaves()?;
            }
            closed.extend(open);
            let plan = planner.plan(&*self.case.passes.to_string()).ok();
            let steps = plan.iter().flat_map(|plan| plan.passes());
            let mut composites = steps
                .filter(|step| step.role == Some(crate::Role::Pipeline))
                .map(|step| step.name.to_string());
            open = composites.find(|name| !closed.contains(name));
            if open.is_none() {
                return Ok(());
            }
        }
    }

    fn drop_leaves(&mut self) -> Result<()> {
        // The first pass after which the case fails is found first, and kept while the others are
        // dropped. Otherwise the search could drift to a fault in some other pass.
        let whole = self.case.passes.clone();
        let (mut good, mut bad) = (0, whole.len());
        while bad - good > 1 {
            let middle = good + (bad - good) / 2;
            match self.take_passes([whole.only(|at| at < middle)])? {
                Some(_) => bad = middle,
                None => good = middle,
            }
        }
        let with_last = |kept: &Vec<usize>| whole.only(|at| at + 1 == bad || kept.contains(&at));
        let earlier = Vec::from_iter(0..bad.saturating_sub(1));
        let earlier = minimize(earlier, self.jobs, |all| {
            self.take_passes(all.iter().map(with_last))
        })?;
        if bad > 0
            && self
                .take_passes([whole.only(|at| earlier.contains(&at))])?
                .is_some()
        {
            return self.drop_leaves();
        }
        Ok(())
    }

    /// Runs as many of the first passes into the input as the fault allows.
    pub(super) fn fold_prefix(&mut self, planner: &mut Manager) -> Result<()> {
        let whole = self.case.clone();
        // A pipeline that could not be taken apart is still one name.
        let passes = whole
            .passes
            .expanded(planner, None, self.spell)
            .filter(|tree| tree.len() > whole.passes.len());
        for split in (1..whole.passes.len()).rev() {
            let prefix = whole.passes.only(|at| at < split);
            if self.fold(
                &whole.with_passes(prefix.clone()),
                [whole.passes.only(|at| at >= split)],
            )? {
                self.prefix.push((prefix, None));
                break;
            }
        }
        if self.case.passes.len() > 1 || passes.is_some() {
            self.fold_steps(&passes.unwrap_or_else(|| self.case.passes.clone()))?;
        }
        Ok(())
    }

    /// Passes in one walk take turns on its units, which no split of their list may reproduce. So
    /// this stops the run just before its first bad step, and looks in `pool` for that step's pass.
    fn fold_steps(&mut self, pool: &Tree) -> Result<()> {
        let whole = self.case.clone();
        if self.goal.fails(&whole.limited(0))? {
            return Ok(());
        }
        let (mut good, mut bad) = (0, 1);
        while bad < MAX_STEPS && !self.goal.fails(&whole.limited(bad))? {
            (good, bad) = (bad, bad * 4);
        }
        while bad - good > 1 {
            let middle = good + (bad - good) / 2;
            match self.goal.fails(&whole.limited(middle))? {
                true => bad = middle,
                false => good = middle,
            }
        }
        let (names, mut singles) = (pool.names(), Vec::new());
        let guilty = self.goal.fault.pass().filter(|pass| names.contains(pass));
        for place in (0..names.len())
            .rev()
            .filter(|&at| guilty.is_none_or(|pass| names[at] == pass))
        {
            let single = pool.only(|at| at == place);
            if !singles.contains(&single) {
                singles.push(single);
            }
        }
        if self.fold(&whole.limited(good), singles)? {
            self.prefix.push((whole.passes, Some(good)));
        }
        Ok(())
    }

    /// Takes what `prefix` gives as the input, with the first of `rests` that then fails.
    fn fold(&mut self, prefix: &Case, rests: impl IntoIterator<Item = Tree>) -> Result<bool> {
        let Some(bytes) = self.goal.runner.output(prefix, Some(&prefix.kind))? else {
            return Ok(false);
        };
        let folded = self.case.with_input(&bytes, &prefix.kind);
        let cases = Vec::from_iter(rests.into_iter().map(|rest| folded.with_passes(rest)));
        Ok(self
            .take_first("running passes into the input", &cases)?
            .is_some())
    }

    /// Drops the groups, the parameters and the flags that the fault does not need.
    pub(super) fn simplify(&mut self) -> Result<()> {
        while self
            .take_passes(self.case.passes.simplifications())?
            .is_some()
        {}
        let whole = self.case.clone();
        let with_flags = |flags: &Vec<String>| Case {
            flags: flags.clone(),
            ..whole.clone()
        };
        // A flag for the front end may decide what a source means, and whether a test accepts it.
        let has_front_end = whole.path.is_some();
        if !has_front_end {
            minimize(whole.flags.clone(), self.jobs, |all| {
                self.take_first(
                    "dropping flags",
                    &Vec::from_iter(all.iter().map(with_flags)),
                )
            })?;
        }
        Ok(())
    }

    /// Has `cut` make the input smaller. If it fails, the smallest input that it has found is kept.
    pub(super) fn cut_input(&mut self, cut: impl FnOnce(&Cuts<'_>) -> Result<()>) -> Result<()> {
        let (best, logged) = (
            Mutex::new(self.case.bytes.to_vec()),
            Mutex::new(Instant::now()),
        );
        let fails = |bytes: &[u8]| {
            let (size, trials) = (best.lock().len(), self.goal.runner.trials.load(Relaxed));
            *self.status.lock() = format!("cutting the input: {size} bytes");
            if let Some(mut logged) = logged
                .try_lock()
                .filter(|at| at.elapsed() > LOG_EVERY && !Progress::has_terminal())
            {
                *logged = Instant::now();
                to_stderr(&format!(
                    "cutting the input: {size} bytes after {trials} trials\n"
                ));
            }
            self.goal
                .fails_by_passes(&self.case.with_input(bytes, &self.case.kind))
        };
        let done = cut(&Cuts {
            kind: &self.case.kind,
            unit: self.goal.fault.unit(),
            jobs: self.jobs,
            folder: &self.goal.runner.folder,
            fails: &fails,
            best: &best,
        });
        self.case = self.case.with_input(&best.into_inner(), &self.case.kind);
        done
    }
}

/// The size of a case, as `2 passes on 800 bytes`.
pub(super) fn summary(case: &Case) -> String {
    let (passes, bytes) = (case.passes.len(), case.bytes.len());
    format!(
        "{passes} {} on {bytes} bytes",
        if passes == 1 { "pass" } else { "passes" }
    )
}

/// Whether a recorded flag only shows things, and so has no part in a fault.
pub(super) fn only_shows(flag: &str) -> bool {
    long_name(flag).is_some_and(|name| name.starts_with("dump-"))
}

//! Hill climbing in which one compilation tries other edits on every function.

use std::collections::{BTreeMap, VecDeque};

use fastrand::Rng;
use passdag::Result;

use super::edits::{Edit, Editor, Plan};
use crate::flags::Flags;
use crate::job::{Measure, Outcome};
use crate::previous::{EDITS, Previous};
use crate::session::{Best, Session, Ticket};
use crate::strategy::Strategy;
use crate::trim::{self, Cut, adopt, remove, whole_costs};

/// How many jobs may be open, for each four cores.
const OPEN: usize = 4;

/// The functions' gains are compiled together after this many candidates.
const ADOPTION_PERIOD: u64 = 30;

/// Only this many functions, the largest, get orders of their own. An order has room for no more.
const MAX_FUNCTIONS: usize = 1_000;

/// A function of fewer bytes has little to lose, and is edited less often.
const SMALL: f64 = 120.0;

/// The bytes of each function.
type Sizes = BTreeMap<String, u64>;

pub(super) struct Climb {
    /// It has been compiled, and has passed the test.
    plan: Plan,
    cost: f64,
    measure: Measure,
    /// The part of the cost that is owed to none of the functions.
    rest: f64,
    functions: BTreeMap<String, Climber>,
    /// Edits for all functions to try before anything random.
    queue: VecDeque<Vec<Edit>>,
    /// Edits that have helped some function.
    winners: Vec<Edit>,
    /// The functions that are as an earlier search left them, if others have changed.
    unchanged: Sizes,
    editor: Editor,
    rng: Rng,
    per_function: bool,
    /// Rises when the shared edits change.
    epoch: u64,
    /// The share of the functions that a candidate edits. It falls when the compiler crashes.
    edit_rate: f64,
}

/// The search for one function's edits.
#[derive(Default)]
struct Climber {
    edits: Vec<Edit>,
    size: u64,
    /// Edits to add before anything random.
    queue: VecDeque<Vec<Edit>>,
    /// How many to try at once. Most do nothing to a small function.
    stride: f64,
}

struct Trial {
    ticket: Ticket,
    epoch: u64,
    plan: Plan,
    /// What the plan that it was made from should cost.
    bar: f64,
    /// The edits that are new for all functions.
    shared: Vec<Edit>,
    /// Those new for single ones, with the sizes that they had.
    own: Vec<(String, Vec<Edit>, u64)>,
}

impl Strategy for Climb {
    fn search(
        &mut self,
        session: &mut Session,
        start: &Best,
        previous: Option<&Previous>,
    ) -> Result<()> {
        self.per_function &= !session.scores();
        self.take(Plan::default(), start.cost, &start.measure);
        // An order's edits cannot be told from its text, so it carries them in a note.
        let note = previous.and_then(|previous| serde_json::from_str(previous.note(EDITS)?).ok());
        if let Some((plan, sizes)) =
            note.filter(|(plan, _): &(Plan, Sizes)| self.editor.knows(plan))
            && let Some((cost, measure)) = session.check(&self.editor.job(&plan), self.cost)?
        {
            self.take(plan, cost, &measure);
            self.unchanged = measure
                .functions
                .into_iter()
                .filter(|(name, size)| sizes.get(name) == Some(size))
                .collect();
            if self.unchanged.len() == self.measure.functions.len() {
                self.unchanged.clear();
            }
        }
        let (mut open, mut is_spent) = (VecDeque::new(), false);
        for count in 1.. {
            while !is_spent && open.len() < OPEN * session.width {
                let trial = self.propose(session);
                is_spent = trial.is_none();
                open.extend(trial);
            }
            let Some(trial) = open.pop_front() else {
                break;
            };
            match session.wait(&trial.ticket)? {
                Some(outcome) => self.learn(session, trial, outcome)?,
                None => is_spent = true,
            }
            if count % ADOPTION_PERIOD == 0 && !is_spent {
                self.adopt(session)?;
            }
        }
        session.forget_queued();
        self.adopt(session)
    }

    fn trim(&mut self, session: &mut Session) -> Result<()> {
        session.within(0.75, |session| self.trim_functions(session))?;
        self.adopt(session)?;
        let without = |removed: &[usize]| {
            let shared = remove(&self.plan.shared, 0, removed);
            self.editor.job(&Plan {
                shared,
                ..self.plan.clone()
            })
        };
        let gone = trim::trim(
            session,
            &[(self.plan.shared.len(), self.cost)],
            |session, cuts| {
                let jobs = cuts.iter().map(|cut| without(&cut.removed)).collect();
                whole_costs(session, cuts, jobs, |_, _| true)
            },
        )?;
        let job = without(&gone[0]);
        self.plan.shared = remove(&self.plan.shared, 0, &gone[0]);
        session.prefer(&job)
    }

    fn notes(&self, _: &str) -> (String, String) {
        let note = serde_json::json!([self.plan, self.measure.functions]);
        (String::new(), format!("{EDITS}{note}\n"))
    }
}

impl Climb {
    pub(super) fn new(flags: &Flags, editor: Editor) -> Self {
        Self {
            plan: Plan::default(),
            cost: f64::INFINITY,
            measure: Measure::default(),
            rest: 0.0,
            functions: BTreeMap::new(),
            queue: VecDeque::new(),
            winners: Vec::new(),
            unchanged: Sizes::new(),
            editor,
            rng: Rng::with_seed(flags.seed),
            per_function: !flags.shared,
            epoch: 0,
            edit_rate: 1.0,
        }
    }

    /// Makes `plan` the one to improve.
    fn take(&mut self, plan: Plan, cost: f64, measure: &Measure) {
        self.epoch += u64::from(plan.shared != self.plan.shared);
        (self.plan, self.cost, self.rest) = (plan, cost, cost);
        self.measure = measure.clone();
        let mut largest = Vec::from_iter(measure.functions.iter().filter(|_| self.per_function));
        largest.sort_by_key(|&(name, &size)| (!self.plan.own.contains_key(name), !size));
        let mut earlier = std::mem::take(&mut self.functions);
        for (name, &size) in largest.into_iter().take(MAX_FUNCTIONS) {
            let edits = self.plan.own.get(name).cloned().unwrap_or_default();
            let climber = earlier.remove(name).unwrap_or(Climber {
                stride: (6000.0 / size as f64).clamp(2.0, 6.0),
                ..Climber::default()
            });
            self.rest -= size as f64;
            self.functions.insert(
                name.clone(),
                Climber {
                    edits,
                    size,
                    ..climber
                },
            );
        }
        self.plan
            .own
            .retain(|name, edits| self.functions.contains_key(name) && !edits.is_empty());
    }

    /// The plan with each function's best edits.
    fn latest(&self) -> Plan {
        let own = self
            .functions
            .iter()
            .map(|(name, climber)| (name.clone(), climber.edits.clone()));
        Plan {
            shared: self.plan.shared.clone(),
            own: own.collect(),
        }
    }

    fn propose(&mut self, session: &mut Session) -> Option<Trial> {
        let (mut plan, mut shared, mut own) = (self.latest(), Vec::new(), Vec::new());
        // What happens before inlining is best settled early, since it upsets all else.
        let share = match self.unchanged.is_empty() {
            true => 0.03 + 5.0 / (15.0 + session.evaluations as f64),
            false => 0.03,
        };
        if self.functions.is_empty() || !self.queue.is_empty() || self.rng.f64() < share {
            let early = (!self.functions.is_empty()).then_some(true);
            let count = self.rng.usize(1..=4);
            let planned = self.queue.pop_front();
            shared = self.extend(&mut plan.shared, planned, count, early);
        } else {
            for name in Vec::from_iter(self.functions.keys().cloned()) {
                let climber = self.functions.get_mut(&name).expect("it was just listed");
                let size = climber.size;
                if self.rng.f64() >= self.edit_rate * (size as f64 / SMALL).min(1.0) {
                    continue;
                }
                let (mut edits, mut new) = (climber.edits.clone(), Vec::new());
                // Most of a winner's edits have only come along, and others outlive their use.
                if self.rng.f64() < (edits.len() as f64 / 150.0).min(0.25) {
                    let first = self.rng.usize(..edits.len());
                    let count = self.rng.usize(1..=edits.len().div_ceil(4));
                    edits.drain(first..edits.len().min(first + count));
                } else {
                    let planned = climber.queue.pop_front();
                    let count = (climber.stride + self.rng.f64()) as usize;
                    let mut all = [&plan.shared[..], &edits].concat();
                    new = self.extend(&mut all, planned, count, Some(false));
                    edits.extend(&new);
                }
                plan.own.insert(name.clone(), edits);
                own.push((name, new, size));
            }
        }
        let ticket = session.submit(self.editor.job(&plan))?;
        Some(Trial {
            ticket,
            epoch: self.epoch,
            plan,
            bar: self.expected(),
            shared,
            own,
        })
    }

    /// Adds the `planned` edits to `edits`, or else `count` new ones, and gives those added.
    fn extend(
        &mut self,
        edits: &mut Vec<Edit>,
        planned: Option<Vec<Edit>>,
        count: usize,
        early: Option<bool>,
    ) -> Vec<Edit> {
        let old = edits.len();
        for edit in planned.into_iter().flatten() {
            edits.extend(self.editor.fits(edit, edits).then_some(edit));
        }
        let mut wanted = if edits.len() == old { count } else { 0 };
        for _ in 0..wanted * 10 {
            let borrows = early == Some(false) && self.rng.f64() < 0.25;
            let idea = match self.rng.choice(&self.winners).filter(|_| borrows) {
                Some(&edit) => vec![edit],
                None => self.editor.draw(early, &mut self.rng),
            };
            let before = edits.len();
            for edit in idea {
                edits.extend(self.editor.fits(edit, edits).then_some(edit));
            }
            wanted -= usize::from(edits.len() > before);
            if wanted == 0 {
                break;
            }
        }
        edits[old..].to_vec()
    }

    fn learn(&mut self, session: &mut Session, trial: Trial, outcome: Outcome) -> Result<()> {
        let Some(measure) = outcome.measure() else {
            trial
                .shared
                .iter()
                .for_each(|&edit| self.editor.learn(edit, None));
            self.edit_rate = (self.edit_rate * 0.7).max(0.02);
            return Ok(());
        };
        self.edit_rate = (self.edit_rate * 1.05).min(1.0);
        if !trial.shared.is_empty() {
            return self.learn_shared(session, trial, &measure);
        }
        for (name, new, before) in trial.own.into_iter().filter(|_| trial.epoch == self.epoch) {
            let (Some(climber), Some(&size)) =
                (self.functions.get_mut(&name), measure.functions.get(&name))
            else {
                continue;
            };
            if !new.is_empty() {
                let factor = if size == before { 1.3 } else { 0.87 };
                climber.stride = (climber.stride * factor).clamp(1.0, 10.0);
            }
            new.iter()
                .for_each(|&edit| self.editor.learn(edit, Some(size < before)));
            if size < before {
                self.winners.extend(&new);
            }
            let edits = &trial.plan.own[&name];
            // If another has won since this one was made, both together may do better still.
            if (size, edits.len()) < (climber.size, climber.edits.len()) {
                let displaced = std::mem::replace(&mut climber.edits, edits.clone());
                if climber.size < before {
                    climber.queue.push_back(displaced);
                }
                climber.size = size;
            } else if size < before {
                climber.queue.push_back(new);
            }
        }
        Ok(())
    }

    fn learn_shared(
        &mut self,
        session: &mut Session,
        trial: Trial,
        measure: &Measure,
    ) -> Result<()> {
        let cost = session.judge(&trial.ticket.job, measure, trial.bar.next_down())?;
        trial
            .shared
            .iter()
            .for_each(|&edit| self.editor.learn(edit, Some(cost.is_some())));
        let Some(cost) = cost else {
            return Ok(());
        };
        if cost >= self.expected() {
            self.queue.push_back(trial.shared);
            return Ok(());
        }
        if trial.epoch != self.epoch {
            self.queue.push_back(self.plan.shared.clone());
        }
        let displaced = self.latest().own;
        self.take(trial.plan, cost, measure);
        for (name, edits) in displaced {
            let climber = self
                .functions
                .get_mut(&name)
                .filter(|climber| climber.edits != edits);
            climber
                .into_iter()
                .for_each(|climber| climber.queue.push_back(edits.clone()));
        }
        Ok(())
    }

    /// What the [`latest`](Self::latest) plan should cost.
    fn expected(&self) -> f64 {
        let sizes = self.functions.values().map(|climber| climber.size as f64);
        self.rest + sizes.sum::<f64>()
    }

    /// Puts the functions' best edits into the plan, as far as a compilation bears them out.
    fn adopt(&mut self, session: &mut Session) -> Result<()> {
        let is_new = |(name, edits): &(String, Vec<Edit>)| {
            self.plan.own.get(name).map_or(&[][..], |old| old) != &edits[..]
        };
        let changes = self.latest().own.into_iter().filter(is_new).collect();
        let with = |changes: &[(String, Vec<Edit>)]| {
            let mut plan = self.plan.clone();
            plan.own.extend(changes.iter().cloned());
            plan
        };
        match adopt(session, changes, self.cost, |changes| {
            self.editor.job(&with(changes))
        })? {
            Some(adopted) => self.take(with(&adopted.changes), adopted.cost, &adopted.measure),
            None => self.take(self.plan.clone(), self.cost, &self.measure.clone()),
        }
        Ok(())
    }

    /// One compilation tries a cut in each function.
    fn trim_functions(&mut self, session: &mut Session) -> Result<()> {
        let all = Vec::from_iter(&self.functions);
        let lists = Vec::from_iter(
            all.iter()
                .map(|(_, each)| (each.edits.len(), each.size as f64)),
        );
        let costs = |session: &mut Session, cuts: &[Cut]| {
            let (mut plans, mut taken, mut places) = (Vec::new(), vec![0; all.len()], Vec::new());
            for cut in cuts {
                let ((name, climber), place) = (all[cut.list], taken[cut.list]);
                plans.extend((place == plans.len()).then(|| self.plan.clone()));
                plans[place]
                    .own
                    .insert(name.clone(), remove(&climber.edits, 0, &cut.removed));
                taken[cut.list] += 1;
                places.push((place, name));
            }
            let measures =
                session.measure_all(plans.iter().map(|plan| self.editor.job(plan)).collect())?;
            let size = |(place, name): (usize, _)| {
                Some(*measures[place].as_ref()?.functions.get(name)? as f64)
            };
            Ok(places.into_iter().map(size).collect())
        };
        let gone = trim::trim(session, &lists, costs)?;
        for (climber, removed) in self.functions.values_mut().zip(gone) {
            climber.edits = remove(&climber.edits, 0, &removed);
        }
        Ok(())
    }
}

//! Hill climbing on the whole order and on each function's, with the time going where it pays.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use fastrand::Rng;
use passdag::Result;
use rustc_hash::FxHashSet;

use super::moves::{Level, Moves, Mutation};
use super::order::{Body, Order};
use super::start::{self, Inputs};
use crate::flags::Flags;
use crate::job::{Job, Measure, Outcome, fingerprint};
use crate::lists::merge;
use crate::previous::{INSTRUCTIONS, Previous};
use crate::session::{Best, Session, Ticket};
use crate::trim::adopt;

/// How many jobs may be open, and how many of them on one list, for each four cores. Those on one
/// list cannot build on each other.
const OPEN: usize = 32;
const OPEN_ON_ONE: usize = 4;

/// What setting LLVM up for a job costs, in instructions.
const OVERHEAD: f64 = 120.0;

/// The functions' gains are compiled together after this many times the work of doing so.
const ADOPTION_PERIOD: f64 = 25.0;

/// A function that an earlier search has settled starts as if it had had this many tries.
const SETTLED_TRIES: f64 = 2000.0;

pub(super) struct Climb {
    /// It has been compiled whole, and has passed the test.
    pub order: Order,
    pub cost: f64,
    pub measure: Measure,
    pub functions: BTreeMap<String, Climber>,
    pub moves: Moves,
    whole: Arm,
    rng: Rng,
    per_function: bool,
    pub inputs: Inputs,
    /// The functions that are as an earlier search left them, if others have changed.
    settled: BTreeSet<String>,
    /// Rises when the functions are no longer what their open jobs measure.
    epoch: u64,
    tried: FxHashSet<u64>,
    /// The work since the last adoption.
    work_since_merge: f64,
}

/// The search for one function's order.
#[derive(Default)]
pub(super) struct Climber {
    pub best: Option<Found>,
    /// What to try before anything random.
    queue: VecDeque<Body>,
    /// It does not compile alone.
    is_stuck: bool,
    arm: Arm,
}

#[derive(Clone)]
pub(super) struct Found {
    pub body: Body,
    pub size: u64,
    pub active: Vec<usize>,
}

/// How well work on one list has paid.
#[derive(Default)]
struct Arm {
    instructions: f64,
    tries: f64,
    /// The bytes gained by a try, lately.
    gain: f64,
    open: usize,
}

struct Trial {
    ticket: Ticket,
    epoch: u64,
    mutations: Vec<Mutation>,
    candidate: Candidate,
}

enum Candidate {
    Whole {
        order: Box<Order>,
        parent: Box<Order>,
    },
    Function {
        name: String,
        body: Body,
        parent: Option<Found>,
    },
}

impl Climb {
    /// Tries candidates until the budget is spent.
    pub(super) fn search(
        &mut self,
        session: &mut Session,
        start: &Best,
        previous: Option<&Previous>,
    ) -> Result<()> {
        self.per_function &= !session.scores();
        self.choose_whole_order(session, start, previous)?;
        let (mut open, mut is_spent) = (VecDeque::new(), false);
        loop {
            while !is_spent && open.len() < OPEN * session.width {
                let Some(name) = self.choose(session.width) else {
                    break;
                };
                let (job, candidate, mutations) = self.propose(name);
                let Some(ticket) = session.submit(job) else {
                    is_spent = true;
                    break;
                };
                open.push_back(Trial {
                    ticket,
                    epoch: self.epoch,
                    mutations,
                    candidate,
                });
            }
            let Some(trial) = open.pop_front() else {
                break;
            };
            if let Some(outcome) = session.wait(&trial.ticket)? {
                self.learn(session, trial, outcome)?;
            } else {
                is_spent = true;
            }
            if self.work_since_merge > ADOPTION_PERIOD * self.whole.work() && !is_spent {
                self.adopt(session)?;
            }
        }
        session.forget_queued();
        self.adopt(session)
    }

    pub(super) fn new(flags: &Flags, moves: Moves, inputs: Inputs) -> Self {
        Self {
            order: Order::default(),
            cost: f64::INFINITY,
            measure: Measure::default(),
            functions: BTreeMap::new(),
            moves,
            whole: Arm::default(),
            rng: Rng::with_seed(flags.seed),
            per_function: !flags.shared,
            inputs,
            settled: BTreeSet::new(),
            epoch: 0,
            tried: FxHashSet::default(),
            work_since_merge: 0.0,
        }
    }

    /// Settles what concerns the whole module: its passes, the code generator's options, and inlining.
    fn choose_whole_order(
        &mut self,
        session: &mut Session,
        start: &Best,
        previous: Option<&Previous>,
    ) -> Result<()> {
        let mut earlier = None;
        if let Some(previous) = previous.filter(|previous| previous.order != start.order)
            && let Ok(order) = Order::parse(&previous.order)
            && (self.per_function || order.own.is_empty() && order.calls.is_empty())
            && let Some((cost, measure)) = session.check(&order.job(), start.cost)?
        {
            let sizes = previous
                .note(INSTRUCTIONS)
                .and_then(|note| serde_json::from_str(note).ok());
            let sizes: BTreeMap<String, u64> = sizes.unwrap_or_default();
            let same = measure
                .functions
                .iter()
                .filter(|&(name, size)| sizes.get(name) == Some(size));
            self.settled = same.map(|(name, _)| name.clone()).collect();
            // An order for other code is no better a start than the usual ones.
            let is_for_this_code =
                !self.settled.is_empty() || measure.functions.len() == 1 || sizes.is_empty();
            if self.settled.len() == measure.functions.len() {
                self.settled.clear();
            }
            earlier = is_for_this_code.then_some((order, cost, measure));
        }
        let mut best = match earlier {
            Some(earlier) => earlier,
            None => start::best_seed(session, start, &self.inputs, &self.moves, self.per_function)?,
        };
        if self.settled.is_empty() {
            best = session.phase(0.25, |session| {
                start::with_additions(session, best, &self.moves)
            })?;
        } else {
            self.whole.tries = SETTLED_TRIES;
        }
        if self.per_function {
            best = session.phase(0.3, |session| {
                self.inputs.graph.tune(session, best, &self.settled)
            })?;
        }
        self.take(best.0, best.1, best.2);
        Ok(())
    }

    /// Makes `order` the one to improve. Its functions may be new, so all are measured again.
    fn take(&mut self, order: Order, cost: f64, measure: Measure) {
        (self.order, self.cost, self.measure) = (order, cost, measure);
        let sizes = &self.measure.functions;
        self.order.own.retain(|name, _| sizes.contains_key(name));
        self.whole.instructions = sizes.values().sum::<u64>() as f64;
        self.epoch += 1;
        self.functions.retain(|name, _| sizes.contains_key(name));
        for (name, &size) in sizes.iter().filter(|_| self.per_function) {
            let present = self.order.body_of(name);
            let climber = self.functions.entry(name.clone()).or_insert_with(|| {
                let with =
                    |step| Body::new([&present.steps[..], std::slice::from_ref(step)].concat());
                let own = self.moves.extra.function.iter().map(with);
                let mut climber = Climber::default();
                match self.settled.contains(name) {
                    true => climber.arm.tries = SETTLED_TRIES,
                    false => climber.queue = own.chain(self.moves.bodies()).collect(),
                }
                climber
            });
            climber
                .queue
                .extend(climber.best.take().map(|best| best.body));
            climber.queue.retain(|body| body != present);
            climber.queue.push_front(present.clone());
            (climber.arm.instructions, climber.arm.open) = (size as f64, 0);
            climber.is_stuck = false;
        }
    }

    /// The function to work on next, or `Some(None)` for the whole order. `None` is to wait.
    fn choose(&mut self, width: usize) -> Option<Option<String>> {
        let functions = self
            .functions
            .iter()
            .filter(|(_, climber)| !climber.is_stuck);
        let functions = functions.map(|(name, climber)| {
            let is_waiting = climber.best.is_none() && climber.queue.is_empty();
            let is_full = is_waiting || climber.arm.open >= OPEN_ON_ONE * width;
            (Some(name), climber.arm.priority(), is_full)
        });
        // An edit of the whole order costs twice as much, and soon upsets more than it gains.
        let whole = self.whole.priority() * 0.5 * 8.0 / (8.0 + self.whole.tries);
        let whole = (None, whole, self.whole.open >= OPEN_ON_ONE * width);
        let (mut highest, mut chosen) = (0.0_f64, None);
        for (name, priority, is_full) in functions.chain([whole]) {
            let priority = priority * (1.0 + self.rng.f64());
            highest = highest.max(priority);
            if !is_full && chosen.is_none_or(|(_, other)| priority > other) {
                chosen = Some((name, priority));
            }
        }
        let (name, _) = chosen.filter(|&(_, priority)| priority >= highest / 3.0)?;
        Some(name.cloned())
    }

    fn propose(&mut self, name: Option<String>) -> (Job, Candidate, Vec<Mutation>) {
        let arm = match &name {
            Some(name) => &mut self.functions.get_mut(name).expect("it was chosen").arm,
            None => &mut self.whole,
        };
        (arm.tries, arm.open) = (arm.tries + 1.0, arm.open + 1);
        self.work_since_merge += arm.work();
        for repeats in 0.. {
            let mut mutations = Vec::new();
            let (job, candidate) = match &name {
                Some(name) => self.edit_function(name, &mut mutations),
                None => self.edit_whole(&mut mutations),
            };
            let is_planned = name.is_some() && mutations.is_empty();
            if self.tried.insert(fingerprint(&job.order())) || is_planned || repeats > 20 {
                return (job, candidate, mutations);
            }
        }
        unreachable!("the repeats are bounded")
    }

    fn edit_function(&mut self, name: &str, mutations: &mut Vec<Mutation>) -> (Job, Candidate) {
        let climber = self.functions.get_mut(name).expect("it was chosen");
        let parent = climber.best.clone();
        let body = climber.queue.pop_front().unwrap_or_else(|| {
            let best = parent.as_ref().expect("it waits for its first result");
            let (mut steps, mut active) = (
                best.body.steps.clone(),
                Some(&best.active[..]).filter(|_| !best.body.joined),
            );
            while mutations.is_empty() || self.rng.f64() < 0.25 {
                mutations.push(self.moves.edit(
                    &mut steps,
                    active.take(),
                    Level::Function,
                    &mut self.rng,
                ));
            }
            Body::new(steps)
        });
        let job = self
            .order
            .function_job(name, &body, parent.as_ref().map(|best| &best.body));
        (
            job,
            Candidate::Function {
                name: name.into(),
                body,
                parent,
            },
        )
    }

    fn edit_whole(&mut self, mutations: &mut Vec<Mutation>) -> (Job, Candidate) {
        let mut order = self.order.clone();
        let has_own = !self.functions.is_empty();
        let (steps, level) = match self.rng.u8(..10) {
            0..=4 if !has_own => (&mut order.body.steps, Level::Function),
            5..=7 if !order.walk.is_empty() => (&mut order.walk, Level::Function),
            8 => (&mut order.tail, Level::Module),
            _ => (&mut order.head, Level::Module),
        };
        mutations.push(self.moves.edit(steps, None, level, &mut self.rng));
        let parent = self.order.clone();
        (
            order.job(),
            Candidate::Whole {
                order: order.into(),
                parent: parent.into(),
            },
        )
    }

    fn learn(&mut self, session: &mut Session, trial: Trial, outcome: Outcome) -> Result<()> {
        let has_failed = matches!(outcome, Outcome::Failed(_));
        let won = match trial.candidate {
            Candidate::Whole { order, parent } => {
                self.whole.open -= 1;
                self.learn_whole(session, *order, &parent, outcome.measure())?
            }
            Candidate::Function { .. } if trial.epoch != self.epoch => return Ok(()),
            Candidate::Function { name, body, parent } => {
                let climber = self
                    .functions
                    .get_mut(&name)
                    .expect("the epoch is the same");
                climber.learn(&name, body, parent, outcome.measure())
            }
        };
        for mutation in trial.mutations {
            self.moves.learn(mutation, (!has_failed).then_some(won));
        }
        Ok(())
    }

    fn learn_whole(
        &mut self,
        session: &mut Session,
        order: Order,
        parent: &Order,
        measure: Option<Measure>,
    ) -> Result<bool> {
        let mut gain = 0.0;
        if let Some(measure) = measure
            && let Some(cost) = session.judge(&order.job(), &measure, self.cost.next_down())?
        {
            gain = self.cost - cost;
            let displaced = std::mem::take(&mut self.order);
            self.take(order, cost, measure);
            // It did not know of the last winner, whose edit may still help.
            if displaced != *parent {
                let mut both = self.order.clone();
                both.head = merge(&parent.head, &displaced.head, &both.head);
                both.walk = merge(&parent.walk, &displaced.walk, &both.walk);
                both.tail = merge(&parent.tail, &displaced.tail, &both.tail);
                both.body.steps =
                    merge(&parent.body.steps, &displaced.body.steps, &both.body.steps);
                both.own = displaced.own;
                if let Some((cost, measure)) =
                    session.check_in_time(&both.job(), cost.next_down())?
                {
                    self.take(both, cost, measure);
                }
            }
        }
        self.whole.note(gain);
        Ok(gain > 0.0)
    }

    /// Puts the functions' best orders into the whole one, as far as that bears them out.
    pub(super) fn adopt(&mut self, session: &mut Session) -> Result<()> {
        self.work_since_merge = 0.0;
        let changes = self.functions.iter().filter_map(|(name, climber)| {
            let body = &climber.best.as_ref()?.body;
            (body != self.order.body_of(name)).then(|| (name.clone(), body.clone()))
        });
        let changes = Vec::from_iter(changes);
        let job = |changes: &[(String, Body)]| {
            let mut order = self.order.clone();
            order.own.extend(changes.iter().cloned());
            order.job()
        };
        if let Some(adopted) = adopt(session, changes.clone(), self.cost, job)? {
            self.order.own.extend(adopted.changes);
            (self.cost, self.measure) = (adopted.cost, adopted.measure);
        }
        for (name, body) in changes {
            let present = self.order.body_of(&name);
            if let Some(climber) = self.functions.get_mut(&name).filter(|_| body != *present) {
                (climber.best, climber.queue) = (None, [present.clone()].into());
            }
        }
        Ok(())
    }
}

impl Climber {
    /// Whether the candidate beat the order that it was made from.
    fn learn(
        &mut self,
        name: &str,
        body: Body,
        parent: Option<Found>,
        measure: Option<Measure>,
    ) -> bool {
        self.arm.open -= 1;
        let Some(measure) = measure else {
            self.is_stuck = self.best.is_none() && self.queue.is_empty() && self.arm.open == 0;
            self.arm.note(0.0);
            return false;
        };
        let (size, instructions) = (measure.size(), measure.functions.get(name).copied());
        let found = Found {
            body,
            size,
            active: measure.active,
        };
        let Some(best) = &self.best else {
            self.best = Some(found);
            return false;
        };
        let won = parent.as_ref().is_some_and(|parent| size < parent.size);
        // Another has won since this one was made. Both edits together may do better still.
        if let Some(parent) = parent.filter(|parent| won && parent.body != best.body) {
            let both = Body::new(merge(
                &parent.body.steps,
                &best.body.steps,
                &found.body.steps,
            ));
            if both != best.body && both != found.body {
                self.queue.push_back(both);
            }
        }
        self.arm.note(best.size.saturating_sub(size) as f64);
        if (size, found.active.len()) < (best.size, best.active.len()) {
            self.arm.instructions = instructions.unwrap_or_default() as f64;
            self.best = Some(found);
        }
        won
    }
}

impl Arm {
    fn work(&self) -> f64 {
        self.instructions + OVERHEAD
    }

    /// The bytes that a unit of work should gain. Untried code has a few percent to lose.
    fn priority(&self) -> f64 {
        (self.gain + 0.1 * (self.instructions + 1.0) / (self.tries + 10.0)) / self.work()
    }

    fn note(&mut self, gain: f64) {
        // One great gain says little about the next.
        self.gain += (gain.min(self.instructions / 20.0) - self.gain) / 25.0;
    }
}

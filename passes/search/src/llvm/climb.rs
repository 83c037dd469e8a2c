//! Hill climbing on the whole order and on each function's, with the time going where it pays.

use std::collections::{BTreeMap, VecDeque};

use fastrand::Rng;
use passdag::Result;
use rustc_hash::FxHashSet;

use super::moves::{Level, Moves, Mutation};
use super::order::{Body, Order};
use crate::flags::Flags;
use crate::job::{Job, Measure, Outcome, fingerprint};
use crate::lists::merge;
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
    is_marked: bool,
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
        order: Order,
        parent: Order,
    },
    Function {
        name: String,
        body: Body,
        parent: Option<Found>,
    },
}

impl Climb {
    /// Tries candidates until the budget is spent.
    pub(super) fn search(&mut self, session: &mut Session, start: &Best) -> Result<()> {
        self.per_function &= !session.scores();
        self.open(session, start)?;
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

    pub(super) fn new(flags: &Flags, moves: Moves, is_marked: bool) -> Self {
        Self {
            order: Order::default_oz(),
            cost: f64::INFINITY,
            measure: Measure::default(),
            functions: BTreeMap::new(),
            moves,
            whole: Arm::default(),
            rng: Rng::with_seed(flags.seed),
            per_function: !flags.shared,
            is_marked,
            epoch: 0,
            tried: FxHashSet::default(),
            work_since_merge: 0.0,
        }
    }

    /// Chooses among the known good orders.
    fn open(&mut self, session: &mut Session, start: &Best) -> Result<()> {
        let mut seeds = self.moves.seeds();
        if session.scores() {
            let named = |name: &str| Order {
                head: vec![name.into()],
                ..Order::default()
            };
            seeds.splice(0..0, ["default<O2>", "default<O3>"].map(named));
        }
        seeds.push(Order::default_oz());
        if !self.is_marked {
            let plain = if session.scores() {
                seeds.clone()
            } else {
                Vec::new()
            };
            for order in &mut seeds {
                order.head.insert(0, "function(mark<minsize>)".into());
            }
            seeds.splice(0..0, plain);
        }
        let jobs = Vec::from_iter(seeds.iter().map(Order::job));
        let measures = session.within(0.4, |session| session.measure_all(jobs))?;
        let (mut chosen, mut lowest) = (None, f64::INFINITY);
        for (order, measure) in seeds.into_iter().zip(measures) {
            let Some(measure) = measure else { continue };
            // What a heavy head has done, a function's own order cannot undo.
            let is_heavy = self.per_function && order.walk.len() <= 1;
            let handicap = if is_heavy { 1.02 } else { 1.0 };
            if let Some(cost) = session.judge(&order.job(), &measure, lowest / handicap)? {
                (chosen, lowest) = (Some((order, cost, measure)), cost * handicap);
            }
        }
        self.cost = start.cost;
        if let Some((order, cost, measure)) = chosen {
            self.take(order, cost, measure);
        }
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
                let queue = self.moves.bodies().chain(self.moves.extra.iter().map(with));
                Climber {
                    queue: queue.collect(),
                    ..Climber::default()
                }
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
            let (mut steps, mut active) = (best.body.steps.clone(), Some(&best.active[..]));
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
        let inlined = self.measure.inlined.iter().chain(&self.order.kept);
        let toggled = self
            .rng
            .choice(Vec::from_iter(inlined))
            .filter(|_| self.per_function);
        let has_own = !self.functions.is_empty();
        match (self.rng.u8(..10), toggled) {
            (0..=2, Some(name)) => {
                if !order.kept.remove(name) {
                    order.kept.insert(name.clone());
                }
            }
            (choice, _) => {
                let (steps, level) = match choice {
                    0..=5 if !has_own => (&mut order.body.steps, Level::Function),
                    6 | 7 if !order.walk.is_empty() => (&mut order.walk, Level::Function),
                    8 => (&mut order.tail, Level::Module),
                    _ => (&mut order.head, Level::Module),
                };
                mutations.push(self.moves.edit(steps, None, level, &mut self.rng));
            }
        }
        let parent = self.order.clone();
        (order.job(), Candidate::Whole { order, parent })
    }

    fn learn(&mut self, session: &mut Session, trial: Trial, outcome: Outcome) -> Result<()> {
        let has_failed = matches!(outcome, Outcome::Failed(_));
        let won = match trial.candidate {
            Candidate::Whole { order, parent } => {
                self.whole.open -= 1;
                self.learn_whole(session, order, &parent, outcome.measure())?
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
                both.kept = &both.kept ^ &(&parent.kept ^ &displaced.kept);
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

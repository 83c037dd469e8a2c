//! The orders to start from, and the edits that make new candidates.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::order::{Body, Order, Step};
use crate::lists::{Tally, draw};

const DATA: &str = include_str!("../../data/llvm-moves.txt");

/// A list with more steps only shrinks.
const MAX_STEPS: usize = 120;

#[derive(Clone)]
struct Phrase {
    steps: Vec<Step>,
    weight: f64,
    tally: Tally,
}

/// Whose passes a list holds.
#[derive(Clone, Copy)]
pub(super) enum Level {
    Function,
    Module,
}

/// What went into a candidate, so that it gets the credit or the blame.
#[derive(Clone, Copy)]
pub(super) struct Mutation {
    level: Level,
    kind: usize,
    phrase: Option<usize>,
}

#[derive(Clone, Copy)]
enum Kind {
    Insert,
    Append,
    Remove,
    RemoveRun,
    Replace,
    Move,
}

const KINDS: [(Kind, f64); 6] = [
    (Kind::Insert, 5.0),
    (Kind::Append, 2.0),
    (Kind::Remove, 2.0),
    (Kind::RemoveRun, 0.5),
    (Kind::Replace, 1.0),
    (Kind::Move, 1.5),
];

pub(super) struct Moves {
    lists: BTreeMap<&'static str, Vec<Phrase>>,
    kinds: [[Tally; KINDS.len()]; 2],
    lowerings: Vec<Step>,
    /// The user's own passes, which every function tries.
    pub extra: Vec<Step>,
}

impl Moves {
    pub(super) fn new(extra: Vec<String>) -> Self {
        let mut moves = Self {
            lists: BTreeMap::new(),
            kinds: Default::default(),
            lowerings: Vec::new(),
            extra: extra.into_iter().map(Step::from).collect(),
        };
        let mut list = "";
        for line in DATA
            .lines()
            .filter(|line| !line.is_empty() && !line.starts_with('#'))
        {
            match line.strip_prefix('[') {
                Some(title) => list = title.trim_end_matches(']'),
                None => {
                    let phrase = moves.read(line);
                    moves.lists.entry(list).or_default().push(phrase);
                }
            }
        }
        for step in moves.extra.clone() {
            let phrase = Phrase {
                steps: vec![step],
                weight: 5.0,
                tally: Tally::default(),
            };
            moves.phrases(Level::Function).push(phrase);
        }
        moves
    }

    fn read(&mut self, line: &str) -> Phrase {
        let mut phrase = Phrase {
            steps: Vec::new(),
            weight: 1.0,
            tally: Tally::default(),
        };
        for word in line.split(' ') {
            if let Ok(weight) = word.parse() {
                phrase.weight = weight;
            } else if let Some(list) = word.strip_prefix('$') {
                phrase.steps.extend(self.all(list));
            } else {
                phrase.steps.push(word.trim_start_matches('!').into());
                self.lowerings
                    .extend(word.strip_prefix('!').map(Step::from));
            }
        }
        phrase
    }

    fn all(&self, list: &str) -> Vec<Step> {
        self.lists[list]
            .iter()
            .flat_map(|phrase| phrase.steps.clone())
            .collect()
    }

    fn phrases(&mut self, level: Level) -> &mut Vec<Phrase> {
        let list = match level {
            Level::Function => "function",
            Level::Module => "module",
        };
        self.lists.get_mut(list).expect("the data has both")
    }

    /// Whether the code may be wrong without `step`.
    pub(super) fn lowers(&self, step: &Step) -> bool {
        self.lowerings.contains(step)
    }

    /// The orders that every function tries first.
    pub(super) fn bodies(&self) -> impl Iterator<Item = Body> {
        self.lists["bodies"]
            .iter()
            .map(|phrase| Body::new(phrase.steps.clone()))
    }

    /// The whole orders to try first. The earlier ones leave more to a function's own order.
    pub(super) fn seeds(&self) -> Vec<Order> {
        let light = |walk: &Phrase, body: Body| Order {
            head: self.all("head"),
            walk: walk.steps.clone(),
            body,
            tail: self.all("tail"),
            ..Order::default()
        };
        let (walks, bodies) = (&self.lists["walks"], Vec::from_iter(self.bodies()));
        vec![
            light(&walks[0], bodies[0].clone()),
            light(&walks[0], bodies[1].clone()),
            light(&walks[1], bodies[0].clone()),
            Order {
                body: Body::new(self.all("after-oz")),
                ..Order::default_oz()
            },
            light(&walks[2], bodies[0].clone()),
        ]
    }

    /// Edits `steps` once. If it is known which of them are `active`, only those are taken out.
    pub(super) fn edit(
        &mut self,
        steps: &mut Vec<Step>,
        active: Option<&[usize]>,
        level: Level,
        rng: &mut Rng,
    ) -> Mutation {
        let free = (0..steps.len()).filter(|at| {
            !self.lowers(&steps[*at]) && active.is_none_or(|active| active.contains(at))
        });
        let victim = rng.choice(Vec::from_iter(free));
        let kinds = KINDS.iter().zip(self.kinds[level as usize]);
        let weights = kinds.map(|(&(kind, weight), tally)| match kind {
            Kind::Insert | Kind::Append if steps.len() >= MAX_STEPS => 0.0,
            Kind::Insert | Kind::Append => weight * tally.priority(),
            _ => victim.map_or(0.0, |_| weight * tally.priority()),
        });
        let kind = draw(weights, rng).unwrap_or_default();
        let phrases = self.phrases(level);
        let weights = phrases
            .iter()
            .map(|phrase| phrase.weight * phrase.tally.priority());
        let phrase = draw(weights, rng).unwrap_or_default();
        let (mut new, at) = (phrases[phrase].steps.clone(), victim.unwrap_or_default());

        let mut phrase = Some(phrase);
        let anywhere = rng.usize(..=steps.len());
        let place = match KINDS[kind].0 {
            Kind::Insert => anywhere..anywhere,
            Kind::Append => {
                let near_end = steps.len().saturating_sub(rng.usize(..3));
                near_end..near_end
            }
            Kind::Replace => at..at + 1,
            Kind::Remove => {
                (new, phrase) = (Vec::new(), None);
                at..at + 1
            }
            Kind::RemoveRun => {
                let run = at..steps.len().min(at + rng.usize(2..=6));
                let kept = steps[run.clone()].iter().filter(|step| self.lowers(step));
                (new, phrase) = (kept.cloned().collect(), None);
                run
            }
            Kind::Move => {
                (new, phrase) = (vec![steps.remove(at)], None);
                anywhere.min(steps.len())..anywhere.min(steps.len())
            }
        };
        steps.splice(place, new);
        Mutation {
            level,
            kind,
            phrase,
        }
    }

    /// `won` is `None` for a candidate that crashed or hung.
    pub(super) fn learn(&mut self, mutation: Mutation, won: Option<bool>) {
        self.kinds[mutation.level as usize][mutation.kind].count(won == Some(true));
        if let Some(phrase) = mutation.phrase {
            let tally = &mut self.phrases(mutation.level)[phrase].tally;
            match won {
                Some(won) => tally.count(won),
                None => tally.count_failure(),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_move_has_a_pass_whose_output_varies() {
        for line in super::DATA.lines().filter(|line| !line.starts_with('#')) {
            assert!(!line.contains("gvn-sink") && !line.contains("newgvn"));
        }
    }
}

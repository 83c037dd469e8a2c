//! The orders to start from, and the edits that make new candidates.

use std::collections::BTreeMap;

use fastrand::Rng;
use passdag::Element;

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

/// The lists whose phrases are each one move. In the others, an untrusted step is left out alone.
const MOVES: &[&str] = &["function", "module", "after-head", "before-tail", "codegen"];

/// How the command line changes the moves. The steps are those of `--try`.
#[derive(Default)]
pub(super) struct Extra {
    pub function: Vec<Step>,
    pub module: Vec<Step>,
    /// Options of the code generator.
    pub options: Vec<Step>,
    /// The names in all of these that are not trusted.
    pub untrusted: Vec<String>,
    /// The names that the compiler's flags rule out.
    pub ruled_out: Vec<&'static str>,
}

/// An addition to the whole order, which is tried once before anything random.
#[derive(Clone)]
pub(super) enum Addition {
    AfterHead(Vec<Step>),
    BeforeTail(Vec<Step>),
    Options(Vec<Step>),
}

pub(super) struct Moves {
    lists: BTreeMap<&'static str, Vec<Phrase>>,
    kinds: [[Tally; KINDS.len()]; 2],
    lowerings: Vec<Step>,
    pub extra: Extra,
}

impl Moves {
    pub(super) fn new(extra: Extra) -> Self {
        let mut moves = Self {
            lists: BTreeMap::new(),
            kinds: Default::default(),
            lowerings: Vec::new(),
            extra,
        };
        let mut list = "";
        for line in DATA
            .lines()
            .filter(|line| !line.is_empty() && !line.starts_with('#'))
        {
            match line.strip_prefix('[') {
                Some(title) => list = title.trim_end_matches(']'),
                None => {
                    let mut phrase = moves.read(line);
                    let length = phrase.steps.len();
                    let is_ruled_out = |step: &Step| {
                        moves
                            .extra
                            .ruled_out
                            .iter()
                            .any(|name| step.starts_with(name))
                    };
                    phrase.steps.retain(|step| !is_ruled_out(step));
                    phrase.steps.retain(|step| match list {
                        "codegen" | "options" => {
                            moves.forbidden(&format!("codegen<{step}>")).is_empty()
                        }
                        _ => moves.forbidden(step).is_empty(),
                    });
                    let phrases = moves.lists.entry(list).or_default();
                    phrases.extend(
                        (phrase.steps.len() == length || !MOVES.contains(&list)).then_some(phrase),
                    );
                }
            }
        }
        let Extra {
            function,
            module,
            options,
            ..
        } = &moves.extra;
        for (list, steps) in [
            ("function", function),
            ("module", module),
            ("after-head", module),
            ("codegen", options),
        ] {
            let phrase = |step: &Step| Phrase {
                steps: vec![step.clone()],
                weight: 5.0,
                tally: Tally::default(),
            };
            moves
                .lists
                .entry(list)
                .or_default()
                .splice(..0, steps.iter().map(phrase));
        }
        moves
    }

    /// The names in this pipeline text that are neither trusted nor given with `--try`.
    pub(super) fn forbidden(&self, text: &str) -> Vec<String> {
        let mut names = passdag_orders::untrusted(&Element::parse(text).unwrap_or_default());
        names.retain(|name| !self.extra.untrusted.contains(name));
        names
    }

    pub(super) fn additions(&self) -> Vec<Addition> {
        let list = |name| self.lists[name].iter().map(|phrase| phrase.steps.clone());
        let mut all = Vec::from_iter(list("after-head").map(Addition::AfterHead));
        // The user's own come first, and then the options, which gain most for their time.
        let own = self.extra.module.len();
        all.splice(own..own, list("codegen").map(Addition::Options));
        all.extend(list("before-tail").map(Addition::BeforeTail));
        all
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
    /// `own` is LLVM's own pipeline for size.
    pub(super) fn seeds(&self, own: &str) -> Vec<Order> {
        let light = |walk: &Phrase, body: Body| Order {
            head: self.all("head"),
            walk: walk.steps.clone(),
            body,
            tail: self.all("tail"),
            options: self.all("options"),
            ..Order::default()
        };
        let (walks, bodies) = (&self.lists["walks"], Vec::from_iter(self.bodies()));
        vec![
            light(&walks[0], bodies[0].clone()),
            light(&walks[0], bodies[1].clone()),
            light(&walks[1], bodies[0].clone()),
            Order {
                body: Body::new(self.all("after-oz")),
                tail: self.all("tail"),
                options: self.all("options"),
                ..Order::named(own)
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
    fn smallest_has_only_trusted_passes() {
        let moves = super::Moves::new(Default::default());
        let order = include_str!("../../data/smallest.order");
        assert_eq!(
            moves.forbidden(&format!("{order}\nattributor")),
            ["attributor"]
        );
    }

    #[test]
    fn no_move_has_a_pass_whose_output_varies() {
        for line in super::DATA.lines().filter(|line| !line.starts_with('#')) {
            assert!(!line.contains("gvn-sink") && !line.contains("newgvn"));
        }
    }

    #[test]
    fn an_untrusted_pass_is_drawn_only_with_try() {
        let has_attributor = |untrusted: &[&str]| {
            let untrusted = untrusted.iter().map(|name| name.to_string()).collect();
            let moves = super::Moves::new(super::Extra {
                untrusted,
                ..Default::default()
            });
            let mut steps = moves
                .lists
                .values()
                .flatten()
                .flat_map(|phrase| &phrase.steps);
            steps.any(|step| step.contains("attributor"))
        };
        assert!(!has_attributor(&[]) && has_attributor(&["attributor"]));
    }
}

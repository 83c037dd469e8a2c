//! A candidate as edits of GCC's own order. Edits add up in any order, so winners can be combined,
//! passed from one function to another, and taken back one by one.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use serde::{Deserialize, Serialize};

use super::orders::GccOrders;
use crate::job::Job;
use crate::lists::{Tally, draw};

/// The list that runs before inlining, where one function's order changes the others' code.
const EARLY: usize = 0;

/// How much passes tend to change code at `-Os`. Any other has [`RARELY`].
#[rustfmt::skip]
const WEIGHTS: &[(f64, &[&str])] = &[
    (3.0, &["pre", "sink", "dom", "fre", "ivopts", "hoist", "reassoc", "ce1"]),
    (1.5, &[
        "forwprop", "threadfull", "thread", "ethread", "vrp", "evrp", "phiopt", "ch", "lim",
        "ifcombine", "slsr", "cse1", "cse2", "fwprop1", "fwprop2", "cprop", "loop2", "fix_loops",
    ]),
    (0.7, &[
        "ccp", "mergephi", "copyprop", "dce", "cddce", "dse", "cselim", "sra", "esra", "cunrolli",
        "cunroll", "ivcanon", "store-merging", "dse1", "stv", "switchlower", "switchconv",
        "iftoswitch", "fnsplit", "profile_estimate", "phiprop", "laddress", "widening_mul", "alias",
        "sccp", "ldist", "bswap", "strlen", "tailr",
    ]),
];
const RARELY: f64 = 0.05;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) struct Edit {
    list: usize,
    group: usize,
    /// Whether the group leaves its own place.
    drops: bool,
    /// The group of GCC's order before which it runs, or runs once more.
    before: Option<usize>,
}

/// The edits for all functions, and those that single ones have besides.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Plan {
    pub shared: Vec<Edit>,
    pub own: BTreeMap<String, Vec<Edit>>,
}

pub(super) struct Editor {
    compiler: Arc<dyn GccOrders>,
    lengths: Vec<usize>,
    /// Every group of every list.
    groups: Vec<Group>,
}

struct Group {
    list: usize,
    index: usize,
    name: String,
    weight: f64,
    tally: Tally,
}

impl Editor {
    pub(super) fn new(compiler: Arc<dyn GccOrders>) -> Self {
        let (mut lengths, mut groups) = (Vec::new(), Vec::new());
        for (list, labels) in compiler.lists().iter().enumerate() {
            lengths.push(labels.len());
            for (index, label) in labels.iter().enumerate() {
                let name = label.split('@').next().unwrap_or(label);
                let known = WEIGHTS.iter().find(|(_, names)| names.contains(&name));
                let (weight, tally) = (known.map_or(RARELY, |known| known.0), Tally::default());
                groups.push(Group {
                    list,
                    index,
                    name: name.into(),
                    weight,
                    tally,
                });
            }
        }
        Self {
            compiler,
            lengths,
            groups,
        }
    }

    /// A list whose edits are illegal together, or do not fit into an order, goes without them.
    pub(super) fn job(&self, plan: &Plan) -> Job {
        let mut sections = Vec::new();
        let own = plan
            .own
            .iter()
            .map(|(name, edits)| (Some(name), &edits[..]));
        for (name, edits) in std::iter::once((None, &[][..])).chain(own) {
            let all = [&plan.shared, edits].concat();
            for list in 0..self.lengths.len() {
                if name.is_none() || edits.iter().any(|edit| edit.list == list) {
                    sections.push((name.map(String::as_str), list, self.apply(list, &all)));
                }
            }
        }
        Job::Replay {
            order: self.compiler.write(&sections),
        }
    }

    fn apply(&self, list: usize, edits: &[Edit]) -> Vec<usize> {
        let edits = Vec::from_iter(edits.iter().filter(|edit| edit.list == list));
        let mut groups = Vec::new();
        for place in 0..=self.lengths[list] {
            let arrivals = edits.iter().filter(|edit| edit.before == Some(place));
            groups.extend(arrivals.map(|edit| edit.group));
            let is_dropped = edits.iter().any(|edit| edit.drops && edit.group == place);
            groups.extend((place < self.lengths[list] && !is_dropped).then_some(place));
        }
        groups
    }

    /// Whether each edit of `plan`, which comes from a file, names a group of this compiler.
    pub(super) fn knows(&self, plan: &Plan) -> bool {
        let mut edits = plan.own.values().chain([&plan.shared]).flatten();
        edits.all(|edit| {
            self.lengths
                .get(edit.list)
                .is_some_and(|&length| edit.group < length)
        })
    }

    /// Whether `edit` is new to `edits`, and legal with them.
    pub(super) fn fits(&self, edit: Edit, edits: &[Edit]) -> bool {
        let groups = self.apply(edit.list, &[edits, &[edit]].concat());
        !edits.contains(&edit)
            && groups != self.apply(edit.list, edits)
            && self.compiler.is_legal(edit.list, &groups)
    }

    /// One idea, as edits that may or may not fit: for the early list or not, as `early` says, or
    /// else for any.
    pub(super) fn draw(&self, early: Option<bool>, rng: &mut Rng) -> Vec<Edit> {
        let is_eligible = |group: &Group| early.is_none_or(|early| early == (group.list == EARLY));
        let weights = self.groups.iter().map(|group| match is_eligible(group) {
            true => group.weight * group.tally.priority(),
            false => 0.0,
        });
        let Some(group) = draw(weights, rng).map(|at| &self.groups[at]) else {
            return Vec::new();
        };
        let edit = |group: &Group, drops, before| Edit {
            list: group.list,
            group: group.index,
            drops,
            before,
        };
        // Later passes wash out much of what an early one does.
        let length = self.lengths[group.list];
        let place = Some(rng.usize(..=length).max(rng.usize(..=length)));
        let twins = self.groups.iter().filter(|other| other.name == group.name);
        match rng.u8(..10) {
            0 | 1 => vec![edit(group, true, None)],
            // One instance of a pass often stands in for another.
            2 => Vec::from_iter(
                twins
                    .filter(|twin| is_eligible(twin))
                    .map(|twin| edit(twin, true, None)),
            ),
            3..=5 => vec![edit(group, true, Some(rng.usize(..=length)))],
            _ => vec![edit(group, false, place)],
        }
    }

    /// `won` is `None` for a candidate that crashed or hung.
    pub(super) fn learn(&mut self, edit: Edit, won: Option<bool>) {
        let first: usize = self.lengths[..edit.list].iter().sum();
        let tally = &mut self.groups[first + edit.group].tally;
        match won {
            Some(won) => tally.count(won),
            None => tally.count_failure(),
        }
    }
}

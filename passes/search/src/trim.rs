//! Finds the parts of a winner that do not matter, and those of a loser that do.

use passdag::Result;

use crate::job::{Job, Measure};
use crate::session::Session;

/// The most compilations that go into telling good changes from bad ones.
const MAX_ADOPTION_TRIES: usize = 9;

/// A list with some items taken out.
pub(crate) struct Cut {
    pub list: usize,
    pub removed: Vec<usize>,
    /// The cost that it must not exceed.
    pub bar: f64,
}

/// For each list, given by its length and its cost, items that can go at no cost.
///
/// Each item is first removed alone, which fills all cores. The harmless ones are then removed
/// together. Where they stood in for each other, that fails, and halves of them are tried.
pub(crate) fn trim(
    session: &mut Session,
    lists: &[(usize, f64)],
    mut costs: impl FnMut(&mut Session, &[Cut]) -> Result<Vec<Option<f64>>>,
) -> Result<Vec<Vec<usize>>> {
    let singles = lists.iter().enumerate().flat_map(|(list, &(length, bar))| {
        (0..length).map(move |item| Cut {
            list,
            removed: vec![item],
            bar,
        })
    });
    let singles = Vec::from_iter(singles);
    // For each list, a stack of groups of items that may be able to go.
    let mut groups = vec![vec![Vec::new()]; lists.len()];
    let measured = session.within(0.7, |session| costs(session, &singles))?;
    for (cut, cost) in singles.iter().zip(measured) {
        if cost.is_some_and(|cost| cost <= cut.bar) {
            groups[cut.list][0].push(cut.removed[0]);
        }
    }

    let mut gone = Vec::from_iter(lists.iter().map(|&(_, cost)| (Vec::new(), cost)));
    loop {
        let cuts = groups.iter_mut().enumerate().filter_map(|(list, stack)| {
            let group = stack.pop().filter(|group| !group.is_empty())?;
            let (removed, bar) = ([&gone[list].0[..], &group].concat(), gone[list].1);
            Some(Cut { list, removed, bar })
        });
        let cuts = Vec::from_iter(cuts);
        if cuts.is_empty() {
            return Ok(gone.into_iter().map(|(removed, _)| removed).collect());
        }
        for (cost, cut) in costs(session, &cuts)?.into_iter().zip(cuts) {
            match cost.filter(|&cost| cost <= cut.bar) {
                Some(cost) => gone[cut.list] = (cut.removed, cost),
                None => groups[cut.list].extend(halves(&cut.removed[gone[cut.list].0.len()..])),
            }
        }
    }
}

/// The costs of cuts that are each a whole order. One that `admits` refuses has none.
pub(crate) fn whole_costs(
    session: &mut Session,
    cuts: &[Cut],
    jobs: Vec<Job>,
    admits: impl Fn(&Cut, &Measure) -> bool,
) -> Result<Vec<Option<f64>>> {
    let measures = session.measure_all(jobs.clone())?;
    let cost = |((cut, job), measure): ((&Cut, Job), Option<Measure>)| match measure {
        Some(measure) if admits(cut, &measure) => session.judge(&job, &measure, cut.bar),
        _ => Ok(None),
    };
    cuts.iter().zip(jobs).zip(measures).map(cost).collect()
}

/// Changes that were each measured alone, and that a whole order has then borne out.
pub(crate) struct Adopted<T> {
    pub changes: Vec<T>,
    pub cost: f64,
    pub measure: Measure,
}

/// Compiles all `changes` together. If that fails the test or exceeds `bar`, it tries halves.
pub(crate) fn adopt<T: Clone>(
    session: &mut Session,
    changes: Vec<T>,
    bar: f64,
    job: impl Fn(&[T]) -> Job,
) -> Result<Option<Adopted<T>>> {
    let mut adopted: Option<Adopted<T>> = None;
    let mut groups = std::collections::VecDeque::from([changes]);
    for tries in 0..MAX_ADOPTION_TRIES {
        let Some(group) = groups.pop_front().filter(|group| !group.is_empty()) else {
            break;
        };
        let (changes, bar) = match &adopted {
            Some(earlier) => ([&earlier.changes[..], &group].concat(), earlier.cost),
            None => (group.clone(), bar),
        };
        let checked = match tries {
            0 => session.check(&job(&changes), bar)?,
            _ => session.check_in_time(&job(&changes), bar)?,
        };
        match checked {
            Some((cost, measure)) => {
                adopted = Some(Adopted {
                    changes,
                    cost,
                    measure,
                })
            }
            None => groups.extend(halves(&group)),
        }
    }
    Ok(adopted)
}

/// Nothing, for a single item.
fn halves<T: Clone>(group: &[T]) -> Vec<Vec<T>> {
    match group.split_at(group.len() / 2) {
        ([], _) => Vec::new(),
        (first, second) => vec![first.to_vec(), second.to_vec()],
    }
}

/// `list` without the items at these places, which count from `first`.
pub(crate) fn remove<T: Clone>(list: &[T], first: usize, removed: &[usize]) -> Vec<T> {
    let kept = (first..).zip(list).filter(|(at, _)| !removed.contains(at));
    kept.map(|(_, item)| item.clone()).collect()
}

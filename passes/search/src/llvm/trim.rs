//! Trims each function's order, and then the module's.

use passdag::Result;

use super::climb::{Climb, Found};
use super::order::{Body, INLINER, Order};
use crate::job::Job;
use crate::session::Session;
use crate::trim::{self, Cut, remove, whole_costs};

/// What runs on a function that is written after the search.
const FOR_NEW_FUNCTIONS: &str = "function-simplification<Oz>";

pub(super) fn trim(climb: &mut Climb, session: &mut Session) -> Result<()> {
    session.within(0.55, |session| functions(climb, session))?;
    climb.adopt(session)?;
    let mut order = climb.order.clone();
    if climb
        .measure
        .functions
        .keys()
        .all(|name| order.own.contains_key(name))
    {
        order.body = Body::new(vec![FOR_NEW_FUNCTIONS.into()]);
        consider(climb, session, order)?;
    }
    module(climb, session)?;
    let mut order = climb.order.clone();
    order.body.joined = true;
    consider(climb, session, order)?;
    session.prefer(&climb.order.job())
}

fn functions(climb: &mut Climb, session: &mut Session) -> Result<()> {
    // A function that the search never reached is measured now, to learn what is idle.
    rewrite(climb, session, |present, best| {
        best.is_none().then(|| present.clone())
    })?;
    rewrite(climb, session, |_, best| {
        let Found { body, active, .. } = best?;
        Some(Body::new(
            active.iter().map(|&at| body.steps[at].clone()).collect(),
        ))
    })?;

    let found = climb.functions.iter();
    let found = found.filter_map(|(name, climber)| Some((name.clone(), climber.best.clone()?)));
    let mut found = Vec::from_iter(found);
    found.sort_by_key(|(_, best)| best.size);
    let lists = Vec::from_iter(
        found
            .iter()
            .map(|(_, best)| (best.body.steps.len(), best.size as f64)),
    );
    let costs = |session: &mut Session, cuts: &[Cut]| {
        let job = |cut: &Cut| {
            let (name, best) = &found[cut.list];
            let body = Body::new(remove(&best.body.steps, 0, &cut.removed));
            climb.order.function_job(name, &body, Some(&best.body))
        };
        let measures = session.measure_all(cuts.iter().map(job).collect())?;
        Ok(measures
            .into_iter()
            .map(|measure| Some(measure?.size() as f64))
            .collect())
    };
    let gone = session.within(0.85, |session| trim::trim(session, &lists, costs))?;
    for ((name, best), removed) in found.iter().zip(gone) {
        if let Some(kept) = climb
            .functions
            .get_mut(name)
            .and_then(|climber| climber.best.as_mut())
        {
            kept.body.steps = remove(&best.body.steps, 0, &removed);
        }
    }
    // The sizes may have fallen, and joining must not give that back.
    rewrite(climb, session, |_, best| Some(best?.body.clone()))?;
    rewrite(climb, session, |_, best| {
        Some(Body {
            joined: true,
            ..best?.body.clone()
        })
    })
}

/// Gives each function the order that `change` makes of its present and its best, if that is no worse.
fn rewrite(
    climb: &mut Climb,
    session: &mut Session,
    change: impl Fn(&Body, Option<&Found>) -> Option<Body>,
) -> Result<()> {
    let (mut changed, mut jobs) = (Vec::new(), Vec::new());
    for (name, climber) in &mut climb.functions {
        if let Some(body) = change(climb.order.body_of(name), climber.best.as_ref()) {
            jobs.push(climb.order.function_job(name, &body, None));
            changed.push((&mut climber.best, body));
        }
    }
    for ((best, body), measure) in changed.into_iter().zip(session.measure_all(jobs)?) {
        if let Some(measure) = measure
            && best.as_ref().is_none_or(|best| measure.size() <= best.size)
        {
            *best = Some(Found {
                body,
                size: measure.size(),
                active: measure.active,
            });
        }
    }
    Ok(())
}

fn module(climb: &mut Climb, session: &mut Session) -> Result<()> {
    let order = climb.order.clone();
    let calls = Vec::from_iter(order.calls.clone());
    // Where functions have their own orders, the shared one must also suit those yet to be written.
    let body_length = if climb.functions.is_empty() {
        order.body.steps.len()
    } else {
        0
    };
    let lengths = [
        order.tail.len(),
        order.head.len(),
        order.walk.len(),
        body_length,
        order.options.len(),
        calls.len(),
    ];
    let first = |list: usize| lengths[..list].iter().sum::<usize>();
    let without = |removed: &[usize]| {
        let mut cut = order.clone();
        cut.tail = remove(&order.tail, first(0), removed);
        cut.head = remove(&order.head, first(1), removed);
        cut.walk = remove(&order.walk, first(2), removed);
        cut.body.steps.splice(
            ..body_length,
            remove(&order.body.steps[..body_length], first(3), removed),
        );
        cut.options = remove(&order.options, first(4), removed);
        cut.calls = remove(&calls, first(5), removed).into_iter().collect();
        if !cut.head.iter().any(|step| **step == *INLINER) {
            cut.walk.clear();
        }
        cut
    };
    let lowerings = |order: &Order| {
        order
            .head
            .iter()
            .filter(|step| climb.moves.lowers(step))
            .count()
    };
    let costs = |session: &mut Session, cuts: &[Cut]| {
        let jobs: Vec<Job> = cuts.iter().map(|cut| without(&cut.removed).job()).collect();
        // Among several, each has been removed alone and has changed nothing.
        whole_costs(session, cuts, jobs, |cut, measure| {
            cut.removed.len() > 1
                || lowerings(&without(&cut.removed)) == lowerings(&order)
                || measure.identity() == climb.measure.identity()
        })
    };
    let gone = trim::trim(session, &[(first(lengths.len()), climb.cost)], costs)?;
    consider(climb, session, without(&gone[0]))
}

fn consider(climb: &mut Climb, session: &mut Session, order: Order) -> Result<()> {
    if let Some((cost, measure)) = session.check_in_time(&order.job(), climb.cost)? {
        (climb.order, climb.cost, climb.measure) = (order, cost, measure);
    }
    Ok(())
}

//! What a search says when it is over.

use std::path::Path;

use serde_json::json;

use crate::progress::change;
use crate::session::{Best, Session};
use crate::strategy::Setup;

pub(crate) struct Summary<'a> {
    pub session: &'a Session,
    pub start: Best,
    pub best: Best,
    /// The size that an earlier search's order gives, or else the baseline's.
    pub resumed_size: u64,
    /// Those before trimming.
    pub evaluations: u64,
}

impl Summary<'_> {
    pub(crate) fn text(&self, setup: &Setup, order: &Path) -> String {
        let Self {
            session,
            start,
            best,
            ..
        } = self;
        let line = |what: &str, unit: &str, from: f64, to: f64| {
            let (name, change) = (&setup.baseline_name, change(from, to));
            format!("{what}: {to}{unit}, from {from} with {name} ({change})\n")
        };
        let mut text = line(
            "size",
            " bytes",
            start.measure.size() as f64,
            best.measure.size() as f64,
        );
        if session.scores() {
            text += &line("score", "", start.cost, best.cost);
        }
        let (count, seconds) = (self.evaluations, session.elapsed().as_secs_f64());
        let trimming = session.evaluations - count;
        text += &format!("evaluations: {count}, and {trimming} to trim, in {seconds:.1} s\n");
        if session.rejected > 0 {
            text += &format!("rejected: {}\n", session.rejected);
        }
        if let count @ 1.. = session.failures.count() {
            text += &format!(
                "set aside: {count}, in {}\n",
                session.failures.folder.display()
            );
        }
        if session.distrusted > 0 {
            text += &format!("refused for lost behaviour: {}\n", session.distrusted);
        }
        text += match session.tests() {
            true => "tested: yes, the winner has passed --test\n",
            false => "tested: no; give --test for code that you ship\n",
        };
        text + &format!("compile with: {}\n", setup.builds[0].typed(order))
    }

    pub(crate) fn json(&self) -> String {
        let Self {
            session,
            start,
            best,
            ..
        } = self;
        let score = |of: &Best| session.scores().then_some(of.cost);
        let summary = json!({
            "size": best.measure.size(),
            "start_size": start.measure.size(),
            "resumed_size": self.resumed_size,
            "score": score(best),
            "start_score": score(start),
            "evaluations": self.evaluations,
            "trim_evaluations": session.evaluations - self.evaluations,
            "rejected": session.rejected,
            "distrusted": session.distrusted,
            "tested": session.tests(),
            "failures": session.failures.count(),
            "seconds": session.elapsed().as_secs_f64(),
        });
        format!("{summary}\n")
    }
}

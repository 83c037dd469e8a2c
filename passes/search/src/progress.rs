//! Shows how far the search has come, on standard error and as a plot.

use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use passdag::driver;

/// The best cost after some evaluations.
#[derive(Clone, Copy)]
pub(crate) struct Point {
    pub evaluations: u64,
    pub cost: f64,
}

pub(crate) struct Progress {
    /// The start, each improvement, and the end.
    pub points: Vec<Point>,
    pub stage: &'static str,
    quiet: bool,
    /// On a terminal, the line of progress and its text.
    line: Option<(driver::Progress, Arc<Mutex<String>>)>,
    /// When the last line was written, and how many points there were.
    shown: Option<(Instant, usize)>,
}

impl Progress {
    pub(crate) fn new(quiet: bool) -> Self {
        Self {
            points: Vec::new(),
            stage: "searching",
            quiet,
            line: (!quiet && driver::Progress::has_terminal()).then(|| {
                let text = Arc::new(Mutex::new(String::new()));
                let shown = text.clone();
                (driver::Progress::show(move |_| shown.lock().clone()), text)
            }),
            shown: None,
        }
    }

    /// A terminal has one line that changes. A log gets news each second, or else a sign of life.
    pub(crate) fn show(&mut self, elapsed: Duration, evaluations: u64) {
        let (Some(start), Some(best)) = (self.points.first(), self.points.last()) else {
            return;
        };
        if let Some((when, points)) = self.shown {
            let pause = match self.line.is_some() {
                true => 0.1,
                false if points < self.points.len() => 1.0,
                false => 30.0,
            };
            if when.elapsed().as_secs_f64() < pause {
                return;
            }
        }
        self.shown = Some((Instant::now(), self.points.len()));
        let text = format!(
            "{} {:5.1} s, {evaluations} evaluations, best {} ({})",
            self.stage,
            elapsed.as_secs_f64(),
            best.cost,
            change(start.cost, best.cost),
        );
        match &self.line {
            Some((_, shown)) => *shown.lock() = text,
            None => self.note(&text),
        }
    }

    /// Prints a line that stays.
    pub(crate) fn note(&self, text: &str) {
        if !self.quiet {
            driver::Progress::suspend(|| writeln!(std::io::stderr(), "{text}")).ok();
        }
    }

    /// Erases the line of progress.
    pub(crate) fn end(&mut self) {
        self.line = None;
    }

    /// The best cost against the evaluations, as SVG. `unit` is the cost's.
    pub(crate) fn plot(&self, unit: &str) -> String {
        let (left, right, top, bottom) = (90.0, 690.0, 50.0, 350.0);
        let (start, end) = (self.points[0], self.points[self.points.len() - 1]);
        let low = (self.points.iter().map(|point| point.cost)).fold(start.cost, f64::min);
        let span = if low < start.cost {
            start.cost - low
        } else {
            1.0
        };
        let count = end.evaluations.max(1) as f64;
        let x = |evaluations: f64| left + (right - left) * evaluations / count;
        let y = |cost: f64| top + (bottom - top) * (start.cost - cost) / span;

        let mut body = String::new();
        let decimals = (1.0 - span.log10()).max(0.0) as usize;
        for share in [0.0, 0.25, 0.5, 0.75, 1.0] {
            let (cost, evaluations) = (start.cost - span * share, (count * share).round());
            let (x, y) = (x(evaluations), y(cost));
            body += &format!(
                "<path d='M{left} {y:.1}H{right}' stroke='#ddd'/>\n\
                 <text x='82' y='{y:.1}' dy='4' text-anchor='end'>{cost:.decimals$}</text>\n\
                 <text x='{x:.1}' y='370' text-anchor='middle'>{evaluations}</text>\n"
            );
        }
        let step = |at: &Point| format!("H{:.1}V{:.1}", x(at.evaluations as f64), y(at.cost));
        format!(
            "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 720 400' width='720' \
             height='400' font-family='sans-serif' font-size='13'>\n\
             <rect width='720' height='400' fill='white'/>\n\
             <text x='{left}' y='28' font-size='16'>Best {unit} so far: {} to {} ({})</text>\n\
             {body}<text x='390' y='392' text-anchor='middle'>evaluations</text>\n\
             <path d='M{left} {top}{}' fill='none' stroke='#1f6fb2' stroke-width='2'/>\n</svg>\n",
            start.cost,
            end.cost,
            change(start.cost, end.cost),
            String::from_iter(self.points.iter().map(step)),
        )
    }
}

/// The way from `start` to `end`, in percent if it has a meaning.
pub(crate) fn change(start: f64, end: f64) -> String {
    match start == 0.0 {
        true => format!("{end:+}"),
        false => format!("{:+.2}%", (end - start) / start.abs() * 100.0),
    }
}

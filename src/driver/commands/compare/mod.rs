//! `compare`: runs two pipelines on one input, and lists the units that they leave different.

mod history;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::process::ExitCode;
use std::rc::Rc;

use self::history::{Historian, Histories, History, Key, Step};
use crate::driver::Driver;
use crate::driver::console::{self, Printing};
use crate::driver::control::{self, Controls};
use crate::driver::input::Input;
use crate::driver::inspector::Inspector;
use crate::driver::options::Options;
use crate::driver::output::{check_side_files, write_output};
use crate::driver::progress::Progress;
use crate::driver::reproducer::{self, Recorder, Subject};
use crate::driver::request::{Choice, Request};
use crate::driver::settings::Settings;
#[cfg(feature = "report")]
use crate::driver::watch::{report, watcher::Watcher};
use crate::{Error, Result};

/// Run two pipelines on one input, and list the units that differ
#[derive(clap::Args)]
pub(super) struct Flags {
    /// The file to compile; - is standard input
    input: PathBuf,
    #[command(flatten)]
    choice: Choice,
    /// The passes to compare those of -p with, written as for -p. May be repeated
    #[arg(long, value_name = "LIST", required = true)]
    against: Vec<String>,
    #[cfg(feature = "report")]
    #[command(flatten)]
    report: report::Flags,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    controls: control::Flags,
    #[command(flatten)]
    reproducer: reproducer::Flags,
}

pub(super) fn main(driver: &Driver, options: &Options) -> Result<ExitCode> {
    let mut flags: Flags = options.parse()?;
    // Steps are only counted under a limit.
    flags.controls.pass_limit.get_or_insert(usize::MAX);
    let (family, kind) = driver.family_for(flags.choice.from.as_deref(), Some(&flags.input))?;
    let mut planner = family.planner(options)?;
    let other = Choice {
        passes: flags.against.clone(),
        ..flags.choice.clone()
    };
    let mut sides = Vec::new();
    for choice in [&flags.choice, &other] {
        let request = Request::new(family, choice, None)?;
        let pipeline = request.pipeline()?;
        planner.plan(&pipeline)?;
        let controls = (flags.controls).check(&pipeline, &request.writers()?, &mut planner)?;
        sides.push((request, controls));
    }
    let files = flags.reproducer.file().into_iter();
    #[cfg(feature = "report")]
    let files = files.chain(flags.report.file());
    let lists = flags.choice.lists().chain(other.lists());
    check_side_files(lists.chain([&*flags.input]), files)?;

    let comparison = Comparison {
        input: Input::read(&flags.input, kind)?,
        flags: &flags,
        options,
        #[cfg(feature = "report")]
        page: RefCell::default(),
    };
    let mut histories = Vec::new();
    for (request, controls) in &sides {
        let recorder = flags.reproducer.prepare(&Subject {
            program: &driver.program(),
            request,
            input: &comparison.input,
            options,
        })?;
        let run = || comparison.run(request, controls, &recorder);
        match recorder.guard(run, |crash| drop(comparison.write_page(Some(crash)))) {
            Ok(units) => histories.push(units),
            Err(error) => {
                comparison.write_page(Some(&error))?;
                return Ok(recorder.complain(&error));
            }
        }
    }

    let texts = [0, 1].map(|side| {
        let passes = sides[side].0.passes.iter().map(ToString::to_string);
        Vec::from_iter(passes).join(",")
    });
    let units = pair_up([&histories[0], &histories[1]]);
    let differences = differences(&units);
    #[cfg(feature = "report")]
    comparison.show(&texts, &differences);
    write_output("-", table(&texts, &units, &differences, &family.inspector))?;
    comparison.write_page(None).map(|()| ExitCode::SUCCESS)
}

struct Comparison<'a> {
    flags: &'a Flags,
    options: &'a Options,
    input: Input,
    #[cfg(feature = "report")]
    page: RefCell<Option<report::ReportFile>>,
}

impl Comparison<'_> {
    fn run(
        &self,
        request: &Request<'_>,
        controls: &Rc<Controls>,
        recorder: &Recorder<'_>,
    ) -> Result<BTreeMap<Key, History>> {
        let (family, pipeline) = (request.family, request.pipeline()?);
        let mut manager = family.read(self.input.clone(), self.options)?;
        self.flags.settings.apply(&mut manager)?;
        controls.attach(&mut manager, family.inspector);
        console::attach(&mut manager, Printing::ToError);
        let _progress = Progress::with_names(&mut manager, family.inspector);
        family.run_front_end(&mut manager)?;
        recorder.front_end_is_done();
        controls.start(&mut manager)?;
        #[cfg(feature = "report")]
        {
            let mut page = self.page.borrow_mut();
            match &mut *page {
                Some(page) => page.report.attach_other_side(&mut manager),
                None => *page = self.flags.report.attach(&mut manager, family.inspector),
            }
            page.iter_mut()
                .for_each(|page| page.plan(&mut manager, &pipeline));
        }
        let histories = Rc::new(RefCell::new(Histories::default()));
        manager.instrument(Historian {
            histories: histories.clone(),
            controls: controls.clone(),
        });
        manager.run(&pipeline)?;
        let root = manager.unit().expect("it was made with an IR");
        histories.borrow_mut().look_at_root(root);
        #[cfg(feature = "report")]
        self.page
            .borrow_mut()
            .iter_mut()
            .for_each(|page| page.result(root));
        manager.finish()?;
        Ok(histories.take().units)
    }

    #[cfg(feature = "report")]
    fn show(&self, [a, b]: &[String; 2], differences: &[&Pair]) {
        let rows = differences.iter().map(|pair| crate::report::Difference {
            name: &pair.key.0,
            level: pair.key.1,
            sizes: pair.sides.each_ref().map(|side| side.size),
            parting: pair
                .parting()
                .map(|version| version.map(|(hash, step)| (&*step.pass, *hash))),
        });
        if let Some(page) = &mut *self.page.borrow_mut() {
            page.report.add_comparison([a, b], &Vec::from_iter(rows));
        }
    }

    #[cfg_attr(not(feature = "report"), expect(unused_variables))]
    fn write_page(&self, error: Option<&Error>) -> Result<()> {
        #[cfg(feature = "report")]
        if let Ok(Some(mut page)) = self.page.try_borrow_mut().map(|mut page| page.take()) {
            page.finish(error)?;
        }
        Ok(())
    }
}

/// What the two pipelines did to one unit.
struct Pair {
    key: Key,
    sides: [History; 2],
}

impl Pair {
    fn growth(&self) -> i64 {
        let [a, b] = self
            .sides
            .each_ref()
            .map(|side| side.size.unwrap_or(0) as i64);
        b - a
    }

    /// Each side's first version that the other does not share, unless it has no more.
    fn parting(&self) -> [Option<&(Option<u64>, Step)>; 2] {
        let [a, b] = self.sides.each_ref().map(|side| &side.versions);
        let shared = a.iter().zip(b).take_while(|(a, b)| a.0 == b.0).count();
        [a.get(shared), b.get(shared)]
    }
}

fn pair_up(sides: [&BTreeMap<Key, History>; 2]) -> Vec<Pair> {
    let keys = BTreeSet::from_iter(sides.iter().flat_map(|side| side.keys()));
    let history = |key: &Key, side: usize| match (sides[side].get(key), sides[1 - side].get(key)) {
        (Some(own), _) => own.clone(),
        // No pass of this side came to the unit, so it is as the other side found it.
        (None, Some(other)) if other.is_given => History {
            versions: other.versions[..1].to_vec(),
            size: other.first_size,
            ..other.clone()
        },
        (None, other) => History {
            is_parent: other.is_some_and(|other| other.is_parent),
            ..History::default()
        },
    };
    let pair = |key: &Key| Pair {
        key: key.clone(),
        sides: [0, 1].map(|side| history(key, side)),
    };
    keys.into_iter().map(pair).collect()
}

/// The largest changes of size come first. A parent is listed only if no unit in it differs.
fn differences(units: &[Pair]) -> Vec<&Pair> {
    let differing = units
        .iter()
        .filter(|pair| pair.sides[0].result() != pair.sides[1].result());
    let (parents, mut others): (Vec<_>, Vec<_>) =
        differing.partition(|pair| pair.sides[0].is_parent);
    // What a back end makes of units that differ, such as a listing, says nothing new.
    let is_measured = |pair: &&Pair| pair.sides.iter().any(|side| side.first_size.is_some());
    if others.iter().any(is_measured) {
        others.retain(is_measured);
    }
    others.sort_by_key(|pair| -pair.growth().abs());
    if others.is_empty() { parents } else { others }
}

fn table(
    [a, b]: &[String; 2],
    units: &[Pair],
    differences: &[&Pair],
    inspector: &Inspector,
) -> String {
    let name = |text: &str| {
        if text.is_empty() {
            "no pass".into()
        } else {
            text.to_owned()
        }
    };
    let mut text = format!("A: {}\nB: {}\n\n", name(a), name(b));
    let Some(level) = differences.first().map(|pair| pair.key.1) else {
        return text + "The two results are the same.\n";
    };
    let mut rows = vec![["A", "B", "B-A", "A parts at", "B parts at", level].map(String::from)];
    for pair in differences {
        let [size_a, size_b] = pair
            .sides
            .each_ref()
            .map(|side| match (side.size, side.result()) {
                (Some(size), _) => size.to_string(),
                (None, Some(_)) => "?".into(),
                (None, None) => "none".into(),
            });
        let [step_a, step_b] = pair.parting().map(|version| match version {
            Some((_, Step { pass, number })) => format!("{pass} (step {number})"),
            None => "-".into(),
        });
        let growth = match size_a == "?" || size_b == "?" {
            true => "?".into(),
            false => format!("{:+}", pair.growth()),
        };
        let title = inspector.title(&pair.key.0);
        let title = match pair.key.1 {
            other if other != level => format!("{title} (a {other})"),
            _ => title,
        };
        rows.push([size_a, size_b, growth, step_a, step_b, title]);
    }
    let widths =
        [0, 1, 2, 3, 4].map(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
    for [size_a, size_b, growth, step_a, step_b, title] in rows {
        let [w0, w1, w2, w3, w4] = widths;
        text += &format!(
            "{size_a:>w0$}  {size_b:>w1$}  {growth:>w2$}  {step_a:w3$}  {step_b:w4$}  {title}\n"
        );
    }

    let is_left = |pair: &&Pair| pair.sides.iter().any(|side| side.result().is_some());
    let peers = Vec::from_iter(
        units
            .iter()
            .filter(|pair| pair.key.1 == level)
            .filter(is_left),
    );
    let [total_a, total_b] = [0, 1].map(|side| {
        peers
            .iter()
            .filter_map(|pair| pair.sides[side].size)
            .sum::<u64>()
    });
    let differing = differences
        .iter()
        .filter(|pair| pair.key.1 == level)
        .count();
    let verb = if differing == 1 { "differs" } else { "differ" };
    let plural = if peers.len() == 1 { "" } else { "s" };
    text += &format!("\n{differing} of {} {level}{plural} {verb}.", peers.len());
    if total_a + total_b > 0 {
        text += &format!(
            " A leaves {total_a} {} in all, and B {total_b}.",
            inspector.measure
        );
    }
    text + "\n"
}

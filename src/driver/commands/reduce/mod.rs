//! `reduce`: finds the shortest pipeline and the smallest input that fail in the same way.

mod answer;
mod fault;
mod search;
mod tree;
mod trial;

use std::ffi::OsString;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use self::answer::Answer;
use self::fault::Fault;
use self::search::{Goal, Search, only_shows, summary};
use self::tree::Tree;
use self::trial::{Case, Patience, Runner, Test, Verdict};
use super::replay;
use crate::driver::console::to_stderr;
use crate::driver::error::{quoted, usage};
use crate::driver::family::Family;
use crate::driver::input::Input;
use crate::driver::options::{Options, variable_for};
use crate::driver::output::{check_side_files, write_output};
use crate::driver::progress::Progress;
use crate::driver::reproducer::arguments::recorded_flags;
use crate::driver::reproducer::format;
use crate::driver::request::{Choice, Request};
use crate::driver::settings::Settings;
use crate::driver::signals::{defer_interrupts, is_interrupted};
use crate::driver::{Driver, cli, control};
use crate::{Error, Manager, Result};

/// Cut a crash or a failing test down to the fewest passes and the smallest input
#[derive(clap::Args)]
pub(super) struct Flags {
    /// The file to compile, or a reproducer; - is standard input
    input: PathBuf,
    /// A test, as for bisect. Without one, the fault is that a pass fails or crashes
    #[arg(last = true)]
    test: Vec<OsString>,
    /// Where to write the reduced input; its extension picks its kind
    #[arg(short, long, value_name = "SMALL")]
    output: PathBuf,
    #[command(flatten)]
    choice: Choice,
    /// Print the answer as JSON
    #[arg(long)]
    json: bool,
    /// Do not run earlier passes into the input, so that the case shows their part in the fault
    #[arg(long)]
    keep_prefix: bool,
    /// Stop a run or a test after this long. If the first one is stopped, that hang is the fault
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Use a reproducer's flags even if they can run a program, load code or write a file
    #[arg(long)]
    trust: bool,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    controls: control::Flags,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let number = text
        .trim()
        .trim_end_matches('s')
        .parse()
        .ok()
        .filter(|&number| number > 0.0);
    number
        .and_then(|number| Duration::try_from_secs_f64(number).ok())
        .ok_or("give a number of seconds above 0")
}

pub(super) fn main(driver: &Driver, options: &Options) -> Result<ExitCode> {
    let flags: Flags = options.parse()?;
    let (family, input, choice, mut arguments) = read(driver, &flags)?;
    arguments.extend(
        recorded_flags(family)
            .iter()
            .flat_map(|flag| options.written(flag)),
    );
    if let Some(flag) = arguments.iter().find(|flag| only_shows(flag)) {
        to_stderr(&format!(
            "warning: {flag} is left out, since reduce shows no IR\n"
        ));
    }
    arguments.retain(|flag| !only_shows(flag));
    // A reproducer's flags may bring passes, as a plugin does.
    let words = [driver.name(), "-"]
        .into_iter()
        .chain(arguments.iter().map(String::as_str));
    let mut planner = match cli::parse(driver, words.map(OsString::from).collect()) {
        Ok(matches) => family.planner(&Options::new(matches))?,
        Err(status) => return Ok(status),
    };
    let request = Request::new(family, &choice, None)?;
    planner.plan(request.pipeline()?)?;
    check_side_files(choice.lists().chain([&*flags.input]), [&flags.output])?;
    let kind = kind_of(&flags.output, family, &input.kind)?;

    defer_interrupts();
    let folder =
        tempfile::tempdir().map_err(|error| format!("cannot make a temporary folder: {error}"))?;
    let own_text = family.forms.iter().find(|form| form.passes.is_empty());
    let result = format!(
        "result.{}",
        request
            .form
            .or(own_text)
            .map_or(&input.kind, |form| &form.name)
    );
    let chosen = request
        .form
        .map(|form| &form.name)
        .filter(|&name| family.default_form.as_ref() != Some(name));
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    let jobs = options
        .value::<u16>("threads")
        .filter(|&&jobs| jobs > 0)
        .map_or(cores, |&jobs| jobs.into());
    let runner = Runner {
        program: std::env::current_exe()?,
        variables: cli::command(driver)
            .get_arguments()
            .filter_map(|flag| flag.get_long().map(variable_for))
            .collect(),
        folder: folder.path().into(),
        form: chosen.cloned(),
        compiling: Patience::new(flags.timeout),
        test: (!flags.test.is_empty())
            .then(|| Test::new(flags.test.clone(), result, flags.timeout, jobs)),
        trials: 0.into(),
    };
    let case = Case {
        bytes: input.bytes.into(),
        kind: input.kind,
        path: input.path.map(std::path::absolute).transpose()?,
        passes: Tree::new(&request.passes),
        flags: arguments,
    };
    let no_passes = Request {
        passes: Vec::new(),
        ..request
    };
    let allows_no_passes = planner.plan(no_passes.pipeline()?).is_ok();
    let mut search = Search {
        goal: Arc::new(find_goal(runner, &case, allows_no_passes, jobs, family)?),
        jobs,
        spell: family.step_text,
        case,
        prefix: Vec::new(),
        status: Arc::default(),
    };

    let (goal, status) = (search.goal.clone(), search.status.clone());
    let progress = Progress::show(move |elapsed| {
        let (seconds, trials) = (elapsed.as_secs(), goal.runner.trials.load(Relaxed));
        format!("{seconds} s, {trials} trials; {}", status.lock())
    });
    let searched = reduce(&mut search, family, &mut planner, &kind, flags.keep_prefix);
    drop(progress);
    match &searched {
        Err(_) if is_interrupted() => to_stderr("interrupted; what follows is the best so far\n"),
        Err(error) => to_stderr(&format!(
            "error: {error}\nnote: what follows is the best so far\n"
        )),
        Ok(()) => {}
    }

    let mut output = flags.output.clone();
    if search.case.kind != kind {
        output.set_extension(&search.case.kind);
        check_side_files([&*flags.input], [&output])?;
        to_stderr(&format!(
            "warning: the case could not be kept as `.{kind}`, so it is in `{}`\n",
            output.display()
        ));
    }
    write_output(&output, &search.case.bytes)?;
    let plan = planner.plan(&*search.case.passes.to_string());
    let answer = Answer {
        search: &search,
        family,
        output: &output,
        plan: plan.map(|plan| plan.text).ok(),
        test: &flags.test,
    };
    answer.print(flags.json, searched.is_ok())?;
    Ok(match searched {
        Ok(()) => ExitCode::SUCCESS,
        Err(_) if is_interrupted() => ExitCode::from(130),
        Err(_) => ExitCode::FAILURE,
    })
}

/// The input and its family, with the passes and the flags that a reproducer adds.
fn read<'d>(driver: &'d Driver, flags: &Flags) -> Result<(&'d Family, Input, Choice, Vec<String>)> {
    let (mut input, mut choice) = (Input::read(&flags.input, "")?, flags.choice.clone());
    if !format::is_reproducer(&input.bytes) {
        let (family, kind) = driver.family_for(choice.from.as_deref(), Some(&flags.input))?;
        input.kind = kind.into();
        return Ok((family, input, choice, Vec::new()));
    }
    let (family, mut stored) = replay::open(driver, &input.bytes, &input.name, flags.trust)?;
    let mut take = |start: &str| {
        let taken = stored
            .arguments
            .extract_if(.., |argument| argument.starts_with(start));
        Vec::from_iter(taken.map(|argument| argument[start.len()..].to_owned()))
    };
    let (passes, form) = (take("--passes="), take("--to=").pop());
    choice.to = choice.to.or(form);
    if choice.passes.is_empty() {
        choice.passes = passes;
    }
    Ok((family, stored.input, choice, stored.arguments))
}

/// The kind of the reduced input: that of the input, or one that the family both writes and reads.
fn kind_of(output: &Path, family: &Family, given: &str) -> Result<String> {
    let is_possible =
        |kind: &&String| *kind == given || family.forms.iter().any(|form| form.name == **kind);
    let mut kinds = family.kinds.iter().filter(is_possible);
    let choices = quoted(kinds.clone().map(String::as_str));
    let found = kinds.find(|kind| {
        output
            .extension()
            .is_some_and(|end| end.eq_ignore_ascii_case(kind))
    });
    let advice = || {
        usage(format!(
            "the reduced input must be a file that this program reads; end the name `{}` in one of {choices}",
            output.display()
        ))
    };
    found.cloned().ok_or_else(advice)
}

/// Runs the user's case, to see how it fails.
fn find_goal(
    mut runner: Runner,
    case: &Case,
    allows_no_passes: bool,
    jobs: usize,
    family: &Family,
) -> Result<Goal> {
    let fault = match runner.judge(case, |_| false)? {
        Verdict::Bad(fault) => fault,
        Verdict::Refused(message) => return Err(Error::new(message)),
        Verdict::Good if runner.test.is_some() => {
            return Err(
                "the test passes with every pass run, so there is nothing to reduce".into(),
            );
        }
        Verdict::Good => {
            return Err(
                "no pass fails on this input; to reduce a wrong result, give a test after `--`"
                    .into(),
            );
        }
    };
    if !matches!(fault, Fault::Test(_)) && runner.test.take().is_some() {
        to_stderr("note: the run fails before the test, so that failure is what is reduced\n");
    }
    to_stderr(&match fault.pass().zip(fault.unit()) {
        Some((pass, unit)) => format!(
            "the fault: `{pass}` on `{}`: {fault}\n",
            family.inspector.title(unit)
        ),
        None => format!("the fault: {fault}\n"),
    });
    let goal = Goal {
        runner,
        fault,
        allows_no_passes,
    };
    if let Some(test) = &goal.runner.test {
        let (runner, untouched) = (&goal.runner, goal.untouched(case));
        if !matches!(runner.judge(&untouched, |_| false)?, Verdict::Good) {
            to_stderr(&test.printed.lock());
            return Err(format!(
                "the test fails even when no pass runs, so the fault is in the input or the test; \
                 its last argument was a file called `{}`",
                test.file
            )
            .into());
        }
        let form = runner.form.as_deref();
        if jobs > 1
            && let Some((good, bad)) = runner
                .output(&untouched, form)?
                .zip(runner.output(case, form)?)
        {
            test.check_sharing(&runner.folder, &good, &bad)?;
        }
    }
    goal.runner.set_limits();
    Ok(goal)
}

fn reduce(
    search: &mut Search,
    family: &Family,
    planner: &mut Manager,
    kind: &str,
    keeps_prefix: bool,
) -> Result<()> {
    let is_written = |kind: &str| family.forms.iter().any(|form| form.name == kind);
    // Text may lose what a fault depends on, such as the order of a value's uses.
    if is_written(kind) && search.case.kind != kind && !search.convert(kind)? {
        let snapshot = family
            .snapshot
            .as_deref()
            .filter(|&snapshot| snapshot != search.case.kind);
        snapshot
            .map(|snapshot| search.convert(snapshot))
            .transpose()?;
    }
    search.drop_passes(planner)?;
    to_stderr(&match search.case.passes.names().join(", ") {
        none if none.is_empty() => "it needs none of the passes of -p\n".into(),
        passes => format!("the passes that it needs: {passes}\n"),
    });
    if !search.detach()? {
        return Err("the input only fails in its own folder, so it cannot be cut; it may include other files".into());
    }
    if is_written(&search.case.kind) && !keeps_prefix {
        search.fold_prefix(planner)?;
    }
    search.simplify()?;
    to_stderr(&format!(
        "cutting the input, from {}\n",
        summary(&search.case)
    ));
    search.cut_input(family.cuts)?;
    // A smaller input may need fewer passes, and may survive as text.
    search.drop_passes(planner)?;
    if is_written(kind) && search.case.kind != kind {
        search.convert(kind)?;
    }
    search.simplify()
}

//! `search --project`: an order for each file of a compilation database.
//!
//! Half the time is first shared, by their sizes, among the files that have changed since their
//! orders were written. The others get a short search, in case a header has changed. The rest goes,
//! one more search at a time, to the files whose last search gained most for its time. Each search
//! starts from the order that the one before it has written.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use passdag::Result;
use passdag::driver::{Input, Progress, write_output};
use passdag::workers::Limit;
use serde::Deserialize;
use serde_json::json;

use crate::flags::{Flags, usage};
use crate::process::{self, INTERRUPTED_STATUS, is_interrupted};
use crate::progress::change;

/// Without `--time` or `--evals`, each file adds this many seconds of one core to the budget.
const SECONDS_PER_FILE: f64 = 30.0;
/// A shorter search would spend most of its time on setting up and on trimming.
const MIN_SECONDS: f64 = 2.0;
/// The bytes that a second of searching is expected to gain at the least.
const MIN_RATE: f64 = 0.01;

/// An entry of `compile_commands.json`, which has either `arguments` or `command`.
#[derive(Deserialize)]
struct Entry {
    directory: PathBuf,
    file: PathBuf,
    arguments: Option<Vec<String>>,
    command: Option<String>,
}

/// A source file, and how its searches have gone.
struct File {
    /// Its path below the folder that holds all the sources.
    name: PathBuf,
    source: PathBuf,
    directory: PathBuf,
    command: Vec<OsString>,
    source_bytes: f64,
    /// Whether it has an order that is newer than itself.
    is_settled: bool,
    searches: u64,
    is_running: bool,
    /// The bytes that a second of searching has lately gained.
    rate: f64,
    evaluations: u64,
    /// Its size with the user's own build and with the order, or why it has none.
    sizes: Option<Result<(u64, u64), String>>,
}

/// What is read of a search's summary.
#[derive(Deserialize)]
struct Summary {
    size: u64,
    start_size: u64,
    resumed_size: u64,
    evaluations: u64,
    seconds: f64,
}

struct Project<'a> {
    flags: &'a Flags,
    folder: PathBuf,
    files: Mutex<Vec<File>>,
    /// The seconds that a search gets for each byte of source, those of the whole, and its end.
    budget: Option<(f64, f64, Instant)>,
}

pub(crate) fn search(database: &Path, flags: &Flags) -> Result<ExitCode> {
    let (began, mut files, jobs) = (Instant::now(), read(database)?, flags.jobs());
    let folder = std::path::absolute(&flags.output)?;
    std::fs::create_dir_all(&folder)
        .map_err(|error| format!("cannot create `{}`: {error}", flags.output.display()))?;
    let jobs = jobs.min(files.len());
    let usual = Duration::from_secs_f64(SECONDS_PER_FILE * files.len() as f64 / jobs as f64);
    let time = flags.time.or(flags.evals.is_none().then_some(usual));
    for file in &mut files {
        let written = |path: &Path| path.metadata().and_then(|found| found.modified()).ok();
        file.is_settled = written(&file.order(&folder)) > written(&file.source);
    }
    let is_all_settled = files.iter().all(|file| file.is_settled);
    files
        .iter_mut()
        .for_each(|file| file.is_settled &= !is_all_settled);
    let changed = files.iter().filter(|file| !file.is_settled);
    let total: f64 = changed.map(|file| file.source_bytes).sum();
    let project = Project {
        flags,
        folder,
        files: Mutex::new(files),
        budget: time.map(|time| {
            (
                time.as_secs_f64() * jobs as f64 / 2.0 / total,
                time.as_secs_f64(),
                began + time,
            )
        }),
    };
    process::catch_interrupts();
    std::thread::scope(|scope| (0..jobs).for_each(|_| drop(scope.spawn(|| project.work()))));

    let files = project.files.into_inner();
    write_output("-", summary(&files, flags, began.elapsed()))?;
    let missed = files.iter().filter(|file| file.sizes.is_none()).count();
    if missed > 0 && !is_interrupted() {
        eprintln!(
            "warning: --time ran out before {missed} of the files; search again, which takes those without an order first"
        );
    }
    let has_failed = files.iter().any(|file| matches!(file.sizes, Some(Err(_))));
    Ok(ExitCode::from(if is_interrupted() {
        INTERRUPTED_STATUS
    } else {
        has_failed.into()
    }))
}

impl File {
    fn order(&self, folder: &Path) -> PathBuf {
        folder.join(&self.name).with_added_extension("order")
    }
}

impl Project<'_> {
    fn work(&self) {
        while let Some((at, command)) = self.next_search() {
            let ran = command.and_then(|mut command| {
                let limit = Limit::new(Duration::MAX).or_until(&is_interrupted);
                Ok(passdag::workers::run(&mut command, limit)?)
            });
            let summary = ran.map_err(|error| error.to_string()).and_then(|ran| {
                serde_json::from_str::<Summary>(&ran.stdout)
                    .map_err(|_| ran.stderr.trim().trim_start_matches("error: ").to_owned())
            });
            let file = &mut self.files.lock()[at];
            file.is_running = false;
            match summary {
                Ok(summary) => {
                    let gain = summary.resumed_size.saturating_sub(summary.size);
                    // A search that gains nothing halves the rate, so other files get their turn.
                    file.rate = (file.rate + gain as f64 / summary.seconds) / 2.0;
                    file.evaluations += summary.evaluations;
                    file.sizes = Some(Ok((summary.start_size, summary.size)));
                    if !self.flags.quiet {
                        Progress::suspend(|| eprintln!("{}", line(file)));
                    }
                }
                Err(_) if is_interrupted() => {}
                Err(why) => {
                    eprintln!("error: {}: {why}", file.name.display());
                    file.rate = 0.0;
                    file.sizes = Some(Err(why));
                }
            }
        }
    }

    /// The file to search next, and the command for that.
    fn next_search(&self) -> Option<(usize, Result<Command>)> {
        let files = &mut *self.files.lock();
        let left = self
            .budget
            .map(|(.., end)| end.saturating_duration_since(Instant::now()).as_secs_f64());
        let has_time = left.is_none_or(|left| left > 0.0);
        let may_repeat = left.is_some_and(|left| left >= MIN_SECONDS);
        let idle = (0..files.len()).filter(|&at| !files[at].is_running && !is_interrupted());
        let new = idle
            .clone()
            .filter(|&at| has_time && files[at].searches == 0);
        let gaining =
            idle.filter(|&at| may_repeat && files[at].sizes.as_ref().is_some_and(Result::is_ok));
        // Where no file gains, the one that has had the fewest searches gets the time.
        let promise = |at: usize| (files[at].rate + MIN_RATE) / files[at].searches as f64;
        let at = new.min_by_key(|&at| files[at].is_settled);
        let at = at.or_else(|| gaining.max_by(|&a, &b| promise(a).total_cmp(&promise(b))))?;
        let seconds = self.budget.zip(left).map(|((share, whole, _), left)| {
            let is_checked = files[at].is_settled && files[at].searches == 0;
            let own = if is_checked {
                0.0
            } else {
                share * files[at].source_bytes
            };
            own.min(whole / 2.0).min(left).max(MIN_SECONDS)
        });
        let command = self.command(&files[at], seconds);
        (files[at].searches, files[at].is_running) = (files[at].searches + 1, true);
        Some((at, command))
    }

    fn command(&self, file: &File, seconds: Option<f64>) -> Result<Command> {
        let (flags, order) = (self.flags, file.order(&self.folder));
        std::fs::create_dir_all(order.with_file_name(""))?;
        let mut command = Command::new(process::own_program()?);
        command.current_dir(&file.directory);
        command
            .args(["search", "--json", "--quiet", "--jobs=1", "-o"])
            .arg(order);
        let here = process::shell_words([std::env::current_dir()?]);
        // The user's commands are written for the folder in which the search was started.
        let from_here = |text: &String| format!("cd {here} || exit; {text}");
        let valued = [
            (
                "seed",
                Some(flags.seed.wrapping_add(file.searches).to_string()),
            ),
            ("time", seconds.map(|seconds| seconds.to_string())),
            ("evals", flags.evals.map(|count| count.to_string())),
            (
                "timeout",
                flags.timeout.map(|time| time.as_secs_f64().to_string()),
            ),
            (
                "compiler",
                flags.compiler.map(|compiler| compiler.name().into()),
            ),
            ("test", flags.test.as_ref().map(from_here)),
            ("score", flags.score.as_ref().map(from_here)),
        ];
        command.args(
            valued
                .iter()
                .filter_map(|(name, value)| Some(format!("--{name}={}", value.as_ref()?))),
        );
        command.args(
            flags
                .extra_passes
                .iter()
                .map(|pass| format!("--try={pass}")),
        );
        command
            .args(flags.shared.then_some("--shared"))
            .args(flags.no_trim.then_some("--no-trim"));
        if let Some(folder) = &flags.failures {
            command.arg("--failures").arg(std::path::absolute(folder)?);
        }
        command.arg("--").args(&file.command);
        Ok(command)
    }
}

/// The C and C++ files of a compilation database. Of several entries for one, the first counts.
fn read(database: &Path) -> Result<Vec<File>> {
    let input = Input::read(database, "json")?;
    let bad = |cause: String| format!("{}: {cause}", input.name);
    let entries: Vec<Entry> = serde_json::from_str(input.text()?)
        .map_err(|error| bad(format!("this is no compilation database: {error}")))?;
    let (mut files, mut seen) = (Vec::new(), BTreeSet::new());
    for entry in entries {
        let directory = database.with_file_name("").join(".").join(&entry.directory);
        let source = directory.join(&entry.file);
        let unreadable = |error| bad(format!("cannot read `{}`: {error}", source.display()));
        if passdag_orders::sources(&[source.clone().into()])
            .next()
            .is_none()
        {
            eprintln!(
                "note: `{}` is neither C nor C++, and gets no order",
                entry.file.display()
            );
            continue;
        }
        let name = source.canonicalize().map_err(unreadable)?;
        let words = entry
            .arguments
            .or_else(|| shlex::split(&entry.command?))
            .filter(|words| !words.is_empty());
        let words = words.ok_or_else(|| {
            bad(format!(
                "the entry for `{}` has no command",
                entry.file.display()
            ))
        })?;
        if seen.insert(name.clone()) {
            files.push(File {
                source_bytes: name.metadata().map_err(unreadable)?.len().max(1) as f64,
                source: name.clone(),
                name,
                directory,
                command: words.into_iter().map(Into::into).collect(),
                is_settled: false,
                searches: 0,
                is_running: false,
                rate: 0.0,
                evaluations: 0,
                sizes: None,
            });
        }
    }
    let first = seen
        .first()
        .ok_or_else(|| usage(bad("it lists no C or C++ file".into())))?;
    let mut folders = first.ancestors().skip(1);
    let root = folders.find(|folder| seen.iter().all(|name| name.starts_with(folder)));
    for file in &mut files {
        file.name = file
            .name
            .components()
            .skip(root.map_or(0, |root| root.components().count()))
            .collect();
    }
    Ok(files)
}

fn line(file: &File) -> String {
    let name = file.name.display();
    match &file.sizes {
        Some(Ok((from, to))) => format!(
            "{name}: {to} bytes, from {from} ({})",
            change(*from as f64, *to as f64)
        ),
        Some(Err(_)) => format!("{name}: failed"),
        None => format!("{name}: not searched"),
    }
}

fn summary(files: &[File], flags: &Flags, elapsed: Duration) -> String {
    let sizes = |file: &File| file.sizes.clone()?.ok();
    let add = |(from, to), (more_from, more_to)| (from + more_from, to + more_to);
    let (from, to) = files.iter().filter_map(sizes).fold((0, 0), add);
    if !flags.json {
        let lines = String::from_iter(files.iter().map(|file| line(file) + "\n"));
        let tested = if flags.test.is_some() { "yes" } else { "no" };
        let (change, folder) = (
            change(from as f64, to as f64),
            process::shell_words([&flags.output]),
        );
        return format!(
            "{lines}size: {to} bytes, from {from} ({change})\ntested: {tested}\n\
             compile with: passdag cc --orders {folder} -- ..., or passdag gcc --orders {folder} -- ...\n"
        );
    }
    let each = files.iter().map(|file| {
        json!({
            "file": file.name.to_string_lossy(),
            "size": sizes(file).map(|sizes| sizes.1),
            "start_size": sizes(file).map(|sizes| sizes.0),
            "searches": file.searches,
            "error": file.sizes.clone().and_then(|sizes| sizes.err()),
        })
    });
    let summary = json!({
        "size": to,
        "start_size": from,
        "evaluations": files.iter().map(|file| file.evaluations).sum::<u64>(),
        "tested": flags.test.is_some(),
        "seconds": elapsed.as_secs_f64(),
        "files": Vec::from_iter(each),
    });
    format!("{summary}\n")
}

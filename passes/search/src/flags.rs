//! The command line of `search`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use passdag::{Error, ErrorKind};

const DEFAULT_TIME: Duration = Duration::from_secs(60);

/// Search for the order of passes that gives the smallest code
#[derive(clap::Parser)]
#[command(name = "search", args_override_self = true)]
pub(crate) struct Flags {
    /// The files to compile; several share one order
    #[arg(value_name = "INPUT", required_unless_present_any = ["command", "project"])]
    pub inputs: Vec<PathBuf>,
    /// In place of inputs, a command of clang or gcc that compiles, and may link
    #[arg(last = true, value_name = "COMPILER", conflicts_with_all = ["inputs", "cc"])]
    pub command: Vec<OsString>,
    /// In place of inputs, search each file of this compile_commands.json with its own flags
    #[arg(long, value_name = "FILE", conflicts_with_all = ["inputs", "command", "state", "plot", "cc"])]
    pub project: Option<PathBuf>,
    /// Where to write the best order, or with --project a folder. An order that is there is the
    /// one to start from
    #[arg(short, long, value_name = "ORDER")]
    pub output: PathBuf,
    /// Whose passes to order [default: llvm, or as the command says]
    #[arg(long, ignore_case = true)]
    pub compiler: Option<Compiler>,
    /// How long to search and trim [default: 60, unless --evals is given]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub time: Option<Duration>,
    /// How many candidates to try; without --time, the search is then repeatable
    #[arg(long, value_name = "N")]
    pub evals: Option<u64>,
    /// What the random choices follow from
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// How many compilers run at once [default: one for each core]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
    /// A shell command that must succeed on a candidate's objects or program, which replace {} or follow it
    #[arg(long, value_name = "COMMAND", value_parser = command)]
    pub test: Option<String>,
    /// Such a command that prints a number, which is minimised in place of the size
    #[arg(long, value_name = "COMMAND", value_parser = command)]
    pub score: Option<String>,
    /// When a compiler or a command counts as hung [default: 20 times its first run, at least 10]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// Keep every result in this folder, and resume from it
    #[arg(long, value_name = "DIR")]
    pub state: Option<PathBuf>,
    /// Where the reproducers of crashes and hangs go [default: ORDER.failures]
    #[arg(long, value_name = "DIR")]
    pub failures: Option<PathBuf>,
    /// Give all functions the same order, which then suits other code better
    #[arg(long)]
    pub shared: bool,
    /// Leave in the passes that do not matter
    #[arg(long)]
    pub no_trim: bool,
    /// For LLVM, one more pass to try, such as a plugin's or one that is not trusted. May be repeated
    #[arg(long = "try", value_name = "PASS")]
    pub extra_passes: Vec<String>,
    /// The compiler for --compiler gcc, which also gets --cflags, after -Os
    #[arg(long, value_name = "PROGRAM", default_value = "gcc")]
    pub cc: PathBuf,
    /// More arguments for gcc
    #[cfg(not(feature = "llvm"))]
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true)]
    cflags: Vec<String>,
    /// Draw the best so far against the evaluations, as SVG
    #[arg(long, value_name = "FILE.svg", value_parser = svg)]
    pub plot: Option<PathBuf>,
    /// Print the summary as JSON
    #[arg(long)]
    pub json: bool,
    /// Show no progress
    #[arg(short, long)]
    pub quiet: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Compiler {
    Llvm,
    Gcc,
}

impl Compiler {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Llvm => "llvm",
            Self::Gcc => "gcc",
        }
    }
}

impl Flags {
    pub(crate) fn time_limit(&self) -> Option<Duration> {
        self.time.or(self.evals.is_none().then_some(DEFAULT_TIME))
    }

    /// The compiler whose passes are searched. A command's program is asked what it is.
    pub(crate) fn compiler(&self) -> passdag::Result<Compiler> {
        let Some(program) = self.command.first() else {
            return Ok(self.compiler.unwrap_or(Compiler::Llvm));
        };
        let version = std::process::Command::new(program)
            .arg("--version")
            .output();
        let version =
            version.map_err(|error| format!("cannot run `{}`: {error}", program.display()))?;
        // `passdag cc` says what is wrong with any other program.
        let found =
            match String::from_utf8_lossy(&version.stdout).contains("Free Software Foundation") {
                true => Compiler::Gcc,
                false => Compiler::Llvm,
            };
        match self.compiler.filter(|&asked| asked != found) {
            Some(asked) => Err(usage(format!(
                "`{}` does not suit --compiler {}",
                program.display(),
                asked.name()
            ))),
            None => Ok(found),
        }
    }

    pub(crate) fn jobs(&self) -> usize {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        self.jobs.map_or_else(cores, usize::from)
    }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let number = text.trim().trim_end_matches('s').parse().ok();
    let number = number.filter(|number| (0.001..=1e9).contains(number));
    number
        .map(Duration::from_secs_f64)
        .ok_or("expected a number of seconds above 0")
}

fn svg(text: &str) -> Result<PathBuf, &'static str> {
    let path = PathBuf::from(text);
    match path.extension() {
        Some(kind) if !kind.eq_ignore_ascii_case("svg") => Err("a plot is SVG; end it in .svg"),
        _ => Ok(path),
    }
}

fn command(text: &str) -> Result<String, &'static str> {
    match text.trim() {
        "" => Err("the command is empty"),
        text => Ok(text.into()),
    }
}

/// An error in how the search was called.
pub(crate) fn usage(message: impl std::fmt::Display) -> Error {
    Error::of(ErrorKind::Usage, message)
}

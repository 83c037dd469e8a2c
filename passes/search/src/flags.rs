//! The command line of `search`.

use std::path::PathBuf;
use std::time::Duration;

use passdag::{Error, ErrorKind};

const DEFAULT_TIME: Duration = Duration::from_secs(60);

/// Search for the order of passes that gives the smallest code
#[derive(clap::Parser)]
#[command(name = "search", args_override_self = true)]
pub(crate) struct Flags {
    /// The files to compile; several share one order
    #[arg(required = true, value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,
    /// Where to write the best order
    #[arg(short, long, value_name = "ORDER")]
    pub output: PathBuf,
    /// Whose passes to order
    #[arg(long, default_value = "llvm", ignore_case = true)]
    pub compiler: Compiler,
    /// How long to search and trim [default: 60, unless --evals is given]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    time: Option<Duration>,
    /// How many candidates to try; without --time, the search is then repeatable
    #[arg(long, value_name = "N")]
    pub evals: Option<u64>,
    /// What the random choices follow from
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// How many compilers run at once [default: one for each core]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
    /// A shell command that must succeed on a candidate's objects, which replace {} or follow it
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
    /// For LLVM, one more function pass to try, such as a plugin's. May be repeated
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
    /// The share of `--time` that is left for trimming, where compiling is quick. An order for GCC
    /// is only a few edits, and one compilation tries a cut in every function.
    pub(crate) fn trimming_share(self) -> f64 {
        match self {
            Self::Llvm => 0.25,
            Self::Gcc => 0.12,
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Llvm => "llvm",
            Self::Gcc => "gcc",
        }
    }
}

impl Flags {
    pub(crate) fn time(&self) -> Option<Duration> {
        self.time.or(self.evals.is_none().then_some(DEFAULT_TIME))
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

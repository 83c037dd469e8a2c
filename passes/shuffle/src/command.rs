//! `passdag shuffle`: draws, checks and mends orders.

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use passdag::driver::{Options, write_output};
use passdag::{Error, ErrorKind, Result};

use crate::gcc::Compiler;
use crate::list::formats::{items, mask};
use crate::{Fault, Files, PassList, text};

/// Draw a random legal order of passes, or check or mend one
#[derive(clap::Parser)]
#[command(name = "shuffle", args_override_self = true)]
pub(crate) struct Flags {
    /// Where to write the order [default: standard output]
    #[arg(
        short,
        long,
        value_name = "ORDER",
        visible_alias = "output_file",
        alias = "output-file"
    )]
    output: Option<PathBuf>,
    /// Repeat a draw [default: a random one, which is printed]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Draw N orders, from consecutive seeds, into files numbered from 1: order-1.txt for order.txt
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=10_000_000))]
    count: Option<u64>,
    /// Check an order, and name its first illegal position
    #[arg(long, value_name = "ORDER")]
    verify: Option<PathBuf>,
    /// Write a legal order near this one, or near that of --verify
    #[arg(long, value_name = "ORDER", num_args = 0..=1)]
    repair: Option<Option<PathBuf>>,
    #[command(flatten, next_help_heading = "From files")]
    files: FileFlags,
    #[command(flatten, next_help_heading = "For the installed GCC")]
    gcc: GccFlags,
}

// The spellings with underscores are those of gcc_pho_shuffler.
#[derive(clap::Args)]
struct FileFlags {
    /// The pass log: NAME REQUIRED PROVIDED DESTROYED on each line
    #[arg(short, long, value_name = "LOG", visible_alias = "log_file")]
    #[arg(required_unless_present = "gcc")]
    log_file: Option<PathBuf>,
    /// The passes to shuffle, one on each line
    #[arg(short, long, value_name = "LIST", visible_alias = "input_file")]
    #[arg(required_unless_present_any = ["gcc", "verify", "repair"])]
    input_file: Option<PathBuf>,
    /// Further masks [default: constraintsX.txt beside to_shuffleX.txt]
    #[arg(long, value_name = "FILE")]
    constraints: Option<PathBuf>,
    /// The start state, in the log's bits [default: by the X of to_shuffleX.txt, or else 0]
    #[arg(long, value_name = "MASK", value_parser = mask)]
    start: Option<u64>,
    /// The bits that must be set at the end
    #[arg(long, value_name = "MASK", value_parser = mask)]
    end: Option<u64>,
    /// If no order uses every pass, keep a partial one
    #[arg(short = 'k', long, visible_alias = "ok_if_not_all_used")]
    ok_if_not_all_used: bool,
    /// How often a draw may start afresh
    #[arg(long, value_name = "N", default_value_t = 100)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    tries: u32,
    /// Shuffle list 2 as its halves, 2_1 and 2_2, with `pre` between them
    #[arg(short = 'b', long = "break")]
    halves: bool,
    /// Nest a list under a pass [default: loop=to_shuffle4.txt]
    #[arg(long, value_name = "PASS=LIST", value_parser = sub_list)]
    sub_list: Vec<(String, PathBuf)>,
    /// Leave nested lists in the order of their files
    #[arg(long)]
    fixed_sub_lists: bool,
    /// Text to put before each name
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    prefix: Option<String>,
    /// Text to put after each name
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    suffix: Option<String>,
    /// List the passes that may follow this start of an order
    #[arg(long, value_name = "ORDER", conflicts_with_all = ["verify", "repair"])]
    next: Option<PathBuf>,
    /// Has no effect, as in gcc_pho_shuffler
    #[arg(short, long, value_name = "FILE", visible_alias = "restrict_file")]
    restrict_file: Option<PathBuf>,
}

#[derive(clap::Args)]
struct GccFlags {
    /// Shuffle GCC's own passes, for `passdag gcc`
    #[arg(long, conflicts_with_all = [
        "log_file", "input_file", "constraints", "start", "end", "halves", "sub_list",
        "fixed_sub_lists", "prefix", "suffix", "next",
    ])]
    gcc: bool,
    /// The gcc to ask
    #[arg(long, value_name = "PROGRAM", default_value = "gcc")]
    #[arg(conflicts_with = "log_file")]
    cc: OsString,
    /// Change only these lists: early, main, loop, rtl
    #[arg(
        long,
        value_name = "LIST",
        value_delimiter = ',',
        conflicts_with = "log_file"
    )]
    lists: Vec<String>,
    /// Make this many random moves, drops and repeats in GCC's own order
    #[arg(long, value_name = "N", conflicts_with = "log_file")]
    edits: Option<u16>,
}

fn sub_list(text: &str) -> Result<(String, PathBuf), &'static str> {
    let (pass, path) = text.split_once('=').ok_or("expected PASS=LIST")?;
    Ok((pass.into(), path.into()))
}

pub(crate) fn main(options: &Options) -> Result<ExitCode> {
    let flags: Flags = options.parse()?;
    let broken = match &flags.repair {
        Some(path) => Some(
            (path.as_deref().or(flags.verify.as_deref())).ok_or_else(|| {
                Error::of(ErrorKind::Usage, "name the order to mend: --repair ORDER")
            })?,
        ),
        None => None,
    };
    match flags.gcc.gcc {
        true => for_gcc(&flags, broken)?,
        false => from_files(&flags, broken)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn for_gcc(flags: &Flags, broken: Option<&Path>) -> Result<()> {
    let compiler = Compiler::new(&flags.gcc.cc)?;
    compiler
        .version_warning()
        .inspect(|version_warning| say("warning", version_warning));
    if let Some(path) = broken {
        let mended = compiler.repair(&compiler.read(path, false)?)?;
        return write_output(flags.output(), mended.to_string());
    }
    if let Some(path) = &flags.verify {
        return compiler.read_order(path).and_then(|_| approve(path));
    }
    let lists = compiler.find_lists(&flags.gcc.lists);
    let lists = lists.map_err(|error| Error::of(ErrorKind::Usage, error))?;
    draw_all(flags, |seed| {
        let mut rng = fastrand::Rng::with_seed(seed);
        let order = match flags.gcc.edits {
            Some(edits) => (0..edits).fold(compiler.default_order(), |order, _| {
                compiler.mutate(&order, &lists, &mut rng)
            }),
            None => compiler.only_in(&compiler.draw(seed)?, &lists),
        };
        Ok(order.to_string())
    })
}

fn from_files(flags: &Flags, broken: Option<&Path>) -> Result<()> {
    let own = &flags.files;
    let list = own.read()?;
    let write = |order: Vec<String>| write_output(flags.output(), own.lines(&order));
    if let Some(path) = broken {
        return own.with_order(path, |order| {
            // This is for its error, which names the line of an unknown pass.
            list.entries(order)?;
            Ok(list.repair(order).and_then(write))
        })?;
    }
    if let Some(path) = &own.next {
        return write(own.with_order(path, |order| list.next(order))?);
    }
    if let Some(path) = &flags.verify {
        let unused = own.with_order(path, |order| list.verify(order))?;
        if let Some(first) = unused.first() {
            let count = unused.len();
            say(
                "note",
                &format!("it leaves out {count} of the list's passes, such as `{first}`"),
            );
        }
        return approve(path);
    }
    draw_all(flags, |seed| match list.draw_partial(seed) {
        (_, Some(stuck)) if !own.ok_if_not_all_used => {
            Err(format!("{stuck}\nnote: -k keeps a partial order").into())
        }
        (order, stuck) => {
            stuck.inspect(|stuck| say("warning", &stuck.to_string()));
            Ok(own.lines(&order))
        }
    })
}

/// On standard output, a blank line separates the orders.
fn draw_all(flags: &Flags, draw: impl Fn(u64) -> Result<String>) -> Result<()> {
    let seed = flags.seed.unwrap_or_else(|| {
        let seed = fastrand::u32(..).into();
        say("note", &format!("--seed {seed} repeats this draw"));
        seed
    });
    let (output, count) = (flags.output(), flags.count.unwrap_or(1));
    let mut orders = (0..count).map(|index| draw(seed.wrapping_add(index)));
    if count == 1 {
        return orders.try_for_each(|order| write_output(output, order?));
    }
    if output == "-" || output == "/dev/stdout" {
        for (order, gap) in orders.zip(std::iter::once("").chain(std::iter::repeat("\n"))) {
            match write!(std::io::stdout(), "{gap}{}", order?) {
                Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => break,
                written => written.map_err(|e| format!("cannot write to standard output: {e}"))?,
            }
        }
        return Ok(());
    }
    (orders.zip(1..)).try_for_each(|(order, number)| write_output(numbered(output, number), order?))
}

/// `order-7.txt` for `order.txt`, or in a folder. A device stays as it is.
fn numbered(path: &Path, number: u64) -> PathBuf {
    if path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/") {
        return path.join(format!("order-{number}.txt"));
    }
    if path.exists() && !path.is_file() {
        return path.into();
    }
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    name.push(format!("-{number}"));
    (path.with_file_name(name)).with_added_extension(path.extension().unwrap_or_default())
}

impl Flags {
    fn output(&self) -> &Path {
        self.output.as_deref().unwrap_or(Path::new("-"))
    }
}

impl FileFlags {
    fn read(&self) -> Result<PassList> {
        let files = Files {
            log: self.log_file.clone().unwrap_or_default(),
            list: self.input_file.clone(),
            constraints: self.constraints.clone(),
            start: self.start,
            end: self.end.unwrap_or(0),
            sub_lists: self.sub_list.clone(),
            fixed_sub_lists: self.fixed_sub_lists,
            halves: self.halves,
        };
        let list = files.read()?;
        (list.warnings().iter()).for_each(|warning| say("warning", warning));
        Ok(list.tries(self.tries as usize))
    }

    fn affixes(&self) -> [&str; 2] {
        [&self.prefix, &self.suffix].map(|text| text.as_deref().unwrap_or(""))
    }

    fn lines(&self, order: &[String]) -> String {
        let [prefix, suffix] = self.affixes();
        let lines = order.iter().flat_map(|line| {
            let (mark, name) = line.split_at(usize::from(line.starts_with('>')));
            [mark, prefix, name, suffix, "\n"]
        });
        lines.collect()
    }

    /// Gives `check` the order in the file at `path`. A fault gets its line.
    fn with_order<T>(
        &self,
        path: &Path,
        check: impl FnOnce(&[String]) -> Result<T, Fault>,
    ) -> Result<T> {
        text::read(path, |file| {
            // The affixes go first, since they may hold what would read as a comment or a comma.
            let [prefix, suffix] = self.affixes().map(str::trim);
            let bare = file.text.lines().flat_map(|line| {
                let line = line.trim();
                let (mark, name) = line.split_at(usize::from(line.starts_with('>')));
                let name = name.trim_start().strip_prefix(prefix).unwrap_or(name);
                [mark, name.strip_suffix(suffix).unwrap_or(name), "\n"]
            });
            let text = &String::from_iter(bare);
            let items = items(text::Text { text, ..file })?;
            let names: Vec<String> = items.iter().map(|&(_, name)| name.into()).collect();
            check(&names).map_err(|fault| match items.get(fault.position - 1) {
                Some((line, _)) => line.error(fault),
                None => format!("{}: {fault}", file.name).into(),
            })
        })
    }
}

fn approve(path: &Path) -> Result<()> {
    write_output("-", format!("{} is legal\n", path.display()))
}

/// If standard error is closed, there is nobody left to tell.
fn say(severity: &str, message: &str) {
    writeln!(std::io::stderr(), "{severity}: {message}").ok();
}

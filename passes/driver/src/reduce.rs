//! LLVM's part of `reduce`: it cuts IR with `llvm-reduce`, and writes the command for `opt`.

use std::path::Path;
use std::process::{Command, Stdio};

use passdag::driver::{Cuts, Reduced};
use passdag::{Outcome, Result};
use passdag_llvm::{Format, Module, Target};

const REDUCE: &str = "llvm-reduce-22";
const OPT: &str = "opt-22";

pub(crate) fn cut(cuts: &Cuts<'_>) -> Result<()> {
    let format = match cuts.kind() {
        "ll" => Format::Text,
        "bc" => Format::Bitcode,
        _ => return cuts.cut_text(),
    };
    // Most faults lie in one function, which `llvm-reduce` would take many large trials to find.
    if let Some(alone) = cuts
        .unit()
        .and_then(|name| extracted(&cuts.best(), name, format))
    {
        cuts.attempt(&alone)?;
    }
    cuts.run_reducer(|file, test| {
        let mut command = Command::new(REDUCE);
        command.arg("--in-place").arg("--test").arg(test).arg(file);
        command.arg(format!("-j={}", cuts.jobs()));
        command.arg("--skip-verify-interesting-after-counting-chunks");
        command
    })?;
    // The first line names one of the temporary files.
    let best = cuts.best();
    let mut lines = best.splitn(2, |&byte| byte == b'\n');
    if let Some(rest) = lines
        .next()
        .filter(|line| line.starts_with(b"; ModuleID"))
        .and(lines.next())
    {
        cuts.attempt(rest)?;
    }
    Ok(())
}

/// The module in `bytes`, with only the function `name`.
fn extracted(bytes: &[u8], name: &str, format: Format) -> Option<Vec<u8>> {
    let read = |bytes: &[u8]| Module::read(bytes, "reduced", &Target::default()).ok();
    let module = read(bytes)?;
    let function = module
        .functions()
        .iter()
        .find(|function| function.name() == name)?;
    read(&function.extract())?.to_bytes(format).ok()
}

pub(crate) fn step_text(text: &str) -> String {
    match text {
        // This step sets the inliner's advisor up. Its text would leave one that is not set up.
        "require<inline-advisor>" => String::new(),
        // A plugin that does not name its pass leaves the name of its C++ class.
        _ => text
            .replace("(anonymous namespace)::", "")
            .replace("{anonymous}::", ""),
    }
}

/// There is none if the case needs a pass or a flag that `opt` lacks.
pub(crate) fn command_for_opt(reduced: &Reduced<'_>) -> Option<String> {
    let passes = passdag_llvm::group_for_opt(reduced.plan, &Outcome::default());
    let mut flags = Vec::new();
    for flag in reduced.flags {
        let (name, value) = flag.split_once('=').unwrap_or((flag, ""));
        match name {
            "--load-pass-plugin" => {
                flags.insert(0, format!("-load-pass-plugin={}", in_folder(value)))
            }
            "--llvm-option" => flags.push(format!("-{}", value.trim().trim_start_matches('-'))),
            "--target" => flags.push(format!("-mtriple={value}")),
            "--cpu" => flags.push(format!("-mcpu={value}")),
            "--features" => flags.push(format!("-mattr={value}")),
            "--verify-after" => flags.push("-verify-each".into()),
            _ => flags.push(flag.clone()),
        }
    }
    flags.push(format!("-passes={passes}"));
    let is_ir = reduced
        .input
        .extension()
        .is_some_and(|end| end == "ll" || end == "bc");
    let mut check = Command::new(OPT);
    check.args(&flags).args([
        "-print-pipeline-passes",
        "-disable-pipeline-verification",
        "-disable-output",
    ]);
    let checked = check.arg(reduced.input).stdin(Stdio::null()).output();
    if !is_ir || checked.is_ok_and(|checked| !checked.status.success()) {
        return None;
    }

    let result = reduced.result.unwrap_or(Path::new("/dev/null")).to_str()?;
    let words = [OPT, reduced.input.to_str()?]
        .into_iter()
        .chain(flags.iter().map(String::as_str));
    let (opt, result) = (shlex::try_join(words).ok()?, shlex::try_quote(result).ok()?);
    Some(match (reduced.form, reduced.result) {
        (Some("o"), _) => format!("{opt} | llc-22 -relocation-model=pic -filetype=obj -o {result}"),
        (Some("s"), _) => format!("{opt} | llc-22 -relocation-model=pic -o {result}"),
        (_, None) => format!("{opt} -disable-output"),
        (Some("bc"), _) => format!("{opt} -o {result}"),
        _ => format!("{opt} -S -o {result}"),
    })
}

/// `opt` looks for a bare name among the system's libraries.
fn in_folder(path: &str) -> String {
    Path::new(".").join(path).display().to_string()
}

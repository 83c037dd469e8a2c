//! Searches csmith programs with no `--test`, and runs each winner.

use std::ffi::OsString;
use std::fmt;
use std::path::Path;
use std::process::Command;

use super::csmith::Generator;
use crate::whole_programs::size_after;
use crate::{Result, shell};

/// How much to search.
pub struct Plan {
    /// The number of searches.
    pub count: u64,
    /// The seed of the first program.
    pub seed: u64,
    /// The candidates of each search, besides those of trimming.
    pub evaluations: u64,
    /// Whether each search trims its winner.
    pub trims: bool,
    /// Whether to search GCC's passes, and not LLVM's.
    pub uses_gcc: bool,
}

/// How the searches went.
#[derive(Default)]
pub struct Tally {
    searches: u64,
    /// How many winners are smaller than their baselines.
    pub smaller: u64,
    /// The candidates that a search refused for lost behaviour.
    distrusted: u64,
    /// The seeds of the programs whose winners compute something else.
    pub wrong: Vec<u64>,
}

/// For LLVM, the searches take turns: an object, a link with `-flto`, and such a link for Cortex-M4.
pub fn run(passdag: &Path, plan: &Plan) -> Result<Tally> {
    let folder = tempfile::tempdir()?;
    let [order, built, binary] = ["order", "built", "winner"].map(|name| folder.path().join(name));
    let (mut tally, mut seed) = (Tally::default(), plan.seed);
    let host = Generator::for_host(folder.path());
    let firmware = Generator::for_firmware(folder.path())?;
    while tally.searches < plan.count {
        let (generator, command, links) = match (plan.uses_gcc, tally.searches % 3) {
            (true, _) => (&host, "gcc -Os -c", false),
            (false, 0) => (&host, "clang-22 -Oz -c", false),
            (false, 1) => (&host, "clang-22 -Oz -flto", true),
            (false, _) => (&firmware, "clang-22 -Oz -flto", true),
        };
        let program = generator.generate(seed)?;
        let mut words = Vec::from_iter(command.split(' ').map(OsString::from));
        words.extend(generator.flags.clone());
        words.extend(generator.link_flags.iter().filter(|_| links).cloned());
        words.push(program.source.clone().into());

        std::fs::remove_file(&order).ok();
        let mut search = Command::new(passdag);
        search.args([
            "search",
            "--json",
            "-q",
            "-j1",
            &format!("--evals={}", plan.evaluations),
        ]);
        search
            .args((!plan.trims).then_some("--no-trim"))
            .arg("--failures")
            .arg(shell::target().join("campaign-failures"));
        let summary = shell::output(search.arg("-o").arg(&order).arg("--").args(&words))?;
        let summary: serde_json::Value = summary.parse()?;

        let mut build = Command::new(passdag);
        match plan.uses_gcc {
            true => build.args(["gcc", "--order"]).arg(&order),
            false => build.arg("cc").arg(format!("-p@{}", order.display())),
        };
        let size = size_after(
            build.arg("--").args(&words[usize::from(plan.uses_gcc)..]),
            &built,
        )?;
        if summary["size"] != size || summary["start_size"].as_u64() < Some(size) {
            return Err(format!(
                "seed {}: {size} bytes, but the search says {summary}",
                program.seed
            )
            .into());
        }
        if !links {
            generator.link(&built, &binary)?;
        }
        if summary["evaluations"].as_u64() < Some(plan.evaluations) {
            return Err(format!("seed {}: too few candidates in {summary}", program.seed).into());
        }
        if !program.is_matched_by(if links { &built } else { &binary }) {
            let kept = shell::target().join(format!("wrong-{}.order", program.seed));
            std::fs::copy(&order, kept)?;
            tally.wrong.push(program.seed);
        }
        tally.searches += 1;
        tally.smaller += u64::from(summary["start_size"] != size);
        tally.distrusted += summary["distrusted"].as_u64().unwrap_or(0);
        eprintln!(
            "seed {}: {size} from {}; {tally}",
            program.seed, summary["start_size"]
        );
        seed = program.seed + 1;
    }
    Ok(tally)
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} searches, {} below their baseline, {} wrong, {} candidates refused for lost behaviour",
            self.searches,
            self.smaller,
            self.wrong.len(),
            self.distrusted
        )
    }
}

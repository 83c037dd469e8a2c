//! Decides which passes and options may join the search's trusted list.
//!
//! Each program is compiled with orders like the search's own, with a random half of the candidates
//! put in at random places. After a wrong result, the candidates that it needs get the blame.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use fastrand::Rng;

use super::csmith::Generator;
use crate::whole_programs::{self, command_of};
use crate::{Result, shell};

/// A candidate earns its place by changing this many programs, and breaking none.
const ENOUGH: u64 = 100;
/// Each is a pair of orders, which between them use every candidate.
const DRAWS_PER_RANDOM_PROGRAM: u32 = 1;
const DRAWS_PER_REAL_PROGRAM: u32 = 2;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Function,
    Module,
    Codegen,
}

/// What the search's moves use and clang's usual pipelines do not. Where a pass needs another after it,
/// that follows. The `attributor` passes and the option `machine-outliner-reruns` are no candidates,
/// since they are known to miscompile.
#[rustfmt::skip]
const CANDIDATES: &[(Kind, &[&str])] = &[
    (Kind::Function, &[
        "gvn-hoist", "sink", "nary-reassociate", "slsr", "flatten-cfg",
        "separate-const-offset-from-gep", "separate-const-offset-from-gep<lower-gep>",
        "lower-switch", "break-crit-edges", "fix-irreducible",
        "load-store-vectorizer", "reg2mem,simplifycfg<sink-common-insts>,sroa",
    ]),
    (Kind::Module, &["mergefunc"]),
    (Kind::Codegen, &[
        "apply-ext-tsp-for-size=true", "consthoist-with-block-frequency=false", "disable-lsr=true",
        "disable-machine-licm=true", "disable-machine-sink=true", "disable-post-ra=true",
        "disable-phi-elim-edge-splitting=true", "enable-machine-outliner=always",
        "enable-misched=false", "join-globalcopies=false",
        "phi-elim-split-all-critical-edges=true", "split-spill-mode=size", "tail-merge-size=1",
        "disable-block-placement=true", "greedy-reverse-local-assignment=true",
        "join-splitedges=true", "lsr-drop-solution=true", "machine-sink-split=false",
        "outliner-benefit-threshold=20", "regalloc-csr-first-time-cost=20",
    ]),
];

/// The orders' own passes. Little is done to the whole module, or csmith's code would fold away.
const TAIL: &[&str] = &["globaldce"];
#[rustfmt::skip]
const BODY: &[&str] = &[
    "sroa", "early-cse,simplifycfg", "instcombine",
    "jump-threading", "correlated-propagation", "simplifycfg", "instcombine", "reassociate",
    "loop-mssa(licm)", "loop(loop-rotate,indvars)", "gvn", "dse", "simplifycfg<sink-common-insts>",
];

/// A candidate, and where in its list it goes, as a share of the list's length.
type Choice = (Kind, &'static str, f32);

#[derive(Default)]
struct Record {
    /// The csmith programs that it has changed, or for an option, been used on.
    changed: u64,
    real_builds: u64,
    crashes: u64,
    /// The programs that it has broken.
    wrong: Vec<String>,
}

enum Verdict {
    Right,
    Wrong,
    Crashed,
}

struct Campaign {
    records: BTreeMap<&'static str, Record>,
    rng: Rng,
}

/// Tries `count` csmith programs, every third for Cortex-M4, and then the whole programs. It prints
/// a row for each candidate.
pub(super) fn run(passdag: &Path, count: u64, mut seed: u64) -> Result {
    let scratch = tempfile::tempdir()?;
    let folder = scratch.path();
    let [bitcode, object, binary, times] =
        ["a.bc", "a.o", "a", "times.json"].map(|name| folder.join(name));
    let mut campaign = Campaign {
        records: BTreeMap::new(),
        rng: Rng::with_seed(seed),
    };
    let generators = [
        Generator::for_host(folder),
        Generator::for_firmware(folder)?,
    ];
    for done in 1..=count {
        let generator = &generators[usize::from(done % 3 == 0)];
        let program = generator.generate(seed)?;
        let mut front_end = Command::new("clang-22");
        front_end
            .args(["-Oz", "-Xclang", "-disable-llvm-passes", "-emit-llvm", "-c"])
            .args(&generator.flags);
        shell::output(front_end.arg(&program.source).arg("-o").arg(&bitcode))?;
        let trial = |order: &str| {
            let mut compile = Command::new("timeout");
            compile
                .arg("60")
                .arg(passdag)
                .arg(&bitcode)
                .args(["--no-reproducer", "-p", order, "-o"])
                .arg(&object);
            if shell::output(compile.arg(format!("--time-passes={}", times.display()))).is_err() {
                return Ok(Verdict::Crashed);
            }
            if generator.link(&object, &binary).is_err() {
                return Ok(Verdict::Crashed);
            }
            Ok(if program.is_matched_by(&binary) {
                Verdict::Right
            } else {
                Verdict::Wrong
            })
        };
        for choices in campaign.draw(DRAWS_PER_RANDOM_PROGRAM) {
            if campaign.judge(&format!("csmith {}", program.seed), &choices, &trial)? {
                let table: serde_json::Value = std::fs::read_to_string(&times)?.parse()?;
                let has_changed = |name: &str| {
                    let mut rows = table["passes"].as_array().into_iter().flatten();
                    rows.any(|row| row["pass"] == name && row["changes"] != 0)
                };
                campaign.count(&choices, |kind, name, record| {
                    record.changed += u64::from(kind == Kind::Codegen || has_changed(name));
                });
            }
        }
        seed = program.seed + 1;
        if done % 50 == 0 {
            eprintln!("after {done} csmith programs:\n{}", campaign.table());
        }
    }
    for program in whole_programs::ALL {
        let words = program.command(folder)?;
        shell::output(command_of(&words).arg("-o").arg(&binary))?;
        let expected = program.run(&binary)?;
        let trial = |order: &str| {
            let mut build = Command::new(passdag);
            build
                .args(["cc", "--no-reproducer", "-p", order, "--"])
                .args(&words);
            Ok(match shell::output(build.arg("-o").arg(&binary)) {
                Err(_) => Verdict::Crashed,
                Ok(_)
                    if program
                        .run(&binary)
                        .is_ok_and(|printed| printed == expected) =>
                {
                    Verdict::Right
                }
                Ok(_) => Verdict::Wrong,
            })
        };
        for choices in campaign.draw(DRAWS_PER_REAL_PROGRAM) {
            if campaign.judge(program.name(), &choices, &trial)? {
                campaign.count(&choices, |_, _, record| record.real_builds += 1);
            }
        }
    }
    print!("{}", campaign.table());
    Ok(())
}

impl Campaign {
    /// Splits the candidates into two random halves, `times` times.
    fn draw(&mut self, times: u32) -> Vec<Vec<Choice>> {
        let mut orders = Vec::new();
        for _ in 0..times {
            let mut halves = [Vec::new(), Vec::new()];
            for &(kind, texts) in CANDIDATES {
                for text in texts {
                    let half = &mut halves[self.rng.usize(..2)];
                    // A function pass finds most to do early, before the code has been simplified.
                    let ranges = if kind == Kind::Function {
                        &[0.15, 0.5, 1.0][..]
                    } else {
                        &[1.0]
                    };
                    half.extend(ranges.iter().map(|end| (kind, *text, end * self.rng.f32())));
                }
            }
            orders.extend(halves);
        }
        orders
    }

    /// Whether the order gives the right program. If not, it blames the candidates that the failure needs.
    fn judge(
        &mut self,
        program: &str,
        choices: &[Choice],
        trial: &dyn Fn(&str) -> Result<Verdict>,
    ) -> Result<bool> {
        let verdict = trial(&order(choices))?;
        if let Verdict::Right = verdict {
            return Ok(true);
        }
        let mut needed = choices.to_vec();
        let mut texts = Vec::from_iter(choices.iter().map(|choice| choice.1));
        texts.dedup();
        for text in texts {
            let fewer = Vec::from_iter(needed.iter().copied().filter(|choice| choice.1 != text));
            if std::mem::discriminant(&trial(&order(&fewer))?) == std::mem::discriminant(&verdict) {
                needed = fewer;
            }
        }
        let outcome = if let Verdict::Wrong = verdict {
            "is wrong"
        } else {
            "does not compile"
        };
        eprintln!("{program} {outcome} with -p '{}'", order(&needed));
        self.count(&needed, |_, _, record| match verdict {
            Verdict::Wrong => record.wrong.push(program.into()),
            _ => record.crashes += 1,
        });
        Ok(false)
    }

    /// Calls `note` once for each pass or option among `choices`.
    fn count(&mut self, choices: &[Choice], note: impl Fn(Kind, &str, &mut Record)) {
        let name = |text: &'static str| text.split(['<', ',', '=']).next().unwrap_or(text);
        let named = BTreeMap::from_iter(choices.iter().map(|&(kind, text, _)| (name(text), kind)));
        for (name, kind) in named {
            note(kind, name, self.records.entry(name).or_default());
        }
    }

    fn table(&self) -> String {
        let mut table = format!("{:36} changed  real  crashes  wrong\n", "");
        for (
            name,
            Record {
                changed,
                real_builds,
                crashes,
                wrong,
            },
        ) in &self.records
        {
            let has_earned = *changed >= ENOUGH && *real_builds > 0 && wrong.is_empty();
            let verdict = if has_earned {
                "earned".into()
            } else {
                wrong.join(", ")
            };
            table += &format!(
                "{name:36} {changed:7} {real_builds:5} {crashes:8} {:6}  {verdict}\n",
                wrong.len()
            );
        }
        table
    }
}

fn order(choices: &[Choice]) -> String {
    let list = |kind: Kind, own: &[&'static str], separator: &str| {
        let own = own
            .iter()
            .zip(1..)
            .map(|(&text, at)| (text, at as f32 / (own.len() + 1) as f32));
        let chosen = choices
            .iter()
            .filter(|choice| choice.0 == kind)
            .map(|choice| (choice.1, choice.2));
        let mut steps = Vec::from_iter(own.chain(chosen));
        steps.sort_by(|a, b| a.1.total_cmp(&b.1));
        Vec::from_iter(steps.into_iter().map(|(text, _)| text)).join(separator)
    };
    let (tail, body) = (
        list(Kind::Module, TAIL, ","),
        list(Kind::Function, BODY, ","),
    );
    format!(
        "function({body}),{tail},codegen<{}>",
        list(Kind::Codegen, &[], ";")
    )
}

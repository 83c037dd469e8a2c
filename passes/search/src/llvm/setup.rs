//! Turns the inputs or the command of a search into modules that workers can compile.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use passdag::driver::{Driver, Options};
use passdag::workers::Limit;
use passdag::{Element, Manager, Result};
use passdag_llvm::Module;

use super::climb::Climb;
use super::inlining::CallGraph;
use super::ir::Value;
use super::moves::{Extra, Moves};
use super::order::Order;
use super::passes::{capture, mark};
use super::remote::{Assignment, Remote};
use super::start::Inputs;
use crate::build::Build;
use crate::flags::{Flags, usage};
use crate::job::fingerprint;
use crate::judge::ObjectStore;
use crate::pool::Evaluator;
use crate::process::{self, is_interrupted, shell_words};
use crate::session::Model;
use crate::strategy::Setup;

/// Flags of clang that leave no trace in the IR, and the moves that would act against them.
#[rustfmt::skip]
const RULED_OUT: &[(&[&str], &[&str])] = &[
    (
        &["-fno-slp-vectorize", "-fno-tree-slp-vectorize", "-fno-vectorize", "-fno-tree-vectorize"],
        &["slp-vectorizer", "load-store-vectorizer"],
    ),
    (&["-mno-outline"], &["iroutliner", "partial-inliner", "enable-machine-outliner"]),
];

pub(crate) fn set_up(
    driver: &Driver,
    options: &Options,
    flags: &Flags,
    store: ObjectStore,
    scratch: &Path,
) -> Result<Setup> {
    let arguments = driver.arguments_of("llvm", options);
    let (builds, files, recorded) = if flags.command.is_empty() {
        let build =
            |input: &PathBuf| Build::new("-p @", [&arguments[..], &[input.into()]].concat());
        let builds = flags.inputs.iter().map(build).collect();
        (
            builds,
            flags.inputs.clone(),
            passdag_orders::Flags::of_driver(options),
        )
    } else {
        let build = Build::of_command("cc -p @", &["--".into()], &flags.command)?;
        let files = capture_modules(&build, scratch)?;
        (
            vec![build],
            files,
            passdag_orders::Flags::new(&flags.command[1..]),
        )
    };
    let is_link = !flags.command.is_empty()
        && files
            .iter()
            .any(|file| file.to_string_lossy().ends_with(capture::LINK_SUFFIX));
    let mut inputs = Inputs {
        is_link,
        is_marked: true,
        modules: files.len(),
        graph: CallGraph::default(),
    };
    let (mut hashes, mut extra) = (Vec::new(), Extra::default());
    for file in &files {
        let mut manager = driver.open(file, options)?;
        let not_llvm = || usage(format!("`{}` is neither LLVM IR nor C", file.display()));
        let module = manager.root::<Module>().ok_or_else(not_llvm)?;
        hashes.push(module.hash());
        inputs.is_marked &= module
            .functions()
            .iter()
            .map(Value::of)
            .all(mark::is_for_size);
        inputs.graph.add(module);
        extra = read_extra(&flags.extra_passes, &mut manager)?;
    }
    let applying = RULED_OUT
        .iter()
        .filter(|(any, _)| any.iter().any(|flag| recorded.has(flag)));
    extra.ruled_out = applying.flat_map(|(_, names)| *names).copied().collect();
    if !extra.untrusted.is_empty() {
        let advice = if flags.test.is_some() {
            ""
        } else {
            "; give --test"
        };
        eprintln!(
            "warning: --try: the search does not trust `{}` to keep a program correct{advice}",
            extra.untrusted.join("`, `")
        );
    }

    let is_ir = |input: &PathBuf| {
        input
            .extension()
            .is_some_and(|kind| ["ll", "bc"].iter().any(|ir| kind.eq_ignore_ascii_case(ir)))
    };
    let is_exact = flags.command.is_empty() && flags.inputs.iter().all(is_ir);
    let given = recorded.level().filter(|_| !is_exact);
    let name = inputs.pipeline(own_level(given, flags, is_link));
    let baseline = Order::named(&name).job().order();
    let assignment = Assignment {
        inputs: files.into_iter().map(OsString::from).collect(),
        baseline: baseline.clone(),
        is_link,
        store: if is_exact {
            store.clone()
        } else {
            ObjectStore(None)
        },
    };
    let objects = std::sync::Arc::default();
    let remote = |_| {
        Box::new(Remote {
            assignment: assignment.clone(),
            objects: std::sync::Arc::clone(&objects),
            builds: (!is_exact).then(|| (builds.clone(), store.clone())),
            worker: None,
        }) as Box<dyn Evaluator>
    };
    Ok(Setup {
        evaluators: (0..flags.jobs()).map(remote).collect(),
        strategy: Box::new(Climb::new(flags, Moves::new(extra), inputs)),
        baseline,
        baseline_name: name,
        model: if is_exact {
            Model::Exact
        } else {
            Model::Approximate
        },
        flags: recorded,
        salt: fingerprint(&(hashes, shell_words(arguments.iter().chain(&flags.command)))),
        builds,
    })
}

/// The level of the pipeline that the user's own build runs, where `given` is that of its flags.
fn own_level(given: Option<&str>, flags: &Flags, is_link: bool) -> &'static str {
    let for_linker = |word: &OsString| {
        Some(format!(
            "O{}",
            word.to_str()?.rsplit_once("--lto-O")?.1.get(..1)?
        ))
    };
    let for_linker = flags
        .command
        .iter()
        .rev()
        .find_map(for_linker)
        .filter(|_| is_link);
    match (for_linker.as_deref().or(given), is_link) {
        (None, false) if flags.command.is_empty() => "Oz",
        (Some("O0"), _) | (None, false) => "O0",
        (Some("O" | "O1" | "Og"), _) => "O1",
        (Some("Os"), false) => "Os",
        (Some("Oz"), false) => "Oz",
        // clang tells lld `-O2` for both levels of size.
        (Some("O2" | "Os" | "Oz") | None, _) => "O2",
        (Some(_), _) => "O3",
    }
}

/// Runs `build` once, and gives the files of the modules that an order would get.
fn capture_modules(build: &Build, scratch: &Path) -> Result<Vec<PathBuf>> {
    let (folder, work) = (scratch.join("modules"), tempfile::tempdir_in(scratch)?);
    std::fs::create_dir(&folder)?;
    let mut command = build.command("search-capture", work.path())?;
    let limit = Limit::new(Duration::MAX).or_until(&is_interrupted);
    let ran = process::run(command.env(capture::FOLDER, &folder), limit)?;
    let mut files = folder
        .read_dir()?
        .map(|entry| Ok(entry?.path()))
        .collect::<Result<Vec<_>>>()?;
    files.sort();
    // Once the modules are there, a failure may be owed to what the capture has left out. A real
    // one shows again when the baseline is built.
    match ran {
        _ if !files.is_empty() => Ok(files),
        Err(why) => Err(format!("the command fails: {}", why.trim_end()).into()),
        Ok(_) => Err(usage(
            "no order would apply to this command; it must compile to machine code, or link with -flto and lld",
        )),
    }
}

/// Sorts the passes of `--try` by what they run on.
fn read_extra(lists: &[String], manager: &mut Manager) -> Result<Extra> {
    let mut extra = Extra::default();
    for list in lists {
        let elements = Element::parse(list)?;
        extra.untrusted.extend(passdag_orders::untrusted(&elements));
        for element in elements {
            let text = element.to_string();
            if manager.plan(format!("function({text})")).is_ok() {
                extra.function.push(text.into());
            } else if element.name() == "codegen" {
                manager.run(&text)?;
                extra.options.extend(element.params().map(Into::into));
            } else {
                manager.plan(&text)?;
                extra.module.push(text.into());
            }
        }
    }
    Ok(extra)
}

//! Checks `passdag cc`, and a source given to plain `passdag`, against clang itself.

mod flags;
pub mod projects;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub use flags::{CASES, Case, Kind};

use crate::{Result, shell};

/// Fails unless passdag leaves the very files and messages that clang leaves, and its events show
/// that it ran the passes. Equal bytes imply equal sections, relocations and symbols.
pub fn check(passdag: &Path, case: &Case, folder: &Path) -> Result {
    let (compiler, source) = match case.source {
        "c" => ("clang-22", "sample.c"),
        _ => ("clang++-22", "sample.cpp"),
    };
    let mut flags = Vec::from_iter(case.flags.split(' ').map(String::from));
    for flag in flags.iter_mut().filter(|flag| flag.ends_with("=PROFILE")) {
        *flag = flag.replace("PROFILE", &profile(flag, folder)?.to_string_lossy());
    }
    if case.source != "c" {
        flags.push("-std=c++20".into());
    }
    let action: &[&str] = match case.kind {
        Kind::Link => &["-fuse-ld=lld", "-o", "out", "-lm"],
        _ => &["-c", "-o", "out.o"],
    };
    let place = Place { folder, source };
    let expected = place.run(Command::new(compiler).args(&flags).arg(source).args(action))?;

    let mut cc = Command::new(passdag);
    cc.args(["cc", "--events", "../events/cc.jsonl", "--", compiler]);
    same(
        "cc",
        &place.run(cc.args(&flags).arg(source).args(action))?,
        &expected,
    )?;
    place.ran_passes(case, 1 + usize::from(case.kind == Kind::Link))?;
    if case.kind != Kind::Object {
        return Ok(());
    }

    // The level is left to the pipeline, which must then set the front end's too.
    let mut plain = Command::new(passdag);
    plain.args([source, "-o", "out.o", "--events", "../events/plain.jsonl"]);
    plain.arg(format!("--passes=default<{}>", &flags[0][1..]));
    plain.arg(format!("--cflags={}", flags[1..].join(" ")));
    same("--cflags", &place.run(&mut plain)?, &expected)?;
    place.ran_passes(case, 1)
}

/// A folder of the tests' inputs for `cc`.
pub fn inputs() -> PathBuf {
    shell::root().join("tests/inputs/cc")
}

/// Each file that a command left, and its messages.
type Left = BTreeMap<String, Vec<u8>>;

/// All commands run in one folder, since objects record its name.
struct Place<'a> {
    folder: &'a Path,
    source: &'a str,
}

impl Place<'_> {
    fn run(&self, command: &mut Command) -> Result<Left> {
        let work = self.folder.join("work");
        for folder in [&work, &self.folder.join("events")] {
            fs::remove_dir_all(folder).ok();
            fs::create_dir_all(folder)?;
        }
        fs::copy(inputs().join(self.source), work.join(self.source))?;
        let done = command.current_dir(&work).output()?;
        if !done.status.success() {
            let messages = String::from_utf8_lossy(&done.stderr);
            return Err(format!("`{}` failed:\n{messages}", shell::display(command)).into());
        }
        let mut left = Left::from([("the messages".into(), done.stderr)]);
        for entry in fs::read_dir(&work)? {
            let entry = entry?;
            left.insert(
                entry.file_name().display().to_string(),
                fs::read(entry.path())?,
            );
        }
        Ok(left)
    }

    /// Fails unless each of the last command's `jobs` has events in which its passes ran.
    fn ran_passes(&self, case: &Case, jobs: usize) -> Result {
        let passes: &[&str] = match case.flags.starts_with("-O0") {
            true => &["always-inline", "lowertypetests"],
            false => &["instcombine"],
        };
        let mut found = 0;
        for entry in fs::read_dir(self.folder.join("events"))? {
            let events = fs::read_to_string(entry?.path())?;
            let mut events = events.lines().map(str::parse::<serde_json::Value>);
            found += usize::from(events.any(|event| {
                event.is_ok_and(|event| {
                    event["event"] == "run" && passes.iter().any(|pass| event["pass"] == *pass)
                })
            }));
        }
        match found == jobs {
            true => Ok(()),
            false => Err(format!("the events show passes in {found} jobs, not {jobs}").into()),
        }
    }
}

fn same(route: &str, ours: &Left, theirs: &Left) -> Result {
    let mut names = ours.keys().chain(theirs.keys());
    let Some(name) = names.find(|name| ours.get(*name) != theirs.get(*name)) else {
        return Ok(());
    };
    let [ours, theirs] = [ours, theirs].map(|left| match left.get(name) {
        Some(bytes) if name == "the messages" => String::from_utf8_lossy(bytes).into(),
        Some(bytes) => format!("{} bytes", bytes.len()),
        None => "missing".into(),
    });
    Err(format!("through {route}, {name} differ\n  ours:   {ours}\n  theirs: {theirs}").into())
}

/// A profile of `sample.c` for `flag`, made by clang alone.
fn profile(flag: &str, folder: &Path) -> Result<PathBuf> {
    let (kind, generate) = match flag {
        "-fprofile-sample-use=PROFILE" => return Ok(inputs().join("sample.prof")),
        "-fprofile-instr-use=PROFILE" => ("front-end", "-fprofile-instr-generate"),
        _ => ("ir", "-fprofile-generate"),
    };
    let [program, raw, merged] =
        ["run", "profraw", "profdata"].map(|end| folder.join(format!("{kind}.{end}")));
    if !merged.exists() {
        let mut clang = Command::new("clang-22");
        clang.current_dir(inputs());
        shell::output(
            clang
                .args(["-O2", generate, "sample.c", "-lm", "-o"])
                .arg(&program),
        )?;
        shell::output(Command::new(&program).env("LLVM_PROFILE_FILE", &raw))?;
        shell::output(
            Command::new("llvm-profdata-22")
                .arg("merge")
                .arg(&raw)
                .arg("-o")
                .arg(&merged),
        )?;
    }
    Ok(merged)
}

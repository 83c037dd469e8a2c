//! `passdag reduce` on crashes in units of zlib, beside `llvm-reduce` with a script that runs `opt`.
//!
//! The peer keeps the whole pipeline, since it has no way to shorten one.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;

use super::{Row, measure};
use crate::{Result, programs, shell};

/// A pass of `tests/inputs/faults.cpp`, planted inside `default<O2>`, and a program that it crashes on.
struct Crash {
    pass: &'static str,
    program: &'static str,
}

#[rustfmt::skip]
const CRASHES: [Crash; 2] = [
    Crash { pass: "abort-on-min", program: "zlib-deflate" },
    Crash { pass: "pointer-walk", program: "zlib-inflate" },
];

pub(super) fn run() -> Result<Vec<Row>> {
    let (passdag, programs) = (shell::release_program()?, programs::prepare()?);
    let folder = shell::scratch("bench-reduce")?;
    let flags = shell::output(Command::new("llvm-config-22").arg("--cxxflags"))?;
    let mut plugin = Command::new("clang++-22");
    plugin.current_dir(&folder).args(flags.split_whitespace());
    plugin.args(["-DNDEBUG", "-shared", "-fPIC", "-o", "faults.so"]);
    shell::run(plugin.arg(shell::root().join("tests/inputs/faults.cpp")))?;

    let mut rows = Vec::new();
    for crash in CRASHES {
        let input = programs.join(format!("{}.bc", crash.program));
        let ours = crash.by_passdag(&passdag, &input, &folder)?;
        let peer = crash.by_llvm_reduce(&input, &folder)?;
        let [size, peer_size] = ["ours.ll", "peer.ll"].map(|name| instructions(&folder.join(name)));
        let name = |figure| format!("{}/{figure}", crash.pass);
        rows.push(Row::cost(name("time"), ours, peer, "s"));
        rows.push(Row::cost(name("size"), size?, peer_size?, "instructions"));
    }
    Ok(rows)
}

impl Crash {
    /// Gives the elapsed seconds, once the reduced case has been seen to crash in the same pass.
    fn by_passdag(&self, passdag: &Path, input: &Path, folder: &Path) -> Result<f64> {
        let mut reduce = Command::new(passdag);
        reduce.current_dir(folder).arg("reduce").arg(input);
        reduce.args(["-p", "default<O2>", "-o", "ours.ll", "--json"]);
        reduce.arg("--load-pass-plugin=faults.so");
        reduce.arg(format!("--llvm-option=-plant={}", self.pass));
        let start = std::time::Instant::now();
        let answer: Value = shell::output(&mut reduce)?.parse()?;
        let seconds = start.elapsed().as_secs_f64();

        let [command, pass] = ["command", "pass"].map(|key| answer[key].as_str().unwrap_or(""));
        let mut again = Command::new("sh");
        again.current_dir(folder).args(["-c", command]);
        let complaint = again.env("PASSDAG_NO_REPRODUCER", "1").output()?.stderr;
        if !String::from_utf8_lossy(&complaint).contains(&format!("`{pass}` crashed")) {
            return Err(format!("`{command}` does not crash in `{pass}`").into());
        }
        eprintln!("{} is left with {}", self.pass, answer["pipeline"]);
        Ok(seconds)
    }

    fn by_llvm_reduce(&self, input: &Path, folder: &Path) -> Result<f64> {
        let plugin = format!("-load-pass-plugin=./faults.so -plant={}", self.pass);
        let opt = format!("opt-22 -disable-symbolication -passes='default<O2>' {plugin}");
        // LLVM names the running pass when it crashes, by its class if it has no other name.
        let name = self.pass.replace('-', ".?");
        let pattern = format!("Running pass [^,]*{name}[^,]* on function");
        let test = folder.join("crashes.sh");
        let script =
            format!("#!/bin/sh\n{opt} -disable-output \"$1\" 2>&1 | grep -qiE '{pattern}'\n");
        std::fs::write(&test, script)?;
        std::fs::set_permissions(&test, PermissionsExt::from_mode(0o755))?;
        let cores = std::thread::available_parallelism()?;
        let mut reduce = Command::new("llvm-reduce-22");
        reduce.current_dir(folder).arg("--test").arg(test);
        reduce.args([&format!("-j={cores}"), "-o", "peer.ll"]);
        Ok(measure::once(reduce.arg(input).stderr(Stdio::null()))?.wall_seconds)
    }
}

/// The instructions in a file of IR, which is text or bitcode.
fn instructions(file: &Path) -> Result<f64> {
    let text = shell::output(Command::new("opt-22").arg("-S").arg(file))?;
    // A `switch` goes on over more lines.
    let is_start = |line: &&str| line.starts_with("  ") && !line[2..].starts_with([' ', ']']);
    Ok(text.lines().filter(is_start).count() as f64)
}

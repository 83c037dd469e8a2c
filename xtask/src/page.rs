//! The checks of the report's script: its types, a linter, and tests that drive it in Chromium.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::{Result, programs, shell};

/// Checks the script's types with TypeScript, and lints it and its tests with Biome.
pub fn lint() -> Result {
    let (tools, script) = (tools()?, shell::root().join("src/report/page"));
    shell::run(
        Command::new(tools.join("tsc"))
            .arg("--project")
            .arg(folder()),
    )?;
    let mut biome = Command::new(tools.join("biome"));
    // Biome takes its settings from the folder that it starts in.
    biome
        .current_dir(folder())
        .args(["lint", "--error-on-warnings"]);
    shell::run(
        biome
            .args(scripts(&script, ".js")?)
            .args(scripts(&folder(), ".js")?),
    )
}

/// Runs the browser tests on reports that `program` writes.
pub fn test(program: &Path) -> Result {
    tools()?;
    let mut node = Command::new("node");
    node.arg("--test").args(scripts(&folder(), ".test.js")?);
    shell::run(
        node.env("PASSDAG", program)
            .env("PROGRAMS", programs::prepare()?),
    )
}

fn folder() -> PathBuf {
    shell::root().join("tests/browser")
}

fn scripts(folder: &Path, ending: &str) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in folder.read_dir()? {
        paths.push(entry?.path());
    }
    paths.retain(|path| path.to_string_lossy().ends_with(ending));
    paths.sort();
    Ok(paths)
}

/// The folder of the tools, which are installed at the versions in `package-lock.json`.
fn tools() -> Result<PathBuf> {
    let modules = folder().join("node_modules");
    let wanted = std::fs::read(folder().join("package-lock.json"))?;
    let stamp = modules.join("installed.json");
    if !std::fs::read(&stamp).is_ok_and(|had| had == wanted) {
        let mut npm = Command::new("npm");
        npm.args(["ci", "--no-audit", "--no-fund", "--ignore-scripts"]);
        shell::run(
            npm.current_dir(folder())
                .stdout(Stdio::from(std::io::stderr())),
        )?;
        std::fs::write(stamp, wanted)?;
    }
    Ok(modules.join(".bin"))
}

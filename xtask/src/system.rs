//! Installs the Debian packages that are missing.

use std::process::{Command, Stdio};

use crate::{Result, shell};

/// The smallest job that needs a package. Each job needs those of the jobs above it too.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// Building and running the program.
    Build,
    /// The tests and benchmarks.
    Test,
}

/// Each package, the job that needs it, and what for.
#[rustfmt::skip]
const PACKAGES: &[(&str, Need, &str)] = &[
    ("g++", Need::Build, "compiles the shim over LLVM, and links"),
    ("clang-22", Need::Build, "reads C"),
    ("llvm-22-dev", Need::Build, "LLVM's headers and library"),
    ("llvm-22", Need::Build, "llvm-config, and opt to compare with"),
    ("llvm-22-tools", Need::Test, "FileCheck and LLVM's other test tools"),
    ("gcc-12-plugin-dev", Need::Test, "builds the GCC plugin"),
    ("csmith", Need::Test, "generates C programs"),
    ("libcsmith-dev", Need::Test, "the headers of those programs"),
    ("gfortran", Need::Test, "compiles generated time steppers"),
    ("python3-venv", Need::Test, "the Python package's environment"),
    ("chromium", Need::Test, "opens the HTML report"),
    ("nodejs", Need::Test, "runs the browser tests of the report"),
    ("npm", Need::Test, "installs their library, and the checks of the report's script"),
    ("wabt", Need::Test, "assembles and runs WebAssembly"),
    ("lld-22", Need::Test, "links whole programs"),
    ("libclang-rt-22-dev", Need::Test, "the run-time libraries of sanitizers and profiles"),
    ("qemu-user", Need::Test, "runs programs for a Cortex-M4 and for AArch64"),
    ("libc6-dev-arm64-cross", Need::Test, "the C library of those for AArch64"),
    ("libgcc-12-dev-arm64-cross", Need::Test, "their start-up code"),
    ("libcglm-dev", Need::Test, "a library to time the vectorizer on"),
    ("libeigen3-dev", Need::Test, "another such library"),
    ("make", Need::Test, "builds a real project"),
    ("cmake", Need::Test, "builds another"),
    ("gdb", Need::Test, "reads the debug information of joined objects"),
    ("valgrind", Need::Test, "checks the heaps"),
];

/// The `setup` chore.
pub fn run(_arguments: &[String]) -> Result {
    install(Need::Test)
}

/// Installs what `need` takes and the machine lacks, or says what to install.
///
/// With `PASSDAG_NO_INSTALL` set, the machine is trusted to have everything.
pub fn install(need: Need) -> Result {
    if std::env::var_os("PASSDAG_NO_INSTALL").is_some() {
        return Ok(());
    }
    let missing: Vec<_> = PACKAGES
        .iter()
        .filter(|(name, first_need, _)| *first_need <= need && !is_installed(name))
        .collect();
    if missing.is_empty() {
        return Ok(());
    }
    eprintln!("Installing the system packages that are missing:");
    for (name, _, purpose) in &missing {
        eprintln!("  {name:20} {purpose}");
    }
    let names: Vec<&str> = missing.iter().map(|(name, ..)| *name).collect();
    apt_install(&names).map_err(|error| {
        format!(
            "{error}\n\nOn Debian 12, install them with\n\n    \
             sudo apt-get update && sudo apt-get install {}\n\n\
             On another system, install their equivalents and set PASSDAG_NO_INSTALL=1.",
            names.join(" ")
        )
        .into()
    })
}

fn is_installed(package: &str) -> bool {
    // Other builds of Node.js bring their own npm, and conflict with Debian's.
    if matches!(package, "nodejs" | "npm")
        && shell::output(Command::new("npm").arg("--version")).is_ok()
    {
        return true;
    }
    let mut query = Command::new("dpkg-query");
    query.args(["--show", "--showformat=${db:Status-Status}\n", package]);
    shell::output(&mut query).is_ok_and(|states| states.lines().any(|state| state == "installed"))
}

fn apt_install(packages: &[&str]) -> Result {
    // One unreachable source fails the update, yet the packages may come from another.
    if let Err(error) = shell::run(apt_get().arg("update")) {
        eprintln!("warning: {error}");
    }
    let flags = ["install", "--yes", "--no-install-recommends"];
    shell::run(apt_get().args(flags).args(packages))
}

fn apt_get() -> Command {
    // SAFETY: `geteuid` has no preconditions.
    let is_root = unsafe { libc::geteuid() } == 0;
    let mut command = Command::new(if is_root { "apt-get" } else { "sudo" });
    if !is_root {
        command.args(["--preserve-env=DEBIAN_FRONTEND", "apt-get"]);
    }
    command.env("DEBIAN_FRONTEND", "noninteractive");
    // Standard output is kept for the chore's own results, such as `bench --json`.
    command.stdout(Stdio::from(std::io::stderr()));
    command.arg("--quiet");
    command
}

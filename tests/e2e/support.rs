//! The program under test, and a sandbox to run it in.
#![allow(dead_code, reason = "each set of features uses its own share")]

#[path = "sandbox.rs"]
mod sandbox;

use std::path::{Path, PathBuf};

pub use sandbox::{Ran, Sandbox, assert_contains};

/// The program under test.
pub const PASSDAG: &str = env!("CARGO_BIN_EXE_passdag");

/// A file of the repository, by its path from the root.
pub fn repository(path: &str) -> PathBuf {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2);
    root.unwrap().join(path)
}

impl Sandbox {
    /// Runs `passdag`.
    #[track_caller]
    pub fn passdag(&self, arguments: &[&str]) -> Ran {
        self.run(PASSDAG, arguments)
    }

    /// A `passdag` command for a test that sends it a signal. It would otherwise inherit what
    /// the tests ignore: SIGHUP under `nohup`, and SIGINT in the background of a shell.
    pub fn signallable_passdag(&self) -> std::process::Command {
        let mut command = self.command("env");
        command.args(["--default-signal", PASSDAG]);
        command
    }
}

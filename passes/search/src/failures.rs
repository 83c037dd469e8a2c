//! Sets aside the candidates that crash or hang, each with a script that shows it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use passdag::Result;
use passdag::driver::write_output;
use rustc_hash::FxHashSet;

use crate::build::Build;
use crate::flags::Flags;
use crate::job::fingerprint;
use crate::process::shell_words;

/// Later ones are only counted.
const MAX_REPRODUCERS: usize = 20;

pub(crate) struct Failures {
    pub folder: PathBuf,
    /// Shell commands that compile the inputs with the order in `$order`.
    commands: Vec<String>,
    seen: FxHashSet<u64>,
}

impl Failures {
    pub(crate) fn new(flags: &Flags, builds: &[Build]) -> Result<Self> {
        let program = shell_words([std::env::current_exe()?]);
        let command = |build: &Build| format!("{program} {}", build.in_script());
        let beside = match flags.output.starts_with("/dev") || flags.output == Path::new("-") {
            true => "search.failures".into(),
            false => flags.output.with_added_extension("failures"),
        };
        Ok(Self {
            folder: flags.failures.clone().unwrap_or(beside),
            commands: builds.iter().map(command).collect(),
            seen: FxHashSet::default(),
        })
    }

    pub(crate) fn count(&self) -> usize {
        self.seen.len()
    }

    /// Gives the folder of the reproducer, if one was written.
    pub(crate) fn add(&mut self, order: &str, message: &str) -> Result<Option<PathBuf>> {
        let name = fingerprint(&order);
        if !self.seen.insert(name) || self.seen.len() > MAX_REPRODUCERS {
            return Ok(None);
        }
        let folder = self.folder.join(format!("{name:016x}"));
        fs::create_dir_all(&folder)
            .map_err(|error| format!("cannot create `{}`: {error}", folder.display()))?;
        let script = format!(
            "#!/bin/sh -e\norder=\"$(cd \"$(dirname \"$0\")\" && pwd)/order\"\ncd {}\n{}\n",
            shell_words([std::env::current_dir()?]),
            self.commands.join(" &&\n"),
        );
        write_output(folder.join("order"), order)?;
        write_output(folder.join("log"), format!("{}\n", message.trim_end()))?;
        write_output(folder.join("reproduce.sh"), script)?;
        // Some file systems have no modes, and `sh` runs it all the same.
        fs::set_permissions(
            folder.join("reproduce.sh"),
            fs::Permissions::from_mode(0o755),
        )
        .ok();
        Ok(Some(folder))
    }
}

//! Random C programs without undefined behaviour, which print a checksum of their state.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::whole_programs::{command_of, cortex_m4};
use crate::{Result, shell};

/// A shorter source has hardly a statement.
const MIN_BYTES: usize = 10_000;

/// Makes programs for one machine.
pub(super) struct Generator {
    folder: PathBuf,
    is_firmware: bool,
    /// What a compiler needs for the sources.
    pub flags: Vec<OsString>,
    /// What clang needs besides, to link them.
    pub link_flags: Vec<OsString>,
}

pub(super) struct Program {
    pub seed: u64,
    pub source: PathBuf,
    /// What it prints when it is compiled without optimization.
    expected: String,
    is_firmware: bool,
}

impl Generator {
    /// For this machine, where gcc compiles the reference.
    pub(super) fn for_host(folder: &Path) -> Self {
        Self {
            folder: folder.into(),
            is_firmware: false,
            flags: vec!["-w".into(), "-I/usr/include/csmith".into()],
            link_flags: vec!["-fuse-ld=lld".into()],
        }
    }

    /// For a Cortex-M4 under `qemu-arm`, where clang compiles the reference.
    pub(super) fn for_firmware(folder: &Path) -> Result<Self> {
        let (flags, runtime) = cortex_m4(folder)?;
        let mut generator = Self::for_host(folder);
        // csmith's headers include these, for functions that its programs do not call.
        for header in ["math.h", "assert.h"] {
            std::fs::write(folder.join(header), "")?;
        }
        generator.flags.extend(flags);
        let lenient = "-Wno-implicit-function-declaration";
        (generator.flags).extend([lenient.into(), "-I".into(), folder.into()]);
        generator.link_flags.extend(["-nostdlib".into(), runtime]);
        generator.is_firmware = true;
        Ok(generator)
    }

    /// The first program from `seed` on that is long enough and ends soon. Some never end.
    pub(super) fn generate(&self, seed: u64) -> Result<Program> {
        let [source, binary] = ["random.c", "reference"].map(|name| self.folder.join(name));
        for seed in seed.. {
            let mut csmith = Command::new("csmith");
            csmith.current_dir(&self.folder);
            csmith.args(["--max-funcs", "5", "--no-argc", "--seed", &seed.to_string()]);
            // The firmware's runtime has no division of 64 bits.
            let text = shell::output(csmith.args(self.is_firmware.then_some("--no-math64")))?;
            if text.len() < MIN_BYTES {
                continue;
            }
            std::fs::write(&source, text)?;
            self.link(&source, &binary)?;
            if let Ok(expected) = output(&binary, self.is_firmware, 1) {
                return Ok(Program {
                    seed,
                    source,
                    expected,
                    is_firmware: self.is_firmware,
                });
            }
        }
        unreachable!("the seeds do not run out")
    }

    /// Makes `binary` from an object, or from a source without optimization.
    pub(super) fn link(&self, input: &Path, binary: &Path) -> Result {
        let mut command = match self.is_firmware {
            true => command_of(&[&["clang-22".into()], &self.link_flags[..]].concat()),
            false => Command::new("gcc"),
        };
        shell::output(command.args(&self.flags).arg(input).arg("-o").arg(binary)).map(drop)
    }
}

impl Program {
    /// Whether `binary` does what this program should.
    pub(super) fn is_matched_by(&self, binary: &Path) -> bool {
        output(binary, self.is_firmware, 10).is_ok_and(|printed| printed == self.expected)
    }
}

/// The limit is on processor time, so that a busy machine changes no verdict.
fn output(binary: &Path, is_firmware: bool, seconds: u32) -> Result<String> {
    let script = format!("ulimit -c 0; ulimit -t {seconds}; exec \"$@\"");
    let mut shell = Command::new("sh");
    shell.args(["-c", &script, "sh"]);
    shell::output(shell.args(is_firmware.then_some("qemu-arm")).arg(binary))
}

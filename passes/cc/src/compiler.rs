//! Finds out whether a compiler or a linker can load the plugin.
//!
//! Asking takes as long as a small compilation, so a yes is remembered for that file.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use passdag::driver::cache_folder;
use passdag::{Error, ErrorKind, Result};

use crate::library::{Library, identity, private_folder};

/// The plugin works only in a host of the LLVM that it was built against.
const MAJOR: &str = "22";

/// A clang that can load the plugin.
#[derive(Clone, Debug)]
pub struct Compiler {
    /// The program, after `ccache` if that is to start it.
    words: Vec<OsString>,
    pub(crate) plugin: PathBuf,
}

impl Compiler {
    /// The compiler that `command` starts with, and its arguments. Any other program is refused.
    pub fn find(command: &[OsString]) -> Result<(Self, &[OsString])> {
        let is_cached = |word: &OsString| Path::new(word).file_name() == Some("ccache".as_ref());
        let length = 1 + usize::from(command.first().is_some_and(is_cached));
        let Some((words, arguments)) = command.split_at_checked(length) else {
            return Err(refusal("no compiler follows `--`"));
        };
        let name = &words[length - 1];
        let file =
            locate(name).ok_or_else(|| refusal(&format!("`{}` was not found", name.display())))?;
        let compiler = Self {
            words: words.to_vec(),
            plugin: Library::carried()?.file()?,
        };
        remembered("clang", &file, || compiler.check(name))?;
        Ok((compiler, arguments))
    }

    /// A command that starts the compiler.
    pub(crate) fn command(&self) -> Command {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]);
        command
    }

    fn check(&self, name: &OsStr) -> Result<()> {
        let name = name.display();
        let version = first_line(self.command().arg("--version"))
            .map_err(|error| refusal(&format!("`{name}` cannot be run ({error})")))?;
        if !version.contains(&format!("clang version {MAJOR}.")) {
            return Err(refusal(&match &*version {
                "" => format!("`{name}` does not say what it is"),
                version => format!("`{name}` is \"{version}\""),
            }));
        }
        // A clang with an LLVM of its own inside it would get a second one with the plugin.
        let mut trial = self.command();
        trial.arg("-Xclang").arg(self.plugin_flag());
        trial.args(["-S", "-emit-llvm", "-x", "c", "-", "-o", "-"]);
        trial.env(crate::handover::VARIABLE, crate::handover::TRIAL);
        let tried = trial.stdin(Stdio::null()).output().map_err(Error::new)?;
        if tried.status.success() {
            return Ok(());
        }
        Err(format!(
            "`{name}` is \"{version}\", but cannot load passdag; that needs a clang which uses the \
             same shared libLLVM, such as Debian's clang-{MAJOR}\n{}",
            String::from_utf8_lossy(&tried.stderr)
        )
        .into())
    }

    pub(crate) fn plugin_flag(&self) -> OsString {
        OsString::from_iter(["-fpass-plugin=".as_ref(), self.plugin.as_os_str()])
    }
}

/// Fails, with what the linker is, unless it is an lld that can load the plugin.
pub(crate) fn check_linker(name: &OsStr) -> Result<()> {
    let file = locate(name).ok_or_else(|| format!("`{}` was not found", name.display()))?;
    // These two are the same program as `ld.lld`, but have no flag that loads a plugin.
    let short = file.file_name().unwrap_or_default().to_string_lossy();
    if short.starts_with("wasm-ld") || short.starts_with("lld-link") {
        return Err(format!("`{short}` loads no plugins").into());
    }
    remembered("lld", &file, || {
        let version = first_line(Command::new(&file).arg("--version")).unwrap_or_default();
        match version.contains(&format!("LLD {MAJOR}.")) {
            true => Ok(()),
            false => Err(format!(
                "the linker is \"{version}\", and only lld {MAJOR} (-fuse-ld=lld) can load passdag"
            )
            .into()),
        }
    })
}

fn refusal(found: &str) -> Error {
    let needed = format!("`cc` needs clang {MAJOR}, as in `passdag cc -- clang-{MAJOR} -c a.c`");
    Error::of(ErrorKind::Usage, format!("{found}, and {needed}"))
}

/// Calls `check`, unless it has succeeded for this version of `file` under this name before.
fn remembered(kind: &str, file: &Path, check: impl FnOnce() -> Result<()>) -> Result<()> {
    // One file can be several compilers, as ccache is under the names of its links.
    let short = file.file_name().unwrap_or_default().display();
    let version = identity(&fs::metadata(file).map_err(Error::new)?);
    let stamp = format!("{kind}-{MAJOR}-{version}-{short}");
    if cache_folder().is_ok_and(|cache| cache.join("hosts").join(&stamp).exists()) {
        return Ok(());
    }
    check()?;
    if let Ok(folder) = private_folder("hosts") {
        fs::write(folder.join(stamp), "").ok();
    }
    Ok(())
}

/// The file that a shell would run for `name`.
fn locate(name: &OsStr) -> Option<PathBuf> {
    if name.as_encoded_bytes().contains(&b'/') {
        return Some(PathBuf::from(name)).filter(|path| path.exists());
    }
    let is_program = |path: &PathBuf| {
        fs::metadata(path)
            .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    let folders = std::env::var_os("PATH").unwrap_or_else(|| "/bin:/usr/bin".into());
    let mut files = std::env::split_paths(&folders).map(|folder| folder.join(name));
    files.find(is_program)
}

fn first_line(command: &mut Command) -> std::io::Result<String> {
    let output = command.stdin(Stdio::null()).output()?;
    let text = String::from_utf8_lossy(&output.stdout);
    Ok(text.lines().next().unwrap_or("").trim().to_owned())
}

//! Decides which of a command's jobs load the plugin, and adds the arguments for that.

use std::ffi::OsString;
use std::process::{Command, Stdio};

use passdag::driver::Options;
use passdag::{Element, Result};

use crate::arguments::{Lto, Reach, Summary, split};
use crate::compiler::{Compiler, check_linker};
use crate::flags::{Flags, flags};
use crate::handover::{Handover, Purpose};

/// Flags that lose nothing in a job that stays clang's.
const ALWAYS_HONOURED: &[&str] = &["--no-reproducer", "--threads"];

/// One command of clang, with what passdag adds to it.
pub struct Launch<'a> {
    compiler: Compiler,
    arguments: Vec<OsString>,
    options: &'a Options,
    handover: Handover,
}

impl<'a> Launch<'a> {
    /// Runs `compiler` with `arguments`, and with those [flags](flags()) of `cc` that
    /// `options` has, but for `-p`.
    pub fn new(compiler: Compiler, arguments: Vec<OsString>, options: &'a Options) -> Self {
        let mut flags = options.arguments_for(&flags(clap::Command::new("cc")));
        flags.retain(|flag| !flag.starts_with("--passes="));
        let called = std::env::args_os().next().unwrap_or_default();
        let handover = Handover {
            flags,
            program: called.to_string_lossy().into(),
            ..Handover::default()
        };
        Self {
            compiler,
            arguments,
            options,
            handover,
        }
    }

    /// Has `passes` run in place of clang's optimizations.
    pub fn set_passes(&mut self, passes: &[Element]) {
        let passes: Vec<String> = passes.iter().map(ToString::to_string).collect();
        let flag = format!("--passes={}", passes.join(","));
        self.handover.flags.insert(0, flag);
    }

    /// Says why clang is started, if not for a build.
    pub fn set_purpose(&mut self, purpose: Purpose) {
        self.handover.purpose = purpose;
    }

    /// The command to run. If a flag will have no effect on one of its jobs, a note is printed.
    pub fn command(mut self) -> Result<Command> {
        let summary = Summary::of(&self.arguments);
        self.describe(&summary);
        let (mut loading, mut others) = (Vec::new(), Vec::new());
        if summary.reach > Reach::FrontEnd {
            others = self.for_compiler()?;
            if self.takes_compile(&summary) {
                loading.extend(["-Xclang".into(), self.compiler.plugin_flag()]);
                self.note_unused_passes(&summary);
            }
        }
        if summary.reach == Reach::Link && self.takes_link(&summary) {
            let plugin = self.compiler.plugin.as_os_str();
            let flag = OsString::from_iter(["--load-pass-plugin=".as_ref(), plugin]);
            loading.extend(["-Xlinker".into(), flag]);
            others.extend(self.for_linker()?);
        }

        let mut command = self.compiler.command();
        let added = loading.iter().chain(&others);
        if summary.is_cc1 {
            let added = added.filter(|word| *word != "-Xclang");
            command.args(&self.arguments).args(added);
        } else if loading.is_empty() && others.is_empty() {
            command.args(&self.arguments);
        } else {
            // They go first, where no flag that lacks its value can swallow them. A command that
            // only assembles or links does not use them, and must not warn of that.
            command.arg("--start-no-unused-arguments").args(added);
            command.arg("--end-no-unused-arguments");
            command.args(&self.arguments);
        }
        // ccache does not see our flags, so it would serve an object that was made with others.
        if !self.handover.given.is_empty() {
            command.env("CCACHE_DISABLE", "1");
        }
        self.handover.added = loading;
        self.handover.send(&mut command)?;
        Ok(command)
    }

    /// Tells the plugin what it cannot see from inside a job.
    fn describe(&mut self, summary: &Summary) {
        let handover = &mut self.handover;
        for flag in &handover.flags {
            let name = flag.split('=').next().unwrap_or(flag);
            let name = if name == "--passes" { "-p" } else { name };
            if !ALWAYS_HONOURED.contains(&name) && !handover.given.iter().any(|seen| seen == name) {
                handover.given.push(name.into());
            }
        }
        // clang acts on these itself. The plugin only records them in a reproducer.
        let options = summary.llvm_options.iter();
        (handover.flags).extend(options.map(|option| format!("--llvm-option={option}")));
        let plugins = summary.plugins.iter();
        (handover.flags).extend(plugins.map(|file| format!("--load-pass-plugin={file}")));

        handover.output = summary.output.clone().map(Into::into);
        handover.writes_to_stdout = handover.output.as_ref().is_some_and(|output| output == "-");
        handover.extension = match summary.reach {
            Reach::Link => None,
            Reach::Assembly => Some("s".into()),
            _ => Some("o".into()),
        };
    }

    fn takes_compile(&self, summary: &Summary) -> bool {
        let declined = if summary.is_thin_back_end {
            "a step of a ThinLTO link, which stays clang's"
        } else if summary.disables_passes {
            "a command with -disable-llvm-passes"
        } else if summary
            .llvm_options
            .iter()
            .any(|option| option.contains("-opt-bisect"))
        {
            "a command with -opt-bisect-limit, which numbers clang's own passes"
        } else {
            return true;
        };
        self.handover.note_no_effect(declined);
        false
    }

    /// Under `-flto`, `-p` waits for the link. A ThinLTO link will not run it either, and may not
    /// come to passdag to say so.
    fn note_unused_passes(&self, summary: &Summary) {
        let is_thin_compile = summary.lto == Lto::Thin && summary.reach < Reach::Link;
        if is_thin_compile && self.handover.purpose == Purpose::Build {
            let mut only_passes = self.handover.clone();
            only_passes.given.retain(|name| name == "-p");
            only_passes
                .note_no_effect("a ThinLTO build, whose link stays the linker's; use -flto=full");
        }
    }

    fn takes_link(&self, summary: &Summary) -> bool {
        // lld optimizes any bitcode that it is given, even without `-flto`. With no flag of ours
        // that gives the same program either way, so an ordinary link need not wait for an answer.
        if summary.lto == Lto::None && self.handover.flags.is_empty() {
            return false;
        }
        let declined = if summary.reads_pipe {
            "a link whose response file is a pipe".into()
        } else {
            let Some(linker) = self.linker() else {
                return false;
            };
            match check_linker(&linker) {
                _ if summary.lto == Lto::Thin => {
                    "a ThinLTO link, which stays the linker's; use -flto=full".into()
                }
                Ok(()) => return true,
                Err(reason) => format!("this link's optimization, since {reason}"),
            }
        };
        if summary.lto != Lto::None {
            self.handover.note_no_effect(&declined);
        }
        false
    }

    /// The linker that the command would run, by clang's own account.
    fn linker(&self) -> Option<OsString> {
        let mut asking = self.compiler.command();
        asking.arg("-###").args(&self.arguments);
        let answer = asking.stdin(Stdio::null()).output().ok()?;
        let lines = answer.stderr.split(|&byte| byte == b'\n');
        let jobs = lines.filter(|line| line.starts_with(b" \"")).map(split);
        // A link may be followed by other tools, such as `dsymutil` or `objcopy`.
        let mut programs = jobs.filter_map(|job| {
            let is_clang = job.get(1)?.as_encoded_bytes().starts_with(b"-cc1");
            let name = std::path::Path::new(&job[0]).file_name()?.to_str()?;
            let is_other = ["as", "dsymutil", "objcopy", "ar", "lipo", "opt"]
                .iter()
                .any(|tool| name.split('-').any(|part| part == *tool));
            (!is_clang && !is_other).then(|| job[0].clone())
        });
        programs.next_back().filter(|_| answer.status.success())
    }

    /// clang's spelling of our flags that it acts on itself.
    fn for_compiler(&self) -> Result<Vec<OsString>> {
        let flags: Flags = self.options.parse()?;
        let mut words = Vec::new();
        for plugin in &flags.load_pass_plugin {
            words.push(plugin_flag("-fpass-plugin=", plugin));
        }
        for option in &flags.llvm_option {
            words.extend(["-mllvm".into(), with_dash(option)]);
        }
        if let Some(pattern) = crate::flags::remarks_pattern(self.options) {
            words
                .extend(["-Rpass", "-Rpass-missed"].map(|flag| format!("{flag}={pattern}").into()));
        }
        if passdag::driver::Remarks::asked(self.options) != passdag::driver::Remarks::Off {
            // Asked for any remarks, clang keeps source lines without adding debug information.
            words.push("-Rpass-analysis=passdag-source-lines".into());
        }
        Ok(words)
    }

    /// The same for lld.
    fn for_linker(&self) -> Result<Vec<OsString>> {
        let flags: Flags = self.options.parse()?;
        let plugins = flags.load_pass_plugin.iter();
        let plugins = plugins.map(|plugin| plugin_flag("--load-pass-plugin=", plugin));
        let options = flags.llvm_option.iter();
        let options = options.flat_map(|option| ["-mllvm".into(), with_dash(option)]);
        let words = plugins.chain(options);
        Ok(words.flat_map(|word| ["-Xlinker".into(), word]).collect())
    }
}

fn plugin_flag(flag: &str, plugin: &std::path::Path) -> OsString {
    // The loader would look for a bare file name among the system's libraries only.
    let whole = std::path::absolute(plugin)
        .ok()
        .filter(|path| path.exists());
    OsString::from_iter([
        flag.as_ref(),
        whole.as_deref().unwrap_or(plugin).as_os_str(),
    ])
}

fn with_dash(option: &str) -> OsString {
    format!("-{}", option.trim().trim_start_matches('-')).into()
}

//! Has clang turn C or C++ into IR, with none of LLVM's passes run.

use std::io::{self, Write};
use std::process::{Command, Output, Stdio};

use passdag::{Context, Deps, Result, Transform, register};

use super::source::{Language, Source, settings};

pub(super) struct Clang;
register!(transform Clang, "clang", "Compiles a C or C++ input to LLVM IR, with no pass run");

impl Transform for Clang {
    type Unit = Source;

    fn declare(&self, deps: &mut Deps) {
        deps.required();
    }

    fn run(&self, source: &mut Source, cx: &mut Context) -> Result<bool> {
        let settings = settings(cx);
        let Some(arguments) = source.clang_arguments(&settings) else {
            return Ok(false);
        };
        let clang = settings.clang_program().display();
        let compile = |form: &[&str]| {
            let mut command = Command::new(settings.clang_program());
            command.args(["-Xclang", "-disable-llvm-passes", "-emit-llvm"]);
            command.args(&arguments).args(form).args(["-o", "-"]);
            finish(&mut command, source).map_err(|error| match error.kind() {
                io::ErrorKind::NotFound => format!(
                    "reading C needs `{clang}`, which was not found; install it (on Debian: \
                     apt-get install clang-22), or name it with --clang"
                ),
                _ => format!("cannot run `{clang}`: {error}"),
            })
        };
        let mut done = compile(&["-c"])?;
        // For bitcode, LLVM assembles file-level assembly without the target's features.
        if !done.status.success() && done.stderr.windows(12).any(|text| text == b"<inline asm>") {
            done = compile(&["-S", "-Xclang", "-emit-llvm-uselists"])?;
        }
        let messages = String::from_utf8_lossy(&done.stderr);
        let messages = messages.trim_end();
        if !done.status.success() {
            return Err(format!(
                "{clang} could not compile {} ({})\n{messages}",
                source.name, done.status
            )
            .into());
        }
        if !messages.is_empty() {
            cx.warn(messages);
        }
        for conflict in settings.conflicts() {
            cx.warn(conflict);
        }
        for flag in settings.beyond_the_front_end() {
            cx.warn(format!(
                "only clang's front end gets `{flag}` here, and not the passes or code generation; \
                 `passdag cc` honours it in full"
            ));
        }
        (source.bytes, source.language) = (done.stdout, Language::Bitcode);
        source.is_compiled = true;
        Ok(true)
    }
}

fn finish(command: &mut Command, source: &Source) -> io::Result<Output> {
    let stdin = if source.path.is_some() {
        Stdio::null()
    } else {
        Stdio::piped()
    };
    let mut child = command
        .stdin(stdin)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    if let Some(mut stdin) = child.stdin.take() {
        // clang reads it all before it writes much. If it gives up first, its status says why.
        stdin.write_all(&source.bytes).ok();
    }
    child.wait_with_output()
}

//! The user's own commands, which have the last word on what an order compiles to.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use passdag::Result;
use passdag::workers::Limit;

use crate::flags::usage;
use crate::job::{Compiled, Measure, Outcome};
use crate::judge::ObjectStore;
use crate::process::{self, shell_words};

/// The name of the file that a candidate is built to. The driver goes by its extension.
const OUTPUT: &str = "out.o";

/// The linker's flags that name a file to write besides the program.
#[rustfmt::skip]
const LINKER_OUTPUTS: &[&str] = &[
    "-Map", "--Map", "--dependency-file", "--out-implib", "--why-extract", "--reproduce",
];

/// A command of `passdag` that compiles with an order, and writes one file.
#[derive(Clone)]
pub(crate) struct Build {
    /// The arguments before the order's file, to which the last is joined, such as `cc -p @`.
    before: &'static str,
    /// Those after it, without any that name a file to write.
    after: Vec<OsString>,
    /// Those after it, as the user would type them.
    typed: String,
}

impl Build {
    /// A command that has no output yet.
    pub(crate) fn new(before: &'static str, after: Vec<OsString>) -> Self {
        let typed = format!("{} -o out.o", shell_words(&after));
        Self {
            before,
            after,
            typed,
        }
    }

    /// The user's `command` of a compiler, after `own` arguments of passdag's.
    pub(crate) fn of_command(
        before: &'static str,
        own: &[OsString],
        command: &[OsString],
    ) -> Result<Self> {
        Ok(Self {
            before,
            after: [own, &without_outputs(command)?].concat(),
            typed: shell_words(own.iter().chain(command)),
        })
    }

    /// What the user types to compile with `order`.
    pub(crate) fn typed(&self, order: &Path) -> String {
        format!(
            "passdag {}{} {}",
            self.before,
            shell_words([order]),
            self.typed
        )
    }

    /// Its arguments in a script, where the order's file is `$order`.
    pub(crate) fn in_script(&self) -> String {
        format!(
            "{}\"$order\" {} -o \"$order.o\"",
            self.before,
            shell_words(&self.after)
        )
    }

    /// The command that compiles with the order with this text, to [`OUTPUT`] in `folder`.
    pub(crate) fn command(&self, order: &str, folder: &Path) -> Result<Command> {
        let file = folder.join("order");
        std::fs::write(&file, order)?;
        let mut words = Vec::from_iter(self.before.split(' ').map(OsString::from));
        words.last_mut().expect("splitting gives a word").push(file);
        let mut command = Command::new(process::own_program()?);
        command
            .args(words)
            .args(&self.after)
            .arg("-o")
            .arg(folder.join(OUTPUT));
        // A compiler that is killed leaves its temporary files in the folder too.
        command
            .env("TMPDIR", folder)
            .env("PASSDAG_NO_REPRODUCER", "1");
        Ok(command)
    }
}

/// Runs each of `builds` with `order`, and measures what they write.
pub(crate) fn measure(
    builds: &[Build],
    order: &str,
    store: &ObjectStore,
    limit: Limit<'_>,
) -> Result<Outcome> {
    let mut measure = Measure::default();
    for build in builds {
        let folder = tempfile::tempdir()?;
        if let Err(why) = process::run(&mut build.command(order, folder.path())?, limit)? {
            return Ok(Outcome::Failed(why));
        }
        let bytes = std::fs::read(folder.path().join(OUTPUT));
        let bytes = bytes.map_err(|_| format!("`{}` writes no file to measure", build.typed))?;
        let compiled = Compiled::of(&bytes, 0)?;
        store.put(&compiled, &bytes)?;
        measure.objects.push(compiled);
    }
    Ok(Outcome::Measured(measure))
}

/// A compiler's arguments without those that name a file to write, so that a candidate never
/// replaces a file of the user's build.
pub(crate) fn without_outputs(arguments: &[OsString]) -> Result<Vec<OsString>> {
    let has = |flag: &str| arguments.iter().any(|word| word == flag);
    if let Some(flag) = ["-E", "-S", "-M", "-MM", "-fsyntax-only", "-emit-llvm"]
        .into_iter()
        .find(|flag| has(flag))
    {
        return Err(usage(format!(
            "with {flag} the command writes no code to measure"
        )));
    }
    if has("-c") && passdag_orders::sources(arguments).count() > 1 {
        return Err(usage(
            "this command writes several objects; link them, or use --project",
        ));
    }
    let (mut kept, mut words) = (Vec::new(), arguments.iter());
    // Whether the linker's next argument is the name of a file that it would write.
    let mut is_file_next = false;
    let mut stays_for_linker = |word: &str| {
        let (flag, file) = word.split_once('=').unzip();
        let writes = LINKER_OUTPUTS.contains(&flag.unwrap_or(word));
        !std::mem::replace(&mut is_file_next, writes && file.is_none()) && !writes
    };
    while let Some(word) = words.next() {
        let text = word.to_string_lossy();
        if ["-o", "--output", "-MF", "-MT", "-MQ", "-MJ"].contains(&&*text) {
            words.next();
        } else if ["-Xclang", "-Xlinker", "-Xassembler", "-mllvm"].contains(&&*text) {
            let value = words.next().cloned().unwrap_or_default();
            if text != "-Xlinker" || stays_for_linker(&value.to_string_lossy()) {
                kept.extend([word.clone(), value]);
            }
        } else if let Some(list) = word.to_str().and_then(|word| word.strip_prefix("-Wl,")) {
            let list = Vec::from_iter(list.split(',').filter(|word| stays_for_linker(word)));
            kept.extend((!list.is_empty()).then(|| format!("-Wl,{}", list.join(",")).into()));
        } else if !["-o", "-M", "-Wp,-M", "--output="]
            .iter()
            .any(|flag| text.starts_with(flag))
        {
            kept.push(word.clone());
        }
    }
    Ok(kept)
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_files_to_write_are_left_out() {
        let line = "-Oz -MD -MF a.d a.c -Wl,-Map=a.map,--gc-sections -Wl,-Map -Wl,b.map,-s \
                    -Xlinker --Map -Xlinker c.map -Xlinker -O2 -oa";
        let words = Vec::from_iter(line.split(' ').map(std::ffi::OsString::from));
        let kept = super::without_outputs(&words).unwrap().join(" ".as_ref());
        assert_eq!(kept, "-Oz a.c -Wl,--gc-sections -Wl,-s -Xlinker -O2");
    }
}

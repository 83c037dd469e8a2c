//! Reads the little that passdag must know of a clang command. clang gets the command unchanged.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

/// At most this many response files are read, since one may name itself. clang reports that.
const MAX_RESPONSE_FILES: usize = 256;

/// Flags whose next word is a value that could be taken for a flag, besides those in `-X`.
const WITH_VALUE: &[&str] = &["-D", "-I", "-MF", "-MJ", "-MQ", "-MT", "-U", "-include"];

/// The flags of `clang -cc1` that leave it no passes to run.
const DISABLING: &[&str] = &["-disable-llvm-passes", "-disable-llvm-optzns"];

/// How far a command goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reach {
    /// No pass runs, as with `-E`.
    FrontEnd,
    /// `-S`.
    Assembly,
    /// `-c`.
    Object,
    /// It links, if it has any input.
    #[default]
    Link,
}

/// The kind of link-time optimization that a command names last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Lto {
    #[default]
    None,
    Full,
    Thin,
}

/// What a command's words say.
#[derive(Debug, Default)]
pub(crate) struct Summary {
    pub reach: Reach,
    pub lto: Lto,
    pub output: Option<PathBuf>,
    /// Whether it calls the compiler proper, `clang -cc1`, and not the driver.
    pub is_cc1: bool,
    /// Whether it is a step of a distributed ThinLTO link.
    pub is_thin_back_end: bool,
    pub disables_passes: bool,
    /// Whether a response file is a pipe, which only clang may read, and only once.
    pub reads_pipe: bool,
    /// Whether a flag has one source go through several processes.
    splits_jobs: bool,
    /// How many words may be inputs. The values of some flags count too.
    inputs: usize,
    pub llvm_options: Vec<String>,
    pub plugins: Vec<String>,
}

impl Summary {
    pub fn of(arguments: &[OsString]) -> Self {
        let mut summary = Self::default();
        let mut words = Vec::new();
        summary.expand(arguments, &mut 0, &mut words);
        match words.first().and_then(|first| first.to_str()) {
            Some("-cc1") => (summary.is_cc1, summary.reach) = (true, Reach::Object),
            Some(first) if first.starts_with("-cc1") => summary.reach = Reach::FrontEnd,
            _ => {}
        }
        let mut words = words.iter().take_while(|word| *word != "--");
        while let Some(word) = words.next() {
            summary.read(word, &mut words);
        }
        summary
    }

    /// Whether clang may start other programs. It does a single job in its own process.
    pub fn starts_programs(&self) -> bool {
        match self.reach {
            Reach::FrontEnd => false,
            Reach::Link => self.inputs > 0,
            _ => self.splits_jobs || self.inputs > 1 && self.output.is_none(),
        }
    }

    fn read<'a>(&mut self, word: &OsStr, rest: &mut impl Iterator<Item = &'a OsString>) {
        let text = word.to_string_lossy();
        let (flag, value) = text.split_once('=').unwrap_or((&text, ""));
        let after = |prefix: usize| PathBuf::from(OsStr::from_bytes(&word.as_bytes()[prefix..]));
        // A value is either joined to its flag or the next word.
        let mut take_value = || match value {
            "" => rest.next().cloned().unwrap_or_default(),
            joined => joined.into(),
        };
        match flag {
            "-E" | "-M" | "-MM" | "-fsyntax-only" | "-###" => self.reach = Reach::FrontEnd,
            "-S" | "--assemble" => self.reach = self.reach.min(Reach::Assembly),
            "-c" | "--compile" | "--precompile" => self.reach = self.reach.min(Reach::Object),
            "-flto" if value == "thin" => self.lto = Lto::Thin,
            "-flto" => self.lto = Lto::Full,
            "-fno-lto" => self.lto = Lto::None,
            "-fthinlto-index" => self.is_thin_back_end = true,
            "-fno-integrated-as"
            | "-no-integrated-as"
            | "-fno-integrated-cc1"
            | "-save-temps"
            | "-fembed-bitcode"
            | "--offload-arch" => self.splits_jobs = true,
            "-fpass-plugin" => self.plugins.push(value.into()),
            _ if DISABLING.contains(&flag) => self.disables_passes = true,
            "-mllvm" => self.llvm_options.push(take_value().display().to_string()),
            "-Xclang" => {
                let inner = take_value();
                self.disables_passes |= DISABLING.iter().any(|flag| inner == *flag);
            }
            "-o" | "--output" if value.is_empty() => self.output = Some(take_value().into()),
            "--output" => self.output = Some(after("--output=".len())),
            _ if flag.starts_with("-o") && !flag.starts_with("-obj") => {
                self.output = Some(after(2))
            }
            _ if flag.len() > 2 && flag.starts_with("-X") || WITH_VALUE.contains(&&*text) => {
                take_value();
            }
            _ => self.inputs += usize::from(flag == "-" || !flag.starts_with('-')),
        }
    }

    /// Adds `arguments` to `words`, with each response file replaced by what it holds.
    fn expand(&mut self, arguments: &[OsString], read: &mut usize, words: &mut Vec<OsString>) {
        for argument in arguments {
            let file = argument
                .as_bytes()
                .strip_prefix(b"@")
                .map(OsStr::from_bytes);
            let kind = file.and_then(|file| std::fs::metadata(file).ok());
            self.reads_pipe |= kind.as_ref().is_some_and(|kind| !kind.is_file());
            *read += usize::from(file.is_some());
            let is_readable =
                *read <= MAX_RESPONSE_FILES && kind.is_some_and(|kind| kind.is_file());
            match file.filter(|_| is_readable).map(std::fs::read) {
                Some(Ok(bytes)) => self.expand(&split(&bytes), read, words),
                _ => words.push(argument.clone()),
            }
        }
    }
}

/// The words of a response file, or of a line that `clang -###` prints. Unlike in a shell, a
/// backslash escapes inside both kinds of quotes, and `#` starts no comment.
pub(crate) fn split(bytes: &[u8]) -> Vec<OsString> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let (mut words, mut word, mut quote) = (Vec::new(), Vec::new(), None);
    let mut bytes = bytes.iter().copied().chain([b'\n']);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => word.extend(bytes.next()),
            _ if quote == Some(byte) => quote = None,
            b'"' | b'\'' if quote.is_none() => quote = Some(byte),
            _ if quote.is_some() || !byte.is_ascii_whitespace() => word.push(byte),
            _ if word.is_empty() => {}
            _ => words.push(OsString::from_vec(std::mem::take(&mut word))),
        }
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summary(line: &str) -> Summary {
        Summary::of(&split(line.as_bytes()))
    }

    #[test]
    fn the_earliest_stop_wins() {
        assert_eq!(summary("a.c").reach, Reach::Link);
        assert_eq!(summary("-S a.c -c").reach, Reach::Assembly);
        assert_eq!(summary("-c a.c -MM").reach, Reach::FrontEnd);
        assert_eq!(summary("-c a.c -MMD -MF -E").reach, Reach::Object);
    }

    #[test]
    fn values_for_other_tools_are_not_flags() {
        let read = summary("-Xlinker -S -Xlinker -o -Xclang=-E -flto=thin -flto a.o -- -c");
        assert_eq!((read.reach, read.lto), (Reach::Link, Lto::Full));
        assert_eq!(read.output, None);
    }

    #[test]
    fn the_output_has_four_spellings() {
        for line in ["-o x=y.o", "-ox=y.o", "--output x=y.o", "--output=x=y.o"] {
            assert_eq!(summary(line).output, Some("x=y.o".into()), "{line}");
        }
    }

    #[test]
    fn response_files_nest_and_may_name_themselves() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("flags");
        let text = format!("\u{feff}-c\r\n#a -o \"a b\\\".o\"\r\n@{}", file.display());
        std::fs::write(&file, text).unwrap();
        let read = summary(&format!("@{}", file.display()));
        assert_eq!(read.reach, Reach::Object);
        assert_eq!(read.output, Some("a b\".o".into()));
    }
}

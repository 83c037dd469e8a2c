//! The compiler's flags that an order was searched with.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::Path;

use passdag::driver::Options;

/// What the line of an order that records its flags starts with.
const LINE: &str = "# flags:";

/// At most this many response files are read, since one may name itself.
const MAX_RESPONSE_FILES: usize = 256;

/// Flags whose value may be the next argument, and which name files or only choose an action.
#[rustfmt::skip]
const FOR_FILES: &[&str] = &[
    "-o", "-I", "-L", "-MF", "-MT", "-MQ", "-MJ", "-isystem", "-iquote", "-idirafter", "-include",
    "-imacros", "-isysroot", "-x", "-T", "--serialize-diagnostics",
];
/// Other flags whose value may be the next argument.
const JOINED: &[&str] = &[
    "-D", "-U", "-mllvm", "-Xclang", "-Xlinker", "-target", "--param",
];
/// The beginnings of flags that cannot change the code.
#[rustfmt::skip]
const HARMLESS: &[&str] = &[
    "-M", "-W", "-g", "-l", "-pedantic", "-fdiagnostics", "-fcolor", "-fno-color", "--sysroot",
    "-ffile-prefix-map", "-fdebug-prefix-map",
];

/// Those of a command's flags that can change its code, in no order.
///
/// Inputs, outputs, folders and warnings are left out, since they differ between checkouts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Flags(BTreeSet<String>);

impl Flags {
    /// The flags among a compiler's arguments.
    pub fn new(arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        let words = arguments.into_iter();
        let words = expanded(words.map(|word| word.as_ref().to_string_lossy().into()));
        let mut words = words.iter().map(|word| word.replace(['\n', '\r'], " "));
        let mut flags = BTreeSet::new();
        while let Some(word) = words.next() {
            let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| word.starts_with(prefix));
            if FOR_FILES.contains(&&*word) {
                words.next();
            } else if JOINED.contains(&&*word) {
                let space = if word.len() == 2 { "" } else { " " };
                flags.insert(format!("{word}{space}{}", words.next().unwrap_or_default()));
            } else if word.starts_with('-')
                && !(starts(FOR_FILES) || starts(HARMLESS))
                && !["-", "-c", "-S", "-w", "-v", "-pipe"].contains(&&*word)
            {
                // Of several levels, the last one counts.
                flags.retain(|flag: &String| !(word.starts_with("-O") && flag.starts_with("-O")));
                flags.insert(word);
            }
        }
        Self(flags)
    }

    /// The flags that the driver's `--cflags`, `--target`, `--cpu` and `--features` stand for.
    pub fn of_driver(options: &Options) -> Self {
        let cflags = options
            .values::<String>("cflags")
            .filter_map(|text| shlex::split(text));
        let own = [
            ("target", "--target"),
            ("cpu", "-mcpu"),
            ("features", "-mattr"),
        ];
        let own = own
            .iter()
            .filter_map(|(id, flag)| Some(format!("{flag}={}", options.value::<String>(id)?)));
        Self::new(own.chain(cflags.flatten()))
    }

    /// The optimization level, such as `Oz`, if a flag gives one.
    pub fn level(&self) -> Option<&str> {
        self.0
            .iter()
            .find(|flag| flag.starts_with("-O"))
            .map(|flag| &flag[1..])
    }

    /// Whether `flag` is among them.
    pub fn has(&self, flag: &str) -> bool {
        self.0.contains(flag)
    }

    /// The line that records these flags in an order.
    pub fn line(&self) -> String {
        let words = shlex::try_join(self.0.iter().map(String::as_str)).unwrap_or_default();
        format!("{LINE} {words}\n")
    }

    pub(crate) fn recorded_in(order: &str) -> Option<Self> {
        let words = order
            .split(['\n', '\r'])
            .find_map(|line| line.trim().strip_prefix(LINE))?;
        Some(Self(shlex::split(words)?.into_iter().collect()))
    }

    /// How these flags differ from `others`, such as "with -Oz and without -Os".
    pub(crate) fn difference(&self, others: &Self) -> Option<String> {
        let sides = [
            ("with", &self.0 - &others.0),
            ("without", &others.0 - &self.0),
        ];
        let sides = sides.into_iter().filter(|(_, flags)| !flags.is_empty());
        let sides =
            sides.map(|(word, flags)| format!("{word} {}", Vec::from_iter(flags).join(" ")));
        Some(Vec::from_iter(sides).join(" and ")).filter(|text| !text.is_empty())
    }
}

/// `words`, with each response file replaced by what it holds.
fn expanded(words: impl Iterator<Item = String>) -> Vec<String> {
    let (mut all, mut pending, mut files) = (Vec::new(), Vec::from_iter(words), 0);
    pending.reverse();
    while let Some(word) = pending.pop() {
        // A pipe can be read only once, which is for the compiler to do.
        let file = word
            .strip_prefix('@')
            .filter(|file| Path::new(file).is_file());
        let text = file
            .filter(|_| files < MAX_RESPONSE_FILES)
            .and_then(|file| std::fs::read_to_string(file).ok());
        match text.and_then(|text| shlex::split(&text.replace(['\r', '\u{feff}'], " "))) {
            Some(held) => {
                files += 1;
                pending.extend(held.into_iter().rev());
            }
            None => all.push(word),
        }
    }
    all
}

#[cfg(test)]
mod tests {
    use super::Flags;

    #[test]
    fn only_flags_that_change_the_code_count() {
        let flags = |line: &str| Flags::new(line.split(' '));
        let searched = flags("-O2 -Oz -D A=\"1\" -I inc -Wall -MD -MF a.d -c a.c -o a.o");
        assert_eq!(
            Flags::recorded_in(&searched.line()).as_ref(),
            Some(&searched)
        );
        let with_cr = format!("# order\n{}sroa\n", searched.line()).replace('\n', "\r");
        assert_eq!(Flags::recorded_in(&with_cr).as_ref(), Some(&searched));
        assert_eq!(searched, flags("-DA=\"1\" -g -I/other -Oz b.c"));
        assert_eq!(
            searched
                .difference(&flags("-Os -DA=\"1\" -mllvm -x"))
                .unwrap(),
            "with -Oz and without -Os -mllvm -x"
        );
    }
}

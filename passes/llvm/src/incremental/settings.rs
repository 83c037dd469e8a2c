//! The flags of the host, or of this process, that passes and code generation may read.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use passdag::Digest;

use crate::ir::isolate::Obstacle;
use crate::ir::{self, Module};

/// Flags of `clang -cc1` that only the preprocessor reads, with the next word as their value.
#[rustfmt::skip]
const FOR_THE_PREPROCESSOR: &[&[u8]] = &[
    b"-D", b"-U", b"-I", b"-MT", b"-dependency-file", b"-include", b"-iquote", b"-isystem",
    b"-internal-isystem", b"-internal-externc-isystem", b"-serialize-diagnostic-file",
];

/// The starts of other flags that no job depends on. A plugin counts by its build and not its path.
#[rustfmt::skip]
const NOT_READ: &[&[u8]] = &[
    b"-fpass-plugin=", b"-fcolor-diagnostics", b"-fcoverage-compilation-dir=", b"-fdebug-compilation-dir=",
];

pub fn host_writes_object(module: &Module) -> bool {
    let words = module
        .host_command()
        .and_then(|line| shlex::bytes::split(&line));
    words.is_some_and(|words| words.iter().any(|word| word == b"-emit-obj"))
}

/// A hash of the flags, and of the files that LLVM's options name.
pub fn digest(module: &Module) -> Result<Digest, Obstacle> {
    let (mut words, options) = match module.host_command() {
        None => {
            let options = Vec::from_iter(ir::given_options().into_iter().map(String::into_bytes));
            let target = format!("{:?}", module.target()).into();
            ([vec![target], options.clone()].concat(), options)
        }
        Some(line) => {
            let words = match line.is_empty() {
                true => of_linker()?,
                false => of_compiler(&line)?,
            };
            let pairs = words.windows(2).filter(|pair| pair[0].ends_with(b"-mllvm"));
            let options = pairs.map(|pair| pair[1].clone()).collect();
            (words, options)
        }
    };
    for option in options {
        let value = option
            .rsplit(|&byte| byte == b'=')
            .next()
            .unwrap_or_default();
        let file = Path::new(std::ffi::OsStr::from_bytes(value));
        words.extend(file.is_file().then(|| std::fs::read(file).ok()).flatten());
    }
    let digests = words.iter().map(|word| Digest::of(word).0);
    Ok(Digest::of(Vec::from_iter(digests).concat()))
}

fn of_compiler(line: &[u8]) -> Result<Vec<Vec<u8>>, Obstacle> {
    let words = shlex::bytes::split(line).ok_or("clang's command line cannot be read")?;
    let (mut words, mut kept) = (words.into_iter(), Vec::new());
    while let Some(word) = words.next() {
        if word == b"-mllvm" {
            kept.extend([word].into_iter().chain(words.next()));
        } else if FOR_THE_PREPROCESSOR.contains(&&*word) {
            words.next();
        } else if !NOT_READ.iter().any(|start| word.starts_with(start)) {
            kept.push(word);
        }
    }
    Ok(kept)
}

/// The flags of lld that reach LLVM. The others, and the inputs, show in the module.
fn of_linker() -> Result<Vec<Vec<u8>>, Obstacle> {
    let unknown = "the host's flags are not known";
    let line = std::fs::read("/proc/self/cmdline").or(Err(unknown))?;
    let mut given = line.split(|&byte| byte == 0);
    let program = given.next().unwrap_or_default();
    let name = program
        .rsplit(|&byte| byte == b'/')
        .next()
        .unwrap_or_default();
    if !(name.starts_with(b"ld") || name.starts_with(b"lld")) {
        return Err(unknown.into());
    }
    let mut words = Vec::new();
    for word in given {
        let Some(file) = word.strip_prefix(b"@") else {
            words.push(word.to_vec());
            continue;
        };
        let file = Path::new(std::ffi::OsStr::from_bytes(file));
        let text = file.is_file().then(|| std::fs::read(file).ok()).flatten();
        let inner = text.and_then(|text| shlex::bytes::split(&text));
        let is_flat = |inner: &Vec<Vec<u8>>| !inner.iter().any(|word| word.starts_with(b"@"));
        words.extend(inner.filter(is_flat).ok_or(unknown)?);
    }
    let (mut words, mut kept) = (words.into_iter(), Vec::new());
    while let Some(word) = words.next() {
        if word.ends_with(b"-mllvm") || word.ends_with(b"-plugin-opt") {
            kept.extend([word].into_iter().chain(words.next()));
        } else if word.starts_with(b"-") && !word.starts_with(b"--load-pass-plugin") {
            kept.push(word);
        }
    }
    Ok(kept)
}

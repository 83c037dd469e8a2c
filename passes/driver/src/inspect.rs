//! What the debugging tools need of LLVM IR: lines of the source, and each function's assembly.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use passdag::driver::{Assembly, SourceLine};
use passdag::{Result, UnitRef};
use passdag_llvm::{Format, Function, Module};

pub(crate) fn source_lines(unit: UnitRef<'_>, text: &str) -> Vec<Option<SourceLine>> {
    let of_function = unit
        .downcast::<Function>()
        .map(|function| function.source_lines(text));
    let of_module = || {
        unit.downcast::<Module>()
            .map(|module| module.source_lines(text))
    };
    of_function.or_else(of_module).unwrap_or_default()
}

pub(crate) fn assembly(root: UnitRef<'_>) -> Result<Vec<Assembly>> {
    let Some(module) = root.downcast::<Module>() else {
        return Ok(Vec::new());
    };
    module.verify()?;
    Ok(by_function(&String::from_utf8_lossy(
        &module.to_bytes(Format::Assembly)?,
    )))
}

/// Splits assembly at the comments that LLVM puts round each function, on every target. Directives
/// are left out, and each `.loc` gives its line of the source to the instructions that follow.
fn by_function(text: &str) -> Vec<Assembly> {
    let (mut functions, mut files) = (Vec::new(), HashMap::<&str, Arc<str>>::new());
    let (mut open, mut origin) = (None::<Assembly>, None);
    // A file without a folder lies in that of file 0, where the compiler ran.
    let mut folder = PathBuf::new();
    for line in text.lines() {
        let words: Vec<&str> = line.split_whitespace().collect();
        if let Some((_, name)) = line.split_once("-- Begin function ") {
            (open, origin) = (Some(Assembly::new(name.trim_end())), None);
        } else if line.ends_with("-- End function") {
            functions.extend(open.take());
        } else if let [".file", number, _, ..] = words[..] {
            let quoted = Vec::from_iter(line.split('"').skip(1).step_by(2).take(2).map(unescaped));
            if number == "0" && quoted.len() == 2 {
                folder = Path::new(&quoted[0]).into();
            }
            let path = quoted
                .iter()
                .fold(folder.clone(), |path, part| path.join(part));
            let path: PathBuf = path.components().collect();
            files.insert(number, path.to_string_lossy().into());
        } else if let [".loc", file, number, ..] = words[..] {
            let number = number.parse().ok().filter(|&number| number > 0);
            origin = files.get(file).cloned().zip(number);
        } else if let (Some(function), Some(first)) = (&mut open, words.first()) {
            let is_label = first.ends_with(':') && !line.contains("DEBUG_");
            let is_for_debuggers = [".Ltmp", ".Lfunc_", "Ltmp", "Lfunc_"]
                .iter()
                .any(|start| first.starts_with(start));
            if is_label && !is_for_debuggers {
                function.push(&words.join(" "), None);
            } else if !is_label && first.starts_with(char::is_alphabetic) {
                function.push(
                    format!("  {first:7} {}", words[1..].join(" ")).trim_end(),
                    origin.as_ref(),
                );
            }
        }
    }
    functions
}

/// The assembler writes each byte outside ASCII as a backslash and three octal digits.
fn unescaped(text: &str) -> String {
    let mut pieces = text.split('\\');
    let mut bytes = Vec::from(pieces.next().unwrap_or(""));
    for piece in pieces {
        match piece
            .get(..3)
            .and_then(|digits| u8::from_str_radix(digits, 8).ok())
        {
            Some(byte) => bytes.extend([byte].iter().chain(&piece.as_bytes()[3..])),
            None => bytes.extend(piece.bytes()),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

//! Leads from the IR back to the source: to the names that its author wrote, and to its lines.

use std::path::Path;
use std::sync::Arc;

use llvm_sys::core::{
    LLVMGetDebugLocDirectory, LLVMGetDebugLocFilename, LLVMGetDebugLocLine, LLVMGetFirstBasicBlock,
    LLVMGetFirstFunction, LLVMGetFirstInstruction, LLVMGetNextBasicBlock, LLVMGetNextFunction,
    LLVMGetNextInstruction,
};
use llvm_sys::debuginfo::LLVMInstructionGetDebugLoc;
use llvm_sys::prelude::LLVMValueRef;
use rustc_hash::FxHashMap;

use super::ffi::{self, Sink, Text};
use super::{function::Function, module::Module};

unsafe extern "C" {
    fn passdag_demangle(symbol: Text<'_>, out: Sink<'_>);
}

/// The path of a source file, and a line of it, counted from 1.
type SourceLine = (Arc<str>, u32);

/// The names by which people know a mangled symbol of C++, Rust or D, or none for a plain one.
/// The first is whole, and the others lack the parameters, the template's arguments or the scope.
///
/// ```
/// assert_eq!(passdag_llvm::demangle("_ZN3geo4areaEii"), ["geo::area(int, int)", "geo::area", "area"]);
/// ```
pub fn demangle(symbol: &str) -> Vec<String> {
    // Rust's older mangling is valid C++, as which it would keep its escapes and its hash.
    let is_rust = symbol.starts_with("_R") || symbol.contains("17h");
    let mut names = match rustc_demangle::try_demangle(symbol)
        .ok()
        .filter(|_| is_rust)
    {
        Some(name) => vec![format!("{name:#}")],
        None => {
            // SAFETY: the shim only reads the text, during the call.
            let demangle = |out: Sink<'_>| unsafe { passdag_demangle(Text::new(symbol), out) };
            ffi::collect(demangle).1.lines().map(String::from).collect()
        }
    };
    let scoped = names
        .get(1)
        .or(names.first())
        .map(|name| without_arguments(name));
    let last = scoped
        .as_deref()
        .and_then(|name| name.rsplit("::").next())
        .map(String::from);
    for name in scoped.into_iter().chain(last) {
        if !name.is_empty() && !names.contains(&name) {
            names.push(name);
        }
    }
    names
}

/// `name` without all that is in angle brackets.
fn without_arguments(name: &str) -> String {
    let mut depth = 0_u32;
    let is_outside = |&letter: &char| {
        let before = depth;
        depth = (depth + u32::from(letter == '<')).saturating_sub(u32::from(letter == '>'));
        before == 0 && depth == 0
    };
    let bare: String = name.chars().filter(is_outside).collect();
    bare.trim_matches(':').into()
}

impl Function {
    /// For each line of `text`, which is this function as it prints, the file and the line of the
    /// source that it comes from. An inlined instruction has those of the function it came from.
    pub fn source_lines(&self, text: &str) -> Vec<Option<SourceLine>> {
        // SAFETY: the function is alive.
        unsafe { source_lines([self.raw()].into_iter(), text) }
    }
}

impl Module {
    /// As [`Function::source_lines`], for the text of the whole module.
    pub fn source_lines(&self, text: &str) -> Vec<Option<SourceLine>> {
        // SAFETY: the module is alive, and so are its functions.
        unsafe {
            source_lines(
                chain(LLVMGetFirstFunction(self.raw()), LLVMGetNextFunction),
                text,
            )
        }
    }
}

/// The instructions that have a location are printed in order, each with one `!dbg` on an indented line.
///
/// # Safety
///
/// The functions are alive.
unsafe fn source_lines(
    functions: impl Iterator<Item = LLVMValueRef>,
    text: &str,
) -> Vec<Option<SourceLine>> {
    const ATTACHED: &str = ", !dbg !";
    if !text.contains(ATTACHED) {
        return Vec::new();
    }
    let mut paths = FxHashMap::<_, Arc<str>>::default();
    // SAFETY: each pointer is a part of a live function, and LLVM gives each string with its length.
    unsafe {
        let blocks = functions
            .flat_map(|function| chain(LLVMGetFirstBasicBlock(function), LLVMGetNextBasicBlock));
        let instructions =
            blocks.flat_map(|block| chain(LLVMGetFirstInstruction(block), LLVMGetNextInstruction));
        let mut located = instructions.filter(|&each| !LLVMInstructionGetDebugLoc(each).is_null());
        let origin = |line: &str| {
            (line.starts_with(' ') && line.contains(ATTACHED)).then_some(())?;
            let instruction = located.next()?;
            let parts = [LLVMGetDebugLocDirectory, LLVMGetDebugLocFilename].map(|get| {
                let mut length = 0;
                match get(instruction, &mut length) {
                    start if start.is_null() => &[][..],
                    start => std::slice::from_raw_parts(start.cast::<u8>(), length as usize),
                }
            });
            let path = paths.entry(parts).or_insert_with(|| {
                let [folder, file] = parts.map(String::from_utf8_lossy);
                joined(&folder, &file)
            });
            // Line 0 marks an instruction that belongs to no one line.
            Some((path.clone(), LLVMGetDebugLocLine(instruction))).filter(|&(_, line)| line > 0)
        };
        text.lines().map(origin).collect()
    }
}

/// The path of `file` in `folder`, in the one spelling that the IR and its assembly share.
fn joined(folder: &str, file: &str) -> Arc<str> {
    let path: std::path::PathBuf = Path::new(folder).join(file).components().collect();
    path.to_string_lossy().into()
}

/// The items of one of LLVM's linked lists.
///
/// # Safety
///
/// `first` is null or alive, as is each item that `next` leads to, while the iterator is used.
unsafe fn chain<T>(
    first: *mut T,
    next: unsafe extern "C" fn(*mut T) -> *mut T,
) -> impl Iterator<Item = *mut T> {
    let present = |item: *mut T| (!item.is_null()).then_some(item);
    // SAFETY: see above.
    std::iter::successors(present(first), move |&item| present(unsafe { next(item) }))
}

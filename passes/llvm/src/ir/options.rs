//! What LLVM keeps for the whole process: its options, its plugins and its list of passes.

use std::ffi::CString;
use std::path::Path;

use parking_lot::Mutex;

use super::blank::discard_spare;
use super::error::Error;
use super::ffi::{self, Text};
use super::locks::{GLOBALS, OptionsInUse, if_options_are_unused};

/// Every option that [`set_options`] has been given, in order.
static GIVEN: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// The options that have been set in this process, unless a host set them.
pub fn given_options() -> Vec<String> {
    GIVEN.lock().clone()
}

/// Sets LLVM's own options, such as `-inline-threshold=100`, for the whole process.
///
/// LLVM reads its options without a lock. So this fails while a [`Module`](crate::Module) exists
/// on any thread, and in a plugin that has [joined](crate::host::join) its host.
pub fn set_options(options: &[impl AsRef<str>]) -> Result<(), Error> {
    let arguments = std::iter::once("LLVM")
        .chain(options.iter().map(AsRef::as_ref))
        .map(CString::new)
        .collect::<Result<Vec<_>, _>>()
        .map_err(|_| Error::new("an LLVM option holds a zero byte"))?;
    discard_spare();
    let parse = || {
        (GIVEN.lock()).extend(options.iter().map(|option| option.as_ref().into()));
        // Some options keep pointers into their arguments, which therefore are never freed.
        let pointers: Vec<_> = arguments
            .into_iter()
            .map(|argument| argument.into_raw().cast_const())
            .collect();
        ffi::collect(|error| {
            // SAFETY: the array holds that many zero-terminated strings, and nothing reads the
            // options meanwhile.
            unsafe { ffi::passdag_set_options(pointers.as_ptr(), pointers.len() as i32, error) }
        })
    };
    let (accepted, message) = if_options_are_unused(parse).ok_or_else(|| {
        Error::new(
            "LLVM's options cannot change while a module exists; set them before reading one",
        )
    })?;
    if accepted {
        return Ok(());
    }
    let message = message.replace("  Try: 'LLVM --help'", "");
    // LLVM prints its complaint about a value itself, and leaves the message empty.
    let fallback = "LLVM refused the value of an option";
    Err(Error::new(if message.is_empty() {
        fallback
    } else {
        &message
    }))
}

/// Loads a pass plugin, as `opt -load-pass-plugin` does. Modules read afterwards know its passes.
///
/// A plugin is native code that runs in this process, so it must be trusted like the program.
pub fn load_plugin(path: &Path) -> Result<(), Error> {
    // The loader would look for a bare file name among the system's libraries only.
    let path = if path.exists() {
        &std::path::absolute(path)?
    } else {
        path
    };
    let path = Text::new(path.as_os_str().as_encoded_bytes());
    let (loaded, message) = {
        let _guards = (OptionsInUse::new(), GLOBALS.write());
        // SAFETY: the guards keep every other user of the options and the plugins out.
        ffi::collect(|error| unsafe { ffi::passdag_load_plugin(path, error) })
    };
    discard_spare();
    loaded.then_some(()).ok_or_else(|| Error::new(message))
}

/// Whether LLVM's option of this name, without a dash, has been set.
pub fn is_option_given(name: &str) -> bool {
    let _guards = (OptionsInUse::new(), GLOBALS.read());
    // SAFETY: the table of options does not change meanwhile.
    unsafe { ffi::passdag_is_option_given(Text::new(name)) }
}

/// What `opt --print-passes` prints.
pub fn list_passes() -> String {
    let _options = OptionsInUse::new();
    // SAFETY: the options, which a pass builder reads, do not change meanwhile.
    ffi::collect(|out| unsafe { ffi::passdag_list_passes(out) }).1
}
